//! The evidence that the two kinds of sharing have in common: who stalls whom, and at what cost.

use pdbg_report::{DataKind, FindingKind, Sharing, paths};

use super::hammering::when_hammered;
use super::savings::stall_gain;
use crate::collections::CollectVec;
use crate::collections::map::{Map, Set};
use crate::collections::order::{Order, costliest};
use crate::judge::loss::{Loss, SourcePosition, measured_if};
use crate::profile::names::data::DataName;
use crate::profile::{ContendedAccess, Profile, SpinKind, ThreadAccess};
use crate::thresholds::*;

/// All the contention for some data that one edit would end.
pub struct ContendedData<'a> {
    profile: &'a Profile<'a>,
    /// The costliest first.
    accesses: Vec<&'a ContendedAccess>,
    /// Sorted, and each once.
    pub data: Vec<DataName>,
    /// The costliest access, and the other thread's that took its cache line away.
    pub example: (ThreadAccess, ThreadAccess),
}

/// Groups the accesses that have data, a cache line or a call to a dependency in common.
pub fn contended_data<'a>(profile: &'a Profile<'a>, sharing: Sharing) -> Vec<ContendedData<'a>> {
    let is_true = sharing == Sharing::TrueSharing;
    let all = profile
        .stalls
        .tables
        .contended_accesses
        .iter()
        .filter(|(key, _)| key.0 == is_true)
        .collect_vec();
    let mut groups: Vec<ContendedData<'a>> = Vec::new();
    for ((_, _, own, other), access) in costliest(all, MAX_LOCATED_CONTENTIONS, |row| row.1.cost) {
        let Some(example) = access.example else { continue };
        let data = vec![profile.names.data(*own), profile.names.data(*other)];
        let mut new = ContendedData { profile, accesses: vec![access], data, example };
        while let Some(index) = groups.iter().rposition(|older| older.overlaps(&new)) {
            let mut older = groups.remove(index);
            older.accesses.append(&mut new.accesses);
            older.data.append(&mut new.data);
            new = older;
        }
        new.data.order_by(DataName::cmp);
        new.data.dedup();
        groups.push(new);
    }
    groups.retain(|group| {
        group.accesses.iter().map(|access| access.samples).sum::<u64>() >= MIN_SHARING_SAMPLES
            && !group.data.iter().all(|data| data.name.starts_with("pdbg_"))
    });
    groups
}

impl ContendedData<'_> {
    fn overlaps(&self, other: &Self) -> bool {
        let has_line = |line: &u64| self.accesses.iter().any(|access| access.lines.contains(line));
        let is_same_call = || {
            self.example.0.site.location == other.example.0.site.location
                && self.dependency().is_some_and(|own| other.dependency() == Some(own))
        };
        other.data.iter().any(|data| self.data.contains(data))
            || other.accesses.iter().any(|access| access.lines.iter().any(has_line))
            || is_same_call()
    }

    /// The dependency that the code of both sides is in.
    pub fn dependency(&self) -> Option<String> {
        let of = |access: ThreadAccess| {
            paths::dependency(&self.profile.names.code(access.site).file).map(str::to_owned)
        };
        of(self.example.0).filter(|own| of(self.example.1).as_ref() == Some(own))
    }

    /// One part of the time of its stalls.
    pub fn sum(&self, part: fn(&ContendedAccess) -> f64) -> f64 {
        self.profile.stalls.scale * self.accesses.iter().map(|access| part(access)).sum::<f64>()
    }

    /// Whether a loop's own counter timed most of the cost.
    pub fn is_timed(&self) -> bool {
        is_most(self.sum(|access| access.timed), self.sum(|access| access.cost))
    }

    pub fn is_on_one_line(&self) -> bool {
        let first = self.accesses[0].lines.iter().next();
        self.accesses.iter().all(|access| access.lines.iter().all(|line| Some(line) == first))
    }

    /// Its data, without those that are known only by their code, if others have names.
    pub fn named(&self) -> Vec<DataName> {
        let mut named = self.data.clone();
        named.retain(|data| data.kind != DataKind::Unnamed);
        named.truncate(MAX_NAMED_DATA);
        if named.is_empty() { vec![self.profile.names.data(self.example.0.owner)] } else { named }
    }

    pub fn has_a_lock(&self) -> bool {
        self.data.iter().any(|data| data.kind == DataKind::Lock)
    }

    /// Whether the stalled instruction is in, or was inlined from, a function or file with one of `names`.
    pub fn is_in(&self, names: &[&str]) -> bool {
        let frames = self.profile.names.frames(self.example.0.site.code + 1);
        frames.iter().any(|frame| {
            names.iter().any(|name| frame.function.contains(name) || frame.file.contains(name))
        })
    }

    pub fn loss(&self, kind: FindingKind) -> Loss {
        let (profile, (stalled, other)) = (self.profile, self.example);
        let (mut probes, mut threads) = (Map::<&str, f64>::default(), Set::default());
        for access in &self.accesses {
            if let Some((example, _)) = access.example {
                *probes.get_or_default(profile.names.probe(example.site.location)) +=
                    profile.stalls.scale * access.cost;
            }
            access.threads.iter().for_each(|&thread| _ = threads.insert(thread));
        }
        let probes = costliest(probes.into_vec(), usize::MAX, |probe| probe.1);
        let is_atomic = stalled.is_atomic || other.is_atomic;
        // Threads that spin in the same probe do so for the lock that they contend for.
        let spins = profile.spins.iter().filter(|((node, _), site)| {
            is_atomic
                && site.spin == SpinKind::Lock
                && profile.catalog().location(*node) == stalled.site.location
        });
        let running =
            self.sum(|access| access.cost) + spins.map(|(_, site)| site.time).sum::<f64>();
        let mut gain = stall_gain(profile, running, threads.len(), &probes);
        if !self.is_timed() || self.dependency().is_some() {
            let (stalled, dependency) = (self.sum(|access| access.stalled), self.dependency());
            let all = profile.capacity.running_time(&|piece| piece.contended);
            // The dependency's spinning and sleeping are for the lock whose word it stalls on.
            let accesses = profile.stalls.tables.contended_accesses.iter();
            let stalls = profile.stalls.scale * accesses.map(|row| row.1.stalled).sum::<f64>();
            let dependency = dependency.as_deref().map(|name| (name, stalled / stalls.max(1.0)));
            gain = when_hammered(profile, gain, stalled / all.max(1.0), dependency);
        }
        let names = self.named().into_iter().map(|data| data.name).collect_vec();
        Loss {
            kind,
            probe: probes[0].0.to_owned(),
            line: SourcePosition::of_instruction(profile, stalled.site),
            subject: names.join(" + "),
            gain: gain.understated(),
            confidence: measured_if(self.is_timed() || is_atomic),
            mechanism: profile.mechanism_at(stalled.site),
        }
    }
}
