//! Keeps, for each period of the run, how long threads ran, queued for a core, and waited.
//!
//! The first two come straight from the kernel's accounts, and so include what happened inside waits.

use pdbg_core::Nanos;
use pdbg_core::record::{Event, NodeId, ThreadId};

use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::span::{Span, length, overlap};
use crate::collections::time_buckets::TimeBuckets;
use crate::thresholds::*;

/// The threads' demand for cores in some wall time. All are nanoseconds, summed over threads.
#[derive(Clone, Copy, Default)]
pub struct CpuDemand {
    pub wall: f64,
    pub ran: f64,
    pub queued: f64,
}

/// The time of all threads in one period, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct ThreadTimes {
    pub ran: f64,
    pub queued: f64,
    /// In waits for each other that were neither idle nor joins.
    pub waiting: f64,
    /// In idle waits that ended when work came.
    pub resting: f64,
    /// The wall time in which the whole process was stopped.
    pub paused: f64,
}

impl CpuDemand {
    /// The mean number of threads that were running or could have been.
    pub fn runnable(self) -> f64 {
        (self.ran + self.queued) / self.wall.max(1.0)
    }
}

/// A thread's last readings of its CPU time and its run delay, each with the time of the reading.
#[derive(Clone, Copy, Default)]
struct LastReadings {
    cpu: Option<(Nanos, Nanos)>,
    delay: Option<(Nanos, Nanos)>,
    /// The queueing since the run delay was read that is already known, as the thread never slept.
    known: Nanos,
}

#[derive(Clone, Default)]
pub struct RunQueueLoad {
    periods: TimeBuckets<5, RUN_QUEUE_PERIODS, FIRST_RUN_QUEUE_PERIOD_NS>,
    threads: Map<ThreadId, LastReadings>,
}

impl RunQueueLoad {
    pub fn note(&mut self, thread: ThreadId, at: Nanos, event: &Event<NodeId>) {
        let (since, ran, queued) = match *event {
            Event::Checkpoint { usage: Some(usage), .. } => {
                let last = self.threads.get_or_default(thread);
                let Some((since, cpu)) = last.cpu.replace((at, usage.cpu)) else { return };
                let ran = usage.cpu - cpu;
                let has_run_delay = last.delay.is_some_and(|(read_at, _)| read_at == at);
                let queued =
                    if usage.slept || has_run_delay { Nanos::ZERO } else { at - since - ran };
                last.known += queued;
                (since, ran, queued)
            }
            Event::RunDelay(delay) => {
                let last = self.threads.get_or_default(thread);
                let Some((since, before)) = last.delay.replace((at, delay)) else { return };
                (since, Nanos::ZERO, delay - before - std::mem::take(&mut last.known))
            }
            _ => return,
        };
        self.periods.add(&(since..at), [ran.as_f64(), queued.as_f64(), 0.0, 0.0, 0.0]);
    }

    pub fn begin(&mut self, at: Nanos) {
        self.periods.begin(at);
    }

    /// A thread waited for `time` within `span`.
    pub fn waited(&mut self, span: &Span, time: f64, is_idle: bool) {
        let (waiting, resting) = if is_idle { (0.0, time) } else { (time, 0.0) };
        self.periods.add(span, [0.0, 0.0, waiting, resting, 0.0]);
    }

    pub fn paused(&mut self, span: &Span) {
        self.periods.add(span, [0.0, 0.0, 0.0, 0.0, length(span)]);
    }

    /// The times within `span`, where those of a period are spread evenly over its part of the `run`.
    pub fn times_in(&self, span: &Span, run: &Span) -> ThreadTimes {
        let mut sums = [0.0; 5];
        for (period, times) in self.periods.iter() {
            let share = length(&overlap(&period, span)) / length(&overlap(&period, run)).max(1.0);
            sums.iter_mut().zip(times).for_each(|(sum, time)| *sum += share * time);
        }
        let [ran, queued, waiting, resting, paused] = sums;
        ThreadTimes { ran, queued, waiting, resting, paused }
    }

    pub fn forget(&mut self, thread: ThreadId) {
        self.threads.remove(&thread);
    }

    pub fn periods(&self) -> Vec<CpuDemand> {
        let demand = |(span, [ran, queued, ..]): (Span, [f64; 5])| CpuDemand {
            wall: length(&span),
            ran,
            queued,
        };
        self.periods.iter().map(demand).collect_vec()
    }
}
