//! A hash map and a set that are quick to compile.
//!
//! std compiles a `BTreeMap` or `HashMap` anew for each pair of types. The analysis has about a
//! hundred pairs, which would be two fifths of its code in every user's build. These keep their items
//! in a vector, and share one [`HashIndex`]. They iterate in the order of insertion, except that a
//! removal moves the last item into the gap, so a report does not depend on hashes.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::ops::Index;

use rustc_hash::FxBuildHasher;

use super::hash_index::HashIndex;
use super::order::Order;
use crate::collections::CollectVec;

/// Most maps never have more items than this, and a search of so few is quicker than an index.
const MAX_UNINDEXED: usize = 8;

/// Its methods are those of std's maps.
pub struct Map<K, V> {
    items: Vec<(K, V)>,
    /// Unused until there have been more than `MAX_UNINDEXED`.
    index: HashIndex,
}

fn hash(key: &(impl Hash + ?Sized)) -> u32 {
    FxBuildHasher.hash_one(key) as u32
}

impl<K: Clone, V: Clone> Clone for Map<K, V> {
    #[inline(never)]
    fn clone(&self) -> Self {
        Self { items: self.items.clone(), index: self.index.clone() }
    }
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self { items: Vec::new(), index: HashIndex::default() }
    }
}

impl<K, V> Map<K, V> {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, (K, V)> {
        self.items.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.items.iter_mut().map(|(key, value)| (&*key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> + Clone {
        self.items.iter().map(|item| &item.0)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> + Clone {
        self.items.iter().map(|item| &item.1)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.items.iter_mut().map(|item| &mut item.1)
    }

    pub fn into_vec(self) -> Vec<(K, V)> {
        self.items
    }
}

impl<K: Hash + Eq, V> Map<K, V> {
    #[inline(never)]
    fn position<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        if self.index.is_unused() {
            return self.items.iter().position(|item| item.0.borrow() == key);
        }
        let (hash, mut skipped) = (hash(key), 0);
        loop {
            let position = self.index.find(hash, skipped)?;
            if self.items[position].0.borrow() == key {
                return Some(position);
            }
            skipped += 1;
        }
    }

    #[inline(never)]
    fn push(&mut self, key: K, value: V) -> &mut V {
        let last = self.items.len();
        self.items.push((key, value));
        if last >= MAX_UNINDEXED || !self.index.is_unused() {
            for position in if self.index.is_unused() { 0 } else { last }..last + 1 {
                self.index.push(hash(&self.items[position].0), position);
            }
        }
        &mut self.items[last].1
    }

    #[inline(never)]
    fn remove_at(&mut self, position: usize) -> V {
        if !self.index.is_unused() {
            let item = |position: usize| (hash(&self.items[position].0), position);
            self.index.swap_remove(item(position), item(self.items.len() - 1));
        }
        self.items.swap_remove(position).1
    }

    pub fn retain(&mut self, keep: impl Fn(&K, &V) -> bool) {
        for position in (0..self.len()).rev() {
            if !keep(&self.items[position].0, &self.items[position].1) {
                self.remove_at(position);
            }
        }
    }

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        Some(&self.items[self.position(key)?].1)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let position = self.position(key)?;
        Some(&mut self.items[position].1)
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.position(key).is_some()
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        match self.position(&key) {
            Some(position) => Some(std::mem::replace(&mut self.items[position].1, value)),
            None => {
                self.push(key, value);
                None
            }
        }
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        Some(self.remove_at(self.position(key)?))
    }

    pub fn get_or_insert_with(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        match self.position(&key) {
            Some(position) => &mut self.items[position].1,
            None => self.push(key, new()),
        }
    }

    pub fn get_or_insert(&mut self, key: K, new: V) -> &mut V {
        self.get_or_insert_with(key, || new)
    }
}

impl<K: Hash + Eq, V: Default> Map<K, V> {
    #[inline(never)]
    pub fn get_or_default(&mut self, key: K) -> &mut V {
        self.get_or_insert_with(key, V::default)
    }

