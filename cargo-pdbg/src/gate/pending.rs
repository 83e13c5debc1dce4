//! Gathers runs of base and new, and gives the verdict with what accounts for it.

use std::collections::{BTreeMap, BTreeSet};

use pdbg_report::Report;

use super::changes::{self, Change, SideFigures};
use super::comparison::{Comparison, Workload};
use super::estimate::Average;
use super::latency;
use super::paired::{Judgement, MIN_PAIRS, MIN_PAIRS_TO_PASS, PairedTimes, SlowRuns, Verdict};
use super::sample::{RepeatedProfile, WorkloadSample};
use super::single_pair::{self, ProfileGrowth};
use super::stack_changes::PairedStacks;

/// A time whose change is within its own noise is listed only if it is this much of the whole change.
const MIN_NOISY_CHANGE_SHARE: f64 = 0.2;

const NO_REPORTS_NOTE: &str =
    "Neither side wrote a pdbg report, so only their times were compared.";

/// The runs of one workload so far.
#[derive(Default)]
struct WorkloadRuns {
    per: Option<String>,
    pairs: PairedTimes,
    base: SideFigures,
    new: SideFigures,
    growth: ProfileGrowth,
    stacks: PairedStacks,
}

impl WorkloadRuns {
    /// Adds a report of each side, and gives a note if they are not comparable.
    fn record(&mut self, base: &RepeatedProfile, new: &RepeatedProfile) -> Option<String> {
        self.base.push(base);
        self.new.push(new);
        self.stacks.push([base, new]);
        let growth = |figure: fn(&Report) -> u64| {
            figure(&new.report) as f64 / new.repeats - figure(&base.report) as f64 / base.repeats
        };
        self.growth = ProfileGrowth {
            wall_ns: growth(|report| report.wall_ns),
            preempted_ns: growth(|report| report.time.preempted_ns),
        };
        let [base, new] = [base, new].map(|profile| profile.report.cores);
        (base != new).then(|| format!("Base had {base} cores, and new had {new}."))
    }
}

/// A comparison in progress.
pub struct PendingComparison {
    threshold: f64,
    series: BTreeMap<Option<String>, WorkloadRuns>,
    notes: BTreeSet<String>,
}

impl PendingComparison {
    /// One that fails a slow-down of more than `threshold`, such as 0.05.
    pub fn new(threshold: f64) -> Self {
        Self { threshold, series: BTreeMap::new(), notes: BTreeSet::new() }
    }

