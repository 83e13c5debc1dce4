//! Maps the work of pools and threads back to the code that launched it, after Paradyn.
//!
//! A closure identifies where it was written. All other work is identified by who started the
//! thread, or who is waiting for the pool. This module tracks every thread for that, and charges no
//! time itself.

pub mod blocking;
pub mod launches;
pub mod owner_accounts;
pub mod owners;
pub mod pools;
pub mod scope_members;

use std::sync::Arc;

use pdbg_core::Nanos;
use pdbg_core::record::{
    Event, NodeId, ObjectInstance, SiteId, TINY_CLOSURE, ThreadId, ThreadRecord,
};

use self::blocking::{PollBlocking, TokioRole, WorkerCensus};
use self::launches::PoolGap;
use self::pools::{LaunchEvidence, PoolId, PoolLaunch, WorkOwner, WorkerPools};
use crate::catalog::Catalog;
use crate::catalog::runtime_states::RuntimeState;
use crate::collections::CollectVec;
use crate::collections::map::{Map, Set};
use crate::collections::push_bounded;
use crate::model::ids::WaitRole;
use crate::thresholds::*;

#[derive(Clone, Default)]
struct RuntimeThread {
    /// Its innermost probe, as far as its events tell.
    current: NodeId,
    last_event: Nanos,
    /// When it last entered or left a probe, or ended a wait.
    moved: Nanos,
    /// When it first woke or started a worker since then.
    first_wake: Option<Nanos>,
    /// When its last launch ended.
    returned: Option<Nanos>,
    /// It is a worker, and is known to have no job.
    is_asleep: bool,
    /// What its stack last showed.
    runtime_state: Option<RuntimeState>,
    /// The group of threads that were started with it.
    siblings: Option<PoolId>,
    /// Its pool, if it is one of rayon's workers.
    works_in: Option<PoolId>,
    /// The pool that it last called, and when.
    calls: Option<PoolId>,
    called_at: Nanos,
    /// The probed statement that started it.
    started_by: Option<NodeId>,
    /// Who woke it, and for what, if that thread has not gone on to wait for the pool.
    woken_for: Option<(ThreadId, WorkOwner)>,
    tokio_role: TokioRole,
    /// It was started as one of tokio's workers.
    started_as_worker: bool,
    is_outsider: bool,
    /// When it was last sampled, or timed a call or a hold.
    worked_at: Option<Nanos>,
    /// The probes that were open where it was started.
    started_in: Vec<SiteId>,
    /// The probes that it has called, or that its ancestors had before they started it. It may hold
    /// closures of any of them.
    called: Arc<Set<SiteId>>,
}

#[derive(Clone, Default)]
pub struct RuntimeTracker {
    members: Map<ThreadId, RuntimeThread>,
    starting: Map<ThreadId, RuntimeThread>,
    /// The most members that there have been at once.
    peak_threads: usize,
    workers: WorkerCensus,
    pools: WorkerPools,
    /// The probes whose jobs are so brief that the recorder may have stopped entering them.
    tiny: Set<SiteId>,
    /// The latest signals: each with its object, thread, time and innermost probe.
    signals: Vec<(ObjectInstance, ThreadId, Nanos, NodeId)>,
    /// The thread that began the scope, if this is the analysis of one.
    caller: Option<ThreadId>,
    /// The groups of outsiders that the scope has woken from a wait for work.
    used_pools: Set<PoolId>,
    /// The object at which tokio's blocking pool last waited for work.
    blocking_pool_waits_at: Option<ObjectInstance>,
    /// The gap that the last record ended, for the fold to take.
    pub gap: Option<PoolGap>,
    pub blocking: PollBlocking,
}

impl RuntimeTracker {
    /// The same threads and pools from `at` on, without their sums.
    pub fn for_window(&self, at: Nanos) -> Self {
        let mut window = Self { blocking: PollBlocking::default(), ..self.clone() };
        window.members.values_mut().for_each(|it| it.last_event = it.last_event.max(at));
        window
    }

    /// Takes in a record, after the rest of the fold has.
    pub fn observe(&mut self, id: ThreadId, at: Nanos, record: &ThreadRecord, catalog: &Catalog) {
        if let Some(member) = self.members.get_mut(&id) {
            member.note_work(at, record, catalog);
        }
        match *record {
            ThreadRecord::Start(_) if !self.members.contains_key(&id) => {
                let is_outsider = self.caller.is_some_and(|caller| caller != id);
                let found = RuntimeThread { is_outsider, ..RuntimeThread::default() };
                let member =
                    RuntimeThread { last_event: at, ..self.starting.remove(&id).unwrap_or(found) };
                self.members.insert(id, member);
                self.peak_threads = self.peak_threads.max(self.members.len());
            }
            ThreadRecord::Event(event) => self.event(id, at, event, catalog),
            ThreadRecord::Waiting(node) => {
                self.waiting(id, at, node, LaunchEvidence::Outside, catalog)
            }
            ThreadRecord::End(_) => {
                self.pools.end(at, &|launch| launch.thread == id);
                let Some(member) = self.members.remove(&id) else { return };
                member.works_in.into_iter().for_each(|pool| self.pools.remove_worker(pool, at));
                self.blocking.ended(id, &member, max_tracked_threads(self.peak_threads));
            }
            _ => {}
        }
    }

