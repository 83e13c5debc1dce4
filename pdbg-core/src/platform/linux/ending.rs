//! Gets the report out however the process ends, and lets it end as it would have.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Once, OnceLock};
use std::time::Duration;

use super::context::{Context, SystemCall};
use super::switch::{self, Scope};
use super::{
    address_space, dispositions, hold, os_thread, own_thread, sampler, spare_stacks, valgrind,
    watchdog,
};
use crate::platform::exit_status;
use crate::platform::unix::masks;
use crate::run::{self, last_report};
use crate::{Nanos, clock};

/// `SIGABRT` is how a panic ends under `panic = "abort"`.
pub(super) const FATAL: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGABRT];
/// How long a report that makes progress may take. Whoever sends a signal usually waits about this
/// long before killing.
const SIGNAL_PATIENCE: Duration = Duration::from_secs(10);
const EXIT_PATIENCE: Duration = Duration::from_secs(60);

/// The signal that the process is dying of, or zero.
static DYING_OF: AtomicI32 = AtomicI32::new(0);
static BEGAN: OnceLock<Nanos> = OnceLock::new();
static WATCHES_EXIT: AtomicBool = AtomicBool::new(false);

/// Has the last report made, and the budget judged, when the process exits.
pub(in crate::platform) fn watch_exit() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        super::IN_PROGRAM.get_or_init(super::pin_library);
        crate::platform::unix::on_fork(super::copies::leave_to_parent);
        WATCHES_EXIT.store(true, Relaxed);
    });
}

/// An exit handler or a destructor may wait for a thread, so the threads are held after them all.
#[used]
#[unsafe(link_section = ".fini_array.00101")]
static LAST_DESTRUCTOR: extern "C" fn() = {
    extern "C" fn destructor() {
        if WATCHES_EXIT.load(Relaxed) {
            libc_exit::when_destructors_are_done();
        }
    }
    destructor
};

fn at_exit(status: Option<c_int>) {
    let _errno = super::keep_errno();
    if last_report::is_due() {
        // So may the flush of C's streams, if a thread reads from them.
        libc_exit::flush_streams();
        masks::change(libc::SIG_BLOCK, Some(&masks::every_interruption()));
        if await_report(0, false) {
            // What is left of `exit` may need a lock too.
            watchdog::watch(os_thread::own_id());
            hold::unblock_signal();
            // Its check for leaks would find what libc keeps for a thread until that is joined.
            if valgrind::is_running() {
                run::collector_thread::join();
            }
        }
    }
    if let Some(failure) = exit_status::amended(status) {
        libc_exit::exit_with(failure);
    }
}

#[cfg(target_env = "gnu")]
mod libc_exit {
    use std::ffi::{c_int, c_void};

    unsafe extern "C" {
        safe fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void)
        -> c_int;
        fn fcloseall() -> c_int;
    }

    /// Every library's destructors run inside one exit handler, and one that is added now runs next.
    pub(super) fn when_destructors_are_done() {
        extern "C" fn handler(status: c_int, _: *mut c_void) {
            super::at_exit(Some(status));
        }
        on_exit(handler, std::ptr::null_mut());
    }

    pub(super) fn flush_streams() {
        // SAFETY: in glibc this is the very flush that `exit` ends with, and it closes nothing.
        // Unlike `fflush`, it does not wait for a thread that is reading from a stream.
        unsafe { fcloseall() };
    }

    pub(super) fn exit_with(status: c_int) {
        // SAFETY: glibc lets a handler exit anew. It runs the other handlers, and flushes.
        unsafe { libc::exit(status) }
    }
}

#[cfg(not(target_env = "gnu"))]
mod libc_exit {
    pub(super) fn when_destructors_are_done() {
        super::at_exit(None);
    }

    pub(super) fn flush_streams() {
        // SAFETY: null stands for every stream.
        unsafe { libc::fflush(std::ptr::null_mut()) };
    }

    pub(super) fn exit_with(status: std::ffi::c_int) {
        flush_streams();
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(status) }
    }
}

