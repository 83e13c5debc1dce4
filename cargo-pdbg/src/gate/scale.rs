//! Sets runs at several thread counts side by side: the speed-up, where the rest went, and extra work.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use pdbg_report::figures::time;
use pdbg_report::remedy::Remedy;
use pdbg_report::stack_tree::own_code;
use pdbg_report::{
    Confidence, FORMAT, Finding, FindingKind, Link, Note, NoteKind, ObjectKind, Origin, Probe,
    Report, ScalingStep, StackFrame, Term, no_probe, ranking,
};

/// Running time must grow by this factor to be extra work. Cores slow each other down by less.
const MIN_EXTRA_WORK_RATIO: f64 = 1.3;
/// The largest growth that shared hardware, such as two threads on one core, can account for.
const MAX_HARDWARE_SLOWDOWN: f64 = 2.2;
/// How many of the probes and objects that grew are kept.
const MAX_GROWN_ROWS: usize = 5;

/// One run of a program.
pub struct TimedRun {
    /// Its length.
    pub wall_ns: u64,
    /// Its report, if it wrote one.
    pub report: Option<Report>,
}

/// The runs at one thread count.
struct ThreadCountRuns {
    threads: u32,
    /// The wall time and the report of the median run.
    wall_ns: u64,
    report: Report,
    /// For each run, each probe's own running time.
    running: Vec<HashMap<String, u64>>,
    median_running: HashMap<String, u64>,
}

fn running(report: &Report) -> HashMap<String, u64> {
    let probes = report.probes.iter().map(|probe| (probe.name.clone(), probe.own.running_ns()));
    let outside =
        report.call_tree.first().map(|root| (no_probe::UNPROBED.to_owned(), root.own.running_ns()));
    probes.chain(outside).collect()
}

/// The running time of each of the user's functions that has no probe.
fn running_functions(report: &Report) -> HashMap<String, u64> {
    let mut times = HashMap::new();
    let is_unprobed = |frame: &StackFrame| frame.probe.is_none() && frame.origin != Origin::System;
    for code in own_code(&report.stacks).iter().filter(|code| is_unprobed(code.frame)) {
        *times.entry(code.frame.name.clone()).or_default() += code.time.running_ns();
    }
    times
}

/// The report of the median run at the most threads, with `scaling` and the extra-work findings.
/// Unless every run wrote a report, it is not `recorded`, and has only the steps' times, and
/// `cores` stands for the reports' own count.
pub fn scale(runs: BTreeMap<u32, Vec<TimedRun>>, cores: u32) -> Report {
    let all_recorded = runs.values().flatten().all(|run| run.report.is_some());
    let level = |(threads, mut runs): (u32, Vec<TimedRun>)| {
        runs.sort_by_key(|run| run.wall_ns);
        let each_run = runs.iter().filter_map(|run| run.report.as_ref().map(running)).collect();
        let middle = runs.len() / 2;
        let TimedRun { wall_ns, report } = runs.into_iter().nth(middle)?;
        let report =
            report.filter(|_| all_recorded).unwrap_or(Report { cores, ..Report::default() });
        Some(ThreadCountRuns {
            threads,
            wall_ns,
            median_running: running(&report),
            report,
            running: each_run,
        })
    };
    let mut levels: Vec<ThreadCountRuns> = runs.into_iter().filter_map(level).collect();
    let [first, .., last] = &levels[..] else {
        return levels.pop().map(|only| only.report).unwrap_or_default();
    };
    let mut report = last.report.clone();
    report.format = FORMAT;
    report.scaling = levels.iter().map(|level| step(first, level)).collect();
    let grown = report.scaling.iter().rev().take(1).flat_map(|step| &step.probes);
    let extra: Vec<Finding> =
        grown.filter_map(|term| extra_work(&term.probe, first, last)).collect();
    report.findings.extend(extra);
    report.findings.sort_by_key(|finding| Reverse(finding.lost_ns));
    report.verdict = ranking::verdict(&report);
    let started = |level: &ThreadCountRuns| {
        level.report.threads.iter().map(|thread| thread.count).sum::<u64>()
    };
    if all_recorded && started(first) == started(last) {
        let message = format!(
            "The program had {} thread(s) at both counts. Does it take {{threads}} as an argument, or use rayon's global pool?",
            started(last)
        );
        report.notes.push(Note { kind: NoteKind::Warning, message });
    }
    report
}

