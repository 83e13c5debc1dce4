//! The figures of two sets of reports, and which of them changed.

use std::collections::{BTreeMap, BTreeSet};

use pdbg_report::stack_tree::own_code;
use pdbg_report::{Finding, ObjectKind, no_probe};
use serde::Serialize;

use super::estimate::{Average, Estimate};
use super::moved_files::moved_files;
use super::sample::RepeatedProfile;

/// A time is listed if it changed by this share of the wall time.
const MIN_CHANGE_SHARE: f64 = 0.01;
/// A latency is listed if it changed by this share of itself, and by more than the waking of a thread does.
const MIN_LATENCY_CHANGE_SHARE: f64 = 0.1;
const MIN_LATENCY_CHANGE_NS: f64 = 100e3;
/// The risk, on each side, that noise passes for a change in any one of the figures. So identical
/// builds have no change listed 99 times in 100, as often as they pass.
const FALSE_CHANGE_RISK: f64 = 0.005;

/// What is measured of a probe or object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    /// A probe's time on the critical path. These changes add up to that of the run.
    CriticalPath,
    /// The median latency of a kind of request.
    Median,
    /// Its 99th percentile.
    P99,
    /// The time that a probe took of each of the slowest 1% of those.
    Tail,
    /// A probe's own time, running or blocked.
    OwnTime,
    /// The same for a function of the user's that has no probe, with the libraries that it calls.
    FunctionTime,
    /// The time for which a probe's async code was suspended.
    Suspended,
    /// The waiting at an object, idle waits and joins aside.
    Waiting,
    /// The part of that which a probe caused.
    WaitingFor,
    /// A probe's calls.
    Calls,
    /// A loop's iterations.
    Iterations,
    /// A probe's allocations.
    Allocations,
    /// An object's operations.
    Operations,
}

impl Measure {
    /// Whether it is a count. If not, it is nanoseconds.
    pub fn is_count(self) -> bool {
        self >= Self::Calls
    }

    /// Whether it is of one request, and not a sum over the run.
    pub fn is_latency(self) -> bool {
        matches!(self, Self::Median | Self::P99 | Self::Tail)
    }

    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// One figure that differs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// What was measured.
    pub measure: Measure,
    /// The probe or the function that it is a figure of, if any.
    pub probe: Option<String>,
    /// The object or the kind of request that it is a figure of, if any.
    pub object: Option<String>,
    /// Its typical value before, which is zero for a row that was not there.
    pub base: f64,
    /// Its typical value after.
    pub new: f64,
    /// Repeated runs were made, and they vary too much to be sure of this change.
    pub within_noise: bool,
}

impl Change {
    /// What changed, in words.
    pub fn subject(&self) -> String {
        self.probe.clone().or(self.object.clone()).unwrap_or_default()
    }

