//! Makes one report of two, as if the runs had followed each other.
//!
//! Each type lists all its fields, so a new field does not compile until it has a rule here.

use std::cmp::Reverse;
use std::collections::hash_map::{Entry, HashMap};
use std::hash::Hash;
use std::mem;
use std::path::{Path, PathBuf};

use pdbg_report::{
    Efficiency, FORMAT, Finding, ObjectKind, Overhead, Report, Time, Timeline, ranking,
};

use super::saved::{MAX_TIME_NS, read};

const MERGED_MESSAGE_PREFIX: &str = "In one of the merged runs: ";

/// The sum of two reports, unless it would be too long to hold.
pub fn merge(mut report: Report, other: Report) -> Option<Report> {
    let length = |report: &Report| report.time.total_ns().max(report.wall_ns);
    (length(&report) + length(&other) <= MAX_TIME_NS).then(|| {
        report.absorb(other);
        report
    })
}

/// Reads and merges `files`, and calls `on_read` before each. It goes by halves, so that few reports
/// are held at once and no row is merged often.
///
/// # Errors
///
/// If there is no file, one is not a report, or the sum is too long to hold.
pub fn read_merged(files: &[PathBuf], on_read: &dyn Fn(&Path)) -> Result<Report, String> {
    match files {
        [] => Err("there is no report to merge.".to_owned()),
        [file] => {
            on_read(file);
            read(file).map_err(|fault| fault.to_string())
        }
        _ => {
            let (first, second) = files.split_at(files.len() / 2);
            let merged = merge(read_merged(first, on_read)?, read_merged(second, on_read)?);
            merged.ok_or("the reports' times add up to more than the limit of 36 years.".to_owned())
        }
    }
}

trait Merge {
    fn absorb(&mut self, other: Self);
}

/// Absorbs the fields before the `;`. Those after it are part of the row's key, or are merged by the
/// caller. Every field must be listed.
macro_rules! absorb {
    ($this:ident, $other:ident: $($field:ident),+; $($rest:ident),*) => {
        let Self { $($field,)+ $($rest: _),* } = $other;
        $($this.$field.absorb($field);)+
    };
}

pub mod capacity;
mod losses;
mod memory;
mod profile;
mod stacks;
mod tasks;

impl Merge for u64 {
    fn absorb(&mut self, other: Self) {
        *self = self.saturating_add(other);
    }
}

impl Merge for Time {
    fn absorb(&mut self, other: Self) {
        *self += other;
    }
}

impl<T: Merge> Merge for Option<T> {
    fn absorb(&mut self, other: Self) {
        match (self.as_mut(), other) {
            (Some(this), Some(other)) => this.absorb(other),
            (None, other) => *self = other,
            (Some(_), None) => {}
        }
    }
}

/// An exact count of only some runs would pass a budget that the whole might not.
fn absorb_exact(count: &mut Option<u64>, other: Option<u64>) {
    *count = count.zip(other).map(|(count, other)| count.saturating_add(other));
}

/// Makes one row of all that have the same key, in the order of their first appearance.
fn absorb_rows<T: Merge, K: Eq + Hash>(rows: &mut Vec<T>, more: Vec<T>, key: impl Fn(&T) -> K) {
    let mut places = HashMap::<K, usize>::new();
    for row in mem::take(rows).into_iter().chain(more) {
        match places.entry(key(&row)) {
            Entry::Occupied(place) => rows[*place.get()].absorb(row),
            Entry::Vacant(place) => {
                place.insert(rows.len());
                rows.push(row);
            }
        }
    }
}

