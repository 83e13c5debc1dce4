//! The report's rows of waits and of the objects that they were at.

use std::cmp::Reverse;

use pdbg_core::Nanos;
use pdbg_report::{Object, ObjectKind, WaitClass};

use crate::catalog::NodeTarget;
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::Order;
use crate::fold::durations::DurationHistograms;
use crate::fold::waits::groups::WaitGroup;
use crate::model::account::TimeAccount;
use crate::model::ids::{ObjectId, WaitRole};
use crate::profile::Profile;
use crate::thresholds::*;

pub fn wait_rows(Profile { names, waits, .. }: &Profile<'_>) -> Vec<WaitClass> {
    // Sites that share a name share their rows.
    let mut by_name = Map::<(&str, ObjectKind, &str, bool), (Vec<WaitGroup>, Nanos)>::default();
    for (site, groups) in waits {
        let object = names.catalog.object(site.object);
        let (all, joined) = by_name.get_or_default((
            &object.name,
            object.kind,
            names.probe(site.waiter),
            site.idle,
        ));
        for group in groups.iter().filter(|group| group.wait > Nanos::ZERO) {
            *joined += if site.role == WaitRole::Join { group.wait } else { Nanos::ZERO };
            all.push(group.clone());
        }
    }
    let mut rows = Vec::new();
    for ((object, kind, waiter, idle), (groups, joined)) in by_name.into_vec() {
        let joining =
            is_most(joined.as_f64(), groups.iter().map(|group| group.wait.as_f64()).sum());
        for group in WaitGroup::merge_alike(groups) {
            rows.push(WaitClass {
                object: object.to_owned(),
                kind,
                waiter: waiter.to_owned(),
                wait_ns: group.wait.0,
                sampled_ns: group.sampled.0,
                idle,
                joining,
                causes: names.causes(&group),
                explanation: names.explanation(&group),
                chain: names.chain(&group),
                waker: names.waker(&group.explanation),
            });
        }
    }
    // A join is as long as the work that it waits for, and says the least.
    let rank = |row: &WaitClass| (row.kind == ObjectKind::Join, Reverse(row.wait_ns));
    rows.order_by(|a, b| (rank(a), &a.object, &a.waiter).cmp(&(rank(b), &b.object, &b.waiter)));
    rows
}

pub fn object_rows(profile: &Profile<'_>, durations: &DurationHistograms) -> Vec<Object> {
    let catalog = profile.catalog();
    // The account of every use, and apart, the number of operations among its entries.
    let mut uses = Map::<ObjectId, (TimeAccount, u64)>::default();
    for &(node, ref account) in &profile.accounts {
        if let Some(object) = catalog.object_at(node) {
            let (sum, operations) = uses.get_or_default(catalog.row_of(object));
            *sum += account;
            *operations += if catalog.node(node).resumed { 0 } else { account.entries };
        }
    }
    let row = |(id, (account, operations)): (ObjectId, (TimeAccount, u64))| {
        let info = catalog.object(id);
        let holds = durations.of(&[NodeTarget::Object(id)]);
        let held =
            holds.as_ref().map_or(account.totals.estimated, |holds| holds.sum(account.entries));
        Object {
            name: info.name.clone(),
            kind: info.kind,
            file: info.file.clone(),
            line: info.line,
            operations,
            waits: account.totals.waits,
            wait_ns: account.wait.0,
            hold_ns: info.kind.is_lock().then_some(held.0),
            holds: holds.map(|holds| holds.percentiles(account.entries)),
        }
    };
    let mut objects = uses.into_vec().into_iter().map(row).collect_vec();
    let rank = |object: &Object| {
        (object.kind == ObjectKind::Join, Reverse((object.wait_ns, object.operations)))
    };
    objects.order_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| a.name.cmp(&b.name)));
    objects
}
