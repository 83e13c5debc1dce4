//! The sampled stacks, with the functions on them. An address is looked up when it is first needed.

pub mod culprit;
pub mod likeness;
pub mod roles;
pub mod shares;

use std::cell::{OnceCell, Ref, RefCell};
use std::rc::Rc;

use pdbg_core::record::{CodeSnippet, Frame, KernelWork, NodeId, SiteId, StackId, StackInfo};
use pdbg_report::{Function, Origin};

use self::culprit::CallerChain;
use crate::catalog::frames::function_name;
use crate::catalog::function_names::{closure_path, without_arguments};
use crate::catalog::mechanisms::{FunctionRole, is_query, role_of};
use crate::catalog::origins::{Ownership, is_recorder};
use crate::catalog::{Catalog, system_calls};
use crate::collections::map::{Map, Set};
use crate::collections::order::costliest;
use crate::fold::memory::tables::StallTables;
use crate::fold::stacks::{SampledStack, StackSamples, Transfer};
use crate::model::ids::SampledStackId;
use crate::thresholds::*;

/// A function, with all its instances and inlined copies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FunctionId(pub u32);

pub struct KnownFunction {
    pub name: String,
    pub file: String,
    pub origin: Origin,
    /// The shared library that it is in, if any.
    library: String,
    has_symbol: bool,
    /// Its path has been read, and not only made from that of its file.
    pub has_true_path: bool,
    /// It is a closure, and what it is written in is not known.
    is_anonymous: bool,
    /// The function that a closure is written in. Any other is its own.
    pub written_in: FunctionId,
    role: Option<FunctionRole>,
    is_query: bool,
}

impl KnownFunction {
    /// Whether it is not known to be a dependency's.
    fn is_users(&self) -> bool {
        self.origin == Origin::User || self.file.is_empty()
    }
}

/// A frame: a function, and the line that it was at, or zero.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallSite {
    pub function: FunctionId,
    pub line: u32,
}

/// The frames of one stack, without the recorder's.
#[derive(Default)]
pub struct ResolvedStack {
    /// The outermost first.
    pub frames: Vec<CallSite>,
    /// They reach the start of the thread.
    pub is_whole: bool,
    /// How many of them, from the innermost, are at the sampled instruction itself.
    pub at_instruction: usize,
    /// The innermost instruction is the recorder's.
    pub is_in_recorder: bool,
}

#[derive(Default)]
struct Functions {
    all: Vec<KnownFunction>,
    /// By name, and where that has no path, by file too.
    ids: Map<(String, String), FunctionId>,
    at: Map<u64, Rc<ResolvedStack>>,
}

pub struct StackProfile<'a> {
    pub samples: StackSamples,
    definitions: Vec<StackInfo>,
    /// The part of the stack that a hook has seen, at each site of hidden waits or wakes.
    pub of_site: Map<SiteId, SampledStackId>,
    /// The nodes of objects.
    wait_nodes: Set<NodeId>,
    program: &'a str,
    symbols: &'a dyn Fn(u64) -> Vec<Frame>,
    main: Option<u64>,
    ownership: OnceCell<Ownership>,
    functions: RefCell<Functions>,
    /// The user's functions on the stacks with the most time, and that time.
    chains: OnceCell<Vec<(CallerChain, f64)>>,
}

/// The innermost frame of a stack, and its caller.
fn definition_in(definitions: &[StackInfo], stack: StackId) -> Option<&StackInfo> {
    definitions.get(stack.0.checked_sub(StackId::FIRST.0)? as usize)
}

/// Names the system calls whose numbers the samples did not show, after libc's functions for them.
fn name_system_calls(
    samples: &mut StackSamples,
    definitions: &[StackInfo],
    symbols: &dyn Fn(u64) -> Vec<Frame>,
) {
    /// glibc has three frames between its function and the instruction.
    const MAX_LIBC_FRAMES: usize = 4;
    let (mut calls, unnamed) = (Map::default(), Some(KernelWork::SystemCall(None)));
    let frame = |stack| definition_in(definitions, stack);
    for sampled in samples.stacks.iter_mut().filter(|sampled| sampled.kernel == unnamed) {
        let frames = std::iter::successors(frame(sampled.stack), |callee| frame(callee.caller));
        let call = frames.take(MAX_LIBC_FRAMES).find_map(|&StackInfo { address, .. }| {
            *calls.get_or_insert_with(address, || {
                system_calls::made_by(&symbols(address).last()?.function)
            })
        });
        sampled.kernel = Some(KernelWork::SystemCall(call));
        if !sampled.is_asleep && !call.is_some_and(|call| system_calls::TRANSFERS.contains(&call)) {
            sampled.transfer = Transfer::default();
        }
    }
}

