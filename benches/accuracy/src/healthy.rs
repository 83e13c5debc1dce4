//! Programs that no remedy would speed up, though most of them wait a lot. None may get a finding.

use std::hint::black_box;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use pdbg::probe;
use pdbg::sync::{Barrier, Condvar, Mutex, RwLock, mpsc};
use rayon::prelude::*;

use crate::Program;
use crate::work::{compute, on_threads, on_tokio, side_by_side, sleep, start_rayon, steps};

/// Every healthy program.
pub const PROGRAMS: &[Program] = &[
    Program { name: "healthy-barriers", run: balanced_barriers },
    Program { name: "healthy-idle-pool", run: idle_pool },
    Program { name: "healthy-server", run: server },
    Program { name: "healthy-only-joins", run: only_joins },
    Program { name: "healthy-sequential", run: sequential },
    Program { name: "healthy-rayon", run: well_fed_rayon },
    Program { name: "healthy-rayon-recursion", run: recursive_joins },
    Program { name: "healthy-tokio-server", run: tokio_server },
    Program { name: "healthy-tokio-offload", run: tokio_offload },
    Program { name: "healthy-many-threads", run: many_threads },
    Program { name: "healthy-pipeline", run: balanced_pipeline },
    Program { name: "healthy-brief-locks", run: brief_locks },
    Program { name: "healthy-shards", run: shards },
    Program { name: "healthy-monitored", run: monitored },
    Program { name: "healthy-try-or-go-on", run: try_or_go_on },
    Program { name: "healthy-broadcast", run: broadcast },
    Program { name: "healthy-rare-reads", run: rare_reads },
    Program { name: "healthy-transactions", run: disjoint_transactions },
];

#[probe]
fn decode(micros: u64) -> u64 {
    compute(micros)
}

#[probe]
fn render(micros: u64) -> u64 {
    compute(micros)
}

/// The threads run different code, for equally long.
fn balanced_barriers() {
    let barrier = Barrier::named("step", 2);
    on_threads(2, |thread| {
        for _ in 0..100 {
            [decode, render][thread as usize](5_000);
            barrier.wait();
        }
    });
}

/// Jobs are rare. One worker waits for the next with the receiver locked, and the rest for the lock.
fn idle_pool() {
    let (sender, receiver) = mpsc::channel();
    let receiver = Mutex::named("jobs", receiver);
    let submit = move || {
        for _ in 0..25 {
            sleep(20_000);
            sender.send(1_000).unwrap();
        }
    };
    let work = |_| {
        loop {
            let Ok(job) = receiver.lock().unwrap().recv() else { break };
            render(job);
        }
    };
    side_by_side(submit, || on_threads(3, work));
}

/// A handler waits for a listener, which waits on a socket for a client that is in no hurry.
fn server() {
    let (mut client, mut socket) = UnixStream::pair().unwrap();
    let (sender, requests) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || {
            for _ in 0..50 {
                sleep(10_000);
                client.write_all(b"?").unwrap();
            }
        });
        scope.spawn(move || {
            while socket.read(&mut [0]).unwrap() > 0 {
                sender.send(decode(100)).unwrap();
            }
        });
        scope.spawn(move || requests.iter().for_each(|_| _ = render(1_000)));
    });
}

/// The main thread waits for the whole run.
fn only_joins() {
    for worker in [(); 2].map(|()| thread::spawn(|| render(500_000))) {
        worker.join().unwrap();
    }
}

/// A core is free throughout, but nothing here was meant to be parallel.
fn sequential() {
    for _ in 0..100 {
        decode(1_000);
        render(4_000);
    }
}

/// The items are uneven, but so many that stealing evens them out.
fn well_fed_rayon() {
    start_rayon();
    (0..5_000_u64).into_par_iter().for_each(|item| _ = render(50 + item % 300));
}

/// A worker often waits in a `join`, and steals meanwhile.
fn recursive_joins() {
    #[probe]
    fn divide(size: u64) {
        if size < 4 {
            render(60);
        } else {
            #[probe]
            rayon::join(|| divide(size / 3), || divide(size - size / 3));
        }
    }
    start_rayon();
    divide(40_000);
}

/// Requests come now and then, so the workers are mostly parked, one of them in the kernel's poll.
fn tokio_server() {
    #[probe]
    async fn connection(number: u64) {
        for _ in 0..40 {
            tokio::time::sleep(Duration::from_millis(5 + number)).await;
            decode(200 + 150 * number);
        }
    }
    on_tokio(6, connection);
}

