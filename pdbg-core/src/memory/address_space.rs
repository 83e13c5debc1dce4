//! Maps pdbg's memory, and keeps it from using up a limit that is the host's.
//!
//! The mappings lie together, far from where the kernel puts others. So they can be told from the
//! host's, and do not move those.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::os::fd::RawFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::os::permit;
use crate::os::process::{auxiliary_value, limit, page_size};
use crate::{own_work, state};

/// Under a limit, pdbg takes the limit divided by this. The host's future needs are unknown, but a
/// limit is seldom set to within 1% of them.
const LIMIT_DIVISOR: u64 = 128;
/// The least that pdbg takes under a limit, which is enough to record a few threads.
const MIN_ALLOWANCE_BYTES: usize = 8 << 20;

/// Each mapping stops the host's own for a moment, and a thread needs four. So where there is no limit,
/// a process with many threads gets its pages from slabs of this size and alignment.
const SLAB_BYTES: usize = 4 << 20;

/// The first free address of the latest slab. It is aligned if there is none.
static IN_SLAB: AtomicUsize = AtomicUsize::new(0);
/// The bytes that are mapped, the heap's included.
static MAPPED_BYTES: AtomicUsize = AtomicUsize::new(0);
/// The bytes from `pages_start` on that have been given out.
static PAGES_LEN: AtomicUsize = AtomicUsize::new(0);
/// The host has had all future mappings locked.
static LOCKS_FUTURE: AtomicBool = AtomicBool::new(false);
/// The host's threads are held for good, and need no more memory.
static HOST_IS_DONE: AtomicBool = AtomicBool::new(false);

/// Halfway to the main thread's stack, and as random as that is.
pub(crate) fn heap_start() -> usize {
    let in_main_stack = auxiliary_value(libc::AT_RANDOM);
    (in_main_stack / 2).next_multiple_of(page_size())
}

fn pages_start() -> usize {
    (heap_start() / 8 * 9).next_multiple_of(page_size())
}

/// The addresses of all pdbg's mappings but the heap, unless the kernel placed one elsewhere.
pub(crate) fn pages_range() -> Range<usize> {
    pages_start()..pages_start() + PAGES_LEN.load(Relaxed)
}

pub(crate) fn note_locked_future() {
    LOCKS_FUTURE.store(true, Relaxed);
}

pub(crate) fn note_host_is_done() {
    HOST_IS_DONE.store(true, Relaxed);
}

/// How many more bytes pdbg may map. The limits are read each time, since the host may set them.
#[inline(never)]
fn room() -> usize {
    let limits = [libc::RLIMIT_AS as c_int, libc::RLIMIT_DATA as c_int].map(limit);
    match limits.into_iter().flatten().min() {
        Some(limit) if !HOST_IS_DONE.load(Relaxed) => {
            let allowance = ((limit / LIMIT_DIVISOR) as usize).max(MIN_ALLOWANCE_BYTES);
            allowance.saturating_sub(MAPPED_BYTES.load(Relaxed))
        }
        _ => usize::MAX,
    }
}

/// Whether `size` bytes can go to something optional, which may take half of the remaining
/// allowance.
#[inline(never)]
pub(crate) fn can_spare(size: usize) -> bool {
    permit().is_some_and(|_permit| size <= room() / 2)
}

/// Zeroed memory that is aligned to a page and never freed.
#[inline(never)]
pub(crate) fn pages(size: usize) -> Option<NonNull<u8>> {
    let size = size.checked_next_multiple_of(page_size())?;
    let fit = |next: usize| {
        (!next.is_multiple_of(SLAB_BYTES) && next % SLAB_BYTES + size <= SLAB_BYTES)
            .then(|| next + size)
    };
    // Pairs with the store below, which follows the mapping.
    if let Ok(start) = IN_SLAB.try_update(Acquire, Relaxed, fit) {
        return NonNull::new(ptr::with_exposed_provenance_mut(start));
    }
    let has_many = PAGES_LEN.load(Relaxed) >= SLAB_BYTES && size < SLAB_BYTES / 8;
    if !has_many
        || LOCKS_FUTURE.load(Relaxed)
        || permit().is_none_or(|_permit| room() != usize::MAX)
    {
        return take(pages_start() + PAGES_LEN.fetch_add(size, Relaxed), size);
    }
    let wanted = pages_start() + PAGES_LEN.fetch_add(2 * SLAB_BYTES, Relaxed);
    let slab = take(wanted.next_multiple_of(SLAB_BYTES), SLAB_BYTES)?;
    if slab.addr().get().is_multiple_of(SLAB_BYTES) {
        IN_SLAB.store(slab.as_ptr().expose_provenance() + size, Release);
    }
    Some(slab)
}

