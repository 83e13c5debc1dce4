//! Has the report written however the process ends, and then lets it end as it would have.

pub(crate) mod fork;
mod libc_exit;
pub(crate) mod python;

use std::ffi::{c_int, c_void};

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::memory::address_space;
use crate::os::context::SignalContext;
use crate::os::dispositions::{self, die_of};
use crate::os::processor::SystemCall;
use crate::os::stack_switch::{self, WorkKind};
use crate::os::{self, loader, masks, quiet, signals, threads, valgrind};
use crate::os_thread::spare_stacks;
use crate::run::backend::{deadline, hold, own_thread, sampler, watchdog};
use crate::run::{collector_thread, last_report};
use crate::state::{self, collector, exit_status, report_stage};

/// `SIGABRT` is how a panic ends under `panic = "abort"`.
pub(crate) const FATAL: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGABRT];
static WATCHES_EXIT: AtomicBool = AtomicBool::new(false);

/// Has the last report made, and the budget judged, when the process exits.
pub(crate) fn watch_exit() {
    if !WATCHES_EXIT.swap(true, Relaxed) {
        loader::pin_library();
        fork::watch();
    }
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
    let _errno = os::keep_errno();
    if report_stage::is_due() {
        // Flushing C's streams may wait for a thread that reads one, so it comes before the hold.
        libc_exit::flush_streams();
        masks::change(libc::SIG_BLOCK, Some(&masks::every_interruption()));
        if await_report(0, false) {
            // What is left of `exit` may need a lock too.
            watchdog::watch(threads::own_id());
            signals::unblock_hold();
            // Valgrind's leak check would find what libc keeps for a thread until that is joined.
            if valgrind::is_running() {
                collector_thread::join();
            }
        }
    }
    if let Some(failure) = exit_status::amended(status) {
        libc_exit::exit_with(failure);
    }
}

/// Holds the other threads until the report is out, and then dies of `signal` unless that is zero.
/// Returns false if the caller is to go back to the host early: for a step, or as all were let go.
/// The caller has every signal blocked.
fn await_report(signal: c_int, may_step: bool) -> bool {
    let mut is_over = false;
    let mut wait = || {
        if !hold::begin(on_hold) {
            return watchdog::stay(may_step);
        }
        deadline::begin(signal);
        address_space::note_host_is_done();
        last_report::request();
        is_over = watchdog::wait(may_step, true, || {
            deadline::give_up_if_late();
            report_stage::is_over()
        });
    };
    // In a shared library, a thread's first look at its side stack can call `malloc`.
    if signal == 0 || !loader::has_lazy_thread_locals() {
        spare_stacks::on_side_stack(WorkKind::Ending, &mut wait);
    } else {
        wait();
    }
    if is_over && let signal @ 1.. = deadline::fatal_signal() {
        die_of(signal);
    }
    is_over
}

/// Whether this ending must wait: for the report, or because another thread began to end the
/// process first.
fn must_wait() -> bool {
    report_stage::is_due() || (hold::is_for_caller() && state::is_own_process())
}

/// A passive run may be under a filter that pdbg cannot read, and so makes no call that it can do without.
fn system_call(context: SignalContext) -> SystemCall {
    context.system_call(state::passive().is_none())
}

/// The handler of the signal that holds a thread, by which the watchdog also makes its checks.
extern "C" fn on_hold(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    let (_errno, own) = (os::keep_errno(), threads::own_id());
    // SAFETY: the kernel passed it.
    let Some(context) = (unsafe { SignalContext::new(context) }) else { return };
    let may_step = system_call(context) != SystemCall::Interrupted;
    if watchdog::is_watched(own) {
        watchdog::check(context);
    } else if own_thread::is_calling() || threads::is_a_collector() {
        // This is our collector, which had only just been started, or that of another pdbg in a
        // plugin, which reports next.
    } else if hold::is_ending_thread(own) {
        // The thread that got the fatal signal is held again, after a step.
        await_report(deadline::fatal_signal(), may_step);
    } else {
        watchdog::stay(may_step);
    }
}

pub(crate) fn watch_interruptions() {
    FATAL.into_iter().for_each(take_signal);
}

pub(crate) fn take_signal(signal: c_int) {
    // The kernel shields a container's first process from signals that it has no handler for.
    if std::process::id() != 1 && collector::exists() {
        dispositions::take(signal, on_fatal);
    }
}

pub(crate) fn give_back_signals() {
    FATAL.into_iter().for_each(|signal| dispositions::give_back(signal, on_fatal));
}

/// Gives back the timers and signals, and makes no system call after that. Safe in a forked child.
pub(crate) fn go_quiet() {
    if let Some(_permit) = quiet::permit() {
        sampler::give_back_signal();
        give_back_signals();
        quiet::begin();
    }
}

/// The handler of the fatal signals. It does not return to a host that would see its system call
/// interrupted.
pub(crate) extern "C" fn on_fatal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let _errno = os::keep_errno();
    // A host's handler may call the one that it replaced. The signal is then the host's to handle.
    if !dispositions::is_handled_by(signal, on_fatal) {
        return;
    }
    // SAFETY: the kernel passed both, and the sender is plain data whatever sent the signal.
    let (sender, context) =
        unsafe { (info.as_ref().map(|i| i.si_pid()), SignalContext::new(context)) };
    let is_from_within = sender == Some(std::process::id() as i32);
    // In a shared library, a thread's first look at its thread-locals can call `malloc`.
    let has_looked = || own_thread::is_calling() || sampler::own_block().is_some();
    if signal == libc::SIGABRT
        && is_from_within
        && (!loader::has_lazy_thread_locals() || has_looked())
    {
        let restore_mask =
            || _ = masks::change(libc::SIG_SETMASK, context.map(SignalContext::mask).as_ref());
        stack_switch::abandon_own_work(restore_mask);
    }
    let may_step = match context.map(system_call) {
        Some(SystemCall::None) => true,
        // A thread that has just sent itself the signal does not expect to go on.
        Some(SystemCall::JustDone { arguments }) => {
            !(is_from_within && arguments.contains(&(signal as u32)))
        }
        Some(SystemCall::Interrupted) | None => false,
    };
    if !must_wait() || (!await_report(signal, may_step) && watchdog::is_released()) {
        die_of(signal);
    }
}

/// The caller is about to abort. If pdbg itself is the cause, this does not return, and the host
/// goes on. If not, it does what our handler would, so that the signal's frame needs no room.
pub(crate) fn before_abort() {
    stack_switch::abandon_own_work(|| ());
    if must_wait() && dispositions::is_handled_by(libc::SIGABRT, on_fatal) {
        os::uninterrupted(|| await_report(libc::SIGABRT, false));
    }
}
