//! How each thread is related to a scope: whether the scope started it, or has given it work.

use std::sync::Arc;

use pdbg_core::Nanos;
use pdbg_core::record::{Event, NodeId, SiteId, ThreadId, ThreadRecord};

use super::blocking::PollBlocking;
use super::pools::{PoolId, WorkOwner};
use super::{RuntimeThread, RuntimeTracker};
use crate::catalog::{CallNode, Catalog, NodeTarget};
use crate::collections::CollectVec;
use crate::model::ids::WaitRole;

impl RuntimeThread {
    pub(super) fn note_work(&mut self, at: Nanos, record: &ThreadRecord, catalog: &Catalog) {
        if let ThreadRecord::Sample(_)
        | ThreadRecord::Event(Event::Enter(_) | Event::Timed { .. }) = record
        {
            self.worked_at = Some(at);
        }
        if let ThreadRecord::Event(Event::Enter(node) | Event::Count { node, .. }) = *record
            && let CallNode { target: NodeTarget::Probe(site), resumed: false, .. } =
                catalog.node(node)
            && !self.called.contains(&site)
        {
            Arc::make_mut(&mut self.called).insert(site);
        }
    }
}

impl RuntimeTracker {
    /// A copy for a scope that `caller` begins. All other threads are outsiders, except the workers
    /// of a rayon pool that only the caller uses and that has no job.
    pub fn for_scope(&self, caller: ThreadId, at: Nanos) -> Self {
        let mut scope =
            Self { caller: Some(caller), blocking: PollBlocking::default(), ..self.clone() };
        let pools = self.pools.pools.keys().copied();
        let ready = pools.filter(|&pool| self.is_ready_for(caller, pool)).collect_vec();
        for (&id, member) in scope.members.iter_mut().chain(scope.starting.iter_mut()) {
            let is_ready = member.works_in.is_some_and(|pool| ready.contains(&pool));
            member.is_outsider = id != caller && !is_ready;
            (member.started_by, member.returned) = (None, None);
            member.last_event = member.last_event.max(at);
            member.woken_for.iter_mut().for_each(|woken| woken.1 = WorkOwner::Outsider);
        }
        scope.pools.give_to_outsiders(at);
        scope
    }

    /// Whether `caller` started a rayon pool, no other thread uses it, and its work has all ended.
    #[inline(never)]
    fn is_ready_for(&self, caller: ThreadId, pool: PoolId) -> bool {
        let returned = self.members.get(&caller).and_then(|caller| caller.returned);
        let is_done = |worker: &RuntimeThread| {
            let is_quiet = worker.worked_at <= returned && worker.woken_for.is_none();
            worker.is_asleep || (is_quiet && worker.current == NodeId::ROOT)
        };
        pool.0 == caller
            && self.members.iter().all(|&(id, ref member)| match member.works_in == Some(pool) {
                true => is_done(member),
                false => id == caller || member.calls != Some(pool),
            })
    }

    /// A thread's innermost probe, as far as its events tell.
    pub fn current_node(&self, id: ThreadId) -> Option<NodeId> {
        self.members.get(&id).map(|member| member.current)
    }

    /// The same for every thread but `caller` and rayon's workers, which act only for others.
    pub fn current_nodes_of_others(&self, caller: ThreadId) -> impl Iterator<Item = NodeId> {
        let others = self.members.iter().filter(move |(id, _)| *id != caller);
        others.filter(|(_, member)| member.works_in.is_none()).map(|(_, member)| member.current)
    }

    pub fn is_starting(&self, id: ThreadId) -> bool {
        self.starting.contains_key(&id)
    }

    /// Makes a thread that has yet to begin one of the scope's own.
    pub fn adopt(&mut self, id: ThreadId) {
        self.starting.insert(id, RuntimeThread::default());
    }

