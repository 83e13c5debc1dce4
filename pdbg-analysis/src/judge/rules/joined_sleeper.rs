//! Inappropriate synchronisation: the work is done, and a thread that only sleeps between looks at a
//! flag has to wake before it can be joined.

use super::*;

const WAKE_IT: Remedy = Remedy::new(
    "wake that thread when it is to stop: have it wait with `park_timeout`, `recv_timeout` or a \
     condvar in place of the sleep",
    "nothing needs the sleep to last its whole time",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    candidate(profile).into_iter().collect_vec()
}

fn candidate<'a>(profile: &'a Profile<'a>) -> Option<Candidate<'a>> {
    let account = &profile.capacity;
    let is_sleepers =
        |sleep: &&Sleep| sleep.piece.is_timed_sleep() && !account.is_a_workers(&sleep.piece);
    let sleeps = account.sleeps.iter().filter(is_sleepers).map(|sleep| &sleep.piece).collect_vec();
    let (joins, slept) = (profile.dormant_joins, time_of(&sleeps));
    let waited = joins.idle.min(slept).min(profile.wall());
    let wakes = sleeps.iter().map(|piece| piece.weight.wakes as f64).sum::<f64>();
    let looks = sleeps.iter().map(|piece| piece.weight.samples as f64).sum::<f64>();
    // One that wakes and sleeps on while it is joined has a task of its own. Its start counts as a wake.
    if is_most(wakes, looks) || wakes * waited > 2.0 * joins.count as f64 * slept {
        return None;
    }
    // In a program that does nothing else, the sleeping is what it is for.
    if waited < min_gain_over_noise(profile) || account.busy() < NEGLIGIBLE_SHARE * profile.wall() {
        return None;
    }
    let site = ChargedCode::of_all(profile, &sleeps);
    let loss = site.loss(profile, FindingKind::InappropriateSync, "sleep", Gain::of_wall(waited));
    Some(Candidate::new(Loss { confidence: Confidence::Suspected, ..loss }, move |words| {
        let message = format!(
            "For {}, nothing ran but a join waited for a thread that did little but sleep, in {}.",
            duration(waited),
            words.culprit(site.code.as_ref(), site.probe),
        );
        Description { message, remedy: WAKE_IT }
    }))
}

#[cfg(test)]
mod tests {
    use pdbg_core::record::ObjectKind::Join;

    use pdbg_report::{Finding, FindingKind};
    use pdbg_traces::trace::Trace;

    /// Main works for so many ticks of 4 ms, and then joins a thread that sleeps for 400 ms.
    /// It runs for the time `ran` in each 10 ms of that.
    fn findings(ticks: u64, ran: u64) -> Vec<Finding> {
        let mut trace = Trace::new(1).on_cores(2);
        let (join, watcher) = (trace.object(Join, "watcher"), trace.on(0).spawns());
        let woke =
            trace.on(watcher).blocks_on("t::watch:7", "clock_nanosleep", None, 400, ran).now();
        trace.on(watcher).signals(join, true).ends();
        trace.on(0).computes("t::main:1 t::work:3", ticks).waits(join, woke);
        trace.report().findings
    }

    #[test]
    fn a_join_that_outlasts_the_work_is_put_down_to_the_sleep() {
        let [found] = &findings(25, 0)[..] else { panic!() };
        assert_eq!((found.kind, found.line), (FindingKind::InappropriateSync, 7));
        assert_eq!(found.speedup.map(f64::round), Some(4.0));
        // The sleep ends with the work, is all that the program does, or is one of many.
        assert_eq!([findings(99, 0), findings(1, 0), findings(25, 10_000)], [[], [], []]);
    }
}
