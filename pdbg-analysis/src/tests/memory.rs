//! The share of stalls and their data, from samples on known machine code.

use pdbg_core::record::{Frame, RegionOwner};
use proptest::prelude::*;

use pdbg_report::{DataKind, IndexRange, Pattern, Report};
use pdbg_traces::machine::{ADD, CHASE, DATA, GATHER, Loop, Machine, STORE, State, random};
use pdbg_traces::trace::MS;

/// `mov rax, [rdi + rax*8]; mov rax, [rsi]; jmp` back: the address is lost, and not chased.
const LOST: Loop =
    Loop(&[0x48, 0x8B, 0x04, 0xC7, 0x48, 0x8B, 0x06, 0x48, 0xFF, 0xC1, 0xEB, 0xF4], 4);
/// `movzx eax, byte [rsi]; mov eax, [rdi + rax*4]; jmp` back.
const BY_BYTE: Loop = Loop(&[0x0F, 0xB6, 0x06, 0x8B, 0x04, 0x87, 0xEB, 0xF8], 6);
/// `mov rax, rdx; shr rax, 1; mov rax, [rdi + rax*8]; ret`.
const RECOMPUTED: Loop =
    Loop(&[0x48, 0x89, 0xD0, 0x48, 0xD1, 0xE8, 0x48, 0x8B, 0x04, 0xC7, 0xC3], 10);
/// `bswap rax; cmp rdx, [rdi + rax*8]; jne` back.
const FUSED: Loop = Loop(&[0x48, 0x0F, 0xC8, 0x48, 0x3B, 0x14, 0xC7, 0x75, 0xF7], 0);
/// `addsd xmm0, [rdi + rax*8]; inc rax; cmp rax, rcx; jne` back.
const SUM: Loop =
    Loop(&[0xF2, 0x0F, 0x58, 0x04, 0xC7, 0x48, 0xFF, 0xC0, 0x48, 0x39, 0xC8, 0x75, 0xF3], 5);
/// `vmovdqu [rdi + rax*8], ymm0; bswap rax; jmp` back.
const VECTOR: Loop = Loop(&[0xC5, 0xFE, 0x7F, 0x04, 0xC7, 0x48, 0x0F, 0xC8, 0xEB, 0xF6], 5);
/// `rep movsb; ret`.
const COPY: Loop = Loop(&[0xF3, 0xA4, 0xC3], 0);

const LARGE: u64 = 1 << 25;
const SMALL: u64 = 1 << 14;

fn percent(report: &Report) -> u64 {
    (100.0 * report.time.memory_ns.unwrap() as f64 / report.time.running_ns() as f64).round() as u64
}

/// The percentage of memory time on one thread, whose `state` is given a random number.
fn share(state: impl Fn(u64) -> Option<State>) -> u64 {
    percent(&Machine::new(1).ticks(400, |_, tick| state(random(tick))).report())
}

fn indexed(code: Loop, items: u64) -> u64 {
    share(|random| Some(code.at(DATA).with_rax(random % items)))
}

#[test]
fn an_access_is_a_stall_if_its_addresses_spread_beyond_the_cache() {
    for code in [GATHER, CHASE, FUSED, VECTOR] {
        assert_eq!([LARGE, SMALL].map(|items| indexed(code, items)), [100, 0]);
    }
}

#[test]
fn small_tables_are_in_the_cache_however_far_apart_and_whoever_has_them() {
    let two = |random: u64| DATA + ((random >> 20 & 1) << 30);
    assert_eq!(share(|random| Some(GATHER.at(two(random)).with_rax(random % SMALL))), 0);
    let own = |thread: u64, tick| {
        GATHER.at(DATA + thread * 8 * SMALL).with_rax(random(tick + 999 * thread) % SMALL)
    };
    assert_eq!(
        percent(&Machine::new(32).ticks(50, |thread, tick| Some(own(thread, tick))).report()),
        0
    );
}

