//! Records programs that do not link pdbg, by preloading its library into each of their processes.

mod directory;
#[cfg_attr(
    not(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        target_env = "gnu"
    )),
    path = "unsupported.rs"
)]
mod platform;
mod processes;

pub use self::directory::ReportDirectory;
pub use self::platform::{Library, Observer, children_cpu_time, why_not_preloaded};
pub use self::processes::{MergedProcesses, merge_processes};
