//! Finds the instruction that stalled at a sample, and the code just before and after it.

use std::sync::Arc;

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    UsedMemory,
};
use pdbg_core::record::CodeSnippet;

use super::instruction::{DecodedInstruction, RegisterSet};
use crate::collections::CollectVec;
use crate::thresholds::*;

/// x86's longest instruction. So one of this many consecutive bytes begins an instruction.
const MAX_INSTRUCTION_BYTES: usize = 15;

/// The code around an address that samples land on.
pub(super) struct SampledCode {
    /// What is sure to have run just before. The last of these is the one that stalled.
    pub(super) before: Vec<DecodedInstruction>,
    /// What may run next: the shortest way around the loop, or where there is none, straight on.
    pub(super) ahead: Vec<DecodedInstruction>,
    /// How many of those are sure to run.
    pub(super) sure: usize,
    pub(super) is_loop: bool,
    /// The address of the loop's first instruction that makes the same access as the stalled one.
    pub(super) first_copy: Option<u64>,
    /// Where the samples of the simple instructions among them land.
    pub(super) neighbours: Arc<[u64]>,
}

impl SampledCode {
    pub(super) fn decode(code: &CodeSnippet, address: u64) -> Option<Self> {
        let (listing, at) =
            (0..=MAX_INSTRUCTION_BYTES).find_map(|skip| Disassembly::new(code, skip, address))?;
        let mut info = InstructionInfoFactory::new();
        let mut step = |index: usize| DecodedInstruction::new(listing.code[index], &mut info);

        let suspects = listing.predecessors(at);
        let accesses = suspects.iter().find(|&&suspect| !step(suspect).accesses.is_empty());
        let run = accesses.or(suspects.first()).map_or(0..0, |&last| listing.run_up_to(last));
        let before: Vec<DecodedInstruction> = run.map(&mut step).collect_vec();

        let (way, sure, is_loop) = listing.way_on(at);
        let ahead: Vec<DecodedInstruction> = way.into_iter().map(step).collect_vec();
        let around = ahead.iter().chain(if is_loop { &[][..] } else { &before });
        let simple = around.filter(|step| {
            step.accesses.is_empty() && step.instruction.flow_control() == FlowControl::Next
        });
        let neighbours = simple.map(|step| step.instruction.next_ip()).collect();
        let stalled = before.last().filter(|_| is_loop);
        let first_copy = stalled.and_then(|stalled| first_copy(stalled, &ahead));
        Some(Self { before, ahead, sure, is_loop, first_copy, neighbours })
    }

    /// Whether its samples follow the `pause` of a loop that spins.
    pub(super) fn spins(&self) -> bool {
        self.before.last().is_some_and(|step| step.instruction.mnemonic() == Mnemonic::Pause)
    }

    /// Whether it is in a loop that does nothing but look at one place in memory.
    pub(super) fn only_looks(&self) -> bool {
        use Mnemonic::{And, Cmp, Mov, Movzx, Nop, Pause, Test};
        let steps = || self.ahead.iter();
        let is_idle = |step: &DecodedInstruction| {
            let stays = |memory: &UsedMemory| {
                memory.access() == OpAccess::Read
                    && !steps().any(|step| step.written.meets(RegisterSet::addressing(memory)))
            };
            let is_jump =
                step.instruction.is_jcc_short_or_near() || step.instruction.is_jmp_short_or_near();
            (is_jump
                || matches!(
                    step.instruction.mnemonic(),
                    And | Cmp | Mov | Movzx | Nop | Pause | Test
                ))
                && step.accesses.iter().all(stays)
        };
        self.is_loop && steps().all(is_idle) && steps().any(|step| !step.accesses.is_empty())
    }
}

/// The address of the first instruction of a loop's `body` that does to the same object what `stalled`
/// does. Unrolling makes such copies, which differ in their index.
fn first_copy(stalled: &DecodedInstruction, body: &[DecodedInstruction]) -> Option<u64> {
    let shape = |step: &DecodedInstruction| {
        let memory = step.accesses.first()?;
        Some((step.instruction.code(), memory.base(), memory.scale(), memory.displacement()))
    };
    let own @ (_, base, ..) = shape(stalled)?;
    let moves = body.iter().any(|step| step.written.meets(RegisterSet::of([base])));
    let copies = body.iter().filter(|step| !moves && shape(step) == Some(own));
    copies.map(|step| step.instruction.ip()).min()
}

struct Disassembly {
    code: Vec<Instruction>,
    /// Where each instruction jumps to, if that is in the listing.
    targets: Vec<Option<usize>>,
}

