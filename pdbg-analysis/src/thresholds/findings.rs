//! Thresholds of the rules and of the ranking.

use pdbg_core::Nanos;
/// The least gain that makes a finding. `cargo pdbg scale` must agree on it, so it is defined in the
/// crate that both use.
pub use pdbg_report::ranking::{MIN_GAIN_SHARE, min_gain_ns};

/// A loss that the machine's noise could also cause, or that every program has some of, must be
/// this many times the least gain of a finding.
pub const NOISE_GAIN_RATIO: f64 = 2.0;
/// Waits cost wall time only if this much of a core was free meanwhile. Less than that is within
/// the error of sampling.
pub const MIN_FREE_CORES: f64 = 0.3;
/// With fewer cores than this in use, one thread worked alone.
pub const MAX_SERIAL_CORES: f64 = 1.0 + MIN_FREE_CORES;
/// Fewer waits than this are a one-off hand-over, and not a stage that keeps starving.
pub const MIN_STAGE_WAITS: u64 = 4;
/// This many traced waits for a signal are a fair sample of the untraced ones, to about an eighth.
pub const MIN_REPRESENTATIVE_WAITS: u64 = 64;
/// A probe is part of a serial section if it has this share of the largest probe's time. Smaller
/// ones are set-up that nobody would spread.
pub const SERIAL_MEMBER_SHARE: f64 = 0.2;
/// Threads that share a queue of work end within this share of the run of each other.
pub const SAME_END_SHARE: f64 = 0.05;
/// A thread that runs for this share of the run sets its pace. The rest allows for starting up and
/// for the machine's noise.
pub const THROUGHOUT_SHARE: f64 = 0.85;
/// The cores' worth by which the scheduler falls short of sharing the cores evenly. It leaves each
/// core's queue within one thread of the others', so this does not grow with the cores. The figure
/// is a fit to the accuracy benchmark.
pub const SCHEDULER_UNEVENNESS_CORES: f64 = 2.0 / 3.0;
/// Two cores differ in speed if the sampler's speed test takes this many times as long on one. Less
/// is within the test's own scatter.
pub const SLOWER_CORE_RATIO: f64 = 1.05;
/// A slow core slows some code up to this much more than it slows the speed test, which uses no
/// memory.
pub const SLOW_CORE_MARGIN_RATIO: f64 = 1.3;
/// In a race of two threads that runs only once, the same work may take this share longer on one
/// core, for no reason that is seen. More threads show by their own scatter how much that is.
pub const SINGLE_PHASE_NOISE_SHARE: f64 = 0.1;
/// A mean hold of up to this long has no work in it that could leave the lock.
pub const MAX_BRIEF_HOLD_NS: f64 = 300.0;
/// A hold of this long has code in it that could leave the lock.
pub const MIN_LONG_HOLD_NS: f64 = 2_000.0;
/// One look at the data under a lock takes no longer than this, even with a yield after it.
pub const MAX_POLL_HOLD_NS: f64 = 1_000.0;
/// A thread that gets a lock this many times for each time that others do cannot be finding new
/// data.
pub const FRUITLESS_POLL_RATIO: u64 = 20;
/// Shortening the holds is advised over ending the polling if it gains this many times as much,
/// since it is the larger edit.
pub const SHORTER_HOLDS_GAIN_RATIO: f64 = 1.25;
/// An RwLock has writers that matter if this share of its acquisitions wait. Readers alone never
/// do.
pub const MIN_WRITER_WAIT_SHARE: f64 = 0.001;
/// The largest value that an atomic holds on every 64-bit target.
pub const MAX_ATOMIC_BYTES: usize = 8;
/// Plain content of up to a cache line could be copied out of its lock. If it is not, the lock is
/// there for something else.
pub const MAX_COPYABLE_BYTES: usize = 64;
/// This many timed holds in a row by one thread show that a lock is that thread's own.
pub const MIN_SAME_THREAD_HOLDS: u64 = 32;
/// A thread's own lock still changes hands twice: after it is set up, and when it is read at the
/// end.
pub const MAX_HANDOVERS_PER_THREAD: u64 = 2;
/// Two operations on an object that are closer together than this have no work between them. This
/// and the next three are bounds of the recorder's histograms.
pub const MAX_EMPTY_GAP: Nanos = Nanos::micros(2);
/// A woken thread that keeps the lock and waits again within this time has only tested its
/// condition, on cold caches.
pub const MAX_RECHECK_GAP: Nanos = Nanos::micros(20);
/// A barrier's round is empty if every thread comes straight from its last barrier, in less than
/// this.
pub const MAX_EMPTY_ARRIVAL: Nanos = Nanos::micros(1);
/// Up to this, which allows for cache misses, it is empty if all threads' time to arrive is not a
/// substantial share of what the round costs.
pub const MAX_NEAR_EMPTY_ARRIVAL: Nanos = Nanos::micros(10);
/// A broadcast wakes a herd if it wakes this many threads on average, which is more than
/// `notify_one` would.
pub const MIN_HERD_WAKES: f64 = 1.5;
/// A herd has this share of its threads wait again at once. Of two that are woken for one item,
/// half do.
pub const MIN_FUTILE_WAKE_SHARE: f64 = 0.4;
/// No spin lock is claimed from fewer samples than this, since a few may fall in any brief spin.
pub const MIN_SPIN_TICKS: u64 = 10;
/// No false or true sharing is claimed from fewer samples than this, since a few meet on one line
/// by chance.
pub const MIN_SHARING_SAMPLES: u64 = 12;
/// Code is memory-bound if its stalls are at least this share of its time, at the low end of their
/// interval. Code that fits the cache stays well below.
pub const MIN_STALL_SHARE: f64 = 0.3;
/// The share that an edit is taken to remove of a cost that the job needs some of, such as misses or
/// the opening of files.
pub const RECOVERABLE_SHARE: f64 = 0.5;
/// A stride this long defeats the prefetcher, which fetches cache lines in pairs.
pub const MIN_TILING_STRIDE_BYTES: u64 = 128;
/// The most keys that are called hot, which is as many as a sentence can list.
pub const MAX_HOT_KEYS: usize = 4;
/// A hot key has this many times the aborts of the hottest key that is not named.
pub const HOT_KEY_RATIO: u64 = 2;
/// A period is oversubscribed if the program used this share of the cores, and wanted
/// [`OVERSUBSCRIBED_WANTED_RATIO`] times all of them.
pub const OVERSUBSCRIBED_USED_SHARE: f64 = 0.7;
/// Less demand than this, for each core, may be other processes' doing or the collector's.
pub const OVERSUBSCRIBED_WANTED_RATIO: f64 = 1.25;
/// A period is also oversubscribed if other processes left the program only this share of the
/// cores, while it wanted [`SHARED_WANTED_RATIO`] times all of them.
pub const SHARED_USED_SHARE: f64 = 0.4;
/// A program that wants this many times the cores would overfill them on an idle machine too.
pub const SHARED_WANTED_RATIO: f64 = 3.0;
/// With this many runnable threads for each core, a measured loss to switching or spinning is put
/// down to their number.
pub const OVERSUBSCRIPTION_RATIO: f64 = 1.5;
/// With this many it is reported without a measured loss, since the cost in caches is not seen. It
/// is three, less the time that threads take to start and end.
pub const EXTREME_OVERSUBSCRIPTION_RATIO: f64 = 2.75;
/// The share of the run that extreme oversubscription must last. A burst of short threads lasts
/// less.
pub const EXTREME_OVERSUBSCRIPTION_SHARE: f64 = 0.2;
/// A cause stands for a loss in the same code if its gain is this share of that loss.
pub const EXPLAINED_GAIN_SHARE: f64 = 0.5;
/// Preempted time gets a warning from this ratio to the running time, where it begins to distort
/// the other figures.
pub const PREEMPTION_NOTE_RATIO: f64 = 0.2;
/// Less preemption than this is a few time slices, which any run may lose.
pub const MIN_NOTED_PREEMPTION: Nanos = Nanos::millis(20);
/// Something that could not be seen gets a note from this share of its whole, which is as much as a
/// finding needs.
pub const MIN_NOTED_SHARE: f64 = 0.05;

