//! Says what was unusual about a run, and what could not be seen of it.

use pdbg_core::record::SiteKind;
use pdbg_report::{
    Conflict, CoreUse, Finding, FindingKind, Note, NoteKind, ObjectKind, Probe, ProbeKind, Report,
    figures, ranking,
};

use super::{Phrases, duration, own_costs};
use crate::collections::CollectVec;
use crate::collections::order::costliest;
use crate::judge::evidence::charged_code::ChargedCode;
use crate::judge::evidence::oversubscribed;
use crate::judge::evidence::pieces::time_of;
use crate::profile::unavailable::why_unavailable;
use crate::profile::{AmbiguousWork, Profile};
use crate::thresholds::*;

pub fn run_notes(profile: &Profile<'_>, findings: &[Finding]) -> Vec<Note> {
    let mut notes = Vec::new();
    let mut warn = |message: String| notes.push(Note { kind: NoteKind::Warning, message });
    on_the_run(profile, &mut warn);
    on_core_speeds(profile, findings, &mut warn);
    own_costs::on_tiny_probes(profile, &mut warn);
    let mut unseen = |message: String| notes.push(Note { kind: NoteKind::Unseen, message });
    on_the_recorder(profile, &mut unseen);
    own_costs::on_thinning(profile, &mut unseen);
    on_transactions(&profile.tables, &mut unseen);
    on_shared_pools(profile, &mut unseen);
    on_data(profile, &mut unseen);
    on_tasks(profile, &mut unseen);
    if findings.is_empty() {
        on_repeated_sleeps(profile, &mut unseen);
    }
    notes
}

/// A loop that sleeps between looks for something is seen just as one that keeps a pace is.
fn on_repeated_sleeps(profile: &Profile<'_>, note: &mut dyn FnMut(String)) {
    let account = &profile.capacity;
    let sleeps = account.sleeps.iter().map(|sleep| &sleep.piece);
    let sleeps =
        sleeps.filter(|it| it.is_timed_sleep() && it.weight.wakes >= MIN_STAGE_WAITS).collect_vec();
    let slept = time_of(&sleeps);
    if !account.is_pressed() && is_most(slept, profile.wall()) {
        let site = ChargedCode::of_all(profile, &sleeps);
        note(format!(
            "What threads slept for, again and again, in {}. That took {}. If it polls for something between sleeps, blocking on that would gain.",
            Phrases(profile).culprit(site.code.as_ref(), site.probe),
            duration(slept),
        ));
    }
}

fn on_the_run(
    profile @ Profile { tables: report, run, .. }: &Profile<'_>,
    note: &mut dyn FnMut(String),
) {
    if let Some(why) = &report.cut_short {
        note(format!(
            "This covers only the first {} of the run. Then {why}.",
            duration(profile.wall())
        ));
    }
    on_children(profile, note);
    if run.debug_build {
        note("This is a debug build. Profile with --release.".to_owned());
    }
    on_missing_cores(profile, note);
    if run.clock_jumped {
        note("The clock jumped, as it may over a suspend. Times near then are wrong.".to_owned());
    }
}

fn on_children(Profile { tables: report, run, .. }: &Profile<'_>, note: &mut dyn FnMut(String)) {
    let Some(children) = run.children else { return };
    let what = if ranking::is_run_by_children(report) {
        let cpu = duration(children.cpu.as_f64());
        format!("Its child processes did most of the work, with {cpu} of CPU time")
    } else if children.running > 0 {
        format!("It has forked {} child process(es) that still run", children.running)
    } else {
        return;
    };
    note(format!(
        "{what}. They are not in this report. A forked one writes its own, with its id in the file's name, and `cargo pdbg record` makes one of all."
    ));
}

/// On a quota, a stop of the whole process, and cores that others had.
fn on_missing_cores(
    profile @ Profile { tables: report, run, .. }: &Profile<'_>,
    note: &mut dyn FnMut(String),
) {
    let paused = profile.capacity.sum(&|period| period.threads.paused);
    if paused > 0.0 {
        note(format!(
            "The whole process was stopped for about {}, as by SIGSTOP. That counts as taken.",
            duration(paused)
        ));
    }
    let lacked =
        profile.capacity.sum(&|period| period.threads.queued).min(report.time.preempted_ns as f64);
    let share = figures::share(lacked as u64, (lacked + profile.running()) as u64);
    let visible = run.supply.visible_cores;
    if let Some(quota) = run.supply.quota.filter(|quota| quota.cores < f64::from(visible)) {
        let limit = format!(
            "A CPU quota allows {} of the {visible} cores",
            (100.0 * quota.cores).round() / 100.0
        );
        if quota.throttled_periods.0 == 0 {
            note(format!("{limit}."));
        } else {
            return note(format!(
                "{limit}, and throttled the program: threads lacked a core for {share} of the time that they could run. Only a higher quota, or less work, gains that."
            ));
        }
    }
    let is_own_doing = is_most(oversubscribed(profile).queued, lacked);
    let taken = profile.capacity.total(CoreUse::Taken) - paused * profile.cores();
    if lacked > (PREEMPTION_NOTE_RATIO * profile.running()).max(MIN_NOTED_PREEMPTION.as_f64())
        && (is_own_doing || taken > MIN_NOTED_SHARE * profile.wall())
    {
        let why = match is_own_doing {
            true => ", as they outnumber the cores",
            false => ". Other processes may have had it",
        };
        note(format!("Threads lacked a core for {share} of the time that they could run{why}."));
    }
}

