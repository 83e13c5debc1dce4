//! Load imbalance: threads shared a phase, and some ran out of work while others went on.

use super::*;
use crate::profile::{PhaseImbalance, ThreadRow};

const EVEN_OUT: Remedy = Remedy::new(
    "even out the shares of that work: let threads take items from a shared queue, the largest first, and \
     split any item that is more than one thread's share",
    ANY_ORDER,
);
const CUT_UP: Remedy = Remedy::new(
    "cut that work into smaller pieces, and let threads take them from a shared queue",
    ANY_ORDER,
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    for delay in object_delays(profile, DelayKind::UnevenBarrier) {
        candidates.extend(at_object(profile, delay, delay.replayed()));
    }
    for delay in object_delays(profile, DelayKind::UnevenPool) {
        // A pool's work goes to whoever is free, which a replay does not show.
        let wall =
            delay.waits.group.charges.caused() / delay.parallelism().max(delay.waiters()).max(2.0);
        candidates.extend(at_object(profile, delay, Gain { wall, ..delay.replayed() }));
    }
    for imbalance in profile.phases.imbalances.values() {
        candidates.extend(at_join(profile, imbalance));
    }
    candidates
}

fn at_object<'a>(
    profile: &Profile<'_>,
    delay: ObjectDelay<'a>,
    gain: Gain,
) -> Option<Candidate<'a>> {
    let blame = delay.blame().filter(|blame| !blame.lacked_a_core())?;
    // Even shares never end at quite the same moment, and then any thread may come last.
    let may_be_noise =
        delay.culprit().and_then(|last| profile.name_of(last)).is_none() || blame.is_diffuse();
    if (may_be_noise && gain.wall < min_gain_over_noise(profile))
        || had_a_slow_core(
            profile,
            &blame,
            delay.culprit().filter(|_| !delay.is_passed_on()),
            gain.wall,
            0.0,
        )
    {
        return None;
    }
    let loss = delay.loss(&blame, FindingKind::LoadImbalance, gain);
    Some(Candidate::new(loss, move |words| describe_waits(words, &delay, &blame)))
}

/// For threads that were started together, and ran out of work at different times.
fn at_join<'a>(profile: &'a Profile<'a>, imbalance: &PhaseImbalance) -> Option<Candidate<'a>> {
    if imbalance.gain < min_gain(profile) {
        return None;
    }
    let group =
        WaitGroup::new(imbalance.slack, imbalance.charges.clone(), imbalance.difference.clone());
    let blame = Blame::new(profile, &group, None).filter(|blame| !blame.lacked_a_core())?;
    let last = imbalance.last.filter(|_| imbalance.phases == 1);
    if last.is_some()
        && had_a_slow_core(profile, &blame, last, imbalance.gain, SINGLE_PHASE_NOISE_SHARE)
    {
        return None;
    }
    let row = last.and_then(|last| profile.row(last)).filter(|row| row.count == 1);
    let last = last.and_then(|last| profile.name_of(last));
    let loss = blame.loss(profile, FindingKind::LoadImbalance, Gain::of_wall(imbalance.gain));
    let loss = Loss { subject: row.map_or("threads", |row| &row.name).to_owned(), ..loss };
    Some(Candidate::new(loss, move |words| describe_join(words, &blame, last)))
}

/// A thread's running time in the code that is compared, and how slow its cores were.
struct ThreadSpeed<'a> {
    row: &'a ThreadRow,
    running: f64,
    slowness: f64,
}

