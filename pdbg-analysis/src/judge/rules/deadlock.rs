//! Deadlock: threads or tasks wait for each other, and none can go on.
//!
//! A cycle is measured where each holder is known. Elsewhere it is suspected, once nobody who could
//! release the locks is seen to run.

use pdbg_core::Nanos;
use pdbg_core::record::ThreadId;
use pdbg_report::Waiting;
use pdbg_report::ranking::MIN_HANG_NS;

use super::*;
use crate::collections::map::Set;
use crate::model::ids::WaitRole;
use crate::profile::pending::{LiveTasks, WaitingThread};

const ONE_ORDER: Remedy = Remedy::new(
    "take the locks in the same order everywhere and none of them twice, or release each before taking \
     another or waiting for others",
    "nothing relies on the data staying the same while it is released",
);

/// The readers and the writers of one of std's locks sleep at neighbouring words.
const MAX_FUTEX_DISTANCE: u64 = 4;

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let cycles = cycles(profile);
    let suspected = cycles.is_empty().then(|| among_threads(profile)).flatten();
    let all = cycles.into_iter().chain(suspected).chain(among_tasks(profile));
    all.map(|deadlock| candidate(profile, deadlock)).collect_vec()
}

struct Deadlock<'a> {
    /// Each wait, with its node.
    waits: Vec<(NodeId, &'a Waiting)>,
    /// Why it is only suspected, if it is.
    doubt: Option<String>,
}

fn is_stuck(thread: &WaitingThread) -> bool {
    thread.wait.is_untimed && thread.row.waited_ns >= MIN_HANG_NS
}

fn entry(thread: &WaitingThread) -> (NodeId, &Waiting) {
    (thread.wait.node, &thread.row)
}

/// The cycles of threads that each wait for one that the next holds, by a search in depth.
fn cycles<'a>(profile: &'a Profile<'a>) -> Vec<Deadlock<'a>> {
    let threads = &profile.pending.threads;
    let stuck = |id: &ThreadId| threads.get(id).filter(|thread| is_stuck(thread));
    let (mut seen, mut found) = (Set::default(), Vec::new());
    for &first in threads.keys() {
        let Some(thread) = stuck(&first).filter(|_| seen.insert(first)) else { continue };
        let mut path = vec![(first, thread, thread.wait.holders.iter())];
        while let Some((.., holders)) = path.last_mut() {
            let Some(holder) = holders.next() else {
                path.pop();
                continue;
            };
            if let Some(start) = path.iter().position(|step| step.0 == *holder) {
                let waits = path[start..].iter().map(|step| entry(step.1)).collect_vec();
                found.push(Deadlock { waits, doubt: None });
                break;
            } else if let Some(next) = stuck(holder).filter(|_| seen.insert(*holder)) {
                path.push((*holder, next, next.wait.holders.iter()));
            }
        }
    }
    found
}

/// Two threads wait at different locks while no thread works, or one does while all wait for good.
fn among_threads<'a>(profile: &'a Profile<'a>) -> Option<Deadlock<'a>> {
    let (threads, others) = (&profile.pending.threads, &profile.pending.others);
    // A holder that is known to be in no such wait will go on.
    let may_be_stuck = |holder: &ThreadId| threads.get(holder).is_some_and(is_stuck);
    let is_suspect = |it: &&WaitingThread| {
        let is_at_lock = it.role == Some(WaitRole::Lock) && !it.row.idle;
        is_at_lock && is_stuck(it) && it.wait.holders.iter().all(may_be_stuck)
    };
    let suspects = threads.values().filter(is_suspect).collect_vec();
    let first = suspects.first()?;
    let is_elsewhere = |other: &&WaitingThread| {
        let object = profile.catalog().object_at(other.wait.node);
        match object.is_some_and(|object| profile.catalog().object(object).parks) {
            true => other.row.object != first.row.object,
            false => other.wait.address.abs_diff(first.wait.address) > MAX_FUTEX_DISTANCE,
        }
    };
    let sleepers = threads.iter().filter(|it| !is_stuck(&it.1)).map(|it| it.0);
    let free = others.iter().map(|other| other.0).chain(sleepers).collect::<Set<_>>();
    if others.iter().any(|other| other.1) || (free.len() > 0 && !suspects.iter().any(is_elsewhere))
    {
        return None;
    }
    let names =
        free.iter().take(MAX_NAMED_WAITERS).map(|&it| profile.thread_name(it)).collect_vec();
    let doubt = match names.is_empty() {
        true => "Every other thread waits too, with no timeout.".to_owned(),
        false => format!(
            "No other thread is at work, though one that sleeps may be a holder, such as {}.",
            names.join(" or ")
        ),
    };
    Some(Deadlock { waits: suspects.into_iter().map(entry).collect_vec(), doubt: Some(doubt) })
}

