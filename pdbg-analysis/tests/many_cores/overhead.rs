//! Losses that burn CPU or leave no wait, in programs that have no probes and are known by their stacks.

use std::cell::Cell;

use pdbg_core::record::FileKind;
use pdbg_report::FindingKind::{
    AllocatorContention, FineGrained, IoBound, LoadImbalance, LockContention, SerialSection,
    SystemOverhead,
};
use pdbg_traces::simulator::{Channel, Mutex, Thread, US};
use pdbg_traces::trace::MS;

use crate::harness::{Case, Setup};

cases! {
    tiny_parallel_loop: Case::finds(FineGrained, "norm").within_range();
    item_by_item: Case::finds(FineGrained, "walk").within_range();
    thread_per_item: Case::finds(FineGrained, "dispatch").within_range();
    // These sleep about once a tick. A sample then also stands for time from before the sleep.
    shared_arena: Case::finds(AllocatorContention, "parse").within_range().known_error_elsewhere(0.0..=110.0);
    mapping_each_time: Case::finds(SystemOverhead, "invoke").within_range().known_error_elsewhere(0.0..=160.0);
    unbuffered_reads: Case::finds(SystemOverhead, "scan").within_range();
    retried_reads: Case::finds(SystemOverhead, "receive").within_range();
    printing_lines: Case::finds(LockContention, "report").within_range();
    sync_each_record: Case::finds(IoBound, "commit").within_range();
    full_pipe: Case::finds(IoBound, "emit").within_range();
    polling_pool: Case::finds(LoadImbalance, "search").within_range();
    spawned_loader: Case::finds(SerialSection, "load");
}

/// No multiple of a tick, so that samples fall on every part of a turn.
const TURN: u64 = 370 * US;
const TURNS: usize = 400;

/// Every thread takes turns at `step`, and then at its work.
async fn in_turns(main: Thread<'_>, setup: Setup, work: &str, step: impl AsyncFn(Thread<'_>)) {
    main.scope(setup.threads, async |thread, _| {
        for _ in 0..TURNS {
            step(thread).await;
            thread.work_in(work, thread.around(TURN, 0.5)).await;
        }
    })
    .await;
}

async fn tiny_parallel_loop(main: Thread<'_>, setup: Setup) {
    let work = "rayon_core::registry::run:1 rayon::iter::plumbing::helper:1 t::norm::{closure#0}:7";
    in_turns(main, setup, work, async |thread| {
        thread
            .work_in("t::main:1 t::norm:7 rayon_core::registry::inject:1", setup.pick(TURN, 0))
            .await;
        let idling =
            "rayon_core::registry::run:1 rayon_core::sleep::no_work_found:1 libc::sched_yield:0";
        thread.system_call(idling, "sched_yield", 0, setup.pick(3 * TURN, 0)).await;
    })
    .await;
}

async fn item_by_item(main: Thread<'_>, setup: Setup) {
    in_turns(main, setup, "t::walk:3 t::visit:9", async |thread| {
        thread
            .work_in(
                "t::walk:4 crossbeam_channel::channel::send:1",
                setup.pick(2 * TURN, TURN / 100),
            )
            .await;
    })
    .await;
}

/// Starting a thread takes the dispatcher longer than its item takes the thread.
async fn thread_per_item(main: Thread<'_>, setup: Setup) {
    let start = "t::main:1 t::dispatch:5 std::thread::spawn:1 libc::pthread_create:0";
    for _ in 0..TURNS {
        main.system_call(start, "clone3", 0, setup.pick(2 * TURN, 0)).await;
        let item = async |thread: Thread<'_>, _| {
            thread.work_in("t::serve:4", thread.around(TURN, 0.5)).await
        };
        if setup.is_fixed { item(main, 0).await } else { main.scope(1, item).await }
    }
}

async fn shared_arena(main: Thread<'_>, setup: Setup) {
    let malloc = "t::worker:1 t::parse:6 alloc::alloc::alloc:1 libc::malloc:0";
    in_turns(main, setup, "t::worker:1 t::check:2", async |thread| {
        thread.work_in(malloc, thread.around(setup.pick(TURN, TURN / 20), 0.9)).await;
        if !setup.is_fixed {
            thread.system_call(malloc, "futex", 0, thread.around(TURN, 0.9)).await;
            thread.sleep_in(malloc, "futex", None, thread.around(TURN, 0.9)).await;
        }
    })
    .await;
}

