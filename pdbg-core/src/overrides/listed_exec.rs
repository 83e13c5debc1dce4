//! Overrides `execl` and its variants, to give the new program the mask that the host believes it
//! has.
//!
//! Rust cannot define a function with a variable list of arguments. So each is a few instructions
//! that keep the arguments as they are, and then jump to libc's.

use crate::os::interpose::{RealDefinition, real_definitions};
use crate::os_thread::sample_mask;
use crate::{state, thread};

type Function = unsafe extern "C" fn();

real_definitions! {
    next:
    execl: Function;
    execle: Function;
    execlp: Function;
}

/// If the call fails, the sampler's signal stays blocked, so the thread is sampled no more.
extern "C" fn prepare(real: &RealDefinition<Function>) -> Function {
    if sample_mask::show_true_mask() && state::is_own_process() {
        thread::block().inspect(|block| block.os.timer.stop());
    }
    real.resolve()
}

macro_rules! listed {
    ($($name:ident)+) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                crate::os::interpose::landing_pad!(),
                cfg_select! {
                    target_arch = "x86_64" => {
                        "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax
                         mov rdi, [rip + {real}@GOTPCREL]
                         call {prepare}
                         mov r11, rax
                         pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi
                         jmp r11"
                    }
                    _ => {
                        "stp x29, x30, [sp, #-80]!
                         stp x0, x1, [sp, #16]; stp x2, x3, [sp, #32]
                         stp x4, x5, [sp, #48]; stp x6, x7, [sp, #64]
                         adrp x0, :got:{real}
                         ldr x0, [x0, :got_lo12:{real}]
                         bl {prepare}
                         mov x16, x0
                         ldp x0, x1, [sp, #16]; ldp x2, x3, [sp, #32]
                         ldp x4, x5, [sp, #48]; ldp x6, x7, [sp, #64]
                         ldp x29, x30, [sp], #80
                         br x16"
                    }
                },
                real = sym real::$name,
                prepare = sym prepare,
            )
        }
    )+};
}

listed!(execl execle execlp);
