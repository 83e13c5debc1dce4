//! Loom's versions of the types in `src/memory/primitives.rs`.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use loom::cell::UnsafeCell;
pub use loom::sync::atomic::fence;

use crate::Arena;

/// Loom's atomics cannot be made in a `const fn`, so each of these makes one at its first use.
/// Loom counts that as a plain write: a check touches what it shares before it starts a thread.
pub struct Lazy<V, A>(V, OnceLock<A>);

pub type AtomicBool = Lazy<bool, loom::sync::atomic::AtomicBool>;
pub type AtomicUsize = Lazy<usize, loom::sync::atomic::AtomicUsize>;
pub type AtomicU64 = Lazy<u64, loom::sync::atomic::AtomicU64>;
pub type AtomicU32 = Lazy<u32, loom::sync::atomic::AtomicU32>;
pub type AtomicPtr<T> = Lazy<*mut T, loom::sync::atomic::AtomicPtr<T>>;

// SAFETY: the first value is only ever copied, as the content of an atomic is.
unsafe impl<V: Copy, A: Sync> Sync for Lazy<V, A> {}

impl<V: Copy, A: From<V>> Lazy<V, A> {
    pub const fn new(value: V) -> Self {
        Self(value, OnceLock::new())
    }
}

impl<V: Copy, A: From<V>> std::ops::Deref for Lazy<V, A> {
    type Target = A;

    fn deref(&self) -> &A {
        self.1.get_or_init(|| self.0.into())
    }
}

/// This one is made at once, before any thread starts.
impl<V: Copy + Default, A: From<V>> Default for Lazy<V, A> {
    fn default() -> Self {
        Self(V::default(), OnceLock::from(A::from(V::default())))
    }
}

macro_rules! statics {
    (static $name:ident: $type:ty = $value:expr;) => {
        loom::lazy_static! { static ref $name: $type = $value; }
    };
}
pub(crate) use statics;

impl<T> AtomicPtr<T> {
    pub fn update(&self, set: Ordering, fetch: Ordering, mut change: impl FnMut(*mut T) -> *mut T) {
        self.fetch_update(set, fetch, |old| Some(change(old))).unwrap();
    }
}

pub struct Slot<T>(UnsafeCell<Option<T>>);

impl<T: Copy> Slot<T> {
    pub fn many(_: &Arena, len: usize) -> Option<&'static [Self]> {
        Some(Vec::leak((0..len).map(|_| Self(UnsafeCell::new(None))).collect()))
    }

    pub unsafe fn write(&self, value: T) {
        // SAFETY: loom runs one thread at a time, and fails the check if this is a race.
        self.0.with_mut(|slot| unsafe { *slot = Some(value) });
    }

    pub unsafe fn read(&self) -> T {
        // SAFETY: as in `write`.
        self.0.with(|slot| unsafe { *slot }).expect("a slot that has been written")
    }
}
