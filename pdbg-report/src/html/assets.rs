//! Puts the shell, the styles, the script and the data together as one file.

use std::io::{self, Write};

macro_rules! files {
    ($directory:literal, $extension:literal: $($name:literal)+) => {
        concat!($(include_str!(concat!($directory, "/", $name, ".", $extension))),+)
    };
}

const STYLES: &str = files!("style", "css":
    "theme" "layout" "widgets" "tables" "overview" "requests" "time" "charts"
);
/// Each comes after those whose constants it needs as it loads.
const SCRIPTS: &str = files!("script", "js":
    "page" "dom" "figures" "storage" "route" "range" "split" "narrowed" "strip" "table" "links"
    "source" "moments" "tree" "calls" "stacks" "whereabouts" "totals" "chosen" "prose" "findings"
    "account" "waiting" "overview" "drilldown" "profile" "frames" "flame" "tracks" "painter"
    "gestures" "chart" "paths" "suspensions" "timeline" "objects" "waits" "delays" "awaits" "slowest"
    "requests" "memory" "cache" "conflicts" "scaling" "difference" "comparison" "search" "inspector"
    "main"
);

/// The shell has a `<!--slot-->` for each of the styles, the data and the script.
const SHELL: &str = include_str!("shell.html");

pub(super) fn write(json: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut shell = SHELL.split("<!--slot-->");
    let mut part = || shell.next().unwrap_or_default();
    // Only a `<` could end the element or open a comment, and in JSON one can only be in a string.
    let json = json.replace('<', "\\u003c");
    write!(
        out,
        "{}<style>\n{STYLES}</style>{}<script type=\"application/json\" id=\"data\">{json}</script>\
         {}<script type=\"module\">\n{}</script>{}",
        part(),
        part(),
        part(),
        script(),
        part()
    )
}

/// The modules as one. Their top-level names all differ, so dropping the imports is all that it takes.
fn script() -> String {
    let (mut script, mut is_import) = (String::new(), false);
    for line in SCRIPTS.split_inclusive('\n') {
        if is_import || line.starts_with("import ") {
            is_import = !line.trim_ascii_end().ends_with(";");
        } else {
            script.push_str(line);
        }
    }
    script
}
