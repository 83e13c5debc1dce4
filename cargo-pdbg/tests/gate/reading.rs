//! Damaged reports are refused, with their line.

use cargo_pdbg::gate::{merge, parse, read};
use pdbg_report::{FORMAT, Report};
use pdbg_traces::scenes::imbalanced;

fn pretty() -> String {
    serde_json::to_string_pretty(&imbalanced().report()).unwrap()
}

#[track_caller]
fn assert_refused(text: &str, line: usize, words: &str) {
    let fault = parse("r.json", text).unwrap_err().to_string();
    assert!(fault.starts_with(&format!("r.json:{line}: ")) && fault.contains(words), "{fault}");
}

fn line_of(words: &str) -> usize {
    1 + pretty().lines().position(|line| line.contains(words)).unwrap()
}

#[test]
fn a_bom_crlf_and_unknown_fields_change_nothing() {
    let text = format!(
        "\u{feff}\r\n{}\r\n\r\n",
        pretty().replacen('{', "{\"later\": [{}],", 2).replace('\n', "\r\n")
    );
    assert_eq!(parse("r.json", &text), Ok(imbalanced().report()));
}

#[test]
fn a_report_that_is_cut_short_anywhere_is_truncated() {
    let text = pretty();
    for end in (1..text.len()).step_by(97).filter(|&end| text.is_char_boundary(end)) {
        assert_refused(&text[..end], 1 + text[..end].matches('\n').count(), "truncated");
    }
}

#[test]
fn a_newer_format_is_named_even_if_nothing_else_fits() {
    let [own, next] = [FORMAT, FORMAT + 1].map(|format| format!("\"format\": {format}"));
    assert_refused(&pretty().replace(&own, &next), 2, &format!("format {} is newer", FORMAT + 1));
    assert_refused("{\"probes\": 3,\n\"format\": 99999999999}", 2, "is newer");
}

#[test]
fn other_files_are_refused() {
    assert_refused("", 1, "empty");
    assert_refused("\u{feff} \r\n", 1, "empty");
    assert_refused("\nnot json", 2, "not JSON");
    assert_refused("{}", 1, "not a pdbg report");
    assert_refused(&"[".repeat(100_000), 1, "not a pdbg report");
    assert_refused(
        &pretty().replace("\"recorded\": true", "\"recorded\": false"),
        line_of("recorded"),
        "pdbg/enabled",
    );
}

#[test]
fn figures_that_no_run_has_are_refused() {
    let changed = |key: &str, value| {
        pretty().replacen(&format!("\"{key}\": "), &format!("\"{key}\": {value}"), 1)
    };
    assert_refused(&changed("wall_ns", "-"), line_of("wall_ns"), "not a pdbg report");
    assert_refused(&changed("compute_ns", "900000000"), line_of("compute_ns"), "36 years");
    assert_refused(&changed("depth", "1"), line_of("call_tree"), "do not make a tree");
}

#[test]
fn every_saved_report_opens_and_merges() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../pdbg-report/tests/saved");
    let files: Vec<_> = std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    assert!(files.len() >= 2);
    for file in files {
        let report = read(&file).unwrap_or_else(|fault| panic!("{fault}"));
        assert_eq!(merge(report.clone(), report.clone()).unwrap().wall_ns, 2 * report.wall_ns);
    }
}

#[test]
fn of_format_1_only_the_percentiles_of_suspended_code_change_their_place() {
    for (name, has_async_code) in [("every-field", true), ("lu", false)] {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../pdbg-report/tests/saved");
        let text = std::fs::read_to_string(format!("{folder}/format-1-{name}.json")).unwrap();
        let saved: Report = serde_json::from_str(&text).unwrap();
        let mut report = parse(name, &text).unwrap();
        assert_eq!((saved.format, report.format), (1, FORMAT));
        for probe in &mut report.probes {
            assert_eq!(probe.polls.is_some(), has_async_code);
            if has_async_code {
                assert_eq!(std::mem::replace(&mut probe.percentiles, probe.polls.take()), None);
            }
        }
        assert_eq!(Report { format: 1, ..report }, saved);
    }
}
