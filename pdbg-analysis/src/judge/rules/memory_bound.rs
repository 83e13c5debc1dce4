//! Memory-bound code: most of its time goes on misses.

use pdbg_report::{DataKind, ENOUGH_SAMPLES, Interval};

use super::*;
use crate::judge::evidence::savings::stall_gain;
use crate::profile::names::data::DataName;
use crate::profile::{AccessPattern, DataOwner, DataUsage, InstructionSite, StallTotals};

/// An instruction's samples, with the pattern in which it missed.
type SampledSite = (InstructionSite, (StallTotals, Option<AccessPattern>));

/// The stalls that are neither contention nor page faults.
fn missed(totals: &StallTotals) -> f64 {
    totals.stalled - totals.contended - totals.faulted
}

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let mut probes = Map::<&str, Vec<&SampledSite>>::default();
    for site in &profile.stalls.tables.sites {
        probes.get_or_default(profile.names.probe(site.0.location)).push(site);
    }
    probes.iter().filter_map(|(probe, sites)| candidate(profile, probe, sites)).collect_vec()
}

fn candidate<'a>(
    profile: &Profile<'_>,
    probe: &'a str,
    sites: &[&SampledSite],
) -> Option<Candidate<'a>> {
    let mut all = StallTotals::default();
    sites.iter().for_each(|site| all += site.1.0);
    if all.samples < ENOUGH_SAMPLES || interval(&all).low < MIN_STALL_SHARE {
        return None;
    }
    let recoverable = RECOVERABLE_SHARE * profile.stalls.scale * missed(&all);
    let gain =
        stall_gain(profile, recoverable, threads_in(profile, probe), &[(probe, recoverable)]);
    if gain.wall < min_gain_over_noise(profile) {
        return None;
    }
    let data = costliest_data(profile, probe)?;
    let site = *costliest(sites.to_vec(), 1, |site| missed(&site.1.0)).pop()?;
    let loss = Loss {
        kind: FindingKind::MemoryBound,
        probe: probe.to_owned(),
        line: SourcePosition::of_instruction(profile, site.0),
        subject: data.0.name.clone(),
        gain: gain.understated(),
        confidence: Confidence::Measured,
        mechanism: profile.mechanism_at(site.0),
    };
    Some(Candidate::new(loss, move |words| describe(words, probe, &all, &data, &site)))
}

fn interval(all: &StallTotals) -> Interval {
    Interval::of(missed(all) / all.all, all.unjudged / all.all, all.samples)
}

/// How many threads did a fair part of a probe's work.
fn threads_in(profile: &Profile<'_>, probe: &str) -> usize {
    let (mut all, mut longest) = (0.0, 1.0);
    for thread in &profile.tables.threads {
        let calls = thread.call_tree.iter().filter(|call| call.probe == probe);
        let running = calls.map(|call| call.own.running_ns()).sum::<u64>() as f64;
        (all, longest) = (all + running, f64::max(longest, running / thread.count as f64));
    }
    (all / longest).round() as usize
}

/// The data that a probe missed on most, and for how long.
fn costliest_data(profile: &Profile<'_>, probe: &str) -> Option<(DataName, f64)> {
    let misses = |((owner, _), usage): &((DataOwner, _), DataUsage)| {
        let own =
            usage.sites.iter().filter(|(site, _)| profile.names.probe(site.location) == probe);
        (
            *owner,
            own.map(|site| site.1).sum::<f64>() * (1.0 - usage.contended / usage.stalled.max(1.0)),
        )
    };
    let mut by_name = Vec::<(DataName, f64)>::new();
    for (owner, time) in costliest(
        profile.stalls.tables.data.iter().map(misses).collect_vec(),
        MAX_LISTED_ROWS,
        |row| row.1,
    ) {
        let name = profile.names.data(owner);
        match by_name.iter_mut().find(|known| known.0 == name) {
            Some(known) => known.1 += time,
            None => by_name.push((name, time)),
        }
    }
    costliest(by_name, 1, |row| row.1).pop()
}

