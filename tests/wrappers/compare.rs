//! Compiles the same code against the originals and the wrappers, and compares what it sees.

use std::fmt::Debug;
use std::panic::{self, AssertUnwindSafe};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

/// Defines the modules `theirs` and `ours`, each with these items. In them, `sync`, `thread` and
/// `parking_lot` are the originals or the wrappers.
macro_rules! twice {
    ($($item:item)*) => {
        #[allow(unused_imports)]
        mod theirs {
            use std::{sync, thread};
            use ::parking_lot;
            use super::*;
            $($item)*
        }

        #[allow(unused_imports)]
        mod ours {
            use pdbg::{parking_lot, sync, thread};
            use super::*;
            $($item)*
        }
    };
}

/// Defines an enum of the steps that a script can take, with a list of them all.
macro_rules! steps {
    ($name:ident: $($step:ident),+ $(,)?) => {
        #[derive(Clone, Copy, Debug)]
        enum $name { $($step),+ }

        impl $name {
            const ALL: &[Self] = &[$(Self::$step),+];
        }
    };
}

/// Defines a test for each function of `twice!`, which must return the same in both modules.
macro_rules! same_results {
    ($($function:ident),+ $(,)?) => {$(
        #[test]
        fn $function() {
            assert_eq!(ours::$function(), theirs::$function());
        }
    )+};
}

/// What a script saw, step by step.
#[derive(Debug, Default, PartialEq)]
pub struct Log(Vec<String>);

impl Log {
    pub fn note(&mut self, seen: impl Debug) {
        self.0.push(format!("{seen:?}"));
    }
}

/// Runs random scripts of `steps`, the same ones each time, and compares the two logs of each.
pub fn same_logs<S: Clone + Debug>(
    steps: &'static [S],
    theirs: impl Fn(&[S]) -> Log,
    ours: impl Fn(&[S]) -> Log,
) {
    let config = Config { cases: 128, failure_persistence: None, ..Config::default() };
    let random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let scripts = prop::collection::vec(prop::sample::select(steps), 1..40);
    let outcome = TestRunner::new_with_rng(config, random).run(&scripts, |script| {
        prop_assert_eq!(ours(&script), theirs(&script));
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// Panics without a message on stderr.
pub fn fail() -> ! {
    panic::resume_unwind(Box::new("on purpose"))
}

/// What `work` returns, or the message of its panic.
pub fn caught<R>(work: impl FnOnce() -> R) -> Result<R, Option<&'static str>> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| payload.downcast_ref().copied())
}

/// Drops the result of `acquire` in a panic, which is what poisons a lock.
pub fn panic_holding<G>(acquire: impl FnOnce() -> G) {
    let _: Result<(), _> = caught(|| {
        let _guard = acquire();
        fail()
    });
}