/// Like `pages`, at the address `wanted` if it is free. Past pdbg's allowance the recording ends,
/// and only the last report is given more.
pub(crate) fn take(wanted: usize, size: usize) -> Option<NonNull<u8>> {
    let _permit = permit()?;
    let is_allowed = size <= room();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let start = (is_allowed || own_work::is_active()).then(|| map(wanted, size, access, None));
    if !is_allowed || start == Some(None) {
        state::run_out_of_memory();
    }
    let start = start??;
    // Neighbouring mappings merge, and a huge page would make all their untouched parts resident.
    // SAFETY: the range is the mapping that was just made.
    unsafe { libc::madvise(start.as_ptr().cast(), size, libc::MADV_NOHUGEPAGE) };
    Some(start)
}

/// Unmaps memory that `take` returned.
///
/// # Safety
/// Nothing uses the memory any more.
pub(crate) unsafe fn give_back(start: *mut u8, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(start.cast(), size) };
    MAPPED_BYTES.fetch_sub(size, Relaxed);
}

/// Maps part of a file for good, if there is memory to spare.
///
/// # Safety
/// The file has those bytes, and they are not read once it has changed.
pub(crate) unsafe fn map_file(file: RawFd, bytes: Range<u64>) -> Option<&'static [u8]> {
    let skipped = bytes.start as usize % page_size();
    let len = usize::try_from(bytes.end.checked_sub(bytes.start)?).ok()?;
    let size = (skipped + len).checked_next_multiple_of(page_size()).filter(|&s| can_spare(s))?;
    let wanted = pages_start() + PAGES_LEN.fetch_add(size, Relaxed);
    let start = map(wanted, size, libc::PROT_READ, Some((file, bytes.start - skipped as u64)))?;
    // SAFETY: the bytes are mapped for good, and the caller's promise.
    Some(unsafe { std::slice::from_raw_parts(start.as_ptr().add(skipped), len) })
}

fn map(wanted: usize, size: usize, access: c_int, of: Option<(RawFd, u64)>) -> Option<NonNull<u8>> {
    let flags = libc::MAP_PRIVATE | if of.is_some() { 0 } else { libc::MAP_ANONYMOUS };
    let (file, offset) = of.unwrap_or((-1, 0));
    // A locked mapping is filled at once unless it has no access, and counts against the host's
    // limit.
    let is_locked = LOCKS_FUTURE.load(Relaxed);
    let (wanted, first_access) =
        (ptr::without_provenance_mut::<c_void>(wanted), if is_locked { 0 } else { access });
    // SAFETY: without `MAP_FIXED` a new mapping disturbs no other, and the rest acts on it alone.
    unsafe {
        let start = libc::mmap(wanted, size, first_access, flags, file, offset as libc::off_t);
        if start == libc::MAP_FAILED {
            return None;
        }
        if is_locked
            && (libc::munlock(start, size) != 0 || libc::mprotect(start, size, access) != 0)
        {
            libc::munmap(start, size);
            return None;
        }
        MAPPED_BYTES.fetch_add(size, Relaxed);
        NonNull::new(start.cast())
    }
}

/// Makes the page at `start`, which `pages` gave, fault when it is touched.
///
/// # Safety
/// Nothing uses the page.
pub(crate) unsafe fn make_guard(start: NonNull<u8>) -> bool {
    /// From Linux 6.13. It needs no mapping of its own, of which a process may have only so many.
    const MADV_GUARD_INSTALL: c_int = 102;
    let start = start.as_ptr().cast();
    // SAFETY: the caller's promise.
    unsafe {
        // An emulator may accept any advice without acting on it, even an invalid one.
        let heeds_advice = libc::madvise(start, 0, -1) != 0;
        (heeds_advice && libc::madvise(start, page_size(), MADV_GUARD_INSTALL) == 0)
            || libc::mprotect(start, page_size(), libc::PROT_NONE) == 0
    }
}
