//! The sites, nodes and stacks that the records have defined.

pub mod awaits;
pub mod frames;
pub mod function_names;
pub mod hidden_waits;
pub mod mechanisms;
pub mod origins;
pub mod runtime_states;
pub mod symbol_names;
pub mod system_calls;

use std::sync::Arc;

use pdbg_core::record;
use pdbg_core::record::{
    ClosureKind, ExecutionMode, Frame, LockContent, NodeId, NodeInfo, ProcessInfo, SiteId,
    SiteInfo, SiteKind, StackInfo, Thinning,
};
use pdbg_report::ObjectKind;

use self::awaits::{AwaitClass, await_class};
use self::hidden_waits::HiddenWaitStack;
use self::runtime_states::{RuntimeState, runtime_state_at};
use self::symbol_names::object_name;
use crate::collections::map::Map;
use crate::model::ids::{CodeLocation, ObjectId, WaitRole};
use crate::thresholds::*;

#[derive(Clone)]
pub struct ObjectInfo {
    pub name: String,
    pub kind: ObjectKind,
    /// What it is, wrapped or hidden, such as `channel`.
    pub primitive: &'static str,
    /// It is a hidden lock, one wait for which may last through several of its releases.
    pub lasts_until_acquired: bool,
    /// It is a hidden lock whose waiters each sleep at an address of their own.
    pub parks: bool,
    pub file: String,
    pub line: u32,
}

impl ObjectInfo {
    pub fn is_channel(&self) -> bool {
        self.primitive == ObjectKind::Channel.name()
    }
}

/// What a node of the call tree stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NodeTarget {
    Root,
    Probe(SiteId),
    Object(ObjectId),
}

#[derive(Clone, Copy)]
pub struct CallNode {
    pub parent: NodeId,
    pub target: NodeTarget,
    /// Set at the node of an object.
    pub role: Option<WaitRole>,
    pub recursive: bool,
    pub resumed: bool,
    pub site: SiteId,
    pub closure: Option<ClosureKind>,
    pub execution: ExecutionMode,
    /// Set at the node of a hidden wait or a stack that is inside a runtime.
    pub runtime_state: Option<RuntimeState>,
    /// Set at the node of a stack at which a task awaits or is woken, if that tells what for.
    pub await_class: Option<AwaitClass>,
}

impl CallNode {
    /// Whether its time is that of a future's polls.
    pub fn is_poll(self) -> bool {
        self.execution.is_async && self.closure.is_none()
    }
}

const ROOT: CallNode = CallNode {
    parent: NodeId::ROOT,
    target: NodeTarget::Root,
    role: None,
    recursive: false,
    resumed: false,
    site: SiteId(0),
    closure: None,
    execution: ExecutionMode::PLAIN,
    runtime_state: None,
    await_class: None,
};

#[derive(Clone, Default)]
pub struct Catalog {
    pub process: Arc<ProcessInfo>,
    /// How much the latest records are thinned, and the most that any have been.
    pub thinning_now: Thinning,
    pub most_thinning: Thinning,
    probes: Map<SiteId, Arc<SiteInfo>>,
    /// Watches, and the stacks of allocations.
    data: Map<SiteId, Arc<SiteInfo>>,
    objects: Vec<ObjectInfo>,
    object_of_site: Map<SiteId, (ObjectId, WaitRole)>,
    /// The first site of each object.
    site_of_object: Map<ObjectId, SiteId>,
    object_of_name: Map<(ObjectKind, String), ObjectId>,
    /// `None` where locks of one name guard different types.
    guards: Map<ObjectId, Option<LockContent>>,
    hidden_waits: Map<HiddenWaitStack, ObjectId>,
    /// The addresses on the stack of each site of hidden waits or wakes, the innermost first.
    pub hooked_stacks: Map<SiteId, Arc<[u64]>>,
    /// In the order of their ids.
    pub stacks: Vec<StackInfo>,
    runtime_states: Map<SiteId, RuntimeState>,
    await_classes: Map<SiteId, AwaitClass>,
    object_states: Map<ObjectId, RuntimeState>,
    /// The probes that were open when a `pdbg::profile` began, which its report leaves out.
    left_out: Vec<SiteId>,
    /// Indexed by id less one, since the root is not stored. A parent comes before its children.
    nodes: Vec<CallNode>,
}

