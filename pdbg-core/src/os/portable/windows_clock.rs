//! The CPU clocks of threads, on Windows. They move in steps of the system's tick.

use std::ffi::c_void;

use crate::Nanos;

const THREAD_QUERY_LIMITED_INFORMATION: u32 = 0x800;
/// The unit of a `FILETIME`.
const TICK: Nanos = Nanos(100);

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn GetCurrentThread() -> *mut c_void;
    safe fn GetCurrentThreadId() -> u32;
    safe fn OpenThread(access: u32, is_inherited: i32, thread: u32) -> *mut c_void;
    fn CloseHandle(handle: *mut c_void) -> i32;
    safe fn GetThreadTimes(
        thread: *mut c_void,
        created: &mut u64,
        ended: &mut u64,
        kernel: &mut u64,
        user: &mut u64,
    ) -> i32;
}

/// A thread's id, which is never zero. No handle is kept, since a host may count those.
#[derive(Clone, Copy)]
pub(crate) struct ThreadClock(pub(crate) u64);

fn read(thread: *mut c_void) -> Option<Nanos> {
    let [mut created, mut ended, mut kernel, mut user] = [0; 4];
    let status = GetThreadTimes(thread, &mut created, &mut ended, &mut kernel, &mut user);
    (status != 0).then(|| TICK.times(kernel + user))
}

impl ThreadClock {
    pub(crate) fn own() -> Option<Self> {
        Some(Self(GetCurrentThreadId().into()))
    }

    pub(crate) fn read_own() -> Option<Nanos> {
        read(GetCurrentThread())
    }

    pub(crate) fn read(self) -> Option<Nanos> {
        let thread = OpenThread(THREAD_QUERY_LIMITED_INFORMATION, 0, self.0 as u32);
        if thread.is_null() {
            return None;
        }
        let time = read(thread);
        // SAFETY: the handle is our own.
        unsafe { CloseHandle(thread) };
        time
    }
}
