//! Estimates the gain if nobody waited at a lock.

use pdbg_core::record::{BRIEF_HOLD, NodeId};
use pdbg_report::{ObjectKind, paths};

use super::hammering::when_hammered;
use super::object_delay::ObjectDelay;
use crate::catalog::ObjectInfo;
use crate::collections::CollectVec;
use crate::judge::loss::{Gain, min_gain};
use crate::model::account::TimeAccount;
use crate::model::ids::WaitRole;
use crate::profile::{Profile, ThreadRow};
use crate::thresholds::*;

pub fn lock_gain(profile: &Profile<'_>, delay: &ObjectDelay<'_>) -> Gain {
    let mut gain = delay.replayed();
    if share_a_queue(profile, delay) {
        gain.wall = gain.wall.max(delay.wait() / delay.threads());
    }
    gain.running = cost_of_waiting(profile, delay.object);
    gain.wall += gain.running / delay.threads();
    gain.wall -= added_queueing(profile, delay, profile.wall() - gain.wall);
    if !has_brief_waits(profile, delay.object) {
        return gain;
    }
    let at_locks = profile.object_waits.iter().filter(|waits| waits.role == WaitRole::Lock);
    let share = delay.wait() / at_locks.map(|waits| waits.group.wait.as_f64()).sum::<f64>();
    let dependency = paths::dependency(&delay.object.file).map(|name| (name, share));
    when_hammered(profile, gain, share, dependency)
}

/// Whether threads fight over a lock for moments at a time.
pub fn has_brief_waits(profile: &Profile<'_>, lock: &ObjectInfo) -> bool {
    let row = profile.tables.objects.iter().find(|row| row.name == lock.name);
    row.is_some_and(|row| row.wait_ns < row.waits * BRIEF_HOLD.0)
}

/// Where work goes to whoever is free, a replay of each thread's own share is wrong: the time that
/// any of them waited would go to the common work. Such threads run the same code and end together.
fn share_a_queue(profile: &Profile<'_>, delay: &ObjectDelay<'_>) -> bool {
    let Some(waiter) = delay.users().find(|row| row.total.sync > min_gain(profile)) else {
        return false;
    };
    let location = |&(node, _): &(NodeId, TimeAccount)| profile.catalog().location(node);
    let waited_at = waiter.accounts.iter().max_by_key(|(_, account)| account.wait).map(location);
    let is_alike = |row: &&ThreadRow| {
        (row.ended.as_f64() - waiter.ended.as_f64()).abs() < SAME_END_SHARE * profile.wall()
            && row.accounts.iter().any(|account| Some(location(account)) == waited_at)
    };
    // The waiter itself is one of them.
    delay.users().filter(is_alike).count() > 1
}

/// Threads that took turns would run at once in a `shorter` run, and the replay has cores for all.
/// The nearer the cores are to being full, the less there is to add, since a thread that is kept
/// from one then leaves none idle.
fn added_queueing(profile: &Profile<'_>, delay: &ObjectDelay<'_>, shorter: f64) -> f64 {
    let running: Vec<f64> =
        delay.users().filter(|row| row.count == 1).map(|row| row.total.running).collect_vec();
    let queueing = |wall| queueing_delay(&running, wall, profile.tables.cores);
    let room = shorter - profile.running() / profile.cores();
    if room > 0.0 { (queueing(shorter) - queueing(profile.wall())).clamp(0.0, room) } else { 0.0 }
}

/// An object's share of the running time that went on waking waiters and, where no wrapper timed
/// that as waiting, on spinning.
fn cost_of_waiting(profile: &Profile<'_>, object: &ObjectInfo) -> f64 {
    let (mut own, mut hidden, mut all) = (0.0, 0.0, 0.0);
    for row in &profile.tables.objects {
        all += row.waits as f64;
        hidden += if row.kind == ObjectKind::Hidden { row.waits as f64 } else { 0.0 };
        own +=
            if row.name == object.name && row.kind == object.kind { row.waits as f64 } else { 0.0 };
    }
    let spinning = if object.kind == ObjectKind::Hidden { profile.stalls.spinning } else { 0.0 };
    profile.run.waking.as_f64() * own / f64::max(all, 1.0) + spinning * own / f64::max(hidden, 1.0)
}

/// The wall time that is lost to queueing for `cores`, by threads that each run for `running` of
/// `wall`, independently of each other.
fn queueing_delay(running: &[f64], wall: f64, cores: u32) -> f64 {
    // The chance of each number of threads wanting a core at once.
    let mut chances = vec![1.0];
    for share in running.iter().map(|time| (time / wall).min(1.0)) {
        chances.push(0.0);
        for count in (0..chances.len()).rev() {
            let one_fewer = count.checked_sub(1).map_or(0.0, |fewer| chances[fewer]);
            chances[count] = chances[count] * (1.0 - share) + one_fewer * share;
        }
    }
    let cores = f64::from(cores);
    let without_core =
        (0..).zip(chances).map(|(count, chance)| chance * (f64::from(count) - cores).max(0.0));
    wall * without_core.sum::<f64>() / cores
}

#[cfg(test)]
mod tests {
    use super::queueing_delay as delay;

    #[test]
    fn threads_lose_time_only_when_they_outnumber_the_cores() {
        assert_eq!(delay(&[8.0, 8.0], 8.0, 2), 0.0);
        assert_eq!(delay(&[8.0, 4.0, 4.0], 8.0, 2), 1.0);
        assert_eq!(delay(&[8.0; 4], 8.0, 2), 8.0, "twice as long, as the work over the cores is");
    }
}
