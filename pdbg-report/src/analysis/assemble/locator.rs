//! Names the code and the data that the sampler knows by number.

use std::cell::RefCell;

use pdbg_core::record::{Frame, SiteId, Subject, ThreadId};
use rustc_hash::FxHashMap;

use super::causes::Naming;
use crate::analysis::memory::{Owner, Site};
use crate::analysis::terms::Source;
use crate::analysis::{Analysis, stacks};
use crate::{DataKind, Location, no_probe};

pub(super) struct Locator<'a> {
    pub(super) analysis: &'a Analysis,
    naming: &'a Naming<'a>,
    /// Reading line tables can take a good part of a second, which a few stalls are not worth.
    reads_symbols: bool,
    frames: RefCell<FxHashMap<u64, Frame>>,
}

/// The name of some data, and the line that gave it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DataName {
    pub(super) kind: DataKind,
    pub(super) name: String,
    pub(super) file: String,
    pub(super) line: u32,
}

/// The innermost frame of the user's code, or of a dependency's.
fn users(frames: &[Frame]) -> Option<&Frame> {
    let is_ours = |frame: &Frame| {
        let path = frame.function.trim_start_matches(['<', '&']);
        ["__rust_", "__rustc::", "pdbg::", "hashbrown::"].iter().any(|name| path.starts_with(name))
            || frame.function.contains("GlobalAlloc")
            || ["/rustc/", "/rust/deps/"].iter().any(|start| frame.file.starts_with(start))
    };
    frames.iter().find(|frame| !stacks::is_plumbing(frame) && !is_ours(frame))
}

impl<'a> Locator<'a> {
    pub(super) fn new(analysis: &'a Analysis, naming: &'a Naming<'a>, reads_symbols: bool) -> Self {
        Self { analysis, naming, reads_symbols, frames: RefCell::default() }
    }

    fn frames(&self, after: u64) -> Vec<Frame> {
        if self.reads_symbols { (self.naming.symbols)(after) } else { Vec::new() }
    }

    pub(super) fn probe(&self, probe: SiteId) -> &'a str {
        let source = if probe == SiteId::ROOT { Source::Unprobed } else { Source::Probe(probe) };
        self.naming.probes.name(source)
    }

    pub(super) fn code(&self, site: Site) -> Location {
        let mut known = self.frames.borrow_mut();
        let frame = known.entry(site.code).or_insert_with(|| {
            let frames = self.frames(site.code + 1);
            // Inside std the function says more than the line does.
            let outermost =
                frames.last().map(|frame| Frame { file: String::new(), line: 0, ..frame.clone() });
            let mut frame = users(&frames).cloned().or(outermost).unwrap_or_default();
            // Line tables give a closure no name, and a generic function a very long one.
            let named = frames.iter().skip_while(|other| other.function != frame.function);
            let named = named.filter(|frame| !frame.function.starts_with('{'));
            let function = named
                .filter_map(|frame| users(std::slice::from_ref(frame)))
                .next()
                .unwrap_or(&frame);
            let name = stacks::function_name(&function.function);
            let name = name.split_once('<').map_or(name, |(plain, _)| plain.trim_end_matches(':'));
            frame.function =
                if name.is_empty() { stacks::function_name(&function.function) } else { name }
                    .to_owned();
            frame
        });
        let function = frame.function.as_str();
        Location {
            probe: self.probe(site.probe).to_owned(),
            function: if function.starts_with('{') { "" } else { function }.to_owned(),
            file: frame.file.clone(),
            line: frame.line,
        }
    }

    pub(super) fn thread(&self, row: ThreadId) -> String {
        let row = self.analysis.rows.rows.iter().find(|known| known.first == row);
        row.map_or("other threads", |row| &row.name).to_owned()
    }

    pub(super) fn data(&self, owner: Owner) -> DataName {
        let catalog = &self.analysis.catalog;
        let named = |kind, name: &str, file: &str, line| DataName {
            kind,
            name: name.to_owned(),
            file: file.to_owned(),
            line,
        };
        let found = match owner {
            Owner::Watch(site) => catalog.data_site(site).map(|site| {
                let by_line = format!("watched at {}:{}", site.file, site.line);
                named(
                    DataKind::Watch,
                    site.label.as_ref().unwrap_or(&by_line),
                    &site.file,
                    site.line,
                )
            }),
            Owner::Lock(site) => catalog
                .object_of(site)
                .map(|object| named(DataKind::Lock, &object.name, &object.file, object.line)),
            Owner::Static(index) => {
                let symbol = &self.analysis.stalls.owners.process.statics[index].name;
                // The compiler may split a static into its fields, and numbers those.
                let name = symbol.split_once('.').filter(|parts| !parts.0.is_empty());
                Some(named(DataKind::Static, name.map_or(symbol, |parts| parts.0), "", 0))
            }
            Owner::Allocation(stack, probe) => Some(self.allocation(stack, probe)),
            Owner::UsedBy(code, probe) => {
                let location = self.code(Site { probe, code });
                let name = match location.place() {
                    place if !location.file.is_empty() => format!("data used at {place}"),
                    _ if location.probe != no_probe::UNPROBED => {
                        format!("data used in {}", location.probe)
                    }
                    place if place == no_probe::UNPROBED => {
                        "data used outside any probe".to_owned()
                    }
                    place => format!("data used in {place}"),
                };
                Some(named(DataKind::Unnamed, &name, &location.file, location.line))
            }
        };
        found.unwrap_or_else(|| named(DataKind::Unnamed, "data", "", 0))
    }

    fn allocation(&self, stack: Option<SiteId>, probe: SiteId) -> DataName {
        let site = stack.and_then(|stack| self.analysis.catalog.data_site(stack));
        let returns = match site.map(|site| &site.what) {
            Some(Subject::Allocation(frames)) => &frames[..],
            _ => &[],
        };
        let caller = returns.iter().find_map(|frame| {
            let inlined = self.frames(frame.address);
            users(if inlined.is_empty() { std::slice::from_ref(frame) } else { &inlined }).cloned()
        });
        let (caller, probe) =
            (caller.unwrap_or_default(), self.naming.probes.named(self.probe(probe)));
        let function = Some(stacks::function_name(&caller.function))
            .filter(|name| !name.is_empty() && !name.starts_with('{'));
        let within = probe.map(|probe| probe.name.as_str()).or(function);
        let (file, line) = match probe {
            Some(probe) if caller.file.is_empty() => (probe.file.clone(), probe.line),
            _ => (caller.file.clone(), caller.line),
        };
        let name = match (within, file.is_empty()) {
            (Some(within), false) => format!("allocated in {within} ({file}:{line})"),
            (Some(within), true) => format!("allocated in {within}"),
            (None, false) => format!("allocated at {file}:{line}"),
            (None, true) => "allocated outside any probe".to_owned(),
        };
        DataName { kind: DataKind::Allocation, name, file, line }
    }
}
