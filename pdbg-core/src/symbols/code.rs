//! Copies the machine code around a sampled address.

use std::ops::Range;

use crate::os::{own_memory, processor};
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
    // liburing makes that call itself. No override can keep samples out of its wait, which they would
    // end early.
    let before = bytes.get(..(address - start) as usize).unwrap_or_default();
    if processor::ends_in_call_of(libc::SYS_io_uring_enter, before) {
        timer::stop(Unavailable::UnseenIoUring);
    }
    (start, bytes)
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
