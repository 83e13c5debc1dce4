//! Definitions of libc's functions that the host's calls reach first. Each passes the call on.
//!
//! `pthread_create` shows us every thread from its start. The others keep the host from noticing
//! our signal handlers, and hand a signal over as soon as the host wants it.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::sync::PoisonError;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use libc::{pthread_attr_t, pthread_t, sighandler_t, sigset_t};

use super::{ending, sampler, signals};
use crate::record::Unavailable;
use crate::thread::{self, Block, Origin, Status};
use crate::{clock, run};

/// `pthread_exit` and cancellation unwind through a thread's first function.
type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;
type Create = unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> c_int;
type Action = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
type Mask = unsafe extern "C" fn(c_int, *const sigset_t, *mut sigset_t) -> c_int;
type Signal = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;

/// Defines a function that returns the next definition of a symbol after ours.
macro_rules! real {
    ($visibility:vis $name:ident: $type:ty = $symbol:literal) => {
        $visibility fn $name() -> $type {
            static FOUND: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            // SAFETY: libc's function of that name has this type.
            unsafe { std::mem::transmute::<*mut c_void, $type>(next_definition(&FOUND, $symbol)) }
        }
    };
}

real!(real_pthread_create: Create = c"pthread_create");
#[cfg(wait_hooks)]
real!(pub(super) real_pthread_join: unsafe extern "C-unwind" fn(pthread_t, *mut *mut c_void) -> c_int = c"pthread_join");
real!(real_signal: Signal = c"signal");
real!(real_sigprocmask: Mask = c"sigprocmask");
real!(pub(super) real_sigaction: Action = c"sigaction");
real!(pub(super) real_pthread_sigmask: Mask = c"pthread_sigmask");

fn next_definition(found: &AtomicPtr<c_void>, symbol: &CStr) -> *mut c_void {
    if found.load(Relaxed).is_null() {
        // A library that was loaded after libc has no next definition, but is not the first either.
        let handles = [libc::RTLD_NEXT, libc::RTLD_DEFAULT].into_iter();
        // SAFETY: the name is a C string.
        let mut addresses = handles.map(|handle| unsafe { libc::dlsym(handle, symbol.as_ptr()) });
        let address = addresses.find(|address| !address.is_null());
        found.store(address.unwrap_or_else(|| std::process::abort()), Relaxed);
    }
    found.load(Relaxed)
}

/// Looks up libc's definitions, which a signal handler or a forked child could not safely do.
/// Returns whether ours are the ones that the program's calls reach.
pub(super) fn prepare() -> bool {
    let real = real_pthread_create();
    let _ = (real_signal(), real_sigprocmask(), real_sigaction(), real_pthread_sigmask());
    real as *const () != std::hint::black_box(libc::pthread_create as *const ())
}

/// A thread's first function, and its argument.
#[derive(Clone, Copy)]
pub(super) struct Launch(Routine, *mut c_void);

// SAFETY: the host gave the argument to be passed to another thread.
unsafe impl Send for Launch {}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    let create = real_pthread_create();
    let claim = || {
        let orphan = || Block::claim(Origin::Spawned(None, clock::now()));
        thread::record(thread::Recorder::spawn).or_else(orphan)
    };
    let Some(block) = (run::writes_events() && run::is_own_process()).then(claim).flatten() else {
        // SAFETY: the host's own call.
        return unsafe { create(thread, attributes, routine, argument) };
    };
    *block.os.launch.lock().unwrap_or_else(PoisonError::into_inner) = Some(Launch(routine, argument));
    // SAFETY: the host's own call, with a routine that goes on to the host's.
    let status = unsafe { create(thread, attributes, launch, std::ptr::from_ref(block).cast_mut().cast()) };
    if status != 0 {
        block.set_status(Status::Free);
    }
    status
}

/// Holds nothing with a destructor while the host's routine runs, since that may be unwound.
unsafe extern "C-unwind" fn launch(block: *mut c_void) -> *mut c_void {
    // SAFETY: `pthread_create` passed a block, and blocks live for ever.
    let block: &'static Block = unsafe { &*block.cast() };
    let launch = block.os.launch.lock().unwrap_or_else(PoisonError::into_inner).take();
    thread::begin(Some(block));
    // SAFETY: the host asked for this call.
    launch.map_or(std::ptr::null_mut(), |Launch(routine, argument)| unsafe { routine(argument) })
}

