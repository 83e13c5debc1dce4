//! Lets the host build its sandbox as if pdbg were not there.
//!
//! Some calls need a process with one thread. Others bind only the caller, so a collector that
//! lived on would be a hole in the sandbox. So the collector ends before such a call, and starts
//! again after it.

use std::ffi::{c_int, c_long, c_uint};
use std::time::{Duration, Instant};
use std::{ptr, slice};

use super::needed_calls::{allows_private_descriptors, allows_recording, allows_sampling};
use super::{Arguments, Call};
use crate::ending::{self, fork, go_quiet};
use crate::os::{keep_errno, own_memory, private_descriptors, process, quiet, threads};
use crate::os_thread::timer;
use crate::record::{CutShort, Unavailable};
use crate::run::{self, collector_thread, last_report};
use crate::state::{self, forked};
use crate::{clock, own_work};

/// Whether the host makes the call, in the process that is recorded.
fn is_host_call() -> bool {
    if process::is_copy() {
        let _errno = keep_errno();
        fork::leave_to_parent();
    }
    !own_work::is_active() && state::is_own_process()
}

fn without_collector(call: &dyn Fn() -> c_long) -> c_long {
    collector_thread::without(call, || {
        // Nothing will read samples, and only an exit can still make the report.
        timer::stop(Unavailable::ThreadRefused);
        ending::give_back_signals();
    })
}

/// In a host with several threads, a change of namespace affects only the caller, and the collector
/// stays.
pub(super) fn change_namespace(arguments: Arguments, call: Call<'_>) -> c_long {
    let is_alone = || {
        let _errno = keep_errno();
        // During a tick the collector may have a second thread.
        collector_thread::between_ticks(&|| threads::count().unwrap_or(0) as c_long) <= 2
    };
    if is_host_call() && is_alone() { confine(arguments, call) } else { call(arguments) }
}

pub(super) fn confine(arguments: Arguments, call: Call<'_>) -> c_long {
    if is_host_call() { without_collector(&|| call(arguments)) } else { call(arguments) }
}

/// Writes the report's files first, since Landlock's rules cannot be read to see which stay within
/// reach.
pub(super) fn confine_files(arguments: Arguments, call: Call<'_>) -> c_long {
    let saves_first = |arguments| {
        last_report::save(CutShort::FileAccess);
        call(arguments)
    };
    if is_host_call() { confine(arguments, &saves_first) } else { call(arguments) }
}

pub(super) fn seccomp(arguments: Arguments, call: Call<'_>) -> c_long {
    match (arguments[0] as c_uint, arguments[1] as c_uint, arguments[2]) {
        (libc::SECCOMP_SET_MODE_STRICT, 0, 0) => finish_before(arguments, call),
        (libc::SECCOMP_SET_MODE_FILTER, _, program) => add_filter(program, arguments, call),
        _ => call(arguments),
    }
}

pub(super) fn prctl(arguments: Arguments, call: Call<'_>) -> c_long {
    const PR_SET_SYSCALL_USER_DISPATCH: c_int = 59;
    const STRICT: c_int = libc::SECCOMP_MODE_STRICT as c_int;
    const FILTER: c_int = libc::SECCOMP_MODE_FILTER as c_int;
    match (arguments[0] as c_int, arguments[1] as c_int) {
        (libc::PR_SET_SECCOMP, FILTER) => add_filter(arguments[2], arguments, call),
        (libc::PR_SET_SECCOMP, STRICT)
        | (libc::PR_SET_TSC, libc::PR_TSC_SIGSEGV)
        | (PR_SET_SYSCALL_USER_DISPATCH, 1..) => finish_before(arguments, call),
        (libc::PR_CAP_AMBIENT, libc::PR_CAP_AMBIENT_IS_SET) => call(arguments),
        (
            libc::PR_SET_NO_NEW_PRIVS
            | libc::PR_SET_KEEPCAPS
            | libc::PR_SET_SECUREBITS
            | libc::PR_CAPBSET_DROP
            | libc::PR_CAP_AMBIENT,
            _,
        ) => confine(arguments, call),
        _ => call(arguments),
    }
}

fn add_filter(program: c_long, arguments: Arguments, call: Call<'_>) -> c_long {
    let program = ptr::with_exposed_provenance::<libc::sock_fprog>(program as usize);
    // SAFETY: the host's own pointers, which are null or valid.
    let filter = unsafe {
        let program = program.as_ref().filter(|program| !program.filter.is_null());
        program.map(|program| slice::from_raw_parts(program.filter, program.len.into()))
    };
    // Libraries pass no program to find out what the kernel supports.
    filter.inspect(|_| forked::cancel());
    let Some(filter) = filter.filter(|filter| !filter.is_empty() && is_host_call()) else {
        return call(arguments);
    };
    process::note_filter();
    let verdicts = run::contain(|| {
        (allows_recording(filter), allows_sampling(filter), allows_private_descriptors(filter))
    });
    let Some((true, may_sample, may_look)) = verdicts else {
        return finish_before(arguments, call);
    };
    without_collector(&|| {
        if !may_sample {
            let _errno = keep_errno();
            timer::stop(Unavailable::Sandbox);
            own_memory::forbid();
        }
        if !may_look {
            private_descriptors::forbid();
        }
        call(arguments)
    })
}

/// Makes the last report now, and goes quiet before the call.
fn finish_before(arguments: Arguments, call: Call<'_>) -> c_long {
    /// The longest wait for other threads' permits. One may be making a snapshot.
    const MAX_PERMIT_WAIT: Duration = Duration::from_secs(10);
    forked::cancel();
    if is_host_call() {
        let _errno = keep_errno();
        without_collector(&|| {
            last_report::make(Some(CutShort::Sandbox));
            // Also if another thread had begun the report.
            state::stop();
            0
        });
        go_quiet();
        let began = Instant::now();
        while quiet::are_permits_out() && began.elapsed() < MAX_PERMIT_WAIT {
            std::thread::sleep(Duration::from_micros(100));
        }
        clock::stop();
    }
    call(arguments)
}
