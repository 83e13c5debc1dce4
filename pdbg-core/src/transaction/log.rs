//! The writes that one thread has lately committed. A commit touches no other thread's memory:
//! it is the loser that comes to look.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::call::Call;
use super::marks;
use super::sheet::{Item, Sheet};
use crate::Nanos;
use crate::memory::{Counter, OptionLink, Version, zeroable, zeroed};

/// About half a millisecond of a thread that does nothing but commit.
pub(super) const RECENT: usize = 8_192;

/// A committed write.
#[derive(Clone, Copy)]
pub(super) struct Write {
    pub(super) key: u64,
    pub(super) call: &'static Call,
    pub(super) begin: &'static Call,
    pub(super) began: Nanos,
    pub(super) committed: Nanos,
}

impl Write {
    #[inline(always)]
    pub(super) fn item(&self) -> Item {
        Item { key: self.key, resource: self.call.resource }
    }
}

zeroable! {
    struct Entry {
        version: Version,
        key: Counter,
        call: OptionLink<Call>,
        begin: OptionLink<Call>,
        began: Counter,
        committed: Counter,
    }
}

impl Entry {
    #[inline(always)]
    fn set(&self, number: usize, write: Write) {
        self.version.publish(number, || {
            self.key.set(write.key);
            self.call.set(write.call);
            self.begin.set(write.begin);
            self.began.set(write.began.0);
            self.committed.set(write.committed.0);
        });
    }

    #[inline(always)]
    fn get(&self) -> Option<(usize, Write)> {
        let (number, write) = self.version.read(|| {
            Some(Write {
                key: self.key.get(),
                call: self.call.get()?,
                begin: self.begin.get()?,
                began: self.began.time(),
                committed: self.committed.time(),
            })
        })?;
        Some((number, write?))
    }
}

/// The last so many writes of some sort, numbered from one.
pub(super) struct Trail {
    last: AtomicUsize,
    entries: &'static [Entry; RECENT],
}

impl Trail {
    fn new() -> Option<Self> {
        Some(Self { last: AtomicUsize::new(0), entries: zeroed()? })
    }

    #[inline(always)]
    fn push(&self, write: Write) -> usize {
        let number = self.last.load(Relaxed).wrapping_add(1);
        self.entries[number % RECENT].set(number, write);
        // Pairs with the load in `last`, whose caller then sees the entry.
        self.last.store(number, Release);
        number
    }

    /// The number of the last write.
    #[inline]
    pub(super) fn last(&self) -> usize {
        self.last.load(Acquire)
    }

    /// The writes after the one numbered `after` and up to `last`, newest first. Those that have
    /// been overwritten are `None`.
    #[inline]
    pub(super) fn back(&self, after: usize, last: usize) -> impl Iterator<Item = Option<Write>> {
        (0..last.wrapping_sub(after)).map(move |age| {
            let wanted = last.wrapping_sub(age);
            let (number, write) = self.entries[wanted % RECENT].get()?;
            (number == wanted).then_some(write)
        })
    }

    /// What is left of the writes that were committed from `time` on, newest first.
    pub(super) fn since(&self, time: Nanos) -> impl Iterator<Item = Write> {
        self.back(0, self.last()).map_while(move |write| write.filter(|it| it.committed >= time))
    }

    /// Whether all of those are left, with time to read them.
    pub(super) fn reaches(&self, time: Nanos) -> bool {
        let old = self.back(0, self.last()).nth(RECENT / 2);
        old.is_none_or(|old| old.is_some_and(|old| old.committed < time))
    }
}

/// One thread writes it, and any reads it.
#[repr(align(64))]
pub(super) struct Log {
    pub(super) recent: Trail,
    /// Those that a loser may be waiting for. It may not look until they are no longer recent.
    pub(super) pleaded: Trail,
    /// The last to each key that is watched.
    watched: &'static [Entry; marks::SLOTS],
}

impl Log {
    pub(super) fn new() -> Option<Self> {
        Some(Self { recent: Trail::new()?, pleaded: Trail::new()?, watched: zeroed()? })
    }

    #[inline(always)]
    pub(super) fn commit(&self, sheet: &Sheet, committed: Nanos) {
        let Sheet { begin, began, .. } = *sheet;
        for touch in sheet.touches().iter().filter(|touch| touch.is_write()) {
            let item = touch.item();
            let write = Write { key: item.key, call: touch.call, begin, began, committed };
            let number = self.recent.push(write);
            if marks::is_watched(item) {
                self.watched[marks::slot(item)].set(number, write);
                if marks::last_plea(item) >= began {
                    self.pleaded.push(write);
                }
            }
        }
    }

    /// The last write to a key that is watched, or one to some other key.
    pub(super) fn watched(&self, item: Item) -> Option<Write> {
        Some(self.watched[marks::slot(item)].get()?.1)
    }

    pub(super) fn all_watched(&self) -> impl Iterator<Item = Write> {
        self.watched.iter().filter_map(|entry| Some(entry.get()?.1))
    }
}