    /// Adds what one run of each side gave.
    ///
    /// # Errors
    ///
    /// If they have no workload in common, or do not count a benchmark in the same way.
    pub fn push(
        &mut self,
        base: Vec<WorkloadSample>,
        new: Vec<WorkloadSample>,
    ) -> Result<(), String> {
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

    fn pair(&mut self, base: WorkloadSample, new: WorkloadSample) -> Result<(), String> {
        let series = self.series.entry(new.benchmark.clone());
        let series = series
            .or_insert_with(|| WorkloadRuns { per: base.per.clone(), ..WorkloadRuns::default() });
        if let Some(other) = [&base.per, &new.per].into_iter().find(|&per| *per != series.per) {
            let [name, one, other] = [&new.benchmark, &series.per, other]
                .map(|text| text.as_deref().unwrap_or_default());
            return Err(format!(
                "the benchmark `{name}` is timed per {one} in one run, and per {other} in another. Give both sides the same outermost probe."
            ));
        }
        series.pairs.push(base.nanos.max(f64::MIN_POSITIVE), new.nanos.max(f64::MIN_POSITIVE));
        let note = match (base.profile, new.profile) {
            (Some(base), Some(new)) => series.record(&base, &new),
            // Its reports may come later, and its time is criterion's either way.
            _ if new.benchmark.is_some() => None,
            (None, None) => Some(NO_REPORTS_NOTE.to_owned()),
            _ => Some("Only one side wrote a pdbg report, so only their times were compared, and that side's includes pdbg's cost.".to_owned()),
        };
        self.notes.extend(note);
        Ok(())
    }

    /// Whether neither side of a whole program's runs wrote a report.
    pub fn lacks_all_reports(&self) -> bool {
        self.notes.contains(NO_REPORTS_NOTE)
    }

    /// Adds the workloads' reports from one more run of each side. They say why a time changed, and
    /// have no part in the verdict. Gives whether any workload had a report on both sides.
    pub fn explain(&mut self, base: Vec<Report>, new: Vec<Report>) -> bool {
        let mut base: BTreeMap<_, _> =
            base.into_iter().map(|report| (report.benchmark.clone(), report)).collect();
        let (workloads, mut is_used) = (self.series.len(), false);
        for new in new {
            let name = &new.benchmark;
            let Some((base, series)) = base.remove(name).zip(self.series.get_mut(name)) else {
                continue;
            };
            let base_ns = series.pairs.base();
            let new_ns = base_ns * series.pairs.judge(self.threshold, workloads).ratio;
            let [base, new] =
                [(base, base_ns), (new, new_ns)].map(|(report, nanos)| match report.benchmark {
                    Some(_) => RepeatedProfile::of_benchmark(report, nanos),
                    None => RepeatedProfile::of_run(report),
                });
            self.notes.extend(series.record(&base, &new));
            self.notes.remove(NO_REPORTS_NOTE);
            is_used = true;
        }
        is_used
    }

    /// Adds something that the reader of the result should know.
    pub fn note(&mut self, note: String) {
        self.notes.insert(note);
    }

    /// What the pairs so far say of each workload.
    pub fn judgements(&self) -> Vec<Judgement> {
        let judge = |series: &WorkloadRuns| series.pairs.judge(self.threshold, self.series.len());
        self.series.values().map(judge).collect()
    }

    /// The result of runs that were made in turn.
    pub fn conclude(self) -> Comparison {
        let threshold = self.threshold;
        self.conclude_by(|workload, _, judgement| {
            let whole = (workload.new_ns - workload.base_ns).abs();
            // A change within the threshold needs no guess at its cause.
            let has_changed = (workload.ratio - 1.0).abs() > threshold
                && workload.interval.is_some_and(|(low, high)| low > 1.0 || high < 1.0);
            workload.changes.retain(|change| {
                !change.within_noise
                    || has_changed
                        && (change.measure.is_count()
                            || change.size() >= MIN_NOISY_CHANGE_SHARE * whole)
            });
            let reasons = reasons(workload, judgement);
            workload.reason = (!reasons.is_empty()).then(|| reasons.join(" "));
        })
    }

    /// The result of one saved run of each side.
    pub fn conclude_saved(self) -> Comparison {
        let threshold = self.threshold;
        self.conclude_by(|workload, series, _| {
            single_pair::judge(workload, series.growth, threshold)
        })
    }

    fn conclude_by(self, finish: impl Fn(&mut Workload, &WorkloadRuns, &Judgement)) -> Comparison {
        let workload =
            |((name, series), judgement): ((&Option<String>, &WorkloadRuns), Judgement)| {
                let (base_ns, ratio, pairs) =
                    (series.pairs.base(), judgement.ratio, series.pairs.count());
                let longer_ns = base_ns * ratio.max(1.0);
                let mut workload = Workload {
                    benchmark: name.clone(),
                    per: series.per.clone(),
                    verdict: judgement.verdict,
                    fails: judgement.verdict == Verdict::Slower || judgement.fails_unproven,
                    reason: None,
                    pairs,
                    slow_runs: judgement.slow_runs,
                    base_ns,
                    new_ns: base_ns * ratio,
                    ratio,
                    interval: (pairs >= MIN_PAIRS).then(|| judgement.interval()),
                    changes: changes::between(
                        &series.base,
                        &series.new,
                        longer_ns,
                        judgement.average,
                    ),
                    new_findings: changes::new_findings(&series.base, &series.new),
                    stacks: series.stacks.changes(),
                };
                // Counts per iteration differ a little wherever some work is done only once.
                let is_rounding = |change: &Change| {
                    series.per.is_some()
                        && change.measure.is_count()
                        && change.size() < 0.01 * change.base.max(1.0)
                };
                workload.changes.retain(|change| !is_rounding(change));
                finish(&mut workload, series, &judgement);
                latency::judge(&mut workload);
                workload
            };
        let mut workloads: Vec<Workload> =
            self.series.iter().zip(self.judgements()).map(workload).collect();
        workloads.sort_by_key(|workload| std::cmp::Reverse((workload.verdict, workload.fails)));
        Comparison {
            verdict: workloads.first().map_or(Verdict::Inconclusive, |worst| worst.verdict),
            fails: workloads.iter().any(|workload| workload.fails),
            threshold: self.threshold,
            workloads,
            notes: self.notes.into_iter().collect(),
        }
    }
}

/// What the interval does not say of a verdict on runs that were made in turn.
fn reasons(workload: &Workload, judgement: &Judgement) -> Vec<String> {
    let (SlowRuns { base, new }, pairs) = (workload.slow_runs, workload.pairs);
    let (is_open, mut reasons) = (workload.verdict == Verdict::Inconclusive, Vec::new());
    if new > base && (is_open || judgement.average == Average::Mean) {
        reasons.push(format!(
            "Only some runs are slower: new was far behind in {new} of {pairs} pairs, and base in {base}."
        ));
    }
    if is_open {
        reasons.push(match pairs {
            ..MIN_PAIRS_TO_PASS => format!("A pass needs {MIN_PAIRS_TO_PASS} pairs of runs and a proof of a slow-down {MIN_PAIRS}, and there was time for {pairs}."),
            _ => "The runs vary too much to say on which side of the threshold the change is. A longer --time-limit may tell.".to_owned(),
        });
    }
    if judgement.fails_unproven {
        reasons.push(
            "It fails all the same, since the slow-down is over twice the threshold.".to_owned(),
        );
    }
    reasons
}
