//! The state of each actor that is alive or has just ended.

pub mod history;
pub mod path;
pub mod phases;
pub mod recent_culprits;
pub mod sleeps;
pub mod sync_points;
pub mod worker_slots;

use pdbg_core::Nanos;
use pdbg_core::record::{NodeId, ObjectInstance};

use self::path::{ActorPath, PathSample};
use self::phases::{ForkJoinPhase, PhaseMember, PhaseTotals};
use self::sleeps::SleepHabit;
use self::worker_slots::{WorkerSlot, WorkerSlots};
use super::causality::CausalState;
use super::causality::replay::{ReplayLead, ReplaySlot};
use super::ledger::TimeLedger;
use super::runtimes::owner_accounts::OwnerAccounts;
use crate::collections::map::Map;
use crate::collections::push_bounded;
use crate::collections::span::{Span, length, overlap};
use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::model::ids::ActorId;
use crate::model::segment::PathSegment;
use crate::thresholds::*;

#[derive(Clone)]
pub struct Actor {
    pub ledger: TimeLedger,
    pub owner_accounts: OwnerAccounts,
    /// The lock that the next wait had to take again before it could end, as a condvar's does.
    pub relock: Option<ObjectInstance>,
    /// The node whose site has the stack of its next signal.
    pub waker: Option<NodeId>,
    /// The node of a wait that began before the window, and how long before.
    pub earlier_wait: Option<(NodeId, Nanos)>,
    pub path: ActorPath,
    pub causal: CausalState,
    /// Its time outside waits: in all, and since it began its current fork-join phase.
    pub work: Charges,
    work_in_phase: Charges,
    /// Its running and blocked time in all, and how much of that each what-if has already sped up.
    pub busy: f64,
    pub sped_up: ReplayLead,
    /// Its brief waits for work or room since the last traced wait for a signal, in nanoseconds.
    pub untraced_slack: f64,
    /// The barrier that it last waited at, when that opened, and the lead that it has from there.
    pub last_round: Option<(ObjectInstance, Nanos, ReplayLead)>,
    pub waited: WaitTotals,
    pub sleeps: SleepHabit,
    /// The running time that its samples stand for, and that all others' stood for at its last
    /// event.
    pub load: f64,
    pub others_load: f64,
    /// Others have waited for it, other than to join it.
    pub has_delayed_others: bool,
    pub has_signalled: bool,
    /// When it last gave a signal or ended a wait.
    pub last_met: Nanos,
    pub worker_slot: WorkerSlot,
    /// The number of the phase of its parent's that it belongs to.
    member_of: Option<u64>,
    children: ForkJoinPhase,
    /// The latest that any child would have ended under each what-if, as a lead at time zero.
    pub children_ended: Option<ReplayLead>,
}

/// An actor's waiting, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct WaitTotals {
    pub idle: f64,
    pub joining: f64,
    /// The waits that are neither idle nor joins, traced or not.
    pub lost: f64,
    /// When it began a wait that never ended, and that wait's node if it is idle.
    pub endless_since: Option<Nanos>,
    pub idle_at: Option<NodeId>,
}

impl Actor {
    /// Appends a segment of the actor's own work.
    pub fn worked(&mut self, segment: PathSegment) {
        self.causal.critical_path.extend(&segment.terms);
        for (target, split) in
            segment.terms.iter().filter(|term| !matches!(term.0, ChargedTo::Untraced(_)))
        {
            self.busy += split.running + split.blocked;
            self.note_work(target, split);
        }
        self.path.push(segment);
    }

    pub fn sampled(&mut self, sample: PathSample) {
        self.path.push_sample(sample);
        self.load += if sample.is_running { sample.weight } else { 0.0 };
        self.note_work(sample.note, TimeByState::annotated(sample.weight));
    }

    /// Whether, up to `now`, it has only slept or been idle and has delayed nobody, as a ticker or
    /// a listener does. Such an actor ends when it is told to, so it does not set the run's length.
    pub fn is_dormant(&self, now: Nanos) -> bool {
        let active = self.work.sum().running.max(self.load) + self.waited.lost;
        !self.has_delayed_others && active < DORMANT_SHARE * (now - self.path.started).as_f64()
    }

    fn note_work(&mut self, target: ChargedTo, split: TimeByState) {
        let in_phase = self.children.running > 0 && !self.children.joined;
        for work in [Some(&mut self.work), in_phase.then_some(&mut self.work_in_phase)]
            .into_iter()
            .flatten()
        {
            work.add(target, split);
            work.keep_within(MAX_ACTOR_CHARGES);
        }
    }

