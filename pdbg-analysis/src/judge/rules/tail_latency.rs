//! Tail latency: the slowest requests take several times as long as the typical one, mostly for one piece
//! of code. It stands back for any finding that says why.

use super::*;
use crate::catalog::awaits::Primitive;
use crate::judge::evidence::task_gain::{gain_of, is_latency_gain};
use crate::profile::tasks::requests::RequestProfile;

const OFF_THE_PATH: Remedy = Remedy::new(
    "take that step off the request's path: cache its result, do it ahead of time or in the background, \
     overlap it with the rest, or bound it with a timeout",
    "the reply may use an older result, or may go out without it",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    profile.tasks.requests.iter().filter_map(|request| candidate(profile, request)).collect_vec()
}

fn candidate<'a>(profile: &'a Profile<'a>, request: &'a RequestProfile) -> Option<Candidate<'a>> {
    let lengths = request.percentiles?;
    // Tasks that fill the cores are a batch, in which nobody waits for a single one.
    let is_batch = !request.is_marked
        && profile.running() > DOMINANT_SHARE * profile.capacity.width * profile.wall();
    if is_batch || (lengths.p99_ns as f64) < SLOW_REQUEST_RATIO * lengths.p50_ns as f64 {
        return None;
    }
    let top = profile.named_causes(&request.tail()).into_iter().next()?;
    let (cause, location) = (top.largest, profile.source_location(top.largest.source)?);
    // Requests that all wait for news are idle for as long as none comes.
    if let Route::Queued(node) | Route::Served(node) = cause.route
        && matches!(profile.primitive(node), Some(Primitive::Notification | Primitive::Channel))
        && request
            .typical
            .time_of(&|it| matches!(it.route, Route::Queued(at) | Route::Served(at) if at == node))
            > SUBSTANTIAL_SHARE * request.typical.total()
    {
        return None;
    }
    let is_its = |other: TaskCause| profile.source_location(other.source) == Some(location);
    let mut latency = gain_of(request, &is_its)?;
    // What the typical request waits for there stays too.
    let usual = request.typical.time_of(&|cause| is_its(cause) && cause.route != Route::Own);
    latency.p99[1] = (latency.p99[1] + usual as u64).min(latency.p99[0]);
    if !is_latency_gain(latency.p99[0] as f64, latency.p99[1] as f64) {
        return None;
    }
    let loss =
        loss_at(profile, cause.source, FindingKind::TailLatency, &request.name, Gain::of_wall(0.0));
    // A task that serves a connection also awaits its socket, and for as long as its peer likes.
    let is_usual = request.typical.time_of(&is_its) > NEGLIGIBLE_SHARE * request.typical.total();
    let may_be_idle =
        !request.is_marked && is_usual && cause.delay() == pdbg_report::Delay::Awaiting;
    let loss = Loss {
        confidence: if may_be_idle { Confidence::Suspected } else { loss.confidence },
        ..loss
    };
    let describe = move |words: &Phrases<'_>| {
        let how = match (cause.route, profile.route_name(cause.route)) {
            (Route::Ready, _) => "they had no worker, as that".to_owned(),
            (_, Some(at)) => format!("they waited at the {at} for code that"),
            (_, None) => "they".to_owned(),
        };
        let message = format!(
            "The slowest 1% of the requests took {} on average, and a typical one {}. For {} of the difference, {how} {}.",
            duration(request.slow.total()),
            duration(request.typical.total()),
            duration(top.time),
            words.doing(cause.source),
        );
        Description { message, remedy: OFF_THE_PATH }
    };
    Some(Candidate { latency: Some(latency), ..Candidate::new(loss, describe) })
}
