//! Estimates what recording cost the program.

use pdbg_report::{CoreUse, Overhead};

use crate::model::account::TimeAccount;
use crate::profile::Profile;

/// A wait is timed by the waiter and by whoever ends it, both with cold caches. So it costs as much as
/// this many timed calls.
const TIMINGS_PER_WAIT: f64 = 3.0;

/// It needs the other tables, and the account.
pub fn overhead(profile: &Profile<'_>) -> Overhead {
    let (run, mut all) = (profile.run, TimeAccount::default());
    profile.accounts.values().for_each(|account| all += account);
    let (costs, catalog) = (run.costs, profile.catalog());
    let is_resumed = |node| catalog.node(node).resumed && catalog.node(node).is_poll();
    let polls = profile.accounts.iter().filter(|row| is_resumed(row.0)).map(|row| row.1.entries);
    // An allocation is counted at both ends, and a suspension is timed.
    let counts = costs.counts as f64 + 2.0 * all.totals.allocations as f64;
    let timings =
        (costs.timings + polls.sum::<u64>()) as f64 + TIMINGS_PER_WAIT * all.totals.waits as f64;
    let by_units = counts * costs.per_count + timings * costs.per_timing;
    // Samples also show what cold caches add, and unit costs what inlining hides from samples.
    let pieces = profile.capacity.running.iter();
    let sampled: f64 = pieces.map(|piece| piece.part(CoreUse::Pdbg)).sum();
    // The collector takes nothing from the program while a core is free.
    let spare = f64::from(run.supply.cores()) - all.running / profile.wall().max(1.0);
    let collector = costs.collector.as_f64() * (1.0 - spare).clamp(0.0, 1.0);
    Overhead {
        estimated_ns: (sampled.max(by_units + costs.system_calls.as_f64()) + collector) as u64,
        collector_ns: costs.collector.0,
        lost_events: run.lost_events,
        lost_samples: Some(run.lost_samples),
    }
}
