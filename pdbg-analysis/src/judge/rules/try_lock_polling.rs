//! Polling with `try_lock`. Behind long holds it is lock contention, and otherwise inappropriate.

use super::*;
use crate::judge::evidence::gaps::{retrying_time, spinning_time};
use crate::judge::evidence::object_usage::line_of_use;
use crate::judge::evidence::savings::freed_core_gain;

const WAIT_FOR_A_CHANGE: Remedy = Remedy::new(
    "wait on a condvar or a channel, in place of the loop around try_lock()",
    "every change that the loop looks for will wake it, a request to stop included",
);
const BLOCK: Remedy = Remedy::new(
    "call lock(), which sleeps until the lock is free and no longer",
    "the loop never has to give up, and its thread holds no lock that the holder may want",
);

/// The nanoseconds that went on polling.
#[derive(Clone, Copy, Default)]
struct PollingTime {
    /// Running, between attempts that failed.
    spun: f64,
    /// Asleep between them.
    slept: f64,
    /// Running, in attempts that succeeded and found nothing new.
    looked: f64,
}

impl PollingTime {
    fn locked_out(self) -> f64 {
        self.spun + self.slept
    }

    fn running(self) -> f64 {
        self.spun + self.looked
    }

    fn total(self) -> f64 {
        self.spun + self.slept + self.looked
    }
}

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let polled = profile.sync_objects.iter().filter(|lock| {
        lock.count(SyncCount::FailedTryLocks) + lock.count(SyncCount::TryLockHolds) > 0
    });
    polled.filter_map(|lock| candidate(profile, lock)).collect_vec()
}

fn candidate<'a>(profile: &'a Profile<'a>, lock: &'a SyncObject) -> Option<Candidate<'a>> {
    let (mut all, mut top, mut locked_out) =
        (PollingTime::default(), (NodeId::ROOT, 0.0), Vec::new());
    for &(node, ref used) in &lock.nodes {
        let time = polling_time(profile, lock, node, used);
        all = PollingTime {
            spun: all.spun + time.spun,
            slept: all.slept + time.slept,
            looked: all.looked + time.looked,
        };
        top = if time.total() >= top.1 { (node, time.total()) } else { top };
        locked_out.push((node, time.locked_out()));
    }
    if all.locked_out() + all.running() < min_gain(profile) {
        return None;
    }
    let (node, if_never_held) = (top.0, own_time_gain(profile, &locked_out));
    // A thread that blocked would leave its core to others, and go on as soon as the lock was free.
    let held = lock.time(SyncTime::PolledHolds).as_f64();
    let needless =
        1.0 - (held * (lock.threads.max(2) - 1) as f64 / all.locked_out().max(1.0)).min(1.0);
    let wall = (needless * if_never_held.wall).max(freed_core_gain(profile, all.running()));
    // But the holds would still come one after another.
    let wall = wall.min(profile.wall() - held).max(0.0);

    let holds_are_long = held > MIN_LONG_HOLD_NS * lock.count(SyncCount::PolledHolds) as f64;
    if holds_are_long
        && if_never_held.wall >= min_gain(profile).max(SHORTER_HOLDS_GAIN_RATIO * wall)
    {
        let mut charges = Charges::default();
        lock.nodes.values().for_each(|used| {
            charges.add_as(&used.held_in, used.stats[SyncTime::PolledHolds].as_f64())
        });
        let blame = Blame::new(
            profile,
            &WaitGroup::new(all.locked_out(), charges.clone(), charges),
            Some(&lock.info),
        )?;
        let loss = blame.loss(profile, FindingKind::LockContention, if_never_held);
        return Some(Candidate::new(loss, move |words| {
            describe_holds(words, lock, node, all, &blame)
        }));
    }
    let gain = Gain { wall, running: all.running(), basis: GainBasis::Estimate };
    let mut loss = loss_in_use(profile, lock, FindingKind::InappropriateSync, node, gain);
    loss.line =
        line_of_use(lock, node).or(SourcePosition::of_probe(profile, &loss.probe)).or(loss.line);
    Some(Candidate::new(loss, move |words| describe_polling(words, lock, node, all)))
}

fn polling_time(
    profile: &Profile<'_>,
    lock: &SyncObject,
    node: NodeId,
    used: &SyncUse,
) -> PollingTime {
    let (stats, own) = (&used.stats, profile.own_time(node));
    let (failed, got) = (stats[SyncCount::FailedTryLocks], used.account.entries);
    let tried = if is_most(stats[SyncCount::TryLockHolds] as f64, stats[SyncCount::Holds] as f64) {
        got
    } else {
        0
    };
    if failed + tried == 0 || works_between(profile, node, failed.max(tried)) {
        return PollingTime::default();
    }
    let (spinning, retrying) = (spinning_time(stats).as_f64(), retrying_time(stats).as_f64());
    // A longer gap is work, unless the samples or the kernel say otherwise.
    let backing_off = (profile.spinning_at(node) - spinning).clamp(0.0, retrying);
    let spun = (spinning + backing_off).min(own.running);
    let slept = (retrying - backing_off).min(own.blocked);
    let by_others = lock.operations() - got;
    // Each attempt is allowed one look under the lock, and as long again outside it.
    let is_fruitless = by_others > 0
        && tried > FRUITLESS_POLL_RATIO * by_others
        && stats[SyncTime::Holds].as_f64() < MAX_POLL_HOLD_NS * stats[SyncCount::Holds] as f64
        && own.running < 2.0 * MAX_POLL_HOLD_NS * (tried + failed) as f64;
    PollingTime { spun, slept, looked: if is_fruitless { own.running - spun } else { 0.0 } }
}

