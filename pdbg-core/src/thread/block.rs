//! The part of a thread's state that the collector reads while the thread runs.
//!
//! A block outlives its thread. Once the collector has drained it, it goes to the next new thread,
//! so memory follows the number of threads alive at once.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicIsize, AtomicU8, AtomicU64};
use std::sync::{Mutex, MutexGuard};

use super::awaited::Awaited;
use super::futex_streak::FutexStreak;
use super::storage::RecorderStorage;
use super::sync_counters::SyncCounters;
use crate::call_tree::{CallTree, NULL_NODE, Node, NodeIndex};
use crate::memory::doorbell::Doorbell;
use crate::memory::{
    Arena, AtomicOptionRef, AtomicRef, Counter, List, Published, Ring, list_node, lock,
};
use crate::os::ThreadName;
use crate::os_thread::{OsThread, StackCopy};
use crate::record::{Event, Sample, ThreadId};
use crate::transaction::TransactionLog;
use crate::{Nanos, state};

/// The ring's size: about 40 ms of events at the highest rate that a thread traces.
pub(super) const EVENT_CAPACITY: usize = 4096;
pub(crate) const SAMPLE_CAPACITY: usize = 64;

static BLOCKS: List<ThreadBlock> = List::new();
/// It only saves the search of a list in which all are taken, so it may lag.
static FREE_BLOCKS: AtomicIsize = AtomicIsize::new(0);

/// Every block that has ever been used, newest first.
pub(crate) fn blocks() -> impl Iterator<Item = &'static ThreadBlock> {
    BLOCKS.iter()
}

/// The blocks so far are those of the parent's threads. No thread of this process has one yet.
pub(crate) fn forget_blocks() {
    BLOCKS.clear();
    FREE_BLOCKS.store(0, Relaxed);
}

pub(crate) type Stamped<T> = (Nanos, T);

/// A sample whose stack has yet to be unwound.
#[derive(Clone, Copy)]
pub(crate) struct RawSample {
    pub(crate) sample: Sample<NodeIndex>,
    #[cfg(linux_backend)]
    pub(crate) interrupted: crate::os::processor::Interrupted,
    pub(crate) stack: Option<StackCopy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockStatus {
    Free,
    /// Set aside for a thread that has not begun yet.
    Claimed,
    Live,
    /// Its thread has written its last event.
    Ended,
}

/// How a thread came to be recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ThreadOrigin {
    Main,
    /// It was seen being started: by which thread if that is recorded, and when.
    Spawned(Option<ThreadId>, Nanos),
    /// It was already running when it met a probe or lock.
    Found,
}

/// The thread that is using the block.
#[derive(Clone, Copy)]
pub(crate) struct ThreadInfo {
    pub(crate) id: ThreadId,
    pub(crate) origin: ThreadOrigin,
    pub(crate) started: Nanos,
    pub(crate) name: Option<ThreadName>,
}

#[repr(C, align(64))]
pub(crate) struct ThreadBlock {
    /// The innermost probe.
    pub(crate) cursor: AtomicRef<Node>,
    /// When the wait in progress began, or zero. Whoever reads it then sees that wait's node, and the
    /// events before it.
    pub(crate) waiting_since: Published,
    pub(crate) waiting_at: AtomicRef<Node>,
    pub(crate) awaited: Awaited,
    /// The summed length of the waits that have ended.
    pub(crate) waited: Counter,
    /// The part of that in waits that are too brief to be followed by a reading.
    pub(super) briefly_waited: Counter,
    /// When the thread last notified a condvar, if it may still hold that condvar's lock, or zero.
    pub(crate) notified_at: Counter,
    /// Not zero while the thread is in a wrapper, outside its wait.
    pub(super) wrapped: Counter,
    pub(crate) doorbell: Doorbell,
    pub(crate) lost_events: Counter,
    pub(crate) lost_samples: Counter,
    pub(crate) streak: FutexStreak,
    pub(crate) wakes: Counter,
    pub(crate) waking: Counter,
    pub(crate) timings: Counter,
    /// The measured time of readings, and of the starts and ends of threads.
    pub(crate) system_time: Counter,
    pub(crate) sampling_time: Counter,
    /// In passive mode: the summed lifetimes of the threads that have had the block and ended.
    pub(crate) past_lifetimes: Counter,
    pub(crate) tree: CallTree,
    pub(crate) sync_counters: List<SyncCounters>,
    pub(crate) events: Ring<Stamped<Event<NodeIndex>>>,
    pub(crate) samples: Ring<Stamped<RawSample>>,
    /// Created at the block's first transaction.
    pub(crate) transactions: AtomicOptionRef<TransactionLog>,
    pub(crate) os: OsThread,
    pub(super) arena: Arena,
    /// The storage that the last thread left for the next. Only those two lock it, and never at
    /// once.
    pub(super) storage: Mutex<Option<RecorderStorage>>,
    thread_info: Mutex<ThreadInfo>,
    status: AtomicU8,
    older: List<ThreadBlock>,
}
list_node!(ThreadBlock, older);

