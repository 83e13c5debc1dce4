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
use pdbg_report::{Finding, Note};

use self::candidate::Candidate;
use self::evidence::overhead::least_wall;
use self::loss::Loss;
use self::ranking::{RunSize, rank};
use self::wording::notes::run_notes;
use self::wording::{Description, Phrases};
use crate::collections::CollectVec;
use crate::profile::Profile;

/// The findings and the notes of a run.
pub fn judge(profile: &Profile<'_>) -> (Vec<Finding>, Vec<Note>) {
    let mut candidates = Vec::new();
    // Without events nothing is known of who waited for whom.
    if profile.run.events.is_none() {
        rules::ALL.iter().for_each(|rule| candidates.append(&mut rule(profile)));
    }
    let size = RunSize {
        wall: profile.wall(),
        running: profile.running(),
        cores: profile.run.supply.quota.map_or(f64::MAX, |quota| quota.cores).min(profile.cores()),
        least_wall: least_wall(profile),
    };
    let finding = |Candidate { loss, describe, .. }: Candidate<'_>| {
        let Loss { kind, probe, line, subject, gain, confidence, .. } = loss;
        let (speedup, speedup_range) = gain.speedup(kind, size.wall).unzip();
        let Description { message, remedy } = describe(&Phrases(profile));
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
            confidence,
            message,
            remedy: remedy.to_string(),
        }
    };
    let findings = rank(candidates, size).into_iter().map(finding).collect_vec();
    let notes = run_notes(profile, &findings);
    (findings, notes)
}