impl Disassembly {
    /// Decodes from `skip` bytes in, and finds `address`. From a false start, decoding falls in
    /// step within a few instructions, so a listing that reaches the address is right well before
    /// it.
    fn new(code: &CodeSnippet, skip: usize, address: u64) -> Option<(Self, usize)> {
        let (bytes, start) = (code.bytes.get(skip..)?, code.start.checked_add(skip as u64)?);
        let decoder = Decoder::with_ip(64, bytes, start, DecoderOptions::NONE);
        let code: Vec<Instruction> = decoder.into_iter().collect_vec();
        let index_of = |address| code.binary_search_by_key(&address, Instruction::ip).ok();
        let at = index_of(address).filter(|&at| !code[at].is_invalid())?;
        let target = |jump: &Instruction| {
            let jumps = matches!(
                jump.flow_control(),
                FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch
            );
            jumps.then(|| index_of(jump.near_branch_target()))?
        };
        let targets = code.iter().map(target).collect_vec();
        Some((Self { code, targets }, at))
    }

    fn is_branch(&self, index: usize) -> bool {
        self.code[index].flow_control() == FlowControl::ConditionalBranch
    }

    /// Whether the next instruction can run straight after this one.
    #[inline(never)]
    fn falls_through(&self, index: usize) -> bool {
        self.is_branch(index) || self.code[index].flow_control() == FlowControl::Next
    }

    /// The instructions that may have run just before the one `at`, the likeliest first.
    fn predecessors(&self, at: usize) -> Vec<usize> {
        let jumps = (0..self.code.len()).filter(|&index| self.targets[index] == Some(at));
        let (back_edges, forward): (Vec<_>, Vec<_>) = jumps.partition(|&index| index >= at);
        let before = (0..at)
            .rev()
            .find(|&index| self.code[index].mnemonic() != Mnemonic::Nop)
            .filter(|&index| self.falls_through(index));
        // A loop's head is reached once from above, and many times from below.
        let ways = if back_edges.is_empty() {
            before.into_iter().chain(forward).collect_vec()
        } else {
            back_edges
        };
        // A comparison and its jump are one operation to the processor.
        let fused = |index: usize| {
            let compares = index > 0
                && matches!(self.code[index - 1].mnemonic(), Mnemonic::Cmp | Mnemonic::Test);
            index - usize::from(compares && self.is_branch(index))
        };
        ways.into_iter().map(fused).collect_vec()
    }

    /// The instructions that end with `last`, back to where another way could have come in.
    fn run_up_to(&self, last: usize) -> std::ops::Range<usize> {
        let is_start = |&index: &usize| {
            index == 0 || !self.falls_through(index - 1) || self.targets.contains(&Some(index))
        };
        let farthest = last.saturating_sub(MAX_NEARBY_INSTRUCTIONS);
        (farthest..=last).rev().find(is_start).unwrap_or(farthest)..last + 1
    }

    fn successors(&self, index: usize) -> [Option<usize>; 2] {
        let returns = matches!(
            self.code[index].flow_control(),
            FlowControl::Call | FlowControl::IndirectCall
        );
        let goes_on = (returns || self.falls_through(index)) && index + 1 < self.code.len();
        [goes_on.then_some(index + 1), self.targets[index]]
    }

    /// The successor with the least of `distances`, after that distance.
    #[inline(never)]
    fn nearest_successor(
        &self,
        index: usize,
        distances: &[Option<usize>],
    ) -> Option<(usize, usize)> {
        let way = |next: Option<usize>| Some((distances[next?]?, next?));
        let [onward, target] = self.successors(index);
        way(onward).zip(way(target)).map(|(a, b)| a.min(b)).or(way(onward)).or(way(target))
    }

    /// How many instructions lie between each one and `goal`, where it can be reached.
    fn distances(&self, goal: usize) -> Vec<Option<usize>> {
        let mut distances = vec![None; self.code.len()];
        distances[goal] = Some(0);
        // Each pass carries the distances across one more backward jump. Loops seldom nest deeper.
        for _ in 0..3 {
            for index in (0..self.code.len()).rev().filter(|&index| index != goal) {
                distances[index] =
                    self.nearest_successor(index, &distances).map(|(distance, _)| distance + 1);
            }
        }
        distances
    }

    /// The instructions from `start` on, how many are sure to run, and whether they lead back.
    fn way_on(&self, start: usize) -> (Vec<usize>, usize, bool) {
        let distances = self.distances(start);
        let back = |index| self.nearest_successor(index, &distances);
        let is_loop = back(start).is_some_and(|(distance, _)| distance < MAX_LOOP_INSTRUCTIONS);
        let most = if is_loop { MAX_LOOP_INSTRUCTIONS } else { MAX_NEARBY_INSTRUCTIONS };
        let (mut way, mut next) = (Vec::new(), Some(start));
        while let Some(index) = next.filter(|_| way.len() < most) {
            way.push(index);
            let [onward, target] = self.successors(index);
            next = if is_loop { back(index).map(|way| way.1) } else { onward.or(target) }
                .filter(|&next| next != start);
        }
        // A branch that leaves the loop for good, as a bounds check does, is hardly ever taken.
        let leads_back = |next: &Option<usize>| next.is_some_and(|next| distances[next].is_some());
        let forks = |&index: &usize| {
            self.is_branch(index) && (!is_loop || self.successors(index).iter().all(leads_back))
        };
        let sure = way.iter().position(forks).unwrap_or(way.len());
        (way, sure, is_loop)
    }
}
