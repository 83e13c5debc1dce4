//! Puts a loss into words: the evidence, and one edit.

use pdbg_core::Nanos;

use super::{Loss, Run};
use crate::analysis::catalog::ObjectInfo;
use crate::figures::{share, time};
use crate::{Cause, Confidence, Finding, FindingKind, ObjectKind};

pub(super) fn finding(loss: &Loss<'_>, top: &Cause, run: &Run<'_>) -> Finding {
    let probe = run.naming.probes.named(&top.probe);
    let function = top.function.as_ref();
    // The line to change: the probe's, or else the sampled function's, or else the wait's.
    let places = [
        probe.map(|probe| (&probe.file, probe.line)),
        function.map(|function| (&function.file, function.line)),
        loss.object.map(|object| (&object.file, object.line)),
    ];
    let (file, line) = places
        .into_iter()
        .flatten()
        .find(|(file, _)| !file.is_empty())
        .map_or((String::new(), 0), |(file, line)| (file.clone(), line));

    let asleep = 2 * top.blocked_ns > top.ns;
    let code = match (probe, function) {
        (Some(probe), None) => at(&probe.name, &probe.file, probe.line),
        (Some(probe), Some(function)) => format!(
            "{}, most of it in {}",
            at(&probe.name, &probe.file, probe.line),
            at(&function.name, &function.file, function.line)
        ),
        (None, Some(function)) => at(&function.name, &function.file, function.line),
        (None, None) => "code that has no probe".to_owned(),
    } + if asleep { ", mostly blocked" } else { "" };
    let (evidence, remedy) = explain(loss, &share(top.ns, loss.class.wait.0), &code, asleep);
    let links: Vec<_> = run
        .naming
        .chain(&loss.class)
        .into_iter()
        .filter(|link| loss.object.is_none_or(|object| object.name != link.object))
        .map(|link| subject(link.kind, &link.object))
        .collect();
    let chain = if links.is_empty() {
        String::new()
    } else {
        format!(" The delay came through {}.", links.join(", then "))
    };

    let lost_ns = Nanos::from_f64(loss.gain).0;
    Finding {
        kind: loss.kind,
        probe: top.probe.clone(),
        file,
        line,
        subject: loss
            .object
            .map(|object| object.name.as_str())
            .or(loss.culprit)
            .unwrap_or("threads")
            .to_owned(),
        lost_ns,
        speedup: (!loss.inferred).then(|| run.wall() / (run.wall() - loss.gain).max(1.0)),
        confidence: if loss.inferred { Confidence::Suspected } else { Confidence::Measured },
        message: evidence + &chain,
        remedy: if probe.is_some() || function.is_some() {
            remedy
        } else {
            "put #[probe] on that code, to see which part it is."
        }
        .to_owned(),
    }
}

fn explain(loss: &Loss<'_>, part: &str, code: &str, asleep: bool) -> (String, &'static str) {
    const EVEN_OUT: &str = "even out the shares of that work, for instance by dealing items out in turn and not in blocks.";
    const SPREAD: &str = "spread that work over the threads, or overlap it with theirs.";
    let (length, culprit) = (time(loss.class.wait.0), loss.culprit);
    let Some(object) = loss.object else {
        return if loss.kind == FindingKind::SerialSection {
            let thread = culprit.unwrap_or("One thread");
            (
                format!(
                    "{thread} computed for {length} while no other thread worked. For {part} of that, it was in {code}."
                ),
                SPREAD,
            )
        } else {
            let last = culprit.unwrap_or("the last");
            (
                format!(
                    "Threads that began together were done {length} before {last}. For {part} of that, it had spent longer in {code}."
                ),
                EVEN_OUT,
            )
        };
    };
    let (because, remedy) = match (loss.kind, culprit) {
        (FindingKind::LoadImbalance, Some(culprit)) => (
            format!("For {part} of that, {culprit} came last because it spent longer in {code}."),
            EVEN_OUT,
        ),
        (FindingKind::LoadImbalance, None) => (
            format!("The last to come varied. For {part} of that, it had spent longer in {code}."),
            "cut that work into smaller pieces, and let threads take them from a shared queue.",
        ),
        (FindingKind::SerialSection, _) => (
            format!(
                "For {part} of that, {} worked alone in {code}.",
                culprit.unwrap_or("one thread")
            ),
            SPREAD,
        ),
        (FindingKind::LockContention, _) => (
            format!(
                "For {part} of that, {} in {code}.",
                culprit.map_or("it was held".to_owned(), |name| format!("{name} held it"))
            ),
            if asleep {
                "release the lock before blocking."
            } else {
                "move that work out of the lock, or split the lock."
            },
        ),
        _ => (
            format!("For {part} of that, {} was in {code}.", culprit.unwrap_or("the other stage")),
            "run that stage on twice the threads, or move some of it to the threads that wait.",
        ),
    };
    (
        format!(
            "{} waited {length} at {}. {because}",
            loss.waiter.unwrap_or("Threads"),
            located(object)
        ),
        remedy,
    )
}

fn at(name: &str, file: &str, line: u32) -> String {
    if file.is_empty() { name.to_owned() } else { format!("{name} ({file}:{line})") }
}

fn subject(kind: ObjectKind, name: &str) -> String {
    match kind {
        // Its name says what it is.
        ObjectKind::Hidden => format!("the {name}"),
        _ => format!("the {} `{name}`", kind.name()),
    }
}

fn located(ObjectInfo { name, kind, file, line, .. }: &ObjectInfo) -> String {
    let has_place = name.ends_with(&format!(".rs:{line}"));
    at(&subject(*kind, name), if has_place { "" } else { file }, *line)
}
