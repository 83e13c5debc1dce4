//! A conflict of transactions: work is thrown away because others wrote what it had touched.

use pdbg_report::{Conflict, Touch};

use super::*;

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let explained =
        profile.tables.conflicts.iter().filter(|conflict| conflict.is_explained()).collect_vec();
    let mut groups = grouped(&explained, |row| (&row.resource, "", None), lost_ns);
    // One transaction that loses a little on each of many resources is still one cause.
    if !groups.iter().any(|group| gain(profile, group).wall >= min_gain(profile)) {
        groups = vec![explained];
    }
    groups.into_iter().filter_map(|group| candidate(profile, group)).collect_vec()
}

#[inline(never)]
fn aborts(conflicts: &[&Conflict]) -> u64 {
    conflicts.iter().map(|conflict| conflict.aborts).sum()
}

#[inline(never)]
fn lost_ns(conflicts: &[&Conflict]) -> u64 {
    conflicts.iter().map(|conflict| conflict.lost_ns).sum()
}

/// The conflicts in groups that each have one value of `by`, those of the largest `size` first.
fn grouped<'a>(
    conflicts: &[&'a Conflict],
    by: fn(&'a Conflict) -> (&'a str, &'a str, Option<u64>),
    size: fn(&[&Conflict]) -> u64,
) -> Vec<Vec<&'a Conflict>> {
    let mut groups = Map::<_, Vec<_>>::default();
    conflicts.iter().for_each(|&conflict| groups.get_or_default(by(conflict)).push(conflict));
    let groups = groups.into_vec().into_iter().map(|group| group.1).collect_vec();
    costliest(groups, usize::MAX, |group| size(group) as f64)
}

fn gain(profile: &Profile<'_>, conflicts: &[&Conflict]) -> Gain {
    let (lost, running) = (lost_ns(conflicts) as f64, profile.running());
    // A transaction's life includes the time in which its thread had no core.
    let runnable = running + profile.tables.time.preempted_ns as f64;
    Gain {
        running: (lost * running / runnable.max(1.0)).min(running),
        ..Gain::of_wall(lost * profile.wall_per_aborted)
    }
}

/// The conflicts on each of the few keys that most of the aborts were on, if there are such.
fn hot_keys<'a>(conflicts: &[&'a Conflict]) -> Vec<Vec<&'a Conflict>> {
    let mut keys = grouped(conflicts, |row| (&row.resource, "", row.key), aborts);
    keys.retain(|key| key[0].key.is_some());
    // A key is not hot for being one of several equals, unless all of those are named.
    let unnamed = keys.get(MAX_HOT_KEYS).map_or(0, |key| HOT_KEY_RATIO * aborts(key));
    let least = keys.first().map_or(0, |key| aborts(key) / MAX_HOT_KEYS as u64).max(unnamed);
    keys.retain(|key| aborts(key) > least);
    if is_most(aborts(&keys.concat()) as f64, aborts(conflicts) as f64) { keys } else { Vec::new() }
}

fn line(access: &Touch) -> SourcePosition {
    SourcePosition::new(&access.file, access.line)
}

fn candidate<'a>(profile: &Profile<'_>, conflicts: Vec<&'a Conflict>) -> Option<Candidate<'a>> {
    let keys = hot_keys(&conflicts);
    let among = if keys.is_empty() { conflicts.clone() } else { keys.concat() };
    // The conflicts between the two transactions that lost most to each other.
    let pair = grouped(&among, |row| (&row.aborted, &row.by, None), lost_ns).into_iter().next()?;
    let top = *pair.iter().max_by_key(|row| row.lost_ns)?;
    let by_at = top.by_at.as_ref()?;
    let loss = Loss {
        kind: FindingKind::TransactionConflict,
        probe: by_at.probe.clone(),
        line: line(by_at),
        subject: top.resource.clone(),
        gain: gain(profile, &conflicts),
        confidence: Confidence::Measured,
        mechanism: None,
    };
    Some(Candidate::new(loss, move |_| describe(&conflicts, &keys, &pair, top, by_at)))
}