    /// `waker` has ended a thread's wait at `node`. If the scope has ended an outsider's wait for
    /// work, it is using that thread's pool. So it is if one of a runtime's threads has ended its own wait.
    pub(super) fn note_hand_over(
        &mut self,
        waker: ThreadId,
        id: ThreadId,
        node: NodeId,
        catalog: &Catalog,
    ) {
        let is_in_job = || catalog.path(node).any(|node| catalog.node(node).closure.is_some());
        if self.is_outsider(id)
            && catalog.node(node).role == Some(WaitRole::Work)
            && !is_in_job()
            && self.members.get(&waker).is_some_and(|waker| !waker.is_outsider)
        {
            self.used_pools.insert(self.pool_around(id));
        } else if !self.is_outsider(id) && self.is_outsider(waker) && self.polls(waker) {
            self.used_pools.insert(self.pool_around(waker));
        }
    }

    /// Whether a thread is an outsider in one of tokio's runtimes that the scope uses.
    pub fn is_in_used_runtime(&self, id: ThreadId) -> bool {
        self.is_outsider(id) && self.polls(id) && self.used_pools.contains(&self.pool_around(id))
    }

    /// The group of threads that were started with this one, which is all that is known of most
    /// pools.
    fn pool_around(&self, id: ThreadId) -> PoolId {
        let siblings = self.members.get(&id).and_then(|member| member.siblings);
        siblings.unwrap_or(PoolId(id, Nanos::ZERO))
    }

    /// Whether a thread is in a pool that the scope uses, that another thread made, and that is not
    /// rayon's. Nothing tells whose job such a thread is running.
    pub fn is_in_others_pool(&self, id: ThreadId) -> bool {
        let pool = self.pool_around(id);
        !self.is_worker(id) && self.used_pools.contains(&pool) && self.caller != Some(pool.0)
    }

    /// Whether a closure of the probe at `site`, which the scope has called, can have come to this
    /// thread from the scope. `is_sole_caller` says that no other thread has been in that probe
    /// meanwhile.
    pub fn may_serve(&self, id: ThreadId, site: SiteId, is_sole_caller: bool) -> bool {
        let Some(member) = self.members.get(&id) else { return false };
        if !member.is_outsider || self.first_call(member).is_some() {
            return true;
        }
        let pool @ PoolId(starter, _) = self.pool_around(id);
        let is_used = self.used_pools.contains(&pool);
        if self.caller == Some(starter) {
            // A thread that an earlier call of the probe started is running that call's closures.
            return is_used || !member.started_in.contains(&site);
        }
        let mut family = [member].into_iter().chain(self.members.get(&starter));
        let has_another_source = family.any(|member| member.called.contains(&site));
        if has_another_source { is_used && is_sole_caller } else { is_used || is_sole_caller }
    }

    /// Whether a thread works in a rayon pool that the scope has called, and no outsider has
    /// meanwhile.
    pub fn serves_only_the_scope(&self, id: ThreadId) -> bool {
        let pool = self.members.get(&id).and_then(|member| self.pools.pools.get(&member.works_in?));
        pool.is_some_and(|pool| pool.first_call.is_some() && !pool.has_served_outsiders)
    }

    /// When the scope first called the rayon pool that a thread works in.
    fn first_call(&self, member: &RuntimeThread) -> Option<Nanos> {
        self.pools.pools.get(&member.works_in?)?.first_call
    }

    /// From when the time of a thread that is older than the scope may count for it: since the
    /// scope called its pool, or else from now if it `runs_its_job`.
    pub fn serves_since(&self, id: ThreadId, runs_its_job: bool) -> Option<Nanos> {
        let member = self.members.get(&id)?;
        let since = self.first_call(member).or(runs_its_job.then_some(Nanos::ZERO));
        since.map(|since| since.max(member.last_event))
    }

    /// Whether a thread may also work for threads outside the scope.
    #[inline(never)]
    pub fn is_shared(&self, id: ThreadId) -> bool {
        self.caller.is_some_and(|caller| caller != id)
            && (self.is_worker(id) || self.is_outsider(id))
    }

    /// Whether a thread that is starting belongs to the scope.
    pub fn is_in_scope(&self, id: ThreadId) -> bool {
        self.caller == Some(id) || self.starting.get(&id).is_some_and(|member| !member.is_outsider)
    }

    pub fn is_outsider(&self, id: ThreadId) -> bool {
        self.members.get(&id).is_some_and(|member| member.is_outsider)
    }
}
