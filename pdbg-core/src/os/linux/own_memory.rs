//! Reads the process's own memory through the kernel, so that a part that has been unmapped is an
//! error and no fault.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::{Duration, Instant};

use super::{kernel, threads};
use crate::errno::keep_errno;
use crate::os::permit;

/// The number of reads under way, and the flag `FORBIDDEN`. Every change is a read-modify-write of
/// this one word, so a reader either is counted or sees the flag.
static READERS: AtomicU32 = AtomicU32::new(0);
const FORBIDDEN: u32 = 1 << 31;

/// From now on nothing is read, as a seccomp filter is about to forbid that.
pub(crate) fn forbid() {
    /// A read may lie further up the caller's own stack, and then never ends.
    const MAX_WAIT: Duration = Duration::from_secs(1);
    READERS.fetch_or(FORBIDDEN, AcqRel);
    let began = Instant::now();
    // Pairs with the subtraction in `read`.
    while READERS.load(Acquire) != FORBIDDEN && began.elapsed() < MAX_WAIT {
        std::thread::sleep(Duration::from_micros(100));
    }
}

/// Fills `buffer` from `address` on, as far as that can be read, and returns the number of bytes.
/// Safe in a signal handler.
#[inline(never)]
pub(crate) fn read(address: u64, buffer: &mut [u8]) -> usize {
    let (_errno, mut len) = (keep_errno(), 0);
    if READERS.fetch_add(1, AcqRel) & FORBIDDEN == 0
        && let Some(_permit) = permit()
    {
        let to = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let from = libc::iovec { iov_base: address as _, iov_len: buffer.len() };
        let [to, from] = [&to, &from].map(|part| std::ptr::from_ref(part).expose_provenance() as _);
        // By the thread's id, since the process's no longer has memory once its main thread ends.
        let arguments = [threads::own_id().into(), to, 1, from, 1, 0];
        // SAFETY: the kernel checks `from`, and `to` is the buffer.
        len = unsafe { kernel::call(libc::SYS_process_vm_readv, arguments) };
    }
    READERS.fetch_sub(1, Release);
    len.max(0) as usize
}

/// As many of the `len` bytes at `address` as can be read.
#[inline(never)]
pub(crate) fn bytes(address: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    let len = read(address, &mut bytes);
    bytes.truncate(len);
    bytes
}

/// The word at `offset` in some bytes that were read.
pub(crate) fn word_in(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_read_as_far_as_it_is_mapped() {
        let data = [7_u8; 64];
        assert_eq!(bytes(data.as_ptr().expose_provenance() as u64, 64), data);
        assert_eq!(bytes(200, 64), []);
    }
}