/// Why threads were done at different times, where no finding says so.
fn on_core_speeds(profile: &Profile<'_>, findings: &[Finding], note: &mut dyn FnMut(String)) {
    let is_uneven =
        profile.tables.efficiency.is_some_and(|it| it.load_balance <= 1.0 - MIN_NOTED_SHARE);
    if !is_uneven || findings.iter().any(|found| found.kind == FindingKind::LoadImbalance) {
        return;
    }
    let busy =
        profile.threads.iter().filter(|row| row.total.running > SUBSTANTIAL_SHARE * profile.wall());
    let timed = busy
        .filter_map(|row| Some((profile.names.distinct_thread(row.first), row.slowness?)))
        .collect_vec();
    if let [slow, .., fast] = costliest(timed, usize::MAX, |thread| thread.1)[..]
        && slow.1 > SLOWER_CORE_RATIO * fast.1
    {
        note(format!(
            "{} ran on cores that were {:.0}% slower than {}'s. An imbalance that this explains is no finding.",
            slow.0,
            100.0 * (slow.1 / fast.1 - 1.0),
            fast.0
        ));
    }
}

fn on_the_recorder(
    profile @ Profile { tables: report, run, stalls, .. }: &Profile<'_>,
    note: &mut dyn FnMut(String),
) {
    if let Some(why) = run.events.map(why_unavailable) {
        note(format!(
            "Only counts and totals were recorded ({why}). Compute holds all time but waits, and threads are known by their probes and locks alone."
        ));
    } else {
        let in_hidden_waits = "Waits outside pdbg's wrappers count as blocked and have no cause";
        for (effect, why) in [
            (
                if run.samples.is_some() {
                    "There are no call stacks, and memory stalls count as compute"
                } else {
                    "Memory stalls count as compute"
                },
                report.memory.unavailable.as_deref(),
            ),
            ("The stacks of threads that slept", run.off_cpu_samples.map(why_unavailable)),
            ("Preempted time counts as blocked", run.preemption.map(why_unavailable)),
            (
                "A thread counts from its first probe or lock",
                run.thread_starts.map(why_unavailable),
            ),
            (in_hidden_waits, run.hidden_waits.map(why_unavailable)),
        ] {
            why.into_iter().for_each(|why| note(format!("{effect}: {why}.")));
        }
        if report.memory.unavailable.is_none()
            && stalls.undecoded as f64 > MIN_NOTED_SHARE * stalls.samples as f64
        {
            let share = figures::share(stalls.undecoded, stalls.samples);
            note(format!("{share} of the samples fell in code that could not be decoded."));
        }
        let (all, whole) = profile.names.stacks.counts();
        if (all - whole) as f64 > (MIN_NOTED_SHARE * all as f64).max(MIN_EVIDENCE_TICKS as f64) {
            let share = figures::share(all - whole, all);
            note(format!(
                "The outer callers of {share} of the stacks, as in coroutines or code without unwinding tables."
            ));
        }
    }
    // A line of a pool's own would say no more than its name does.
    let is_a_pools = |name: &str| name.contains("rayon_core::") || name.contains("tokio::");
    let unlocated = report.objects.iter().filter(|object| {
        object.kind == ObjectKind::Hidden && object.file.is_empty() && !is_a_pools(&object.name)
    });
    let unlocated =
        unlocated.map(|object| object.wait_ns).sum::<u64>().saturating_sub(report.idle_ns);
    // A shell, or a brief child of one, has too few samples and waits to name.
    let least = profile.catalog().machine().tick.times(MIN_EVIDENCE_TICKS);
    let has_worked = report.time.running_ns() + report.time.sync_ns >= least.0;
    if run.is_stripped && has_worked {
        note(format!(
            "Functions, lines and the kinds of waits in {}, which is stripped. Build it with strip = false and debug = \"line-tables-only\".",
            report.program
        ));
    } else if unlocated as f64 > NEGLIGIBLE_SHARE * report.wall_ns as f64 {
        note(
            "The lines that waited. Build with CARGO_PROFILE_RELEASE_DEBUG=line-tables-only."
                .to_owned(),
        );
    }
    if let calls @ 1.. = run.calls_without_node {
        note(format!(
            "{calls} calls found their thread's call tree full. They are counted, and their time is their callers'."
        ));
    }
    let mut unreliable = report.probes.iter().filter(|probe| probe.unreliable);
    if let Some(Probe { name, .. }) = unreliable.next() {
        let others = match unreliable.count() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        note(format!(
            "The times of {name}{others} are unreliable: put #[probe] on the async code around it."
        ));
    }
}

