//! Reads one thread block, across all the threads that use it in turn.

use std::sync::atomic::Ordering::Relaxed;

use super::sampling::SleepWatch;
use super::{Batch, ClockReading};
use crate::call_tree::{Node, NodeIndex};
use crate::memory::Consumer;
use crate::record::{
    Event, NodeId, NodeTotals, ObjectInstance, OffCpuSample, PendingWait, Record, SyncStats,
    ThreadId, ThreadRecord, WaitOutcome, is_std_or_pdbg,
};
use crate::site::Place;
use crate::state::GOVERNOR;
use crate::thread::{BlockStatus, RawSample, Stamped, ThreadBlock, ThreadOrigin};
use crate::transaction::{ReportedCounts, TransactionLog};
use crate::{Nanos, clock};

/// A timestamp further ahead than this comes from a clock that jumped, and is not waited for.
const MAX_CLOCK_LEAD: Nanos = Nanos::millis(60_000);
/// A thread with no event for this long may be in slow calls of a node that was hot.
const MIN_SILENCE: Nanos = Nanos::millis(1);

pub(super) struct BlockReader {
    pub(super) block: &'static ThreadBlock,
    events: Consumer<Stamped<Event<NodeIndex>>>,
    samples: Consumer<Stamped<RawSample>>,
    /// Its block may have something new.
    pub(super) is_due: bool,
    /// By index.
    nodes: Vec<KnownNode>,
    /// The thread whose start has been delivered.
    thread: Option<ThreadId>,
    /// The last thread that ended in this block, while it has aborts with no winner yet.
    ended_thread: Option<ThreadId>,
    /// The time of the last event.
    latest: Nanos,
    /// The wait that the thread was in just before the last reading.
    was_waiting: Option<Stamped<NodeIndex>>,
    /// The start of the last wait that has had a `Waiting` record.
    announced: Nanos,
    transactions: ReportedCounts,
    sleeps: SleepWatch,
}

/// A node, and its counters as they were last delivered.
struct KnownNode {
    node: &'static Node,
    id: NodeId,
    entries: u64,
    untraced_wait: Nanos,
    totals: NodeTotals,
    sync_counters: Option<Box<SyncStats>>,
}

impl KnownNode {
    fn new(node: &'static Node, id: NodeId) -> Self {
        let (entries, untraced_wait, totals, sync_counters) = Default::default();
        Self { node, id, entries, untraced_wait, totals, sync_counters }
    }

    /// The increase since the last delivery. The ring may lag behind a direct reading.
    fn count(&mut self, entries: u64, untraced_wait: Nanos) -> Option<Event<NodeId>> {
        let gain = (entries.saturating_sub(self.entries), untraced_wait - self.untraced_wait);
        self.entries += gain.0;
        self.untraced_wait += gain.1;
        (gain != (0, Nanos::ZERO)).then_some(Event::Count {
            node: self.id,
            entries: gain.0,
            untraced_wait: gain.1,
        })
    }

    fn totals(&mut self) -> Option<ThreadRecord> {
        let node = self.node;
        let now = NodeTotals {
            iterations: node.iterations.get(),
            waits: node.waits.get(),
            blocking: node.blocking.time(),
            lost_wait: node.lost_wait.time(),
            thinned_wait: node.thinned_wait.time(),
            thinned_blocking: node.thinned_blocking.time(),
            suspended: node.suspended.time(),
            allocations: node.allocations.get(),
            allocated_bytes: node.allocated_bytes.get(),
            estimated: node.estimated.time(),
        };
        let before = std::mem::replace(&mut self.totals, now);
        let gain = NodeTotals {
            iterations: now.iterations.wrapping_sub(before.iterations),
            waits: now.waits.wrapping_sub(before.waits),
            blocking: now.blocking - before.blocking,
            lost_wait: now.lost_wait - before.lost_wait,
            thinned_wait: now.thinned_wait - before.thinned_wait,
            thinned_blocking: now.thinned_blocking - before.thinned_blocking,
            suspended: now.suspended - before.suspended,
            allocations: now.allocations.wrapping_sub(before.allocations),
            allocated_bytes: now.allocated_bytes.wrapping_sub(before.allocated_bytes),
            estimated: now.estimated - before.estimated,
        };
        (now != before).then(|| ThreadRecord::Totals(self.id, Box::new(gain)))
    }
}

