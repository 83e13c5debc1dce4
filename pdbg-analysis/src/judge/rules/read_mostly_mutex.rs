//! Inappropriate synchronisation: a mutex whose guard is hardly ever dereferenced mutably.

use super::*;

/// Parts of the names of types that are changed through a shared reference, as a channel's receiver is.
const INTERIOR_MUTABILITY: [&str; 8] =
    ["Receiver", "Sender", "Cell<", "Connection", "fs::File", "Stream", "Socket", "io::"];

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    profile
        .sync_objects
        .iter()
        .filter(|lock| is_read_mostly(lock))
        .filter_map(|lock| candidate(profile, lock))
        .collect_vec()
}

fn is_read_mostly(lock: &SyncObject) -> bool {
    let Some(LockContent { name, layout }) = &lock.content else { return false };
    let (blocking, by_readers) =
        (lock.all.account.totals.blocking, lock.time(SyncTime::BehindReadOnlyHolds));
    let is_ever_changed = lock.count(SyncCount::MutatingHolds) > 0 || by_readers < blocking;
    // Such a lock may be there to keep something else to one thread at a time.
    let is_token = layout.plain_size().is_some_and(|size| size <= MAX_COPYABLE_BYTES)
        && !name.contains('&')
        && !is_ever_changed;
    lock.info.kind == ObjectKind::Mutex
        && (lock.count(SyncCount::MutatingHolds) as f64)
            < NEGLIGIBLE_SHARE * lock.count(SyncCount::Holds) as f64
        && by_readers.as_f64() > DOMINANT_SHARE * blocking.as_f64()
        && !INTERIOR_MUTABILITY.iter().any(|part| name.contains(part))
        && layout.plain_size() != Some(0)
        && !is_token
        && !lock.has_condvar
        && !is_locked_counter(lock)
}

fn candidate<'a>(profile: &'a Profile<'a>, lock: &'a SyncObject) -> Option<Candidate<'a>> {
    let delay = delay_at_lock(profile, lock.id)?;
    let blame = delay.blame().filter(|blame| !blame.was_asleep())?;
    let mut loss = blame.loss(profile, FindingKind::InappropriateSync, lock_gain(profile, &delay));
    loss.line = SourcePosition::of_object(&lock.info);
    loss.gain.wall *= lock.time(SyncTime::BehindReadOnlyHolds).as_f64()
        / lock.all.account.totals.blocking.as_f64();
    // Most of what a lock with brief holds costs is in the caches, and not in its waits.
    if has_brief_holds(lock) {
        loss.gain = loss.gain.estimated();
    }
    Some(Candidate::new(loss, move |words| describe(words, lock, &delay, &blame)))
}

fn describe(
    words: &Phrases<'_>,
    lock: &SyncObject,
    delay: &ObjectDelay<'_>,
    blame: &Blame<'_>,
) -> Description {
    let remedy = if has_brief_holds(lock) {
        Remedy::new(
            "give each thread its own copy or `Arc` of the data, since an RwLock gains little \
             on holds this brief",
            "a thread may go on with old data after a write, and those holds change nothing, \
             even through `&self` as with a `Cell` or a connection",
        )
    } else {
        Remedy::new(
            "make it an RwLock, and take read() where the guard is only read",
            "those holds change nothing through `&self` either, as with a `Cell`, an atomic, a \
             file or a connection, and keep nothing else to one thread at a time",
        )
    };
    let changed = match (lock.count(SyncCount::MutatingHolds), lock.count(SyncCount::Holds)) {
        (changed, held) if changed * 100 < held => "under 1%".to_owned(),
        (changed, held) => format!("only {}", figures::share(changed, held)),
    };
    let message = format!(
        "{} Its guard was dereferenced mutably in {changed} of the holds, so the rest look like readers. For {} of the waiting, it was held in {}.",
        words.waiting(delay),
        words.blamed_share(blame),
        words.blamed_code(blame)
    );
    // The edit is to the lock, so the code under it needs no name.
    Description { remedy, ..words.blaming(blame, message, Remedy::ADD_A_PROBE) }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::Receiver;

    use super::*;
    use pdbg_report::FindingKind::{InappropriateSync, LockContention};
    use pdbg_traces::scenes::{found, kinds, only, take_turns};
    use pdbg_traces::trace::{MS, Trace};

    /// Of 1,000 holds, some `changed` the content. The rest caused so many of 100 ms of waiting.
    fn holds<T>(changed: u64, by_readers: u64) -> Trace {
        take_turns::<T>(
            &[(SyncCount::Holds, 1_000), (SyncCount::MutatingHolds, changed)],
            &[(SyncTime::Holds, 200 * MS), (SyncTime::BehindReadOnlyHolds, by_readers * MS)],
        )
    }

    #[test]
    fn the_gain_is_the_readers_share_of_the_contention() {
        assert_eq!(found(&holds::<Vec<u8>>(0, 100)), only(InappropriateSync, "work", 2.0));
        assert_eq!(found(&holds::<u64>(10, 80)), only(InappropriateSync, "work", 1.67));
    }

    #[test]
    fn writers_that_are_common_or_slow_are_contention() {
        assert_eq!(kinds(&holds::<Vec<u8>>(300, 80)), [LockContention]);
        assert_eq!(kinds(&holds::<Vec<u8>>(10, 20)), [LockContention]);
    }

    #[test]
    fn a_struct_may_hide_a_cell_so_both_edits_have_a_condition() {
        struct Journal(#[expect(dead_code)] std::cell::RefCell<Vec<u8>>);
        for holding in [200 * MS, 1_000] {
            let spent = [(SyncTime::Holds, holding), (SyncTime::BehindReadOnlyHolds, 100 * MS)];
            let mut report = take_turns::<Journal>(&[(SyncCount::Holds, 1_000)], &spent).report();
            let remedy = report.findings.remove(0).remedy;
            let (edit, condition) = remedy.split_once(", but only if ").unwrap();
            assert_eq!(edit.starts_with("make it an RwLock"), holding > MS);
            assert!(condition.contains("through `&self`"), "{remedy}");
        }
    }

    #[test]
    fn content_that_needs_no_mutable_reference_says_nothing() {
        assert_eq!(kinds(&holds::<Receiver<u8>>(0, 100)), [LockContention]);
        assert_eq!(kinds(&holds::<()>(0, 100)), [LockContention]);
        assert_eq!(kinds(&holds::<u64>(0, 100)), [LockContention]);
    }
}
