//! The workload that every tool is put on, and the way that its programs measure it.
//!
//! Each program is run as `program SUBJECT CALLS`. It makes that many calls on each of two threads,
//! checks that its tool recorded them, and prints two readings of the process's CPU clock.

mod subjects;

use std::hint::black_box;
use std::ops::Range;
use std::sync::Barrier;
use std::time::Duration;
use std::{env, thread};

/// How many threads make calls at once.
pub const THREADS: u64 = 2;

/// Calls come in batches of this many, for the tools that need a frame or a root span around them.
/// That spreads its cost thinly, and is well under the 10,240 spans at which fastrace drops some.
pub const BATCH: u64 = 1_000;

/// A few nanoseconds of work, made so that a probe's cost cannot hide behind it.
///
/// A chain of dependent instructions would leave the core idle slots in which a short probe runs
/// for free, and would charge a tool whose clock read waits for the chain. So these are one-cycle
/// instructions in four lanes, and no call depends on the one before.
#[inline(always)]
pub fn work(input: u64) -> u64 {
    let (mut a, mut b, mut c, mut d) = (input, input ^ 0x5A5A, input.wrapping_add(0x3C3C), !input);
    for _ in 0..5 {
        (a, c) = (a.wrapping_add(b), c.wrapping_add(d));
        (b, d) = (b.rotate_left(7) ^ c, d.rotate_left(29) ^ a);
    }
    a ^ b ^ c ^ d
}

/// Calls `function` on each input. The optimiser knows no input and must keep every result.
#[inline(always)]
pub fn call_each(inputs: Range<u64>, function: impl Fn(u64) -> u64) -> u64 {
    inputs.fold(0, |sum, input| sum ^ function(black_box(input)))
}

/// What the command line asks of this process.
pub struct Job {
    /// What to call.
    pub subject: String,
    batches: u64,
}

impl Job {
    /// Reads the command line.
    pub fn from_args() -> Self {
        let arguments: Vec<String> = env::args().skip(1).collect();
        let [subject, calls] = &arguments[..] else { panic!("expected SUBJECT CALLS") };
        let calls = calls.parse::<u64>().ok().filter(|calls| calls % BATCH == 0);
        let calls = calls.unwrap_or_else(|| panic!("CALLS must be a multiple of {BATCH}"));
        Self { subject: subject.clone(), batches: calls / BATCH }
    }

    /// The calls of all threads.
    pub fn calls(&self) -> u64 {
        self.batches() * BATCH
    }

    /// The batches of all threads.
    pub fn batches(&self) -> u64 {
        self.batches * THREADS
    }

    /// Runs `batch` over the inputs on every thread.
    pub fn run(&self, batch: impl Fn(Range<u64>) -> u64 + Sync) -> Running {
        self.run_with(|| (), |(), inputs| batch(inputs))
    }

    /// Like [`run`](Self::run), with a value that each thread makes on its own stack.
    pub fn run_with<T>(
        &self,
        own: impl Fn() -> T + Sync,
        batch: impl Fn(&T, Range<u64>) -> u64 + Sync,
    ) -> Running {
        // A tool's threads may still be starting, which is no cost of a call.
        thread::sleep(Duration::from_millis(10));
        let began = process_cpu_time();
        let start = Barrier::new(THREADS as usize);
        thread::scope(|scope| {
            for _ in 0..THREADS {
                scope.spawn(|| {
                    let own = own();
                    start.wait();
                    for first in (0..self.batches).map(|number| number * BATCH) {
                        black_box(batch(&own, black_box(first..first + BATCH)));
                    }
                });
            }
        });
        Running { began }
    }

    /// Fails, for a subject that this program does not have.
    pub fn unknown(&self) -> ! {
        panic!("there is no subject `{}`", self.subject)
    }
}

/// A measurement whose calls are made. Its clock runs on while the tool catches up with them.
#[must_use]
pub struct Running {
    began: Duration,
}

impl Running {
    /// Ends the measurement, and prints both readings in nanoseconds.
    pub fn stop(self) {
        let ended = process_cpu_time();
        println!("{} {}", self.began.as_nanos(), ended.as_nanos());
    }
}

/// User and system time of all threads, those that have ended included.
fn process_cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live local.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0, "the process has no CPU clock");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
