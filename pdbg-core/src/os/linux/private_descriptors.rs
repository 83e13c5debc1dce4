//! Opens files without touching the host's table of descriptors.
//!
//! A descriptor of the collector's would take the lowest free number, which the host may be
//! counting on, or the last that its limit allows. A thread cannot go back to the table once it has
//! left it. So one is started for the moment, and runs in the caller's place, with the caller's
//! thread-locals and on part of the caller's stack.

use std::ffi::{CString, c_long};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::{cpu, kernel, processor, threads};
use crate::Nanos;
use crate::os::masks;

const STACK_BYTES: usize = 64 << 10;

static IS_FORBIDDEN: AtomicBool = AtomicBool::new(false);

/// From now on `run` does nothing. Call it while there is no collector.
pub(crate) fn forbid() {
    IS_FORBIDDEN.store(true, Relaxed);
}

/// A thread that has done its work. Dropping this waits until the kernel no longer counts it.
pub(crate) struct EndingThread(i32);

impl Drop for EndingThread {
    fn drop(&mut self) {
        threads::wait_until_gone(self.0);
    }
}

struct Job<'a> {
    work: &'a mut dyn FnMut(),
    has_run: bool,
}

/// Runs `work`, which does not panic, with an empty table of descriptors. Returns `None` if the
/// system refused.
pub(crate) fn run(work: &mut dyn FnMut()) -> Option<EndingThread> {
    if IS_FORBIDDEN.load(Relaxed) {
        return None;
    }
    let (mut job, id) = (Job { work, has_run: false }, AtomicU32::new(0));
    let mut stack = MaybeUninit::<[u128; STACK_BYTES / size_of::<u128>()]>::uninit();
    let mut signals = masks::every_signal();
    masks::add_hold_signal(&mut signals);
    let thread = masks::with_blocked(&signals, || {
        // SAFETY: nothing else uses the stack or the job, and the caller touches no thread-local
        // but `errno`, until the kernel has cleared the id at the thread's end.
        unsafe {
            // These are libc's flags, which seccomp filters allow.
            let (flags, top) = (threads::CLONE_FLAGS, stack.as_mut_ptr().add(1).cast());
            let thread = processor::start_thread(flags, top, id.as_ptr(), begin, &raw mut job);
            while let alive @ 1.. = id.load(Acquire) {
                let word = id.as_ptr().expose_provenance() as c_long;
                kernel::call(
                    libc::SYS_futex,
                    [word, libc::FUTEX_WAIT.into(), alive.into(), 0, 0, 0],
                );
            }
            thread
        }
    });
    (thread > 0).then(|| EndingThread(thread as i32)).filter(|_| job.has_run)
}

/// How long the calling thread, which is one of pdbg's, has been runnable without a core.
pub(crate) fn own_run_delay() -> Option<Nanos> {
    let file = CString::new(format!("/proc/self/task/{}/schedstat", threads::own_id())).ok()?;
    let mut delay = None;
    run(&mut || delay = cpu::run_delay_in(&file))?;
    delay
}

unsafe extern "C" fn begin(job: *mut Job<'_>) {
    // SAFETY: `run` passed it, and leaves it alone until this thread has ended.
    let job = unsafe { &mut *job };
    let everything = [0, u32::MAX.into(), libc::CLOSE_RANGE_UNSHARE.into(), 0, 0, 0];
    // SAFETY: the call closes descriptors only in a copy of the table.
    job.has_run = unsafe { kernel::call(libc::SYS_close_range, everything) } == 0;
    if job.has_run {
        (job.work)();
    }
}

#[cfg(all(test, known_processor))]
mod tests {
    use std::fs::File;
    use std::os::fd::AsRawFd;

    #[test]
    fn a_file_gets_the_first_number_and_the_callers_descriptors_stay_open() {
        let (held, mut number) = (File::open("/dev/null").unwrap(), None);
        let mut open = || number = File::open("/dev/null").ok().map(|file| file.as_raw_fd());
        assert!(super::run(&mut open).is_some());
        assert_eq!(number, Some(0));
        assert!(held.metadata().is_ok());
    }
}
