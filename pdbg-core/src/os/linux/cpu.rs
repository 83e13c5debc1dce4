//! The kernel's accounts of a thread's time, and the cycle counter.

use std::ffi::CStr;
use std::sync::OnceLock;

use super::text::{leading_number, take_field, until_nul};
use crate::Nanos;
use crate::os::{ContextSwitches, Cycles, permit};

/// Whether the kernel trusts the cycle counter enough to keep its own time by it.
pub(crate) fn cycles_are_stable() -> bool {
    let source = c"/sys/devices/system/clocksource/clocksource0/current_clocksource";
    // Under Valgrind the readings that find its rate are too slow to be exact.
    cfg!(target_arch = "x86_64")
        && !super::valgrind::is_running()
        && read_file(source, &mut [0; 32]) == Some("tsc\n")
}

#[inline]
pub(crate) fn cycles() -> Cycles {
    // Without the fence, the counter would be read while the timed code was still running.
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction.
    unsafe {
        std::arch::x86_64::_mm_lfence();
    }
    cycles_unordered()
}

#[inline]
pub(crate) fn cycles_unordered() -> Cycles {
    cfg_select! {
        target_arch = "x86_64" => {
            // SAFETY: every x86-64 processor has the instruction.
            Cycles(unsafe { std::arch::x86_64::_rdtsc() })
        }
        _ => { Cycles(0) }
    }
}

/// The calling thread's CPU time.
pub(crate) fn cpu_time() -> Option<Nanos> {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The calling thread's time in user code and in the kernel, as the kernel's ticks have shared it out.
pub(crate) fn user_and_kernel_time() -> Option<[Nanos; 2]> {
    // The kernel's encoding of the caller's own clocks: that of both times, and that of the first.
    const BOTH: libc::clockid_t = !0 << 3 | 4;
    const USER: libc::clockid_t = BOTH | 1;
    let user = read_clock(USER)?;
    Some([user, read_clock(BOTH)? - user])
}

/// The CPU time of all the process's threads but the caller, those that have ended too.
pub(crate) fn time_of_other_threads() -> Option<Nanos> {
    Some(read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)? - cpu_time()?)
}

pub(crate) fn read_clock(clock: libc::clockid_t) -> Option<Nanos> {
    let _permit = permit()?;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer outlives the call, and an unknown clock is only an error.
    let status = unsafe { libc::clock_gettime(clock, &raw mut time) };
    (status == 0).then(|| Nanos(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64))
}

fn own_usage() -> Option<libc::rusage> {
    let _permit = permit()?;
    // SAFETY: the struct is plain data, which the call fills in or leaves zeroed.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage);
        Some(usage)
    }
}

pub(crate) fn context_switches() -> Option<ContextSwitches> {
    let usage = own_usage()?;
    Some(ContextSwitches { voluntary: usage.ru_nvcsw as u64, involuntary: usage.ru_nivcsw as u64 })
}

/// The calling thread's page faults.
pub(crate) fn page_faults() -> Option<u64> {
    own_usage().map(|usage| (usage.ru_minflt + usage.ru_majflt) as u64)
}

/// How long the calling thread has been runnable without a core.
pub(crate) fn run_delay() -> Option<Nanos> {
    run_delay_in(c"/proc/thread-self/schedstat")
}

pub(crate) fn run_delay_in(schedstat: &CStr) -> Option<Nanos> {
    let mut buffer = [0; 80];
    let mut numbers = read_file(schedstat, &mut buffer)?;
    let _cpu_time = take_field(&mut numbers, ' ');
    leading_number(numbers, 10).map(Nanos)
}

/// The start of a small file. No descriptor is kept, since the host has only so many, and the
/// calls are raw, since libc's are points at which a thread can be cancelled.
#[inline(never)]
pub(crate) fn read_file<'a>(path: &CStr, buffer: &'a mut [u8]) -> Option<&'a str> {
    let (_permit, flags) = (permit()?, libc::O_RDONLY | libc::O_CLOEXEC);
    // SAFETY: the pointers are valid for the lengths given, and the descriptor is our own.
    let len = unsafe {
        let file = libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags);
        if file < 0 {
            return None;
        }
        let len = libc::syscall(libc::SYS_read, file, buffer.as_mut_ptr(), buffer.len());
        libc::syscall(libc::SYS_close, file);
        len
    };
    Some(until_nul(buffer.get(..usize::try_from(len).ok()?)?)).filter(|text| !text.is_empty())
}

/// The cores that the calling thread may run on.
pub(crate) fn affinity() -> libc::cpu_set_t {
    // SAFETY: the set is plain data of the size given.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &raw mut set);
        set
    }
}

/// The cores that the process started with. The first call is before the host can pin any thread.
pub(crate) fn first_affinity() -> &'static libc::cpu_set_t {
    static FIRST: OnceLock<libc::cpu_set_t> = OnceLock::new();
    FIRST.get_or_init(affinity)
}

pub(crate) fn visible_cores() -> u32 {
    // SAFETY: the set is a valid one.
    unsafe { libc::CPU_COUNT(first_affinity()) as u32 }
}
