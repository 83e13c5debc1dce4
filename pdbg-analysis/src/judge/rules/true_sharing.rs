//! True sharing: threads use the same bytes, and at least one writes. Padding does nothing for it.

use pdbg_report::Object;

use super::*;

const BORROW: Remedy = Remedy::new(
    "borrow from the Arc in place of cloning it, or clone it once for each thread, since every clone and drop \
     writes its count",
    "the Arc is not replaced meanwhile, and nothing relies on its count or on an early drop",
);
const READ_LESS: Remedy = Remedy::new(
    "take the lock once for many reads, or give each thread its own copy of the data, since \
     even a reader writes the lock's word",
    "those reads need not see a write that comes meanwhile, and none of them locks it again",
);
const SPLIT: Remedy = Remedy::new(
    "give each thread its own copy to update, and combine them at the end or in batches",
    "no thread acts on the current value, as it does on an id, a limit or a flag",
);

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let candidate = |data: ContendedData<'a>| {
        Candidate::new(data.loss(FindingKind::TrueSharing), move |words| describe(words, &data))
    };
    contended_data(profile, Sharing::TrueSharing).into_iter().map(candidate).collect_vec()
}

fn describe(words @ Phrases(profile): &Phrases<'_>, contended: &ContendedData<'_>) -> Description {
    let (stalled, other) = contended.example;
    // In a table, two samples seldom fall on one item.
    let first_size = if stalled.address < other.address { stalled.size } else { other.size };
    let how = if stalled.address.abs_diff(other.address) < first_size.into() {
        "They use the same bytes, so no layout keeps them apart"
    } else {
        "Each uses the others' items too, so no layout keeps them apart"
    };
    let is_rwlock = |object: &Object| {
        object.kind == ObjectKind::RwLock
            && contended.data.iter().any(|data| data.name == object.name)
    };
    let remedy =
        if profile.tables.objects.iter().any(is_rwlock) || contended.is_in(&["rwlock", "RwLock"]) {
            READ_LESS
        } else if contended.has_a_lock() || contended.is_in(&["mutex", "Mutex"]) {
            LOCK_LESS
        } else if contended.is_in(&["alloc/src/sync.rs", "alloc::sync::Arc"]) {
            BORROW
        } else {
            SPLIT
        };
    words.contention(contended, how, "", remedy)
}

#[cfg(test)]
mod tests {
    use pdbg_core::record::Frame;

    use pdbg_report::FindingKind::{FalseSharing, TrueSharing};
    use pdbg_report::{Pattern, Report, Sharing};
    use pdbg_traces::machine::{ADD, DATA, Loop, Machine, State, TICK, random};

    #[test]
    fn one_counter_is_found_with_no_name_and_is_not_to_be_padded() {
        let report = Machine::new(2).loops(250, [(ADD, DATA, 15.0); 2]).report();
        let [found] = &report.findings[..] else { panic!() };
        assert_eq!((found.kind, found.speedup.map(f64::round)), (TrueSharing, Some(3.0)));
        assert!(!found.remedy.contains("pad") && found.message.contains("the same bytes"));
        let line = &report.cache_lines[0];
        assert_eq!((line.sharing, line.pattern), (Sharing::TrueSharing, Pattern::WriteMany));
        assert_eq!(report.time.memory_ns, Some(report.time.running_ns()));
    }

    /// A run in which each phase has a `team` of new threads, which live for so many `ticks`. A
    /// thread's `state` is given its place in the team, and a random number.
    fn phases([count, team, ticks]: [u64; 3], state: impl Fn(u64, u64) -> State) -> Report {
        let mut machine = Machine::new((count * team) as usize);
        for phase in 0..count {
            let threads = (phase * team) as usize..((phase + 1) * team) as usize;
            for thread in threads.clone() {
                machine.trace.on(thread).pass(0, phase * (ticks + 3) * TICK, 0).read(true, false);
            }
            machine.ticks_of(threads, ticks, |thread, tick| {
                Some(state(thread % team, random(ticks * thread + tick)))
            });
        }
        machine.report()
    }

    fn stalled_percent(report: &Report) -> u64 {
        100 * report.time.memory_ns.unwrap() / report.time.running_ns()
    }

    /// The findings where each phase has two new threads, which count at these addresses.
    fn in_phases(address: impl Fn(u64, u64) -> u64) -> Vec<pdbg_report::FindingKind> {
        let report = phases([60, 2, 7], |thread, random| ADD.at(address(thread, random)));
        report.findings.iter().map(|found| found.kind).collect()
    }

    #[test]
    fn a_shared_table_is_found_however_few_samples_a_thread_has_on_each_line() {
        for (team, items) in [(2, 256), (2, 1_024), (8, 2_048), (32, 8_192)] {
            for ticks in [10, 40, 160] {
                let stalled = |tables: u64| {
                    let item = |thread, random| thread % tables * items + random % items;
                    let count = |thread, random| ADD.at(DATA + 8 * item(thread, random));
                    stalled_percent(&phases([480 / ticks, team, ticks], count))
                };
                let [shared, own] = [1, team].map(stalled);
                assert!(shared >= 90 && own == 0, "{team} {items} {ticks}: {shared} {own}");
            }
        }
    }

