//! Sums the sampled call stacks, by node and by period.

use std::ops::AddAssign;

use pdbg_core::Nanos;
use pdbg_core::record::{FileKind, KernelWork, NodeId, StackId, ThreadId};

use super::actors::worker_slots::WorkerSlot;
use super::spins::SpinKind;
use crate::collections::map::Map;
use crate::model::ids::SampledStackId;
use crate::thresholds::*;

/// A stack, and what its thread did at the end of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SampledStack {
    pub stack: StackId,
    pub kernel: Option<KernelWork>,
    pub is_asleep: bool,
    pub is_in_recorder: bool,
    /// It was in a loop that only waits for memory to change.
    pub spin: Option<SpinKind>,
    /// For a sleep, its thread does next to nothing between sleeps. For a running thread, that has
    /// just slept.
    pub is_dozing: bool,
    pub transfer: Transfer,
}

/// What is known of a system call that reads or writes.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Transfer {
    /// The descriptor of a standard stream.
    pub stream: Option<u8>,
    /// Known only for a thread that slept in it.
    pub file: Option<FileKind>,
    /// It moved far less than a buffer holds. Known only for a call that has returned.
    pub is_small: bool,
    /// It returned at once, as it would have had to wait.
    pub would_block: bool,
}

impl SampledStack {
    /// A stack that runs its own code.
    pub fn running(stack: StackId) -> Self {
        let transfer = Transfer::default();
        Self {
            stack,
            kernel: None,
            is_asleep: false,
            is_in_recorder: false,
            spin: None,
            is_dozing: false,
            transfer,
        }
    }

    /// The name of its system call, if that is known.
    pub fn call(&self) -> Option<&'static str> {
        if let Some(KernelWork::SystemCall(name)) = self.kernel { name } else { None }
    }
}

/// Some samples, and the nanoseconds that they stand for.
#[derive(Clone, Copy, Default)]
pub struct SampleWeight {
    pub time: f64,
    pub samples: u64,
    /// The wall time that they stand for, where the threads that worked at one tick share that.
    pub wall: f64,
    /// The part of `time` in which no other thread worked.
    pub alone: f64,
    /// The sleeps that were seen for the first time.
    pub wakes: u64,
}

impl AddAssign for SampleWeight {
    fn add_assign(&mut self, other: Self) {
        self.time += other.time;
        self.samples += other.samples;
        self.wall += other.wall;
        self.alone += other.alone;
        self.wakes += other.wakes;
    }
}

type WeightKey = (SampledStackId, NodeId, PeriodIndex);

/// The number of one of the run's equal periods.
pub type PeriodIndex = u32;

#[derive(Clone, Default)]
pub struct StackSamples {
    ids: Map<SampledStack, SampledStackId>,
    /// By id.
    pub stacks: Vec<SampledStack>,
    /// By id, a bit for each worker slot that was seen there. Slots beyond the bits share them.
    pub workers: Vec<u64>,
    pub weights: Map<WeightKey, SampleWeight>,
    /// When the latest tick began, and the threads that it has found at work.
    tick: (Nanos, Vec<(ThreadId, WeightKey, f64)>),
    /// The thread that the tick before found, if it found just one at work.
    only_worker: Option<ThreadId>,
    origin: Option<Nanos>,
    doublings: u32,
}

impl StackSamples {
    /// The first call fixes when the first period begins.
    pub fn begin(&mut self, at: Nanos) {
        self.origin.get_or_insert(at);
    }

    pub fn period_length(&self) -> Nanos {
        Nanos(FIRST_STACK_PERIOD_NS << self.doublings)
    }

    pub fn id(&mut self, stack: SampledStack) -> SampledStackId {
        *self.ids.get_or_insert_with(stack, || {
            self.stacks.push(stack);
            self.workers.push(0);
            SampledStackId(self.stacks.len() as u32 - 1)
        })
    }

    /// Adds a sample of a thread that is asleep, and has woken since the last if `has_woken`.
    pub fn add_asleep(
        &mut self,
        stack: SampledStack,
        node: NodeId,
        at: Nanos,
        time: f64,
        has_woken: bool,
    ) -> SampledStackId {
        self.add(
            stack,
            node,
            at,
            SampleWeight { time, wakes: has_woken.into(), ..SampleWeight::default() },
        )
        .0
    }

    /// Adds a sample of a running `thread`. The kernel samples all such threads at one tick.
    pub fn add_running(
        &mut self,
        (thread, slot): (ThreadId, WorkerSlot),
        stack: SampledStack,
        node: NodeId,
        at: Nanos,
        time: f64,
        machine: Machine,
    ) -> SampledStackId {
        let is_again = self.tick.1.iter().rev().take(MAX_SCANNED_THREADS).any(|it| it.0 == thread);
        if at - self.tick.0 >= machine.same_tick() || is_again {
            self.close_tick();
            self.tick.0 = at;
        }
        let (id, key) = self.add(stack, node, at, SampleWeight { time, ..SampleWeight::default() });
        self.workers[id.0 as usize] |= 1 << (slot.0 % u64::BITS as usize);
        if stack.spin.is_none() {
            self.tick.1.push((thread, key, time));
        }
        id
    }

    /// Shares the latest tick out among the threads that worked at it.
    fn close_tick(&mut self) {
        let threads = self.tick.1.len();
        // Of many threads only some have samples, which stand for the others too.
        let times = || self.tick.1.iter().map(|sample| sample.2);
        let usual =
            times().take(MIN_FULLY_SAMPLED).sum::<f64>() / threads.min(MIN_FULLY_SAMPLED) as f64;
        let running = times().sum::<f64>() / usual;
        // Threads that work in brief turns are each alone at some tick, but seldom at two in a row.
        let only = self.tick.1.first().map(|sample| sample.0).filter(|_| threads == 1);
        let is_alone = std::mem::replace(&mut self.only_worker, only) == only && only.is_some();
        for (_, key, time) in self.tick.1.drain(..) {
            let weight = self.weights.get_or_default(key);
            weight.wall += time / running;
            weight.alone += if is_alone { time } else { 0.0 };
        }
    }

    /// When there is no more room, the periods get longer first, and only once there is one do new
    /// stacks count as unknown.
    fn add(
        &mut self,
        stack: SampledStack,
        node: NodeId,
        at: Nanos,
        weight: SampleWeight,
    ) -> (SampledStackId, WeightKey) {
        let mut period = (at - self.origin.unwrap_or(at)).0 / self.period_length().0;
        while period >= STACK_PERIODS || (period > 0 && self.weights.len() >= MAX_STACK_WEIGHTS) {
            self.double_periods();
            period /= 2;
        }
        let (id, period) = (self.id(stack), period as PeriodIndex);
        let fits = self.weights.len() < MAX_STACK_WEIGHTS
            || self.weights.contains_key(&(id, node, period));
        let kept =
            if fits { id } else { self.id(SampledStack { stack: StackId::UNKNOWN, ..stack }) };
        *self.weights.get_or_default((kept, node, period)) += SampleWeight { samples: 1, ..weight };
        (id, (kept, node, period))
    }

    fn double_periods(&mut self) {
        for ((id, node, period), weight) in std::mem::take(&mut self.weights).into_vec() {
            *self.weights.get_or_default((id, node, period / 2)) += weight;
        }
        self.tick.1.iter_mut().for_each(|(_, key, _)| key.2 /= 2);
        self.doublings += 1;
    }

    /// Makes the periods cover a run of this `length`, which has ended.
    pub fn finish(&mut self, length: Nanos) {
        self.close_tick();
        while self.period_length().times(STACK_PERIODS) < length {
            self.double_periods();
        }
    }
}