impl Merge for Report {
    fn absorb(&mut self, other: Self) {
        self.format = FORMAT;
        self.recorded |= other.recorded;
        self.cut_short = self.cut_short.take().or(other.cut_short);
        let mut programs: Vec<&str> =
            self.program.split(", ").chain(other.program.split(", ")).collect();
        programs.sort_unstable();
        programs.dedup();
        self.program = programs.join(", ");
        self.benchmark.take_if(|own| Some(&*own) != other.benchmark.as_ref());
        self.cores = self.cores.max(other.cores);
        self.ongoing |= other.ongoing;
        self.window_start_ns = self.window_start_ns.max(other.window_start_ns);
        self.waiting.extend(other.waiting);
        self.waiting.sort_by_key(|row| (row.idle, row.joining, Reverse(row.waited_ns)));
        // One run may be the other's child.
        self.children_ns = None;
        // These were those of one run.
        self.scaling.clear();
        self.capacity_period_ns = 0;
        self.timeline = Timeline::default();
        let weight = other.wall_ns as f64 / (self.wall_ns + other.wall_ns).max(1) as f64;
        self.efficiency =
            self.efficiency.zip(other.efficiency).map(|(own, other)| blend(own, other, weight));
        absorb! {
            self, other: wall_ns, time, idle_ns, memory, call_tree, critical_path, overhead, lines,
            data, cache_lines, stacks, capacity;
            format, recorded, verdict, capacity_period_ns, cut_short, program, benchmark, cores, threads, probes, functions, kernel, objects, waits, task_waits, requests,
            waiting, window_start_ns, ongoing, children_ns,
            efficiency, transactions, conflicts, findings, scaling, timeline, notes
        }

        absorb_rows(&mut self.threads, other.threads, |thread| thread.name.clone());
        absorb_rows(&mut self.probes, other.probes, |probe| probe.name.clone());
        self.probes.sort_by_key(|probe| Reverse(probe.own.total_ns()));
        absorb_rows(&mut self.functions, other.functions, |row| {
            (row.name.clone(), row.file.clone())
        });
        self.functions.sort_by_key(|row| Reverse(row.own.total_ns()));
        absorb_rows(&mut self.kernel, other.kernel, |row| row.name.clone());
        self.kernel.sort_by_key(|row| Reverse((row.running_ns, row.blocked_ns)));
        absorb_rows(&mut self.objects, other.objects, |object| (object.name.clone(), object.kind));
        self.objects
            .sort_by_key(|object| (object.kind == ObjectKind::Join, Reverse(object.wait_ns)));
        absorb_rows(&mut self.waits, other.waits, |class| {
            let cause = class.causes.first().map(|cause| cause.probe.clone());
            (class.object.clone(), class.kind, class.waiter.clone(), class.idle, cause)
        });
        self.waits.sort_by_key(|class| (class.kind == ObjectKind::Join, Reverse(class.wait_ns)));

        absorb_rows(&mut self.task_waits, other.task_waits, |row| {
            (row.object.clone(), row.waiter.clone(), row.file.clone(), row.line)
        });
        self.task_waits.sort_by_key(|row| Reverse(row.wait_ns));
        absorb_rows(&mut self.requests, other.requests, |row| row.name.clone());
        self.requests.sort_by_key(|row| {
            Reverse(row.percentiles.map(|of| row.count.saturating_mul(of.p90_ns)))
        });

        absorb_rows(&mut self.transactions, other.transactions, |row| row.name.clone());
        self.transactions.sort_by_key(|row| Reverse(row.lost_ns));
        absorb_rows(&mut self.conflicts, other.conflicts, |row| {
            (row.aborted.clone(), row.by.clone(), row.resource.clone(), row.key)
        });
        self.conflicts.sort_by_key(ranking::conflict_order);

        absorb_rows(&mut self.findings, other.findings, |found| {
            let texts = [&found.probe, &found.file, &found.subject].map(String::clone);
            // Which line of a function is the costliest may vary from run to run.
            (found.kind.name(), texts, found.function.clone().ok_or(found.line))
        });
        let wall = self.wall_ns as f64;
        let merit = |it: &Finding| ranking::merit(it.kind, it.lost_ns as f64, wall, it.p99_ns);
        self.findings.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
        for finding in &mut self.findings {
            let remedied = self.wall_ns.saturating_sub(finding.lost_ns).max(1);
            if let Some(before) = finding.speedup {
                let after = self.wall_ns as f64 / remedied as f64;
                // The range keeps its width around the speed-up, and narrows as that nears one.
                let power = if after < before { after.ln() / before.ln() } else { 1.0 };
                finding.speedup = Some(after);
                finding.speedup_range = finding
                    .speedup_range
                    .map(|ends| ends.map(|end| after * (end / before).powf(power)))
                    .map(|[low, high]| ranking::limited_range(low, high));
            }
            if !finding.message.starts_with(MERGED_MESSAGE_PREFIX) {
                finding.message.insert_str(0, MERGED_MESSAGE_PREFIX);
            }
        }

        capacity::settle_account(self);
        // Many runs would otherwise repeat a note, each with its own figure.
        let wording = |message: &str| message.replace(|c: char| c.is_ascii_digit(), "");
        let mut seen = std::collections::HashSet::new();
        self.notes.extend(other.notes);
        self.notes.retain(|note| seen.insert(wording(&note.message)));
    }
}

/// The mean, in which `other` has this `weight`.
fn blend(own: Efficiency, other: Efficiency, weight: f64) -> Efficiency {
    let mean = |own: f64, other: f64| own + (other - own) * weight;
    Efficiency {
        load_balance: mean(own.load_balance, other.load_balance),
        serialisation: mean(own.serialisation, other.serialisation),
        parallel: mean(own.parallel, other.parallel),
    }
}

impl Merge for Overhead {
    fn absorb(&mut self, other: Self) {
        absorb!(self, other: estimated_ns, collector_ns, lost_events, lost_samples;);
    }
}
