//! Calls a function on another stack, or so that an abort inside it returns to the caller.

use std::cell::Cell;
use std::ffi::c_void;

/// The kind of work, which decides whether an abort inside it is pdbg's.
#[derive(Clone, Copy)]
pub(crate) enum WorkKind {
    /// Own work. No handler of the host's runs inside it, so every abort is pdbg's.
    OwnWork,
    /// A slow path of the recorder. Only a panic there is pdbg's.
    Recorder,
    /// An abort there ends the process.
    Ending,
}

thread_local! {
    /// The frame of the `call_on` that began each scope, or zero outside it. Neither nests.
    static OWN_WORK: Cell<usize> = const { Cell::new(0) };
    static RECORDER: Cell<usize> = const { Cell::new(0) };
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let pointer: usize;
    // A variable's address would not always do: AddressSanitizer keeps variables elsewhere.
    cfg_select! {
        // SAFETY: it only reads the register.
        target_arch = "x86_64" => { unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack)) }; }
        // SAFETY: as above.
        target_arch = "aarch64" => { unsafe { std::arch::asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack)) }; }
        _ => { pointer = std::ptr::from_mut(std::hint::black_box(&mut 0_usize)).addr(); }
    }
    pointer
}

/// Runs `work`, on the stack that begins at `top` if there is one.
///
/// # Safety
/// The stack is aligned, has room, and is in no other use. `work` does not unwind.
pub(crate) unsafe fn run(kind: WorkKind, top: Option<usize>, mut work: &mut dyn FnMut()) {
    extern "C" fn call(work: *mut c_void) {
        // SAFETY: this is the pointer that was passed below.
        unsafe { (*work.cast::<&mut dyn FnMut()>())() }
    }
    let unused = Cell::new(0);
    let frame = match kind {
        WorkKind::OwnWork => OWN_WORK.with(Cell::as_ptr),
        WorkKind::Recorder if !std::thread::panicking() => RECORDER.with(Cell::as_ptr),
        WorkKind::Recorder | WorkKind::Ending => unused.as_ptr(),
    };
    // SAFETY: the caller's promise, and the cell outlives the call.
    unsafe {
        machine::call_on((&raw mut work).cast(), call, top.unwrap_or(0), frame);
        frame.write(0);
    }
}

/// The calling thread is about to abort, or is deadlocked. If pdbg's own work is the cause, this
/// runs `before_leaving` and returns from the `run` that began that work. What the work held is
/// leaked, and recording stops, so nothing reads it again.
pub(crate) fn abandon_own_work(before_leaving: impl FnOnce()) {
    let recorder = RECORDER.get();
    let frame = if recorder != 0 && std::thread::panicking() { recorder } else { OWN_WORK.get() };
    if frame != 0 {
        before_leaving();
        RECORDER.set(0);
        // SAFETY: the frame is live, since `run` clears the cell before it returns.
        unsafe { machine::leave(frame) };
    }
}

/// `call_on` saves the registers that a callee must keep, notes its frame, and calls `function`.
/// `leave` returns from the `call_on` that has a frame.
mod machine {
    use std::ffi::c_void;

    type Function = extern "C" fn(*mut c_void);

