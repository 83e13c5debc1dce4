//! A loss of time that a rule has found, before it is ranked or worded.

use pdbg_report::{Confidence, FindingKind, Function, ProbeKind, paths, ranking};

use crate::catalog::ObjectInfo;
use crate::catalog::mechanisms::Mechanism;
use crate::profile::stacks::culprit::CulpritCode;
use crate::profile::{InstructionSite, Profile};
use crate::thresholds::*;

/// It may yet prove too small, or a symptom of another.
pub struct Loss {
    pub kind: FindingKind,
    /// The probe that is charged with most of it.
    pub probe: String,
    /// The place to change.
    pub line: SourcePosition,
    /// The name of the object or the data. Losses with one subject may have one cause.
    pub subject: String,
    pub gain: Gain,
    pub confidence: Confidence,
    /// The machinery that it showed in.
    pub mechanism: Option<Mechanism>,
}

/// What a remedy would save, in nanoseconds.
#[derive(Clone, Copy)]
pub struct Gain {
    /// Wall time, if there were cores enough.
    pub wall: f64,
    /// Running time, over all threads. No remedy beats what is left of that, spread over the cores.
    pub running: f64,
    pub basis: GainBasis,
}

/// What a gain rests on, which decides how wide its range is.
#[derive(Clone, Copy, PartialEq)]
pub enum GainBasis {
    /// A model that fits this run, such as its replay.
    Model,
    /// The time that would go, without its effects on the rest.
    Estimate,
    /// The same, where it is known to fall short, as the stalls do of all that a miss costs.
    LowEstimate,
    /// Something else sets the run's length, such as a timer or a pipe.
    NoShorterRun,
}

/// What a remedy would do for one kind of request.
pub struct LatencyGain {
    pub request: String,
    /// The 99th percentile now, and with the remedy, in nanoseconds.
    pub p99: [u64; 2],
    /// The share of the slowest requests' time that would go.
    pub part: f64,
}

impl Gain {
    /// A modelled gain that leaves the running time as it is.
    pub fn of_wall(wall: f64) -> Self {
        Self { wall, running: 0.0, basis: GainBasis::Model }
    }

    /// The same gain, with a wide range.
    pub fn estimated(self) -> Self {
        if self.is_modelled() { Self { basis: GainBasis::Estimate, ..self } } else { self }
    }

    /// The same estimate, with a range that lies mostly above it.
    pub fn understated(self) -> Self {
        if self.basis == GainBasis::Estimate {
            Self { basis: GainBasis::LowEstimate, ..self }
        } else {
            self
        }
    }

    /// The same time, with no claim that the run would be shorter.
    pub fn in_no_shorter_run(self) -> Self {
        Self { basis: GainBasis::NoShorterRun, ..self }
    }

    pub fn is_modelled(self) -> bool {
        self.basis == GainBasis::Model
    }

    /// The likeliest speed-up of a run of this length, and its range.
    pub fn speedup(self, kind: FindingKind, wall: f64) -> Option<(f64, [f64; 2])> {
        let speedup = wall / (wall - self.wall).max(1.0);
        match self.basis {
            _ if self.wall < MIN_SPEEDUP_SHARE * wall => None,
            GainBasis::Model if kind == FindingKind::SerialSection => {
                Some((speedup, ranking::ideal_range(speedup)))
            }
            GainBasis::Model => Some((speedup, ranking::replayed_range(speedup))),
            GainBasis::Estimate => Some((speedup, ranking::estimated_range(speedup))),
            GainBasis::LowEstimate => Some((speedup, ranking::understated_range(speedup))),
            GainBasis::NoShorterRun => None,
        }
    }
}

/// The least gain in wall time that makes a finding.
pub fn min_gain(profile: &Profile<'_>) -> f64 {
    min_gain_ns(profile.wall())
}

/// The same for a loss that may be only the machine's noise.
pub fn min_gain_over_noise(profile: &Profile<'_>) -> f64 {
    NOISE_GAIN_RATIO * min_gain(profile)
}

pub fn measured_if(is_measured: bool) -> Confidence {
    if is_measured { Confidence::Measured } else { Confidence::Suspected }
}

/// A line of source. Its file is empty if it is not known.
#[derive(Clone, Default)]
pub struct SourcePosition {
    pub file: String,
    pub number: u32,
    /// The user's function that stacks point to, and the frames from the line down to the evidence.
    pub function: Option<String>,
    pub stack: Vec<Function>,
}

impl SourcePosition {
    #[inline(never)]
    pub fn new(file: &str, number: u32) -> Self {
        Self { file: file.to_owned(), number, ..Self::default() }
    }

    /// The line that stacks point to, if they do.
    pub fn of_code(code: Option<CulpritCode>) -> Self {
        let Some(CulpritCode { function, is_users, stack, .. }) = code else {
            return Self::default();
        };
        let (file, number) = (stack[0].file.clone(), stack[0].line);
        Self { file, number, function: is_users.then_some(function), stack }
    }

    /// The line to change for some `code` that ran in a `probe`: the user's own, else the probe's,
    /// else a dependency's. The line of a probed statement says as much as any inside it.
    pub fn of_code_in(profile: &Profile<'_>, code: Option<CulpritCode>, probe: &str) -> Self {
        let is_statement = profile
            .names
            .probes
            .named(probe)
            .is_some_and(|probe| matches!(probe.kind, ProbeKind::Loop | ProbeKind::Block));
        let is_better = |code: &CulpritCode| {
            code.is_users
                && code.stack[0].line > 0
                && (!is_statement || profile.names.says_more(code, probe))
        };
        match code.as_ref().is_some_and(is_better) {
            true => Self::of_code(code),
            false => Self::of_probe(profile, probe).or(Self::of_code(code)),
        }
    }

    /// The line that created an object, or for a hidden one, that waited.
    pub fn of_object(object: &ObjectInfo) -> Self {
        Self::new(&object.file, object.line)
    }

    /// The line of the probe with this name.
    #[inline(never)]
    pub fn of_probe(profile: &Profile<'_>, probe: &str) -> Self {
        profile
            .names
            .probes
            .named(probe)
            .map(|probe| Self::new(&probe.file, probe.line))
            .unwrap_or_default()
    }

    /// The line to change for an instruction: the user's own, else its probe's, else a dependency's.
    pub fn of_instruction(profile: &Profile<'_>, site: InstructionSite) -> Self {
        let (code, own) =
            (profile.names.code(site), profile.names.own_frame(site).unwrap_or_default());
        let sampled = Self::of_code_in(profile, profile.code_at(site), &code.probe);
        Self::new(&own.file, own.line).or(sampled).or(Self::new(&code.file, code.line))
    }

    /// Whether both are in one function, or where that is not known, on one line.
    pub fn is_same_code(&self, other: &Self) -> bool {
        match (&self.function, &other.function) {
            (Some(own), Some(other)) => own == other,
            _ => (&self.file, self.number) == (&other.file, other.number),
        }
    }

    /// This line if it is known, and else the other. What either knows of the function is kept.
    #[inline(never)]
    pub fn or(self, other: Self) -> Self {
        let (first, second) = if self.file.is_empty() { (other, self) } else { (self, other) };
        let stack = if first.stack.is_empty() { second.stack } else { first.stack };
        Self { function: first.function.or(second.function), stack, ..first }
    }
}

/// As it follows a name: ` (src/main.rs:7)`, or nothing.
impl std::fmt::Display for SourcePosition {
    #[inline(never)]
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.file.is_empty() {
            Ok(())
        } else {
            write!(f, " ({})", paths::place(&self.file, self.number))
        }
    }
}
