//! The report's rows of the account, with each use traced to the user's code.

use pdbg_core::Nanos;
use pdbg_report::{Capacity, CapacityCause, CoreUse, Function, no_probe};

use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::costliest;
use crate::model::ids::CodeLocation;
use crate::profile::Profile;
use crate::profile::capacity::CapacityPeriod;
use crate::profile::capacity::pieces::TimePiece;
use crate::profile::capacity::sleeps::SleepKind;
use crate::thresholds::*;

/// Time by the name, file and line of its code.
#[derive(Default)]
struct CodeTimes(Map<(String, String, u32), f64>);

impl CodeTimes {
    fn add(&mut self, Function { name, file, line }: Function, time: f64) {
        if time > 0.0 {
            *self.0.get_or_default((name, file, line)) += time;
        }
    }

    /// Adds `parts`, scaled so that they sum to `total`. If there are none, it is not traced.
    fn add_as(&mut self, parts: Self, total: f64) {
        let sum: f64 = parts.0.values().sum();
        for ((name, file, line), time) in parts.0.into_vec() {
            self.add(Function { name, file, line }, time * total / sum);
        }
        if sum == 0.0 {
            self.add(named(no_probe::UNPROBED), total);
        }
    }

    /// One cause for each name, at its costliest line. They add up to `total`.
    fn into_causes(self, total: u64) -> Vec<CapacityCause> {
        let all: f64 = self.0.values().sum();
        let mut by_name = Map::<String, (f64, String, u32)>::default();
        for ((name, file, line), time) in costliest(self.0.into_vec(), usize::MAX, |code| code.1) {
            by_name.get_or_insert(name, (0.0, file, line)).0 += time;
        }
        let (mut causes, mut left) = (Vec::new(), total);
        for (probe, (time, file, line)) in
            costliest(by_name.into_vec(), usize::MAX, |code| code.1.0)
        {
            if causes.len() < MAX_LISTED_DETAILS || probe == no_probe::NO_THREADS {
                let ns = ((time / all * total as f64) as u64).min(left);
                left -= ns;
                causes.push(CapacityCause { probe, ns, lost_ns: 0, file, line });
            }
        }
        // What is only left from rounding goes to the largest.
        if left > causes.len() as u64 {
            causes.push(CapacityCause {
                probe: no_probe::OTHER.to_owned(),
                ns: left,
                lost_ns: 0,
                file: String::new(),
                line: 0,
            });
        } else if let Some(largest) = causes.first_mut() {
            largest.ns += left;
        }
        causes.retain(|cause| cause.ns > 0);
        causes
    }
}

fn named(name: &str) -> Function {
    Function { name: name.to_owned(), file: String::new(), line: 0 }
}

pub fn capacity_rows(profile: &Profile<'_>) -> Vec<Capacity> {
    let account = &profile.capacity;
    // The kernel's clocks and the wall clock are not read at quite the same moments.
    let all: f64 = CoreUse::ALL.iter().map(|&usage| account.total(usage)).sum();
    let scale = (profile.cores() * profile.wall() / all.max(1.0)).min(1.0);
    let whole = |time: f64| Nanos::from_f64(scale * time).0;
    let row = |&usage: &CoreUse| {
        let periods = account.periods.iter().map(|period| whole(period.uses[usage])).collect_vec();
        let ns = periods.iter().sum();
        let lost_ns = whole(account.lost(usage)).min(ns);
        let mut all = causes(profile, usage, false).into_causes(ns);
        let lost = if lost_ns == ns {
            all.clone()
        } else {
            causes(profile, usage, true).into_causes(lost_ns)
        };
        for cause in &mut all {
            let same = lost.iter().find(|lost| lost.probe == cause.probe);
            cause.lost_ns = same.map_or(0, |lost| lost.ns.min(cause.ns));
        }
        Capacity { usage, ns, lost_ns, causes: all, periods }
    };
    CoreUse::ALL.iter().map(row).collect_vec()
}

