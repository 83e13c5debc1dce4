//! A thread's private state, its life from start to end, and its checkpoints.
//!
//! Most calls leave no event. So now and then, and wherever threads meet, the thread writes a
//! *checkpoint*: the count of every node entered since the last one. The analysis then knows
//! exactly what ran between any two, and has only to estimate how long each call took.

mod calls;
mod sync_stats;
mod tasks;
mod waits;

use std::ops::Range;

use self::calls::TraceBurst;
use self::sync_stats::RecentSync;
pub(crate) use self::sync_stats::{LockRelease, TimedNotify};
pub(crate) use self::waits::{HoldStart, PendingSignal};
use super::block::{BlockStatus, ThreadBlock, ThreadInfo, ThreadOrigin};
use super::event_writer::{EventWriter, Priority};
use super::storage::{NodeState, RecorderStorage, Throttle};
use crate::call_tree::{Node, NodeIndex, NodeKey};
use crate::memory::lock;

use crate::os::{self, ThreadName};
use crate::record::{Event, Thinning, ThreadId};
use crate::site::{Place, Site};
use crate::state::GOVERNOR;
use crate::trace_rate::TraceBudget;
use crate::transaction::{AccessSetPool, TransactionLog};
use crate::{Nanos, clock, os_thread, state};

/// The cap on a reading's measured cost. A longer one was preempted.
const MAX_READING_TIME: Nanos = Nanos::micros(25);
/// The most counts in one checkpoint, so that it never fills the ring. The rest wait for the next.
const MAX_CHECKPOINT_COUNTS: usize = 1024;

pub(crate) struct Recorder {
    pub(super) block: &'static ThreadBlock,
    /// `None` in passive mode.
    writer: Option<EventWriter>,
    storage: RecorderStorage,
    budget: TraceBudget,
    burst: TraceBurst,
    bursts: Throttle,
    /// When the last traced call to end began and ended.
    last_traced: Range<Nanos>,
    recent_sync: RecentSync,
    /// The thread's id, copied here to avoid the block's lock.
    thread: ThreadId,
    named: bool,
    /// How many async probes it has entered by the slow path.
    polls: u64,
    /// When it last wrote an event that ends a stretch of a task's time.
    stretch_began: Nanos,
}

impl Recorder {
    /// Begins the calling thread's record.
    pub(super) fn new(block: &'static ThreadBlock) -> Option<Self> {
        let ThreadInfo { id, origin, .. } = *block.thread_info();
        let now = if origin == ThreadOrigin::Main { state::started_at() } else { clock::now() };
        let mut recorder = Self::at(block, id, now)?;
        if let Some(writer) = &mut recorder.writer {
            let run_delay = match origin {
                // A new thread has so far only waited for a core.
                ThreadOrigin::Spawned(_, spawned) => Some(now - spawned),
                ThreadOrigin::Main | ThreadOrigin::Found => os::run_delay(),
            };
            let cpu = os::cpu_time().map(|cpu| cpu - (clock::now() - now));
            writer.write_baseline(cpu, run_delay);
            block.os.attach();
            block.system_time.add_time((clock::now() - now).min(MAX_READING_TIME));
        }
        recorder.named = origin == ThreadOrigin::Main;
        let mut thread_info = block.thread_info();
        thread_info.started = now;
        thread_info.name = recorder.named.then(|| ThreadName::new("main"));
        block.set_status(BlockStatus::Live);
        Some(recorder)
    }

    pub(super) fn for_dry_run() -> Option<Self> {
        let recorder = Self::at(ThreadBlock::new()?, ThreadId(0), clock::now())?;
        Some(Self { named: true, ..recorder })
    }

    fn at(block: &'static ThreadBlock, id: ThreadId, now: Nanos) -> Option<Self> {
        let mut storage = lock(&block.storage).take().unwrap_or_default();
        storage.changed.clear();
        for state in storage.states.iter_mut() {
            state.node.held.set(0);
            *state =
                NodeState { sync_counters: state.sync_counters, ..NodeState::new(state.node, now) };
        }
        if storage.states.is_empty() {
            storage.states.push(NodeState::new(&block.tree.root, now), &block.arena)?;
        }
        block.cursor.set(&block.tree.root);
        block.waiting_since.set(0);
        block.notified_at.set(0);
        Some(Self {
            block,
            writer: if state::writes_events() { Some(EventWriter::new(block, now)?) } else { None },
            storage,
            budget: TraceBudget::new(id.0 ^ now.0),
            burst: TraceBurst::default(),
            bursts: Throttle::default(),
            last_traced: now..now,
            recent_sync: RecentSync::default(),
            thread: id,
            named: false,
            polls: 0,
            stretch_began: now,
        })
    }

