//! The host must not notice. Most of these tests hold a run to that of the disabled build.

mod budgets;
mod bystanders;
mod endings;
mod failures;
mod forks;
mod musl;
mod places;
mod portable;
mod preloaded;
mod sandboxes;
mod settings;
mod signals;
mod space;
mod stacks;
mod surroundings;
mod valgrind;
mod wakers;

use std::io;
use std::os::unix::process::CommandExt;

use crate::harness::Fixture;

impl Fixture {
    /// Has the child make a system call, which returns a negative number if it fails, just before
    /// it becomes the program.
    fn before_exec(mut self, call: impl Fn() -> i32 + Send + Sync + 'static) -> Self {
        let checked = move || if call() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) };
        // SAFETY: the callers make only system calls, which are safe after a fork.
        unsafe { self.command.pre_exec(checked) };
        self
    }

    fn limited(self, resource: i32, most: u64) -> Self {
        let limit = libc::rlimit { rlim_cur: most, rlim_max: most };
        // SAFETY: the pointer outlives the call.
        self.before_exec(move || unsafe { libc::setrlimit(resource as _, &raw const limit) })
    }

    /// The path of a new FIFO in the run's directory.
    fn fifo(&self, name: &str) -> std::path::PathBuf {
        let path = self.directory.join(name);
        assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
        path
    }
}
