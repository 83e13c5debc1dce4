//! Inappropriate synchronisation: a lock around a single counter or flag.

use super::*;

const REMEDY: Remedy = Remedy::new(
    "make it an atomic, or for a total that is read at the end, add a local count once for each \
     thread",
    "each hold is one load, store or read-modify-write, and the lock guards or orders nothing \
     else",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    profile.sync_objects.iter().filter_map(|lock| candidate(profile, lock)).collect_vec()
}

fn candidate<'a>(profile: &'a Profile<'a>, lock: &'a SyncObject) -> Option<Candidate<'a>> {
    let locking = |used: &SyncUse| used.account.entries as f64 * profile.uncontended_lock_ns();
    let cost = |used: &SyncUse| locking(used) + used.account.wait.as_f64();
    if !is_locked_counter(lock) || cost(&lock.all) < min_gain(profile) {
        return None;
    }
    // What an atomic costs when threads contend for it is not known.
    let mut gain = own_time_gain(profile, &lock.by_node(&locking)).estimated();
    if let Some(delay) = delay_at_lock(profile, lock.id) {
        let Gain { wall, running, .. } = lock_gain(profile, &delay);
        (gain.wall, gain.running) = (gain.wall + wall, gain.running + running);
    }
    let (node, content) = (lock.top_node(&cost)?, lock.content.as_ref()?);
    let loss = loss_in_use(profile, lock, FindingKind::InappropriateSync, node, gain);
    let loss = Loss { line: SourcePosition::of_object(&lock.info), ..loss };
    Some(Candidate::new(loss, move |words| describe(words, lock, node, content)))
}

fn describe(
    words: &Phrases<'_>,
    lock: &SyncObject,
    node: NodeId,
    content: &LockContent,
) -> Description {
    let message = format!(
        "Threads took {} {} times, most of them in {}, and waited {} for it. It guards only a `{}`, and a hold lasts about {}.",
        words.object(&lock.info),
        figures::count(lock.operations()),
        words.code_at(node),
        figures::time(lock.all.account.wait.0),
        content.name,
        duration(lock.mean_hold()),
    );
    Description { message, remedy: REMEDY }
}

#[cfg(test)]
mod tests {
    use pdbg_core::record::{SyncCount, SyncTime};

    use pdbg_report::FindingKind::InappropriateSync;
    use pdbg_report::FindingKind::{self, LockContention};
    use pdbg_traces::scenes::{kinds, take_turns};

    fn with_holds_of<T>(nanos: u64) -> Vec<FindingKind> {
        let times = [(SyncCount::Holds, 1_000), (SyncCount::MutatingHolds, 1_000)];
        kinds(&take_turns::<T>(&times, &[(SyncTime::Holds, 1_000 * nanos)]))
    }

    #[test]
    fn a_word_that_is_held_briefly_wants_an_atomic() {
        assert_eq!(with_holds_of::<u64>(50), [InappropriateSync]);
        assert_eq!(with_holds_of::<bool>(50), [InappropriateSync]);
    }

    #[test]
    fn work_under_the_lock_is_contention_whatever_it_guards() {
        assert_eq!(with_holds_of::<u64>(2_000), [LockContention]);
    }

    #[test]
    fn no_atomic_stands_for_more_than_a_word_or_for_nothing() {
        assert_eq!(with_holds_of::<[u64; 2]>(50), [LockContention]);
        assert_eq!(with_holds_of::<Box<u64>>(50), [LockContention]);
        assert_eq!(with_holds_of::<()>(50), [LockContention]);
    }
}
