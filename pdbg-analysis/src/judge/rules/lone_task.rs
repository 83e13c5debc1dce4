//! A serial section in async code: one task has all the work, while the runtime's other workers idle.

use super::*;
use crate::collections::map::Set;

const SPAWN_EACH: Remedy = Remedy::new(
    "`spawn` a task for each item, as with a `JoinSet`, since `join!`, `join_all` and `buffer_unordered` run \
     all their futures on one task",
    "the items may run at the same time and in any order",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    candidate(profile).into_iter().collect_vec()
}

fn candidate<'a>(profile: &'a Profile<'a>) -> Option<Candidate<'a>> {
    let (catalog, stacks) = (profile.catalog(), &profile.names.stacks);
    let polled = stacks
        .samples
        .weights
        .keys()
        .filter(|key| catalog.path(key.1).any(|node| catalog.node(node).is_poll()));
    let polled: Set<_> = polled.map(|key| key.0).collect();
    let is_async = |piece: &TimePiece| {
        piece.usage != CoreUse::Coordinating
            && piece.weight.samples > 0
            && (piece.role.is_in_poll || piece.stack.is_some_and(|id| polled.contains(&id)))
    };
    let pieces = pieces_where(profile, &is_async);
    let parts = pieces
        .iter()
        .map(|&piece| (piece, piece.time * piece.weight.alone / piece.weight.time))
        .collect_vec();
    let alone = parts.iter().map(|part| part.1).sum::<f64>().min(profile.wall());
    let workers = (profile.poll_blocking.workers.len() as f64).min(profile.cores());
    if workers < 2.0 || alone < DOMINANT_SHARE * profile.wall().max(profile.running()) {
        return None;
    }
    let culprit = ChargedCode::of(profile, &parts);
    let gain = Gain::of_wall(alone * (1.0 - 1.0 / workers));
    let loss = culprit.loss(profile, FindingKind::SerialSection, "workers", gain);
    let describe = move |words: &Phrases<'_>| {
        let message = format!(
            "For {}, one task at a time computed, mostly in {}. The runtime has {} workers, and the others had nothing to do.",
            duration(alone),
            words.culprit(culprit.code.as_ref(), culprit.probe),
            profile.poll_blocking.workers.len(),
        );
        Description { message, remedy: SPAWN_EACH }
    };
    Some(Candidate::new(loss, describe).into_last_resort())
}
