//! Maps the work of pools and threads back to the code that launched it, after Paradyn.
//!
//! A closure says where it was written. All other work is known by who started the thread, or who
//! is waiting for the pool. This part watches every thread for that, and books nothing itself.

mod blocking;
mod owners;
mod pools;
mod portions;
pub(super) mod signs;

use std::collections::VecDeque;

use pdbg_core::Nanos;
use pdbg_core::record::{Event, Fact, Forks, Instance, NodeId, ThreadId};
use rustc_hash::FxHashMap;

use self::blocking::Poller;
pub(super) use self::blocking::{Blockage, Blocked, Blocking};
pub(super) use self::owners::Starvation;
use self::pools::{Evidence, Launch, PoolId, Pools};
pub(super) use self::pools::{Owner, Shares};
pub(super) use self::portions::{Placed, Portions};
use self::signs::Sign;
use super::catalog::{Catalog, Role};
use super::history::Span;

/// So many of the latest signals are kept, to find who woke a worker.
const SIGNALS: usize = 64;
/// So many threads may be about to start. Those that the system refused never do.
const STARTING: usize = 4_096;

#[derive(Clone, Default)]
struct Member {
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
    sign: Option<Sign>,
    /// The threads that were started with it.
    siblings: Option<PoolId>,
    /// Its pool, if it is one of rayon's workers.
    works_in: Option<PoolId>,
    /// The pool that it last called.
    calls: Option<PoolId>,
    /// The probed statement that started it.
    started_by: Option<NodeId>,
    /// Who woke it, and for what, if that thread has not gone on to wait for the pool.
    woken_for: Option<(ThreadId, Owner)>,
    poller: Poller,
    /// It was started as one of tokio's workers.
    is_founder: bool,
    is_stranger: bool,
}

/// The time between two of a thread's parallel constructs, in which their pool had no work.
#[derive(Clone)]
pub(super) struct Gap {
    pub(super) thread: ThreadId,
    pub(super) span: Span,
    pub(super) workers: u32,
}

#[derive(Clone, Default)]
pub(super) struct Runtimes {
    members: FxHashMap<ThreadId, Member>,
    starting: FxHashMap<ThreadId, Member>,
    pools: Pools,
    /// Each with its thread's innermost probe.
    signals: VecDeque<(Instance, ThreadId, Nanos, NodeId)>,
    /// The thread that a part of the run began with.
    caller: Option<ThreadId>,
    /// Where tokio's threads for blocking code last waited for some.
    helpers_wait_at: Option<Instance>,
    /// The gap that the last fact has ended, for the rest of the analysis to take.
    pub(super) gap: Option<Gap>,
    pub(super) blocking: Blocking,
}

impl Runtimes {
    /// A copy for a part of the run that `caller` begins, to which all other threads are strangers.
    pub(super) fn for_part(&self, caller: ThreadId, at: Nanos) -> Self {
        let mut part = Self { caller: Some(caller), blocking: Blocking::default(), ..self.clone() };
        for (&id, member) in part.members.iter_mut().chain(&mut part.starting) {
            (member.is_stranger, member.started_by, member.returned) = (id != caller, None, None);
            member.last_event = member.last_event.max(at);
            member.woken_for.iter_mut().for_each(|woken| woken.1 = Owner::Stranger);
        }
        part.pools.disown(at);
        part
    }

    /// Takes in a fact, once the rest of the analysis has.
    pub(super) fn observe(&mut self, id: ThreadId, at: Nanos, fact: &Fact, catalog: &Catalog) {
        match *fact {
            Fact::Start(_) if !self.members.contains_key(&id) => {
                let is_stranger = self.caller.is_some_and(|caller| caller != id);
                let found = Member { is_stranger, ..Member::default() };
                let member =
                    Member { last_event: at, ..self.starting.remove(&id).unwrap_or(found) };
                member.works_in.into_iter().for_each(|pool| self.pools.add_worker(pool, at));
                self.members.insert(id, member);
            }
            Fact::Event(event) => self.event(id, at, event, catalog),
            Fact::Waiting(node) => self.waiting(id, at, node, Evidence::Outside, catalog),
            Fact::End(_) => {
                self.pools.end(at, |launch| launch.thread == id);
                let Some(member) = self.members.remove(&id) else { return };
                member.works_in.into_iter().for_each(|pool| self.pools.remove_worker(pool));
                self.blocking.ended(id, &member);
            }
            _ => {}
        }
    }

