//! The first stage: state machines that are fed records, and sum them without judging.
//!
//! Their memory follows the number of sites and of live threads, and not the length of the run.
//! [`Fold`] hands each record to those that need it.

pub mod actors;
pub mod attribution;
pub mod causality;
pub mod core_speeds;
pub mod durations;
pub mod ended_threads;
pub mod ledger;
pub mod memory;
pub mod pending;
pub mod pool_gaps;
pub mod run_queue;
pub mod runtimes;
pub mod sampling;
pub mod scope;
pub mod spins;
pub mod stacks;
pub mod tasks;
pub mod timeline;
pub mod transactions;
pub mod waits;
mod window;

use std::sync::Arc;

use pdbg_core::Nanos;
use pdbg_core::record::{
    CpuUsage, Event, InstructionSet, NodeId, Record, SyncStats, TaskEvent, ThreadId, ThreadRecord,
    WaitOutcome,
};

use self::actors::Actors;
use self::causality::critical_path::CriticalPath;
use self::core_speeds::CoreSpeeds;
use self::durations::DurationHistograms;
use self::ended_threads::{EndedThreads, ThreadRow};
use self::memory::MemoryStalls;
use self::pending::PendingWaits;
use self::pool_gaps::PoolGaps;
use self::run_queue::RunQueueLoad;
use self::runtimes::RuntimeTracker;
use self::scope::ProfileScope;
use self::spins::SpinLoops;
use self::stacks::StackSamples;
use self::tasks::{Surroundings, TaskAnalysis};
use self::timeline::TimelineRecorder;
use self::transactions::TransactionTotals;
use self::waits::{EndedWait, WaitAnalysis};
use crate::catalog::Catalog;
use crate::collections::map::{Map, Set};
use crate::collections::order::Order;
use crate::collections::span::length;
use crate::model::account::TimeAccount;
use crate::model::charges::{ChargedTo, Charges};
use crate::model::ids::WaitRole;

/// All that has been summed of a run so far.
#[derive(Clone, Default)]
pub struct Fold {
    pub catalog: Catalog,
    pub actors: Actors,
    pub ended: EndedThreads,
    pub durations: DurationHistograms,
    /// The lengths of whole calls of async code and of requests.
    pub whole_calls: DurationHistograms,
    pub tasks: TaskAnalysis,
    pub stalls: MemoryStalls,
    pub stacks: StackSamples,
    pub waits: WaitAnalysis,
    pub pending: PendingWaits,
    pub runtimes: RuntimeTracker,
    pub gaps: PoolGaps,
    /// `None` for the whole run.
    pub scope: Option<ProfileScope>,
    pub sync_stats: Map<NodeId, SyncStats>,
    pub speeds: CoreSpeeds,
    pub spins: SpinLoops,
    pub run_queue: RunQueueLoad,
    pub transactions: TransactionTotals,
    pub timeline: TimelineRecorder,
    /// When the latest work of any thread ended, and the path that led there.
    pub critical: Option<(Nanos, CriticalPath)>,
    /// The running time that all samples so far stand for.
    load: f64,
    /// The end of the latest time that has been counted as one thread's work alone.
    alone_until: Nanos,
}

impl Fold {
    pub fn feed(&mut self, record: Record) {
        match record {
            Record::Site(id, info) => self.catalog.define_site(id, *info),
            Record::Node(info) => self.catalog.define_node(info),
            Record::Stack(info) => self.catalog.stacks.push(info),
            Record::Code(code) => {
                let instruction_set = self.catalog.process.instruction_set;
                self.spins.define(&code, instruction_set);
                if instruction_set == InstructionSet::X86_64 {
                    self.stalls.define_code(*code);
                }
            }
            Record::Process(process) => self.catalog.process = Arc::from(process),
            Record::Region(region) => self.stalls.owners.define(region),
            Record::Pause(span) => {
                self.actors.paused(&span);
                self.run_queue.paused(&span);
            }
            Record::Thinning(thinning) => {
                self.catalog.thinning_now = thinning;
                self.catalog.most_thinning = self.catalog.most_thinning.max(thinning);
            }
            Record::TaskWindow => self.tasks.forget_all(),
            Record::Thread(thread, at, record) => {
                if self.is_reported(thread, &record) {
                    self.thread_record(thread, at, &record);
                }
                self.runtimes.observe(thread, at, &record, &self.catalog);
                if let Some(gap) = self.runtimes.gap.take() {
                    self.gaps.note(gap, &self.actors);
                }
            }
        }
    }

