//! Waiting-time analysis for tasks, and the latency of requests.
//!
//! A task is polled, suspended, or ready. Each moment of that is charged to a cause as it goes by, and
//! kept in the task's history for as long as others may have waited for it. A request is a stretch of
//! such a history, or of a thread's path.

mod bursts;
pub mod history;
mod median;
pub mod pending;
pub mod requests;
pub mod sums;
pub mod suspensions;
mod task;
mod thread_time;
mod unbroken;
mod wakes;

use pdbg_core::Nanos;
use pdbg_core::record::{CallRole, LONG_STRETCH, NodeId, SiteId, TaskEvent, TaskId, ThreadId};

use self::history::TaskHistory;
use self::median::RunningMedian;
use self::sums::TaskSums;
use self::suspensions::Suspensions;
use self::task::{Awaits, Task, TaskState};
use self::unbroken::UnbrokenRun;
use super::actors::Actors;
use crate::catalog::Catalog;
use crate::collections::CollectVec;
use crate::collections::map::{Map, Set};
use crate::collections::order::Order;
use crate::collections::span::{Span, length};
use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::model::ids::CodeLocation;
use crate::model::task_cause::{BriefStretch, Route, Source};
use crate::thresholds::*;

/// What the rest of the fold knows.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub catalog: &'a Catalog,
    pub actors: &'a Actors,
}

#[derive(Clone, Default)]
pub struct TaskAnalysis {
    tasks: Map<TaskId, Task>,
    threads: Map<ThreadId, PollingThread>,
    /// By node, the length of a suspension that a timer or a socket ends.
    usual_awaits: Map<NodeId, RunningMedian>,
    /// By node, what the latest waits in a queue there were for.
    queues: Map<NodeId, TaskHistory>,
    /// The kinds of task that have ended such waits.
    releasers: Set<CodeLocation>,
    last_event_wake: Nanos,
    /// The latest long time in which no such wake came.
    undriven: Span,
    /// The end of the latest outermost call that was not traced. Other tasks may have ended unseen by then.
    untraced_at: Nanos,
    pub suspensions: Suspensions,
    pub sums: TaskSums,
}

#[derive(Clone, Default)]
struct PollingThread {
    /// The tasks that it is polling, the outermost first.
    polls: Vec<TaskId>,
    /// Up to when those have been charged, and its samples since.
    charged_until: Nanos,
    samples: Charges,
    /// The latest time in which its task events were far apart.
    long_stretches: Span,
    /// The task that has just ended on it, and when. That is kept until the next poll.
    ended: Option<(TaskId, Nanos)>,
    /// It runs tasks, or a runtime's timers and sockets.
    is_worker: bool,
    has_polled: bool,
    /// The node and the time of the last wake that it gave outside any task.
    last_wake: Option<(NodeId, Nanos)>,
    label: Option<String>,
    label_bytes: Vec<u8>,
    run: UnbrokenRun,
}

impl TaskAnalysis {
    pub fn event(
        &mut self,
        thread: ThreadId,
        at: Nanos,
        event: TaskEvent<NodeId>,
        around: Surroundings<'_>,
    ) {
        match event {
            TaskEvent::PollStart { task, root, is_first } => {
                self.start_poll((thread, at), task, root, is_first, around)
            }
            TaskEvent::Await(node) => {
                let polled = self.threads.get(&thread).and_then(|state| state.polls.last());
                if let Some(task) = polled.and_then(|id| self.tasks.get_mut(id)) {
                    task.awaits
                        .add(node, around.catalog.node(node).await_class.unwrap_or_default());
                }
            }
            TaskEvent::PollEnd(awaiting) => self.end_poll(thread, at, awaiting, around),
            TaskEvent::Wake { task, node } => self.wake((thread, at), task, node, around),
            TaskEvent::Called { node, role: CallRole::Sample, .. } => {
                if around.catalog.node(node).parent == NodeId::ROOT {
                    self.untraced_at = at;
                }
            }
            TaskEvent::Called { node, task, took, role, .. } => {
                self.end_call(thread, at - took.0..at, node, task, role, around);
            }
            TaskEvent::Label { bytes, is_first } => self.label(thread, &bytes, is_first),
        }
    }

