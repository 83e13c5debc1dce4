//! Definitions of libc's functions that the host's calls reach first. Each passes the call on.
//!
//! `pthread_create` shows us every thread from its start. The others keep the host from noticing
//! our thread and our signals, and hand a signal over as soon as the host wants it.

mod actions;
#[cfg(own_heap)]
mod allocator;
#[cfg(wait_hooks)]
pub(crate) mod hidden_waits;
/// Only x86-64 is sampled.
#[cfg(target_arch = "x86_64")]
mod listed_exec;
mod masks;
mod processes;
#[cfg(all(wait_hooks, target_env = "gnu"))]
mod pthread_waits;
mod threads;

/// Looks up libc's definitions, which a signal handler or a forked child could not safely do.
/// Returns whether ours are the ones that the program's calls reach.
pub(crate) fn prepare() -> bool {
    #[cfg(own_heap)]
    allocator::prepare();
    crate::os::dispositions::real::find_all();
    actions::real::find_all();
    masks::real::find_all();
    #[cfg(target_arch = "x86_64")]
    listed_exec::real::find_all();
    processes::real::find_all();
    #[cfg(wait_hooks)]
    hidden_waits::real::find_all();
    #[cfg(all(wait_hooks, target_env = "gnu"))]
    pthread_waits::real::find_all();
    threads::real::find_all();
    // SAFETY: this only takes the message of a failed look-up, which the host must not find.
    unsafe { libc::dlerror() };
    threads::real::pthread_create.resolve() as *const ()
        != std::hint::black_box(libc::pthread_create as *const ())
}
