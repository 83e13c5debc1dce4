//! Gathers runs of base and new, and gives the verdict with what accounts for it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::changes::{self, Change, Measure, Side};
use super::paired::{LEAST_PAIRS, Pairs, Verdict};
use crate::figures::time;
use crate::{Finding, Report};

/// Between two lone runs, a share of the time must move by this much to be more than noise.
const SHIFT: f64 = 0.10;
/// And the run must have grown by this much.
const LEAST_SHIFT_NS: f64 = 10e6;
/// A time whose change is within its own noise is listed only if it is this much of the whole change.
const LIKELY_PART: f64 = 0.2;

/// What one run of a program says of one workload: the whole program, or one of its benchmarks.
pub struct Sample {
    benchmark: Option<String>,
    /// What `nanos` is the time of, if not of the run.
    per: Option<String>,
    nanos: f64,
    /// With how many repeats of the workload it holds.
    report: Option<(Report, f64)>,
}

impl Sample {
    /// A whole program, timed from outside.
    pub fn timed(nanos: f64, report: Option<Report>) -> Self {
        Self { benchmark: None, per: None, nanos, report: report.map(|report| (report, 1.0)) }
    }

    /// A benchmark, of which only the time of an iteration is known.
    pub fn iteration(benchmark: String, nanos: f64) -> Self {
        Self { benchmark: Some(benchmark), per: Some("iteration".to_owned()), nanos, report: None }
    }

    /// The benchmark that it is of, unless it is a whole program.
    pub fn benchmark(&self) -> Option<&str> {
        self.benchmark.as_deref()
    }

    /// A run or a benchmark, timed by its report. Criterion does not tell a profiler how many
    /// iterations it made, so they are counted by the outermost probe with the fewest calls.
    ///
    /// # Errors
    ///
    /// If it is a benchmark that has no probe.
    pub fn of_report(report: Report) -> Result<Self, String> {
        let Some(benchmark) = report.benchmark.clone() else {
            return Ok(Self::timed(report.wall_ns as f64, Some(report)));
        };
        let trees = report
            .threads
            .first()
            .map(|thread| &thread.call_tree)
            .into_iter()
            .chain([&report.call_tree]);
        let unit = trees.into_iter().find_map(|tree| {
            let outermost = tree.iter().filter(|call| call.depth == 1 && call.calls > 0);
            // Set-up that is done now and then has few calls too, but little time.
            let longest = outermost.clone().map(|call| call.total.total_ns()).max()?;
            let large = outermost.filter(|call| call.total.total_ns() >= longest / 10);
            large.min_by_key(|call| (call.calls, &call.probe))
        });
        let unit = unit.ok_or_else(|| {
            format!("the benchmark `{benchmark}` has no probe to count its iterations by. Put #[probe] on the function that it calls.")
        })?;
        let (per, repeats) = (Some(format!("call of {}", unit.probe)), unit.calls as f64);
        let nanos = report.wall_ns as f64 / repeats;
        Ok(Self { benchmark: Some(benchmark), per, nanos, report: Some((report, repeats)) })
    }
}

/// The verdict on a change, and what accounts for it.
#[derive(Debug, Serialize)]
pub struct Comparison {
    /// The worst of the workloads'.
    pub verdict: Verdict,
    /// The slow-down that fails, such as 0.05.
    pub threshold: f64,
    /// The program, or each of its benchmarks, the worst first.
    pub workloads: Vec<Workload>,
    /// What could not be compared.
    pub notes: Vec<String>,
}

/// The comparison of a program, or of one benchmark.
#[derive(Debug, Serialize)]
pub struct Workload {
    /// The benchmark's name.
    pub benchmark: Option<String>,
    /// What the figures are for each one of, if not for a whole run.
    pub per: Option<String>,
    /// Its own verdict.
    pub verdict: Verdict,
    /// Why, where the interval does not say.
    pub reason: Option<String>,
    /// The pairs of runs that it rests on.
    pub pairs: usize,
    /// Base's typical time.
    pub base_ns: f64,
    /// That times `ratio`.
    pub new_ns: f64,
    /// New's time over base's.
    pub ratio: f64,
    /// The bounds on that, given enough pairs.
    pub interval: Option<(f64, f64)>,
    /// The figures that changed.
    pub changes: Vec<Change>,
    /// The findings that new has and base has not.
    pub new_findings: Vec<Finding>,
}

