//! Unnecessary synchronisation: barriers with no work between them.

use super::*;
use crate::judge::evidence::gaps::empty_rounds;
use crate::judge::evidence::savings::wall_slack;

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    profile.sync_objects.iter().filter_map(|barrier| candidate(profile, barrier)).collect_vec()
}

fn candidate<'a>(profile: &Profile<'_>, barrier: &'a SyncObject) -> Option<Candidate<'a>> {
    let empty = empty_rounds(&barrier.all.stats);
    let lost = Some(empty.cost.as_f64()).filter(|&lost| lost >= min_gain(profile))?;
    let node = barrier.top_node(&|used| empty_rounds(&used.stats).cost.as_f64())?;
    // A round that is needed comes after each one that is not, or else the loop has no work at all.
    let barriers = profile.tables.objects.iter().filter(|object| object.kind == barrier.info.kind);
    let rounds = barriers.map(|barrier| barrier.operations - barrier.waits).sum::<u64>();
    let is_spare = empty.count as f64 <= DOMINANT_SHARE * rounds as f64;
    let gain = Gain::of_wall(lost.min(wall_slack(profile)));
    let gain = if is_spare { gain } else { gain.estimated() };
    let mut loss = loss_in_use(profile, barrier, FindingKind::UnnecessarySync, node, gain);
    if let Some((file, line)) = empty_rounds(&barrier.nodes.get(&node)?.stats).line {
        loss.line = SourcePosition::new(file, line);
    }
    Some(Candidate::new(loss, move |words| describe(words, barrier, node, is_spare)))
}

fn describe(
    words: &Phrases<'_>,
    barrier: &SyncObject,
    node: NodeId,
    is_spare: bool,
) -> Description {
    let empty = empty_rounds(&barrier.all.stats);
    let message = format!(
        "In {} rounds of {}, no thread had done more than a moment's work since its last barrier. Those rounds took {}, most of it in {}.",
        figures::count(empty.count),
        words.object(&barrier.info),
        figures::time(empty.cost.0),
        words.code_at(node),
    );
    let remedy = if is_spare {
        Remedy::new(
            "remove this wait",
            "the same threads met at the one before, and none reads or writes shared data \
             between the two, as a leader does that swaps buffers",
        )
    } else {
        Remedy::new(
            "give each thread more to do between two waits, or do this on one thread",
            "each step still sees all that the steps before it wrote",
        )
    };
    Description { message, remedy }
}

#[cfg(test)]
mod tests {
    use pdbg_core::record::GapKind::BarrierArrival;
    use pdbg_core::record::ObjectKind::Barrier;

    use pdbg_report::FindingKind::UnnecessarySync;
    use pdbg_traces::scenes::{found, only};
    use pdbg_traces::trace::{MS, Trace};

    /// Two threads work for 75 ms, and spend 25 ms on 1,000 rounds of which some are `empty`.
    fn rounds(empty: u64) -> Trace {
        let mut trace = Trace::new(2);
        let barrier = trace.object(Barrier, "step");
        for thread in 0..2 {
            trace.on(thread).runs("relax", 75 * MS).within("solve", |solve| {
                solve.waits_untraced(barrier, 25 * MS).uses(barrier, 499, &[], &[]);
                solve.has_gaps(barrier, BarrierArrival, empty / 2, 100, empty * 20_000);
            });
        }
        trace
    }

    #[test]
    fn the_gain_is_the_length_of_the_empty_rounds() {
        assert_eq!(found(&rounds(500)), only(UnnecessarySync, "solve", 1.25));
        assert_eq!(rounds(500).report().findings[0].line, Trace::LINE_OF_USE);
        assert_eq!(found(&rounds(100)), []);
    }

    #[test]
    fn a_moment_between_two_waits_may_hold_a_swap_so_the_edit_has_a_condition() {
        let remedy = rounds(500).report().findings.remove(0).remedy;
        assert!(
            remedy.starts_with("remove this wait, but only if") && remedy.contains("swaps buffers")
        );
    }

    #[test]
    fn a_barrier_whose_rounds_are_all_empty_cannot_just_go() {
        let finding = rounds(1_000).report().findings.remove(0);
        assert_eq!((finding.lost_ns, finding.speedup), (25 * MS, Some(100.0 / 75.0)));
        assert!(finding.remedy.starts_with("give each thread more"));
    }
}