    /// Takes in the records that close a run at `end`, which end every thread that is still alive.
    pub fn end_threads(&mut self, closing: Vec<Record>, end: Nanos) {
        let (mut ends, mut rest, mut lock_waiters) = (Vec::new(), Vec::new(), Set::default());
        for record in closing {
            if let Record::Thread(id, _, ThreadRecord::Event(Event::Wait { node, .. })) = record
                && self.catalog.node(node).role == Some(WaitRole::Lock)
            {
                lock_waiters.insert(id);
            }
            match record {
                Record::Thread(id, _, ThreadRecord::End(_)) => ends.push((id, record)),
                _ => rest.push(record),
            }
        }
        // Whether a wait for a lock is idle depends on what the lock's other users are waiting for.
        rest.order_by_key(
            |record| matches!(record, Record::Thread(id, ..) if lock_waiters.contains(id)),
        );
        rest.into_iter().for_each(|record| self.feed(record));
        self.note_serial_ending(end);
        self.close_pending(end);
        // Children end before their parents, which have lower ids.
        ends.order_by(|a, b| b.0.cmp(&a.0));
        ends.into_iter().for_each(|(_, record)| self.feed(record));
        self.tasks.forget_all();
        if let Some(scope) = &self.scope {
            scope.trim_tasks(&mut self.tasks.sums, &self.catalog);
        }
    }

    /// If all threads but one are in waits that never end, as a pool's are, that one ran on alone.
    fn note_serial_ending(&mut self, end: Nanos) {
        let (mut active, mut since) = (Vec::new(), None);
        for (id, actor) in self.actors.all_live() {
            since = since.max(actor.waited.endless_since);
            if actor.waited.endless_since.is_none() {
                active.push(id);
            }
        }
        if let (&[only], Some(since)) = (&active[..], since) {
            let since = since.max(self.ended.last_end).max(self.alone_until);
            let tail = self.actors.path_in(only, &(since..end));
            self.alone_until = end;
            self.actors.phases.ran_alone(&tail);
        }
    }

    fn thread_record(&mut self, id: ThreadId, at: Nanos, record: &ThreadRecord) {
        match (record, self.actors.live_mut(id.into())) {
            (ThreadRecord::Start(parent), _) => {
                self.timeline.periods.begin(at);
                self.stacks.begin(at);
                self.run_queue.begin(at);
                self.actors.start(id.into(), at, parent.map(|(parent, at)| (parent.into(), at)));
            }
            (ThreadRecord::Transactions(gains), live) => {
                self.transactions.add(live.map(|_| id), gains)
            }
            (_, None) | (ThreadRecord::Waiting(_), _) => {}
            (ThreadRecord::Event(event), Some(_)) => self.event(id, at, *event),
            (ThreadRecord::Sample(sample), Some(_)) => self.sample(id, at, sample),
            (ThreadRecord::OffCpu(sample), Some(_)) => self.off_cpu_sample(id, at, sample),
            (ThreadRecord::Pending(wait), Some(_)) => self.note_pending(id, wait),
            (ThreadRecord::Seen(node), Some(actor)) => actor.ledger.seen(*node),
            (ThreadRecord::Totals(node, totals), Some(actor)) => {
                actor.ledger.add_totals(*node, totals)
            }
            (ThreadRecord::SyncStats(node, stats), Some(_)) => {
                *self.sync_stats.get_or_default(*node) += stats
            }
            (ThreadRecord::End(name), Some(_)) => self.end(id, at, name.as_deref()),
        }
    }

