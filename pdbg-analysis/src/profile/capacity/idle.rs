//! Shares the idle cores of each period out among the reasons that threads had for not running.
//!
//! Each reason *claims* the time of its threads. Threads may outnumber the idle cores, so claims are
//! met in order: a core that is gone, then a thread that waits for another, then one that waits for I/O.

use pdbg_report::CoreUse;

use super::sleeps::SleepKind;
use super::{CapacityPeriod, CapacityProfile};
use crate::collections::CollectVec;
use crate::collections::order::costliest;
use crate::model::account::take_up_to;
use crate::profile::Profile;
use crate::thresholds::*;

/// The idle cores of one period, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct IdleCores {
    /// The program never had threads for them.
    pub spare: f64,
    /// A thread waited for another that ran, or was being woken.
    pub waited: f64,
    /// A thread polled, or slept for another outside the waits that are measured.
    pub slept_for_thread: f64,
    /// A thread waited for another that was blocked in the middle of its work.
    pub held_up: f64,
    /// The program waited for a file, a pipe or a socket.
    pub transferring: f64,
    /// It waited for timers or requests.
    pub resting: f64,
    /// It has threads for them elsewhere.
    pub unused: f64,
}

/// The time that threads slept in one period.
#[derive(Clone, Copy, Default)]
struct SleepTimes {
    for_thread: f64,
    transferring: f64,
    /// For timers and requests, between pieces of work.
    resting: f64,
}

/// What lay at the ends of the chains of the waits that are neither idle nor joins, as shares of those.
struct ChainEnds {
    running: f64,
    blocked: f64,
    preempted: f64,
    /// Waits that have no events, and those of a runtime's workers, are found to be idle only at the end.
    idle: f64,
}

fn chain_ends(profile: &Profile<'_>, waited: f64) -> ChainEnds {
    let (mut all, mut blocked, mut preempted) = (0.0, 0.0, 0.0);
    for group in profile.lost_waits() {
        let charged = group.charges.sum();
        all += group.wait.as_f64();
        blocked += charged.blocked + charged.idle;
        preempted += charged.preempted;
    }
    let whole = waited.max(all).max(1.0);
    ChainEnds {
        running: (all - blocked - preempted).max(0.0) / whole,
        blocked: blocked / whole,
        preempted: preempted / whole,
        idle: 1.0 - all / whole,
    }
}