impl Catalog {
    pub fn machine(&self) -> Machine {
        Machine::of(&self.process)
    }

    pub fn define_site(&mut self, id: SiteId, site: SiteInfo) {
        let mut add = |info| {
            self.objects.push(info);
            ObjectId(self.objects.len() as u32 - 1)
        };
        let object = match site.what {
            SiteKind::Probe { .. } => {
                self.probes.insert(id, Arc::new(site));
                return;
            }
            SiteKind::Watch { .. } | SiteKind::Allocation(_) => {
                self.data.insert(id, Arc::new(site));
                return;
            }
            SiteKind::Hidden(frames) => {
                if let Some(state) = runtime_state_at(&frames) {
                    self.runtime_states.insert(id, state);
                }
                if let Some(class) = await_class(&frames) {
                    self.await_classes.insert(id, class);
                }
                self.hooked_stacks.insert(id, frames.iter().map(|frame| frame.address).collect());
                let (stack, role) = HiddenWaitStack::new(frames);
                (
                    *self
                        .hidden_waits
                        .get_or_insert_with(stack.clone(), || add(stack.place(&|_| Vec::new()))),
                    role,
                )
            }
            SiteKind::Object { kind, ref content, ref guards } => {
                let (kind, role) = match kind {
                    record::ObjectKind::Mutex => (ObjectKind::Mutex, WaitRole::Lock),
                    record::ObjectKind::RwLock => (ObjectKind::RwLock, WaitRole::Lock),
                    record::ObjectKind::Condvar => (ObjectKind::Condvar, WaitRole::Work),
                    record::ObjectKind::Barrier => (ObjectKind::Barrier, WaitRole::Barrier),
                    record::ObjectKind::ChannelEmpty => (ObjectKind::Channel, WaitRole::Work),
                    record::ObjectKind::ChannelFull => (ObjectKind::Channel, WaitRole::Room),
                    record::ObjectKind::Join => (ObjectKind::Join, WaitRole::Join),
                };
                let name = object_name(&site, kind, content.as_deref());
                let info = ObjectInfo {
                    name: name.clone(),
                    kind,
                    primitive: kind.name(),
                    lasts_until_acquired: false,
                    parks: false,
                    file: site.file,
                    line: site.line,
                };
                let object = *self.object_of_name.get_or_insert_with((kind, name), || add(info));
                let known = self.guards.get_or_insert_with(object, || guards.clone());
                known.take_if(|known| Some(&*known) != guards.as_ref());
                (object, role)
            }
        };
        if let Some(&state) = self.runtime_states.get(&id) {
            self.object_states.insert(object.0, state);
        }
        self.site_of_object.get_or_insert(object.0, id);
        self.object_of_site.insert(id, object);
    }

    /// Finds the lines of the hidden waits that are `worth_it`. Several stacks may then share a
    /// row. A standard stream's lock that its stack leaves open is that of `stream`. A second call
    /// changes nothing.
    pub fn locate(
        &mut self,
        worth_it: &dyn Fn(ObjectId) -> bool,
        stream: Option<&'static str>,
        symbols: &dyn Fn(u64) -> Vec<Frame>,
    ) {
        for (stack, id) in std::mem::take(&mut self.hidden_waits).into_vec() {
            let info = &mut self.objects[id.0 as usize];
            if worth_it(id) {
                *info = stack.or_at(stream).place(symbols);
            }
            self.object_of_name.get_or_insert((info.kind, info.name.clone()), id);
        }
    }

    /// The first of the objects that share a row with this one.
    pub fn row_of(&self, id: ObjectId) -> ObjectId {
        let info = self.object(id);
        self.object_of_name.get(&(info.kind, info.name.clone())).copied().unwrap_or(id)
    }

    pub fn define_node(&mut self, info: NodeInfo) {
        let NodeInfo { parent, site, recursive, resumed, closure } = info;
        let (object, role) = self.object_of_site.get(&site).copied().unzip();
        let mut target = object.map_or(NodeTarget::Probe(site), NodeTarget::Object);
        if closure.is_some() && self.left_out.contains(&site) {
            target = NodeTarget::Root;
        }
        let execution = match self.probes.get(&site).map(|site| &site.what) {
            Some(SiteKind::Probe { execution, .. }) => *execution,
            _ => ExecutionMode::PLAIN,
        };
        let runtime_state = self.runtime_states.get(&site).copied();
        self.nodes.push(CallNode {
            parent,
            target,
            role,
            recursive,
            resumed,
            site,
            closure,
            execution,
            runtime_state,
            await_class: self.await_classes.get(&site).copied(),
        });
    }

