//! What one sample shows of memory, before it is compared with any other.

use std::sync::Arc;

use iced_x86::{FlowControl, Mnemonic, Register, UsedMemory};

use super::decode::SampledCode;
use super::emulator::{Emulator, ValueRange};
use super::instruction::{DecodedInstruction, RegisterSet, is_read, is_write, register_number};
use crate::collections::CollectVec;
use crate::thresholds::*;

#[derive(Clone)]
pub(super) struct DecodedSample {
    /// The address of the instruction that stalled.
    pub(super) code: u64,
    pub(super) cause: StallCause,
    /// Accesses that are sure to have happened. If the stalled one is among them, it comes first.
    pub(super) accesses: Vec<KnownAccess>,
    pub(super) counter: Option<LoopCounter>,
    /// A load ahead that will overwrite its address register, so that its own samples cannot show
    /// the address.
    pub(super) upcoming_load: Option<KnownAccess>,
    /// Where the samples of the simple instructions around it land.
    pub(super) neighbours: Arc<[u64]>,
}

#[derive(Clone, Copy)]
pub(super) enum StallCause {
    Computing,
    PageFault,
    Access(MemoryAccess),
}

#[derive(Clone, Copy)]
pub(super) struct MemoryAccess {
    pub(super) address_known: AddressKnowledge,
    pub(super) pattern: AccessPattern,
    /// On each iteration of its loop: the atomic accesses, and the plain ones to its cache line.
    pub(super) per_iteration: (u32, u32),
    /// The address of its instruction, or of the first copy of that in an unrolled loop.
    pub(super) first_copy: u64,
}

/// What is known of the address of an access.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AddressKnowledge {
    /// It is the first of the sample's accesses.
    Known,
    /// It overwrote its address register. This is the address of the next access like it.
    Like(u64),
    /// It lies in a table that fits the cache.
    Small,
    /// All that is known is this register, which points to the start of its data.
    From(usize),
    Unknown,
}

/// How an access moves from one iteration of its loop to the next.
#[derive(Clone, Copy, PartialEq)]
pub enum AccessPattern {
    /// It has one address, on the stack or in a static, wherever it is in its loop.
    Fixed,
    /// It stays where it is.
    Still,
    /// It goes through each cache line in turn, with this many `loads` from each.
    Stream {
        loads: u8,
        is_first: bool,
    },
    /// It moves by less than a cache line, by an amount that its data decides.
    Creep,
    /// It moves by this many bytes.
    Stride(u64),
    /// What it loads leads to its next address.
    Chase,
    /// It is a string instruction, with this many bytes to go.
    Block(u64),
    Scattered,
}

#[derive(Clone, Copy)]
pub(super) struct KnownAccess {
    pub(super) code: u64,
    pub(super) address: u64,
    pub(super) size: u8,
    pub(super) writes: bool,
    pub(super) is_atomic: bool,
    /// The sampled register that points into the same object, if one does.
    pub(super) base: Option<u8>,
}

/// How many iterations are left of the loop that ends with the jump at `branch`.
#[derive(Clone, Copy)]
pub(super) struct LoopCounter {
    pub(super) branch: u64,
    pub(super) left: u64,
}

/// An access that the emulator has run.
struct EmulatedAccess<'a> {
    step: &'a DecodedInstruction,
    memory: &'a UsedMemory,
    address: ValueRange,
    /// Its index is known to be near zero, as on a loop's first iteration.
    is_at_start: bool,
    /// Its address depends on what the stalled instruction loaded.
    is_chased: bool,
    /// The registers that differ from the sampled ones.
    changed: RegisterSet,
}

impl EmulatedAccess<'_> {
    #[inline(never)]
    fn known(&self) -> Option<KnownAccess> {
        let base = register_number(self.memory.base()).filter(|&base| !self.changed.has(base));
        Some(KnownAccess {
            code: self.step.instruction.ip(),
            address: self.address.known()?,
            size: self.memory.memory_size().size().clamp(1, CACHE_LINE_BYTES as usize) as u8,
            writes: is_write(self.memory.access()),
            is_atomic: self.step.is_atomic(),
            base: base.map(|base| base as u8),
        })
    }

    fn is_same(&self, other: &Self) -> bool {
        self.step.instruction.ip() == other.step.instruction.ip()
    }
}

/// The address of a conditional jump, and the difference of the operands that it compared.
type ObservedBranch = (u64, Option<i64>);

