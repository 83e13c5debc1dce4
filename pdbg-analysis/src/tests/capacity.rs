//! The account of the cores, and the verdict that it leads to.

use pdbg_core::Nanos;
use pdbg_core::record::ObjectKind::{ChannelEmpty, Mutex};
use pdbg_core::record::{CpuQuota, FileKind, KernelWork, OpenFile};
use pdbg_report::CoreUse::{self, *};
use pdbg_report::text::{self, Detail};
use pdbg_report::{FindingKind, Report, Verdict, no_probe};
use pdbg_traces::scenes::kinds;
use pdbg_traces::trace::{MS, Trace};

/// The uses that have any time, in milliseconds.
fn uses(report: &Report) -> Vec<(CoreUse, u64)> {
    let rows = report.capacity.iter().map(|row| (row.usage, (row.ns + MS / 2) / MS));
    rows.filter(|row| row.1 > 0).collect()
}

fn first_cause(report: &Report, usage: CoreUse) -> (&str, u32) {
    let cause = &report.capacity[usage as usize].causes[0];
    (&cause.probe, cause.line)
}

fn summary(report: &Report) -> String {
    let mut out = Vec::new();
    text::write(report, Detail::Summary, false, &mut out).unwrap();
    String::from_utf8(out).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn file(descriptor: u32, kind: FileKind) -> Option<OpenFile> {
    Some(OpenFile { descriptor, kind })
}

#[test]
fn a_sample_belongs_to_its_innermost_frame_that_is_known() {
    const RAYON: &str = "rayon_core::registry::run:1 rayon::iter::plumbing::helper:1";
    let mut trace = Trace::new(1);
    trace
        .on(0)
        .computes(&format!("{RAYON} t::step:4+core::iter::fold:1"), 40)
        .computes(&format!("{RAYON} core::slice::sort:1"), 10)
        .computes("t::main:1 t::feed:7 crossbeam_channel::channel::send:1 libc::memcpy:0", 20)
        .computes("t::main:1 t::build:9 alloc::alloc::alloc:1 libc::malloc:0", 12)
        .in_kernel("t::main:1 t::save:2 libc::write:0", KernelWork::SystemCall(Some("write")), 16)
        .in_kernel("t::main:1 t::feed:8 libc::syscall:0", KernelWork::SystemCall(Some("futex")), 2);
    let report = trace.report();
    assert_eq!(uses(&report), [(Working, 200), (Coordinating, 88), (Allocating, 48), (Kernel, 64)]);
    let causes =
        [Working, Coordinating, Allocating, Kernel].map(|usage| first_cause(&report, usage));
    assert_eq!(causes, [("t::step", 4), ("t::feed", 7), ("t::build", 9), ("t::save", 2)]);
}

#[test]
fn a_name_of_the_users_own_decides_nothing() {
    let mut trace = Trace::new(1);
    trace.on(0).computes("t::main:1 t::mutex::lock:2 t::malloc:3 t::sched_yield:4", 50);
    assert_eq!(uses(&trace.report()), [(Working, 200)]);
}

#[test]
fn a_program_with_one_thread_loses_nothing_on_the_other_cores() {
    let mut trace = Trace::new(1).on_cores(8);
    trace.on(0).computes("t::main:1", 100);
    let report = trace.report();
    assert_eq!(uses(&report), [(Working, 400), (Unused, 2_800)]);
    assert_eq!(
        (first_cause(&report, Unused).0, report.verdict),
        (no_probe::NO_THREADS, Some(Verdict::Healthy))
    );
    assert!(summary(&report).contains("It uses one thread at a time."));
}

#[test]
fn a_large_loss_without_a_rule_is_unexplained_however_many_cores_are_spare() {
    let mut trace = Trace::new(1).on_cores(64);
    trace.on(0).computes("t::main:1", 50).computes("t::main:1 t::tokens:6 libc::malloc:0", 50);
    let report = trace.report();
    assert_eq!((report.verdict, report.lost_capacity_ns()), (Some(Verdict::Unexplained), 200 * MS));
    assert!(summary(&report).contains("200 ms in the allocator, for t::tokens (src/t.rs:6)"));
}

#[test]
fn time_that_no_sample_has_seen_is_not_called_healthy() {
    let mut trace = Trace::new(2);
    (0..2).for_each(|thread| _ = trace.on(thread).runs("relax", 100 * MS));
    let report = trace.report();
    assert_eq!(
        (uses(&report), report.verdict),
        (vec![(Unexplained, 200)], Some(Verdict::Unexplained))
    );
}

#[test]
fn the_account_is_kept_by_period() {
    let mut trace = Trace::new(2);
    trace.on(0).computes("t::solve:1", 64).computes("t::merge:2", 64);
    trace.on(1).computes("t::solve:1", 64).ends();
    let report = trace.report();
    let in_periods = |usage: CoreUse| &report.capacity[usage as usize].periods;
    assert_eq!(report.capacity_period_ns, 8 * MS);
    assert_eq!(*in_periods(Working), [[16 * MS; 32], [8 * MS; 32]].concat());
    assert_eq!(*in_periods(Unused), [[0; 32], [8 * MS; 32]].concat());
    assert_eq!(first_cause(&report, Unused), ("t::merge", 2));
}

#[test]
fn a_wait_takes_the_use_of_the_end_of_its_chain() {
    let with_holder = |sleeps: bool| {
        let mut trace = Trace::new(2);
        let lock = trace.object(Mutex, "journal");
        trace.on(0).holds(lock, |held| match sleeps {
            true => _ = held.blocks("t::flush:3", "nanosleep", 200),
            false => _ = held.computes("t::flush:3", 50),
        });
        trace.on(1).waits(lock, 200 * MS);
        uses(&trace.report())
    };
    assert_eq!(with_holder(false), [(Working, 200), (Waiting, 200)]);
    assert!(with_holder(true).iter().all(|row| matches!(row.0, Io | Unused)));
}

#[test]
fn a_ticker_does_not_hide_a_serial_phase_on_a_spawned_thread() {
    let mut trace = Trace::new(3).on_cores(2);
    let go = trace.object(ChannelEmpty, "go");
    trace.on(0).blocks_on("t::tick:1", "clock_nanosleep", None, 600, MS / 100);
    trace.on(1).computes("t::load:2", 100).signals(go, true).computes("t::solve:3", 50);
    trace.on(2).waits(go, 400 * MS).computes("t::solve:3", 50);
    let report = trace.report();
    let found = &report.findings[0];
    assert_eq!(
        (found.kind, found.function.as_deref()),
        (FindingKind::SerialSection, Some("t::load"))
    );
    assert!(report.capacity_ns(Io) < 10 * MS);
}

#[test]
fn a_slow_writer_of_the_input_sets_the_pace_and_a_server_only_waits() {
    let reading = |file, has_listener| {
        let mut trace = Trace::new(if has_listener { 2 } else { 1 }).on_cores(2);
        trace.on(0).blocks_on("t::main:1 t::next:4 libc::read:0", "read", file, 500, MS / 100);
        if has_listener {
            trace.on(1).blocks("t::listen:2", "accept4", 500);
        }
        trace.report()
    };
    let piped = reading(file(0, FileKind::Pipe), false);
    let found = &piped.findings[0];
    assert_eq!((found.kind, &*found.subject), (FindingKind::IoBound, "stdin, which is a pipe"));
    assert_eq!((found.line, found.speedup, found.speedup_range), (4, None, None));
    for waiting in
        [reading(file(5, FileKind::Socket), true), reading(file(0, FileKind::Device), false)]
    {
        assert_eq!(waiting.verdict, Some(Verdict::Healthy));
        assert!(summary(&waiting).contains("It mostly waits for timers or requests"));
    }
}

/// Two threads each lack a core for a fifth of 500 ms.
fn preempted() -> Trace {
    let mut trace = Trace::new(2);
    for thread in [0, 1].repeat(25) {
        trace.on(thread).computes("t::solve:1", 4).pass(0, 0, 4 * MS).read(false, true);
    }
    trace
}

#[test]
fn a_quota_that_throttles_is_named_and_is_no_loss_of_the_programs() {
    let mut trace = preempted().on_cores(16);
    trace.supply.quota = Some(CpuQuota { cores: 1.6, throttled_periods: Nanos::millis(500) });
    let report = trace.report();
    assert_eq!((report.cores, uses(&report)), (2, vec![(Working, 800), (Taken, 200)]));
    assert_eq!(report.verdict, Some(Verdict::Healthy));
    assert!(
        summary(&report)
            .contains("A CPU quota allows 1.6 of the 16 cores, and throttled the program")
    );
}

#[test]
fn a_gain_stops_at_the_fraction_of_a_core_that_a_quota_allows() {
    let mut trace = pdbg_traces::scenes::journalled(0, 200);
    trace.supply.quota = Some(CpuQuota { cores: 1.25, throttled_periods: Nanos::ZERO });
    assert_eq!(trace.report().findings[0].speedup, Some(1.25));
}

#[test]
fn a_sleep_that_may_be_a_poll_is_named_and_not_the_threads_that_wait_behind_it() {
    let mut trace = Trace::new(3).on_cores(2);
    trace.on(0).blocks_on("t::accept:7", "clock_nanosleep", None, 500, MS / 100);
    for client in 1..3 {
        trace.on(client).blocks_on(
            "t::pull:9",
            "recvfrom",
            file(5, FileKind::Socket),
            500,
            MS / 100,
        );
    }
    assert!(summary(&trace.report()).contains("again and again, in t::accept (src/t.rs:7)"));
}

#[test]
fn only_the_code_that_lost_time_is_named_for_it() {
    let mut trace = Trace::new(1);
    trace.on(0).blocks("t::tick:1", "clock_nanosleep", 300);
    trace.on(0).blocks_on("t::load:2", "read", file(5, FileKind::File), 90, MS / 100);
    let text = summary(&trace.report());
    assert!(
        text.contains("Unexplained") && text.contains("timer, for t::load (src/t.rs:2)."),
        "{text}"
    );
}

#[test]
fn a_stop_of_the_whole_process_is_taken_and_not_blocked() {
    let mut trace = Trace::new(2);
    (0..2).for_each(|thread| _ = trace.on(thread).computes("t::solve:1", 32));
    trace.pauses(256 * MS);
    (0..2).for_each(|thread| _ = trace.on(thread).computes("t::solve:1", 32));
    let report = trace.report();
    assert_eq!((uses(&report), report.time.blocked_ns), (vec![(Working, 512), (Taken, 512)], 0));
    assert_eq!(report.verdict, Some(Verdict::Healthy));
}

#[test]
fn spinning_at_a_channel_behind_a_busy_producer_is_a_slow_stage_and_not_fine_grained() {
    let mut trace = Trace::new(2);
    trace.on(0).computes("t::produce:1 t::compress:2", 100);
    let spin = "t::consume:3 crossbeam_channel::channel::recv:1 crossbeam_utils::backoff::snooze:1";
    for _ in 0..10 {
        trace.on(1).computes("t::consume:4", 1).computes(spin, 9);
    }
    assert_eq!(kinds(&trace), [FindingKind::SlowStage]);
}

#[test]
fn a_probe_that_only_computes_is_not_blocked_for_the_brief_sleeps_around_it() {
    let mut trace = Trace::new(1);
    trace
        .on(0)
        .blocks("t::poll:1", "epoll_wait", 20)
        .within("compute", |call| _ = call.computes("t::compute:2", 10));
    for _ in 0..100 {
        trace
            .on(0)
            .pass(0, MS / 10, 0)
            .within("compute", |call| _ = call.pass(MS, 0, 0))
            .read(true, false);
    }
    let report = trace.report();
    assert_eq!((report.probes[0].own.blocked_ns, report.time.blocked_ns), (0, 30 * MS));
}