fn describe(
    words @ Phrases(profile): &Phrases<'_>,
    probe: &str,
    all: &StallTotals,
    (data, on_data): &(DataName, f64),
    &(site, (_, pattern)): &SampledSite,
) -> Description {
    let (how, remedy) = advice(pattern);
    let on = match data.kind {
        DataKind::Unnamed => String::new(),
        _ => format!(
            ", {} of it on {}",
            figures::share(on_data.min(missed(all)) as u64, missed(all) as u64),
            words.data(data)
        ),
    };
    let message = format!(
        "An estimated {} ({:.0}-{:.0}%) of the time in {} is stalled on memory: {}{on}. The longest stalls are in {}, {how}.",
        figures::share(missed(all) as u64, all.all as u64),
        100.0 * interval(all).low,
        100.0 * interval(all).high,
        profile.names.probes.named(probe).map_or("code that has no probe", |probe| &probe.name),
        duration(profile.stalls.scale * missed(all)),
        words.sampled_code(&profile.names.code(site)),
    );
    Description { message, remedy }
}

fn advice(walk: Option<AccessPattern>) -> (String, Remedy) {
    let (how, remedy) = match walk {
        Some(AccessPattern::Stride(bytes @ MIN_TILING_STRIDE_BYTES..)) => {
            let remedy = Remedy::new(
                "walk that data in the order of its layout, by swapping the loops or working in \
                 tiles",
                "the results do not depend on the order of the steps, as a floating-point sum \
                 does",
            );
            return (format!("which steps {bytes} bytes at a time"), remedy);
        }
        Some(
            AccessPattern::Stream { .. }
            | AccessPattern::Creep
            | AccessPattern::Stride(_)
            | AccessPattern::Block(_),
        ) => (
            "which streams through more than the cache holds",
            Remedy::new(
                "do more in each pass over that data, or make its items smaller",
                "no pass needs the one before to have ended, and smaller items still hold every \
                 value exactly",
            ),
        ),
        Some(AccessPattern::Chase) => (
            "where each load needs the one before",
            Remedy::new(
                "keep the items in one Vec in the order of their visits, or follow several \
                 chains at once",
                "nothing relies on the items' addresses or indices, and the chains are \
                 independent",
            ),
        ),
        _ => (
            "whose addresses are scattered over more than the cache holds",
            Remedy::new(
                "sort or partition the accesses so that neighbours come together, or make the \
                 data smaller",
                "the order of the accesses does not matter, and smaller items still hold every \
                 value exactly",
            ),
        ),
    };
    (how.to_owned(), remedy)
}

#[cfg(test)]
mod tests {
    use pdbg_report::FindingKind::{MemoryBound, SystemOverhead};
    use pdbg_traces::machine::{CHASE, DATA, GATHER, Machine, random};

    fn findings(every: u64, bytes: u64, ticks: u64) -> Vec<pdbg_report::Finding> {
        let mut machine = Machine::new(1);
        machine.watch("table", DATA, bytes, None);
        machine.ticks(ticks, |_, tick| {
            (tick % every == 0).then(|| GATHER.at(DATA).with_rax(random(tick) % (bytes / 8)))
        });
        machine.report().findings
    }

    #[test]
    fn a_probe_that_mostly_misses_is_named_with_its_data() {
        let [found] = &findings(1, 1 << 28, 250)[..] else { panic!() };
        assert_eq!(
            (found.kind, &found.probe[..], &found.subject[..]),
            (MemoryBound, "t::kernel", "table")
        );
        assert_eq!((found.lost_ns / 1_000_000, found.speedup), (500, Some(2.0)));
        assert!(found.remedy.starts_with("sort"));
    }

    #[test]
    fn hits_a_few_misses_and_a_handful_of_samples_are_no_finding() {
        let none = [findings(1, 1 << 16, 250), findings(5, 1 << 28, 250), findings(1, 1 << 28, 15)];
        assert_eq!(none, [[], [], []]);
    }

    #[test]
    fn a_chase_has_a_remedy_of_its_own_and_page_faults_are_the_kernels() {
        let first = |faults| {
            let mut machine = Machine::new(1);
            machine.ticks(250, |_, tick| {
                let state = CHASE.at(DATA).with_rax(random(tick) % (1 << 25));
                Some(if faults { state.faulting() } else { state })
            });
            machine.report().findings.swap_remove(0)
        };
        assert!(
            first(false).remedy.contains("several chains") && first(true).remedy.contains("reuse")
        );
        assert_eq!((first(true).kind, &*first(true).subject), (SystemOverhead, "page faults"));
    }
}
