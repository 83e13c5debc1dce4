//! A thread's call tree.
//!
//! Only the tree's thread writes to it. The collector reads the counters as they change.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::allocation_rate::AllocationRate;
use crate::memory::{Arena, AtomicRef, Counter, List, RefTable, list_node};
use crate::record::{ClosureKind, SiteId};
use crate::site::{Place, Site};

/// The most nodes per thread. Further calls are counted under the root, and not entered.
pub(crate) const MAX_NODES: u32 = 65_536;
/// The slots in a node's cache of children, which is all that the inlined fast path searches.
const CHILD_CACHE_SLOTS: usize = 16;

/// A node's number in its own tree, from zero for the root, in order of creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NodeIndex(pub(crate) u32);

/// The key of a node among its siblings: the site, and whether the entry is a resumption or a
/// closure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct NodeKey(u32);

impl NodeKey {
    const RESUMED: u32 = 1 << 31;
    /// The two bits from this one on are zero, or one more than a closure's kind.
    const CLOSURE_SHIFT: u32 = 29;
    const NONE: Self = Self(u32::MAX);

    #[inline(always)]
    pub(crate) fn call(site: SiteId) -> Self {
        Self(site.0)
    }

    pub(crate) fn resumption(site: SiteId) -> Self {
        Self(site.0 | Self::RESUMED)
    }

    #[inline(always)]
    pub(crate) fn closure(site: SiteId, kind: ClosureKind) -> Self {
        Self(site.0 | (kind as u32 + 1) << Self::CLOSURE_SHIFT)
    }

    /// Whether the entry continues an earlier call, and so is not counted as one.
    pub(crate) fn is_resumption(self) -> bool {
        self.0 >> Self::CLOSURE_SHIFT != 0
    }

    /// Whether the entry goes on with a future that was suspended.
    pub(crate) fn is_of_future(self) -> bool {
        self.0 & Self::RESUMED != 0
    }

    pub(crate) fn closure_kind(self) -> Option<ClosureKind> {
        let kinds = [ClosureKind::Callback, ClosureKind::Job, ClosureKind::Blocking];
        kinds.into_iter().find(|&kind| self.0 >> Self::CLOSURE_SHIFT == kind as u32 + 1)
    }

    /// The first slot to probe. A resumption gets a different one from the call that it continues.
    fn home_slot(self) -> u32 {
        if self.is_of_future() { !self.0 } else { self.0 }
    }
}

/// One site, reached through one chain of probes. The fields that every call touches come first.
#[repr(C, align(64))]
pub(crate) struct Node {
    pub(crate) key: NodeKey,
    pub(crate) index: NodeIndex,
    pub(crate) entries: Counter,
    /// The entry with this number, and every later one, takes the slow path.
    pub(crate) trigger: Counter,
    pub(crate) iterations: Counter,
    pub(crate) site: &'static Site,
    /// A direct-mapped cache of children, by key. It is inline, since each load before the count's
    /// store delays the host's own loads on a processor that does not speculate past stores, as in
    /// many virtual machines.
    child_cache: [AtomicRef<Node>; CHILD_CACHE_SLOTS],
    children: RefTable<Node>,
    pub(crate) parent: Option<&'static Node>,
    /// The address of the lock that is held here, or zero. Of two, the first is forgotten. It is not in
    /// the lock, where a store would take a cache line from other threads.
    pub(crate) held: Counter,

    /// The site is also an ancestor's. Such nodes are children of the last node that brought a new
    /// site, and link to each other, so recursion of any depth needs only one more node per site.
    pub(crate) recursive: bool,
    /// Set by the collector when the thread has been here for long with no event. The next entry
    /// then reviews the trace rate.
    pub(crate) review_requested: AtomicBool,
    child_count: AtomicU32,
    pub(crate) waits: Counter,
    pub(crate) untraced_wait: Counter,
    pub(crate) lost_wait: Counter,
    pub(crate) thinned_wait: Counter,
    pub(crate) blocking: Counter,
    pub(crate) thinned_blocking: Counter,
    pub(crate) read_only_blocking: Counter,
    pub(crate) suspended: Counter,
    /// The number of the next entry to be timed as a whole call.
    pub(crate) next_whole_call: Counter,
    pub(crate) estimated: Counter,
    pub(crate) allocations: Counter,
    pub(crate) allocated_bytes: Counter,
    pub(crate) allocation_rate: AllocationRate,
    older: List<Node>,
}
list_node!(Node, older);

pub(crate) static NO_SITE: Site = Site::new(Place::Root);
static NO_CHILD: AtomicRef<Node> = AtomicRef::new(&NULL_NODE);
/// The sentinel in every empty slot, and the current node of a thread that is not recorded.
pub(crate) static NULL_NODE: Node = Node::root();

