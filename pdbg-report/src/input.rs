//! What is wrong with a file that a user gave, and where.

use std::fmt;

/// Input that cannot be used, for which the exit status is 2.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadInput {
    /// The file, as the user named it.
    pub file: String,
    /// The line, unless the fault is the whole file's.
    pub line: Option<usize>,
    /// The cause and, where one is known, the remedy.
    pub message: String,
}

impl BadInput {
    pub(crate) fn new(file: &str, line: Option<usize>, message: impl fmt::Display) -> Self {
        Self { file: file.to_owned(), line, message: message.to_string() }
    }
}

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let text = format!("{}{line}: {}", self.file, self.message);
        cfg_select! {
            feature = "budget" => { f.write_str(&crate::text::escape(&text)) }
            _ => { f.write_str(&text) }
        }
    }
}

impl std::error::Error for BadInput {}

/// Reads a file of at most `most_mib`, as text.
#[cfg(feature = "budget")]
pub(crate) fn read(path: &std::path::Path, most_mib: u64) -> Result<String, BadInput> {
    use std::io::Read;

    let name = path.to_string_lossy();
    let unreadable = |error| BadInput::new(&name, None, format!("cannot be read: {error}"));
    let too_large = || BadInput::new(&name, None, format!("is over the limit of {most_mib} MiB"));
    let file = std::fs::File::open(path).map_err(unreadable)?;
    let most = most_mib << 20;
    if file.metadata().is_ok_and(|file| file.len() > most) {
        return Err(too_large());
    }
    // A pipe has no length to ask for.
    let mut bytes = Vec::new();
    if file.take(most + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 > most {
        return Err(too_large());
    }
    String::from_utf8(bytes).map_err(|error| {
        let (valid, cause) = (error.utf8_error().valid_up_to(), error.utf8_error().error_len());
        let line = 1 + error.as_bytes()[..valid].iter().filter(|&&byte| byte == b'\n').count();
        let message = match cause {
            Some(_) => "this is not UTF-8 text. Save the file as UTF-8.",
            None => "the file is truncated, in the middle of a character.",
        };
        BadInput::new(&name, Some(line), message)
    })
}

/// The one of `names` that `typed` was most likely meant for.
#[cfg(feature = "budget")]
pub(crate) fn nearest<'a>(
    typed: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    /// The distance takes the product of two lengths, and names differ most at their ends.
    const COMPARED: usize = 120;
    let end = |name: &str| name.chars().rev().take(COMPARED).collect::<String>().to_lowercase();
    let typed = end(typed);
    names.into_iter().min_by_key(|name| {
        let name = end(name);
        // The start of a path may have been left off.
        let tails = name.match_indices([':', '/']).map(|(at, _)| &name[..at]);
        let by_tail = tails.map(|tail| strsim::osa_distance(&typed, tail) + 1).min();
        strsim::osa_distance(&typed, &name).min(by_tail.unwrap_or(usize::MAX))
    })
}
