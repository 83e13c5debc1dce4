//! One thread works while the program's other cores are idle, whichever thread that is and whatever
//! the others wait at. The samples show it, since a tick finds all threads that run.
//!
//! Code that never runs beside other work is a serial section. Code that does is the tail of uneven work.

use super::*;

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    if profile.capacity.width < 2.0 || !is_parallel_somewhere(profile) {
        return Vec::new();
    }
    let work = pieces_where(profile, &|piece| {
        piece.weight.samples > 0 && piece.usage != CoreUse::Coordinating
    });
    let job = |piece: &TimePiece| {
        (piece.role.body, piece.role.job.map(|site| site.function), piece.location)
    };
    let mut jobs = Map::<_, (f64, f64)>::default();
    for piece in &work {
        let (alone, all) = jobs.get_or_default(job(piece));
        (*alone, *all) = (*alone + piece.weight.alone, *all + piece.weight.time);
    }
    let mut parts = [Vec::new(), Vec::new()];
    // A thread that keeps sleeping serves requests, or is one of several that take turns.
    for piece in work.into_iter().filter(|piece| !piece.sampled.is_dozing) {
        let is_serial =
            jobs.get(&job(piece)).is_some_and(|(alone, all)| *alone > DOMINANT_SHARE * all);
        parts[usize::from(is_serial)]
            .push((piece, piece.time * piece.weight.alone / piece.weight.time));
    }
    let kinds = [FindingKind::LoadImbalance, FindingKind::SerialSection].into_iter().zip(&parts);
    kinds
        .filter_map(|(kind, parts)| Some(candidate(profile, kind, parts)?.into_last_resort()))
        .collect_vec()
}

fn candidate<'a>(
    profile: &'a Profile<'a>,
    kind: FindingKind,
    parts: &[(&TimePiece, f64)],
) -> Option<Candidate<'a>> {
    let (account, is_serial) = (&profile.capacity, kind == FindingKind::SerialSection);
    let alone = parts.iter().map(|part| part.1).sum::<f64>().min(profile.wall());
    let idle = account.sum(&|period| period.idle.unused + period.idle.waited);
    let wall = (alone * (account.width - 1.0)).min(idle) / account.width;
    let least = if is_serial {
        min_gain_over_noise(profile)
    } else {
        MIN_SAMPLED_IMBALANCE_SHARE * profile.wall()
    };
    if wall < least || alone < profile.names.least_evidence() {
        return None;
    }
    let culprit = ChargedCode::of(profile, parts);
    let remedy =
        if is_serial { SPREAD_WORK } else { uneven_remedy(alone, account.busy() / account.width) };
    let loss = culprit.loss(profile, kind, "threads", Gain::of_wall(wall));
    Some(Candidate::new(Loss { confidence: measured_if(is_serial), ..loss }, move |words| {
        let message = format!(
            "For {}, one thread worked alone, mostly in {}. At other times the program used {} cores.",
            duration(alone),
            words.culprit(culprit.code.as_ref(), culprit.probe),
            account.width,
        );
        Description { message, remedy: remedy.clone() }
    }))
}