    pub(crate) fn size(&self) -> f64 {
        (self.new - self.base).abs()
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct FigureKey {
    measure: Measure,
    probe: Option<String>,
    object: Option<String>,
}

/// Objects of one kind whose names differ only in a line's number.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ObjectNameGroup {
    kind: ObjectKind,
    file: String,
    /// The name without the file and the line.
    rest: String,
}

/// The figures of one side's runs.
#[derive(Default)]
pub(super) struct SideFigures {
    pub(super) runs: usize,
    /// A value for each run, up to the last in which it was not zero.
    figures: BTreeMap<FigureKey, Vec<f64>>,
    /// The names that hold a line's number, by line.
    names_by_line: BTreeMap<ObjectNameGroup, BTreeMap<u32, String>>,
    /// Some run's counts could not be divided by its repeats.
    lacks_counts: bool,
    lacks_stacks: bool,
    counts_allocations: bool,
    /// The latest of each kind and probe, and how many runs had one.
    findings: BTreeMap<(&'static str, String), (Finding, usize)>,
}

impl SideFigures {
    /// Adds a run, with every figure divided by its repeats.
    pub(super) fn push(
        &mut self,
        RepeatedProfile { report, repeats, is_counted }: &RepeatedProfile,
    ) {
        self.lacks_counts |= !is_counted;
        self.runs += 1;
        let mut add =
            |measure: Measure, probe: Option<&String>, object: Option<&String>, value: u64| {
                let key = FigureKey { measure, probe: probe.cloned(), object: object.cloned() };
                let values = self.figures.entry(key).or_default();
                values.resize(self.runs, 0.0);
                values[self.runs - 1] +=
                    value as f64 / if measure.is_latency() { 1.0 } else { *repeats };
            };
        for term in &report.critical_path {
            add(Measure::CriticalPath, Some(&term.probe), None, term.ns.unsigned_abs());
        }
        let root = report.call_tree.first().map(|root| (&root.probe, root.own));
        for (name, own) in report.probes.iter().map(|probe| (&probe.name, probe.own)).chain(root) {
            add(Measure::OwnTime, Some(name), None, own.running_ns() + own.blocked_ns);
        }
        for code in own_code(&report.stacks).iter().filter(|code| code.frame.probe.is_none()) {
            add(Measure::FunctionTime, Some(&code.frame.name), None, code.busy_ns());
        }
        self.lacks_stacks |= report.stacks.nodes.is_empty();
        for probe in &report.probes {
            add(Measure::Calls, Some(&probe.name), None, probe.calls);
            add(Measure::Suspended, Some(&probe.name), None, probe.suspended_ns);
            for (measure, count) in
                [(Measure::Iterations, probe.iterations), (Measure::Allocations, probe.allocations)]
            {
                count.into_iter().for_each(|count| add(measure, Some(&probe.name), None, count));
            }
            self.counts_allocations |= probe.allocations.is_some();
        }
        for class in
            report.waits.iter().filter(|class| !class.idle && class.kind != ObjectKind::Join)
        {
            add(Measure::Waiting, None, Some(&class.object), class.wait_ns);
            for cause in &class.causes {
                let function =
                    cause.function.as_ref().filter(|_| cause.probe == no_probe::UNPROBED);
                let code = function.map_or(&cause.probe, |function| &function.name);
                add(Measure::WaitingFor, Some(code), Some(&class.object), cause.ns);
            }
        }
        for request in &report.requests {
            let (name, Some(of)) = (Some(&request.name), request.percentiles) else { continue };
            add(Measure::Median, None, name, of.p50_ns);
            add(Measure::P99, None, name, of.p99_ns);
            for term in request.typical.iter().chain(&request.tail) {
                add(Measure::Tail, Some(&term.probe), name, term.ns);
            }
        }
        for object in &report.objects {
            // How often a thread had to wait, or to check again, is a matter of timing.
            if !matches!(object.kind, ObjectKind::Hidden | ObjectKind::Condvar | ObjectKind::Join) {
                add(Measure::Operations, None, Some(&object.name), object.operations);
            }
            if let Some((before, after)) = object.name.rsplit_once(&format!(":{}", object.line)) {
                let (before, file) = match before.strip_suffix(&object.file) {
                    Some(before) => (before, object.file.clone()),
                    None => (before, String::new()),
                };
                let group =
                    ObjectNameGroup { kind: object.kind, file, rest: format!("{before}{after}") };
                self.names_by_line
                    .entry(group)
                    .or_default()
                    .insert(object.line, object.name.clone());
            }
        }
        let found: BTreeMap<_, _> = report
            .findings
            .iter()
            .rev()
            .map(|found| ((found.kind.name(), found.probe.clone()), found))
            .collect();
        for (key, finding) in found {
            let runs = self.findings.get(&key).map_or(0, |(_, runs)| *runs);
            self.findings.insert(key, (finding.clone(), runs + 1));
        }
    }

    /// Whether it has the kind of request that `key` is of.
    fn has_request(&self, key: &FigureKey) -> bool {
        self.figures.contains_key(&FigureKey {
            measure: Measure::P99,
            probe: None,
            object: key.object.clone(),
        })
    }

    fn files(&self) -> BTreeSet<&str> {
        self.names_by_line.keys().map(|group| &*group.file).collect()
    }

