//! The words of a sampled stack: those that were copied, and past them, those that are still there.

use crate::os::own_memory::{self, word_in};

/// How much of the live stack is read at a time.
const WINDOW_BYTES: usize = 64 << 10;

pub(super) struct StackMemory<'a> {
    start: u64,
    copied: &'a [u8],
    /// Where the outermost return address that is known lies in the copy.
    last_return: Option<u64>,
    /// The latest part that was read of the live stack, and its address.
    window: (u64, Vec<u8>),
    pub(super) has_left_the_copy: bool,
}

impl<'a> StackMemory<'a> {
    pub(super) fn new(start: u64, copied: &'a [u8]) -> Self {
        Self { start, copied, last_return: None, window: (0, Vec::new()), has_left_the_copy: false }
    }

    pub(super) fn copied_word(&self, address: u64) -> Option<u64> {
        word_in(self.copied, address.checked_sub(self.start)? as usize)
    }

    /// A frame has been found whose return address lay at `address`.
    pub(super) fn note_return(&mut self, address: u64) {
        if self.copied_word(address).is_some() {
            self.last_return = Some(address);
        }
    }

    /// The thread has run on since the copy was made. But if the outermost copied call is still
    /// open, its callers are as they were.
    pub(super) fn word(&mut self, address: u64) -> Option<u64> {
        if address < self.start + self.copied.len().saturating_sub(7) as u64 {
            return self.copied_word(address);
        }
        let in_window =
            |(start, bytes): &(u64, Vec<u8>)| word_in(bytes, address.checked_sub(*start)? as usize);
        if in_window(&self.window).is_none() {
            let last = self.last_return?;
            let bytes = own_memory::bytes(address, WINDOW_BYTES);
            if word_in(&own_memory::bytes(last, 8), 0) != self.copied_word(last) {
                return None;
            }
            (self.window, self.has_left_the_copy) = ((address, bytes), true);
        }
        in_window(&self.window)
    }
}
