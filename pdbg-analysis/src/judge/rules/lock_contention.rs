//! Lock contention: threads waited for a lock, because of what ran under it.

use pdbg_report::paths;

use super::*;
use crate::catalog::hidden_waits::is_output_stream;
use crate::judge::evidence::lock_gain::has_brief_waits;

const HOLD_OR_LOCK_LESS: Remedy = Remedy::new(
    "move that work out of the lock, split the lock into shards by key, or take it less often by \
     gathering updates in a local",
    "that work may overlap with other holds, the shards need not change together, and no thread \
     needs to see each update at once",
);
const NO_SHARED_FILE: Remedy = Remedy::new(
    "use that file with no lock, at offsets (`read_at`, `write_at`), or give each thread its own handle",
    "the threads' reads and writes may overlap in any order",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    object_delays(profile, DelayKind::Lock)
        .into_iter()
        .filter_map(|delay| candidate(profile, delay))
        .collect_vec()
}

fn candidate<'a>(profile: &'a Profile<'a>, delay: ObjectDelay<'a>) -> Option<Candidate<'a>> {
    let lock = profile.sync_objects.iter().find(|lock| lock.id == delay.waits.object);
    // Threads that a condvar has woken queue for its lock, though what they lack is a core.
    if lock.is_some_and(|lock| lock.has_condvar) && is_most(delay.without_core(), delay.wait()) {
        return None;
    }
    let gain = lock_gain(profile, &delay);
    let blame = delay
        .blame()
        .filter(|blame| !blame.is_diffuse() || gain.wall >= min_gain_over_noise(profile))?;
    let waits_are_brief = has_brief_waits(profile, delay.object);
    let holds_are_brief = lock.is_some_and(has_brief_holds);
    let mut loss = delay.loss(&blame, FindingKind::LockContention, gain);
    // The loss and its cause were seen, and only the gain is an estimate.
    if delay.waits.replayed.is_some() && waits_are_brief {
        loss.confidence = Confidence::Measured;
    }
    Some(Candidate::new(loss, move |words| {
        describe(words, &delay, &blame, waits_are_brief, holds_are_brief)
    }))
}

/// Whether the blamed function moves a file's cursor, which is then what the lock is for.
fn seeks(profile: &Profile<'_>, blame: &Blame<'_>) -> bool {
    let seeks = pieces_where(profile, &|piece| piece.sampled.call() == Some("lseek"));
    let seeker = ChargedCode::of_all(profile, &seeks).code;
    seeker.zip(blame.code.as_ref()).is_some_and(|(seeker, held)| seeker.function == held.function)
}

fn describe(
    words: &Phrases<'_>,
    delay: &ObjectDelay<'_>,
    blame: &Blame<'_>,
    waits_are_brief: bool,
    holds_are_brief: bool,
) -> Description {
    let (waiting, code) = (words.waiting(delay), words.blamed_code(blame));
    let message = if waits_are_brief && blame.is_diffuse() {
        format!("{waiting} They fight over it for moments at a time, in {code}.")
    } else {
        let held = words
            .actor(delay.culprit())
            .map_or("it was held".to_owned(), |name| format!("{name} held it"));
        format!("{waiting} For {} of that, {held} in {code}.", words.blamed_share(blame))
    };
    let remedy = match paths::dependency(&delay.object.file) {
        Some(dependency) if waits_are_brief => Some(Remedy::use_less(dependency)),
        _ if is_output_stream(delay.object.primitive) => Some(BUFFER_OUTPUT),
        _ if seeks(words.0, blame) => Some(NO_SHARED_FILE),
        _ if holds_are_brief || blame.is_diffuse() => Some(LOCK_LESS),
        _ => waits_are_brief.then_some(HOLD_OR_LOCK_LESS),
    };
    let query = words.0.role_at(delay.waits.object).and_then(|role| role.query);
    let remedy = query.map(|query| words.avoid(query)).or(remedy);
    words.blaming_holder(blame, message, remedy)
}

#[cfg(test)]
mod tests {
    use pdbg_core::record::ObjectKind::{Barrier, Mutex};

    use pdbg_report::FindingKind::LockContention;
    use pdbg_traces::scenes::{found, meet, only};
    use pdbg_traces::trace::{MS, Trace};

    #[test]
    fn a_lock_that_makes_a_thread_late_at_a_barrier_is_one_finding() {
        let mut trace = Trace::new(2);
        let (lock, barrier) = (trace.object(Mutex, "journal"), trace.object(Barrier, "step"));
        for round in 0..10 {
            let (first, second) = (round % 2, 1 - round % 2);
            let released = trace
                .on(first)
                .runs("outside", 20 * MS)
                .holds(lock, |held| _ = held.runs("append", 40 * MS))
                .now();
            trace.on(second).runs("outside", 20 * MS).waits(lock, released).runs("append", 40 * MS);
            meet(&mut trace, barrier, 2);
        }
        assert_eq!(found(&trace), only(LockContention, "append", 1.67));
    }

    #[test]
    fn a_lock_whose_waiter_has_time_to_spare_is_no_finding() {
        let mut trace = Trace::new(2);
        let lock = trace.object(Mutex, "journal");
        trace.on(0).holds(lock, |held| _ = held.runs("append", 40 * MS)).runs("rest", 60 * MS);
        trace.on(1).waits(lock, 40 * MS).runs("other", 10 * MS);
        assert_eq!(found(&trace), []);
    }

    #[test]
    fn workers_that_share_a_queue_would_share_its_work() {
        let mut trace = Trace::new(2);
        let lock = trace.object(Mutex, "jobs");
        trace
            .on(0)
            .within("work", |work| _ = work.holds(lock, |held| _ = held.runs("job", 100 * MS)));
        trace.on(1).within("work", |work| _ = work.waits(lock, 100 * MS));
        assert_eq!(found(&trace), only(LockContention, "job", 2.0));
    }
}
