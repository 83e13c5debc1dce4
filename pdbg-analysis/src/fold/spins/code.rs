//! Tells a loop that spins, and what for, from its machine code.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic, OpKind};
use pdbg_core::a64::{self, Instruction};
use pdbg_core::record::{CodeSnippet, InstructionSet};

use crate::thresholds::*;

const X86_PAUSE: [u8; 2] = [0xF3, 0x90];
/// `mov eax, 24` and `syscall`.
pub(super) const X86_YIELD: [u8; 7] = [0xB8, 24, 0, 0, 0, 0x0F, 0x05];
/// `mov x8, #124` and `svc #0`.
const A64_YIELD: [u8; 8] = [0x88, 0x0F, 0x80, 0xD2, 1, 0, 0, 0xD4];

/// What a loop spins for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SpinKind {
    /// It goes on to an atomic exchange, as it would to take a lock.
    Lock,
    /// It only reads, or yields its core.
    Other,
}

/// One instruction, as far as the shape of a loop goes.
#[derive(Clone, Copy)]
struct Step {
    address: u64,
    is_exchange: bool,
    /// The instructions that can run after it, with no call between.
    next: [Option<u64>; 2],
}

/// The places in some code where a sample is one of spinning. Bytes that only look like a pause do no
/// harm, since no sample lands in the middle of an instruction.
pub fn spins_in(code: &CodeSnippet, set: InstructionSet) -> Vec<(u64, SpinKind)> {
    let step = |address| match set {
        InstructionSet::X86_64 => x86_step(code, address),
        _ => a64_step(code, address),
    };
    let (block, mut found) = (code.address - code.address % CodeSnippet::BLOCK, Vec::new());
    for address in block..block + CodeSnippet::BLOCK {
        let Some((before, after)) = split_at(code, address) else { continue };
        let (has_paused, has_yielded) = match set {
            InstructionSet::X86_64 => (before.ends_with(&X86_PAUSE), before.ends_with(&X86_YIELD)),
            _ if address % a64::LEN != 0 => continue,
            // The same instruction comes before each reading of the clock.
            _ if a64_first(after, address) == Some(Instruction::ReadSystemRegister) => continue,
            _ => (
                a64::decode(before, 0).next_back() == Some(Instruction::Pause),
                before.ends_with(&A64_YIELD),
            ),
        };
        if !has_paused {
            found.extend(has_yielded.then_some((address, SpinKind::Other)));
            continue;
        }
        // On failing, the exchange leads back to the pause.
        let is_retried = |exchange: &Step| {
            let after = exchange.next[0].filter(|_| exchange.is_exchange);
            after
                .is_some_and(|after| reachable(&step, after).iter().any(|it| it.address == address))
        };
        let ahead = reachable(&step, address);
        let kind = if ahead.iter().any(is_retried) { SpinKind::Lock } else { SpinKind::Other };
        found.push((address, kind));
        // The pause of aarch64 is brief, so the rest of its loop has many of the samples.
        if set == InstructionSet::A64 {
            // The steps come nearest first, so this goes back along the shortest way round.
            let before =
                |next| Some(ahead.iter().find(|it| it.next.contains(&Some(next)))?.address);
            let round = std::iter::successors(before(address), |&next| before(next));
            found.extend(round.take_while(|&it| it != address).map(|it| (it, kind)));
        }
    }
    found
}

/// The code before an address, and that from there on.
fn split_at(code: &CodeSnippet, address: u64) -> Option<(&[u8], &[u8])> {
    code.bytes.split_at_checked(usize::try_from(address.checked_sub(code.start)?).ok()?)
}

/// The first instructions that can run from `start` on, the nearest first.
fn reachable(step: &dyn Fn(u64) -> Option<Step>, start: u64) -> Vec<Step> {
    let (mut found, mut next, mut visited) = (Vec::<Step>::new(), vec![start], 0);
    while let Some(&address) =
        next.get(visited).filter(|_| found.len() < MAX_SPIN_LOOP_INSTRUCTIONS)
    {
        visited += 1;
        if found.iter().all(|known| known.address != address)
            && let Some(step) = step(address)
        {
            next.extend(step.next.into_iter().flatten());
            found.push(step);
        }
    }
    found
}

fn x86_step(code: &CodeSnippet, address: u64) -> Option<Step> {
    let bytes = split_at(code, address)?.1;
    let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
    let is_exchange = match instruction.mnemonic() {
        Mnemonic::Xchg => instruction.op0_kind() == OpKind::Memory,
        Mnemonic::Cmpxchg | Mnemonic::Bts => instruction.has_lock_prefix(),
        _ => false,
    };
    let (onward, target) = (Some(instruction.next_ip()), Some(instruction.near_branch_target()));
    let next = match instruction.flow_control() {
        FlowControl::Next => [onward, None],
        FlowControl::ConditionalBranch => [onward, target],
        FlowControl::UnconditionalBranch => [target, None],
        _ => [None; 2],
    };
    Some(Step { address, is_exchange, next })
}

fn a64_first(code: &[u8], address: u64) -> Option<Instruction> {
    a64::decode(code.get(..a64::LEN as usize)?, address).next()
}

fn a64_step(code: &CodeSnippet, address: u64) -> Option<Step> {
    /// Those that load the expected value, the new one and the address.
    const SET_UP_INSTRUCTIONS: usize = 3;
    let (before, bytes) = split_at(code, address)?;
    let instruction = a64_first(bytes, address)?;
    // By default an atomic operation is a call, whose first argument is for a lock a constant.
    let is_constant = |it| matches!(it, Instruction::LoadConstant { register: 0, .. });
    let is_exchange = instruction == Instruction::Exchange
        || (matches!(instruction, Instruction::Call(Some(_)))
            && a64::decode(before, 0).rev().take(SET_UP_INSTRUCTIONS).any(is_constant));
    let onward = Some(address + a64::LEN);
    let next = match instruction {
        Instruction::Branch(target) => [onward, Some(target)],
        Instruction::Jump(target) => [Some(target), None],
        Instruction::Call(_) | Instruction::Leave | Instruction::SystemCall if !is_exchange => {
            [None; 2]
        }
        _ => [onward, None],
    };
    Some(Step { address, is_exchange, next })
}