    /// The actor began to wait for its children `at` this time. If it worked beside them, it counts
    /// as a member of their phase.
    pub fn began_to_join(&mut self, id: ActorId, at: Nanos) {
        let (phase, work) = (&mut self.children, std::mem::take(&mut self.work_in_phase));
        let shortest = phase.ended.iter().map(|member| member.work.sum().total()).reduce(f64::min);
        if !std::mem::replace(&mut phase.joined, true)
            && shortest.is_some_and(|least| work.sum().running > NEGLIGIBLE_SHARE * least)
        {
            phase.add(PhaseMember { actor: id, started: phase.started, ended: at, work });
        }
    }
}

#[derive(Clone, Default)]
pub struct Actors {
    live: Map<ActorId, Box<Actor>>,
    /// For each actor that has been spawned and has not begun: the state that it inherits, and its
    /// phase.
    starting: Map<ActorId, (CausalState, u64)>,
    /// The paths of ended actors, for waits that they ended and that are yet to be seen.
    recent: Vec<(ActorId, ActorPath)>,
    /// Whether all actors but the first were dormant at the last look, and until when that holds.
    others_rest: (bool, Nanos),
    pub worker_slots: WorkerSlots,
    pub phases: PhaseTotals,
}

impl Actors {
    pub fn spawn(&mut self, parent: ActorId, child: ActorId, at: Nanos) {
        // Threads that the system refused never start.
        if self.starting.len() > MAX_STARTING_THREADS {
            self.starting
                .retain(|id, _| id.thread().0 + MAX_STARTING_THREADS as u64 / 2 > child.thread().0);
        }
        let Some(parent) = self.live.get_mut(&parent) else { return };
        let phase = &mut parent.children;
        if phase.joined || phase.running == 0 {
            let next =
                ForkJoinPhase { number: phase.number + 1, started: at, ..ForkJoinPhase::default() };
            self.phases.close(std::mem::replace(phase, next));
            parent.work_in_phase = Charges::default();
        }
        phase.running += 1;
        phase.peak = phase.peak.max(phase.running);
        self.starting.insert(child, (parent.causal.share(), phase.number));
    }

    pub fn start(&mut self, id: ActorId, at: Nanos, parent: Option<(ActorId, Nanos)>) {
        let (causal, member_of) = self.starting.remove(&id).unzip();
        let (target, since) = match (&causal, parent) {
            (Some(_), Some((_, spawned))) => (ChargedTo::WakeUp, spawned),
            _ => (ChargedTo::Unexplained, self.worker_slots.first_start().unwrap_or(at)),
        };
        let mut causal = causal.unwrap_or_default();
        causal
            .critical_path
            .extend(&Charges::of(target, TimeByState::running(length(&(since..at)))));
        causal.route.hop(id, if target == ChargedTo::WakeUp { since } else { at });
        let halvings = (self.live.len() / MAX_FULL_PATHS).checked_ilog2().map_or(0, |it| it + 1);
        let halvings = halvings.min(MAX_PATH_HALVINGS);
        let actor = Actor {
            ledger: TimeLedger::new(at),
            owner_accounts: OwnerAccounts::default(),
            relock: None,
            waker: None,
            earlier_wait: None,
            path: ActorPath { started: at, parent, halvings, ..ActorPath::default() },
            causal,
            work: Charges::default(),
            work_in_phase: Charges::default(),
            busy: 0.0,
            sped_up: ReplayLead::default(),
            untraced_slack: 0.0,
            last_round: None,
            waited: WaitTotals::default(),
            sleeps: SleepHabit::default(),
            load: 0.0,
            others_load: 0.0,
            has_delayed_others: false,
            has_signalled: false,
            last_met: at,
            worker_slot: self.worker_slots.take(at),
            member_of,
            children: ForkJoinPhase::default(),
            children_ended: None,
        };
        self.live.insert(id, Box::new(actor));
        self.others_rest.0 = false;
    }