    /// Takes in a sample of a running thread, which stands for this much `time`.
    pub fn sampled(&mut self, thread: ThreadId, at: Nanos, note: ChargedTo, time: f64) {
        let state = self.threads.get_or_default(thread);
        if !state.polls.is_empty() {
            state.samples.add(note, TimeByState::annotated(time));
            state.samples.keep_within(MAX_CHARGES);
        }
        state.run.sampled(at, note, time, &mut self.sums);
    }

    /// The same tasks, with no history before `at` and no sums.
    pub fn for_window(&self, at: Nanos) -> Self {
        let (suspensions, sums) = Default::default();
        let mut window = Self {
            tasks: self.tasks.clone(),
            threads: self.threads.clone(),
            usual_awaits: self.usual_awaits.clone(),
            queues: self.queues.clone(),
            releasers: self.releasers.clone(),
            undriven: at..at,
            last_event_wake: at,
            untraced_at: self.untraced_at,
            suspensions,
            sums,
        };
        for task in window.tasks.values_mut() {
            task.history = TaskHistory::new(at);
            window.sums.kinds.get_or_default(task.kind).seen += u64::from(task.futures > 0);
        }
        for state in window.threads.values_mut() {
            (state.samples, state.run) = Default::default();
            (state.charged_until, state.has_polled) = (at, false);
        }
        window
    }

    /// The outermost probes of the tasks that are known to be alive.
    pub fn live_kinds(&self) -> Set<SiteId> {
        let live =
            self.tasks.values().filter(|it| it.futures > 0 && it.history.end() > self.untraced_at);
        live.filter_map(|task| match task.kind {
            CodeLocation::Probe(site) => Some(site),
            CodeLocation::Unprobed => None,
        })
        .collect()
    }

    pub fn has_polled(&self, thread: ThreadId) -> bool {
        self.threads.get(&thread).is_some_and(|state| state.has_polled)
    }

    /// A thread has ended, or has lost events. What it was polling is no longer known.
    pub fn forget(&mut self, thread: ThreadId) {
        let Some(mut state) = self.threads.remove(&thread) else { return };
        state.run.end(&mut self.sums);
        let ended = state.ended.map(|ended| ended.0);
        state.polls.iter().chain(&ended).for_each(|id| _ = self.tasks.remove(id));
    }

    /// The run or a window of tracing has ended, so no more will be heard of the tasks that are left.
    pub fn forget_all(&mut self) {
        self.tasks = Map::default();
    }

    fn start_poll(
        &mut self,
        (thread, at): (ThreadId, Nanos),
        id: TaskId,
        root: NodeId,
        is_first: bool,
        around: Surroundings<'_>,
    ) {
        self.end_stretch(thread, at, NodeId::ROOT, around);
        let state = self.threads.get_or_default(thread);
        self.sums.pollers += u64::from(!std::mem::replace(&mut state.has_polled, true));
        self.sums.resumptions += u64::from(!is_first);
        if is_first && state.polls.is_empty() {
            self.sums.bursts.started(at);
        }
        let (parent, ended) = (state.polls.last().copied(), state.ended.take());
        state.is_worker = true;
        state.polls.push(id);
        if let Some((ended, _)) =
            ended.filter(|ended| self.tasks.get(&ended.0).is_some_and(|it| it.futures == 0))
        {
            self.tasks.remove(&ended);
        }
        // A new future with no wake before it is of a new task, in the place of one that was dropped.
        let goes_on = |task: &&Task| {
            let was_woken =
                task.state == TaskState::Ready || at - task.history.end() < LONG_STRETCH;
            task.futures > 0 && (!is_first || was_woken)
        };
        match self.tasks.get(&id).filter(goes_on).map(|task| (task.state, task.history.end())) {
            Some((TaskState::Ready, since)) => {
                let history = self.ready(thread, since..at, around);
                self.sums.ready.add(&history);
                self.suspended(id, &history);
            }
            Some(_) => self.await_until(id, at),
            None => self.add_task(id, (thread, at), root, u32::from(!is_first), around.catalog),
        }
        if let Some(task) = self.tasks.get_mut(&id) {
            (task.state, task.parent) = (TaskState::Polled { is_woken: false }, parent);
            task.futures += u32::from(is_first);
        }
    }