fn describe(
    conflicts: &[&Conflict],
    keys: &[Vec<&Conflict>],
    pair: &[&Conflict],
    top: &Conflict,
    by_at: &Touch,
) -> Description {
    let Conflict { aborted, by, aborted_at, resource, .. } = top;
    let names = keys.iter().filter_map(|key| Some(key[0].key?.to_string())).collect_vec();
    let part = figures::share(aborts(&keys.concat()), aborts(conflicts));
    let is_one_resource = conflicts.iter().all(|row| row.resource == *resource);
    let (whereabouts, remedy) = match &names[..] {
        [key] => (
            format!("{part} of them were on the key {key} of `{resource}`."),
            Remedy::new(
                "split that key, for instance into one for each thread, or write it in a short \
                 transaction of its own",
                "no transaction decides anything by its value, and it need not commit together \
                 with the other writes",
            ),
        ),
        [most @ .., last] if is_one_resource => (
            format!(
                "{part} of them were on the keys {} and {last} of `{resource}`.",
                most.join(", ")
            ),
            Remedy::new(
                "split those keys, or do the slow work before the transaction reads them",
                "no transaction needs the whole of a key's value, and that work uses nothing \
                 that it reads",
            ),
        ),
        _ => (
            format!(
                "They were spread over the keys of `{resource}`{}.",
                if is_one_resource { "" } else { " and other resources" }
            ),
            Remedy::new(
                "do the slow work before the transaction begins, or have each touch fewer keys",
                "that work uses nothing that the transaction reads, and the keys that are left \
                 out may change meanwhile",
            ),
        ),
    };
    let winner = if by == aborted { format!("another `{by}`") } else { format!("`{by}`") };
    let message = format!(
        "{} aborts threw away {}. {whereabouts} For {} of that time, {winner} committed a write{} to what `{aborted}` had touched{}.",
        figures::count(aborts(conflicts)),
        figures::time(lost_ns(conflicts)),
        figures::share(lost_ns(pair), lost_ns(conflicts)),
        line(by_at),
        line(aborted_at),
    );
    Description { message, remedy }
}

#[cfg(test)]
mod tests {
    use crate::tests::transactions::{aborts, lost_on};
    use pdbg_report::FindingKind::TransactionConflict;
    use pdbg_traces::trace::{MS, Trace};

    /// Two threads that run for a second, and each lose a millisecond on each of these keys.
    fn losing_on(keys: impl Iterator<Item = (&'static str, u64)> + Clone) -> Trace {
        let mut trace = Trace::new(2);
        for thread in 0..2 {
            let mut thread = trace.on(thread);
            thread.runs("work", 1_000 * MS);
            keys.clone().for_each(|(resource, key)| _ = thread.tallies(&lost_on(resource, key, 1)));
        }
        trace
    }

    #[test]
    fn a_hot_key_is_named_with_the_lines_of_both_parties() {
        let keys = (0..250).map(|n| ("stock", if n < 200 { 7 } else { n }));
        let [found] = &losing_on(keys).report().findings[..] else { panic!() };
        assert_eq!(
            (found.kind, found.line, found.subject.as_str()),
            (TransactionConflict, 21, "stock")
        );
        assert_eq!((found.lost_ns, found.speedup), (250 * MS, Some(4.0 / 3.0)));
        assert_eq!(
            found.message,
            "500 aborts threw away 500 ms. 80% of them were on the key 7 of `stock`. For 80% of that \
             time, `restock` committed a write (src/t.rs:21) to what `order` had touched (src/t.rs:11)."
        );
    }

    #[test]
    fn no_key_is_called_hot_among_its_equals() {
        let message = |keys: u64| {
            losing_on((0..240_u64).map(|n| ("stock", n % keys))).report().findings.remove(0).message
        };
        assert!(message(3).contains("100% of them were on the keys 0, 1 and 2 of `stock`"));
        assert!(message(6).contains("spread over the keys of `stock`."));
    }

    #[test]
    fn small_losses_on_many_resources_add_up() {
        let report = losing_on((0..120).map(|n| (["a", "b", "c"][n % 3], 1))).report();
        assert_eq!(
            report.findings.iter().map(|found| found.lost_ns).collect::<Vec<_>>(),
            [120 * MS]
        );
    }

    #[test]
    fn one_loser_gains_all_that_it_lost() {
        let mut trace = Trace::new(2);
        trace.on(0).runs("work", 1_000 * MS).tallies(&lost_on("stock", 7, 400));
        trace.on(1).sleeps("rest", 1_000 * MS);
        assert_eq!(trace.report().findings[0].lost_ns, 400 * MS);
    }

    #[test]
    fn rare_conflicts_and_aborts_with_no_winner_are_no_finding() {
        let mut trace = losing_on((0..20).map(|_| ("stock", 7)));
        trace.on(0).tallies(&[aborts(900)]);
        assert_eq!(trace.report().findings, []);
    }
}
