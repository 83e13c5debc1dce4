//! The gain if some running time went away, and the user's code that it is for. Both come from the
//! account.

use pdbg_report::{Confidence, CoreUse, FindingKind, no_probe, paths};

use crate::catalog::mechanisms::Mechanism;
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::costliest;
use crate::judge::loss::{Gain, Loss, SourcePosition};
use crate::profile::Profile;
use crate::profile::capacity::pieces::TimePiece;
use crate::profile::stacks::culprit::CulpritCode;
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
    for piece in account.running.iter().filter(|piece| piece.time > 0.0) {
        let share = (1.0 - HIDDEN_WORK_SHARE) * removed(piece) / piece.time;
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

/// The verbs of calls that only count something, and so can be made once for many.
const COUNTING_VERBS: [&str; 7] = ["inc", "incr", "increment", "add", "tick", "record", "observe"];

/// The functions of std and libc that ask for something which seldom changes, or is seldom needed.
const QUERIES: [&str; 8] = [
    "std::env::",
    "std::backtrace::",
    "::available_parallelism",
    "::canonicalize",
    "::to_socket_addrs",
    "getpwuid",
    "getaddrinfo",
    "localtime",
];

/// The query that a piece of time is in, if the user's code makes one there.
pub fn query_of(profile: &Profile<'_>, piece: &TimePiece) -> Option<String> {
    let frames = profile.names.stacks.below_own_code(piece.stack?).into_iter().skip(1);
    let mut names = frames.map(|frame| frame.name.replace(['<', '>'], ""));
    names.find(|name| QUERIES.iter().any(|query| name.contains(query)))
}

/// The query that most contention is in, if it is in one.
pub fn contended_query(profile: &Profile<'_>) -> Option<String> {
    let mut queries = Map::<Option<String>, f64>::default();
    for piece in pieces_where(profile, &|piece| piece.contended > 0.0) {
        *queries.get_or_default(query_of(profile, piece)) += piece.contended;
    }
    costliest(queries.into_vec(), 1, |query| query.1).pop()?.0
}

/// Where threads hammer a lock or a cache line, the remedy also removes the operations and their misses.
/// This is the larger of a `gain` that leaves them, and that without this `share` of all such time.
///
/// One inside a `dependency` has a share of its own there. If the call to that only counts, the remedy
/// is to make it less often, so all of its time goes. So does that of a query of std's. Any
/// other call may be the work itself.
pub fn when_hammered(
    profile: &Profile<'_>,
    gain: Gain,
    share: f64,
    dependency: Option<(&str, f64)>,
) -> Gain {
    let stacks = &profile.names.stacks;
    let call_into = |piece: &TimePiece| {
        let (name, share) = dependency?;
        let mut frames = stacks.below_own_code(piece.stack?).into_iter();
        Some((frames.find(|frame| paths::dependency(&frame.file) == Some(name))?, share))
    };
    let query = contended_query(profile).filter(|_| share > SUBSTANTIAL_SHARE);
    let removed = |piece: &TimePiece| {
        if query.is_some() && query_of(profile, piece) == query {
            return piece.time;
        }
        let (only_counts, share) = call_into(piece).map_or((false, share), |(call, share)| {
            let verb = call.name.rsplit("::").next().and_then(|name| name.split('_').next());
            (verb.is_some_and(|verb| COUNTING_VERBS.contains(&verb)), share)
        });
        let is_whole = only_counts || piece.coordinates(Mechanism::Lock);
        share.min(1.0) * if is_whole { piece.time } else { piece.contended }
    };
    let without = overhead_gain(profile, &removed, 0.0);
    if without.wall > gain.wall { without } else { gain }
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

/// The user's code that some pieces of time are for.
pub struct ChargedCode<'a> {
    pub probe: &'a str,
    pub code: Option<CulpritCode>,
}

impl<'a> ChargedCode<'a> {
    /// The code that most of the `parts` of these pieces are in or under.
    pub fn of(profile: &'a Profile<'a>, parts: &[(&TimePiece, f64)]) -> Self {
        let mut probes = Map::<&str, f64>::default();
        for (piece, time) in parts {
            *probes.get_or_default(profile.names.probe(piece.location)) += time;
        }
        let own = parts.iter().filter(|(piece, time)| piece.role.own.is_some() && *time > 0.0);
        let stacks = own.filter_map(|(piece, time)| Some((piece.stack?, *time))).collect_vec();
        Self {
            probe: costliest(probes.into_vec(), 1, |probe| probe.1)
                .pop()
                .map_or(no_probe::UNPROBED, |probe| probe.0),
            code: profile
                .names
                .stacks
                .culprit(costliest(stacks, MAX_COMPARED_STACKS, |it| it.1), 0.0),
        }
    }

    /// The same for all the time of these pieces.
    pub fn of_all(profile: &'a Profile<'a>, pieces: &[&TimePiece]) -> Self {
        Self::of(profile, &pieces.iter().map(|&piece| (piece, piece.time)).collect_vec())
    }

    pub fn loss(
        &self,
        profile: &Profile<'_>,
        kind: FindingKind,
        subject: &str,
        gain: Gain,
    ) -> Loss {
        Loss {
            kind,
            probe: self.probe.to_owned(),
            line: SourcePosition::of_code_in(profile, self.code.clone(), self.probe),
            subject: subject.to_owned(),
            gain,
            confidence: Confidence::Measured,
            mechanism: None,
        }
    }
}

/// The sum of the pieces' time.
#[inline(never)]
pub fn time_of(pieces: &[&TimePiece]) -> f64 {
    pieces.iter().map(|piece| piece.time).sum()
}

/// The running pieces that meet a condition, the longest first.
#[inline(never)]
pub fn pieces_where<'a>(
    profile: &'a Profile<'_>,
    is_wanted: &dyn Fn(&TimePiece) -> bool,
) -> Vec<&'a TimePiece> {
    profile
        .capacity
        .running
        .iter()
        .filter(|piece| piece.time > 0.0 && is_wanted(piece))
        .collect_vec()
}

/// How many threads were seen in some pieces, up to 64.
pub fn workers_in(profile: &Profile<'_>, pieces: &[&TimePiece]) -> u32 {
    let workers =
        |piece: &&TimePiece| Some(profile.names.stacks.samples.workers[piece.stack?.0 as usize]);
    pieces.iter().filter_map(workers).fold(0, |all, more| all | more).count_ones()
}