    /// A copy in which `id`, the nodes above it, and their closures stand for no probe.
    pub fn rooted_at(&self, id: NodeId) -> Self {
        let mut copy = self.clone();
        for index in self.path(id).filter_map(|node| (node.0 as usize).checked_sub(1)) {
            copy.nodes[index].target = NodeTarget::Root;
            copy.left_out.push(self.nodes[index].site);
        }
        let is_left_out =
            |node: &&mut CallNode| node.closure.is_some() && copy.left_out.contains(&node.site);
        copy.nodes.iter_mut().filter(is_left_out).for_each(|node| node.target = NodeTarget::Root);
        copy
    }

    #[inline(never)]
    pub fn node(&self, id: NodeId) -> CallNode {
        (id.0 as usize)
            .checked_sub(1)
            .and_then(|index| self.nodes.get(index))
            .copied()
            .unwrap_or(ROOT)
    }

    /// The node and those above it, up to the root.
    pub fn path(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&id| (id != NodeId::ROOT).then(|| self.node(id).parent))
    }

    /// The innermost probe at a node.
    #[inline(never)]
    pub fn location(&self, id: NodeId) -> CodeLocation {
        let node = self.node(id);
        match node.target {
            NodeTarget::Root => CodeLocation::Unprobed,
            NodeTarget::Probe(site) => CodeLocation::Probe(site),
            NodeTarget::Object(_) => self.location(node.parent),
        }
    }

    /// The node of the probe that used the object at `id`. Any other node is its own caller.
    pub fn caller(&self, id: NodeId) -> NodeId {
        if self.object_at(id).is_some() { self.node(id).parent } else { id }
    }

    pub fn object_at(&self, id: NodeId) -> Option<ObjectId> {
        match self.node(id).target {
            NodeTarget::Object(object) => Some(object),
            NodeTarget::Root | NodeTarget::Probe(_) => None,
        }
    }

    /// Whether the innermost probe at a node is a loop, block or statement.
    pub fn is_statement(&self, id: NodeId) -> bool {
        let NodeTarget::Probe(site) = self.node(id).target else { return false };
        let what = self.probes.get(&site).map(|site| &site.what);
        matches!(
            what,
            Some(SiteKind::Probe { kind: record::ProbeKind::Loop | record::ProbeKind::Block, .. })
        )
    }

    /// The runtime's state, for an object that is the runtime's own.
    pub fn runtime_state_of(&self, id: ObjectId) -> Option<RuntimeState> {
        self.object_states.get(&id).copied().filter(|runtime_state| runtime_state.is_own_wait())
    }

    pub fn is_hidden(&self, id: NodeId) -> bool {
        self.object_at(id).is_some_and(|object| self.object(object).kind == ObjectKind::Hidden)
    }

    pub fn object(&self, id: ObjectId) -> &ObjectInfo {
        &self.objects[id.0 as usize]
    }

    pub fn site_of(&self, object: ObjectId) -> Option<SiteId> {
        self.site_of_object.get(&object).copied()
    }

    pub fn object_of(&self, site: SiteId) -> Option<&ObjectInfo> {
        self.object_of_site.get(&site).map(|&(id, _)| self.object(id))
    }

    pub fn data_site(&self, site: SiteId) -> Option<&SiteInfo> {
        self.data.get(&site).map(Arc::as_ref)
    }

    pub fn data_sites(&self) -> impl Iterator<Item = &SiteInfo> {
        self.data.values().map(Arc::as_ref)
    }

    /// The content of a lock.
    pub fn guards(&self, id: ObjectId) -> Option<&LockContent> {
        self.guards.get(&id)?.as_ref()
    }

    pub fn probes(&self) -> impl Iterator<Item = (SiteId, &SiteInfo)> {
        self.probes.iter().map(|(id, site)| (*id, &**site))
    }
}
