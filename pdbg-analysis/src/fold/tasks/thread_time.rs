//! Charges a task for a stretch of a thread's time: that of its own poll, of a worker that it waited
//! for, or of a thread that woke it.

use pdbg_core::record::ThreadId;

use super::sums::TaskSums;
use crate::collections::order::costliest;
use crate::collections::span::Span;
use crate::fold::actors::Actors;
use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::model::ids::CodeLocation;
use crate::model::task_cause::{Route, Source, TaskCause};
use crate::thresholds::*;

/// What a thread did in some time, the largest part first. It is never empty.
pub type ThreadShares = Vec<(TaskCause, f64)>;

impl TaskSums {
    /// What a `thread` did in `span`, as it reaches a task by this `route`. Outside probes, a thread that
    /// is off the CPU is taken to do what `at_rest` says.
    pub(super) fn thread_time(
        &mut self,
        (thread, span): (ThreadId, &Span),
        route: Route,
        at_rest: Source,
        actors: &Actors,
    ) -> ThreadShares {
        let path = actors.path_in(thread.into(), span);
        let route = if route == Route::Own { route_in(&path) } else { route };
        let mut shares = ThreadShares::new();
        let mut add =
            |source: Source, time: f64| match shares.iter_mut().find(|it| it.0.source == source) {
                _ if time <= 0.0 => {}
                Some(share) => share.1 += time,
                None => shares.push((source.by(route), time)),
            };
        for (target, split @ TimeByState { running, blocked, preempted, idle, .. }) in path.iter() {
            match target {
                ChargedTo::Code(location) => {
                    let is_probe = location != CodeLocation::Unprobed;
                    add(Source::Ran(location), running);
                    add(if is_probe { Source::Blocked(location) } else { at_rest }, blocked);
                    add(
                        if is_probe { Source::Blocked(location) } else { Source::Scheduling },
                        idle,
                    );
                    add(Source::Preempted, preempted);
                }
                ChargedTo::Sampled(location, _) => {
                    let samples = self.samples.get_or_default(location);
                    samples.add(target, split);
                    samples.keep_within(MAX_CHARGES);
                }
                ChargedTo::WakeUp => add(Source::Scheduling, split.total()),
                _ => add(Source::Other, split.total()),
            }
        }
        if shares.is_empty() {
            shares.push((at_rest.by(route), 1.0));
        }
        costliest(shares, usize::MAX, |share| share.1)
    }
}

/// The object whose wait passed most of a thread's own path on to it, if one did.
fn route_in(path: &Charges) -> Route {
    let whole = path.sum().total();
    let through = |(target, split): (ChargedTo, TimeByState)| match target {
        ChargedTo::Through(object, 1) if is_most(split.annotated, whole) => {
            Some(Route::Object(object))
        }
        _ => None,
    };
    path.iter().find_map(through).unwrap_or(Route::Own)
}
