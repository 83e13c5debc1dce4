//! Copies the machine code around a sampled address.

use std::ops::Range;

use crate::os::own_memory;
use crate::os_thread::timer;
use crate::record::Unavailable;

/// As much of the memory in `around` as can be read and holds `address`, and where that starts.
pub(crate) fn read_code(address: u64, around: Range<u64>) -> (u64, Vec<u8>) {
    const PAGE: u64 = 4096;
    let page = address - address % PAGE;
    let within_page = around.start.max(page)..around.end.min(page.saturating_add(PAGE));
    let read = |range: Range<u64>| {
        let len = (range.end - range.start) as usize;
        Some((range.start, own_memory::bytes(range.start, len))).filter(|code| code.1.len() == len)
    };
    let (start, bytes) =
        read(around).or_else(|| read(within_page)).unwrap_or((address, Vec::new()));
    if follows_raw_io_uring_enter(bytes.get(..(address - start) as usize).unwrap_or_default()) {
        timer::stop(Unavailable::UnseenIoUring);
    }
    (start, bytes)
}

/// Whether `code` ends in an `io_uring_enter` of its own, as liburing's does. No override can keep
/// samples out of that wait, which they would end early.
fn follows_raw_io_uring_enter(code: &[u8]) -> bool {
    const SYSCALL: [u8; 2] = [0x0F, 0x05];
    /// Enough to load all the call's arguments.
    const SET_UP: usize = 64;
    let [low, high, ..] = libc::SYS_io_uring_enter.to_le_bytes();
    let loads_number = |instruction: &[u8]| instruction == [0xB8, low, high, 0, 0];
    code.ends_with(&SYSCALL) && code.windows(5).rev().take(SET_UP).any(loads_number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_that_is_not_mapped_reads_as_nothing() {
        assert_eq!(read_code(200, 8..392), (200, Vec::new()));
    }

    #[test]
    fn mapped_memory_is_read_whole() {
        let bytes = [7_u8; 64];
        let start = bytes.as_ptr().expose_provenance() as u64;
        assert_eq!(read_code(start + 32, start..start + 64), (start, bytes.to_vec()));
    }
}
