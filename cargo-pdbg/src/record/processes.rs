//! Makes one report of the processes of a command, without the wrappers that only waited.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use pdbg_report::figures::time;
use pdbg_report::{Note, NoteKind, Report, ranking};

use crate::failure::{Failure, Result};
use crate::gate;

/// More CPU time than a process that hardly runs takes to start, report and end.
const MAX_PROCESS_COST: Duration = Duration::from_millis(50);
/// The most programs that a note names.
const MAX_NAMED_PROGRAMS: usize = 5;

pub struct MergedProcesses {
    pub report: Report,
    /// The report of the process that ran longest.
    pub busiest: PathBuf,
    /// How many processes `report` is of.
    pub count: usize,
}

/// What decides whether a process is in the report.
struct ProcessSummary {
    file: PathBuf,
    program: String,
    running_ns: u64,
    /// It has one thread and no probe, as a shell has.
    is_plain: bool,
}

/// Merges the reports in `files`. The command has run for `elapsed`, and used `cpu_time` in all the
/// processes that have ended, whether or not they reported.
pub fn merge_processes(
    files: Vec<PathBuf>,
    elapsed: Duration,
    cpu_time: Duration,
) -> Result<Option<MergedProcesses>> {
    // The usual command has one process that counts, whose report is then read only once.
    let mut longest = None::<(PathBuf, Report)>;
    let summarize = |file: PathBuf| -> Result<ProcessSummary> {
        let report = gate::read(&file)?;
        let is_plain = report.threads.iter().map(|row| row.count).sum::<u64>() == 1
            && report.probes.is_empty();
        let (program, running_ns) = (report.program.clone(), report.time.running_ns());
        if longest.as_ref().is_none_or(|(_, other)| running_ns > other.time.running_ns()) {
            longest = Some((file.clone(), report));
        }
        Ok(ProcessSummary { file, program, running_ns, is_plain })
    };
    let mut processes = files.into_iter().map(summarize).collect::<Result<Vec<_>>>()?;
    processes.sort_by_key(|process| (!process.is_plain, process.running_ns));
    // Together, those that are left out ran for less than any finding must gain.
    let (elapsed_ns, mut left_out_ns) = (elapsed.as_nanos() as u64, 0);
    let hardly_ran = |process: &&ProcessSummary| {
        left_out_ns += process.running_ns;
        process.is_plain && (left_out_ns as f64) < ranking::min_gain_ns(elapsed_ns as f64)
    };
    let idle = processes.iter().take_while(hardly_ran).count();
    let (left_out, kept) = processes.split_at(idle.min(processes.len().saturating_sub(1)));
    let Some(busiest) = kept.iter().max_by_key(|process| process.running_ns) else {
        return Ok(None);
    };

    let files: Vec<PathBuf> = kept.iter().map(|process| process.file.clone()).collect();
    let mut report = match longest {
        Some((file, report)) if files == [&*file] => report,
        _ => gate::read_merged(&files, &|_| ()).map_err(Failure::new)?,
    };
    if kept.len() > 1 && report.wall_ns > elapsed_ns {
        fit_to_elapsed(&mut report, elapsed_ns);
    }
    let mut unseen = |message| report.notes.push(Note { kind: NoteKind::Unseen, message });
    if !left_out.is_empty() {
        let (count, names) = (left_out.len(), program_names(left_out));
        unseen(format!("{count} process(es) that hardly ran: {names}."));
    }
    let own_cost =
        MAX_PROCESS_COST * processes.len() as u32 + Duration::from_nanos(2 * left_out_ns);
    if idle == processes.len() && cpu_time > own_cost {
        unseen(format!(
            "The processes that did the work, with {} of CPU time. They were static or privileged, ended with no exit handlers, or were forked and then neither waited for a thread nor started one.",
            time(cpu_time.as_nanos() as u64)
        ));
        report.cut_short.get_or_insert("the processes that did the work gave no report".to_owned());
        report.verdict = ranking::verdict(&report);
    }
    Ok(Some(MergedProcesses { report, busiest: busiest.file.clone(), count: kept.len() }))
}

