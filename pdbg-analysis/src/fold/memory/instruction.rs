//! An instruction, with the memory and the general registers that it uses.

use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register, UsedMemory,
};

use crate::collections::CollectVec;

pub(super) struct DecodedInstruction {
    pub(super) instruction: Instruction,
    /// Without those of pushes, calls and the like, and of thread-locals, whose base is not
    /// sampled.
    pub(super) accesses: Vec<UsedMemory>,
    pub(super) read: RegisterSet,
    pub(super) written: RegisterSet,
}

impl DecodedInstruction {
    #[inline(never)]
    pub(super) fn new(instruction: Instruction, factory: &mut InstructionInfoFactory) -> Self {
        let info = factory.info(&instruction);
        let is_data = |memory: &&UsedMemory| {
            memory.access() != OpAccess::NoMemAccess
                && !instruction.is_stack_instruction()
                && !matches!(memory.segment(), Register::FS | Register::GS)
        };
        let accesses = info.used_memory().iter().filter(is_data).copied().collect_vec();
        let those = |access: fn(OpAccess) -> bool| {
            let used = info.used_registers().iter().filter(|used| access(used.access()));
            RegisterSet::of(used.map(|used| used.register()))
        };
        let written = match instruction.flow_control() {
            FlowControl::Call | FlowControl::IndirectCall => RegisterSet::SCRATCH,
            _ => those(is_write),
        };
        Self { instruction, accesses, read: those(is_read), written }
    }

    /// Whether it is an atomic read-modify-write.
    pub(super) fn is_atomic(&self) -> bool {
        let is_swap = self.instruction.mnemonic() == Mnemonic::Xchg && !self.accesses.is_empty();
        is_swap || self.instruction.has_lock_prefix()
    }
}

pub(super) fn is_read(access: OpAccess) -> bool {
    use OpAccess::{CondRead, Read, ReadCondWrite, ReadWrite};
    matches!(access, Read | CondRead | ReadWrite | ReadCondWrite)
}

pub(super) fn is_write(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

/// The index of a general register among a sample's.
pub(super) fn register_number(register: Register) -> Option<usize> {
    register.is_gpr().then(|| register.full_register().number())
}

/// A set of general registers.
#[derive(Clone, Copy, Default)]
pub(super) struct RegisterSet(u16);

impl RegisterSet {
    /// Those that a call need not preserve: RAX, RCX, RDX, RSI, RDI and R8 to R11.
    const SCRATCH: Self = Self(0b1111_1100_0111);

    pub(super) fn of(registers: impl IntoIterator<Item = Register>) -> Self {
        Self(
            registers
                .into_iter()
                .filter_map(register_number)
                .fold(0, |set, number| set | 1 << number),
        )
    }

    pub(super) fn addressing(memory: &UsedMemory) -> Self {
        Self::of([memory.base(), memory.index()])
    }

    pub(super) fn has(self, number: usize) -> bool {
        self.0 >> number & 1 != 0
    }

    pub(super) fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
