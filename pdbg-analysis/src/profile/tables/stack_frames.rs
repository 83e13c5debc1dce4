//! The frames that the report shows for a stack: its functions, with probes in their places.

use pdbg_core::record::NodeId;
use pdbg_report::{FrameKind, Origin, ProbeKind, StackFrame};

use crate::catalog::NodeTarget;
use crate::catalog::function_names::last_segment;
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::profile::names::Names;
use crate::profile::names::probes::{NamedProbe, ProbeId};
use crate::profile::stacks::shares::StackShare;
use crate::profile::stacks::{CallSite, FunctionId, ResolvedStack};

const UNKNOWN_CALLERS: &str = "[unknown callers]";
const NOT_SAMPLED: &str = "[not sampled]";
const RECORDER: &str = "[pdbg]";

/// An index into [`FrameTable::frames`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct FrameId(pub u32);

pub struct FrameTable<'a, 'b> {
    names: &'a Names<'b>,
    pub frames: Vec<StackFrame>,
    /// By name and file.
    ids: Map<(String, String), FrameId>,
    /// By function.
    of_function: Vec<FrameId>,
}

impl<'a, 'b> FrameTable<'a, 'b> {
    /// Every stack has been resolved by now.
    pub fn new(names: &'a Names<'b>) -> Self {
        let all = (0..names.stacks.function_count() as u32).map(FunctionId).collect_vec();
        // An inlined method's path lacks its type. It takes the name of the one function that it can be.
        let mut with_path = Map::<(String, String), Vec<FunctionId>>::default();
        for &id in &all {
            let function = names.stacks.function(id);
            if function.has_true_path && function.written_in == id {
                let key = (last_segment(&function.name).to_owned(), function.file.clone());
                with_path.get_or_default(key).push(id);
            }
        }
        let mut table =
            Self { names, frames: Vec::new(), ids: Map::default(), of_function: Vec::new() };
        for id in all {
            let function = names.stacks.function(id);
            let is_guessed = !function.has_true_path
                && function.written_in == id
                && !function.name.contains('{');
            let function = match with_path
                .get(&(last_segment(&function.name).to_owned(), function.file.clone()))
            {
                Some(others) if is_guessed && others.len() == 1 && !function.file.is_empty() => {
                    names.stacks.function(others[0])
                }
                _ => function,
            };
            let frame =
                table.id(&function.name, &function.file, FrameKind::Function, function.origin);
            table.of_function.push(frame);
        }
        table
    }

    fn id(&mut self, name: &str, file: &str, kind: FrameKind, origin: Origin) -> FrameId {
        let (name, file) = (name.to_owned(), file.to_owned());
        *self.ids.get_or_insert_with((name.clone(), file.clone()), || {
            self.frames.push(StackFrame { name, kind, file, line: 0, origin, probe: None });
            FrameId(self.frames.len() as u32 - 1)
        })
    }

    fn marker(&mut self, name: &str, kind: FrameKind) -> (FrameId, u32) {
        (self.id(name, "", kind, Origin::System), 0)
    }

    /// The frames of a share, the outermost first, each with its line.
    pub fn path(&mut self, share: &StackShare) -> Vec<(FrameId, u32)> {
        let stacks = &self.names.stacks;
        let sampled = share.stack.map(|id| stacks.sampled(id));
        let ResolvedStack { frames, is_whole, is_in_recorder, .. } =
            sampled.map(|sampled| stacks.resolve(sampled.stack)).unwrap_or_default();
        let root = if sampled.is_some() { UNKNOWN_CALLERS } else { NOT_SAMPLED };
        let mut path = Vec::new();
        if !is_whole {
            path.push(self.marker(root, FrameKind::Unknown));
        }
        let mut done = 0;
        for probe in self.probes_at(share.node) {
            let probe = self.names.probes.get(probe);
            // A statement is in the same frame as the probe on its function.
            let from = if probe.kind == ProbeKind::Function { done } else { done.max(1) - 1 };
            let found =
                (from..frames.len()).find(|&index| self.is_written_in(probe, frames[index]));
            // One that has been inlined without a trace goes below the first frame that is not the system's.
            let is_own = |site: &CallSite| stacks.function(site.function).origin != Origin::System;
            let until =
                found.or(frames.iter().position(is_own)).map_or(frames.len(), |index| index + 1);
            for site in frames.get(done..until).unwrap_or_default() {
                path.push((self.of_function[site.function.0 as usize], site.line));
            }
            done = done.max(until);
            let frame = match found.map(|index| frames[index].function) {
                Some(function) if probe.kind == ProbeKind::Function => {
                    self.of_function[function.0 as usize]
                }
                _ => {
                    path.push((
                        self.id(&probe.name, &probe.file, FrameKind::Probe, Origin::User),
                        probe.line,
                    ));
                    path[path.len() - 1].0
                }
            };
            self.frames[frame.0 as usize].probe.get_or_insert_with(|| probe.name.clone());
        }
        for site in &frames[done..] {
            path.push((self.of_function[site.function.0 as usize], site.line));
        }
        if let Some(object) = self.names.catalog.object_at(share.node) {
            let name = format!("[wait at {}]", self.names.catalog.object(object).name);
            path.push(self.marker(&name, FrameKind::Wait));
        } else if let Some(work) = sampled.and_then(|sampled| sampled.kernel) {
            path.push(
                self.marker(&format!("[{}]", stacks.kernel_name(work, &frames)), FrameKind::Kernel),
            );
        } else if sampled.is_some_and(|it| it.is_in_recorder || (is_in_recorder && !it.is_asleep)) {
            path.push((self.id(RECORDER, "", FrameKind::Function, Origin::System), 0));
        }
        if path.is_empty() {
            path.push(self.marker(UNKNOWN_CALLERS, FrameKind::Unknown));
        }
        path
    }

    /// The probes that are open at a node, the outermost first.
    fn probes_at(&self, node: NodeId) -> Vec<ProbeId> {
        let Names { catalog, probes, .. } = self.names;
        let mut open = Vec::new();
        for node in catalog.path(node).map(|node| catalog.node(node)) {
            if let (NodeTarget::Probe(site), false) = (node.target, node.recursive) {
                open.extend(probes.id(site));
            }
        }
        open.dedup();
        open.reverse();
        open
    }

    fn is_written_in(&self, probe: &NamedProbe, site: CallSite) -> bool {
        let function = self.names.stacks.function(site.function);
        function.origin != Origin::System
            && last_segment(&function.name) == last_segment(&probe.function)
            && (function.file.ends_with(&probe.file) || probe.file.ends_with(&function.file))
    }
}
