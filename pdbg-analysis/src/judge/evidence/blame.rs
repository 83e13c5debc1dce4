//! Finds the code that some waiting is mostly charged to.

use pdbg_core::Nanos;
use pdbg_report::{Cause, FindingKind, Link, no_probe, paths};

use crate::catalog::ObjectInfo;
use crate::catalog::origins::is_system_crate;
use crate::judge::loss::{Gain, Loss, SourcePosition, measured_if};
use crate::profile::stacks::culprit::CulpritCode;
use crate::profile::{Profile, WaitGroup};
use crate::thresholds::*;

pub struct Blame<'a> {
    /// The length of the waiting.
    pub wait: Nanos,
    /// Where it was, if it was at an object.
    pub object: Option<&'a ObjectInfo>,
    /// The largest cause that is code.
    pub top: Cause,
    /// What the stacks that were sampled in it point to.
    pub code: Option<CulpritCode>,
    /// The other objects that passed the delay on.
    pub chain: Vec<Link>,
    /// Most of the waiting has no known cause.
    is_unclear: bool,
}

impl<'a> Blame<'a> {
    /// It may read symbols, which is slow.
    pub fn new(
        profile: &Profile<'_>,
        group: &WaitGroup,
        object: Option<&'a ObjectInfo>,
    ) -> Option<Self> {
        let causes = profile.names.causes(group);
        let time_of = |name| {
            causes.iter().find(|cause| cause.probe == name).map_or(0.0, |cause| cause.ns as f64)
        };
        let is_unclear = is_most(
            time_of(no_probe::UNEXPLAINED),
            group.wait.as_f64() - time_of(no_probe::WAKE_UP),
        );
        let top = causes.iter().find(|cause| profile.names.probes.is_code(&cause.probe))?.clone();
        let mut chain = profile.names.chain(group);
        chain.retain(|link| object.is_none_or(|object| object.name != link.object));
        let code = profile.names.culprit(&top, &group.explanation);
        Some(Self { wait: group.wait, object, top, code, chain, is_unclear })
    }

    /// Whether the code was slow for want of a core, which no edit to it would cure.
    #[inline(never)]
    pub fn lacked_a_core(&self) -> bool {
        is_most(self.top.preempted_ns as f64, self.top.ns as f64)
    }

    pub fn was_asleep(&self) -> bool {
        is_most(self.top.blocked_ns as f64, self.top.ns as f64)
    }

    /// Whether no code has much of the blame, as where the waiting is mostly wake-up latency.
    pub fn is_diffuse(&self) -> bool {
        (self.top.ns as f64) < SUBSTANTIAL_SHARE * self.wait.as_f64()
    }

    pub fn has_probe(&self) -> bool {
        self.top.probe != no_probe::UNPROBED
    }

    /// The line of the function that samples found, if they found one.
    pub fn function_line(&self) -> SourcePosition {
        let function = self.top.function.as_ref();
        function
            .map(|function| SourcePosition::new(&function.file, function.line))
            .unwrap_or_default()
    }

    /// A loss whose remedy is an edit to the blamed code. Its subject is the object.
    pub fn loss(&self, profile: &Profile<'_>, kind: FindingKind, gain: Gain) -> Loss {
        let gain = if self.is_unclear { gain.estimated() } else { gain };
        // Nobody can change a runtime's own line.
        let of_object = self
            .object
            .filter(|object| !paths::dependency(&object.file).is_some_and(is_system_crate))
            .map(SourcePosition::of_object)
            .unwrap_or_default();
        Loss {
            kind,
            probe: self.top.probe.clone(),
            line: SourcePosition::of_code_in(profile, self.code.clone(), &self.top.probe)
                .or(of_object),
            subject: self.object.map_or("threads", |object| &object.name).to_owned(),
            gain,
            confidence: measured_if(gain.is_modelled()),
            mechanism: None,
        }
    }
}
