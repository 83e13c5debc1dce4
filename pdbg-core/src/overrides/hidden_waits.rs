//! Records the waits that pass through no wrapper. std, parking_lot, crossbeam, rayon and tokio all
//! sleep and wake through libc's `syscall`, so an override sees each, and matches them by address.
//!
//! The overrides allocate nothing, may be re-entered, and leave `errno` as the real call set it.

use std::ffi::{c_int, c_long, c_void};
use std::io::Error;

use crate::meter::{FutexMeter, FutexOutcome};
use crate::os::kernel::Arguments;
use crate::os_thread::{call_stacks, join_instance};
use crate::site::Site;
use crate::state::{self, coverage, forked};
use crate::thread::{self, OpenWait, Recorder, ThreadBlock};
use crate::{Nanos, clock};

type Join = unsafe extern "C" fn(libc::pthread_t, *mut *mut c_void) -> c_int;

cfg_select! {
    libc_overrides => {
        crate::os::interpose::real_definitions! {
            next:
            pthread_join: Join;
        }

        fn real_join() -> Join {
            real::pthread_join.resolve()
        }
    }
    _ => {
        crate::os::interpose::export_weakly!(pthread_join);

        fn real_join() -> Join {
            unsafe extern "C" fn join(joined: libc::pthread_t, result: *mut *mut c_void) -> c_int {
                unsafe extern "C" {
                    fn pthread_timedjoin_np(
                        _: libc::pthread_t, _: *mut *mut c_void, _: *const libc::timespec,
                    ) -> c_int;
                }
                // An old glibc must have a deadline, and for one musl would read the clock.
                static NEVER: libc::timespec = libc::timespec { tv_sec: 1 << 40, tv_nsec: 0 };
                let deadline = if cfg!(target_env = "musl") { std::ptr::null() } else { &raw const NEVER };
                // SAFETY: the caller's promise.
                unsafe { pthread_timedjoin_np(joined, result, deadline) }
            }
            join
        }
    }
}

/// Makes the host's `futex` call, and records it. Inlined, so that it adds no frame to a wait's
/// stack.
#[inline(always)]
pub(crate) fn futex([a, b, c, timeout, ..]: Arguments, call: impl FnOnce() -> c_long) -> c_long {
    let operation = b as c_int;
    // A futex that is shared with another process may be woken from there.
    if operation & libc::FUTEX_PRIVATE_FLAG == 0 {
        return call();
    }
    coverage::note_futex();
    let is_wait =
        matches!(operation & libc::FUTEX_CMD_MASK, libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET);
    if is_wait {
        forked::resume();
    }
    let Some(block) = thread::block().filter(|_| state::writes_events()) else {
        return call();
    };
    let instance = FutexMeter::instance(a as usize);
    let meter = FutexMeter::of(instance);
    match operation & libc::FUTEX_CMD_MASK {
        _ if is_wait && !block.is_in_wrapper() => {
            let site = call_stacks::site_of_wait();
            let begin = |recorder: &mut Recorder| begin_wait(recorder, site);
            meter.wait(instance, &block.streak, &begin, || {
                block.awaited.set_address(a as u64);
                block.awaited.set_untimed(timeout == 0);
                let result = block.os.showing_frame(call);
                let outcome = match (result < 0).then(|| Error::last_os_error().raw_os_error()) {
                    Some(Some(libc::EAGAIN)) => FutexOutcome::Changed,
                    Some(Some(libc::ETIMEDOUT)) => FutexOutcome::TimedOut,
                    _ => FutexOutcome::Slept,
                };
                (result, outcome)
            })
        }
        _ if is_wait => {
            block.awaited.set_untimed(timeout == 0);
            block.os.showing_frame(call)
        }
        libc::FUTEX_WAKE | libc::FUTEX_WAKE_BITSET => {
            let all = c as c_int > 1;
            let Some(reach) = meter.reach(all) else { return sample_wake_time(block, call) };
            let site = call_stacks::site_of_wake();
            let trace = |recorder: &mut Recorder, signal| recorder.hidden_signal(signal, site);
            let is_traced = meter.announce(instance, all, reach, &block.streak, &trace);
            let woken = sample_wake_time(block, call);
            if is_traced {
                meter.settle(reach, woken.try_into().unwrap_or(0));
            }
            woken
        }
        _ => call(),
    }
}

/// Makes a futex wake, and times a sample of them: removing the waits would save this time too.
#[inline(always)]
fn sample_wake_time(block: &ThreadBlock, wake: impl FnOnce() -> c_long) -> c_long {
    const TIMED_ONE_IN: u64 = 7;
    /// A longer wake means that the woken thread preempted the caller.
    const MAX_WAKE_TIME: Nanos = Nanos::micros(25);
    block.wakes.add(1);
    let began = block.wakes.get().is_multiple_of(TIMED_ONE_IN).then(clock::now);
    let woken = wake();
    if let Some(began) = began.filter(|_| woken > 0) {
        block.waking.add_time((clock::now() - began).min(MAX_WAKE_TIME).times(TIMED_ONE_IN));
    }
    woken
}

/// Counts and begins a wait at `site`, which is found first so that the recorder is not on its
/// stack.
pub(super) fn begin_wait(recorder: &mut Recorder, site: &'static Site) -> Option<OpenWait> {
    recorder.count_operation(site)?;
    recorder.begin_wait(site)
}

/// glibc waits for a thread without going through `syscall`. A cancellation may unwind through
/// this frame, which must have no landing pad, and so makes only `"C"` calls.
#[cfg_attr(libc_overrides, unsafe(no_mangle))]
#[inline(never)]
unsafe extern "C" fn pthread_join(joined: libc::pthread_t, result: *mut *mut c_void) -> c_int {
    let mut wait = None;
    let real = begin_join(&mut wait, joined);
    // SAFETY: the host's own call.
    let status = unsafe { real(joined, result) };
    end_join(&wait, joined);
    status
}

#[inline(never)]
extern "C" fn begin_join(wait: &mut Option<OpenWait>, joined: libc::pthread_t) -> Join {
    if thread::block().is_some_and(|block| !block.is_in_wrapper()) && state::writes_events() {
        let site = call_stacks::site_of_wait();
        *wait = thread::record(|recorder| begin_wait(recorder, site));
    }
    if let Some(block) = thread::block() {
        block.awaited.set_address(joined as usize as u64);
        block.awaited.set_untimed(true);
    }
    real_join()
}

#[inline(never)]
extern "C" fn end_join(wait: &Option<OpenWait>, joined: libc::pthread_t) {
    let Some(wait) = *wait else { return };
    thread::update(&mut |recorder| recorder.end_join(wait, join_instance(joined)));
}
