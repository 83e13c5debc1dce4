//! The heap that serves `malloc` during pdbg's own work.
//!
//! glibc would reserve 64 MiB for the collector's first allocation, and the last report could need
//! a lock of its heap that a held thread has. This heap is one range of addresses, which grows as
//! used.

use std::ops::Range;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use dlmalloc::Dlmalloc;

use super::{address_space, lock};
use crate::os::process;
use crate::own_work;

/// The alignment that `malloc` guarantees.
pub(crate) const ALIGNMENT: usize = 16;
/// The least that the heap grows by.
const GROWTH_BYTES: usize = 256 << 10;

/// Every `free` of the host's reads this, so it shares its cache line with nothing that changes
/// often. A pointer reaches another thread only after the growth that made room for it.
#[repr(C, align(64))]
pub(crate) struct ByteRange {
    start: AtomicUsize,
    len: AtomicUsize,
}

pub(crate) static EXTENT: ByteRange =
    ByteRange { start: AtomicUsize::new(0), len: AtomicUsize::new(0) };
static HEAP: Mutex<Dlmalloc<HeapPages>> = Mutex::new({
    let mut heap = Dlmalloc::new_with_allocator(HeapPages);
    heap.set_granularity(GROWTH_BYTES);
    heap
});
/// Chunks that are yet to be freed, each of which begins with the address of the next.
static LEFT_BY_HOST: AtomicPtr<u8> = AtomicPtr::new(ptr::null_mut());
static OPERATIONS: AtomicUsize = AtomicUsize::new(0);

/// The header that precedes each allocation.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Header {
    /// How far the allocation lies from the start of its chunk.
    offset: usize,
    size: usize,
}

struct HeapPages;

// SAFETY: what `alloc` gives is new and zeroed, and stays mapped until `free_part` is asked for it.
unsafe impl dlmalloc::Allocator for HeapPages {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let end = range().end;
        match address_space::take(end, size) {
            Some(start) if start.addr().get() == end => {
                EXTENT.len.fetch_add(size, Relaxed);
                return (start.as_ptr(), size, 0);
            }
            // SAFETY: the mapping is new.
            Some(elsewhere) => unsafe { address_space::give_back(elsewhere.as_ptr(), size) },
            None => {}
        }
        (ptr::null_mut(), 0, 0)
    }

    fn free_part(&self, start: *mut u8, old_size: usize, new_size: usize) -> bool {
        let is_last = start.addr() + old_size == range().end;
        if is_last {
            // Before the unmapping, since the host may be given these addresses straight after it.
            EXTENT.len.fetch_sub(old_size - new_size, Relaxed);
            // SAFETY: the heap has no further use for that part.
            unsafe { address_space::give_back(start.wrapping_add(new_size), old_size - new_size) };
        }
        is_last
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        ptr::null_mut()
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        own_work::is_active()
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        process::page_size()
    }
}

fn with_heap<R>(work: impl FnOnce(&mut Dlmalloc<HeapPages>) -> R) -> R {
    let mut heap = lock(&HEAP);
    OPERATIONS.store(operations().wrapping_add(1), Relaxed);
    // Pairs with the update in `free`.
    let take = || LEFT_BY_HOST.swap(ptr::null_mut(), Acquire);
    let mut left = if LEFT_BY_HOST.load(Relaxed).is_null() { ptr::null_mut() } else { take() };
    while !left.is_null() {
        // SAFETY: `free` has put these live chunks in the list, each with its link.
        unsafe {
            let next = left.cast::<*mut u8>().read();
            heap.c_free(std::mem::replace(&mut left, next));
        }
    }
    work(&mut heap)
}

/// Makes the heap's first pages. If the kernel will not put them in their place, it stays unused.
pub(crate) fn open() {
    EXTENT.start.store(address_space::heap_start(), Relaxed);
    allocate(0, ALIGNMENT);
}

#[inline(always)]
pub(crate) fn range() -> Range<usize> {
    let start = EXTENT.start.load(Relaxed);
    start..start + EXTENT.len.load(Relaxed)
}

#[inline(always)]
pub(crate) fn holds(allocation: *mut u8) -> bool {
    allocation.addr().wrapping_sub(EXTENT.start.load(Relaxed)) < EXTENT.len.load(Relaxed)
}

/// Whether the calling thread's allocations belong here.
#[inline(always)]
pub(crate) fn serves_caller() -> bool {
    // In this order, since a shared library, which has no heap, may allocate for a thread-local.
    EXTENT.len.load(Relaxed) != 0 && own_work::is_active()
}