/// The code of all of a use, or of `only_lost` time.
fn causes(profile: &Profile<'_>, usage: CoreUse, only_lost: bool) -> CodeTimes {
    let (account, mut causes) = (&profile.capacity, CodeTimes::default());
    let mut add =
        |parts, total: fn(&CapacityPeriod) -> f64| causes.add_as(parts, account.sum(&total));
    match usage {
        CoreUse::Waiting => {
            add(waited_for(profile, false), |period| period.idle.waited);
            let for_thread = [
                SleepKind::Polling,
                SleepKind::InKernel,
                SleepKind::InAllocator,
                SleepKind::ForThread,
            ];
            add(slept_in(profile, &for_thread), |period| period.idle.slept_for_thread);
        }
        CoreUse::Io => {
            add(waited_for(profile, true), |period| period.idle.held_up);
            add(slept_in(profile, &[SleepKind::Transfer]), |period| period.idle.transferring);
            if !only_lost {
                add(slept_in(profile, &[SleepKind::Timer, SleepKind::Request]), |period| {
                    period.idle.resting
                });
            }
        }
        CoreUse::Unused => {
            add(ran_in(profile, &|piece| account.idle_beside(piece)), |period| period.idle.unused);
            if !only_lost {
                causes.add(named(no_probe::NO_THREADS), account.sum(&|period| period.idle.spare));
            }
        }
        CoreUse::Taken => {
            add(ran_in(profile, &|piece| piece.time), |period| period.uses[CoreUse::Taken])
        }
        _ if only_lost => causes = ran_in(profile, &|piece| piece.part(usage).min(piece.contended)),
        _ => {
            causes = ran_in(profile, &|piece| piece.part(usage));
            let collector = account.total(usage) - account.running_time(&|piece| piece.part(usage));
            causes
                .add(named(no_probe::OTHER), if usage == CoreUse::Pdbg { collector } else { 0.0 });
        }
    }
    causes
}

/// The innermost probe, or else the user's function.
fn code_of(profile: &Profile<'_>, piece: &TimePiece) -> Option<Function> {
    let names = &profile.names;
    let own = piece.role.own.map(|site| {
        let written_in = names.stacks.function(site.function).written_in;
        Function { name: names.stacks.function(written_in).name.clone(), ..names.stacks.line(site) }
    });
    let probe = names
        .probes
        .named(names.probe(piece.location))
        .filter(|_| piece.location != CodeLocation::Unprobed);
    let Some(probe) = probe else { return own };
    let (file, line) = own
        .filter(|own| own.line > 0)
        .map_or((probe.file.clone(), probe.line), |own| (own.file, own.line));
    Some(Function { name: probe.name.clone(), file, line })
}

/// A runtime's own threads have none of the user's code on their stacks. Their time is for the code
/// that hands them work.
fn ran_in(profile: &Profile<'_>, part: &dyn Fn(&TimePiece) -> f64) -> CodeTimes {
    let (mut times, mut sites) = (CodeTimes::default(), Map::default());
    for piece in profile.capacity.running.iter().filter(|piece| part(piece) > 0.0) {
        let code = code_of(profile, piece).or_else(|| {
            let mechanism = piece.role.mechanism?;
            let site = || {
                profile
                    .handoff_pieces(mechanism)
                    .into_iter()
                    .find_map(|piece| code_of(profile, piece))
            };
            sites.get_or_insert_with(mechanism, site).clone()
        });
        times.add(code.unwrap_or_else(|| named(no_probe::UNPROBED)), part(piece));
    }
    times
}

fn slept_in(profile: &Profile<'_>, kinds: &[SleepKind]) -> CodeTimes {
    let mut times = CodeTimes::default();
    for sleep in profile.capacity.sleeps.iter().filter(|sleep| kinds.contains(&sleep.kind)) {
        times.add(
            code_of(profile, &sleep.piece).unwrap_or_else(|| named(no_probe::UNPROBED)),
            sleep.piece.time,
        );
    }
    times
}

/// The causes of the waits that are neither idle nor joins: those that were blocked, or the rest.
fn waited_for(profile: &Profile<'_>, is_blocked: bool) -> CodeTimes {
    let mut times = CodeTimes::default();
    for cause in profile.lost_waits().into_iter().flat_map(|group| profile.names.causes(group)) {
        let code = match (profile.names.probes.named(&cause.probe), cause.function) {
            (Some(probe), _) => {
                Function { name: cause.probe, file: probe.file.clone(), line: probe.line }
            }
            (None, function) => function.unwrap_or_else(|| named(&cause.probe)),
        };
        let ran = cause.ns - cause.blocked_ns - cause.preempted_ns;
        times.add(code, if is_blocked { cause.blocked_ns } else { ran } as f64);
    }
    times
}
