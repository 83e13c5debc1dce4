//! x86-64.

use std::arch::asm;
use std::ffi::{c_int, c_long};

use super::{Arguments, FramePosition, INTERRUPTED, ReadMemory, SystemCall};

/// The oldest Linux that raises a CPU timer's signal only on the way back to user code.
pub(crate) const MIN_SAMPLED_KERNEL: Option<(u64, u64)> = Some((5, 10));

/// The numbers that DWARF gives the registers.
pub(crate) const FRAME_POINTER: u8 = 6;
pub(crate) const STACK_POINTER: u8 = 7;
pub(crate) const PROGRAM_COUNTER: u8 = 16;
/// Where a call leaves its return address, unless that is on the stack.
pub(crate) const LINK_REGISTER: Option<u8> = None;

/// The registers of code that a signal has interrupted.
#[derive(Clone, Copy)]
pub(crate) struct Interrupted {
    /// In the order of their encoding.
    general: [u64; 16],
    address: u64,
    flags: u64,
}

impl Interrupted {
    /// # Safety
    /// The kernel has written `context`.
    pub(crate) unsafe fn read(context: *const libc::mcontext_t) -> Self {
        use libc::{
            REG_R8, REG_RAX, REG_RBP, REG_RBX, REG_RCX, REG_RDI, REG_RDX, REG_RSI, REG_RSP,
        };
        const FIRST_EIGHT: [c_int; 8] =
            [REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI];
        // SAFETY: the caller's promise.
        let register = |place: c_int| unsafe { (*context).gregs[place as usize] as u64 };
        let place = |n: usize| FIRST_EIGHT.get(n).copied().unwrap_or(REG_R8 + n as c_int - 8);
        Self {
            general: std::array::from_fn(|n| register(place(n))),
            address: register(libc::REG_RIP),
            flags: register(libc::REG_EFL),
        }
    }

    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    pub(crate) fn stack_pointer(&self) -> u64 {
        self.numbered(STACK_POINTER)
    }

    /// The general register that has this number in DWARF.
    pub(crate) fn numbered(&self, number: u8) -> u64 {
        const FIRST_EIGHT: [usize; 8] = [0, 2, 1, 3, 6, 7, 5, 4];
        self.general[FIRST_EIGHT.get(usize::from(number)).copied().unwrap_or(number.into())]
    }

    pub(crate) fn first_sixteen(&self) -> [u64; 16] {
        self.general
    }

    /// Whether the instruction faulted and must run again, if the registers tell.
    pub(crate) fn is_restarted(&self) -> Option<bool> {
        const RESUME_FLAG: u64 = 1 << 16;
        Some(self.flags & RESUME_FLAG != 0)
    }

    /// The instruction `syscall` is two bytes long, and leaves the address after it in `rcx`.
    pub(crate) fn system_call(&self, _: ReadMemory) -> SystemCall {
        let [rax, rcx, rdx, _, _, _, rsi, ..] = self.general;
        match rcx.wrapping_sub(self.address) {
            0 if rax != INTERRUPTED => SystemCall::JustDone { arguments: [rsi as u32, rdx as u32] },
            0 | 2 => SystemCall::Interrupted,
            _ => SystemCall::None,
        }
    }

    /// The system call that the code has just left, if it has, and its number if that is known.
    pub(crate) fn call_just_made(&self, read: ReadMemory) -> Option<Option<c_long>> {
        /// Enough code to load the number and the arguments.
        const SET_UP_BYTES: usize = 32;
        let (start, mut code) =
            (self.address.saturating_sub(SET_UP_BYTES as u64), [0; SET_UP_BYTES]);
        let len = (self.general[1] == self.address).then(|| read(start, &mut code))?;
        call_at_end_of(&code[..len], &self.general)
    }
}

const SYSCALL: &[u8] = &[0x0F, 0x05];

