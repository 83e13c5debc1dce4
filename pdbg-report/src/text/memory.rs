//! The tables of memory stalls: by probe, by line, by data and by cache line.

use super::layout::{PLAIN, Page};
use super::tables::row;
use crate::figures::{count, share, time};
use crate::{
    Access, Data, DataThread, ENOUGH_SAMPLES, Interval, Location, Probe, Report, Sharing,
    SourceLine, no_probe,
};

const LINES: usize = 12;
const DATA: usize = 12;
const CACHE_LINES: usize = 6;
const WITHIN: usize = 4;
const THREADS: usize = 16;

pub(super) const TOO_FEW: &str = "not enough samples";

pub(super) fn write(report: &Report, page: &mut Page) {
    let probe = |probe: &Probe| {
        let (own, samples) = (&probe.own, probe.self_samples);
        let figures =
            stalls(own.memory_ns?, own.running_ns(), probe.self_memory_interval?, samples);
        (samples > 0).then(|| row(0, &probe.name, figures))
    };
    let headings = |first| [first, "samples", "stalled", "of running time"];
    page.table(&headings("Memory stalls by probe, self"), report.probes.iter().filter_map(probe));
    if report.memory.samples >= ENOUGH_SAMPLES && report.memory.page_fault_ns > 0 {
        let faults = format!("about {} of the stalls.", time(report.memory.page_fault_ns));
        page.paragraph(PLAIN, "Page faults: ", &faults);
    }
    let line = |line: &SourceLine| {
        let figures = stalls(line.memory_ns, line.running_ns, line.memory_interval, line.samples);
        row(0, code(&line.location), figures)
    };
    let lines = report.lines.iter().filter(|line| line.memory_ns > 0).take(LINES);
    page.table(&headings("Memory stalls by line"), lines.map(line));
    data(report, true, DATA, page);
    cache_lines(report, page);
    allocations(&report.probes, page);
}

fn stalls(
    stalled: u64,
    running: u64,
    Interval { low, high }: Interval,
    samples: u64,
) -> [String; 3] {
    if samples < ENOUGH_SAMPLES {
        return [count(samples), String::new(), TOO_FEW.to_owned()];
    }
    let part = format!("{} ({:.0}-{:.0}%)", share(stalled, running), 100.0 * low, 100.0 * high);
    [count(samples), time(stalled), part]
}

fn code(location: &Location) -> String {
    let probe = Some(location.probe.as_str()).filter(|&probe| probe != no_probe::UNPROBED);
    match probe.or(Some(location.function.as_str())).filter(|name| !name.is_empty()) {
        Some(name) if name != location.place() => format!("{name} ({})", location.place()),
        _ => location.place(),
    }
}

/// The data with enough samples to speak of, and `in_detail`, with its code and threads.
pub(super) fn data(report: &Report, in_detail: bool, most: usize, page: &mut Page) {
    let all = report.time.memory_ns.unwrap_or(0);
    let is_shown = |data: &&Data| {
        let is_notable = data.memory_ns > report.time.running_ns() / 20;
        in_detail || (is_notable && data.samples >= ENOUGH_SAMPLES)
    };
    let mut rows = Vec::new();
    for data in report.data.iter().filter(is_shown).take(most) {
        if data.samples < ENOUGH_SAMPLES {
            rows.push(row(0, &data.name, [String::new(), String::new(), TOO_FEW.to_owned()]));
            continue;
        }
        let figures = |stalled| [time(stalled), share(stalled, all)];
        rows.push(row(
            0,
            &data.name,
            figures(data.memory_ns).into_iter().chain([data.pattern.name().to_owned()]),
        ));
        if in_detail {
            let by_code = data.code.iter().filter(|by| by.memory_ns > 0).take(WITHIN);
            rows.extend(
                by_code
                    .map(|by| row(2, format!("in {}", code(&by.location)), figures(by.memory_ns))),
            );
            let threads = data.threads.iter().filter(|by| !by.ranges.is_empty()).take(THREADS);
            rows.extend(threads.map(|by| row(2, part_of(by), figures(by.memory_ns))));
        }
    }
    page.table(&["Data", "stalled", "of stalls", "pattern"], rows);
}

fn part_of(thread: &DataThread) -> String {
    let range = |range: &crate::IndexRange| match range.last - range.first {
        0 => format!("[{}]", range.first),
        _ => format!("[{}..={}]", range.first, range.last),
    };
    let ranges: Vec<_> = thread.ranges.iter().take(2).map(range).collect();
    let more = match thread.ranges.len() - ranges.len() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let verb = if thread.writes { "writes" } else { "reads" };
    format!("{} {verb} {}{more}", thread.thread, ranges.join(" "))
}

fn cache_lines(report: &Report, page: &mut Page) {
    let deed = |access: &Access| {
        let (verb, last) = (
            if access.writes { "writes" } else { "reads" },
            access.offset + access.size.max(1) - 1,
        );
        format!(
            "{} {verb} bytes {}-{last} at {}",
            access.thread,
            access.offset,
            access.location.place()
        )
    };
    let mut rows = Vec::new();
    for line in report.cache_lines.iter().take(CACHE_LINES) {
        let sharing = if line.sharing == Sharing::TrueSharing { "true" } else { "false" };
        let data = line.stalls.first().map_or("", |stall| &stall.stalled.data);
        let figures = [time(line.memory_ns), sharing.to_owned(), line.pattern.name().to_owned()];
        rows.push(row(0, format!("{:#x} in {data}", line.address), figures));
        for stall in line.stalls.iter().take(WITHIN) {
            rows.push(row(2, deed(&stall.stalled), [time(stall.memory_ns)]));
            rows.push(row(4, format!("as {}", deed(&stall.by)), []));
        }
    }
    page.table(&["Contended cache line", "stalled", "sharing", "pattern"], rows);
}

fn allocations(probes: &[Probe], page: &mut Page) {
    let mut probes: Vec<_> = probes.iter().filter(|probe| probe.allocations > Some(0)).collect();
    probes.sort_by_key(|probe| std::cmp::Reverse(probe.self_allocations));
    let row = |probe: &Probe| {
        let figures = [probe.self_allocations, probe.allocations, probe.allocated_bytes];
        row(0, &probe.name, figures.map(|figure| count(figure.unwrap_or(0))))
    };
    page.table(&["Allocations", "self", "total", "total bytes"], probes.into_iter().map(row));
}
