//! The shared access to a reader-writer lock that can become exclusive.

use ::parking_lot::lock_api::{
    self, RawRwLockUpgrade, RawRwLockUpgradeDowngrade, RawRwLockUpgradeFair, RawRwLockUpgradeTimed,
};

use super::forward::{acquire_methods, guard_methods, make_guard, see};
use super::raw::Metered;
use super::rwlock::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use crate::forward::forward_guard;

type Inner<'a, R, T> = lock_api::RwLockUpgradableReadGuard<'a, Metered<R>, T>;

/// Gives up upgradable access when dropped, as [`lock_api::RwLockUpgradableReadGuard`] does.
#[must_use = "if unused the RwLock will immediately unlock"]
#[clippy::has_significant_drop]
pub struct RwLockUpgradableReadGuard<'a, R: RawRwLockUpgrade, T: ?Sized> {
    inner: Inner<'a, R, T>,
}

acquire_methods!(
    RwLock<R: RawRwLockUpgrade + RawRwLockUpgradeTimed> => RwLockUpgradableReadGuard, identify:
    upgradable_read, try_upgradable_read, try_upgradable_read_for, try_upgradable_read_until
);

impl<R: RawRwLockUpgrade, T: ?Sized> RwLock<R, T> {
    make_guard!(RwLock::make_upgradable_guard_unchecked(UpgradableGuard) -> RwLockUpgradableReadGuard);
}

impl<'a, R: RawRwLockUpgradeDowngrade, T: ?Sized> RwLockWriteGuard<'a, R, T> {
    #[doc = see!(RwLockWriteGuard::downgrade_to_upgradable)]
    #[inline]
    pub fn downgrade_to_upgradable(guard: Self) -> RwLockUpgradableReadGuard<'a, R, T> {
        let inner = lock_api::RwLockWriteGuard::downgrade_to_upgradable(guard.inner);
        RwLockUpgradableReadGuard { inner }
    }
}

forward_guard!(RwLockUpgradableReadGuard<R: RawRwLockUpgrade>);
guard_methods!(
    RwLockUpgradableReadGuard<R: RawRwLockUpgrade + RawRwLockUpgradeFair>, rwlock -> RwLock
);

impl<'a, R: RawRwLockUpgrade, T: ?Sized> RwLockUpgradableReadGuard<'a, R, T> {
    #[doc = see!(RwLockUpgradableReadGuard::upgrade)]
    #[inline]
    pub fn upgrade(guard: Self) -> RwLockWriteGuard<'a, R, T> {
        RwLockWriteGuard { inner: Inner::upgrade(guard.inner) }
    }

    #[doc = see!(RwLockUpgradableReadGuard::try_upgrade)]
    #[inline]
    pub fn try_upgrade(guard: Self) -> Result<RwLockWriteGuard<'a, R, T>, Self> {
        Self::wrap_either(Inner::try_upgrade(guard.inner))
    }

    #[inline(always)]
    fn wrap_either(
        upgraded: Result<lock_api::RwLockWriteGuard<'a, Metered<R>, T>, Inner<'a, R, T>>,
    ) -> Result<RwLockWriteGuard<'a, R, T>, Self> {
        upgraded.map(|inner| RwLockWriteGuard { inner }).map_err(|inner| Self { inner })
    }
}

impl<'a, R: RawRwLockUpgradeTimed, T: ?Sized> RwLockUpgradableReadGuard<'a, R, T> {
    #[doc = see!(RwLockUpgradableReadGuard::try_upgrade_for)]
    #[inline]
    pub fn try_upgrade_for(
        guard: Self,
        timeout: R::Duration,
    ) -> Result<RwLockWriteGuard<'a, R, T>, Self> {
        Self::wrap_either(Inner::try_upgrade_for(guard.inner, timeout))
    }

    #[doc = see!(RwLockUpgradableReadGuard::try_upgrade_until)]
    #[inline]
    pub fn try_upgrade_until(
        guard: Self,
        timeout: R::Instant,
    ) -> Result<RwLockWriteGuard<'a, R, T>, Self> {
        Self::wrap_either(Inner::try_upgrade_until(guard.inner, timeout))
    }
}

impl<'a, R: RawRwLockUpgradeDowngrade, T: ?Sized> RwLockUpgradableReadGuard<'a, R, T> {
    #[doc = see!(RwLockUpgradableReadGuard::downgrade)]
    #[inline]
    pub fn downgrade(guard: Self) -> RwLockReadGuard<'a, R, T> {
        RwLockReadGuard { inner: Inner::downgrade(guard.inner) }
    }

    #[doc = see!(RwLockUpgradableReadGuard::with_upgraded)]
    #[inline]
    pub fn with_upgraded<U, F: FnOnce(&mut T) -> U>(&mut self, f: F) -> U {
        self.inner.with_upgraded(f)
    }

    #[doc = see!(RwLockUpgradableReadGuard::try_with_upgraded)]
    #[inline]
    pub fn try_with_upgraded<U, F: FnOnce(&mut T) -> U>(&mut self, f: F) -> Option<U> {
        self.inner.try_with_upgraded(f)
    }
}

impl<R, T: ?Sized> RwLockUpgradableReadGuard<'_, R, T>
where
    R: RawRwLockUpgradeTimed + RawRwLockUpgradeDowngrade,
{
    #[doc = see!(RwLockUpgradableReadGuard::try_with_upgraded_for)]
    #[inline]
    pub fn try_with_upgraded_for<U, F>(&mut self, timeout: R::Duration, f: F) -> Option<U>
    where
        F: FnOnce(&mut T) -> U,
    {
        self.inner.try_with_upgraded_for(timeout, f)
    }

    #[doc = see!(RwLockUpgradableReadGuard::try_with_upgraded_until)]
    #[inline]
    pub fn try_with_upgraded_until<U, F>(&mut self, timeout: R::Instant, f: F) -> Option<U>
    where
        F: FnOnce(&mut T) -> U,
    {
        self.inner.try_with_upgraded_until(timeout, f)
    }
}