#[test]
fn the_hot_part_of_a_large_table_is_in_the_cache() {
    let items = |tick: u64| if tick.is_multiple_of(2) { 512 } else { LARGE };
    let mut machine = Machine::new(1);
    machine.ticks(400, |_, tick| Some(GATHER.at(DATA).with_rax(random(tick) % items(tick))));
    assert_eq!(percent(&machine.report()), 50);
}

#[test]
fn an_overwritten_address_is_worked_out_or_bounded_or_judged_by_its_neighbours() {
    let recomputed = |items| share(|random| Some(RECOMPUTED.at(DATA).with(2, random % items)));
    assert_eq!([LARGE, SMALL].map(recomputed), [100, 0]);
    assert_eq!(indexed(BY_BYTE, u64::MAX), 0);
    assert_eq!(indexed(LOST, 1), 99);
    assert_eq!(share(|random| Some(LOST.at(DATA).landing([4, 10][random as usize % 2]))), 0);
}

#[test]
fn an_index_from_memory_is_known_from_the_samples_just_before_its_use() {
    // `mov eax, [rsi + rcx*4]; mov eax, [rdi + rax*4]; inc rcx; jmp` back.
    const BY_INDEX: Loop = Loop(b"\x8B\x04\x8E\x8B\x04\x87\x48\xFF\xC1\xEB\xF5", 6);
    let share = |items: u64| {
        let state = |tick| match tick % 10 {
            0 => BY_INDEX.at(DATA).landing(3).with_rax(random(tick) % items),
            _ => BY_INDEX.at(DATA),
        };
        percent(&Machine::new(1).ticks(400, |_, tick| Some(state(tick))).report())
    };
    assert_eq!([LARGE, SMALL].map(share), [90, 0]);
}

#[test]
fn code_that_hits_in_one_probe_and_misses_in_another_is_judged_in_each() {
    let mut machine = Machine::new(1);
    let hits = |_, tick| Some(LOST.at(DATA).landing([4, 10][tick as usize % 2]));
    machine.ticks(200, hits).in_probe("large").ticks(200, |_, _| Some(LOST.at(DATA)));
    let report = machine.report();
    let stalled = ["t::kernel", "t::large"].map(|name| {
        report.probes.iter().find(|probe| probe.name == name).unwrap().total.memory_ns.unwrap() / MS
    });
    assert_eq!(stalled, [0, 786]);
}

#[test]
fn a_stream_stalls_only_at_the_first_load_from_each_line() {
    let sum = |index: fn(u64) -> u64| {
        let state = |tick| {
            SUM.at(DATA).with_rax(random(tick) % LARGE / 8 * 8 + index(tick)).with(1, 2 * LARGE)
        };
        percent(&Machine::new(1).ticks(400, |_, tick| Some(state(tick))).report())
    };
    assert_eq!(sum(|tick| tick % 8), 0, "the prefetcher keeps up");
    assert_eq!(sum(|tick| (tick % 16).saturating_sub(8)), 50);
    assert_eq!(sum(|_| 0), 100);
}

#[test]
fn an_access_that_creeps_along_is_mostly_a_hit() {
    // `cmp rdx, [rdi + rax*8]; adc rax, 0; inc rbx` five times, and `jmp` back, as in a partition.
    const PARTITION: Loop = Loop(
        b"\x48\x3B\x14\xC7\x48\x83\xD0\x00\xFF\xC3\xFF\xC3\xFF\xC3\xFF\xC3\xFF\xC3\xEB\xEC",
        4,
    );
    let share = |on_load: u64| {
        let landing = |tick: u64| if tick % 10 < on_load { 4 } else { 8 + tick % 5 * 2 };
        let state = |tick| PARTITION.at(DATA).with_rax(random(tick) % LARGE).landing(landing(tick));
        percent(&Machine::new(1).ticks(400, |_, tick| Some(state(tick))).report())
    };
    assert_eq!([5, 9].map(share), [0, 80]);
}

