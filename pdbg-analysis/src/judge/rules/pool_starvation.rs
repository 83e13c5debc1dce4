//! What leaves rayon's workers without a job: a construct whose last jobs run on alone, which is a
//! load imbalance, and the work between two constructs, which is a serial section.

use super::*;
use crate::profile::StarvedWorkers;

const SPREAD: Remedy = Remedy::new(
    "make that work a parallel loop too, or overlap it with one through `join`",
    "its parts may run in any order, and neither side of the `join` needs the other's results",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let starved = profile.starved.iter();
    let mut candidates = starved
        .filter_map(|(launcher, starved)| in_construct(profile, *launcher, starved))
        .collect_vec();
    candidates.extend(between_constructs(profile));
    candidates
}

fn in_construct<'a>(
    profile: &'a Profile<'a>,
    launcher: CodeLocation,
    starved: &StarvedWorkers,
) -> Option<Candidate<'a>> {
    let (workers, cores, charges) =
        (f64::from(starved.workers), profile.cores(), &starved.group.charges);
    // Even shares do not help a worker that was late for want of a core.
    let mut wall = (charges.caused() - charges.sum().preempted) / workers;
    if workers > cores {
        // Some workers must sleep whatever is done.
        let free = cores - starved.load / starved.group.wait.as_f64();
        wall *= if free < MIN_FREE_CORES { 0.0 } else { (free / (cores - 1.0).max(1.0)).min(1.0) };
        wall *= (1.0 - 1.0 / cores) / (1.0 - 1.0 / workers);
    }
    if wall < min_gain(profile) {
        return None;
    }
    let blame = Blame::new(profile, &starved.group, None).filter(|blame| !blame.lacked_a_core())?;
    let launcher = profile.names.probe(launcher);
    let line = SourcePosition::of_probe(profile, launcher);
    let mut loss = blame.loss(profile, FindingKind::LoadImbalance, Gain::of_wall(wall));
    loss.subject = if line.file.is_empty() { "rayon's workers" } else { launcher }.to_owned();
    loss.line = line.or(loss.line);
    loss.mechanism = Some(Mechanism::ParallelLoop);
    let tail = blame.wait.as_f64() / (workers - 1.0).max(1.0);
    let in_pool = |piece: &TimePiece| if piece.role.called_by.is_some() { piece.time } else { 0.0 };
    let remedy = uneven_remedy(tail, profile.capacity.running_time(&in_pool).max(tail) / workers);
    Some(Candidate::new(loss, move |words| {
        describe_construct(words, launcher, &blame, remedy.clone())
    }))
}

fn between_constructs<'a>(profile: &'a Profile<'a>) -> Option<Candidate<'a>> {
    let (gaps, workers) = (&profile.pool_gaps, f64::from(profile.pool_gaps.workers));
    let (serial, others) = (serial_work(&gaps.work), gaps.others_load / gaps.length.max(1.0));
    let free = profile.cores() - if others < MIN_FREE_CORES { 0.0 } else { others };
    let wall = serial.wait.as_f64() * (1.0 - 1.0 / workers.min(free).max(1.0));
    if wall < min_gain(profile) || !is_parallel_somewhere(profile) {
        return None;
    }
    let blame = Blame::new(profile, &serial, None)?;
    let thread =
        gaps.thread.and_then(|thread| profile.name_of(thread.into())).unwrap_or("One thread");
    // A pool that never falls asleep need not be woken either.
    let gain = Gain::of_wall(wall + profile.pool_restarts / workers);
    let loss = Loss {
        subject: thread.to_owned(),
        mechanism: Some(Mechanism::ParallelLoop),
        ..blame.loss(profile, FindingKind::SerialSection, gain)
    };
    Some(Candidate::new(loss, move |words| describe_gaps(words, thread, &blame)))
}

fn describe_construct(
    words: &Phrases<'_>,
    launcher: &str,
    blame: &Blame<'_>,
    remedy: Remedy,
) -> Description {
    let is_probed = words.0.names.probes.named(launcher).is_some();
    let construct =
        if is_probed { words.code(launcher) } else { "a parallel loop or join".to_owned() };
    let why = match &blame.top.function {
        _ if blame.top.probe != launcher || !is_probed => format!(
            " For {} of that, the last to finish had spent longer in {}.",
            words.blamed_share(blame),
            words.blamed_code(blame)
        ),
        Some(function) => {
            format!(" Those were mostly in {}{}.", function.name, blame.function_line())
        }
        None => String::new(),
    };
    let length = figures::time(blame.wait.0);
    let message = format!(
        "rayon's workers had no job for {length} while the last jobs of {construct} ran.{why}"
    );
    words.blaming(blame, message, remedy)
}

fn describe_gaps(words: &Phrases<'_>, thread: &str, blame: &Blame<'_>) -> Description {
    let (length, part, code) =
        (figures::time(blame.wait.0), words.blamed_share(blame), words.blamed_code(blame));
    let message = format!(
        "{thread} computed for {length} between parallel loops, while rayon's workers had no job. For {part} of that, it was in {code}."
    );
    words.blaming(blame, message, SPREAD)
}
