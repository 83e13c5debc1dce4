//! `Mutex`, `RwLock`, `Condvar` and `Barrier`, against std's.

use std::sync::{PoisonError, TryLockError, TryLockResult};
use std::time::Duration;

use crate::compare::{Log, panic_holding, same_logs};

const MOMENT: Duration = Duration::from_micros(20);

steps!(MutexStep: Lock, Try, Unlock, Change, Poison, Clear, Wait, WaitMs, WaitWhile, WaitUntilDone);
steps!(RwStep: Read, TryRead, Write, TryWrite, Downgrade, Unlock, PoisonRead, PoisonWrite, Clear);

/// Notes an attempt, and keeps its guard even if that is poisoned.
fn keep<G: std::fmt::Debug>(log: &mut Log, result: TryLockResult<G>) -> Option<G> {
    log.note(&result);
    match result {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

twice! {
    use sync::{Barrier, Condvar, Mutex, RwLock, RwLockWriteGuard};

    pub(super) fn mutex(script: &[MutexStep]) -> Log {
        let (mut log, mut lock, condvar) = (Log::default(), Mutex::new(0_u32), Condvar::new());
        let mut held = None;
        for step in script {
            held = match (step, held.take()) {
                (MutexStep::Lock, None) => keep(&mut log, lock.lock().map_err(Into::into)),
                (MutexStep::Try, held) => keep(&mut log, lock.try_lock()).or(held),
                (MutexStep::Unlock, _) => None,
                (MutexStep::Change, Some(mut guard)) => {
                    *guard += 1;
                    log.note(format!("{guard:>4}"));
                    Some(guard)
                }
                (MutexStep::Poison, None) => {
                    panic_holding(|| lock.lock());
                    None
                }
                (MutexStep::Clear, held) => {
                    lock.clear_poison();
                    held
                }
                (MutexStep::Wait, Some(guard)) => {
                    let result = condvar.wait_timeout(guard, MOMENT);
                    log.note(result.is_ok());
                    Some(result.unwrap_or_else(PoisonError::into_inner).0)
                }
                (MutexStep::WaitMs, Some(guard)) => {
                    #[expect(deprecated)]
                    let result = condvar.wait_timeout_ms(guard, 0);
                    log.note(result.is_ok());
                    Some(result.unwrap_or_else(PoisonError::into_inner).0)
                }
                (MutexStep::WaitWhile, Some(guard)) => {
                    let result = condvar.wait_timeout_while(guard, MOMENT, |count| *count % 2 == 1);
                    let (guard, timeout) = result.unwrap_or_else(PoisonError::into_inner);
                    // A poisoned wait returns at its first wake, which may be spurious.
                    log.note(timeout.timed_out() || lock.is_poisoned());
                    Some(guard)
                }
                (MutexStep::WaitUntilDone, Some(guard)) => {
                    keep(&mut log, condvar.wait_while(guard, |_| false).map_err(Into::into))
                }
                (_, held) => held,
            };
            log.note((&lock, lock.is_poisoned()));
        }
        drop(held);
        log.note(lock.get_mut());
        log.note(lock.into_inner());
        log
    }

    pub(super) fn rwlock(script: &[RwStep]) -> Log {
        let (mut log, mut lock) = (Log::default(), RwLock::new(0_u32));
        let (mut readers, mut writer) = (Vec::new(), None);
        for step in script {
            let free = readers.is_empty() && writer.is_none();
            match step {
                RwStep::Read if free => {
                    readers.extend(keep(&mut log, lock.read().map_err(Into::into)));
                }
                RwStep::TryRead => readers.extend(keep(&mut log, lock.try_read())),
                RwStep::Write if free => writer = keep(&mut log, lock.write().map_err(Into::into)),
                RwStep::TryWrite => writer = keep(&mut log, lock.try_write()).or(writer),
                RwStep::Downgrade => readers.extend(writer.take().map(RwLockWriteGuard::downgrade)),
                RwStep::Unlock => drop((readers.pop(), writer.take())),
                RwStep::PoisonRead if free => panic_holding(|| lock.read()),
                RwStep::PoisonWrite if free => panic_holding(|| lock.write()),
                RwStep::Clear => lock.clear_poison(),
                _ => {}
            }
            if let Some(guard) = &mut writer {
                **guard += 1;
            }
            log.note((&lock, lock.is_poisoned(), &readers, &writer));
        }
        drop((readers, writer));
        log.note(lock.get_mut());
        log.note(lock.into_inner());
        log
    }

    pub(super) fn contended_locks_lose_no_update() -> (u32, u32) {
        let (mutex, rwlock) = (Mutex::new(0), RwLock::new(0));
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..5_000 {
                        *mutex.lock().unwrap() += 1;
                        *rwlock.write().unwrap() += 1;
                        assert!(*rwlock.read().unwrap() > 0);
                    }
                });
            }
        });
        (mutex.into_inner().unwrap(), rwlock.into_inner().unwrap())
    }

    pub(super) fn a_wait_learns_that_its_notifier_panicked() -> Log {
        let (mut log, lock, condvar) = (Log::default(), Mutex::new(false), Condvar::default());
        thread::scope(|scope| {
            let guard = lock.lock().unwrap();
            scope.spawn(|| {
                panic_holding(|| {
                    let mut guard = lock.lock().unwrap();
                    *guard = true;
                    condvar.notify_all();
                    guard
                });
            });
            log.note(condvar.wait_timeout_while(guard, Duration::MAX, |done| !*done));
        });
        log.note((&lock, &condvar));
        log
    }

    pub(super) fn a_barrier_has_one_leader_a_round() -> Log {
        let mut log = Log::default();
        for threads in 0..4_usize {
            let barrier = Barrier::new(threads);
            let lead = || (0..20).filter(|_| barrier.wait().is_leader()).count();
            let leads: usize = thread::scope(|scope| {
                let workers: Vec<_> = (0..threads.max(1)).map(|_| scope.spawn(lead)).collect();
                workers.into_iter().map(|worker| worker.join().unwrap()).sum()
            });
            log.note((leads, &barrier));
        }
        log
    }
}

#[test]
fn mutex_and_condvar() {
    same_logs(MutexStep::ALL, theirs::mutex, ours::mutex);
}

#[test]
fn rwlock() {
    same_logs(RwStep::ALL, theirs::rwlock, ours::rwlock);
}

same_results!(
    contended_locks_lose_no_update,
    a_wait_learns_that_its_notifier_panicked,
    a_barrier_has_one_leader_a_round,
);
