//! Estimates the share of running time that is stalled on memory, from timer samples alone.
//!
//! An interrupt lands just after the instruction that held the processor up. If that one accesses
//! memory, and its addresses spread over more than a core's own cache, the sample is a stall.

mod decode;

use std::sync::Arc;

use pdbg_core::record::{Code, NodeId, Sample};
use rustc_hash::FxHashMap;

use self::decode::{Access, Landing};
use super::ledger::Account;

/// About what a core's own cache holds, in bytes.
const PRIVATE_CACHE: u64 = 1 << 20;
/// An instruction is judged by so many of its latest addresses.
const ADDRESSES: usize = 24;
/// With fewer, judgement waits for as long as the thread lives.
const ENOUGH_ADDRESSES: usize = 8;
/// A load that hits the cache draws up to so many times the samples of a simple instruction.
const HIT_COST: f64 = 14.0;
/// So many pairs of node and sampled address are told apart.
const SPOTS: usize = 65_536;
/// A thread holds back so many samples at the most.
const HELD_BACK: usize = 256;

/// Where samples fell: in which node, and before which instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SpotKey {
    node: NodeId,
    address: u64,
}

#[derive(Clone, Default)]
struct Spot {
    samples: u64,
    /// The latest addresses that its instruction accessed.
    addresses: Vec<u64>,
}

#[derive(Clone, Default)]
pub(super) struct Stalls {
    /// `None` where the code could not be read or decoded.
    landings: FxHashMap<u64, Option<Arc<Landing>>>,
    spots: FxHashMap<SpotKey, Spot>,
    /// The first address to be sampled in each sixteen bytes of code.
    neighbourhoods: FxHashMap<u64, u64>,
    pub(super) samples: u64,
    pub(super) undecoded: u64,
    /// The nanoseconds that samples in spin loops stand for.
    pub(super) spinning: f64,
}

/// One thread's samples.
#[derive(Clone, Default)]
pub(super) struct ThreadStalls {
    nodes: FxHashMap<NodeId, Tally>,
    /// Samples after an access, which are judged once a few more have shown its spread.
    held_back: Vec<(SpotKey, f64)>,
    judged_up_to: usize,
}

/// The nanoseconds that a node's samples stand for.
#[derive(Clone, Default)]
struct Tally {
    samples: u64,
    all: f64,
    stalled: f64,
    faulted: f64,
}

impl Stalls {
    pub(super) fn define(&mut self, code: &Code) {
        self.neighbourhoods.entry(code.address / 16).or_insert(code.address);
        self.landings.insert(code.address, Landing::decode(code).map(Arc::new));
    }

    /// An address that stands for those around it. Functions begin at multiples of sixteen.
    pub(super) fn neighbourhood(&self, address: u64) -> u64 {
        self.neighbourhoods.get(&(address / 16)).copied().unwrap_or(address)
    }

    /// A copy with the code, and none of the samples.
    pub(super) fn definitions(&self) -> Self {
        Self {
            landings: self.landings.clone(),
            neighbourhoods: self.neighbourhoods.clone(),
            ..Self::default()
        }
    }

    pub(super) fn sample(&mut self, sample: &Sample<NodeId>, thread: &mut ThreadStalls) {
        self.samples += 1;
        let (key, weight) =
            (SpotKey { node: sample.node, address: sample.address }, sample.weight.as_f64());
        let has_room = self.spots.len() < SPOTS || self.spots.contains_key(&key);
        let Some(Some(landing)) = self.landings.get(&sample.address).filter(|_| has_room) else {
            self.undecoded += 1;
            return;
        };
        self.spinning += if landing.spins { weight } else { 0.0 };
        let tally = thread.nodes.entry(sample.node).or_default();
        tally.samples += 1;
        tally.all += weight;
        if sample.restarted && !landing.is_string {
            tally.faulted += weight;
            return;
        }
        let spot = self.spots.entry(key).or_default();
        spot.samples += 1;
        if let Some(access) = &landing.access {
            if spot.addresses.len() == ADDRESSES {
                spot.addresses.remove(0);
            }
            spot.addresses.push(access.address(&sample.registers));
            thread.held_back.push((key, weight));
        }
        if thread.held_back.len() >= thread.judged_up_to + ADDRESSES / 2 {
            let last_chance = thread.held_back.len() >= HELD_BACK;
            self.judge(thread, last_chance);
        }
    }

    /// Judges all that a thread has held back, since it is ending.
    pub(super) fn settle(&self, thread: &mut ThreadStalls) {
        self.judge(thread, true);
    }

    fn judge(&self, thread: &mut ThreadStalls, all: bool) {
        thread.held_back.retain(|&(key, weight)| {
            let (Some(spot), Some(Some(landing))) =
                (self.spots.get(&key), self.landings.get(&key.address))
            else {
                return false;
            };
            let ready = all || spot.addresses.len() >= ENOUGH_ADDRESSES;
            if let Some(access) = landing.access.as_ref().filter(|_| ready) {
                thread.nodes.entry(key.node).or_default().stalled +=
                    weight * self.stalled_share(key, spot, access);
            }
            !ready
        });
        thread.judged_up_to = thread.held_back.len();
    }

    fn stalled_share(&self, key: SpotKey, spot: &Spot, access: &Access) -> f64 {
        let Some(lost) = &access.lost_address else {
            return if is_spread(&spot.addresses) { 1.0 } else { 0.0 };
        };
        // What a pointer chase has loaded is where it goes next, which is as good as where it was.
        if lost.chases && !is_spread(&spot.addresses) {
            return 0.0;
        }
        // Otherwise only the samples beyond those of a hit count.
        let near = lost
            .neighbours
            .iter()
            .filter_map(|&address| self.spots.get(&SpotKey { address, ..key }));
        let usual = (1 + near.map(|spot| spot.samples).sum::<u64>()) as f64
            / lost.neighbours.len().max(4) as f64;
        (1.0 - HIT_COST * usual / spot.samples as f64).max(0.0)
    }
}

/// Whether these are drawn from more memory than the cache holds. The median gap between them is
/// not misled by a few small arrays that lie far apart.
fn is_spread(addresses: &[u64]) -> bool {
    let mut sorted = addresses.to_vec();
    sorted.sort_unstable();
    let mut gaps: Vec<u64> = sorted.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_unstable();
    let Some(&median) = gaps.get(gaps.len().saturating_sub(1) / 2) else { return false };
    let range = sorted[sorted.len() - 1] - sorted[0];
    // Among random points the median gap is 0.69 of the mean.
    range > PRIVATE_CACHE && median as f64 / 0.69 * sorted.len() as f64 > PRIVATE_CACHE as f64
}

impl ThreadStalls {
    /// Gives each node's running time the share of stalls that its samples have.
    pub(super) fn charge(&self, accounts: &mut FxHashMap<NodeId, Account>) {
        for (&node, tally) in self.nodes.iter().filter(|(_, tally)| tally.all > 0.0) {
            let account = accounts.entry(node).or_default();
            account.samples = tally.samples;
            account.page_faults = account.running * tally.faulted / tally.all;
            account.memory = account.running * (tally.stalled + tally.faulted) / tally.all;
        }
    }
}
