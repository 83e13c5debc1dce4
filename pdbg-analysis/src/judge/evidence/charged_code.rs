//! Finds the user's code that some pieces of the account are for.

use pdbg_report::{Confidence, FindingKind, no_probe};

use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::costliest;
use crate::judge::loss::{Gain, Loss, SourcePosition};
use crate::profile::Profile;
use crate::profile::capacity::pieces::TimePiece;
use crate::profile::stacks::culprit::CulpritCode;
use crate::thresholds::*;

/// The user's code that some pieces of time are for.
pub struct ChargedCode<'a> {
    pub probe: &'a str,
    pub code: Option<CulpritCode>,
}

impl<'a> ChargedCode<'a> {
    /// The code that most of the `parts` of these pieces are in or under.
    pub fn of(profile: &'a Profile<'a>, parts: &[(&TimePiece, f64)]) -> Self {
        let mut probes = Map::<&str, f64>::default();
        for (piece, time) in parts {
            *probes.get_or_default(profile.names.probe(piece.location)) += time;
        }
        let own = parts.iter().filter(|(piece, time)| piece.role.own.is_some() && *time > 0.0);
        let stacks = own.filter_map(|(piece, time)| Some((piece.stack?, *time))).collect_vec();
        Self {
            probe: costliest(probes.into_vec(), 1, |probe| probe.1)
                .pop()
                .map_or(no_probe::UNPROBED, |probe| probe.0),
            code: profile
                .names
                .stacks
                .culprit(costliest(stacks, MAX_COMPARED_STACKS, |it| it.1), 0.0),
        }
    }

    /// The same for all the time of these pieces.
    pub fn of_all(profile: &'a Profile<'a>, pieces: &[&TimePiece]) -> Self {
        Self::of(profile, &pieces.iter().map(|&piece| (piece, piece.time)).collect_vec())
    }

    pub fn loss(
        &self,
        profile: &Profile<'_>,
        kind: FindingKind,
        subject: &str,
        gain: Gain,
    ) -> Loss {
        Loss {
            kind,
            probe: self.probe.to_owned(),
            line: SourcePosition::of_code_in(profile, self.code.clone(), self.probe),
            subject: subject.to_owned(),
            gain,
            confidence: Confidence::Measured,
            mechanism: None,
        }
    }
}