    fn event(&mut self, id: ThreadId, at: Nanos, event: Event<NodeId>, catalog: &Catalog) {
        self.pools.expire(at);
        let is_over = |launch: &PoolLaunch| match event {
            _ if launch.thread != id || launch.evidence == LaunchEvidence::Counted => false,
            Event::Leave { node, .. } => !launch.is_statement || launch.node == node,
            Event::Lost => true,
            // The collector reads counts for a snapshot, even of a thread that is waiting.
            Event::Count { .. } => false,
            _ => !launch.is_statement,
        };
        let has_returned = self.pools.end(at, &is_over);
        let Some(member) = self.members.get_mut(&id) else { return };
        if !matches!(event, Event::Count { .. }) {
            (member.last_event, member.is_asleep) = (at, false);
        }
        member.returned = has_returned.then_some(at).or(member.returned);
        if matches!(event, Event::Enter(_) | Event::Leave { .. } | Event::Wait { .. }) {
            (member.moved, member.first_wake) = (at, None);
        }
        if let (Event::Leave { .. } | Event::Signal { .. }, Some(pool)) = (event, member.works_in)
            && let Some(pool) = self.pools.pools.get_mut(&pool)
        {
            pool.last_heard = Some((id, at));
        }
        match event {
            Event::Enter(node) => {
                member.tokio_role.entered(member.current, node, catalog);
                member.current = node;
                self.entered(id, at, node, catalog);
            }
            Event::Leave { back_to: current, .. } | Event::Checkpoint { current, .. } => {
                member.current = current;
            }
            Event::Stack(node) => {
                member.runtime_state = catalog.node(node).runtime_state;
                member.tokio_role.showed(member.runtime_state);
            }
            Event::Timed { node, took, .. } if took < TINY_CLOSURE.times(TINY_CLOSURE_RATIO) => {
                let node = catalog.node(node);
                if node.closure.is_some() && self.tiny.insert(node.site) {
                    self.pools.unmark(at, |launch| catalog.node(launch).site == node.site);
                }
            }
            Event::Spawn(child) => self.spawned(id, child, at, catalog),
            Event::Signal { instance, .. } => {
                if self.blocking_pool_waits_at == Some(instance) {
                    member.tokio_role.hands_over();
                }
                push_bounded(
                    &mut self.signals,
                    max_tracked_threads(self.peak_threads),
                    (instance, id, at, member.current),
                );
            }
            Event::Count { node, untraced_wait, .. } if untraced_wait > Nanos::ZERO => {
                member.woken_for.take_if(|_| is_sleep(node, catalog));
                self.waiting(id, at, node, LaunchEvidence::Counted, catalog);
            }
            Event::Wait { node, instance, since, .. } => {
                if let Some((_, waker, ..)) = self.caller.and_then(|_| self.signal(instance, since))
                {
                    self.note_hand_over(waker, id, node, catalog);
                }
                self.woke(id, node, instance, since, catalog);
            }
            _ => {}
        }
    }

    fn spawned(&mut self, id: ThreadId, child: ThreadId, at: Nanos, catalog: &Catalog) {
        if self.starting.len() > MAX_STARTING_THREADS {
            self.starting
                .retain(|waiting, _| waiting.0 + MAX_STARTING_THREADS as u64 / 2 > child.0);
        }
        let Some(parent) = self.members.get_mut(&id) else { return };
        let (pool, runtime_state) = (PoolId(id, parent.moved), parent.runtime_state.take());
        // A scope has adopted the child by now, if the child is its own.
        let is_outsider = self.caller.is_some() && !self.starting.contains_key(&child);
        let mut member = RuntimeThread {
            siblings: Some(pool),
            is_outsider,
            started_in: catalog
                .path(parent.current)
                .map(|node| catalog.node(node).site)
                .collect_vec(),
            called: parent.called.clone(),
            ..RuntimeThread::default()
        };
        match runtime_state {
            Some(RuntimeState::RayonStart) => {
                member.works_in = Some(pool);
                self.pools.add_worker(pool, at);
                self.calls(id, pool, at);
            }
            Some(RuntimeState::TokioStart | RuntimeState::TokioStartBlocking) => {
                member.started_as_worker = runtime_state == Some(RuntimeState::TokioStart);
                member.tokio_role = parent.tokio_role.starts(member.started_as_worker);
            }
            // An outsider's statement is not the scope's, though the scope may be running the same
            // code.
            _ if is_outsider => {}
            _ => {
                let is_statement = catalog.is_statement(parent.current);
                member.started_by = is_statement.then_some(parent.current).or(parent.started_by);
            }
        }
        self.starting.insert(child, member);
    }
}

/// Whether a wait is a rayon worker's wait for a job.
fn is_sleep(node: NodeId, catalog: &Catalog) -> bool {
    let wait = catalog.node(node);
    matches!(wait.runtime_state, Some(RuntimeState::RayonIdle | RuntimeState::RayonJoin))
        && wait.role != Some(WaitRole::Lock)
}
