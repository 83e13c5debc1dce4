//! The call stacks of a program that has no probes, no wrappers and no frame pointers.

use std::process::Command;

use pdbg_report::{FindingKind, FunctionTime, Report};

use crate::harness::{Exited, TestDir};

const SOURCE: &str = include_str!("programs/stacks.rs");
const MS: u64 = 1_000_000;

fn compile(dir: &TestDir, arguments: &str) {
    let mut rustc = Command::new("rustc");
    rustc.args(["-O", "--edition=2021"]).args(arguments.split_whitespace());
    Exited::of(rustc.current_dir(&dir.directory)).expect(0, &[]);
}

fn with_app() -> TestDir {
    let dir = TestDir::new();
    dir.write("app.rs", SOURCE);
    compile(&dir, "-Cdebuginfo=line-tables-only app.rs");
    dir
}

/// The report of a scenario, which is saved under that name.
fn record(dir: &TestDir, scenario: &str) -> Report {
    let mut command = dir.command(&format!("record -- ./app {scenario}"));
    eprintln!("{}", Exited::of(command.env("PDBG_JSON", scenario)).expect(0, &[]).stderr);
    dir.report(scenario)
}

fn function<'a>(report: &'a Report, name: &str) -> &'a FunctionTime {
    report.functions.iter().find(|row| row.name == name).unwrap_or_else(|| panic!("no {name}"))
}

fn line_of(comment: &str) -> u32 {
    1 + SOURCE.lines().position(|line| line.ends_with(&format!("// {comment}"))).unwrap() as u32
}

/// The nanoseconds of the folded stacks that have all these frames, in this order.
fn folded_time(folded: &str, frames: &[&str]) -> u64 {
    let time = |line: &str| {
        let (stack, nanos) = line.rsplit_once(' ')?;
        let mut own = stack.split(';');
        frames
            .iter()
            .all(|frame| own.any(|own| own == *frame))
            .then(|| nanos.parse::<u64>().unwrap())
    };
    folded.lines().filter_map(time).sum()
}

#[test]
fn a_callee_is_split_between_its_callers_inlined_or_not() {
    let dir = with_app();
    let report = record(&dir, "split");
    let total = |name| function(&report, name).total.total_ns() as f64;
    let share = total("app::heavy") / (total("app::heavy") + total("app::light"));
    assert!((0.6..0.9).contains(&share), "{share}");
    // Which of the functions inlined in it is innermost at most samples depends on the processor.
    assert!(total("app::steps") > 0.8 * (total("app::heavy") + total("app::light")));
    assert_eq!(function(&report, "app::steps").file, "app.rs");
    dir.pdbg("report split --format full").expect(0, &["from app::burn", "in app::steps"]);

    // Without line tables there are still the symbols.
    compile(&dir, "app.rs");
    assert!(function(&record(&dir, "split"), "app::heavy").total.total_ns() > 300 * MS);
}

#[test]
fn a_lock_is_put_down_to_the_line_that_ran_or_slept_under_it() {
    let dir = with_app();
    let asleep = ("app::flush", "asleep under the lock", "[clock_nanosleep]");
    for (scenario, (name, comment, last)) in [
        ("runs", ("app::encode", "under the lock", "")),
        ("sleeps", asleep),
        ("pthread-mutex", asleep),
        ("pthread-rwlock", asleep),
    ] {
        let found = record(&dir, scenario).findings.remove(0);
        assert_eq!(
            (found.kind, found.function.as_deref()),
            (FindingKind::LockContention, Some(name))
        );
        assert_eq!((&*found.file, found.line), ("app.rs", line_of(comment)), "{scenario}");
        assert!(found.stack.len() > 1 && found.stack.last().unwrap().name.ends_with(last));
    }
    let waits = record(&dir, "pthread-condvar").waits;
    let cause = waits[0].causes[0].function.as_ref().map(|function| &*function.name);
    assert!(
        waits[0].object.starts_with("condvar at app.rs") && cause == Some("app::steps"),
        "{waits:?}"
    );
}

#[test]
fn time_in_the_kernel_has_its_call_and_its_caller() {
    let report = record(&with_app(), "kernel");
    assert!(function(&report, "app::await_reply").total.blocked_ns > 200 * MS);
    let reading = function(&report, "app::read_zeroes");
    assert!(2 * reading.kernel_ns > reading.total.running_ns(), "{reading:?}");
    assert!(report.kernel[0].name == "read" && report.kernel[0].blocked_ns > 200 * MS);
}

#[test]
fn stacks_go_through_deep_recursion_libc_signals_and_libraries_that_come_and_go() {
    let dir = with_app();
    for name in ["first", "second"] {
        let body = "{ call(); std::hint::black_box(call); }";
        dir.write(
            "lib.rs",
            format!("#[no_mangle] extern \"C\" fn {name}(call: extern \"C\" fn()) {body}"),
        );
        compile(&dir, &format!("--crate-type=cdylib --crate-name={name} lib.rs"));
    }
    let stacks = record(&dir, "odd-stacks").stacks;
    assert!(10 * stacks.complete > 9 * stacks.samples, "{} of {}", stacks.complete, stacks.samples);
    let folded = dir.pdbg("report odd-stacks --format folded").expect(0, &[]).stdout;
    for through in ["app::descend", "qsort_r", "raise", "first", "second"] {
        let time = folded_time(&folded, &["app::main", through, "app::steps"]);
        assert!((40 * MS..380 * MS).contains(&time), "{through}: {time}\n{folded}");
    }
}

#[test]
fn the_collector_takes_none_of_the_program_s_descriptors() {
    let report = record(&with_app(), "reopen");
    assert!(function(&report, "app::reopen").total.blocked_ns > 100 * MS);
}

#[test]
fn a_comparison_names_the_function_that_changed() {
    let dir = with_app();
    ["sleeps", "kernel"].into_iter().for_each(|scenario| _ = record(&dir, scenario));
    let printed = dir.pdbg("compare sleeps kernel").stdout;
    assert!(printed.contains("app::flush") && printed.contains("app::await_reply"), "{printed}");
}
