//! Keeps when things happened: the longest spans of each kind for the report, and for a trace, all
//! of them until they are taken.

pub mod activity;
pub mod state_times;

use std::cmp::Reverse;

use pdbg_core::Nanos;
use pdbg_core::record::{Event, NodeId, ThreadId};

use self::activity::{ActivitySummary, ThreadActivity};
use self::state_times::{times_of_wait, times_of_work};
use super::causality::route::CriticalRoute;
use super::waits::ExplainedWait;
use crate::collections::CollectVec;
use crate::collections::map::{Map, Set};
use crate::collections::order::Order;
use crate::collections::span::{Span, length};
use crate::collections::time_buckets::TimeBuckets;
use crate::model::ids::ObjectId;
use crate::model::segment::PathSegment;
use crate::thresholds::*;

/// A call, hold or wait of a thread.
#[derive(Clone)]
pub struct TimelineSpan {
    pub thread: ThreadId,
    pub span: Span,
    pub what: SpanKind,
}

#[derive(Clone)]
pub enum SpanKind {
    Call(NodeId),
    Hold(NodeId),
    Wait(ExplainedWait),
}

impl TimelineSpan {
    fn length(&self) -> Nanos {
        self.span.end - self.span.start
    }

    fn threads(&self) -> impl Iterator<Item = ThreadId> {
        let wait = if let SpanKind::Wait(wait) = &self.what { Some(wait) } else { None };
        let chain = wait.and_then(|wait| wait.paths.as_deref()).map_or(&[][..], |it| &it.chain);
        let culprit = wait.and_then(|wait| wait.culprit).map(|culprit| culprit.0);
        let others = chain.iter().filter_map(|link| link.culprit).chain(culprit);
        others.map(|actor| actor.thread()).chain([self.thread])
    }
}

/// The longest spans of one kind, and up to as many more.
#[derive(Clone, Default)]
struct LongestSpans {
    spans: Vec<TimelineSpan>,
    /// No span of this length or less can be among the longest any more.
    min_length: Nanos,
}

impl LongestSpans {
    #[inline(never)]
    fn keep(&mut self, count: usize) {
        if self.spans.len() > count {
            let longest_first = |item: &TimelineSpan| std::cmp::Reverse(item.length());
            self.spans.order_by_key(longest_first);
            self.min_length = self.spans[count].length();
            self.spans.truncate(count);
        }
    }
}

#[derive(Clone)]
pub struct ThreadLifetime {
    pub thread: ThreadId,
    pub name: String,
    pub span: Span,
    pub states: ActivitySummary,
}

#[derive(Clone, Default)]
pub struct TraceDetail {
    pub spans: Vec<TimelineSpan>,
    pub lifetimes: Vec<ThreadLifetime>,
}

#[derive(Clone, Default)]
pub struct TimelineRecorder {
    pub periods: TimeBuckets<5, TIMELINE_PERIODS, FIRST_TIMELINE_PERIOD_NS>,
    /// Each live thread's traced calls, and when its last one began or ended.
    open: Map<ThreadId, (Vec<(NodeId, Nanos)>, Nanos)>,
    states: Map<ThreadId, ActivitySummary>,
    longest: [LongestSpans; MAX_TIMELINE_SPANS.len()],
    /// The longest wait at each object that was not idle, so that every finding has one to show.
    worst: Map<ObjectId, TimelineSpan>,
    lifetimes: Vec<ThreadLifetime>,
    /// An upper bound on the number of states that `lifetimes` hold.
    state_count: usize,
    pub critical: CriticalRoute,
    /// All that has not been taken yet, while a trace is being written.
    pub detail: Option<TraceDetail>,
}

impl TimelineRecorder {
    pub fn note(&mut self, thread: ThreadId, at: Nanos, event: &Event<NodeId>) {
        match *event {
            Event::Enter(node) => {
                let (calls, latest) = self.open.get_or_default(thread);
                *latest = at.max(*latest);
                calls.push((node, *latest));
            }
            Event::Leave { node, .. } => {
                let calls = self.open.get(&thread).map_or(&[][..], |open| &open.0);
                if let Some(depth) = calls.iter().rposition(|call| call.0 == node) {
                    self.leave(thread, depth, at);
                }
            }
            Event::Release { node, since, .. } => {
                self.add(TimelineSpan { thread, span: since..at, what: SpanKind::Hold(node) });
            }
            // The ends of the open calls may have been lost, and a guess would show as a long call.
            Event::Lost => self.open.get_or_default(thread).0.clear(),
            _ => {}
        }
    }

    /// Ends the calls from `depth` down, so that they nest even where a guard was dropped out of
    /// order.
    fn leave(&mut self, thread: ThreadId, depth: usize, at: Nanos) {
        while let Some((calls, latest)) = self.open.get_mut(&thread)
            && calls.len() > depth
            && let Some((node, since)) = calls.pop()
        {
            *latest = at.max(*latest);
            if calls.len() < MAX_TIMELINE_DEPTH {
                let span = since..*latest;
                self.add(TimelineSpan { thread, span, what: SpanKind::Call(node) });
            }
        }
    }

    pub fn worked(&mut self, thread: ThreadId, segment: &PathSegment) {
        let times = times_of_work(segment);
        self.periods.add(&segment.span, times);
        let activity = ThreadActivity::work(segment, times);
        self.states.get_or_default(thread).push(segment.span.clone(), activity);
    }