/// A merge takes processes to have followed each other. Where they overlapped, the wall time and its
/// parts shrink to the command's own, and each gain keeps its share.
fn fit_to_elapsed(report: &mut Report, elapsed_ns: u64) {
    let factor = elapsed_ns as f64 / report.wall_ns as f64;
    report.wall_ns = elapsed_ns;
    let (mut exact, mut given) = (0.0, 0);
    for term in &mut report.critical_path {
        // Rounding the running sum leaves no remainder.
        exact += term.ns as f64 * factor;
        term.ns = exact.round() as i64 - given;
        given += term.ns;
    }
    for finding in &mut report.findings {
        finding.lost_ns = (finding.lost_ns as f64 * factor) as u64;
    }
    gate::settle_account(report);
    let message = "Several processes ran at once. Waits between them count as blocked, and each gain is a share of their summed times.";
    report.notes.push(Note { kind: NoteKind::Warning, message: message.to_owned() });
}

fn program_names(processes: &[ProcessSummary]) -> String {
    let all: BTreeSet<&str> = processes.iter().map(|process| &*process.program).collect();
    let named = Vec::from_iter(all.iter().copied().take(MAX_NAMED_PROGRAMS)).join(", ");
    match all.len().saturating_sub(MAX_NAMED_PROGRAMS) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use pdbg_report::{FORMAT, Term, Thread, Time};

    use super::*;

    const MS: u64 = 1_000_000;

    /// Merges processes with these names, threads, and milliseconds of wall and running time, of a
    /// command that took a second and `cpu_ms`.
    fn merged(processes: &[(&str, u64, u64, u64)], cpu_ms: u64) -> Option<Report> {
        let directory = tempfile::tempdir().unwrap();
        let save = |(index, &(program, count, wall, running)): (usize, &(&str, u64, u64, u64))| {
            let time = Time { compute_ns: running * MS, ..Time::default() };
            let name = "main".to_owned();
            let report = Report {
                format: FORMAT,
                recorded: true,
                program: program.to_owned(),
                wall_ns: wall * MS,
                time,
                threads: vec![Thread { name, count, time, samples: 0, call_tree: Vec::new() }],
                critical_path: vec![Term { probe: program.to_owned(), ns: (wall * MS) as i64 }],
                ..Report::default()
            };
            let file = directory.path().join(index.to_string());
            std::fs::write(&file, serde_json::to_string(&report).unwrap()).unwrap();
            file
        };
        let files = processes.iter().enumerate().map(save).collect();
        let merged = merge_processes(files, Duration::from_secs(1), Duration::from_millis(cpu_ms));
        merged.ok().unwrap().map(|merged| merged.report)
    }

    fn notes(report: &Report) -> String {
        report.notes.iter().map(|note| &*note.message).collect()
    }

    #[test]
    fn wrappers_are_left_out_and_named_even_where_the_program_ran_less() {
        for running in [1, 1_500] {
            let all = [("bash", 1, 1_000, 5), ("app", 3, 900, running), ("cat", 1, 2, 1)];
            let report = merged(&all, running + 30).unwrap();
            assert_eq!((&*report.program, report.wall_ns), ("app", 900 * MS));
            assert_eq!(notes(&report), "2 process(es) that hardly ran: bash, cat.");
        }
    }

    #[test]
    fn many_short_processes_that_are_the_work_stay_in() {
        let report = merged(&[("grep", 1, 10, 10); 100], 1_000).unwrap();
        assert_eq!((report.time.running_ns(), report.cut_short), (960 * MS, None));
    }

    #[test]
    fn processes_that_overlap_have_the_commands_wall_time() {
        let report = merged(&[("a", 1, 1_000, 900), ("b", 2, 500, 400)], 1_300).unwrap();
        assert_eq!((report.wall_ns, report.time.running_ns()), (1_000 * MS, 1_300 * MS));
        let path: Vec<i64> = report.critical_path.iter().map(|term| term.ns).collect();
        assert_eq!(path, [666_666_667, 333_333_333]);
        assert!(notes(&report).contains("ran at once"));
    }

    #[test]
    fn a_wrapper_alone_does_not_pass_for_the_work_of_its_children() {
        let [idle, working] = [10, 900].map(|cpu| merged(&[("bash", 1, 1_000, 5)], cpu).unwrap());
        assert_eq!((notes(&idle), idle.cut_short), (String::new(), None));
        assert!(working.cut_short.is_some() && notes(&working).contains("900 ms of CPU time"));
        assert!(merged(&[], 900).is_none());
    }
}
