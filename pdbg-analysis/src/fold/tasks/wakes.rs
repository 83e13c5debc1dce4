//! Explains a task's suspension when a wake ends it.
//!
//! A wait for another task is replaced by that task's history for the same time, whose own waits have been
//! replaced already. So a queue, and any chain of waits, ends at the code that held it up.

use pdbg_core::Nanos;
use pdbg_core::record::{LONG_STRETCH, NodeId, TaskId, ThreadId};

use super::history::TaskHistory;
use super::task::TaskState;
use super::{Surroundings, TaskAnalysis};
use crate::catalog::awaits::AwaitClass;
use crate::collections::span::{Span, length, overlap};
use crate::model::ids::CodeLocation;
use crate::model::task_cause::{Route, Source};
use crate::thresholds::*;

/// A suspension that has just been ended.
struct EndedAwait {
    span: Span,
    node: NodeId,
    class: AwaitClass,
    /// The thread that gave the wake, and the node of that.
    thread: ThreadId,
    woken_at: NodeId,
}

impl EndedAwait {
    /// When the task's turn came. Until its waker's `last_wake` from the same place, that served others.
    fn served_from(&self, last_wake: Option<(NodeId, Nanos)>) -> Nanos {
        match last_wake {
            _ if self.class == AwaitClass::Turn => self.span.end,
            Some((node, at)) if node == self.woken_at => at.clamp(self.span.start, self.span.end),
            _ => self.span.start,
        }
    }

    /// Its two parts, each with its route.
    fn parts(&self, last_wake: Option<(NodeId, Nanos)>) -> [(Span, Route); 2] {
        let turn = self.served_from(last_wake);
        [
            (self.span.start..turn, Route::Queued(self.node)),
            (turn..self.span.end, Route::Served(self.node)),
        ]
    }
}

impl TaskAnalysis {
    pub(super) fn wake(
        &mut self,
        (thread, at): (ThreadId, Nanos),
        id: TaskId,
        node: NodeId,
        around: Surroundings<'_>,
    ) {
        self.end_stretch(thread, at, node, around);
        self.sums.wakes += 1;
        let (class, state) =
            (around.catalog.node(node).await_class, self.threads.get_or_default(thread));
        let ended = state.ended.filter(|ended| at - ended.1 <= MAX_LAST_WAKE_DELAY);
        let waker = state.polls.last().copied().or(ended.map(|ended| ended.0));
        let is_own = state.polls.contains(&id);
        let Some(task) = self.tasks.get_mut(&id) else { return };
        if task.state != TaskState::Suspended && !is_own && class == Some(AwaitClass::Turn) {
            task.awaits.end(AwaitClass::Turn);
        }
        match task.state {
            TaskState::Ready => return,
            TaskState::Polled { .. } => {
                task.state = TaskState::Polled { is_woken: true };
                if is_own && class == Some(AwaitClass::Turn) {
                    self.own_turn(id, node, at);
                }
                return;
            }
            TaskState::Suspended => task.state = TaskState::Ready,
        }
        let class =
            class.or(around.catalog.node(task.awaits.latest).await_class).unwrap_or_default();
        let (awaited, since) = task.awaits.end(class);
        // A notice is given by a tail call, which leaves no frame.
        let is_notice = around.catalog.node(awaited).await_class == Some(AwaitClass::Notice);
        let class =
            if class == AwaitClass::Signal && is_notice { AwaitClass::Notice } else { class };
        let span = since.unwrap_or(task.history.end()).max(task.history.start).min(at)..at;
        task.resumed_at = awaited;

        let wait = EndedAwait { span, node: awaited, class, thread, woken_at: node };
        let (history, is_wait) = match class {
            AwaitClass::Yield => (TaskHistory::new(task.history.end()), false),
            AwaitClass::Event => (self.by_event(&wait, around), false),
            _ => match waker.and_then(|waker| self.by_task(&wait, waker, around)) {
                Some(history) => (history, true),
                None => self.by_thread(&wait, around),
            },
        };
        if let Some(sum) =
            is_wait.then(|| self.sums.waits.get_within(MAX_TASK_PLACES, awaited)).flatten()
        {
            sum.add(&history);
            sum.woken_at = node;
        }
        self.suspended(id, &history);
        self.wake_parents(id, at);
    }

