//! Estimates the time that is stalled on memory, on which data, and for whose writes, from timer
//! samples alone.
//!
//! An interrupt lands just after the instruction that stalled. Each sample is decoded, and then
//! classified among the samples of a few seconds around it: by the [`spread`] of its instruction's
//! addresses, and by the [`sharing`] of its cache line.

pub mod contention_cost;
pub mod decode;
pub mod decoded_sample;
pub mod emulator;
pub mod instruction;
pub mod owners;
pub mod sharing;
pub mod spread;
pub mod tables;
pub mod usage;

use std::sync::Arc;

use pdbg_core::Nanos;
use pdbg_core::record::{CodeSnippet, NodeId, ProcessInfo, Sample, SiteId, StackId, ThreadId};

use self::contention_cost::{ContendedLoops, ContentionCost};
use self::decode::SampledCode;
use self::decoded_sample::{
    AddressKnowledge, DecodedSample, KnownAccess, MemoryAccess, StallCause,
};
use self::owners::{DataByte, DataOwner, DataOwners};
use self::sharing::find_conflicts;
use self::spread::AddressSpread;
use self::tables::{SampleVerdict, StallTables};
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::model::ids::CodeLocation;
use crate::thresholds::*;

/// An instruction, and the location that it ran for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct InstructionSite {
    pub location: CodeLocation,
    pub code: u64,
}

/// What a sample's instruction shows by itself.
#[derive(PartialEq)]
pub enum SampledInstruction {
    Faulted,
    /// It is in a loop that only waits for memory to change.
    Polling,
    Other,
}

/// A sample in the window.
#[derive(Clone)]
struct WindowSample {
    thread: ThreadId,
    /// The first thread of its row in the report.
    row: ThreadId,
    node: NodeId,
    stack: StackId,
    location: CodeLocation,
    at: Nanos,
    /// The nanoseconds that it stands for.
    weight: f64,
    sampled_at: u64,
    decoded: DecodedSample,
    /// The data of each of the sample's accesses.
    accessed_data: Vec<DataByte>,
    /// The data that it stalled on.
    data: DataByte,
}

impl WindowSample {
    /// The address of the access that stalled, or of one like it.
    fn address(&self) -> Option<u64> {
        match self.decoded.cause {
            StallCause::Access(MemoryAccess {
                address_known: AddressKnowledge::Like(address),
                ..
            }) => Some(address),
            _ => Some(self.decoded.stalled_access()?.1.address),
        }
    }
}

#[derive(Clone, Default)]
pub struct MemoryStalls {
    /// By the number of its block.
    code: Map<u64, Arc<CodeSnippet>>,
    /// `None` where the code could not be read or decoded.
    decoded_code: Map<u64, Option<Arc<SampledCode>>>,
    pub owners: DataOwners,
    window: Vec<WindowSample>,
    /// How many samples at the window's start have been classified.
    classified: usize,
    /// When the latest tick began, and its samples so far.
    tick: (Nanos, usize),
    /// The most samples that one tick has had, which is the most threads that ran at once.
    parallelism: usize,
    /// The rows of threads that have been grouped, and may have samples in the window.
    regrouped: Map<ThreadId, ThreadId>,
    pub tables: StallTables,
    pub samples: u64,
    pub undecoded: u64,
    /// The nanoseconds that samples in spin loops stand for.
    pub spinning: f64,
}

impl MemoryStalls {
    pub fn define_code(&mut self, code: CodeSnippet) {
        self.code.insert(code.address / CodeSnippet::BLOCK, Arc::new(code));
    }

    /// A copy with the code and the data's names, and none of the samples.
    pub fn definitions(&self) -> Self {
        Self { code: self.code.clone(), owners: self.owners.clone(), ..Self::default() }
    }

    fn decode_at(&mut self, address: u64) -> Option<Arc<SampledCode>> {
        if self.decoded_code.len() >= MAX_DECODED_ADDRESSES {
            self.decoded_code = Map::default();
        }
        let code = self.code.get(&(address / CodeSnippet::BLOCK))?;
        let decode = || SampledCode::decode(code, address).map(Arc::new);
        self.decoded_code.get_or_insert_with(address, decode).clone()
    }

