//! Evidence and estimates of gains that several rules share. Nothing here makes a sentence.

pub mod blame;
pub mod charged_code;
pub mod contended_data;
pub mod gaps;
pub mod hammering;
pub mod lock_gain;
pub mod object_delay;
pub mod object_usage;
pub mod overhead;
pub mod pieces;
pub mod savings;
pub mod task_gain;

use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::profile::{CpuDemand, Profile, WaitGroup};
use crate::thresholds::*;

/// Whether threads ran side by side for enough of the run to make a finding.
pub fn is_parallel_somewhere(profile: &Profile<'_>) -> bool {
    let off_path = profile.running() - profile.critical_path.sum().running;
    // The path may be that of a thread which slept meanwhile.
    let at_once = profile.capacity.sum(&|it| it.threads.ran + it.threads.queued - it.covered);
    off_path.min(at_once) >= MIN_GAIN_SHARE * profile.wall()
}

/// The sum of the periods in which the program's own threads kept each other from the cores.
pub fn oversubscribed(profile: &Profile<'_>) -> CpuDemand {
    let mut sum = CpuDemand::default();
    for &CpuDemand { wall, ran, queued } in &profile.cpu_demand {
        let (used, wanted) =
            (ran / (wall * profile.cores()), (ran + queued) / (wall * profile.cores()));
        if (used >= OVERSUBSCRIBED_USED_SHARE && wanted >= OVERSUBSCRIBED_WANTED_RATIO)
            || (used >= SHARED_USED_SHARE && wanted >= SHARED_WANTED_RATIO)
        {
            sum = CpuDemand {
                wall: sum.wall + wall,
                ran: sum.ran + ran,
                queued: sum.queued + queued,
            };
        }
    }
    sum
}

/// The larger computations among some `work` that ran alone, as if others had waited for them.
pub fn serial_work(work: &Charges) -> WaitGroup {
    let computed = || work.iter().filter(|term| matches!(term.0, ChargedTo::Code(_)));
    let largest = computed().map(|term| term.1.running).fold(0.0, f64::max);
    let mut charges = Charges::default();
    for (target, split) in computed() {
        if split.running >= SERIAL_MEMBER_SHARE * largest {
            charges.add(target, TimeByState::running(split.running));
        }
    }
    WaitGroup::new(charges.sum().running, charges, work.clone())
}
