//! Reads machine code for what the call frame tables do not say: where a frame's return address may lie.

// Its tests run on any processor.
#[cfg(any(test, target_arch = "aarch64"))]
#[cfg_attr(not(target_arch = "aarch64"), expect(dead_code))]
mod aarch64;
#[cfg(not(target_arch = "aarch64"))]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub(super) use self::aarch64::{likely_callers, rule_of_signal_return};
#[cfg(not(target_arch = "aarch64"))]
pub(super) use self::x86_64::{likely_callers, rule_of_signal_return};

/// The words that are searched for one return address.
const MAX_SEARCHED_WORDS: u64 = 256;
/// Enough of a function to hold its prologue.
const PROLOGUE_BYTES: u64 = 128;
const WORD: u64 = 8;

/// A frame whose caller the tables do not lead to.
pub(super) struct LostFrame<'a> {
    /// The instruction that it is in.
    pub(super) code: u64,
    pub(super) stack_pointer: u64,
    /// The start of its function, if the tables say that this keeps a frame pointer.
    pub(super) framed_function: Option<u64>,
    pub(super) word_of_stack: &'a dyn Fn(u64) -> Option<u64>,
    /// So many bytes from an address on, or none if no object's code is there.
    pub(super) read_code: &'a mut dyn FnMut(u64, u64) -> Vec<u8>,
}

/// A frame that may have called a lost one.
#[derive(Debug, PartialEq)]
pub(super) struct LikelyCaller {
    pub(super) return_address: u64,
    pub(super) stack_pointer: Option<u64>,
    pub(super) frame_pointer: Option<u64>,
    /// The start of a function that it called, and that in turn called the lost one.
    pub(super) by_way_of: Option<u64>,
}

impl LostFrame<'_> {
    /// The start of the frame's function, as far as that has run.
    fn prologue(&mut self) -> Option<Vec<u8>> {
        let start = self.framed_function?;
        Some((self.read_code)(start, PROLOGUE_BYTES.min(self.code - start)))
    }

    /// Where the words lie that are searched, from `lowest` up, and what they hold.
    fn words_from(&self, lowest: u64) -> Vec<(u64, u64)> {
        let slots = (0..MAX_SEARCHED_WORDS).map(|index| lowest + index * WORD);
        slots.map_while(|slot| Some((slot, (self.word_of_stack)(slot)?))).collect()
    }
}
