//! A scheduler looks up an environment variable whenever a task blocks, which takes std's lock on
//! the environment. Here schedules are explored on every core. The fix reads the variable once.

use std::backtrace::Backtrace;
use std::env;
use std::sync::OnceLock;

use rayon::prelude::*;

use crate::support::scramble;
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "env_per_step",
    source: Some("shuttle#322"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::TrueSharing, Kind::LockContention],
    functions: &["backtrace_enabled", "block"],
    advice: &["once", "cache", "lazylock", "hoist", "less often", "call it less"],
    run,
};

const SCHEDULES: u64 = 9000;
const STEPS: u64 = 2000;
const TASKS: usize = 16;
const CAPTURE_BACKTRACE: &str = "SCHEDULER_CAPTURE_BACKTRACE";

fn backtrace_enabled(variant: Variant) -> bool {
    static ENABLED: OnceLock<bool> = OnceLock::new();
    match variant {
        Variant::Flawed => env::var(CAPTURE_BACKTRACE).is_ok(),
        Variant::Fixed => *ENABLED.get_or_init(|| env::var(CAPTURE_BACKTRACE).is_ok()),
    }
}

#[derive(Default)]
struct Task {
    clock: [u64; TASKS],
    _blocked_at: Option<Backtrace>,
}

impl Task {
    fn block(&mut self, variant: Variant) {
        self._blocked_at = backtrace_enabled(variant).then(Backtrace::force_capture);
    }

    fn synchronize(&mut self, me: usize, lock_clock: &mut [u64; TASKS]) {
        self.clock[me] += 1;
        for (mine, locks) in self.clock.iter_mut().zip(lock_clock) {
            *mine = (*mine).max(*locks);
            *locks = *mine;
        }
    }
}

fn explore_schedule(seed: u64, variant: Variant) -> u64 {
    let (mut tasks, mut lock_clock) = (<[Task; TASKS]>::default(), [0; TASKS]);
    for step in 0..STEPS {
        let chosen = scramble(seed * STEPS + step) as usize % TASKS;
        tasks[chosen].synchronize(chosen, &mut lock_clock);
        tasks[chosen].block(variant);
    }
    tasks[0].clock.iter().sum()
}

fn run(variant: Variant) -> u64 {
    (0..SCHEDULES).into_par_iter().map(|seed| explore_schedule(seed, variant)).sum()
}
