//! The drop-in for parking_lot's reentrant mutex.

use ::parking_lot::RawThreadId;
use ::parking_lot::lock_api::{self, RawMutex, RawMutexFair, RawMutexTimed};

use super::forward::{
    acquire_methods, force_unlock, guard_methods, lock_methods, map_methods, see,
};
use super::raw::{Metered, used};
use crate::forward::{construct_lock, forward_guard};
use crate::meter::{ENABLED, ObjectKind};

/// A [`lock_api::ReentrantMutex`] whose acquisitions, waits and holds are reported.
#[repr(transparent)]
pub struct ReentrantMutex<R: RawMutex, T: ?Sized> {
    inner: lock_api::ReentrantMutex<Metered<R>, RawThreadId, T>,
}

/// Leaves its [`ReentrantMutex`] once when dropped, as [`lock_api::ReentrantMutexGuard`] does.
#[must_use = "if unused the ReentrantMutex will immediately unlock"]
#[clippy::has_significant_drop]
pub struct ReentrantMutexGuard<'a, R: RawMutex, T: ?Sized> {
    inner: lock_api::ReentrantMutexGuard<'a, Metered<R>, RawThreadId, T>,
}

// The meter is told of no content, since that can only be changed through cells.
construct_lock!(ReentrantMutex<R: RawMutex>, |label, value| Self {
    inner: lock_api::ReentrantMutex::from_raw(Metered::new::<()>(label, R::INIT), RawThreadId, value)
});
lock_methods!(ReentrantMutex<R: RawMutex>, Mutex);
acquire_methods!(
    ReentrantMutex<R: RawMutex + RawMutexTimed> => ReentrantMutexGuard, count_reentry:
    lock, try_lock, try_lock_for, try_lock_until
);

impl<R: RawMutex, T> ReentrantMutex<R, T> {
    #[doc = see!(ReentrantMutex::from_raw)]
    #[cfg_attr(feature = "enabled", track_caller)]
    #[inline]
    pub const fn from_raw(raw: R, thread_id: RawThreadId, value: T) -> Self {
        Self {
            inner: lock_api::ReentrantMutex::from_raw(
                Metered::new::<()>(None, raw),
                thread_id,
                value,
            ),
        }
    }

    #[doc = see!(ReentrantMutex::into_inner_with_raw)]
    #[inline]
    pub fn into_inner_with_raw(self) -> (R, RawThreadId, T) {
        let (raw, thread_id, value) = self.inner.into_inner_with_raw();
        (raw.real, thread_id, value)
    }
}

impl<R: RawMutex, T: ?Sized> ReentrantMutex<R, T> {
    /// The owner's further acquisitions never reach the raw lock. Each is counted here with an
    /// empty hold, since the outermost hold already covers its time.
    #[cfg_attr(feature = "enabled", track_caller)]
    #[inline(always)]
    fn count_reentry(&self) {
        self.identify();
        if ENABLED && self.is_owned_by_current_thread() {
            let _hold = self.meter().acquired(used(ObjectKind::Mutex));
        }
    }

    #[doc = see!(ReentrantMutex::is_owned_by_current_thread)]
    #[inline]
    pub fn is_owned_by_current_thread(&self) -> bool {
        self.inner.is_owned_by_current_thread()
    }

    #[doc = see!(ReentrantMutex::make_guard_unchecked)]
    ///
    /// # Safety
    /// The calling thread has an acquisition of the lock that no guard stands for.
    #[inline]
    pub unsafe fn make_guard_unchecked(&self) -> ReentrantMutexGuard<'_, R, T> {
        // SAFETY: the caller's promise.
        ReentrantMutexGuard { inner: unsafe { self.inner.make_guard_unchecked() } }
    }

    force_unlock!(ReentrantMutex::force_unlock());
}

impl<R: RawMutexFair, T: ?Sized> ReentrantMutex<R, T> {
    force_unlock!(ReentrantMutex::force_unlock_fair());
}

forward_guard!(ReentrantMutexGuard<R: RawMutex>);
guard_methods!(ReentrantMutexGuard<R: RawMutex + RawMutexFair>, remutex -> ReentrantMutex);
map_methods!(
    ReentrantMutexGuard<'a, R: RawMutex>, &T => &U,
    lock_api::MappedReentrantMutexGuard<'a, Metered<R>, RawThreadId, U>
);
