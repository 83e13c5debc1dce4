//! Follows a sampled stack from its innermost frame out, by the objects' call frame tables.
//!
//! Where those fail, as in code without any or for want of a register, the stack is searched for the
//! return address. A guess is kept only if the tables lead from it to the start of the thread.

use rustc_hash::FxHashMap;

use super::memory::StackMemory;
use super::untabled::{LikelyCaller, LostFrame, likely_callers, rule_of_signal_return};
use crate::os::own_memory;
use crate::os::processor::{
    FRAME_POINTER, Interrupted, LINK_REGISTER, PROGRAM_COUNTER, STACK_POINTER, without_signature,
};
use crate::symbols::call_frames::{FRAME_ADDRESS, FrameRule, Operand};
use crate::symbols::objects::{LoadedObjects, loaded_objects};

/// A stack with more frames is left without its outer ones. These take about 0.2 ms.
const MAX_FRAMES: usize = 8_192;
/// The addresses whose rules are remembered. Past this, all are forgotten.
const MAX_KNOWN_ADDRESSES: usize = 65_536;
/// The guesses that are tried for one stack.
const MAX_GUESSES: u32 = 8;

/// A frame's registers, as DWARF numbers them, and its frame address. The program counter is past
/// the start of the frame's instruction, as a return address is.
#[derive(Clone, Copy)]
pub(crate) struct Registers([Option<u64>; FRAME_ADDRESS as usize + 1]);

impl Registers {
    const UNKNOWN: Self = Self([None; _]);

    /// Those of a thread that was interrupted.
    pub(crate) fn interrupted(interrupted: &Interrupted) -> Self {
        let known = |known: Self, number| known.with(number, Some(interrupted.numbered(number)));
        let general = (0..PROGRAM_COUNTER).fold(Self::UNKNOWN, known);
        general.with(PROGRAM_COUNTER, interrupted.address().checked_add(1))
    }

    /// Those of a thread that sleeps, and will go on at `address`.
    pub(crate) fn asleep(address: u64, stack_pointer: u64, frame_pointer: Option<u64>) -> Self {
        Self::UNKNOWN
            .with(FRAME_POINTER, frame_pointer)
            .with(PROGRAM_COUNTER, address.checked_add(1))
            .with(STACK_POINTER, Some(stack_pointer))
    }

    /// Takes the frame to be in the instruction before, as one that has just made a system call is.
    pub(crate) fn in_last_instruction(self) -> Self {
        self.with(PROGRAM_COUNTER, self.get(PROGRAM_COUNTER).map(|address| address - 1))
    }

    fn get(&self, register: u8) -> Option<u64> {
        self.0[usize::from(register)]
    }

    fn with(mut self, register: u8, value: Option<u64>) -> Self {
        self.0[usize::from(register)] = value;
        self
    }

    fn value(&self, operand: Operand, memory: &mut StackMemory<'_>) -> Option<u64> {
        let address = self.get(operand.register)?.wrapping_add_signed(operand.offset);
        match operand.after_load {
            Some(offset) => Some(memory.word(address)?.wrapping_add_signed(offset)),
            None => Some(address),
        }
    }
}

/// What is known of the code before one address.
struct KnownCode {
    /// The start of its library, or `None` in the program.
    library: Option<u64>,
    tag: u64,
    rule: Option<FrameRule>,
}

#[derive(Default)]
pub(super) struct Unwinder {
    index: FxHashMap<u64, u32>,
    known: Vec<KnownCode>,
    /// The libraries that have been found in place in this round.
    confirmed: Vec<u64>,
    has_refreshed: bool,
}

/// The state of unwinding one stack.
struct Walk<'a> {
    objects: &'a mut LoadedObjects,
    memory: StackMemory<'a>,
    frames: &'a mut Vec<u64>,
    guesses_left: u32,
}

impl Unwinder {
    pub(super) fn begin_round(&mut self) {
        self.confirmed.clear();
        self.has_refreshed = false;
    }

    /// Fills `frames`, the innermost first, and returns whether they reach the start of the thread.
    pub(super) fn unwind(
        &mut self,
        registers: Registers,
        memory: StackMemory<'_>,
        frames: &mut Vec<u64>,
    ) -> bool {
        let objects = &mut *loaded_objects();
        self.follow(registers, &mut Walk { objects, memory, frames, guesses_left: MAX_GUESSES })
    }

    fn follow(&mut self, mut registers: Registers, walk: &mut Walk<'_>) -> bool {
        // What lies past the copy may have changed, and is believed only if it leads to the start.
        let mut certain = walk.frames.len();
        while let Some(address) = registers.get(PROGRAM_COUNTER)
            && walk.frames.len() < MAX_FRAMES
        {
            let code = self.code_before(address, walk.objects);
            walk.frames.extend(code.map(|code| address | code.tag));
            if !walk.memory.has_left_the_copy {
                certain = walk.frames.len();
            }
            let rule = code.and_then(|code| code.rule.as_ref());
            if rule.is_some_and(|rule| rule.source_of(PROGRAM_COUNTER).is_none()) {
                return true;
            }
            if let Some(caller) = rule.and_then(|rule| caller(registers, rule, &mut walk.memory)) {
                registers = caller;
                continue;
            }
            // A word that is no code is either damage, or code that was made at run time.
            let is_unknown = |operand: &Operand| {
                operand.register != FRAME_ADDRESS && registers.get(operand.register).is_none()
            };
            let return_address = rule.and_then(|rule| rule.source_of(PROGRAM_COUNTER));
            let is_leaf = return_address.is_some_and(is_unknown);
            let is_framed = !is_leaf && rule.is_some_and(|rule| is_unknown(&rule.frame_address));
            // What a leaf has put on the stack is no part of its caller's frame.
            let above_leaf = rule
                .filter(|_| is_leaf)
                .and_then(|rule| registers.value(rule.frame_address, &mut walk.memory));
            let lost = registers.with(STACK_POINTER, above_leaf.or(registers.get(STACK_POINTER)));
            if (rule.is_none() || is_leaf || is_framed)
                && self.guess(lost, is_framed, walk) == Some(true)
            {
                return true;
            }
            break;
        }
        walk.frames.truncate(certain);
        false
    }

