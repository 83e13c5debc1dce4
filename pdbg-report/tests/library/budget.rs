//! Budgets on invented runs.

use pdbg_report::{BudgetError, Report};
use pdbg_traces::scenes::{fork_and_join, imbalanced, journalled};

/// 20 ms of waiting in 100 ms of the threads' time, and 60 ms of wall time.
fn report() -> Report {
    let mut report = journalled(20, 20).report();
    report.probes.iter_mut().for_each(|probe| probe.allocations = Some(6));
    report
}

fn met(report: &Report, budget: &str) -> bool {
    match report.check_budget(budget) {
        Err(BudgetError::BadInput(fault)) => panic!("{fault}"),
        result => result.is_ok(),
    }
}

#[track_caller]
fn assert_refused(report: &Report, budget: &str, line: usize, words: &str) {
    let Err(BudgetError::BadInput(fault)) = report.check_budget(budget) else {
        panic!("{budget:?} was accepted")
    };
    assert!(fault.line == Some(line) && fault.message.contains(words), "{budget:?}: {fault}");
}

#[test]
fn each_limit_passes_at_its_figure_and_fails_just_past_it() {
    let (probe, object) = ("probe.'t::flush'", "object.journal");
    for (table, key, at, past) in [
        ("run", "max_wall", "'60ms'", "'59ms 999us 999ns'"),
        ("run", "max_sync_share", "0.2", "0.199"),
        ("run", "min_parallel_efficiency", "0.66", "0.67"),
        (probe, "max_calls", "2", "1"),
        (probe, "min_calls", "2", "3"),
        (probe, "max_allocations", "6", "5"),
        (probe, "max_allocations_per_call", "3", "2.9"),
        (probe, "max_total", "'0.04s'", "'39.9 ms'"),
        (probe, "max_self", "'40000µs'", "0"),
        (probe, "max_p99", "'20ms'", "'19ms'"),
        (object, "max_acquisitions", "2", "1"),
        (object, "max_operations", "2e0", "1"),
        (object, "max_waits", "1", "0"),
        (object, "max_wait", "'20ms'", "'19ms'"),
        (object, "max_wait_share", "0.2", "0.199"),
    ] {
        let results =
            [at, past].map(|limit| met(&report(), &format!("[{table}]\n{key} = {limit}")));
        assert_eq!(results, [true, false], "{key}");
    }
}

#[test]
fn every_limit_that_is_exceeded_is_named_with_its_line_and_figure() {
    let budget =
        "[object.journal]\nmax_waits = 1\nmax_acquisitions = 1\n[run]\nmax_wall = '59999999ns'";
    let error = report().check_budget(budget).unwrap_err().to_string();
    let [_, lock, wall] = error.lines().collect::<Vec<_>>()[..] else { panic!("{error}") };
    assert!(lock.starts_with("FAIL  budget:3: object `journal`"), "{lock}");
    assert!(lock.ends_with("has acquisitions 2, over max_acquisitions = 1"), "{lock}");
    assert_eq!(wall, "FAIL  budget:5: the run has wall 60000000 ns, over max_wall = 59999999 ns");
}

#[test]
fn a_denied_finding_fails() {
    let report = imbalanced().report();
    assert!(!met(&report, "run.deny = ['lock-contention', 'load-imbalance']"));
    assert!(met(&report, "run.deny = 'lock-contention'"));
}

#[test]
fn a_thread_that_only_joins_counts_against_no_share() {
    let budget = "[run]\nmax_sync_share = 0.001\nmin_parallel_efficiency = 0.95\n[object.workers]\nmax_wait_share = 0.001";
    let report = fork_and_join(1, 1).report();
    assert!(report.time.sync_ns > report.time.total_ns() / 4 && met(&report, budget));
}

#[test]
fn a_bom_crlf_blank_lines_and_letter_case_change_nothing() {
    let clean = "[run]\ndeny = ['slow-stage']\n\n[probe.'t::flush']\nmax_p99 = '5ms'\n";
    let expected = report().check_budget(clean);
    assert!(matches!(expected, Err(BudgetError::Exceeded(_))));
    for typed in
        [format!("\u{feff}{clean}"), clean.replace('\n', "\r\n"), clean.to_uppercase() + "\n \n"]
    {
        assert_eq!(report().check_budget(&typed), expected, "{typed:?}");
    }
}

#[test]
fn letter_case_decides_between_names_that_differ_in_nothing_else() {
    let mut report = report();
    report.probes.truncate(2);
    for (probe, (name, calls)) in report.probes.iter_mut().zip([("t::Step", 1), ("t::step", 9)]) {
        (probe.name, probe.calls) = (name.to_owned(), calls);
    }
    let budget = |name| format!("[probe.'{name}']\nmax_calls = 5\n");
    assert_eq!(["t::Step", "t::step"].map(|name| met(&report, &budget(name))), [true, false]);
    assert_refused(&report, &budget("t::STEP"), 1, "no probe `t::STEP`");
}

