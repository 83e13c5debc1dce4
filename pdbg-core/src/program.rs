//! The program's name, which must not change while it runs.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The name of the program's file, as it was at the first call. A service's file is often replaced,
/// moved or deleted later, and Linux forgets it when the main thread ends.
pub(crate) fn name() -> &'static str {
    static NAME: OnceLock<String> = OnceLock::new();
    NAME.get_or_init(|| {
        let argument = || std::env::args_os().next().map(PathBuf::from);
        stem(&std::env::current_exe().ok().or_else(argument).unwrap_or_default())
    })
}

fn stem(path: &Path) -> String {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    // Linux adds this to the path of a file that is gone, or that was only ever in memory.
    let file = file.strip_suffix(" (deleted)").unwrap_or(&file);
    Path::new(file).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_was_gone_before_the_start_keeps_its_name() {
        for path in ["/srv/app", "/srv/app (deleted)", "/srv/app.exe", "/srv/app.v2 (deleted)"] {
            assert_eq!(stem(Path::new(path)), "app");
        }
    }
}
