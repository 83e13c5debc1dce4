//! Tells when a thread is in a fight over one futex: its waits there follow one another closely, and the
//! word has mostly changed before the kernel can put it to sleep.

use crate::Nanos;
use crate::memory::Counter;
use crate::record::{BRIEF_SIGNAL, ObjectInstance};

/// The lead of waits without a sleep over those with one, from which there is a streak. It can grow to
/// twice this. Waits that sleep two times in three reach it by chance once in four billion.
const MIN_LEAD: u64 = 32;

/// It stays with the thread's block, so the next thread to have that ends a streak that this one left.
#[derive(Default)]
pub(crate) struct FutexStreak {
    instance: Counter,
    lead: Counter,
    waited_until: Counter,
    woke_at: Counter,
}

impl FutexStreak {
    /// The futex at which there is a streak.
    #[inline]
    pub(crate) fn futex(&self) -> Option<ObjectInstance> {
        (self.lead.get() >= MIN_LEAD).then(|| ObjectInstance(self.instance.get() as u32))
    }

    /// A wait at `instance` has ended `now`.
    #[inline]
    pub(crate) fn note_wait(&self, instance: ObjectInstance, now: Nanos, slept: bool) {
        let goes_on = self.instance.get() == instance.0.into()
            && now - self.waited_until.time() < BRIEF_SIGNAL;
        self.lead.set(match (goes_on, slept) {
            (false, _) => 0,
            (true, true) => self.lead.get().saturating_sub(1),
            (true, false) => (self.lead.get() + 1).min(2 * MIN_LEAD),
        });
        self.instance.set(instance.0.into());
        self.waited_until.set(now.0);
    }

    /// The thread makes a wake `now`. Returns when it made the one before.
    #[inline]
    pub(crate) fn note_wake(&self, now: Nanos) -> Nanos {
        let before = self.woke_at.time();
        self.woke_at.set(now.0);
        before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FUTEX: ObjectInstance = ObjectInstance(7);

    /// The streak after a wait each microsecond, for a millisecond.
    fn after(slept: impl Fn(u64) -> bool) -> FutexStreak {
        let streak = FutexStreak::default();
        (1..=1_000).for_each(|wait| streak.note_wait(FUTEX, Nanos::micros(wait), slept(wait)));
        streak
    }

    #[test]
    fn only_waits_that_mostly_do_not_sleep_make_one() {
        assert_eq!(after(|wait| wait % 3 == 0).futex(), Some(FUTEX));
        assert_eq!(after(|wait| wait % 2 == 0).futex(), None);
        assert_eq!(after(|wait| wait > 950).futex(), None);
    }

    #[test]
    fn a_long_wait_or_one_elsewhere_ends_it() {
        for (instance, until) in [(FUTEX, 1_250), (ObjectInstance(8), 1_001)] {
            let streak = after(|_| false);
            assert_eq!(streak.futex(), Some(FUTEX));
            streak.note_wait(instance, Nanos::micros(until), false);
            assert_eq!(streak.futex(), None);
        }
    }
}
