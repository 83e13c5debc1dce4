//! The CPU clocks of threads, on a Unix.

use crate::Nanos;

/// Names one thread's clock, and is never zero. Once the thread has ended, reading it only fails.
#[derive(Clone, Copy)]
pub(crate) struct ThreadClock(pub(crate) u64);

fn read(clock: libc::clockid_t) -> Option<Nanos> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer outlives the call, and an unknown clock is only an error.
    let status = unsafe { libc::clock_gettime(clock, &raw mut time) };
    (status == 0).then(|| Nanos(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64))
}

impl ThreadClock {
    pub(crate) fn read_own() -> Option<Nanos> {
        read(libc::CLOCK_THREAD_CPUTIME_ID)
    }
}

cfg_select! {
    // Apple's systems have no `pthread_getcpuclockid`. The name is the thread's Mach port.
    target_vendor = "apple" => {
        impl ThreadClock {
            pub(crate) fn own() -> Option<Self> {
                // SAFETY: the handle is the caller's own, and the call takes no reference to the port.
                Some(Self(unsafe { libc::pthread_mach_thread_np(libc::pthread_self()) }.into()))
            }

            pub(crate) fn read(self) -> Option<Nanos> {
                let mut words = libc::THREAD_BASIC_INFO_COUNT;
                // SAFETY: the struct is plain data of that many words, and a dead port is only an error.
                let (status, info) = unsafe {
                    let mut info: libc::thread_basic_info = std::mem::zeroed();
                    let (port, flavour) = (self.0 as _, libc::THREAD_BASIC_INFO as _);
                    (libc::thread_info(port, flavour, (&raw mut info).cast(), &raw mut words), info)
                };
                let micros = |time: libc::time_value_t| time.seconds as u64 * 1_000_000 + time.microseconds as u64;
                (status == libc::KERN_SUCCESS).then(|| Nanos::micros(micros(info.user_time) + micros(info.system_time)))
            }
        }
    }
    any(target_os = "linux", target_os = "android", target_os = "freebsd", target_os = "netbsd", target_os = "openbsd") => {
        impl ThreadClock {
            pub(crate) fn own() -> Option<Self> {
                let mut clock = 0;
                // SAFETY: the handle is the caller's own, and the pointer outlives the call.
                let status = unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &raw mut clock) };
                (status == 0).then_some(Self(clock as u64))
            }

            pub(crate) fn read(self) -> Option<Nanos> {
                read(self.0 as libc::clockid_t)
            }
        }
    }
    _ => {
        impl ThreadClock {
            pub(crate) fn own() -> Option<Self> {
                None
            }

            pub(crate) fn read(self) -> Option<Nanos> {
                None
            }
        }
    }
}