/// A count that changes while pdbg's work makes progress.
pub(crate) fn operations() -> usize {
    OPERATIONS.load(Relaxed)
}

/// `size` bytes at a multiple of `alignment`, which is a power of two. Null if there is no memory.
#[inline(never)]
pub(crate) fn allocate(size: usize, alignment: usize) -> *mut u8 {
    let offset = alignment.max(size_of::<Header>());
    let Some(whole) = size.checked_add(offset) else { return ptr::null_mut() };
    // SAFETY: the alignment is a power of two, and the chunk is new and has room for the header.
    unsafe { label(with_heap(|heap| heap.c_memalign(offset, whole)), Header { offset, size }) }
}

/// Writes the header into a chunk, and gives the allocation.
///
/// # Safety
/// The chunk is null, or aligned and large enough for what the header says.
unsafe fn label(chunk: *mut u8, header: Header) -> *mut u8 {
    if chunk.is_null() {
        return chunk;
    }
    // SAFETY: the caller's promise.
    unsafe {
        let allocation = chunk.add(header.offset);
        allocation.cast::<Header>().sub(1).write(header);
        allocation
    }
}

/// # Safety
/// The allocation is a live one of this heap's, here and below.
unsafe fn header(allocation: *mut u8) -> Header {
    // SAFETY: `label` wrote it.
    unsafe { allocation.cast::<Header>().sub(1).read() }
}

/// # Safety
/// As for `header`.
pub(crate) unsafe fn size(allocation: *mut u8) -> usize {
    // SAFETY: the caller's promise.
    unsafe { header(allocation) }.size
}

/// # Safety
/// As for `header`.
#[inline(never)]
pub(crate) unsafe fn free(allocation: *mut u8) {
    // SAFETY: the caller's promise.
    let chunk = unsafe { allocation.sub(header(allocation).offset) };
    if own_work::is_active() {
        // SAFETY: as above.
        return with_heap(|heap| unsafe { heap.c_free(chunk) });
    }
    // The host frees the reports that it was given. It may be stopped for good at any instruction, and
    // in a forked child the lock may have no owner. So it only leaves them for pdbg's next call.
    LEFT_BY_HOST.update(Release, Relaxed, |rest| {
        // SAFETY: the chunk is aligned, has room for a header, and is no longer used.
        unsafe { chunk.cast::<*mut u8>().write(rest) };
        chunk
    });
}

/// As `realloc` does, it keeps no alignment beyond the usual.
///
/// # Safety
/// As for `header`.
pub(crate) unsafe fn resize(allocation: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: the caller's promise, and the new chunk has room for the same offset.
    unsafe {
        let Header { offset, .. } = header(allocation);
        let Some(whole) = size.checked_add(offset) else { return ptr::null_mut() };
        label(
            with_heap(|heap| heap.c_realloc(allocation.sub(offset), whole)),
            Header { offset, size },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocations_keep_their_bytes_and_alignment_and_the_heap_shrinks_again() {
        open();
        let first_len = range().len();
        let make = |n: usize| {
            let (size, alignment) = (n * n * 7, 1 << (n % 13));
            let allocation = allocate(size, alignment);
            assert!(
                holds(allocation) && allocation.addr().is_multiple_of(alignment.max(ALIGNMENT))
            );
            // SAFETY: the allocation has that size, and is then live.
            unsafe {
                allocation.write_bytes(n as u8, size);
                (resize(allocation, 2 * size), size, n as u8)
            }
        };
        let (last, all): (_, Vec<_>) = (allocate(0, ALIGNMENT), (0..150).map(make).collect());
        assert!(range().len() > 8 << 20 && !holds(all.as_ptr().cast_mut().cast()));
        for (allocation, filled, byte) in all {
            // SAFETY: the allocation is live, and that much of it is written.
            unsafe {
                assert_eq!(size(allocation), 2 * filled);
                assert!(std::slice::from_raw_parts(allocation, filled).iter().all(|&b| b == byte));
                if byte % 2 == 0 { own_work::run(|| free(allocation)) } else { free(allocation) }
            }
        }
        // The host's frees take no lock, and so are done at pdbg's next call.
        let locked = lock(&HEAP);
        // SAFETY: the allocation is live.
        unsafe { free(last) };
        drop(locked);
        own_work::run(|| with_heap(|_| ()));
        assert!(range().len() <= first_len + (2 << 20) + GROWTH_BYTES, "{}", range().len());
        assert!(allocate(usize::MAX, ALIGNMENT).is_null());
    }
}
