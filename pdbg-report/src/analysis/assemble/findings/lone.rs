//! The rules for losses in which no thread waits, since the others have ended or have yet to start.

use pdbg_core::Nanos;

use super::{Loss, Run};
use crate::FindingKind;
use crate::analysis::terms::{Source, Split, Terms};
use crate::analysis::waits::Class;

/// A probe is part of the serial section if it has this share of the largest one's time.
const PART: f64 = 0.2;

/// Threads that were started together, and ran out of work at different times.
pub(super) fn uneven_ends<'a>(run: &Run<'a>) -> impl Iterator<Item = Loss<'a>> {
    let analysis = run.analysis;
    analysis.threads.phases.imbalances.values().map(|imbalance| Loss {
        kind: FindingKind::LoadImbalance,
        class: Class {
            wait: Nanos::from_f64(imbalance.slack),
            charges: imbalance.charges.clone(),
            explanation: imbalance.difference.clone(),
            ..Class::default()
        },
        object: None,
        waiter: None,
        culprit: imbalance
            .last
            .filter(|_| imbalance.phases == 1)
            .and_then(|thread| analysis.rows.name(thread)),
        gain: imbalance.gain,
        more_work: 0.0,
        inferred: false,
    })
}

/// What one thread computed alone, in a program that is parallel elsewhere.
pub(super) fn serial_part<'a>(run: &Run<'a>) -> Option<Loss<'a>> {
    let alone = &run.analysis.threads.phases.alone;
    let is_code = |source| matches!(source, Source::Probe(_) | Source::Unprobed);
    let computed = alone.clone().into_merged().into_iter().filter(|term| is_code(term.0));
    let computed: Vec<_> =
        computed.map(|(source, split)| (source, Split::running(split.running))).collect();
    let largest = computed.iter().map(|term| term.1.running).fold(0.0, f64::max);
    let charges: Terms =
        computed.into_iter().filter(|term| term.1.running >= PART * largest).collect();
    let serial = charges.sum().running;
    let workers = (run.analysis.threads.lanes.useful().len() as f64).max(2.0).min(run.cores());
    run.is_parallel_somewhere().then(|| Loss {
        kind: FindingKind::SerialSection,
        class: Class {
            wait: Nanos::from_f64(serial),
            charges,
            explanation: alone.clone(),
            ..Class::default()
        },
        object: None,
        waiter: None,
        culprit: run.analysis.rows.rows.first().map(|row| row.name.as_str()),
        gain: serial * (1.0 - 1.0 / workers),
        more_work: 0.0,
        inferred: false,
    })
}