    /// Whether a wait is long enough for the report, so far.
    pub fn may_keep(&self, span: &Span, object: ObjectId, idle: bool) -> bool {
        let length = span.end - span.start;
        length > self.longest[2 + usize::from(idle)].min_length
            || (!idle && self.is_worst(object, length))
    }

    fn is_worst(&self, object: ObjectId, length: Nanos) -> bool {
        let known = self.worst.get(&object);
        known.map_or(self.worst.len() < MAX_TRACKED_OBJECTS, |worst| length > worst.length())
    }

    pub fn waited(&mut self, thread: ThreadId, mut span: Span, wait: ExplainedWait) {
        let times = times_of_wait(&span, wait.idle || wait.is_join);
        self.periods.add(&span, times);
        let activity = ThreadActivity::wait(times);
        self.states.get_or_default(thread).push(span.clone(), activity);
        let (_, latest) = self.open.get_or_default(thread);
        span.start = span.start.max(*latest);
        *latest = span.end.max(*latest);
        let is_worst =
            !wait.idle && !span.is_empty() && self.is_worst(wait.object, span.end - span.start);
        let (object, item) =
            (wait.object, TimelineSpan { thread, span, what: SpanKind::Wait(wait) });
        if is_worst {
            self.worst.insert(object, item.clone());
        }
        self.add(item);
    }

    pub fn ended(&mut self, thread: ThreadId, name: &str, span: Span) {
        self.leave(thread, 0, span.end);
        self.open.remove(&thread);
        let mut lifetime = ThreadLifetime {
            thread,
            name: name.to_owned(),
            span,
            states: ActivitySummary::default(),
        };
        self.detail.iter_mut().for_each(|detail| detail.lifetimes.push(lifetime.clone()));
        lifetime.states = self.states.remove(&thread).unwrap_or_default();
        lifetime.states.shrink_to_fit();
        self.state_count += lifetime.states.cells().len();
        self.lifetimes.push(lifetime);
        if self.state_count > MAX_KEPT_STATES {
            self.shorten_states();
        }
        if self.lifetimes.len() >= MAX_TIMELINE_THREADS {
            // The latest are kept, since one may be the culprit of a wait that is still going on.
            let lately =
                self.lifetimes.split_off(MAX_TIMELINE_THREADS - FIRST_TIMELINE_THREADS as usize);
            self.forget_threads();
            self.lifetimes.extend(lately);
        }
    }

    /// Divides `MAX_TIMELINE_STATES` among the ended threads, by the lengths of their lives.
    fn shorten_states(&mut self) {
        let all: f64 = self.lifetimes.iter().map(|lifetime| length(&lifetime.span)).sum();
        for lifetime in &mut self.lifetimes {
            lifetime.states.shorten(
                (MAX_TIMELINE_STATES as f64 * length(&lifetime.span) / all.max(1.0)) as usize,
            );
            lifetime.states.shrink_to_fit();
        }
        self.state_count =
            self.lifetimes.iter().map(|lifetime| lifetime.states.cells().len()).sum();
    }

    /// The spans and threads that the report has room for, each in order.
    pub fn take_longest(&mut self) -> TraceDetail {
        self.longest
            .iter_mut()
            .zip(MAX_TIMELINE_SPANS)
            .for_each(|(longest, count)| longest.keep(count));
        let waits = &mut self.longest[2].spans;
        let mut missing = self.worst.values().cloned().collect_vec();
        missing.retain(|worst| {
            !waits.iter().any(|wait| (wait.thread, &wait.span) == (worst.thread, &worst.span))
        });
        missing.order_by_key(|item| (Reverse(item.length()), item.span.start, item.thread));
        missing.truncate(MAX_LISTED_WORST_WAITS);
        waits.append(&mut missing);
        self.worst = Map::default();
        self.forget_threads();
        self.lifetimes.order_by_key(|lifetime| lifetime.thread);
        if self.lifetimes.iter().map(|lifetime| lifetime.states.cells().len()).sum::<usize>()
            > MAX_TIMELINE_STATES
        {
            self.shorten_states();
        }
        let mut spans = Vec::new();
        self.longest.iter_mut().for_each(|longest| spans.append(&mut longest.spans));
        spans.order_by_key(|item| (item.span.start, Reverse(item.span.end), item.thread));
        TraceDetail { spans, lifetimes: std::mem::take(&mut self.lifetimes) }
    }

    fn forget_threads(&mut self) {
        let spans = self.longest.iter().flat_map(|longest| &longest.spans);
        let named: Set<_> =
            spans.chain(self.worst.values()).flat_map(TimelineSpan::threads).collect();
        self.lifetimes.retain(|lifetime| {
            lifetime.thread.0 < FIRST_TIMELINE_THREADS || named.contains(&lifetime.thread)
        });
    }

    fn add(&mut self, item: TimelineSpan) {
        if item.span.is_empty() {
            return;
        }
        self.detail.iter_mut().for_each(|detail| detail.spans.push(item.clone()));
        let kind = match &item.what {
            SpanKind::Call(_) => 0,
            SpanKind::Hold(_) => 1,
            SpanKind::Wait(wait) => 2 + usize::from(wait.idle),
        };
        let longest = &mut self.longest[kind];
        if item.length() > longest.min_length {
            longest.spans.push(item);
            if longest.spans.len() == 2 * MAX_TIMELINE_SPANS[kind] {
                longest.keep(MAX_TIMELINE_SPANS[kind]);
            }
        }
    }
}
