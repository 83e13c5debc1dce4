//! Follows a sampled stack from its innermost frame out, by the objects' call frame tables.
//!
//! Where those fail, as in code without any or for want of a register, the stack is searched for the
//! return address. A guess is kept only if the tables lead from it to the start of the thread.

use rustc_hash::FxHashMap;

use super::frame_size::{ends_in_call, least_frame_bytes};
use super::memory::StackMemory;
use crate::os::own_memory;
use crate::symbols::call_frames::{
    FRAME_ADDRESS, FRAME_POINTER, FrameRule, Operand, RETURN_ADDRESS, STACK_POINTER,
};
use crate::symbols::objects::{LoadedObjects, loaded_objects};

/// A stack with more frames is left without its outer ones. These take about 0.2 ms.
const MAX_FRAMES: usize = 8_192;
/// The addresses whose rules are remembered. Past this, all are forgotten.
const MAX_KNOWN_ADDRESSES: usize = 65_536;
/// The words that are searched for one return address.
const MAX_SEARCHED_WORDS: u64 = 256;
/// The guesses that are tried for one stack.
const MAX_GUESSES: u32 = 8;
/// Enough of a function to hold its prologue.
const PROLOGUE_BYTES: usize = 128;
const WORD: u64 = 8;

/// A frame's registers, as DWARF numbers them, and its frame address. The return address is that at
/// which the frame itself goes on.
#[derive(Clone, Copy, Default)]
pub(crate) struct Registers([Option<u64>; FRAME_ADDRESS as usize + 1]);

impl Registers {
    /// Those of a thread that was interrupted before the instruction at `address`. The `general`
    /// ones are in the order of their encoding.
    pub(crate) fn interrupted(address: u64, general: &[u64; 16]) -> Self {
        const FIRST_EIGHT: [usize; 8] = [0, 2, 1, 3, 6, 7, 5, 4];
        let mut registers = Self::default();
        for (number, value) in registers.0.iter_mut().take(general.len()).enumerate() {
            *value = Some(general[FIRST_EIGHT.get(number).copied().unwrap_or(number)]);
        }
        registers.with(RETURN_ADDRESS, address.checked_add(1))
    }

    /// Those of a thread that sleeps, and will go on at `address`.
    pub(crate) fn asleep(address: u64, stack_pointer: u64, frame_pointer: Option<u64>) -> Self {
        Self::default()
            .with(FRAME_POINTER, frame_pointer)
            .with(RETURN_ADDRESS, address.checked_add(1))
            .with(STACK_POINTER, Some(stack_pointer))
    }

    /// Takes the frame to be in the instruction before, as one that has just made a system call is.
    pub(crate) fn in_last_instruction(self) -> Self {
        self.with(RETURN_ADDRESS, self.get(RETURN_ADDRESS).map(|address| address - 1))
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
        while let Some(address) = registers.get(RETURN_ADDRESS)
            && walk.frames.len() < MAX_FRAMES
        {
            let code = self.code_before(address, walk.objects);
            walk.frames.extend(code.map(|code| address | code.tag));
            if !walk.memory.has_left_the_copy {
                certain = walk.frames.len();
            }
            let rule = code.and_then(|code| code.rule.as_ref());
            if rule.is_some_and(|rule| rule.restored.iter().all(|it| it.0 != RETURN_ADDRESS)) {
                return true;
            }
            if let Some(caller) = rule.and_then(|rule| caller(registers, rule, &mut walk.memory)) {
                registers = caller;
                continue;
            }
            // A word that is no code is either damage, or code that was made at run time.
            let may_guess =
                rule.is_none_or(|rule| registers.get(rule.frame_address.register).is_none());
            let has_frame_pointer = rule.is_some();
            if may_guess && self.guess(registers, has_frame_pointer, walk) == Some(true) {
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
        has_frame_pointer: bool,
        walk: &mut Walk<'_>,
    ) -> Option<bool> {
        let (code, len) = (registers.get(RETURN_ADDRESS)?.wrapping_sub(1), walk.frames.len());
        // A frame's unused words hold the return addresses of earlier calls, and so are skipped.
        let start = walk.objects.at(code).and_then(|object| object.tables()?.function_start(code));
        let prologue = start
            .filter(|_| has_frame_pointer)
            .map(|start| own_memory::bytes(start, PROLOGUE_BYTES.min((code - start) as usize)));
        let lowest =
            registers.get(STACK_POINTER)? + least_frame_bytes(&prologue.unwrap_or_default());
        for slot in (0..MAX_SEARCHED_WORDS).map(|index| lowest + index * WORD) {
            let address = walk.memory.copied_word(slot)?;
            if walk.objects.at(address).is_none()
                || !ends_in_call(&own_memory::bytes(address - WORD, WORD as usize))
            {
                continue;
            }
            walk.guesses_left = walk.guesses_left.checked_sub(1)?;
            let frame_pointer = walk.memory.copied_word(slot - WORD).filter(|_| has_frame_pointer);
            let caller = Registers::default()
                .with(RETURN_ADDRESS, Some(address))
                .with(STACK_POINTER, Some(slot + WORD))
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
        let rule = object.tables().and_then(|tables| tables.rule(code));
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
    let frame_address = registers.value(rule.frame_address, memory)?;
    // A signal's handler may run on another stack. Any other caller lies further up.
    if !rule.is_signal && frame_address < registers.get(STACK_POINTER)? {
        return None;
    }
    let own = registers.with(FRAME_ADDRESS, Some(frame_address));
    let mut caller = own.with(STACK_POINTER, Some(frame_address));
    for &(register, operand) in &rule.restored {
        caller.0[usize::from(register)] = own.value(operand, memory);
    }
    memory.note_return(frame_address.wrapping_sub(WORD));
    let address = caller.get(RETURN_ADDRESS)?.checked_add(rule.is_signal.into());
    Some(caller.with(RETURN_ADDRESS, address))
}
