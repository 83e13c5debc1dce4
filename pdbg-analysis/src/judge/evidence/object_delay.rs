//! Tells what kind of delay the waits at an object are, from the actors on either side of them.

use pdbg_report::FindingKind;

use super::blame::Blame;
use super::is_parallel_somewhere;
use crate::catalog::ObjectInfo;
use crate::catalog::hidden_waits::BARRIER_LOCK;
use crate::catalog::runtime_states::RuntimeState;
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::judge::loss::{Gain, Loss, min_gain};
use crate::model::account::TimeAccount;
use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::model::ids::{ActorId, ObjectId, WaitRole};
use crate::profile::object_waits::ObjectWaits;
use crate::profile::{Profile, ThreadRow, WaitParticipants};
use crate::thresholds::*;

/// Each kind is for another rule.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DelayKind {
    Lock,
    /// At a barrier, among threads that all worked.
    UnevenBarrier,
    /// At a barrier, for the only thread that worked.
    SerialBarrier,
    /// At a barrier, for threads that had to wait for a core.
    OversubscribedBarrier,
    /// A pool waits for a thread that works in turns with it.
    SerialPool,
    /// A pool waits for its own last workers.
    UnevenPool,
    /// For another stage's work, or for room in its queue.
    Stage,
}

/// The waits at an object, where they are long enough to matter.
#[derive(Clone, Copy)]
pub struct ObjectDelay<'a> {
    profile: &'a Profile<'a>,
    pub waits: &'a ObjectWaits,
    pub object: &'a ObjectInfo,
}

/// The delays of one kind that left a core free.
#[inline(never)]
pub fn object_delays<'a>(profile: &'a Profile<'a>, kind: DelayKind) -> Vec<ObjectDelay<'a>> {
    let mut delays = Vec::new();
    for waits in &profile.object_waits {
        let delay = ObjectDelay { profile, waits, object: profile.catalog().object(waits.object) };
        if delay.wait() >= min_gain(profile)
            && delay.kind() == Some(kind)
            && delay.left_a_core_free(kind)
        {
            delays.push(delay);
        }
    }
    delays
}

/// The delay at a wrapped lock, if it has one.
pub fn delay_at_lock<'a>(profile: &'a Profile<'a>, lock: ObjectId) -> Option<ObjectDelay<'a>> {
    object_delays(profile, DelayKind::Lock).into_iter().find(|delay| delay.waits.object == lock)
}

impl<'a> ObjectDelay<'a> {
    fn kind(&self) -> Option<DelayKind> {
        let WaitParticipants { waited, without_own_work, among_peers, .. } =
            self.waits.participants;
        let is_pool = !self.object.is_channel();
        if self.profile.is_idle_runtime(self.waits) {
            return None;
        }
        Some(match self.waits.role {
            // Its threads queue for that only as they wake, and nothing of the user's runs under it.
            WaitRole::Lock if self.object.primitive == BARRIER_LOCK => return None,
            WaitRole::Lock => DelayKind::Lock,
            WaitRole::Barrier if self.is_short_of_cores() => DelayKind::OversubscribedBarrier,
            WaitRole::Barrier
                if without_own_work > DOMINANT_SHARE * waited
                    && is_parallel_somewhere(self.profile) =>
            {
                DelayKind::SerialBarrier
            }
            WaitRole::Barrier => DelayKind::UnevenBarrier,
            WaitRole::Work if is_pool && (self.takes_turns() || self.is_between_constructs()) => {
                DelayKind::SerialPool
            }
            WaitRole::Work
                if is_pool
                    && (among_peers > SUBSTANTIAL_SHARE * waited || self.have_like_stacks())
                    && self.are_peers()
                    && !self.is_short_of_cores() =>
            {
                DelayKind::UnevenPool
            }
            WaitRole::Work | WaitRole::Room if self.is_repeated() && !self.is_ring() => {
                DelayKind::Stage
            }
            WaitRole::Work | WaitRole::Room | WaitRole::Join | WaitRole::Starved => return None,
        })
    }

    /// The length of all the waits.
    pub fn wait(&self) -> f64 {
        self.waits.group.wait.as_f64()
    }

    /// The part of that in which the culprit lacked a core, or the waiter was being woken.
    pub fn without_core(&self) -> f64 {
        let charges = &self.waits.group.charges;
        charges.sum().preempted + charges.get(ChargedTo::WakeUp)
    }

