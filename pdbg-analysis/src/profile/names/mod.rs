//! Gives names and lines to what the fold knows by number.
//!
//! Line tables are slow to read, so an address is looked up only when its name is asked for.

pub mod causes;
pub mod culprits;
pub mod data;
pub mod probes;

use std::cell::RefCell;

use pdbg_core::record::{Frame, NodeId, ThreadId};
use pdbg_report::{Access, Location, paths};

use self::probes::ProbeNames;
use super::stacks::StackProfile;
use crate::catalog::Catalog;
use crate::catalog::frames::{innermost_user_frame, short_name, user_frames};
use crate::collections::map::Map;
use crate::fold::ended_threads::ThreadRow;
use crate::fold::memory::InstructionSite;
use crate::fold::memory::tables::ThreadAccess;
use crate::model::ids::CodeLocation;
use crate::thresholds::*;

pub struct Names<'a> {
    pub catalog: Catalog,
    pub probes: ProbeNames,
    pub stacks: StackProfile<'a>,
    /// By the first thread of each row.
    threads: Map<ThreadId, String>,
    /// For the threads that share a name, one that tells them apart.
    namesakes: Map<ThreadId, String>,
    symbols: &'a dyn Fn(u64) -> Vec<Frame>,
    locates_stalls: bool,
    /// The user's frame at each instruction that has been looked up.
    user_frames: RefCell<Map<u64, Frame>>,
}

impl<'a> Names<'a> {
    pub fn new(
        catalog: Catalog,
        stacks: StackProfile<'a>,
        threads: &[ThreadRow],
        symbols: &'a dyn Fn(u64) -> Vec<Frame>,
        locates_stalls: bool,
    ) -> Self {
        let (probes, user_frames) = (ProbeNames::new(&catalog), RefCell::default());
        let mut counts = Map::<&str, usize>::default();
        threads.iter().for_each(|row| *counts.get_or_default(&row.name) += 1);
        let namesakes = threads.iter().filter(|row| counts.get(&row.name.as_str()) > Some(&1));
        let namesakes =
            namesakes.map(|row| (row.first, format!("{} (thread-{})", row.name, row.first.0)));
        let namesakes = namesakes.collect();
        let threads = threads.iter().map(|row| (row.first, row.name.clone())).collect();
        Self { catalog, probes, stacks, threads, namesakes, symbols, locates_stalls, user_frames }
    }

    /// The frames that go on from `address`, the innermost first.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        (self.symbols)(address)
    }

    /// The same, or none if the run's stalls are too few to be worth locating.
    fn stall_frames(&self, address: u64) -> Vec<Frame> {
        if self.locates_stalls { self.frames(address) } else { Vec::new() }
    }

    pub fn probe(&self, location: CodeLocation) -> &str {
        self.probes.name(location.into())
    }

    /// The name of the innermost probe at a node.
    pub fn probe_at(&self, node: NodeId) -> &str {
        self.probe(self.catalog.location(node))
    }

    pub fn thread(&self, row: ThreadId) -> &str {
        self.threads.get(&row).map_or("other threads", String::as_str)
    }

    /// A thread's name, with its number, if another has that name too.
    pub fn distinct_thread(&self, row: ThreadId) -> &str {
        self.namesakes.get(&row).map_or(self.thread(row), String::as_str)
    }

    pub fn code(&self, site: InstructionSite) -> Location {
        let mut known = self.user_frames.borrow_mut();
        let frame = known.get_or_insert_with(site.code, || {
            let frames = self.stall_frames(site.code + 1);
            // Inside std the function says more than the line does.
            let name = |frame: &Frame| {
                short_name(if frame.function.is_empty() { &frame.library } else { &frame.function })
            };
            let function = frames.last().map(name);
            let function = function.filter(|name| !name.starts_with('{')).unwrap_or_default();
            innermost_user_frame(&frames).unwrap_or(Frame { function, ..Frame::default() })
        });
        let Frame { function, file, line, .. } = frame.clone();
        Location { probe: self.probe(site.location).to_owned(), function, file, line }
    }

    /// The frame outside every dependency, among those that were inlined at an instruction.
    pub fn own_frame(&self, site: InstructionSite) -> Option<Frame> {
        let frames = self.stall_frames(site.code + 1);
        user_frames(&frames).find(|frame| paths::dependency(&frame.file).is_none()).cloned()
    }

    pub fn access(&self, access: ThreadAccess) -> Access {
        Access {
            thread: self.distinct_thread(access.thread).to_owned(),
            offset: (access.address % CACHE_LINE_BYTES) as u32,
            size: access.size.into(),
            writes: access.writes,
            data: self.data(access.owner).name,
            data_offset: access.offset,
            location: self.code(access.site),
        }
    }
}
