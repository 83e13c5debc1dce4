//! Inappropriate synchronisation: a broadcast whose woken threads wait again.

use super::*;
use crate::judge::evidence::gaps::futile_wakes;
use crate::profile::object_waits::ObjectWaits;

const REMEDY: Remedy = Remedy::new(
    "wake only a thread that can go on: use notify_one(), with a condvar for each thing that is \
     waited for",
    "each such change lets just one waiter go on, and any of them will do, which is not so at a \
     shutdown",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let condvars = profile.sync_objects.iter().filter(|condvar| wakes_a_herd(condvar));
    let wrapped = condvars.filter_map(|condvar| candidate(profile, condvar));
    wrapped.chain(profile.object_waits.iter().filter_map(|it| hidden(profile, it))).collect_vec()
}

/// At std's own condvar there are no counts, so the traced waits stand for all, and samples give the cost.
fn hidden<'a>(profile: &'a Profile<'a>, waits: &ObjectWaits) -> Option<Candidate<'a>> {
    let (condvar, traced) = (profile.catalog().object(waits.object), &waits.participants);
    let futile = traced.in_herd as f64 / traced.waits.max(1) as f64;
    if (condvar.kind, condvar.primitive) != (ObjectKind::Hidden, "condvar")
        || traced.in_herd < MIN_STAGE_WAITS
        || futile < MIN_FUTILE_WAKE_SHARE
    {
        return None;
    }
    let wakes = |piece: &TimePiece| {
        piece.coordinates(Mechanism::Wake) || piece.coordinates(Mechanism::Lock)
    };
    // `notify_all` ends in a tail call, and so has no frame to be known by.
    let broadcasts = pieces_where(profile, &|piece| {
        let waits = |id| profile.names.stacks.callee(id, &|it| it.name.contains("wait")).is_some();
        piece.coordinates(Mechanism::Wake) && piece.stack.is_some_and(|id| !waits(id))
    });
    let site = Some(ChargedCode::of_all(profile, &broadcasts)).filter(|it| it.code.is_some())?;
    let removed = |piece: &TimePiece| if wakes(piece) { futile * piece.time } else { 0.0 };
    let gain = overhead_gain(profile, &removed, 0.0);
    let loss = site.loss(profile, FindingKind::InappropriateSync, &condvar.name, gain);
    Some(Candidate::new(Loss { mechanism: Some(Mechanism::Wake), ..loss }, move |words| {
        let message = format!(
            "Of the threads that notify_all() woke at {1}, {2:.0}% only waited again. It was called in {0}.",
            words.culprit(site.code.as_ref(), site.probe),
            words.object(condvar),
            100.0 * futile,
        );
        Description { message, remedy: REMEDY }
    }))
}

fn candidate<'a>(profile: &Profile<'_>, condvar: &'a SyncObject) -> Option<Candidate<'a>> {
    let in_vain = futile_wakes(&condvar.all.stats);
    let futile = in_vain.count as f64 / condvar.count(SyncCount::Wakes) as f64;
    let callers = own_time_gain(
        profile,
        &condvar.by_node(&|used| used.stats[SyncTime::Broadcasts].as_f64() * futile),
    );
    let (waking, path) = (in_vain.cost.as_f64(), &profile.critical_path);
    // The herd takes cores, and the lock, from the thread that had something to do.
    let delayed = profile.on_path(no_probe::WAKE_UP)
        + path.sum().preempted
        + path.get(ChargedTo::Unexplained);
    let gain = Gain { wall: callers.wall + waking.min(futile * delayed), ..callers.estimated() };
    let node = condvar.top_node(&|used| used.stats[SyncCount::Broadcasts] as f64)?;
    let loss = loss_in_use(profile, condvar, FindingKind::InappropriateSync, node, gain);
    Some(Candidate::new(loss, move |words| {
        describe(words, condvar, node, waking + callers.running)
    }))
}

fn describe(words: &Phrases<'_>, condvar: &SyncObject, node: NodeId, cpu: f64) -> Description {
    let message = format!(
        "{} called notify_all() on {}. {} such calls woke threads {} times, and {} of those only waited again, which took about {} of CPU time.",
        words.code_at(node),
        words.object(&condvar.info),
        figures::count(condvar.count(SyncCount::Broadcasts)),
        figures::count(condvar.count(SyncCount::Wakes)),
        figures::share(futile_wakes(&condvar.all.stats).count, condvar.count(SyncCount::Wakes)),
        duration(cpu),
    );
    Description { message, remedy: REMEDY }
}

#[cfg(test)]
mod tests {
    use pdbg_core::record::GapKind::RewaitHoldingLock;
    use pdbg_core::record::ObjectKind::Condvar;

    use super::*;
    use pdbg_report::FindingKind::InappropriateSync;
    use pdbg_traces::scenes::losses;
    use pdbg_traces::trace::{MS, Trace};

    fn broadcasts(woken: u64, in_vain: u64) -> Trace {
        among_wakes(1_000, woken, in_vain)
    }

    /// A thread broadcasts to eight others in 100 ms, for 30 of which it lacks a core.
    fn among_wakes(broadcasts: u64, woken: u64, in_vain: u64) -> Trace {
        let mut trace = Trace::new(9).on_cores(2);
        let jobs = trace.object(Condvar, "jobs");
        let (times, spent) =
            ([(SyncCount::Broadcasts, broadcasts)], [(SyncTime::Broadcasts, 8 * MS)]);
        trace.on(0).within("submit", |submit| {
            submit.pass(70 * MS, 0, 30 * MS).uses(jobs, 1_000, &times, &spent).read(false, true);
        });
        (2..9).for_each(|thread| _ = trace.on(thread).uses(jobs, 1, &[], &[]));
        trace.on(1).uses(jobs, woken, &[(SyncCount::Wakes, woken)], &[]).has_gaps(
            jobs,
            RewaitHoldingLock,
            in_vain,
            3_000,
            in_vain * 10_000,
        );
        trace
    }

    #[test]
    fn the_gain_is_the_callers_time_and_what_the_herd_held_it_up_by() {
        // 6 ms of calls, 3 ms of relief, and three quarters of the 30 ms with no core.
        assert_eq!(
            losses(&broadcasts(4_000, 3_000)),
            [(InappropriateSync, "t::submit".into(), 32)]
        );
    }

    #[test]
    fn a_broadcast_is_right_for_threads_that_all_go_on() {
        assert_eq!(losses(&broadcasts(8_000, 3_000)), []);
    }

    #[test]
    fn one_broadcast_at_the_end_did_not_make_the_wakes_before_it() {
        assert_eq!(losses(&among_wakes(1, 4_000, 3_000)), []);
    }

    #[test]
    fn one_waiter_is_no_herd() {
        assert_eq!(losses(&broadcasts(1_000, 1_000)), []);
    }
}