#[derive(Default)]
struct Series {
    per: Option<String>,
    pairs: Pairs,
    base: Side,
    new: Side,
    /// How much more of new's wall time than of base's could be put down to a lack of cores.
    preempted_ns: f64,
}

/// A comparison in progress.
pub struct Trial {
    threshold: f64,
    series: BTreeMap<Option<String>, Series>,
    notes: BTreeSet<String>,
}

impl Trial {
    /// A trial that fails a slow-down of more than `threshold`, such as 0.05.
    pub fn new(threshold: f64) -> Self {
        Self { threshold, series: BTreeMap::new(), notes: BTreeSet::new() }
    }

    /// Adds what one run of each side gave.
    ///
    /// # Errors
    ///
    /// If they have no workload in common, or do not count a benchmark in the same way.
    pub fn push(&mut self, base: Vec<Sample>, new: Vec<Sample>) -> Result<(), String> {
        let [mut base, new] = [base, new].map(|samples| -> BTreeMap<_, _> {
            samples.into_iter().map(|sample| (sample.benchmark.clone(), sample)).collect()
        });
        if !new.keys().any(|name| base.contains_key(name)) {
            return Err("base and new have no benchmark in common.".to_owned());
        }
        let lone = |side, name: &Option<String>| {
            format!(
                "Only {side} has `{}`, so it was not compared.",
                name.as_deref().unwrap_or("the whole run")
            )
        };
        for (name, new) in new {
            match base.remove(&name) {
                Some(base) => self.pair(base, new)?,
                None => _ = self.notes.insert(lone("new", &name)),
            }
        }
        self.notes.extend(base.keys().map(|name| lone("base", name)));
        Ok(())
    }

    fn pair(&mut self, base: Sample, new: Sample) -> Result<(), String> {
        let series = self.series.entry(new.benchmark.clone());
        let series =
            series.or_insert_with(|| Series { per: base.per.clone(), ..Series::default() });
        if let Some(other) = [&base.per, &new.per].into_iter().find(|&per| *per != series.per) {
            let [name, one, other] = [&new.benchmark, &series.per, other]
                .map(|text| text.as_deref().unwrap_or_default());
            return Err(format!(
                "the benchmark `{name}` is timed per {one} in one run, and per {other} in another. Give both sides the same outermost probe."
            ));
        }
        series.pairs.push(base.nanos.max(f64::MIN_POSITIVE), new.nanos.max(f64::MIN_POSITIVE));
        let note = match (base.report, new.report) {
            (Some((base, base_repeats)), Some((new, repeats))) => {
                series.base.push(&base, base_repeats);
                series.new.push(&new, repeats);
                series.preempted_ns = new.time.preempted_ns as f64 / repeats - base.time.preempted_ns as f64 / base_repeats;
                (base.cores != new.cores).then(|| format!("Base had {} cores, and new had {}.", base.cores, new.cores))
            }
            (None, None) => Some("Neither side wrote a pdbg report, so only their times were compared.".to_owned()),
            _ => Some("Only one side wrote a pdbg report, so only their times were compared, and that side's includes pdbg's cost.".to_owned()),
        };
        self.notes.extend(note);
        Ok(())
    }

    /// The verdict so far. Until it is conclusive, more pairs may help.
    pub fn verdict(&self) -> Verdict {
        let verdicts = self
            .series
            .values()
            .map(|series| series.pairs.verdict(self.threshold, self.series.len()));
        verdicts.max().unwrap_or(Verdict::Inconclusive)
    }

    /// The ratio so far of the workload that has slowed most.
    pub fn worst_ratio(&self) -> Option<f64> {
        self.series.values().map(|series| series.pairs.base_and_ratio().1).reduce(f64::max)
    }

    /// The result of runs that were made in turn.
    pub fn conclude(self) -> Comparison {
        self.conclude_by(|workload, _| {
            let whole = (workload.new_ns - workload.base_ns).abs();
            let has_changed = workload.interval.is_some_and(|(low, high)| low > 1.0 || high < 1.0);
            workload.changes.retain(|change| {
                !change.within_noise
                    || has_changed
                        && (change.measure.is_count() || change.size() >= LIKELY_PART * whole)
            });
            let why = match workload.pairs {
                pairs @ ..LEAST_PAIRS => format!("A verdict needs {LEAST_PAIRS} pairs of runs, and there was time for {pairs}."),
                _ => "The runs vary too much to say on which side of the threshold the change is. A longer --time-limit may tell.".to_owned(),
            };
            workload.reason = (workload.verdict == Verdict::Inconclusive).then_some(why);
        })
    }

