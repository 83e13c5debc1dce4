//! Picks the objects whose waits cost wall time, and says what to change.

use std::collections::BTreeMap;

use pdbg_core::Nanos;
use pdbg_core::record::ThreadId;

use super::causes::causes;
use super::probes::Probes;
use crate::analysis::Analysis;
use crate::analysis::catalog::{ObjectId, ObjectInfo};
use crate::analysis::waits::{Class, ClassKey, Parties};
use crate::figures::{share, time};
use crate::{Cause, Confidence, Finding, FindingKind, ObjectKind, Report, no_probe};

/// A finding is worth at least this share of the wall time, and at least `LEAST_LOSS`.
const WORTHWHILE: f64 = 0.05;
const LEAST_LOSS: Nanos = Nanos::millis(5);
/// One thread is "the" waiter or culprit if it has this share.
const MOSTLY: f64 = 0.75;
/// Fewer waits for a signal than this are a hand-over, not a stage that is being starved.
const STEADY: u64 = 4;

/// The waits at one object that were not idle.
struct Evidence<'a> {
    object: &'a ObjectInfo,
    wait: Nanos,
    causes: Vec<Cause>,
    /// The threads that used the object.
    users: u64,
    parties: Parties,
}

pub(super) fn find(
    report: &Report,
    classes: &BTreeMap<ClassKey, Class>,
    analysis: &Analysis,
    probes: &Probes,
) -> Vec<Finding> {
    let mut by_object = BTreeMap::<ObjectId, Class>::new();
    for (key, class) in classes.iter().filter(|(key, _)| !key.idle) {
        let sum = by_object.entry(key.object).or_default();
        sum.wait += class.wait;
        sum.charges.add_scaled(&class.charges, 1.0);
    }
    let worthwhile = LEAST_LOSS.as_f64().max(WORTHWHILE * report.wall_ns as f64);
    let finding = |(object, class): (ObjectId, Class)| {
        let uses_it = |node: &_| analysis.catalog.object_at(*node) == Some(object);
        let users = analysis.threads.rows.iter().filter(|row| row.accounts.keys().any(uses_it));
        let evidence = Evidence {
            object: analysis.catalog.object(object),
            wait: class.wait,
            causes: causes(class.charges, class.wait, probes),
            users: users.map(|row| row.count).sum(),
            parties: analysis.waits.classes.parties.get(&object).cloned().unwrap_or_default(),
        };
        evidence
            .finding(report, analysis, probes)
            .filter(|finding| finding.lost_ns as f64 >= worthwhile)
    };
    let long_enough = by_object.into_iter().filter(|(_, class)| class.wait.as_f64() >= worthwhile);
    let mut findings: Vec<_> = long_enough.filter_map(finding).collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.lost_ns));
    // A thread that is held up at one object is late at the next, for the same reason.
    let mut seen = Vec::new();
    findings.retain(|finding| {
        let is_new = finding.probe == no_probe::UNPROBED || !seen.contains(&finding.probe);
        seen.push(finding.probe.clone());
        is_new
    });
    findings
}

