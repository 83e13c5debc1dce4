//! The process as the kernel knows it: its limits, and whether it is a copy of another.
//!
//! `fork` runs a handler in the child. A raw `clone` does not, and in a new namespace its child may
//! even have the parent's id. So copies are detected by a page that the kernel wipes in each.

use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::text::{leading_number, take_field};

/// One in the original process, and zero in a copy.
static MARK: OnceLock<&'static AtomicU64> = OnceLock::new();

/// Marks the calling process as the original.
///
/// # Safety
/// `mark` is at the start of a page that holds nothing else.
pub(crate) unsafe fn mark_original(mark: &'static AtomicU64) {
    // SAFETY: the caller's promise, and the word may be zero.
    unsafe { libc::madvise(mark.as_ptr().cast(), page_size(), libc::MADV_WIPEONFORK) };
    mark.store(1, Relaxed);
    MARK.get_or_init(|| mark);
}

/// A copy that has a recording of its own is an original too.
pub(crate) fn adopt_mark() {
    MARK.get().inspect(|mark| mark.store(1, Relaxed));
}

/// Whether the process is a copy of the original. A child of `vfork` is not: it shares the memory.
pub(crate) fn is_copy() -> bool {
    MARK.get().is_some_and(|mark| mark.load(Relaxed) == 0)
}

/// An entry of the auxiliary vector that the kernel gave the program, or zero.
pub(crate) fn auxiliary_value(kind: libc::c_ulong) -> usize {
    // SAFETY: `getauxval` has no preconditions.
    unsafe { libc::getauxval(kind) as usize }
}

pub(crate) fn page_size() -> usize {
    auxiliary_value(libc::AT_PAGESZ)
}

/// The soft limit on a resource, if there is one.
pub(crate) fn limit(resource: c_int) -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the pointer outlives the call.
    unsafe { libc::getrlimit(resource as _, &raw mut limit) };
    Some(limit.rlim_cur).filter(|&limit| limit != libc::RLIM_INFINITY)
}

/// The major and the minor number.
pub(crate) fn kernel_version() -> Option<(u64, u64)> {
    // SAFETY: the struct is plain data, in which the call leaves C strings.
    let name = unsafe {
        let mut name: libc::utsname = std::mem::zeroed();
        libc::uname(&raw mut name);
        name
    };
    // SAFETY: as above.
    let mut release = unsafe { CStr::from_ptr(name.release.as_ptr()) }.to_str().ok()?;
    leading_number(take_field(&mut release, '.'), 10).zip(leading_number(release, 10))
}

static HAS_FILTER: AtomicBool = AtomicBool::new(false);

pub(crate) fn note_filter() {
    HAS_FILTER.store(true, Relaxed);
}

/// Whether the host has installed a seccomp filter, which may forbid any call that is not listed in
/// `intercept/needed_calls.rs`.
pub(crate) fn has_filter() -> bool {
    HAS_FILTER.load(Relaxed)
}

/// One line of `/proc/self/maps`.
pub(crate) struct MapsLine<'a> {
    pub(crate) bytes: Range<usize>,
    pub(crate) is_writable: bool,
    /// The file's device and inode.
    pub(crate) file_id: (&'a str, &'a str),
    pub(crate) path: &'a str,
}

/// A file of the calling thread's folder in `/proc`. Some of the process's own are empty once its
/// main thread has ended.
#[inline(never)]
pub(crate) fn read_proc(name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(format!("/proc/thread-self/{name}")).ok()?).into())
}

#[inline(never)]
pub(crate) fn parse_maps(mut maps: &str) -> Vec<MapsLine<'_>> {
    let mut lines = Vec::new();
    while !maps.is_empty() {
        let mut line = take_field(&mut maps, '\n');
        let mut field = |separator| take_field(&mut line, separator);
        let hex = |text| leading_number(text, 16).unwrap_or(0);
        let bytes = hex(field('-')) as usize..hex(field(' ')) as usize;
        let (access, _offset) = (field(' '), field(' '));
        lines.push(MapsLine {
            bytes,
            is_writable: access.as_bytes().get(1) == Some(&b'w'),
            file_id: (field(' '), field(' ')),
            path: line.trim_ascii_start(),
        });
    }
    lines
}
