//! A fixed queue from one producer to one consumer, which never blocks and never allocates.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Arena;
use super::primitives::{AtomicBool, AtomicUsize, Slot};

/// A single-producer, single-consumer ring buffer. Each end has one user at a time.
pub(crate) struct Ring<T: 'static> {
    slots: &'static [Slot<T>],
    written: RingEnd,
    read: RingEnd,
    /// The count of the item that is in the first slot. The producer starts there again whenever the
    /// ring is empty, and so touches only as many pages as the consumer has ever been behind.
    first: AtomicUsize,
}

/// How many items have passed one end, on a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
struct RingEnd {
    count: AtomicUsize,
    taken: AtomicBool,
}

// SAFETY: a slot is touched by the one producer before it is published, and then only by the one
// consumer until that hands it back.
unsafe impl<T: Send> Sync for Ring<T> {}

impl<T: Copy> Ring<T> {
    /// A ring of `capacity` items, which must be a power of two.
    pub(crate) fn new(arena: &Arena, capacity: usize) -> Option<Self> {
        assert!(capacity.is_power_of_two());
        let slots = Slot::many(arena, capacity)?;
        let (written, read, first) = Default::default();
        Some(Self { slots, written, read, first })
    }

    /// The writing end, unless somebody has it.
    pub(crate) fn producer(&'static self) -> Option<Producer<T>> {
        self.written.take().then(|| Producer(self))
    }

    /// The reading end, unless somebody has it.
    pub(crate) fn consumer(&'static self) -> Option<Consumer<T>> {
        self.read.take().then(|| Consumer(self))
    }

    fn slot(&self, count: usize) -> &Slot<T> {
        // The count that publishes an item orders this too, and it stays while the item is unread.
        &self.slots[count.wrapping_sub(self.first.load(Relaxed)) & (self.slots.len() - 1)]
    }
}

impl RingEnd {
    fn take(&self) -> bool {
        // Pairs with `give_back`, so that the new user goes on where the last one stopped.
        !self.taken.swap(true, Acquire)
    }

    fn give_back(&self) {
        self.taken.store(false, Release);
    }
}

/// The writing end of a ring.
pub(crate) struct Producer<T: 'static>(&'static Ring<T>);

impl<T: Copy> Producer<T> {
    /// How many more items fit.
    #[inline]
    pub(crate) fn room(&self) -> usize {
        // Pairs with the store in `pop_if`: the consumer is done with the slots that it has passed.
        let read = self.0.read.count.load(Acquire);
        self.0.slots.len() - self.0.written.count.load(Relaxed).wrapping_sub(read)
    }

    /// Adds `item` if it fits, and returns whether it did.
    #[inline]
    pub(crate) fn push(&mut self, item: T) -> bool {
        let (room, written) = (self.room(), self.0.written.count.load(Relaxed));
        if room == 0 {
            return false;
        } else if room == self.0.slots.len() {
            self.0.first.store(written, Relaxed);
        }
        // SAFETY: there is room, so the consumer does not read this slot until it is published.
        unsafe { self.0.slot(written).write(item) };
        // Pairs with the load in `pop_if`.
        self.0.written.count.store(written.wrapping_add(1), Release);
        true
    }
}

impl<T> Drop for Producer<T> {
    fn drop(&mut self) {
        self.0.written.give_back();
    }
}

/// The reading end of a ring.
pub(crate) struct Consumer<T: 'static>(&'static Ring<T>);

impl<T: Copy> Consumer<T> {
    /// Exact once the caller has seen the producer stop. It reads no slot, so it needs no ordering.
    pub(crate) fn is_empty(&self) -> bool {
        self.0.read.count.load(Relaxed) == self.0.written.count.load(Relaxed)
    }

    /// Takes the oldest item, if there is one and it is `wanted`.
    #[inline]
    pub(crate) fn pop_if(&mut self, wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        let read = self.0.read.count.load(Relaxed);
        if read == self.0.written.count.load(Acquire) {
            return None;
        }
        // SAFETY: the slot is published, and the producer leaves it alone until `read` moves on.
        let item = unsafe { self.0.slot(read).read() };
        wanted(&item).then(|| {
            self.0.read.count.store(read.wrapping_add(1), Release);
            item
        })
    }
}

impl<T> Drop for Consumer<T> {
    fn drop(&mut self) {
        self.0.read.give_back();
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    fn ring(capacity: usize) -> &'static Ring<u32> {
        let arena = Arena::new();
        arena.keep(Ring::new(&arena, capacity).unwrap()).unwrap()
    }

    #[test]
    fn a_full_ring_refuses_and_keeps_what_it_has() {
        let ring = ring(2);
        let (mut producer, mut consumer) = (ring.producer().unwrap(), ring.consumer().unwrap());
        assert_eq!([1, 2, 3].map(|n| producer.push(n)), [true, true, false]);
        assert_eq!(consumer.pop_if(|_| false), None);
        assert_eq!([(); 3].map(|()| consumer.pop_if(|_| true)), [Some(1), Some(2), None]);
    }

    #[test]
    fn each_end_has_one_user_at_a_time() {
        let ring = ring(2);
        let producer = ring.producer();
        assert!(ring.producer().is_none());
        drop(producer);
        assert!(ring.producer().is_some());
    }

    #[test]
    fn items_cross_threads_in_order() {
        let ring = ring(64);
        let mut consumer = ring.consumer().unwrap();
        std::thread::spawn(|| {
            let mut producer = ring.producer().unwrap();
            for n in 0..20_000 {
                while !producer.push(n) {
                    std::thread::yield_now();
                }
            }
        });
        let mut next = 0;
        while next < 20_000 {
            match consumer.pop_if(|_| true) {
                Some(n) => assert_eq!(n, std::mem::replace(&mut next, n + 1)),
                None => std::thread::yield_now(),
            }
        }
    }
}
