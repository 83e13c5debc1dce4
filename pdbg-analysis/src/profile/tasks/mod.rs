//! The waits of tasks and the latency of requests, with their causes named and located.

pub mod names;
pub mod requests;

use self::requests::RequestProfile;
use super::Profile;
use crate::catalog::Catalog;
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::costliest;
pub use crate::fold::tasks::sums::{Stalls, TaskKindSum, TaskSums, WaitSum};
use crate::model::charges::ChargedTo;
use crate::model::ids::CodeLocation;
use crate::model::task_cause::{BriefStretch, CauseTimes, Source, TaskCause};
use crate::thresholds::*;

/// No cause in it is a brief stretch any more.
#[derive(Default)]
pub struct TaskProfile {
    pub sums: TaskSums,
    /// The most time first.
    pub requests: Vec<RequestProfile>,
}

/// Where each kind of brief stretch ran, the largest share first.
struct BriefShares<'a> {
    catalog: &'a Catalog,
    sampled: Map<BriefStretch, Vec<(CodeLocation, f64)>>,
}

impl BriefShares<'_> {
    /// The parts of a cause, each with its share.
    fn parts(&self, cause: TaskCause) -> Vec<(TaskCause, f64)> {
        let Source::Brief(stretch) = cause.source else { return vec![(cause, 1.0)] };
        let ran = |location| Source::Ran(location).by(cause.route);
        match self.sampled.get(&stretch) {
            Some(shares) => {
                shares.iter().map(|&(location, share)| (ran(location), share)).collect_vec()
            }
            None => {
                let location = cause.source.location(|node| self.catalog.location(node));
                vec![(location.map_or(cause, ran), 1.0)]
            }
        }
    }

    fn place(&self, causes: &mut CauseTimes) {
        for (cause, time) in std::mem::take(causes).iter() {
            self.parts(cause).into_iter().for_each(|(part, share)| causes.add(part, share * time));
        }
    }
}

impl TaskProfile {
    pub fn new(mut sums: TaskSums, profile: &Profile<'_>) -> Self {
        let mut brief = BriefShares { catalog: profile.catalog(), sampled: Map::default() };
        for (stretch, samples) in std::mem::take(&mut sums.brief_samples).into_vec() {
            let (mut shares, whole) =
                (Map::<CodeLocation, f64>::default(), samples.sum().annotated);
            for (note, split) in samples.iter() {
                if let ChargedTo::Sampled(location, _) = note {
                    *shares.get_or_default(location) += split.annotated / whole;
                    sums.samples.get_or_default(location).add(note, split);
                }
            }
            brief
                .sampled
                .insert(stretch, costliest(shares.into_vec(), usize::MAX, |share| share.1));
        }
        sums.waits
            .values_mut()
            .chain([&mut sums.ready])
            .for_each(|waits| brief.place(&mut waits.causes));
        sums.kinds.values_mut().for_each(|kind| brief.place(&mut kind.causes));
        let requests =
            requests::request_profiles(profile, std::mem::take(&mut sums.requests), &brief);
        Self { sums, requests }
    }
}

impl Profile<'_> {
    /// How many times longer the run was than the time in which tasks were traced.
    pub fn task_scale(&self) -> f64 {
        self.wall()
            / (self.wall() - self.run.tasks_untraced.as_f64())
                .max(MIN_SPEEDUP_SHARE * self.wall())
                .max(1.0)
    }
}
