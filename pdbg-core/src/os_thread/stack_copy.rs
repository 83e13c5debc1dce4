//! Copies of the top of a thread's stack, which the collector unwinds later.
//!
//! All threads share one pool of buffers, so its size follows the number of cores. A buffer has one
//! owner at a time, and its bytes never leave the recorder.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::memory::{Arena, List, address_space, list_node};
use crate::os::{keep_errno, own_memory};

/// A function may keep data this far below its stack pointer.
const RED_ZONE_BYTES: u64 = 128;
/// The buffers' sizes double from this.
const SMALLEST_BYTES: usize = 8 << 10;
/// The largest takes some 30 µs to fill, which is under 1% of a tick.
const SIZES: usize = 6;
/// How much is copied of a stack whose end is not known, such as a coroutine's.
const UNBOUNDED_BYTES: usize = 32 << 10;
const MAX_POOL_BYTES: usize = 32 << 20;

static POOL: [List<Buffer>; SIZES] = [const { List::new() }; SIZES];
static POOL_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Buffer {
    bytes: UnsafeCell<&'static mut [u8]>,
    is_taken: AtomicBool,
    older: List<Buffer>,
}
list_node!(Buffer, older);

// SAFETY: only the thread that has taken a buffer touches its bytes.
unsafe impl Sync for Buffer {}

impl Buffer {
    fn take(size: usize) -> Option<&'static Self> {
        // Pairs with the store in `StackCopy::release`.
        let is_free = |it: &&Self| !it.is_taken.load(Relaxed) && !it.is_taken.swap(true, Acquire);
        POOL[size].iter().find(is_free).or_else(|| Self::add(size))
    }

    fn add(size: usize) -> Option<&'static Self> {
        static ARENA: Arena = Arena::new();
        let (len, _errno) = (SMALLEST_BYTES << size, keep_errno());
        if POOL_BYTES.load(Relaxed) + len > MAX_POOL_BYTES || !address_space::can_spare(4 * len) {
            return None;
        }
        POOL_BYTES.fetch_add(len, Relaxed);
        // SAFETY: the pages are new, zeroed and never freed.
        let bytes =
            unsafe { std::slice::from_raw_parts_mut(address_space::pages(len)?.as_ptr(), len) };
        let (bytes, is_taken) = (UnsafeCell::new(bytes), AtomicBool::new(true));
        let buffer = ARENA.keep(Self { bytes, is_taken, older: List::new() })?;
        POOL[size].push(buffer);
        Some(buffer)
    }
}

/// Part of a stack, in a buffer that has been taken. It is `Copy` only so that a ring can hold it.
#[derive(Clone, Copy)]
pub(crate) struct StackCopy {
    buffer: &'static Buffer,
    start: u64,
    len: usize,
}

impl StackCopy {
    /// Copies from `stack_pointer` up, in a stack that is known to include `bounds`. Safe in a signal
    /// handler.
    pub(crate) fn take(stack_pointer: u64, bounds: Range<u64>) -> Option<Self> {
        let start = stack_pointer.saturating_sub(RED_ZONE_BYTES);
        let is_bounded = bounds.contains(&stack_pointer);
        let wanted = if is_bounded { (bounds.end - start) as usize } else { UNBOUNDED_BYTES };
        let best = (0..SIZES).find(|size| SMALLEST_BYTES << size >= wanted).unwrap_or(SIZES - 1);
        let buffer = (0..=best).rev().find_map(Buffer::take)?;
        // SAFETY: the buffer has just been taken.
        let bytes = unsafe { &mut **buffer.bytes.get() };
        let len = wanted.min(bytes.len());
        Some(Self { buffer, start, len: own_memory::read(start, &mut bytes[..len]) })
    }

    /// Gives `read` the address of the first byte and the bytes, and then frees the buffer.
    ///
    /// # Safety
    /// No other copy of this value is used afterwards.
    pub(crate) unsafe fn release(self, read: &mut dyn FnMut(u64, &[u8])) {
        // SAFETY: the buffer is still taken, by the caller's promise.
        read(self.start, unsafe { &(&**self.buffer.bytes.get())[..self.len] });
        self.buffer.is_taken.store(false, Release);
    }
}
