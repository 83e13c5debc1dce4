//! Thresholds for the waits of tasks, and for requests.

use pdbg_core::Nanos;

/// The tasks whose recent past is kept. Past this, the half that has been still for longest is forgotten.
pub const MAX_TASKS: usize = 16_384;
/// The slices of each task's past, and the run of them that is grouped by cause to make room.
pub const MAX_TASK_SLICES: usize = 32;
pub const GROUPED_SLICES: usize = 12;
/// Such a run keeps this many causes, and one more for the rest.
pub const GROUPED_CAUSES: usize = 5;
/// The causes in any sum. Later ones count as one.
pub const MAX_TASK_CAUSES: usize = 256;
/// The places where tasks wait, start or run briefly, of each of which sums are kept.
pub const MAX_TASK_PLACES: usize = 1_024;
/// The waits for a lock that one task is known to be in at once, in the branches of a `join!`.
pub const MAX_QUEUED_AWAITS: usize = 64;
/// The tasks that are polled inside one another, as `FuturesUnordered` does it.
pub const MAX_TASK_DEPTH: usize = 16;
/// A wake that comes this soon after a task has ended on its thread is that task's last act.
pub const MAX_LAST_WAKE_DELAY: Nanos = Nanos::micros(100);
/// The waits of tasks that a report's timeline has room for.
pub const MAX_TIMELINE_SUSPENSIONS: usize = 256;
/// A running median moves by this share of itself for each new value.
pub const MEDIAN_STEP_SHARE: f64 = 1.0 / 16.0;

/// The unmarked kinds of request whose latency is explained.
pub const MAX_REQUEST_KINDS: usize = 128;
/// The bands of latency to each doubling of it, so that each is a fifth wide.
pub const BANDS_PER_OCTAVE: f64 = 4.0;
/// The requests of each band that are kept for predictions, and the causes of each.
pub const REQUESTS_PER_BAND: usize = 32;
pub const CAUSES_PER_REQUEST: usize = 6;
/// The requests of each kind whose timelines are kept.
pub const MAX_SLOW_REQUESTS: usize = 5;
/// The slowest requests that make the tail.
pub const TAIL_SHARE: f64 = 0.01;
/// A request is slow if it takes this many times the median. Timers and schedulers alone spread latency by
/// up to about two.
pub const SLOW_REQUEST_RATIO: f64 = 3.0;
/// An unmarked async function serves requests if it has this many calls, which are enough for a median
/// and a tail to differ by more than chance.
pub const MIN_REQUESTS: u64 = 20;
/// A cause is no accident if it has delayed this many requests, or stalled a worker this often.
pub const MIN_STRIKES: f64 = 3.0;
/// The least factor by which a remedy must shorten the 99th percentile. That moves by a third from run to
/// run of a healthy service.
pub const MIN_LATENCY_GAIN_RATIO: f64 = 1.5;
/// The least time by which it must. A runtime's timers are exact to a millisecond at each end.
pub const MIN_LATENCY_GAIN: Nanos = Nanos::millis(2);
/// A poll stalls its worker if it computes for this long. The kernel lets any thread keep a core for
/// about as long.
pub const MIN_STALL: Nanos = Nanos::millis(8);
/// Tasks that a long poll has held back begin within this share of its length after it, unless the runtime
/// is nearly saturated anyway.
pub const BURST_SHARE: f64 = 0.25;
/// The upper ends of the buckets of a histogram of latencies. They are those that Prometheus's clients have
/// by default, and more at both ends.
pub const LATENCY_BUCKETS_MICROS: [u64; 18] = [
    100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000,
    1_000_000, 2_500_000, 5_000_000, 10_000_000, 30_000_000, 60_000_000,
];
