//! Starts a recording: sets up every layer, from the clock to the handlers of the endings.

use crate::record::Unavailable;
use crate::run::{collector_thread, contain};
use crate::state::{self, Callbacks, Mode, exit_status};
use crate::thread::{self, ThreadBlock, ThreadOrigin};
use crate::{clock, ending, os, program};

/// Starts recording, with the caller as the main thread. A second call does nothing.
pub fn start(mode: Mode, callbacks: Callbacks) {
    if state::has_started() {
        return;
    }
    let _errno = os::keep_errno();
    clock::start(mode == Mode::Active);
    thread::cpu_clock::check_resolution();
    ending::watch_exit();
    #[cfg(linux_backend)]
    prepare_linux(mode);
    let passive = match mode {
        Mode::Passive => Some(Unavailable::Passive),
        Mode::Active if collector_thread::start() => None,
        Mode::Active => Some(Unavailable::ThreadRefused),
    };
    if passive.is_none() {
        #[cfg(linux_backend)]
        crate::run::backend::sampler::start();
        ending::watch_interruptions();
    }
    state::begin(callbacks, passive, || thread::begin(ThreadBlock::claim(ThreadOrigin::Main)));
    contain(|| {
        let cores = program::startup_facts().supply.cores();
        state::GOVERNOR.set_cores(cores, cores.into(), crate::Nanos::ZERO);
    });
    #[cfg(linux_backend)]
    contain(|| {
        crate::symbols::DebugInfo::find_stripped_symbols();
        ending::python::watch();
    });
}

/// Does what both modes need before any thread is recorded.
#[cfg(linux_backend)]
fn prepare_linux(mode: Mode) {
    ending::fork::mark_original();
    os::valgrind::is_running();
    os::cpu::first_affinity();

    if os::threads::is_main() {
        crate::os_thread::prepare_main();
    }
    thread::exit::prepare();
    // A passive run has no addresses to name.
    if mode == Mode::Active {
        crate::symbols::prepare();
    }
    #[cfg(any(libc_overrides, intercepts))]
    if crate::overrides::prepare()
        && os::loader::linkage() != os::loader::Linkage::Library
        && mode == Mode::Active
    {
        state::coverage::note_overrides_work();
    }
}

/// Has `status` called when the process exits, after the last report. Unless it is zero, it
/// replaces a successful exit status. Only glibc tells what the status was, so elsewhere it
/// replaces any.
pub fn judge_exit(status: fn() -> u8) {
    exit_status::set_judge(status);
    ending::watch_exit();
}
