//! Threads that run machine code which is written out here, and are sampled at every tick.

use pdbg_core::Nanos;
use pdbg_core::record::{
    CodeSnippet, ProcessInfo, Record, Region, RegionOwner, RegionSlot, SiteId, StaticSymbol,
};

use super::trace::{MS, Trace};
use pdbg_report::Report;

/// An address for data.
pub const DATA: u64 = 1 << 40;
pub const TICK: u64 = 4 * MS;

/// A loop, and the offset in it that its samples land on.
#[derive(Clone, Copy)]
pub struct Loop(pub &'static [u8], pub u64);

/// `lock inc qword [rdi]; dec rcx; jne` back.
pub const ADD: Loop = Loop(&[0xF0, 0x48, 0xFF, 0x07, 0x48, 0xFF, 0xC9, 0x75, 0xF7], 4);
/// `add rdx, [rdi]; dec rcx; jne` back.
pub const LOAD: Loop = Loop(&[0x48, 0x03, 0x17, 0x48, 0xFF, 0xC9, 0x75, 0xF8], 3);
/// `mov [rdi], rdx; dec rcx; jne` back.
pub const STORE: Loop = Loop(&[0x48, 0x89, 0x17, 0x48, 0xFF, 0xC9, 0x75, 0xF8], 3);
/// `add rdx, [rdi + rax*8]; bswap rax; jmp` back.
pub const GATHER: Loop = Loop(&[0x48, 0x03, 0x14, 0xC7, 0x48, 0x0F, 0xC8, 0xEB, 0xF7], 4);
/// `mov rax, [rdi + rax*8]; inc rcx; jmp` back.
pub const CHASE: Loop = Loop(&[0x48, 0x8B, 0x04, 0xC7, 0x48, 0xFF, 0xC1, 0xEB, 0xF7], 4);
/// `imul rax, rax; jmp` back.
pub const COMPUTE: Loop = Loop(&[0x48, 0x0F, 0xAF, 0xC0, 0xEB, 0xFA], 4);
/// `lock cmpxchg [rdi], cl; je out; pause; jmp` back; `out: ret`.
pub const SPIN_LOCK: Loop =
    Loop(&[0xF0, 0x0F, 0xB0, 0x0F, 0x74, 0x04, 0xF3, 0x90, 0xEB, 0xF6, 0xC3], 8);
/// `pause; cmp [rdi], al; je` back; `ret`.
pub const SPIN_ON_FLAG: Loop = Loop(&[0xF3, 0x90, 0x38, 0x07, 0x74, 0xFA, 0xC3], 2);

pub fn random(seed: u64) -> u64 {
    let stir = |x: u64| (x ^ (x >> 31)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    stir(stir(stir(seed + 1))) >> 20
}

/// What a tick finds a thread at.
#[derive(Clone, Copy)]
pub struct State {
    pub(crate) code: Loop,
    pub registers: [u64; 16],
    restarted: bool,
}

impl Loop {
    /// With RDI pointing at `data`.
    pub fn at(self, data: u64) -> State {
        State { code: self, registers: [0; 16], restarted: false }.with(7, data)
    }
}

impl State {
    pub fn with(mut self, register: usize, value: u64) -> Self {
        self.registers[register] = value;
        self
    }

    pub fn with_rax(self, value: u64) -> Self {
        self.with(0, value)
    }

    pub fn landing(self, offset: u64) -> Self {
        Self { code: Loop(self.code.0, offset), ..self }
    }

    /// At its loop's first instruction, which has faulted.
    pub fn faulting(self) -> Self {
        Self { restarted: true, ..self.landing(0) }
    }
}

pub struct Machine {
    pub trace: Trace,
    threads: usize,
    loops: Vec<&'static [u8]>,
    regions: u32,
    probe: &'static str,
}

impl Machine {
    /// Its atomic additions take 5 ns, and it has a static `t::TABLE` at a sixteenth of `DATA`.
    pub fn new(threads: usize) -> Self {
        let mut trace = Trace::new(threads);
        let statics =
            vec![StaticSymbol { start: DATA / 16, len: 1 << 28, name: "t::TABLE".to_owned() }];
        let process =
            ProcessInfo { atomic_ns: 5.0, rewrite_ns: 1.0, statics, ..ProcessInfo::default() };
        trace.definitions.push(Record::Process(Box::new(process)));
        Self { trace, threads, loops: Vec::new(), regions: 0, probe: "kernel" }
    }

    pub fn region(&mut self, owner: RegionOwner, start: u64, len: u64, ticks: Option<[u64; 2]>) {
        self.regions += 1;
        let [since, until] = [0, 1].map(|end| ticks.map(|ticks| Nanos(ticks[end] * TICK + 1)));
        let (slot, since) = (RegionSlot(self.regions), since.unwrap_or_default());
        self.trace.definitions.push(Record::Region(Region {
            slot,
            start,
            len,
            owner,
            since,
            until,
        }));
    }

    pub fn watch(&mut self, label: &str, start: u64, len: u64, items: Option<u64>) {
        let site = self.trace.watch(label);
        self.region(RegionOwner::Watch { site, items }, start, len, None);
    }

    /// The site of the probe that all the threads run in.
    pub fn probe(&mut self) -> SiteId {
        self.trace.probe(self.probe)
    }

    /// The threads run in another probe from now on.
    pub fn in_probe(&mut self, name: &'static str) -> &mut Self {
        self.probe = name;
        self
    }

    fn address(&mut self, Loop(bytes, offset): Loop) -> u64 {
        let known = self.loops.iter().position(|known| *known == bytes);
        let start = 0x1000 * (1 + known.unwrap_or(self.loops.len()) as u64);
        if known.is_none() {
            self.loops.push(bytes);
            let code = CodeSnippet { address: start, start, bytes: bytes.to_vec() };
            self.trace.definitions.push(Record::Code(Box::new(code)));
        }
        start + offset
    }

    /// Runs every thread for so many ticks. Where `state` gives a thread none, it computes.
    pub fn ticks(&mut self, ticks: u64, state: impl Fn(u64, u64) -> Option<State>) -> &mut Self {
        self.ticks_of(0..self.threads, ticks, state)
    }

    /// The same for some of the threads.
    pub fn ticks_of(
        &mut self,
        threads: std::ops::Range<usize>,
        ticks: u64,
        state: impl Fn(u64, u64) -> Option<State>,
    ) -> &mut Self {
        for thread in threads {
            let states = (0..ticks).map(|tick| state(thread as u64, tick).unwrap_or(COMPUTE.at(0)));
            let samples: Vec<_> = states.map(|state| (self.address(state.code), state)).collect();
            let node = self.trace.on(thread).node(self.probe);
            self.trace.on(thread).within(self.probe, |kernel| {
                for (address, state) in samples {
                    kernel.pass(TICK, 0, 0).sampled(
                        node,
                        address,
                        state.registers,
                        state.restarted,
                    );
                }
            });
        }
        self
    }

    /// Each thread has a loop, its data, and the nanoseconds of a trip, which RCX counts down.
    pub fn loops<const N: usize>(&mut self, ticks: u64, of: [(Loop, u64, f64); N]) -> &mut Self {
        self.ticks(ticks, |thread, tick| {
            let (code, data, each) = of[thread as usize];
            Some(code.at(data).with(1, ((ticks + 1 - tick) as f64 * TICK as f64 / each) as u64))
        })
    }

    pub fn report(&self) -> Report {
        self.trace.report()
    }
}
