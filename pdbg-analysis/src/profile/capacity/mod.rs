//! The account: what every core did in each period of the run.
//!
//! The kernel's clocks say how long the threads ran, and samples say on what. The rest of the cores'
//! time was idle, and is shared out among the reasons that threads had for not running.

pub mod idle;
pub mod pieces;
pub mod sleeps;

use pdbg_core::Nanos;
use pdbg_report::CoreUse;

use self::idle::IdleCores;
use self::pieces::{TimePiece, running_pieces, sampled_pieces};
use self::sleeps::{Sleep, sleeps};
use super::Profile;
use super::stacks::roles::{StackRole, ThreadBody};
use crate::catalog::mechanisms::Mechanism;
use crate::collections::CollectVec;
use crate::collections::map::{Map, Set};
use crate::collections::order::costliest;
use crate::collections::span::length;
use crate::fold::run_queue::{RunQueueLoad, ThreadTimes};
use crate::thresholds::*;

/// Nanoseconds for each [`CoreUse`].
#[derive(Clone, Copy, Default)]
pub struct UseTimes([f64; CoreUse::ALL.len()]);

impl std::ops::Index<CoreUse> for UseTimes {
    type Output = f64;

    fn index(&self, usage: CoreUse) -> &f64 {
        &self.0[usage as usize]
    }
}

impl std::ops::IndexMut<CoreUse> for UseTimes {
    fn index_mut(&mut self, usage: CoreUse) -> &mut f64 {
        &mut self.0[usage as usize]
    }
}

/// One period of the run. Times are nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct CapacityPeriod {
    pub length: f64,
    pub threads: ThreadTimes,
    pub uses: UseTimes,
    /// The wall time in which any thread ran.
    pub covered: f64,
    /// The cores that threads ran on, or would have if they had not been held up.
    pub demand: f64,
    pub idle: IdleCores,
}

#[derive(Default)]
pub struct CapacityProfile {
    pub period_length: Nanos,
    pub periods: Vec<CapacityPeriod>,
    /// All the running time.
    pub running: Vec<TimePiece>,
    /// The time off the CPU, outside waits for a signal that came.
    pub sleeps: Vec<Sleep>,
    /// The samples of the other waits.
    pub waits: Vec<TimePiece>,
    /// The cores that the program had threads for.
    pub width: f64,
    /// The bodies of the threads that did more than a negligible part of the running.
    workers: Set<Option<ThreadBody>>,
}

impl CapacityProfile {
    pub fn new(profile: &Profile<'_>, load: &RunQueueLoad) -> Self {
        let (run, period_length) =
            (profile.run.start..profile.run.end, profile.names.stacks.samples.period_length());
        let period = |index| {
            let start = run.start + period_length.times(index);
            let span = start..(start + period_length).min(run.end);
            CapacityPeriod {
                length: length(&span),
                threads: load.times_in(&span, &run),
                ..CapacityPeriod::default()
            }
        };
        let count = (run.end - run.start).0.div_ceil(period_length.0).max(1);
        let mut periods = (0..count).map(period).collect_vec();
        let running = running_pieces(profile, &mut periods);
        let sleeps = sleeps(profile, &running, &periods);
        let waits = sampled_pieces(profile, periods.len(), &|sampled, in_wait| {
            sampled.is_asleep && in_wait && !sampled.is_dozing
        });
        let mut account =
            Self { period_length, periods, running, sleeps, waits, ..Self::default() };
        let (mut bodies, least) = (Map::<_, f64>::default(), NEGLIGIBLE_SHARE * account.busy());
        account
            .running
            .iter()
            .for_each(|piece| *bodies.get_or_default(piece.role.body) += piece.time);
        account.workers = bodies.iter().filter(|body| body.1 > least).map(|body| body.0).collect();
        account.share_idle_cores(profile);
        account
    }

    /// Some figure, summed over the periods.
    #[inline(never)]
    pub fn sum(&self, figure: &dyn Fn(&CapacityPeriod) -> f64) -> f64 {
        self.periods.iter().map(figure).sum()
    }

