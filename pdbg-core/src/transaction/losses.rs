//! The aborts that are still waiting for their winners.
//!
//! A store publishes a write a moment before its code calls `commit`, and the loser may abort in
//! between. So a loser that finds no write is kept open for a while, and looked at again.

use super::counts::Counts;
use super::loss::{GRACE, Loss, Sieve};
use super::sheet::Spare;
use super::{ARENA, Desk};
use crate::Nanos;
use crate::memory::ArenaVec;

/// With this many open, the older half is given up.
pub(super) const MOST_OPEN: usize = 64;

/// A thread's open losses.
pub(super) struct Losses {
    /// The first `len`, oldest first.
    open: [Option<Loss>; MOST_OPEN],
    len: usize,
    /// One of them may have been decided.
    has_news: bool,
    /// For each desk, the number of the last write that they have all been held against.
    seen: ArenaVec<usize>,
    sieve: Sieve,
}

impl Losses {
    pub(super) fn new() -> Self {
        let open = [const { None }; MOST_OPEN];
        Self { open, len: 0, has_news: false, seen: ArenaVec::new(), sieve: Sieve::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Takes in a transaction that has just aborted.
    pub(super) fn add(&mut self, mut loss: Loss, desk: &Desk, spare: &mut Spare) {
        if loss.is_large() {
            self.sieve.sift(&mut loss, desk);
            if loss.is_decided() {
                return loss.settle(&desk.counts, spare);
            }
        }
        for other in desk.all() {
            let last = self.catch_up(other);
            loss.search(&other.log, last);
        }
        self.settle_due(loss.last, &desk.counts, spare);
        if loss.is_decided() {
            return loss.settle(&desk.counts, spare);
        }
        loss.plead();
        // A loser that spins while its winner has no core aborts thousands of times.
        if self.len >= MOST_OPEN / 2
            && let Some(newest) = &mut self.open[self.len - 1]
        {
            loss = match newest.absorb(loss) {
                Ok(sheet) => return spare.give(sheet),
                Err(loss) => loss,
            };
        }
        if self.len == MOST_OPEN {
            self.settle_if(|index, _| index < MOST_OPEN / 2, &desk.counts, spare);
        }
        self.open[self.len] = Some(loss);
        self.len += 1;
    }

    /// Looks for late winners. For a report, which cannot wait for one, an early one will do.
    pub(super) fn review(&mut self, now: Nanos, for_report: bool, desk: &Desk, spare: &mut Spare) {
        desk.all().for_each(|other| _ = self.catch_up(other));
        self.settle_due(now, &desk.counts, spare);
        if for_report {
            self.settle_if(|_, loss| loss.has_suspect(), &desk.counts, spare);
        }
    }

    /// Holds a desk's new writes against the open losses, and returns the number of the last.
    #[inline]
    fn catch_up(&mut self, Desk { log, number, .. }: &Desk) -> usize {
        while self.seen.len() <= *number && self.seen.push(0, &ARENA).is_some() {}
        let last = log.recent.last();
        let seen = self.seen.get_mut(*number).map_or(last, |seen| std::mem::replace(seen, last));
        let open = &mut self.open[..self.len];
        if open.is_empty() {
            return last;
        }
        for write in log.recent.back(seen, last) {
            let Some(write) = write else {
                open.iter_mut().flatten().for_each(|loss| loss.search_kept(log));
                self.has_news = true;
                break;
            };
            for loss in open.iter_mut().flatten().rev().take_while(|loss| write.began <= loss.last)
            {
                loss.consider(write);
                self.has_news |= loss.is_decided();
            }
        }
        last
    }

    #[inline]
    fn settle_due(&mut self, now: Nanos, counts: &Counts, spare: &mut Spare) {
        let has_expired = |loss: &Loss| now > loss.last + GRACE;
        if std::mem::take(&mut self.has_news) || self.open[0].as_ref().is_some_and(has_expired) {
            self.settle_if(|_, loss| loss.is_decided() || has_expired(loss), counts, spare);
        }
    }

    fn settle_if(
        &mut self,
        is_due: impl Fn(usize, &Loss) -> bool,
        counts: &Counts,
        spare: &mut Spare,
    ) {
        let mut kept = 0;
        for index in 0..self.len {
            if let Some(loss) = self.open[index].take_if(|loss| is_due(index, loss)) {
                loss.settle(counts, spare);
            } else {
                self.open.swap(kept, index);
                kept += 1;
            }
        }
        self.len = kept;
    }
}
