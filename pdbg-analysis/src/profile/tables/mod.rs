//! Builds the report's tables: everything in it but the findings and the notes.

pub mod call_tree;
pub mod capacity;
pub mod conflicts;
pub mod memory;
pub mod overhead;
pub mod placement;
pub mod probes;
pub mod stack_frames;
pub mod stacks;
pub mod tasks;
pub mod timeline;
pub mod waits;

use pdbg_core::Nanos;
use pdbg_report::{
    Cause, Efficiency, FORMAT, Memory, Overhead, Report, Stacks, Term, Thread, Timeline, no_probe,
};

use self::call_tree::CallTree;
use self::conflicts::transaction_rows;
use self::memory::{cache_line_rows, data_rows, source_line_rows};
use self::placement::TreePlacement;
use self::probes::{ProbeSums, probe_rows, stall_interval, worker_rows};
use self::timeline::{name_suspensions, name_timeline};
use self::waits::{object_rows, wait_rows};
use super::Profile;
use super::unavailable::{why_cut_short, why_no_memory};
use crate::collections::CollectVec;
use crate::collections::map::Set;
use crate::fold::Fold;
use crate::fold::waits::untraced::UntracedCauses;
use crate::model::account::TimeAccount;
use crate::model::charges::Charges;

pub fn build_tables(profile: &Profile<'_>, fold: &mut Fold, untraced: &UntracedCauses) -> Report {
    let Profile { run, names, stalls, .. } = profile;
    let (catalog, probes) = (&names.catalog, &names.probes);
    let no_memory = why_no_memory(run, stalls);
    let placement = TreePlacement::new(&profile.threads, catalog, probes);
    let (mut all, mut threads) = (CallTree::new(no_memory.is_none()), Vec::new());
    let (mut launchers, mut sums) = (Set::default(), ProbeSums::default());
    for row in &profile.threads {
        let mut tree = CallTree::new(no_memory.is_none());
        for ((launch, node), account) in row.by_launcher() {
            let path = placement.path(launch, node);
            if let Some(launcher) = path.launcher {
                launchers.insert(launcher);
            }
            tree.add(node, &path.probes, account, catalog);
            all.add(node, &path.probes, account, catalog);
            sums.add(&path.probes, account);
        }
        let call_tree = tree.into_calls(catalog, probes);
        let (time, samples) = (call_tree[0].total, call_tree[0].samples);
        threads.push(Thread { name: row.name.clone(), count: row.count, time, samples, call_tree });
    }
    let call_tree = all.into_calls(catalog, probes);
    let mut probe_rows =
        probe_rows(profile, &call_tree, &sums, [&fold.durations, &fold.whole_calls]);
    for row in &mut probe_rows {
        if probes.find(&row.name).is_some_and(|id| launchers.contains(&id)) {
            row.workers = worker_rows(&row.name, &threads);
        }
    }
    let waits = wait_rows(profile);
    let idle: u64 = waits.iter().filter(|class| class.idle).map(|class| class.wait_ns).sum();
    let (transactions, conflicts) = transaction_rows(&fold.transactions, probes);
    let mut sum = TimeAccount::default();
    profile.accounts.values().for_each(|account| sum += account);
    let (wall, has_events) = (run.end - run.start, run.events.is_none());
    let path =
        if has_events { untraced.expand(&profile.critical_path) } else { Charges::default() };
    let term = |part: Cause| Term { probe: part.probe, ns: part.ns.cast_signed() };
    let mut report = Report {
        format: FORMAT,
        recorded: true,
        cut_short: run.cut_short.map(|why| why_cut_short(why).to_owned()),
        program: run.program.clone(),
        benchmark: None,
        wall_ns: wall.0,
        window_start_ns: None,
        ongoing: false,
        children_ns: run.children.map(|children| children.cpu.0),
        cores: run.supply.cores(),
        verdict: None,
        capacity: Vec::new(),
        capacity_period_ns: 0,
        time: call_tree[0].total,
        idle_ns: idle + Nanos::from_f64(fold.actors.worker_slots.coordinating).0,
        memory: Memory {
            // Where none is ever decoded, the stacks still rest on them all.
            samples: stalls.samples - if run.stalls.is_some() { 0 } else { stalls.undecoded },
            interval: no_memory.is_none().then(|| stall_interval(&sum)),
            page_fault_ns: Nanos::from_f64(sum.page_faults).0,
            unavailable: no_memory.map(str::to_owned),
        },
        threads,
        probes: probe_rows,
        call_tree,
        functions: Vec::new(),
        kernel: Vec::new(),
        stacks: Stacks::default(),
        objects: object_rows(profile, &fold.durations),
        waits,
        task_waits: Vec::new(),
        waiting: Vec::new(),
        requests: Vec::new(),
        lines: source_line_rows(profile),
        data: data_rows(profile),
        cache_lines: cache_line_rows(profile),
        critical_path: names.shares(&path, wall).into_iter().map(term).collect_vec(),
        efficiency: None,
        transactions,
        conflicts,
        findings: Vec::new(),
        scaling: Vec::new(),
        timeline: Timeline::default(),
        notes: Vec::new(),
        overhead: Overhead::default(),
    };
    if has_events {
        report.timeline = name_timeline(&mut fold.timeline, &(run.start..run.end), names);
        let suspensions = fold.tasks.suspensions.take_longest();
        report.timeline.tasks = name_suspensions(suspensions, run.start, catalog, probes);
        report.efficiency = efficiency(&report, &fold.actors.worker_slots.useful());
    }
    report
}

fn efficiency(report: &Report, useful: &[f64]) -> Option<Efficiency> {
    let largest = useful.iter().copied().reduce(f64::max)?;
    let (mean, wall) = (useful.iter().sum::<f64>() / useful.len() as f64, report.wall_ns as f64);
    let waking = report.critical_path.iter().find(|term| term.probe == no_probe::WAKE_UP);
    let ideal = wall - waking.map_or(0.0, |term| term.ns as f64);
    // With more threads than cores, some wait whatever is done.
    let cores_in_use = report.time.running_ns() as f64 / (wall * f64::from(report.cores));
    Some(Efficiency {
        load_balance: mean / largest,
        serialisation: (largest / ideal).min(1.0),
        parallel: (mean / wall).max(cores_in_use).min(1.0),
    })
}
