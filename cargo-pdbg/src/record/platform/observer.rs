//! Reads a process's times from `/proc`, for a program that the library cannot enter.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::gate;
use pdbg_report::{CoreUse, FORMAT, Memory, Note, NoteKind, Report, Thread, Time, no_probe};
use procfs::process::Process;

/// The shortest time between two readings.
const MIN_INTERVAL: Duration = Duration::from_millis(5);
/// With many threads a reading is slow. It then gets this share of one core.
const MAX_CORE_SHARE: f64 = 0.02;

/// A thread as it was last seen.
struct ObservedThread {
    name: String,
    /// The last reading that did not have it, and the last that did.
    life: (Duration, Duration),
    running_ns: u64,
    preempted_ns: u64,
}

pub struct Observer {
    process: Process,
    program: String,
    /// Why the library is not in it, and what to do about that.
    why: String,
    began: Instant,
    last_reading: Duration,
    threads: BTreeMap<i32, ObservedThread>,
    /// That of all its threads, with those that began and ended between two readings.
    cpu_time: Duration,
}

impl Observer {
    /// For the process `pid`, which `command` has just started.
    pub fn new(pid: u32, command: &Command, why: String) -> Option<Self> {
        let program = Path::new(command.get_program()).file_stem().unwrap_or_default();
        Some(Self {
            process: Process::new(pid.cast_signed()).ok()?,
            program: program.to_string_lossy().into_owned(),
            why,
            began: Instant::now(),
            last_reading: Duration::ZERO,
            threads: BTreeMap::new(),
            cpu_time: Duration::ZERO,
        })
    }

    /// Takes a reading, and returns how long to wait for the next.
    pub fn sample(&mut self) -> Duration {
        let now = self.began.elapsed();
        let whole = self.process.stat().ok();
        for task in self.process.tasks().into_iter().flatten().flatten() {
            let (Ok(times), Ok(status)) = (task.schedstat(), task.stat()) else { continue };
            let born = self.threads.get(&task.tid).map_or(self.last_reading, |known| known.life.0);
            let name = match status.comm {
                _ if task.tid == self.process.pid => "main".to_owned(),
                // A thread starts with its parent's name.
                name if whole.as_ref().is_some_and(|whole| whole.comm == name) => {
                    "threads".to_owned()
                }
                name => name,
            };
            let (running_ns, preempted_ns) = (times.sum_exec_runtime, times.run_delay);
            self.threads.insert(
                task.tid,
                ObservedThread { name, life: (born, now), running_ns, preempted_ns },
            );
        }
        if let Some(status) = whole {
            self.cpu_time = from_ticks(status.utime + status.stime);
        }
        self.last_reading = now;
        (self.began.elapsed() - now).div_f64(MAX_CORE_SHARE).max(MIN_INTERVAL)
    }

    /// The threads' times so far. It is marked as cut short, so that it passes no budget.
    pub fn report(&self) -> Report {
        let mut rows = BTreeMap::<&str, (u64, Time)>::new();
        for thread in self.threads.values() {
            let ObservedThread { life: (born, seen), running_ns, preempted_ns, .. } = *thread;
            let blocked_ns =
                ((seen - born).as_nanos() as u64).saturating_sub(running_ns + preempted_ns);
            let (count, time) = rows.entry(&thread.name).or_default();
            *count += 1;
            *time += Time { compute_ns: running_ns, preempted_ns, blocked_ns, ..Time::default() };
        }
        let seen_ns: u64 = self.threads.values().map(|thread| thread.running_ns).sum();
        if let compute_ns @ 1.. = (self.cpu_time.as_nanos() as u64).saturating_sub(seen_ns) {
            rows.insert("(between readings)", (1, Time { compute_ns, ..Time::default() }));
        }
        let thread = |(name, (count, time)): (&str, _)| Thread {
            name: name.to_owned(),
            count,
            time,
            samples: 0,
            call_tree: Vec::new(),
        };
        let threads: Vec<Thread> = rows.into_iter().map(thread).collect();
        let outside = "the program could be observed only from outside";
        let message =
            format!("All but its threads' times, in which waits count as blocked: {}.", self.why);
        let ran = threads.iter().map(|thread| thread.time.compute_ns).sum();
        let mut report = Report {
            capacity: vec![gate::capacity_row(CoreUse::Unexplained, ran, ran, no_probe::UNPROBED)],
            format: FORMAT,
            recorded: true,
            cut_short: Some(outside.to_owned()),
            program: self.program.clone(),
            wall_ns: self.began.elapsed().as_nanos() as u64,
            cores: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
            time: threads.iter().map(|thread| thread.time).sum(),
            memory: Memory { unavailable: Some(outside.to_owned()), ..Memory::default() },
            threads,
            notes: vec![Note { kind: NoteKind::Unseen, message }],
            ..Report::default()
        };
        // Why the other cores were idle is not known.
        let idle = report.cores_ns().saturating_sub(ran);
        report.capacity.push(gate::capacity_row(CoreUse::Unused, idle, 0, no_probe::UNEXPLAINED));
        gate::settle_account(&mut report);
        report
    }
}

/// The CPU time of all the command's descendants that have been waited for.
pub fn children_cpu_time() -> Duration {
    let status = Process::myself().and_then(|own| own.stat());
    status
        .map_or(Duration::ZERO, |status| from_ticks((status.cutime + status.cstime).unsigned_abs()))
}

fn from_ticks(ticks: u64) -> Duration {
    Duration::from_secs_f64(ticks as f64 / procfs::ticks_per_second() as f64)
}
