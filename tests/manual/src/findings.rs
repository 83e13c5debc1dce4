//! The surroundings of each "before and after" in docs/findings.md.

use std::mem;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use pdbg::sync::{Barrier, Condvar, Mutex, RwLock, mpsc};
use pdbg::thread;
use rayon::prelude::*;

struct Item {
    size: u64,
}

impl Item {
    fn run(self) {}
}

fn load_imbalance(rows: usize, threads: usize, me: usize) {
    include!(concat!(env!("OUT_DIR"), "/findings.load_imbalance"));
}

fn serial_section(files: &[String], parse: fn(&String) -> Item, index: fn(&Item)) {
    include!(concat!(env!("OUT_DIR"), "/findings.serial_section"));
}

fn slow_stage(blocks: &[Item], out: mpsc::Sender<u64>, compress: fn(&Item) -> u64) {
    thread::scope(|scope| include!(concat!(env!("OUT_DIR"), "/findings.slow_stage")));
}

fn lock_contention(jobs: Mutex<mpsc::Receiver<Item>>) {
    include!(concat!(env!("OUT_DIR"), "/findings.lock_contention"));
}

fn mostly_read(table: [u8; 64], search: fn(&[u8; 64])) {
    include!(concat!(env!("OUT_DIR"), "/findings.a_mutex_that_is_mostly_read"));
}

fn counter(items: &[Item], check: fn(&Item) -> u64, hits: Mutex<u64>, atomic_hits: AtomicU64) {
    include!(concat!(env!("OUT_DIR"), "/findings.a_lock_around_a_single_counter"));
}

fn broadcast(jobs: Mutex<Vec<Item>>, job: Item, came: Condvar) {
    include!(concat!(env!("OUT_DIR"), "/findings.a_broadcast_whose_woken_threads_wait_again"));
}

fn polling(shared: Mutex<String>) {
    include!(concat!(env!("OUT_DIR"), "/findings.polling_with_try_lock"));
}

async fn blocking(user: u32, look_up: fn(u32) -> String) -> Result<(), tokio::task::JoinError> {
    include!(concat!(env!("OUT_DIR"), "/findings.blocking_inside_an_async_poll"));
    Ok(())
}

fn lone_lock(values: &[f64], bucket: fn(&f64) -> usize, histogram: Mutex<Vec<u64>>) {
    include!(concat!(env!("OUT_DIR"), "/findings.a_hot_lock_that_one_thread_alone_takes"));
}

fn empty_rounds(mut mine: Item, relax: fn(&mut Item), barrier: Barrier) {
    include!(concat!(env!("OUT_DIR"), "/findings.barriers_with_no_work_between"));
}

struct Queue {
    items: Vec<u64>,
    is_awaited: bool,
}

fn unawaited(mut queue: Queue, item: u64, filled: Condvar) {
    include!(concat!(env!("OUT_DIR"), "/findings.notifications_that_nobody_awaits"));
}

struct Order;

impl Order {
    fn put(&self, key: u64, value: u64) {}
}

fn transaction_conflict(order: Order, till: u64, taken: u64, price: u64) {
    const TAKINGS: u64 = 0;
    include!(concat!(env!("OUT_DIR"), "/findings.transaction_conflict"));
}

fn false_sharing() {
    include!(concat!(env!("OUT_DIR"), "/findings.false_sharing"));
}

fn true_sharing(items: &[Item], total: AtomicU64) {
    include!(concat!(env!("OUT_DIR"), "/findings.true_sharing"));
}

fn memory_bound(cells: &[f64], n: usize, mut sum: f64) {
    include!(concat!(env!("OUT_DIR"), "/findings.memory_bound"));
}

fn oversubscription() -> std::io::Result<()> {
    include!(concat!(env!("OUT_DIR"), "/findings.oversubscription"));
    Ok(())
}

fn extra_work(build_table: fn() -> Item, build_table_in_parallel: fn() -> Item) {
    static TABLE: OnceLock<Item> = OnceLock::new();
    include!(concat!(env!("OUT_DIR"), "/findings.extra_work"));
}

fn fine_grained(rows: &[Vec<u64>]) {
    include!(concat!(env!("OUT_DIR"), "/findings.fine_grained"));
}

fn allocator_contention(sender: mpsc::Sender<Vec<u8>>, spare: mpsc::Receiver<Vec<u8>>) {
    include!(concat!(env!("OUT_DIR"), "/findings.allocator_contention"));
}

fn io_bound(records: &[&[u8]], mut log: std::fs::File) {
    use std::io::Write;
    include!(concat!(env!("OUT_DIR"), "/findings.io_bound"));
}
