//! What is read of the program and its machine at the start, since it cannot safely be read later.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::record::CoreSupply;
use crate::{Nanos, os};

pub(crate) struct StartupFacts {
    /// The name of the program's file. A service's file is often replaced, moved or deleted later,
    /// and Linux forgets it when the main thread ends.
    pub(crate) name: String,
    /// The host's seccomp filter may forbid the call that reads it.
    pub(crate) tick: Option<Nanos>,
    /// It is read from files, whose descriptors could take a number that the host is counting on.
    pub(crate) private_cache_bytes: Option<u64>,
    /// What later counts of the machine are measured from.
    pub(crate) supply: CoreSupply,
    /// That of the children of whichever program this one has replaced.
    pub(crate) children_cpu: Nanos,
}

/// The facts as they were at the first call, which is before `main`.
pub(crate) fn startup_facts() -> &'static StartupFacts {
    static FACTS: OnceLock<StartupFacts> = OnceLock::new();
    FACTS.get_or_init(|| {
        let argument = || std::env::args_os().next().map(PathBuf::from);
        let name = stem(&std::env::current_exe().ok().or_else(argument).unwrap_or_default());
        StartupFacts {
            name,
            tick: os::kernel_tick(),
            private_cache_bytes: os::private_cache_bytes(),
            supply: os::core_supply(),
            children_cpu: os::child_processes().unwrap_or_default().cpu,
        }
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