    fn event(&mut self, id: ThreadId, at: Nanos, event: Event<NodeId>, catalog: &Catalog) {
        self.pools.expire(at);
        let is_over = |launch: &Launch| match event {
            _ if launch.thread != id || launch.evidence == Evidence::Counted => false,
            Event::Leave { node, .. } => !launch.is_statement || launch.node == node,
            Event::Lost => true,
            _ => !launch.is_statement,
        };
        let has_returned = self.pools.end(at, is_over);
        let Some(member) = self.members.get_mut(&id) else { return };
        (member.last_event, member.is_asleep) = (at, false);
        member.returned = has_returned.then_some(at).or(member.returned);
        if matches!(event, Event::Enter(_) | Event::Leave { .. } | Event::Wait { .. }) {
            (member.moved, member.first_wake) = (at, None);
        }
        if let (Event::Leave { .. } | Event::Signal { .. }, Some(pool)) = (event, member.works_in) {
            self.pools.pools.entry(pool).and_modify(|pool| pool.last_heard = Some((id, at)));
        }
        match event {
            Event::Enter(node) => {
                member.poller.entered(member.current, node, catalog);
                member.current = node;
                self.entered(id, at, node, catalog);
            }
            Event::Leave { back_to: current, .. } | Event::Checkpoint { current, .. } => {
                member.current = current;
            }
            Event::Stack(node) => {
                member.sign = catalog.node(node).sign;
                member.poller.showed(member.sign);
            }
            Event::Spawn(child) => self.spawned(id, child, at, catalog),
            Event::Signal { instance, .. } => {
                if self.helpers_wait_at == Some(instance) {
                    member.poller.hands_over();
                }
                if self.signals.len() == SIGNALS {
                    self.signals.pop_front();
                }
                self.signals.push_back((instance, id, at, member.current));
            }
            Event::Count { node, untraced_wait, .. } if untraced_wait > Nanos::ZERO => {
                member.woken_for.take_if(|_| is_sleep(node, catalog));
                self.waiting(id, at, node, Evidence::Counted, catalog);
            }
            Event::Wait { node, instance, since, .. } => {
                self.woke(id, node, instance, since, catalog)
            }
            _ => {}
        }
    }

    fn spawned(&mut self, id: ThreadId, child: ThreadId, at: Nanos, catalog: &Catalog) {
        if self.starting.len() > STARTING {
            self.starting.retain(|waiting, _| waiting.0 + STARTING as u64 / 2 > child.0);
        }
        let Some(parent) = self.members.get_mut(&id) else { return };
        let (pool, sign) = (PoolId(id, parent.moved), parent.sign.take());
        let is_stranger = parent.is_stranger;
        let mut member = Member { siblings: Some(pool), is_stranger, ..Member::default() };
        match sign {
            Some(Sign::RayonStart) => {
                member.works_in = Some(pool);
                self.calls(id, pool, at);
            }
            Some(Sign::TokioStart | Sign::TokioStartBlocking) => {
                member.is_founder = sign == Some(Sign::TokioStart);
                member.poller = parent.poller.starts(member.is_founder);
            }
            _ => {
                let is_statement = catalog.is_statement(parent.current);
                member.started_by = is_statement.then_some(parent.current).or(parent.started_by);
            }
        }
        self.starting.insert(child, member);
    }

    /// A thread outside `pool` has woken or started one of its workers.
    fn calls(&mut self, id: ThreadId, pool: PoolId, at: Nanos) {
        if let Some(caller) = self.members.get_mut(&id).filter(|caller| caller.works_in.is_none()) {
            caller.calls = Some(pool);
            caller.first_wake = caller.first_wake.or((at >= caller.moved).then_some(at));
            self.pools.direct(id, pool, at);
        }
    }

    fn entered(&mut self, id: ThreadId, at: Nanos, node: NodeId, catalog: &Catalog) {
        let entered = catalog.node(node);
        let evidence = match entered.manner.forks {
            _ if entered.resumed => return,
            Forks::No => return,
            _ if !self.is_worker(id) => Evidence::Outside,
            Forks::Marked => Evidence::Marked,
            Forks::Unmarked => Evidence::Inside,
        };
        self.launch(id, at, node, evidence, true);
    }

    fn waiting(&mut self, id: ThreadId, at: Nanos, node: NodeId, by: Evidence, catalog: &Catalog) {
        let Some(member) = self.members.get_mut(&id) else { return };
        let (wait, first_wake) = (catalog.node(node), member.first_wake);
        member.poller.showed(wait.sign.filter(|sign| sign.is_idle()));
        member.is_asleep = by == Evidence::Outside && wait.sign == Some(Sign::RayonIdle);
        if matches!(member.poller, Poller::Worker | Poller::Helper) {
            member.started_by = None;
        }
        if is_sleep(node, catalog) && member.works_in.is_none() {
            let pool = member.siblings.unwrap_or(PoolId(id, at));
            (member.works_in, member.started_by) = (Some(pool), None);
            self.pools.add_worker(pool, at);
        } else if wait.sign == Some(Sign::RayonCaller) && wait.role != Some(Role::Lock) {
            let since = first_wake.filter(|_| by == Evidence::Outside).unwrap_or(at);
            if self.pools.launch_of(id).is_none() {
                self.launch(id, since, wait.parent, by, false);
            }
            let woken_for = Some((id, self.owner_at(id, wait.parent)));
            let woken = self.members.values_mut().filter(|member| member.woken_for == woken_for);
            woken.for_each(|worker| worker.woken_for = None);
        }
    }

