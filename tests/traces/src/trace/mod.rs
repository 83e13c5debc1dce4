//! Writes the records that the recorder would, for threads that do as they are told.

mod actor;
mod tasks;

use std::collections::BTreeMap;

use pdbg_core::Nanos;
use pdbg_core::record::{
    CoreSupply, Event, ExecutionMode, Frame, NodeId, NodeInfo, ObjectInstance, ObjectKind,
    ProbeKind, Record, RunFacts, SiteId, SiteInfo, SiteKind, ThreadId, ThreadRecord,
};

use pdbg_analysis::Analysis;
use pdbg_report::{Report, WaitClass};

pub use self::actor::Actor;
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
    pauses: Vec<std::ops::Range<Nanos>>,
    sites: BTreeMap<String, SiteId>,
    nodes: Vec<NodeInfo>,
    stacks: InventedStacks,
    threads: Vec<Clocks>,
    pub supply: CoreSupply,
    /// The name of every thread, in place of one each.
    pub thread_name: Option<&'static str>,
}

impl Trace {
    /// Threads named `T0` and so on, which all start at zero with a core each.
    pub fn new(threads: usize) -> Self {
        let mut trace = Self::default().on_cores(threads as u32);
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
        Self { supply: CoreSupply { visible_cores: cores, ..self.supply }, ..self }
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
        self.probe_as(name, ExecutionMode::PLAIN)
    }

    /// The same for one that is async or a request, which must come before any other use of its name.
    pub fn probe_as(&mut self, name: &str, execution: ExecutionMode) -> SiteId {
        let marker = format!("t::{name}::__pdbg_marker");
        let (kind, module) = (ProbeKind::Function, "t".to_owned());
        self.site(
            name,
            None,
            SiteKind::Probe { kind, execution, module, marker, function_label: None },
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
        let frames = self.stacks.hooked(stack);
        let site = self.site(stack, None, SiteKind::Hidden(frames));
        Object(site, ObjectInstance(site.0))
    }

    /// Stops every thread for this long, as `SIGSTOP` does. They must all have come to one time.
    pub fn pauses(&mut self, length: u64) {
        let at = self.threads[0].now;
        self.pauses.push(Nanos(at)..Nanos(at + length));
        (0..self.threads.len())
            .for_each(|thread| _ = self.on(thread).pass(0, length, 0).read(true, false));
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
        let mut pauses = self.pauses.iter().cloned().peekable();
        let facts = keyed.into_iter().flat_map(|(_, (at, thread, fact))| {
            let pause = pauses.next_if(|pause| pause.start.0 < at).map(Record::Pause);
            pause.into_iter().chain([Record::Thread(thread, Nanos(at), fact)])
        });
        let left = self.threads.iter().enumerate().filter(|(_, clocks)| !clocks.ended);
        let closing = left.map(|(number, clocks)| {
            Record::Thread(ThreadId(number as u64), Nanos(clocks.now), self.end_of(number))
        });
        let end = Nanos(self.threads.iter().map(|clocks| clocks.now).max().unwrap_or(0));
        let run = RunFacts {
            program: "t".to_owned(),
            main: Some(self.stacks.main()),
            end,
            supply: self.supply,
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

    fn end_of(&self, thread: usize) -> ThreadRecord {
        let name = self.thread_name.map_or_else(|| format!("T{thread}"), str::to_owned);
        ThreadRecord::End(Some(name.into()))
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