    fn add_task(
        &mut self,
        id: TaskId,
        (thread, at): (ThreadId, Nanos),
        root: NodeId,
        futures: u32,
        catalog: &Catalog,
    ) {
        if self.tasks.len() >= MAX_TASKS {
            let mut ends = self.tasks.values().map(|task| task.history.end()).collect_vec();
            ends.order_by_key(|end| *end);
            self.tasks.retain(|_, task| task.history.end() > ends[MAX_TASKS / 2]);
        }
        let kind = catalog.location(root);
        self.sums
            .kinds
            .get_within(MAX_TASK_PLACES, kind)
            .into_iter()
            .for_each(|kind| kind.seen += 1);
        let task = Task {
            kind,
            state: TaskState::Suspended,
            history: TaskHistory::new(at),
            born: at,
            polled_at: at,
            futures,
            parent: None,
            first_thread: thread,
            awaits: Awaits::default(),
            resumed_at: root,
            last_wake: None,
            label: None,
        };
        self.tasks.insert(id, task);
    }

    /// A task has been off its worker for the time of this `history`.
    fn suspended(&mut self, id: TaskId, history: &TaskHistory) {
        if let Some(task) = self.tasks.get_mut(&id) {
            task.extend(history, &mut self.sums);
            self.suspensions.note(id, task.kind, history);
        }
    }

    /// A task's suspension has lasted until `at`, and no wake was seen.
    fn await_until(&mut self, id: TaskId, at: Nanos) {
        let Some(task) = self.tasks.get_mut(&id) else { return };
        let mut history = TaskHistory::new(task.history.end());
        history.push(at, Source::Awaited(task.awaits.latest).by(Route::Own));
        task.resumed_at = task.awaits.latest;
        self.suspended(id, &history);
    }

    fn end_poll(
        &mut self,
        thread: ThreadId,
        at: Nanos,
        awaiting: Option<NodeId>,
        around: Surroundings<'_>,
    ) {
        self.end_stretch(thread, at, NodeId::ROOT, around);
        let state = self.threads.get_or_default(thread);
        let Some((id, task)) =
            state.polls.pop().and_then(|id| Some((id, self.tasks.get_mut(&id)?)))
        else {
            return;
        };
        let is_woken = task.state == TaskState::Polled { is_woken: true };
        task.state = if is_woken { TaskState::Ready } else { TaskState::Suspended };
        task.polled_at = at;
        match awaiting {
            Some(node) => task.awaits.suspend(node, at),
            None => {
                task.futures = task.futures.saturating_sub(1);
                if task.futures == 0 {
                    state.ended = Some((id, at));
                    self.sums
                        .kinds
                        .get_mut(&task.kind)
                        .into_iter()
                        .for_each(|kind| kind.finished += 1);
                }
            }
        }
    }