impl ThreadBlock {
    /// A block for a new thread, unless the system has no memory left.
    #[inline(never)]
    pub(crate) fn claim(origin: ThreadOrigin) -> Option<&'static Self> {
        static THREADS: AtomicU64 = AtomicU64::new(0);
        let is_free = |block: &&Self| block.advance(BlockStatus::Free, BlockStatus::Claimed);
        let free = (FREE_BLOCKS.load(Relaxed) > 0).then(|| blocks().find(is_free)).flatten();
        let free = free.inspect(|_| _ = FREE_BLOCKS.fetch_sub(1, Relaxed));
        let block = free.or_else(|| Self::new().inspect(|new| BLOCKS.push(new)))?;
        let id = ThreadId(THREADS.fetch_add(1, Relaxed));
        *block.thread_info() = ThreadInfo { id, origin, started: Nanos::ZERO, name: None };
        Some(block)
    }

    /// A claimed block that is in no list.
    pub(super) fn new() -> Option<&'static Self> {
        static HEADS: Arena = Arena::new();
        let arena = Arena::new();
        // A passive run writes to neither ring.
        let (events, samples) =
            if state::writes_events() { (EVENT_CAPACITY, SAMPLE_CAPACITY) } else { (1, 1) };
        let nobody = ThreadInfo {
            id: ThreadId(0),
            origin: ThreadOrigin::Found,
            started: Nanos::ZERO,
            name: None,
        };
        let block = HEADS.keep(Self {
            cursor: AtomicRef::new(&NULL_NODE),
            waiting_since: Published::new(),
            waiting_at: AtomicRef::new(&NULL_NODE),
            awaited: Awaited::new(),
            waited: Counter::new(),
            briefly_waited: Counter::new(),
            notified_at: Counter::new(),
            wrapped: Counter::new(),
            doorbell: Doorbell::new(),
            lost_events: Counter::new(),
            lost_samples: Counter::new(),
            streak: FutexStreak::default(),
            wakes: Counter::new(),
            waking: Counter::new(),
            timings: Counter::new(),
            system_time: Counter::new(),
            sampling_time: Counter::new(),
            past_lifetimes: Counter::new(),
            tree: CallTree::new(),
            sync_counters: List::new(),
            events: Ring::new(&arena, events)?,
            samples: Ring::new(&arena, samples)?,
            transactions: AtomicOptionRef::new(),
            os: OsThread::new(),
            arena,
            storage: Mutex::new(None),
            thread_info: Mutex::new(nobody),
            status: AtomicU8::new(BlockStatus::Claimed as u8),
            older: List::new(),
        })?;
        Some(block)
    }

    /// The lock is held only to copy the value, so nobody waits long for it.
    #[inline(never)]
    pub(crate) fn thread_info(&self) -> MutexGuard<'_, ThreadInfo> {
        lock(&self.thread_info)
    }

    /// Whether a wait of the thread's now would be part of an operation that is already measured,
    /// or of pdbg's own work.
    pub(crate) fn is_in_wrapper(&self) -> bool {
        self.waiting_since.get() != 0 || self.wrapped.get() != 0 || crate::own_work::is_active()
    }

    pub(crate) fn status(&self) -> BlockStatus {
        // Pairs with `set_status`: all that was written before a change is seen after it.
        [BlockStatus::Free, BlockStatus::Claimed, BlockStatus::Live, BlockStatus::Ended]
            [usize::from(self.status.load(Acquire))]
    }

    pub(crate) fn set_status(&self, status: BlockStatus) {
        self.status.store(status as u8, Release);
        match status {
            BlockStatus::Free => _ = FREE_BLOCKS.fetch_add(1, Relaxed),
            _ => self.doorbell.ring(),
        }
    }

    fn advance(&self, from: BlockStatus, to: BlockStatus) -> bool {
        self.status() == from
            && self.status.compare_exchange(from as u8, to as u8, AcqRel, Relaxed).is_ok()
    }
}
