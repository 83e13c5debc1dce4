//! A slow stage: channels are full before it or empty after it, while a core is free.

use super::*;
use crate::collections::map::Set;
use crate::model::account::TimeAccount;
use crate::profile::ThreadRow;

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    object_delays(profile, DelayKind::Stage)
        .into_iter()
        .filter_map(|delay| candidate(profile, delay))
        .collect_vec()
}

fn candidate<'a>(profile: &Profile<'_>, delay: ObjectDelay<'a>) -> Option<Candidate<'a>> {
    let mut gain = delay.replayed();
    let stage = delay.outside_culprits();
    // The replay keeps each item with the threads that had it, and sees only traced waits. In a
    // shared queue an item goes to whoever is free. Waiters gain no more than they waited, though the
    // replay leaves out those that mostly sleep.
    if stage.len() > 1
        || delay.waiters() > 1.0
        || delay.waits.group.sampled.as_f64() > NEGLIGIBLE_SHARE * delay.wait()
    {
        gain.wall =
            gain.wall.min(delay.longest_waiter()).max(bottleneck_gain(profile, &delay, &stage));
    }
    if delay.threads() >= profile.cores() {
        let computes =
            is_most(delay.wait() - delay.waits.group.charges.sum().blocked, delay.wait());
        if computes {
            // More threads can use only the cores that the stage does not have already.
            let lacked = 1.0 - stage.len() as f64 / profile.cores();
            gain.wall = gain.wall.min(lacked * profile.wall());
        }
        // With no cores for the new threads, the other stages take theirs from this one. That costs
        // between nothing and as much again, as the scheduler evens it out or does not.
        let running: f64 =
            stage.iter().map(|&actor| profile.time_of(actor, |own| own.running)).sum();
        let uneven = SCHEDULER_UNEVENNESS_CORES / profile.cores();
        gain.running = -(profile.running() - running).min(running) * uneven;
    }
    let blame = delay.blame().filter(|blame| !blame.lacked_a_core())?;
    let loss = delay.loss(&blame, FindingKind::SlowStage, gain);
    Some(Candidate::new(loss, move |words| describe(words, &delay, &blame)))
}

/// The gain if a `stage` that always has work took half the time, until another is the slowest.
fn bottleneck_gain(profile: &Profile<'_>, delay: &ObjectDelay<'_>, stage: &[ActorId]) -> f64 {
    let (mut busy, mut waiting, mut rows) = (0.0, 0.0, Set::default());
    for &actor in stage {
        busy += profile.time_of(actor, TimeAccount::busy);
        waiting += profile.time_of(actor, |own| own.sync);
        rows.insert(profile.row(actor).map_or(actor.thread(), |row| row.first));
    }
    if waiting >= NEGLIGIBLE_SHARE * busy {
        return 0.0;
    }
    // Threads that spend most of their time in the same code are taken to share their work.
    let code_of = |row: &ThreadRow| {
        let (node, _) = row.accounts.iter().max_by(|a, b| a.1.busy().total_cmp(&b.1.busy()))?;
        Some(profile.catalog().location(*node))
    };
    let own: Set<_> = stage.iter().filter_map(|&actor| code_of(profile.row(actor)?)).collect();
    let users: Set<_> = delay.users().map(|row| row.first).collect();
    let mut stages = Map::<CodeLocation, (f64, f64)>::default();
    for row in profile.threads.iter().filter(|row| !rows.contains(&row.first)) {
        let Some(code) = code_of(row) else { continue };
        // The waits that were traced need not show every thread of the stage.
        if own.contains(&code)
            && (code != CodeLocation::Unprobed || users.contains(&row.first))
            && row.total.sync < NEGLIGIBLE_SHARE * row.total.busy()
        {
            continue;
        }
        // The sleeps of a thread that uses no object, such as a ticker, are no work.
        let takes_part =
            row.accounts.keys().any(|&node| profile.catalog().object_at(node).is_some());
        let (time, threads) = stages.get_or_default(code);
        *time += if takes_part { row.total.busy() } else { row.total.running };
        *threads += row.count as f64;
    }
    let next_slowest = stages.values().map(|(time, threads)| time / threads).fold(0.0, f64::max);
    let halved = busy / stage.len() as f64 / 2.0;
    halved.min(delay.wait() / delay.waiters()).min(profile.wall() - next_slowest)
}

fn describe(words: &Phrases<'_>, delay: &ObjectDelay<'_>, blame: &Blame<'_>) -> Description {
    let (waiting, part, code) =
        (words.waiting(delay), words.blamed_share(blame), words.blamed_code(blame));
    let stage = words.actor(delay.culprit()).unwrap_or("the other stage");
    words.blaming(
        blame,
        format!("{waiting} For {part} of that, {stage} was in {code}."),
        DOUBLE_STAGE,
    )
}

#[cfg(test)]
mod tests {
    use pdbg_core::record::ObjectKind::{ChannelEmpty, Condvar};

    use pdbg_report::FindingKind::SlowStage;
    use pdbg_traces::scenes::{found, only};
    use pdbg_traces::trace::{MS, Trace};

    fn pipeline(produce: u64, consume: u64) -> Trace {
        let mut trace = Trace::new(2);
        let items = trace.object(ChannelEmpty, "items");
        for _ in 0..100 {
            let sent = trace.on(0).runs("parse", produce * MS).signals(items, false).now();
            trace.on(1).waits(items, sent).runs("store", consume * MS);
        }
        trace
    }

    #[test]
    fn threads_that_pass_a_turn_round_are_no_stages() {
        let mut trace = Trace::new(3);
        let changed = trace.object(Condvar, "changed");
        for turn in 0..60 {
            let passed = trace
                .on(turn % 3)
                .runs(["a", "b", "c"][turn % 3], MS)
                .signals(changed, false)
                .now();
            trace.on((turn + 1) % 3).waits(changed, passed);
        }
        assert!(found(&trace).iter().all(|found| found.0 != SlowStage));
    }

    #[test]
    fn a_doubled_stage_gains_until_the_next_is_the_slowest() {
        let with_cores = |trace: Trace| trace.on_cores(4);
        assert_eq!(found(&with_cores(pipeline(10, 2))), only(SlowStage, "parse", 2.0));
        assert_eq!(found(&with_cores(pipeline(10, 8))), only(SlowStage, "parse", 1.25));
        // On two cores, between 1.67 if the three threads share them evenly and 1.43 if they do not.
        assert_eq!(found(&pipeline(10, 2)), only(SlowStage, "parse", 1.58));
    }
}
