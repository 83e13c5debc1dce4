//! Numbers call stacks, in bounded memory. Stacks that begin alike share that part.

use rustc_hash::FxHashMap;

use crate::record::{Record, StackId, StackInfo};

/// The frames that are kept in all, at about 50 bytes each here and in the analysis.
const MAX_NODES: usize = 1 << 17;
/// Past this many, a stack that is not known keeps only its innermost frames.
const MAX_WHOLE_NODES: usize = MAX_NODES / 4 * 3;
/// The frames that are kept of such a stack, and of a run of recursive calls.
const SHORT_STACK_FRAMES: usize = 8;

#[derive(Default)]
pub(super) struct StackTrie {
    /// Each address has a number, so that it and a caller make one word.
    addresses: FxHashMap<u64, u32>,
    nodes: FxHashMap<u64, u32>,
    /// The addresses of the stack in hand.
    seen: FxHashMap<u64, u32>,
}

impl StackTrie {
    /// The id of a stack whose `frames` begin with the innermost.
    pub(super) fn intern(
        &mut self,
        frames: &[u64],
        is_whole: bool,
        definitions: &mut Vec<Record>,
    ) -> StackId {
        let frames = self.without_recursion(frames);
        let root = if is_whole { StackId::THREAD_START } else { StackId::UNKNOWN };
        let short = &frames[frames.len().saturating_sub(SHORT_STACK_FRAMES)..];
        let whole = self.path(root, &frames, MAX_WHOLE_NODES, definitions);
        whole
            .or_else(|| self.path(StackId::UNKNOWN, short, MAX_NODES, definitions))
            .unwrap_or(StackId::UNKNOWN)
    }

    /// The frames from the outermost on. Of each run of addresses that are also further out, only
    /// the last few are kept. Every function stays on the stack, and every new one has its caller.
    fn without_recursion(&mut self, frames: &[u64]) -> Vec<u64> {
        let (mut kept, mut repeats) = (Vec::new(), 0);
        self.seen.clear();
        for &address in frames.iter().rev() {
            repeats = if self.seen.insert(address, 0).is_some() { repeats + 1 } else { 0 };
            if repeats > SHORT_STACK_FRAMES {
                kept.remove(kept.len() - SHORT_STACK_FRAMES);
            }
            kept.push(address);
        }
        kept
    }

    /// Returns `None` if that would need a new node, and there are `limit` already.
    fn path(
        &mut self,
        mut stack: StackId,
        frames: &[u64],
        limit: usize,
        definitions: &mut Vec<Record>,
    ) -> Option<StackId> {
        for &address in frames {
            let known = self.addresses.get(&address).copied();
            let number = known.unwrap_or(self.addresses.len() as u32);
            let key = u64::from(stack.0) << 32 | u64::from(number);
            stack = StackId(match self.nodes.get(&key) {
                Some(&id) => id,
                None if self.nodes.len() >= limit => return None,
                None => {
                    let id = StackId::FIRST.0 + self.nodes.len() as u32;
                    self.addresses.insert(address, number);
                    self.nodes.insert(key, id);
                    definitions.push(Record::Stack(StackInfo { caller: stack, address }));
                    id
                }
            });
        }
        Some(stack)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The root of a stack, and its addresses from the outermost on.
    fn read(mut stack: StackId, definitions: &[Record]) -> (StackId, Vec<u64>) {
        let mut addresses = Vec::new();
        while let Some(index) = stack.0.checked_sub(StackId::FIRST.0) {
            let Record::Stack(info) = definitions[index as usize] else { unreachable!() };
            addresses.insert(0, info.address);
            stack = info.caller;
        }
        (stack, addresses)
    }

    #[test]
    fn stacks_share_their_callers_and_recursion_is_shortened() {
        let (mut trie, mut definitions) = (StackTrie::default(), Vec::new());
        let ids =
            [[3, 2, 1], [4, 2, 1], [3, 2, 1]].map(|it| trie.intern(&it, true, &mut definitions));
        assert_eq!((ids[0], definitions.len()), (ids[2], 4));
        assert_eq!(read(ids[1], &definitions), (StackId::THREAD_START, vec![1, 2, 4]));

        let [deep, deeper] = [50, 5_000].map(|depth| {
            trie.intern(&[vec![9], [6, 5].repeat(depth), vec![1]].concat(), false, &mut definitions)
        });
        assert_eq!(deep, deeper);
        let expected = [vec![1], [5, 6].repeat(5), vec![9]].concat();
        assert_eq!(read(deep, &definitions), (StackId::UNKNOWN, expected));
    }

    #[test]
    fn a_full_trie_keeps_known_stacks_and_the_innermost_frames_of_new_ones() {
        let (mut trie, mut definitions) = (StackTrie::default(), Vec::new());
        let mut intern = |number: u64| {
            let frames: Vec<u64> = (0..32).map(|frame| number * 32 + frame).collect();
            trie.intern(&frames, true, &mut definitions)
        };
        let ids: Vec<_> = (0..MAX_NODES as u64 / 8).map(&mut intern).collect();
        assert_eq!((intern(0), ids.last()), (ids[0], Some(&StackId::UNKNOWN)));
        assert_eq!(definitions.len(), MAX_NODES);
        let first_short = MAX_WHOLE_NODES as u64 / 32;
        let innermost = (0..8).rev().map(|frame| first_short * 32 + frame).collect();
        assert_eq!(read(ids[first_short as usize], &definitions), (StackId::UNKNOWN, innermost));
    }
}