/// Tasks wait in queues that have not moved, and no task that is likely to hold a place there goes on.
fn among_tasks<'a>(profile: &'a Profile<'a>) -> Option<Deadlock<'a>> {
    let (tasks, lately) = (&profile.pending.tasks, profile.run.end - Nanos(MIN_HANG_NS));
    let is_suspect = |it: &LiveTasks| it.is_at_lock && it.group.since.max(it.group.moved) <= lately;
    let suspects = tasks.iter().filter(|it| is_suspect(it)).collect_vec();
    let waits =
        suspects.iter().filter_map(|it| it.wait.as_ref()).map(|it| (it.0, &it.1)).collect_vec();
    let since = suspects.iter().map(|it| it.group.since).min()?;
    // Which lock a task waits at is not seen, but those at one line are likely to share theirs.
    let place = |row: &'a Waiting| (&row.function, row.line);
    let is_one_line = waits.iter().all(|wait| place(wait.1) == place(waits[0].1));
    let may_hold = |other: &LiveTasks| {
        let is_alike = other.group.has_released || suspects.iter().any(|it| it.kind == other.kind);
        let only_joins = other.wait.as_ref().is_some_and(|wait| wait.1.joining);
        !is_suspect(other)
            && other.group.born <= since
            && (is_alike || (is_one_line && !only_joins))
    };
    let is_crowd = suspects.iter().map(|it| it.group.count).sum::<u64>() >= 2;
    let has_worker = is_one_line && profile.pending.others.iter().any(|other| other.1);
    (is_crowd && !has_worker && !tasks.iter().any(may_hold)).then(|| Deadlock {
        waits,
        doubt: Some("No task that is known to use those locks has gone on.".to_owned()),
    })
}

fn candidate<'a>(
    profile: &'a Profile<'a>,
    Deadlock { waits, doubt }: Deadlock<'a>,
) -> Candidate<'a> {
    let (node, first) = waits.iter().copied().find(|wait| !wait.1.joining).unwrap_or(waits[0]);
    let stuck = waits.iter().map(|wait| wait.1.waited_ns).min().unwrap_or_default();
    let function = first.function.split('/').next().filter(|name| !name.starts_with('('));
    let function = function.map(String::from);
    let loss = Loss {
        kind: FindingKind::Deadlock,
        probe: profile.names.probe_at(node).to_owned(),
        line: SourcePosition { function, ..SourcePosition::new(&first.file, first.line) },
        subject: first.object.clone(),
        gain: Gain::of_wall(stuck as f64).in_no_shorter_run(),
        confidence: measured_if(doubt.is_none()),
        mechanism: None,
    };
    Candidate::new(loss, move |_| {
        let mut message = match (&doubt, waits.len()) {
            (None, 1) => "A thread waits for itself:",
            (None, _) => "Each of these threads waits for the next, and the last for the first:",
            (Some(_), _) => "These wait at locks whose holders seem to be stuck too:",
        }
        .to_owned();
        let named = waits.iter().take(MAX_NAMED_WAITERS).map(|wait| wait.1.to_string());
        message += &format!(" {}", named.collect_vec().join("; "));
        if waits.len() > MAX_NAMED_WAITERS {
            message += &format!("; and {} more", waits.len() - MAX_NAMED_WAITERS);
        }
        message += ".";
        message.extend(doubt.as_ref().map(|doubt| format!(" {doubt}")));
        Description { message, remedy: ONE_ORDER }
    })
}
