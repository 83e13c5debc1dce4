//! Thresholds for reading memory stalls from samples.

use pdbg_core::Nanos;

/// The size of a cache line on x86-64, the only architecture whose samples are decoded.
pub const CACHE_LINE_BYTES: u64 = 64;
/// The size of its smallest pages.
pub const PAGE_BYTES: u64 = 4_096;
/// A sample is judged among at least this many before it and after it, which is a few seconds of
/// one thread.
pub const CONTEXT_SAMPLES: usize = 1_024;
/// On many cores it is judged among this many ticks on either side, so that each thread still has
/// several times [`MIN_LOOP_TIMINGS`] samples there.
pub const CONTEXT_TICKS: usize = 64;
/// A sample's bytes are compared with those of one of this many latest users of its cache line. One
/// of them is alive, unless the line is only handed on.
pub const MAX_LATEST_LINE_USERS: usize = 8;
/// A smaller cost of contention, as a share of the access's time, is within the error of its
/// measure.
pub const MIN_CONTENTION_SHARE: f64 = 0.15;
/// Where no loop counter times it, a contended atomic is taken to be two and a half times as slow,
/// which is the low end of what cores do.
pub const ATOMIC_CONTENTION_SHARE: f64 = 0.6;
/// No access takes less than a cycle.
pub const MIN_ACCESS_NS: f64 = 0.3;
/// A loop's time per trip is the median of at least this many pairs of samples.
pub const MIN_LOOP_TIMINGS: usize = 8;
/// A loop whose counter restarts more often than once in this many pairs of samples may have
/// restarted unseen as well.
pub const LOOP_TIMINGS_PER_RESTART: usize = 4;
/// A loop with this many bytes to go is a stream, and not one object that was come upon at random.
pub const MIN_STREAM_BYTES: u64 = 512;
/// A loop this short that counts nothing and writes nothing is waiting for a value to change.
pub const MAX_POLLING_LOOP_INSTRUCTIONS: usize = 8;
/// How far a sample is decoded backwards, and forwards where there is no loop. Further away, its
/// registers tell little.
pub const MAX_NEARBY_INSTRUCTIONS: usize = 16;
/// A longer loop is not followed round, since it would not fit in the code that is copied for a
/// sample.
pub const MAX_LOOP_INSTRUCTIONS: usize = 96;
/// A spin lock's loop gets from its pause to its exchange within this many instructions, over all
/// branches.
pub const MAX_SPIN_LOOP_INSTRUCTIONS: usize = 48;
/// Instructions in one aligned block of this size are taken for one loop.
pub const SAME_LOOP_BYTES: u64 = 128;
/// Two pieces of code ran side by side if this many ticks found both. One may fall on a hand-over.
pub const MIN_SHARED_TICKS: u32 = 2;
/// Threads avoid each other, as under a lock, if ticks find them together less than this share of
/// the times that chance would.
pub const COINCIDENCE_SHARE: f64 = 0.25;
/// This many samples of an instruction or a line speak for its others. Seeing none where this many
/// are expected has a chance of 1 in 3,000.
pub const MIN_TYPICAL_SAMPLES: u32 = 8;
/// With fewer pairs of samples from different threads, a cache line is judged with the other lines
/// of its instruction.
pub const MIN_LINE_PAIRS: u32 = 16;
/// True sharing needs this many pairs of samples on the same bytes. One may be a hand-over.
pub const MIN_SAME_BYTES_PAIRS: u32 = 2;
/// The fewest addresses that show how widely one thread's accesses lie: two gaps.
pub const MIN_THREAD_ADDRESSES: usize = 3;
/// The same where all threads' addresses are taken together, which needs more, since each thread
/// may have tables of its own.
pub const MIN_POOLED_ADDRESSES: usize = 8;
/// The density near an address is read from one gap for each this many addresses, so that it stays
/// local.
pub const ADDRESSES_PER_GAP: usize = 8;
/// The most gaps that it is read from. More would reach into the next table.
pub const MAX_DENSITY_GAPS: usize = 4;
/// This many addresses close together are a table of their own, if they are far from the rest.
pub const MIN_TABLE_ADDRESSES: usize = 6;
/// A gap of this many times the usual one ends a table. Random addresses in one table never leave
/// such a gap.
pub const TABLE_BOUNDARY_RATIO: u64 = 32;
/// The usual samples of a simple instruction are averaged over at least this many, since the
/// processor retires that many at once.
pub const MIN_NEIGHBOUR_INSTRUCTIONS: usize = 4;
/// A load that hits the cache draws about this many times the samples of a simple instruction.
pub const HIT_SAMPLE_RATIO: f64 = 2.0;
/// The same allowance for a load that mostly stays in its cache line, and so is likely to hit.
pub const LOCAL_HIT_SAMPLE_RATIO: f64 = 6.0;
/// A hit draws up to this many times as many when everything waits for it: the latency of the
/// second-level cache, in cycles.
pub const MAX_HIT_SAMPLE_RATIO: f64 = 14.0;
/// The longest gap among n random indexes is about ln n mean gaps. It exceeds that by this many
/// with a chance of 1 in 150.
pub const RANGE_GAP_MARGIN: f64 = 5.0;
/// A cache line that stalled for less has only a sample or two.
pub const MIN_LISTED_LINE_STALL: Nanos = Nanos::millis(10);
/// Source lines are ranked by their stalls. Running time counts for this share, which only orders
/// those that have none.
pub const UNSTALLED_RANK_SHARE: f64 = 0.001;
/// [`COINCIDENCE_SHARE`] for two loops. It is halved, since ticks that find one thread in both do not count.
pub const LOOP_COINCIDENCE_SHARE: f64 = COINCIDENCE_SHARE / 2.0;
/// An instruction is typically contended unless its samples find only their own thread at their line this
/// many times as often as a rival. On lines that two threads share, they find each about as often.
pub const MAX_UNCONTENDED_RATIO: u32 = 2;
/// A table fits the cache if that is this many times the range of its sampled addresses, since a few
/// samples span only part of a table.
pub const CACHE_PER_SAMPLED_TABLE_RATIO: u64 = 2;