    /// A task that polls another through a waker of its own has waited for whatever that one did.
    fn wake_parents(&mut self, mut id: TaskId, at: Nanos) -> Option<()> {
        for _ in 0..MAX_TASK_DEPTH {
            let child = self.tasks.get(&id)?;
            id = child.parent?;
            let parent =
                self.tasks.get(&id).filter(|parent| parent.state == TaskState::Suspended)?;
            let mut history = TaskHistory::new(parent.history.end());
            child
                .history
                .within(history.start..at)
                .for_each(|(span, cause)| history.push(span.end, cause));
            let parent = self.tasks.get_mut(&id)?;
            parent.state = TaskState::Ready;
            parent.extend(&history, &mut self.sums);
        }
        None
    }

    /// One branch of a task has waited for another. The task was not suspended for that, so the wait
    /// adds to its kind's time and leaves its history alone.
    fn own_turn(&mut self, id: TaskId, woken_at: NodeId, at: Nanos) -> Option<()> {
        let task = self.tasks.get_mut(&id)?;
        let (node, since) = task.awaits.end_own_turn()?;
        let mut wait = TaskHistory::new(since.max(task.history.start));
        for (span, cause) in task.history.within(wait.start..at) {
            wait.push(span.end, cause.passed_on(Route::Queued(node)));
        }
        let kind = self.sums.kinds.get_mut(&task.kind)?;
        wait.all().for_each(|(span, cause)| kind.causes.add(cause, length(&span)));
        let sum = self.sums.waits.get_within(MAX_TASK_PLACES, node)?;
        sum.add(&wait);
        sum.woken_at = woken_at;
        Some(())
    }

    fn by_task(
        &mut self,
        wait: &EndedAwait,
        waker: TaskId,
        around: Surroundings<'_>,
    ) -> Option<TaskHistory> {
        let mut history = TaskHistory::new(wait.span.start);
        let culprit = self.tasks.get_mut(&waker)?;
        let last_wake = culprit.last_wake.replace((wait.woken_at, wait.span.end));
        let before = wait.span.start..culprit.history.start.min(wait.span.end);
        let is_queue = matches!(wait.class, AwaitClass::Turn | AwaitClass::Notice);
        if is_queue {
            self.releasers.insert(culprit.kind);
        }
        // A holder that took no place in the queue has no history of the holders before it.
        if let Some(queue) = self.queues.get(&wait.node).filter(|_| is_queue) {
            for (span, cause) in queue.within(before.clone()) {
                history.push(span.end, cause.passed_on(Route::Queued(wait.node)));
            }
        }
        match (wait.class, culprit.futures, culprit.first_thread) {
            (AwaitClass::Turn | AwaitClass::Notice, ..) => {
                history.push(before.end, Source::Held(wait.woken_at).by(Route::Queued(wait.node)))
            }
            // A task that is joined was ready from its spawn to its first poll.
            (_, 0, thread) => history = self.ready(thread, before, around),
            _ => history.push(before.end, Source::Awaited(wait.node).by(Route::Own)),
        }
        for (span, route) in wait.parts(last_wake) {
            for (span, cause) in self.tasks.get(&waker)?.history.within(span.clone()) {
                history.push(span.end, cause.passed_on(route));
            }
            history.push(span.end, Source::Scheduling.by(route));
        }
        if is_queue && (self.queues.len() < MAX_TASK_PLACES || self.queues.contains_key(&wait.node))
        {
            self.queues.insert(wait.node, history.clone());
        }
        Some(history)
    }