impl<'a> StackProfile<'a> {
    /// It takes the stacks out of the `catalog`. `main` is an address in the program's `main`.
    pub fn new(
        mut samples: StackSamples,
        catalog: &mut Catalog,
        stalls: &StallTables,
        (program, main): (&'a str, Option<u64>),
        symbols: &'a dyn Fn(u64) -> Vec<Frame>,
    ) -> Self {
        let (mut definitions, mut of_site) = (std::mem::take(&mut catalog.stacks), Map::default());
        // A sample lands after the instruction that stalled, which may be of another inlined function.
        for (stack, (totals, site)) in &stalls.stacks {
            if let (Some(index), Some(site)) = (stack.0.checked_sub(StackId::FIRST.0), site)
                && let Some(info) = definitions.get_mut(index as usize)
                && is_most(totals.stalled, totals.all)
                && info.address.abs_diff(site.code) < CodeSnippet::BLOCK
            {
                info.address = site.code + 1;
            }
        }
        for (site, addresses) in &catalog.hooked_stacks {
            let mut stack = StackId::UNKNOWN;
            for &address in addresses.iter().rev() {
                definitions.push(StackInfo { caller: stack, address });
                stack = StackId(StackId::FIRST.0 + definitions.len() as u32 - 1);
            }
            of_site.insert(
                *site,
                samples.id(SampledStack { is_asleep: true, ..SampledStack::running(stack) }),
            );
        }
        name_system_calls(&mut samples, &definitions, symbols);
        let wait_nodes = samples
            .weights
            .keys()
            .map(|key| key.1)
            .filter(|&node| catalog.object_at(node).is_some())
            .collect();
        let (ownership, functions, chains) = Default::default();
        Self {
            samples,
            definitions,
            of_site,
            wait_nodes,
            program,
            symbols,
            main,
            ownership,
            functions,
            chains,
        }
    }

    pub fn sampled(&self, id: SampledStackId) -> SampledStack {
        self.samples.stacks[id.0 as usize]
    }

    fn definition(&self, stack: StackId) -> Option<&StackInfo> {
        definition_in(&self.definitions, stack)
    }

    /// Whether a stack reaches the start of its thread.
    pub fn is_whole(&self, mut stack: StackId) -> bool {
        while let Some(info) = self.definition(stack) {
            stack = info.caller;
        }
        stack == StackId::THREAD_START
    }

    /// The samples that have been taken in all, and those of them whose stacks are whole.
    pub fn counts(&self) -> (u64, u64) {
        let (mut all, mut whole) = (0, 0);
        for ((id, ..), weight) in &self.samples.weights {
            all += weight.samples;
            whole += if self.is_whole(self.sampled(*id).stack) { weight.samples } else { 0 };
        }
        (all, whole)
    }

    pub fn function(&self, id: FunctionId) -> Ref<'_, KnownFunction> {
        Ref::map(self.functions.borrow(), |functions| &functions.all[id.0 as usize])
    }

    pub fn function_count(&self) -> usize {
        self.functions.borrow().all.len()
    }

    /// A frame as the report has it.
    pub fn line(&self, site: CallSite) -> Function {
        let function = self.function(site.function);
        Function { name: function.name.clone(), file: function.file.clone(), line: site.line }
    }

    pub fn resolve(&self, mut stack: StackId) -> ResolvedStack {
        let mut parts = Vec::new();
        while let Some(info) = self.definition(stack) {
            parts.push(self.frames_at(info.address));
            stack = info.caller;
        }
        let mut frames = Vec::<CallSite>::new();
        for &site in parts.iter().rev().flat_map(|part| &part.frames) {
            // What a library does in functions that have no names is its caller's own work.
            let function = self.function(site.function);
            let is_within =
                |caller: &CallSite| self.function(caller.function).library == function.library;
            if function.has_symbol
                || function.library.is_empty()
                || !frames.last().is_some_and(is_within)
            {
                frames.push(site);
            }
        }
        let is_in_recorder = parts.first().is_some_and(|part| part.is_in_recorder);
        let at_instruction = parts.first().map_or(0, |part| part.frames.len());
        ResolvedStack {
            frames,
            is_whole: stack == StackId::THREAD_START,
            at_instruction,
            is_in_recorder,
        }
    }

    /// What the kernel did at the end of a stack with these `frames`.
    pub fn kernel_name(&self, work: KernelWork, frames: &[CallSite]) -> String {
        // A rare call has no name of its own, and libc's function for it serves.
        let callers = frames.iter().rev().map(|site| self.function(site.function));
        let mut in_libc =
            callers.take_while(|it| !it.library.is_empty()).filter(|it| it.has_symbol);
        match work {
            KernelWork::PageFault => "page faults".to_owned(),
            KernelWork::SystemCall(Some(name)) => name.to_owned(),
            KernelWork::SystemCall(None) => {
                in_libc.next().map_or("system calls".to_owned(), |it| it.name.clone())
            }
        }
    }

    /// The name of the kernel's work at the end of a stack, if there was any.
    pub fn kernel_work(&self, id: SampledStackId) -> Option<String> {
        let sampled = self.sampled(id);
        Some(self.kernel_name(sampled.kernel?, &self.resolve(sampled.stack).frames))
    }