    fn event(&mut self, thread: ThreadId, at: Nanos, event: Event<NodeId>) {
        self.run_queue.note(thread, at, &event);
        self.timeline.note(thread, at, &event);
        let id = thread.into();
        let Self { catalog, actors, waits, .. } = self;
        let Some(actor) = actors.live_mut(id) else { return };
        if let Event::Wait { .. } | Event::Signal { .. } | Event::Release { .. } | Event::Spawn(_) =
            event
        {
            waits.catch_up(actor);
        }
        match event {
            Event::Enter(node) => actor.ledger.enter(at, node),
            Event::Leave { node, back_to, took } => {
                actor.ledger.leave(at, node, back_to, took);
                self.durations.record(catalog.node(node), took, 1);
            }
            Event::Timed { node, took, weight } => {
                actor.ledger.timed(at, node, took, catalog);
                self.durations.record(catalog.node(node), took, weight);
            }
            // The next six come just before the wait, the signal or the checkpoint that they belong to.
            Event::Count { node, entries, mut untraced_wait } => {
                let has_ended = |wait: &mut (_, _)| wait.0 == node && untraced_wait >= wait.1;
                untraced_wait -= actor.earlier_wait.take_if(has_ended).unwrap_or_default().1;
                let is_idle = untraced_wait > Nanos::ZERO && waits.untraced.are_idle(node, catalog);
                actor.ledger.count(node, entries, untraced_wait, is_idle);
                if is_idle {
                    return actor.waited.idle += untraced_wait.as_f64();
                }
                actor.waited.lost += untraced_wait.as_f64();
                return waits.untraced(id, node, untraced_wait, actors, catalog);
            }
            Event::RunDelay(delay) => return actor.ledger.run_delay(delay),
            Event::Relock(lock) => return actor.relock = Some(lock),
            Event::Waker(node) => return actor.waker = Some(node),
            Event::Stack(_) => return,
            Event::Lost => {
                self.tasks.forget(thread);
                return actor.ledger.lost();
            }
            Event::Task(event) => {
                if let TaskEvent::Called { node, took, weight: weight @ 1.., .. } = event {
                    self.whole_calls.record(catalog.node(node), took.0, weight.into());
                }
                return self.tasks.event(thread, at, event, Surroundings { catalog, actors });
            }
            Event::Checkpoint { current, usage } => {
                self.checkpoint(thread, at, Some(current), usage)
            }
            Event::Wait { node, instance, since, outcome } => {
                actor.earlier_wait = None;
                let span = since.clamp(actor.ledger.now().min(at), at)..at;
                // Others' samples since the waiter's last event also cover what it ran before the wait.
                let share = length(&span) / (at - actor.ledger.now()).as_f64().max(1.0);
                let load = share * (self.load - actor.load - actor.others_load);
                let relock = actor.relock.take();
                let mut wait = EndedWait {
                    actor: id,
                    node,
                    instance,
                    relock,
                    span,
                    outcome,
                    load,
                    starved: None,
                    holder: None,
                };
                self.complete_unfinished(&mut wait);
                if let Some(tail) = self.split_off_starvation(&mut wait) {
                    self.wait(&tail);
                }
                self.wait(&wait);
            }
            Event::Signal { instance, all } => waits.signal(id, at, instance, all, actor),
            Event::Release { node, instance, since } => {
                let held = since.max(actor.path.started)..at;
                self.durations.note_untimed(catalog.node(node), held.end - held.start);
                waits.release(id, held, node, instance, actors, catalog)
            }
            Event::Spawn(child) => actors.spawn(id, child.into(), at),
        }
        if let Some(actor) = self.actors.live_mut(id) {
            actor.others_load = self.load - actor.load;
        }
    }

    fn wait(&mut self, wait: &EndedWait) {
        let thread = wait.actor.thread();
        self.checkpoint(thread, wait.span.start, Some(self.catalog.node(wait.node).parent), None);
        if let Some(actor) = self.actors.live_mut(wait.actor) {
            actor.ledger.waited(wait.span.end, wait.node, &self.catalog);
            actor.sleeps.timed_out = wait.outcome == WaitOutcome::TimedOut;
        }
        if !self.attribute_wait(wait) {
            return;
        }
        let is_shown = |object, idle| self.timeline.may_keep(&wait.span, object, idle);
        if let Some(explained) =
            self.waits.explain(wait, &mut self.actors, &self.catalog, &is_shown)
        {
            if wait.outcome == WaitOutcome::Unfinished
                && let Some(pending) = self.pending.threads.get_mut(&thread)
            {
                pending.is_idle = explained.idle;
            }
            let was_answered =
                matches!(wait.outcome, WaitOutcome::Woken | WaitOutcome::Unsignalled);
            if !explained.is_join && (was_answered || !explained.idle) {
                self.run_queue.waited(&wait.span, length(&wait.span), explained.idle);
            }
            self.timeline.waited(thread, wait.span.clone(), explained);
        }
    }

