//! Overrides the functions that set a mask in a static program, to stop sampling a thread for as long as it
//! blocks the sampler's signal. A sample that was left pending would come out of its `sigwait`.

use std::ffi::{c_int, c_long};
use std::ptr;

use libc::{SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK, sigset_t};

use crate::os::interpose::export_weakly;
use crate::os::signals::SAMPLE_SIGNAL;
use crate::os::{keep_errno, permit, processor};
use crate::os_thread::timer;
use crate::{state, thread};

export_weakly!(pthread_sigmask sigprocmask);

/// The signals that libc keeps for itself, from 32 on. glibc lets no program block them, and musl hides them.
const RESERVED: u64 = if cfg!(target_env = "musl") { 0b111 << 31 } else { 0b11 << 31 };

unsafe extern "C" fn pthread_sigmask(
    how: c_int,
    set: *const sigset_t,
    old: *mut sigset_t,
) -> c_int {
    // SAFETY: the host's own pointers, and a set begins with the kernel's one word.
    let (set, old) = unsafe { (set.cast::<u64>().as_ref().copied(), old.cast::<u64>()) };
    let set = set.map(|set| if cfg!(target_env = "musl") { set } else { set & !RESERVED });
    let has_signal = set.map(|set| set & 1 << (SAMPLE_SIGNAL - 1) != 0);
    let blocks = match (how, has_signal) {
        (SIG_BLOCK | SIG_SETMASK, Some(true)) => Some(true),
        (SIG_UNBLOCK, Some(true)) | (SIG_SETMASK, Some(false)) => Some(false),
        _ => None,
    };
    // A child of `vfork` has its parent's thread-locals.
    let block = thread::block()
        .filter(|_| blocks.is_some() && timer::is_sampling() && state::is_own_process());
    let _errno = keep_errno();
    block.filter(|_| blocks == Some(true)).inspect(|block| block.os.timer.stop());
    let set = set.as_ref().map_or(ptr::null(), ptr::from_ref);
    let [set, old_at] = [set, old.cast_const()].map(|word| word.expose_provenance() as c_long);
    // SAFETY: the host's own call.
    let result = unsafe {
        let result =
            processor::system_call(libc::SYS_rt_sigprocmask, [how.into(), set, old_at, 8, 0, 0]);
        if cfg!(target_env = "musl") && result == 0 && !old.is_null() {
            *old &= !RESERVED;
        }
        result
    };
    if let (Some(block), Some(false), Some(_permit)) = (block, blocks, permit()) {
        block.os.resume_sampling();
    }
    -result as c_int
}

unsafe extern "C" fn sigprocmask(how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: the host's own call, and `errno` is the calling thread's.
    unsafe {
        let error @ 1.. = pthread_sigmask(how, set, old) else { return 0 };
        *libc::__errno_location() = error;
    }
    -1
}
