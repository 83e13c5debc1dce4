//! Sums the waits that one change would remove.

use pdbg_core::Nanos;
use pdbg_core::record::ThreadId;

use super::Profile;
use crate::catalog::runtime_states::RuntimeState;
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::Order;
use crate::fold::Fold;
use crate::fold::causality::replay::WhatIf;
use crate::fold::ended_threads::ThreadRow;
use crate::fold::waits::groups::{WaitGroup, WaitParticipants, WaitSite};
use crate::model::ids::{ObjectId, WaitRole};
use crate::thresholds::*;

/// The waits of one role at one object. A hidden lock counts once, wherever it is waited for.
#[derive(Clone)]
pub struct ObjectWaits {
    pub role: WaitRole,
    /// The waiting at each place that the object is known by.
    pub objects: Map<ObjectId, Nanos>,
    /// The one of those with the most waiting.
    pub object: ObjectId,
    pub group: WaitGroup,
    pub participants: WaitParticipants,
    /// The indexes of the thread rows that use the object, or were waited for there.
    pub users: Vec<usize>,
    /// The wall time that the replay of its what-if gained, if it was replayed.
    pub replayed: Option<f64>,
}

pub fn object_waits(
    fold: &Fold,
    waits: &Map<WaitSite, Vec<WaitGroup>>,
    threads: &[ThreadRow],
) -> Vec<ObjectWaits> {
    let mut by_what_if = Map::<WhatIf, ObjectWaits>::default();
    for (site, groups) in waits.iter().filter(|(site, _)| !site.idle && site.role != WaitRole::Join)
    {
        let what_if = fold.waits.groups.what_if(site.object, site.role);
        let sum = by_what_if.get_or_insert_with(what_if, || ObjectWaits {
            role: site.role,
            objects: Map::default(),
            object: site.object,
            group: WaitGroup::default(),
            participants: fold.waits.groups.participants.get(&what_if).cloned().unwrap_or_default(),
            users: Vec::new(),
            replayed: fold.waits.replay.gain(what_if),
        });
        for group in groups {
            sum.group.absorb(group);
            *sum.objects.get_or_default(site.object) += group.wait;
        }
        if sum.objects.get(&site.object) > sum.objects.get(&sum.object) {
            sum.object = site.object;
        }
    }
    let mut users = Map::<ObjectId, Vec<usize>>::default();
    for (index, row) in threads.iter().enumerate() {
        for object in row.accounts.keys().filter_map(|&node| fold.catalog.object_at(node)) {
            users.get_or_default(object).push(index);
        }
    }
    let with_users = |(_, mut waits): (WhatIf, ObjectWaits)| {
        for object in waits.objects.keys() {
            waits.users.extend_from_slice(users.get(object).map_or(&[], Vec::as_slice));
        }
        for culprit in waits.participants.culprits.keys() {
            waits
                .users
                .extend(threads.binary_search_by_key(&culprit.thread(), |row| row.first).ok());
        }
        waits.users.order_by(usize::cmp);
        waits.users.dedup();
        waits
    };
    by_what_if.into_vec().into_iter().map(with_users).collect_vec()
}

impl Profile<'_> {
    /// Whether these are the waits of async workers whose work comes from I/O or timers, and not from
    /// the program's other threads. A worker that has none is then only idle.
    pub fn is_idle_runtime(&self, waits: &ObjectWaits) -> bool {
        if self.catalog().runtime_state_of(waits.object) != Some(RuntimeState::TokioIdle) {
            return false;
        }
        let (workers, WaitParticipants { culprits, waited, .. }) =
            (&self.poll_blocking.workers, &waits.participants);
        let polled_for_io = |&worker: &ThreadId| {
            self.time_of(worker.into(), |own| own.blocked)
                > SUBSTANTIAL_SHARE * min_gain_ns(self.wall())
        };
        let outside = culprits.iter().filter(|(actor, _)| !workers.contains(&actor.thread()));
        outside.map(|share| share.1).sum::<f64>() <= SUBSTANTIAL_SHARE * waited
            || workers.iter().any(polled_for_io)
    }

    /// The groups of the waits that are neither idle nor joins.
    pub fn lost_waits(&self) -> Vec<&WaitGroup> {
        let idle =
            self.object_waits.iter().filter(|waits| self.is_idle_runtime(waits)).collect_vec();
        let is_lost = |site: &WaitSite| {
            !site.idle
                && site.role != WaitRole::Join
                && !idle.iter().any(|waits| waits.objects.contains_key(&site.object))
        };
        self.waits
            .iter()
            .filter(|(site, _)| is_lost(site))
            .flat_map(|(_, groups)| groups)
            .collect_vec()
    }
}