    /// Accounts for a thread's time up to `at`.
    fn checkpoint(
        &mut self,
        id: ThreadId,
        at: Nanos,
        current: Option<NodeId>,
        usage: Option<CpuUsage>,
    ) {
        // A server on a runtime with one thread is not the serial part of a parallel computation.
        let is_alone =
            self.actors.is_alone(id.into(), at, (self.load > 0.0).then(|| self.catalog.machine()))
                && !self.runtimes.polls(id);
        let Some(actor) = self.actors.live_mut(id.into()) else { return };
        let mut segment = actor.ledger.close(at, current, usage, &self.catalog);
        self.attribute_work(id, &mut segment);
        self.timeline.worked(id, &segment);
        let untraced = segment.terms.iter().filter(|term| matches!(term.0, ChargedTo::Untraced(_)));
        for (_, waited) in untraced {
            self.run_queue.waited(&segment.span, waited.total(), waited.idle > 0.0);
        }
        if is_alone {
            // The last of the other threads may have ended in the middle of the segment.
            let span =
                segment.span.start.max(self.ended.last_end).max(self.alone_until)..segment.span.end;
            self.alone_until = self.alone_until.max(span.end);
            let mut alone = Charges::default();
            alone.add_as(&segment.terms, length(&span));
            self.actors.phases.ran_alone(&alone);
        }
        if let Some(actor) = self.actors.live_mut(id.into()) {
            actor.worked(segment);
        }
    }

    fn end(&mut self, id: ThreadId, at: Nanos, name: Option<&str>) {
        self.checkpoint(id, at, None, None);
        self.gaps.flush(id, &self.actors);
        self.run_queue.forget(id);
        let is_stranger = self.runtimes.is_outsider(id)
            && self.runtimes.polls(id)
            && !self.runtimes.is_in_used_runtime(id);
        if let Some(scope) = &mut self.scope {
            scope.has_tasks |= !is_stranger && self.tasks.has_polled(id);
        }
        self.tasks.forget(id);
        if let Some(actor) = self.actors.live_mut(id.into()) {
            self.waits.catch_up(actor);
        }
        let Some(actor) = self.actors.end(id.into(), at) else { return };
        let (is_dormant, life) = (actor.is_dormant(at), at - actor.path.started);
        self.transactions.thread_ended(id, actor.path.started..at);
        let mut accounts = actor.ledger.into_accounts();
        let by_launcher = self.attribute_accounts(id, &actor.owner_accounts, &mut accounts);
        let is_outsider = self.runtimes.is_outsider(id);
        let mut total = TimeAccount::default();
        accounts.values().for_each(|account| total += account);
        self.actors.worker_slots.give_back(actor.worker_slot, &total, actor.waited);
        if is_stranger && total.running == 0.0 {
            return;
        }
        // Threads that end with the run come youngest first, so a tie goes to the oldest.
        let ended = actor.waited.endless_since.unwrap_or(at);
        if !is_outsider && self.critical.as_ref().is_none_or(|(latest, _)| ended >= *latest) {
            self.critical = Some((ended, actor.causal.critical_path));
            self.timeline.critical = actor.causal.route;
        }
        if !is_dormant && !is_outsider {
            self.waits.replay.ended(ended, actor.causal.lead);
        }
        let name = name.map_or_else(|| format!("thread-{}", id.0), String::from);
        self.timeline.ended(id, &name, at - life..at);
        let slowness = self.speeds.take_slowness(id);
        let row =
            ThreadRow { name, first: id, count: 1, ended, slowness, total, accounts, by_launcher };
        let row = self.ended.add(row, life, self.actors.max_tracked());
        self.stalls.regroup(id, row);
    }
}