impl Node {
    pub(crate) const fn root() -> Self {
        Self::new(NodeKey::NONE, NodeIndex(0), &NO_SITE, None, false)
    }

    const fn new(
        key: NodeKey,
        index: NodeIndex,
        site: &'static Site,
        parent: Option<&'static Self>,
        recursive: bool,
    ) -> Self {
        Self {
            key,
            index,
            entries: Counter::new(),
            trigger: Counter::new(),
            child_cache: [const { AtomicRef::new(&NULL_NODE) }; CHILD_CACHE_SLOTS],
            children: RefTable::new(&NO_CHILD),
            iterations: Counter::new(),
            site,
            parent,
            held: Counter::new(),
            recursive,
            review_requested: AtomicBool::new(false),
            child_count: AtomicU32::new(0),
            waits: Counter::new(),
            untraced_wait: Counter::new(),
            lost_wait: Counter::new(),
            thinned_wait: Counter::new(),
            blocking: Counter::new(),
            thinned_blocking: Counter::new(),
            read_only_blocking: Counter::new(),
            suspended: Counter::new(),
            next_whole_call: Counter::new(),
            estimated: Counter::new(),
            allocations: Counter::new(),
            allocated_bytes: Counter::new(),
            allocation_rate: AllocationRate::new(),
            older: List::new(),
        }
    }

    /// The fast path: counts an entry of the child `key` and returns it, if it is cached and not
    /// due to be timed.
    #[inline(always)]
    pub(crate) fn count_fast(&self, key: NodeKey) -> Option<&'static Self> {
        let child = self.child_cache[key.0 as usize % CHILD_CACHE_SLOTS].get();
        (child.key == key && child.count_if_untriggered()).then_some(child)
    }

    #[inline(always)]
    pub(crate) fn count_if_untriggered(&self) -> bool {
        let entry = self.entries.get().wrapping_add(1);
        let is_untriggered = entry < self.trigger.get();
        if is_untriggered {
            self.entries.set(entry);
        }
        is_untriggered
    }

    /// Whether `node` is a cached child. A resumption never matches, since it is cached in another
    /// slot.
    #[inline(always)]
    pub(crate) fn has_cached(&self, node: &Self) -> bool {
        self.child_cache[node.key.0 as usize % CHILD_CACHE_SLOTS].get().is(node)
    }

    /// Safe to call from any thread.
    pub(crate) fn has_child(&self, node: &Self) -> bool {
        self.search(node.key).is_some_and(|child| child.is(node))
    }

    /// Finds a child, and caches it.
    pub(crate) fn find(&self, key: NodeKey) -> Option<&'static Self> {
        let child_cache = &self.child_cache[key.home_slot() as usize % CHILD_CACHE_SLOTS];
        if child_cache.get().key == key {
            return Some(child_cache.get());
        }
        self.search(key).inspect(|child| child_cache.set(child))
    }

    fn search(&self, key: NodeKey) -> Option<&'static Self> {
        let slots =
            (0..self.children.len()).map(|n| self.children.slot(key.home_slot().wrapping_add(n)));
        slots
            .map(AtomicRef::get)
            .take_while(|child| child.key != NodeKey::NONE)
            .find(|child| child.key == key)
    }

    /// This node and those above it, up to the root.
    pub(crate) fn path(&'static self) -> impl Iterator<Item = &'static Self> {
        std::iter::successors(Some(self), |node| node.parent)
    }

    #[inline(always)]
    pub(crate) fn is(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }

    #[inline(always)]
    pub(crate) fn is_of(&self, site: &Site) -> bool {
        ptr::eq(self.site, site)
    }

    fn add_child(&self, child: &'static Self, arena: &Arena) -> Option<()> {
        let count = self.child_count.load(Relaxed) + 1;
        let len = self.children.len();
        if count * 2 > len {
            let slots = &*arena.slice((len * 2).max(8) as usize, || AtomicRef::new(&NULL_NODE))?;
            let old = (0..len).map(|n| self.children.slot(n).get());
            for sibling in old.filter(|sibling| sibling.key != NodeKey::NONE) {
                insert(sibling, |n| &slots[n as usize % slots.len()]);
            }
            self.children.grow(slots);
        }
        insert(child, |n| self.children.slot(n));
        self.child_count.store(count, Relaxed);
        Some(())
    }
}

/// Inserts `node` by linear probing. A table is never more than half full.
fn insert(node: &'static Node, slot: impl Fn(u32) -> &'static AtomicRef<Node>) {
    let mut slots = (0..).map(|n| slot(node.key.home_slot().wrapping_add(n)));
    if let Some(empty) = slots.find(|slot| slot.get().key == NodeKey::NONE) {
        empty.set(node);
    }
}