/// On what the waits of tasks leave out.
fn on_tasks(profile: &Profile<'_>, note: &mut dyn FnMut(String)) {
    let (sums, untraced) = (&profile.tasks.sums, profile.run.tasks_untraced.as_f64());
    let has_workers = profile.poll_blocking.workers.len() > 0;
    if sums.pollers == 0 {
        if has_workers && profile.run.events.is_none() {
            note("What tasks waited for, and the latency of requests. Put #[probe] on the async functions.".to_owned());
        }
        return;
    }
    if untraced > MIN_NOTED_SHARE * profile.wall() {
        note(format!(
            "The waits of tasks in {} of the run, as they were too many to trace. Their times are estimated from the rest.",
            figures::share(untraced as u64, profile.wall().max(untraced) as u64)
        ));
    }
    if sums.wakes == 0 && sums.resumptions > 0 {
        let has_spans = profile.tables.probes.iter().any(|probe| probe.kind == ProbeKind::Span);
        let why = match has_spans {
            true => {
                "a span shows no waker. Put #[probe] on the outermost async function of each task"
            }
            false => "their wakers cannot be watched on this platform or executor",
        };
        note(format!("Whom tasks waited for, and how long they were ready: {why}."));
    }
}

/// On the transaction that lost most to no known winner.
fn on_transactions(report: &Report, note: &mut dyn FnMut(String)) {
    let unexplained = report.conflicts.iter().filter(|conflict| !conflict.is_explained());
    if let Some(Conflict { aborted, lost_ns, .. }) =
        unexplained.max_by_key(|conflict| conflict.lost_ns)
        && *lost_ns as f64 > MIN_NOTED_SHARE * report.wall_ns as f64
    {
        let why = if report.transactions.iter().any(|row| row.name == *aborted && row.truncated > 0)
        {
            "it touched more keys than could be kept"
        } else {
            "no committed write to its keys explains that"
        };
        note(format!("Why `{aborted}` threw away {} in aborts: {why}.", figures::time(*lost_ns)));
    }
}

/// On a pool that a `pdbg::profile` shared with other threads.
fn on_shared_pools(profile: &Profile<'_>, note: &mut dyn FnMut(String)) {
    let AmbiguousWork { left_out, included } = profile.ambiguous_work;
    for (work, fate, advice) in [
        (
            left_out,
            "is left out, with its calls",
            "Put #[probe] on the statement that calls it, or use",
        ),
        (included, "may be partly theirs, as they ran the same code", "Use"),
    ] {
        if work > MIN_NOTED_SHARE * profile.wall() {
            note(format!(
                "Other threads used a thread pool at the same time, and {} of its work {fate}. {advice} a pool of your own.",
                duration(work)
            ));
        }
    }
}

/// On what kept stalls from having names.
fn on_data(profile @ Profile { tables: report, .. }: &Profile<'_>, note: &mut dyn FnMut(String)) {
    const POINTERS: [&str; 4] =
        ["alloc::vec::Vec<", "alloc::boxed::Box<", "alloc::sync::Arc<", "&"];
    let pointers = profile.catalog().data_sites().filter(|site| {
        matches!(&site.what, SiteKind::Watch { content } if POINTERS.iter().any(|name| content.starts_with(name)))
    });
    if let Some((file, line)) = pointers.map(|site| (&site.file, site.line)).min() {
        note(format!(
            "The watch at {file}:{line} names a pointer, and not what it points to. Pass &items[..] or &*boxed."
        ));
    }
    let is_much = report
        .time
        .memory_ns
        .is_some_and(|stalled| stalled as f64 > NEGLIGIBLE_SHARE * profile.running());
    if profile.stalls.are_located
        && is_much
        && report.lines.iter().all(|line| line.location.file.is_empty())
    {
        // A stripped program still has the names of its libraries.
        let message = if report.lines.iter().any(|line| line.location.function.contains("::")) {
            "The lines that stalled on memory. Build with CARGO_PROFILE_RELEASE_DEBUG=line-tables-only."
        } else {
            "The functions and statics that stalled on memory have no names: the program is stripped, or they lie in a library."
        };
        note(message.to_owned());
    }
}
