//! A serial section: one thread works while no other does, in a program that is parallel elsewhere.

use super::*;

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    for delay in object_delays(profile, DelayKind::SerialBarrier) {
        candidates.extend(while_others_wait(delay, delay.replayed()));
    }
    for delay in object_delays(profile, DelayKind::SerialPool) {
        // The replay has halved the work, and it can be spread further.
        let wall = delay.replayed().wall * 2.0 * (1.0 - 1.0 / delay.parallelism());
        candidates.extend(while_others_wait(delay, Gain { wall, ..delay.replayed() }));
    }
    candidates.extend(with_no_others(profile));
    candidates
}

fn while_others_wait<'a>(delay: ObjectDelay<'a>, gain: Gain) -> Option<Candidate<'a>> {
    let blame = delay.blame().filter(|blame| !blame.lacked_a_core())?;
    let loss = delay.loss(&blame, FindingKind::SerialSection, gain);
    Some(Candidate::new(loss, move |words| describe_waits(words, &delay, &blame)))
}

/// For what one thread computed while the others had ended, or had yet to start.
fn with_no_others<'a>(profile: &'a Profile<'a>) -> Option<Candidate<'a>> {
    let serial = serial_work(&profile.phases.alone);
    let workers = (profile.workers as f64).max(2.0).min(profile.cores());
    let gain = Gain::of_wall(serial.wait.as_f64() * (1.0 - 1.0 / workers));
    if gain.wall < min_gain(profile) || !is_parallel_somewhere(profile) {
        return None;
    }
    let (blame, thread) = (Blame::new(profile, &serial, None)?, &profile.threads.first()?.name);
    // Freeing need not be done at all, so more of it can go than other threads could take over.
    let freed = blame.top.ns as f64;
    let gain = if frees(&blame) { Gain { running: freed, ..Gain::of_wall(freed) } } else { gain };
    let loss =
        Loss { subject: thread.clone(), ..blame.loss(profile, FindingKind::SerialSection, gain) };
    Some(Candidate::new(loss, move |words| describe_alone(words, thread, &blame)))
}

fn describe_waits(words: &Phrases<'_>, delay: &ObjectDelay<'_>, blame: &Blame<'_>) -> Description {
    let (waiting, part, code) =
        (words.waiting(delay), words.blamed_share(blame), words.blamed_code(blame));
    let thread = words.actor(delay.culprit()).unwrap_or("one thread");
    words.blaming(
        blame,
        format!("{waiting} For {part} of that, {thread} worked alone in {code}."),
        remedy(blame),
    )
}

fn describe_alone(words: &Phrases<'_>, thread: &str, blame: &Blame<'_>) -> Description {
    let (length, part, code) =
        (figures::time(blame.wait.0), words.blamed_share(blame), words.blamed_code(blame));
    let message = format!(
        "{thread} computed for {length} while no other thread worked. For {part} of that, it was in {code}."
    );
    words.blaming(blame, message, remedy(blame))
}

/// Whether the blamed line drops a value.
fn frees(blame: &Blame<'_>) -> bool {
    let called = blame.code.as_ref().and_then(|code| code.stack.get(1));
    called.is_some_and(|it| it.name.starts_with("core::") && it.name.contains("::drop"))
}

fn remedy(blame: &Blame<'_>) -> Remedy {
    const SKIP_DROP: Remedy = Remedy::new(
        "skip that drop with `mem::forget` if the program is about to exit, or else hand the value to \
         another thread to drop",
        "its destructors do nothing but free memory",
    );
    if frees(blame) { SKIP_DROP } else { SPREAD_WORK }
}

#[cfg(test)]
mod tests {
    use pdbg_core::record::ObjectKind::{Barrier, Condvar};
    use pdbg_core::record::WaitOutcome;

    use pdbg_report::FindingKind::SerialSection;
    use pdbg_traces::scenes::{fork_and_join, found, meet, only};
    use pdbg_traces::trace::{MS, Trace};

    #[test]
    fn work_before_the_threads_start_is_a_serial_section() {
        assert_eq!(found(&fork_and_join(100, 0)), only(SerialSection, "load", 1.33));
    }

    #[test]
    fn a_sequential_program_has_no_serial_section() {
        let mut trace = Trace::new(1);
        trace.on(0).runs("all", 100 * MS);
        assert_eq!(found(&trace.on_cores(8)), []);
    }

    #[test]
    fn work_between_two_barriers_that_only_one_does_is_a_serial_section() {
        let mut trace = Trace::new(2);
        let barrier = trace.object(Barrier, "step");
        for _ in 0..10 {
            (0..2).for_each(|thread| _ = trace.on(thread).runs("relax", 30 * MS));
            meet(&mut trace, barrier, 2);
            trace.on(0).runs("reduce", 20 * MS);
            meet(&mut trace, barrier, 2);
        }
        assert_eq!(found(&trace), only(SerialSection, "reduce", 1.25));
    }

    #[test]
    fn work_after_a_pool_has_gone_idle_for_good_is_a_serial_section() {
        let mut trace = Trace::new(2);
        let jobs = trace.object(Condvar, "jobs");
        trace.on(0).runs("map", 100 * MS).runs("sort", 100 * MS);
        trace.on(1).runs("map", 100 * MS).waits_with(jobs, 200 * MS, WaitOutcome::Unfinished);
        assert_eq!(found(&trace), only(SerialSection, "sort", 1.33));
    }
}
