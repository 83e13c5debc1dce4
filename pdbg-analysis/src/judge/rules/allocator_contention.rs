//! Allocator contention: threads wait or spin for each other inside the allocator, or take its cache
//! lines from each other.

use super::*;
use crate::profile::stacks::KnownFunction;

const SAFE: &str = "reused memory is cleared wherever the code relies on fresh contents";
const REUSE: Remedy = Remedy::new(
    "allocate less there: reuse buffers, and free memory on the thread that allocated it",
    SAFE,
);
const REUSE_OR_REPLACE: Remedy = Remedy::new(
    "make mimalloc or jemalloc the global allocator, or allocate less there: reuse buffers, and free \
     memory on the thread that allocated it",
    SAFE,
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    candidate(profile).into_iter().collect_vec()
}

fn candidate<'a>(profile: &'a Profile<'a>) -> Option<Candidate<'a>> {
    let is_inside = |piece: &TimePiece| piece.role.mechanism == Some(Mechanism::Allocator);
    let mut pieces = pieces_where(profile, &is_inside);
    let asleep =
        profile.capacity.sleeps.iter().filter(|sleep| sleep.kind == SleepKind::InAllocator);
    let mut asleep = asleep.map(|sleep| &sleep.piece).collect_vec();
    let is_allocators = |id| profile.mechanism_of(id) == Some(Mechanism::Allocator);
    let waits = profile.object_waits.iter().filter(|waits| is_allocators(waits.object));
    let slept = time_of(&asleep) + waits.map(|waits| waits.group.wait.as_f64()).sum::<f64>();
    // What a wrapper of the user's own contends for is its data, and no other allocator would help.
    let is_wrappers = |piece: &TimePiece| {
        let library = |id| profile.names.stacks.callee(id, &|it| !it.name.starts_with("core::"));
        piece.sampled.kernel.is_none() && piece.stack.is_some_and(|id| library(id).is_none())
    };
    let contended = pieces.iter().filter(|piece| piece.contended > 0.0 && !is_wrappers(piece));
    let (ran, contended) = (time_of(&pieces), contended.map(|piece| piece.contended).sum::<f64>());
    if contended + slept < (NEGLIGIBLE_SHARE * ran).max(profile.names.least_evidence())
        || workers_in(profile, &pieces) < 2
    {
        return None;
    }
    let gain =
        overhead_gain(profile, &|piece| if is_inside(piece) { piece.time } else { 0.0 }, slept);
    if gain.wall < min_gain_over_noise(profile) {
        return None;
    }
    let name = allocator_name(profile, &pieces);
    pieces.append(&mut asleep);
    let site = ChargedCode::of_all(profile, &pieces);
    let loss = site.loss(profile, FindingKind::AllocatorContention, name.unwrap_or("malloc"), gain);
    Some(Candidate::new(Loss { mechanism: Some(Mechanism::Allocator), ..loss }, move |words| {
        let mut message = format!(
            "Threads spent {} in {}, most of it for {}. Of that, {} went on its locks and on memory that another thread had.",
            words.running_share(ran),
            name.unwrap_or("the system's malloc and free"),
            words.culprit(site.code.as_ref(), site.probe),
            duration(contended)
        );
        if slept > NEGLIGIBLE_SHARE * contended {
            message += &format!(" They also slept there for {}.", duration(slept));
        }
        Description { message, remedy: if name.is_some() { REUSE } else { REUSE_OR_REPLACE } }
    }))
}

/// The allocator that the costliest pieces are in, unless it is the system's.
fn allocator_name(profile: &Profile<'_>, pieces: &[&TimePiece]) -> Option<&'static str> {
    const MARKS: [(&str, &str); 5] = [
        ("jemalloc", "jemalloc"),
        ("_rjem_", "jemalloc"),
        ("mimalloc", "mimalloc"),
        ("mi_", "mimalloc"),
        ("snmalloc", "snmalloc"),
    ];
    let is_seen = |mark: &str| {
        let is_marked = |function: &KnownFunction| {
            function.name.starts_with(mark)
                || (!mark.ends_with('_') && function.file.contains(mark))
        };
        let mut stacks = pieces.iter().take(MAX_LISTED_DETAILS).filter_map(|piece| piece.stack);
        stacks.any(|id| profile.names.stacks.callee(id, &is_marked).is_some())
    };
    MARKS.into_iter().find(|(mark, _)| is_seen(mark)).map(|(_, name)| name)
}
