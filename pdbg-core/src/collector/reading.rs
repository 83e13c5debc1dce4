//! A reading of a thread's clocks outside its recorder, for a report on part of its life.

use crate::record::{CpuUsage, Event, NodeId, Record, ThreadId, ThreadRecord};
use crate::thread::{self, Recorder};
use crate::{Nanos, clock, os};

/// A thread's clocks at one moment.
pub struct ClockReading {
    /// The thread.
    pub thread: ThreadId,
    /// The moment.
    pub at: Nanos,
    /// The innermost probe.
    pub(super) current: NodeId,
    pub(super) run_delay: Option<Nanos>,
    pub(super) cpu: Option<Nanos>,
}

impl ClockReading {
    /// Reads the calling thread's clocks, if its events are being recorded.
    pub fn take() -> Option<Self> {
        crate::state::forked::resume();
        let (thread, run_delay) = (thread::record(Recorder::id)?, os::run_delay());
        Some(Self {
            thread,
            current: NodeId::ROOT,
            run_delay,
            cpu: os::cpu_time(),
            at: clock::now(),
        })
    }

    /// The records of a checkpoint at that moment, which knows nothing of context switches.
    pub fn records(&self) -> Vec<Record> {
        let record = |event| Record::Thread(self.thread, self.at, ThreadRecord::Event(event));
        let usage = self.cpu.map(|cpu| CpuUsage { cpu, slept: true, preempted: false });
        let checkpoint = record(Event::Checkpoint { current: self.current, usage });
        match self.run_delay {
            Some(delay) => vec![record(Event::RunDelay(delay)), checkpoint],
            None => vec![checkpoint],
        }
    }
}
