//! Tells from a wrapped object's statistics what it is used as.

use pdbg_core::record::{NodeId, SyncCount};
use pdbg_report::{Confidence, FindingKind, ObjectKind};

use crate::judge::evidence::gaps::futile_wakes;
use crate::judge::loss::{Gain, Loss, SourcePosition};
use crate::profile::Profile;
use crate::profile::sync_objects::SyncObject;
use crate::thresholds::*;

/// Whether no work in its holds could leave the lock.
pub fn has_brief_holds(lock: &SyncObject) -> bool {
    lock.count(SyncCount::Holds) > 0 && lock.mean_hold() <= MAX_BRIEF_HOLD_NS
}

/// Whether it stands for locks that each belong to one thread, though another may set them up and
/// read them at the end.
pub fn is_thread_private(lock: &SyncObject) -> bool {
    let never_met = lock.all.account.totals.waits + lock.count(SyncCount::FailedTryLocks) == 0;
    let stays = lock.count(SyncCount::SameHolder) >= MIN_SAME_THREAD_HOLDS
        && lock.count(SyncCount::OtherHolder)
            <= MAX_HANDOVERS_PER_THREAD * (lock.threads.max(1) - 1);
    never_met && (lock.threads == 1 || stays)
}

/// Whether threads share it, and an atomic could do all that is done under it.
pub fn is_locked_counter(lock: &SyncObject) -> bool {
    let size = lock.content.as_ref().and_then(|content| content.layout.plain_size());
    // Readers that never wait only write the lock's word, which is true sharing.
    let is_exclusive = lock.info.kind == ObjectKind::Mutex
        || lock.all.account.totals.waits as f64 > MIN_WRITER_WAIT_SHARE * lock.operations() as f64;
    is_exclusive
        && matches!(size, Some(1..=MAX_ATOMIC_BYTES))
        && has_brief_holds(lock)
        && !lock.has_condvar
        && !is_thread_private(lock)
}

/// Whether it is a condvar whose broadcasts wake many threads that only wait again.
pub fn wakes_a_herd(condvar: &SyncObject) -> bool {
    let [broadcasts, woken] =
        [SyncCount::Broadcasts, SyncCount::Wakes].map(|what| condvar.count(what) as f64);
    let in_vain = futile_wakes(&condvar.all.stats).count as f64;
    // Each broadcast wakes a thread once. Any other wake was by `notify_one`.
    is_most(broadcasts * condvar.threads as f64, woken)
        && woken >= MIN_HERD_WAKES * broadcasts
        && in_vain >= MIN_FUTILE_WAKE_SHARE * woken
}

/// The line of the call whose statistics were noted at `node`.
pub fn line_of_use(object: &SyncObject, node: NodeId) -> SourcePosition {
    let line = object.nodes.get(&node).and_then(|used| used.stats.line);
    line.map(|(file, number)| SourcePosition::new(file, number)).unwrap_or_default()
}

/// A loss in the use at `node`. The line to change is that call's, or else the object's.
#[inline(never)]
pub fn loss_in_use(
    profile: &Profile<'_>,
    object: &SyncObject,
    kind: FindingKind,
    node: NodeId,
    gain: Gain,
) -> Loss {
    Loss {
        kind,
        probe: profile.names.probe_at(node).to_owned(),
        line: line_of_use(object, node).or(SourcePosition::of_object(&object.info)),
        subject: object.info.name.clone(),
        gain,
        confidence: Confidence::Measured,
        mechanism: profile.mechanism_of(object.id),
    }
}