    /// A wake from outside any probed task. Also returns whether the task has waited for some code.
    fn by_thread(&mut self, wait: &EndedAwait, around: Surroundings<'_>) -> (TaskHistory, bool) {
        let (mut history, is_turn) =
            (TaskHistory::new(wait.span.start), wait.class == AwaitClass::Turn);
        let state = self.threads.get_or_default(wait.thread);
        let last_wake = state.last_wake.replace((wait.woken_at, wait.span.end));
        let unknown =
            if is_turn { Source::Held(wait.woken_at) } else { Source::Awaited(wait.node) };
        // What a worker did meanwhile says nothing of the task without probes that gave the wake.
        if state.is_worker {
            history.push(
                wait.span.end,
                unknown.by(if is_turn { Route::Queued(wait.node) } else { Route::Own }),
            );
            return (history, is_turn);
        }
        for (span, route) in wait.parts(last_wake) {
            let at_rest = if route == Route::Served(wait.node) {
                unknown
            } else {
                Source::Blocked(CodeLocation::Unprobed)
            };
            if span.end - span.start < LONG_STRETCH {
                history.push(span.end, unknown.by(route));
            } else {
                let shares =
                    self.sums.thread_time((wait.thread, &span), route, at_rest, around.actors);
                history.push_shares(span.end, &shares);
            }
        }
        (history, true)
    }

    /// A timer or a socket is itself late while no worker is free to drive the runtime. That is the part of
    /// the suspension beyond its usual length, in which no other such wake came and the waker was busy.
    fn by_event(&mut self, wait: &EndedAwait, around: Surroundings<'_>) -> TaskHistory {
        let (Span { start, end }, mut history) =
            (wait.span.clone(), TaskHistory::new(wait.span.start));
        let state = self.threads.get_or_default(wait.thread);
        state.is_worker = true;
        let long_stretches = state.long_stretches.clone();
        let previous = std::mem::replace(&mut self.last_event_wake, end);
        if end - previous >= LONG_STRETCH {
            self.undriven = previous..end;
        }
        let usual = self.usual_awaits.get(&wait.node).and_then(|usual| usual.value());
        let late =
            usual.map_or(end, |usual| start + Nanos::from_f64(usual)).max(self.undriven.start)..end;
        let own = Source::Awaited(wait.node).by(Route::Own);
        // Between brief polls, a worker drives the runtime however busy it is.
        let was_kept = is_most(length(&overlap(&long_stretches, &late)), length(&late));
        if was_kept
            && late.end - late.start >= LONG_STRETCH
            && end - self.undriven.end < LONG_STRETCH
        {
            let shares = self.sums.thread_time(
                (wait.thread, &late),
                Route::Ready,
                Source::Scheduling,
                around.actors,
            );
            let time = |of: &dyn Fn(Source) -> bool| {
                shares.iter().filter(|it| of(it.0.source)).map(|it| it.1).sum()
            };
            if is_most(time(&|source| source != Source::Scheduling), time(&|_| true)) {
                history.push(late.start, own);
                let mut ready = TaskHistory::new(late.start);
                ready.push_shares(end, &shares);
                self.sums.ready.add(&ready);
                history.push_shares(end, &shares);
                return history;
            }
        }
        self.usual_awaits
            .get_within(MAX_TASK_PLACES, wait.node)
            .into_iter()
            .for_each(|usual| usual.add(length(&wait.span)));
        history.push(end, own);
        history
    }

    /// The time for which a task was ready, until this `thread` polled it.
    pub(super) fn ready(
        &mut self,
        thread: ThreadId,
        span: Span,
        around: Surroundings<'_>,
    ) -> TaskHistory {
        let mut history = TaskHistory::new(span.start);
        if span.end - span.start < LONG_STRETCH {
            history.push(span.end, Source::Scheduling.by(Route::Ready));
        } else {
            let shares = self.sums.thread_time(
                (thread, &span),
                Route::Ready,
                Source::Scheduling,
                around.actors,
            );
            history.push_shares(span.end, &shares);
        }
        history
    }
}
