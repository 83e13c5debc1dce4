//! A processor for which there is no assembly. No sample is taken, and a held thread never takes a step.

use std::ffi::{c_int, c_long};

use super::{Arguments, ReadMemory, SystemCall};

pub(crate) const MIN_SAMPLED_KERNEL: Option<(u64, u64)> = None;

pub(crate) const FRAME_POINTER: u8 = 0;
pub(crate) const STACK_POINTER: u8 = 1;
pub(crate) const PROGRAM_COUNTER: u8 = 2;
pub(crate) const LINK_REGISTER: Option<u8> = None;

/// The place of a signal's frame, which lies at a fixed distance from the interrupted code's on a thread
/// with no alternate stack.
#[derive(Clone, Copy)]
pub(crate) struct Interrupted(u64);

impl Interrupted {
    pub(crate) unsafe fn read(context: *const libc::mcontext_t) -> Self {
        Self(context.addr() as u64)
    }

    pub(crate) fn address(&self) -> u64 {
        0
    }

    pub(crate) fn stack_pointer(&self) -> u64 {
        self.0
    }

    pub(crate) fn numbered(&self, _: u8) -> u64 {
        0
    }

    pub(crate) fn first_sixteen(&self) -> [u64; 16] {
        [0; 16]
    }

    pub(crate) fn is_restarted(&self) -> Option<bool> {
        None
    }

    pub(crate) fn system_call(&self, _: ReadMemory) -> SystemCall {
        SystemCall::Interrupted
    }

    pub(crate) fn call_just_made(&self, _: ReadMemory) -> Option<Option<c_long>> {
        None
    }
}

pub(crate) fn ends_in_call_of(_: c_long, _: &[u8]) -> bool {
    false
}

pub(crate) unsafe fn system_call(number: c_long, [a, b, c, d, e, f]: Arguments) -> c_long {
    // SAFETY: the caller's promise. Here libc's function is not overridden.
    match unsafe { libc::syscall(number, a, b, c, d, e, f) } {
        -1 => -c_long::from(std::io::Error::last_os_error().raw_os_error().unwrap_or(libc::EINVAL)),
        result => result,
    }
}

pub(crate) unsafe fn start_thread<T>(
    _: c_int,
    _: *mut u8,
    _: *mut u32,
    _: unsafe extern "C" fn(*mut T),
    _: *mut T,
) -> c_long {
    -c_long::from(libc::ENOSYS)
}

pub(crate) fn without_signature(address: u64) -> u64 {
    address
}

pub(crate) fn run_speed_test() {}
