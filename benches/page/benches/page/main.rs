//! The pages of very large runs: their sizes, and how soon each view is on the screen. And that a real
//! run's page does not grow with its length.
//!
//! Its arguments choose among `length`, `hour` and `crowd`. It needs Chromium, Node.js, and `npm ci` in `tests/browser`.

mod crowd;
mod hour;

use std::fs::{self, File};
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use harness::{Table, Verdicts, command, grouped, median, run};
use pdbg_report::Report;
use pdbg_report::html::{self, Source};

const MOST_MB: f64 = 10.0;
const MOST_MILLIS: f64 = 1_000.0;
/// Ten times the rounds may make a page this much larger: its figures have more digits.
const MOST_GROWTH: f64 = 1.25;
const VIEWS: [&str; 10] = [
    "overview",
    "profile",
    "profile?flat=1",
    "profile?frames=stacks&inverted=1",
    "flame",
    "flame?inverted=1",
    "flame?range=100000000-900000000",
    "timeline",
    "waits",
    "search?q=_1",
];
const LOADS: usize = 3;

fn megabytes(file: &Path) -> f64 {
    fs::metadata(file).unwrap().len() as f64 / 1e6
}

fn real_runs(directory: &Path, verdicts: &mut Verdicts) {
    let mut table = Table::new(["Real run of 64 threads", "Took", "Peak memory", "Page", "Target"]);
    let (page, mut first) = (directory.join("rounds.html"), None);
    for rounds in [600, 6_000] {
        let mut program = command(env!("CARGO_BIN_EXE_rounds"));
        let ended = run(program.args([&rounds.to_string(), "64"]).env("PDBG_HTML", &page));
        let size = megabytes(&page);
        table.row([
            &format!("{} rounds", grouped(rounds)),
            &format!("{:.0} s", ended.wall.as_secs_f64()),
            &format!("{:.1} MiB", ended.peak_mib),
            &format!("{size:.2} MB"),
            first.map_or("", |first| verdicts.judge(size <= MOST_GROWTH * first)),
        ]);
        first.get_or_insert(size);
    }
    print!("{table}");
}

fn large_page(report: &Report, directory: &Path, verdicts: &mut Verdicts) {
    let page = directory.join("large.html");
    let (source, began) = (Source { root: directory.to_owned(), as_of: None }, Instant::now());
    html::write(report, Some(&source), &mut File::create(&page).unwrap()).unwrap();
    let (writing, size) = (began.elapsed(), megabytes(&page));

    let [threads, probes, nodes] =
        [report.threads.len(), report.probes.len(), report.stacks.nodes.len()]
            .map(|count| grouped(count as u64));
    println!("\n{threads} threads, {probes} probes and {nodes} stack nodes.");
    let mut table = Table::new(["Large run", "Figure", "Target"]);
    table.row(["Size", &format!("{size:.2} MB"), verdicts.judge(size < MOST_MB)]);
    table.row(["Writing it", &format!("{} ms", writing.as_millis()), ""]);

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/browser/timing.js");
    let views = VIEWS.iter().flat_map(|view| [view; LOADS]);
    let printed = run(command("node").arg(script).arg(&page).args(views)).stdout;
    let times: Vec<f64> = printed.lines().map(|line| line.parse().unwrap()).collect();
    for (view, times) in VIEWS.iter().zip(times.chunks(LOADS)) {
        let millis = median(times).unwrap();
        let verdict = verdicts.judge(millis < MOST_MILLIS);
        table.row([&format!("Loading #{view}"), &format!("{millis:.0} ms"), verdict]);
    }
    print!("{table}");
}

fn main() -> ExitCode {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("page");
    fs::create_dir_all(&directory).unwrap();
    let mut verdicts = Verdicts::default();
    // First, since a child's peak memory begins at its parent's.
    if harness::is_chosen("length") {
        real_runs(&directory, &mut verdicts);
    }
    hour::write_source(&directory);
    for (name, report) in [("hour", hour::report as fn() -> Report), ("crowd", crowd::report)] {
        if harness::is_chosen(name) {
            large_page(&report(), &directory, &mut verdicts);
        }
    }
    verdicts.exit_code()
}
