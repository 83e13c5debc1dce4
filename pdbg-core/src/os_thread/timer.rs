//! The timers that raise the sampler's signal, one on each thread's CPU clock.
//!
//! The kernel checks such a timer at its tick, and raises the signal on the way back to user code.
//! So a thread that is blocked in a system call is never interrupted.

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32};

use crate::memory::{Counter, List, list_node};
use crate::os::signals::SAMPLE_SIGNAL;
use crate::os::{cpu, keep_errno, masks, permit};
use crate::record::Unavailable;
use crate::state::{self, GOVERNOR, coverage};
use crate::{Nanos, clock};

/// The timers' interval. No kernel's tick is shorter, and overruns make up the difference.
const PERIOD: Nanos = Nanos::millis(1);
const NO_TIMER: i32 = -1;

/// With `Timer::id`, sequentially consistent: of a thread that starts its timer and one that stops
/// them all, at least one sees what the other did.
static SAMPLING: AtomicBool = AtomicBool::new(false);
/// The kernel's tick, or zero where that is not known.
pub(crate) static TICK: OnceLock<Nanos> = OnceLock::new();
/// Every timer that has ever been started.
static TIMERS: List<Timer> = List::new();

pub(crate) fn is_sampling() -> bool {
    SAMPLING.load(SeqCst)
}

/// Sets whether threads may start their timers. It leaves running timers alone.
pub(crate) fn set_sampling(is_on: bool) {
    SAMPLING.store(is_on, SeqCst);
}

/// Stops sampling on every thread, for good. Safe in a signal handler: only one caller ever gets
/// as far as storing the reason.
pub(crate) fn stop(why: Unavailable) {
    if stop_all() {
        coverage::note_no_samples(why);
    }
}

/// Stops sampling with no reason to report, and returns whether it was on.
#[inline(never)]
pub(crate) fn stop_all() -> bool {
    let was_sampling = SAMPLING.swap(false, SeqCst);
    if was_sampling {
        TIMERS.iter().for_each(Timer::stop);
    }
    was_sampling
}

/// The timers so far are the parent's, and their ids may come to be those of the host's own.
pub(crate) fn forget_all() {
    TIMERS.clear();
}

/// A thread's timer. The calls are raw, since older versions of libc allocate for them.
pub(crate) struct Timer {
    id: AtomicI32,
    fired_at: Counter,
    /// What its next sample stands for, if that is its first since it was started.
    first_weight: Counter,
    /// One more than the CPU time since its last sample, or zero before its first.
    unsampled: Counter,
    /// The thread's time in user code and in the kernel, and its page faults, as of `was_in_fault`.
    usage: [Counter; 3],
    is_listed: AtomicBool,
    older: List<Timer>,
}
list_node!(Timer, older);

impl Timer {
    pub(crate) const fn new() -> Self {
        Self {
            id: AtomicI32::new(NO_TIMER),
            fired_at: Counter::new(),
            first_weight: Counter::new(),
            unsampled: Counter::new(),
            usage: [const { Counter::new() }; 3],
            is_listed: AtomicBool::new(false),
            older: List::new(),
        }
    }

    /// Returns the CPU time that a sample stands for, if there is to be one.
    pub(crate) fn note_fired(&self, now: Nanos, overruns: u64) -> Option<Nanos> {
        self.fired_at.set(now.0);
        let first = self.first_weight.time();
        self.first_weight.set(0);
        let ran = if first > Nanos::ZERO { first } else { PERIOD.times(1 + overruns) };
        let tick = TICK.get().map_or(PERIOD, |tick| PERIOD.max(*tick));
        let mut unsampled = self.unsampled.get().checked_sub(1).map(Nanos);
        let weight = GOVERNOR.sample_weight((now, tick), ran, &mut unsampled);
        self.unsampled.set(unsampled.map_or(0, |time| time.0 + 1));
        weight
    }

    /// Whether the calling thread has had page faults since the last call, and the ticks have all found it in
    /// the kernel. Without a fault, that was for an interrupt.
    pub(crate) fn was_in_fault(&self) -> bool {
        let _errno = keep_errno();
        let Some(([user, kernel], faults)) = cpu::user_and_kernel_time().zip(cpu::page_faults())
        else {
            return false;
        };
        let has_grown = |(index, now): (usize, u64)| {
            let before = self.usage[index].get();
            self.usage[index].set(now);
            now != before
        };
        [(0, user.0), (1, kernel.0), (2, faults)].map(has_grown) == [false, true, true]
    }

    pub(crate) fn fired_at(&self) -> Nanos {
        self.fired_at.time()
    }

    /// Whether the thread was sampled recently. The time allows for many threads that share a core.
    pub(crate) fn has_fired_recently(&self) -> bool {
        const RECENT_TIME: Nanos = Nanos::millis(200);
        self.fired_at.get() != 0 && clock::now() - self.fired_at.time() < RECENT_TIME
    }

    /// Starts to sample the calling thread, whose id is `thread`.
    #[inline(never)]
    pub(crate) fn start(&'static self, thread: i32) {
        // A sample left pending on a thread that blocks it would come out of the host's `sigwait`.
        if !is_sampling() || masks::contains(&masks::change(libc::SIG_BLOCK, None), SAMPLE_SIGNAL) {
            return;
        }
        let period = libc::timespec { tv_sec: 0, tv_nsec: PERIOD.0 as _ };
        // The first tick that finds the thread running samples it, and stands for a whole tick. So
        // threads that are much briefer than one are sampled in proportion to their time too.
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 1 };
        let schedule = libc::itimerspec { it_interval: period, it_value: at_once };
        self.first_weight.set(TICK.get().copied().unwrap_or_default().0);
        self.unsampled.set(0);
        self.usage.iter().for_each(|count| count.set(0));
        let mut id = NO_TIMER;
        // SAFETY: the structs are plain data, and the pointers outlive the calls.
        unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = thread;
            event.sigev_signo = SAMPLE_SIGNAL;
            let clock = libc::CLOCK_THREAD_CPUTIME_ID;
            if libc::syscall(libc::SYS_timer_create, clock, &raw const event, &raw mut id) != 0 {
                return stop(Unavailable::TimerRefused);
            }
            libc::syscall(
                libc::SYS_timer_settime,
                id,
                0,
                &raw const schedule,
                ptr::null_mut::<c_void>(),
            );
        }
        if !self.is_listed.swap(true, Relaxed) {
            TIMERS.push(self);
        }
        self.id.store(id, SeqCst);
        if !is_sampling() {
            self.stop();
        }
    }

    #[cfg(not(libc_overrides))]
    pub(crate) fn is_running(&self) -> bool {
        self.id.load(Relaxed) != NO_TIMER
    }

    pub(crate) fn stop(&self) {
        let id = self.id.swap(NO_TIMER, SeqCst);
        // A forked child has the ids but not the timers, and may have made its own.
        if id != NO_TIMER
            && let Some(_permit) = permit()
            && state::is_own_process()
        {
            // SAFETY: the timer is ours, and the swap lets only one thread delete it.
            unsafe { libc::syscall(libc::SYS_timer_delete, id) };
        }
    }
}
