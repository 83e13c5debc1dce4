//! On x86-64, a call pushes its return address just above the callee's frame.

use super::{LikelyCaller, LostFrame, WORD};
use crate::symbols::call_frames::FrameRule;

/// libc has tables for the code that a signal's handler returns to.
pub(crate) fn rule_of_signal_return(_address: u64) -> Option<FrameRule> {
    None
}

/// The likeliest comes first.
pub(in crate::stacks) fn likely_callers(mut frame: LostFrame<'_>) -> Vec<LikelyCaller> {
    // A frame's unused words hold the return addresses of earlier calls, and so are skipped.
    let lowest = frame.stack_pointer + least_frame_bytes(&frame.prologue().unwrap_or_default());
    let mut callers = Vec::new();
    for (slot, return_address) in frame.words_from(lowest) {
        if ends_in_call(&(frame.read_code)(return_address.wrapping_sub(WORD), WORD)) {
            let frame_pointer = frame.framed_function.and((frame.word_of_stack)(slot - WORD));
            let stack_pointer = Some(slot + WORD);
            callers.push(LikelyCaller {
                return_address,
                stack_pointer,
                frame_pointer,
                by_way_of: None,
            });
        }
    }
    callers
}

/// The bytes that a function's prologue has at least put below its return address.
fn least_frame_bytes(mut code: &[u8]) -> u64 {
    let mut size = 0;
    loop {
        let (added, len) = match *code {
            // `endbr64`, and `mov rbp, rsp`.
            [0xF3, 0x0F, 0x1E, 0xFA, ..] => (0, 4),
            [0x48, 0x89, 0xE5, ..] => (0, 3),
            // `push`.
            [0x50..=0x57, ..] => (8, 1),
            [0x41, 0x50..=0x57, ..] => (8, 2),
            // `sub rsp`.
            [0x48, 0x83, 0xEC, bytes @ 0..=0x7F, ..] => (bytes.into(), 4),
            [0x48, 0x81, 0xEC, a, b, c, 0, ..] => (u32::from_le_bytes([a, b, c, 0]).into(), 7),
            // A frame of several pages writes to each in turn.
            [0x48, 0xC7, 0x04, 0x24, 0, 0, 0, 0, ..] => (0, 8),
            // One of many pages does so in a loop, down to an address in `r11`.
            [0x49, 0x89, 0xE3, 0x49, 0x81, 0xEB, a, b, c, 0, ..] => {
                (u32::from_le_bytes([a, b, c, 0]).into(), 30)
            }
            _ => return size,
        };
        size += added;
        code = code.get(len..).unwrap_or_default();
    }
}

/// Whether some code may end in a call.
fn ends_in_call(code: &[u8]) -> bool {
    let is_indirect = |len: usize| {
        let start = code.len().checked_sub(len).map(|start| &code[start..]);
        matches!(start, Some([0xFF, operands, ..]) if operands >> 3 & 7 == 2)
    };
    matches!(code, [.., 0xE8, _, _, _, _]) || [2, 3, 4, 6, 7].into_iter().any(is_indirect)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prologue_is_summed_up_to_its_first_other_instruction() {
        let code = b"\x55\x48\x89\xE5\x41\x57\x53\x48\x83\xEC\x28\x48\x89\xFB\x53";
        assert_eq!(least_frame_bytes(code), 8 + 8 + 8 + 0x28);
        let probed = b"\x55\x48\x81\xEC\x00\x10\x00\x00\x48\xC7\x04\x24\0\0\0\0\x48\x83\xEC\x10";
        assert_eq!(least_frame_bytes(probed), 8 + 0x1010);
        assert_eq!(least_frame_bytes(b"\x48\x81"), 0);
    }

    #[test]
    fn direct_and_indirect_calls_are_told_from_jumps() {
        let ends: [&[u8]; 5] =
            [b"\xE8\x01\0\0\0", b"\xFF\xD0", b"\xFF\x15\x01\0\0\0", b"\xFF\xE0", b"\xE9\x01\0\0\0"];
        assert_eq!(ends.map(ends_in_call), [true, true, true, false, false]);
    }
}
