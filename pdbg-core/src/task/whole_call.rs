//! Times calls of async code and requests as a whole, from their start to their end or cancellation.

use std::ops::{Deref, DerefMut};

use super::poll::current_task;
use crate::record::{CallRole, PackedNanos, TaskEvent};
use crate::site::Site;
use crate::state::task_window::{self, TaskKey};
use crate::thread::{self, cursor};
use crate::{Nanos, clock};

/// Writes the length of a call when it is dropped, on whichever thread.
pub(super) struct CallTimer {
    site: &'static Site,
    since: Nanos,
    /// When the call ended, if that was long before this is dropped.
    until: Option<Nanos>,
    task: Option<TaskKey>,
    weight: u16,
    role: CallRole,
}

impl CallTimer {
    /// The timer of the call of `site` that has just been entered, if that is to have one.
    #[inline(always)]
    pub(super) fn begin(site: &'static Site, is_outermost: bool) -> Option<Self> {
        let node = cursor().get();
        let is_sample = node.entries.get() >= node.next_whole_call.get();
        let is_explained = task_window::is_open() && (is_outermost || site.execution().is_request);
        if !(is_sample || is_explained) || !node.is_of(site) || node.recursive {
            return None;
        }
        let role = match (is_explained, is_outermost) {
            (false, _) => CallRole::Sample,
            (true, true) => CallRole::Outermost,
            (true, false) => CallRole::Request,
        };
        Self::start(site, is_sample, role)
    }

    #[inline(never)]
    fn start(site: &'static Site, is_sample: bool, role: CallRole) -> Option<Self> {
        let task = current_task();
        thread::record(|recorder| {
            let weight = if is_sample { recorder.sample_whole_call(cursor().get())? } else { 0 };
            let since = match (role, task) {
                (CallRole::Request, None) => recorder.begin_request(),
                _ => clock::now_unordered(),
            };
            Some(Self { site, since, until: None, task, weight, role })
        })
    }

    /// Ends a call that was over `at` an earlier time. Its event is then too late to be explained, and
    /// counts only in the percentiles.
    pub(super) fn end_earlier(mut self, at: Nanos) {
        (self.until, self.role) = (Some(at), CallRole::Sample);
    }
}

impl Drop for CallTimer {
    #[inline(never)]
    fn drop(&mut self) {
        let Self { site, since, until, task, weight, role } = *self;
        let role = if task_window::is_open() { role } else { CallRole::Sample };
        if weight == 0 && role == CallRole::Sample {
            return;
        }
        thread::update(&mut |recorder| {
            let (now, Some(node)) = (clock::now_unordered(), recorder.node_of(site)) else {
                return;
            };
            let took = PackedNanos(until.unwrap_or(now) - since);
            let (node, task) = (node.index, task.map(TaskKey::id));
            let event = TaskEvent::Called { node, task, took, weight, role };
            match role {
                CallRole::Sample => recorder.annotate_stretch(event),
                _ => recorder.end_stretch(now, event, role == CallRole::Request && task.is_none()),
            }
        });
    }
}

/// The guard of a probe in async code or of a request, which also times the call as a whole.
#[must_use]
pub struct WholeCall<G> {
    /// It is dropped first, while the probe is still open.
    _timer: Option<CallTimer>,
    guard: G,
}

impl<G> WholeCall<G> {
    /// Enters `site` with `enter`.
    #[inline(always)]
    pub fn enter(site: &'static Site, enter: impl FnOnce(&'static Site) -> G) -> Self {
        let guard = enter(site);
        let is_outermost = site.execution().is_async && current_task().is_none();
        Self { _timer: CallTimer::begin(site, is_outermost), guard }
    }
}

impl<G> Deref for WholeCall<G> {
    type Target = G;

    fn deref(&self) -> &G {
        &self.guard
    }
}

impl<G> DerefMut for WholeCall<G> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut G {
        &mut self.guard
    }
}
