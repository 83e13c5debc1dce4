//! Swaps the guard inside std's results, and leaves their poisoning as it is.

use std::sync::{LockResult, PoisonError, TryLockError, TryLockResult};

#[inline(always)]
pub(super) fn map<A, B>(result: LockResult<A>, wrap: impl FnOnce(A) -> B) -> LockResult<B> {
    match result {
        Ok(guard) => Ok(wrap(guard)),
        Err(poisoned) => Err(PoisonError::new(wrap(poisoned.into_inner()))),
    }
}

#[inline(always)]
pub(super) fn try_map<A, B>(
    result: TryLockResult<A>,
    wrap: impl FnOnce(A) -> B,
) -> TryLockResult<B> {
    Ok(map(acquired(result).ok_or(TryLockError::WouldBlock)?, wrap)?)
}

/// What a blocking call would have returned, if an attempt got the lock.
#[inline(always)]
pub(super) fn acquired<G>(result: TryLockResult<G>) -> Option<LockResult<G>> {
    match result {
        Ok(guard) => Some(Ok(guard)),
        Err(TryLockError::Poisoned(poisoned)) => Some(Err(poisoned)),
        Err(TryLockError::WouldBlock) => None,
    }
}
