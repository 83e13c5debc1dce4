//! Shares the time of each node of the call tree out among the stacks that were sampled in it.
//!
//! Clocks measure how much time there was in each state, and samples only say where. So the stacks
//! add up to the report's time, however few samples there are.

use pdbg_core::record::NodeId;

use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::costliest;
use crate::fold::stacks::{PeriodIndex, SampleWeight};
use crate::model::account::TimeAccount;
use crate::model::ids::SampledStackId;
use crate::profile::Profile;
use crate::thresholds::*;

/// The time of one stack at one node.
pub struct StackShare {
    /// `None` for time that no sample places.
    pub stack: Option<SampledStackId>,
    pub node: NodeId,
    pub time: TimeAccount,
    /// The part of the time that is in each period.
    pub periods: Vec<(PeriodIndex, f64)>,
}

/// The samples of one stack at one node.
#[derive(Default)]
struct NodeSamples {
    all: SampleWeight,
    periods: Vec<(PeriodIndex, f64)>,
}

/// All shares, the longest first.
pub fn stack_shares(profile: &Profile<'_>) -> Vec<StackShare> {
    let (stacks, catalog) = (&profile.names.stacks, profile.catalog());
    let mut sampled = Map::<(NodeId, bool), Map<SampledStackId, NodeSamples>>::default();
    for &((id, node, period), weight) in &stacks.samples.weights {
        let samples =
            sampled.get_or_default((node, stacks.sampled(id).is_asleep)).get_or_default(id);
        samples.all += weight;
        samples.periods.push((period, weight.time));
    }
    let mut waited_below = Map::<NodeId, f64>::default();
    for (node, account) in profile.accounts.iter().filter(|it| catalog.object_at(it.0).is_some()) {
        *waited_below.get_or_default(catalog.node(*node).parent) += account.wait.as_f64();
    }
    let mut shares = Vec::new();
    for &(node, ref account) in &profile.accounts {
        let mut share = |is_asleep, time: TimeAccount| {
            let samples = sampled.remove(&(node, is_asleep)).unwrap_or_default();
            share_out(profile, node, &time, samples.into_vec(), &mut shares);
        };
        let nothing = TimeAccount::default;
        if catalog.object_at(node).is_some() {
            let all = waited_below.get(&catalog.caller(node)).copied().unwrap_or(0.0).max(1.0);
            let sync = profile.own_time(node).sync * account.wait.as_f64() / all;
            share(true, TimeAccount { sync, ..nothing() });
        } else {
            let TimeAccount { running, memory, preempted, blocked, .. } = *account;
            share(false, TimeAccount { running, memory, preempted, ..nothing() });
            let has_waits = waited_below.get(&node).is_some_and(|&waited| waited > 0.0);
            share(
                true,
                TimeAccount {
                    blocked,
                    sync: if has_waits { 0.0 } else { account.sync },
                    ..nothing()
                },
            );
        }
    }
    shares.retain(|share| share.time.all() > 0.0);
    costliest(shares, usize::MAX, |share| share.time.all())
}

fn share_out(
    profile: &Profile<'_>,
    node: NodeId,
    time: &TimeAccount,
    samples: Vec<(SampledStackId, NodeSamples)>,
    shares: &mut Vec<StackShare>,
) {
    let stalled = |(id, samples): &(SampledStackId, NodeSamples)| {
        samples.all.time * profile.stalls.share_of(profile.names.stacks.sampled(*id))
    };
    let all: f64 = samples.iter().map(|(_, samples)| samples.all.time).sum();
    let all_stalled: f64 = samples.iter().map(stalled).sum();
    // Preemption is in no sample's weight.
    let placed = (MAX_SAMPLE_STRETCH_RATIO * all / (time.all() - time.preempted)).min(1.0);
    let placed = if all > 0.0 { placed } else { 0.0 };
    let part = |share: f64| TimeAccount {
        running: time.running * share,
        memory: time.memory * share,
        sync: time.sync * share,
        blocked: time.blocked * share,
        preempted: time.preempted * share,
        ..TimeAccount::default()
    };
    for entry @ (id, NodeSamples { all: own, periods }) in &samples {
        let mut own_time = TimeAccount { samples: own.samples, ..part(placed * own.time / all) };
        if all_stalled > 0.0 {
            own_time.memory =
                (placed * time.memory * stalled(entry) / all_stalled).min(own_time.running);
        }
        let periods = periods.iter().map(|&(period, time)| (period, time / own.time)).collect_vec();
        shares.push(StackShare { stack: Some(*id), node, time: own_time, periods });
    }
    let stack = profile.names.stacks.of_site.get(&profile.catalog().node(node).site).copied();
    shares.push(StackShare { stack, node, time: part(1.0 - placed), periods: Vec::new() });
}
