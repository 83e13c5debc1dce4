//! Finds the samples that fell in loops that spin, and what other threads ran at those moments.
//!
//! The kernel samples all running threads at one tick. So whoever held a spin lock that no wrapper
//! sees is among those that were sampled beside the spinner.

mod code;

use pdbg_core::Nanos;
use pdbg_core::record::{CodeSnippet, InstructionSet, NodeId, Sample, ThreadId};

pub use self::code::SpinKind;
use crate::collections::map::{Map, Set};
use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::model::ids::CodeLocation;
use crate::thresholds::*;

/// The samples at one address, in one node.
#[derive(Clone)]
pub struct SpinSite {
    pub spin: SpinKind,
    pub time: f64,
    /// The part of `time` in which another thread was at work.
    pub accompanied: f64,
    /// What those threads ran, annotated with their addresses. Code counts once in a tick, however
    /// many ran it, since only one of them can have held the lock.
    pub beside: Charges,
}

/// The samples of one tick.
#[derive(Clone, Default)]
struct TickSamples {
    began: Nanos,
    /// The time that they stand for at each site.
    spinning: Vec<((NodeId, u64), f64)>,
    /// Each location that a thread worked at, and the annotation of an address there.
    working: Vec<(CodeLocation, ChargedTo)>,
    threads: Set<ThreadId>,
}

#[derive(Clone, Default)]
pub struct SpinLoops {
    loops: Map<u64, SpinKind>,
    sites: Map<(NodeId, u64), SpinSite>,
    tick: TickSamples,
}

impl SpinLoops {
    /// Finds the places in a block of code that spin.
    pub fn define(&mut self, code: &CodeSnippet, instruction_set: InstructionSet) {
        for (address, kind) in code::spins_in(code, instruction_set) {
            self.loops.insert(address, kind);
        }
    }

    /// What the loop spins for, if a sample at `address` is in one that does.
    pub fn kind_at(&self, address: u64) -> Option<SpinKind> {
        self.loops.get(&address).copied()
    }

    /// A copy with the code, and none of the samples.
    pub fn definitions(&self) -> Self {
        Self { loops: self.loops.clone(), ..Self::default() }
    }

    /// Takes in a sample that counts for `target`, in the stack that the annotation `note` names.
    pub fn sample(
        &mut self,
        thread: ThreadId,
        at: Nanos,
        sample: &Sample<NodeId>,
        target: CodeLocation,
        note: ChargedTo,
        machine: Machine,
    ) {
        let (key, weight) = ((sample.node, sample.address), sample.weight.as_f64());
        if at - self.tick.began >= machine.same_tick() || self.tick.threads.contains(&thread) {
            self.close_tick();
            self.tick.began = at;
        }
        let TickSamples { spinning, working, threads, .. } = &mut self.tick;
        threads.insert(thread);
        let Some(&spin) = self.loops.get(&sample.address) else {
            if working.iter().all(|known| known.0 != target) {
                working.push((target, note));
            }
            return;
        };
        if self.sites.len() < MAX_SPIN_SITES || self.sites.contains_key(&key) {
            let new = SpinSite { spin, time: 0.0, accompanied: 0.0, beside: Charges::default() };
            self.sites.get_or_insert(key, new).time += weight;
            match spinning.iter_mut().find(|known| known.0 == key) {
                Some(known) => known.1 += weight,
                None => spinning.push((key, weight)),
            }
        }
    }

    /// The sites by node and address, once the run has ended.
    pub fn into_sites(mut self) -> Map<(NodeId, u64), SpinSite> {
        self.close_tick();
        self.sites
    }

    /// Pairs the threads that spun in the last tick with those that worked.
    fn close_tick(&mut self) {
        let TickSamples { spinning, working, .. } = std::mem::take(&mut self.tick);
        for (key, spun) in spinning {
            let Some(site) = self.sites.get_mut(&key) else { continue };
            let mut beside = Charges::default();
            for &(target, note) in &working {
                beside.add(target.into(), TimeByState::running(spun));
                beside.add(note, TimeByState::annotated(spun));
            }
            site.accompanied += if working.is_empty() { 0.0 } else { spun };
            site.beside.accumulate(&beside, MAX_EXAMPLE_CHARGES);
        }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// `L: lock cmpxchg [rdi], cl; je out; pause; jmp L; out: ret`, and where its samples land.
    pub const LOCK_LOOP: (&[u8], u64) =
        (&[0xF0, 0x0F, 0xB0, 0x0F, 0x74, 0x04, 0xF3, 0x90, 0xEB, 0xF6, 0xC3], 8);
    /// `L: pause; cmp [rdi], al; je L; xchg [rsi], al; ret`: the exchange is not part of the loop.
    pub const FLAG_LOOP: (&[u8], u64) =
        (&[0xF3, 0x90, 0x38, 0x07, 0x74, 0xFA, 0x86, 0x06, 0xC3], 2);

    pub fn code((bytes, offset): (&[u8], u64)) -> CodeSnippet {
        CodeSnippet { address: 0x1000 + offset, start: 0x1000, bytes: bytes.to_vec() }
    }

    #[test]
    fn a_loop_is_known_by_what_follows_its_pause() {
        let spin = |listing| {
            let mut spins = SpinLoops::default();
            spins.define(&code(listing), InstructionSet::X86_64);
            spins.kind_at(code(listing).address)
        };
        assert_eq!(spin(LOCK_LOOP), Some(SpinKind::Lock));
        assert_eq!(spin(FLAG_LOOP), Some(SpinKind::Other));
        assert_eq!(spin((&code::X86_YIELD, 7)), Some(SpinKind::Other));
        assert_eq!(spin((LOCK_LOOP.0, 4)), None);
        assert_eq!(spin((&[], 4)), None);
        // The first sample in a block need not be the one that spins.
        let mut spins = SpinLoops::default();
        spins.define(&code((LOCK_LOOP.0, 4)), InstructionSet::X86_64);
        assert_eq!(spins.kind_at(code(LOCK_LOOP).address), Some(SpinKind::Lock));
    }

    #[test]
    fn on_aarch64_the_exchange_may_be_a_call_with_constants() {
        const ISB: u32 = 0xD503_3FDF;
        const RET: u32 = 0xD65F_03C0;
        // Each is `L: isb`, one of these, and then `bl` or `swpab`, `cbnz w0, L` and `ret`.
        let [constant, load] = [0x5280_0020, 0x08DF_FE68];
        let [call, swap] = [0x9400_0100, 0x38A8_8260];
        let spin = |second: u32, third: u32, offset| {
            let bytes = [ISB, second, third, 0x35FF_FFA0, RET].map(u32::to_le_bytes).concat();
            let (mut spins, code) = (SpinLoops::default(), code((&bytes, offset)));
            spins.define(&code, InstructionSet::A64);
            spins.kind_at(code.address)
        };
        assert_eq!(spin(load, swap, 4), Some(SpinKind::Lock));
        assert_eq!(spin(constant, call, 4), Some(SpinKind::Lock));
        assert_eq!(spin(load, call, 4), Some(SpinKind::Other));
        assert_eq!(spin(load, load, 4), Some(SpinKind::Other));
        assert_eq!([0, 12].map(|offset| spin(load, swap, offset)), [Some(SpinKind::Lock); 2]);
        assert_eq!(spin(load, swap, 16), None);
        let reads_clock = 0xD53B_E040;
        assert_eq!(spin(reads_clock, load, 4), None);
    }
}