/// Tasks do block, but in the two ways that tokio provides.
fn tokio_offload() {
    #[probe]
    fn query() {
        sleep(10_000);
    }
    #[probe]
    async fn request(_: u64) {
        for _ in 0..20 {
            tokio::task::spawn_blocking(query).await.unwrap();
            tokio::task::block_in_place(query);
            decode(100);
        }
    }
    on_tokio(8, request);
}

/// Threads wait long at the barrier, but only while the others keep every core busy.
fn many_threads() {
    let threads = 2 * thread::available_parallelism().unwrap().get();
    let barrier = Barrier::named("step", threads);
    on_threads(threads as u64, |_| {
        for _ in 0..4 {
            render(60_000);
            barrier.wait();
        }
    });
}

/// Both stages take as long over an item.
fn balanced_pipeline() {
    let (sender, receiver) = mpsc::sync_channel(16);
    side_by_side(
        move || (0..500).for_each(|_| sender.send(decode(1_000)).unwrap()),
        move || receiver.iter().for_each(|_| _ = render(1_000)),
    );
}

/// The long holds are all reads, which overlap, and the exclusive ones are brief.
fn brief_locks() {
    let (scene, total) = (RwLock::named("scene", 100), Mutex::named("total", 0));
    on_threads(2, |_| {
        for _ in 0..5_000 {
            let pixel = render(*scene.read().unwrap());
            *total.lock().unwrap() ^= pixel;
        }
    });
}

/// Locks are hot and hardly ever waited for, but each is taken by both threads.
fn shards() {
    #[repr(align(128))]
    struct Shard(Mutex<Vec<u64>>);

    let shards: Vec<_> = (0..1_024).map(|_| Shard(Mutex::named("shard", vec![0]))).collect();
    on_threads(2, |thread| {
        let mut key = thread + 1;
        for _ in 0..100_000 {
            key = key.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let value = steps(1_200);
            shards[(key >> 54) as usize].0.lock().unwrap()[0] ^= value;
        }
    });
}

/// One thread takes a hot lock nearly every time, but another does look.
fn monitored() {
    let progress = Mutex::named("progress", vec![0]);
    side_by_side(
        || (0..4_000_000).for_each(|_| progress.lock().unwrap()[0] += steps(20) & 1),
        || {
            for _ in 0..20 {
                sleep(5_000);
                black_box(progress.lock().unwrap()[0]);
            }
        },
    );
}

/// Threads that find a lock taken have other work to do.
fn try_or_go_on() {
    let compacting = Mutex::named("compacting", ());
    on_threads(2, |_| {
        for _ in 0..2_500 {
            match compacting.try_lock() {
                Ok(_only_one) => decode(100),
                Err(_) => compute(100),
            };
        }
    });
}

/// Every thread that a broadcast wakes has work to do.
fn broadcast() {
    const FRAMES: u64 = 40;

    let (frame, began) = (Mutex::new(0), Condvar::named("began"));
    let tick = || {
        for _ in 0..FRAMES {
            sleep(6_000);
            *frame.lock().unwrap() += 1;
            began.notify_all();
        }
    };
    let draw = |_| {
        for next in 1..=FRAMES {
            drop(began.wait_while(frame.lock().unwrap(), |frame| *frame < next).unwrap());
            render(1_000);
        }
    };
    side_by_side(tick, || on_threads(4, draw));
}

/// A mutex is only ever read, but too seldom for that to matter.
fn rare_reads() {
    let settings = Mutex::named("settings", vec![100]);
    on_threads(2, |_| {
        for _ in 0..2_500 {
            let micros = settings.lock().unwrap()[0];
            render(micros);
        }
    });
}

/// Transactions overlap all the time, on one resource, and all read a key that nobody writes. One in
/// ten gives up for reasons of its own.
fn disjoint_transactions() {
    #[probe]
    fn post(thread: u64, number: u64) {
        let mut transaction = pdbg::Transaction::begin("post");
        transaction.read("rows", u64::MAX);
        transaction.write("rows", 2 * number + thread);
        compute(25);
        if !number.is_multiple_of(10) {
            transaction.commit();
        }
    }

    on_threads(2, |thread| (0..20_000).for_each(|number| post(thread, number)));
}
