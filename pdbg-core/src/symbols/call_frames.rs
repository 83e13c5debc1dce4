//! Reads from an object's `.eh_frame` how to get from a frame to its caller's.

use std::borrow::Cow;
use std::ops::Range;

use addr2line::gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry, NativeEndian,
    Reader, Register, RegisterRule, UnwindContext, UnwindExpression, UnwindSection, Vendor,
    constants,
};

use crate::os::processor::{LINK_REGISTER, PROGRAM_COUNTER};

type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// Stands for the canonical frame address, which is the caller's stack pointer.
pub(crate) const FRAME_ADDRESS: u8 = PROGRAM_COUNTER + 1;

/// A register plus an offset, or if there is a second offset, the word there plus that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Operand {
    pub(crate) register: u8,
    pub(crate) offset: i64,
    pub(crate) after_load: Option<i64>,
}

/// How to find the caller of the code at one address.
#[derive(Debug, PartialEq)]
pub(crate) struct FrameRule {
    pub(crate) frame_address: Operand,
    /// The caller's registers that differ from this frame's. Without the program counter among them,
    /// this is a thread's first frame.
    pub(crate) restored: Vec<(u8, Operand)>,
    /// The caller was interrupted by a signal, and made no call.
    pub(crate) is_signal: bool,
}

impl FrameRule {
    /// Where the caller's `register` comes from, if it differs from this frame's.
    pub(crate) fn source_of(&self, register: u8) -> Option<&Operand> {
        self.restored.iter().find(|restored| restored.0 == register).map(|restored| &restored.1)
    }

    /// Where the frame has saved a `register`, from the frame address.
    pub(crate) fn offset_of(&self, register: u8) -> Option<i64> {
        let saved = self.source_of(register)?;
        ((saved.register, saved.after_load) == (FRAME_ADDRESS, Some(0))).then_some(saved.offset)
    }
}

/// The sections `.eh_frame_hdr` and `.eh_frame`.
pub(crate) struct CallFrameTables {
    index: Cow<'static, [u8]>,
    entries: Cow<'static, [u8]>,
    bases: BaseAddresses,
}

impl CallFrameTables {
    /// `read` gives the object's bytes between two addresses.
    pub(super) fn new(
        index_at: Range<u64>,
        read: &dyn Fn(u64, u64) -> Option<Cow<'static, [u8]>>,
    ) -> Option<Self> {
        let index = read(index_at.start, index_at.end)?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index_at.start);
        let header = EhFrameHdr::new(&index, NativeEndian).parse(&bases, 8).ok()?;
        let entries_at = header.eh_frame_ptr().direct().ok()?;
        let entries = read(entries_at, u64::MAX)?;
        Some(Self { index, entries, bases: bases.set_eh_frame(entries_at) })
    }

    fn entries(&self) -> EhFrame<Bytes<'_>> {
        let mut entries = EhFrame::new(&self.entries, NativeEndian);
        if cfg!(target_arch = "aarch64") {
            entries.set_vendor(Vendor::AArch64);
        }
        entries
    }

    #[inline(never)]
    fn entry(&self, address: u64) -> Option<FrameDescriptionEntry<Bytes<'_>>> {
        let header = EhFrameHdr::new(&self.index, NativeEndian).parse(&self.bases, 8).ok()?;
        let (entries, common) = (self.entries(), EhFrame::cie_from_offset);
        header.table()?.fde_for_address(&entries, &self.bases, address, common).ok()
    }

    /// The start of the function that `address` is in.
    pub(crate) fn function_start(&self, address: u64) -> Option<u64> {
        Some(self.entry(address)?.initial_address())
    }

    pub(crate) fn rule(&self, address: u64) -> Option<FrameRule> {
        let (entry, entries) = (self.entry(address)?, self.entries());
        let mut context = UnwindContext::new();
        let row =
            entry.unwind_info_for_address(&entries, &self.bases, &mut context, address).ok()?;
        let of = |expression: &UnwindExpression<_>| operand(expression.get(&entries).ok()?.0);
        let plain = |register: u16, offset| {
            let register = u8::try_from(register).ok().filter(|&it| it <= FRAME_ADDRESS)?;
            Some(Operand { register, offset, after_load: None })
        };
        let loaded = |operand: Option<Operand>| {
            let address = operand.filter(|operand| operand.after_load.is_none())?;
            Some(Operand { after_load: Some(0), ..address })
        };
        let frame_address = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => plain(register.0, *offset)?,
            CfaRule::Expression(expression) => of(expression)?,
        };
        let mut restored = Vec::new();
        for (register, rule) in row.registers().filter(|rule| rule.0.0 <= PROGRAM_COUNTER.into()) {
            let value = match rule {
                RegisterRule::Undefined | RegisterRule::SameValue => continue,
                RegisterRule::Offset(offset) => loaded(plain(FRAME_ADDRESS.into(), *offset)),
                RegisterRule::ValOffset(offset) => plain(FRAME_ADDRESS.into(), *offset),
                RegisterRule::Register(other) => plain(other.0, 0),
                RegisterRule::Expression(address) => loaded(of(address)),
                RegisterRule::ValExpression(value) => of(value),
                _ => None,
            };
            restored.push((register.0 as u8, value?));
        }
        // The caller goes on where the link register pointed, which a leaf has not saved.
        if let Some(link) = LINK_REGISTER {
            match restored.iter_mut().find(|(register, _)| *register == link) {
                Some((register, _)) => *register = PROGRAM_COUNTER,
                None if row.register(Register(link.into())) == Some(RegisterRule::Undefined) => {}
                None => restored.push((PROGRAM_COUNTER, plain(link.into(), 0)?)),
            }
        }
        Some(FrameRule { frame_address, restored, is_signal: entry.is_signal_trampoline() })
    }
}

/// Reads the expressions that are in use: those of realigned frames, of signals' frames and of
/// hand-written code. A whole evaluator would be slow to compile.
fn operand(mut expression: Bytes<'_>) -> Option<Operand> {
    let register = expression.read_u8().ok()?.wrapping_sub(constants::DW_OP_breg0.0);
    let offset = expression.read_sleb128().ok().filter(|_| register < PROGRAM_COUNTER)?;
    let mut after_load = None;
    while let Ok(operation) = expression.read_u8() {
        after_load = Some(match (constants::DwOp(operation), after_load) {
            (constants::DW_OP_deref, None) => 0,
            (constants::DW_OP_plus_uconst, Some(0)) => expression.read_uleb128().ok()? as i64,
            _ => return None,
        });
    }
    Some(Operand { register, offset, after_load })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_register_with_offsets_and_one_load_is_understood() {
        let read = |bytes| operand(Bytes::new(bytes, NativeEndian));
        let of = |register, offset, after_load| Some(Operand { register, offset, after_load });
        assert_eq!(read(&[0x76, 0x00]), of(6, 0, None));
        assert_eq!(read(&[0x76, 0x78, 0x06]), of(6, -8, Some(0)));
        assert_eq!(read(&[0x77, 0x28, 0x06, 0x23, 0x08]), of(7, 40, Some(8)));
        for other in [&[][..], &[0x06], &[0x77, 0x08, 0x80, 0x00], &[0x77, 0x08, 0x06, 0x06]] {
            assert_eq!(read(other), None);
        }
    }
}
