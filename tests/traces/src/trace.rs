//! Writes the records that the recorder would, for threads that do as they are told.

use std::collections::BTreeMap;

use pdbg_core::Nanos;
use pdbg_core::record::{
    ClosureKind, CpuUsage, Event, ExecutionMode, Frame, KernelWork, NodeId, NodeInfo, NodeTotals,
    ObjectInstance, ObjectKind, OffCpuSample, ProbeKind, Record, RunFacts, Sample, SiteId,
    SiteInfo, SiteKind, StackId, ThreadId, ThreadRecord, TransactionCount, WaitOutcome,
};

use pdbg_analysis::Analysis;
use pdbg_report::{Report, WaitClass};

use crate::stacks::InventedStacks;

/// Tests count in milliseconds.
pub const MS: u64 = 1_000_000;

#[derive(Clone, Copy)]
pub struct Object(SiteId, ObjectInstance);

impl Object {
    /// Another of those that were made, or are waited for, at the same place.
    pub fn instance(self, number: u32) -> Self {
        Self(self.0, ObjectInstance(number))
    }
}

#[derive(Clone, Default)]
struct Clocks {
    now: u64,
    cpu: u64,
    run_delay: u64,
    stack: Vec<NodeId>,
    ended: bool,
}

#[derive(Clone, Default)]
pub struct Trace {
    pub definitions: Vec<Record>,
    facts: Vec<(u64, ThreadId, ThreadRecord)>,
    sites: BTreeMap<String, SiteId>,
    nodes: Vec<NodeInfo>,
    stacks: InventedStacks,
    threads: Vec<Clocks>,
    cores: u32,
}

/// One thread of a trace.
pub struct Actor<'a>(&'a mut Trace, usize);

impl Trace {
    /// Threads named `T0` and so on, which all start at zero with a core each.
    pub fn new(threads: usize) -> Self {
        let mut trace = Self { cores: threads as u32, ..Self::default() };
        (0..threads).for_each(|_| _ = trace.start(0, None));
        trace
    }

    fn start(&mut self, now: u64, parent: Option<(ThreadId, Nanos)>) -> usize {
        self.threads.push(Clocks { now, ..Clocks::default() });
        let number = self.threads.len() - 1;
        self.on(number).fact(ThreadRecord::Start(parent)).read(false, false);
        number
    }

    pub fn on_cores(self, cores: u32) -> Self {
        Self { cores, ..self }
    }

