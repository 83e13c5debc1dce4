//! On aarch64, a call leaves its return address in a register, which the kernel does not give for a
//! sleeping thread. A function that calls another first saves that beside its caller's frame pointer,
//! in a *frame record*, which may lie anywhere in its frame.

use super::{LikelyCaller, LostFrame, PROLOGUE_BYTES, WORD};
use crate::a64::{self, Instruction};
use crate::os::own_memory;
use crate::os::processor::{PROGRAM_COUNTER, STACK_POINTER, without_signature};
use crate::symbols::call_frames::{FrameRule, Operand};

/// The kernel has no tables for the code that a signal's handler returns to, which may be at `address`.
pub(crate) fn rule_of_signal_return(address: u64) -> Option<FrameRule> {
    /// Where the registers lie in the kernel's frame, in the order of their numbers.
    const REGISTERS_OFFSET: i64 = 312;
    const RT_SIGRETURN: Instruction = Instruction::LoadConstant { register: 8, value: 139 };
    let saved = |register: u8| Operand {
        register: STACK_POINTER,
        offset: REGISTERS_OFFSET + i64::from(register) * WORD as i64,
        after_load: Some(0),
    };
    let code = own_memory::bytes(address, 2 * a64::LEN as usize);
    a64::decode(&code, address).eq([RT_SIGRETURN, Instruction::SystemCall]).then(|| FrameRule {
        frame_address: saved(STACK_POINTER),
        restored: (0..=PROGRAM_COUNTER).map(|register| (register, saved(register))).collect(),
        is_signal: true,
    })
}

/// The likeliest comes first. That is one whose record lies just where the function that it called
/// keeps its own. The others may be those of earlier calls.
pub(in crate::stacks) fn likely_callers(mut frame: LostFrame<'_>) -> Vec<LikelyCaller> {
    let own_record = frame.prologue().and_then(|prologue| record_offset(&prologue));
    let (mut fitting, mut others) = (Vec::new(), Vec::new());
    for (record, frame_pointer) in frame.words_from(frame.stack_pointer + own_record.unwrap_or(0)) {
        let Some(return_address) = (frame.word_of_stack)(record + WORD) else { break };
        let return_address = without_signature(return_address);
        let call_at = return_address.wrapping_sub(a64::LEN);
        let call = a64::decode(&(frame.read_code)(call_at, a64::LEN), call_at).next();
        let (Some(Instruction::Call(callee)), true) = (call, frame_pointer > record) else {
            continue;
        };
        let frame_pointer = Some(frame_pointer);
        let caller =
            LikelyCaller { return_address, stack_pointer: None, frame_pointer, by_way_of: None };
        let offset = Some(record - frame.stack_pointer);
        if own_record == offset {
            fitting.push(caller);
        } else if callee.and_then(|it| record_offset(&(frame.read_code)(it, PROLOGUE_BYTES)))
            == offset
        {
            fitting.push(LikelyCaller { by_way_of: callee, ..caller });
        } else {
            others.push(caller);
        }
    }
    fitting.append(&mut others);
    fitting
}

/// How far above its stack pointer a function keeps its frame record, if its prologue tells.
fn record_offset(prologue: &[u8]) -> Option<u64> {
    let mut offset = None;
    for instruction in a64::decode(prologue, 0) {
        match (instruction, &mut offset) {
            (Instruction::SetFramePointer(bytes), None) => offset = Some(bytes),
            (Instruction::GrowStack(bytes), Some(offset)) => *offset += bytes,
            (Instruction::Call(_) | Instruction::Leave | Instruction::Jump(_), _) => break,
            _ => {}
        }
    }
    offset
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOP: u32 = 0xD503_201F;
    /// At 0x100, `sub sp, sp, #48; add x29, sp, #32; ret`. At 0x10C, `mov x29, sp; sub sp, sp, #48; ret`.
    /// From 0x118 on, a call of the second, one of the first, and one by a register.
    const CODE: [u32; 10] = [
        0xD100_C3FF,
        0x9100_83FD,
        0xD65F_03C0,
        0x9100_03FD,
        0xD100_C3FF,
        0xD65F_03C0,
        0x97FF_FFFD,
        0x97FF_FFF9,
        0xD63F_0100,
        NOP,
    ];

    /// The return addresses and skipped functions above a frame whose stack, from 0x1000 up, has `words`.
    fn callers(framed_function: Option<u64>, words: &[u64]) -> Vec<(u64, Option<u64>)> {
        let code = CODE.map(u32::to_le_bytes).concat();
        let frame = LostFrame {
            code: 0x108,
            stack_pointer: 0x1000,
            framed_function,
            word_of_stack: &|address| words.get((address - 0x1000) as usize / 8).copied(),
            read_code: &mut |start, len| {
                let code = code.iter().skip(start.wrapping_sub(0x100) as usize);
                code.take(len as usize).copied().collect()
            },
        };
        likely_callers(frame).iter().map(|it| (it.return_address, it.by_way_of)).collect()
    }

    #[test]
    fn the_record_that_fits_its_callees_frame_comes_before_stale_ones() {
        let words = [0x1020, 0x11C, 0x1020, 0x124, 0x2000, 0x120];
        assert_eq!(callers(None, &words), [(0x120, Some(0x100)), (0x11C, None), (0x124, None)]);
        assert_eq!(callers(None, &[0, 0, 0, 0, 0, 0, 0x2000, 0x11C]), [(0x11C, Some(0x10C))]);
    }

    #[test]
    fn a_function_with_a_frame_has_its_own_record_where_its_prologue_says() {
        assert_eq!(callers(Some(0x100), &[0x1020, 0x11C, 0, 0, 0x2000, 0x124]), [(0x124, None)]);
    }

    #[test]
    fn a_record_points_up_the_stack_and_follows_a_call() {
        assert_eq!(callers(None, &[0x800, 0x11C, 0x2000, 0x128, 0x2000, 0x9000]), []);
    }
}
