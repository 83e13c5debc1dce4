//! Lock-free references to `'static` values: alone, in tables and in intrusive lists.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::primitives::{AtomicPtr, AtomicU32};

/// A reference that can be replaced. A store pairs with a load, which then sees the referent whole.
pub(crate) struct AtomicRef<T: 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T> AtomicRef<T> {
    pub(crate) const fn new(to: &'static T) -> Self {
        Self(AtomicPtr::new(ptr::from_ref(to).cast_mut()), PhantomData)
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> &'static T {
        // SAFETY: only `&'static T` is ever stored.
        unsafe { &*self.0.load(Acquire) }
    }

    #[inline(always)]
    pub(crate) fn set(&self, to: &'static T) {
        self.0.store(ptr::from_ref(to).cast_mut(), Release);
    }
}

/// An [`AtomicRef`] that is `None` at first.
pub(crate) struct AtomicOptionRef<T: 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T> Default for AtomicOptionRef<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> AtomicOptionRef<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&'static T> {
        // SAFETY: only null and `&'static T` are ever stored.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[inline(always)]
    pub(crate) fn set(&self, to: &'static T) {
        self.0.store(ptr::from_ref(to).cast_mut(), Release);
    }

    /// Sets it, unless another thread has.
    pub(crate) fn set_first(&self, to: &'static T) {
        let to = ptr::from_ref(to).cast_mut();
        let _ = self.0.compare_exchange(ptr::null_mut(), to, Release, Relaxed);
    }
}

/// References indexed by a key's low bits. Their number is a power of two, and only grows.
pub(crate) struct RefTable<T: 'static> {
    slots: AtomicPtr<AtomicRef<T>>,
    mask: AtomicU32,
    /// One while a thread is in `grow`.
    growing: AtomicU32,
    owns: PhantomData<&'static [AtomicRef<T>]>,
}

impl<T> RefTable<T> {
    pub(crate) const fn new(only: &'static AtomicRef<T>) -> Self {
        let slots = AtomicPtr::new(ptr::from_ref(only).cast_mut());
        Self { slots, mask: AtomicU32::new(0), growing: AtomicU32::new(0), owns: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn slot(&self, key: u32) -> &'static AtomicRef<T> {
        // Pairs with the store in `grow`: the slots read next are at least as many as this mask.
        let mask = self.mask.load(Acquire);
        // SAFETY: the index is in bounds by the above, and no slots are ever freed.
        unsafe { &*self.slots.load(Acquire).add((key & mask) as usize) }
    }

    pub(crate) fn len(&self) -> u32 {
        self.mask.load(Relaxed) + 1
    }

    /// Switches to more slots, unless another thread is doing so. With two at once, one's mask
    /// could be paired with the other's shorter slice.
    pub(crate) fn grow(&self, slots: &'static [AtomicRef<T>]) {
        // Pairs with the last store here, so that the length read next is the latest.
        if self.growing.swap(1, Acquire) != 0 {
            return;
        }
        if let Ok(len) = u32::try_from(slots.len())
            && len.is_power_of_two()
            && len > self.len()
        {
            self.slots.store(slots.as_ptr().cast_mut(), Release);
            self.mask.store(len - 1, Release);
        }
        self.growing.store(0, Release);
    }
}

/// A list that any thread may push onto and walk, newest first. No item is ever removed.
pub(crate) struct List<T: 'static>(AtomicPtr<()>, PhantomData<&'static T>);

/// An item of an intrusive [`List`], which holds the link to the older items.
pub(crate) trait ListNode: Sized + 'static {
    fn rest(&self) -> &List<Self>;
}

impl<T: ListNode> List<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    /// Adds an item that is in no list yet.
    pub(crate) fn push(&self, item: &'static T) {
        push_untyped(&self.0, &item.rest().0, ptr::from_ref(item).cast_mut().cast());
    }

    /// Starts a new list. Whoever is walking the old one goes on with that.
    pub(crate) fn clear(&self) {
        self.0.store(ptr::null_mut(), Relaxed);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &'static T> + use<T> {
        std::iter::successors(self.first(), |item| item.rest().first())
    }

    fn first(&self) -> Option<&'static T> {
        // SAFETY: only null and `&'static T` are ever stored.
        unsafe { self.0.load(Acquire).cast::<T>().as_ref() }
    }
}

/// One instance for every type of item.
#[inline(never)]
fn push_untyped(head: &AtomicPtr<()>, link: &AtomicPtr<()>, item: *mut ()) {
    // The release pairs with the load in `first`. Pushes form one release sequence, so whoever sees
    // an item also sees all those behind it.
    head.update(Release, Relaxed, |rest| {
        link.store(rest, Relaxed);
        item
    });
}