impl BlockReader {
    pub(super) fn new(block: &'static ThreadBlock) -> Option<Self> {
        Some(Self {
            block,
            events: block.events.consumer()?,
            samples: block.samples.consumer()?,
            nodes: vec![KnownNode::new(&block.tree.root, NodeId::ROOT)],
            is_due: true,
            thread: None,
            ended_thread: None,
            latest: Nanos::ZERO,
            was_waiting: None,
            announced: Nanos::ZERO,
            transactions: ReportedCounts::default(),
            sleeps: SleepWatch::default(),
        })
    }

    pub(super) fn thread(&self) -> Option<ThreadId> {
        self.thread
    }

    pub(super) fn entries(&self) -> u64 {
        self.nodes.iter().map(|known| known.entries).sum()
    }

    /// The block and what is known of its thread's sleeps, if it has a thread.
    pub(super) fn sleep_watch(&mut self) -> Option<(&'static ThreadBlock, &mut SleepWatch)> {
        self.thread.map(|_| (self.block, &mut self.sleeps))
    }

    fn waiting(&self) -> Option<Stamped<NodeIndex>> {
        let since = Nanos(self.block.waiting_since.get());
        (since != Nanos::ZERO).then(|| (since, self.block.waiting_at.get().index))
    }

    /// Call this before reading the time that the thread will be closed at. A wait that ends just
    /// after that is then neither in progress nor among the events.
    pub(super) fn prepare_to_close(&mut self) {
        (self.was_waiting, self.is_due) = (self.waiting(), true);
    }

    /// The wait that the thread was in at `now`.
    fn wait_at(&mut self, now: Nanos, batch: &mut Batch) -> Option<Stamped<NodeId>> {
        let unwritten =
            |&(since, _): &Stamped<_>| since >= self.latest && now - since >= MIN_SILENCE;
        let (since, node) = self
            .waiting()
            .filter(|&(since, _)| since < now)
            .or(self.was_waiting.filter(unwritten))?;
        Some((since, self.id(node, batch)))
    }

    /// Adds to `batch` what the thread wrote up to `now`, if it has rung or more was left. This is
    /// the reader with that `number`.
    #[inline]
    pub(super) fn read_if_due(&mut self, number: usize, now: Nanos, batch: &mut Batch) {
        if std::mem::take(&mut self.is_due) || self.sleeps.found.is_some() {
            self.block.doorbell.answer(number);
            self.read(now, batch);
            let has_thread = matches!(self.block.status(), BlockStatus::Live | BlockStatus::Ended);
            // Transactions are counters, for which nobody rings.
            self.is_due |= !(self.events.is_empty() && self.samples.is_empty())
                || (has_thread && self.thread.is_none())
                || self.block.transactions.get().is_some();
        }
    }

    #[inline(never)]
    fn read(&mut self, now: Nanos, batch: &mut Batch) {
        let status = self.block.status();
        if !matches!(status, BlockStatus::Live | BlockStatus::Ended) {
            // The winner over a thread's last transaction may commit after that thread has ended.
            if let Some(ended_thread) = self.ended_thread {
                self.read_transactions(ended_thread, now, true, batch);
                self.ended_thread.take_if(|_| {
                    self.block.transactions.get().is_none_or(TransactionLog::is_settled)
                });
            }
            return;
        }
        let Some(thread) = self.thread.or_else(|| self.begin(now, batch)) else { return };
        let waiting = self.waiting();
        let is_past = |at: Nanos| at <= now || at > now + MAX_CLOCK_LEAD;
        while let Some((at, raw)) = self.samples.pop_if(|(at, _)| is_past(*at)) {
            batch.catalog.code(raw.sample.address);
            let sample = batch.sampler.complete(raw, &mut batch.catalog.definitions);
            let sample = Box::new(sample.at_node(self.id(sample.node, batch)));
            batch.add(thread, at.max(self.latest).min(now), ThreadRecord::Sample(sample));
        }
        if let Some((at, OffCpuSample { node, weight, stack, kernel, file, ran })) =
            self.sleeps.found.take()
        {
            let sample =
                OffCpuSample { node: self.id(node, batch), weight, stack, kernel, file, ran };
            batch.add(thread, at.max(self.latest), ThreadRecord::OffCpu(Box::new(sample)));
        }
        while let Some((at, event)) = self.events.pop_if(|(at, _)| is_past(*at)) {
            if let Event::Wait { node, since, .. } = event {
                self.announce(thread, (since, node), batch);
            }
            self.latest = self.latest.max(at.min(now));
            let event = match event {
                Event::Count { node, entries, untraced_wait } => {
                    self.known(node, batch).and_then(|known| known.count(entries, untraced_wait))
                }
                other => Some(other.map_nodes(|index| self.id(index, batch))),
            };
            if let Some(Event::Task(event)) = &event {
                batch.tasks.spend(event);
            }
            if let Some(event) = event {
                batch.add(thread, self.latest, ThreadRecord::Event(event));
            }
        }
        let thinning = GOVERNOR.thinning();
        let least = if thinning.of_waits() > 1 { thinning.min_signal() } else { Nanos::ZERO };
        match waiting {
            Some(wait) if wait.0 + least <= now => self.announce(thread, wait, batch),
            Some(_) => self.is_due = true,
            None => {}
        }
        self.read_transactions(thread, self.latest, false, batch);
        if status == BlockStatus::Ended && self.events.is_empty() && self.samples.is_empty() {
            self.read_counters(thread, self.latest, batch);
            batch.add(thread, self.latest, self.end());
            self.ended_thread = self.thread.take();
            self.block.set_status(BlockStatus::Free);
        }
    }