    /// Some part of each piece of the running time, summed.
    #[inline(never)]
    pub fn running_time(&self, part: &dyn Fn(&TimePiece) -> f64) -> f64 {
        self.running.iter().map(part).sum()
    }

    /// The time of some pieces in each period.
    pub fn by_period(&self, pieces: &[&TimePiece]) -> Vec<f64> {
        let mut times = vec![0.0; self.periods.len()];
        for piece in pieces {
            piece.periods.iter().for_each(|&(index, time)| times[index] += time);
        }
        times
    }

    pub fn total(&self, usage: CoreUse) -> f64 {
        self.sum(&|period| period.uses[usage])
    }

    /// The program's own running time.
    pub fn busy(&self) -> f64 {
        self.running_time(&|piece| if piece.usage == CoreUse::Pdbg { 0.0 } else { piece.time })
    }

    /// Whether a piece is of threads that did more than a negligible part of the running.
    pub fn is_a_workers(&self, piece: &TimePiece) -> bool {
        self.workers.contains(&piece.role.body)
    }

    /// The time of the program's cores on which nothing worked while a piece ran.
    pub fn idle_beside(&self, piece: &TimePiece) -> f64 {
        if piece.role.is_polling {
            0.0
        } else {
            piece.time * (self.width / piece.concurrency() - 1.0).max(0.0)
        }
    }

    /// Whether the program mostly had work to do, and did not wait for timers or requests.
    pub fn is_pressed(&self) -> bool {
        self.busy() > self.sum(&|period| period.idle.resting)
    }

    /// Whether a use that most work needs some of has taken so much that all of it counts as lost.
    pub fn is_excessive(&self, usage: CoreUse) -> bool {
        // A server that mostly waits for requests has time for its system calls.
        self.total(usage)
            >= EXCESSIVE_USE_SHARE * (self.busy() + self.sum(&|period| period.idle.resting))
    }

    /// The part of a use that the program could have had for its work.
    pub fn lost(&self, usage: CoreUse) -> f64 {
        match usage {
            CoreUse::Coordinating | CoreUse::Waiting | CoreUse::Unexplained => self.total(usage),
            CoreUse::Stalled | CoreUse::Allocating | CoreUse::Kernel
                if self.is_excessive(usage) =>
            {
                self.total(usage)
            }
            CoreUse::Stalled | CoreUse::Allocating => {
                self.running_time(&|piece| piece.part(usage).min(piece.contended))
            }
            CoreUse::Io => self.sum(&|period| period.idle.held_up + period.idle.transferring),
            CoreUse::Unused => self.sum(&|period| period.idle.unused),
            _ => 0.0,
        }
    }
}

impl Profile<'_> {
    /// The pieces that show which of the user's code hands work to a `mechanism`, the longest first. They
    /// are those of its calls. Where few samples fell there, they are those of the call that waited for
    /// it meanwhile, or else of the work that it called.
    pub fn handoff_pieces(&self, mechanism: Mechanism) -> Vec<&TimePiece> {
        let account = &self.capacity;
        let all = account.running.iter().filter(|piece| piece.coordinates(mechanism)).collect_vec();
        let calls = all.iter().copied().filter(|piece| piece.role.own.is_some()).collect_vec();
        let sampled = calls.iter().filter(|piece| piece.weight.samples > 0).map(|piece| piece.time);
        if sampled.sum::<f64>() >= self.names.least_evidence() {
            return calls;
        }
        let handed = account.by_period(&all);
        let meanwhile = |piece: &&TimePiece| match piece.role {
            StackRole { mechanism: Some(own), own: Some(_), .. } if own.goes_with(mechanism) => {
                piece.periods.iter().map(|&(index, time)| time * handed[index]).sum()
            }
            _ => 0.0,
        };
        let mut waits = costliest(account.waits.iter().collect_vec(), 1, meanwhile);
        waits.retain(|piece| meanwhile(piece) > 0.0);
        let is_called = |piece: &&TimePiece| {
            piece.role.job.is_some() && piece.role.called_by == Some(mechanism)
        };
        let called = account.running.iter().filter(is_called).collect_vec();
        [waits, called, calls].into_iter().find(|pieces| !pieces.is_empty()).unwrap_or_default()
    }
}
