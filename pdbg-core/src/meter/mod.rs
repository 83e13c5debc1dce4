//! The meters that the wrappers of locks, condvars and barriers carry.
//!
//! A meter synchronises nothing. It only lets a thread that ends a wait know that somebody waits.

mod barrier;
mod futex;
mod join;
mod lock;
mod origin;
mod signal;
mod wait_channel;
mod wait_queue;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub use barrier::BarrierMeter;
pub(crate) use futex::{FutexMeter, FutexOutcome};
pub use join::{Completion, JoinMeter, JoinWait, Spawn};
pub use lock::{DetachedHold, Hold, LockMeter};
pub use origin::ObjectUse;
pub use signal::SignalMeter;
pub(crate) use wait_channel::{SignalCounts, WaitChannel};

use crate::Nanos;
use crate::record::ObjectInstance;

fn instance_of<M>(meter: &M) -> ObjectInstance {
    ObjectInstance::of_meter(std::ptr::from_ref(meter).addr() as u64)
}

/// A time within the last four minutes, stored in four bytes.
struct ShortTime(AtomicU32);

impl ShortTime {
    const UNIT_NANOS: u64 = 64;

    const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    fn steps(time: Nanos) -> u32 {
        ((time.0 + Self::UNIT_NANOS / 2) / Self::UNIT_NANOS) as u32
    }

    fn set(&self, time: Nanos) {
        self.0.store(Self::steps(time), Relaxed);
    }

    fn get(&self, now: Nanos) -> Nanos {
        let age = Self::steps(now).wrapping_sub(self.0.load(Relaxed));
        // Another thread may have set it since `now` was read.
        let ahead = age > u32::MAX - (1 << 24);
        if ahead { now } else { now - Nanos(u64::from(age) * Self::UNIT_NANOS) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_is_read_back_across_its_wrap_and_never_from_the_future() {
        let stamp = ShortTime::new();
        let before_wrap = Nanos((1 << 38) - 6_400);
        stamp.set(before_wrap);
        assert_eq!(stamp.get(before_wrap + Nanos(64_000)), before_wrap);
        assert_eq!(stamp.get(before_wrap - Nanos(640)), before_wrap - Nanos(640));
    }
}