    fn launch(
        &mut self,
        id: ThreadId,
        since: Nanos,
        node: NodeId,
        by: Evidence,
        is_statement: bool,
    ) {
        let Some(member) = self.members.get(&id) else { return };
        let known = |pool: &PoolId| self.pools.pools.contains_key(pool);
        let (owner, pool) =
            (self.owner_at(id, node), member.works_in.or(member.calls).filter(known));
        if by != Evidence::Counted && owner != Owner::Stranger {
            let gap =
                member.returned.zip(pool).and_then(|(from, pool)| self.gap(id, from..since, pool));
            self.gap = gap;
        }
        self.pools.begin(Launch {
            thread: id,
            node,
            owner,
            since,
            pool,
            evidence: by,
            is_statement,
        });
    }

    fn gap(&self, thread: ThreadId, span: Span, pool: PoolId) -> Option<Gap> {
        let is_inside = self.is_worker(thread);
        let in_the_way = |open: &Launch| {
            open.evidence != Evidence::Counted && (open.thread == thread || !is_inside)
        };
        let mut others = self
            .members
            .iter()
            .filter(|(id, member)| **id != thread && member.works_in == Some(pool));
        // A worker's own launches may be part of a larger one that keeps the others busy.
        let is_idle = !self.pools.open(pool).any(in_the_way)
            && (!is_inside || others.all(|(_, other)| other.is_asleep));
        is_idle.then_some(Gap { thread, span, workers: self.pools.pools.get(&pool)?.workers })
    }

    /// Whose work it is that a thread launches from `node`.
    fn owner_at(&self, id: ThreadId, node: NodeId) -> Owner {
        let Some(member) = self.members.get(&id) else { return Owner::Stranger };
        let is_ours = match member.works_in {
            Some(_) if self.caller.is_some_and(|caller| caller != id) => {
                matches!(self.owner(id), Owner::Node(_))
            }
            _ => !member.is_stranger,
        };
        let node = member.started_by.filter(|_| node == NodeId::ROOT).unwrap_or(node);
        if is_ours { Owner::Node(node) } else { Owner::Stranger }
    }

    fn signal(&self, at: Instance, since: Nanos) -> Option<(Instance, ThreadId, Nanos, NodeId)> {
        self.signals.iter().rfind(|signal| signal.0 == at && signal.2 >= since).copied()
    }

    fn woke(&mut self, id: ThreadId, node: NodeId, at: Instance, since: Nanos, catalog: &Catalog) {
        let Some(sign) = catalog.node(node).sign else { return };
        let signal = self.signal(at, since);
        if sign == Sign::TokioIdleBlocking
            && self.helpers_wait_at.replace(at) != Some(at)
            && let Some((_, waker, at, _)) = signal
            && let Some(waker) = self.members.get_mut(&waker).filter(|waker| waker.moved <= at)
        {
            waker.poller.hands_over();
        }
        let Some(pool) = self.members.get(&id).and_then(|member| member.works_in) else { return };
        if !is_sleep(node, catalog) {
            return;
        }
        let woken_for = signal.and_then(|(_, waker, at, node)| {
            self.calls(waker, pool, at);
            if self.is_worker(waker) {
                return self.members.get(&waker)?.woken_for;
            }
            let owner = self.owner_at(waker, node);
            if let Some(pool) = self.pools.pools.get_mut(&pool).filter(|_| owner != Owner::Stranger)
            {
                pool.first_call.get_or_insert(at);
            }
            // A thread that does not wait for its job has spawned it, and that may last for long.
            let is_awaited = self.pools.launch_of(waker).is_some_and(|launch| launch.node == node);
            (!is_awaited).then_some((waker, owner))
        });
        self.members.entry(id).and_modify(|member| member.woken_for = woken_for);
    }
}

/// Whether a wait is that of one of rayon's workers for a job.
fn is_sleep(node: NodeId, catalog: &Catalog) -> bool {
    let wait = catalog.node(node);
    matches!(wait.sign, Some(Sign::RayonIdle | Sign::RayonJoin)) && wait.role != Some(Role::Lock)
}
