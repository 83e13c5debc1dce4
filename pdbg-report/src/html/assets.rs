//! Puts the shell, the styles, the script and the data together as one file.

use std::io::{self, Write};

macro_rules! files {
    ($directory:literal, $extension:literal: $($name:literal)+) => {
        &[$(include_str!(concat!($directory, "/", $name, ".", $extension))),+]
    };
}

const STYLES: &[&str] =
    files!("style", "css": "theme" "layout" "widgets" "tables" "overview" "time" "charts");
/// Each comes after those whose constants it needs as it loads.
const SCRIPTS: &[&str] = files!("script", "js":
    "page" "dom" "figures" "route" "split" "table" "links" "source" "findings" "overview" "tree"
    "profile" "flame" "tracks" "painter" "gestures" "chart" "paths"
    "timeline" "waits" "memory" "cache"
    "conflicts" "scaling" "comparison" "search" "inspector" "main"
);

/// The shell has a `<!--slot-->` for each of the styles, the data and the script.
const SHELL: &str = include_str!("shell.html");

pub(super) fn write(json: &str, mut out: impl Write) -> io::Result<()> {
    // Only a `<` could end the element or open a comment, and in JSON one can only be in a string.
    let slots = [
        format!("<style>\n{}</style>", STYLES.concat()),
        format!(
            r#"<script type="application/json" id="data">{}</script>"#,
            json.replace('<', "\\u003c")
        ),
        format!("<script type=\"module\">\n{}</script>", script()),
    ];
    let slots = slots.iter().map(String::as_str).chain([""]);
    SHELL.split("<!--slot-->").zip(slots).try_for_each(|(text, slot)| write!(out, "{text}{slot}"))
}

/// The modules as one. Their top-level names all differ, so dropping the imports is all that it takes.
fn script() -> String {
    let mut is_import = false;
    let is_kept = |line: &&str| {
        let is_dropped = is_import || line.starts_with("import ");
        is_import = is_dropped && !line.trim_end().ends_with(';');
        !is_dropped
    };
    SCRIPTS.iter().flat_map(|file| file.split_inclusive('\n')).filter(is_kept).collect()
}
