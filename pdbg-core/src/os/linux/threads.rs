//! The process's threads as the kernel and libc know them: their ids, names and ends.

use std::ffi::{c_int, c_void};
use std::io::ErrorKind::NotFound;
use std::os::unix::fs::MetadataExt;

use super::text::{leading_number, until_nul};
use crate::os::{OWN_THREAD_NAME, ThreadName, masks, permit};

/// The most bytes of a thread's name that the kernel keeps.
pub(crate) const NAME_LEN: usize = 15;

/// What libc passes to `clone` for a thread.
pub(crate) const CLONE_FLAGS: c_int = libc::CLONE_VM
    | libc::CLONE_FS
    | libc::CLONE_FILES
    | libc::CLONE_SIGHAND
    | libc::CLONE_THREAD
    | libc::CLONE_SYSVSEM
    | libc::CLONE_SETTLS
    | libc::CLONE_PARENT_SETTID
    | libc::CLONE_CHILD_CLEARTID
    | if cfg!(target_env = "musl") { 0x40_0000 } else { 0 };

/// A thread-specific value of libc's. Its destructor runs after those of the thread-locals, and
/// also after `pthread_exit`. libc runs it again for as long as it sets a value.
pub(crate) struct ExitKey(libc::pthread_key_t);

impl ExitKey {
    pub(crate) fn new(destructor: extern "C" fn(*mut c_void)) -> Option<Self> {
        let mut key = 0;
        // SAFETY: the pointer outlives the call.
        (unsafe { libc::pthread_key_create(&raw mut key, Some(destructor)) } == 0)
            .then_some(Self(key))
    }

    /// Has the destructor called with the address `value` when the calling thread ends.
    pub(crate) fn set(&self, value: usize) {
        // SAFETY: the key exists, and the value is never dereferenced.
        unsafe { libc::pthread_setspecific(self.0, std::ptr::without_provenance(value)) };
    }
}

/// Whether the thread that the process began with has ended. It opens no descriptor.
pub(crate) fn has_main_ended() -> bool {
    std::fs::metadata("/proc/self/root").is_err_and(|error| error.kind() == NotFound)
}

/// How many threads the process has. Safe in a signal handler.
#[inline(never)]
pub(crate) fn count() -> Option<u64> {
    // Two links are any directory's.
    std::fs::metadata("/proc/self/task").ok()?.nlink().checked_sub(2)
}

/// Calls `visit` with the id of each thread of the process. Safe in a signal handler.
pub(crate) fn for_each(visit: &dyn Fn(i32)) {
    /// Where the length and the name lie in one of the kernel's entries.
    const LEN: usize = 16;
    const NAME: usize = 19;
    let (flags, mut buffer) = (libc::O_RDONLY | libc::O_DIRECTORY | libc::O_CLOEXEC, [0_u8; 1_024]);
    // SAFETY: the path is a C string.
    let tasks = unsafe {
        libc::syscall(libc::SYS_openat, libc::AT_FDCWD, c"/proc/self/task".as_ptr(), flags)
    };
    if tasks < 0 {
        return;
    }
    // SAFETY: the buffer has the length given.
    let read = |buffer: &mut [u8]| unsafe {
        libc::syscall(libc::SYS_getdents64, tasks, buffer.as_mut_ptr(), buffer.len())
    };
    while let len @ 1.. = read(&mut buffer) {
        let mut entries = &buffer[..len as usize];
        while let Some(&[low, high]) = entries.get(LEN..LEN + 2)
            && let Some((entry, rest)) =
                entries.split_at_checked(u16::from_ne_bytes([low, high]).into())
            && let Some(name) = entry.get(NAME..)
        {
            if let Some(id) = leading_number(until_nul(name), 10) {
                visit(id as i32);
            }
            entries = rest;
        }
    }
    // SAFETY: the descriptor is our own.
    unsafe { libc::syscall(libc::SYS_close, tasks) };
}

/// Waits until the kernel no longer counts a thread that has ended. A join returns before that.
pub(crate) fn wait_until_gone(thread: i32) {
    // SAFETY: signal zero only asks whether the thread exists.
    while unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), thread, 0) } == 0 {
        std::thread::sleep(std::time::Duration::from_micros(10));
    }
    // The thread leaves the process's list just after, under a lock that this call takes.
    masks::is_pending(libc::SIGKILL);
}

pub(crate) fn own_id() -> i32 {
    // SAFETY: `gettid` has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

/// Whether the caller is the thread that the process began with.
pub(crate) fn is_main() -> bool {
    own_id() as u32 == std::process::id()
}

/// Whether the caller has the name of a collector's thread.
pub(crate) fn is_a_collector() -> bool {
    kernel_name().is_some_and(|name| name.as_str().as_bytes() == OWN_THREAD_NAME.to_bytes())
}

#[inline(never)]
pub(crate) fn kernel_name() -> Option<ThreadName> {
    let (_permit, mut buffer) = (permit()?, [0_u8; NAME_LEN + 1]);
    // SAFETY: the buffer has the 16 bytes that the call writes.
    unsafe { libc::prctl(libc::PR_GET_NAME, buffer.as_mut_ptr()) };
    Some(ThreadName::new(until_nul(&buffer)))
}
