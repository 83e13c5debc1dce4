//! The remedy follows from what the stacks show, and not from the kind alone.

use pdbg_core::record::KernelWork::{self, SystemCall};
use pdbg_core::record::{FileKind, OpenFile};
use pdbg_report::Finding;
use pdbg_report::FindingKind::{self, *};
use pdbg_traces::trace::{Actor, Trace};

const LOCK: &str = "std::sys::sync::mutex::futex::Mutex::lock_contended:1";
const FUTEX: KernelWork = SystemCall(Some("futex"));

#[track_caller]
fn assert_advises(trace: &Trace, kind: FindingKind, advice: &str) -> Finding {
    let first = trace.report().findings.into_iter().next().expect("a finding");
    assert!(first.kind == kind && first.remedy.contains(advice), "{first:#?}");
    first
}

/// Two threads do the same, 20 times over.
fn side_by_side(turn: impl Fn(&mut Actor<'_>)) -> Trace {
    let mut trace = Trace::new(2);
    [0, 1].repeat(20).into_iter().for_each(|thread| turn(&mut trace.on(thread)));
    trace
}

/// Two threads take turns at a hidden lock, which this `stack` takes, and do something `under` it.
fn taking_turns(stack: &str, under: impl Fn(&mut Actor<'_>)) -> Trace {
    let mut trace = Trace::new(2);
    let lock = trace.hooked(&format!("{stack} {LOCK}"));
    for round in 0..20 {
        under(&mut trace.on(round % 2));
        let released = trace.on(round % 2).signals(lock, false).now();
        trace.on(1 - round % 2).waits(lock, released);
    }
    trace
}

#[test]
fn a_query_is_named_however_deep_it_lies() {
    let frames = |name: &str| (0..30).map(|it| format!("std::{name}{it}:1 ")).collect::<String>();
    let query = "std::thread::available_parallelism";
    let stack = format!("t::new:4 {}{query}:1 {}libc::open:0", frames("outer"), frames("inner"));
    let trace = side_by_side(|thread| {
        thread.computes("t::fill:5", 1).in_kernel(&stack, SystemCall(Some("openat")), 3);
    });
    assert_eq!(assert_advises(&trace, SystemOverhead, query).line, 4);
}

#[test]
fn a_lock_that_std_keeps_for_a_query_is_avoided_and_not_split() {
    let with = |call: &str| {
        taking_turns(&format!("t::fail:3 {call}:1"), |held| {
            held.computes(&format!("t::fail:3 {call}:2"), 5);
        })
    };
    assert_advises(&with("std::backtrace::Backtrace::create"), LockContention, "avoid that call");
    assert_advises(
        &with("std::sync::poison::mutex::Mutex::lock"),
        LockContention,
        "out of the lock",
    );
}

#[test]
fn the_try_that_taking_a_lock_begins_with_is_no_fight_over_it() {
    let first = |call: &str| {
        let stack = format!(
            "t::add:3 lock_api::rwlock::RwLock::{call}:1 parking_lot::try_lock_shared_fast:1"
        );
        let trace = side_by_side(|thread| _ = thread.computes("t::add:4", 1).computes(&stack, 3));
        trace.report().findings[0].kind
    };
    assert_eq!(first("read"), FindingKind::FineGrained);
    assert_ne!(first("try_read"), FindingKind::FineGrained);
}

#[test]
fn a_lock_around_a_files_cursor_is_replaced_by_offsets() {
    let with = |call| {
        taking_turns("t::page:2", |held| {
            held.computes("t::page:4", 4).in_kernel(
                "t::page:3 libc::f:0",
                SystemCall(Some(call)),
                1,
            );
        })
    };
    assert_advises(&with("lseek"), LockContention, "read_at");
    assert_advises(&with("read"), LockContention, "out of the lock");
}

#[test]
fn a_serial_drop_is_skipped_and_other_serial_work_is_spread() {
    let ending_in = |stack| {
        let mut trace = Trace::new(2);
        trace.on(1).computes("t::fill:1", 50).ends();
        trace.on(0).computes("t::fill:1", 50).computes(stack, 50);
        trace
    };
    let dropped = ending_in("t::main:9 core::ptr::drop_in_place:1");
    let skipped = assert_advises(&dropped, SerialSection, "mem::forget");
    let spread =
        assert_advises(&ending_in("t::main:9 core::slice::sort:1"), SerialSection, "spread");
    assert_eq!([skipped.lost_ns, spread.lost_ns], [200_000_000, 100_000_000]);
}

#[test]
fn an_allocator_is_replaced_only_if_it_is_the_systems() {
    let with = |inside: &str| {
        let stack = format!("t::parse:6 alloc::alloc::alloc:1 {inside}");
        side_by_side(|thread| _ = thread.computes("t::check:7", 1).in_kernel(&stack, FUTEX, 2))
    };
    assert_advises(&with("libc::malloc:0"), AllocatorContention, "make mimalloc or jemalloc");
    let found = assert_advises(&with("mimalloc::alloc:1"), AllocatorContention, "reuse buffers");
    assert_eq!((&*found.subject, found.remedy.contains("jemalloc")), ("mimalloc", false));
}

#[test]
fn waiting_for_a_child_to_start_is_the_cost_of_starting_it_and_no_io() {
    let with = |call: &str| {
        let spawn = "t::run:4 std::sys::process::unix::Command::spawn:1";
        let socket = Some(OpenFile { descriptor: 5, kind: FileKind::Socket });
        side_by_side(|thread| {
            let thread = thread.computes("t::run:3", 1);
            thread.in_kernel(&format!("{spawn} libc::{call}:0"), SystemCall(Some("clone")), 2);
            thread.blocks_on(&format!("{spawn} libc::recv:0"), "recvfrom", socket, 20, 1_000);
        })
    };
    assert_advises(&with("fork"), SystemOverhead, "avoid the fork");
    assert_advises(&with("posix_spawn"), SystemOverhead, "keep one running");
}

#[test]
fn the_starts_of_threads_do_not_take_the_work_with_them_nor_hide_a_channel() {
    let mut trace = Trace::new(1).on_cores(1);
    for _ in 0..20 {
        let start = "t::main:5 std::thread::spawn:1 libc::pthread_create:0";
        let child = trace.on(0).in_kernel(start, SystemCall(Some("clone3")), 2).spawns();
        // Without line tables, the closure has no frame of its own.
        let inlined = "std::sys::backtrace::__rust_begin_short_backtrace:0";
        let send = "t::emit:8 crossbeam_channel::channel::send:1";
        let ended = trace.on(child).computes(inlined, 6).computes(send, 2).now();
        trace.on(child).ends();
        let since = trace.on(0).now();
        trace.on(0).pass(0, ended - since, 0).read(true, false);
    }
    let findings = trace.report().findings;
    let mut lines: Vec<_> = findings.iter().map(|found| (found.kind, found.line)).collect();
    lines.sort_by_key(|line| line.1);
    assert_eq!(lines, [(FineGrained, 5), (FineGrained, 8)]);
    assert!(findings.iter().all(|found| found.speedup < Some(1.5)), "{findings:#?}");
}
