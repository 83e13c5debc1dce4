//! Why a command could not do its job. All such ends have the exit status 2.

use std::fmt::Display;
use std::process::ExitCode;

use pdbg_report::BadInput;
use pdbg_report::text::escape;

use crate::output;

pub type Result<T> = std::result::Result<T, Failure>;

pub struct Failure {
    message: String,
    /// What a program that failed had printed.
    evidence: String,
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), evidence: String::new() }
    }

    pub fn with_evidence(self, printed: &[u8]) -> Self {
        Self { evidence: String::from_utf8_lossy(printed).into_owned(), ..self }
    }

    pub fn report(&self) -> ExitCode {
        output::remark(&format!("error: {}", self.message));
        for line in self.evidence.trim_end().lines() {
            output::remark(&format!("  | {}", escape(line)));
        }
        ExitCode::from(2)
    }
}

impl From<BadInput> for Failure {
    fn from(fault: BadInput) -> Self {
        Self::new(fault)
    }
}

/// Says what was being done when an error came.
pub trait Doing<T> {
    fn doing(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display> Doing<T> for std::result::Result<T, E> {
    fn doing(self, what: impl Display) -> Result<T> {
        self.map_err(|error| Failure::new(format!("cannot {what}: {error}")))
    }
}
