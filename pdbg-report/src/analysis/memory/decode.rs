//! Finds the instruction that a sample was held up by, and how it forms its address.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    Register, UsedMemory,
};
use pdbg_core::record::Code;

/// The longest instruction. Some start among this many bytes is a true one.
const LONGEST: usize = 15;
/// How many instructions to look along, for neighbours and for where a loaded value goes.
const REACH: usize = 32;

/// What is known of the samples that land on one address.
pub(super) struct Landing {
    /// The instruction there is a repeated string instruction, which can be interrupted half done.
    pub(super) is_string: bool,
    /// They were held up by the pause in a loop that spins.
    pub(super) spins: bool,
    /// The access that held them up, if one did.
    pub(super) access: Option<Access>,
}

/// An access to memory other than the stack or a static.
pub(super) struct Access {
    memory: UsedMemory,
    /// Set if the registers no longer hold the address once the instruction is done.
    pub(super) lost_address: Option<LostAddress>,
}

pub(super) struct LostAddress {
    /// The loaded value leads to the next address.
    pub(super) chases: bool,
    /// Where the samples of the simple instructions around it land.
    pub(super) neighbours: Vec<u64>,
}

impl Access {
    /// The address that the access would have with these registers.
    pub(super) fn address(&self, registers: &[u64; 16]) -> u64 {
        let value = |register: Register| {
            if register.is_gpr() { registers[register.full_register().number()] } else { 0 }
        };
        let index = value(self.memory.index()).wrapping_mul(self.memory.scale().into());
        value(self.memory.base()).wrapping_add(index).wrapping_add(self.memory.displacement())
    }
}

impl Landing {
    pub(super) fn decode(code: &Code) -> Option<Self> {
        let mut listing = (0..=LONGEST).find_map(|skip| Listing::new(code, skip))?;
        let at = listing.index_of(code.address)?;
        let is_string = listing.code[at].is_string_instruction();
        let suspects = if is_string { vec![at] } else { listing.predecessors(at) };
        let spins =
            suspects.iter().any(|&suspect| listing.code[suspect].mnemonic() == Mnemonic::Pause);
        let access = suspects.into_iter().find_map(|suspect| listing.access(suspect));
        Some(Self { is_string, spins, access })
    }
}

struct Listing {
    code: Vec<Instruction>,
    info: InstructionInfoFactory,
}

impl Listing {
    /// Decodes from `skip` bytes in. From a false start x86 falls in step within a few instructions,
    /// so a listing that reaches the sampled address is right well before it.
    fn new(code: &Code, skip: usize) -> Option<Self> {
        let decoder = Decoder::with_ip(
            64,
            code.bytes.get(skip..)?,
            code.start + skip as u64,
            DecoderOptions::NONE,
        );
        let instructions = decoder.into_iter().take_while(|instruction| !instruction.is_invalid());
        let listing = Self { code: instructions.collect(), info: InstructionInfoFactory::new() };
        listing.index_of(code.address).map(|_| listing)
    }

    fn index_of(&self, address: u64) -> Option<usize> {
        self.code.binary_search_by_key(&address, Instruction::ip).ok()
    }

    fn jump_target(&self, index: usize) -> Option<usize> {
        let jump = &self.code[index];
        let jumps = matches!(
            jump.flow_control(),
            FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch
        );
        jumps.then(|| self.index_of(jump.near_branch_target()))?
    }

    /// The instructions that may have run just before the one `at`, the likeliest first.
    fn predecessors(&self, at: usize) -> Vec<usize> {
        let jumps = (0..self.code.len()).filter(|&index| self.jump_target(index) == Some(at));
        let (back_edges, forward): (Vec<_>, Vec<_>) = jumps.partition(|&index| index >= at);
        let falls_through = |&index: &usize| {
            matches!(
                self.code[index].flow_control(),
                FlowControl::Next | FlowControl::ConditionalBranch
            )
        };
        let before = (0..at)
            .rev()
            .find(|&index| self.code[index].mnemonic() != Mnemonic::Nop)
            .filter(falls_through);
        // A loop's head is reached once from above, and many times from below.
        let ways = if back_edges.is_empty() {
            before.into_iter().chain(forward).collect()
        } else {
            back_edges
        };
        // A comparison and its jump are one operation to the processor.
        let fused = |index: usize| {
            let compares = index > 0
                && matches!(self.code[index - 1].mnemonic(), Mnemonic::Cmp | Mnemonic::Test);
            if compares && self.code[index].flow_control() == FlowControl::ConditionalBranch {
                index - 1
            } else {
                index
            }
        };
        ways.into_iter().map(fused).collect()
    }