/// The length of a run of `level` with the work of `first`, as far as its threads and its cores can
/// share that out, and how much longer the cores make it.
fn ideal(first: &ThreadCountRuns, level: &ThreadCountRuns) -> (u64, u64) {
    let by_threads = first.wall_ns * u64::from(first.threads) / u64::from(level.threads);
    let cores = level.report.cores.max(1);
    // With no report the threads are taken to have been busy, unless the run proves otherwise.
    let busy = first.wall_ns * u64::from(first.threads.min(cores));
    let by_cores = match first.report.recorded {
        true => first.report.time.running_ns().min(busy) / u64::from(cores),
        false => (busy / u64::from(cores)).min(level.wall_ns),
    };
    (by_threads.max(by_cores), by_cores.saturating_sub(by_threads))
}

/// Each thread has the wall time to spend, so that time is the sum of five parts over the threads.
/// Perfect scaling would keep every part as it was, but for the lack of cores.
fn step(first: &ThreadCountRuns, level: &ThreadCountRuns) -> ScalingStep {
    let (threads, wall_ns) = (level.threads, level.wall_ns);
    let (ideal_ns, for_lack_of_cores) = ideal(first, level);
    let step = ScalingStep { threads, wall_ns, ideal_ns, ..ScalingStep::default() };
    if !level.report.recorded {
        return step;
    }
    let lost = |part: fn(&Report) -> u64| {
        (part(&level.report).cast_signed() - part(&first.report).cast_signed())
            / i64::from(level.threads)
    };
    let extra_work_ns = lost(|run| run.time.running_ns());
    let waiting_ns = lost(|run| waiting(run).values().sum());
    let blocked_ns = lost(|run| run.time.blocked_ns);
    let without_core = lost(|run| run.time.preempted_ns);
    let preempted_ns = without_core - without_core.clamp(0, for_lack_of_cores.cast_signed());
    let missing = wall_ns.cast_signed() - ideal_ns.cast_signed();

    let least = level.wall_ns / 50;
    let probes = grown(&first.median_running, &level.median_running, least);
    let functions =
        grown(&running_functions(&first.report), &running_functions(&level.report), least);
    let term = |(probe, by): (String, u64)| Term { probe, ns: by.cast_signed() };
    let objects = grown(&waiting(&first.report), &waiting(&level.report), least);
    ScalingStep {
        extra_work_ns,
        waiting_ns,
        blocked_ns,
        preempted_ns,
        unused_ns: missing - extra_work_ns - waiting_ns - blocked_ns - preempted_ns,
        probes: probes.into_iter().map(term).collect(),
        functions: functions.into_iter().map(term).collect(),
        objects: objects
            .into_iter()
            .map(|((object, kind), ns)| Link { object, kind, ns })
            .collect(),
        ..step
    }
}

/// Without joins: a thread that has handed its work to others has nothing to lose.
fn waiting(report: &Report) -> HashMap<(String, ObjectKind), u64> {
    let mut sums = HashMap::new();
    for class in report
        .waits
        .iter()
        .filter(|class| !class.idle && !class.joining && class.kind != ObjectKind::Join)
    {
        *sums.entry((class.object.clone(), class.kind)).or_default() += class.wait_ns;
    }
    sums
}

/// The rows that grew most, and by more than `least`.
fn grown<K: Clone + Ord + std::hash::Hash>(
    before: &HashMap<K, u64>,
    after: &HashMap<K, u64>,
    least: u64,
) -> Vec<(K, u64)> {
    let growth = after
        .iter()
        .map(|(key, now)| (key.clone(), now.saturating_sub(*before.get(key).unwrap_or(&0))));
    let mut rows: Vec<_> = growth.filter(|&(_, by)| by > least).collect();
    rows.sort_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
    rows.truncate(MAX_GROWN_ROWS);
    rows
}

