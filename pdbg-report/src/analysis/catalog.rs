//! The sites and nodes that the records have defined.

use std::sync::Arc;

use pdbg_core::record::{self, NodeId, NodeInfo, SiteId, SiteInfo, Subject};
use rustc_hash::FxHashMap;

use super::names;
use super::terms::Source;
use crate::ObjectKind;

/// A row of the report's objects. Several sites may share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ObjectId(pub(super) u32);

#[derive(Clone)]
pub(super) struct ObjectInfo {
    pub(super) name: String,
    pub(super) kind: ObjectKind,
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
    pub(super) recursive: bool,
    pub(super) resumed: bool,
}

const ROOT: Node =
    Node { parent: NodeId::ROOT, target: Target::Root, recursive: false, resumed: false };

#[derive(Clone, Default)]
pub(super) struct Catalog {
    probes: FxHashMap<SiteId, Arc<SiteInfo>>,
    objects: Vec<ObjectInfo>,
    object_of_site: FxHashMap<SiteId, ObjectId>,
    object_of_name: FxHashMap<(ObjectKind, String), ObjectId>,
    /// The root is not among them. A parent always comes before its children.
    nodes: Vec<Node>,
}

impl Catalog {
    pub(super) fn define_site(&mut self, id: SiteId, site: SiteInfo) {
        let Subject::Object { kind, content } = &site.what else {
            self.probes.insert(id, Arc::new(site));
            return;
        };
        let kind = match kind {
            record::ObjectKind::Mutex => ObjectKind::Mutex,
            record::ObjectKind::RwLock => ObjectKind::RwLock,
            record::ObjectKind::Condvar => ObjectKind::Condvar,
            record::ObjectKind::Barrier => ObjectKind::Barrier,
            record::ObjectKind::ChannelEmpty | record::ObjectKind::ChannelFull => {
                ObjectKind::Channel
            }
            record::ObjectKind::Join => ObjectKind::Join,
        };
        let name = names::object(&site, kind, content.as_deref());
        let object = *self.object_of_name.entry((kind, name.clone())).or_insert_with(|| {
            self.objects.push(ObjectInfo { name, kind, file: site.file, line: site.line });
            ObjectId(self.objects.len() as u32 - 1)
        });
        self.object_of_site.insert(id, object);
    }

    pub(super) fn define_node(&mut self, NodeInfo { parent, site, recursive, resumed }: NodeInfo) {
        let target = self
            .object_of_site
            .get(&site)
            .map_or(Target::Probe(site), |&object| Target::Object(object));
        self.nodes.push(Node { parent, target, recursive, resumed });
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
