//! One thread works while the rest have nothing to do. The fix spreads that work over them.

use pdbg_report::FindingKind::SerialSection;
use pdbg_traces::simulator::{Barrier, RayonPool, TaskPoll, Thread, run_tokio_tasks};
use pdbg_traces::trace::MS;

use crate::harness::{Case, Setup};
use crate::team::Team;

cases! {
    prelude: Case::finds(SerialSection, "parse");
    between_barriers: Case::finds(SerialSection, "reduce");
    between_team_rounds: Case::finds(SerialSection, "reduce");
    between_rayon_loops: Case::finds(SerialSection, "reduce");
    lone_task: Case::finds(SerialSection, "resize").within_range();
    joined_one_by_one: Case::finds(SerialSection, "main").within_range();
}

const ROUNDS: usize = 10;
const PARALLEL: u64 = 12 * MS;
const SERIAL: u64 = 10 * MS;

async fn prelude(main: Thread<'_>, setup: Setup) {
    main.compute("parse", setup.pick(100 * MS, 0)).await;
    main.scope(setup.threads, async |thread, _| {
        thread.compute("parse", setup.pick(0, setup.share(100 * MS))).await;
        thread.compute("relax", 120 * MS).await;
    })
    .await;
}

async fn between_barriers(main: Thread<'_>, setup: Setup) {
    let [relaxed, reduced] = ["relaxed", "reduced"].map(|it| Barrier::new(main, it, setup.threads));
    main.scope(setup.threads, async |thread, number| {
        for _ in 0..ROUNDS {
            thread.compute("relax", PARALLEL).await;
            relaxed.wait(thread).await;
            if setup.is_fixed || number == 0 {
                thread.compute("reduce", setup.pick(SERIAL, setup.share(SERIAL))).await;
            }
            reduced.wait(thread).await;
        }
    })
    .await;
}

async fn between_team_rounds(main: Thread<'_>, setup: Setup) {
    let team = Team::new(main, setup.threads);
    let worker = async |thread: Thread<'_>, _| {
        for round in 0..ROUNDS {
            let share = async {
                thread.compute("reduce", setup.pick(0, setup.share(SERIAL))).await;
                thread.compute("relax", PARALLEL).await;
            };
            team.serve(thread, round, share).await;
        }
    };
    let leader = async {
        for _ in 0..ROUNDS {
            main.compute("reduce", setup.pick(SERIAL, 0)).await;
            team.lead(main).await;
        }
    };
    main.scope_beside(setup.threads, worker, leader).await;
}

async fn between_rayon_loops(main: Thread<'_>, setup: Setup) {
    RayonPool::run(main, setup.threads, async |pool| {
        for _ in 0..ROUNDS {
            pool.for_each(main, "relax", vec![PARALLEL; setup.threads]).await;
            if setup.is_fixed {
                pool.for_each(main, "reduce", vec![setup.share(SERIAL); setup.threads]).await;
            } else {
                main.compute("reduce", SERIAL).await;
            }
        }
        pool.for_each(main, "relax", vec![PARALLEL; setup.threads]).await;
    })
    .await;
}

/// Each thread is joined before the next is started.
async fn joined_one_by_one(main: Thread<'_>, setup: Setup) {
    let (batches, threads) = setup.pick((setup.threads, 1), (1, setup.threads));
    for _ in 0..batches {
        let batch =
            main.scope(threads, async |thread, _| thread.work_in("t::render:3", 200 * MS).await);
        main.wait_in("t::main:9 libc::pthread_join:0", batch).await;
    }
}

/// One task polls all the items. The fix spawns a task for each worker.
async fn lone_task(main: Thread<'_>, setup: Setup) {
    let tasks = setup.pick(1, setup.threads);
    run_tokio_tasks(main, (setup.threads, tasks), "batch", async |thread, polls| {
        thread.compute("resize", 100 * MS * (setup.threads / tasks) as u64 / 4).await;
        if polls == 3 { TaskPoll::Ready } else { TaskPoll::Pending(0) }
    })
    .await;
}