/// Where the cursor goes back to when a call ends.
#[derive(Clone, Copy)]
pub(crate) struct ReturnPoint(pub(crate) Option<&'static Node>);

impl ReturnPoint {
    /// The call was not recorded.
    pub(crate) const UNRECORDED: Self = Self(Some(&NULL_NODE));
    /// The call is being timed, and the recorder has its caller. Testing for this takes no load, so
    /// the branch is resolved before the call's own work ends.
    pub(crate) const TIMED: Self = Self(None);

    #[inline(always)]
    pub(crate) fn to(caller: &'static Node) -> Self {
        Self(Some(caller))
    }

    /// The caller's node, if `call` is its child and no resumption. Only then is `call` the node
    /// that the guard entered, and in the same thread's tree.
    #[inline]
    pub(crate) fn caller_of(self, call: &Node) -> Option<&'static Node> {
        self.0.filter(|caller| !call.key.is_of_future() && caller.has_child(call))
    }

    #[inline(always)]
    pub(crate) fn is_recorded(self) -> bool {
        self.0.is_none_or(|caller| !caller.is(&NULL_NODE))
    }
}

/// All the nodes of one thread. The next thread to be given the tree goes on counting in it.
pub(crate) struct CallTree {
    pub(crate) root: Node,
    nodes: List<Node>,
    len: AtomicU32,
    /// Calls that found the tree full.
    pub(crate) overflow: Counter,
}

impl CallTree {
    pub(crate) const fn new() -> Self {
        Self {
            root: Node::root(),
            nodes: List::new(),
            len: AtomicU32::new(1),
            overflow: Counter::new(),
        }
    }

    /// Every node but the root, newest first.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = &'static Node> + use<> {
        self.nodes.iter()
    }

    /// The node that entering `site` leads to from `from`, unless the tree is full. The root always
    /// has room, so every site can be counted.
    pub(crate) fn step(
        &self,
        from: &'static Node,
        site: &'static Site,
        key: NodeKey,
        arena: &Arena,
    ) -> Option<&'static Node> {
        if let Some(known) = from.find(key) {
            return Some(known);
        }
        let recursive = from.path().any(|node| node.is_of(site));
        let parent = from.parent.filter(|_| recursive && from.recursive).unwrap_or(from);
        let node = match parent.find(key) {
            Some(known) => known,
            None => {
                let index = self.len.load(Relaxed);
                if index >= MAX_NODES && parent.parent.is_some() {
                    return None;
                }
                let node = &*arena.keep(Node::new(
                    key,
                    NodeIndex(index),
                    site,
                    Some(parent),
                    recursive,
                ))?;
                self.len.store(index + 1, Relaxed);
                self.nodes.push(node);
                parent.add_child(node, arena)?;
                node
            }
        };
        if !parent.is(from) {
            from.add_child(node, arena)?;
        }
        Some(node)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Walk {
        tree: &'static CallTree,
        arena: Arena,
        sites: Vec<&'static Site>,
    }

    impl Walk {
        fn new(sites: usize) -> Self {
            let sites = (0..sites).map(|_| &*Box::leak(Box::new(Site::new(Place::Root))));
            Self {
                tree: Box::leak(Box::new(CallTree::new())),
                arena: Arena::new(),
                sites: sites.collect(),
            }
        }

        fn down(&self, path: impl IntoIterator<Item = usize>) -> Option<&'static Node> {
            path.into_iter().try_fold(&self.tree.root, |from, site| {
                let site = self.sites[site];
                self.tree.step(from, site, NodeKey::call(site.id()), &self.arena)
            })
        }
    }

    #[test]
    fn every_one_of_many_children_is_found_again() {
        let walk = Walk::new(3_000);
        let first: Vec<_> = (0..3_000).map(|site| walk.down([site]).unwrap()).collect();
        for (site, node) in first.into_iter().enumerate() {
            assert!(node.is_of(walk.sites[site]) && node.is(walk.down([site]).unwrap()));
        }
        assert_eq!(walk.tree.nodes().count(), 3_000);
    }

    #[test]
    fn recursion_of_any_depth_takes_two_nodes_a_site() {
        let walk = Walk::new(3);
        let deepest = walk.down((0..30_000).map(|depth| depth % 3)).unwrap();
        assert_eq!(walk.tree.nodes().count(), 6);
        assert!(deepest.recursive);
        let outermost = deepest.path().filter(|node| !node.recursive && node.parent.is_some());
        assert_eq!(outermost.count(), 3, "all three sites are still open");
    }

    #[test]
    fn a_full_tree_has_room_only_under_its_root() {
        let walk = Walk::new(301);
        let steps = (0..300).flat_map(|outer| (0..300).map(move |inner| [outer, inner]));
        let placed = steps.filter(|&path| walk.down(path).is_some()).count();
        assert!((65_000..MAX_NODES as usize).contains(&placed));
        assert!(walk.down([300]).is_some());
    }
}
