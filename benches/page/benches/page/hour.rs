//! An hour's run, simulated: the records that the recorder would write, fed to the real analysis.
//!
//! In each round of about a second, every thread calls a stage and three functions below it, and then
//! meets the others. In the end every thread has called every probe, which makes the largest trees.

use std::fs;
use std::path::Path;

use pdbg_analysis::Analysis;
use pdbg_core::Nanos;
use pdbg_core::record::{
    CoreSupply, CpuUsage, Event, ExecutionMode, NodeId, NodeInfo, ObjectInstance, ObjectKind,
    ProbeKind, Record, RunFacts, SiteId, SiteInfo, SiteKind, ThreadId, ThreadRecord, WaitOutcome,
};
use pdbg_report::Report;

const THREADS: u32 = 64;
const STAGES: u32 = 100;
/// A stage and its functions. Each probe's node has the number of its site.
const PER_STAGE: u32 = 100;
const BARRIER: u32 = STAGES * PER_STAGE + 1;
const HOUR: Nanos = Nanos::millis(3_600_000);
/// The lines of source from one probe to the next.
const LINES: u32 = 20;

fn file(stage: u32) -> String {
    format!("src/stage_{stage}.rs")
}

/// Writes more source than a page has room for, with no two lines alike.
pub fn write_source(root: &Path) {
    fs::create_dir_all(root.join("src")).unwrap();
    for stage in 0..STAGES {
        let line =
            |line| format!("    let cell_{line} = grid.neighbours({stage}).map(weigh).sum();\n");
        let text: String = (0..=PER_STAGE * LINES).map(line).collect();
        fs::write(root.join(file(stage)), text).unwrap();
    }
}

fn define(analysis: &mut Analysis) {
    for number in 1..=BARRIER {
        let (stage, within) = ((number - 1) / PER_STAGE, (number - 1) % PER_STAGE);
        let module = format!("simulation::stage_{stage}");
        let marker = format!("{module}::Worker::update_cells_{within}::__pdbg_marker");
        let (kind, execution) = (ProbeKind::Function, ExecutionMode::PLAIN);
        let what = match number {
            BARRIER => SiteKind::Object { kind: ObjectKind::Barrier, content: None, guards: None },
            _ => SiteKind::Probe { kind, execution, module, marker, function_label: None },
        };
        let info = SiteInfo { what, label: None, file: file(stage), line: 1 + within * LINES };
        let (site, parent) =
            (SiteId(number), NodeId(if within == 0 { 0 } else { number - within }));
        analysis.feed(Record::Site(site, Box::new(info)));
        let node = NodeInfo { parent, site, recursive: false, resumed: false, closure: None };
        analysis.feed(Record::Node(node));
    }
}

#[derive(Default)]
struct Worker {
    now: Nanos,
    cpu: Nanos,
    events: Vec<(Nanos, Event<NodeId>)>,
}

impl Worker {
    fn write(&mut self, event: Event<NodeId>) {
        self.events.push((self.now, event));
    }

    fn count(&mut self, node: NodeId) {
        self.write(Event::Count { node, entries: 1, untraced_wait: Nanos::ZERO });
    }

    fn checkpoint(&mut self, slept: bool) {
        let usage = Some(CpuUsage { cpu: self.cpu, slept, preempted: false });
        self.write(Event::Checkpoint { current: NodeId::ROOT, usage });
    }

    fn call(&mut self, node: NodeId, back_to: NodeId, body: impl FnOnce(&mut Self)) {
        let since = self.now;
        self.write(Event::Enter(node));
        self.count(node);
        body(self);
        self.write(Event::Leave { node, back_to, took: self.now - since });
    }

    fn work(&mut self, round: u32, random: &mut fastrand::Rng) {
        let stage = NodeId(1 + round % STAGES * PER_STAGE);
        self.call(stage, NodeId::ROOT, |worker| {
            for call in 0..3 {
                let function = stage.0 + 1 + (3 * (round / STAGES) + call) % (PER_STAGE - 1);
                let took = Nanos(random.u64(100_000_000..400_000_000));
                worker.call(NodeId(function), stage, |worker| {
                    worker.now += took;
                    worker.cpu += took;
                });
            }
        });
        self.count(NodeId(BARRIER));
        self.checkpoint(false);
    }

    /// Passes the barrier, which the last thread reaches at `last`.
    fn meet(&mut self, last: Nanos) {
        let (node, instance, since) = (NodeId(BARRIER), ObjectInstance(1), self.now);
        if since == last {
            return self.write(Event::Signal { instance, all: true });
        }
        self.now = last + Nanos::micros(50);
        self.write(Event::Wait { node, instance, since, outcome: WaitOutcome::Woken });
        self.checkpoint(true);
    }
}

pub fn report() -> Report {
    let (mut analysis, mut random) = (Analysis::default(), fastrand::Rng::with_seed(1));
    define(&mut analysis);
    let threads = || (0..THREADS.into()).map(ThreadId);
    threads()
        .for_each(|id| analysis.feed(Record::Thread(id, Nanos::ZERO, ThreadRecord::Start(None))));
    let mut workers: Vec<_> = threads().map(|_| Worker::default()).collect();
    workers.iter_mut().for_each(|worker| worker.checkpoint(false));

    let latest = |workers: &[Worker]| workers.iter().map(|worker| worker.now).max().unwrap();
    let mut round = 0;
    while latest(&workers) < HOUR {
        workers.iter_mut().for_each(|worker| worker.work(round, &mut random));
        let (last, mut events) = (latest(&workers), Vec::new());
        for (id, worker) in threads().zip(&mut workers) {
            worker.meet(last);
            events.extend(worker.events.drain(..).map(|(at, event)| (at, id, event)));
        }
        events.sort_by_key(|event| event.0);
        for (at, id, event) in events {
            analysis.feed(Record::Thread(id, at, ThreadRecord::Event(event)));
        }
        round += 1;
    }

    let ending = |(id, worker): (ThreadId, &Worker)| {
        Record::Thread(id, worker.now, ThreadRecord::End(Some(format!("worker-{}", id.0).into())))
    };
    let (program, end) = ("simulation".to_owned(), latest(&workers));
    let run = RunFacts {
        program,
        end,
        supply: CoreSupply { visible_cores: THREADS, ..CoreSupply::default() },
        ..RunFacts::default()
    };
    analysis.finish(threads().zip(&workers).map(ending).collect(), &run, &|_| Vec::new())
}
