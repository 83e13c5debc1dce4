//! The atomics and cells that the lock-free structures are built on. `tests/loom` compiles their files
//! against loom's versions of them.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
pub(super) use std::sync::atomic::{
    AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence,
};

use super::Arena;

/// Declares statics, which loom makes anew for each run.
macro_rules! statics {
    ($($item:item)+) => { $($item)+ };
}
pub(super) use statics;

/// Storage for a value that threads access in turn.
#[repr(transparent)]
pub(super) struct Slot<T>(UnsafeCell<MaybeUninit<T>>);

impl<T: Copy> Slot<T> {
    /// Empty slots, whose pages are left untouched.
    pub(super) fn many(arena: &Arena, len: usize) -> Option<&'static [Self]> {
        let slots = std::ptr::from_mut(arena.uninit::<T>(len)?);
        // SAFETY: a slot has its content's layout, and the borrow was exclusive.
        Some(unsafe { &*(slots as *const [Self]) })
    }

    /// # Safety
    /// No other thread touches the slot meanwhile.
    #[inline]
    pub(super) unsafe fn write(&self, value: T) {
        // SAFETY: the caller's promise.
        unsafe { (*self.0.get()).write(value) };
    }

    /// # Safety
    /// The slot has been written, and no other thread writes it meanwhile.
    #[inline]
    pub(super) unsafe fn read(&self) -> T {
        // SAFETY: the caller's promise.
        unsafe { (*self.0.get()).assume_init() }
    }
}