impl CapacityProfile {
    pub(super) fn share_idle_cores(&mut self, profile: &Profile<'_>) {
        let (cores, wall) = (profile.cores(), profile.wall().max(1.0));
        let (slept, ends) =
            (self.sleep_times(), chain_ends(profile, self.sum(&|it| it.threads.waiting)));
        let collector = profile.run.costs.collector.as_f64();
        let ran = |period: &CapacityPeriod| {
            CoreUse::ALL.iter().map(|&usage| period.uses[usage]).sum::<f64>()
        };
        let mut idle = Vec::new();
        for (period, slept) in self.periods.iter_mut().zip(&slept) {
            let threads = period.threads;
            let held_up = threads.waiting * (1.0 - ends.idle) + slept.for_thread;
            let wanted =
                ran(period) + threads.queued + held_up + slept.transferring + slept.resting;
            period.demand = (wanted / (period.length - threads.paused).max(1.0)).min(cores);
            period.uses[CoreUse::Pdbg] += collector * period.length / wall;
            idle.push((cores * period.length - ran(period)).max(0.0));
        }
        self.width = width(&self.periods, wall);

        // Under a quota, a period may run for more than its share, and another then has less.
        let (all_ran, all_idle) = (self.sum(&ran), idle.iter().sum::<f64>());
        let idle_scale = ((cores * wall - all_ran) / all_idle.max(1.0)).clamp(0.0, 1.0);
        let lacking = |it: &CapacityPeriod| it.threads.queued + it.threads.waiting * ends.preempted;
        let lacked: f64 =
            self.periods.iter().zip(&idle).map(|(period, idle)| lacking(period).min(*idle)).sum();
        let taken_share = (others_time(profile, all_ran) / lacked.max(1.0)).min(1.0);

        for ((period, slept), idle) in self.periods.iter_mut().zip(slept).zip(idle) {
            let (CapacityPeriod { length, threads, covered, demand, .. }, lacking) =
                (*period, lacking(period));
            let (mut left, awake) = (idle * idle_scale, (length - threads.paused).max(0.0));
            let mut take = |claim: f64| take_up_to(&mut left, claim);
            let mut taken = take(cores * threads.paused) + take(lacking.min(idle) * taken_share);
            let spare = take((cores - self.width.max(demand)) * awake);
            let waited = take(threads.waiting * ends.running);
            let slept_for_thread = take(slept.for_thread);
            let held_up = take(threads.waiting * ends.blocked);
            // While nothing runs, the whole program waits for whatever its threads sleep for.
            let silent = (awake - covered).max(0.0);
            let is_transfer = (slept.transferring / silent.max(1.0)).min(1.0);
            let transferring = take(slept.transferring.max(is_transfer * silent * self.width));
            let between_work = slept.resting + threads.resting + threads.waiting * ends.idle;
            // Samples miss a little of any running time, and that is no lull.
            let is_lull = silent > NEGLIGIBLE_SHARE * awake && silent > lacking;
            let lull = if is_lull { (1.0 - is_transfer) * silent } else { 0.0 };
            let resting = take(between_work.max(lull * self.width));
            // The scheduler may leave a thread in one core's queue while another core is idle.
            taken += take(lacking * (1.0 - taken_share));
            let unused = take(f64::MAX);

            period.idle = IdleCores {
                spare,
                waited,
                slept_for_thread,
                held_up,
                transferring,
                resting,
                unused,
            };
            period.uses[CoreUse::Taken] = taken;
            period.uses[CoreUse::Waiting] = waited + slept_for_thread;
            period.uses[CoreUse::Io] = held_up + transferring + resting;
            period.uses[CoreUse::Unused] = spare + unused;
        }
    }

    fn sleep_times(&self) -> Vec<SleepTimes> {
        let mut times = vec![SleepTimes::default(); self.periods.len()];
        for sleep in &self.sleeps {
            for &(index, time) in &sleep.piece.periods {
                let times = &mut times[index];
                match sleep.kind {
                    SleepKind::Transfer => times.transferring += time,
                    SleepKind::Timer | SleepKind::Request if sleep.piece.sampled.is_dozing => {}
                    SleepKind::Timer | SleepKind::Request => times.resting += time,
                    _ => times.for_thread += time,
                }
            }
        }
        times
    }
}

/// The most that other processes, the hypervisor or a quota can have had of the cores, of which the
/// process `ran` for so long.
fn others_time(profile: &Profile<'_>, ran: f64) -> f64 {
    let supply = profile.run.supply;
    let is_throttled = supply.quota.is_some_and(|quota| quota.throttled_periods.0 > 0);
    let idle = supply.idle.filter(|_| !is_throttled).unwrap_or_default();
    (f64::from(supply.visible_cores) * profile.wall() - idle.as_f64() - ran).max(0.0)
}

/// The most cores that threads wanted for long enough to make a finding. The better a phase is spread,
/// the briefer it is, so it counts by the time that it would take on fewer.
fn width(periods: &[CapacityPeriod], wall: f64) -> f64 {
    let mut time = 0.0;
    for period in costliest(periods.iter().collect_vec(), usize::MAX, |period| period.demand) {
        time += period.length * (period.demand - 1.0).max(1.0);
        if time >= MIN_GAIN_SHARE * wall {
            return (period.demand - MIN_FREE_CORES).ceil().max(1.0);
        }
    }
    1.0
}