    /// The value for `key`, unless that is new and there are `limit` already.
    pub fn get_within(&mut self, limit: usize, key: K) -> Option<&mut V> {
        (self.len() < limit || self.contains_key(&key)).then(|| self.get_or_default(key))
    }

    /// The value for `key`. If there are `limit` already, the half that cost least are dropped first.
    pub fn get_evicting(&mut self, limit: usize, key: K, cost: fn(&V) -> f64) -> &mut V {
        if self.len() >= limit {
            let mut costs = Vec::with_capacity(self.len());
            self.items.iter().for_each(|item| costs.push(cost(&item.1)));
            for position in cheaper_half(&costs) {
                self.remove_at(position);
            }
        }
        self.get_or_default(key)
    }
}

/// The positions of the lower half of `costs`, the last first.
fn cheaper_half(costs: &[f64]) -> Vec<usize> {
    let mut positions = (0..costs.len()).collect_vec();
    positions.order_by(|&a, &b| costs[a].total_cmp(&costs[b]));
    positions.truncate(costs.len() / 2);
    positions.order_by(|a, b| b.cmp(a));
    positions
}

impl<K: Hash + Eq, V> Index<&K> for Map<K, V> {
    type Output = V;

    fn index(&self, key: &K) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

impl<K: Hash + Eq, V> FromIterator<(K, V)> for Map<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(items: I) -> Self {
        let mut map = Self::default();
        for (key, value) in items {
            map.insert(key, value);
        }
        map
    }
}

impl<'a, K, V> IntoIterator for &'a Map<K, V> {
    type Item = &'a (K, V);
    type IntoIter = std::slice::Iter<'a, (K, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// Its methods are those of std's sets.
#[derive(Clone)]
pub struct Set<K>(Map<K, ()>);

impl<K> Default for Set<K> {
    fn default() -> Self {
        Self(Map::default())
    }
}

impl<K: Hash + Eq> Set<K> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }

    pub fn contains(&self, key: &K) -> bool {
        self.0.contains_key(key)
    }

    pub fn insert(&mut self, key: K) -> bool {
        self.0.insert(key, ()).is_none()
    }

    /// Inserts `key`, unless there are `limit` already.
    pub fn insert_within(&mut self, limit: usize, key: K) {
        if self.len() < limit {
            self.insert(key);
        }
    }
}

impl<K: Hash + Eq> FromIterator<K> for Set<K> {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        let mut set = Self::default();
        for key in keys {
            set.insert(key);
        }
        set
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::hash::{Hash, Hasher};

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Map;

    /// A key whose hash many others share.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Colliding(u8);

    impl Hash for Colliding {
        fn hash<H: Hasher>(&self, state: &mut H) {
            (self.0 / 4).hash(state);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn it_agrees_with_std(steps in prop::collection::vec((0..16_u8, 0..96_u8, any::<u16>()), 0..400)) {
            let (mut map, mut expected) = (Map::default(), BTreeMap::new());
            for (step, key, value) in steps {
                let key = Colliding(key);
                match step {
                    0 => {
                        map.retain(|_, value| value % 5 != 0);
                        expected.retain(|_, value| *value % 5 != 0);
                    }
                    1..6 => prop_assert_eq!(map.remove(&key), expected.remove(&key)),
                    6..9 => prop_assert_eq!(map.get_or_insert(key, value), expected.entry(key).or_insert(value)),
                    _ => prop_assert_eq!(map.insert(key, value), expected.insert(key, value)),
                }
            }
            prop_assert_eq!(map.len(), expected.len());
            prop_assert!(expected.iter().all(|(key, value)| map.get(key) == Some(value)));
        }
    }

    #[test]
    fn a_full_map_drops_its_cheaper_half_or_takes_no_new_key() {
        let mut map: Map<_, f64> = [(1, 5.0), (2, 1.0), (3, 9.0), (4, 2.0)].into_iter().collect();
        assert!(map.get_within(4, 5).is_none() && map.get_within(4, 2).is_some());
        map.get_evicting(4, 5, |&cost| cost);
        assert_eq!(map.into_vec(), [(1, 5.0), (3, 9.0), (5, 0.0)]);
    }
}
