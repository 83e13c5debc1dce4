//! The recorder's own memory: its pages, arenas and heap, and the lock-free structures in them.
//!
//! Only the heap ever frees, so a stale reference never dangles. Nothing goes through the global
//! allocator, which may itself hold a probe.

#[cfg_attr(not(linux_backend), path = "portable.rs")]
pub(crate) mod address_space;
mod arena;
mod cells;
pub(crate) mod doorbell;
#[cfg(own_heap)]
pub(crate) mod heap;
mod links;
mod primitives;
mod published;
mod ring;
mod seqlock;
mod zeroed;

pub(crate) use arena::{Arena, ArenaVec};
pub(crate) use cells::{Counter, StaticStr, lock, slice_len};
pub(crate) use links::{AtomicOptionRef, AtomicRef, List, ListNode, RefTable};
pub(crate) use published::Published;
pub(crate) use ring::{Consumer, Producer, Ring};
pub(crate) use seqlock::SeqLock;
pub(crate) use zeroed::{Zeroable, zeroable, zeroed};

/// Makes a type a [`ListNode`] whose link is the field `$rest`.
macro_rules! list_node {
    ($type:ty, $rest:ident) => {
        impl $crate::memory::ListNode for $type {
            fn rest(&self) -> &List<Self> {
                &self.$rest
            }
        }
    };
}
pub(crate) use list_node;