    /// Ends the calling thread's record. The collector reads any counts that do not fit.
    pub(super) fn end(mut self) {
        let block = self.block;
        let now = clock::now();
        self.leave_timed_calls(0, now);
        self.write_counts(now);
        let status = if let Some(mut writer) = self.writer.take() {
            block.os.detach();
            writer.write_reading(Priority::Last, now, block.cursor.get().index);
            if let Some(instance) = os_thread::joined_as() {
                writer.write(Priority::Last, now, Event::Signal { instance, all: true });
            }
            block.system_time.add_time((clock::now() - now).min(MAX_READING_TIME));
            BlockStatus::Ended
        } else {
            block.past_lifetimes.add_time(now - block.thread_info().started);
            BlockStatus::Free
        };
        *lock(&block.storage) = Some(self.storage);
        block.set_status(status);
    }

    /// Sets a block aside for a thread that this one is about to start.
    pub(crate) fn spawn(&mut self) -> Option<&'static ThreadBlock> {
        let now = self.now_after_reading();
        let block = ThreadBlock::claim(ThreadOrigin::Spawned(Some(self.thread), now))?;
        let child = block.thread_info().id;
        self.checkpoint(now);
        self.write(Priority::Essential, now, Event::Spawn(child));
        Some(block)
    }

    /// Whether to record the stack at this entry of async code: at the 1st, 4th, 16th and so on.
    pub(crate) fn wants_poll_stack(&mut self) -> bool {
        self.polls += 1;
        self.writer.is_some()
            && self.polls.is_power_of_two()
            && self.polls.ilog2().is_multiple_of(2)
    }

    /// Writes that the thread's stack is that of `site`.
    pub(crate) fn note_stack(&mut self, site: &'static Site) -> Option<()> {
        let node = self.step(&self.block.tree.root, site, NodeKey::call(site.id()))?;
        self.writer.as_mut()?.write(Priority::Essential, clock::now(), Event::Stack(node.index));
        Some(())
    }

    /// The thread's id, unless the mode is passive and so tells no threads apart.
    pub(crate) fn id(&mut self) -> Option<ThreadId> {
        self.take_name_once();
        self.writer.as_ref().map(|_| self.thread)
    }

    /// The thread's transaction log and pool, unless the system has no memory left.
    #[inline(always)]
    pub(crate) fn transactions(&mut self) -> Option<(&'static TransactionLog, &mut AccessSetPool)> {
        self.take_name_once();
        let transactions = &self.block.transactions;
        let transactions = transactions.get().or_else(|| {
            TransactionLog::new().inspect(|new| {
                transactions.set(new);
                self.block.doorbell.ring();
            })
        })?;
        Some((transactions, &mut self.storage.access_sets))
    }

    fn state(&mut self, node: &Node) -> &mut NodeState {
        &mut self.storage.states[node.index.0 as usize]
    }

    fn owns(&self, node: &Node) -> bool {
        self.storage.states.get(node.index.0 as usize).is_some_and(|state| state.node.is(node))
    }

    /// The open call of `site`, or else a node for it under the root.
    pub(crate) fn node_of(&mut self, site: &'static Site) -> Option<&'static Node> {
        let open = self.block.cursor.get().path().find(|open| open.is_of(site));
        open.or_else(|| self.step(&self.block.tree.root, site, NodeKey::resumption(site.id())))
    }

    /// The node that `site` leads to from `from`, unless the tree is full.
    #[inline(never)]
    fn step(
        &mut self,
        from: &'static Node,
        site: &'static Site,
        key: NodeKey,
    ) -> Option<&'static Node> {
        self.take_name_once();
        let node = self.block.tree.step(from, site, key, &self.block.arena)?;
        let (states, arena) = (&mut self.storage.states, &self.block.arena);
        if node.index.0 as usize == states.len()
            && states.push(NodeState::new(node, clock::now()), arena).is_none()
        {
            // The tree and the states no longer match.
            state::fail(state::NO_MEMORY);
            return None;
        }
        Some(node)
    }

    #[inline(always)]
    fn take_name_once(&mut self) {
        if !self.named {
            self.take_name();
        }
    }

    #[cold]
    fn take_name(&mut self) {
        self.named = true;
        let name = os_thread::thread_name();
        self.block.thread_info().name = name;
    }

    /// The thread is about to end. If it never met a probe or lock, this is its last chance of a name.
    pub(super) fn take_last_name(&mut self) {
        if !self.named {
            let name = self.block.os.own_name();
            self.block.thread_info().name = name;
        }
    }

    /// Whether any call since the last checkpoint may have gone untraced.
    fn has_counted_calls(&self) -> bool {
        let is_counted =
            |node: &Node| !self.storage.states[node.index.0 as usize].trace_rate.is_traced();
        self.storage.changed.iter().any(|node| {
            matches!(node.site.place, Place::Probe(_) | Place::Span(_)) && is_counted(node)
        })
    }

    /// Has the next checkpoint write `node`'s count.
    fn note_change(&mut self, node: &'static Node) {
        if self.writer.is_some() && !std::mem::replace(&mut self.state(node).changed, true) {
            self.storage.changed.push(node, &self.block.arena);
        }
    }

    /// The time, after any reading that is due.
    fn now_after_reading(&mut self) -> Nanos {
        let now = self.read_if_due(clock::now());
        // The kernel often preempts at the end of a system call such as the reading's, which makes
        // another due.
        self.read_if_due(now)
    }

    /// Writes a checkpoint with a reading if one is due at `now`. Returns the time after that.
    fn read_if_due(&mut self, now: Nanos) -> Nanos {
        match &self.writer {
            Some(writer) if writer.is_reading_due(now) => self.read(now),
            _ => now,
        }
    }

    /// The time, for a thread that keeps others out. They would go to sleep during a reading, and the
    /// kernel often preempts at one. So it is put off, unless it has a long silence to place.
    fn now_in_hold(&mut self) -> Nanos {
        let now = clock::now();
        match &mut self.writer {
            Some(writer) if writer.was_long_silent(now) => self.now_after_reading(),
            _ => self.now_without_reading(now),
        }
    }

    fn now_without_reading(&mut self, now: Nanos) -> Nanos {
        self.writer.iter_mut().for_each(|writer| writer.put_off_reading(now));
        now
    }

    fn write(&mut self, priority: Priority, at: Nanos, event: Event<NodeIndex>) {
        self.writer.iter_mut().for_each(|writer| writer.write(priority, at, event));
    }

    /// Writes `event`, and then a reading if one is due.
    fn write_and_read(&mut self, priority: Priority, now: Nanos, event: Event<NodeIndex>) {
        let Some(writer) = &mut self.writer else { return };
        let due = writer.is_reading_due(now);
        writer.write(priority, now, event);
        if due {
            self.read(now);
        }
    }

    #[cold]
    fn read(&mut self, now: Nanos) -> Nanos {
        let counts = self.write_counts(now);
        match &mut self.writer {
            Some(writer) if writer.fits(Priority::Essential, 2) => {
                let off_cpu =
                    writer.write_reading(Priority::Essential, now, self.block.cursor.get().index);
                self.budget.was_off_cpu(off_cpu, now);
                writer.space_out_for(counts);
            }
            _ => return now,
        }
        let after = clock::now();
        let took = (after - now).min(MAX_READING_TIME);
        self.block.system_time.add_time(took);
        self.writer.iter_mut().for_each(|writer| writer.spend(took));
        after
    }

    /// Writes an event that another thread's wait will be explained by.
    #[inline(never)]
    fn write_after_checkpoint(&mut self, now: Nanos, event: Event<NodeIndex>) {
        let Some(writer) = &self.writer else { return };
        let last_reading = writer.read_at;
        // The few waits that are traced stand for all, so their causes are read as exactly as ever.
        if writer.is_reading_due_under(Thinning::NONE, now) {
            self.read(now);
        }
        if self.writer.as_ref().is_some_and(|writer| writer.read_at == last_reading) {
            self.checkpoint(now);
        }
        self.write(Priority::Essential, now, event);
    }

    /// Writes a checkpoint without a reading, which costs no system call.
    #[inline(never)]
    fn checkpoint(&mut self, now: Nanos) {
        self.write_counts(now);
        let current = self.block.cursor.get().index;
        self.write(Priority::Essential, now, Event::Checkpoint { current, usage: None });
    }

    /// Writes the counts that have changed, as far as they fit, and returns how many.
    #[inline(never)]
    fn write_counts(&mut self, now: Nanos) -> usize {
        let Some(writer) = &mut self.writer else { return 0 };
        let mut written = 0;
        for &node in self.storage.changed.iter().take(MAX_CHECKPOINT_COUNTS) {
            if !writer.fits(Priority::Detail, 1) {
                break;
            }
            let (entries, untraced_wait) = (node.entries.get(), node.untraced_wait.time());
            writer.write(
                Priority::Detail,
                now,
                Event::Count { node: node.index, entries, untraced_wait },
            );
            let state = &mut self.storage.states[node.index.0 as usize];
            state.changed = false;
            if !state.trace_rate.is_traced() {
                state.trace_rate.review(entries, now, self.budget.thin(GOVERNOR.thinning()));
            }
            // Its next entry takes the slow path, which puts it back in the list.
            node.trigger.set(0);
            written += 1;
        }
        self.storage.changed.remove_first(written);
        written
    }
}