    pub fn on(&mut self, thread: usize) -> Actor<'_> {
        Actor(self, thread)
    }

    fn site(&mut self, name: &str, label: Option<&str>, what: SiteKind) -> SiteId {
        let next = SiteId(self.sites.len() as u32 + 1);
        *self.sites.entry(name.to_owned()).or_insert_with(|| {
            let info = SiteInfo {
                what,
                label: label.map(str::to_owned),
                file: "src/t.rs".to_owned(),
                line: next.0,
            };
            self.definitions.push(Record::Site(next, Box::new(info)));
            next
        })
    }

    /// The site of the function `t::name`.
    pub fn probe(&mut self, name: &str) -> SiteId {
        let marker = format!("t::{name}::__pdbg_marker");
        let (kind, module) = (ProbeKind::Function, "t".to_owned());
        self.site(
            name,
            None,
            SiteKind::Probe {
                kind,
                execution: ExecutionMode::PLAIN,
                module,
                marker,
                function_label: None,
            },
        )
    }

    pub fn watch(&mut self, label: &str) -> SiteId {
        self.site(label, Some(label), SiteKind::Watch { content: "[u64]".to_owned() })
    }

    pub fn object(&mut self, kind: ObjectKind, label: &str) -> Object {
        self.object_of(label, SiteKind::Object { kind, content: None, guards: None })
    }

    pub fn object_of(&mut self, label: &str, what: SiteKind) -> Object {
        let site = self.site(label, Some(label), what);
        Object(site, ObjectInstance(site.0))
    }

    /// A place where `caller` waits in std's `function`, with no wrapper.
    pub fn hidden(&mut self, function: &str, caller: &str) -> Object {
        let frames =
            [function, caller].map(|name| Frame { function: name.to_owned(), ..Frame::default() });
        let site = self.site(caller, None, SiteKind::Hidden(frames.to_vec()));
        Object(site, ObjectInstance(site.0))
    }

    /// A stack that has these functions, innermost first.
    pub fn stack(&mut self, functions: &[&str]) -> Object {
        let frame = |name: &&str| Frame { function: (*name).to_owned(), ..Frame::default() };
        let frames = SiteKind::Hidden(functions.iter().map(frame).collect());
        let site = self.site(&functions.concat(), None, frames);
        Object(site, ObjectInstance(site.0))
    }

    /// A stack that a hook has seen, written as [`InventedStacks`] reads it.
    pub fn hooked(&mut self, stack: &str) -> Object {
        let frames = self
            .stacks
            .addresses(stack)
            .into_iter()
            .rev()
            .map(|address| Frame { address, ..Frame::default() });
        let site = self.site(stack, None, SiteKind::Hidden(frames.collect()));
        Object(site, ObjectInstance(site.0))
    }

    /// The records in time order, and those that end the threads that are left.
    pub fn records(&self) -> (Vec<Record>, Vec<Record>, RunFacts) {
        let mut facts = self.facts.clone();
        // A release is written before the wait that it ends, even at one moment.
        let mut waited_at = BTreeMap::new();
        let mut order = |(at, thread, fact): &(u64, ThreadId, ThreadRecord)| {
            let waits = waited_at.entry((*thread, *at)).or_insert(0);
            *waits += usize::from(matches!(
                fact,
                ThreadRecord::Event(Event::Wait { .. }) | ThreadRecord::Start(Some(_))
            ));
            (*at, *waits)
        };
        let mut keyed: Vec<_> = facts.drain(..).map(|fact| (order(&fact), fact)).collect();
        keyed.sort_by_key(|(key, _)| *key);
        let facts = keyed
            .into_iter()
            .map(|(_, (at, thread, fact))| Record::Thread(thread, Nanos(at), fact));
        let left = self.threads.iter().enumerate().filter(|(_, clocks)| !clocks.ended);
        let closing = left.map(|(number, clocks)| {
            Record::Thread(ThreadId(number as u64), Nanos(clocks.now), end(number))
        });
        let end = Nanos(self.threads.iter().map(|clocks| clocks.now).max().unwrap_or(0));
        let run = RunFacts {
            program: "t".to_owned(),
            main: Some(self.stacks.main()),
            end,
            cores: self.cores,
            visible_cores: self.cores,
            per_lock: 20.0,
            ..RunFacts::default()
        };
        (
            self.definitions
                .iter()
                .cloned()
                .chain(self.stacks.definitions())
                .chain(facts)
                .collect(),
            closing.collect(),
            run,
        )
    }

    pub fn report(&self) -> Report {
        self.report_with(&|address| self.stacks.frames(address))
    }

    pub fn report_with(&self, symbols: &dyn Fn(u64) -> Vec<Frame>) -> Report {
        let (records, closing, run) = self.records();
        let mut analysis = Analysis::default();
        records.into_iter().for_each(|record| analysis.feed(record));
        analysis.finish(closing, &run, symbols)
    }
}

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

fn end(thread: usize) -> ThreadRecord {
    ThreadRecord::End(Some(format!("T{thread}").into()))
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

    fn child(&mut self, site: SiteId) -> NodeId {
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
        let (node, stack, kernel) =
            (self.current(), self.0.stacks.id(stack), KernelWork::SystemCall(Some(call)));
        let sample = OffCpuSample { node, weight: Nanos(10 * MS), stack, kernel };
        for _ in 0..millis / 10 {
            self.pass(0, 5 * MS, 0).fact(ThreadRecord::OffCpu(Box::new(sample))).pass(0, 5 * MS, 0);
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
        let end = end(self.1);
        self.read(false, false).fact(end).clocks().ended = true;
    }
}

/// A class's causes, in milliseconds to three places.
pub fn causes(class: &WaitClass) -> Vec<(&str, f64)> {
    class
        .causes
        .iter()
        .map(|cause| (cause.probe.as_str(), millis(cause.ns.cast_signed())))
        .collect()
}

pub fn millis(nanos: i64) -> f64 {
    (nanos as f64 / 1e3).round() / 1e3
}
