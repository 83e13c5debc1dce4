//! Two threads take two of std's locks in opposite orders, and the program ends while they wait.

use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;

static ACCOUNTS: Mutex<[u64; 8]> = Mutex::new([0; 8]);
static JOURNAL: Mutex<[u64; 8]> = Mutex::new([0; 8]);
static BOTH_HOLD: Barrier = Barrier::new(2);

fn main() {
    thread::spawn(|| {
        let _held = ACCOUNTS.lock();
        BOTH_HOLD.wait();
        JOURNAL.lock().unwrap()[0] += 1;
    });
    thread::spawn(|| {
        let _held = JOURNAL.lock();
        BOTH_HOLD.wait();
        ACCOUNTS.lock().unwrap()[1] += 1;
    });
    thread::sleep(Duration::from_millis(1_500));
}
