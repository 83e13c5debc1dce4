//! Sums explained waits by object and waiter, and explains the untraced ones when the run ends.

use std::collections::BTreeMap;

use pdbg_core::Nanos;
use pdbg_core::record::{NodeId, ThreadId};
use rustc_hash::FxHashMap;

use super::Ended;
use crate::analysis::catalog::{Catalog, ObjectId};
use crate::analysis::ledger::Account;
use crate::analysis::terms::{Source, Split, Terms};

/// So many threads are told apart as waiters or culprits of one object.
const PARTIES: usize = 64;
/// A sum of charges keeps so many sources.
const SOURCES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::analysis) struct ClassKey {
    pub(in crate::analysis) object: ObjectId,
    pub(in crate::analysis) waiter: Source,
    pub(in crate::analysis) idle: bool,
}

#[derive(Clone, Default)]
pub(in crate::analysis) struct Class {
    pub(in crate::analysis) wait: Nanos,
    /// Part of `wait`.
    pub(in crate::analysis) sampled: Nanos,
    pub(in crate::analysis) charges: Terms,
}

/// Who waited at an object for how many nanoseconds, and because of whom. Idle waits are left out.
#[derive(Clone, Default)]
pub(in crate::analysis) struct Parties {
    pub(in crate::analysis) waits: u64,
    pub(in crate::analysis) waiters: BTreeMap<ThreadId, f64>,
    pub(in crate::analysis) culprits: BTreeMap<ThreadId, f64>,
}

/// What is known of the holds of a lock at one node.
#[derive(Clone, Default)]
struct Holds {
    brief: Terms,
    long: Terms,
    /// Others' waiting that these holds have already been charged with.
    explained: f64,
}

#[derive(Clone, Default)]
pub(in crate::analysis) struct Classes {
    classes: BTreeMap<ClassKey, Class>,
    pub(in crate::analysis) parties: FxHashMap<ObjectId, Parties>,
    holds: FxHashMap<NodeId, Holds>,
    /// The charges of the brief waits for a signal that were traced.
    brief_waits: FxHashMap<ObjectId, Terms>,
}

fn accumulate(sum: &mut Terms, more: &Terms) {
    sum.add_scaled(more, 1.0);
    if sum.len() > 2 * SOURCES {
        sum.prune(SOURCES);
    }
}

impl Classes {
    pub(super) fn note_wait(
        &mut self,
        key: ClassKey,
        wait: &Ended,
        charges: &Terms,
        culprits: &[(ThreadId, f64)],
    ) {
        let class = self.classes.entry(key).or_default();
        let length = wait.until - wait.since;
        class.wait += length;
        accumulate(&mut class.charges, charges);
        if key.idle {
            return;
        }
        let add = |shares: &mut BTreeMap<ThreadId, f64>, thread, time| {
            if shares.len() < PARTIES || shares.contains_key(&thread) {
                *shares.entry(thread).or_default() += time;
            }
        };
        let parties = self.parties.entry(key.object).or_default();
        parties.waits += 1;
        add(&mut parties.waiters, wait.thread, length.as_f64());
        culprits.iter().for_each(|&(thread, time)| add(&mut parties.culprits, thread, time));
    }

    pub(super) fn note_hold(&mut self, node: NodeId, contents: &Terms, brief: bool) {
        let holds = self.holds.entry(node).or_default();
        accumulate(if brief { &mut holds.brief } else { &mut holds.long }, contents);
    }

    pub(super) fn note_explained_blocking(&mut self, node: NodeId, time: f64) {
        self.holds.entry(node).or_default().explained += time;
    }

    pub(super) fn note_brief_wait(&mut self, object: ObjectId, charges: &Terms) {
        accumulate(self.brief_waits.entry(object).or_default(), charges);
    }

    /// Every class, with no untraced source left in its charges. `accounts` are of all threads.
    pub(in crate::analysis) fn finish(
        &self,
        accounts: &BTreeMap<NodeId, Account>,
        catalog: &Catalog,
    ) -> BTreeMap<ClassKey, Class> {
        let mut classes = self.classes.clone();
        let uses = || {
            accounts
                .iter()
                .filter_map(|(&node, account)| Some((node, catalog.object_at(node)?, account)))
        };
        for (node, object, account) in
            uses().filter(|(.., account)| account.untraced_wait > Nanos::ZERO)
        {
            let class = classes
                .entry(ClassKey { object, waiter: catalog.source(node), idle: false })
                .or_default();
            let lost = account.totals.lost_wait.min(account.untraced_wait);
            class.wait += account.untraced_wait;
            class.sampled += account.untraced_wait - lost;
            class.charges.add(Source::Unexplained, Split::running(lost.as_f64()));
            class.charges.add(
                Source::Untraced(object),
                Split::running((account.untraced_wait - lost).as_f64()),
            );
        }

        // A lock's holders know for how long they kept others out. That part of the untraced waiting
        // goes to what their holds were seen to contain. For the rest of it, the lock was free.
        let mut recipes = self.brief_waits.clone();
        for (node, object, account) in
            uses().filter(|&(_, object, _)| catalog.object(object).kind.is_lock())
        {
            let holds = self.holds.get(&node).cloned().unwrap_or_default();
            let holder = Terms::of(catalog.source(node), Split::running(1.0));
            let contents =
                [holds.brief, holds.long].into_iter().find(|terms| terms.sum().total() > 0.0);
            let blocking = (account.totals.blocking.as_f64() - holds.explained).max(0.0);
            recipes.entry(object).or_default().add_as(&contents.unwrap_or(holder), blocking);
        }
        let mut untraced = FxHashMap::<ObjectId, f64>::default();
        for (key, class) in
            classes.iter().filter(|(key, _)| catalog.object(key.object).kind.is_lock())
        {
            let own = class
                .charges
                .clone()
                .into_merged()
                .into_iter()
                .find(|term| term.0 == Source::Untraced(key.object));
            *untraced.entry(key.object).or_default() += own.map_or(0.0, |term| term.1.total());
        }
        for (object, waited) in untraced {
            let recipe = recipes.entry(object).or_default();
            recipe.add(Source::WakeUp, Split::running((waited - recipe.sum().total()).max(0.0)));
        }

        for class in classes.values_mut() {
            class.charges = expand(&class.charges, &recipes, 3);
        }
        classes
    }
}

/// Replaces each untraced source by its object's recipe, following chains `depth` deep.
fn expand(terms: &Terms, recipes: &FxHashMap<ObjectId, Terms>, depth: u32) -> Terms {
    let mut expanded = Terms::default();
    for (source, split) in terms.clone().into_merged() {
        match source {
            // At the end of a chain, the other terms stand for this one too.
            Source::Untraced(_) if depth == 0 => {}
            Source::Untraced(object) => {
                let recipe = recipes.get(&object).map(|recipe| expand(recipe, recipes, depth - 1));
                expanded.add_as(&recipe.unwrap_or_default(), split.total());
            }
            _ => expanded.add(source, split),
        }
    }
    expanded
}
