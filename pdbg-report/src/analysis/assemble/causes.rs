//! Turns charges into causes: named, in whole nanoseconds, and adding up to the wait exactly.

use std::collections::BTreeMap;

use pdbg_core::Nanos;

use super::probes::Probes;
use crate::analysis::catalog::Catalog;
use crate::analysis::terms::{Split, Terms};
use crate::analysis::waits::{Class, ClassKey};
use crate::{Cause, ObjectKind, WaitClass, no_probe};

/// A probe with a smaller share than this is dropped, while those dropped stay under `DROPPED`.
const SMALL: f64 = 0.005;
const DROPPED: f64 = 0.05;

pub(super) fn wait_classes(
    classes: &BTreeMap<ClassKey, Class>,
    catalog: &Catalog,
    probes: &Probes,
) -> Vec<WaitClass> {
    // Sites that share a name share a class.
    let mut by_name = BTreeMap::<(&str, ObjectKind, &str, bool), Class>::new();
    for (key, class) in classes.iter().filter(|(_, class)| class.wait > Nanos::ZERO) {
        let object = catalog.object(key.object);
        let sum = by_name
            .entry((&object.name, object.kind, probes.name(key.waiter), key.idle))
            .or_default();
        sum.wait += class.wait;
        sum.sampled += class.sampled;
        sum.charges.add_scaled(&class.charges, 1.0);
    }
    let row = |((object, kind, waiter, idle), class): ((&str, _, &str, _), Class)| WaitClass {
        object: object.to_owned(),
        kind,
        waiter: waiter.to_owned(),
        wait_ns: class.wait.0,
        sampled_ns: class.sampled.0,
        idle,
        causes: causes(class.charges, class.wait, probes),
    };
    let mut rows: Vec<_> = by_name.into_iter().map(row).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.wait_ns));
    rows
}

pub(super) fn causes(charges: Terms, wait: Nanos, probes: &Probes) -> Vec<Cause> {
    let mut scaled = Terms::default();
    scaled.add_as(&charges.positive(), wait.as_f64());
    let mut by_name = BTreeMap::<&str, Split>::new();
    for (source, split) in scaled.into_merged() {
        *by_name.entry(probes.name(source)).or_default() += split;
    }
    let mut other = by_name.remove(no_probe::OTHER).unwrap_or_default();
    let mut named: Vec<_> = by_name.into_iter().collect();
    named.sort_by(|a, b| a.1.total().total_cmp(&b.1.total()));
    named.retain(|&(name, split)| {
        let is_small = split.total() < SMALL * wait.as_f64()
            && other.total() + split.total() <= DROPPED * wait.as_f64();
        let drop = is_small && probes.named(name).is_some();
        if drop {
            other += split;
        }
        !drop
    });
    named.insert(0, (no_probe::OTHER, other));

    // Rounding the running sum leaves no remainder, and the largest takes up any error in the last place.
    let (mut exact, mut given) = (0.0, Nanos::ZERO);
    let last = named.len() - 1;
    let round = |(index, (name, split)): (usize, (&str, Split))| {
        exact += split.total();
        let share = if index == last { wait } else { Nanos::from_f64(exact).min(wait) } - given;
        given += share;
        let blocked = Nanos::from_f64(split.blocked + split.idle).min(share);
        let preempted = Nanos::from_f64(split.preempted).min(share - blocked);
        Cause {
            probe: name.to_owned(),
            ns: share.0,
            blocked_ns: blocked.0,
            preempted_ns: preempted.0,
        }
    };
    let mut causes: Vec<_> =
        named.into_iter().enumerate().map(round).filter(|cause| cause.ns > 0).collect();
    causes.sort_by(|a, b| (b.ns, &a.probe).cmp(&(a.ns, &b.probe)));
    causes
}
