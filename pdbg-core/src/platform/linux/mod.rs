//! The Linux back end.

mod cpu;
mod dispositions;
mod ending;
mod os_thread;
#[cfg(libc_overrides)]
pub(super) mod overrides;
mod sampler;
#[cfg(wait_hooks)]
mod stacks;
mod symbols;
#[cfg(wait_hooks)]
mod waits;

use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

pub(crate) use cpu::{
    cores, cpu_time, own_thread_cpu_time, run_delay, switches, ticks, ticks_are_steady,
    ticks_unordered,
};
pub(crate) use os_thread::{OsThread, host_has_ended, on_thread_end, thread_name};
pub(crate) use sampler::{check_signals, read_code, stop_sampling, why_no_samples};
use symbols::object_of;
pub(crate) use symbols::{frames_at, functions_at, statics};

use crate::record::{Instance, Unavailable};
use crate::{Mode, Site, run, thread};

pub(crate) const WHY_NO_USAGE: Option<Unavailable> = None;

/// Whether pdbg is in the program itself, and not in a shared library.
static IN_PROGRAM: OnceLock<bool> = OnceLock::new();
/// Whether the host's calls of `pthread_create` and the others reach our overrides.
static OVERRIDES_WORK: OnceLock<bool> = OnceLock::new();

pub(crate) fn why_no_thread_starts() -> Option<Unavailable> {
    (OVERRIDES_WORK.get() != Some(&true)).then_some(Unavailable::NoOverrides)
}

pub(crate) fn why_no_hidden_waits() -> Option<Unavailable> {
    cfg_select! {
        wait_hooks => { why_no_thread_starts().or((!waits::are_seen()).then_some(Unavailable::NoOverrides)) }
        _ => { why_no_thread_starts().or(Some(Unavailable::Architecture)) }
    }
}

/// The site of the place that the calling thread has just allocated from, if that can be told.
/// Small allocations cannot take up the room for the places of large ones.
#[cfg_attr(not(wait_hooks), expect(unused_variables))]
pub(crate) fn site_of_allocation(is_large: bool) -> Option<&'static Site> {
    cfg_select! {
        wait_hooks => { stacks::site_of_caller(if is_large { &stacks::ALLOCATIONS } else { &stacks::FIRST_ALLOCATIONS }) }
        _ => { None }
    }
}

/// What a thread that joins the calling one waits at.
pub(crate) fn joined_as() -> Option<Instance> {
    cfg_select! {
        // SAFETY: `pthread_self` has no preconditions.
        wait_hooks => { Some(waits::instance_of(unsafe { libc::pthread_self() })) }
        _ => { None }
    }
}

/// Records who has called the calling thread's code, which tells a runtime's threads from others.
#[inline(always)]
pub(crate) fn note_stack() {
    #[cfg(wait_hooks)]
    if thread::block().is_some() {
        let site = stacks::site_of_callers();
        thread::record(|recorder| recorder.note_stack(site));
    }
}

/// Does what both modes need before any thread is recorded.
pub(crate) fn prepare(mode: Mode) {
    extern "C" fn in_child() {
        run::leave_to_parent();
        ending::give_back_signals();
        sampler::give_back_signal();
    }
    cpu::note_visible_cores();
    os_thread::prepare();
    ending::watch_exit();
    let in_program = *IN_PROGRAM.get_or_init(pin_library);
    let overrides = cfg_select! {
        libc_overrides => { overrides::prepare() }
        _ => { false }
    };
    OVERRIDES_WORK.get_or_init(|| in_program && overrides && mode == Mode::Active);
    super::unix::on_fork(in_child);
}

pub(crate) fn take_signals() {
    sampler::start();
    ending::FATAL.into_iter().for_each(ending::take_signal);
}

/// If pdbg is in a shared library, keeps that loaded: our thread and handlers run its code.
/// Returns whether pdbg is in the program itself.
pub(super) fn pin_library() -> bool {
    let ours = object_of(pin_library as *const c_void);
    // SAFETY: `getauxval` has no preconditions.
    let program = object_of(unsafe { libc::getauxval(libc::AT_PHDR) } as *const c_void);
    let in_program = ours.dli_fbase == program.dli_fbase;
    if !in_program && !ours.dli_fname.is_null() {
        // SAFETY: the name is the loader's own, of a library that is already loaded.
        unsafe {
            libc::dlopen(ours.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE)
        };
    }
    in_program
}

/// Zeroed memory that is aligned to a page and never freed.
pub(crate) fn pages(size: usize) -> Option<NonNull<u8>> {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping disturbs no other memory.
    let start = unsafe { libc::mmap(ptr::null_mut(), size, access, flags, -1, 0) };
    if start == libc::MAP_FAILED {
        return None;
    }
    // Neighbouring mappings merge, and a huge page would make all their untouched parts resident.
    // SAFETY: the range is the mapping that was just made.
    unsafe { libc::madvise(start, size, libc::MADV_NOHUGEPAGE) };
    NonNull::new(start.cast())
}

/// Sleeps while `word` holds `value`, until woken or for `timeout`. It may return early.
pub(crate) fn wait_while(word: &AtomicU32, value: u32, timeout: Duration) {
    let timeout =
        libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() };
    let wait = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: both pointers outlive the call.
    thread::within_wrapper(|| unsafe {
        libc::syscall(libc::SYS_futex, word.as_ptr(), wait, value, &raw const timeout)
    });
}

pub(crate) fn wake(word: &AtomicU32) {
    let wake = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the pointer outlives the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), wake, c_int::MAX) };
}

/// Puts `errno` back when dropped.
pub(crate) struct KeptErrno(*mut c_int, c_int);

#[inline]
pub(crate) fn keep_errno() -> KeptErrno {
    // SAFETY: the pointer is to the calling thread's `errno`.
    unsafe {
        let errno = libc::__errno_location();
        KeptErrno(errno, *errno)
    }
}

impl Drop for KeptErrno {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the value cannot leave its thread, whose `errno` this is.
        unsafe { *self.0 = self.1 };
    }
}
