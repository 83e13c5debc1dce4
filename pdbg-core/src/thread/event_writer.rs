//! Writes a thread's events, and reads its use of the CPU.

use super::block::{EVENT_CAPACITY, Stamped, ThreadBlock};
use super::cpu_clock;
use crate::call_tree::NodeIndex;
use crate::memory::Producer;
use crate::os::{self, ContextSwitches};
use crate::record::{CpuUsage, Event, Thinning};
use crate::state::{self, GOVERNOR};
use crate::{Nanos, governor};

/// The time off the CPU after which the run delay is read, since that costs several microseconds.
const MIN_OFF_CPU_FOR_RUN_DELAY: Nanos = Nanos::millis(2);

/// A gap or a wait this long is always followed by a reading, which keeps its run delay apart.
pub(super) const LONG_SILENCE: Nanos = Nanos::millis(1);

/// How often a thread reads its use of the CPU.
struct ReadingRate {
    period: Nanos,
    /// A gap between events this long may have been a sleep. A reading right after it tells
    /// whether, and where.
    silence: Nanos,
}

const SLOW_READINGS: ReadingRate = ReadingRate { period: Nanos::millis(4), silence: LONG_SILENCE };
/// The rate for a thread that has recently slept, or kept others waiting.
const FAST_READINGS: ReadingRate =
    ReadingRate { period: Nanos::micros(400), silence: Nanos::micros(50) };
const FAST_READING_COUNT: u32 = 16;
/// However thin the readings, a thread that has been sampled takes one after this time, so that the
/// account has its periods. Such threads are no more than the ticks of the cores.
const MAX_SAMPLED_PERIOD: Nanos = Nanos::millis(32);
/// A thread pays in sums of this size, since all pay into one cache line.
const MAX_UNPAID: Nanos = Nanos::micros(4);
/// The period is longer by this for each count that the last checkpoint wrote.
const PERIOD_PER_COUNT: Nanos = Nanos::micros(30);

/// An event's priority, as the number of slots that it must leave free for more important ones.
#[derive(Clone, Copy)]
pub(super) enum Priority {
    Task = 1_024,
    Detail = 512,
    Essential = 8,
    Last = 0,
}

pub(super) struct EventWriter {
    block: &'static ThreadBlock,
    ring: Producer<Stamped<Event<NodeIndex>>>,
    /// The time of the last event.
    latest: Nanos,
    lost: bool,
    /// When the use of the CPU was last read, or would have been if it could be.
    pub(super) read_at: Nanos,
    cpu: Nanos,
    context_switches: ContextSwitches,
    /// Time off the CPU since the run delay was last read.
    unexplained_off_cpu: Nanos,
    /// The block's time in waits, as of the last reading.
    waited: Nanos,
    /// The time of the last event that ended a silence, and the block's time in brief waits then.
    heard: (Nanos, Nanos),
    fast_readings_left: u32,
    extra_period: Nanos,
    pub(super) owes_reading: bool,
    unpaid: Nanos,
}

impl EventWriter {
    pub(super) fn new(block: &'static ThreadBlock, now: Nanos) -> Option<Self> {
        Some(Self {
            block,
            ring: block.events.producer()?,
            latest: now,
            heard: (now, block.briefly_waited.time()),
            lost: false,
            read_at: now,
            cpu: Nanos::ZERO,
            context_switches: ContextSwitches::default(),
            unexplained_off_cpu: Nanos::ZERO,
            waited: block.waited.time(),
            fast_readings_left: FAST_READING_COUNT,
            extra_period: Nanos::ZERO,
            owes_reading: false,
            unpaid: Nanos::ZERO,
        })
    }

    /// The gap since the last event.
    fn silence(&self, now: Nanos) -> Nanos {
        now - self.heard.0 - (self.block.briefly_waited.time() - self.heard.1)
    }

    pub(super) fn was_long_silent(&self, now: Nanos) -> bool {
        self.silence(now) >= LONG_SILENCE.times(GOVERNOR.thinning().of_waits())
    }

    pub(super) fn is_reading_due(&self, now: Nanos) -> bool {
        self.is_reading_due_under(GOVERNOR.thinning(), now)
    }

    pub(super) fn is_reading_due_under(&self, thinning: Thinning, now: Nanos) -> bool {
        let rate = if self.fast_readings_left > 0 { FAST_READINGS } else { SLOW_READINGS };
        let age = now - self.read_at - self.extra_period;
        self.owes_reading
            || self.silence(now) >= rate.silence.times(thinning.of_waits())
            || age >= rate.period.times(thinning.of_waits())
            || (age >= MAX_SAMPLED_PERIOD && self.block.os.sampled_at() > self.read_at)
    }

    /// Leaves a reading that is due for the next slow path outside a hold.
    pub(super) fn put_off_reading(&mut self, now: Nanos) {
        self.owes_reading = self.is_reading_due(now);
    }

