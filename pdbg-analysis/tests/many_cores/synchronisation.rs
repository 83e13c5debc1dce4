//! Synchronisation that is not needed, or is of the wrong kind. The fix removes or replaces it.

use std::cell::Cell;

use pdbg_report::FindingKind::{InappropriateSync, UnnecessarySync};
use pdbg_traces::simulator::{Barrier, Condvar, Mutex, TaskPoll, Thread, US, run_tokio_tasks};
use pdbg_traces::trace::MS;

use crate::harness::{Case, Setup};

cases! {
    private_locks: Case::finds(UnnecessarySync, "fill");
    second_barrier: Case::finds(UnnecessarySync, "solve");
    unawaited_notifications: Case::finds(UnnecessarySync, "collect");
    locked_counter: Case::finds(InappropriateSync, "count");
    broadcast_to_pool: Case::finds(InappropriateSync, "submit").mostly_blocked();
    polling_with_naps: Case::finds(InappropriateSync, "append");
    polling_for_news: Case::finds(InappropriateSync, "watch").threads_per_core(1.5);
    joined_sleeper: Case::finds(InappropriateSync, "watch");
    sleep_in_a_poll: Case::finds(InappropriateSync, "fetch").mostly_blocked();
}

async fn private_locks(main: Thread<'_>, setup: Setup) {
    const ITEMS: u64 = 3_000_000;
    main.scope(setup.threads, async |thread, _| {
        let lock = Mutex::new::<Vec<u64>>(thread, "buffer");
        match setup.is_fixed {
            false => thread.call("fill", lock.write_alone(thread, ITEMS, 25)).await,
            true => thread.compute("fill", ITEMS * 25).await,
        }
    })
    .await;
}

/// The rounds are about as long as it takes to wake all the threads.
async fn second_barrier(main: Thread<'_>, setup: Setup) {
    let step = (30 + setup.threads as u64) * US;
    let [solved, ready] = ["solved", "ready"].map(|it| Barrier::new(main, it, setup.threads));
    let solve = async |thread: Thread<'_>| {
        for _ in 0..25 * MS / step {
            thread.work(step).await;
            solved.wait(thread).await;
            if !setup.is_fixed {
                ready.wait(thread).await;
            }
        }
    };
    main.scope(setup.threads, async |thread, _| thread.call("solve", solve(thread)).await).await;
}

async fn unawaited_notifications(main: Thread<'_>, setup: Setup) {
    const ITEMS: u64 = 250_000;
    let filled = Condvar::new(main, "filled");
    main.scope(setup.threads, async |thread, _| match setup.is_fixed {
        false => thread.call("collect", filled.notify_nobody(thread, ITEMS, 300)).await,
        true => thread.compute("collect", ITEMS * 300).await,
    })
    .await;
}

/// The threads together come to the lock every 60 ns. The fix counts in a local.
async fn locked_counter(main: Thread<'_>, setup: Setup) {
    let lock = Mutex::new::<u64>(main, "hits");
    let (items, each) = (setup.share(250_000), 60 * setup.threads as u64);
    let count = async |thread: Thread<'_>| {
        for _ in 0..setup.pick(items, 1) {
            thread.work(thread.around(each, setup.pick(0.5, 0.0)) * setup.pick(1, items)).await;
            lock.write(thread, async {}).await;
        }
    };
    main.scope(setup.threads, async |thread, _| thread.call("count", count(thread)).await).await;
}

/// Each job wakes the whole pool, and the next is made once it is done. The fix wakes one worker.
async fn broadcast_to_pool(main: Thread<'_>, setup: Setup) {
    let workers = setup.threads.max(8);
    let lock = Mutex::new::<Vec<u64>>(main, "jobs");
    let (filled, queued) = (Condvar::new(main, "filled"), Cell::new(0));
    let worker = async |thread: Thread<'_>, _| loop {
        let guard = filled.lock_and_wait_while(thread, &lock, || queued.get() == 0).await;
        queued.set(queued.get() - 1);
        lock.unlock(thread, guard).await;
        thread.compute("serve", 5 * US).await;
    };
    let submit = async {
        for _ in 0..40_000 / workers {
            main.call("receive", main.sleep(3 * workers as u64 * US)).await;
            lock.write(main, async { queued.set(queued.get() + 1) }).await;
            match setup.is_fixed {
                false => filled.notify_all(main).await,
                true => filled.notify_one(main).await,
            }
        }
    };
    main.with_threads(workers, &[], worker, main.call("submit", submit)).await;
}

/// The lock is held for a tenth of the time. The fix calls `lock`.
async fn polling_with_naps(main: Thread<'_>, setup: Setup) {
    let lock = Mutex::new::<Vec<u64>>(main, "log");
    let prepare = (10 * setup.threads as u64).max(200) * US;
    main.scope(setup.threads, async |thread, _| {
        for _ in 0..(100 * MS / prepare).max(40) {
            thread.compute("prepare", thread.around(prepare, 0.1)).await;
            let append = thread.work(setup.share(prepare / 10));
            match setup.is_fixed {
                false => thread.call("append", lock.poll(thread, Some(8 * prepare), append)).await,
                true => thread.call("append", lock.write(thread, append)).await,
            }
        }
    })
    .await;
}

/// The watchers take cores from a worker on each. The fix has them wait at a condvar.
async fn polling_for_news(main: Thread<'_>, setup: Setup) {
    let workers = main.computer().cores;
    let lock = Mutex::new::<Vec<u64>>(main, "status");
    let (done, left) = (Condvar::new(main, "done"), Cell::new(workers));
    main.scope(setup.threads, async |thread, number| {
        if number < workers {
            thread.compute("relax", 150 * MS).await;
            lock.write(thread, async { left.set(left.get() - 1) }).await;
            if setup.is_fixed && left.get() == 0 {
                done.notify_all(thread).await;
            }
        } else if setup.is_fixed {
            let guard = done.lock_and_wait_while(thread, &lock, || left.get() > 0).await;
            lock.unlock(thread, guard).await;
        } else {
            thread.call("watch", lock.watch(thread, || left.get() == 0)).await;
        }
    })
    .await;
}

/// A watcher looks at a flag once a second, and is joined after the work. The fix wakes it.
async fn joined_sleeper(main: Thread<'_>, setup: Setup) {
    let watcher = async |thread: Thread<'_>, _| {
        let nap = "t::watch:7 libc::clock_nanosleep:0";
        thread.sleep_in(nap, "clock_nanosleep", None, setup.pick(1_000 * MS, 200 * MS)).await;
    };
    let work =
        main.scope(setup.threads, async |thread, _| thread.work_in("t::walk:3", 200 * MS).await);
    main.scope_beside(1, watcher, work).await;
}

/// The fix awaits the sleep.
async fn sleep_in_a_poll(main: Thread<'_>, setup: Setup) {
    const WAIT: u64 = 20 * MS;
    run_tokio_tasks(main, (setup.threads, 4 * setup.threads), "request", async |thread, polls| {
        if !setup.is_fixed {
            thread.compute("parse", 200 * US).await;
            thread.call("fetch", thread.sleep(WAIT)).await;
        } else if polls % 2 == 0 {
            thread.compute("parse", 200 * US).await;
            return TaskPoll::Pending(WAIT);
        }
        // Each request makes three of them, and yields between.
        let is_done = polls == setup.pick(2, 5);
        if is_done { TaskPoll::Ready } else { TaskPoll::Pending(0) }
    })
    .await;
}
