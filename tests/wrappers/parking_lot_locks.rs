//! `parking_lot`, against the crate of that name.

use std::time::{Duration, Instant};
use std::{mem, ptr};

use ::parking_lot::lock_api::{RawMutex as _, RawRwLock as _, RawRwLockUpgrade as _};

use crate::compare::{Log, caught, fail, same_logs};

const MOMENT: Duration = Duration::from_micros(20);

steps!(
    Step: Block, Try, For, Until, Unlock, UnlockFair, Unlocked, UnlockedFair, PanicUnlocked, Bump,
    Map, TryMap, MapOrErr,
);
steps!(
    Change: Read, Write, Upgradable, Unlock, Downgrade, ToUpgradable, Upgrade, TryUpgrade,
    UpgradeFor, UpgradeUntil, With, TryWith, WithFor, WithUntil,
);

fn soon() -> Instant {
    Instant::now() + MOMENT
}

/// Defines a function that runs a script on one kind of guard. It may block for a first guard, and
/// for more only if they are `$shared`.
macro_rules! script {
    (
        $name:ident: $lock:ident, $guard:ident::$back:ident, shared = $shared:literal,
        [$block:ident, $try:ident, $for:ident, $until:ident] $(, map = &$($mut:ident)? _)?
    ) => {
        pub(super) fn $name(script: &[Step]) -> Log {
            use parking_lot::{$guard as Guard, $lock};

            let (mut log, mut lock, mut held) = (Log::default(), $lock::new([1, 2]), Vec::new());
            for (number, step) in script.iter().enumerate() {
                let last = held.pop();
                held.extend(match (step, last) {
                    (Step::Block, last) if $shared || last.is_none() => [Some(lock.$block()), last],
                    (Step::Try, last) => [lock.$try(), last],
                    (Step::For, last) => [lock.$for(MOMENT), last],
                    (Step::Until, last) => [lock.$until(soon()), last],
                    (Step::Unlock, _) => [None, None],
                    (Step::UnlockFair, Some(guard)) => {
                        Guard::unlock_fair(guard);
                        [None, None]
                    }
                    $((Step::Map, Some(guard)) => {
                        log.note((Guard::map(guard, |pair| &$($mut)? pair[1]), lock.is_locked()));
                        [None, None]
                    }
                    (Step::TryMap, Some(guard)) => {
                        let odd = number % 2 == 1;
                        let mapped = Guard::try_map(guard, |pair| odd.then(|| &$($mut)? pair[..1]));
                        log.note(&mapped);
                        [mapped.err(), None]
                    }
                    (Step::MapOrErr, Some(guard)) => {
                        let mapped = Guard::try_map_or_err(guard, |pair| {
                            if number % 2 == 1 { Ok(&$($mut)? pair[0]) } else { Err(number) }
                        });
                        log.note(&mapped);
                        [mapped.err().map(|(guard, _)| guard), None]
                    })?
                    (_, Some(mut guard)) => {
                        let look = || lock.is_locked();
                        match step {
                            Step::Unlocked => log.note(Guard::unlocked(&mut guard, look)),
                            Step::UnlockedFair => log.note(Guard::unlocked_fair(&mut guard, look)),
                            Step::PanicUnlocked => {
                                log.note(caught::<()>(|| Guard::unlocked(&mut guard, || fail())));
                            }
                            Step::Bump => Guard::bump(&mut guard),
                            _ => log.note(ptr::eq(Guard::$back(&guard), &lock)),
                        }
                        [Some(guard), None]
                    }
                    (_, None) => [None, None],
                }.into_iter().flatten());
                log.note((number, &lock, lock.is_locked(), &held));
            }
            drop(held);
            log.note(ptr::eq(lock.data_ptr(), lock.get_mut()));
            log.note(lock.into_inner());
            log
        }
    };
}