#[test]
fn a_page_fault_is_memory_time_and_is_named_apart() {
    let report = Machine::new(1).ticks(100, |_, _| Some(GATHER.at(DATA).faulting())).report();
    assert_eq!((percent(&report), report.memory.page_fault_ns), (100, 400 * MS));
}

#[test]
fn a_long_copy_is_charged_to_its_source_and_target_together() {
    let mut machine = Machine::new(1);
    machine.watch("to", DATA, LARGE, None);
    machine.watch("from", 2 * DATA, LARGE, None);
    let report = machine
        .ticks(100, |_, _| Some(COPY.at(DATA + 64).with(6, 2 * DATA).with(1, LARGE - 64)))
        .report();
    assert_eq!((&report.data[0].name[..], report.data[0].memory_ns), ("from + to", 400 * MS));
    assert_eq!(share(|_| Some(COPY.at(DATA + 64).with(6, 2 * DATA).with(1, SMALL))), 0);
}

#[test]
fn a_copy_that_stops_at_the_start_of_a_page_or_before_its_first_byte_has_faulted() {
    for state in [COPY.at(DATA).with(1, SMALL), COPY.at(DATA + 64).with(1, SMALL).with(2, SMALL)] {
        let report = Machine::new(1).ticks(100, |_, _| Some(state.with(6, 2 * DATA))).report();
        assert_eq!(report.memory.page_fault_ns, 400 * MS);
    }
}

#[test]
fn a_long_run_is_judged_whole_in_a_window_of_fixed_size() {
    let mut machine = Machine::new(2);
    let state =
        |tick: u64| tick.is_multiple_of(4).then(|| GATHER.at(DATA).with_rax(random(tick) % LARGE));
    let report = machine.ticks(4_000, |_, tick| state(tick)).report();
    assert_eq!((percent(&report), report.probes[0].samples), (25, 8_000));
    let interval = report.probes[0].memory_interval.unwrap();
    assert_eq!((interval.low, interval.high), (0.2406, 0.2596));
}

#[test]
fn code_that_cannot_be_read_gives_no_figure_and_the_reason() {
    let report = Machine::new(1).ticks(1, |_, _| Some(Loop(&[], 0).at(0))).report();
    assert_eq!((report.time.compute_ns, report.time.memory_ns), (4 * MS, None));
    assert!(report.memory.unavailable.unwrap().contains("could not be read"));
}

#[test]
fn code_that_cannot_be_decoded_loses_coverage_and_says_so() {
    let state = |tick: u64| if tick < 50 { Loop(&[0xFF; 9], 4).at(0) } else { GATHER.at(DATA) };
    let report = Machine::new(1).ticks(100, |_, tick| Some(state(tick))).report();
    assert_eq!(report.memory.samples, 50);
    assert!(report.notes.iter().any(|note| note.message.starts_with("50% of the samples")));
}

fn names(report: &Report) -> Vec<(&str, DataKind, u64)> {
    report.data.iter().map(|data| (data.name.as_str(), data.kind, data.memory_ns / MS)).collect()
}

#[test]
fn memory_that_is_reused_is_charged_to_each_owner_in_its_time() {
    let mut machine = Machine::new(1);
    let (old, probe) = (machine.trace.watch("old"), machine.probe());
    machine.region(RegionOwner::Watch { site: old, items: None }, DATA, 8 * LARGE, Some([0, 30]));
    machine.region(RegionOwner::Allocation { stack: None, probe }, DATA, 8 * LARGE, Some([0, 80]));
    let base = |tick| if tick < 100 { DATA } else { DATA / 16 };
    machine.ticks(110, |_, tick| Some(GATHER.at(base(tick)).with_rax(random(tick) % LARGE)));
    assert_eq!(
        names(&machine.report()),
        [
            ("allocated in t::kernel (src/t.rs:2)", DataKind::Allocation, 200),
            ("old", DataKind::Watch, 120),
            ("data used in t::kernel", DataKind::Unnamed, 80),
            ("t::TABLE", DataKind::Static, 40),
        ]
    );
}

