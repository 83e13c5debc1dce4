//! `crowd LOAD THREADS ITEMS` has that many threads share that many items of work, each of which is one
//! call of the probe `work`. Its last line is the nanoseconds that this took.

use std::collections::VecDeque;
use std::hint::black_box;
use std::io::{self, Read};
use std::time::{Duration, Instant};
use std::{env, thread};

use pdbg::probe;
use pdbg::sync::{Barrier, Condvar, Mutex, mpsc};

/// The items that a queue or a channel holds.
const CAPACITY: usize = 64;

/// A step takes about 1.5 ns.
#[inline(never)]
fn spin(steps: u64) -> u64 {
    let step = |state: u64, _| {
        let state = state ^ state << 13;
        let state = state ^ state >> 7;
        state ^ state << 17
    };
    black_box((0..steps).fold(black_box(steps) | 1, step))
}

#[probe]
fn work(steps: u64) -> u64 {
    spin(steps)
}

/// Runs `body` on each of the threads, once all have started.
fn together(threads: u64, body: impl Fn(u64) + Sync) {
    let (start, body) = (&std::sync::Barrier::new(threads as usize), &body);
    thread::scope(|scope| {
        for me in 0..threads {
            scope.spawn(move || {
                start.wait();
                body(me);
            });
        }
    });
}

/// A tenth of the work is under one mutex.
fn lock(threads: u64, items: u64) {
    let total = Mutex::new(0_u64);
    together(threads, |_| {
        for _ in 0..items / threads {
            work(2_000);
            let mut total = total.lock().unwrap();
            *total ^= spin(200);
        }
    });
}

/// One more thread fills a bounded queue, which has a condvar for each direction.
fn condvar(threads: u64, items: u64) {
    let (queue, filled, emptied) = (Mutex::new(VecDeque::new()), Condvar::new(), Condvar::new());
    let put = |job: Option<u64>| {
        let is_full = |queue: &mut VecDeque<_>| queue.len() >= CAPACITY;
        emptied.wait_while(queue.lock().unwrap(), is_full).unwrap().push_back(job);
        filled.notify_one();
    };
    let take = || {
        let job = filled.wait_while(queue.lock().unwrap(), |it| it.is_empty()).unwrap().pop_front();
        emptied.notify_one();
        job?
    };
    together(threads + 1, |me| match me {
        0 => (0..items + threads).for_each(|item| put((item < items).then_some(10_000))),
        _ => std::iter::from_fn(take).for_each(|steps| _ = work(steps)),
    });
}

fn barrier(threads: u64, items: u64) {
    let round = Barrier::new(threads as usize);
    together(threads, |_| {
        for _ in 0..items / threads {
            work(10_000);
            round.wait();
        }
    });
}

/// All send to one more thread.
fn channel(threads: u64, items: u64) {
    let (sender, receiver) = mpsc::sync_channel(CAPACITY);
    thread::scope(|scope| {
        scope.spawn(move || receiver.iter().for_each(|_| _ = spin(1_000)));
        together(threads, |_| (0..items / threads).for_each(|_| sender.send(work(4_000)).unwrap()));
        drop(sender);
    });
}

/// Each item has a thread of its own, so many at a time.
fn churn(threads: u64, items: u64) {
    for _ in 0..items / threads {
        let all: Vec<_> = (0..threads).map(|_| pdbg::thread::spawn(|| work(10_000))).collect();
        all.into_iter().for_each(|thread| _ = thread.join().unwrap());
    }
}

/// The threads read from a pipe that stays empty for a millisecond an item, as a server's do from their
/// connections. This prints the share of a core that the process took in the later half of that time.
fn idle(threads: u64, items: u64) -> io::Result<()> {
    let cpu_seconds = || {
        let stat = std::fs::read_to_string("/proc/self/stat")?;
        // The user's and the kernel's time, in hundredths of a second.
        let ticks = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse().unwrap_or(f64::NAN));
        io::Result::Ok(ticks.sum::<f64>() / 100.0)
    };
    let ((reader, writer), half) = (io::pipe()?, Duration::from_millis(items / 2));
    thread::scope(|scope| {
        (0..threads).for_each(|_| _ = scope.spawn(|| (&reader).read(&mut [0]).map(|_| work(1))));
        thread::sleep(half);
        let before = cpu_seconds()?;
        thread::sleep(half);
        println!("{}", (cpu_seconds()? - before) / half.as_secs_f64());
        drop(writer);
        Ok(())
    })
}

fn main() -> io::Result<()> {
    let number = |at| env::args().nth(at).and_then(|it| it.parse().ok()).expect("a count");
    let (threads, items) = (number(2), number(3));
    let began = Instant::now();
    match env::args().nth(1).unwrap_or_default().as_str() {
        "lock" => lock(threads, items),
        "condvar" => condvar(threads, items),
        "barrier" => barrier(threads, items),
        "channel" => channel(threads, items),
        "churn" => churn(threads, items),
        "busy" => together(threads, |_| (0..items / threads).for_each(|_| _ = work(10_000))),
        "idle" => idle(threads, items)?,
        other => panic!("no load is called {other}"),
    }
    println!("{}", began.elapsed().as_nanos());
    Ok(())
}
