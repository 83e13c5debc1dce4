//! Gives the nodes of all threads' trees common ids, and defines each thing once.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::calibration;
use crate::call_tree::Node;
use crate::program::{StartupFacts, startup_facts};
use crate::record::{
    CodeSnippet, InstructionSet, NodeId, NodeInfo, ProcessInfo, Record, Region, SiteId,
};
use crate::site::{Place, Site};
use crate::symbols;

/// The most nodes over all threads. Further ones are filed directly under the root.
const MAX_NODES: usize = 262_144;
/// The most blocks of sampled code that are copied for decoding.
const MAX_CODE_BLOCKS: usize = 16_384;
/// The code copied on each side of a block: enough for a decoder to synchronise, and to see a whole
/// loop.
const CODE_MARGIN_BYTES: u64 = 320;

#[derive(Default)]
pub(super) struct Catalog {
    /// By id.
    sites: Vec<Option<&'static Site>>,
    nodes: FxHashMap<NodeInfo, NodeId>,
    /// The addresses of the blocks of code that are defined, sorted.
    blocks: Vec<u64>,
    pub(super) definitions: Vec<Record>,
}

impl Catalog {
    #[inline(never)]
    fn site(&mut self, site: &'static Site) -> SiteId {
        let index = site.id().0 as usize;
        self.sites.resize(self.sites.len().max(index + 1), None);
        if self.sites[index].replace(site).is_none()
            && let Some(info) = site.place.describe(symbols::functions_at)
        {
            self.definitions.push(Record::Site(site.id(), Box::new(info)));
        }
        site.id()
    }

    pub(super) fn region(&mut self, region: Region, site: &'static Site) {
        if !matches!(site.place, Place::Root) {
            self.site(site);
        }
        self.definitions.push(Record::Region(region));
    }

    /// The id of `node`, whose parent has the id `parent`.
    pub(super) fn node(&mut self, node: &Node, parent: NodeId) -> NodeId {
        let site = self.site(node.site);
        let (resumed, closure) = (node.key.is_resumption(), node.key.closure_kind());
        self.node_id(NodeInfo { parent, site, recursive: node.recursive, resumed, closure })
    }

    fn node_id(&mut self, info: NodeInfo) -> NodeId {
        if let Some(&id) = self.nodes.get(&info) {
            return id;
        }
        let under_root = NodeInfo { parent: NodeId::ROOT, recursive: false, ..info };
        if self.nodes.len() >= MAX_NODES && info != under_root {
            return self.node_id(under_root);
        }
        let id = NodeId(self.nodes.len() as u32 + 1);
        self.nodes.insert(info, id);
        self.definitions.push(Record::Node(info));
        id
    }

    /// Defines the code around a sampled address, if it is new.
    pub(super) fn code(&mut self, address: u64) {
        if self.blocks.is_empty() {
            let (atomic_ns, rewrite_ns) = calibration::accesses();
            let StartupFacts { tick, private_cache_bytes, .. } = *startup_facts();
            let statics = symbols::statics();
            let process = ProcessInfo {
                instruction_set: InstructionSet::NATIVE,
                atomic_ns,
                rewrite_ns,
                tick,
                private_cache_bytes,
                statics,
            };
            self.definitions.push(Record::Process(Box::new(process)));
        }
        let block = address - address % CodeSnippet::BLOCK;
        if let Err(position) = self.blocks.binary_search(&block)
            && self.blocks.len() < MAX_CODE_BLOCKS
        {
            self.blocks.insert(position, block);
            let around = block.saturating_sub(CODE_MARGIN_BYTES)
                ..block.saturating_add(CodeSnippet::BLOCK + CODE_MARGIN_BYTES);
            let (start, bytes) = symbols::read_code(address, around);
            self.definitions.push(Record::Code(Box::new(CodeSnippet { address, start, bytes })));
        }
    }

    pub(super) fn unreliable_sites(&self) -> Vec<SiteId> {
        let mut ids = Vec::new();
        for site in &self.sites {
            if let Some(site) = site
                && site.unreliable.load(Relaxed)
            {
                ids.push(site.id());
            }
        }
        ids
    }
}
