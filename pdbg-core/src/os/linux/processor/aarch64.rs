//! aarch64.

use std::arch::asm;
use std::ffi::{c_int, c_long};

use super::{Arguments, FramePosition, INTERRUPTED, ReadMemory, SystemCall};
use crate::a64::{self, Instruction};

/// The oldest Linux that raises a CPU timer's signal only on the way back to user code.
pub(crate) const MIN_SAMPLED_KERNEL: Option<(u64, u64)> = Some((5, 16));

/// The numbers that DWARF gives the registers.
pub(crate) const FRAME_POINTER: u8 = 29;
pub(crate) const STACK_POINTER: u8 = 31;
pub(crate) const PROGRAM_COUNTER: u8 = 32;
/// Where a call leaves its return address, unless that is on the stack.
pub(crate) const LINK_REGISTER: Option<u8> = Some(30);

/// The register that has a system call's number, and keeps it.
const CALL_NUMBER: u8 = 8;

/// The registers of code that a signal has interrupted, by their numbers.
#[derive(Clone, Copy)]
pub(crate) struct Interrupted([u64; PROGRAM_COUNTER as usize + 1]);

impl Interrupted {
    /// # Safety
    /// The kernel has written `context`.
    pub(crate) unsafe fn read(context: *const libc::mcontext_t) -> Self {
        // SAFETY: the caller's promise. They lie in that order after the address of the last fault.
        unsafe { Self(context.cast::<u64>().add(1).cast::<[u64; _]>().read()) }
    }

    pub(crate) fn address(&self) -> u64 {
        self.numbered(PROGRAM_COUNTER)
    }

    pub(crate) fn stack_pointer(&self) -> u64 {
        self.numbered(STACK_POINTER)
    }

    /// The general register that has this number in DWARF.
    pub(crate) fn numbered(&self, number: u8) -> u64 {
        self.0[usize::from(number)]
    }

    pub(crate) fn first_sixteen(&self) -> [u64; 16] {
        std::array::from_fn(|number| self.0[number])
    }

    /// Whether the instruction faulted and must run again, if the registers tell.
    pub(crate) fn is_restarted(&self) -> Option<bool> {
        None
    }

    /// Whether the instruction at `address` makes a system call, if it can be read.
    fn calls_at(address: u64, read: ReadMemory) -> Option<bool> {
        let mut code = [0; a64::LEN as usize];
        let len = read(address, &mut code);
        Some(a64::decode(&code[..len], address).next()? == Instruction::SystemCall)
    }

    /// No register shows a system call, so the code is read. The kernel begins a call again by going
    /// back to its instruction.
    pub(crate) fn system_call(&self, read: ReadMemory) -> SystemCall {
        let [result, second, third, ..] = self.0;
        if Self::calls_at(self.address(), read) != Some(false) {
            SystemCall::Interrupted
        } else if self.call_just_made(read).is_none() {
            SystemCall::None
        } else if result == INTERRUPTED {
            SystemCall::Interrupted
        } else {
            SystemCall::JustDone { arguments: [second as u32, third as u32] }
        }
    }

    /// The system call that the code has just left, if it has, and its number if that is known.
    pub(crate) fn call_just_made(&self, read: ReadMemory) -> Option<Option<c_long>> {
        let number = c_long::from(self.numbered(CALL_NUMBER) as c_int);
        Self::calls_at(self.address().wrapping_sub(a64::LEN), read)?.then_some(Some(number))
    }
}

/// Whether `code` ends in a system call for which it loads the constant `number`.
pub(crate) fn ends_in_call_of(number: c_long, code: &[u8]) -> bool {
    /// Enough to load all the call's arguments.
    const SET_UP_INSTRUCTIONS: usize = 16;
    let loads_number = Instruction::LoadConstant { register: CALL_NUMBER, value: number as u16 };
    let mut earlier = a64::decode(code, 0).rev();
    earlier.next() == Some(Instruction::SystemCall)
        && earlier.take(SET_UP_INSTRUCTIONS).any(|instruction| instruction == loads_number)
}