/// Runs the code around a sample, and collects its accesses and branches.
struct Emulation<'a> {
    emulator: Emulator,
    loaded: RegisterSet,
    changed: RegisterSet,
    seen: Vec<EmulatedAccess<'a>>,
    branches: Vec<ObservedBranch>,
}

impl<'a> Emulation<'a> {
    fn run(&mut self, step: &'a DecodedInstruction) {
        self.seen.extend(step.accesses.iter().map(|memory| EmulatedAccess {
            step,
            memory,
            address: self.emulator.address(memory),
            is_at_start: memory.index() != Register::None
                && self.emulator.offset(memory).most < CACHE_LINE_BYTES,
            is_chased: self.loaded.meets(RegisterSet::addressing(memory)),
            changed: self.changed,
        }));
        if step.instruction.flow_control() == FlowControl::ConditionalBranch {
            self.branches.push((step.instruction.ip(), self.emulator.flags));
        }
        self.emulator.run(step);
        self.changed = self.changed.with(step.written);
        self.loaded = match step.read.meets(self.loaded) {
            true => self.loaded.with(step.written),
            false => self.loaded.without(step.written),
        };
    }

    /// Runs `steps`, and returns their accesses.
    fn run_all(&mut self, steps: &'a [DecodedInstruction]) -> Vec<EmulatedAccess<'a>> {
        self.seen.reserve(steps.iter().map(|step| step.accesses.len()).sum());
        steps.iter().for_each(|step| self.run(step));
        std::mem::take(&mut self.seen)
    }

    /// Runs the `steps` that led to a sample, as far as the sampled registers determine them.
    fn up_to(
        steps: &'a [DecodedInstruction],
        sampled: &[u64; 16],
    ) -> (Self, Vec<EmulatedAccess<'a>>) {
        let none = RegisterSet::default();
        let (emulator, seen, branches) = (Emulator::new(), Vec::new(), Vec::new());
        let mut emulation = Self { emulator, loaded: none, changed: none, seen, branches };
        for (done, step) in steps.iter().enumerate() {
            emulation.changed = steps[done..].iter().fold(none, |all, step| all.with(step.written));
            emulation.emulator.learn(sampled, emulation.changed);
            emulation.run(step);
        }
        emulation.emulator.learn(sampled, none);
        emulation.branches.clear();
        (emulation.loaded, emulation.changed) = (steps.last().map_or(none, |s| s.written), none);
        let seen = std::mem::take(&mut emulation.seen);
        (emulation, seen)
    }

    /// The counter of the branch whose operands converge over two iterations.
    fn counter(&self) -> Option<LoopCounter> {
        let (first, second) = self.branches.split_at(self.branches.len() / 2);
        let counter = |(&(branch, gap), &(_, next)): (&ObservedBranch, &ObservedBranch)| {
            let (gap, next) = (gap?.unsigned_abs(), next?.unsigned_abs());
            Some(LoopCounter { branch, left: gap.checked_div(gap.checked_sub(next)?)? })
        };
        first.iter().zip(second).filter_map(counter).max_by_key(|counter| counter.branch)
    }
}

impl DecodedSample {
    pub(super) fn read(
        sampled_code: &SampledCode,
        sampled: &[u64; 16],
        restarted: bool,
        cache_bytes: u64,
    ) -> Self {
        let (next, neighbours) = (&sampled_code.ahead[0], sampled_code.neighbours.clone());
        let is_string = next.instruction.is_string_instruction();
        if restarted || is_string {
            let seen = Emulation::up_to(&[], sampled).0.run_all(&sampled_code.ahead[..1]);
            let code = next.instruction.ip();
            let left = sampled[1].saturating_mul(next.instruction.memory_size().size() as u64);
            let block = MemoryAccess {
                address_known: AddressKnowledge::Known,
                pattern: AccessPattern::Block(left),
                per_iteration: (0, 1),
                first_copy: code,
            };
            let accesses = seen.iter().filter_map(EmulatedAccess::known).collect_vec();
            let cause = match (is_string && !has_faulted(sampled), accesses.is_empty()) {
                (true, false) => StallCause::Access(block),
                (true, true) => StallCause::Computing,
                (false, _) => StallCause::PageFault,
            };
            return Self { code, cause, accesses, counter: None, upcoming_load: None, neighbours };
        }

        let (mut emulation, mut earlier) = Emulation::up_to(&sampled_code.before, sampled);
        let code = sampled_code.before.last().unwrap_or(next).instruction.ip();
        let stalled = earlier.pop_if(|seen| seen.step.instruction.ip() == code);
        // What comes after the last access tells nothing, unless the loop is to be followed.
        let accesses = sampled_code.ahead[..sampled_code.sure]
            .iter()
            .rposition(|step| !step.accesses.is_empty());
        let needed =
            if stalled.is_some() { sampled_code.sure } else { accesses.map_or(0, |last| last + 1) };
        let mut iteration = emulation.run_all(&sampled_code.ahead[..needed]);
        let sure = iteration.len();
        // The loop is followed round only for an access that stalled.
        let follows = stalled.is_some() && sampled_code.is_loop;
        iteration.extend(emulation.run_all(if stalled.is_some() {
            &sampled_code.ahead[sampled_code.sure..]
        } else {
            &[]
        }));
        let second = emulation.run_all(if follows { &sampled_code.ahead } else { &[] });
        let counter = emulation.counter().filter(|_| follows);

        let mut accesses: Vec<KnownAccess> =
            stalled.iter().filter_map(EmulatedAccess::known).collect_vec();
        let others = iteration[..sure].iter().chain(earlier.iter().rev());
        for access in others
            .filter(|seen| seen.memory.base() != Register::RSP)
            .filter_map(EmulatedAccess::known)
        {
            let is_new = |known: &KnownAccess| {
                (known.address, known.writes) != (access.address, access.writes)
            };
            if accesses.len() < MAX_SAMPLE_ACCESSES && accesses.iter().all(is_new) {
                accesses.push(access);
            }
        }
        let access = stalled.filter(|_| !polls(sampled_code, counter, &iteration)).map(|stalled| {
            let line = |seen: &EmulatedAccess<'_>| Some(seen.address.known()? / CACHE_LINE_BYTES);
            let count = |is: &dyn Fn(&EmulatedAccess<'_>) -> bool| {
                iteration.iter().filter(|seen| is(seen)).count() as u32
            };
            MemoryAccess {
                address_known: address_known(&stalled, &iteration, cache_bytes),
                pattern: pattern(&stalled, &iteration, &second, counter),
                per_iteration: (
                    count(&|seen| seen.step.is_atomic()),
                    count(&|seen| !seen.step.is_atomic() && line(seen) == line(&stalled)),
                ),
                first_copy: sampled_code.first_copy.unwrap_or(code),
            }
        });
        let cause = access.map_or(StallCause::Computing, StallCause::Access);
        let hides = |seen: &&EmulatedAccess<'_>| {
            seen.step.written.meets(RegisterSet::addressing(seen.memory))
        };
        let upcoming_load = iteration.iter().filter(hides).find_map(EmulatedAccess::known);
        Self { code, cause, accesses, counter, upcoming_load, neighbours }
    }

