//! The sites and nodes that the records have defined.

use std::sync::Arc;

use pdbg_core::record::{self, Frame, NodeId, NodeInfo, SiteId, SiteInfo, Subject};
use rustc_hash::FxHashMap;

use super::names;
use super::stacks::Stack;
use super::terms::Source;
use crate::ObjectKind;

/// The objects of one name, or the hidden waits from one stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ObjectId(pub(super) u32);

/// What a wait is for, whether or not a wrapper saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Role {
    Lock,
    Barrier,
    /// Work, or some condition: an empty channel, a condvar, a parked thread.
    Work,
    /// Room in a full channel.
    Room,
    Join,
}

#[derive(Clone)]
pub(super) struct ObjectInfo {
    pub(super) name: String,
    pub(super) kind: ObjectKind,
    /// Whether or not a wrapper saw it.
    pub(super) is_channel: bool,
    pub(super) file: String,
    pub(super) line: u32,
}

/// What a node is an entry or a use of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Root,
    Probe(SiteId),
    Object(ObjectId),
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub(super) parent: NodeId,
    pub(super) target: Target,
    /// At an object's node.
    pub(super) role: Option<Role>,
    pub(super) recursive: bool,
    pub(super) resumed: bool,
}

const ROOT: Node = Node {
    parent: NodeId::ROOT,
    target: Target::Root,
    role: None,
    recursive: false,
    resumed: false,
};

#[derive(Clone, Default)]
pub(super) struct Catalog {
    probes: FxHashMap<SiteId, Arc<SiteInfo>>,
    objects: Vec<ObjectInfo>,
    object_of_site: FxHashMap<SiteId, (ObjectId, Role)>,
    object_of_name: FxHashMap<(ObjectKind, String), ObjectId>,
    stacks: FxHashMap<Stack, ObjectId>,
    /// The root is not among them. A parent always comes before its children.
    nodes: Vec<Node>,
}

impl Catalog {
    pub(super) fn define_site(&mut self, id: SiteId, site: SiteInfo) {
        let mut add = |info| {
            self.objects.push(info);
            ObjectId(self.objects.len() as u32 - 1)
        };
        let object = match site.what {
            Subject::Probe { .. } => {
                self.probes.insert(id, Arc::new(site));
                return;
            }
            Subject::Hidden(frames) => {
                let (stack, role) = Stack::new(frames);
                (
                    *self
                        .stacks
                        .entry(stack)
                        .or_insert_with_key(|stack| add(stack.place(&|_| Vec::new()))),
                    role,
                )
            }
            Subject::Object { kind, ref content } => {
                let (kind, role) = match kind {
                    record::ObjectKind::Mutex => (ObjectKind::Mutex, Role::Lock),
                    record::ObjectKind::RwLock => (ObjectKind::RwLock, Role::Lock),
                    record::ObjectKind::Condvar => (ObjectKind::Condvar, Role::Work),
                    record::ObjectKind::Barrier => (ObjectKind::Barrier, Role::Barrier),
                    record::ObjectKind::ChannelEmpty => (ObjectKind::Channel, Role::Work),
                    record::ObjectKind::ChannelFull => (ObjectKind::Channel, Role::Room),
                    record::ObjectKind::Join => (ObjectKind::Join, Role::Join),
                };
                let name = names::object(&site, kind, content.as_deref());
                let info = ObjectInfo {
                    name: name.clone(),
                    kind,
                    is_channel: kind == ObjectKind::Channel,
                    file: site.file,
                    line: site.line,
                };
                (*self.object_of_name.entry((kind, name)).or_insert_with(|| add(info)), role)
            }
        };
        self.object_of_site.insert(id, object);
    }

    /// Finds the lines of the hidden waits that are `worth_it`. Several stacks may come to one row.
    pub(super) fn locate(
        &mut self,
        worth_it: impl Fn(ObjectId) -> bool,
        symbols: &dyn Fn(u64) -> Vec<Frame>,
    ) {
        let mut stacks: Vec<_> = self.stacks.iter().collect();
        stacks.sort_by_key(|&(_, &id)| id);
        for (stack, &id) in stacks {
            let info = &mut self.objects[id.0 as usize];
            if worth_it(id) {
                *info = stack.place(symbols);
            }
            self.object_of_name.entry((info.kind, info.name.clone())).or_insert(id);
        }
    }

    /// The first of the objects that share a row with this one.
    pub(super) fn row_of(&self, id: ObjectId) -> ObjectId {
        let info = self.object(id);
        self.object_of_name.get(&(info.kind, info.name.clone())).copied().unwrap_or(id)
    }

    pub(super) fn define_node(&mut self, NodeInfo { parent, site, recursive, resumed }: NodeInfo) {
        let (object, role) = self.object_of_site.get(&site).copied().unzip();
        let target = object.map_or(Target::Probe(site), Target::Object);
        self.nodes.push(Node { parent, target, role, recursive, resumed });
    }

    /// A copy in which `id` and the nodes above it stand for no probe.
    pub(super) fn rooted_at(&self, id: NodeId) -> Self {
        let mut copy = self.clone();
        for index in self.path(id).filter_map(|node| (node.0 as usize).checked_sub(1)) {
            copy.nodes[index].target = Target::Root;
        }
        copy
    }

    pub(super) fn node(&self, id: NodeId) -> Node {
        (id.0 as usize)
            .checked_sub(1)
            .and_then(|index| self.nodes.get(index))
            .copied()
            .unwrap_or(ROOT)
    }

    /// The node and those above it, up to the root.
    pub(super) fn path(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&id| (id != NodeId::ROOT).then(|| self.node(id).parent))
    }

    /// The innermost probe at a node.
    pub(super) fn source(&self, id: NodeId) -> Source {
        let node = self.node(id);
        match node.target {
            Target::Root => Source::Unprobed,
            Target::Probe(site) => Source::Probe(site),
            Target::Object(_) => self.source(node.parent),
        }
    }

    pub(super) fn object_at(&self, id: NodeId) -> Option<ObjectId> {
        match self.node(id).target {
            Target::Object(object) => Some(object),
            Target::Root | Target::Probe(_) => None,
        }
    }

    pub(super) fn object(&self, id: ObjectId) -> &ObjectInfo {
        &self.objects[id.0 as usize]
    }

    pub(super) fn probes(&self) -> impl Iterator<Item = (SiteId, &SiteInfo)> {
        self.probes.iter().map(|(&id, site)| (id, &**site))
    }
}