    #[test]
    fn a_few_pairs_of_samples_tell_a_shared_table_from_one_with_interleaved_items() {
        let runs_with = |kind, item: fn(u64, u64) -> u64| {
            let has_kind = |seed: &u64| {
                let count =
                    |thread, it: u64| ADD.at(DATA + 8 * item(thread, random(it ^ seed << 20)));
                phases([12, 2, 10], count).findings.iter().any(|found| found.kind == kind)
            };
            (0..200).filter(has_kind).count()
        };
        let shared = [TrueSharing, FalseSharing].map(|kind| runs_with(kind, |_, it| it % 256));
        let interleaved = [FalseSharing, TrueSharing]
            .map(|kind| runs_with(kind, |thread, it| it % 128 * 2 + thread));
        // A run of half a second may have too few conflicts for any finding.
        assert!(
            matches!([shared, interleaved], [[190..=200, 0], [190..=200, 0]]),
            "{shared:?} {interleaved:?}"
        );
    }

    #[test]
    fn the_thread_that_takes_a_line_away_is_never_the_one_that_loses_it() {
        let mut checked = 0;
        for seed in 0..200 {
            let count = |_, it: u64| ADD.at(DATA + 8 * (random(it ^ seed << 20) % 256));
            for found in phases([12, 2, 10], count).findings {
                let words: Vec<_> = found.message.split(' ').collect();
                let writers = words.array_windows().filter(|[_, verb]| *verb == "writes");
                let [taker, loser] = writers.map(|[it, _]| it).collect::<Vec<_>>()[..] else {
                    panic!("{}", found.message)
                };
                assert_ne!(taker, loser, "{}", found.message);
                checked += 1;
            }
        }
        assert!(checked > 100);
    }

    #[test]
    fn the_copies_of_an_access_in_an_unrolled_loop_are_judged_together() {
        // `lock inc qword [rdi + rax*8]; bswap rax` eight times, and `jmp` back.
        let trip = b"\xF0\x48\xFF\x04\xC7\x48\x0F\xC8".repeat(8);
        let unrolled = Loop([&trip[..], b"\xEB\xBE"].concat().leak(), 0);
        let count = |_, random: u64| {
            unrolled.at(DATA).with_rax(random % 256).landing(5 + random / 256 % 8 * 8)
        };
        assert_eq!(stalled_percent(&phases([20, 2, 7], count)), 100);
    }

    #[test]
    fn counters_of_a_threads_own_are_not_contended_for_the_few_that_are_shared() {
        let item = |thread: u64, random: u64| match random % 10 {
            0 => 0,
            _ => 256 * (1 + thread) + random / 10 % 256,
        };
        for ticks in [10, 40, 160] {
            let count = |thread, random| ADD.at(DATA + 8 * item(thread, random));
            let stalled = stalled_percent(&phases([480 / ticks, 2, ticks], count));
            assert!(stalled <= 12, "{ticks}: {stalled}");
        }
    }

    #[test]
    fn threads_that_live_for_a_few_ticks_share_only_with_those_of_their_time() {
        assert_eq!(in_phases(|_, random| DATA + 8 * (random % 256)), [TrueSharing]);
        let own_table = |thread, random| DATA + 8 * (256 * (thread % 2) + random % 256);
        assert_eq!(in_phases(own_table), []);
        let neighbours = in_phases(|thread, _| DATA + 8 * (thread % 2));
        assert_eq!(neighbours, [FalseSharing]);
    }

    #[test]
    fn in_a_dependency_the_line_to_change_is_the_users() {
        let frame = |file: &str, line| Frame { file: file.to_owned(), line, ..Frame::default() };
        let frames = [frame("/c/registry/src/x/map-1.0.0/src/lock.rs", 3), frame("src/app.rs", 9)];
        let mut machine = Machine::new(2);
        let report =
            machine.loops(250, [(ADD, DATA, 15.0); 2]).trace.report_with(&|_| frames.to_vec());
        let [found] = &report.findings[..] else { panic!() };
        assert_eq!((found.file.as_str(), found.line), ("src/app.rs", 9));
        assert!(found.message.contains("(map-1.0.0/src/lock.rs:3)"), "{}", found.message);
        assert!(found.remedy.contains("inside map-1.0.0"), "{}", found.remedy);
    }

    #[test]
    fn a_table_of_counters_is_truly_shared_though_samples_seldom_meet() {
        let mut machine = Machine::new(2);
        machine.ticks(500, |thread, tick| {
            Some(ADD.at(DATA + 8 * (random(2 * tick + thread) % 1_024)))
        });
        let report = machine.report();
        assert_eq!(
            report.findings.iter().map(|found| found.kind).collect::<Vec<_>>(),
            [TrueSharing]
        );
        let message = &report.findings[0].message;
        let bytes: Vec<_> =
            message.split(" writes bytes ").skip(1).map(|rest| &rest[..3]).collect();
        assert_eq!(message.contains("the same bytes"), bytes[0] == bytes[1], "{message}");
        assert!(report.time.memory_ns.unwrap() > report.time.running_ns() / 10 * 9);
    }

    #[test]
    fn atomics_that_threads_swap_between_phases_are_not_contended() {
        for lines in [2, 16] {
            let mut machine = Machine::new(2);
            machine.ticks(500, |thread, tick| {
                Some(ADD.at(DATA + 128 * ((thread + tick / 3) % lines)))
            });
            assert_eq!(machine.report().findings, [], "{lines}");
        }
    }

    #[test]
    fn an_atomic_that_threads_use_in_turns_is_not_contended() {
        for turn in [1, 5, 250] {
            let mut machine = Machine::new(2);
            machine.ticks(500, |thread, tick| (tick / turn % 2 == thread).then_some(ADD.at(DATA)));
            let report = machine.report();
            assert_eq!((report.findings.len(), report.time.memory_ns), (0, Some(0)), "{turn}");
        }
    }
}