async fn mapping_each_time(main: Thread<'_>, setup: Setup) {
    in_turns(main, setup, "t::worker:1 t::invoke:3", async |thread| {
        if !setup.is_fixed {
            thread.system_call("t::worker:1 t::invoke:2 libc::mmap:0", "mmap", 0, TURN).await;
            thread.system_call("t::worker:1 t::invoke:4 libc::munmap:0", "munmap", 0, TURN).await;
            thread
                .sleep_in("t::worker:1 t::invoke:4 libc::munmap:0", "munmap", None, 2 * TURN)
                .await;
        }
    })
    .await;
}

async fn unbuffered_reads(main: Thread<'_>, setup: Setup) {
    in_turns(main, setup, "t::worker:1 t::scan:3", async |thread| {
        let (bytes, time) = setup.pick((4, 3 * TURN), (8_192, TURN / 10));
        thread.system_call("t::worker:1 t::scan:2 libc::read:0", "read", bytes, time).await;
    })
    .await;
}

async fn retried_reads(main: Thread<'_>, setup: Setup) {
    in_turns(main, setup, "t::worker:1 t::route:3", async |thread| {
        let (stack, would_block) =
            ("t::worker:1 t::receive:2 libc::recv:0", (-11_i64).cast_unsigned());
        thread.system_call(stack, "recvfrom", would_block, setup.pick(TURN, 0)).await;
    })
    .await;
}

async fn printing_lines(main: Thread<'_>, setup: Setup) {
    in_turns(main, setup, "t::worker:1 t::solve:3", async |thread| {
        let print = "t::worker:1 t::report:8 std::io::stdio::_print:1 libc::write:0";
        thread.system_call(print, "write", 20, setup.pick(2 * TURN, TURN / 100)).await;
    })
    .await;
}

async fn sync_each_record(main: Thread<'_>, setup: Setup) {
    in_turns(main, setup, "t::worker:1 t::encode:3", async |thread| {
        if !setup.is_fixed {
            thread
                .sleep_in(
                    "t::worker:1 t::commit:5 libc::fsync:0",
                    "fsync",
                    Some(FileKind::File),
                    3 * TURN,
                )
                .await;
        }
    })
    .await;
}

/// The lock is held through writes to a slow reader. Freeing it would gain nothing, so the variant is
/// a run as long that waits for a timer.
async fn full_pipe(main: Thread<'_>, setup: Setup) {
    let (lock, each) = (Mutex::new::<[u8; 99]>(main, "out"), setup.share(400 * MS) / 2);
    main.scope(setup.threads, async |thread, _| {
        for _ in 0..2 {
            match setup.is_fixed {
                true => thread.sleep(200 * MS).await,
                false => {
                    let write = thread.sleep_in(
                        "t::emit:5 libc::write:0",
                        "write",
                        Some(FileKind::Pipe),
                        each,
                    );
                    lock.write(thread, write).await;
                }
            }
        }
    })
    .await;
}

/// One job is as long as all threads' shares of the rest, and the idle workers poll with sleeps.
async fn polling_pool(main: Thread<'_>, setup: Setup) {
    let left = Cell::new(setup.threads);
    main.scope(setup.threads, async |thread, number| {
        let large = setup.pick(if number == 0 { 400 * MS } else { 0 }, setup.share(400 * MS));
        thread.work_in("t::worker:1 t::search:4", 100 * MS + large).await;
        left.set(left.get() - 1);
        while left.get() > 0 {
            thread
                .sleep_in("t::worker:2 libc::clock_nanosleep:0", "clock_nanosleep", None, MS)
                .await;
        }
    })
    .await;
}

/// A spawned thread loads the input, and tells the main thread through a channel.
async fn spawned_loader(main: Thread<'_>, setup: Setup) {
    let loaded = Channel::new(main, "loaded", 1, 1);
    let loader = async |thread: Thread<'_>, _| {
        thread.work_in("t::load:2", setup.pick(300 * MS, 0)).await;
        loaded.send(thread).await;
    };
    main.scope_beside(1, loader, async { _ = loaded.receive(main).await }).await;
    main.scope(setup.threads, async |thread, _| {
        thread.work_in("t::solve:3", 200 * MS + setup.pick(0, setup.share(300 * MS))).await;
    })
    .await;
}
