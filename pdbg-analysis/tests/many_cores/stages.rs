//! One stage of a pipeline holds up the other. The fix runs it on twice the threads.

use std::cell::Cell;

use pdbg_report::FindingKind::SlowStage;
use pdbg_traces::simulator::{Channel, Thread, US};
use pdbg_traces::trace::MS;

use crate::harness::{Case, Setup};

cases! {
    slow_producers: Case::finds(SlowStage, "compress").mostly_blocked();
    slow_consumers: Case::finds(SlowStage, "compress").mostly_blocked();
    // On two cores the rule allows for Linux's uneven run queues, which the simulator does not have.
    cores_to_spare: Case::finds(SlowStage, "compress").known_error_elsewhere(-12.0..=10.0);
    one_slow_producer: Case::finds(SlowStage, "compress").mostly_blocked();
}

/// A stage's threads, its probe, and the time that it takes over an item.
type Stage = (usize, &'static str, u64);

async fn pipeline(main: Thread<'_>, items: usize, first: Stage, second: Stage) {
    let channel = Channel::new(main, "items", first.0.min(second.0).max(4), items);
    let left = Cell::new(items);
    main.scope(first.0 + second.0, async |thread, number| {
        while number < first.0 && left.replace(left.get().saturating_sub(1)) > 0 {
            thread.compute(first.1, thread.around(first.2, 0.2)).await;
            channel.send(thread).await;
        }
        while number >= first.0 && channel.receive(thread).await {
            thread.compute(second.1, thread.around(second.2, 0.2)).await;
        }
    })
    .await;
}

/// The slow stage has half the cores. All other threads are the quick one's, and mostly wait.
fn on_half_the_cores(main: Thread<'_>, setup: Setup) -> (usize, Stage, Stage) {
    let slow = main.computer().cores / 2;
    let compress = (setup.pick(slow, 2 * slow), "compress", 2 * MS);
    (100 * slow, compress, (setup.threads - slow, "copy", 250 * US))
}

async fn slow_producers(main: Thread<'_>, setup: Setup) {
    let (items, slow, quick) = on_half_the_cores(main, setup);
    pipeline(main, items, slow, quick).await;
}

async fn slow_consumers(main: Thread<'_>, setup: Setup) {
    let (items, slow, quick) = on_half_the_cores(main, setup);
    pipeline(main, items, quick, slow).await;
}

/// Each stage has a quarter of the cores, and the first takes twice as long.
async fn cores_to_spare(main: Thread<'_>, setup: Setup) {
    let each = (setup.threads / 4).max(1);
    let compress = (setup.pick(each, 2 * each), "compress", 4 * MS);
    pipeline(main, 60 * each, compress, (each, "copy", 2 * MS)).await;
}

/// One thread feeds all the others, which could just keep up with two.
async fn one_slow_producer(main: Thread<'_>, setup: Setup) {
    let consumers = (setup.threads - 2).max(2);
    let items = (24 * consumers).max(4_000);
    let channel = Channel::new(main, "items", 64, items);
    let producers = setup.pick(1, 2);
    // On two cores the consumers share the producers', and need slack for that. A lone one would be the
    // next slow stage.
    let store = if setup.threads == 2 { 40 * US } else { consumers as u64 * 100 * US - 20 * US };
    main.scope(producers + consumers, async |thread, number| {
        for _ in (0..items / producers).filter(|_| number < producers) {
            thread.compute("compress", 200 * US).await;
            channel.send(thread).await;
        }
        while number >= producers && channel.receive(thread).await {
            thread.call("store", thread.sleep(store)).await;
        }
    })
    .await;
}
