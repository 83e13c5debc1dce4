//! Makes one report of two, as if the runs had followed each other.
//!
//! Each type is taken apart field by field, so a new field does not compile until it is merged.

use std::cmp::Reverse;
use std::collections::hash_map::{Entry, HashMap};
use std::hash::Hash;
use std::mem;

use super::saved::LONGEST_NS;
use crate::{Conflict, Efficiency, FORMAT, ObjectKind, Overhead, Report, Time, Timeline};

const FROM_ONE: &str = "In one of the merged runs: ";

/// The sum of two reports, unless it would be too long to hold.
pub fn merge(mut report: Report, other: Report) -> Option<Report> {
    let length = |report: &Report| report.time.total_ns().max(report.wall_ns);
    (length(&report) + length(&other) <= LONGEST_NS).then(|| {
        report.absorb(other);
        report
    })
}

trait Merge {
    fn absorb(&mut self, other: Self);
}

/// Absorbs each local variable into the field of its name.
macro_rules! absorb {
    ($this:ident: $($field:ident),+) => {$($this.$field.absorb($field);)+};
}

mod losses;
mod memory;
mod profile;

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
        let Self {
            format: _,
            recorded,
            cut_short,
            program,
            benchmark,
            wall_ns,
            cores,
            time,
            idle_ns,
            memory,
            threads,
            probes,
            call_tree,
            objects,
            waits,
            lines,
            data,
            cache_lines,
            critical_path,
            efficiency,
            transactions,
            conflicts,
            findings,
            scaling: _,
            timeline: _,
            notes,
            overhead,
        } = other;
        self.format = FORMAT;
        self.recorded |= recorded;
        self.cut_short = self.cut_short.take().or(cut_short);
        let mut programs: Vec<&str> = self.program.split(", ").chain(program.split(", ")).collect();
        programs.sort_unstable();
        programs.dedup();
        self.program = programs.join(", ");
        self.benchmark.take_if(|own| Some(&*own) != benchmark.as_ref());
        self.cores = self.cores.max(cores);
        // These were those of one run.
        self.scaling.clear();
        self.timeline = Timeline::default();
        let weight = wall_ns as f64 / (self.wall_ns + wall_ns).max(1) as f64;
        self.efficiency =
            self.efficiency.zip(efficiency).map(|(own, other)| blend(own, other, weight));
        absorb!(self: wall_ns, time, idle_ns, memory, call_tree, critical_path, overhead);
        absorb!(self: lines, data, cache_lines);

        absorb_rows(&mut self.threads, threads, |thread| thread.name.clone());
        absorb_rows(&mut self.probes, probes, |probe| probe.name.clone());
        self.probes.sort_by_key(|probe| Reverse(probe.own.total_ns()));
        absorb_rows(&mut self.objects, objects, |object| (object.name.clone(), object.kind));
        self.objects
            .sort_by_key(|object| (object.kind == ObjectKind::Join, Reverse(object.wait_ns)));
        absorb_rows(&mut self.waits, waits, |class| {
            let cause = class.causes.first().map(|cause| cause.probe.clone());
            (class.object.clone(), class.kind, class.waiter.clone(), class.idle, cause)
        });
        self.waits.sort_by_key(|class| (class.kind == ObjectKind::Join, Reverse(class.wait_ns)));

        absorb_rows(&mut self.transactions, transactions, |row| row.name.clone());
        self.transactions.sort_by_key(|row| Reverse(row.lost_ns));
        absorb_rows(&mut self.conflicts, conflicts, |row| {
            (row.aborted.clone(), row.by.clone(), row.resource.clone(), row.key)
        });
        self.conflicts.sort_by_key(Conflict::rank);

        absorb_rows(&mut self.findings, findings, |found| {
            let texts = [&found.probe, &found.file, &found.subject].map(String::clone);
            (found.kind.name(), texts, found.line)
        });
        self.findings.sort_by_key(|finding| Reverse(finding.lost_ns));
        for finding in &mut self.findings {
            let remedied = self.wall_ns.saturating_sub(finding.lost_ns).max(1);
            finding.speedup = finding.speedup.map(|_| self.wall_ns as f64 / remedied as f64);
            if !finding.message.starts_with(FROM_ONE) {
                finding.message.insert_str(0, FROM_ONE);
            }
        }

        // Many runs would otherwise repeat a note, each with its own figure.
        let wording = |message: &str| message.replace(|c: char| c.is_ascii_digit(), "");
        let mut seen = std::collections::HashSet::new();
        self.notes.extend(notes);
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
    fn absorb(&mut self, Self { estimated_ns, collector_ns, lost_events }: Self) {
        absorb!(self: estimated_ns, collector_ns, lost_events);
    }
}
