//! Makes one finding of each cause, and puts the findings in the order of what they would gain.

use pdbg_report::FindingKind::{self, *};
use pdbg_report::no_probe;

use super::candidate::Candidate;
use super::loss::Loss;
use crate::catalog::mechanisms::Mechanism;
use crate::collections::order::Order;
use crate::thresholds::*;

/// What a gain is measured against. Times are nanoseconds.
#[derive(Clone, Copy)]
pub struct RunSize {
    pub wall: f64,
    pub running: f64,
    /// Under a quota, this may have a fraction.
    pub cores: f64,
    /// The wall time that a reader of its output, or a stop of the whole process, takes in any case.
    pub least_wall: f64,
}

/// The kinds that each kind can show as, in the same code or at the same object. A kind comes
/// before all of its symptoms.
const SYMPTOMS: &[(FindingKind, &[FindingKind])] = &[
    (Deadlock, &[PoolExhaustion, LockContention, SerialSection, SlowStage, LoadImbalance]),
    (
        AllocatorContention,
        &[SystemOverhead, LockContention, Oversubscription, FalseSharing, TrueSharing, MemoryBound],
    ),
    (PoolExhaustion, &[SerialSection, SlowStage, LoadImbalance]),
    (StalledRuntime, &[SerialSection, SlowStage, LoadImbalance]),
    (TransactionConflict, &[TrueSharing, MemoryBound, LoadImbalance]),
    (
        InappropriateSync,
        &[
            UnnecessarySync,
            LockContention,
            TrueSharing,
            MemoryBound,
            SerialSection,
            SlowStage,
            LoadImbalance,
        ],
    ),
    (UnnecessarySync, &[TrueSharing, MemoryBound, SerialSection, SlowStage, LoadImbalance]),
    (IoBound, &[SystemOverhead, SerialSection, SlowStage, LoadImbalance]),
    (
        FineGrained,
        &[
            LockContention,
            Oversubscription,
            FalseSharing,
            TrueSharing,
            SerialSection,
            SlowStage,
            LoadImbalance,
            MemoryBound,
        ],
    ),
    // A thread that is held up at one object is late at the next, for the same reason.
    (LockContention, &[TrueSharing, MemoryBound, SerialSection, SlowStage, LoadImbalance]),
    (SystemOverhead, &[MemoryBound, SerialSection, SlowStage, LoadImbalance]),
    (Oversubscription, &[SlowStage, LoadImbalance]),
    (FalseSharing, &[MemoryBound, ExtraWork]),
    (TrueSharing, &[MemoryBound, ExtraWork]),
    (SerialSection, &[SlowStage, LoadImbalance]),
    (SlowStage, &[LoadImbalance]),
    (LoadImbalance, &[]),
    (MemoryBound, &[]),
    (ExtraWork, &[]),
    (TailLatency, &[]),
];

pub fn rank(mut candidates: Vec<Candidate<'_>>, size: RunSize) -> Vec<Candidate<'_>> {
    let gains = candidates.iter_mut().filter(|candidate| candidate.loss.kind != Deadlock);
    for Candidate { loss: Loss { kind, gain, .. }, .. } in gains {
        let next_limit = if *kind == IoBound { 0.0 } else { size.least_wall };
        let shortest = ((size.running - gain.running) / size.cores).max(next_limit);
        gain.wall = gain.wall.min(size.wall - shortest).max(0.0);
    }
    let depth = |it: &Candidate<'_>| {
        (
            it.is_last_resort,
            SYMPTOMS.iter().position(|row| row.0 == it.loss.kind).filter(|_| !it.is_last_resort),
        )
    };
    let by_gain = |a: &Candidate<'_>, b: &Candidate<'_>| merit(b, size).total_cmp(&merit(a, size));
    candidates.order_by(|a, b| depth(a).cmp(&depth(b)).then(by_gain(a, b)));
    let mut kept = Vec::new();
    for candidate in candidates {
        merge(candidate, &mut kept, size);
    }
    kept.retain(|candidate| is_worth_reporting(candidate, size));
    kept.order_by(by_gain);
    kept
}

