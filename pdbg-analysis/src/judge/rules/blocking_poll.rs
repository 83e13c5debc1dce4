//! Blocking inside an async poll: a task keeps one of tokio's workers from every other task.

use super::*;
use crate::model::ids::{ObjectId, WaitRole};
use crate::profile::object_waits::ObjectWaits;
use crate::profile::{BlockedPolls, BlockingSite};

const AWAIT_IT: &str =
    "await tokio's own sleep or I/O there, or move the call into `spawn_blocking`";
/// Each of these edits adds an `await`.
const MAY_SUSPEND: &str =
    "the task can safely be cancelled there, and other tasks may run meanwhile";

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    for (site, blocked) in &profile.poll_blocking.sites {
        // `block_in_place` is not always seen, so code that mostly uses it is taken always to.
        if blocked.time > blocked.handed_over
            && !site.1.map_or_else(
                || is_not_for_io(profile, site.0),
                |object| is_contended(profile, object),
            )
        {
            candidates.push(candidate(profile, *site, blocked));
        }
    }
    candidates.extend(outside_probes(profile).map(Candidate::into_last_resort));
    candidates
}

/// Without a probe, only its stack tells a task's sleep from the worker's own.
fn outside_probes<'a>(profile: &'a Profile<'a>) -> Option<Candidate<'a>> {
    let is_blocking = |sleep: &&Sleep| {
        let is_for_io =
            matches!(sleep.kind, SleepKind::Timer | SleepKind::Transfer | SleepKind::Request);
        is_for_io && sleep.piece.role.is_in_poll && sleep.piece.location == CodeLocation::Unprobed
    };
    let sleeps =
        profile.capacity.sleeps.iter().filter(is_blocking).map(|sleep| &sleep.piece).collect_vec();
    let (time, workers) = (time_of(&sleeps), profile.poll_blocking.workers.len().max(1) as f64);
    if time < profile.names.least_evidence() {
        return None;
    }
    // How many tasks would then wait side by side is not known.
    let gain = Gain::of_wall(RECOVERABLE_SHARE * (time / workers).min(profile.wall())).estimated();
    let site = ChargedCode::of_all(profile, &sleeps);
    let loss = site.loss(profile, FindingKind::InappropriateSync, "tokio's workers", gain);
    Some(Candidate::new(Loss { confidence: Confidence::Suspected, ..loss }, move |words| {
        let message = format!(
            "Blocking inside an async poll: tokio's workers slept or waited for I/O for {} in {}, and ran no other task meanwhile.",
            duration(time),
            words.culprit(site.code.as_ref(), site.probe),
        );
        Description { message, remedy: Remedy::new(AWAIT_IT, MAY_SUSPEND) }
    }))
}

/// Whether a probe mostly slept for the kernel's or the allocator's locks, which no `await` replaces.
fn is_not_for_io(profile: &Profile<'_>, location: CodeLocation) -> bool {
    let (mut all, mut for_locks) = (0.0, 0.0);
    for sleep in profile.capacity.sleeps.iter().filter(|sleep| sleep.piece.location == location) {
        all += sleep.piece.time;
        if matches!(sleep.kind, SleepKind::InKernel | SleepKind::InAllocator) {
            for_locks += sleep.piece.time;
        }
    }
    is_most(for_locks, all)
}

/// Whether workers wait at a lock while other workers compute under it. An async lock would only
/// make the tasks wait instead, so that is lock contention.
fn is_contended(profile: &Profile<'_>, object: ObjectId) -> bool {
    let is_it =
        |waits: &&ObjectWaits| waits.role == WaitRole::Lock && waits.objects.contains_key(&object);
    let Some(ObjectWaits { participants, group, .. }) = profile.object_waits.iter().find(is_it)
    else {
        return false;
    };
    let by_workers = participants
        .culprits
        .iter()
        .filter(|(actor, _)| profile.poll_blocking.workers.contains(&actor.thread()));
    let held = group.charges.sum();
    is_most(by_workers.map(|share| share.1).sum(), participants.waited)
        && is_most(held.total() - held.blocked, held.total())
}