    fn memory(&mut self, index: usize) -> Option<UsedMemory> {
        let instruction = &self.code[index];
        let is_data = |memory: &&UsedMemory| {
            memory.access() != OpAccess::NoMemAccess
                && memory.base().full_register() != Register::RSP
                && !matches!(memory.segment(), Register::FS | Register::GS)
                && (memory.base(), memory.index()) != (Register::None, Register::None)
        };
        self.info.info(instruction).used_memory().iter().find(is_data).copied()
    }

    /// The general registers that an instruction reads, and those that it writes.
    fn registers(&mut self, index: usize) -> (Registers, Registers) {
        let (mut read, mut written) = (Registers::default(), Registers::default());
        for used in self.info.info(&self.code[index]).used_registers() {
            let (reads, writes) = match used.access() {
                OpAccess::Read | OpAccess::CondRead => (true, false),
                OpAccess::Write => (false, true),
                OpAccess::ReadWrite | OpAccess::CondWrite | OpAccess::ReadCondWrite => (true, true),
                _ => (false, false),
            };
            read = read.with(reads.then(|| used.register()));
            written = written.with(writes.then(|| used.register()));
        }
        (read, written)
    }

    fn access(&mut self, index: usize) -> Option<Access> {
        let memory = self.memory(index)?;
        let (_, written) = self.registers(index);
        let overwritten = written.meets(Registers::addressing(&memory))
            && !self.code[index].is_string_instruction();
        let lost_address = (overwritten || memory.index().is_vector_register()).then(|| {
            let onward = self.onward(index);
            let simple = onward.windows(2).filter(|pair| {
                let is_jump = self.code[pair[0]].flow_control() != FlowControl::Next;
                !is_jump && self.memory(pair[0]).is_none()
            });
            let next: Vec<usize> = simple.map(|pair| pair[1]).collect();
            let neighbours = next.into_iter().map(|index| self.code[index].ip()).collect();
            LostAddress {
                chases: overwritten && self.chases(&memory, written, &onward[1..]),
                neighbours,
            }
        });
        Some(Access { memory, lost_address })
    }

    /// The instructions from `start` on, once around the loop if there is one.
    fn onward(&self, start: usize) -> Vec<usize> {
        let mut way = vec![start];
        while let Some(&last) = way.last().filter(|_| way.len() < REACH) {
            let next = match self.code[last].flow_control() {
                FlowControl::Next | FlowControl::Call | FlowControl::IndirectCall => Some(last + 1),
                FlowControl::ConditionalBranch => {
                    self.jump_target(last).filter(|&to| to <= start).or(Some(last + 1))
                }
                _ => self.jump_target(last),
            };
            let Some(next) = next.filter(|&next| next < self.code.len()) else { break };
            let closes = way.contains(&next);
            way.push(next);
            if closes {
                break;
            }
        }
        way
    }

    /// Whether what a load put in `loaded` goes into the address of a load like it.
    fn chases(&mut self, load: &UsedMemory, mut loaded: Registers, onward: &[usize]) -> bool {
        for &index in onward {
            let is_alike = |other: &UsedMemory| {
                other.scale() == load.scale() && other.memory_size() == load.memory_size()
            };
            if self
                .memory(index)
                .filter(is_alike)
                .is_some_and(|next| loaded.meets(Registers::addressing(&next)))
            {
                return true;
            }
            let (read, written) = self.registers(index);
            loaded.0 =
                if read.meets(loaded) { loaded.0 | written.0 } else { loaded.0 & !written.0 };
        }
        false
    }
}

/// A set of general registers.
#[derive(Clone, Copy, Default)]
struct Registers(u16);

impl Registers {
    fn addressing(memory: &UsedMemory) -> Self {
        Self::default().with(Some(memory.base())).with(Some(memory.index()))
    }

    fn with(self, register: Option<Register>) -> Self {
        let general = register.filter(|register| register.is_gpr());
        Self(self.0 | general.map_or(0, |register| 1 << register.full_register().number()))
    }

    fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}