    /// The sampled stacks with the most time outside waits, and that time.
    pub fn costliest(&self, limit: usize) -> Vec<(SampledStackId, f64)> {
        let mut times = Map::<SampledStackId, f64>::default();
        for ((id, ..), weight) in
            self.samples.weights.iter().filter(|it| !self.wait_nodes.contains(&it.0.1))
        {
            *times.get_or_default(*id) += weight.time;
        }
        costliest(times.into_vec(), limit, |it| it.1)
    }

    /// What `main`, and the paths on the costliest stacks, tell of whose files are whose.
    fn find_owners(&self) -> Ownership {
        let mut ownership = Ownership::new(self.main.and_then(|main| (self.symbols)(main).pop()));
        let mut seen = Set::default();
        for (id, _) in self.costliest(MAX_LISTED_ROWS) {
            let mut stack = self.sampled(id).stack;
            while let Some(info) = self.definition(stack) {
                let is_new = seen.insert(info.address);
                let frames = if is_new { (self.symbols)(info.address) } else { Vec::new() };
                for (index, frame) in frames.iter().enumerate() {
                    ownership.learn_crate(
                        &self.name(frame, &frames[index + 1..], ownership.origin(frame)),
                        &frame.file,
                    );
                }
                stack = info.caller;
            }
        }
        ownership
    }

    /// The frames that have been inlined into one another at `address`.
    fn frames_at(&self, address: u64) -> Rc<ResolvedStack> {
        if let Some(known) = self.functions.borrow().at.get(&address) {
            return Rc::clone(known);
        }
        let (ownership, frames) =
            (self.ownership.get_or_init(|| self.find_owners()), (self.symbols)(address));
        let (mut part, mut functions) = (ResolvedStack::default(), self.functions.borrow_mut());
        let mut before_recorder = 0;
        for (index, frame) in frames.iter().enumerate().rev() {
            if is_recorder(frame) {
                part.is_in_recorder = true;
                continue;
            }
            let origin = ownership.origin(frame);
            let mut name = self.name(frame, &frames[index + 1..], origin);
            // Line tables give an inlined function no path, and so it gets that of its file.
            let lacks_path = index + 1 < frames.len() && !function_name(&name).contains("::");
            let is_anonymous = name.starts_with('{');
            if let Some(module) = ownership.module_of(&frame.file).filter(|_| lacks_path) {
                name = format!("{module}::{name}");
            }
            let function = functions.id(name, frame, origin, is_anonymous);
            functions.all[function.0 as usize].has_true_path |= !lacks_path;
            part.frames.push(CallSite { function, line: frame.line });
            // std's code that the recorder has inlined is the recorder's.
            part.is_in_recorder &= origin == Origin::System && !frame.file.contains("pdbg-sync");
            before_recorder = if part.is_in_recorder { before_recorder } else { part.frames.len() };
        }
        part.frames.truncate(before_recorder);
        Rc::clone(functions.at.get_or_insert(address, Rc::new(part)))
    }

    fn name(&self, frame: &Frame, callers: &[Frame], origin: Origin) -> String {
        let file = if frame.library.is_empty() { self.program } else { &frame.library };
        match (frame.function.as_str(), frame.offset) {
            ("", Some(offset)) if origin != Origin::System => format!("{file}+{offset:#x}"),
            ("", _) => file.to_owned(),
            (name, _) if name.starts_with('{') && origin != Origin::System => {
                closure_path(frame, callers).unwrap_or_else(|| without_arguments(name))
            }
            (name, _) => without_arguments(name),
        }
    }
}

impl Functions {
    fn id(
        &mut self,
        name: String,
        frame: &Frame,
        origin: Origin,
        is_anonymous: bool,
    ) -> FunctionId {
        let has_path = name.contains("::");
        let key = (name.clone(), if has_path { String::new() } else { frame.file.clone() });
        if let Some(&id) = self.ids.get(&key) {
            let known = &mut self.all[id.0 as usize];
            if known.file.is_empty() && !frame.file.is_empty() {
                (known.file, known.origin) = (frame.file.clone(), origin);
            }
            return id;
        }
        let outer =
            Some(function_name(&name)).filter(|outer| outer.len() < name.len() && !is_anonymous);
        let outer = outer.map(|outer| self.id(outer.to_owned(), frame, origin, false));
        let id = FunctionId(self.all.len() as u32);
        let (file, library) = (frame.file.clone(), frame.library.clone());
        let (has_symbol, written_in) = (!frame.function.is_empty(), outer.unwrap_or(id));
        let (role, is_query) = (role_of(&name), is_query(&name));
        self.all.push(KnownFunction {
            role,
            is_query,
            name,
            file,
            origin,
            library,
            has_symbol,
            has_true_path: false,
            is_anonymous,
            written_in,
        });
        *self.ids.get_or_insert(key, id)
    }
}