/// Makes a system call, and returns what the kernel does.
///
/// # Safety
/// As for the call itself.
#[inline(always)]
pub(crate) unsafe fn system_call(number: c_long, [a, b, c, d, e, f]: Arguments) -> c_long {
    let result;
    // SAFETY: the kernel's calling convention, and the caller's promise.
    unsafe {
        asm!(
            // So `ends_in_call_of` never takes this for one of the host's.
            "mov x8, x9",
            "svc #0",
            in("x9") number, out("x8") _,
            inout("x0") a => result, in("x1") b, in("x2") c, in("x3") d, in("x4") e, in("x5") f,
            // The kernel does not keep SVE's registers.
            clobber_abi("C"),
            options(nostack),
        );
    }
    result
}

/// Starts a thread that has the caller's thread-locals, calls `run`, and ends. The kernel keeps its id
/// in `id` until then.
///
/// # Safety
/// The stack, the id and the argument outlive the thread.
pub(crate) unsafe fn start_thread<T>(
    flags: c_int,
    stack_top: *mut u8,
    id: *mut u32,
    run: unsafe extern "C" fn(*mut T),
    argument: *mut T,
) -> c_long {
    let result;
    // SAFETY: the kernel's calling convention. The new thread never leaves this block.
    unsafe {
        asm!(
            "mrs x3, tpidr_el0",
            "svc #0",
            "cbnz x0, 2f",
            "mov x29, xzr",
            "mov x0, x9",
            "blr x10",
            "mov x8, {exit}",
            "mov x0, xzr",
            "svc #0",
            "2:",
            exit = const libc::SYS_exit,
            in("x8") libc::SYS_clone,
            inout("x0") c_long::from(flags) => result, in("x1") stack_top, in("x2") id, in("x4") id,
            in("x9") argument, in("x10") run,
            out("x3") _,
            clobber_abi("C"),
        );
    }
    result
}

/// The caller's own frame, whose return address is then on the stack.
#[inline(always)]
pub(crate) fn own_frame() -> FramePosition {
    let (address, stack_pointer, frame_pointer);
    // SAFETY: it only copies registers. That it uses the link register has the caller save that first.
    unsafe {
        asm!(
            "adr x30, .", "mov {}, sp", "mov {}, x29",
            out(reg) stack_pointer, out(reg) frame_pointer, out("x30") address,
            options(nostack, preserves_flags),
        );
    }
    FramePosition { address, stack_pointer, frame_pointer }
}

/// Reads a word that may be part of any variable, or of none.
///
/// # Safety
/// It is mapped.
#[inline(always)]
pub(crate) unsafe fn load(address: usize) -> u64 {
    let word;
    // SAFETY: the caller's promise.
    unsafe {
        asm!("ldr {}, [{}]", out(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    word
}

/// The address of code in a return address, whose upper bits pointer authentication may have signed.
#[inline(always)]
pub(crate) fn without_signature(mut address: u64) -> u64 {
    // SAFETY: this is `xpaclri`, which does nothing on a processor that signs nothing.
    unsafe {
        asm!("hint #7", inout("x30") address, options(pure, nomem, nostack, preserves_flags))
    };
    address
}

/// Keeps a core's adders busy for about 0.5 µs. The time that this takes measures the core's speed.
pub(crate) fn run_speed_test() {
    // SAFETY: it changes only the registers that it is given, and the flags.
    unsafe {
        asm!(
            ".p2align 6",
            "2:",
            ".rept 4",
            "add {0}, {0}, {trips}; add {1}, {1}, {trips}; add {2}, {2}, {trips}",
            "add {3}, {3}, {trips}; add {4}, {4}, {trips}; add {5}, {5}, {trips}",
            ".endr",
            "subs {trips}, {trips}, #1",
            "b.ne 2b",
            out(reg) _, out(reg) _, out(reg) _, out(reg) _, out(reg) _, out(reg) _,
            trips = inout(reg) 256_u64 => _,
            options(nostack),
        );
    }
}