#[test]
fn a_misspelling_gets_its_line_and_the_nearest_name() {
    for (budget, line, meant) in [
        ("\n[rnu]\nmax_wall = '1s'", 2, "run"),
        ("[probes.a]\nmax_calls = 1", 1, "probe"),
        ("[run]\n\nmax_sync_shar = 0.1", 3, "max_sync_share"),
        ("[run]\ndney = []", 2, "deny"),
        ("[run]\ndeny = [\n'slow-stage',\n'false_sharing']", 4, "false-sharing"),
        ("[probe.'t::flush']\r\nmax-calls = 1", 2, "max_calls"),
        ("#\n[probe.'t::flsuh']\nmax_calls = 1", 2, "t::flush"),
        ("[probe.compute]\nmax_calls = 1", 1, "t::compute"),
        ("[object.jornal]\nmax_waits = 1", 1, "journal"),
    ] {
        assert_refused(&report(), budget, line, &format!("Did you mean `{meant}`?"));
    }
}

#[test]
fn a_limit_that_no_run_could_exceed_is_refused() {
    for (budget, line, words) in [
        ("", 1, "empty"),
        ("# nothing\n", 1, "empty"),
        ("\n[run]", 2, "could never fire"),
        ("[probe.'t::flush']", 1, "could never fire"),
        ("[run]\ndeny = []", 2, "must list"),
        ("[run]\nmax_sync_share = 1", 2, "could never fire"),
        ("[run]\nmax_sync_share = 20", 2, "0.2 for 20%"),
        ("[run]\nmax_sync_share = nan", 2, "from 0 to 1"),
        ("[run]\nmin_parallel_efficiency = 0", 2, "could never fire"),
        ("[probe.'t::flush']\nmax_calls = inf", 2, "whole number"),
    ] {
        assert_refused(&report(), budget, line, words);
    }
}

#[test]
fn a_malformed_budget_says_what_it_should_be() {
    for (budget, line, words) in [
        ("max_wall = '1s'", 1, "under a table"),
        ("[probe]\nmax_calls = 1", 2, "must be a table"),
        ("[[run]]\nmax_wall = '1s'", 1, "must be a table"),
        ("[run]\nmax_wall = 5", 2, "with its unit"),
        ("[run]\nmax_wall = 5ms", 2, "needs quotes"),
        ("\n[probe.t::flush]", 2, "needs quotes"),
        ("[run]\nmax_wall = '1s'\nmax_wall = '2s'", 3, "duplicate"),
        ("[probe.'t::flush']\nmax_calls = -1", 2, "whole number"),
        ("[probe.'t::flush']\nmax_calls = 1.5", 2, "whole number"),
        (&format!("a = {}", "[".repeat(100_000)), 1, "nesting"),
    ] {
        assert_refused(&report(), budget, line, words);
    }
}

#[test]
fn a_figure_that_was_not_measured_is_refused() {
    let mut report = journalled(20, 20).report();
    assert_refused(&report, "[probe.'t::flush']\nmax_allocations = 0", 2, "pdbg::Allocator");
    assert_refused(&report, "[probe.'t::flush']\nmax_iterations = 9", 2, "not on a loop");
    assert_refused(&report, "[run]\nmax_memory_share = 0.5", 2, "samples");
    assert_refused(&report, "[run]\ndeny = ['extra-work']", 2, "cargo pdbg scale");
    report.memory.unavailable = Some("no timer".to_owned());
    assert_refused(&report, "[run]\ndeny = ['false-sharing']", 2, "no timer");
    report.probes.iter_mut().for_each(|probe| probe.unreliable = true);
    assert_refused(&report, "[probe.'t::flush']\nmax_p99 = '1s'", 2, "unreliable");
    report.efficiency = None;
    assert_refused(&report, "[run]\nmax_sync_share = 0.5", 2, "passive");
    assert_refused(&report, "[run]\ndeny = ['slow-stage']", 2, "passive");
}

#[test]
fn names_stay_text() {
    let mut report = report();
    report.objects[0].name = "a\n::error\u{1b}".to_owned();
    for budget in [r#"object."a\n::error\u001b".max_waits = 0"#, "object.a.max_waits = 0"] {
        let error = report.check_budget(budget).unwrap_err().to_string();
        assert!(error.contains(r"`a\n::error\u{1b}`"), "{error}");
    }
}
