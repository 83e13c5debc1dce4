//! Overrides `execl` and its kin, to give the new program the mask that the host believes it has.
//!
//! Rust cannot define a function with a variable list of arguments. So each is a few instructions that
//! keep the arguments as they are, and then jump to libc's.

use super::blocking;
use crate::{run, thread};

type Function = unsafe extern "C" fn();

real! {
    real_execl: Function = c"execl";
    real_execle: Function = c"execle";
    real_execlp: Function = c"execlp";
}

/// If the call fails, the sampler's signal stays blocked, so the thread is sampled no more.
extern "C" fn prepare(real: extern "C" fn() -> Function) -> Function {
    if blocking::show_true_mask() && run::is_own_process() {
        thread::block().inspect(|block| block.os.timer.stop());
    }
    real()
}

macro_rules! listed {
    ($($name:ident = $real:ident;)+) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
                "mov rdi, [rip + {real}@GOTPCREL]",
                "call {prepare}",
                "mov r11, rax",
                "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
                "jmp r11",
                real = sym $real,
                prepare = sym prepare,
            )
        }
    )+};
}

listed! {
    execl = real_execl;
    execle = real_execle;
    execlp = real_execlp;
}
