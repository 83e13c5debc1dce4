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
        absorb!(self, other: ns, lost_ns; probe, file, line);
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
    let cause =
        CapacityCause { probe: cause.to_owned(), ns, lost_ns, file: String::new(), line: 0 };
    Capacity { usage, ns, lost_ns, causes: vec![cause], periods: Vec::new() }
}

/// Makes the account add up to the report's cores times its wall time, and gives the verdict anew.
/// Where processes overlapped, one ran on the cores that were idle for another: first those that it had
/// no use for, and only then those that it lost.
pub fn settle_account(report: &mut Report) {
    let whole = report.cores_ns();
    let sum = |rows: &[Capacity]| rows.iter().fold(0, |sum: u64, row| sum.saturating_add(row.ns));
    let spare = whole.saturating_sub(sum(&report.capacity));
    if spare > 0 && !report.capacity.is_empty() {
        report.capacity.absorb(vec![capacity_row(CoreUse::Unused, spare, 0, no_probe::NO_THREADS)]);
    }
    // Each step has the uses that shrink, and whether that is their lost part.
    type Step = (fn(CoreUse) -> bool, bool);
    let steps: [Step; 4] =
        [(CoreUse::is_idle, false), (CoreUse::is_idle, true), (|_| true, false), (|_| true, true)];
    for (shrinks, is_lost) in steps {
        let excess = sum(&report.capacity).saturating_sub(whole);
        let part = |ns: u64, lost_ns: u64| {
            if is_lost { lost_ns.min(ns) } else { ns.saturating_sub(lost_ns) }
        };
        let rows = report.capacity.iter().filter(|row| shrinks(row.usage));
        let all: f64 = rows.map(|row| part(row.ns, row.lost_ns) as f64).sum();
        let share = (excess as f64 / all.max(1.0)).min(1.0);
        for row in report.capacity.iter_mut().filter(|row| shrinks(row.usage)) {
            let causes = row.causes.iter_mut().map(|cause| (&mut cause.ns, &mut cause.lost_ns));
            for (ns, lost_ns) in causes.chain([(&mut row.ns, &mut row.lost_ns)]) {
                let cut =
                    ((part(*ns, *lost_ns) as f64 * share).ceil() as u64).min(part(*ns, *lost_ns));
                *ns -= cut;
                *lost_ns -= if is_lost { cut } else { 0 };
            }
        }
    }
    report.verdict = ranking::verdict(report);
}

#[cfg(test)]
mod tests {
    use pdbg_report::Verdict;

    use super::*;

    #[test]
    fn a_parent_that_only_waits_does_not_dilute_its_childs_loss() {
        const SECOND: u64 = 1_000_000_000;
        let waited = 2 * SECOND / 5;
        let capacity = vec![
            capacity_row(CoreUse::Working, 2 * SECOND - waited, 0, "solve"),
            capacity_row(CoreUse::Waiting, waited, waited, "solve"),
            capacity_row(CoreUse::Io, 2 * SECOND, 0, "wait_for_child"),
        ];
        let mut report = Report { wall_ns: SECOND, cores: 2, capacity, ..Report::default() };
        settle_account(&mut report);
        assert_eq!((report.lost_capacity_ns(), report.capacity_ns(CoreUse::Io)), (waited, 0));
        assert_eq!(report.verdict, Some(Verdict::Unexplained));
    }
}
