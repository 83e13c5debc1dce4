//! The tables that the summary and the full report share, and the cells that they are made of.

use super::layout::{Page, Row};
use crate::figures::{count, share, time};
use crate::{ENOUGH_SAMPLES, Object, Probe, Time};

/// The headings of a table whose rows end with the five shares.
pub(super) fn with_shares<'a>(first: &[&'a str]) -> Vec<&'a str> {
    [first, &["compute", "memory", "sync", "blocked", "preempted"]].concat()
}

/// The five shares. Where memory is `?`, compute holds all running time.
pub(super) fn shares(split: &Time, samples: u64) -> [String; 5] {
    let part = |part| share(part, split.total_ns());
    let hardly_ran = split.running_ns() < split.total_ns() / 100;
    let (compute, memory) =
        match split.memory_ns.filter(|_| samples >= ENOUGH_SAMPLES || hardly_ran) {
            Some(memory) => (part(split.compute_ns), part(memory)),
            None => (part(split.running_ns()), "?".to_owned()),
        };
    [compute, memory, part(split.sync_ns), part(split.blocked_ns), part(split.preempted_ns)]
}

pub(super) fn row(
    indent: usize,
    name: impl Into<String>,
    cells: impl IntoIterator<Item = String>,
) -> Row {
    Row { indent, name: name.into(), cells: cells.into_iter().collect() }
}

pub(super) fn probes<'a>(probes: impl Iterator<Item = &'a Probe>, page: &mut Page) {
    let row = |probe: &Probe| {
        let figures = [count(probe.calls), time(probe.own.total_ns())];
        row(0, &probe.name, figures.into_iter().chain(shares(&probe.own, probe.self_samples)))
    };
    page.table(&with_shares(&["Probe", "calls", "self"]), probes.map(row));
}

pub(super) fn objects<'a>(objects: impl Iterator<Item = &'a Object>, page: &mut Page) {
    let row = |object: &Object| {
        let estimate = if object.holds.is_none_or(|holds| holds.sampled) { "~" } else { "" };
        let held =
            object.hold_ns.map(|held| format!("{estimate}{}", time(held))).unwrap_or_default();
        let kind = object.kind.name().to_owned();
        row(
            0,
            &object.name,
            [kind, count(object.operations), count(object.waits), time(object.wait_ns), held],
        )
    };
    page.table(&["Object", "kind", "operations", "waits", "waited", "held"], objects.map(row));
}
