//! The system calls that pdbg makes after its start, on any thread, directly or through std and
//! libc.

use std::ffi::c_long;

use libc::*;

use super::filter::{self, FilterVerdict};
use crate::os::threads;

/// pdbg cannot do without these.
#[rustfmt::skip]
const ESSENTIAL: &[c_long] = &[
    // Threads, signals and clocks.
    SYS_futex, SYS_getpid, SYS_gettid, SYS_tgkill, SYS_exit, SYS_clock_gettime, SYS_clock_nanosleep,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigpending, SYS_rt_sigtimedwait,
    SYS_sigaltstack, SYS_restart_syscall, SYS_rseq,
    // Memory.
    SYS_munmap, SYS_brk,
    // Files.
    SYS_openat, SYS_read, SYS_write, SYS_lseek, SYS_close, SYS_fcntl, SYS_fstat, SYS_newfstatat,
    SYS_getdents64,
];

/// The essential calls that differ between architectures.
const ESSENTIAL_FOR_ARCH: &[c_long] = cfg_select! {
    all(target_arch = "x86_64", target_env = "musl") => {
        &[SYS_poll, SYS_rename, SYS_unlink, SYS_open, SYS_stat, SYS_lstat, SYS_nanosleep, SYS_tkill]
    }
    target_arch = "x86_64" => { &[SYS_poll, SYS_rename, SYS_unlink] }
    target_env = "musl" => {
        &[SYS_ppoll, SYS_renameat, SYS_renameat2, SYS_unlinkat, SYS_nanosleep, SYS_tkill]
    }
    _ => { &[SYS_ppoll, SYS_renameat, SYS_renameat2, SYS_unlinkat] }
};

/// These may fail, but must not kill.
#[rustfmt::skip]
const OPTIONAL: &[c_long] = &[
    SYS_clone3, SYS_set_robust_list, SYS_getrusage, SYS_prlimit64, SYS_sched_getaffinity,
    SYS_sched_yield, SYS_madvise, SYS_mremap, SYS_munlock, SYS_statx, SYS_getcwd, SYS_fchmod,
    SYS_getrandom,
    cfg_select! { target_arch = "x86_64" => { SYS_readlink } _ => { SYS_readlinkat } },
];

const SAMPLING: &[c_long] =
    &[SYS_timer_create, SYS_timer_settime, SYS_timer_delete, SYS_process_vm_readv, SYS_kill];

/// Filters often tell these calls apart by one argument: its position and its value.
const BY_ARGUMENT: &[(c_long, usize, u32, FilterVerdict)] = &[
    (SYS_clone, 0, threads::CLONE_FLAGS as u32, FilterVerdict::Allow),
    (SYS_mmap, 2, PROT_NONE as u32, FilterVerdict::Allow),
    (SYS_mmap, 2, PROT_READ as u32, FilterVerdict::Allow),
    (SYS_mmap, 2, (PROT_READ | PROT_WRITE) as u32, FilterVerdict::Allow),
    (SYS_mprotect, 2, PROT_NONE as u32, FilterVerdict::Allow),
    (SYS_mprotect, 2, (PROT_READ | PROT_WRITE) as u32, FilterVerdict::Allow),
    (SYS_prctl, 0, PR_GET_NAME as u32, FilterVerdict::Fail),
    (SYS_prctl, 0, PR_SET_NAME as u32, FilterVerdict::Fail),
    (
        SYS_ioctl,
        1,
        if cfg!(target_env = "musl") { TIOCGWINSZ } else { TCGETS } as u32,
        FilterVerdict::Fail,
    ),
];

/// Whether `program` lets pdbg make every call that it needs to record and report.
pub(super) fn allows_recording(program: &[sock_filter]) -> bool {
    is_at_worst(program, ESSENTIAL, FilterVerdict::Allow)
        && is_at_worst(program, ESSENTIAL_FOR_ARCH, FilterVerdict::Allow)
        && is_at_worst(program, OPTIONAL, FilterVerdict::Fail)
        && BY_ARGUMENT.iter().all(|&(number, position, value, worst)| {
            filter::evaluate(program, number, Some((position, value))) <= worst
        })
}

pub(super) fn allows_sampling(program: &[sock_filter]) -> bool {
    is_at_worst(program, SAMPLING, FilterVerdict::Allow)
}

pub(super) fn allows_private_descriptors(program: &[sock_filter]) -> bool {
    is_at_worst(program, &[SYS_close_range], FilterVerdict::Fail)
}

fn is_at_worst(program: &[sock_filter], calls: &[c_long], worst: FilterVerdict) -> bool {
    calls.iter().all(|&number| filter::evaluate(program, number, None) <= worst)
}
