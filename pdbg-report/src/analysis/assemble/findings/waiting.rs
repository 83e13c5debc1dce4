//! The rules for losses that show as waits at an object.

use std::collections::BTreeMap;

use pdbg_core::record::ThreadId;

use super::{Loss, Run, crowding};
use crate::analysis::catalog::{ObjectId, ObjectInfo, Role};
use crate::analysis::ledger::Account;
use crate::analysis::progress::Remedy;
use crate::analysis::rows::Row;
use crate::analysis::waits::{Class, Parties};
use crate::{FindingKind, ObjectKind};

/// One thread is "the" waiter or culprit if it has this share.
const MOSTLY: f64 = 0.75;
/// Fewer waits for a signal than this are a hand-over, not a stage that is being starved.
const STEADY: u64 = 4;
const FAIR_SAMPLE: u64 = 64;
/// With less of a core than this free during the waits, they cost no wall time.
const FREE_CORE: f64 = 0.3;
/// With fewer cores than this busy during the waits, the culprit worked alone.
const ALONE: f64 = 1.3;
/// A pool's waits are an imbalance if this share follows work like the culprit's.
const PEERS: f64 = 0.25;
/// How far the scheduler falls short of sharing the cores evenly, from 0 to 1.
const UNEVEN: f64 = 1.0 / 3.0;
/// Threads that share a queue of work end within this share of the run of each other.
const TOGETHER: f64 = 0.05;

pub(super) fn losses<'a>(run: &Run<'a>) -> Vec<Loss<'a>> {
    let mut by_remedy = BTreeMap::<Remedy, (Class, BTreeMap<ObjectId, u64>)>::new();
    for (place, classes) in
        run.places.iter().filter(|(place, _)| !place.idle && place.role != Role::Join)
    {
        let (sum, objects) = by_remedy
            .entry(run.analysis.waits.classes.remedy(place.object, place.role))
            .or_default();
        for class in classes {
            sum.absorb(class);
            *objects.entry(place.object).or_default() += class.wait.0;
        }
    }
    let worthwhile =
        by_remedy.into_iter().filter(|(_, (class, _))| class.wait.as_f64() >= run.worthwhile());
    worthwhile.filter_map(|(remedy, (class, objects))| loss(run, remedy, class, &objects)).collect()
}

fn loss<'a>(
    run: &Run<'a>,
    remedy: Remedy,
    class: Class,
    objects: &BTreeMap<ObjectId, u64>,
) -> Option<Loss<'a>> {
    let analysis = run.analysis;
    let parties = analysis.waits.classes.parties.get(&remedy).cloned().unwrap_or_default();
    // A lock's traced waits are its long ones. Those for a signal are a fair sample of the rest.
    let is_typical = parties.waited > class.wait.as_f64() / 2.0
        || (remedy.1 != Role::Lock && parties.waits >= FAIR_SAMPLE);
    if is_typical && run.cores() - busy_cores(run, &parties) < FREE_CORE {
        return None;
    }
    let object = analysis.catalog.object(*objects.iter().max_by_key(|(_, wait)| **wait)?.0);
    let uses_it = |row: &&Row| {
        let is_it = |node| {
            analysis.catalog.object_at(node).is_some_and(|object| objects.contains_key(&object))
        };
        parties.culprits.contains_key(&row.first) || row.accounts.keys().any(|&node| is_it(node))
    };
    let users: Vec<&Row> = analysis.rows.rows.iter().filter(uses_it).collect();
    let threads = users.iter().map(|row| row.count).sum::<u64>() as f64;
    let spread_over = threads.min(run.cores()).max(1.0);

    let replayed = analysis.waits.replay.gain(remedy);
    let mut gain = replayed.unwrap_or(class.wait.as_f64() / threads.max(2.0));
    let mut more_work = 0.0;
    let is_pool = remedy.1 == Role::Work && !object.is_channel;
    let kind = match remedy.1 {
        Role::Lock => {
            if share_a_queue(run, &users) {
                gain = gain.max(class.wait.as_f64() / threads);
            }
            more_work = -cost_of_waiting(run, object);
            gain -= more_work / threads;
            gain -= more_crowding(run, &users, run.wall() - gain);
            FindingKind::LockContention
        }
        Role::Barrier
            if parties.without_part > MOSTLY * parties.waited && run.is_parallel_somewhere() =>
        {
            FindingKind::SerialSection
        }
        Role::Barrier => FindingKind::LoadImbalance,
        Role::Work if is_pool && takes_turns(run, &parties) => {
            // The replay has halved the work, and it can be spread further.
            gain *= 2.0 * (1.0 - 1.0 / spread_over);
            FindingKind::SerialSection
        }
        Role::Work if is_pool && parties.among_peers > PEERS * parties.waited => {
            // A pool's work goes to whoever is free, which a replay does not show.
            gain = class.charges.caused() / spread_over.max(2.0);
            FindingKind::LoadImbalance
        }
        Role::Work | Role::Room if parties.waits >= STEADY => {
            // With no core for the new thread, the other stages take theirs from this one. That
            // costs between nothing and as much again, as the scheduler evens it out or does not.
            if threads >= run.cores() {
                let stage: f64 = outsiders(&parties)
                    .map(|thread| time_of(run, thread, |account| account.running))
                    .sum();
                if outsiders(&parties).count() as f64 >= run.cores()
                    && class.charges.sum().blocked < class.wait.as_f64() / 2.0
                {
                    // It has a thread on every core already.
                    return None;
                }
                more_work = (run.report.time.running_ns() as f64 - stage).min(stage) * UNEVEN;
            }
            FindingKind::SlowStage
        }
        Role::Work | Role::Room | Role::Join => return None,
    };
    let name = |shares| {
        mostly(shares).filter(|_| is_typical).and_then(|thread| analysis.rows.name(thread))
    };
    let (waiter, culprit) = (name(&parties.waiters), name(&parties.culprits));
    Some(Loss {
        kind,
        class,
        object: Some(object),
        waiter,
        culprit,
        gain,
        more_work,
        inferred: replayed.is_none(),
    })
}

