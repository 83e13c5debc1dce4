//! A stalled runtime: a poll that computes for long keeps ready tasks, and the runtime's own timers and
//! sockets, from a worker.

use super::*;
use crate::profile::tasks::Stalls;
use crate::profile::tasks::requests::RequestProfile;

const OFF_THE_WORKER: Remedy = Remedy::new(
    "move that computation off the worker with `spawn_blocking`, or break it up with `yield_now`",
    "the task can safely be cancelled there, and other tasks may run meanwhile",
);
const IN_THE_BACKGROUND: Remedy = Remedy::new(
    "leave that computation to `spawn_blocking`, and reply without awaiting it. Awaiting it there frees \
     the workers too, but the requests that run it stay as slow",
    "the reply may go out without its result",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let polls = profile.tasks.sums.long_polls.iter();
    let mut found =
        polls.filter_map(|&(location, stalls)| in_probe(profile, location, stalls)).collect_vec();
    found.extend(outside_probes(profile));
    found
}

fn in_probe<'a>(
    profile: &'a Profile<'a>,
    location: CodeLocation,
    stalls: Stalls,
) -> Option<Candidate<'a>> {
    let (sums, source) = (&profile.tasks.sums, Source::Ran(location));
    let delays = |cause: TaskCause| f64::from(u8::from(cause == source.by(Route::Ready)));
    let delayed = sums.ready.causes.sum(&delays);
    let has_idle_cores = profile.running() < DOMINANT_SHARE * profile.cores() * profile.wall();
    let held_back =
        sums.bursts.held_back(location).filter(|_| has_idle_cores && stalls.count >= MIN_STRIKES);
    if delayed <= 0.0 && held_back.is_none() {
        return None;
    }
    // Tasks that all compute only take turns. Those that do something else are held up for nothing.
    let is_held_up = |(_, kind): &(_, crate::profile::tasks::TaskKindSum)| {
        let own = kind.causes.time_of(&|cause| cause.source == source);
        let awaited = kind.causes.time_of(&|cause| matches!(cause.source, Source::Awaited(_)));
        let (late, all) = (kind.causes.sum(&delays), kind.causes.total());
        late > SUBSTANTIAL_SHARE * all
            && late > DOMINANT_SHARE * own
            && awaited > NEGLIGIBLE_SHARE * (all - late)
    };
    let latency = latency_gain(profile, &|cause| cause.source == source).filter(|_| has_idle_cores);
    let sets_the_percentile = |request: &RequestProfile| {
        let own = request.slow.time_of(&|cause| cause == source.by(Route::Own));
        is_most(own, request.slow.total()) && stalls.count >= TAIL_SHARE * request.traced as f64
    };
    let is_the_tail = latency.is_some() && profile.tasks.requests.iter().any(sets_the_percentile);
    let remedy = if is_the_tail { IN_THE_BACKGROUND } else { OFF_THE_WORKER };
    let is_much = stalls.count >= MIN_STRIKES && delayed >= NEGLIGIBLE_SHARE * stalls.time;
    let is_measured = latency.is_some() || (is_much && sums.kinds.iter().any(is_held_up));
    if !is_measured && held_back.is_none() {
        return None;
    }
    let confidence = if is_measured { Confidence::Measured } else { Confidence::Suspected };
    let gain = task_wall_gain(profile, &delays, sums.ready.covered.time);
    let gain = if gain.wall < min_gain_over_noise(profile) { Gain::of_wall(0.0) } else { gain };
    let loss = Loss {
        confidence,
        ..loss_at(profile, source, FindingKind::StalledRuntime, "workers", gain)
    };
    let describe = move |words: &Phrases<'_>| {
        let unseen = held_back.map_or(String::new(), |tasks| {
            let tasks = figures::count((profile.task_scale() * tasks) as u64);
            format!(" About {tasks} more began in bursts just after them, and their latency leaves that wait out.")
        });
        let message = format!(
            "{} polls each computed for about {}, and up to {}, in {}. Other tasks, or their timers and sockets, waited {} for those workers.{unseen}",
            figures::count((profile.task_scale() * stalls.count) as u64),
            duration(stalls.time / stalls.count),
            duration(stalls.longest),
            words.source(source),
            duration(profile.task_scale() * delayed),
        );
        Description { message, remedy: remedy.clone() }
    };
    Some(Candidate { latency, ..Candidate::new(loss, describe) })
}

/// Without a probe, no poll's ends are seen. A function that keeps its worker on the CPU without a break
/// whenever it runs, in a program that is often idle, is likely to be in long polls.
fn outside_probes<'a>(profile: &'a Profile<'a>) -> Option<Candidate<'a>> {
    let in_polls = pieces_where(profile, &|piece| {
        piece.role.is_in_poll && piece.location == CodeLocation::Unprobed
    });
    let mut functions = Map::<_, (Stalls, f64, Vec<&TimePiece>)>::default();
    for piece in in_polls {
        let Some((own, stack)) = piece.role.own.zip(piece.stack) else { continue };
        let (sum, sampled, pieces) = functions.get_or_default(own.function);
        let runs = profile.tasks.sums.unbroken_runs.get(&stack).copied().unwrap_or_default();
        *sum = Stalls {
            count: sum.count + runs.count,
            time: sum.time + runs.time,
            longest: sum.longest.max(runs.longest),
        };
        *sampled += piece.weight.time;
        pieces.push(piece);
    }
    let (_, (stalls, sampled, pieces)) =
        costliest(functions.into_vec(), 1, |it| it.1.0.time).pop()?;
    let account = &profile.capacity;
    let is_often_idle = account.sum(&|period| period.idle.resting)
        > SUBSTANTIAL_SHARE * account.width * profile.wall();
    if stalls.count < MIN_STRIKES || !is_most(stalls.time, sampled) || !is_often_idle {
        return None;
    }
    let site = ChargedCode::of_all(profile, &pieces);
    let loss = site.loss(profile, FindingKind::StalledRuntime, "workers", Gain::of_wall(0.0));
    Some(Candidate::new(Loss { confidence: Confidence::Suspected, ..loss }, move |words| {
        let message = format!(
            "About {:.0} times, a worker computed without a break for about {}, and up to {}, in {}. A probe on the async function around that would show which tasks it delays.",
            stalls.count,
            duration(stalls.time / stalls.count),
            duration(stalls.longest),
            words.culprit(site.code.as_ref(), site.probe),
        );
        Description { message, remedy: OFF_THE_WORKER }
    }))
}
