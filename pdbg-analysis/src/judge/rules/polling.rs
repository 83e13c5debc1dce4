//! Waiting that leaves no wait behind: a thread with nothing to do polls, with sleeps or by spinning.
//!
//! Beside threads that do the same job, that is a load imbalance. At a channel it is a slow stage.
//! Otherwise the fault is the polling itself.

use super::*;
use crate::judge::evidence::savings::freed_core_gain;

const BLOCK: Remedy = Remedy::new(
    "block until there is something to do, at a channel, a condvar or a join, in place of the loop that spins",
    "every change that the loop looks for will wake it, a request to stop included",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let asleep = profile.capacity.sleeps.iter().filter(|sleep| sleep.kind == SleepKind::Polling);
    let asleep = asleep.map(|sleep| &sleep.piece).collect_vec();
    // A lock's or a runtime's own spinning is the start of a wait.
    let spinning = pieces_where(profile, &|piece| {
        piece.role.is_polling
            && matches!(piece.role.mechanism, Some(Mechanism::Spin | Mechanism::Channel))
    });
    let both = [(asleep, false), (spinning, true)].into_iter();
    both.filter_map(|(polls, spins)| Some(candidate(profile, &polls, spins)?.into_last_resort()))
        .collect_vec()
}

/// The time of the `polls`, shared out among the work that went on in their periods.
fn work_meanwhile<'a>(profile: &'a Profile<'_>, polls: &[&TimePiece]) -> Vec<(&'a TimePiece, f64)> {
    let work = pieces_where(profile, &|piece| {
        !matches!(piece.usage, CoreUse::Coordinating | CoreUse::Pdbg)
    });
    let [polled, worked] = [polls, &work].map(|pieces| profile.capacity.by_period(pieces));
    let share = |index: usize| {
        polled[index] / worked[index].max(profile.capacity.periods[index].length).max(1.0)
    };
    let part = |piece: &'a TimePiece| {
        (piece, piece.periods.iter().map(|&(index, time)| time * share(index)).sum())
    };
    work.into_iter().map(part).collect_vec()
}

fn candidate<'a>(
    profile: &'a Profile<'a>,
    polls: &[&TimePiece],
    spins: bool,
) -> Option<Candidate<'a>> {
    let (account, polled) = (&profile.capacity, time_of(polls));
    if polled < min_gain_over_noise(profile).max(profile.names.least_evidence()) {
        return None;
    }
    let work = work_meanwhile(profile, polls);
    let (role, all) = (polls[0].role, work.iter().map(|part| part.1).sum::<f64>());
    let by_peers: f64 =
        work.iter().filter(|part| part.0.role.body == role.body).map(|part| part.1).sum();
    let (poller, running) = (ChargedCode::of_all(profile, polls), if spins { polled } else { 0.0 });
    let how = if spins { "spinning" } else { "with short sleeps" };
    let polling = move |words: &Phrases<'_>, poller: &ChargedCode<'_>| {
        format!(
            "Threads with nothing to do polled for {}, {how}, in {}.",
            duration(polled),
            words.culprit(poller.code.as_ref(), poller.probe)
        )
    };

    let has_free_core = account.sum(&|period| period.threads.queued) < SUBSTANTIAL_SHARE * polled;
    let kind = match is_most(all, polled) && (has_free_core || !spins) {
        true if is_most(by_peers, all) => FindingKind::LoadImbalance,
        true if role.mechanism == Some(Mechanism::Channel) => FindingKind::SlowStage,
        _ if spins => {
            let gain =
                Gain { running, ..Gain::of_wall(freed_core_gain(profile, polled)) }.estimated();
            let loss = poller.loss(profile, FindingKind::InappropriateSync, "polling", gain);
            return Some(Candidate::new(loss, move |words| Description {
                message: polling(words, &poller),
                remedy: BLOCK,
            }));
        }
        _ => return None,
    };
    let (width, culprit) = (account.width.max(2.0), ChargedCode::of(profile, &work));
    let mut wall = polled.min(all) / width;
    let remedy = if kind == FindingKind::SlowStage {
        wall = wall.min(profile.wall() / 2.0);
        DOUBLE_STAGE
    } else {
        uneven_remedy(polled / (width - 1.0), (account.busy() - running) / width)
    };
    let loss = culprit.loss(profile, kind, "threads", Gain { running, ..Gain::of_wall(wall) });
    Some(Candidate::new(loss, move |words| {
        let meanwhile = words.culprit(culprit.code.as_ref(), culprit.probe);
        let message =
            format!("{} Meanwhile, the work was in {meanwhile}.", polling(words, &poller));
        Description { message, remedy: remedy.clone() }
    }))
}
