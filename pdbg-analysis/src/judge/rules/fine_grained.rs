//! Fine-grained work: handing it over costs about as much as doing it, or more.

use super::*;

const MAY_WAIT: &str =
    "an item may wait for the rest of its batch, and the last batch is handed over too";

/// The hand-offs, each with whether it is also what other faults of synchronisation show as.
const HANDOFFS: [(Mechanism, bool); 7] = [
    (Mechanism::ParallelLoop, false),
    (Mechanism::Channel, false),
    (Mechanism::Task, false),
    (Mechanism::ThreadStart, false),
    (Mechanism::Barrier, true),
    (Mechanism::Wake, true),
    (Mechanism::Lock, true),
];

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let find = |(mechanism, is_last_resort)| {
        Some(Candidate { is_last_resort, ..candidate(profile, mechanism)? })
    };
    let mut found = HANDOFFS.into_iter().filter_map(find).collect_vec();
    let is_of =
        |it: &Candidate<'_>, runtime| it.loss.mechanism.is_some_and(|it| it.goes_with(runtime));
    if found.iter().any(|it| is_of(it, Mechanism::ThreadStart)) && pools_are_brief(profile) {
        found.retain(|it| !is_of(it, Mechanism::ParallelLoop));
    }
    found
}

/// Whether the starts of threads are a fair part of all that would go with them.
fn pools_are_brief(profile: &Profile<'_>) -> bool {
    let own = pieces_where(profile, &|piece| piece.coordinates(Mechanism::ThreadStart));
    let all = pieces_where(profile, &|piece| goes_with(piece, Mechanism::ThreadStart));
    time_of(&own) > SUBSTANTIAL_SHARE * time_of(&all)
}

/// Whether the remedy for a kind of hand-off would remove a piece of time. With the start of a thread
/// goes what it does once in its short life: its first page faults, or a pool's search for work.
fn goes_with(piece: &TimePiece, runtime: Mechanism) -> bool {
    let is_set_up = piece.role.own.is_none()
        && matches!(piece.usage, CoreUse::Kernel | CoreUse::Allocating | CoreUse::Coordinating);
    piece.coordinates(runtime)
        || piece.role.allocates_for.is_some_and(|caller| caller.goes_with(runtime))
        || (runtime == Mechanism::ThreadStart
            && (is_set_up || piece.coordinates(Mechanism::ParallelLoop)))
}

fn candidate<'a>(profile: &'a Profile<'a>, runtime: Mechanism) -> Option<Candidate<'a>> {
    let pieces = pieces_where(profile, &|piece| piece.coordinates(runtime));
    let cost = time_of(&pieces);
    if cost < profile.names.least_evidence()
        || (runtime == Mechanism::ThreadStart && cost < NEGLIGIBLE_SHARE * profile.running())
        || !profile.capacity.is_pressed()
    {
        return None;
    }
    let started: u64 = profile.threads.iter().map(|row| row.count).sum();
    // Threads that are started only once cannot be reused any more.
    if runtime == Mechanism::ThreadStart && is_most(profile.peak_threads as f64, started as f64) {
        return None;
    }
    let removed = |piece: &TimePiece| if goes_with(piece, runtime) { piece.time } else { 0.0 };
    let gain = overhead_gain(profile, &removed, 0.0);
    if gain.wall < min_gain_over_noise(profile) {
        return None;
    }
    // A runtime's own loop serves all of its kinds of hand-off, so a particular one needs less to show.
    let particular =
        pieces.iter().filter(|piece| piece.role.mechanism != Some(runtime)).copied().collect_vec();
    let is_particular = time_of(&particular) > NEGLIGIBLE_SHARE * cost;
    let mechanism = particular
        .first()
        .and_then(|piece| piece.role.mechanism)
        .filter(|_| is_particular)
        .unwrap_or(runtime);
    let (site, (name, remedy)) = (handoff_site(profile, mechanism), advice(mechanism));
    // A lock that threads fight over without ever sleeping leaves no wait for another rule to read.
    let fought: f64 = pieces
        .iter()
        .map(|piece| if piece.sampled.spin.is_some() { piece.time } else { piece.contended })
        .sum();
    let is_fought_over = mechanism == Mechanism::Lock && fought > SUBSTANTIAL_SHARE * cost;
    let kind = if is_fought_over { FindingKind::LockContention } else { FindingKind::FineGrained };
    let loss = Loss { mechanism: Some(mechanism), ..site.loss(profile, kind, name, gain) };
    Some(Candidate::new(loss, move |words| {
        let (work, time) = work_beside(profile, runtime);
        let work = work
            .code
            .as_ref()
            .map(|code| format!(", most of it in {}", words.culprit(Some(code), work.probe)));
        let message = format!(
            "Threads spent {} in {name}, for {}. The work itself took {} meanwhile{}.",
            words.running_share(cost),
            words.culprit(site.code.as_ref(), site.probe),
            duration(time),
            work.unwrap_or_default(),
        );
        Description { message, remedy: remedy.clone() }
    }))
}

