//! Runs the recorder's lock-free code, from its own source files, in every order that loom finds.
//!
//! `RUSTFLAGS="--cfg loom" cargo test -p pdbg-core --test loom`
#![cfg(loom)]

#[path = "../../src/memory/doorbell.rs"]
mod doorbell;
#[path = "../../src/memory/links.rs"]
#[expect(dead_code, reason = "only the one thread of a forked child clears a list")]
mod links;
mod primitives;
#[path = "../../src/memory/published.rs"]
mod published;
#[path = "../../src/memory/ring.rs"]
mod ring;
#[path = "../../src/memory/seqlock.rs"]
mod seqlock;

use std::sync::atomic::Ordering::Relaxed;

use loom::cell::Cell;
use loom::sync::atomic::AtomicUsize;
use loom::{model, thread};

use self::doorbell::{Doorbell, take_rung};
use self::links::{AtomicOptionRef, AtomicRef, List, ListNode, RefTable};
use self::published::Published;
use self::ring::{Consumer, Ring};
use self::seqlock::SeqLock;

/// Here slots come from the heap.
struct Arena;

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn ring(capacity: usize) -> &'static Ring<u32> {
    leak(Ring::new(&Arena, capacity).unwrap())
}

fn pop(consumer: &mut Consumer<u32>, tries: usize) -> Vec<u32> {
    (0..tries).filter_map(|_| consumer.pop_if(|_| true)).collect()
}

/// Adds `item` as a new producer, and gives it back if that worked.
fn visit(ring: &'static Ring<u32>, item: u32) -> Option<u32> {
    ring.producer()?.push(item).then_some(item)
}

#[test]
fn what_a_ring_accepts_comes_out_once_and_in_order() {
    model(|| {
        let ring = ring(2);
        let (mut producer, mut consumer) = (ring.producer().unwrap(), ring.consumer().unwrap());
        let pusher = thread::spawn(move || (1..=3).filter(|&item| producer.push(item)).collect());
        let mut popped = pop(&mut consumer, 2);
        let pushed: Vec<_> = pusher.join().unwrap();
        popped.extend(pop(&mut consumer, 3));
        assert!(consumer.is_empty() && pushed.starts_with(&[1, 2]));
        assert_eq!(popped, pushed);
    });
}

#[test]
fn a_slot_is_not_read_until_it_is_written() {
    model(|| {
        let ring = ring(1);
        let (mut producer, mut consumer) = (ring.producer().unwrap(), ring.consumer().unwrap());
        let pusher = thread::spawn(move || producer.push(1));
        while pop(&mut consumer, 1) != [1] {
            thread::yield_now();
        }
        assert!(pusher.join().unwrap());
    });
}

#[test]
fn a_slot_is_not_written_again_while_it_is_read() {
    model(|| {
        let ring = ring(1);
        let (mut producer, mut consumer) = (ring.producer().unwrap(), ring.consumer().unwrap());
        assert!(producer.push(1));
        let popper = thread::spawn(move || consumer.pop_if(|_| true));
        while !producer.push(2) {
            thread::yield_now();
        }
        assert_eq!(popper.join().unwrap(), Some(1));
    });
}

#[test]
fn a_producer_goes_on_where_the_last_one_stopped() {
    model(|| {
        let ring = ring(2);
        let other = thread::spawn(|| visit(ring, 2));
        let pushed: Vec<_> =
            [visit(ring, 1), other.join().unwrap()].into_iter().flatten().collect();
        let mut popped = pop(&mut ring.consumer().unwrap(), 3);
        popped.sort_unstable();
        assert!(!pushed.is_empty());
        assert_eq!(popped, pushed);
    });
}

#[test]
fn an_empty_ring_starts_again_at_its_first_slot_and_keeps_the_order() {
    model(|| {
        let ring = ring(4);
        let (mut producer, mut consumer) = (ring.producer().unwrap(), ring.consumer().unwrap());
        assert!(producer.push(1));
        let pusher = thread::spawn(move || (2..=3).all(|item| producer.push(item)));
        let mut popped = pop(&mut consumer, 2);
        assert!(pusher.join().unwrap());
        popped.extend(pop(&mut consumer, 3));
        assert_eq!(popped, [1, 2, 3]);
    });
}

/// Loom fails a check that reads the value without having been shown its writing.
struct Item {
    value: Cell<u32>,
    rest: List<Item>,
}

fn item(value: u32) -> &'static Item {
    leak(Item { value: Cell::new(value), rest: List::new() })
}

impl ListNode for Item {
    fn rest(&self) -> &List<Self> {
        &self.rest
    }
}

fn values(list: &List<Item>) -> Vec<u32> {
    list.iter().map(|item| item.value.get()).collect()
}

