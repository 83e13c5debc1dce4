//! Oversubscription: the program's own threads keep each other from the cores.
//!
//! Queueing for a core that is doing useful work loses no wall time. What is lost is the switching,
//! the spinning for a thread that has no core, and cores that idle while the last shares are done.

use pdbg_report::Time;

use super::*;
use crate::judge::wording::sampled_function;
use crate::profile::CpuDemand;
use crate::profile::stacks::culprit::CulpritCode;

const REMEDY: Remedy = Remedy::new(
    "start as many threads as std::thread::available_parallelism(), and share the work among those",
    "the results do not depend on their number, and no piece of work waits for one that would \
     then have no thread",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let delays = object_delays(profile, DelayKind::OversubscribedBarrier);
    let mut candidates =
        delays.into_iter().filter_map(|delay| at_barrier(profile, delay)).collect_vec();
    candidates.extend(in_run_queue(profile));
    candidates
}

fn in_run_queue<'a>(profile: &Profile<'_>) -> Option<Candidate<'a>> {
    let (demand, cpu) = (oversubscribed(profile), profile.cpu_time());
    let (per_core, part) = (demand.runnable() / profile.cores(), demand.ran / cpu.max(1.0));
    // CPU time that no probe was given went inside waits, on going to sleep and waking.
    let switching = part * (cpu - profile.running()).max(0.0);
    let spun = profile.spins.iter().map(|&((node, _), ref site)| {
        // Time slices end at ticks, so samples find a thread that spins until then too often.
        let bias = (profile.spinning_at(node) / profile.own_time(node).running.max(1.0)).max(1.0);
        (site.time - if site.spin == SpinKind::Lock { site.accompanied } else { 0.0 }) / bias
    });
    let spinning = part * spun.sum::<f64>();
    let gain = Gain {
        wall: (switching + spinning) / profile.cores(),
        running: spinning,
        basis: GainBasis::Estimate,
    };
    let is_measured = per_core >= OVERSUBSCRIPTION_RATIO && gain.wall >= min_gain(profile);
    let is_extreme = per_core >= EXTREME_OVERSUBSCRIPTION_RATIO
        && demand.wall >= min_gain(profile).max(EXTREME_OVERSUBSCRIPTION_SHARE * profile.wall());
    let costs = is_measured.then_some((switching, spinning));
    (is_measured || is_extreme).then(|| {
        Candidate::new(loss(profile, gain, measured_if(is_measured)), move |words| {
            describe_queueing(words, demand, costs)
        })
    })
}

/// This looks like an imbalance, but the last to come had only waited for a core.
fn at_barrier<'a>(profile: &Profile<'_>, delay: ObjectDelay<'a>) -> Option<Candidate<'a>> {
    let (threads, cores, wall) = (delay.threads(), profile.cores(), profile.wall());
    let gain = if threads >= EXTREME_OVERSUBSCRIPTION_RATIO * cores {
        // They are woken one after another, and meanwhile cores are idle. One thread for each core
        // is left, with its share of that.
        let queued = profile.on_path(no_probe::WAKE_UP) + profile.critical_path.sum().preempted;
        let idle = wall - profile.running() / cores;
        Gain::of_wall(queued.min(idle) * (1.0 - cores / threads)).estimated()
    } else if is_most(profile.cpu_time(), cores * wall) {
        // A few may have lost their cores to other processes, so count only what cannot be helped:
        // cores that are idle because the shares do not divide among them.
        let unused = 1.0 - threads / ((threads / cores).ceil() * cores);
        Gain::of_wall((unused * wall).min(delay.without_core() / cores))
    } else {
        return None;
    };
    (gain.wall.min(wall - profile.running() / cores) >= min_gain(profile)).then(|| {
        Candidate::new(loss(profile, gain, Confidence::Measured), move |words| {
            describe_barrier(words, &delay)
        })
    })
}

/// The probe that wanted a core for longest.
fn busiest_probe<'a>(profile: &'a Profile<'_>) -> &'a str {
    let wanted = |time: &Time| time.running_ns() + time.preempted_ns;
    let probe = profile.tables.probes.iter().max_by_key(|probe| wanted(&probe.own));
    let probe = probe.filter(|probe| wanted(&probe.own) > wanted(&profile.tables.call_tree[0].own));
    probe.map_or(no_probe::UNPROBED, |probe| &probe.name)
}

/// What the stacks of all running threads point to, where that time is outside probes.
fn busiest_code(profile: &Profile<'_>) -> Option<CulpritCode> {
    let stacks = &profile.names.stacks;
    let mut running = stacks.costliest(MAX_COMPARED_STACKS);
    running.retain(|(id, _)| {
        !stacks.sampled(*id).is_asleep && busiest_probe(profile) == no_probe::UNPROBED
    });
    stacks.culprit(running, profile.names.least_evidence())
}

fn describe_busiest(words @ Phrases(profile): &Phrases<'_>) -> String {
    busiest_code(profile)
        .as_ref()
        .map_or_else(|| words.code(busiest_probe(profile)), sampled_function)
}

