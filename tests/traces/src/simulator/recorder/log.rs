//! The records of a run, and the sites, nodes and code that they name.

use std::collections::HashMap;

use pdbg_core::Nanos;
use pdbg_core::governor::Governor;
use pdbg_core::record::{
    CodeSnippet, ExecutionMode, Frame, LockContent, NodeId, NodeInfo, ObjectInstance, ObjectKind,
    ProbeKind, Record, SiteId, SiteInfo, SiteKind, Thinning, ThreadId, ThreadRecord,
};

use super::super::Computer;
use super::COLLECTOR_INTERVAL_NS;
use crate::machine::Loop;
use crate::stacks::InventedStacks;

#[derive(Default)]
pub(crate) struct Log {
    pub(crate) definitions: Vec<Record>,
    pub(crate) stacks: InventedStacks,
    pub(crate) governor: Governor,
    /// As last delivered.
    thinning: Thinning,
    facts: Vec<(u64, Record)>,
    probes: Vec<(&'static str, SiteId)>,
    sites: Vec<SiteInfo>,
    nodes: HashMap<NodeInfo, NodeId>,
    loops: Vec<(&'static [u8], NodeId)>,
    instances: u32,
}

impl Log {
    /// The site of the function `t::name`.
    pub(crate) fn probe(&mut self, name: &'static str, execution: ExecutionMode) -> SiteId {
        if let Some(known) = self.probes.iter().find(|known| known.0 == name) {
            return known.1;
        }
        let what = SiteKind::Probe {
            kind: ProbeKind::Function,
            execution,
            module: "t".to_owned(),
            marker: format!("t::{name}::__pdbg_marker"),
            function_label: None,
        };
        let site = self.site(None, what);
        self.probes.push((name, site));
        site
    }

    pub(crate) fn object(
        &mut self,
        kind: ObjectKind,
        label: &str,
        guards: Option<LockContent>,
    ) -> SiteId {
        self.site(Some(label), SiteKind::Object { kind, content: None, guards })
    }

    /// The site of a stack that has these functions, innermost first.
    pub(crate) fn stack(&mut self, functions: &[&str]) -> SiteId {
        let frame = |name: &&str| Frame { function: (*name).to_owned(), ..Frame::default() };
        self.site(None, SiteKind::Hidden(functions.iter().map(frame).collect()))
    }

    pub(crate) fn site(&mut self, label: Option<&str>, what: SiteKind) -> SiteId {
        let is_same = |site: &SiteInfo| site.label.as_deref() == label && site.what == what;
        let index = self.sites.iter().position(is_same).unwrap_or_else(|| {
            let (label, line) = (label.map(str::to_owned), self.sites.len() as u32 + 1);
            let info = SiteInfo { what, label, file: "src/t.rs".to_owned(), line };
            self.definitions.push(Record::Site(SiteId(line), Box::new(info.clone())));
            self.sites.push(info);
            self.sites.len() - 1
        });
        SiteId(index as u32 + 1)
    }

    pub(crate) fn instance(&mut self) -> ObjectInstance {
        self.instances += 1;
        ObjectInstance(self.instances)
    }

    pub(super) fn is_hidden(&self, site: SiteId) -> bool {
        matches!(self.sites[site.0 as usize - 1].what, SiteKind::Hidden(_))
    }

    pub(super) fn node(&mut self, parent: NodeId, site: SiteId, resumed: bool) -> NodeId {
        let info = NodeInfo { parent, site, recursive: false, resumed, closure: None };
        let next = NodeId(self.nodes.len() as u32 + 1);
        *self.nodes.entry(info).or_insert_with(|| {
            self.definitions.push(Record::Node(info));
            next
        })
    }

    /// The address that a sample lands on. Each node has its own copy of a loop.
    pub(super) fn address(&mut self, Loop(bytes, offset): Loop, node: NodeId) -> u64 {
        let known = self.loops.iter().position(|known| *known == (bytes, node));
        let start = 0x1000 * (1 + known.unwrap_or(self.loops.len()) as u64);
        if known.is_none() {
            self.loops.push((bytes, node));
            let code = CodeSnippet { address: start + offset, start, bytes: bytes.to_vec() };
            self.definitions.push(Record::Code(Box::new(code)));
        }
        start + offset
    }

    pub(super) fn push(&mut self, at: u64, thread: usize, fact: ThreadRecord) {
        self.facts.push((at, Record::Thread(ThreadId(thread as u64), Nanos(at), fact)));
    }

    pub(crate) fn set_budget(&self, computer: Computer) {
        let cores = computer.cores as u32;
        let earning = if computer.is_in_debt { cores.min(32) / 8 } else { cores };
        self.governor.set_cores(earning, cores.into(), Nanos::ZERO);
        while computer.is_in_debt && self.governor.thinning().of_waits() == 1 {
            self.governor.spend(Nanos::micros(10), Nanos::ZERO);
        }
    }

    /// The collector's tick.
    pub(crate) fn review(&mut self, now: u64) {
        let thinning = self.governor.thinning();
        if std::mem::replace(&mut self.thinning, thinning) != thinning {
            self.facts
                .push((now.saturating_sub(COLLECTOR_INTERVAL_NS), Record::Thinning(thinning)));
        }
        self.governor.review(Nanos(now));
    }

    /// Takes out all the records so far, in the order in which the collector hands them on.
    pub(crate) fn take_records(&mut self) -> Vec<Record> {
        self.facts.sort_by_key(|fact| fact.0);
        self.definitions.drain(..).chain(self.facts.drain(..).map(|fact| fact.1)).collect()
    }
}
