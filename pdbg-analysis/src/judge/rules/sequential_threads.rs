//! A serial section: threads with the same job never ran side by side, since each was joined before
//! the next was started.

use super::*;
use crate::profile::ThreadRow;

const JOIN_LATER: Remedy = Remedy::new(
    "start all of the threads before joining any, so that they run in parallel: collect the handles \
     first, since an iterator that spawns and joins takes one at a time",
    "no thread needs the result of the one before",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    candidate(profile).into_iter().collect_vec()
}

fn candidate<'a>(profile: &'a Profile<'a>) -> Option<Candidate<'a>> {
    if profile.cores() < 2.0 || is_parallel_somewhere(profile) {
        return None;
    }
    let account = &profile.capacity;
    let is_join = |piece: &&TimePiece| piece.role.mechanism == Some(Mechanism::ThreadStart);
    let joins = account.waits.iter().filter(is_join).collect_vec();
    let mut bodies = Map::<_, Vec<&TimePiece>>::default();
    for piece in pieces_where(profile, &|piece| piece.usage != CoreUse::Coordinating) {
        if let Some(body) = piece.role.body {
            bodies.get_or_default(body).push(piece);
        }
    }
    let (body, work) = costliest(bodies.into_vec(), 1, |body| time_of(&body.1)).pop()?;
    let each = profile.threads.iter().map(|row| row.total.running / row.count.max(1) as f64);
    let (longest, worked) = (each.fold(0.0, f64::max), time_of(&work));
    if longest > DOMINANT_SHARE * worked
        || !is_most(time_of(&joins), worked)
        || joins[0].role.body == Some(body)
        || lived_together(profile, longest)
    {
        return None;
    }
    let gain = Gain::of_wall(worked - longest.max(worked / profile.cores()));
    let (site, work) = (ChargedCode::of_all(profile, &joins), ChargedCode::of_all(profile, &work));
    let loss = site.loss(profile, FindingKind::SerialSection, "threads", gain);
    // Whether each needs the one before cannot be seen.
    Some(Candidate::new(Loss { confidence: Confidence::Suspected, ..loss }, move |words| {
        let message = format!(
            "Threads with the same job ran one after another for {}, mostly in {}. Each was joined before the next began, in {}.",
            duration(worked),
            words.culprit(work.code.as_ref(), work.probe),
            words.culprit(site.code.as_ref(), site.probe),
        );
        Description { message, remedy: JOIN_LATER }
    }))
}

/// Whether the threads that did any work, beside the `most` that one did, were alive at the same time.
/// The one that lived longest is taken to have joined them.
fn lived_together(profile: &Profile<'_>, most: f64) -> bool {
    let life = |row: &&ThreadRow| row.total.all() / row.count.max(1) as f64;
    let rows = costliest(profile.threads.iter().collect_vec(), usize::MAX, life);
    let workers = rows.iter().skip(1).filter(|row| row.total.running > NEGLIGIBLE_SHARE * most);
    workers.map(|row| row.total.all()).sum::<f64>() > (1.0 + NEGLIGIBLE_SHARE) * profile.wall()
}

#[cfg(test)]
mod tests {
    use pdbg_core::record::ObjectKind::Join;

    use pdbg_report::{Finding, FindingKind};
    use pdbg_traces::trace::{MS, Trace};

    /// Main starts a thread for each of the `jobs`, and joins it at once.
    fn findings(jobs: &[&str]) -> Vec<Finding> {
        let mut trace = Trace::new(1).on_cores(4);
        for job in jobs {
            let (join, worker) = (trace.object(Join, "worker"), trace.on(0).spawns());
            let done = trace.on(worker).computes(job, 50).signals(join, true).now();
            trace.on(worker).ends();
            trace.on(0).waits_in("t::main:9 libc::pthread_join:0", join, done);
        }
        trace.report().findings
    }

    #[test]
    fn only_threads_with_one_job_could_have_run_side_by_side() {
        let [found] = &findings(&["t::render:3"; 4])[..] else { panic!() };
        assert_eq!((found.kind, found.line), (FindingKind::SerialSection, 9));
        assert_eq!(found.speedup.map(f64::round), Some(4.0));
        assert_eq!(findings(&["t::render:3"]), []);
        assert_eq!(findings(&["t::parse:1", "t::check:2", "t::render:3"]), []);
    }

    #[test]
    fn threads_that_are_alive_together_and_run_by_turns_were_not_joined_one_by_one() {
        let mut trace = Trace::new(1).on_cores(4);
        let workers = [(); 4].map(|()| (trace.object(Join, "worker"), trace.on(0).spawns()));
        for (turn, (join, worker)) in (0..).zip(workers) {
            let mut actor = trace.on(worker);
            actor.sleeps("nap", turn * 200 * MS).computes("t::render:3", 50);
            let done = actor.sleeps("nap", (3 - turn) * 200 * MS + turn).signals(join, true).now();
            trace.on(worker).ends();
            trace.on(0).waits_in("t::main:9 libc::pthread_join:0", join, done);
        }
        assert!(trace.report().findings.iter().all(|finding| finding.subject != "threads"));
    }
}
