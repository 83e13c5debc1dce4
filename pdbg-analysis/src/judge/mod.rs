//! The third stage: picks the losses that are worth an edit, and says what each edit would gain.
//!
//! Each of the [`rules`] reads the [`Profile`] and hands in candidates, with the help of the
//! [`evidence`] that several share. [`ranking`] alone decides which are reported, and which are
//! symptoms of another. Only those that are left are given their [`wording`].

pub mod candidate;
pub mod evidence;
pub mod loss;
pub mod ranking;
pub mod rules;
pub mod wording;

use pdbg_core::Nanos;
use pdbg_report::{Finding, FindingKind, Note};

use self::candidate::Candidate;
use self::evidence::overhead::least_wall;
use self::evidence::task_gain::latency_gain;
use self::loss::Loss;
use self::ranking::{RunSize, rank};
use self::wording::notes::run_notes;
use self::wording::{Description, Phrases, delayed_requests};
use crate::collections::CollectVec;
use crate::model::task_cause::{Route, Source, TaskCause};
use crate::profile::Profile;

/// The findings and the notes of a run.
pub fn judge(profile: &Profile<'_>) -> (Vec<Finding>, Vec<Note>) {
    let mut candidates = Vec::new();
    // Without events nothing is known of who waited for whom.
    if profile.run.events.is_none() {
        rules::ALL.iter().for_each(|rule| candidates.append(&mut rule(profile)));
    }
    candidates.iter_mut().for_each(|candidate| add_latency(profile, candidate));
    let size = RunSize {
        wall: profile.wall(),
        running: profile.running(),
        cores: profile.run.supply.quota.map_or(f64::MAX, |quota| quota.cores).min(profile.cores()),
        least_wall: least_wall(profile),
    };
    let finding = |Candidate { loss, describe, latency, .. }: Candidate<'_>| {
        let Loss { kind, probe, line, subject, gain, confidence, .. } = loss;
        let (speedup, speedup_range) = gain.speedup(kind, size.wall).unzip();
        let Description { mut message, remedy } = describe(&Phrases(profile));
        message.extend(latency.as_ref().map(delayed_requests));
        Finding {
            kind,
            function: line
                .function
                .or_else(|| Some(profile.names.probes.named(&probe)?.function.clone())),
            probe,
            stack: line.stack,
            file: line.file,
            line: line.number,
            subject,
            lost_ns: Nanos::from_f64(gain.wall).0,
            speedup,
            speedup_range,
            p99_ns: latency.map(|latency| latency.p99),
            confidence,
            message,
            remedy: remedy.to_string(),
        }
    };
    let findings = rank(candidates, size).into_iter().map(finding).collect_vec();
    let notes = run_notes(profile, &findings);
    (findings, notes)
}

/// A finding at a thread's lock, or on blocking in a poll, also has what it does to requests. Those of
/// tasks bring their own figure.
fn add_latency(profile: &Profile<'_>, Candidate { loss, latency, .. }: &mut Candidate<'_>) {
    let is_its = |cause: TaskCause| match (cause.route, cause.source) {
        (Route::Object(object), _) => profile.catalog().object(object).name == loss.subject,
        (_, Source::Blocked(location)) => {
            loss.kind == FindingKind::InappropriateSync
                && profile.names.probe(location) == loss.probe
        }
        _ => false,
    };
    if latency.is_none() {
        *latency = latency_gain(profile, &is_its);
    }
}
