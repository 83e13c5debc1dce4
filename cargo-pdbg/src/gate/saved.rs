//! Reads a saved report, and refuses one that is damaged or too new.

use std::path::Path;

use pdbg_report::input::{self, BadInput};
use pdbg_report::{Call, FORMAT, Report, Stacks};
use serde::Deserialize;
use serde_json::error::Category;

const MAX_FILE_MIB: u64 = 512;
/// 36 years. Sums of a few such times cannot overflow.
pub(super) const MAX_TIME_NS: u64 = 1 << 60;

/// Reads the JSON at `path`.
///
/// # Errors
///
/// Unless it is a whole report of a recorded run, in a format that this version knows.
pub fn read(path: &Path) -> Result<Report, BadInput> {
    parse(&path.to_string_lossy(), &input::read(path, MAX_FILE_MIB)?)
}

/// The one field that every format has.
#[derive(Deserialize)]
struct Version {
    format: u64,
}

/// Reads a saved report from the `text` of `file`.
pub fn parse(file: &str, text: &str) -> Result<Report, BadInput> {
    let text = text.trim_start_matches('\u{feff}');
    let fault = |at: usize, message: &str| {
        input::error(file, Some(1 + text[..at].matches('\n').count()), message)
    };
    let at_key = |key: &str| text.find(&format!("\"{key}\"")).unwrap_or(0);
    if text.trim().is_empty() {
        return Err(fault(0, "the file is empty, and should be a report from PDBG_JSON."));
    }
    let parsed = serde_json::from_str::<Report>(text);
    // A newer report need not fit today's types, and the error must then be about its version.
    let format = match &parsed {
        Ok(report) => Some(report.format.into()),
        Err(_) => serde_json::from_str(text).ok().map(|Version { format }| format),
    };
    if let Some(format) = format.filter(|&format| format > FORMAT.into()) {
        let message =
            format!("format {format} is newer than this version's {FORMAT}. Update cargo-pdbg.");
        return Err(fault(at_key("format"), &message));
    }
    let mut report = parsed.map_err(|error| {
        let what = match error.classify() {
            Category::Eof => "the JSON is truncated",
            Category::Data => "this is not a pdbg report",
            Category::Io | Category::Syntax => "this is not JSON",
        };
        input::error(file, Some(error.line().max(1)), format!("{what}: {error}."))
    })?;
    if !report.recorded {
        let message = "nothing was recorded in this report. Build with --features pdbg/enabled.";
        return Err(fault(at_key("recorded"), message));
    }
    if report.format == 0 {
        return Err(fault(at_key("format"), "there is no format 0."));
    }
    if let Some(at) = find_excessive_time(text) {
        return Err(fault(at, "a time here is over the limit of 36 years."));
    }
    let trees = report.threads.iter().map(|thread| &thread.call_tree);
    if !trees.chain([&report.call_tree]).all(|tree| is_tree(tree)) {
        return Err(fault(at_key("call_tree"), "the depths in a call_tree do not make a tree."));
    }
    if !is_forest(&report.stacks) {
        return Err(fault(
            at_key("stacks"),
            "the nodes of the stacks do not make a tree of its frames.",
        ));
    }
    report.migrate();
    Ok(report)
}

/// Looks in the text, so that no field is left out. A quote inside a string has a backslash before it.
fn find_excessive_time(text: &str) -> Option<usize> {
    let mut keys = text.match_indices("_ns\"").chain(text.match_indices("\"ns\""));
    keys.find_map(|(at, key)| {
        let value = text[at + key.len()..].trim_start().strip_prefix(':')?;
        let digits = value
            .trim_start()
            .trim_start_matches('-')
            .split(|c: char| !c.is_ascii_digit())
            .next()?;
        (digits.parse::<u64>().ok()? > MAX_TIME_NS).then_some(at)
    })
}

fn is_tree(calls: &[Call]) -> bool {
    calls.first().is_none_or(|root| root.depth == 0)
        && calls.array_windows().all(|[above, call]| (1..=above.depth + 1).contains(&call.depth))
}

fn is_forest(Stacks { frames, nodes, .. }: &Stacks) -> bool {
    nodes.first().is_none_or(|first| first.depth == 0)
        && nodes.array_windows().all(|[above, node]| node.depth <= above.depth + 1)
        && nodes.iter().all(|node| (node.frame as usize) < frames.len())
}
