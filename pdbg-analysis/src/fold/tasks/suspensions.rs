//! Keeps the suspensions that a timeline shows: the longest waits, and for a trace, all.

use pdbg_core::Nanos;
use pdbg_core::record::TaskId;

use super::history::{TaskHistory, largest_causes};
use crate::collections::order::{Order, costliest};
use crate::collections::span::{Span, length};
use crate::model::ids::CodeLocation;
use crate::model::task_cause::{Route, TaskCause};
use crate::thresholds::*;

#[derive(Clone)]
pub struct TaskSuspension {
    pub task: TaskId,
    /// The task's outermost probe.
    pub kind: CodeLocation,
    pub span: Span,
    /// The one with most of its time.
    pub cause: TaskCause,
}

#[derive(Clone, Default)]
pub struct Suspensions {
    longest: Vec<TaskSuspension>,
    /// No shorter one can be among the longest.
    least: Nanos,
    /// All that have not been taken yet, while a trace is being written.
    pub detail: Option<Vec<TaskSuspension>>,
}

impl Suspensions {
    pub(super) fn note(&mut self, task: TaskId, kind: CodeLocation, history: &TaskHistory) {
        let span = history.start..history.end();
        let is_long = span.end - span.start > self.least;
        if !is_long && self.detail.is_none() {
            return;
        }
        let Some((cause, _)) = largest_causes(history.all(), 1).pop() else { return };
        let suspension = TaskSuspension { task, kind, span, cause };
        self.detail.iter_mut().for_each(|detail| detail.push(suspension.clone()));
        if is_long && matches!(cause.route, Route::Queued(_) | Route::Ready) {
            self.longest.push(suspension);
            if self.longest.len() >= 2 * MAX_TIMELINE_SUSPENSIONS {
                self.prune();
                self.least =
                    self.longest.last().map_or(self.least, |last| last.span.end - last.span.start);
            }
        }
    }

    fn prune(&mut self) {
        self.longest =
            costliest(std::mem::take(&mut self.longest), MAX_TIMELINE_SUSPENSIONS, |it| {
                length(&it.span)
            });
    }

    /// In the order in which they began.
    pub fn take_longest(&mut self) -> Vec<TaskSuspension> {
        self.prune();
        self.longest.order_by_key(|it| it.span.start);
        std::mem::take(&mut self.longest)
    }
}
