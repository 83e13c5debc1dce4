//! Which kinds of measurement this run has, and the reason for each that it lacks.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::record::{InstructionSet, Unavailable};

const PORTABLE: Option<Unavailable> =
    if cfg!(linux_backend) { None } else { Some(Unavailable::Portable) };

static WHY_NO_SAMPLES: OnceLock<Unavailable> = OnceLock::new();
/// The host's calls of `pthread_create` and the others reach our overrides. Set once, before
/// `main`.
static OVERRIDES_WORK: AtomicBool = AtomicBool::new(false);
/// A private futex call has reached our override of `syscall`.
static HAS_SEEN_FUTEX: AtomicBool = AtomicBool::new(false);

pub(crate) fn why_no_preemption() -> Option<Unavailable> {
    PORTABLE
}

pub(crate) fn why_no_samples() -> Option<Unavailable> {
    PORTABLE.or(WHY_NO_SAMPLES.get().copied())
}

pub(crate) fn why_no_stalls() -> Option<Unavailable> {
    (InstructionSet::NATIVE != InstructionSet::X86_64).then_some(Unavailable::NoDecoder)
}

/// Whether the host's calls that set a signal's action or a mask reach our overrides.
pub(crate) fn are_signals_overridden() -> bool {
    cfg!(libc_overrides) && why_no_thread_starts().is_none()
}

pub(crate) fn why_no_thread_starts() -> Option<Unavailable> {
    PORTABLE.or((!OVERRIDES_WORK.load(Relaxed)).then_some(Unavailable::NoOverrides))
}

pub(crate) fn why_no_hidden_waits() -> Option<Unavailable> {
    if !cfg!(intercepts) {
        return why_no_thread_starts().or(Some(Unavailable::Architecture));
    }
    // std's calls do not reach an override in a library that was loaded later. This one tests that.
    std::hint::black_box(&std::sync::Condvar::new()).notify_one();
    why_no_thread_starts().or((!HAS_SEEN_FUTEX.load(Relaxed)).then_some(Unavailable::NoOverrides))
}

pub(crate) fn note_no_samples(why: Unavailable) {
    let _ = WHY_NO_SAMPLES.set(why);
}

pub(crate) fn note_overrides_work() {
    OVERRIDES_WORK.store(true, Relaxed);
}

#[inline(always)]
pub(crate) fn note_futex() {
    if !HAS_SEEN_FUTEX.load(Relaxed) {
        HAS_SEEN_FUTEX.store(true, Relaxed);
    }
}
