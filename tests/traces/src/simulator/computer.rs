//! The simulated hardware, and what its kernel's services cost. All times are nanoseconds.

pub const US: u64 = 1_000;

/// The CPU time of a thread that is put on a core.
pub(super) const CONTEXT_SWITCH_NS: u64 = 2 * US;
/// From a wake until its thread can run, on average.
pub(super) const WAKE_LATENCY_NS: u64 = 20 * US;
/// The waker's CPU time for each thread that it wakes.
pub(super) const WAKE_NS: u64 = US;
/// A system call that finds nothing to do.
pub(super) const SYSCALL_NS: u64 = 250;
/// The parent's CPU time for each thread that it starts.
pub(super) const SPAWN_NS: u64 = 15 * US;
/// A thread that has had its core for this long loses it at a tick, if another is queued.
pub(super) const TIME_SLICE_NS: u64 = 3_000 * US;
/// A thread that has had its core for this long may lose it to one that wakes.
pub(super) const WAKE_PREEMPTION_NS: u64 = 750 * US;
/// An atomic operation on a cache line that the core already has.
pub(super) const ATOMIC_NS: u64 = 5;
/// Taking and releasing a lock that nobody else wants.
pub(super) const LOCK_NS: u64 = 20;
/// Moving a cache line from one core to another.
pub(super) const LINE_TRANSFER_NS: u64 = 25;
/// What a miss adds to a load, where several are in flight at once.
pub(super) const MISS_NS: u64 = 12;

#[derive(Clone, Copy, Debug)]
pub struct Computer {
    pub cores: usize,
    pub tick_hz: u64,
    pub private_cache_bytes: u64,
    /// Every second core takes this many times as long over the same work.
    pub small_core_slowness: f64,
    pub seed: u64,
    /// The process has spent its budget before the run, and earns only an eighth of it, as if most went
    /// to other work. So a brief run is thinned as a long and busy one would be.
    pub is_in_debt: bool,
}

impl Computer {
    pub const fn with_cores(cores: usize) -> Self {
        Self {
            cores,
            tick_hz: 250,
            private_cache_bytes: 1 << 20,
            small_core_slowness: 1.0,
            seed: 1,
            is_in_debt: false,
        }
    }

    pub(super) fn tick_ns(&self) -> u64 {
        1_000_000_000 / self.tick_hz
    }

    pub(super) fn slowness(&self, core: usize) -> f64 {
        if core % 2 == 1 { self.small_core_slowness } else { 1.0 }
    }
}
