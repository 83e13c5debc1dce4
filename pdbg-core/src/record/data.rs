//! What is known of the program's data, by which the analysis names a sampled address.

use super::SiteId;
use crate::Nanos;

/// What holds for the whole process. It is defined before the first sample.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProcessInfo {
    /// What its code is written in.
    pub instruction_set: InstructionSet,
    /// The nanoseconds that an atomic addition takes, where no other thread has its cache line.
    pub atomic_ns: f64,
    /// The nanoseconds that a plain load, addition and store take there.
    pub rewrite_ns: f64,
    /// The time between two of the kernel's ticks, at which samples are taken, where that is known.
    pub tick: Option<Nanos>,
    /// The bytes in the largest cache that one core has to itself, where that is known.
    pub private_cache_bytes: Option<u64>,
    /// The program's statics, in the order of their addresses.
    pub statics: Vec<StaticSymbol>,
}

/// The machine code of a processor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum InstructionSet {
    /// That of x86-64.
    #[default]
    X86_64,
    /// That of aarch64.
    A64,
    /// One that is not sampled.
    Other,
}

impl InstructionSet {
    /// That of the program.
    pub const NATIVE: Self = cfg_select! {
        target_arch = "x86_64" => { Self::X86_64 }
        target_arch = "aarch64" => { Self::A64 }
        _ => { Self::Other }
    };
}

/// A variable or a table in the program's symbols.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StaticSymbol {
    /// The address of its first byte.
    pub start: u64,
    /// Its size.
    pub len: u64,
    /// Its path.
    pub name: String,
}

/// A place in the table of regions. A region ends, at the latest, when another takes its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RegionSlot(pub u32);

/// A range of memory that had one name for a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// Its place in the table.
    pub slot: RegionSlot,
    /// The address of its first byte.
    pub start: u64,
    /// Its size.
    pub len: u64,
    /// What gave it the name.
    pub owner: RegionOwner,
    /// When that was.
    pub since: Nanos,
    /// When it lost the name, if it has.
    pub until: Option<Nanos>,
}

/// What gives a region its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionOwner {
    /// A call of `watch`.
    Watch {
        /// That call.
        site: SiteId,
        /// For a slice or an array, its length.
        items: Option<u64>,
    },
    /// It is a wrapped lock of this site, with its content.
    Lock(SiteId),
    /// It is a large allocation, or one of its probe's first.
    Allocation {
        /// The stack that made it, where that was read.
        stack: Option<SiteId>,
        /// The innermost probe then.
        probe: SiteId,
    },
}