/// Whether the speed of the `last` thread's cores leaves too little of `gain` to the blamed code.
/// Where several came last, as on a machine with many slow cores, the longest stands for them.
/// Beside one other thread, the share `noise` of its time may be chance.
fn had_a_slow_core(
    profile: &Profile<'_>,
    blame: &Blame<'_>,
    last: Option<ActorId>,
    gain: f64,
    noise: f64,
) -> bool {
    let in_blamed_code = |row: &ThreadRow| -> f64 {
        let here = row
            .accounts
            .iter()
            .filter(|(node, _)| profile.names.probe_at(*node) == blame.top.probe);
        here.map(|(_, account)| account.running).sum()
    };
    // Threads that run different code are compared by all of their work.
    let is_shared = profile.threads.iter().filter(|row| in_blamed_code(row) > 0.0).count() > 1;
    let (mut others, mut longest) = (Vec::<ThreadSpeed<'_>>::new(), 0);
    for row in &profile.threads {
        let Some(slowness) = row.slowness else { continue };
        let running = if is_shared { in_blamed_code(row) } else { row.total.running };
        if others.get(longest).is_some_and(|longest| running > longest.running) {
            longest = others.len();
        }
        others.push(ThreadSpeed { row, running, slowness });
    }
    let first = last.map(ActorId::thread).or(others.get(longest).map(|own| own.row.first));
    let Some(index) = others.iter().position(|own| Some(own.row.first) == first) else {
        return false;
    };
    let own = others.swap_remove(index);
    // The others' means are weighted, so that a thread that only sets the work up hardly counts.
    let (mut weight, mut running, mut slowness, mut most) = (0.0, 0.0, 0.0, 0.0);
    for other in &others {
        weight += other.running;
        running += other.running * other.running;
        slowness += other.running * other.slowness;
        most = other.running.max(most);
    }
    if weight == 0.0 {
        return false;
    }
    let (running, slowness) = (running / weight, slowness / weight);
    // Peers that keep pace with each other show that chance does less.
    let (peers, scatter) = (weight / running, most / running - 1.0);
    let chance = 1.0 + scatter.max(noise / peers.sqrt()).min(noise);
    let slower = (own.slowness / slowness).max(chance);
    let slowed = SLOW_CORE_MARGIN_RATIO * (1.0 - 1.0 / slower);
    let by_core = match last {
        Some(_) => gain * slowed * own.running / (own.running - running),
        None => slowed * own.row.total.running * peers / (peers + 1.0),
    };
    own.running > running && slower > SLOWER_CORE_RATIO && gain - by_core < min_gain(profile)
}

fn describe_waits(words: &Phrases<'_>, delay: &ObjectDelay<'_>, blame: &Blame<'_>) -> Description {
    let (waiting, part, code) =
        (words.waiting(delay), words.blamed_share(blame), words.blamed_share_of_work(blame));
    let (message, remedy) = match words.actor(delay.culprit()) {
        Some(_) if delay.is_passed_on() => (
            format!("{waiting} For {part} of that, the last to finish had spent longer in {code}."),
            EVEN_OUT,
        ),
        Some(last) => (
            format!(
                "{waiting} For {part} of that, {last} came last because it spent longer in {code}."
            ),
            EVEN_OUT,
        ),
        None => (
            format!(
                "{waiting} The last to come varied. For {part} of that, it had spent longer in {code}."
            ),
            CUT_UP,
        ),
    };
    words.blaming(blame, message, remedy)
}

fn describe_join(words: &Phrases<'_>, blame: &Blame<'_>, last: Option<&str>) -> Description {
    let message = format!(
        "Threads that began together were done {} before {}. For {} of that, it had spent longer in {}.",
        figures::time(blame.wait.0),
        last.unwrap_or("the last"),
        words.blamed_share(blame),
        words.blamed_share_of_work(blame)
    );
    words.blaming(blame, message, EVEN_OUT)
}

#[cfg(test)]
mod tests {
    use pdbg_core::record::{
        NodeId,
        ObjectKind::{Barrier, Condvar},
    };

    use pdbg_report::FindingKind::LoadImbalance;
    use pdbg_traces::scenes::{fork_and_join, found, imbalanced, meet, only};
    use pdbg_traces::trace::{MS, Trace};

    #[test]
    fn balanced_work_would_take_the_mean_time() {
        assert_eq!(found(&imbalanced()), only(LoadImbalance, "relax", 1.5));
    }

    #[test]
    fn an_imbalance_from_losing_the_core_is_no_finding() {
        let mut trace = Trace::new(2);
        let barrier = trace.object(Barrier, "step");
        trace.on(0).spends("relax", 50 * MS, 0, 50 * MS);
        trace.on(1).runs("relax", 50 * MS);
        meet(&mut trace, barrier, 2);
        assert_eq!(found(&trace), []);
    }

    #[test]
    fn as_much_work_on_a_slower_core_is_a_note_and_no_finding() {
        let outcome = |code, ticks, speed_test| {
            let mut trace = Trace::new(2);
            let barrier = trace.object(Barrier, "step");
            trace.on(0).runs_at(code, ticks, speed_test);
            trace.on(1).runs_at("relax", 20, 300);
            meet(&mut trace, barrier, 2);
            let notes = trace.report().notes;
            (found(&trace).len(), notes.iter().any(|note| note.message.contains("40% slower")))
        };
        for code in ["relax", "other code"] {
            assert_eq!(outcome(code, 28, 300), (1, false));
            assert_eq!(outcome(code, 28, 420), (0, true));
            assert_eq!(outcome(code, 84, 420), (1, false), "three times the work");
        }
    }

    #[test]
    fn a_small_difference_counts_only_if_it_is_always_the_same_threads() {
        let with_slow = |slow: fn(usize) -> usize| {
            let mut trace = Trace::new(2);
            let barrier = trace.object(Barrier, "step");
            for round in 0..10 {
                trace.on(slow(round)).runs("relax", 50 * MS);
                trace.on(1 - slow(round)).runs("relax", 43 * MS);
                meet(&mut trace, barrier, 2);
            }
            found(&trace)
        };
        assert_eq!(with_slow(|_| 0), only(LoadImbalance, "relax", 1.08));
        assert_eq!(with_slow(|round| round % 2), []);
    }

    #[test]
    fn a_consumer_of_two_producers_is_not_one_of_their_pool() {
        let mut trace = Trace::new(3).on_cores(2);
        let items = trace.object(Condvar, "items");
        for item in 0..100 {
            let length = if item == 0 { 1 } else { 2 };
            let sent = trace.on(item % 2).runs("make", length * 4 * MS).signals(items, false).now();
            trace.on(2).waits(items, sent).runs("store", MS / 10);
        }
        trace.on(2).sleeps("flush", 100 * MS);
        assert_eq!(found(&trace), []);
    }

    #[test]
    fn threads_that_end_unevenly_are_compared_with_each_other() {
        assert_eq!(found(&fork_and_join(0, 50)), only(LoadImbalance, "extra", 1.2));
    }

    #[test]
    fn rounds_that_were_not_traced_count_towards_the_gain() {
        let mut trace = Trace::new(2);
        let barrier = trace.object(Barrier, "step");
        for round in 0..=1_000 {
            trace.on(0).runs("relax", 300_000);
            trace.on(1).runs("relax", 100_000);
            if round % 100 == 0 {
                meet(&mut trace, barrier, 2);
            } else {
                trace.on(1).waits_untraced(barrier, 200_000);
            }
        }
        assert_eq!(found(&trace), only(LoadImbalance, "relax", 1.5));
    }

    #[test]
    fn ticks_that_all_fall_in_the_waits_hide_no_imbalance() {
        let mut trace = Trace::new(2);
        let barrier = trace.object(Barrier, "step");
        for _ in 0..50 {
            trace.on(1).runs("common", 3 * MS);
            trace.on(0).runs("common", 3 * MS).within("extra", |extra| {
                extra.pass(MS / 2, 0, 0).sampled(NodeId(2), 0, [0; 16], false).pass(MS / 2, 0, 0);
            });
            meet(&mut trace, barrier, 2);
        }
        assert_eq!(found(&trace), only(LoadImbalance, "extra", 1.14));
    }
}