    /// The access that stalled, where its address is known.
    pub(super) fn stalled_access(&self) -> Option<(&MemoryAccess, &KnownAccess)> {
        match &self.cause {
            StallCause::Access(access) if access.address_known == AddressKnowledge::Known => {
                Some((access, self.accesses.first()?))
            }
            _ => None,
        }
    }
}

/// Whether the loop polls for a value. It is then as slow as what it waits for, whatever the cache
/// holds.
fn polls(
    sampled_code: &SampledCode,
    counter: Option<LoopCounter>,
    iteration: &[EmulatedAccess<'_>],
) -> bool {
    let steps = || sampled_code.ahead.iter();
    let only_looks = |seen: &EmulatedAccess<'_>| {
        let moves = steps().any(|step| step.written.meets(RegisterSet::addressing(seen.memory)));
        !moves && !is_write(seen.memory.access())
    };
    let pauses = steps().any(|step| step.instruction.mnemonic() == Mnemonic::Pause);
    let is_idle = counter.is_none() && iteration.iter().all(only_looks);
    sampled_code.is_loop
        && sampled_code.ahead.len() <= MAX_POLLING_LOOP_INSTRUCTIONS
        && (pauses || is_idle)
}

/// Whether a string instruction that must go on was stopped by a page fault, and not by the tick. Then
/// it is at the start of a page, or has not begun: libc keeps its count or its target in RDX.
fn has_faulted(registers: &[u64; 16]) -> bool {
    let [_, left, kept, _, _, _, _, target, ..] = *registers;
    target.is_multiple_of(PAGE_BYTES) || kept == left || kept == target
}