    /// Emits the start of a hidden wait, once. The thread itself writes only its end.
    fn announce(&mut self, thread: ThreadId, (since, node): Stamped<NodeIndex>, batch: &mut Batch) {
        let is_hidden = |known: &&mut KnownNode| {
            matches!(known.node.site.place, Place::Hidden(_) | Place::Call(..))
        };
        if since > self.announced
            && let Some(id) = self.known(node, batch).filter(is_hidden).map(|known| known.id)
        {
            self.announced = since;
            batch.add(thread, since, ThreadRecord::Waiting(id));
        }
    }

    fn begin(&mut self, now: Nanos, batch: &mut Batch) -> Option<ThreadId> {
        let thread_info = *self.block.thread_info();
        if thread_info.started > now {
            return None;
        }
        let parent = match thread_info.origin {
            ThreadOrigin::Spawned(parent, at) => parent.map(|parent| (parent, at)),
            ThreadOrigin::Main | ThreadOrigin::Found => None,
        };
        batch.add(thread_info.id, thread_info.started, ThreadRecord::Start(parent));
        self.latest = thread_info.started;
        self.sleeps = SleepWatch::new(thread_info.started);
        self.thread = Some(thread_info.id);
        self.thread
    }

    #[inline(never)]
    fn end(&self) -> ThreadRecord {
        // The thread's info is unlocked before anything allocates: a probe in the allocator may
        // lock it.
        let known = self.block.thread_info().name;
        let name = known.or_else(|| self.block.os.name());
        ThreadRecord::End(name.map(|name| name.as_str().into()))
    }

    /// Records the current node of a thread that has no recent event, which tells what it sleeps
    /// in.
    pub(super) fn sample_position(&mut self, now: Nanos, batch: &mut Batch) {
        let Some(thread) = self.thread else { return };
        let current = self.block.cursor.get();
        if self.block.waiting_since.get() != 0 || now - self.latest < MIN_SILENCE {
            return;
        }
        for node in current.path().filter(|node| node.trigger.get() > node.entries.get()) {
            // The thread may overwrite this, but only if it is running, and then it writes events
            // anyway.
            node.review_requested.store(true, Relaxed);
            node.trigger.set(0);
        }
        let seen = ThreadRecord::Seen(self.id(current.index, batch));
        batch.add(thread, now, seen);
    }

    /// Brings a live thread's counts up to date, and adds to `ending` what would end it `now`.
    pub(super) fn close(&mut self, now: Nanos, batch: &mut Batch, ending: &mut Vec<Record>) {
        let Some(thread) = self.thread else { return };
        self.read_counters(thread, now, batch);
        self.waiting()
            .into_iter()
            .filter(|wait| wait.0 <= now)
            .for_each(|it| self.announce(thread, it, batch));
        let wait = self.wait_at(now, batch);
        if let Some(pending) = self.pending(wait, batch) {
            ending.push(Record::Thread(thread, now, ThreadRecord::Pending(Box::new(pending))));
        }
        if let Some((since, node)) = wait {
            let (instance, outcome) = (ObjectInstance(0), WaitOutcome::Unfinished);
            let wait = Event::Wait { node, instance, since, outcome };
            ending.push(Record::Thread(thread, now, ThreadRecord::Event(wait)));
        }
        let current = self.id(self.block.cursor.get().index, batch);
        let (run_delay, cpu) = (self.block.os.run_delay(), self.block.os.cpu_time());
        ending.append(&mut ClockReading { thread, at: now, current, run_delay, cpu }.records());
        ending.push(Record::Thread(thread, now, self.end()));
    }

