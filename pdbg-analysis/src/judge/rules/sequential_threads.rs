//! A serial section: threads with the same job never ran side by side, since each was joined before
//! the next was started.

use super::*;

const JOIN_LATER: Remedy = Remedy::new(
    "start all of the threads before joining any, so that they run in parallel: collect the handles \
     first, since an iterator that spawns and joins takes one at a time",
    "no thread needs the result of the one before",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    candidate(profile).into_iter().collect_vec()
}

fn candidate<'a>(profile: &'a Profile<'a>) -> Option<Candidate<'a>> {
    if profile.cores() < 2.0 || is_parallel_somewhere(profile) {
        return None;
    }
    let account = &profile.capacity;
    let is_join = |piece: &&TimePiece| piece.role.mechanism == Some(Mechanism::ThreadStart);
    let joins = account.waits.iter().filter(is_join).collect_vec();
    let mut bodies = Map::<_, Vec<&TimePiece>>::default();
    for piece in pieces_where(profile, &|piece| piece.usage != CoreUse::Coordinating) {
        if let Some(body) = piece.role.body {
            bodies.get_or_default(body).push(piece);
        }
    }
    let (body, work) = costliest(bodies.into_vec(), 1, |body| time_of(&body.1)).pop()?;
    let each = profile.threads.iter().map(|row| row.total.running / row.count.max(1) as f64);
    let (longest, worked) = (each.fold(0.0, f64::max), time_of(&work));
    if longest > DOMINANT_SHARE * worked
        || !is_most(time_of(&joins), worked)
        || joins[0].role.body == Some(body)
    {
        return None;
    }
    let gain = Gain::of_wall(worked - longest.max(worked / profile.cores()));
    let (site, work) = (ChargedCode::of_all(profile, &joins), ChargedCode::of_all(profile, &work));
    let loss = site.loss(profile, FindingKind::SerialSection, "threads", gain);
    // Whether each needs the one before cannot be seen.
    Some(Candidate::new(Loss { confidence: Confidence::Suspected, ..loss }, move |words| {
        let message = format!(
            "Threads with the same job ran one after another for {}, mostly in {}. Each was joined before the next began, in {}.",
            duration(worked),
            words.culprit(work.code.as_ref(), work.probe),
            words.culprit(site.code.as_ref(), site.probe),
        );
        Description { message, remedy: JOIN_LATER }
    }))
}
