//! Divides the running time into pieces, each of one stack and one use.

use pdbg_core::record::{KernelWork, StackId};
use pdbg_report::{CoreUse, ObjectKind};

use super::CapacityPeriod;
use crate::catalog::hidden_waits::{BARRIER_LOCK, is_output_stream};
use crate::catalog::mechanisms::Mechanism;
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::costliest;
use crate::fold::stacks::{SampleWeight, SampledStack};
use crate::model::ids::{CodeLocation, ObjectId, SampledStackId};
use crate::profile::Profile;
use crate::profile::stacks::roles::{Activity, StackRole};
use crate::thresholds::*;

/// The time of one stack at one location, in nanoseconds.
#[derive(Clone)]
pub struct TimePiece {
    /// `None` for time that no sample places.
    pub stack: Option<SampledStackId>,
    pub sampled: SampledStack,
    pub role: StackRole,
    pub location: CodeLocation,
    /// For running time, its use, apart from any stalls of work.
    pub usage: CoreUse,
    pub time: f64,
    /// The part of `time` that was stalled on memory, and the part that other threads caused.
    pub stalled: f64,
    pub contended: f64,
    /// Its samples, as they were taken.
    pub weight: SampleWeight,
    /// Its time by the index of the period.
    pub periods: Vec<(usize, f64)>,
}

impl TimePiece {
    /// Its time in one use.
    pub fn part(&self, usage: CoreUse) -> f64 {
        match (self.usage, usage) {
            (CoreUse::Working, CoreUse::Working) => self.time - self.stalled,
            (CoreUse::Working, CoreUse::Stalled) => self.stalled,
            (own, _) if own == usage => self.time,
            _ => 0.0,
        }
    }

    /// Whether it ran for coordination, in a mechanism that goes with this one.
    pub fn coordinates(&self, mechanism: Mechanism) -> bool {
        self.usage == CoreUse::Coordinating
            && self.role.mechanism.is_some_and(|own| own.goes_with(mechanism))
    }

    /// Whether it is in a call that does nothing but sleep.
    pub fn is_timed_sleep(&self) -> bool {
        self.sampled.call().is_some_and(|call| call.ends_with("nanosleep"))
    }

    /// How many threads worked at once while it ran, on average.
    pub fn concurrency(&self) -> f64 {
        if self.weight.wall > 0.0 { self.weight.time / self.weight.wall } else { 1.0 }
    }

    pub(super) fn unplaced(usage: CoreUse) -> Self {
        Self {
            stack: None,
            sampled: SampledStack::running(StackId::UNKNOWN),
            role: StackRole::default(),
            location: CodeLocation::Unprobed,
            usage,
            time: 0.0,
            stalled: 0.0,
            contended: 0.0,
            weight: SampleWeight::default(),
            periods: Vec::new(),
        }
    }

    /// Gives it this time in each period.
    pub(super) fn place(&mut self, periods: Vec<(usize, f64)>) {
        (self.time, self.periods) = (periods.iter().map(|period| period.1).sum(), periods);
    }
}

/// The samples that are `wanted`, by stack and location, with the times of their own weights. The
/// longest come first, since their symbols are the ones to read if there is no time for all.
pub(super) fn sampled_pieces(
    profile: &Profile<'_>,
    periods: usize,
    is_wanted: &dyn Fn(SampledStack, bool) -> bool,
) -> Vec<TimePiece> {
    let (stacks, catalog) = (&profile.names.stacks, profile.catalog());
    let mut pieces = Map::<(SampledStackId, CodeLocation), TimePiece>::default();
    for &((id, node, period), weight) in &stacks.samples.weights {
        let (sampled, location) = (stacks.sampled(id), catalog.location(node));
        if is_wanted(sampled, catalog.object_at(node).is_some()) {
            let new = || TimePiece {
                stack: Some(id),
                sampled,
                location,
                ..TimePiece::unplaced(CoreUse::Io)
            };
            let piece = pieces.get_or_insert_with((id, location), new);
            piece.weight += weight;
            piece.time += weight.time;
            piece.periods.push(((period as usize).min(periods - 1), weight.time));
        }
    }
    let pieces = pieces.into_vec().into_iter().map(|(_, piece)| piece).collect_vec();
    let (mut pieces, mut roles) =
        (costliest(pieces, usize::MAX, |piece| piece.time), Map::default());
    for piece in &mut pieces {
        piece.role =
            piece.stack.map_or(piece.role, |id| *roles.get_or_insert_with(id, || stacks.role(id)));
    }
    pieces
}

/// All the running time. It fills in that of the `periods`, by use.
pub(super) fn running_pieces(
    profile: &Profile<'_>,
    periods: &mut [CapacityPeriod],
) -> Vec<TimePiece> {
    let mut pieces = sampled_pieces(profile, periods.len(), &|sampled, _| !sampled.is_asleep);
    // Without readings of the CPU's clocks, the time is spread evenly.
    let is_read = periods.iter().any(|period| period.threads.ran > 0.0);
    let shape =
        periods.iter().map(|it| if is_read { it.threads.ran } else { it.length }).collect_vec();
    let whole = shape.iter().sum::<f64>().max(1.0);
    let spread = |time: f64| shape.iter().map(|part| time * part / whole).enumerate().collect_vec();

    let sampled: f64 = pieces.iter().map(|piece| piece.time).sum();
    let placed = profile.running().min(MAX_SAMPLE_STRETCH_RATIO * sampled);
    let mut walls = vec![0.0; periods.len()];
    for &((_, _, period), weight) in &profile.names.stacks.samples.weights {
        walls[(period as usize).min(periods.len() - 1)] += weight.wall;
    }
    fit_to_clocks(&mut pieces, &spread(placed), &walls, periods);
    pieces.iter_mut().for_each(|piece| classify(profile, piece));
    let mut add = |mut piece: TimePiece, time| {
        piece.place(spread(time));
        pieces.push(piece);
    };
    add(TimePiece::unplaced(CoreUse::Unexplained), profile.running() - placed);
    inside_waits(profile).into_iter().for_each(|(piece, time)| add(piece, time));

    for piece in pieces.iter().filter(|piece| piece.time > 0.0) {
        for &(index, time) in &piece.periods {
            let stalled = time * piece.part(CoreUse::Stalled) / piece.time;
            periods[index].uses[CoreUse::Stalled] += stalled;
            periods[index].uses[piece.usage] += time - stalled;
        }
    }
    pieces
}

