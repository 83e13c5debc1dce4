//! Sums a report's figures over the objects that have one name.

use super::by_name::RowsByName;
use crate::{Object, ObjectKind, Report};

/// The sums over the objects that have one name, which may be of several kinds.
#[derive(Default)]
pub(super) struct ObjectTotals {
    pub(super) operations: f64,
    /// `None` unless one of them is a lock.
    pub(super) acquisitions: Option<f64>,
    pub(super) waits: f64,
    pub(super) wait_ns: f64,
    /// The waiting that was not idle.
    pub(super) lost_ns: u64,
    /// The largest of theirs.
    pub(super) hold_p99_ns: Option<u64>,
}

/// A report's objects, and the waits at them.
pub(super) struct Objects<'a> {
    report: &'a Report,
    pub(super) rows: RowsByName<'a>,
    waits: RowsByName<'a>,
    lost_share_of_joins: f64,
}

impl<'a> Objects<'a> {
    pub(super) fn new(report: &'a Report) -> Self {
        let rows = RowsByName::new(report.objects.iter().map(|row| &*row.name).collect());
        let waits = RowsByName::new(report.waits.iter().map(|class| &*class.object).collect());
        let objects = Self { report, rows, waits, lost_share_of_joins: 0.0 };
        Self { lost_share_of_joins: objects.find_lost_share_of_joins(), ..objects }
    }

    pub(super) fn totals(&self, name: &str) -> ObjectTotals {
        let mut all = ObjectTotals::default();
        for &index in self.rows.alike(name) {
            let row = &self.report.objects[index];
            if row.name != name {
                continue;
            }
            all.operations += row.operations as f64;
            if row.kind.is_lock() {
                *all.acquisitions.get_or_insert(0.0) += row.operations as f64;
            }
            all.waits += row.waits as f64;
            all.wait_ns += row.wait_ns as f64;
            let mut lost_ns = self.non_idle_wait_ns(row);
            if row.kind == ObjectKind::Join {
                lost_ns = (lost_ns as f64 * self.lost_share_of_joins) as u64;
            }
            all.lost_ns = (all.lost_ns + lost_ns).min(self.report.lost_sync_ns());
            all.hold_p99_ns = all.hold_p99_ns.max(row.holds.map(|holds| holds.p99_ns));
        }
        all
    }

    fn non_idle_wait_ns(&self, object: &Object) -> u64 {
        let mut wait_ns = object.wait_ns;
        for &index in self.waits.alike(&object.name) {
            let class = &self.report.waits[index];
            if class.idle && class.kind == object.kind && class.object == object.name {
                wait_ns = wait_ns.saturating_sub(class.wait_ns);
            }
        }
        wait_ns
    }

    /// Idle time outside the idle wait classes is that of threads that only start and join others. The
    /// report does not keep it by object, so every join is excused the same share.
    fn find_lost_share_of_joins(&self) -> f64 {
        let (mut excused_ns, mut joins_ns) = (self.report.idle_ns, 0_u64);
        for class in &self.report.waits {
            excused_ns = excused_ns.saturating_sub(if class.idle { class.wait_ns } else { 0 });
        }
        for row in &self.report.objects {
            if row.kind == ObjectKind::Join {
                joins_ns = joins_ns.saturating_add(self.non_idle_wait_ns(row));
            }
        }
        joins_ns.saturating_sub(excused_ns) as f64 / joins_ns.max(1) as f64
    }
}
