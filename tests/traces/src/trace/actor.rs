//! What one thread of a trace can be told to do.

use pdbg_core::Nanos;
use pdbg_core::record::{
    ClosureKind, CpuUsage, Event, ExecutionMode, KernelWork, NodeId, NodeInfo, NodeTotals,
    OffCpuSample, OpenFile, ProbeKind, Record, Sample, SiteId, SiteKind, StackId, ThreadId,
    ThreadRecord, TransactionCount, WaitOutcome,
};

use super::{Clocks, MS, Object, Trace};

/// One thread of a trace.
pub struct Actor<'a>(pub(super) &'a mut Trace, pub(super) usize);

/// One tick at `node`, of which nothing else is known.
fn plain_sample(node: NodeId) -> Sample<NodeId> {
    Sample {
        node,
        weight: Nanos(4 * MS),
        address: 0,
        registers: [0; 16],
        allocated_in: [None; 16],
        restarted: false,
        speed_test: Nanos::ZERO,
        stack: StackId::THREAD_START,
        kernel: None,
        is_in_recorder: false,
    }
}

impl Actor<'_> {
    fn clocks(&mut self) -> &mut Clocks {
        &mut self.0.threads[self.1]
    }

    pub fn now(&mut self) -> u64 {
        self.clocks().now
    }

    fn current(&mut self) -> NodeId {
        self.clocks().stack.last().copied().unwrap_or(NodeId::ROOT)
    }

    pub fn fact(&mut self, fact: ThreadRecord) -> &mut Self {
        let now = self.now();
        self.0.facts.push((now, ThreadId(self.1 as u64), fact));
        self
    }

    pub fn event(&mut self, event: Event<NodeId>) -> &mut Self {
        self.fact(ThreadRecord::Event(event))
    }

    pub(super) fn child(&mut self, site: SiteId) -> NodeId {
        self.child_as(site, None)
    }

    fn child_as(&mut self, site: SiteId, closure: Option<ClosureKind>) -> NodeId {
        let info = NodeInfo {
            parent: self.current(),
            site,
            recursive: false,
            resumed: closure.is_some(),
            closure,
        };
        let trace = &mut *self.0;
        let index = trace.nodes.iter().position(|known| *known == info).unwrap_or_else(|| {
            trace.definitions.push(Record::Node(info));
            trace.nodes.push(info);
            trace.nodes.len() - 1
        });
        NodeId(index as u32 + 1)
    }

    /// The node of the function `t::name`, called from the current probe.
    pub fn node(&mut self, name: &str) -> NodeId {
        let site = self.0.probe(name);
        self.child(site)
    }

    /// The node of the statement `t::f/label`, or of a closure in it, below the current probe.
    pub fn statement(
        &mut self,
        label: &str,
        execution: ExecutionMode,
        closure: Option<ClosureKind>,
    ) -> NodeId {
        let (module, marker) = ("t".to_owned(), "t::f::__pdbg_marker".to_owned());
        let what = SiteKind::Probe {
            kind: ProbeKind::Block,
            execution,
            module,
            marker,
            function_label: None,
        };
        let site = self.0.site(label, Some(label), what);
        self.child_as(site, closure)
    }

    /// Shows its stack, as it does before it starts a thread.
    pub fn shows(&mut self, stack: Object) -> &mut Self {
        let node = self.child(stack.0);
        self.event(Event::Stack(node))
    }

    pub fn begins_wait(&mut self, object: Object) -> &mut Self {
        let node = self.child(object.0);
        self.fact(ThreadRecord::Waiting(node))
    }

    pub fn use_of(&mut self, object: Object) -> NodeId {
        self.child(object.0)
    }

    pub fn count(&mut self, node: NodeId, entries: u64, untraced_wait: u64) -> &mut Self {
        self.event(Event::Count { node, entries, untraced_wait: Nanos(untraced_wait) })
    }

    pub fn read(&mut self, slept: bool, preempted: bool) -> &mut Self {
        let (current, Clocks { cpu, run_delay, .. }) = (self.current(), self.clocks().clone());
        self.event(Event::RunDelay(Nanos(run_delay)));
        self.event(Event::Checkpoint {
            current,
            usage: Some(CpuUsage { cpu: Nanos(cpu), slept, preempted }),
        })
    }

    /// Lets time pass, with no event.
    pub fn pass(&mut self, running: u64, blocked: u64, preempted: u64) -> &mut Self {
        let clocks = self.clocks();
        clocks.now += running + blocked + preempted;
        clocks.cpu += running;
        clocks.run_delay += preempted;
        self
    }

    pub fn enters(&mut self, node: NodeId) -> &mut Self {
        self.event(Event::Enter(node)).count(node, 1, 0).clocks().stack.push(node);
        self
    }

    /// Ends the innermost call, which has gone on `since` then.
    pub fn leaves(&mut self, since: u64) -> &mut Self {
        let node = self.clocks().stack.pop().unwrap();
        let (back_to, took) = (self.current(), Nanos(self.now() - since));
        self.event(Event::Leave { node, back_to, took })
    }

    /// A traced call that does `body`.
    pub fn within(&mut self, name: &str, body: impl FnOnce(&mut Self)) -> &mut Self {
        let (node, since) = (self.node(name), self.now());
        body(self.enters(node));
        self.leaves(since)
    }

    pub fn spends(&mut self, name: &str, running: u64, blocked: u64, preempted: u64) -> &mut Self {
        self.within(name, |call| _ = call.pass(running, blocked, preempted))
            .read(blocked > 0, preempted > 0)
    }

    pub fn runs(&mut self, name: &str, time: u64) -> &mut Self {
        self.spends(name, time, 0, 0)
    }

    pub fn sleeps(&mut self, name: &str, time: u64) -> &mut Self {
        self.spends(name, 0, time, 0)
    }

    /// Calls that are only counted, of which one is timed.
    pub fn repeats(&mut self, name: &str, calls: u64, each: u64) -> &mut Self {
        let node = self.node(name);
        self.pass(calls * each, 0, 0)
            .event(Event::Timed { node, took: Nanos(each), weight: calls as u32 })
            .count(node, calls, 0)
    }

    pub fn sampled(
        &mut self,
        node: NodeId,
        address: u64,
        registers: [u64; 16],
        restarted: bool,
    ) -> &mut Self {
        let sample = Sample { address, registers, restarted, ..plain_sample(node) };
        self.fact(ThreadRecord::Sample(Box::new(sample)))
    }

    /// Runs for so many ticks, on a core that takes `speed_test` nanoseconds over the sampler's additions.
    pub fn runs_at(&mut self, name: &str, ticks: u64, speed_test: u64) -> &mut Self {
        let sample = Sample { speed_test: Nanos(speed_test), ..plain_sample(self.node(name)) };
        (0..ticks)
            .for_each(|_| _ = self.runs(name, 4 * MS).fact(ThreadRecord::Sample(Box::new(sample))));
        self
    }

    /// Runs for so many ticks with this stack, in the current probe.
    pub fn computes(&mut self, stack: &str, ticks: u64) -> &mut Self {
        self.runs_in(stack, None, ticks)
    }

    /// The same in the kernel.
    pub fn in_kernel(&mut self, stack: &str, work: KernelWork, ticks: u64) -> &mut Self {
        self.runs_in(stack, Some(work), ticks)
    }

    fn runs_in(&mut self, stack: &str, kernel: Option<KernelWork>, ticks: u64) -> &mut Self {
        let sample =
            Sample { stack: self.0.stacks.id(stack), kernel, ..plain_sample(self.current()) };
        for _ in 0..ticks {
            self.pass(2 * MS, 0, 0).fact(ThreadRecord::Sample(Box::new(sample))).pass(2 * MS, 0, 0);
        }
        self.read(false, false)
    }

    /// Sleeps in a system call for some tens of milliseconds, and is sampled in each ten.
    pub fn blocks(&mut self, stack: &str, call: &'static str, millis: u64) -> &mut Self {
        self.blocks_on(stack, call, None, millis, 0)
    }

    /// The same on a `file`, and having run for `ran` nanoseconds before each sample.
    pub fn blocks_on(
        &mut self,
        stack: &str,
        call: &'static str,
        file: Option<OpenFile>,
        millis: u64,
        ran: u64,
    ) -> &mut Self {
        let (node, stack, kernel) =
            (self.current(), self.0.stacks.id(stack), KernelWork::SystemCall(Some(call)));
        let sample =
            OffCpuSample { node, weight: Nanos(10 * MS), stack, kernel, file, ran: Nanos(ran) };
        for _ in 0..millis / 10 {
            self.pass(ran, 5 * MS - ran, 0).fact(ThreadRecord::OffCpu(Box::new(sample))).pass(
                0,
                5 * MS,
                0,
            );
        }
        self.read(true, false)
    }

    /// Its next signal is given from this stack.
    pub fn wakes_from(&mut self, stack: Object) -> &mut Self {
        let node = self.child(stack.0);
        self.event(Event::Waker(node))
    }

    pub fn tallies(&mut self, gains: &[TransactionCount]) -> &mut Self {
        self.fact(ThreadRecord::Transactions(gains.into()))
    }

    pub fn seen(&mut self, node: NodeId) -> &mut Self {
        self.fact(ThreadRecord::Seen(node))
    }

    pub fn totals(&mut self, object: Object, totals: NodeTotals) -> &mut Self {
        let node = self.child(object.0);
        self.fact(ThreadRecord::Totals(node, Box::new(totals)))
    }

    /// Calls as a passive run knows them: by their number and their sum.
    pub fn summed(&mut self, name: &str, calls: u64, total: u64) -> &mut Self {
        let (node, totals) =
            (self.node(name), NodeTotals { estimated: Nanos(total), ..NodeTotals::default() });
        self.count(node, calls, 0).fact(ThreadRecord::Totals(node, Box::new(totals)))
    }

    pub fn signals(&mut self, object: Object, all: bool) -> &mut Self {
        let node = self.child(object.0);
        self.count(node, 1, 0).read(false, false).event(Event::Signal { instance: object.1, all })
    }

    pub fn waits_with(&mut self, object: Object, until: u64, outcome: WaitOutcome) -> &mut Self {
        let (node, since) = (self.child(object.0), Nanos(self.now()));
        self.clocks().now = until;
        self.count(node, 1, 0)
            .event(Event::Wait { node, instance: object.1, since, outcome })
            .read(true, false);
        self.totals(object, NodeTotals { waits: 1, ..NodeTotals::default() })
    }

    /// Waits, with one sample at this stack that stands for the whole wait.
    pub fn waits_in(&mut self, stack: &str, object: Object, until: u64) -> &mut Self {
        let (node, stack) = (self.child(object.0), self.0.stacks.id(stack));
        let (weight, kernel) = (Nanos(until - self.now()), KernelWork::SystemCall(Some("futex")));
        let sample = OffCpuSample { node, weight, stack, kernel, file: None, ran: Nanos::ZERO };
        let thread = ThreadId(self.1 as u64);
        self.0.facts.push((until - 1, thread, ThreadRecord::OffCpu(Box::new(sample))));
        self.waits(object, until)
    }

    pub fn waits(&mut self, object: Object, until: u64) -> &mut Self {
        self.waits_with(object, until, WaitOutcome::Woken)
    }

    pub fn times_hold(&mut self, lock: Object, took: u64) -> &mut Self {
        let node = self.child(lock.0);
        self.event(Event::Timed { node, took: Nanos(took), weight: 100 })
    }

    pub fn relocks(&mut self, lock: Object) -> &mut Self {
        self.event(Event::Relock(lock.1))
    }

    /// Brief waits that add up to `time`.
    pub fn waits_untraced(&mut self, object: Object, time: u64) -> &mut Self {
        let node = self.child(object.0);
        self.pass(time, 0, 0).count(node, 1, time).read(false, false)
    }

    /// Holds a lock that others wait for, while doing `body`.
    pub fn holds(&mut self, lock: Object, body: impl FnOnce(&mut Self)) -> &mut Self {
        let (node, since) = (self.child(lock.0), Nanos(self.now()));
        body(self.read(false, false).count(node, 1, 0));
        self.read(false, false).event(Event::Release { node, instance: lock.1, since })
    }

    /// Starts the next thread, and returns its number.
    pub fn spawns(&mut self) -> usize {
        let (child, now) = (ThreadId(self.0.threads.len() as u64), self.now());
        self.read(false, false).event(Event::Spawn(child));
        self.0.start(now, Some((ThreadId(self.1 as u64), Nanos(now))))
    }

    pub fn ends(&mut self) {
        let end = self.0.end_of(self.1);
        self.read(false, false).fact(end).clocks().ended = true;
    }
}
