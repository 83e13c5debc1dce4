//! Times the analysis of simulated runs that keep 128 cores busy, thinned by the real governor. It must
//! take well under a second for each of the run's. The exit status is 1 if it takes over half of that,
//! which leaves the rest for reading the rings and for unwinding.

use std::process::ExitCode;
use std::time::Instant;

use pdbg_core::record::{Record, ThreadRecord};
use pdbg_traces::simulator::{Barrier, Channel, Computer, Mutex, Thread, US, simulate};
use pdbg_traces::trace::MS;

const CORES: usize = 128;
const LENGTH: u64 = 3_000 * MS;
const MAX_LOAD: f64 = 0.5;

fn main() -> ExitCode {
    println!("| Program | Tick, ms | Records a second | Of a core | Sampled over running time |");
    println!("|---|---|---|---|---|");
    let loads = [250, 1_000].map(|tick_hz| {
        let computer = Computer { tick_hz, ..Computer::with_cores(CORES) };
        [
            measure("calls", computer, calls),
            measure("barrier", computer, barrier),
            measure("mutex", computer, mutex),
            measure("channels", computer, channels),
        ]
    });
    ExitCode::from(u8::from(loads.as_flattened().iter().any(|&load| load > MAX_LOAD)))
}

fn measure(name: &str, computer: Computer, program: impl AsyncFn(Thread<'_>)) -> f64 {
    let run = simulate(computer, program);
    let weight = |record: &Record| match record {
        Record::Thread(_, _, ThreadRecord::Sample(sample)) => sample.weight.as_f64(),
        _ => 0.0,
    };
    let (records, sampled) = (run.records.len(), run.records.iter().map(weight).sum::<f64>());
    let began = Instant::now();
    let report = run.report();
    let seconds = report.wall_ns as f64 / 1e9;
    let load = began.elapsed().as_secs_f64() / seconds;
    println!(
        "| {name} | {} | {:.0} | {:.0}% | {:.3} |",
        1_000 / computer.tick_hz,
        records as f64 / seconds,
        100.0 * load,
        sampled / report.time.running_ns() as f64,
    );
    load
}

/// Each call is just long enough to be traced, unless it is thinned out.
async fn calls(main: Thread<'_>) {
    main.scope(CORES, async |thread, _| {
        for _ in 0..LENGTH / (120 * US) {
            thread.compute("step", 120 * US).await;
        }
    })
    .await;
}

async fn barrier(main: Thread<'_>) {
    let barrier = Barrier::new(main, "step", CORES);
    main.scope(CORES, async |thread, _| {
        for _ in 0..LENGTH / (2 * MS) {
            thread.compute("relax", thread.around(1_500 * US, 0.2)).await;
            barrier.wait(thread).await;
        }
    })
    .await;
}

async fn mutex(main: Thread<'_>) {
    let locks = Vec::from_iter((0..CORES / 4).map(|_| Mutex::new::<Vec<u8>>(main, "shard")));
    main.scope(CORES, async |thread, number| {
        for _ in 0..LENGTH / (500 * US) {
            thread.compute("prepare", thread.around(400 * US, 0.5)).await;
            locks[number / 4].write(thread, thread.compute("encode", 80 * US)).await;
        }
    })
    .await;
}

/// Each pair of threads has one, whose receiver waits for every item.
async fn channels(main: Thread<'_>) {
    let items = (LENGTH / MS) as usize;
    let all = Vec::from_iter((0..CORES / 2).map(|_| Channel::new(main, "items", 8, items)));
    main.scope(CORES, async |thread, number| {
        for _ in (0..items).filter(|_| number % 2 == 0) {
            thread.compute("parse", MS).await;
            all[number / 2].send(thread).await;
        }
        while number % 2 == 1 && all[number / 2].receive(thread).await {
            thread.compute("store", 700 * US).await;
        }
    })
    .await;
}
