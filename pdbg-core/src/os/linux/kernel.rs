//! Makes a system call past all of pdbg's overrides.

use std::ffi::c_long;

pub(crate) type Arguments = [c_long; 6];

/// The system call, with libc's way of failing.
///
/// # Safety
/// As for the call itself.
#[inline(always)]
pub(crate) unsafe fn call(number: c_long, [a, b, c, d, e, f]: Arguments) -> c_long {
    cfg_select! {
        target_arch = "x86_64" => {{
            let result: c_long;
            // SAFETY: the kernel's calling convention, and the caller's promise.
            unsafe {
                std::arch::asm!(
                    // The number stays in a register, from which a sample can read it.
                    "mov eax, r12d",
                    "syscall",
                    in("r12") number, out("rax") result,
                    in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
                    lateout("rcx") _, lateout("r11") _,
                    options(nostack),
                );
                if (-4_095..0).contains(&result) {
                    *libc::__errno_location() = -result as std::ffi::c_int;
                    return -1;
                }
            }
            result
        }}
        // SAFETY: the caller's promise. Here libc's function is not overridden.
        _ => { unsafe { libc::syscall(number, a, b, c, d, e, f) } }
    }
}
