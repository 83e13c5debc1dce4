//! What differs from one processor to the next: registers, calling conventions and a few instructions.
//!
//! Each has a file with the same names in it. Those of `other` do nothing, and no sample is taken there.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), path = "other.rs")]
mod native;

pub(crate) use self::native::*;

/// Those of a system call.
pub(crate) type Arguments = [std::ffi::c_long; 6];

/// Fills a buffer from an address on, and returns how many bytes could be read.
pub(crate) type ReadMemory = fn(u64, &mut [u8]) -> usize;

/// Where a frame is.
#[derive(Clone, Copy)]
pub(crate) struct FramePosition {
    /// An instruction of its function.
    pub(crate) address: u64,
    pub(crate) stack_pointer: u64,
    pub(crate) frame_pointer: u64,
}

/// Whether the interrupted code was in a system call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SystemCall {
    None,
    /// It has returned from one, with these second and third arguments.
    JustDone {
        arguments: [u32; 2],
    },
    /// It was blocked in one, which will fail or begin again.
    Interrupted,
}

/// What a system call returns if a signal has ended it.
const INTERRUPTED: u64 = (-libc::EINTR as i64).cast_unsigned();
