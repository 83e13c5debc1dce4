//! Estimates the wall time that goes with some of the threads' own time, where there is no replay.

use pdbg_core::record::{NodeId, SyncCount};

use crate::collections::map::{Map, Set};
use crate::judge::loss::Gain;
use crate::model::account::TimeAccount;
use crate::model::charges::ChargedTo;
use crate::profile::sync_objects::SyncObject;
use crate::profile::{Profile, ThreadRow};
use crate::thresholds::*;

/// The longest that any single thread would take, by some measure of its time.
fn longest_thread(profile: &Profile<'_>, time: &dyn Fn(&ThreadRow) -> f64) -> f64 {
    profile.threads.iter().filter(|row| row.count == 1).map(time).fold(0.0, f64::max)
}

/// How much shorter the run could be, if no thread ran for any less time.
pub fn wall_slack(profile: &Profile<'_>) -> f64 {
    profile.wall() - longest_thread(profile, &|row| row.total.running)
}

/// The wall time that other threads would gain from the cores that this much `running` time takes.
pub fn freed_core_gain(profile: &Profile<'_>, running: f64) -> f64 {
    // The path may end in a thread that only watched the one that was kept waiting.
    let last_end = profile.run.end.as_f64() - SAME_END_SHARE * profile.wall();
    let of_last =
        |row: &ThreadRow| if row.ended.as_f64() >= last_end { row.total.preempted } else { 0.0 };
    let preempted = profile.critical_path.sum().preempted.max(longest_thread(profile, &of_last));
    (running / profile.cores()).min(preempted)
}

/// The gain if the probe at each node took that much less of its own time. It is the part that lies
/// on the critical path, and the cores that are freed, until another thread is the longest.
pub fn own_time_gain(profile: &Profile<'_>, parts: &[(NodeId, f64)]) -> Gain {
    let catalog = profile.catalog();
    let (mut shares, mut running) = (Map::<NodeId, f64>::default(), 0.0);
    for &(node, time) in parts.iter().filter(|part| part.1 > 0.0) {
        let own = profile.own_time(node);
        let share = shares.get_or_default(catalog.caller(node));
        *share = (*share + time / own.busy().max(1.0)).min(1.0);
        running += time.min(own.running);
    }
    if shares.len() == 0 {
        return Gain::of_wall(0.0);
    }
    let saved =
        |(node, account): &(NodeId, TimeAccount)| account.busy() * shares.get(node).unwrap_or(&0.0);
    // What each location takes, and what it would save.
    let mut locations = Map::<ChargedTo, (f64, f64)>::default();
    for entry in &profile.accounts {
        let sum = locations.get_or_default(catalog.location(entry.0).into());
        *sum = (sum.0 + entry.1.busy(), sum.1 + saved(entry));
    }
    let on_path = profile.critical_path.iter().filter_map(|(target, split)| {
        let (all, saved) = locations.get(&target)?;
        Some((split.running + split.blocked) * saved / all.max(1.0))
    });
    // A thread's sleep may last only until it is told to stop, unless others poll for its lock.
    let is_polled = |object: &&SyncObject| {
        let failed_at = |(node, _): &(NodeId, f64)| {
            object.nodes.get(node).is_some_and(|used| used.stats[SyncCount::FailedTryLocks] > 0)
        };
        parts.iter().any(failed_at)
    };
    let polled: Set<_> =
        profile.sync_objects.iter().filter(is_polled).map(|object| object.id).collect();
    let left = |row: &ThreadRow| {
        let is_awaited = row
            .accounts
            .keys()
            .any(|&node| catalog.object_at(node).is_some_and(|id| polled.contains(&id)));
        (if is_awaited { row.total.busy() } else { row.total.running })
            - row.accounts.iter().map(saved).sum::<f64>()
    };
    let (most, slack) = (profile.wall() - longest_thread(profile, &left), wall_slack(profile));
    // A thread that runs throughout sets the pace, even if the path ends in another that watches it.
    let by_busiest =
        if profile.wall() - slack > THROUGHOUT_SHARE * profile.wall() { most - slack } else { 0.0 };
    let wall = (on_path.sum::<f64>() + freed_core_gain(profile, running))
        .max(by_busiest)
        .min(most)
        .max(0.0);
    Gain { running, ..Gain::of_wall(wall) }
}

/// The gain if this many `threads` stalled for `running` less, of which each of `probes` has a part.
pub fn stall_gain(
    profile: &Profile<'_>,
    running: f64,
    threads: usize,
    probes: &[(&str, f64)],
) -> Gain {
    let busy = (profile.running() / profile.wall()).ceil().clamp(1.0, profile.cores());
    let wall = running / busy.min(threads.max(1) as f64);
    let on_path: f64 = probes.iter().map(|(name, saved)| saved.min(profile.on_path(name))).sum();
    // Threads that something else ends, as a timer does, would get more done and take as long.
    let gain = Gain { running, ..Gain::of_wall(wall) };
    if is_most(on_path, wall) { gain.estimated() } else { gain.in_no_shorter_run() }
}