#[test]
fn a_list_shows_whole_items_and_loses_none() {
    model(|| {
        let list = leak(List::new());
        assert!(values(list).is_empty());
        let pushers = [1, 2].map(|value| thread::spawn(move || list.push(item(value))));
        let reader = thread::spawn(|| values(list));
        pushers.into_iter().for_each(|pusher| pusher.join().unwrap());
        let (early, all) = (reader.join().unwrap(), values(list));
        assert!((all == [1, 2] || all == [2, 1]) && all.ends_with(&early));
    });
}

fn link(value: u32) -> AtomicRef<Item> {
    let link = AtomicRef::new(item(value));
    link.get();
    link
}

#[test]
fn a_link_shows_a_whole_item() {
    model(|| {
        let link = leak(link(1));
        let reader = thread::spawn(|| link.get().value.get());
        let writer = thread::spawn(|| link.set(item(2)));
        assert!(matches!(reader.join().unwrap(), 1 | 2));
        writer.join().unwrap();
    });
}

#[test]
fn a_table_that_grows_is_never_read_past_its_end() {
    const PAST_THE_END: u32 = 0;
    // Loom tries a reader's stale views only of stores that it has run after.
    for grower_first in [false, true] {
        model(move || {
            let old = leak([link(1), link(PAST_THE_END)]);
            let table = leak(RefTable::new(&old[0]));
            table.slot(0);
            let grow = || table.grow(leak([link(2), link(3)]));
            let read = || assert_ne!(table.slot(1).get().value.get(), PAST_THE_END);
            let threads = if grower_first {
                [thread::spawn(grow), thread::spawn(read)]
            } else {
                [thread::spawn(read), thread::spawn(grow)]
            };
            threads.into_iter().for_each(|thread| thread.join().unwrap());
            assert_eq!((table.len(), table.slot(1).get().value.get()), (2, 3));
        });
    }
}

#[test]
fn a_table_that_two_threads_grow_keeps_its_length_and_slots_together() {
    model(|| {
        let table = leak(RefTable::new(leak(link(1))));
        table.grow(&[]);
        table.slot(0);
        // Each link holds the length of its slice.
        let grow = |len| {
            thread::spawn(move || table.grow(Vec::leak((0..len).map(|_| link(len)).collect())))
        };
        [grow(2), grow(4)].into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(table.slot(0).get().value.get(), table.len());
    });
}

#[test]
fn an_optional_link_shows_nothing_or_a_whole_item() {
    model(|| {
        let link = leak(AtomicOptionRef::<Item>::new());
        assert!(link.get().is_none());
        let reader = thread::spawn(|| link.get().map(|item| item.value.get()));
        let writer = thread::spawn(|| link.set(item(2)));
        assert!(matches!(reader.join().unwrap(), None | Some(2)));
        writer.join().unwrap();
    });
}

#[test]
fn of_two_threads_that_set_a_link_first_both_see_one_whole_item() {
    model(|| {
        let link = leak(AtomicOptionRef::<Item>::new());
        assert!(link.get().is_none());
        let set_first = move |value| {
            link.set_first(item(value));
            link.get().map(|item| item.value.get())
        };
        let other = thread::spawn(move || set_first(1));
        let seen = set_first(2);
        assert!(seen.is_some() && seen == other.join().unwrap());
    });
}

#[test]
fn a_version_shows_only_content_that_was_written_together() {
    model(|| {
        let (version, words) = leak((SeqLock::default(), [0, 0].map(AtomicUsize::new)));
        let publish = |number| {
            version.publish(number, || words.iter().for_each(|word| word.store(number, Relaxed)));
        };
        publish(1);
        let writer = thread::spawn(move || publish(2));
        let reader =
            thread::spawn(|| version.read(|| words.each_ref().map(|word| word.load(Relaxed))));
        assert!(reader.join().unwrap().is_none_or(|(number, words)| words == [number; 2]));
        writer.join().unwrap();
    });
}

#[test]
fn a_published_number_shows_what_was_written_before_it() {
    model(|| {
        let (since, node) = leak((Published::new(), AtomicUsize::new(0)));
        since.set(0);
        let writer = thread::spawn(|| {
            node.store(7, Relaxed);
            since.set(1);
        });
        let reader = thread::spawn(|| (since.get(), node.load(Relaxed)));
        assert_ne!(reader.join().unwrap(), (1, 0));
        writer.join().unwrap();
    });
}

#[test]
fn what_is_written_before_a_ring_is_read_at_this_visit_or_the_next() {
    model(|| {
        let (bell, written) = leak((Doorbell::new(), AtomicUsize::new(0)));
        let round = move |seen: &mut usize| {
            take_rung(1, &mut |number| {
                bell.answer(number);
                *seen = written.load(Relaxed);
            });
        };
        round(&mut 0);
        bell.answer(0);
        bell.ring();
        let writer = thread::spawn(|| {
            written.store(1, Relaxed);
            bell.ring();
        });
        let collector = thread::spawn(move || {
            let mut seen = 0;
            round(&mut seen);
            seen
        });
        let mut seen = collector.join().unwrap();
        writer.join().unwrap();
        round(&mut seen);
        assert_eq!(seen, 1);
    });
}