twice! {
    use parking_lot::{Condvar, Mutex, MutexGuard, ReentrantMutex, RwLock};
    use parking_lot::{RwLockUpgradableReadGuard as Upgradable, RwLockWriteGuard};

    script!(mutex: Mutex, MutexGuard::mutex, shared = false,
        [lock, try_lock, try_lock_for, try_lock_until], map = &mut _);
    script!(fair: FairMutex, FairMutexGuard::mutex, shared = false,
        [lock, try_lock, try_lock_for, try_lock_until], map = &mut _);
    script!(reentrant: ReentrantMutex, ReentrantMutexGuard::remutex, shared = true,
        [lock, try_lock, try_lock_for, try_lock_until], map = &_);
    script!(read: RwLock, RwLockReadGuard::rwlock, shared = true,
        [read, try_read, try_read_for, try_read_until], map = &_);
    script!(recursive: RecursiveRwLock, RecursiveRwLockReadGuard::rwlock, shared = true,
        [read, try_read, try_read_for, try_read_until], map = &_);
    script!(write: RwLock, RwLockWriteGuard::rwlock, shared = false,
        [write, try_write, try_write_for, try_write_until], map = &mut _);
    script!(upgradable: RwLock, RwLockUpgradableReadGuard::rwlock, shared = false,
        [upgradable_read, try_upgradable_read, try_upgradable_read_for, try_upgradable_read_until]);

    pub(super) fn changes(script: &[Change]) -> Log {
        let (mut log, lock) = (Log::default(), RwLock::new(0));
        let (mut readers, mut writer, mut upgradable) = (Vec::new(), None, None);
        let add = |count: &mut u32| mem::replace(count, *count + 1);
        for change in script {
            let upgraded = match (change, upgradable.take()) {
                (Change::Upgrade, Some(guard)) if readers.is_empty() => Ok(Upgradable::upgrade(guard)),
                (Change::TryUpgrade, Some(guard)) => Upgradable::try_upgrade(guard).map_err(Some),
                (Change::UpgradeFor, Some(guard)) => {
                    Upgradable::try_upgrade_for(guard, MOMENT).map_err(Some)
                }
                (Change::UpgradeUntil, Some(guard)) => {
                    Upgradable::try_upgrade_until(guard, soon()).map_err(Some)
                }
                (_, guard) => Err(guard),
            };
            match upgraded {
                Ok(guard) => writer = Some(guard),
                Err(guard) => upgradable = guard,
            }
            match (change, &mut upgradable) {
                (Change::Read, _) => readers.extend(lock.try_read_for(MOMENT)),
                (Change::Write, _) => writer = lock.try_write_for(MOMENT).or(writer),
                (Change::Upgradable, None) => upgradable = lock.try_upgradable_read(),
                (Change::Unlock, _) => drop((readers.pop(), writer.take())),
                (Change::Downgrade, _) => {
                    readers.extend(writer.take().map(RwLockWriteGuard::downgrade));
                    readers.extend(upgradable.take().map(Upgradable::downgrade));
                }
                (Change::ToUpgradable, None) => {
                    upgradable = writer.take().map(RwLockWriteGuard::downgrade_to_upgradable);
                }
                (Change::With, Some(guard)) if readers.is_empty() => log.note(guard.with_upgraded(add)),
                (Change::TryWith, Some(guard)) => log.note(guard.try_with_upgraded(add)),
                (Change::WithFor, Some(guard)) => log.note(guard.try_with_upgraded_for(MOMENT, add)),
                (Change::WithUntil, Some(guard)) => {
                    log.note(guard.try_with_upgraded_until(soon(), add));
                }
                _ => {}
            }
            log.note((&lock, lock.is_locked_exclusive(), &readers, &writer, &upgradable));
        }
        log
    }

    pub(super) fn a_mutex_works_through_its_raw_lock() -> Log {
        let (mut log, lock) = (Log::default(), Mutex::from_raw(parking_lot::RawMutex::INIT, 1));
        // SAFETY: each acquisition is given up once, and no reference outlives it.
        unsafe {
            *MutexGuard::leak(lock.lock()) += 1;
            log.note(&lock);
            lock.force_unlock(Default::default());
            log.note(lock.make_guard_unchecked(lock.raw().lock()));
            lock.force_unlock_fair(lock.raw().lock());
        }
        let (raw, value) = lock.into_inner_with_raw();
        log.note((raw.is_locked(), value));
        log
    }

    pub(super) fn an_rwlock_works_through_its_raw_lock() -> Log {
        let (mut log, lock) = (Log::default(), RwLock::from_raw(parking_lot::RawRwLock::INIT, 1));
        // SAFETY: each acquisition is given up once, and no reference outlives it.
        unsafe {
            let raw = lock.raw();
            log.note((lock.make_read_guard_unchecked(raw.lock_shared()), &lock));
            log.note((lock.make_write_guard_unchecked(raw.lock_exclusive()), &lock));
            log.note((lock.make_upgradable_guard_unchecked(raw.lock_upgradable()), &lock));
            mem::forget(lock.read());
            lock.force_unlock_read(Default::default());
            lock.force_unlock_read_fair(raw.lock_shared());
            mem::forget(lock.write());
            lock.force_unlock_write(Default::default());
            lock.force_unlock_write_fair(raw.lock_exclusive());
        }
        let (raw, value) = lock.into_inner_with_raw();
        log.note((raw.is_locked(), value));
        log
    }

    pub(super) fn a_reentrant_mutex_is_free_only_once_left_as_often_as_entered() -> Log {
        let lock = ReentrantMutex::from_raw(parking_lot::RawMutex::INIT, parking_lot::RawThreadId, 1);
        let mut log = Log::default();
        let mut look = || {
            let elsewhere = || (lock.is_owned_by_current_thread(), lock.try_lock_for(MOMENT).is_some());
            log.note(thread::scope(|scope| scope.spawn(elsewhere).join().unwrap()));
            log.note(lock.is_owned_by_current_thread());
        };
        mem::forget([lock.lock(), lock.lock(), lock.lock()]);
        // SAFETY: each of the three acquisitions is given up once.
        unsafe {
            lock.force_unlock();
            lock.force_unlock_fair();
            look();
            drop(lock.make_guard_unchecked());
            look();
        }
        log.note(lock.into_inner_with_raw().2);
        log
    }

    pub(super) fn contended_locks_lose_no_update() -> (u32, u32) {
        let (mutex, rwlock) = (Mutex::new(0), RwLock::new(0));
        let update = || {
            let mut guard = mutex.try_lock_for(Duration::MAX).unwrap();
            *guard += 1;
            MutexGuard::bump(&mut guard);
            *guard += 1;
            drop(guard);
            let mut guard = Upgradable::upgrade(rwlock.upgradable_read());
            RwLockWriteGuard::bump(&mut guard);
            *guard += 1;
            assert!(*RwLockWriteGuard::downgrade(guard) > 0);
        };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..1_000).for_each(|_| update()));
            }
        });
        (mutex.into_inner(), rwlock.into_inner())
    }

    pub(super) fn a_condvar_times_out() -> Log {
        let (mut log, lock, condvar) = (Log::default(), Mutex::new(0), Condvar::default());
        let mut guard = lock.lock();
        log.note((&condvar, condvar.notify_one(), condvar.notify_all()));
        log.note((condvar.wait_for(&mut guard, MOMENT), condvar.wait_until(&mut guard, soon())));
        for wanted in [1, 2, 3] {
            let mut more = |asked: &mut u32| {
                *asked += 1;
                !asked.is_multiple_of(wanted)
            };
            log.note(condvar.wait_while_for(&mut guard, &mut more, MOMENT));
            log.note(condvar.wait_while_until(&mut guard, &mut more, soon()));
            log.note((&guard, &lock));
        }
        log
    }

    pub(super) fn a_condvar_counts_whom_it_wakes_and_refuses_a_second_mutex() -> Log {
        let (mut log, condvar) = (Log::default(), Condvar::new());
        let (lock, second) = (Mutex::new((0, false)), Mutex::new(()));
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    let mut guard = lock.lock();
                    guard.0 += 1;
                    condvar.wait_while(&mut guard, |&mut (_, done)| !done);
                });
            }
            while lock.lock().0 < 3 {
                thread::yield_now();
            }
            log.note(caught(|| condvar.wait(&mut second.lock())));
            let mut guard = lock.lock();
            guard.1 = true;
            log.note((condvar.notify_one(), condvar.notify_all(), &second));
        });
        log
    }
}

macro_rules! same_scripts {
    ($steps:ident: $($script:ident),+) => {$(
        #[test]
        fn $script() {
            same_logs($steps::ALL, theirs::$script, ours::$script);
        }
    )+};
}

same_scripts!(Step: mutex, fair, reentrant, read, recursive, write, upgradable);
same_scripts!(Change: changes);
same_results!(
    a_mutex_works_through_its_raw_lock,
    an_rwlock_works_through_its_raw_lock,
    a_reentrant_mutex_is_free_only_once_left_as_often_as_entered,
    contended_locks_lose_no_update,
    a_condvar_times_out,
    a_condvar_counts_whom_it_wakes_and_refuses_a_second_mutex,
);
