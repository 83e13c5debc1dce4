//! Contention at standard output: several threads print, each line under one lock and in a system call
//! of its own.

use super::*;

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    candidate(profile).into_iter().collect_vec()
}

fn candidate<'a>(profile: &'a Profile<'a>) -> Option<Candidate<'a>> {
    let prints = |piece: &TimePiece| piece.role.mechanism == Some(Mechanism::Printing);
    let pieces = pieces_where(profile, &prints);
    // The text has to be formatted in any case.
    let cost = |piece: &TimePiece| match piece.usage {
        _ if !prints(piece) => 0.0,
        CoreUse::Working => piece.contended,
        _ => piece.time,
    };
    let (spent, gain) = (profile.capacity.running_time(&cost), overhead_gain(profile, &cost, 0.0));
    if workers_in(profile, &pieces) < 2
        || spent < profile.names.least_evidence()
        || gain.wall < min_gain_over_noise(profile)
    {
        return None;
    }
    let written_to = |stream| {
        time_of(&pieces_where(profile, &|piece| piece.sampled.transfer.stream == Some(stream)))
    };
    let stream = if written_to(2) > written_to(1) { "stderr" } else { "stdout" };
    let is_there = |id| profile.mechanism_of(id) == Some(Mechanism::Printing);
    let waits = profile.object_waits.iter().filter(|waits| is_there(waits.object));
    let waited = waits.map(|waits| waits.group.wait.as_f64()).sum();
    let site = ChargedCode::of_all(profile, &pieces);
    let loss = site.loss(profile, FindingKind::LockContention, stream, gain);
    Some(Candidate::new(Loss { mechanism: Some(Mechanism::Printing), ..loss }, move |words| {
        let message = format!(
            "Threads take turns at {stream}, in {}. Its lock and its system calls took {}, and threads waited {} more.",
            words.culprit(site.code.as_ref(), site.probe),
            words.running_share(spent),
            duration(waited),
        );
        Description { message, remedy: BUFFER_OUTPUT }
    }))
}
