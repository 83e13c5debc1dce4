//! The streaming analysis: a state machine that is fed records, and reads no clock, file or global.
//!
//! Its memory follows the number of sites and of live threads, and not the length of the run.

mod assemble;
mod catalog;
mod durations;
mod history;
mod ledger;
mod memory;
mod names;
mod terms;
mod threads;
mod waits;

use pdbg_core::Nanos;
use pdbg_core::record::{Event, Fact, NodeId, Record, RunFacts, ThreadId};

use self::catalog::Catalog;
use self::durations::Durations;
use self::memory::Stalls;
use self::threads::Threads;
use self::waits::{Ended, Waits};
use crate::Report;

/// The analysis of one run. For a report on a run that goes on, finish a clone.
#[derive(Clone, Default)]
pub struct Analysis {
    catalog: Catalog,
    threads: Threads,
    durations: Durations,
    stalls: Stalls,
    waits: Waits,
}

impl Analysis {
    /// Takes in the next record.
    pub fn feed(&mut self, record: Record) {
        match record {
            Record::Site(id, info) => self.catalog.define_site(id, *info),
            Record::Node(info) => self.catalog.define_node(info),
            Record::Code(code) => self.stalls.define(&code),
            Record::Thread(thread, at, fact) => self.happened(thread, at, fact),
        }
    }

    /// A new analysis that knows this one's definitions, for a part of the run that takes place
    /// inside `node`. The probes that are open there are left out of its report.
    #[must_use]
    pub fn for_part_below(&self, node: NodeId) -> Self {
        let (catalog, stalls) = (self.catalog.rooted_at(node), self.stalls.definitions());
        Self { catalog, stalls, ..Self::default() }
    }

    /// The report, once every thread's end has been fed in.
    pub fn finish(self, run: &RunFacts) -> Report {
        assemble::report(self, run)
    }

    fn happened(&mut self, id: ThreadId, at: Nanos, fact: Fact) {
        if let Fact::Start(parent) = fact {
            return self.threads.start(id, at, parent);
        }
        let Some(thread) = self.threads.live_mut(id) else { return };
        match fact {
            Fact::Start(_) => {}
            Fact::Event(event) => self.event(id, at, event),
            Fact::Sample(sample) => {
                thread.ledger.sampled(sample.node, sample.weight);
                self.stalls.sample(&sample, &mut thread.stalls);
            }
            Fact::Seen(node) => thread.ledger.seen(node),
            Fact::Totals(node, totals) => thread.ledger.add_totals(node, &totals),
            Fact::End(name) => {
                thread.close(at, None, None, &self.catalog);
                self.stalls.settle(&mut thread.stalls);
                self.threads.end(id, name);
            }
        }
    }

    fn event(&mut self, id: ThreadId, at: Nanos, event: Event<NodeId>) {
        let catalog = &self.catalog;
        let Some(thread) = self.threads.live_mut(id) else { return };
        match event {
            Event::Enter(node) => thread.ledger.enter(at, node),
            Event::Leave { node, back_to, took } => {
                thread.ledger.leave(at, node, back_to, took);
                self.durations.record(catalog.node(node), took, 1);
            }
            Event::Timed { node, took, weight } => {
                thread.ledger.timed(at, node, took, catalog);
                self.durations.record(catalog.node(node), took, weight);
            }
            Event::Count { node, entries, untraced_wait } => {
                thread.ledger.count(node, entries, untraced_wait)
            }
            Event::RunDelay(delay) => thread.ledger.run_delay(delay),
            Event::Checkpoint { current, usage } => thread.close(at, Some(current), usage, catalog),
            Event::Relock(lock) => thread.relock = Some(lock),
            Event::Wait { node, instance, since, outcome } => {
                let since = since.clamp(thread.ledger.now().min(at), at);
                thread.close(since, Some(catalog.node(node).parent), None, catalog);
                thread.ledger.waited(at, node, catalog);
                let wait = Ended {
                    thread: id,
                    node,
                    instance,
                    relock: thread.relock.take(),
                    since,
                    until: at,
                    outcome,
                };
                self.waits.explain(&wait, &mut self.threads, catalog);
            }
            Event::Signal { instance, all } => self.waits.signal(id, at, instance, all),
            Event::Release { node, instance, since } => {
                self.waits.release(id, since..at, node, instance, &self.threads);
            }
            // Its checkpoint is what matters: the child's path begins with the parent's up to here.
            Event::Spawn(_) => {}
            Event::Lost => thread.ledger.lost(),
        }
    }
}
