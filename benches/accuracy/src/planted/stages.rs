//! One stage of a pipeline holds up the rest while a core is free. The fix gives it two threads.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use pdbg::probe;
use pdbg::report::FindingKind;
use pdbg::sync::{Condvar, Mutex, mpsc};

use super::Culprit::Probe;
use super::Waits::{At, In};
use super::{Kind, Planted, Variant};
use crate::work::{compute, on_threads, side_by_side};

const KIND: Kind = Kind(FindingKind::SlowStage);

pub const PROGRAMS: &[Planted] = &[
    KIND.row("channel-empty", channel_empty, Probe("compress"), In("consume")),
    KIND.row("channel-full", channel_full, Probe("compress"), In("produce")),
    KIND.row("channel-std-middle", std_middle, Probe("compress"), In("consume")),
    KIND.row("condvar-queue", condvar_queue, Probe("compress"), At("filled")),
    KIND.row("park-consumer", parked_consumer, Probe("compress"), In("consume")),
];

const ITEMS: u64 = 250;
const CAPACITY: usize = 8;

/// The slow stage's work on one item.
#[probe]
fn compress() -> u64 {
    compute(2_000)
}

/// A quick stage's work on one item, which is never to blame.
#[probe]
fn copy() -> u64 {
    compute(250)
}

/// The threads of the slow stage.
fn width(variant: Variant) -> u64 {
    variant.pick(1, 2)
}

/// A quick first stage. It gives `send` the thread of the next stage whose turn it is.
#[probe]
fn produce(variant: Variant, send: impl Fn(usize, u64)) {
    for item in 0..ITEMS {
        send((item % width(variant)) as usize, copy());
    }
}

/// A quick last stage.
#[probe]
fn consume(mut receive: impl FnMut()) {
    for _ in 0..ITEMS {
        receive();
        copy();
    }
}

/// The slow stage, as the first.
fn compress_all(variant: Variant, send: impl Fn(u64) + Sync) {
    on_threads(width(variant), |_| (0..ITEMS / width(variant)).for_each(|_| send(compress())));
}

/// The consumer finds the channel empty.
fn channel_empty(variant: Variant) {
    let (sender, receiver) = mpsc::channel();
    side_by_side(
        || compress_all(variant, |item| sender.send(item).unwrap()),
        move || consume(|| _ = receiver.recv().unwrap()),
    );
}

/// The producer finds the channel full.
fn channel_full(variant: Variant) {
    thread::scope(|scope| {
        let mut senders = Vec::new();
        for _ in 0..width(variant) {
            let (sender, receiver) = mpsc::sync_channel(CAPACITY);
            senders.push(sender);
            scope.spawn(move || receiver.iter().for_each(|_| _ = compress()));
        }
        scope.spawn(move || produce(variant, |turn, item| senders[turn].send(item).unwrap()));
    });
}

/// The middle stage of three is slow, and no wrapper sees the channels.
fn std_middle(variant: Variant) {
    let (output, results) = std::sync::mpsc::sync_channel(CAPACITY);
    thread::scope(|scope| {
        let mut senders = Vec::new();
        for _ in 0..width(variant) {
            let ((sender, receiver), output) = (std::sync::mpsc::sync_channel(CAPACITY), &output);
            senders.push(sender);
            scope.spawn(move || receiver.iter().for_each(|_| output.send(compress()).unwrap()));
        }
        scope.spawn(move || produce(variant, |turn, item| senders[turn].send(item).unwrap()));
        scope.spawn(move || consume(|| _ = results.recv().unwrap()));
    });
}

/// The channel is made from a queue and a condvar.
fn condvar_queue(variant: Variant) {
    let (queue, filled) = (Mutex::new(VecDeque::new()), Condvar::named("filled"));
    let send = |item| {
        queue.lock().unwrap().push_back(item);
        filled.notify_one();
    };
    let receive = || {
        filled.wait_while(queue.lock().unwrap(), |queue| queue.is_empty()).unwrap().pop_front();
    };
    side_by_side(|| compress_all(variant, send), || consume(receive));
}

/// The consumer parks until a count of items goes up.
fn parked_consumer(variant: Variant) {
    // Relaxed is enough: `unpark` orders the increment before the load that follows `park`.
    let made = AtomicU64::new(0);
    let mut taken = 0;
    let receive = || {
        while made.load(Ordering::Relaxed) == taken {
            thread::park();
        }
        taken += 1;
    };
    thread::scope(|scope| {
        let consumer = scope.spawn(|| consume(receive));
        compress_all(variant, |_| {
            made.fetch_add(1, Ordering::Relaxed);
            consumer.thread().unpark();
        });
    });
}
