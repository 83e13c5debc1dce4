//! Writes down what one thread does as the real recorder would, and leaves out what that leaves out.

mod log;
mod pacing;
mod sync_stats;

use pdbg_core::record::{
    BRIEF_SIGNAL, CpuUsage, Event, KernelWork, NodeId, NodeTotals, ObjectInstance, OffCpuSample,
    OpenFile, Sample, SiteId, StackId, SyncStats, Thinning, ThreadId, ThreadRecord, WaitOutcome,
};
use pdbg_core::{Nanos, governor};

pub(super) use self::log::Log;
use self::pacing::{CallTimer, HoldProfiler};
pub(super) use self::pacing::{TIMING_INTERVAL_NS, Timing};
pub(super) use self::sync_stats::SyncObservation;
use super::computer::{SYSCALL_NS, US};
use super::random::Random;
use super::scheduler::KernelAccounts;
use crate::machine::State;
use crate::trace::MS;

/// A thread that has lately slept has this many readings of its CPU time at shorter intervals.
const ATTENTIVE_READINGS: u32 = 16;
/// The collector looks at each thread this often.
pub(super) const COLLECTOR_INTERVAL_NS: u64 = 10 * MS;

/// What a thread keeps of one node.
#[derive(Clone, Default)]
pub(super) struct NodeState {
    timer: CallTimer,
    pub(super) profiler: HoldProfiler,
    /// Entries and untraced waiting since the last checkpoint.
    entries: u64,
    untraced_wait: u64,
    pub(super) totals: NodeTotals,
    stats: SyncStats,
}

#[derive(Clone, Copy)]
struct OpenWait {
    node: NodeId,
    since: u64,
    is_hidden: bool,
}

/// What the recorder keeps of one thread.
#[derive(Default)]
pub(super) struct ThreadState {
    calls: Vec<(NodeId, Option<Timing>)>,
    nodes: Vec<NodeState>,
    wait: Option<OpenWait>,
    /// When it was last sampled.
    sampled_at: u64,
    /// When it last notified a condvar, if it may still hold that condvar's lock.
    pub(super) notified_at: Option<u64>,
    /// When its last barrier opened, and when it left that.
    pub(super) last_barrier: Option<(u64, u64)>,
    last_event_at: u64,
    /// The last reading of the kernel's accounts, and its time.
    reading: (KernelAccounts, u64),
    waited_since_reading: u64,
    off_cpu_since_run_delay: u64,
    attentive_for: u32,
    /// The CPU time that samples stand for so far.
    sampled: u64,
    has_fired: bool,
    unsampled: Option<Nanos>,
    pub(super) whereabouts: Option<Whereabouts>,
    /// When the collector last looked at it, and its CPU time then.
    looked: (u64, u64),
}

/// The recorder of one thread, at one moment.
pub(super) struct Recorder<'a> {
    pub(super) log: &'a mut Log,
    pub(super) state: &'a mut ThreadState,
    pub(super) random: &'a mut Random,
    pub(super) thread: usize,
    pub(super) now: u64,
    pub(super) accounts: KernelAccounts,
}

/// Where a thread is, as far as a sample tells.
#[derive(Clone, Copy)]
pub(super) struct Whereabouts {
    pub(super) stack: StackId,
    pub(super) kernel: Option<KernelWork>,
    pub(super) file: Option<OpenFile>,
    /// What its system call returns.
    pub(super) bytes: u64,
    pub(super) is_asleep: bool,
}

