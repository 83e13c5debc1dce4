//! Lock contention that shows only in samples: threads spin for a lock that is made of an atomic.

use pdbg_core::record::Frame;

use super::*;
use crate::catalog::frames::{is_library_internal, may_hold_users_code};
use crate::model::charges::TimeByState;
use crate::profile::SpinSite;

/// Crates and modules whose own spinning is the start of a wait, or a search for work.
const QUEUES: [&str; 5] = ["mpmc", "channel", "deque", "rayon", "tokio"];

const USE_A_MUTEX: Remedy = Remedy::new(
    "use a pdbg::sync::Mutex, which frees the core and shows what the holder does",
    "that atomic is a lock which its taker releases, and no signal handler or other process \
     takes it",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    candidate(profile).into_iter().collect_vec()
}

fn candidate<'a>(profile: &Profile<'_>) -> Option<Candidate<'a>> {
    // Where threads outnumber the cores, a spinner with no worker beside it keeps the holder out.
    let is_oversubscribed = oversubscribed(profile).wall >= min_gain(profile);
    let lost = |site: &SpinSite| if is_oversubscribed { site.accompanied } else { site.time };
    let sum = |sites: &[&(_, SpinSite)]| sites.iter().map(|(_, site)| lost(site)).sum::<f64>();
    let least = profile.catalog().machine().tick.times(MIN_SPIN_TICKS).as_f64();
    let mut sites = profile.spins.iter().collect_vec();
    sites.retain(|((node, _), site)| {
        site.spin == SpinKind::Lock && !polls_a_wrapper(profile, *node)
    });
    // Reading symbols is slow.
    if sum(&sites) < min_gain(profile).max(least) {
        return None;
    }
    sites.retain(|((_, address), _)| !is_primitive(&profile.names.frames(*address)));
    let spun = Some(sum(&sites)).filter(|&spun| spun >= least)?;
    let &&((node, address), _) = sites.iter().max_by(|a, b| a.1.time.total_cmp(&b.1.time))?;
    let mut beside = Charges::default();
    sites.iter().for_each(|(_, site)| beside.add_scaled(&site.beside, 1.0));
    let is_holder_seen = is_most(sites.iter().map(|(_, site)| site.accompanied).sum(), spun);
    let charges = if is_holder_seen {
        likely_holders(profile, &beside)
    } else {
        Charges::of(profile.catalog().location(node), TimeByState::running(spun))
    };
    let blame = Blame::new(profile, &WaitGroup::new(spun, charges, beside), None)?;
    let parts = sites.iter().map(|((node, _), site)| (*node, lost(site))).collect_vec();
    let loss = Loss {
        subject: format!("spin lock in {}", profile.names.probe_at(node)),
        confidence: Confidence::Suspected,
        ..blame.loss(profile, FindingKind::LockContention, own_time_gain(profile, &parts))
    };
    Some(Candidate::new(loss, move |words| describe(words, &blame, node, address, is_holder_seen)))
}

/// Other code runs beside spinners by chance, or on many threads at once. The holder's does so
/// nearly always, and on one thread.
fn likely_holders(profile: &Profile<'_>, beside: &Charges) -> Charges {
    let weigh = |(target, split): (ChargedTo, TimeByState)| {
        let own = profile
            .accounts
            .iter()
            .filter(|(node, _)| target == profile.catalog().location(*node).into());
        let running: f64 = own.map(|(_, account)| account.running).sum();
        (target, split * (split.running / running.max(1.0)))
    };
    beside.positive().iter().map(weigh).collect()
}

/// Whether the probe at `node` spins around a wrapper's `try_lock`, of which more is known.
fn polls_a_wrapper(profile: &Profile<'_>, node: NodeId) -> bool {
    let fails_here = |(at, used): &(NodeId, SyncUse)| {
        profile.catalog().node(*at).parent == node && used.stats[SyncCount::FailedTryLocks] > 0
    };
    profile.sync_objects.iter().any(|lock| lock.nodes.iter().any(fails_here))
}

/// Whether these frames are of a lock or queue that will go on to wait, and be seen doing so.
fn is_primitive(frames: &[Frame]) -> bool {
    let is_queue = |frame: &Frame| {
        QUEUES.iter().any(|name| frame.function.contains(name) || frame.file.contains(name))
    };
    frames
        .last()
        .is_some_and(|outermost| is_library_internal(outermost) && !may_hold_users_code(outermost))
        || frames.iter().any(is_queue)
}

fn describe(
    words: &Phrases<'_>,
    blame: &Blame<'_>,
    node: NodeId,
    address: u64,
    is_holder_seen: bool,
) -> Description {
    let frames = words.0.names.frames(address);
    let frame = frames.iter().find(|frame| !is_library_internal(frame));
    let line = frame.map(|frame| SourcePosition::new(&frame.file, frame.line)).unwrap_or_default();
    let spinning = format!(
        "Threads spun for about {} on an atomic that looks like a lock{line}, most of it in {}.",
        figures::time(blame.wait.0),
        words.code_at(node),
    );
    if is_holder_seen {
        words.blaming_holder(
            blame,
            format!("{spinning} Meanwhile, another was mostly in {}.", words.blamed_code(blame)),
            None,
        )
    } else {
        let message =
            spinning + " No other thread was running, so its holder may have been asleep.";
        words.blaming_holder(blame, message, Some(USE_A_MUTEX))
    }
}

#[cfg(test)]
mod tests {
    use pdbg_core::record::Record;

    use super::*;
    use crate::fold::spins::tests::{FLAG_LOOP, LOCK_LOOP, code};
    use pdbg_traces::scenes::{found, only};
    use pdbg_traces::trace::{MS, Trace};

    /// Two threads each prepare for 20 ms, and then take turns at 80 ms of `encode` while the other
    /// spins in this loop.
    fn spinning(listing: (&[u8], u64)) -> Trace {
        let (mut trace, code) = (Trace::new(2), code(listing));
        let spin = code.address;
        trace.definitions.push(Record::Code(Box::new(code)));
        for thread in 0..2 {
            let mut turns = [("encode", 0), ("acquire", spin)];
            turns.rotate_left(thread);
            let mut actor = trace.on(thread);
            actor.runs_sampled("prepare", 0, 20 * MS);
            turns.into_iter().for_each(|(name, at)| _ = actor.runs_sampled(name, at, 80 * MS));
        }
        trace
    }

    #[test]
    fn what_ran_beside_the_spinner_is_blamed() {
        assert_eq!(found(&spinning(LOCK_LOOP)), only(FindingKind::LockContention, "encode", 1.8));
    }

    #[test]
    fn a_loop_that_takes_nothing_is_no_lock() {
        assert_eq!(found(&spinning(FLAG_LOOP))[0].0, FindingKind::LoadImbalance);
    }

    #[test]
    fn the_spinning_of_a_real_mutex_is_no_spin_lock() {
        let function = "std::sys::sync::mutex::futex::Mutex::lock_contended".to_owned();
        let symbols = |_| vec![Frame { function: function.clone(), ..Frame::default() }];
        let [found] = &spinning(LOCK_LOOP).report_with(&symbols).findings[..] else { panic!() };
        assert_eq!((found.kind, &*found.subject), (FindingKind::LockContention, "locks"));
    }
}
