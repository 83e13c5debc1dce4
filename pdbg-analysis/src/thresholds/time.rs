//! Thresholds for dividing a thread's time among its calls.

use pdbg_core::Nanos;

/// A timed call this long is placed exactly, as if it had been traced. Among much shorter calls it
/// is a rarity, such as one that lost its core, and stands for no others.
pub const LONG_CALL: Nanos = Nanos::micros(100);
/// A running thread has written a checkpoint by this long after any moment. Until then, calls that
/// were only counted may still be going on.
pub const CHECKPOINT_INTERVAL: Nanos = Nanos::millis(5);
/// A call's mean length follows about this many of its last timings: enough to smooth them, and few
/// enough to follow a change of phase.
pub const MEAN_TIMINGS: f64 = 16.0;
/// A timing of this many times the mean is an outlier, and is cut down so that the mean does not
/// jump.
pub const OUTLIER_RATIO: f64 = 8.0;
/// What was cut from outliers is spread over at least this many timings.
pub const OUTLIER_SPREAD_TIMINGS: f64 = 4.0 * MEAN_TIMINGS;
/// The error of one timing, which is about the cost of reading the clock.
pub const TIMING_ERROR_NS: f64 = 25.0;
/// Only a call this short can be timed much too low, so only its estimate is raised by samples.
pub const SHORT_CALL_NS: f64 = 4.0 * TIMING_ERROR_NS;
/// No call takes less than a cycle or two.
pub const MIN_CALL_NS: f64 = 0.5;
/// Timings that are no better than their error count for as much as this many samples.
pub const TIMING_PRIOR_TICKS: f64 = 2.0;
/// Samples overrule timings that are this many standard deviations away. The test is repeated at
/// every checkpoint, so it has to be strict.
pub const OVERRULING_DEVIATIONS: f64 = 4.0;
/// The recorder times all or most of a node's first calls, up to this many.
pub const MAX_FULLY_TIMED_CALLS: u64 = 8;
/// One sample may fall in a short call by chance. This many between two checkpoints mean a long
/// one.
pub const MIN_LONG_CALL_SAMPLES: u32 = 2;
/// Samples are taken to stand for at most this many times their own weight. If a clock shows more,
/// the sampler missed that time for some reason other than chance, and it has no stack.
pub const MAX_SAMPLE_STRETCH_RATIO: f64 = 4.0;
/// A function runs outside a loss too if this share of its time has other callers, which is as much
/// as a finding needs.
pub const MIN_OTHER_CALLERS_SHARE: f64 = 0.05;
/// Fewer samples than this say nothing: neither which function ran, nor that a thread did not run.
pub const MIN_EVIDENCE_TICKS: u64 = 5;
/// A core's speed is known from this many speed tests.
pub const MIN_SPEED_TESTS: u64 = 4;
/// A speed test that takes this many times the shortest was interrupted. No core is that much
/// slower.
pub const INTERRUPTED_TEST_RATIO: u64 = 3;
/// Neighbouring spans of the timeline are merged if each has this share of its time in the same
/// state. The difference would be under a pixel.
pub const PURE_STATE_SHARE: f64 = 0.99;
/// Reading line tables can take a good part of a second, which less hidden waiting than this is not
/// worth.
pub const MIN_LOCATED_WAITS: Nanos = Nanos::millis(1);
/// Nor are stalls worth it that are a smaller share of the running time.
pub const MIN_LOCATED_STALL_SHARE: f64 = 0.02;

/// A thread that was found asleep this recently does not work without a break. Looks at one thread
/// are up to 40 ms apart.
pub const RECENT_SLEEP: Nanos = Nanos::millis(50);
/// A read or write of up to this many bytes costs more to make than to copy, and std's buffers hold
/// eight times as many.
pub const MAX_SMALL_TRANSFER_BYTES: u64 = 1_024;
/// The most CPU time that going to sleep and waking take, with the spinning before it.
pub const MAX_CPU_PER_WAIT: Nanos = Nanos::micros(50);
