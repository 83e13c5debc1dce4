//! A serial section in async code: one task has all the work, while the runtime's other workers idle.

use pdbg_core::record::SiteId;

use super::*;
use crate::model::ids::SampledStackId;

const SPAWN_EACH: Remedy = Remedy::new(
    "do each item's work in a task of its own, as with a `JoinSet`, since a loop, `join!`, `join_all` and `buffer_unordered` run \
     all their futures on one task",
    "the items may run at the same time and in any order",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    candidate(profile).into_iter().collect_vec()
}

/// The stacks that were sampled in a poll, each with the outermost probe of that.
fn polled_stacks(profile: &Profile<'_>) -> Map<SampledStackId, SiteId> {
    let (catalog, mut polled) = (profile.catalog(), Map::default());
    for &(stack, node, _) in profile.names.stacks.samples.weights.keys() {
        let polls = catalog.path(node).map(|node| catalog.node(node)).filter(|it| it.is_poll());
        polls.last().into_iter().for_each(|outermost| _ = polled.insert(stack, outermost.site));
    }
    polled
}

/// The probe of the task that ran for longest, if that was its only call.
fn only_task(
    profile: &Profile<'_>,
    pieces: &[&TimePiece],
    task_of: &dyn Fn(&TimePiece) -> Option<SiteId>,
) -> Option<SiteId> {
    let mut times = Map::<_, f64>::default();
    for piece in pieces {
        task_of(piece).into_iter().for_each(|site| *times.get_or_default(site) += piece.time);
    }
    let (site, _) = costliest(times.into_vec(), 1, |task| task.1).pop()?;
    let calls = profile.accounts.iter().filter(|(node, _)| {
        let node = profile.catalog().node(*node);
        node.site == site && !node.resumed
    });
    (calls.map(|(_, account)| account.entries).sum::<u64>() == 1).then_some(site)
}

fn candidate<'a>(profile: &'a Profile<'a>) -> Option<Candidate<'a>> {
    let polled = polled_stacks(profile);
    let task_of = |piece: &TimePiece| polled.get(&piece.stack?).copied();
    let is_work = |piece: &TimePiece| !matches!(piece.usage, CoreUse::Coordinating | CoreUse::Pdbg);
    let pieces = pieces_where(profile, &|piece| {
        is_work(piece)
            && piece.weight.samples > 0
            && (piece.role.is_in_poll || task_of(piece).is_some())
    });
    // One task runs on one worker at a time, even while the others are busy looking for more.
    let only = only_task(profile, &pieces, &task_of);
    let share_alone = |piece: &TimePiece| match only {
        Some(_) => f64::from(u8::from(task_of(piece) == only)),
        None => piece.weight.alone / piece.weight.time,
    };
    let parts = pieces.iter().map(|&piece| (piece, piece.time * share_alone(piece))).collect_vec();
    let alone = parts.iter().map(|part| part.1).sum::<f64>().min(profile.wall());
    let workers = (profile.poll_blocking.workers.len() as f64).min(profile.cores());
    let work = time_of(&pieces_where(profile, &|piece| piece.usage == CoreUse::Working));
    if workers < 2.0 || alone < DOMINANT_SHARE * profile.wall().max(work) {
        return None;
    }
    let culprit = ChargedCode::of(profile, &parts);
    let gain = Gain::of_wall(alone * (1.0 - 1.0 / workers));
    let loss = culprit.loss(profile, FindingKind::SerialSection, "workers", gain);
    let describe = move |words: &Phrases<'_>| {
        let message = format!(
            "For {}, one task at a time computed, mostly in {}. The runtime has {} workers, and the others had next to nothing to do.",
            duration(alone),
            words.culprit(culprit.code.as_ref(), culprit.probe),
            profile.poll_blocking.workers.len(),
        );
        Description { message, remedy: SPAWN_EACH }
    };
    // Samples that only find one thread at work may have any other cause.
    Some(Candidate { is_last_resort: only.is_none(), ..Candidate::new(loss, describe) })
}
