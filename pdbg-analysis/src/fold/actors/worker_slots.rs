//! Counts the workers of a program whose threads may come and go, and sums the useful time of each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use pdbg_core::Nanos;

use super::WaitTotals;
use crate::collections::CollectVec;
use crate::model::account::TimeAccount;
use crate::thresholds::*;

/// A slot that one thread has at a time. Threads that follow one another in it count as one worker.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkerSlot(pub usize);

#[derive(Clone, Default)]
pub struct WorkerSlots {
    /// The useful time in each.
    useful: Vec<f64>,
    free: BinaryHeap<Reverse<WorkerSlot>>,
    first_start: Option<Nanos>,
    /// The time in joins of threads that only start and join others.
    pub coordinating: f64,
}

impl WorkerSlots {
    pub fn take(&mut self, at: Nanos) -> WorkerSlot {
        self.first_start.get_or_insert(at);
        self.free.pop().map(|free| free.0).unwrap_or_else(|| {
            self.useful.push(0.0);
            WorkerSlot(self.useful.len() - 1)
        })
    }

    /// The most threads that have been alive at once.
    pub fn peak(&self) -> usize {
        self.useful.len()
    }

    pub fn first_start(&self) -> Option<Nanos> {
        self.first_start
    }

    /// Frees the slot of a thread that has ended, with `account` as the sum of its time.
    pub fn give_back(
        &mut self,
        worker_slot: WorkerSlot,
        account: &TimeAccount,
        waited: WaitTotals,
    ) {
        let own = account.running + account.blocked + account.preempted;
        let life = own + account.sync;
        if is_most(waited.joining, life) && account.running <= NEGLIGIBLE_SHARE * life {
            self.coordinating += waited.joining;
        } else {
            self.useful[worker_slot.0] += own + waited.idle;
        }
        self.free.push(Reverse(worker_slot));
    }

    /// The useful time of each worker.
    pub fn useful(&self) -> Vec<f64> {
        let largest = self.useful.iter().copied().fold(0.0, f64::max);
        self.useful
            .iter()
            .copied()
            .filter(|&useful| useful > MIN_WORKER_SHARE * largest)
            .collect_vec()
    }
}