#[test]
fn stalls_have_their_source_line_or_a_note_that_names_are_missing() {
    let mut machine = Machine::new(1);
    machine
        .ticks(100, |_, tick| (tick < 60).then(|| GATHER.at(DATA).with_rax(random(tick) % LARGE)));
    let frame = |address| Frame {
        address,
        function: "t::find".into(),
        file: "src/t.rs".into(),
        line: (address >> 12) as u32,
        ..Frame::default()
    };
    let report = machine.trace.report_with(&|address| vec![frame(address)]);
    let lines: Vec<_> = report
        .lines
        .iter()
        .map(|l| (l.location.line, l.memory_ns / MS, l.running_ns / MS))
        .collect();
    assert_eq!(lines, [(1, 240, 240), (2, 0, 160)]);
    assert_eq!((&report.data[0].name[..], report.notes.len()), ("data used at src/t.rs:1", 0));
    assert!(machine.report().notes[0].message.contains("stripped"));
}

/// A watched slice, on which each thread's `state` is at a random item of its own half, or of all.
fn slice(halves: bool, state: impl Fn(u64, u64) -> Option<Loop>) -> pdbg_report::Data {
    let mut machine = Machine::new(2);
    machine.watch("grid", DATA, 8 * LARGE, Some(LARGE));
    machine.ticks(200, |thread, tick| {
        let random = random(2 * tick + thread);
        let index = if halves { thread * LARGE / 2 + random % (LARGE / 2) } else { random % LARGE };
        Some(state(thread, tick)?.at(DATA + 8 * index))
    });
    machine.report().data.swap_remove(0)
}

#[test]
fn each_threads_indexes_show_the_partition() {
    let grid = slice(true, |_, _| Some(STORE));
    let percent = |range: &IndexRange| {
        [range.first, range.last]
            .map(|i| (100.0 * i as f64 / LARGE as f64 / 5.0).round() as u64 * 5)
    };
    let ranges: Vec<Vec<_>> =
        grid.threads.iter().map(|by| by.ranges.iter().map(percent).collect()).collect();
    assert_eq!((grid.pattern, ranges), (Pattern::Private, vec![vec![[0, 50]], vec![[50, 100]]]));
}

#[test]
fn data_is_classed_by_who_writes_it_and_when() {
    let pattern = |state: fn(u64, u64) -> Option<Loop>| slice(false, state).pattern;
    let first_half = |thread, tick| (thread == 0) == (tick < 100);
    assert_eq!(pattern(|_, _| Some(GATHER)), Pattern::ReadMostly);
    assert_eq!(
        pattern(|thread, _| Some([STORE, GATHER][thread as usize])),
        Pattern::ProducerConsumer
    );
    assert_eq!(pattern(|_, _| Some(ADD)), Pattern::WriteMany);
    let in_turn = |codes: [Loop; 2]| {
        slice(false, |t, tick| first_half(t, tick).then_some(codes[t as usize])).pattern
    };
    assert_eq!(
        [[STORE, GATHER], [STORE, STORE]].map(in_turn),
        [Pattern::WriteOnce, Pattern::Migratory]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_bytes_and_registers_give_stalls_within_the_running_time(
        bytes in prop::collection::vec(any::<u8>(), 64),
        values in prop::collection::vec(prop_oneof![any::<u64>(), 0..64_u64, u64::MAX - 64..=u64::MAX], 16),
    ) {
        let bytes: &'static [u8] = bytes.leak();
        let state = |tick: u64| (0..16).fold(Loop(bytes, tick % 64).at(0), |state, n| state.with(n, values[n]));
        let report = Machine::new(2).ticks(128, |_, tick| Some(state(tick))).report();
        let stalled = report.time.memory_ns.unwrap_or(0);
        prop_assert!(stalled <= report.time.running_ns());
        prop_assert!(report.data.iter().map(|data| data.memory_ns).sum::<u64>() <= stalled + 2);
    }
}