    /// Removes an actor that has ended. Its path is kept for a while.
    pub fn end(&mut self, id: ActorId, at: Nanos) -> Option<Box<Actor>> {
        let mut actor = self.live.remove(&id)?;
        actor.began_to_join(id, at);
        self.phases.close(std::mem::take(&mut actor.children));
        let is_dormant = actor.is_dormant(at);
        let path = std::mem::take(&mut actor.path);
        actor.path.started = path.started;
        if let Some(parent) = path.parent.and_then(|(parent, _)| self.live.get_mut(&parent)) {
            let lead = actor.causal.lead.plus(-at.as_f64());
            if !is_dormant {
                parent.children_ended =
                    Some(parent.children_ended.map_or(lead, |others| others.min(lead)));
            }
            if actor.member_of == Some(parent.children.number) {
                parent.children.running -= 1;
                let (started, work) = (path.started, actor.work.clone());
                if actor.waited.endless_since.is_none() {
                    parent.children.add(PhaseMember { actor: id, started, ended: at, work });
                }
            }
        }
        let limit = self.max_tracked() / 2;
        push_bounded(&mut self.recent, limit, (id, path));
        Some(actor)
    }

    /// Whether `id` works alone `now`. Other actors are known to be dormant only if the run is
    /// `sampled_on` some machine. That counts only for the first thread, since any other may be the
    /// one that they are waiting for.
    pub fn is_alone(&mut self, id: ActorId, now: Nanos, sampled_on: Option<Machine>) -> bool {
        // A younger thread may not have been sampled yet.
        let min_age = sampled_on.map(|machine| machine.tick.times(MIN_EVIDENCE_TICKS));
        let rests = |(other, actor): (ActorId, &Actor)| {
            other == id || (Some(now - actor.path.started) >= min_age && actor.is_dormant(now))
        };
        let is_first = || self.live.get(&id).is_some_and(|actor| actor.path.parent.is_none());
        if self.live.len() == 1 || min_age.is_none() || !is_first() {
            return self.live.len() == 1;
        }
        let reuse = scan_reuse_time(self.live.len());
        if now >= self.others_rest.1 || reuse == Nanos::ZERO {
            let all_rest = self.all_live().all(rests);
            self.others_rest = (all_rest, now + reuse);
        }
        self.others_rest.0
    }

    /// How many actors are told apart in one role, such as the waiters at an object.
    pub fn max_tracked(&self) -> usize {
        max_tracked_threads(self.worker_slots.peak())
    }

    pub fn live_mut(&mut self, id: ActorId) -> Option<&mut Actor> {
        self.live.get_mut(&id).map(Box::as_mut)
    }

    pub fn all_live(&self) -> impl Iterator<Item = (ActorId, &Actor)> {
        self.live.iter().map(|(id, actor)| (*id, &**actor))
    }

    /// The whole process was stopped for so long.
    pub fn paused(&mut self, span: &Span) {
        self.live.values_mut().for_each(|actor| actor.ledger.paused(span));
    }

    /// Clears a replay slot that has gone to another what-if.
    pub fn forget(&mut self, slot: ReplaySlot) {
        for actor in self.live.values_mut() {
            actor.causal.lead[slot] = 0.0;
            actor.sped_up[slot] = actor.busy;
        }
    }

    pub fn path(&self, id: ActorId) -> Option<&ActorPath> {
        let recent =
            || self.recent.iter().rev().find(|(ended, _)| *ended == id).map(|(_, path)| path);
        self.live.get(&id).map(|actor| &actor.path).or_else(recent)
    }

    /// What the actor did in `window`, or before its start, what its parent did. Any time that is
    /// missing is charged as unexplained, so the sum is the window's length.
    pub fn path_in(&self, id: ActorId, window: &Span) -> Charges {
        let mut sum = Charges::default();
        let (mut id, mut rest) = (id, window.clone());
        for _ in 0..MAX_ANCESTORS {
            let Some(path) = self.path(id) else { break };
            path.history.add_to(&mut sum, &rest);
            for sample in path.samples_in(&rest) {
                sum.add(sample.note, TimeByState::annotated(sample.weight));
            }
            let Some((parent, spawned)) = path.parent.filter(|_| rest.start < path.started) else {
                break;
            };
            sum.add(
                ChargedTo::WakeUp,
                TimeByState::running(length(&overlap(&rest, &(spawned..path.started)))),
            );
            (id, rest) = (parent, rest.start..rest.end.min(spawned));
        }
        let missing = length(window) - sum.sum().total();
        if missing.abs() >= 1.0 {
            sum.add(ChargedTo::Unexplained, TimeByState::running(missing));
        }
        sum
    }
}