    pub fn blame(&self) -> Option<Blame<'a>> {
        Blame::new(self.profile, &self.waits.group, Some(self.object))
    }

    /// The loss of these waits, whose remedy is an edit to the blamed code.
    pub fn loss(&self, blame: &Blame<'_>, kind: FindingKind, gain: Gain) -> Loss {
        Loss {
            mechanism: self.profile.mechanism_of(self.waits.object),
            ..blame.loss(self.profile, kind, gain)
        }
    }

    /// The rows of the threads that use the object, or were waited for there.
    pub fn users(&self) -> impl Iterator<Item = &'a ThreadRow> {
        self.waits.users.iter().map(|&index| &self.profile.threads[index])
    }

    /// How many threads those are, as far as they can have lived at once.
    #[inline(never)]
    pub fn threads(&self) -> f64 {
        (self.users().map(|row| row.count).sum::<u64>() as f64)
            .min(self.profile.peak_threads as f64)
    }

    /// How many of them can run at once.
    pub fn parallelism(&self) -> f64 {
        self.threads().min(self.profile.cores()).max(1.0)
    }

    /// How many actors were seen to wait, as far as they can have lived at once.
    #[inline(never)]
    pub fn waiters(&self) -> f64 {
        self.waits.participants.waiters.len().min(self.profile.peak_threads) as f64
    }

    /// The most that one actor waited, with its share of the untraced waits.
    pub fn longest_waiter(&self) -> f64 {
        let WaitParticipants { waiters, waited, .. } = &self.waits.participants;
        waiters.values().copied().fold(0.0, f64::max) + (self.wait() - waited) / self.waiters()
    }

    /// What the replay gained without these waits, or if they were not replayed, a guess.
    #[inline(never)]
    pub fn replayed(&self) -> Gain {
        let guess = || Gain::of_wall(self.wait() / self.threads().max(2.0)).estimated();
        self.waits.replayed.map_or_else(guess, Gain::of_wall)
    }

    /// The actor that did nearly all of the waiting, if one did.
    pub fn waiter(&self) -> Option<ActorId> {
        self.dominant(&self.waits.participants.waiters)
    }

    /// The actor that nearly all of the waiting was for, if it was for one.
    pub fn culprit(&self) -> Option<ActorId> {
        self.dominant(&self.waits.participants.culprits)
    }

    fn dominant(&self, shares: &Map<ActorId, f64>) -> Option<ActorId> {
        let all: f64 = shares.values().sum();
        let (actor, _) = shares.iter().find(|share| share.1 > DOMINANT_SHARE * all)?;
        self.is_well_traced().then_some(*actor)
    }

    /// The waiting for the culprits that meet a condition.
    fn caused_by(&self, condition: &dyn Fn(&ActorId) -> bool) -> f64 {
        self.waits
            .participants
            .culprits
            .iter()
            .filter(|share| condition(&share.0))
            .map(|share| share.1)
            .sum()
    }

    /// The culprits that matter and do not wait there themselves, as those do that pass a wake on.
    pub fn outside_culprits(&self) -> Vec<ActorId> {
        let WaitParticipants { culprits, waiters, .. } = &self.waits.participants;
        let outside = || culprits.iter().filter(|share| !waiters.contains_key(&share.0));
        let least = NEGLIGIBLE_SHARE * outside().map(|share| share.1).fold(0.0, f64::max);
        outside().filter(|share| share.1 > least).map(|share| share.0).collect_vec()
    }

    /// Whether actors came back to wait again. Each one's first wait may be only for the start.
    fn is_repeated(&self) -> bool {
        self.waits.participants.waits + 1 >= MIN_STAGE_WAITS + self.waiters() as u64
    }

    /// Whether the culprit only passed the delay on, as one does that starts a pool's rounds.
    pub fn is_passed_on(&self) -> bool {
        let each = self.waits.participants.waited / self.waiters();
        let busy = |culprit| self.profile.time_of(culprit, TimeAccount::busy);
        self.culprit().is_some_and(|culprit| busy(culprit) < NEGLIGIBLE_SHARE * each)
    }

    /// Whether the traced waits speak for all. A lock's are its long ones, and those for a signal
    /// are a fair sample of the rest.
    fn is_well_traced(&self) -> bool {
        let WaitParticipants { waits, waited, .. } = self.waits.participants;
        is_most(waited, self.wait())
            || (self.waits.role != WaitRole::Lock && waits >= MIN_REPRESENTATIVE_WAITS)
    }

    /// Whether a core may have been free during the waits, which are of this `kind`.
    fn left_a_core_free(&self, kind: DelayKind) -> bool {
        // Time slices end at ticks, so the samples of a crowd are in step with its waits. Its rule
        // goes by the cores' idle time.
        kind == DelayKind::OversubscribedBarrier
            || !self.is_well_traced()
            || self.profile.cores() - self.busy_cores() >= MIN_FREE_CORES
    }

    /// How many cores were in use during the waits, on average.
    fn busy_cores(&self) -> f64 {
        let WaitParticipants { waited, load, .. } = self.waits.participants;
        // Samples can fall in step with the waits, and then show more load than the others could make.
        let busy =
            self.profile.threads.iter().filter(|row| row.total.running > NEGLIGIBLE_SHARE * waited);
        let waiter_is_busy = self.waiters_work() > NEGLIGIBLE_SHARE * waited;
        (load / waited).min(
            busy.map(|row| row.count).sum::<u64>() as f64 - f64::from(u8::from(waiter_is_busy)),
        )
    }

    fn waiters_work(&self) -> f64 {
        let waiters = self.waits.participants.waiters.keys();
        waiters.map(|&waiter| self.profile.time_of(waiter, |own| own.running)).sum()
    }

    /// Whether the waiters outnumber the cores, and mostly waited because of that.
    fn is_short_of_cores(&self) -> bool {
        let threads =
            if self.waits.role == WaitRole::Barrier { self.threads() } else { self.waiters() };
        threads > self.profile.cores() && is_most(self.without_core(), self.wait())
    }

    /// Whether the waiters themselves run what their culprits do, or the code that is blamed. A
    /// consumer of two producers only seems to, since its waits stand for their work.
    fn are_peers(&self) -> bool {
        let work = |actors: &Map<ActorId, f64>| {
            let mut work = Charges::default();
            for row in actors.keys().filter_map(|&actor| self.profile.row(actor)) {
                for (node, own) in &row.accounts {
                    work.add(
                        self.profile.catalog().location(*node).into(),
                        TimeByState::running(own.busy() / row.count as f64),
                    );
                }
            }
            work.positive()
        };
        let (own, theirs) =
            (work(&self.waits.participants.waiters), work(&self.waits.participants.culprits));
        let mut blamed = Charges::default();
        blamed.add_scaled(&self.waits.group.charges, 1.0 / self.waiters());
        // Code that has no probe is given the benefit of the doubt.
        own.in_common(&theirs)
            >= SUBSTANTIAL_SHARE * (own.sum().total() - own.get(ChargedTo::UNPROBED))
            || is_most(own.in_common(&blamed), blamed.caused())
    }

    /// Whether the waiters worked, and mostly in code outside probes that their culprits ran too.
    fn have_like_stacks(&self) -> bool {
        let WaitParticipants { samples: [own, theirs], waited, without_own_work, .. } =
            &self.waits.participants;
        let (all, shared) = self.profile.names.stacks.in_common([own, theirs]);
        all >= self.profile.names.least_evidence()
            && is_most(shared, all)
            && !is_most(*without_own_work, *waited)
    }

    /// Whether rayon's workers are idle while one of them runs code that is in no parallel construct.
    fn is_between_constructs(&self) -> bool {
        let state = self.profile.catalog().runtime_state_of(self.waits.object);
        // Workers sleep on one line, in a `join` or not. So its object may have either state.
        let is_rayons = matches!(state, Some(RuntimeState::RayonIdle | RuntimeState::RayonJoin));
        is_rayons && is_parallel_somewhere(self.profile) && {
            let (all, inside) =
                self.profile.names.stacks.in_rayon_constructs(&self.waits.group.explanation);
            all >= self.profile.names.least_evidence()
                && !is_most(inside, all)
                && self.busy_cores() < MAX_SERIAL_CORES
        }
    }

    /// Whether the culprits wait there as much themselves, as threads do that pass a turn round.
    fn is_ring(&self) -> bool {
        let WaitParticipants { waiters, waited, .. } = &self.waits.participants;
        let waits_too = |actor: &ActorId| {
            waiters.get(actor).is_some_and(|&own| is_most(own, waited / self.waiters()))
        };
        self.caused_by(&|actor| !waits_too(actor)) < NEGLIGIBLE_SHARE * self.caused_by(&|_| true)
    }

    /// Whether one thread and its waiters work in turns, as a main thread and its pool do, rather
    /// than side by side as the stages of a pipeline do.
    fn takes_turns(&self) -> bool {
        let (profile, participants) = (self.profile, &self.waits.participants);
        let [culprit] = self.outside_culprits()[..] else { return false };
        let culprit_waits = profile.time_of(culprit, |own| own.sync) > min_gain(profile);
        let is_one_off = participants.waits < MIN_STAGE_WAITS * participants.waiters.len() as u64;
        self.busy_cores() < MAX_SERIAL_CORES
            && is_most(
                profile.time_of(culprit, TimeAccount::busy),
                participants.waited / self.waiters(),
            )
            && self.waiters_work() > min_gain(profile)
            && is_parallel_somewhere(profile)
            && (culprit_waits || is_one_off)
    }
}
