//! Bounds that keep the analysis's memory and the report's size fixed, however long the run.
//!
//! Past a bound the least costly items are merged or dropped. Totals stay whole.

use pdbg_core::Nanos;

/// The threads that are told apart in one role, such as an object's waiters, however few live at
/// once. Past this many, threads that follow one another are a stream of tasks.
const MIN_TRACKED_THREADS: usize = 256;

/// The threads that are told apart in one role, in a run that has had `peak` at once. The factor
/// allows for threads of one batch that ended before its last began.
pub fn max_tracked_threads(peak: usize) -> usize {
    MIN_TRACKED_THREADS.max(2 * peak)
}

/// The threads that are looked at one by one for each record that needs it.
pub const MAX_SCANNED_THREADS: usize = 64;
/// The result of a look at more is reused for this long for each, which is hundreds of times
/// what the look takes.
const SCAN_REUSE_PER_THREAD: Nanos = Nanos::micros(10);

/// How long the result of a look at each of so many `threads` is reused.
pub fn scan_reuse_time(threads: usize) -> Nanos {
    SCAN_REUSE_PER_THREAD.times(threads.saturating_sub(MAX_SCANNED_THREADS) as u64)
}

/// The locations that a running sum of charges keeps apart.
pub const MAX_CHARGES: usize = 128;
/// The same for the work of one actor, of which there may be thousands.
pub const MAX_ACTOR_CHARGES: usize = 64;
/// The same for one segment of an actor's path.
pub const MAX_SEGMENT_CHARGES: usize = 48;
/// The sampled stacks that such a segment keeps of the waits that it replaces.
pub const MAX_SEGMENT_STACKS: usize = 8;
/// The sampled stacks that a running sum keeps, for each of its charges.
pub const SAMPLED_STACKS_PER_CHARGE: usize = 4;
/// The locations that are kept apart in one wait of the timeline, or one place that spins.
pub const MAX_EXAMPLE_CHARGES: usize = 32;
/// The same for a piece of the critical path.
pub const MAX_CRITICAL_PATH_CHARGES: usize = 256;
/// The shared pieces of a critical path, before they are summed into one.
pub const MAX_CRITICAL_PATH_PIECES: u32 = 32;
/// The hops of a critical route, before they go into its summary.
pub const MAX_ROUTE_HOPS: u32 = 128;
/// The spans that the summary of a route, or of a thread's states, is shortened to.
pub const MAX_SUMMARY_SPANS: usize = 128;
/// The charges and spans in one actor's history.
pub const MAX_HISTORY_ITEMS: usize = 1_024;
/// How long a merged segment of a history may be, as a share of its age. Each is tried in turn
/// until there is room.
pub const HISTORY_COARSENESS: [f64; 4] = [1.0 / 16.0, 1.0 / 4.0, 1.0, f64::MAX];
/// The waits that a chain is followed through.
pub const MAX_CHAIN_DEPTH: u8 = 4;
/// The same for waits that have no events.
pub const MAX_UNTRACED_CHAIN_DEPTH: u32 = 3;
/// The latest waits of an actor whose culprits are kept, to name the threads of a chain.
pub const MAX_RECENT_CULPRITS: usize = 4;
/// The parents that an actor's path is followed back through.
pub const MAX_ANCESTORS: usize = 8;
/// The samples of an actor that are kept, to name the functions on its path.
pub const MAX_ACTOR_SAMPLES: usize = 512;
/// Threads that have been spawned and have not begun. Those that the system refused never do.
pub const MAX_STARTING_THREADS: usize = 4_096;
/// The latest partners that an actor's points of synchronisation are kept for.
pub const MAX_SYNC_PARTNERS: usize = 8;
/// The holds of a hidden lock that one wait is explained by. More are sampled at even times, since
/// each of n waiters waits through n holds.
pub const MAX_HOLDS_PER_WAIT: u64 = 32;
/// The groups of waits, each with other causes, at one site.
pub const MAX_WAIT_GROUPS: usize = 6;
/// The hidden locks that are recognised when they are waited for at a second site.
pub const MAX_HIDDEN_LOCKS: usize = 4_096;
/// The what-ifs that are replayed at once: those of the objects with the most waiting.
pub const REPLAY_SLOTS: usize = 8;
/// The latest signals, or holds, that are kept of one object.
pub const MAX_RECENT_PER_OBJECT: usize = 1_024;
/// Once this many have been added, those of objects that had none meanwhile are forgotten.
pub const MAX_RECENT_PER_GENERATION: usize = 8_192;
/// The same, once this many objects have had any.
pub const MAX_RECENT_OBJECTS: usize = 1_024;
/// The latest changes of owner that a pool remembers.
pub const MAX_OWNER_CHANGES: usize = 1_024;
/// The latest parallel constructs that a pool remembers.
pub const MAX_ENDED_CONSTRUCTS: usize = 256;
/// The gaps between parallel constructs that wait for their thread's next checkpoint.
pub const MAX_UNREAD_POOL_GAPS: usize = 32;
/// The pairs of a node and an owner that a worker's time is split into. The rest has no owner.
pub const MAX_OWNED_ACCOUNTS: usize = 16_384;
/// The pieces between two checkpoints that are placed in time. With more, their time is spread
/// evenly.
pub const MAX_INTERVAL_PIECES: usize = 256;
/// The histograms that are exact to 1%. Later ones are to 6%, in an eighth of the memory.
pub const MAX_PRECISE_HISTOGRAMS: usize = 1_024;
/// The threads that get a row of their own. Later ones are grouped by name, in as many rows again.
pub const MAX_THREAD_ROWS: usize = 256;
/// The same for threads that lived for [`MIN_LONG_LIFE`], and for more than a negligible share of
/// the run.
pub const MAX_LONG_LIVED_THREAD_ROWS: usize = 4 * MAX_THREAD_ROWS;
/// A thread that ends sooner is more like a task.
pub const MIN_LONG_LIFE: Nanos = Nanos::millis(100);
/// The equal periods that the demand for cores is kept by.
pub const RUN_QUEUE_PERIODS: usize = 64;
/// Their length at first, which is about one time slice.
pub const FIRST_RUN_QUEUE_PERIOD_NS: u64 = 2_000_000;
/// The equal periods of the timeline's overview.
pub const TIMELINE_PERIODS: usize = 128;
/// Their length at first.
pub const FIRST_TIMELINE_PERIOD_NS: u64 = 125_000;
/// The longest calls, holds, waits and idle waits in the timeline.
pub const MAX_TIMELINE_SPANS: [usize; 4] = [512, 128, 256, 64];
/// The objects whose longest wait is kept.
pub const MAX_TRACKED_OBJECTS: usize = 512;
/// Those waits that are added to the timeline.
pub const MAX_LISTED_WORST_WAITS: usize = 64;
/// The spans of state that all threads together are reported with.
pub const MAX_TIMELINE_STATES: usize = 8_192;
/// The same for those that are kept until then.
pub const MAX_KEPT_STATES: usize = 4 * MAX_TIMELINE_STATES;
/// The first threads, which get a track even if none of their spans is kept.
pub const FIRST_TIMELINE_THREADS: u64 = 256;
/// The ended threads that are kept before those without a span are dropped.
pub const MAX_TIMELINE_THREADS: usize = 8_192;
/// The nesting of calls in the timeline.
pub const MAX_TIMELINE_DEPTH: usize = 256;
/// The places that spin which are told apart.
pub const MAX_SPIN_SITES: usize = 1_024;
/// The sampled addresses whose decoding is cached.
pub const MAX_DECODED_ADDRESSES: usize = 512;
/// The accesses near one sample that are kept.
pub const MAX_SAMPLE_ACCESSES: usize = 4;
/// The instructions whose stalls are told apart.
pub const MAX_STALL_SITES: usize = 16_384;
/// The same for pieces of data.
pub const MAX_STALL_DATA: usize = 2_048;
/// The same for cache lines.
pub const MAX_CONTENDED_LINES: usize = 256;
/// The same for pairs of an instruction and the data that it contends for.
pub const MAX_CONTENDED_ACCESSES: usize = 1_024;
/// The pairs of accesses that are kept of one cache line, and the lines of one contended access.
pub const MAX_CONTENTION_DETAILS: usize = 64;
/// The threads that are told apart as users of one piece of data.
pub const MAX_DATA_THREADS: usize = 64;
/// The instructions that are kept of one piece of data, and the index ranges of each thread.
pub const MAX_DATA_DETAILS: usize = 32;
/// With this many keys, only those are kept that are in the top quarter by aborts or by time.
pub const MAX_TRANSACTION_KEYS: usize = 8_192;
/// The keys that get a row for their aborts. As many again do for their time.
pub const MAX_LISTED_KEYS: usize = 500;
/// The instructions whose lines are looked up for one table.
pub const MAX_LOCATED_INSTRUCTIONS: usize = 512;
/// The same for the findings on sharing.
pub const MAX_LOCATED_CONTENTIONS: usize = 128;
/// The rows of a table of source lines or data.
pub const MAX_LISTED_ROWS: usize = 64;
/// The rows within one row: the code that used some data, or the steps of a wait.
pub const MAX_LISTED_DETAILS: usize = 8;
/// The cache lines in a report, and the pairs of accesses to each.
pub const MAX_LISTED_CACHE_LINES: usize = 16;
/// The pieces of data that one finding names.
pub const MAX_NAMED_DATA: usize = 3;
/// The closures that the search for a closure's place in the call tree goes through.
pub const MAX_CLOSURE_DEPTH: u32 = 16;
/// The nested launches of work that a place in the call tree is followed out through.
pub const MAX_LAUNCH_DEPTH: usize = 4;
/// The equal periods that stacks are kept by.
pub const STACK_PERIODS: u64 = 64;
/// Their length at first, which is about one look at a sleeping thread.
pub const FIRST_STACK_PERIOD_NS: u64 = 8_000_000;
/// The sums of samples, each of one stack at one node in one period.
pub const MAX_STACK_WEIGHTS: usize = 1 << 17;
/// The costliest stacks, which are searched for a function's other callers.
pub const MAX_COMPARED_STACKS: usize = 2_048;
/// The frames from a finding's line down to its evidence. Of more, those in the middle are left out.
pub const MAX_EVIDENCE_FRAMES: usize = 32;
/// The nodes of the report's tree of stacks.
pub const MAX_STACK_NODES: usize = 20_000;
/// The functions in a report.
pub const MAX_LISTED_FUNCTIONS: usize = 4_000;
/// The callers that a finding's message names.
pub const MAX_NAMED_CALLERS: usize = 2;
/// Of the threads that a tick finds running, the first so many are all sampled, however short the tick.
pub const MIN_FULLY_SAMPLED: usize = 16;
/// So many live threads have the full room for their history and their samples. The next as many have
/// half of it, and so on with each doubling, down to a sixteenth.
pub const MAX_FULL_PATHS: usize = 32;
pub const MAX_PATH_HALVINGS: u32 = 4;
/// The threads or tasks that the words of a deadlock name. The report's `waiting` has the others.
pub const MAX_NAMED_WAITERS: usize = 8;