impl Evidence<'_> {
    fn finding(&self, report: &Report, analysis: &Analysis, probes: &Probes) -> Option<Finding> {
        let is_code = |cause: &&Cause| {
            cause.probe == no_probe::UNPROBED || probes.named(&cause.probe).is_some()
        };
        let top = self.causes.iter().find(is_code)?;
        // No edit gives back the time that a culprit had no core for, or that a core was not free in.
        let is_lock = self.object.kind.is_lock();
        let avoidable = self
            .causes
            .iter()
            .filter(|cause| is_code(cause) || (is_lock && cause.probe == no_probe::WAKE_UP));
        let avoidable: u64 = avoidable.map(|cause| cause.ns - cause.preempted_ns).sum();
        let cores = u64::from(report.cores);
        let free = (report.wall_ns * cores).saturating_sub(report.time.running_ns());
        let lost_ns = avoidable.min(free) / self.users.min(cores).max(1);

        let name = |shares: &BTreeMap<ThreadId, f64>| {
            let all: f64 = shares.values().sum();
            let (&thread, _) = shares
                .iter()
                .find(|&(_, &time)| time > MOSTLY * all && all > self.wait.as_f64() / 2.0)?;
            analysis.threads.name(thread)
        };
        let (waiter, culprit) = (name(&self.parties.waiters), name(&self.parties.culprits));
        let code = probes.named(&top.probe);
        let (file, line) =
            code.map_or((&self.object.file, self.object.line), |code| (&code.file, code.line));
        let asleep = top.blocked_ns > top.ns / 2;
        let place = match code {
            Some(_) => format!("{} ({file}:{line})", top.probe),
            None => "code that has no probe".to_owned(),
        } + if asleep { ", mostly blocked" } else { "" };
        let waited = format!(
            "{} waited {} at {}",
            waiter.unwrap_or("Threads"),
            time(self.wait.0),
            self.subject()
        );
        let (kind, because, remedy) = self.diagnose(culprit, &place, top, asleep)?;

        let inferred = self.users > cores || kind == FindingKind::SlowStage || (asleep && is_lock);
        let speedup = report.wall_ns as f64 / report.wall_ns.saturating_sub(lost_ns).max(1) as f64;
        Some(Finding {
            kind,
            probe: top.probe.clone(),
            file: file.clone(),
            line,
            subject: self.object.name.clone(),
            lost_ns,
            speedup: (kind == FindingKind::LoadImbalance && !inferred).then_some(speedup),
            confidence: if inferred { Confidence::Suspected } else { Confidence::Measured },
            message: format!("{waited}. {because}"),
            remedy: if code.is_some() {
                remedy
            } else {
                "put #[probe] on that code, to see which part it is."
            }
            .to_owned(),
        })
    }

    fn diagnose(
        &self,
        culprit: Option<&str>,
        place: &str,
        top: &Cause,
        asleep: bool,
    ) -> Option<(FindingKind, String, &'static str)> {
        let part = share(top.ns, self.wait.0);
        Some(match (self.object.kind, culprit) {
            (ObjectKind::Barrier, Some(culprit)) => (
                FindingKind::LoadImbalance,
                format!(
                    "For {part} of that, {culprit} came last because it spent longer in {place}."
                ),
                "even out the shares of that work, for instance by dealing items out in turn and not in blocks.",
            ),
            (ObjectKind::Barrier, None) => (
                FindingKind::LoadImbalance,
                format!(
                    "The last to come varied. For {part} of that, it had spent longer in {place}."
                ),
                "cut that work into smaller pieces, and let threads take them from a shared queue.",
            ),
            (ObjectKind::Mutex | ObjectKind::RwLock, _) => (
                FindingKind::LockContention,
                format!(
                    "For {part} of that, {} in {place}.",
                    culprit.map_or("it was held".to_owned(), |name| format!("{name} held it"))
                ),
                if asleep {
                    "release the lock before blocking."
                } else {
                    "move that work out of the lock, or split the lock."
                },
            ),
            (ObjectKind::Condvar | ObjectKind::Channel, _) if self.parties.waits >= STEADY => (
                FindingKind::SlowStage,
                format!(
                    "For {part} of that, {} was in {place}.",
                    culprit.unwrap_or("the notifier")
                ),
                "run that work on more threads, or move some of it to the threads that wait.",
            ),
            (ObjectKind::Condvar | ObjectKind::Channel | ObjectKind::Join, _) => return None,
        })
    }

    fn subject(&self) -> String {
        let ObjectInfo { name, kind, file, line } = self.object;
        let place = format!("{file}:{line}");
        if name.ends_with(&place) {
            format!("the {} of {name}", kind.name())
        } else {
            format!("the {} `{name}` ({place})", kind.name())
        }
    }
}