fn mostly(shares: &BTreeMap<ThreadId, f64>) -> Option<ThreadId> {
    let all: f64 = shares.values().sum();
    shares.iter().find(|&(_, &time)| time > MOSTLY * all).map(|(&thread, _)| thread)
}

/// Where work goes to whoever is free, a replay of each thread's own share is wrong: the time that
/// any of them waited would go to the common work. Such threads run the same code and end together.
fn share_a_queue(run: &Run<'_>, users: &[&Row]) -> bool {
    let catalog = &run.analysis.catalog;
    let waits = |row: &&&Row| row.time(|account| account.sync) > run.worthwhile();
    let Some(waiter) = users.iter().find(waits) else { return false };
    let waited_at = waiter
        .accounts
        .iter()
        .max_by_key(|(_, account)| account.wait)
        .map(|(&node, _)| catalog.source(node));
    let alike =
        |row: &&&Row| row.accounts.keys().any(|&node| Some(catalog.source(node)) == waited_at);
    let ends: Vec<f64> = users.iter().filter(alike).map(|row| row.ended.as_f64()).collect();
    let near = |end: &&f64| (**end - waiter.ended.as_f64()).abs() < TOGETHER * run.wall();
    ends.iter().filter(near).count() >= 2
}

/// How many cores were in use during the waits, on average.
fn busy_cores(run: &Run<'_>, parties: &Parties) -> f64 {
    // Samples can fall in step with the waits, and then show more load than the others could make.
    let is_busy = |row: &&Row| row.time(|account| account.running) > parties.waited / 10.0;
    let others =
        run.analysis.rows.rows.iter().filter(is_busy).map(|row| row.count).sum::<u64>() as f64;
    let waiter_is_busy = waiters_work(run, parties) > parties.waited / 10.0;
    (parties.load / parties.waited).min(others - f64::from(u8::from(waiter_is_busy)))
}

/// Threads that took turns would run at once in a `shorter` run, and the replay has cores for all.
/// The nearer the cores are to being full, the less there is to add: a thread that is kept from one
/// then leaves none idle.
fn more_crowding(run: &Run<'_>, users: &[&Row], shorter: f64) -> f64 {
    let singles = users.iter().filter(|row| row.count == 1);
    let running: Vec<f64> = singles.map(|row| row.time(|account| account.running)).collect();
    let delay = |wall| crowding::delay(&running, wall, run.report.cores);
    let room = shorter - run.report.time.running_ns() as f64 / run.cores();
    if room > 0.0 { (delay(shorter) - delay(run.wall())).clamp(0.0, room) } else { 0.0 }
}

/// An object's share of the running time that went on waking waiters and, where no wrapper timed
/// that as waiting, on spinning.
fn cost_of_waiting(run: &Run<'_>, object: &ObjectInfo) -> f64 {
    let rows = || run.report.objects.iter();
    let own = rows()
        .find(|row| row.name == object.name && row.kind == object.kind)
        .map_or(0, |row| row.waits);
    let share = |all: u64| own as f64 / all.max(1) as f64;
    let hidden = rows().filter(|row| row.kind == ObjectKind::Hidden).map(|row| row.waits).sum();
    let spinning = if object.kind == ObjectKind::Hidden {
        run.analysis.stalls.spinning * share(hidden)
    } else {
        0.0
    };
    run.waking.as_f64() * share(rows().map(|row| row.waits).sum()) + spinning
}

/// The culprits that matter and do not wait there themselves, as those do that pass a wake on.
fn outsiders(parties: &Parties) -> impl Iterator<Item = ThreadId> {
    let outside =
        || parties.culprits.iter().filter(|(thread, _)| !parties.waiters.contains_key(thread));
    let all: f64 = outside().map(|(_, time)| time).sum();
    outside().filter(move |&(_, &time)| time > all / 10.0).map(|(&thread, _)| thread)
}

/// Whether one thread and its waiters work in turns, as a main thread and its pool do, rather than
/// side by side as the stages of a pipeline do.
fn takes_turns(run: &Run<'_>, parties: &Parties) -> bool {
    let [culprit] = outsiders(parties).collect::<Vec<_>>()[..] else { return false };
    let culprit_waits = time_of(run, culprit, |account| account.sync) > run.worthwhile();
    let is_one_off = parties.waits < STEADY * parties.waiters.len() as u64;
    let each_waited = parties.waited / parties.waiters.len() as f64;
    busy_cores(run, parties) < ALONE
        && time_of(run, culprit, |account| account.running + account.blocked) > each_waited / 2.0
        && waiters_work(run, parties) > run.worthwhile()
        && run.is_parallel_somewhere()
        && (culprit_waits || is_one_off)
}

fn waiters_work(run: &Run<'_>, parties: &Parties) -> f64 {
    parties.waiters.keys().map(|&waiter| time_of(run, waiter, |account| account.running)).sum()
}

fn time_of(run: &Run<'_>, thread: ThreadId, part: fn(&Account) -> f64) -> f64 {
    let rows = run.analysis.rows.rows.iter().filter(|row| row.first == thread);
    rows.map(|row| row.time(part)).sum()
}