fn merit(Candidate { loss, latency, .. }: &Candidate<'_>, size: RunSize) -> f64 {
    pdbg_report::ranking::merit(
        loss.kind,
        loss.gain.wall,
        size.wall,
        latency.as_ref().map(|it| it.p99),
    )
}

fn is_worth_reporting(candidate: &Candidate<'_>, size: RunSize) -> bool {
    let (Loss { kind, gain, .. }, least) = (&candidate.loss, min_gain_ns(size.wall));
    gain.wall >= least
        || candidate.latency.is_some()
        || match kind {
            // Synchronisation that burns a core is reported, whatever it does to the wall time.
            InappropriateSync => gain.running >= least.max(SUBSTANTIAL_SHARE * size.running),
            // Most of their cost cannot be measured, so their rules decide.
            Oversubscription | StalledRuntime | Deadlock => true,
            _ => false,
        }
}

/// Adds `candidate` to the causes that are `kept`, unless one of them explains it.
fn merge<'a>(candidate: Candidate<'a>, kept: &mut Vec<Candidate<'a>>, size: RunSize) {
    let new = &candidate.loss;
    // Stalls on an object's own memory go when the traffic at that object does.
    let is_owner = |cause: &Loss| cause.subject == new.subject && can_cause(cause, new);
    if matches!(new.kind, TrueSharing | MemoryBound)
        && let Some(Candidate { loss: cause, .. }) =
            kept.iter_mut().find(|cause| is_owner(&cause.loss))
    {
        if new.gain.wall > cause.gain.wall {
            cause.gain = new.gain;
        }
        return;
    }
    let explains = |kept @ Candidate { loss: cause, .. }: &Candidate<'_>| {
        let is_large = cause.gain.wall >= EXPLAINED_GAIN_SHARE * new.gain.wall
            && (candidate.latency.is_none() || kept.latency.is_some());
        is_worth_reporting(kept, size)
            && match candidate.is_last_resort {
                _ if new.kind == TailLatency => is_large && is_same_code(cause, new),
                true => is_large || is_same_mechanism(cause, new),
                false => is_large && is_tied(cause, new),
            }
    };
    if !kept.iter().any(explains) {
        kept.push(candidate);
    }
}

fn can_cause(cause: &Loss, symptom: &Loss) -> bool {
    SYMPTOMS.iter().any(|(kind, symptoms)| *kind == cause.kind && symptoms.contains(&symptom.kind))
}

/// Whether one edit would likely end both.
fn is_tied(cause: &Loss, new: &Loss) -> bool {
    let (same_subject, same_code) = (cause.subject == new.subject, is_same_code(cause, new));
    let is_inside = is_same_mechanism(cause, new);
    match (cause.kind, new.kind) {
        // Whoever is not stuck is left to work alone.
        (Deadlock, _) => can_cause(cause, new) && (same_subject || new.kind != LockContention),
        (LockContention, LockContention | SystemOverhead | TrueSharing)
            if cause.mechanism == Some(Mechanism::Printing) =>
        {
            is_inside
        }
        (LockContention, TrueSharing) if is_inside => true,
        (FineGrained | AllocatorContention, _) if is_inside => can_cause(cause, new),
        // Threads that fight over a lock, or are woken for nothing, crowd the cores wherever they are.
        (InappropriateSync | LockContention, Oversubscription) => true,
        (first, second) if first == second => match first {
            InappropriateSync | Oversubscription => same_subject,
            _ => same_code && (same_subject || is_about_code(first)),
        },
        _ => can_cause(cause, new) && (same_subject || same_code),
    }
}

/// Whether a kind's remedy is an edit to its probe, whatever object the loss showed at.
fn is_about_code(kind: FindingKind) -> bool {
    matches!(kind, LockContention | SerialSection | SlowStage | LoadImbalance | MemoryBound)
}

