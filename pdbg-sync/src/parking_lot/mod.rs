//! All of [`parking_lot`] 0.13, with the same signatures.
//!
//! The locks and [`Condvar`] are instrumented. In the report, an object is known by the line that
//! created it, or by the label given to its `named` constructor. As in parking_lot, most names here
//! are aliases: their methods are listed under [`metered`].

// The meter sits in the raw lock, so lock_api's own code maps, unlocks and upgrades the guards.
#![expect(unsafe_code, reason = "lock_api's raw traits are unsafe, as are some of its methods")]

mod condvar;
mod forward;
mod mutex;
mod raw;
mod raw_rwlock;
mod reentrant;
mod rwlock;
mod upgradable;

pub use ::parking_lot::*;

pub use self::condvar::Condvar;
use self::metered::Metered;

/// The types behind the aliases, each generic over one of parking_lot's raw locks.
pub mod metered {
    pub use super::mutex::{Mutex, MutexGuard};
    pub use super::raw::{Acquisition, Metered};
    pub use super::reentrant::{ReentrantMutex, ReentrantMutexGuard};
    pub use super::rwlock::{RwLock, RwLockReadGuard, RwLockWriteGuard};
    pub use super::upgradable::RwLockUpgradableReadGuard;
}

/// The drop-in for [`::parking_lot::Mutex`].
pub type Mutex<T> = metered::Mutex<RawMutex, T>;
/// The drop-in for [`::parking_lot::MutexGuard`].
pub type MutexGuard<'a, T> = metered::MutexGuard<'a, RawMutex, T>;
/// The drop-in for [`::parking_lot::MappedMutexGuard`].
pub type MappedMutexGuard<'a, T> = lock_api::MappedMutexGuard<'a, Metered<RawMutex>, T>;

/// The drop-in for [`::parking_lot::FairMutex`].
pub type FairMutex<T> = metered::Mutex<RawFairMutex, T>;
/// The drop-in for [`::parking_lot::FairMutexGuard`].
pub type FairMutexGuard<'a, T> = metered::MutexGuard<'a, RawFairMutex, T>;
/// The drop-in for [`::parking_lot::MappedFairMutexGuard`].
pub type MappedFairMutexGuard<'a, T> = lock_api::MappedMutexGuard<'a, Metered<RawFairMutex>, T>;

/// The drop-in for [`::parking_lot::ReentrantMutex`].
pub type ReentrantMutex<T> = metered::ReentrantMutex<RawMutex, T>;
/// The drop-in for [`::parking_lot::ReentrantMutexGuard`].
pub type ReentrantMutexGuard<'a, T> = metered::ReentrantMutexGuard<'a, RawMutex, T>;
/// The drop-in for [`::parking_lot::MappedReentrantMutexGuard`].
pub type MappedReentrantMutexGuard<'a, T> =
    lock_api::MappedReentrantMutexGuard<'a, Metered<RawMutex>, RawThreadId, T>;

/// The drop-in for [`::parking_lot::RwLock`].
pub type RwLock<T> = metered::RwLock<RawRwLock, T>;
/// The drop-in for [`::parking_lot::RwLockReadGuard`].
pub type RwLockReadGuard<'a, T> = metered::RwLockReadGuard<'a, RawRwLock, T>;
/// The drop-in for [`::parking_lot::RwLockWriteGuard`].
pub type RwLockWriteGuard<'a, T> = metered::RwLockWriteGuard<'a, RawRwLock, T>;
/// The drop-in for [`::parking_lot::RwLockUpgradableReadGuard`].
pub type RwLockUpgradableReadGuard<'a, T> = metered::RwLockUpgradableReadGuard<'a, RawRwLock, T>;
/// The drop-in for [`::parking_lot::MappedRwLockReadGuard`].
pub type MappedRwLockReadGuard<'a, T> = lock_api::MappedRwLockReadGuard<'a, Metered<RawRwLock>, T>;
/// The drop-in for [`::parking_lot::MappedRwLockWriteGuard`].
pub type MappedRwLockWriteGuard<'a, T> =
    lock_api::MappedRwLockWriteGuard<'a, Metered<RawRwLock>, T>;

/// The drop-in for [`::parking_lot::RecursiveRwLock`].
pub type RecursiveRwLock<T> = metered::RwLock<RawRwLockRecursive, T>;
/// The drop-in for [`::parking_lot::RecursiveRwLockReadGuard`].
pub type RecursiveRwLockReadGuard<'a, T> = metered::RwLockReadGuard<'a, RawRwLockRecursive, T>;
/// The drop-in for [`::parking_lot::RecursiveRwLockWriteGuard`].
pub type RecursiveRwLockWriteGuard<'a, T> = metered::RwLockWriteGuard<'a, RawRwLockRecursive, T>;
/// The drop-in for [`::parking_lot::RecursiveRwLockUpgradableReadGuard`].
pub type RecursiveRwLockUpgradableReadGuard<'a, T> =
    metered::RwLockUpgradableReadGuard<'a, RawRwLockRecursive, T>;
/// The drop-in for [`::parking_lot::MappedRecursiveRwLockReadGuard`].
pub type MappedRecursiveRwLockReadGuard<'a, T> =
    lock_api::MappedRwLockReadGuard<'a, Metered<RawRwLockRecursive>, T>;
/// The drop-in for [`::parking_lot::MappedRecursiveRwLockWriteGuard`].
pub type MappedRecursiveRwLockWriteGuard<'a, T> =
    lock_api::MappedRwLockWriteGuard<'a, Metered<RawRwLockRecursive>, T>;
