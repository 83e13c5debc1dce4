//! An edit to try, which is never given without the condition under which it is safe.

use std::borrow::Cow;
use std::fmt;

/// An edit, and the condition under which it keeps the program's results.
///
/// pdbg sees how long code takes, and not what it means. So it cannot know that an edit keeps the
/// program's results, and has to say what the user must check.
#[derive(Clone)]
pub struct Remedy {
    edit: Cow<'static, str>,
    condition: Option<&'static str>,
}

impl Remedy {
    /// The one edit that cannot change a result.
    pub const ADD_A_PROBE: Self = Self {
        edit: Cow::Borrowed("put #[probe] on that code, to see which part it is"),
        condition: None,
    };

    /// `edit` reads on from "Try: ", and `condition` from "but only if". The condition must cover
    /// every alternative that the edit offers.
    pub const fn new(edit: &'static str, condition: &'static str) -> Self {
        Self { edit: Cow::Borrowed(edit), condition: Some(condition) }
    }

    /// For a `function` of std's that takes a lock for the whole process, or asks the kernel each time.
    pub fn avoid(function: &str) -> Self {
        let edit = format!(
            "that is inside `{function}`, so avoid that call, or make it once and cache its result"
        );
        Self { edit: edit.into(), condition: Some("nothing needs a fresh result each time") }
    }

    /// For contention inside a dependency, whose code the user cannot edit.
    pub fn use_less(dependency: &str) -> Self {
        let edit = format!(
            "that is inside {dependency}, so call it less often, as by gathering updates in a local, \
             or give each thread an instance of its own"
        );
        Self {
            edit: edit.into(),
            condition: Some("no thread needs to see another's updates at once"),
        }
    }
}

/// One sentence, so that the edit is not quoted without its condition.
impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.condition {
            Some(condition) => write!(f, "{}, but only if {condition}.", self.edit),
            None => write!(f, "{}.", self.edit),
        }
    }
}
