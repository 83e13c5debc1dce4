//! Keeps a copy of the process out of its parent's recording, and gives a forked child one of its own.

use crate::os::{self, process, quiet, threads};
use crate::os_thread::timer;
use crate::run::backend::{deadline, hold, sampler};
use crate::run::collector_thread;
use crate::state::{self, collector, coverage, exit_status, forked, report_stage};
use crate::thread::{ThreadBlock, ThreadOrigin};
use crate::{clock, memory, own_work, thread};

pub(crate) fn mark_original() {
    if let Some(mark) = memory::zeroed() {
        // SAFETY: each value from `zeroed` has its pages to itself.
        unsafe { process::mark_original(mark) };
    }
}

/// `daemon`, and a host without the overrides, reach libc's `fork` directly. So the collector is paused
/// here too.
pub(super) fn watch() {
    os::on_fork(Some(collector_thread::pause), Some(collector_thread::go_on), in_child);
}

/// Safe in a signal handler.
extern "C" fn in_child() {
    if forked::is_dormant() {
        return forked::inherit();
    }
    let goes_on = state::writes_events()
        && collector::exists()
        && !(hold::has_begun() || report_stage::is_requested() || collector::is_short_of_memory());
    // Own work holds locks, which no thread of the child would release.
    let is_whole = goes_on && !own_work::is_under_way() && thread::start_afresh();
    match is_whole {
        true => stop_recording(),
        false => leave_to_parent(),
    }
    if goes_on {
        forked::lie_dormant(if is_whole { &(resume as fn()) } else { &(refuse as fn()) });
    }
}

/// The caller is the one thread of a copy, which records and reports nothing unless it is dormant. Safe
/// in a signal handler, and to call again.
pub(crate) fn leave_to_parent() {
    if !forked::is_dormant() {
        thread::ignore();
        stop_recording();
    }
}

fn stop_recording() {
    state::stop();
    exit_status::leave_to_parent();
    deadline::forget_signal();
    super::go_quiet();
    clock::stop();
}

/// Starts the child's own recording. Nothing is allocated on the host's thread but what libc needs for
/// the collector's, since a thread of the parent's may have had a lock of the host's allocator.
fn resume() {
    let _errno = os::keep_errno();
    quiet::end();
    clock::resume();
    thread::forget_blocks();
    timer::forget_all();
    if forked::take_new_stderr() {
        os::note_inherited(os::STDERR);
    }
    process::adopt_mark();
    state::begin_in_child(clock::now());
    if coverage::why_no_samples().is_none() {
        sampler::take_signal();
    }
    let origin = if threads::is_main() { ThreadOrigin::Main } else { ThreadOrigin::Found };
    thread::begin(ThreadBlock::claim(origin));
    if own_work::run(collector_thread::start_in_child) {
        super::FATAL.into_iter().for_each(super::take_signal);
    } else {
        state::fail("this forked process may not start a thread");
        leave_to_parent();
    }
}

fn refuse() {
    let _errno = os::keep_errno();
    quiet::end();
    os::write_stderr(&[b"pdbg: this process is not recorded: it was forked during a report.\n"]);
    quiet::begin();
}