fn extra_work(name: &str, first: &ThreadCountRuns, last: &ThreadCountRuns) -> Option<Finding> {
    let time_in = |run: &HashMap<String, u64>| run.get(name).copied().unwrap_or(0) as f64;
    let (before, after) = (time_in(&first.median_running), time_in(&last.median_running));
    let most_before = first.running.iter().map(time_in).fold(0.0, f64::max);
    let in_every_run = last.running.iter().all(|run| time_in(run) > most_before);
    // With one thread, a program may do the same work in another function.
    let (report, whole_before) = (&last.report, first.report.time.running_ns() as f64);
    let extra = (after - before).min(report.time.running_ns() as f64 - whole_before);
    if !in_every_run
        || after < MIN_EXTRA_WORK_RATIO * before
        || extra < (MIN_EXTRA_WORK_RATIO - 1.0) * before
    {
        return None;
    }

    // Extra work on one thread costs all of its time, and on all of them a share.
    let on_path = report
        .critical_path
        .iter()
        .find(|term| term.probe == name)
        .map_or(0.0, |term| term.ns as f64);
    let (wall, cores) = (last.wall_ns as f64, f64::from(report.cores.min(last.threads).max(1)));
    let floor = (report.time.running_ns() as f64 - extra) / f64::from(report.cores.max(1));
    let gain = (on_path * extra / after).max(extra / cores).min(wall - floor);
    if gain < ranking::min_gain_ns(wall) {
        return None;
    }

    let [old, probe] =
        [first, last].map(|level| level.report.probes.iter().find(|probe| probe.name == name));
    // Outside probes, the function that has most of the growth stands for it.
    let [functions_before, functions] = [first, last].map(|level| running_functions(&level.report));
    let function = grown(&functions_before, &functions, (extra / 2.0) as u64).into_iter().next();
    let function = function
        .filter(|_| probe.is_none())
        .and_then(|(name, _)| report.functions.iter().find(|row| row.name == name));
    let place =
        probe.map(|probe| (&probe.file, probe.line)).or(function.map(|it| (&it.file, it.line)));
    let code =
        function.map_or(name.to_owned(), |it| format!("Code without probes, mostly {},", it.name));
    let counts = count_growth(old, probe, after / before);
    let evidence = counts
        .clone()
        .unwrap_or_else(|| "It repeats work, spins, or waits longer for memory.".to_owned());
    let is_sure = counts.is_some() || after >= MAX_HARDWARE_SLOWDOWN * before;
    let related = report.findings.iter().find(|finding| {
        use FindingKind::{FalseSharing, InappropriateSync, LockContention, TrueSharing};
        finding.probe == name
            && matches!(
                finding.kind,
                FalseSharing | TrueSharing | LockContention | InappropriateSync
            )
    });
    let remedy = Remedy::new(
        "do it once and share the result, or give each thread only its own part of it",
        "it gives every thread the same result, and has no other effect that each one needs",
    );
    let speedup = wall / (wall - gain).max(1.0);
    Some(Finding {
        kind: FindingKind::ExtraWork,
        probe: name.to_owned(),
        function: function
            .map(|it| it.name.clone())
            .or(probe.and_then(|it| it.name.split('/').next().map(str::to_owned))),
        file: place.map(|place| place.0.clone()).unwrap_or_default(),
        line: place.map_or(0, |place| place.1),
        stack: Vec::new(),
        subject: name.to_owned(),
        lost_ns: gain as u64,
        speedup: Some(speedup),
        p99_ns: None,
        speedup_range: Some(ranking::estimated_range(speedup)),
        confidence: if is_sure { Confidence::Measured } else { Confidence::Suspected },
        message: format!(
            "{code} ran for {} in all with {} threads, and for {} with {}. {evidence}",
            time(after as u64),
            last.threads,
            time(before as u64),
            first.threads
        ),
        remedy: related.map_or(remedy.to_string(), |cause| cause.remedy.clone()),
    })
}

/// Says which exact count grew, if the time kept up with it. If not, the work was only cut finer.
fn count_growth(old: Option<&Probe>, probe: Option<&Probe>, growth: f64) -> Option<String> {
    let count = |probe: &Probe| probe.iterations.unwrap_or(probe.calls);
    let (before, after) = (old.map_or(0, count), count(probe?));
    let what = if probe?.iterations.is_some() { "iterations" } else { "calls" };
    let rise = after as f64 / before as f64;
    (rise >= MIN_EXTRA_WORK_RATIO && growth >= 0.85 * rise)
        .then(|| format!("Its {what} rose from {before} to {after}."))
}
