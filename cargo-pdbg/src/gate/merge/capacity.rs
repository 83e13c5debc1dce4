//! Merges two runs' accounts of the cores, and fits an account to its report's length.

use std::cmp::Reverse;

use pdbg_report::{Capacity, CapacityCause, CoreUse, Report, no_probe, ranking};

use super::{Merge, absorb_rows};

impl Merge for Capacity {
    fn absorb(&mut self, other: Self) {
        absorb!(self, other: ns, lost_ns; usage, causes, periods);
        absorb_rows(&mut self.causes, other.causes, |cause| cause.probe.clone());
        self.causes.sort_by_key(|cause| Reverse(cause.ns));
    }
}

impl Merge for CapacityCause {
    fn absorb(&mut self, other: Self) {
        absorb!(self, other: ns; probe, file, line);
    }
}

/// The sum of two accounts. That of only some runs would not add up.
impl Merge for Vec<Capacity> {
    fn absorb(&mut self, other: Self) {
        if self.is_empty() || other.is_empty() {
            return self.clear();
        }
        absorb_rows(self, other, |row| row.usage);
        self.iter_mut().for_each(|row| row.periods.clear());
    }
}

/// A row that has only one cause.
pub fn capacity_row(usage: CoreUse, ns: u64, lost_ns: u64, cause: &str) -> Capacity {
    let cause = CapacityCause { probe: cause.to_owned(), ns, file: String::new(), line: 0 };
    Capacity { usage, ns, lost_ns, causes: vec![cause], periods: Vec::new() }
}

/// Makes the account add up to the report's cores times its wall time, and gives the verdict anew.
/// Where processes overlapped, one ran on the cores that were idle for another.
pub fn settle_account(report: &mut Report) {
    let whole = report.wall_ns.saturating_mul(report.cores.into());
    let sum = |rows: &[Capacity]| rows.iter().fold(0, |sum: u64, row| sum.saturating_add(row.ns));
    let spare = whole.saturating_sub(sum(&report.capacity));
    if spare > 0 && !report.capacity.is_empty() {
        report.capacity.absorb(vec![capacity_row(CoreUse::Unused, spare, 0, no_probe::NO_THREADS)]);
    }
    let shrinking: [fn(CoreUse) -> bool; 2] = [CoreUse::is_idle, |_| true];
    for shrinks in shrinking {
        let excess = sum(&report.capacity).saturating_sub(whole);
        let rows = || report.capacity.iter().filter(|row| shrinks(row.usage));
        let factor =
            (1.0 - excess as f64 / rows().map(|row| row.ns as f64).sum::<f64>().max(1.0)).max(0.0);
        for row in report.capacity.iter_mut().filter(|row| excess > 0 && shrinks(row.usage)) {
            let times = row.causes.iter_mut().map(|cause| &mut cause.ns);
            for time in times.chain([&mut row.ns, &mut row.lost_ns]) {
                *time = (*time as f64 * factor) as u64;
            }
        }
    }
    report.verdict = ranking::verdict(report);
}
