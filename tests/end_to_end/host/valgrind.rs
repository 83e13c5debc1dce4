//! Valgrind finds no error in an enabled program. `.ci/run sanitizers` runs this.

use std::process::Command;

use crate::harness::{Build, Fixture};

/// The same run, under Memcheck.
fn under_memcheck(mut fixture: Fixture) -> Fixture {
    let mut command = Command::new("valgrind");
    command.args([
        "--error-exitcode=99",
        "--leak-check=full",
        "--errors-for-leak-kinds=definite",
        "--fair-sched=yes",
        "--quiet",
    ]);
    command.arg(fixture.command.get_program()).args(fixture.command.get_args());
    command.envs(fixture.command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let log = |name| std::fs::File::create(fixture.directory.join(name)).unwrap();
    command.current_dir(&fixture.directory).stdout(log("stdout")).stderr(log("stderr"));
    fixture.command = command;
    fixture
}

#[test]
#[ignore = "needs Valgrind"]
fn it_finds_no_error() {
    for (program, scenario, mode) in [
        ("ordinary", "works", "on"),
        ("ordinary", "works", "passive"),
        ("endings", "waits_at_a_plain_lock", "on"),
        ("stacks", "small_threads", "on"),
        ("allocator", "allocates", "on"),
    ] {
        let run = under_memcheck(Build::Enabled.fixture(program, scenario).env("PDBG", mode)).run();
        // std leaves a block of its own that is "possibly lost". None may be pdbg's.
        let is_ours = |line: &str| line.starts_with("==") && line.contains("pdbg_");
        assert!(run.status.success() && !run.stderr.lines().any(is_ours), "{}", run.stderr);
        assert!(run.report().recorded);
    }
}
