//! `PDBG_HTML`. `tests/browser` has what a reader sees of the page.

use std::fs;

use crate::harness::Build;

const LINE: &str = "a line of source";

#[test]
fn a_page_has_source_unless_that_is_turned_off() {
    let has_source = |source| {
        let fixture = Build::Enabled.fixture("page", "even").env("PDBG_HTML", "report.html");
        let mut fixture = fixture.env("PDBG_SOURCE", source).env("PDBG_JSON", "");
        assert_eq!(fixture.run().complaints(), [""; 0]);
        fs::read_to_string(fixture.directory.join("report.html")).unwrap().contains(LINE)
    };
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
    assert_eq!([fixtures, "none"].map(has_source), [true, false]);
}

#[test]
fn a_process_that_is_killed_leaves_a_whole_page() {
    let fixture = Build::Enabled.fixture("page", "killed").env("PDBG_HTML", "{pid}.html");
    let mut fixture = fixture.env("PDBG_EVERY", "20ms").env("PDBG_JSON", "");
    assert!(!fixture.run().status.success());
    let mut files = fs::read_dir(&fixture.directory).unwrap().map(|entry| entry.unwrap().path());
    let page = files.find(|file| file.extension().is_some_and(|end| end == "html")).unwrap();
    assert!(fs::read_to_string(page).unwrap().trim_end().ends_with("</html>"));
}

#[test]
fn a_page_that_cannot_be_written_gets_one_line() {
    let fixture = Build::Enabled.fixture("page", "even").env("PDBG_HTML", "no/report.html");
    let run = fixture.env("PDBG_EVERY", "20ms").run();
    assert!(matches!(run.complaints()[..], [line] if line.starts_with("pdbg: PDBG_HTML=")));
    assert!(run.status.success() && run.json.is_some());
}
