//! Decodes the few instructions of aarch64 that show a frame, a call or a spin loop.
//!
//! All are four bytes long, and each of these is told by one mask. A whole decoder would be in every
//! user's build.

/// The bytes in an instruction.
pub const LEN: u64 = 4;

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    /// `b`, to this address.
    Jump(u64),
    /// `b.cond`, `cbz`, `tbz` or their like, to this address.
    Branch(u64),
    /// `bl` to this address, or `blr`.
    Call(Option<u64>),
    /// `ret`, `br`, or a trap.
    Leave,
    /// `svc`.
    SystemCall,
    /// `isb`, `yield` or `wfe`, which are what a spin loop pauses with.
    Pause,
    /// `mrs`, which reads a system register such as the clock.
    ReadSystemRegister,
    /// `cas`, `swp`, `ldset`, or an exclusive store.
    Exchange,
    /// `mov` of a constant.
    LoadConstant {
        /// The register that gets it.
        register: u8,
        /// The constant.
        value: u16,
    },
    /// `add x29, sp`, with so many bytes.
    SetFramePointer(u64),
    /// `sub sp, sp`, with so many bytes.
    GrowStack(u64),
    /// Any other, which goes on to the next.
    Other,
}

/// The instructions of some code that ends with a whole one, and begins at `start`.
pub fn decode(code: &[u8], start: u64) -> impl DoubleEndedIterator<Item = Instruction> {
    let (part, words) = code.as_rchunks();
    let address = move |index: usize| start.wrapping_add(part.len() as u64 + LEN * index as u64);
    let decode =
        move |(index, word): (usize, &_)| decode_one(u32::from_le_bytes(*word), address(index));
    words.iter().enumerate().map(decode)
}

fn decode_one(word: u32, address: u64) -> Instruction {
    let is = |mask: u32, value: u32| word & mask == value;
    // The distance is a signed number of instructions, in so many bits from the `lowest` on.
    let target = |lowest: u32, bits: u32| {
        let distance = (word << (32 - lowest - bits)).cast_signed() >> (32 - bits);
        address.wrapping_add_signed(i64::from(distance) * LEN as i64)
    };
    let bytes = u64::from(word >> 10 & 0xFFF) << (12 * (word >> 22 & 1));
    let register = (word & 31) as u8;
    match word {
        0xD400_0001 => Instruction::SystemCall,
        0xD503_3FDF | 0xD503_203F | 0xD503_205F => Instruction::Pause,
        _ if is(0xFFF0_0000, 0xD530_0000) => Instruction::ReadSystemRegister,
        _ if is(0xFC00_0000, 0x1400_0000) => Instruction::Jump(target(0, 26)),
        _ if is(0xFC00_0000, 0x9400_0000) => Instruction::Call(Some(target(0, 26))),
        _ if is(0xFF00_0000, 0x5400_0000) || is(0x7E00_0000, 0x3400_0000) => {
            Instruction::Branch(target(5, 19))
        }
        _ if is(0x7E00_0000, 0x3600_0000) => Instruction::Branch(target(5, 14)),
        _ if is(0xFEFF_0000, 0xD63F_0000) => Instruction::Call(None),
        _ if is(0xFE00_0000, 0xD600_0000) || is(0xFFE0_0000, 0xD420_0000) => Instruction::Leave,
        _ if is(0x3FA0_7C00, 0x08A0_7C00)
            || is(0x3FE0_0000, 0x0800_0000)
            || is(0x3F20_FC00, 0x3820_8000)
            || is(0x3F20_FC00, 0x3820_3000) =>
        {
            Instruction::Exchange
        }
        _ if is(0x7FE0_0000, 0x5280_0000) => {
            Instruction::LoadConstant { register, value: (word >> 5) as u16 }
        }
        // From the zero register.
        _ if is(0x7FFF_FFE0, 0x2A1F_03E0) => Instruction::LoadConstant { register, value: 0 },
        _ if is(0xFF80_03FF, 0x9100_03FD) => Instruction::SetFramePointer(bytes),
        _ if is(0xFF80_03FF, 0xD100_03FF) => Instruction::GrowStack(bytes),
        _ => Instruction::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::Instruction::*;
    use super::*;

    #[test]
    fn the_assemblers_words_are_decoded() {
        for (listing, word, instruction) in [
            ("b .-8", 0x17FF_FFFE, Jump(0xFF8)),
            ("b.ne .+12", 0x5400_0061, Branch(0x100C)),
            ("cbnz w8, .-4", 0x35FF_FFE8, Branch(0xFFC)),
            ("tbz x9, #33, .-16", 0xB60F_FF89, Branch(0xFF0)),
            ("bl .+0x4000", 0x9400_1000, Call(Some(0x5000))),
            ("blr x8", 0xD63F_0100, Call(None)),
            ("blraa x8, x9", 0xD73F_0909, Call(None)),
            ("ret", 0xD65F_03C0, Leave),
            ("retaa", 0xD65F_0BFF, Leave),
            ("br x17", 0xD61F_0220, Leave),
            ("brk #1", 0xD420_0020, Leave),
            ("svc #0", 0xD400_0001, SystemCall),
            ("isb", 0xD503_3FDF, Pause),
            ("mrs x0, cntvct_el0", 0xD53B_E040, ReadSystemRegister),
            ("yield", 0xD503_203F, Pause),
            ("wfe", 0xD503_205F, Pause),
            ("casab w0, w1, [x2]", 0x08E0_7C41, Exchange),
            ("swpal x0, x1, [x2]", 0xF8E0_8041, Exchange),
            ("ldseta w0, w1, [x2]", 0xB8A0_3041, Exchange),
            ("stlxr w0, x1, [x2]", 0xC800_FC41, Exchange),
            ("ldaxr w0, [x1]", 0x885F_FC20, Other),
            ("stlr w0, [x1]", 0x889F_FC20, Other),
            ("ldadd w0, w1, [x2]", 0xB820_0041, Other),
            ("mov x8, #426", 0xD280_3548, LoadConstant { register: 8, value: 426 }),
            ("mov w0, wzr", 0x2A1F_03E0, LoadConstant { register: 0, value: 0 }),
            ("mov x29, sp", 0x9100_03FD, SetFramePointer(0)),
            ("add x29, sp, #48", 0x9100_C3FD, SetFramePointer(48)),
            ("sub sp, sp, #2, lsl #12", 0xD140_0BFF, GrowStack(0x2000)),
            ("add sp, sp, #16", 0x9100_43FF, Other),
        ] {
            assert_eq!(decode_one(word, 0x1000), instruction, "{listing}");
        }
    }

    #[test]
    fn code_may_begin_in_the_middle_of_an_instruction() {
        let code = [0xFF, 0, 0, 0, 0x14, 1, 0, 0, 0xD4];
        assert_eq!(decode(&code, 0xFFF).collect::<Vec<_>>(), [Jump(0x1000), SystemCall]);
    }
}