    /// Pays the governor for work that has cost this much.
    pub(super) fn spend(&mut self, cost: Nanos) {
        self.unpaid += cost;
        if self.unpaid >= MAX_UNPAID {
            GOVERNOR.spend(std::mem::take(&mut self.unpaid), self.latest);
        }
    }

    /// Spaces the readings out, after one that came with this many counts.
    pub(super) fn space_out_for(&mut self, counts: usize) {
        self.extra_period = PERIOD_PER_COUNT.times(counts as u64);
    }

    /// Reads more often for a while.
    pub(super) fn read_more_often(&mut self) {
        self.fast_readings_left = FAST_READING_COUNT;
    }

    /// Whether `count` events of this priority fit.
    pub(super) fn fits(&self, priority: Priority, count: usize) -> bool {
        // One more slot, for an `Event::Lost`.
        self.ring.room() > priority as usize + count
    }

    pub(super) fn write(&mut self, priority: Priority, at: Nanos, event: Event<NodeIndex>) {
        if !self.fits(priority, 1) {
            return self.lose();
        }
        self.latest = self.latest.max(at);
        self.heard = (self.latest, self.block.briefly_waited.time());
        let was_under_half = self.ring.room() > EVENT_CAPACITY / 2;
        if std::mem::take(&mut self.lost) {
            self.ring.push((self.latest, Event::Lost));
        }
        self.ring.push((self.latest, event));
        self.block.doorbell.ring();
        self.spend(governor::price_of(&event));
        if was_under_half && self.ring.room() <= EVENT_CAPACITY / 2 {
            state::collector::wake();
        }
    }

    /// Writes an event with the time of the last, so that it ends no silence.
    pub(super) fn write_untimed(&mut self, priority: Priority, event: Event<NodeIndex>) {
        let heard = self.heard;
        self.write(priority, self.latest, event);
        self.heard = heard;
    }

    pub(super) fn lose(&mut self) {
        self.lost = true;
        self.block.lost_events.add(1);
    }

    /// Writes a checkpoint with a reading, and returns the time off the CPU since the last. The
    /// caller has made sure that two events fit.
    pub(super) fn write_reading(
        &mut self,
        priority: Priority,
        now: Nanos,
        current: NodeIndex,
    ) -> Nanos {
        let elapsed = now - std::mem::replace(&mut self.read_at, now);
        self.owes_reading = false;
        let waited = self.block.waited.time();
        let waited = waited - std::mem::replace(&mut self.waited, waited);
        self.fast_readings_left = self.fast_readings_left.saturating_sub(1);
        let mut off_cpu = Nanos::ZERO;
        let usage = cpu_clock::read(self.cpu, elapsed - waited).map(|cpu| {
            off_cpu = elapsed - (cpu - std::mem::replace(&mut self.cpu, cpu));
            let mut usage = CpuUsage { cpu, slept: false, preempted: false };
            if off_cpu >= CpuUsage::ERROR {
                // Where the system does not count them, every absence is taken for a sleep.
                (usage.slept, usage.preempted) =
                    os::context_switches().map_or((true, false), |now| {
                        let before = std::mem::replace(&mut self.context_switches, now);
                        (now.voluntary != before.voluntary, now.involuntary != before.involuntary)
                    });
                self.unexplained_off_cpu += off_cpu;
                // With both waits and a preemption, the time off the CPU cannot be attributed.
                let is_plain = waited == Nanos::ZERO || !usage.preempted;
                if usage.slept && is_plain && off_cpu - waited >= CpuUsage::ERROR {
                    self.read_more_often();
                }
            }
            usage
        });
        // A thread that never gave up its core was preempted for all the time that it was off it.
        if usage.is_some_and(|usage| usage.slept)
            && (off_cpu - waited >= MIN_OFF_CPU_FOR_RUN_DELAY
                || self.unexplained_off_cpu
                    >= MIN_OFF_CPU_FOR_RUN_DELAY.times(GOVERNOR.thinning().of_waits()))
        {
            self.unexplained_off_cpu = Nanos::ZERO;
            if let Some(delay) = os::run_delay() {
                self.write(priority, now, Event::RunDelay(delay));
            }
        }
        self.write(priority, now, Event::Checkpoint { current, usage });
        off_cpu
    }

    /// Writes the readings that later ones are measured from.
    pub(super) fn write_baseline(&mut self, cpu: Option<Nanos>, run_delay: Option<Nanos>) {
        let (now, current) = (self.latest, self.block.tree.root.index);
        self.cpu = cpu.unwrap_or_default();
        if let Some(delay) = run_delay {
            self.write(Priority::Essential, now, Event::RunDelay(delay));
        }
        let usage = cpu.map(|cpu| CpuUsage { cpu, slept: false, preempted: false });
        self.write(Priority::Essential, now, Event::Checkpoint { current, usage });
    }
}