/// The user's code that makes the hand-off. For a channel, that is the side which can batch.
fn handoff_site<'a>(profile: &'a Profile<'a>, mechanism: Mechanism) -> ChargedCode<'a> {
    let (stacks, pieces) = (&profile.names.stacks, profile.handoff_pieces(mechanism));
    let sends = |piece: &&TimePiece| {
        let has_verb = |name: &str| ["send", "push"].iter().any(|verb| name.contains(verb));
        piece.stack.is_some_and(|id| stacks.callee(id, &|it| has_verb(&it.name)).is_some())
    };
    let sending = pieces
        .iter()
        .copied()
        .filter(|piece| mechanism == Mechanism::Channel && sends(piece))
        .collect_vec();
    let mut site =
        ChargedCode::of_all(profile, if sending.is_empty() { &pieces } else { &sending });
    // Where only the work shows it, the line is that of the closure.
    let mut jobs = Map::<_, (f64, _)>::default();
    let has_closure = mechanism != Mechanism::BlockingTask || site.code.is_none();
    for piece in pieces.iter().filter(|piece| has_closure && piece.role.mechanism.is_none()) {
        if let (Some(job), Some(id)) = (piece.role.job, piece.stack) {
            jobs.get_or_insert(job, (0.0, id)).0 += piece.time;
        }
    }
    if let Some((job, (_, id))) = costliest(jobs.into_vec(), 1, |job| job.1.0).pop() {
        site.code = stacks.code_at(id, job);
    }
    site
}

/// The work of the periods in which the hand-offs were made, and its time.
fn work_beside<'a>(profile: &'a Profile<'a>, runtime: Mechanism) -> (ChargedCode<'a>, f64) {
    let sampled =
        pieces_where(profile, &|piece| piece.coordinates(runtime) && piece.weight.samples > 0);
    let handed = profile.capacity.by_period(&sampled);
    let part = |piece: &'a TimePiece| {
        (piece, piece.periods.iter().filter(|it| handed[it.0] > 0.0).map(|it| it.1).sum())
    };
    let parts = pieces_where(profile, &|piece| piece.usage == CoreUse::Working)
        .into_iter()
        .map(part)
        .collect_vec();
    (ChargedCode::of(profile, &parts), parts.iter().map(|part| part.1).sum())
}

fn advice(mechanism: Mechanism) -> (&'static str, Remedy) {
    let (name, edit, condition) = match mechanism {
        Mechanism::ParallelLoop => (
            "rayon's scheduler",
            "make an outer loop the parallel one and this one sequential, or give each job a larger batch, \
             as with `with_min_len` or `par_chunks`",
            "the outer loop's turns are independent, and the results do not depend on how the items are grouped",
        ),
        Mechanism::Bridge => (
            "rayon's `par_bridge`, which takes a lock for each item",
            "collect the items in batches of thousands and run `par_iter()` over each, or bridge whole chunks",
            ANY_ORDER,
        ),
        Mechanism::Channel => {
            ("a channel", "send the items in batches, such as a Vec of a few hundred", MAY_WAIT)
        }
        Mechanism::Task => (
            "the async runtime's scheduler",
            "do small items inline, or spawn or wake one task for a whole batch of them",
            "the items need not run side by side, nor be cancelled one by one",
        ),
        Mechanism::BlockingTask => (
            "hand-offs to tokio's blocking threads, which `tokio::fs` makes too",
            "do a whole batch in one `spawn_blocking`, with std's own calls inside it, or buffer the I/O",
            "the batch need not be cancelled halfway",
        ),
        Mechanism::ThreadStart => (
            "the starts and ends of threads",
            "start the threads once and reuse them, as a pool does, or give each a large batch of items",
            "no item needs a thread to itself, for its thread-locals or to wait for another item",
        ),
        Mechanism::Barrier => (
            "a barrier",
            "give each thread a larger batch of work between two waits, or do such small steps on one thread",
            "each step still sees all that the steps before it wrote",
        ),
        Mechanism::Lock => return ("locks", LOCK_LESS),
        _ => ("wake-ups", "hand the items over in batches, with one wake for each batch", MAY_WAIT),
    };
    (name, Remedy::new(edit, condition))
}