/// Scales the samples of each period to the time that `ran` in it. A period without samples takes
/// after the nearest that has some. `walls` are the wall times that the samples of each stand for.
fn fit_to_clocks(
    pieces: &mut [TimePiece],
    ran: &[(usize, f64)],
    walls: &[f64],
    periods: &mut [CapacityPeriod],
) {
    let mut sampled = vec![0.0; ran.len()];
    for piece in &*pieces {
        for &(index, time) in &piece.periods {
            sampled[index] += time;
        }
    }
    let mut scales = vec![Vec::new(); ran.len()];
    for &(index, time) in ran {
        let nearest =
            (0..ran.len()).filter(|&it| sampled[it] > 0.0).min_by_key(|it| it.abs_diff(index));
        let wall_share = nearest.map_or(1.0, |nearest| {
            scales[nearest].push((index, time / sampled[nearest]));
            // Threads that only spin have no share of a tick.
            if walls[nearest] > 0.0 { walls[nearest] / sampled[nearest] } else { 1.0 }
        });
        periods[index].covered =
            (periods[index].threads.ran.max(time) * wall_share).min(periods[index].length);
    }
    for piece in pieces {
        let mut placed = Vec::new();
        for &(source, time) in &piece.periods {
            scales[source].iter().for_each(|&(index, scale)| placed.push((index, time * scale)));
        }
        piece.place(placed);
    }
}

fn classify(profile: &Profile<'_>, piece: &mut TimePiece) {
    let TimePiece { sampled, role, time, .. } = *piece;
    let is_for_thread = sampled.call() == Some("futex") || role.is_polling;
    piece.usage = match role.activity {
        Activity::Recording => CoreUse::Pdbg,
        Activity::Coordination => CoreUse::Coordinating,
        Activity::Allocation if is_for_thread => CoreUse::Allocating,
        _ if sampled.kernel.is_some() => CoreUse::Kernel,
        Activity::Allocation => CoreUse::Allocating,
        // One thread has no other to coordinate with.
        Activity::Unknown if profile.peak_threads > 1 => CoreUse::Unexplained,
        _ => CoreUse::Working,
    };
    if let (None, Some((totals, _))) =
        (sampled.kernel, profile.stalls.tables.stacks.get(&sampled.stack))
    {
        piece.stalled = time * profile.stalls.share_of(sampled);
        piece.contended = time * totals.contended / (totals.all - totals.faulted).max(1.0);
    }
    if is_for_thread && sampled.kernel != Some(KernelWork::PageFault) {
        piece.contended = time;
    }
}

/// The CPU time that went on going to sleep and on waking, by how often each place waited. No sample
/// is taken there.
fn inside_waits(profile: &Profile<'_>) -> Vec<(TimePiece, f64)> {
    let waits = profile.accounts.values().map(|account| account.totals.waits).sum::<u64>();
    let all = (profile.cpu_time() - profile.running()).min(MAX_CPU_PER_WAIT.times(waits).as_f64());
    let (stacks, catalog, mut pieces) = (&profile.names.stacks, profile.catalog(), Vec::new());
    let waited =
        profile.accounts.iter().filter(|(_, account)| account.totals.waits > 0 && all > 0.0);
    for (node, account) in
        costliest(waited.collect_vec(), MAX_COMPARED_STACKS, |it| it.1.totals.waits as f64)
    {
        let stack = stacks.of_site.get(&catalog.node(*node).site).copied();
        let role = StackRole {
            activity: Activity::Coordination,
            mechanism: catalog.object_at(*node).and_then(|object| profile.mechanism_of(object)),
            own: stack.and_then(|id| stacks.role(id).own),
            ..StackRole::default()
        };
        let piece = TimePiece {
            stack,
            role,
            location: catalog.location(*node),
            ..TimePiece::unplaced(CoreUse::Coordinating)
        };
        pieces.push((piece, all * account.totals.waits as f64 / waits as f64));
    }
    pieces
}

impl Profile<'_> {
    /// What the stack that waited at a hidden object was doing.
    pub fn role_at(&self, object: ObjectId) -> Option<StackRole> {
        let stacks = &self.names.stacks;
        Some(stacks.role(*stacks.of_site.get(&self.catalog().site_of(object)?)?))
    }

    /// The mechanism that an object belongs to.
    pub fn mechanism_of(&self, object: ObjectId) -> Option<Mechanism> {
        let catalog = self.catalog();
        let info = catalog.object(object);
        let by_stack = self.role_at(object).and_then(|role| role.mechanism);
        let by_state = catalog.runtime_state_of(object).map(|state| state.mechanism());
        let by_kind = match info.primitive {
            _ if info.kind == ObjectKind::Join => Mechanism::ThreadStart,
            "channel" => Mechanism::Channel,
            "barrier" | BARRIER_LOCK => Mechanism::Barrier,
            stream if is_output_stream(stream) => Mechanism::Printing,
            "mutex" | "rwlock" | "once" => Mechanism::Lock,
            _ => Mechanism::Wake,
        };
        Some(by_kind).max(by_stack).max(by_state)
    }
}