/// The line to change is where most threads were started, if that is known.
fn loss(profile: &Profile<'_>, gain: Gain, confidence: Confidence) -> Loss {
    let joins = profile
        .tables
        .objects
        .iter()
        .filter(|join| join.kind == ObjectKind::Join && !join.file.is_empty());
    let started = joins
        .max_by_key(|join| join.wait_ns)
        .map(|join| SourcePosition::new(&join.file, join.line));
    let probe = busiest_probe(profile);
    Loss {
        kind: FindingKind::Oversubscription,
        probe: probe.to_owned(),
        line: SourcePosition {
            stack: Vec::new(),
            ..started.unwrap_or_default().or(SourcePosition::of_code_in(
                profile,
                busiest_code(profile),
                probe,
            ))
        },
        subject: "threads".to_owned(),
        gain,
        confidence,
        mechanism: Some(Mechanism::Spin).filter(|_| gain.running > 0.0),
    }
}

fn cores(Phrases(profile): &Phrases<'_>) -> String {
    format!("{} core{}", profile.tables.cores, if profile.tables.cores == 1 { "" } else { "s" })
}

/// `costs` are the times of switching and of spinning, if they were measured.
fn describe_queueing(
    words: &Phrases<'_>,
    demand: CpuDemand,
    costs: Option<(f64, f64)>,
) -> Description {
    let cost = match costs {
        Some((switching, spinning)) if spinning > switching => format!("Those that had one spun for about {}.", duration(spinning)),
        Some((switching, _)) => format!("Switching between them took {} of CPU time.", duration(switching)),
        None => "The cores stayed busy, so this delays each thread more than it does the run. What it costs in caches was not measured.".to_owned(),
    };
    let message = format!(
        "For {}, about {:.0} threads at a time wanted {}, and they queued {} for one. {cost} They were mostly in {}.",
        duration(demand.wall.min(words.0.wall())),
        demand.runnable(),
        cores(words),
        duration(demand.queued),
        describe_busiest(words),
    );
    Description { message, remedy: REMEDY }
}

fn describe_barrier(words: &Phrases<'_>, delay: &ObjectDelay<'_>) -> Description {
    let message = format!(
        "{} The last to come had mostly lacked a core, since {} threads share {}. They were mostly in {}.",
        words.waiting(delay),
        delay.threads(),
        cores(words),
        describe_busiest(words),
    );
    Description { message, remedy: REMEDY }
}

#[cfg(test)]
mod tests {
    use pdbg_core::record::{ObjectKind::Barrier, Record};

    use crate::fold::spins::tests::{FLAG_LOOP, code};
    use pdbg_report::Confidence;
    use pdbg_report::FindingKind::Oversubscription;
    use pdbg_traces::scenes::{found, losses, meet, only};
    use pdbg_traces::trace::{MS, Trace};

    /// On two cores, each thread runs for this many of 128 ms, and queues for the rest.
    fn queueing(threads: usize, running: u64) -> Trace {
        let mut trace = Trace::new(threads).on_cores(2);
        for thread in 0..threads {
            trace.on(thread).spends("render", running * MS, 0, (128 - running) * MS);
        }
        trace
    }

    #[test]
    fn a_few_more_threads_than_cores_lose_nothing() {
        assert_eq!(losses(&queueing(4, 64)), []);
    }

    #[test]
    fn far_too_many_are_told_with_no_gain_claimed() {
        let finding = queueing(16, 16).report().findings.remove(0);
        assert_eq!((finding.kind, finding.probe.as_str()), (Oversubscription, "t::render"));
        assert_eq!((finding.lost_ns, finding.confidence), (0, Confidence::Suspected));
        assert!(finding.message.contains("about 16 threads at a time wanted 2 cores"));
    }

    #[test]
    fn the_load_of_other_processes_is_only_a_note() {
        for trace in [queueing(2, 32), queueing(4, 32), queueing(8, 8)] {
            let report = trace.report();
            assert_eq!(report.findings, []);
            assert!(report.notes.iter().any(|note| note.message.contains("Other processes")));
        }
    }

    #[test]
    fn spinning_in_a_crowd_is_lost() {
        let (mut trace, code) = (Trace::new(4).on_cores(2), code(FLAG_LOOP));
        let spin = code.address;
        trace.definitions.push(Record::Code(Box::new(code)));
        for thread in 0..4 {
            let node = trace.on(thread).node("meet");
            trace.on(thread).within("meet", |meet| {
                (0..8).for_each(|_| {
                    _ = meet.pass(4 * MS, 0, 4 * MS).sampled(node, spin, [0; 16], false)
                });
            });
            trace.on(thread).read(false, true).spends("render", 48 * MS, 0, 48 * MS);
        }
        assert_eq!(losses(&trace), [(Oversubscription, "t::render".into(), 64)]);
    }

    #[test]
    fn a_third_share_on_two_cores_is_no_imbalance() {
        let mut trace = Trace::new(3).on_cores(2);
        let barrier = trace.object(Barrier, "step");
        for _ in 0..50 {
            (0..2).for_each(|thread| _ = trace.on(thread).runs("relax", MS));
            trace.on(2).spends("relax", MS, 0, MS);
            meet(&mut trace, barrier, 3);
        }
        assert_eq!(found(&trace), only(Oversubscription, "relax", 1.33));
    }
}