    /// Takes in a sample that counts for `location`.
    pub fn sample(
        &mut self,
        thread: ThreadId,
        at: Nanos,
        sample: &Sample<NodeId>,
        location: CodeLocation,
        process: &ProcessInfo,
    ) -> SampledInstruction {
        self.samples += 1;
        let Some(code) = self.decode_at(sample.address) else {
            self.undecoded += 1;
            return SampledInstruction::Other;
        };
        let (node, weight) = (sample.node, sample.weight.as_f64());
        self.spinning += if code.spins() { weight } else { 0.0 };

        let decoded = DecodedSample::read(
            &code,
            &sample.registers,
            sample.restarted,
            Machine::of(process).private_cache_bytes,
        );
        let small = |register: usize| {
            // An allocation outside every probe says less than the code that uses the data does.
            let probe = sample.allocated_in[register].filter(|&probe| probe != SiteId::ROOT);
            probe.map(|probe| DataByte::of(DataOwner::Allocation(None, probe.into())))
        };
        let unnamed = |code| DataByte::of(DataOwner::UsedBy(code, location));
        let name = |touch: &KnownAccess| {
            let named = self.owners.find(touch.address, at, &process.statics);
            named.or_else(|| small(touch.base?.into())).unwrap_or(unnamed(touch.code))
        };
        let accessed_data = decoded.accesses.iter().map(name).collect_vec();
        let data = match decoded.cause {
            StallCause::Access(MemoryAccess {
                address_known: AddressKnowledge::Like(address),
                ..
            }) => {
                let register = sample
                    .registers
                    .iter()
                    .position(|value| value.abs_diff(address) < CACHE_LINE_BYTES);
                self.owners.find(address, at, &process.statics).or_else(|| small(register?))
            }
            StallCause::Access(MemoryAccess {
                address_known: AddressKnowledge::From(base),
                ..
            }) => {
                let named = self.owners.find(sample.registers[base], at, &process.statics);
                named.map(|byte| DataByte::of(byte.owner)).or_else(|| small(base))
            }
            StallCause::Access(MemoryAccess { address_known: AddressKnowledge::Known, .. })
            | StallCause::PageFault => accessed_data.first().copied(),
            _ => None,
        };
        let (data, sampled_at) = (data.unwrap_or(unnamed(decoded.code)), sample.address);
        let (row, stack) = (thread, sample.stack);
        let is_fault = matches!(decoded.cause, StallCause::PageFault);
        self.window.push(WindowSample {
            thread,
            row,
            node,
            stack,
            location,
            at,
            weight,
            sampled_at,
            decoded,
            accessed_data,
            data,
        });

        if at - self.tick.0 >= Machine::of(process).same_tick() {
            self.tick = (at, 0);
        }
        self.tick.1 += 1;
        self.parallelism = self.parallelism.max(self.tick.1);
        let context = CONTEXT_SAMPLES.max(CONTEXT_TICKS * self.parallelism);
        if self.window.len() >= self.classified + 2 * context {
            self.classify(self.classified + context, process);
            self.window.drain(..self.classified - context);
            self.classified = context;
        }
        match (is_fault, code.only_looks()) {
            (true, _) => SampledInstruction::Faulted,
            (_, true) => SampledInstruction::Polling,
            _ => SampledInstruction::Other,
        }
    }

    /// A thread has ended, and has been added to the row that begins with the thread `row`.
    pub fn regroup(&mut self, thread: ThreadId, row: ThreadId) {
        if thread != row {
            self.tables.regroup(thread, row);
            self.regrouped.insert(thread, row);
        }
        // One pass over the window serves for many threads.
        if self.regrouped.len() * CONTEXT_TICKS > self.window.len() {
            self.update_rows();
        }
    }

    fn update_rows(&mut self) {
        let regrouped = std::mem::take(&mut self.regrouped);
        for entry in self.window.iter_mut().take_while(|_| regrouped.len() > 0) {
            entry.row = regrouped.get(&entry.thread).copied().unwrap_or(entry.row);
        }
    }

    /// Classifies all the samples that are left, since the run has ended.
    pub fn finish(&mut self, process: &ProcessInfo) {
        self.classify(self.window.len(), process);
    }

    fn classify(&mut self, up_to: usize, process: &ProcessInfo) {
        self.update_rows();
        let max_threads = max_tracked_threads(self.parallelism);
        let (Self { window, tables, classified, .. }, machine) = (self, Machine::of(process));
        let spread = AddressSpread::new(window, machine.private_cache_bytes);
        let conflicts = find_conflicts(window, &spread, machine);
        let costs = ContendedLoops::new(window, &conflicts);
        for (entry, conflict) in window.iter().zip(conflicts).take(up_to).skip(*classified) {
            let cost = conflict.and_then(|_| costs.of(entry, &spread, process));
            let cost: Option<ContentionCost> =
                cost.filter(|cost| cost.share >= MIN_CONTENTION_SHARE);
            let verdict = match (entry.decoded.cause, conflict.zip(cost)) {
                (_, Some((conflict, cost))) => SampleVerdict::Contended {
                    rival: (&window[conflict.rival.0], conflict.rival.1),
                    is_true: conflict.is_true,
                    cost,
                },
                (StallCause::Computing, _) => SampleVerdict::Missed(0.0),
                (StallCause::PageFault, _) => SampleVerdict::Faulted,
                (StallCause::Access(access), _) => spread
                    .missed(entry, &access)
                    .map_or(SampleVerdict::Unjudged, SampleVerdict::Missed),
            };
            tables.add(entry, &verdict, max_threads);
        }
        *classified = up_to;
    }
}
