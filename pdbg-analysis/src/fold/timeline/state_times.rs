//! Time by the states that the timeline shows.

use crate::collections::span::{Span, length};
use crate::model::charges::ChargedTo;
use crate::model::segment::PathSegment;

/// Running, sync, blocked and preempted time, and the part of sync that is in idle waits and joins.
pub type StateTimes = [f64; 5];

pub fn times_of_work(segment: &PathSegment) -> StateTimes {
    let [mut running, mut sync, mut blocked, mut preempted, mut idle] = [0.0; 5];
    for (target, split) in segment.terms.iter() {
        if let ChargedTo::Untraced(_) = target {
            sync += split.total();
            idle += split.idle;
        } else {
            running += split.running;
            sync += split.idle;
            blocked += split.blocked;
            preempted += split.preempted;
        }
    }
    [running, sync, blocked, preempted, idle]
}

pub fn times_of_wait(span: &Span, is_idle: bool) -> StateTimes {
    [0.0, length(span), 0.0, 0.0, if is_idle { length(span) } else { 0.0 }]
}