impl Recorder<'_> {
    pub(super) fn start(&mut self, parent: Option<(usize, u64)>) {
        let parent = parent.map(|(parent, at)| (ThreadId(parent as u64), Nanos(at)));
        self.fact(ThreadRecord::Start(parent));
        self.state.reading = (self.accounts, self.now);
        self.state.looked = (self.now, 0);
        self.state.attentive_for = ATTENTIVE_READINGS;
        self.event(Event::RunDelay(Nanos(self.accounts.run_delay)));
        self.read();
    }

    /// Writes the counters that are read only at the end.
    pub(super) fn write_totals(&mut self) {
        self.write_counts();
        for (node, state) in (0..).map(NodeId).zip(std::mem::take(&mut self.state.nodes)) {
            if state.totals != NodeTotals::default() {
                self.fact(ThreadRecord::Totals(node, Box::new(state.totals)));
            }
            if state.stats != SyncStats::default() {
                self.fact(ThreadRecord::SyncStats(node, Box::new(state.stats)));
            }
        }
        self.state.wait.into_iter().for_each(|wait| self.announce(wait));
    }

    /// Ends the thread as it stands.
    pub(super) fn end(&mut self) {
        if let Some(OpenWait { node, since, .. }) = self.state.wait.take() {
            let (instance, outcome) = (ObjectInstance(0), WaitOutcome::Unfinished);
            self.event(Event::Wait { node, instance, since: Nanos(since), outcome });
        }
        self.read();
        self.fact(ThreadRecord::End(Some(format!("T{}", self.thread).into())));
    }

    pub(super) fn fact(&mut self, fact: ThreadRecord) {
        self.log.push(self.now, self.thread, fact);
    }

    pub(super) fn event(&mut self, event: Event<NodeId>) {
        self.state.last_event_at = self.now;
        self.log.governor.spend(governor::price_of(&event), Nanos(self.now));
        self.fact(ThreadRecord::Event(event));
    }

    /// Writes an event that others' waits will be explained by.
    pub(super) fn event_after_checkpoint(&mut self, event: Event<NodeId>) {
        if self.is_reading_due_under(Thinning::NONE) {
            self.read()
        } else {
            self.checkpoint(None)
        }
        self.event(event);
    }

    pub(super) fn event_and_reading(&mut self, event: Event<NodeId>) {
        let is_due = self.is_reading_due();
        self.event(event);
        if is_due {
            self.read();
        }
    }

    pub(super) fn thinning(&self) -> Thinning {
        self.log.governor.thinning()
    }

    pub(super) fn current(&self) -> NodeId {
        self.state.calls.last().map_or(NodeId::ROOT, |call| call.0)
    }

    /// The node that `site` leads to from the innermost probe.
    pub(super) fn child(&mut self, site: SiteId, resumed: bool) -> NodeId {
        self.log.node(self.current(), site, resumed)
    }

    pub(super) fn node(&mut self, node: NodeId) -> &mut NodeState {
        let (nodes, index) = (&mut self.state.nodes, node.0 as usize);
        if nodes.len() <= index {
            nodes.resize(index + 1, NodeState::default());
        }
        &mut nodes[index]
    }

    pub(super) fn observe(&mut self, node: NodeId, observation: SyncObservation) {
        observation.add_to(&mut self.node(node).stats);
    }

    /// Counts operations that hold nothing, and returns their node.
    pub(super) fn operate(&mut self, site: SiteId, operations: u64) -> NodeId {
        let node = self.child(site, false);
        self.node(node).entries += operations;
        node
    }

    /// Counts a call or a hold, and begins to time it if that is due.
    pub(super) fn count(&mut self, node: NodeId) -> Option<Timing> {
        self.node(node);
        let thinning = self.thinning();
        let timing = self.state.nodes[node.0 as usize].timer.count(self.now, thinning, self.random);
        if timing.is_some() && self.is_reading_due() {
            self.read();
        }
        self.node(node).entries += 1;
        timing
    }

    /// Ends the timing of a call or a hold, and returns its length.
    pub(super) fn measure(&mut self, node: NodeId, timing: Timing) -> u64 {
        let took = self.now - timing.since;
        self.node(node).timer.measured(took);
        took
    }

    /// Whether the contents of a timed hold are recorded. If so, it begins with a checkpoint.
    pub(super) fn profiles_hold(&mut self, node: NodeId) -> bool {
        let (now, thinning, state) = (self.now, self.thinning(), self.node(node));
        let is_due =
            state.profiler.is_due(now, state.timer.mean_ns >= thinning.min_hold().0, thinning);
        if is_due {
            self.checkpoint(None);
        }
        is_due
    }

    pub(super) fn enter(&mut self, site: SiteId, resumed: bool) {
        let node = self.child(site, resumed);
        let timing = self.count(node);
        if timing.is_some_and(|timing| timing.is_traced) {
            self.event(Event::Enter(node));
        }
        self.state.calls.push((node, timing));
    }

    pub(super) fn leave(&mut self) {
        let Some((node, Some(timing))) = self.state.calls.pop() else { return };
        let took = Nanos(self.measure(node, timing));
        let mut open = self.state.calls.iter();
        let traced = open.rfind(|call| call.1.is_some_and(|timing| timing.is_traced));
        self.event_and_reading(match timing.is_traced {
            true => Event::Leave { node, back_to: traced.map_or(NodeId::ROOT, |it| it.0), took },
            false => Event::Timed { node, took, weight: timing.weight },
        });
    }

    /// Notes a signal that ends so many `waits`, of which the oldest began when it `first_came`. Says whether
    /// it is traced.
    pub(super) fn signal(
        &mut self,
        instance: ObjectInstance,
        all: bool,
        waits: u32,
        first_came: u64,
        is_in_run: bool,
    ) -> bool {
        self.state.notified_at = Some(self.now);
        let is_traced = is_in_run
            || self.now - first_came >= self.thinning().min_signal().0
            || self.log.governor.affords_signal(waits, Nanos(self.now));
        if is_traced {
            self.event_after_checkpoint(Event::Signal { instance, all });
        }
        is_traced
    }

    pub(super) fn begin_wait(&mut self, site: SiteId) {
        if self.is_reading_due() {
            self.read();
        }
        let (node, is_hidden) = (self.child(site, false), self.log.is_hidden(site));
        self.state.wait = Some(OpenWait { node, since: self.now, is_hidden });
    }

    /// Ends the wait, with an event if its length makes it `worth_tracing`.
    pub(super) fn end_wait(
        &mut self,
        instance: ObjectInstance,
        relock: Option<ObjectInstance>,
        outcome: WaitOutcome,
        worth_tracing: impl FnOnce(u64, Thinning) -> bool,
    ) {
        let wait @ OpenWait { node, since, .. } = self.state.wait.take().expect("a wait is open");
        let (took, thinning) = (self.now - since, self.thinning());
        self.node(node).totals.waits += 1;
        self.state.waited_since_reading += took;
        // A brief wait is no silence.
        self.state.last_event_at += if took < MS * thinning.of_waits() { took } else { 0 };
        if !worth_tracing(took, thinning) {
            if took >= BRIEF_SIGNAL.0 {
                self.node(node).totals.thinned_wait += Nanos(took);
            }
            return self.node(node).untraced_wait += took;
        }
        self.announce(wait);
        self.write_counts();
        relock.into_iter().for_each(|lock| self.event(Event::Relock(lock)));
        self.event_and_reading(Event::Wait { node, instance, since: Nanos(since), outcome });
    }

    /// The collector tells of the beginning of a hidden wait.
    fn announce(&mut self, wait: OpenWait) {
        if wait.is_hidden {
            self.log.push(wait.since, self.thread, ThreadRecord::Waiting(wait.node));
        }
    }

    /// The collector looks at the thread, and notes where it is if it has been silent.
    pub(super) fn peek(&mut self) {
        if self.state.wait.is_none() && self.now - self.state.last_event_at >= MS {
            self.fact(ThreadRecord::Seen(self.current()));
        }
        let (since, cpu) = std::mem::replace(&mut self.state.looked, (self.now, self.accounts.cpu));
        if let Some(Whereabouts { stack, kernel: Some(kernel), file, is_asleep: true, .. }) =
            self.state.whereabouts
        {
            let (weight, ran) = (Nanos(self.now - since), Nanos(self.accounts.cpu - cpu));
            let node = self.state.wait.as_ref().map_or(self.current(), |wait| wait.node);
            let sample = OffCpuSample { node, weight, stack, kernel, file, ran };
            self.fact(ThreadRecord::OffCpu(Box::new(sample)));
        }
    }

    /// A tick of this `length` finds the thread running. Its timer fires if it has had a millisecond of
    /// CPU time, or for the first time, which stands for the whole tick.
    pub(super) fn tick(&mut self, state: State, speed_test: u64, length: u64) {
        let weight = (self.accounts.cpu - self.state.sampled) / MS * MS;
        self.state.sampled += weight;
        let weight =
            if std::mem::replace(&mut self.state.has_fired, true) { weight } else { length };
        if weight > 0
            && self.state.wait.is_none()
            && let Some(weight) = self.log.governor.sample_weight(
                (Nanos(self.now), Nanos(length)),
                Nanos(weight),
                &mut self.state.unsampled,
            )
        {
            self.state.sampled_at = self.now;
            let (node, whereabouts, mut registers) =
                (self.current(), self.state.whereabouts, state.registers);
            registers[0] = whereabouts.map_or(registers[0], |it| it.bytes);
            let sample = Sample {
                stack: whereabouts.map_or(StackId::THREAD_START, |it| it.stack),
                kernel: whereabouts.and_then(|it| it.kernel),
                is_in_recorder: false,
                node,
                weight,
                address: self.log.address(state.code, node),
                registers,
                allocated_in: [None; 16],
                restarted: false,
                speed_test: Nanos(speed_test),
            };
            self.fact(ThreadRecord::Sample(Box::new(sample)));
        }
    }

    fn write_counts(&mut self) {
        for index in 0..self.state.nodes.len() {
            let state = &mut self.state.nodes[index];
            let entries = std::mem::take(&mut state.entries);
            let untraced_wait = Nanos(std::mem::take(&mut state.untraced_wait));
            if entries > 0 || untraced_wait > Nanos::ZERO {
                self.event(Event::Count { node: NodeId(index as u32), entries, untraced_wait });
            }
        }
    }

    fn checkpoint(&mut self, usage: Option<CpuUsage>) {
        self.write_counts();
        self.event(Event::Checkpoint { current: self.current(), usage });
    }

    fn is_reading_due(&self) -> bool {
        self.is_reading_due_under(self.thinning())
    }

    fn is_reading_due_under(&self, thinning: Thinning) -> bool {
        let state = &self.state;
        let (period, silence) =
            if state.attentive_for > 0 { (400 * US, 50 * US) } else { (4 * MS, MS) };
        let (factor, age) = (thinning.of_waits(), self.now - state.reading.1);
        self.now - state.last_event_at >= silence * factor
            || age >= period * factor
            || (age >= 32 * MS && state.sampled_at > state.reading.1)
    }

    /// Writes a checkpoint with the thread's use of the CPU.
    fn read(&mut self) {
        self.write_counts();
        let factor = self.thinning().of_waits();
        self.log.governor.spend(Nanos(SYSCALL_NS).times(4), Nanos(self.now));
        let (state, accounts) = (&mut *self.state, self.accounts);
        let (before, read_at) = std::mem::replace(&mut state.reading, (accounts, self.now));
        let waited = std::mem::take(&mut state.waited_since_reading);
        let off_cpu = self.now - read_at - (accounts.cpu - before.cpu);
        let was_off = off_cpu >= CpuUsage::ERROR.0;
        let slept = was_off && accounts.sleeps != before.sleeps;
        let preempted = was_off && accounts.preemptions != before.preemptions;
        state.attentive_for = state.attentive_for.saturating_sub(1);
        if slept && (waited == 0 || !preempted) && off_cpu >= waited + CpuUsage::ERROR.0 {
            state.attentive_for = ATTENTIVE_READINGS;
        }
        state.off_cpu_since_run_delay += off_cpu;
        if slept && (off_cpu >= waited + 2 * MS || state.off_cpu_since_run_delay >= 2 * MS * factor)
        {
            state.off_cpu_since_run_delay = 0;
            self.event(Event::RunDelay(Nanos(accounts.run_delay)));
        }
        self.checkpoint(Some(CpuUsage { cpu: Nanos(accounts.cpu), slept, preempted }));
    }
}