/// Most work needs some stalls, some allocation and some of the kernel's time. One of those is lost as
/// a whole from this share of the running time, where it costs half as much as all the rest.
pub const EXCESSIVE_USE_SHARE: f64 = 1.0 / 3.0;
/// A processor does other work while it waits in a lock or a queue, and samples put that down to the
/// waiting. So this share of such overhead is taken to be work that would stay.
pub const HIDDEN_WORK_SHARE: f64 = 0.03;
/// Overhead also slows the work between, whose caches and predictions it wipes. Where it is all of the
/// time, this share of that work's goes with it, and less in proportion. The figure is a fit to the first
/// batch of the benchmark of public bugs.
pub const SLOWED_WORK_SHARE: f64 = 0.5;
/// A smaller gain would be shown as a speed-up of 1.00.
pub const MIN_SPEEDUP_SHARE: f64 = 0.01;
/// System calls that a buffer or a cache would save are no part of any job. They are a finding from this
/// share of the running time, whose removal gains a quarter.
pub const MIN_NEEDLESS_CALLS_SHARE: f64 = 0.2;
/// Uneven work that shows only in samples must cost this share of the run, which is more than cores of
/// unlike speeds do.
pub const MIN_SAMPLED_IMBALANCE_SHARE: f64 = 0.2;

/// A function of 100 ns can take twice that once its probe keeps its calls from overlapping.
pub const MAX_TINY_CALL_NS: f64 = 200.0;
/// A probe on such a function is named if counting its calls alone takes a third of the 3% that all of
/// recording may. So many are named at most.
pub const MIN_TINY_PROBE_SHARE: f64 = 0.01;
pub const MAX_TINY_PROBES: usize = 3;
