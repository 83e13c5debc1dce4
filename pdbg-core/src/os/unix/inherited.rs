//! Knows which file each of pdbg's descriptors was at the start.
//!
//! A host may close its standard error, and its next file then gets that number. So a descriptor
//! counts only while it is still the same file, or one that the host has put there on purpose.

use std::fs::File;
use std::hash::BuildHasher;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU64};

use rustc_hash::FxBuildHasher;

/// Room for standard error, and for each setting that names a file.
const MAX_DESCRIPTORS: usize = 8;
const UNUSED: RawFd = -1;

struct NotedDescriptor {
    descriptor: AtomicI32,
    file: AtomicU64,
}

static NOTED: [NotedDescriptor; MAX_DESCRIPTORS] =
    [const { NotedDescriptor { descriptor: AtomicI32::new(UNUSED), file: AtomicU64::new(0) } };
        MAX_DESCRIPTORS];

fn find(descriptor: RawFd) -> Option<&'static NotedDescriptor> {
    // Pairs with the store in `note_inherited`, so that the file is seen.
    NOTED.iter().find(|known| known.descriptor.load(Acquire) == descriptor)
}

/// A hash that identifies the open file. It includes the creation time, since a deleted file's
/// inode number is reused.
fn identity(descriptor: RawFd) -> Option<u64> {
    // One that closes on `exec` was neither inherited nor put there by `dup2`.
    // SAFETY: asking for a descriptor's flags changes nothing.
    if unsafe { libc::fcntl(descriptor, libc::F_GETFD) } != 0 {
        return None;
    }
    // SAFETY: the descriptor is open, and is only asked about and never closed.
    let file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) }).metadata().ok()?;
    Some(FxBuildHasher.hash_one((file.dev(), file.ino(), file.created().ok())))
}

/// Notes the file that `descriptor` is now. Call it before `main`, for each that may be written to.
pub fn note_inherited(descriptor: i32) {
    if let Some(known) = find(descriptor).or_else(|| find(UNUSED)) {
        known.file.store(identity(descriptor).unwrap_or(0), Relaxed);
        known.descriptor.store(descriptor, Release);
    }
}

/// Whether pdbg may write to `descriptor`.
pub(crate) fn is_noted(descriptor: RawFd) -> bool {
    descriptor != UNUSED && find(descriptor).is_some()
}

pub(crate) fn is_as_noted(descriptor: RawFd) -> bool {
    find(descriptor).is_some_and(|known| identity(descriptor) == Some(known.file.load(Relaxed)))
}