fn our_handler(signal: c_int) -> Option<signals::Handler> {
    match signal {
        sampler::SIGNAL => Some(sampler::on_tick),
        _ => ending::FATAL.contains(&signal).then_some(ending::on_fatal),
    }
}

/// Runs the host's `change` of a disposition, to the handler `new` if it is more than a query.
/// A signal that is back at its default is ours to take again.
fn change_disposition<R>(signal: c_int, new: Option<sighandler_t>, change: impl FnOnce() -> R) -> R {
    if new.is_none() || our_handler(signal).is_none() || !run::writes_events() || !run::is_own_process() {
        return change();
    }
    let resets = new == Some(libc::SIG_DFL);
    if signal == sampler::SIGNAL && !resets {
        sampler::stop(Unavailable::SignalInUse);
    }
    let result = change();
    let _errno = super::keep_errno();
    match signal {
        _ if !resets => {}
        sampler::SIGNAL if sampler::is_sampling() => _ = signals::take(signal, sampler::on_tick),
        sampler::SIGNAL => {}
        _ => ending::take_signal(signal),
    }
    result
}

fn is_ours(signal: c_int, handler: sighandler_t) -> bool {
    our_handler(signal).is_some_and(|ours| ours as usize == handler)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int {
    // SAFETY: the host's own call, whose pointers are null or valid.
    unsafe {
        let handler = new.as_ref().map(|new| new.sa_sigaction);
        let status = change_disposition(signal, handler, || real_sigaction()(signal, new, old));
        if status == 0 && old.as_ref().is_some_and(|old| is_ours(signal, old.sa_sigaction)) {
            old.write(signals::default_action());
        }
        status
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the host's own call.
    let old = change_disposition(signal, Some(handler), || unsafe { real_signal()(signal, handler) });
    if is_ours(signal, old) { libc::SIG_DFL } else { old }
}

thread_local! {
    /// The host has blocked the sampler's signal on this thread, and we have not let it.
    static SEEMS_BLOCKED: Cell<bool> = const { Cell::new(false) };
}

/// Runs the host's change of its mask, but leaves the sampler's signal unblocked: a sample left
/// pending would come out of the host's `sigwait`, or interrupt its `ppoll`.
///
/// # Safety
/// The pointers are null or valid.
unsafe fn change_mask(real: Mask, how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
    let seemed_blocked = SEEMS_BLOCKED.get();
    // SAFETY: the caller's promise.
    let mut set = unsafe { set.as_ref() }.copied();
    let mut seems_blocked = seemed_blocked;
    if let Some(set) = &mut set {
        let named = signals::contains(set, sampler::SIGNAL);
        if how == libc::SIG_SETMASK || named {
            seems_blocked = false;
        }
        if named && how != libc::SIG_UNBLOCK && sampler::is_sampling() && run::is_own_process() {
            // Nobody blocks these but by blocking everything.
            seems_blocked = [libc::SIGVTALRM, libc::SIGXFSZ].iter().all(|&s| signals::contains(set, s));
            if seems_blocked {
                // SAFETY: the set is a valid one.
                unsafe { libc::sigdelset(set, sampler::SIGNAL) };
            } else {
                sampler::stop(Unavailable::SignalInUse);
            }
        }
    }
    // SAFETY: the host's own call.
    let status = unsafe { real(how, set.as_ref().map_or(std::ptr::null(), std::ptr::from_ref), old) };
    if status == 0 {
        SEEMS_BLOCKED.set(seems_blocked);
        if seemed_blocked && !old.is_null() {
            // SAFETY: the call has filled in the set.
            unsafe { libc::sigaddset(old, sampler::SIGNAL) };
        }
    }
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_sigmask(how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: the host's own pointers.
    unsafe { change_mask(real_pthread_sigmask(), how, set, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigprocmask(how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: the host's own pointers.
    unsafe { change_mask(real_sigprocmask(), how, set, old) }
}
