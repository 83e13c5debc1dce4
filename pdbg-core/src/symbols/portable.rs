//! The portable back end's look-ups, which know no symbols and read no code.

use std::ops::Range;

use crate::record::{Frame, StaticSymbol};

pub(super) fn frames_at(_: u64, _: bool) -> Vec<Frame> {
    Vec::new()
}

pub(crate) fn functions_at(_: &[u64]) -> Vec<Frame> {
    Vec::new()
}

pub(crate) fn statics() -> Vec<StaticSymbol> {
    Vec::new()
}

pub(crate) fn read_code(address: u64, _: Range<u64>) -> (u64, Vec<u8>) {
    (address, Vec::new())
}

pub(crate) fn main_function() -> Option<u64> {
    None
}

pub(crate) fn is_stripped() -> bool {
    false
}
