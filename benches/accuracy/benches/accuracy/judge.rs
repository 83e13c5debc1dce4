//! Holds one report against the truth about its program.

use accuracy::last_segment;
use accuracy::planted::{Culprit, Planted, Waits};
use pdbg::Report;
use pdbg::report::{Cause, Finding, FindingKind, ObjectKind, Verdict, WaitClass, no_probe};

/// Whether `finding` is of the planted kind, on the planted code.
pub fn is_planted(finding: &Finding, planted: &Planted) -> bool {
    finding.kind == planted.kind
        && match planted.culprit {
            Culprit::Probe(name) => last_segment(&finding.probe) == name,
            Culprit::Function(name) => finding.function.as_deref().map(last_segment) == Some(name),
        }
}

pub fn is_healthy(report: &Report) -> bool {
    report.verdict == Some(Verdict::Healthy)
}

/// The finding on the planted cause, wherever that ranks.
pub fn finding<'a>(report: &'a Report, planted: &Planted) -> Option<&'a Finding> {
    report.findings.iter().find(|finding| is_planted(finding, planted))
}

/// Whether the planted kind's gain comes from a replay, and so must always be predicted.
pub fn is_replayed(planted: &Planted) -> bool {
    use FindingKind::{LoadImbalance, LockContention, SerialSection, SlowStage};
    matches!(planted.kind, LoadImbalance | LockContention | SerialSection | SlowStage)
}

/// The culprit's share of the blame for the planted waits, without wake-up latency. Waits that the
/// report lacks or calls idle earn it none.
pub fn blame(report: &Report, planted: &Planted) -> f64 {
    let classes = report.waits.iter().filter(|class| !class.idle && is_among(class, planted.waits));
    let causes = classes.flat_map(|class| &class.causes);
    let (mut culprit_ns, mut all_ns) = (0, 0);
    for cause in causes.filter(|cause| cause.probe != no_probe::WAKE_UP) {
        all_ns += cause.ns;
        if is_culprit(cause, planted.culprit) {
            culprit_ns += cause.ns;
        }
    }
    culprit_ns as f64 / all_ns.max(1) as f64
}

fn is_among(class: &WaitClass, waits: Waits) -> bool {
    match waits {
        Waits::At(label) => class.object == label,
        Waits::In(probe) => last_segment(&class.waiter) == probe,
        Waits::InPool => class.kind == ObjectKind::Hidden && class.waiter == no_probe::UNPROBED,
        Waits::Nobody => false,
    }
}

fn is_culprit(cause: &Cause, culprit: Culprit) -> bool {
    match culprit {
        Culprit::Probe(name) => last_segment(&cause.probe) == name,
        Culprit::Function(name) => {
            cause.function.as_ref().is_some_and(|function| last_segment(&function.name) == name)
        }
    }
}

/// The first finding's kind and probe, or else the verdict, for a table's cell.
pub fn describe(report: &Report) -> String {
    let verdict = report.verdict.map_or("none", Verdict::name).to_owned();
    report.findings.first().map_or(verdict, |finding| {
        format!("{} `{}`", finding.kind.name(), last_segment(&finding.probe))
    })
}