    /// The result of one saved run of each side. Their times alone prove little, so a failure needs
    /// a witness that a slow machine would not move.
    pub fn conclude_saved(self) -> Comparison {
        let threshold = self.threshold;
        self.conclude_by(|workload, series| {
            let is_slower = workload.ratio > 1.0 + threshold;
            let (verdict, reason) = match (is_slower, risen_count(workload, threshold)) {
                (true, Some(count)) => (Verdict::Slower, format!("A count bears the time out: {count}.")),
                (true, None) => match risen_share(workload, series) {
                    Some(share) => (Verdict::Slower, format!("A share bears the time out: {share}.")),
                    None => (Verdict::Inconclusive, format!("No count or share bears the time out, and one run of each proves little. {IN_TURN}")),
                },
                (false, Some(count)) => (Verdict::Inconclusive, format!("The time held, in one run of each, but {count}. {IN_TURN}")),
                (false, None) => (Verdict::Pass, "Neither the time nor a count rose by that much, in one run of each.".to_owned()),
            };
            (workload.verdict, workload.reason) = (verdict, Some(reason));
        })
    }

    fn conclude_by(self, finish: impl Fn(&mut Workload, &Series)) -> Comparison {
        let workload = |(name, series): (&Option<String>, &Series)| {
            let (base_ns, ratio) = series.pairs.base_and_ratio();
            let mut workload = Workload {
                benchmark: name.clone(),
                per: series.per.clone(),
                verdict: series.pairs.verdict(self.threshold, self.series.len()),
                reason: None,
                pairs: series.pairs.count(),
                base_ns,
                new_ns: base_ns * ratio,
                ratio,
                interval: series.pairs.interval(self.series.len()),
                changes: changes::between(&series.base, &series.new, base_ns * ratio.max(1.0)),
                new_findings: changes::new_findings(&series.base, &series.new),
            };
            // Counts per iteration differ a little wherever some work is done only once.
            let is_rounding = |change: &Change| {
                series.per.is_some()
                    && change.measure.is_count()
                    && change.size() < 0.01 * change.base.max(1.0)
            };
            workload.changes.retain(|change| !is_rounding(change));
            finish(&mut workload, series);
            workload
        };
        let mut workloads: Vec<Workload> = self.series.iter().map(workload).collect();
        workloads.sort_by_key(|workload| std::cmp::Reverse(workload.verdict));
        let verdict = workloads.first().map_or(Verdict::Inconclusive, |worst| worst.verdict);
        Comparison {
            verdict,
            threshold: self.threshold,
            workloads,
            notes: self.notes.into_iter().collect(),
        }
    }
}

const IN_TURN: &str = "To settle it, run both in turn with --base-rev or --base-cmd.";

/// A count that rose past the threshold. A probe that was only added or renamed is no more work.
fn risen_count(workload: &Workload, threshold: f64) -> Option<String> {
    let added = workload
        .changes
        .iter()
        .filter(|change| change.measure == Measure::Calls && change.base == 0.0);
    let added: BTreeSet<_> = added.map(|change| &change.probe).collect();
    let counts = workload.changes.iter().filter(|change| change.measure.is_count());
    let risen = counts
        .filter(|change| change.new > change.base * (1.0 + threshold))
        .find(|change| !added.contains(&change.probe))?;
    let [base, new] = [risen.base, risen.new].map(|count| (count * 100.0).round() / 100.0);
    Some(format!("the {} of {} rose from {base} to {new}", risen.measure.name(), risen.subject()))
}

/// A part of the run that grew by more than a slower machine would have made it.
fn risen_share(workload: &Workload, series: &Series) -> Option<String> {
    let growth = workload.new_ns - workload.base_ns;
    if series.preempted_ns > growth / 2.0 || (workload.per.is_none() && growth < LEAST_SHIFT_NS) {
        return None;
    }
    let parts = workload
        .changes
        .iter()
        .filter(|change| matches!(change.measure, Measure::OwnTime | Measure::Waiting));
    let beyond_the_rest =
        |change: &&Change| change.new - change.base * workload.ratio >= SHIFT * workload.new_ns;
    let part = parts.filter(beyond_the_rest).max_by(|a, b| a.size().total_cmp(&b.size()))?;
    let what = if part.measure == Measure::Waiting { "the waiting at" } else { "the time in" };
    let [base, new] = [part.base, part.new].map(|nanos| time(nanos as u64));
    Some(format!("{what} {} grew faster than the run, from {base} to {new}", part.subject()))
}