fn candidate<'a>(
    profile: &'a Profile<'a>,
    site @ (location, object): BlockingSite,
    blocked: &'a BlockedPolls,
) -> Candidate<'a> {
    let (probe, task) =
        (profile.names.probe(location), blocked.task.map(|task| profile.names.probe(task)));
    let (gain, object) = (
        gain(profile, task, blocked, object.is_none()),
        object.map(|id| profile.catalog().object(id)),
    );
    let of_probe = SourcePosition::of_probe(profile, probe);
    let line = match object {
        // A hidden object's line is the one that waited.
        Some(object) if object.kind == ObjectKind::Hidden => {
            SourcePosition::of_object(object).or(of_probe)
        }
        Some(object) => of_probe.or(SourcePosition::of_object(object)),
        None => SourcePosition::of_code_in(profile, profile.names.sleeper(location), probe),
    };
    let loss = Loss {
        kind: FindingKind::InappropriateSync,
        probe: probe.to_owned(),
        line,
        subject: object.map_or(task.unwrap_or(probe), |object| &object.name).to_owned(),
        gain,
        confidence: measured_if(gain.is_modelled()),
        mechanism: None,
    };
    Candidate::new(loss, move |words| describe(words, site, blocked, gain.is_modelled()))
}

/// Tasks that no longer block wait side by side, though each for as long as it did. What another
/// thread makes may come no sooner. Where there is nothing to gain, the loss is the workers' share of
/// the time, with no speed-up.
fn gain(profile: &Profile<'_>, task: Option<&str>, blocked: &BlockedPolls, is_sleep: bool) -> Gain {
    let row = profile.tables.probes.iter().find(|row| Some(row.name.as_str()) == task);
    let of_one_task = row.map_or(0.0, |row| blocked.time / row.calls.max(1) as f64);
    let workers = f64::from(blocked.workers);
    // The last tasks block while other workers are already free, which must not count twice.
    let side_by_side = blocked.time / workers - of_one_task.max(blocked.longest);
    let wall = side_by_side.min(blocked.with_none_free / workers);
    if is_sleep && wall >= min_gain(profile) {
        Gain::of_wall(wall)
    } else if wall >= min_gain(profile) {
        Gain::of_wall(wall).estimated()
    } else {
        Gain::of_wall(blocked.time / workers).in_no_shorter_run()
    }
}

fn describe(
    words @ Phrases(profile): &Phrases<'_>,
    (location, object): BlockingSite,
    blocked: &BlockedPolls,
    is_predicted: bool,
) -> Description {
    let is_lock =
        |id| profile.waits.keys().any(|site| site.object == id && site.role == WaitRole::Lock);
    let edit = match object {
        None => AWAIT_IT,
        Some(id) if is_lock(id) => "use a lock of `tokio::sync`, and await it",
        Some(id) if profile.catalog().object(id).is_channel() => {
            "use a channel of `tokio::sync`, and await it"
        }
        Some(_) => "move that wait into `spawn_blocking`, and await that",
    };
    let how = object.map(|id| format!("waited at {}", words.object(profile.catalog().object(id))));
    let (probe, task) =
        (profile.names.probe(location), blocked.task.map(|task| profile.names.probe(task)));
    let of_task = task.filter(|&task| task != probe).map(|task| format!(", in the task {task},"));
    let workers = match blocked.workers {
        1 => "tokio's only worker".to_owned(),
        workers => format!("one of tokio's {workers} workers"),
    };
    let message = format!(
        "Blocking inside an async poll: {}{} {} for {}, up to {} at a time. Meanwhile {workers} ran no other task.{}",
        words.code(probe),
        of_task.unwrap_or_default(),
        how.as_deref().unwrap_or("slept or waited for I/O"),
        duration(blocked.time),
        duration(blocked.longest),
        if is_predicted {
            ""
        } else {
            " That delays other tasks, though the run may be no longer for it."
        }
    );
    Description { message, remedy: Remedy::new(edit, MAY_SUSPEND) }
}
