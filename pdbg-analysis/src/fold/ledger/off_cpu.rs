//! Works out how long a thread was off the CPU outside its waits, and whether it slept or was
//! preempted.

use pdbg_core::Nanos;
use pdbg_core::record::CpuUsage;

use crate::collections::span::{Span, length, overlap};

#[derive(Clone, Default)]
pub(super) struct OffCpuTime {
    /// The time of the last reading, and the CPU time then.
    last: Option<(Nanos, Nanos)>,
    /// Waits since then.
    waited: Nanos,
    run_delay: Option<Nanos>,
    new_run_delay: Option<Nanos>,
    since_run_delay: OffCpuBreakdown,
    /// Run delay that followed earlier sleeps, which were already charged as blocked.
    delay_owed: f64,
    /// The latest stop of the process, which may be known before the readings that precede it.
    pause: Span,
    /// The time of earlier stops since the last reading.
    paused_before: f64,
    /// Time that has been found, and has yet to be given to a node.
    pub(super) blocked: f64,
    pub(super) preempted: f64,
    /// The core was taken from the thread before the last reading, or may have been.
    pub(super) was_preempted: bool,
}

/// Time off the CPU since the run delay was last read.
#[derive(Clone, Default)]
struct OffCpuBreakdown {
    preempted: f64,
    slept: f64,
    waited: f64,
}

impl OffCpuTime {
    pub(super) fn waited(&mut self, length: Nanos) {
        self.waited += length;
    }

    pub(super) fn paused(&mut self, span: &Span) {
        self.paused_before += self.paused_until(span.start);
        self.pause = span.clone();
    }

    /// The part of the latest stop that lies between the last reading and `at`.
    fn paused_until(&self, at: Nanos) -> f64 {
        length(&overlap(&self.pause, &(self.last.map_or(at, |last| last.0)..at)))
    }

    pub(super) fn run_delay(&mut self, delay: Nanos) {
        self.new_run_delay = Some(delay);
    }

    pub(super) fn read(&mut self, at: Nanos, usage: CpuUsage) {
        self.was_preempted = usage.preempted;
        let paused = std::mem::take(&mut self.paused_before) + self.paused_until(at);
        let waited = std::mem::take(&mut self.waited);
        // A wait that spun is in the CPU time too, so this is a little low after many brief ones.
        let off = self
            .last
            .replace((at, usage.cpu))
            .map(|(then, cpu)| at - then - waited - (usage.cpu - cpu));
        let off = off.filter(|&off| off >= CpuUsage::ERROR).unwrap_or_default().as_f64();
        // To the kernel a stopped thread sleeps, though it is its core that has been taken away.
        let stopped = off.min(paused);
        self.preempted += stopped;
        let (off, breakdown) = (off - stopped, &mut self.since_run_delay);
        breakdown.waited += waited.as_f64();
        *(if usage.slept { &mut breakdown.slept } else { &mut breakdown.preempted }) += off;

        if let Some(delay) = self.new_run_delay.take() {
            let breakdown = std::mem::take(breakdown);
            let gained =
                self.run_delay.replace(delay).map_or(0.0, |before| (delay - before).as_f64());
            // The rest is queueing after a sleep or a wait, or a preemption that one of those hid.
            let unclaimed = (gained - breakdown.preempted).max(0.0);
            let outside_waits = if usage.preempted {
                1.0
            } else {
                breakdown.slept / (breakdown.slept + breakdown.waited).max(1.0)
            };
            self.delay_owed = (self.delay_owed + unclaimed * outside_waits).min(breakdown.slept);
        }
        let preempted = if usage.slept { self.delay_owed.min(off) } else { off };
        if usage.slept {
            self.delay_owed -= preempted;
        }
        self.preempted += preempted;
        self.blocked += off - preempted;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_is_kept_for_the_reading_that_spans_it() {
        let mut time = OffCpuTime::default();
        time.paused(&(Nanos::millis(10)..Nanos::millis(510)));
        for (at, cpu, slept) in [(4, 4, false), (8, 8, false), (512, 12, true), (612, 12, true)] {
            let usage = CpuUsage { cpu: Nanos::millis(cpu), slept, preempted: false };
            time.read(Nanos::millis(at), usage);
        }
        assert_eq!((time.preempted, time.blocked), (500e6, 100e6));
    }
}
