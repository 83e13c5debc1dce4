//! The gain if some running time went away, and the limit that no such gain passes.

use pdbg_report::CoreUse;

use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::judge::loss::Gain;
use crate::profile::Profile;
use crate::profile::capacity::pieces::TimePiece;
use crate::thresholds::*;

/// The serial periods of a run, or the parallel ones. Times are nanoseconds.
#[derive(Clone, Copy, Default)]
struct PeriodGroup {
    length: f64,
    /// The time of the cores that threads ran on or were held up from.
    wanted: f64,
    /// The part of that in which they were held up by each other.
    waited: f64,
    ran: f64,
    removed: f64,
}

/// The share of its time that work keeps, once this much of all the time that `ran` has been `removed`.
fn unslowed(removed: f64, ran: f64) -> f64 {
    1.0 - SLOWED_WORK_SHARE * removed / ran.max(1.0)
}

/// The gain if each piece of the running time were shorter by its `removed` part, and threads no longer
/// `slept` for so long. The more of the running time goes, the more of the waiting goes with it.
pub fn overhead_gain(
    profile: &Profile<'_>,
    removed: &dyn Fn(&TimePiece) -> f64,
    slept: f64,
) -> Gain {
    let (account, mut groups) = (&profile.capacity, [PeriodGroup::default(); 2]);
    let group_of = |index: usize| usize::from(account.periods[index].demand >= MAX_SERIAL_CORES);
    for (index, period) in account.periods.iter().enumerate() {
        let (group, awake) =
            (&mut groups[group_of(index)], (period.length - period.threads.paused).max(0.0));
        group.length += awake;
        // A thread lacks a core for a share of the time that it runs, however long that is.
        let (wanted, taken) = (awake * period.demand.max(1.0), period.uses[CoreUse::Taken]);
        group.wanted +=
            (wanted - (taken - profile.cores() * period.threads.paused).max(0.0)).max(0.0);
        group.waited += period.uses[CoreUse::Waiting];
    }
    // By the code that threads were started with: their time, the part that goes, and which they are.
    let mut stages = Map::<_, (f64, f64, u64)>::default();
    // The gain is that of the program without pdbg, whose own time therefore shrinks like the whole.
    let overall = account.running.iter().map(removed).sum::<f64>() / account.busy().max(1.0);
    for piece in account.running.iter().filter(|piece| piece.time > 0.0) {
        let share =
            if piece.usage == CoreUse::Pdbg { overall } else { removed(piece) / piece.time };
        let share = (1.0 - HIDDEN_WORK_SHARE) * share.min(1.0);
        for &(index, time) in &piece.periods {
            groups[group_of(index)].ran += time;
            groups[group_of(index)].removed += share * time;
        }
        if let (Some(body), Some(id)) = (piece.role.body, piece.stack) {
            let (ran, removed, workers) = stages.get_or_default(body);
            (*ran, *removed) = (*ran + piece.time, *removed + share * piece.time);
            *workers |= profile.names.stacks.samples.workers[id.0 as usize];
        }
    }
    let running = groups[0].removed + groups[1].removed;

    let saved = |group: &PeriodGroup| {
        let idle = (group.wanted - group.ran).clamp(0.0, group.waited);
        let tied = (slept + idle * group.removed / (group.ran - group.removed).max(1.0)).min(idle);
        let left = 1.0 - (group.removed + tied) / group.wanted.max(group.ran).max(1.0);
        group.length * (1.0 - left * unslowed(group.removed, group.ran))
    };
    let longest_stage = stages.values().map(|&(ran, removed, workers)| {
        let threads =
            if workers == u64::MAX { profile.cores() } else { workers.count_ones().max(1).into() };
        (ran - removed) * unslowed(removed, ran) / threads
    });
    let wall = groups
        .iter()
        .map(saved)
        .sum::<f64>()
        .min(profile.wall() - longest_stage.fold(0.0, f64::max));
    let running =
        profile.running() - (profile.running() - running) * unslowed(running, account.busy());
    let gain = Gain { running, ..Gain::of_wall(wall.max(0.0)) }.estimated();
    // Threads that a timer ends would get more done, and take as long.
    let path = profile.critical_path.sum();
    if is_most(profile.wall() - path.blocked - path.idle + slept, wall) {
        gain
    } else {
        gain.in_no_shorter_run()
    }
}

/// The wall time that no edit to the threads would shorten: that of any stop of the whole process, and
/// that in which a reader of its output was behind. If that is nearly all, the reader sets the pace.
pub fn least_wall(profile: &Profile<'_>) -> f64 {
    let (account, wall) = (&profile.capacity, profile.wall());
    let writes = account.sleeps.iter().filter(|sleep| sleep.is_backpressure());
    let blocked = account.by_period(&writes.map(|sleep| &sleep.piece).collect_vec());
    let behind: f64 =
        blocked.iter().zip(&account.periods).map(|(time, period)| time.min(period.length)).sum();
    // A thread that only writes a log may be behind for ever, and hold nobody up.
    let behind = behind.min(profile.critical_path.sum().blocked);
    if behind > DOMINANT_SHARE * wall {
        wall
    } else {
        behind + account.sum(&|it| it.threads.paused)
    }
}