/// Whether the probe that made these `attempts` called another probe between most of them.
fn works_between(profile: &Profile<'_>, node: NodeId, attempts: u64) -> bool {
    let catalog = profile.catalog();
    let siblings = profile.accounts.iter().filter(|&&(other, _)| {
        other != NodeId::ROOT
            && catalog.object_at(other).is_none()
            && catalog.node(other).parent == catalog.node(node).parent
    });
    is_most(siblings.map(|(_, own)| own.entries as f64).sum(), attempts as f64)
        && profile.own_time(node).blocked < min_gain(profile)
}

fn polled(words: &Phrases<'_>, lock: &SyncObject, node: NodeId, time: PollingTime) -> String {
    format!(
        "{} polled {} for {}",
        words.code_at(node),
        words.object(&lock.info),
        duration(time.total())
    )
}

fn describe_polling(
    words: &Phrases<'_>,
    lock: &SyncObject,
    node: NodeId,
    time: PollingTime,
) -> Description {
    let polled = polled(words, lock, node, time);
    if time.looked > time.locked_out() {
        let message = polled + ": it got the lock far more often than anything could have changed.";
        return Description { message, remedy: WAIT_FOR_A_CHANGE };
    }
    let between = if time.slept > time.running() { "sleeping" } else { "spinning" };
    let failed = figures::count(lock.count(SyncCount::FailedTryLocks));
    Description {
        message: format!(
            "{polled}: try_lock() failed {failed} times, with only {between} in between."
        ),
        remedy: BLOCK,
    }
}

fn describe_holds(
    words: &Phrases<'_>,
    lock: &SyncObject,
    node: NodeId,
    time: PollingTime,
    blame: &Blame<'_>,
) -> Description {
    let (polled, part, code) =
        (polled(words, lock, node, time), words.blamed_share(blame), words.blamed_code(blame));
    words.blaming_holder(
        blame,
        format!("{polled} with try_lock(). For {part} of that, it was held in {code}."),
        None,
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use pdbg_report::FindingKind::{InappropriateSync, LockContention};
    use pdbg_traces::scenes::{found, losses, only};
    use pdbg_traces::trace::{Actor, MS, Object, Trace};

    /// One thread works under a lock for 50 ms, in `holds` that refuse the other for `refusing` ms.
    /// That one polls as it is told, and then works for 50 ms.
    fn polled(holds: u64, refusing: u64, poll: impl FnOnce(&mut Actor<'_>, Object)) -> Trace {
        let mut trace = Trace::new(2);
        let lock = trace.mutex::<Vec<u8>>("queue");
        let times = [
            (SyncCount::Holds, holds),
            (SyncCount::MutatingHolds, holds),
            (SyncCount::PolledHolds, holds),
        ];
        let spent = [(SyncTime::Holds, 50 * MS), (SyncTime::PolledHolds, refusing * MS)];
        let mut holder = trace.on(0);
        holder.holds(lock, |held| _ = held.runs("fill", 50 * MS)).uses(lock, holds, &times, &spent);
        trace.on(1).within("poll", |actor| poll(actor, lock)).runs("rest", 50 * MS);
        trace
    }

    /// So many `attempts` fail, evenly over 50 ms, and ten succeed.
    fn retries(actor: &mut Actor<'_>, lock: Object, attempts: u64) {
        actor.uses(lock, 10, &[(SyncCount::FailedTryLocks, attempts)], &[]);
        actor.has_gaps(
            lock,
            pdbg_core::record::GapKind::Retry,
            attempts,
            50 * MS / attempts,
            50 * MS,
        );
    }

    fn spins(actor: &mut Actor<'_>, lock: Object) {
        retries(actor.pass(50 * MS, 0, 0), lock, 500_000);
    }

    #[test]
    fn spinning_behind_long_holds_is_blamed_on_what_ran_under_them() {
        assert_eq!(found(&polled(10, 50, spins)), only(LockContention, "fill", 2.0));
    }

    #[test]
    fn spinning_behind_brief_holds_is_told_even_if_it_costs_only_a_core() {
        assert_eq!(losses(&polled(500_000, 50, spins)), [(InappropriateSync, "t::poll".into(), 0)]);
    }

    #[test]
    fn a_sleeper_loses_the_time_in_which_the_lock_was_free() {
        let trace = polled(1_000, 5, |actor, lock| {
            retries(actor.pass(0, 50 * MS, 0), lock, 50);
            actor.read(true, false);
        });
        assert_eq!(losses(&trace), [(InappropriateSync, "t::poll".into(), 45)]);
    }

    #[test]
    fn work_between_attempts_is_no_polling() {
        let slow_work = polled(10, 50, |actor, lock| {
            retries(actor.pass(50 * MS, 0, 0), lock, 500);
        });
        let quick_calls =
            polled(10, 50, |actor, lock| spins(actor.repeats("other", 500_000, 20), lock));
        assert_eq!((losses(&slow_work), losses(&quick_calls)), (vec![], vec![]));
    }

    #[test]
    fn attempts_that_succeed_far_more_often_than_others_come_find_nothing() {
        let trace = polled(100, 0, |actor, lock| {
            let times = [(SyncCount::Holds, 1_000_000), (SyncCount::TryLockHolds, 1_000_000)];
            actor.pass(50 * MS, 0, 0).uses(lock, 1_000_000, &times, &[]);
        });
        assert!(trace.report().findings[0].remedy.starts_with("wait on a condvar"));
    }
}
