//! The part of a hash map that does not depend on the types of its keys and values.
//!
//! Its methods are never inlined, so that all maps share one copy of them.

/// An item's hash, and one more than its position. An empty slot has zero there.
type Slot = (u32, u32);

/// Finds an item's position in a vector from its hash, by linear probing.
#[derive(Default)]
pub struct HashIndex {
    /// Their number is zero or a power of two, and at least half are empty.
    slots: Box<[Slot]>,
}

impl Clone for HashIndex {
    #[inline(never)]
    fn clone(&self) -> Self {
        Self { slots: self.slots.clone() }
    }
}

impl HashIndex {
    /// Whether nothing has ever been added.
    pub fn is_unused(&self) -> bool {
        self.slots.is_empty()
    }

    /// The first slot from the home of `hash` on that is empty or is `wanted`.
    fn probe(&self, hash: u32, mut wanted: impl FnMut(Slot) -> bool) -> usize {
        let mask = self.slots.len() - 1;
        let mut at = hash as usize & mask;
        while self.slots[at].1 != 0 && !wanted(self.slots[at]) {
            at = (at + 1) & mask;
        }
        at
    }

    /// The position of an item with this hash, after `skipped` others that have it too.
    #[inline(never)]
    pub fn find(&self, hash: u32, mut skipped: usize) -> Option<usize> {
        let at = self.probe(hash, |slot| {
            slot.0 == hash && skipped.checked_sub(1).map(|fewer| skipped = fewer).is_none()
        });
        (self.slots[at].1 as usize).checked_sub(1)
    }

    /// Adds the position `len`, after those of the `len` items that there are.
    #[inline(never)]
    pub fn push(&mut self, hash: u32, len: usize) {
        let mut old = Box::default();
        if 2 * (len + 1) > self.slots.len() {
            let size = (2 * (len + 1)).next_power_of_two().max(8);
            old = std::mem::replace(&mut self.slots, vec![(0, 0); size].into());
        }
        for &slot in old.iter().filter(|slot| slot.1 != 0).chain([&(hash, len as u32 + 1)]) {
            self.slots[self.probe(slot.0, |_| false)] = slot;
        }
    }

    /// Follows [`Vec::swap_remove`]. The `removed` item and the `last` are each a hash and a position.
    #[inline(never)]
    pub fn swap_remove(&mut self, removed: (u32, usize), last: (u32, usize)) {
        let slot_of = |(hash, position)| self.probe(hash, |slot| slot.1 as usize == position + 1);
        let (mut hole, moved) = (slot_of(removed), slot_of(last));
        self.slots[moved].1 = removed.1 as u32 + 1;
        // Later slots move back into the hole, unless that would put them before their home.
        let mask = self.slots.len() - 1;
        let mut at = (hole + 1) & mask;
        while self.slots[at].1 != 0 {
            let distance = |from: usize| at.wrapping_sub(from) & mask;
            if distance(self.slots[at].0 as usize) >= distance(hole) {
                (self.slots[hole], hole) = (self.slots[at], at);
            }
            at = (at + 1) & mask;
        }
        self.slots[hole] = (0, 0);
    }
}