    cfg_select! {
        target_arch = "x86_64" => {
            #[unsafe(naked)]
            pub(super) unsafe extern "C" fn call_on(
                argument: *mut c_void, function: Function, top: usize, frame: *mut usize,
            ) {
                std::arch::naked_asm!(
                    ".cfi_startproc",
                    "push rbp",
                    ".cfi_def_cfa_offset 16",
                    ".cfi_offset rbp, -16",
                    "mov rbp, rsp",
                    ".cfi_def_cfa_register rbp",
                    "push rbx; push r12; push r13; push r14; push r15; push rax",
                    "mov [rcx], rbp",
                    "test rdx, rdx",
                    "cmovnz rsp, rdx",
                    "call rsi",
                    "mov rdi, rbp",
                    "jmp {leave}",
                    ".cfi_endproc",
                    leave = sym leave,
                )
            }

            #[unsafe(naked)]
            pub(super) unsafe extern "C" fn leave(frame: usize) {
                std::arch::naked_asm!(
                    "lea rsp, [rdi - 40]",
                    "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
                    "ret",
                )
            }
        }
        target_arch = "aarch64" => {
            #[unsafe(naked)]
            pub(super) unsafe extern "C" fn call_on(
                argument: *mut c_void, function: Function, top: usize, frame: *mut usize,
            ) {
                std::arch::naked_asm!(
                    ".cfi_startproc",
                    "stp x29, x30, [sp, #-160]!",
                    "mov x29, sp",
                    ".cfi_def_cfa x29, 160",
                    ".cfi_offset x29, -160",
                    ".cfi_offset x30, -152",
                    "stp x19, x20, [sp, #16]; stp x21, x22, [sp, #32]; stp x23, x24, [sp, #48]",
                    "stp x25, x26, [sp, #64]; stp x27, x28, [sp, #80]",
                    "stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]",
                    "stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]",
                    "str x29, [x3]",
                    "cbz x2, 2f",
                    "mov sp, x2",
                    "2: blr x1",
                    "mov x0, x29",
                    "b {leave}",
                    ".cfi_endproc",
                    leave = sym leave,
                )
            }

            #[unsafe(naked)]
            pub(super) unsafe extern "C" fn leave(frame: usize) {
                std::arch::naked_asm!(
                    "mov sp, x0",
                    "ldp x19, x20, [sp, #16]; ldp x21, x22, [sp, #32]; ldp x23, x24, [sp, #48]",
                    "ldp x25, x26, [sp, #64]; ldp x27, x28, [sp, #80]",
                    "ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]",
                    "ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]",
                    "ldp x29, x30, [sp], #160",
                    "ret",
                )
            }
        }
        _ => {
            /// With no assembly for this processor, the call stays where it is and notes no frame.
            pub(super) unsafe fn call_on(
                argument: *mut c_void, function: Function, _: usize, _: *mut usize,
            ) {
                function(argument);
            }

            pub(super) unsafe fn leave(_: usize) {}
        }
    }
}

#[cfg(all(test, known_processor))]
mod tests {
    use super::*;

    #[test]
    fn work_runs_on_the_stack_that_it_is_given() {
        let mut stack = vec![0_u128; 4_096];
        let stack = stack.as_mut_ptr_range();
        let mut place = 0;
        let mut work = || place = stack_pointer();
        // SAFETY: the stack is aligned, and far larger than the work needs.
        unsafe { run(WorkKind::Ending, Some(stack.end.expose_provenance()), &mut work) };
        assert!((stack.start.addr()..stack.end.addr()).contains(&place));
    }

    #[test]
    fn only_pdbgs_own_abort_is_taken_back() {
        let abandons = |kind| {
            let mut got_past = false;
            let mut work = || {
                abandon_own_work(|| ());
                got_past = true;
            };
            // SAFETY: there is no other stack, and the work holds nothing.
            unsafe { run(kind, None, &mut work) };
            !got_past
        };
        // A host's signal handler may abort on top of the recorder.
        assert_eq!(
            [WorkKind::OwnWork, WorkKind::Recorder, WorkKind::Ending].map(abandons),
            [true, false, false]
        );
        abandon_own_work(|| ());
    }

    #[test]
    fn a_panic_in_the_recorder_is_taken_back() {
        struct Aborts;
        impl Drop for Aborts {
            fn drop(&mut self) {
                abandon_own_work(|| ());
            }
        }
        let mut work = || {
            let _aborts = Aborts;
            std::panic::resume_unwind(Box::new(()));
        };
        // On a thread of its own, which std takes to be panicking from then on.
        let thread = std::thread::spawn(move || {
            // SAFETY: the unwinding ends in the destructor.
            unsafe { run(WorkKind::Recorder, None, &mut work) };
            std::thread::panicking()
        });
        assert!(thread.join().unwrap(), "the call returned in the midst of the panic");
    }
}