fn is_same_mechanism(a: &Loss, b: &Loss) -> bool {
    a.mechanism.zip(b.mechanism).is_some_and(|(a, b)| a.goes_with(b))
}

fn is_same_code(a: &Loss, b: &Loss) -> bool {
    a.probe == b.probe && (a.probe != no_probe::UNPROBED || a.line.is_same_code(&b.line))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::loss::{Gain, SourcePosition};

    /// Ranks candidates, with gains in percent, in a run that keeps one of four cores busy.
    fn ranked(candidates: &[(FindingKind, &str, &str, u64)]) -> Vec<(FindingKind, u64)> {
        const PERCENT: u64 = 10_000_000;
        let candidate = |&(kind, probe, subject, gain): &(_, &str, &str, u64)| {
            let loss = Loss {
                kind,
                probe: probe.to_owned(),
                line: SourcePosition::default(),
                subject: subject.to_owned(),
                gain: Gain::of_wall((gain * PERCENT) as f64),
                confidence: pdbg_report::Confidence::Measured,
                mechanism: None,
            };
            Candidate::new(loss, |_| panic!("the ranking needs no words"))
        };
        let size = RunSize { wall: 1e9, running: 1e9, cores: 4.0, least_wall: 0.0 };
        let kept = rank(candidates.iter().map(candidate).collect(), size);
        kept.iter().map(|kept| (kept.loss.kind, kept.loss.gain.wall as u64 / PERCENT)).collect()
    }

    #[test]
    fn a_kind_comes_before_its_symptoms() {
        for (index, (_, symptoms)) in SYMPTOMS.iter().enumerate() {
            let comes_later = |kind| SYMPTOMS[index + 1..].iter().any(|row| row.0 == kind);
            assert!(symptoms.iter().copied().all(comes_later), "{symptoms:?}");
        }
    }

    #[test]
    fn gains_are_bounded_sorted_and_worthwhile() {
        let candidates =
            [(SlowStage, "a", "x", 4), (MemoryBound, "b", "y", 10), (LoadImbalance, "c", "z", 90)];
        assert_eq!(ranked(&candidates), [(LoadImbalance, 75), (MemoryBound, 10)]);
    }

    #[test]
    fn stalls_on_a_lock_are_part_of_its_contention() {
        let candidates = [(TrueSharing, "a", "journal", 30), (LockContention, "b", "journal", 3)];
        assert_eq!(ranked(&candidates), [(LockContention, 30)]);
    }

    #[test]
    fn sharing_explains_the_stalls_that_it_is_large_enough_for() {
        let with = |gain| ranked(&[(MemoryBound, "a", "x", 40), (FalseSharing, "a", "y", gain)]);
        assert_eq!(with(30), [(FalseSharing, 30)]);
        assert_eq!(with(10), [(MemoryBound, 40), (FalseSharing, 10)]);
    }

    #[test]
    fn two_faults_in_one_probe_are_two_findings() {
        let candidates = [(LoadImbalance, "a", "step", 20), (FalseSharing, "a", "sums", 30)];
        assert_eq!(ranked(&candidates), [(FalseSharing, 30), (LoadImbalance, 20)]);
    }

    #[test]
    fn misses_come_first_only_if_the_least_that_they_gain_is_more() {
        let with = |gain| ranked(&[(MemoryBound, "a", "x", 35), (LoadImbalance, "a", "y", gain)]);
        assert_eq!(with(22), [(LoadImbalance, 22), (MemoryBound, 35)]);
        assert_eq!(with(15), [(MemoryBound, 35), (LoadImbalance, 15)]);
    }

    #[test]
    fn one_imbalance_at_two_barriers_is_one_finding() {
        let candidates = [(LoadImbalance, "a", "up", 20), (LoadImbalance, "a", "down", 25)];
        assert_eq!(ranked(&candidates), [(LoadImbalance, 25)]);
    }
}
