//! Budgets: limits on a report's figures, written in TOML.

#[cfg(feature = "render")]
mod by_name;
#[cfg(feature = "render")]
mod check;
#[cfg(feature = "render")]
mod keys;
#[cfg(feature = "render")]
mod objects;
#[cfg(feature = "render")]
mod parse;
#[cfg(feature = "render")]
mod spelling;

use std::fmt;

#[cfg(feature = "render")]
pub use self::parse::Budget;
use crate::{BadInput, Report, input};

/// What stands for the file's name when a budget is given as text.
const INLINE_FILE_NAME: &str = "budget";
const NOT_RECORDED: &str = "no budget can be checked, as nothing was recorded. Build with \
    --features pdbg/enabled, and leave PDBG unset.";

#[cfg(feature = "render")]
type Checked<T> = Result<T, BadInput>;

/// How a report did against one limit of a budget.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "construct"), non_exhaustive)]
pub struct Outcome {
    /// Whether it kept within the limit.
    pub met: bool,
    /// The budget's file.
    pub file: String,
    /// The limit's line in it.
    pub line: u32,
    /// The limit's place in the budget, the figure and the limit, in one line.
    pub message: String,
}

/// Why a report did not pass a budget.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum BudgetError {
    /// These limits were exceeded.
    Exceeded(Vec<Outcome>),
    /// The budget is malformed, or could never fire on this report.
    BadInput(BadInput),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  {}", if self.met { "ok  " } else { "FAIL" }, self.message)
    }
}

impl fmt::Display for BudgetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadInput(fault) => fault.fmt(f),
            Self::Exceeded(outcomes) => {
                f.write_str("over budget")?;
                outcomes.iter().try_for_each(|outcome| write!(f, "\n{outcome}"))
            }
        }
    }
}

/// As `Display`, since this is what a test that returns the error prints.
impl fmt::Debug for BudgetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for BudgetError {}

impl Report {
    /// Checks the report against `budget`, which is the text of a `pdbg.toml`.
    ///
    /// # Errors
    ///
    /// If a limit is exceeded, or the budget is malformed or could never fire. When pdbg is off,
    /// none could.
    pub fn check_budget(&self, budget: &str) -> Result<(), BudgetError> {
        cfg_select! {
            feature = "render" => {
                if self.recorded {
                    return Budget::parse(INLINE_FILE_NAME, budget).map_err(BudgetError::BadInput)?.enforce(self);
                }
            }
            _ => { let _ = budget; }
        }
        Err(BudgetError::BadInput(input::error(INLINE_FILE_NAME, None, NOT_RECORDED)))
    }

    /// As [`check_budget`](Self::check_budget), for a test.
    ///
    /// # Panics
    ///
    /// Where that returns an error.
    #[track_caller]
    pub fn assert_budget(&self, budget: &str) {
        if let Err(error) = self.check_budget(budget) {
            panic!("{error}");
        }
    }
}