    /// An unnamed object's name changes with an edit above it, and with the directory of the build.
    /// Where a file has as many of a kind as it had, they are taken to be the same ones, in order.
    /// Otherwise only those on the same line are.
    fn renamed_in<'a>(&'a self, new: &'a Self) -> BTreeMap<&'a String, &'a String> {
        let (moved, mut renamed) = (moved_files(&self.files(), &new.files()), BTreeMap::new());
        for (group, old) in &self.names_by_line {
            let file = moved.get(&*group.file).map_or(group.file.clone(), ToString::to_string);
            match new.names_by_line.get(&ObjectNameGroup { file, ..group.clone() }) {
                Some(new) if new.len() == old.len() => {
                    renamed.extend(old.values().zip(new.values()))
                }
                Some(new) => {
                    renamed
                        .extend(old.iter().filter_map(|(line, name)| Some((name, new.get(line)?))));
                }
                None => {}
            }
        }
        renamed
    }
}

/// The changes from `base` to `new`, whose runs are in pairs, by measure and then the largest first.
pub(super) fn between(
    base: &SideFigures,
    new: &SideFigures,
    wall_ns: f64,
    average: Average,
) -> Vec<Change> {
    let renamed = base.renamed_in(new);
    let rename = |name: &String| (*renamed.get(name).unwrap_or(&name)).clone();
    let before: BTreeMap<FigureKey, &Vec<f64>> = (base.figures.iter())
        .map(|(key, values)| {
            (FigureKey { object: key.object.as_ref().map(rename), ..key.clone() }, values)
        })
        .collect();
    let keys: BTreeSet<&FigureKey> = before.keys().chain(new.figures.keys()).collect();
    let is_known = |key: &&FigureKey| match key.measure {
        measure if measure.is_count() && (base.lacks_counts || new.lacks_counts) => false,
        Measure::FunctionTime => !base.lacks_stacks && !new.lacks_stacks,
        measure if measure.is_latency() => [base, new].iter().all(|side| side.has_request(key)),
        Measure::Allocations => base.counts_allocations && new.counts_allocations,
        _ => true,
    };

    let least = |change: &Change| match change.measure.is_latency() {
        true => MIN_LATENCY_CHANGE_NS.max(MIN_LATENCY_CHANGE_SHARE * change.base.min(change.new)),
        false => MIN_CHANGE_SHARE * wall_ns,
    };
    let mut candidates = Vec::new();
    for key in keys.into_iter().filter(is_known) {
        let [old, now] = [before.get(key).copied(), new.figures.get(key)].map(|values| {
            let mut values = values.cloned().unwrap_or_default();
            values.resize(new.runs, 0.0);
            values
        });
        let difference = average.of(now.iter().zip(&old).map(|(now, old)| now - old));
        let [base, new] = [old, now].map(|values| average.of(values).centre);
        let FigureKey { measure, probe, object } = key.clone();
        let change = Change { measure, probe, object, base, new, within_noise: false };
        // Tiny times and unchanged counts are never listed, so they take no share of the risk.
        if if measure.is_count() { base != new } else { base.max(new) >= least(&change) } {
            candidates.push((change, difference));
        }
    }
    let risk = FALSE_CHANGE_RISK / candidates.len() as f64;
    let judge = |(change, difference): (Change, Estimate)| {
        let chance = difference.p_value(0.0);
        Change { within_noise: new.runs > 1 && chance.min(1.0 - chance) >= risk, ..change }
    };
    let mut changes: Vec<Change> = candidates.into_iter().map(judge).collect();
    changes.retain(|change| change.measure.is_count() || change.size() >= least(change));
    let rank = |change: &Change| match change.measure.is_count() {
        true => (Measure::Calls, change.size() / change.base.max(change.new)),
        false => (change.measure, change.size()),
    };
    changes.sort_by(|a, b| rank(a).0.cmp(&rank(b).0).then(rank(b).1.total_cmp(&rank(a).1)));
    changes
}

/// The findings that most of `new`'s runs have, and hardly any of `base`'s.
pub(super) fn new_findings(base: &SideFigures, new: &SideFigures) -> Vec<Finding> {
    let is_new = |key, runs: usize| {
        2 * runs > new.runs && 4 * base.findings.get(key).map_or(0, |(_, runs)| *runs) < base.runs
    };
    let found = new.findings.iter().filter(|(key, (_, runs))| is_new(*key, *runs));
    let mut found: Vec<Finding> = found.map(|(_, (finding, _))| finding.clone()).collect();
    found.sort_by_key(|finding| std::cmp::Reverse(finding.lost_ns));
    found
}