/// The kernel's result has replaced the call's number, so that is read from the instruction that
/// loaded it.
fn call_at_end_of(code: &[u8], registers: &[u64; 16]) -> Option<Option<c_long>> {
    let mut before = code.strip_suffix(SYSCALL)?;
    let source = |operands: u8| usize::from(operands >> 3 & 7);
    Some(match *before {
        [.., 0x44, 0x89, operands] if operands & 0xC7 == 0xC0 => {
            Some(registers[8 + source(operands)] as c_long)
        }
        [.., prefix, 0x89, operands] if operands & 0xC7 == 0xC0 && prefix & 0xF0 != 0x40 => {
            Some(registers[source(operands)] as c_long)
        }
        [.., 0x31, 0xC0] => Some(0),
        _ => loop {
            match *before {
                [.., 0xB8, low, high @ (0 | 1), 0, 0] => {
                    break Some(u16::from_le_bytes([low, high]).into());
                }
                // Whatever lies before another call, or a return, is not for this one.
                [] | [.., 0x0F, 0x05] | [.., 0xC3] => break None,
                [ref rest @ .., _] => before = rest,
            }
        },
    })
}

/// Whether `code` ends in a system call for which it loads the constant `number`.
pub(crate) fn ends_in_call_of(number: c_long, code: &[u8]) -> bool {
    /// Enough to load all the call's arguments.
    const SET_UP_BYTES: usize = 64;
    let [low, high, ..] = number.to_le_bytes();
    let loads_number = |instruction: &[u8]| instruction == [0xB8, low, high, 0, 0];
    code.ends_with(SYSCALL) && code.windows(5).rev().take(SET_UP_BYTES).any(loads_number)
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
            // The number stays in a register, from which a sample can read it.
            "mov eax, r12d",
            "syscall",
            in("r12") number, out("rax") result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            lateout("rcx") _, lateout("r11") _,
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
            "mov r8, qword ptr fs:[0]",
            "syscall",
            "test eax, eax",
            "jnz 2f",
            "xor ebp, ebp",
            "mov rdi, r9",
            "call r12",
            "mov eax, {exit}",
            "xor edi, edi",
            "syscall",
            "2:",
            exit = const libc::SYS_exit,
            inout("rax") libc::SYS_clone => result,
            in("rdi") c_long::from(flags), in("rsi") stack_top, in("rdx") id, in("r10") id,
            in("r9") argument, in("r12") run,
            out("r8") _, out("rcx") _, out("r11") _,
        );
    }
    result
}

/// The caller's own frame, whose return address is then on the stack.
#[inline(always)]
pub(crate) fn own_frame() -> FramePosition {
    let (address, stack_pointer, frame_pointer);
    // SAFETY: it only copies registers.
    unsafe {
        asm!(
            "lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp",
            out("rax") address, out("rcx") stack_pointer, out("rdx") frame_pointer,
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
        asm!("mov {}, [{}]", out(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    word
}

/// The address of code in a return address.
#[inline(always)]
pub(crate) fn without_signature(address: u64) -> u64 {
    address
}

/// Keeps a core's adders busy for about 0.3 µs. The time that this takes measures the core's speed.
pub(crate) fn run_speed_test() {
    // SAFETY: it changes only the registers that it is given, and the flags.
    unsafe {
        asm!(
            ".p2align 6",
            "2:",
            ".rept 4",
            "add {0}, {trips}; add {1}, {trips}; add {2}, {trips}",
            "add {3}, {trips}; add {4}, {trips}; add {5}, {trips}",
            ".endr",
            "dec {trips}",
            "jnz 2b",
            out(reg) _, out(reg) _, out(reg) _, out(reg) _, out(reg) _, out(reg) _,
            trips = inout(reg) 256_u64 => _,
            options(nostack),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_number_is_read_from_the_instruction_that_loaded_it() {
        let mut registers = [0; 16];
        (registers[3], registers[12]) = (libc::SYS_write as u64, libc::SYS_futex as u64);
        for (code, number) in [
            (&[0xB8, 1, 1, 0, 0, 0x0F, 0x05][..], Some(libc::SYS_openat)),
            (&[0xB8, 9, 0, 0, 0, 0x49, 0x89, 0xCA, 0x0F, 0x05], Some(libc::SYS_mmap)),
            (&[0x31, 0xC0, 0x0F, 0x05], Some(libc::SYS_read)),
            (&[0x90, 0x89, 0xD8, 0x0F, 0x05], Some(libc::SYS_write)),
            (&[0x44, 0x89, 0xE0, 0x0F, 0x05], Some(libc::SYS_futex)),
            (&[0xB8, 9, 0, 0, 0, 0xC3, 0x48, 0x89, 0xF8, 0x0F, 0x05], None),
        ] {
            assert_eq!(call_at_end_of(code, &registers), Some(number), "{code:x?}");
        }
        assert_eq!(call_at_end_of(&[0xB8, 1, 0, 0, 0], &registers), None);
    }
}