    /// Charges the tasks that a thread is polling for its time up to `at`, which is that of any wake
    /// at the node `to`.
    fn end_stretch(&mut self, thread: ThreadId, at: Nanos, to: NodeId, around: Surroundings<'_>) {
        let state = self.threads.get_or_default(thread);
        let span = std::mem::replace(&mut state.charged_until, at)..at;
        if span.end - span.start >= LONG_STRETCH {
            let goes_on = span.start - state.long_stretches.end < LONG_STRETCH;
            state.long_stretches =
                if goes_on { state.long_stretches.start } else { span.start }..at;
        }
        let Some(from) = state.polls.last().and_then(|id| Some(self.tasks.get(id)?.resumed_at))
        else {
            return;
        };
        let (mut history, samples) =
            (TaskHistory::new(span.start), std::mem::take(&mut state.samples));
        if span.end - span.start < LONG_STRETCH {
            let stretch = BriefStretch { from, to };
            if samples.len() > 0
                && let Some(all) = self.sums.brief_samples.get_within(MAX_TASK_PLACES, stretch)
            {
                all.accumulate(&samples, MAX_CHARGES);
            }
            history.push(at, Source::Brief(stretch).by(Route::Own));
        } else {
            let asleep = Source::Blocked(CodeLocation::Unprobed);
            history.push_shares(
                at,
                &self.sums.thread_time((thread, &span), Route::Own, asleep, around.actors),
            );
            for (span, cause) in
                history.all().filter(|slice| slice.0.end - slice.0.start >= MIN_STALL)
            {
                if let (Route::Own, Source::Ran(location)) = (cause.route, cause.source) {
                    self.sums.long_polls.get_or_default(location).add(length(&span), 1.0);
                    self.sums.bursts.stalled(location, &span);
                }
            }
        }
        for id in &state.polls {
            if let Some(task) = self.tasks.get_mut(id) {
                task.extend(&history, &mut self.sums);
            }
        }
    }

    fn end_call(
        &mut self,
        thread: ThreadId,
        span: Span,
        node: NodeId,
        id: Option<TaskId>,
        role: CallRole,
        around: Surroundings<'_>,
    ) {
        self.end_stretch(thread, span.end, NodeId::ROOT, around);
        let (call, mut history) = (around.catalog.node(node), TaskHistory::new(span.start));
        let state = self.threads.get_or_default(thread);
        let label = match id {
            Some(id) => {
                let is_polled = state.polls.contains(&id);
                if !is_polled
                    && self
                        .tasks
                        .get(&id)
                        .is_some_and(|it| !matches!(it.state, TaskState::Polled { .. }))
                {
                    self.await_until(id, span.end);
                }
                let Some(task) = self.tasks.get_mut(&id) else { return };
                task.history
                    .within(span.clone())
                    .for_each(|(span, cause)| history.push(span.end, cause));
                let (label, is_whole) =
                    (task.label.take(), task.history.start <= span.start + MAX_LAST_WAKE_DELAY);
                // It was cancelled, or is a span, whose last poll could not tell that it was done.
                if role == CallRole::Outermost && !is_polled {
                    task.futures = task.futures.saturating_sub(1);
                    if task.futures == 0 {
                        self.tasks.remove(&id);
                    }
                }
                if !is_whole {
                    return;
                }
                label
            }
            None if call.execution.is_request || span.end - span.start >= LONG_STRETCH => {
                let asleep = Source::Blocked(CodeLocation::Unprobed);
                history.push_shares(
                    span.end,
                    &self.sums.thread_time((thread, &span), Route::Own, asleep, around.actors),
                );
                state.label.take()
            }
            None => state.label.take(),
        };
        history.push(span.end, Source::Ran(call.site.into()).by(Route::Own));
        let most = if call.execution.is_request { usize::MAX } else { MAX_REQUEST_KINDS };
        if (call.execution.is_request || !around.catalog.is_statement(node))
            && let Some(requests) = self.sums.requests.get_within(most, call.site)
        {
            requests.add(history, label);
        }
    }

    fn label(&mut self, thread: ThreadId, bytes: &[u8], is_first: bool) {
        let state = self.threads.get_or_default(thread);
        if is_first {
            state.label_bytes.clear();
        }
        state.label_bytes.extend_from_slice(bytes);
        let label =
            Some(String::from_utf8_lossy(&state.label_bytes).trim_end_matches('\0').to_owned());
        for id in &state.polls {
            self.tasks.get_mut(id).into_iter().for_each(|task| task.label.clone_from(&label));
        }
        if state.polls.is_empty() {
            state.label = label;
        }
    }
}