/// Holds the other threads until the report is out, and then dies of `signal` unless that is zero.
/// Returns false if the caller is to go back to the host early: for a step, or as all were let go.
/// The caller has every signal blocked.
fn await_report(signal: c_int, may_step: bool) -> bool {
    let mut is_over = false;
    let mut wait = || {
        if !hold::begin() {
            return hold::stay(may_step);
        }
        // A thread that is taking a step may reach an ending that the first would have forestalled.
        let _ = DYING_OF.compare_exchange(0, signal, SeqCst, SeqCst);
        BEGAN.get_or_init(clock::now);
        address_space::note_host_is_done();
        last_report::request();
        is_over = watchdog::wait(may_step, true, || {
            give_up_if_late();
            last_report::is_over()
        });
    };
    // In a shared library, a thread's first look at its side stack can call `malloc`.
    if signal == 0 || super::is_in_program() {
        spare_stacks::on_side_stack(Scope::Ending, &mut wait);
    } else {
        wait();
    }
    if is_over && let signal @ 1.. = DYING_OF.load(SeqCst) {
        die_of(signal);
    }
    is_over
}

/// Whether an ending has a report to wait for, or comes too late to be the one that counts.
fn must_wait() -> bool {
    last_report::is_due() || (hold::is_for_caller() && run::is_own_process())
}

/// Stops recording if the report has taken too long, and says whether it has.
pub(super) fn give_up_if_late() -> bool {
    let patience = if DYING_OF.load(SeqCst) == 0 { EXIT_PATIENCE } else { SIGNAL_PATIENCE };
    let is_late = BEGAN.get().is_some_and(|&began| clock::now() - began > patience.into());
    if is_late && !last_report::is_over() {
        run::fail("the report took too long");
    }
    is_late
}

/// The thread that got the fatal signal has been held again, after a step.
pub(super) fn go_on_dying(may_step: bool) {
    await_report(DYING_OF.load(SeqCst), may_step);
}

pub(super) fn take_signal(signal: c_int) {
    // The kernel shields a container's first process from signals that it has no handler for.
    if std::process::id() != 1 && run::collector_thread::exists() {
        dispositions::take(signal, on_fatal);
    }
}

/// A child does not die of its parent's signal.
pub(super) fn forget_signal() {
    DYING_OF.store(0, SeqCst);
}

pub(super) fn give_back_signals() {
    FATAL.into_iter().for_each(|signal| dispositions::give_back(signal, on_fatal));
}

/// It does not return to a host that would see its system call interrupted.
pub(super) extern "C" fn on_fatal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let _errno = super::keep_errno();
    // A host's handler may call the one that it replaced. The signal is then the host's business.
    if !dispositions::is_handled_by(signal, on_fatal) {
        return;
    }
    // SAFETY: the kernel passed both, and the sender is plain data whatever sent the signal.
    let (sender, context) = unsafe { (info.as_ref().map(|i| i.si_pid()), Context::new(context)) };
    let is_from_within = sender == Some(std::process::id() as i32);
    // In a shared library, a thread's first look at its thread-locals can call `malloc`.
    let has_looked = || own_thread::is_calling() || sampler::own_block().is_some();
    if signal == libc::SIGABRT && is_from_within && (super::is_in_program() || has_looked()) {
        let restore_mask =
            || _ = masks::change(libc::SIG_SETMASK, context.map(Context::mask).as_ref());
        switch::abandon_own_work(restore_mask);
    }
    let may_step = match context.map(Context::system_call) {
        Some(SystemCall::None) => true,
        // A thread that has just sent itself the signal does not expect to go on.
        Some(SystemCall::JustDone { arguments }) => {
            !(is_from_within && arguments.contains(&(signal as u32)))
        }
        Some(SystemCall::Interrupted) | None => false,
    };
    if !must_wait() || (!await_report(signal, may_step) && hold::is_released()) {
        die_of(signal);
    }
}

/// The caller is about to abort. If pdbg itself is the cause, this does not return, and the host goes
/// on. If not, it does what our handler would, so that the signal's frame needs no room.
#[cfg(any(libc_overrides, intercepts))]
pub(super) fn before_abort() {
    switch::abandon_own_work(|| ());
    if must_wait() && dispositions::is_handled_by(libc::SIGABRT, on_fatal) {
        masks::with_blocked(&masks::every_interruption(), || await_report(libc::SIGABRT, false));
    }
}

pub(super) fn die_of(signal: c_int) {
    dispositions::exchange_action(signal, Some(&dispositions::default_action()));
    masks::change(libc::SIG_UNBLOCK, Some(&masks::set_of(&[signal])));
    // SAFETY: `raise` has no preconditions.
    unsafe { libc::raise(signal) };
}
