//! Turns copies of threads' stacks into numbered chains of addresses.

mod memory;
mod trie;
mod untabled;
mod unwinder;

use self::memory::StackMemory;
use self::trie::StackTrie;
pub(crate) use self::unwinder::Registers;
use self::unwinder::Unwinder;
use crate::os_thread::stack_copy::StackCopy;
use crate::record::{Record, StackId};

/// The stacks that have been seen.
#[derive(Default)]
pub(crate) struct Stacks {
    unwinder: Unwinder,
    trie: StackTrie,
}

impl Stacks {
    /// Libraries may have come or gone since the last call.
    pub(crate) fn begin_round(&mut self) {
        self.unwinder.begin_round();
    }

    /// The stack of a thread that had these `registers`. New parts of it are added to `definitions`.
    ///
    /// # Safety
    /// No other copy of the value `copy` is used afterwards.
    pub(crate) unsafe fn identify(
        &mut self,
        registers: Registers,
        copy: Option<StackCopy>,
        definitions: &mut Vec<Record>,
    ) -> StackId {
        let (mut frames, mut is_whole) = (Vec::new(), false);
        let mut unwind = |start, bytes: &[u8]| {
            is_whole = self.unwinder.unwind(registers, StackMemory::new(start, bytes), &mut frames);
        };
        match copy {
            // SAFETY: the caller's promise.
            Some(copy) => unsafe { copy.release(&mut unwind) },
            None => unwind(0, &[]),
        }
        self.trie.intern(&frames, is_whole, definitions)
    }
}
