//! Programs that no remedy would speed up, though most of them wait a lot. None may get a finding.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;

use pdbg::probe;
use pdbg::sync::{Barrier, Mutex, RwLock, mpsc};
use rayon::prelude::*;

use crate::Program;
use crate::work::{compute, on_threads, side_by_side, sleep, start_rayon};

/// Every healthy program.
pub const PROGRAMS: &[Program] = &[
    Program { name: "healthy-barriers", run: balanced_barriers },
    Program { name: "healthy-idle-pool", run: idle_pool },
    Program { name: "healthy-server", run: server },
    Program { name: "healthy-only-joins", run: only_joins },
    Program { name: "healthy-sequential", run: sequential },
    Program { name: "healthy-rayon", run: well_fed_rayon },
    Program { name: "healthy-many-threads", run: many_threads },
    Program { name: "healthy-pipeline", run: balanced_pipeline },
    Program { name: "healthy-brief-locks", run: brief_locks },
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
