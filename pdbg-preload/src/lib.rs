//! The shared library that `cargo pdbg record` puts in `LD_PRELOAD`: the recorder of
//! [pdbg](https://docs.rs/pdbg), for a program that does not link it.

#![cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_env = "gnu"
))]

use std::ffi::c_char;

pdbg_core::before_main!(|| {
    if pdbg_core::claim_preloaded_process() {
        pdbg_runtime::start_preloaded();
    }
});

// A shared library reaches its thread-locals through `__tls_get_addr`, and glibc's may lock and
// allocate after any `dlopen`, which a signal handler must not. A preloaded library's thread-locals
// lie at a fixed distance from the thread pointer, so this private definition only adds offsets. Its
// argument points to a module's number, which is always this library's, and an offset in its block.
// On aarch64 the loader gives such a library descriptors that do the same.
#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    "pdbg_tls_anchor: .zero 1",
    ".popsection",
    ".pushsection .text.__tls_get_addr, \"ax\", @progbits",
    ".globl __tls_get_addr",
    ".hidden __tls_get_addr",
    ".type __tls_get_addr, @function",
    "__tls_get_addr:",
    ".cfi_startproc",
    "movq pdbg_tls_anchor@gottpoff(%rip), %rax",
    "addq %fs:0, %rax",
    "movq $pdbg_tls_anchor@dtpoff, %rdx",
    "subq %rdx, %rax",
    "addq 8(%rdi), %rax",
    "ret",
    ".cfi_endproc",
    ".size __tls_get_addr, . - __tls_get_addr",
    ".popsection",
    options(att_syntax),
);

/// AddressSanitizer's shared runtime ends a program in which another library comes first, in case
/// that one replaces `malloc`. This one does not.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