fn address_known(
    stalled: &EmulatedAccess<'_>,
    iteration: &[EmulatedAccess<'_>],
    cache_bytes: u64,
) -> AddressKnowledge {
    let like = || {
        iteration
            .iter()
            .filter(|seen| is_alike(stalled, seen))
            .find_map(|seen| seen.address.known())
    };
    let is_small = |seen: &EmulatedAccess<'_>| seen.address.most - seen.address.least < cache_bytes;
    let base = register_number(stalled.memory.base()).filter(|&base| !stalled.changed.has(base));
    if stalled.address.known().is_some() {
        AddressKnowledge::Known
    } else if let Some(address) = like() {
        AddressKnowledge::Like(address)
    } else if is_small(stalled)
        || iteration.iter().any(|seen| seen.is_same(stalled) && is_small(seen))
    {
        AddressKnowledge::Small
    } else {
        base.map_or(AddressKnowledge::Unknown, AddressKnowledge::From)
    }
}

/// Whether `later` is the same access again, or the next step of a pointer chase.
fn is_alike(stalled: &EmulatedAccess<'_>, later: &EmulatedAccess<'_>) -> bool {
    let shape = |memory: &UsedMemory| (memory.scale(), memory.memory_size(), memory.displacement());
    let is_pointer = stalled.memory.memory_size().size() == size_of::<u64>()
        && stalled.step.instruction.op0_register() == later.memory.base();
    later.is_same(stalled)
        || (later.is_chased && (is_pointer || shape(later.memory) == shape(stalled.memory)))
}

fn pattern(
    stalled: &EmulatedAccess<'_>,
    iteration: &[EmulatedAccess<'_>],
    second: &[EmulatedAccess<'_>],
    counter: Option<LoopCounter>,
) -> AccessPattern {
    let (base, index) = (stalled.memory.base(), stalled.memory.index());
    if matches!(base, Register::None | Register::RSP) && index == Register::None {
        return AccessPattern::Fixed;
    }
    if iteration.iter().any(|seen| seen.is_chased && is_alike(stalled, seen)) {
        return AccessPattern::Chase;
    }
    let again = |iteration: &[EmulatedAccess<'_>]| {
        iteration.iter().find(|seen| seen.is_same(stalled))?.address.known()
    };
    let (Some(now), Some(next), Some(after)) =
        (stalled.address.known(), again(iteration), again(second))
    else {
        let is_near = |now: u64, next: ValueRange| {
            [next.least, next.most].iter().all(|end| end.abs_diff(now) <= CACHE_LINE_BYTES)
        };
        let next = iteration.iter().find(|seen| seen.is_same(stalled)).map(|seen| seen.address);
        let creeps =
            stalled.address.known().zip(next).is_some_and(|(now, next)| is_near(now, next));
        return if creeps { AccessPattern::Creep } else { AccessPattern::Scattered };
    };
    let stride = next.wrapping_sub(now);
    let distance = stride.cast_signed().unsigned_abs();
    if after.wrapping_sub(next) != stride {
        return AccessPattern::Scattered;
    } else if distance == 0 {
        return AccessPattern::Still;
    }

    // The loads that lead up to the next one are those that led up to this one, a stride further on.
    let mut near = Vec::new();
    for seen in iteration.iter().filter(|seen| is_read(seen.memory.access())) {
        if let Some(load) = seen.known()
            && load.address.abs_diff(next) < distance.max(CACHE_LINE_BYTES)
        {
            near.push(load);
        }
    }
    let code = stalled.step.instruction.ip();
    let Some(own) = near.iter().find(|load| load.code == code) else {
        return AccessPattern::Stride(distance);
    };
    let loads = near.len() as u64 * CACHE_LINE_BYTES / distance;
    let is_long =
        counter.is_some_and(|counter| counter.left.saturating_mul(distance) >= MIN_STREAM_BYTES);
    if loads < 2 || !is_long || stalled.is_at_start || stalled.step.is_atomic() {
        return AccessPattern::Stride(distance);
    }
    let lines = |address: u64, size: u8| {
        (address / CACHE_LINE_BYTES, address.wrapping_add(u64::from(size) - 1) / CACHE_LINE_BYTES)
    };
    let was_loaded = |line: u64| {
        near.iter().any(|load| {
            // One iteration back from the next, the stalled load is the sampled one itself.
            (if load.code == code { 2 } else { 1 }..3).any(|back: u64| {
                let (first, last) =
                    lines(load.address.wrapping_sub(stride.wrapping_mul(back)), load.size);
                first == line || last == line
            })
        })
    };
    let (first, last) = lines(now, own.size);
    let is_first = !was_loaded(first) || !was_loaded(last);
    AccessPattern::Stream { loads: loads.min(CACHE_LINE_BYTES) as u8, is_first }
}
