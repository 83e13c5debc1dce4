//! Tells pdbg what a transaction touches, so that it can say which one aborted which.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

/// One attempt at a transaction: of an optimistic store, of an STM, or of any loop that retries.
///
/// It only observes: it locks nothing and decides nothing. When it aborts, the report charges that
/// to the transaction that committed a write to one of its keys meanwhile. One that is dropped
/// unfinished, as by `?` or a panic, has aborted. It may move between threads and across awaits.
///
/// The report gives the line of each call. If they are made inside your store's own methods, put
/// `#[track_caller]` on those to get the lines of their callers.
///
/// ```
/// use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
///
/// fn add_interest(balances: &[AtomicU64], account: usize) {
///     loop {
///         let mut transaction = pdbg::Transaction::begin("add interest");
///         transaction.read("balances", account as u64);
///         let old = balances[account].load(SeqCst);
///         transaction.write("balances", account as u64);
///         match balances[account].compare_exchange(old, old + old / 20, SeqCst, SeqCst) {
///             Ok(_) => return transaction.commit(),
///             Err(_) => transaction.abort(),
///         }
///     }
/// }
///
/// let balances = [AtomicU64::new(100)];
/// add_interest(&balances, 0);
/// assert_eq!(balances[0].load(SeqCst), 105);
/// ```
#[must_use = "a transaction that is dropped counts as aborted"]
pub struct Transaction(Attempt);

impl Transaction {
    /// Begins an attempt. All those with one `name` share a row of the report.
    #[cfg_attr(feature = "enabled", track_caller)]
    #[inline(always)]
    pub fn begin(name: &'static str) -> Self {
        Self(Attempt::begin(name))
    }

    /// Notes that it reads `key` of `resource`, such as a table. Call it just before the read.
    #[cfg_attr(feature = "enabled", track_caller)]
    #[inline(always)]
    pub fn read(&mut self, resource: &'static str, key: u64) {
        self.0.read(resource, key);
    }

    /// Notes that it will have written `key` of `resource` if it commits.
    #[cfg_attr(feature = "enabled", track_caller)]
    #[inline(always)]
    pub fn write(&mut self, resource: &'static str, key: u64) {
        self.0.write(resource, key);
    }

    /// Its writes have taken effect. Call it just after they have.
    #[inline(always)]
    pub fn commit(self) {
        self.0.commit();
    }

    /// Its work is thrown away.
    #[inline(always)]
    pub fn abort(self) {}
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction").finish_non_exhaustive()
    }
}

// As it is when pdbg is off. No panic can leave it half changed.
impl UnwindSafe for Transaction {}
impl RefUnwindSafe for Transaction {}

cfg_select! {
    feature = "enabled" => {
        use pdbg_core::Attempt;
    }
    _ => {
        struct Attempt;

        impl Attempt {
            #[inline(always)]
            fn begin(_: &str) -> Self {
                Self
            }

            #[inline(always)]
            fn read(&mut self, _: &str, _: u64) {}

            #[inline(always)]
            fn write(&mut self, _: &str, _: u64) {}

            #[inline(always)]
            fn commit(self) {}
        }

        // So that lints and the borrow checker see the same type on and off.
        impl Drop for Attempt {
            #[inline(always)]
            fn drop(&mut self) {}
        }
    }
}

const _: () = {
    const fn moves_freely<T: Send + Sync + Unpin>() {}
    moves_freely::<Transaction>();
};
