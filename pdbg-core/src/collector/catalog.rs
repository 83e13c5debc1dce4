//! Gives the nodes of all threads' trees common ids, and defines each thing once.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::node::Node;
use crate::platform;
use crate::record::{Code, NodeId, NodeInfo, Record, SiteId};
use crate::site::Site;

/// Past this many chains of probes over all threads, a new one is filed directly under the root.
const MOST_NODES: usize = 262_144;
/// Past this many sampled addresses, new ones are not decoded.
const MOST_ADDRESSES: usize = 65_536;
/// Enough code before an address for a decoder to fall in step, and after it to see a loop's end.
const CODE_BEFORE: u64 = 192;
const CODE_AFTER: u64 = 192;

#[derive(Default)]
pub(super) struct Catalog {
    sites: FxHashMap<SiteId, &'static Site>,
    nodes: FxHashMap<NodeInfo, NodeId>,
    addresses: FxHashSet<u64>,
    definitions: Vec<Record>,
}

impl Catalog {
    /// The id of `node`, whose parent has the id `parent`.
    pub(super) fn node(&mut self, node: &Node, parent: NodeId) -> NodeId {
        let site = node.site.id();
        if self.sites.insert(site, node.site).is_none() {
            self.definitions
                .extend(node.site.describe().map(|info| Record::Site(site, Box::new(info))));
        }
        let (resumed, closure) = (node.key.is_resumption(), node.key.closure_kind());
        let mut info = NodeInfo { parent, site, recursive: node.recursive, resumed, closure };
        if self.nodes.len() >= MOST_NODES && !self.nodes.contains_key(&info) {
            info = NodeInfo { parent: NodeId::ROOT, recursive: false, ..info };
        }
        let next = NodeId(self.nodes.len() as u32 + 1);
        *self.nodes.entry(info).or_insert_with(|| {
            self.definitions.push(Record::Node(info));
            next
        })
    }

    /// Defines the code around a sampled address, if it is new.
    pub(super) fn code(&mut self, address: u64) {
        if self.addresses.len() < MOST_ADDRESSES && self.addresses.insert(address) {
            let around = address.saturating_sub(CODE_BEFORE)..address.saturating_add(CODE_AFTER);
            let (start, bytes) = platform::read_code(address, around);
            self.definitions.push(Record::Code(Box::new(Code { address, start, bytes })));
        }
    }

    pub(super) fn sites(&self) -> impl Iterator<Item = &'static Site> {
        self.sites.values().copied()
    }

    pub(super) fn take_definitions(&mut self) -> impl Iterator<Item = Record> {
        self.definitions.drain(..)
    }
}
