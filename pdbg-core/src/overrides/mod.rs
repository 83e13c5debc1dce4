//! Definitions of libc's functions that the host's calls reach first. Each passes the call on.
//!
//! `pthread_create` shows us every thread from its start. The others keep the host from noticing
//! our thread and our signals, and hand a signal over as soon as the host wants it. A static
//! program has only those whose real function goes by a second name: `pthread_create` and `pthread_join`.

#[cfg(libc_overrides)]
mod actions;
#[cfg(own_heap)]
mod allocator;
#[cfg(intercepts)]
pub(crate) mod hidden_waits;
#[cfg(all(libc_overrides, intercepts))]
mod listed_exec;
#[cfg(libc_overrides)]
mod masks;
#[cfg(libc_overrides)]
mod processes;
#[cfg(own_heap)]
mod pthread_waits;
mod threads;

/// Looks up libc's definitions, which a signal handler or a forked child could not safely do.
/// Returns whether ours are the ones that the program's calls reach.
pub(crate) fn prepare() -> bool {
    #[cfg(own_heap)]
    {
        allocator::prepare();
        pthread_waits::real::find_all();
    }
    #[cfg(all(libc_overrides, intercepts))]
    {
        listed_exec::real::find_all();
        hidden_waits::real::find_all();
    }
    #[cfg(libc_overrides)]
    {
        crate::os::dispositions::real::find_all();
        actions::real::find_all();
        masks::real::find_all();
        processes::real::find_all();
        threads::real::find_all();
        // SAFETY: this only takes the message of a failed look-up, which the host must not find.
        unsafe { libc::dlerror() };
    }
    crate::os_thread::launch::prepare(threads::launch);
    threads::real_create() as *const () != std::hint::black_box(libc::pthread_create as *const ())
}
