//! Names system calls, and tells which one a sleeping thread is in.

use std::ffi::{CStr, c_long};

use super::cpu::read_file;
use super::text::{leading_number, take_field};
use crate::record::{FileKind, KernelWork, OpenFile};

/// The name of a call that can take time.
pub(crate) fn name(number: c_long) -> Option<&'static str> {
    macro_rules! named {
        ($($name:ident)+) => { [$((libc::$name, stringify!($name))),+] };
    }
    const EVERYWHERE: &[(c_long, &str)] = &named! {
        SYS_read SYS_write SYS_close SYS_fstat SYS_lseek SYS_mmap SYS_mprotect SYS_munmap SYS_brk
        SYS_rt_sigaction SYS_rt_sigprocmask SYS_ioctl SYS_pread64 SYS_pwrite64 SYS_readv SYS_writev
        SYS_sched_yield SYS_mremap SYS_msync SYS_madvise SYS_nanosleep SYS_getpid SYS_socket
        SYS_connect SYS_accept SYS_sendto SYS_recvfrom SYS_sendmsg SYS_recvmsg SYS_shutdown SYS_bind
        SYS_setsockopt SYS_getsockopt SYS_clone SYS_execve SYS_wait4 SYS_kill SYS_fcntl SYS_flock
        SYS_fsync SYS_fdatasync SYS_ftruncate SYS_getcwd SYS_getrusage SYS_getppid SYS_sigaltstack
        SYS_rt_sigtimedwait SYS_rt_sigsuspend SYS_prctl SYS_sync SYS_gettid SYS_futex
        SYS_sched_getaffinity SYS_sched_setaffinity SYS_getdents64 SYS_clock_gettime
        SYS_clock_nanosleep SYS_epoll_ctl SYS_tgkill SYS_waitid SYS_openat SYS_mkdirat
        SYS_newfstatat SYS_unlinkat SYS_readlinkat SYS_faccessat SYS_pselect6 SYS_ppoll SYS_splice
        SYS_epoll_pwait SYS_fallocate SYS_accept4 SYS_pipe2 SYS_preadv SYS_pwritev SYS_recvmmsg
        SYS_sendmmsg SYS_renameat2 SYS_getrandom SYS_membarrier SYS_copy_file_range SYS_statx
        SYS_io_uring_enter SYS_io_getevents SYS_clone3 SYS_epoll_pwait2 SYS_mlock SYS_semtimedop
    };
    const HERE: &[(c_long, &str)] = cfg_select! {
        target_arch = "x86_64" => { &named! {
            SYS_open SYS_stat SYS_lstat SYS_poll SYS_access SYS_select SYS_pause SYS_sendfile
            SYS_fork SYS_vfork SYS_rename SYS_mkdir SYS_rmdir SYS_unlink SYS_readlink SYS_epoll_wait
        } }
        _ => { &[] }
    };
    let known = EVERYWHERE.iter().chain(HERE).find(|known| known.0 == number)?;
    known.1.strip_prefix("SYS_")
}

/// Where a thread that is asleep in the kernel will go on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Asleep {
    pub(crate) kernel: KernelWork,
    /// The descriptor that its call reads or writes.
    pub(crate) descriptor: Option<u32>,
    pub(crate) stack_pointer: u64,
    pub(crate) address: u64,
}

/// The state in a thread's file `syscall`, which has none while the thread is runnable. The outer
/// `None` means that the file cannot be read.
pub(crate) fn asleep_in(file: &CStr) -> Option<Option<Asleep>> {
    read_file(file, &mut [0; 192]).map(parse_asleep)
}

/// The line has the call's number and its arguments, or else -1, and then the two pointers.
fn parse_asleep(mut line: &str) -> Option<Asleep> {
    let number = leading_number(take_field(&mut line, ' '), 10);
    let first_argument = line.strip_prefix("0x").and_then(|it| leading_number(it, 16));
    let mut last = [None; 2];
    while !line.is_empty() {
        last = [last[1], leading_number(take_field(&mut line, ' ').strip_prefix("0x")?, 16)];
    }
    let call = |number| KernelWork::SystemCall(name(number as c_long));
    let kernel = number.map_or(KernelWork::PageFault, call);
    let is_transfer = number.is_some_and(|number| TRANSFERS.contains(&(number as c_long)));
    let descriptor = first_argument.filter(|_| is_transfer).map(|descriptor| descriptor as u32);
    Some(Asleep { kernel, descriptor, stack_pointer: last[0]?, address: last[1]? })
}

/// The calls that wait for the file, pipe or socket in their first argument.
const TRANSFERS: [c_long; 22] = {
    use libc::*;
    [
        SYS_read,
        SYS_write,
        SYS_pread64,
        SYS_pwrite64,
        SYS_readv,
        SYS_writev,
        SYS_preadv,
        SYS_pwritev,
        SYS_sendto,
        SYS_recvfrom,
        SYS_sendmsg,
        SYS_recvmsg,
        SYS_sendmmsg,
        SYS_recvmmsg,
        SYS_connect,
        SYS_fsync,
        SYS_fdatasync,
        SYS_fallocate,
        SYS_getdents64,
        SYS_flock,
        SYS_splice,
        SYS_copy_file_range,
    ]
};

/// What one of the host's descriptors is now. `fstat` would have a network file system flush the file,
/// or ask its server.
pub(crate) fn open_file(descriptor: u32) -> Option<OpenFile> {
    const AT_STATX_DONT_SYNC: libc::c_int = 0x4000;
    const STATX_TYPE: libc::c_uint = 1;
    /// The kernel's `struct statx`, which not every libc declares.
    #[repr(C, align(8))]
    struct Statx {
        before: [u8; 28],
        mode: u16,
        after: [u8; 226],
    }
    let _permit = crate::os::permit()?;
    let mut status = Statx { before: [0; _], mode: 0, after: [0; _] };
    let (flags, status_at) = (libc::AT_EMPTY_PATH | AT_STATX_DONT_SYNC, &raw mut status);
    // SAFETY: the struct has the kernel's size, and both pointers outlive the call.
    let result = unsafe {
        libc::syscall(libc::SYS_statx, descriptor, c"".as_ptr(), flags, STATX_TYPE, status_at)
    };
    let mode = (result == 0).then_some(libc::mode_t::from(status.mode))?;
    let kind = match mode & libc::S_IFMT {
        libc::S_IFREG | libc::S_IFDIR | libc::S_IFBLK => FileKind::File,
        libc::S_IFIFO => FileKind::Pipe,
        libc::S_IFSOCK => FileKind::Socket,
        _ => FileKind::Device,
    };
    Some(OpenFile { descriptor, kind })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_line_tells_a_call_from_a_fault_and_from_running() {
        let at = |kernel, descriptor| {
            Some(Asleep { kernel, descriptor, stack_pointer: 0x7f10, address: 0x55a0 })
        };
        let read = KernelWork::SystemCall(Some("read"));
        let line = format!("{} 0x3 0x1 0x2 0x0 0x0 0x0 0x7f10 0x55a0\n", libc::SYS_read);
        assert_eq!(parse_asleep(&line), at(read, Some(3)));
        assert_eq!(parse_asleep("-1 0x7f10 0x55a0\n"), at(KernelWork::PageFault, None));
        assert_eq!(parse_asleep("running\n"), None);
    }
}