    /// Searches for the frame's return address, and goes on from there.
    fn guess(
        &mut self,
        registers: Registers,
        is_framed: bool,
        walk: &mut Walk<'_>,
    ) -> Option<bool> {
        let (code, len) = (registers.get(PROGRAM_COUNTER)?.wrapping_sub(1), walk.frames.len());
        let Walk { objects, memory, .. } = walk;
        let start = objects.at(code).and_then(|object| object.tables()?.function_start(code));
        let callers = likely_callers(LostFrame {
            code,
            stack_pointer: registers.get(STACK_POINTER)?,
            framed_function: start.filter(|_| is_framed),
            word_of_stack: &|address| memory.copied_word(address),
            read_code: &mut |start, len| match objects.at(start) {
                Some(_) => own_memory::bytes(start, len as usize),
                None => Vec::new(),
            },
        });
        for LikelyCaller { return_address, stack_pointer, frame_pointer, by_way_of } in callers {
            walk.guesses_left = walk.guesses_left.checked_sub(1)?;
            if let Some(address) = by_way_of.map(|start| start + 1) {
                walk.frames
                    .extend(self.code_before(address, walk.objects).map(|it| address | it.tag));
            }
            let caller = Registers::UNKNOWN
                .with(PROGRAM_COUNTER, Some(return_address))
                .with(STACK_POINTER, stack_pointer)
                .with(FRAME_POINTER, frame_pointer);
            if self.follow(caller, walk) {
                return Some(true);
            }
            walk.frames.truncate(len);
        }
        None
    }

    /// Returns `None` if no object's code is there.
    fn code_before(&mut self, address: u64, objects: &mut LoadedObjects) -> Option<&KnownCode> {
        let code = address.checked_sub(1)?;
        let library = match self.index.get(&address) {
            Some(&index) => self.known[index as usize].library,
            None => objects.at(code).filter(|it| !it.is_program()).map(|it| it.start()),
        };
        let mut is_stale = self.known.len() >= MAX_KNOWN_ADDRESSES;
        if let Some(library) = library.filter(|library| !self.confirmed.contains(library)) {
            match objects.confirm(library) {
                true => self.confirmed.push(library),
                false => (is_stale, self.has_refreshed) = (true, false),
            }
        }
        if is_stale {
            self.index.clear();
            self.known.clear();
        }
        if let Some(&index) = self.index.get(&address) {
            return self.known.get(index as usize);
        }
        if objects.at(code).is_none() && !std::mem::replace(&mut self.has_refreshed, true) {
            objects.refresh();
        }
        let object = objects.at(code)?;
        let (library, tag) = ((!object.is_program()).then(|| object.start()), object.tag());
        let rule = rule_of_signal_return(address).or_else(|| object.tables()?.rule(code));
        #[cfg(target_env = "musl")]
        let rule = rule.map(|rule| {
            let start = object.tables().and_then(|tables| tables.function_start(code));
            let is_outermost = start.is_some_and(crate::os_thread::launch::is_outermost);
            if is_outermost { FrameRule { restored: Vec::new(), ..rule } } else { rule }
        });
        self.index.insert(address, self.known.len() as u32);
        self.known.push(KnownCode { library, tag, rule });
        self.known.last()
    }
}

/// The registers of the frame that called one with these `registers`.
fn caller(
    registers: Registers,
    rule: &FrameRule,
    memory: &mut StackMemory<'_>,
) -> Option<Registers> {
    // After a guess only the frame pointer may be known, which points at where the caller's is saved.
    let frame_address = registers.value(rule.frame_address, memory).or_else(|| {
        registers.get(FRAME_POINTER)?.checked_sub_signed(rule.offset_of(FRAME_POINTER)?)
    })?;
    // A signal's handler may run on another stack. Any other caller lies further up.
    if !rule.is_signal && Some(frame_address) < registers.get(STACK_POINTER) {
        return None;
    }
    let own = registers.with(FRAME_ADDRESS, Some(frame_address));
    let mut caller = own.with(STACK_POINTER, Some(frame_address));
    // The call has overwritten it.
    LINK_REGISTER.inspect(|&link| caller = caller.with(link, None));
    for &(register, operand) in &rule.restored {
        caller = caller.with(register, own.value(operand, memory));
    }
    rule.offset_of(PROGRAM_COUNTER)
        .inspect(|&it| memory.note_return(frame_address.wrapping_add_signed(it)));
    let address =
        without_signature(caller.get(PROGRAM_COUNTER)?).checked_add(rule.is_signal.into());
    Some(caller.with(PROGRAM_COUNTER, address))
}
