//! Picks the losses that are worth an edit, and predicts what each edit would gain.

mod crowding;
mod lone;
mod waiting;
mod wording;

use std::collections::BTreeMap;

use pdbg_core::Nanos;

use super::causes::Naming;
use crate::analysis::Analysis;
use crate::analysis::catalog::ObjectInfo;
use crate::analysis::waits::{Class, Place};
use crate::{Cause, Finding, FindingKind, Report, no_probe};

/// A finding is worth at least this share of the wall time, and at least `LEAST_LOSS`.
const WORTHWHILE: f64 = 0.05;
const LEAST_LOSS: Nanos = Nanos::millis(5);

/// All that the rules read.
pub(super) struct Run<'a> {
    pub(super) report: &'a Report,
    pub(super) places: &'a BTreeMap<Place, Vec<Class>>,
    pub(super) analysis: &'a Analysis,
    pub(super) naming: &'a Naming<'a>,
    /// The time in system calls that woke others.
    pub(super) waking: Nanos,
}

/// What a rule has found.
struct Loss<'a> {
    kind: FindingKind,
    /// The waits, or the time that stands for them.
    class: Class,
    object: Option<&'a ObjectInfo>,
    /// The threads that mostly waited, and that were mostly waited for.
    waiter: Option<&'a str>,
    culprit: Option<&'a str>,
    /// The wall time that the remedy would save, if there were cores enough.
    gain: f64,
    /// How much more running time the cores would then have to fit in. Often less than none.
    more_work: f64,
    /// The gain rests on a model that this run does not quite fit.
    inferred: bool,
}

pub(super) fn find(run: &Run<'_>) -> Vec<Finding> {
    let losses = waiting::losses(run)
        .into_iter()
        .chain(lone::uneven_ends(run))
        .chain(lone::serial_part(run));
    let mut findings: Vec<Finding> = losses.filter_map(|loss| run.finding(loss)).collect();

    // A thread that is held up at one object is late at the next, for the same reason. The kinds
    // are in the order in which one leads to another.
    let depth = |finding: &Finding| match finding.kind {
        FindingKind::LockContention => 0,
        FindingKind::SerialSection => 1,
        FindingKind::SlowStage => 2,
        _ => 3,
    };
    findings.sort_by_key(|finding| (depth(finding), std::cmp::Reverse(finding.lost_ns)));
    let mut kept: Vec<Finding> = Vec::new();
    for finding in findings {
        let same_code = |other: &Finding| {
            other.probe == finding.probe
                && (other.probe != no_probe::UNPROBED
                    || (&other.file, other.line) == (&finding.file, finding.line))
        };
        if !kept.iter().any(|other| same_code(other) && 2 * other.lost_ns >= finding.lost_ns) {
            kept.retain(|other| !same_code(other));
            kept.push(finding);
        }
    }
    kept.sort_by_key(|finding| std::cmp::Reverse(finding.lost_ns));
    kept
}

impl Run<'_> {
    fn wall(&self) -> f64 {
        self.report.wall_ns as f64
    }

    fn cores(&self) -> f64 {
        self.report.cores.into()
    }

    fn worthwhile(&self) -> f64 {
        LEAST_LOSS.as_f64().max(WORTHWHILE * self.wall())
    }

    /// Whether threads ran side by side for a fair part of the run.
    fn is_parallel_somewhere(&self) -> bool {
        let on_path: f64 =
            self.analysis.critical.iter().map(|(_, trail)| trail.terms().sum().running).sum();
        self.report.time.running_ns() as f64 - on_path >= WORTHWHILE * self.wall()
    }

    fn finding(&self, loss: Loss<'_>) -> Option<Finding> {
        // No remedy beats the total work spread over all the cores.
        let gain = loss.gain.min(
            self.wall() - (self.report.time.running_ns() as f64 + loss.more_work) / self.cores(),
        );
        if gain < self.worthwhile() {
            return None;
        }
        let causes = self.naming.causes(&loss.class);
        let top = causes.iter().find(|cause| self.naming.probes.is_code(&cause.probe))?;
        let time_of = |name| {
            causes.iter().find(|cause: &&Cause| cause.probe == name).map_or(0, |cause| cause.ns)
        };
        let caused = loss.class.wait.0 - time_of(no_probe::WAKE_UP);
        let is_unclear = 2 * time_of(no_probe::UNEXPLAINED) > caused;
        // No edit gives a thread a core that another process has.
        (2 * top.preempted_ns <= top.ns || loss.kind == FindingKind::LockContention).then(|| {
            wording::finding(
                &Loss { inferred: loss.inferred || is_unclear, gain, ..loss },
                top,
                self,
            )
        })
    }
}
