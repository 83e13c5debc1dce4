//! What tasks and requests would gain without some of their causes.

use pdbg_core::Nanos;
use pdbg_report::{Confidence, FindingKind, no_probe};

use crate::collections::CollectVec;
use crate::collections::order::costliest;
use crate::judge::loss::{Gain, LatencyGain, Loss, SourcePosition};
use crate::model::ids::CodeLocation;
use crate::model::task_cause::{Route, Source, TaskCause};
use crate::profile::Profile;
use crate::profile::tasks::requests::RequestProfile;
use crate::thresholds::*;

/// The gain of the kind of request that gains most, if any gains enough to make a finding.
pub fn latency_gain(
    profile: &Profile<'_>,
    is_removed: &dyn Fn(TaskCause) -> bool,
) -> Option<LatencyGain> {
    let gains = profile.tasks.requests.iter().filter_map(|request| gain_of(request, is_removed));
    costliest(gains.collect_vec(), 1, |gain| gain.p99[0] as f64 / gain.p99[1].max(1) as f64).pop()
}

/// The same for one kind. What makes all requests as slow is no cause of their tail, but a wait counts.
pub fn gain_of(
    request: &RequestProfile,
    is_removed: &dyn Fn(TaskCause) -> bool,
) -> Option<LatencyGain> {
    let share = |cause| f64::from(u8::from(is_removed(cause)));
    let part = request.slow.sum(&share) / request.slow.total().max(1.0);
    let lengths = request
        .percentiles
        .filter(|_| part >= SUBSTANTIAL_SHARE && request.traced >= MIN_REQUESTS)?;
    let (now, (predicted, struck)) = (lengths.p99_ns as f64, request.p99_without(is_removed));
    let stays = |cause: TaskCause| if cause.route == Route::Own { share(cause) } else { 0.0 };
    let predicted = predicted + request.typical.sum(&stays);
    // The slowest requests may have outlasted the windows in which tasks were traced.
    let is_large = is_latency_gain(now.min(request.p99_without(&|_| false).0), predicted);
    (is_large && struck >= MIN_STRIKES).then(|| LatencyGain {
        request: request.name.clone(),
        p99: [lengths.p99_ns, Nanos::from_f64(predicted).0],
        part,
    })
}

/// Whether a 99th percentile would fall by enough to make a finding.
pub fn is_latency_gain(now: f64, predicted: f64) -> bool {
    now >= MIN_LATENCY_GAIN_RATIO * predicted && now - predicted >= MIN_LATENCY_GAIN.as_f64()
}

/// The gain if each cause were shorter by its `share`, for waits of which any went on for the time `covered`.
///
/// Tasks that each go on when they can would be done sooner by the share of their lives that goes. Requests
/// come at their own pace, unless they queued for most of the time. A task that never ends holds no run up.
pub fn task_wall_gain(
    profile: &Profile<'_>,
    share: &dyn Fn(TaskCause) -> f64,
    covered: f64,
) -> Gain {
    let sums = &profile.tasks.sums;
    let gains = sums.kinds.iter().filter(|(_, kind)| 2 * kind.finished >= kind.seen).map(
        |(location, kind)| {
            let is_request =
                profile.tasks.requests.iter().any(|it| it.name == profile.names.probe(*location));
            let saved = kind.covered.time * kind.causes.sum(share) / kind.causes.total().max(1.0);
            if is_request && !is_most(profile.task_scale() * covered, profile.wall()) {
                0.0
            } else {
                saved.min(covered)
            }
        },
    );
    let workers = (sums.pollers as f64).max(profile.poll_blocking.workers.len() as f64).max(1.0);
    let wall = profile.task_scale() * gains.fold(0.0, f64::max);
    Gain::of_wall(wall.min(profile.wall() - profile.running() / workers).max(0.0)).estimated()
}

/// A loss whose remedy is an edit to the code of `source`.
pub fn loss_at(
    profile: &Profile<'_>,
    source: Source,
    kind: FindingKind,
    subject: &str,
    gain: Gain,
) -> Loss {
    let probe = profile
        .source_location(source)
        .map_or(no_probe::UNPROBED, |location| profile.names.probe(location));
    let code = profile.source_code(source);
    let has_line = code.as_ref().is_some_and(|code| code.is_users && code.stack[0].line > 0);
    let is_probed = profile.source_location(source) != Some(CodeLocation::Unprobed);
    Loss {
        kind,
        probe: probe.to_owned(),
        // Without line tables, a stack has only the function that an `async fn` was inlined into.
        line: SourcePosition::of_code_in(profile, code.filter(|_| has_line || !is_probed), probe),
        subject: subject.to_owned(),
        gain,
        confidence: Confidence::Measured,
        mechanism: None,
    }
}
