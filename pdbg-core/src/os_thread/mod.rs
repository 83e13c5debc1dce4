//! What the Linux back end attaches to each of the host's threads: spare stacks, a timer, and a
//! signal mask. It also identifies or copies a thread's call stack.

#[cfg(intercepts)]
pub(crate) mod call_stacks;
mod handle;
pub(crate) mod launch;
pub(crate) mod sample_mask;
pub(crate) mod signal_stack;
pub(crate) mod spare_stacks;
pub(crate) mod stack_copy;
pub(crate) mod timer;

pub(crate) use self::handle::{OsThread, thread_name};
use self::spare_stacks::{RECORDER_STACK_BYTES, in_use_above, on_side_stack};
pub(crate) use self::stack_copy::StackCopy;
use crate::os::stack_switch::{self, WorkKind, stack_pointer};
use crate::record::ObjectInstance;

/// Prepares the calling thread, which the process began with.
pub(crate) fn prepare_main() {
    spare_stacks::note_bounds_of_main();
    signal_stack::provide();
}

/// Stands for a thread in `pthread_join`, and in the signal at its end.
pub(crate) fn join_instance(thread: libc::pthread_t) -> ObjectInstance {
    ObjectInstance((thread as usize >> 3) as u32)
}

/// What a thread that joins the calling one waits at, where joins are seen.
pub(crate) fn joined_as() -> Option<ObjectInstance> {
    // SAFETY: `pthread_self` has no preconditions.
    cfg!(intercepts).then(|| join_instance(unsafe { libc::pthread_self() }))
}

/// Runs a slow path of the recorder, which does not unwind, on a stack with enough room. Returns
/// `None` if an abort abandoned it.
#[inline]
pub(crate) fn with_stack_room<R>(work: impl FnOnce() -> R) -> Option<R> {
    let here = stack_pointer();
    // A signal would begin again at the top of an alternate stack that the thread had left.
    let has_room = in_use_above(here, RECORDER_STACK_BYTES).is_some()
        || signal_stack::host_stack_contains(here);
    if has_room && !cfg!(panic = "abort") {
        return Some(work());
    }
    let (mut work, mut result) = (Some(work), None);
    let mut call = || result = work.take().map(|work| work());
    if has_room {
        // SAFETY: no other stack is used, and nothing unwinds.
        unsafe { stack_switch::run(WorkKind::Recorder, None, &mut call) };
    } else {
        on_side_stack(WorkKind::Recorder, &mut call);
    }
    result
}