    /// What is known of the thread's `wait`, or else of its sleep. The holders are left to be found.
    fn pending(&mut self, wait: Option<Stamped<NodeId>>, batch: &mut Batch) -> Option<PendingWait> {
        let (awaited, sleep) = (&self.block.awaited, self.sleeps.sleep(self.block));
        let sleep = sleep.filter(|sleep| wait.is_none_or(|wait| wait.0 <= sleep.0));
        let (since, node) = wait.or_else(|| sleep.map(|it| (it.0, self.id(it.1.node, batch))))?;
        let is_at_wrapper = wait.is_some() && self.block.waiting_at.get().site.is_lock();
        let line = awaited.line.get().filter(|it| is_at_wrapper && !is_std_or_pdbg(it.file()));
        Some(PendingWait {
            node,
            since,
            address: wait.map_or(0, |_| awaited.address()),
            is_untimed: wait.is_some() && awaited.is_untimed(),
            holders: Vec::new(),
            line: line.map(|line| (line.file(), line.line())),
            sampled: sleep.map(|(_, sample)| (sample.stack, sample.kernel)),
        })
    }

    /// In passive mode no block is drained between threads, so all that used it make one row.
    pub(super) fn close_passive(
        &mut self,
        row: ThreadId,
        now: Nanos,
        batch: &mut Batch,
        ending: &mut Vec<Record>,
    ) {
        if self.thread.replace(row).is_none() {
            batch.add(row, Nanos::ZERO, ThreadRecord::Start(None));
        }
        self.read_counters(row, Nanos::ZERO, batch);
        let live = (self.block.status() == BlockStatus::Live)
            .then(|| now - self.block.thread_info().started);
        let lifetimes = self.block.past_lifetimes.time() + live.unwrap_or_default();
        if let Some((since, node)) = self.waiting() {
            let node = self.id(node, batch);
            let count = Event::Count { node, entries: 0, untraced_wait: now - since };
            ending.push(Record::Thread(row, lifetimes, ThreadRecord::Event(count)));
        }
        ending.push(Record::Thread(row, lifetimes, self.end()));
    }

    fn read_counters(&mut self, thread: ThreadId, at: Nanos, batch: &mut Batch) {
        self.learn_nodes(batch);
        for known in &mut self.nodes {
            let node = known.node;
            if let Some(count) = known.count(node.entries.get(), node.untraced_wait.time()) {
                batch.add(thread, at, ThreadRecord::Event(count));
            }
            if let Some(totals) = known.totals() {
                batch.add(thread, at, totals);
            }
        }
        for counters in self.block.sync_counters.iter() {
            let Some(known) = self.known(counters.node, batch) else { continue };
            counters.set_read_only_blocking(known.node.read_only_blocking.time());
            if let Some(gain) = counters.gain(known.sync_counters.get_or_insert_default()) {
                batch.add(thread, at, ThreadRecord::SyncStats(known.id, Box::new(gain)));
            }
        }
        self.read_transactions(thread, at, true, batch);
    }

    fn read_transactions(&mut self, thread: ThreadId, at: Nanos, all: bool, batch: &mut Batch) {
        let Some(transactions) = self.block.transactions.get() else { return };
        let gains = transactions.collect(clock::now(), all, &mut self.transactions);
        if !gains.is_empty() {
            batch.add(thread, at, ThreadRecord::Transactions(gains.into()));
        }
    }

    fn id(&mut self, index: NodeIndex, batch: &mut Batch) -> NodeId {
        self.known(index, batch).map_or(NodeId::ROOT, |known| known.id)
    }

    #[inline(never)]
    fn known(&mut self, index: NodeIndex, batch: &mut Batch) -> Option<&mut KnownNode> {
        if index.0 as usize >= self.nodes.len() {
            self.learn_nodes(batch);
        }
        self.nodes.get_mut(index.0 as usize)
    }

    #[inline(never)]
    fn learn_nodes(&mut self, batch: &mut Batch) {
        let known = self.nodes.len();
        let new: Vec<_> =
            self.block.tree.nodes().take_while(|node| node.index.0 as usize >= known).collect();
        for node in new.into_iter().rev() {
            let parent =
                node.parent.map_or(NodeId::ROOT, |parent| self.nodes[parent.index.0 as usize].id);
            self.nodes.push(KnownNode::new(node, batch.catalog.node(node, parent)));
        }
    }
}
