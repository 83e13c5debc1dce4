//! Pools that wait and wake as rayon's and tokio's do, from the stacks that pdbg knows those by.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};

use pdbg_core::record::{ExecutionMode, Parallelism};

use super::computer::US;
use super::sync::MeteredFutex;
use super::thread::Thread;

/// How long one of rayon's workers looks for a job before it sleeps.
const SEARCH_NS: u64 = 20 * US;

/// Each worker sleeps on a futex of its own.
pub(super) struct IdleWorkers {
    futexes: Vec<MeteredFutex>,
    asleep: RefCell<Vec<usize>>,
}

impl IdleWorkers {
    pub(super) fn new(thread: Thread<'_>, workers: usize, stack: &[&str]) -> Self {
        let futexes = (0..workers).map(|_| MeteredFutex::hidden(thread, stack)).collect();
        Self { futexes, asleep: RefCell::default() }
    }

    pub(super) async fn sleep(&self, thread: Thread<'_>, worker: usize) {
        self.asleep.borrow_mut().push(worker);
        self.futexes[worker].wait(thread).await;
    }

    pub(super) async fn wake_one(&self, thread: Thread<'_>) {
        let worker = self.asleep.borrow_mut().pop();
        if let Some(worker) = worker {
            self.futexes[worker].signal(thread, false).await;
        }
    }
}

pub struct RayonPool {
    idle: IdleWorkers,
    latch: MeteredFutex,
    /// The length of each job that nobody has taken.
    jobs: RefCell<VecDeque<u64>>,
    unfinished: Cell<usize>,
}

impl RayonPool {
    /// Starts a pool, and does `body` as the rest of the program.
    pub async fn run(thread: Thread<'_>, workers: usize, body: impl AsyncFnOnce(&Self)) {
        let pool = Self {
            idle: IdleWorkers::new(thread, workers, &["rayon_core::sleep::Sleep::sleep"]),
            latch: MeteredFutex::hidden(thread, &["rayon_core::latch::LockLatch::wait_and_reset"]),
            jobs: RefCell::default(),
            unfinished: Cell::new(0),
        };
        let stack = ["pthread_create", "rayon_core::registry::Registry::new"];
        let worker = async |thread, number| pool.work(thread, number).await;
        thread.with_threads(workers, &stack, worker, body(&pool)).await;
    }

    /// A probed parallel loop, with jobs of these lengths that enter no probe.
    pub async fn for_each(&self, thread: Thread<'_>, name: &'static str, jobs: Vec<u64>) {
        let execution = ExecutionMode {
            is_async: false,
            is_request: false,
            parallelism: Parallelism::Unmarked,
        };
        let launch = async {
            self.unfinished.set(jobs.len());
            self.jobs.replace(jobs.into());
            self.idle.wake_one(thread).await;
            if self.unfinished.get() > 0 {
                self.latch.wait(thread).await;
            }
        };
        thread.call_site(thread.define(|log| log.probe(name, execution)), false, launch).await;
    }

    async fn work(&self, thread: Thread<'_>, worker: usize) {
        loop {
            let job = self.jobs.borrow_mut().pop_front();
            let Some(job) = job else {
                thread.run(SEARCH_NS).await;
                if self.jobs.borrow().is_empty() {
                    self.idle.sleep(thread, worker).await;
                }
                continue;
            };
            // Each split of the work wakes another thief.
            let thieves = self.jobs.borrow().len().min(2);
            for _ in 0..thieves {
                self.idle.wake_one(thread).await;
            }
            thread.work(job).await;
            if self.unfinished.replace(self.unfinished.get() - 1) == 1 {
                self.latch.signal(thread, true).await;
            }
        }
    }
}

/// How a poll of a task ends.
pub enum TaskPoll {
    Ready,
    /// It awaits a timer or I/O that takes this long.
    Pending(u64),
}

/// Runs so many calls of the probed async function `t::name` as tasks, as the rest of the program.
/// `poll` is given the number of polls that its task has had.
pub async fn run_tokio_tasks<'w>(
    thread: Thread<'w>,
    (workers, tasks): (usize, usize),
    name: &'static str,
    poll: impl AsyncFn(Thread<'w>, usize) -> TaskPoll,
) {
    let execution =
        ExecutionMode { is_async: true, is_request: false, parallelism: Parallelism::No };
    let site = thread.define(|log| log.probe(name, execution));
    let park = ["tokio::runtime::scheduler::multi_thread::park::Parker::park"];
    let idle = IdleWorkers::new(thread, workers, &park);
    let all_done = MeteredFutex::hidden(thread, &["tokio::runtime::park::Inner::park"]);
    // When each task is due, its number, and its polls so far.
    let due = RefCell::new(BTreeSet::new());
    let (unfinished, has_driver) = (Cell::new(tasks), Cell::new(false));
    let worker = async |thread: Thread<'w>, number| loop {
        let next = due.borrow().first().copied();
        match next {
            Some((at, task, polls)) if at <= thread.now() => {
                due.borrow_mut().pop_first();
                if !due.borrow().is_empty() {
                    idle.wake_one(thread).await;
                }
                match thread.call_site(site, polls > 0, poll(thread, polls)).await {
                    TaskPoll::Pending(time) => {
                        due.borrow_mut().insert((thread.now() + time, task, polls + 1));
                    }
                    TaskPoll::Ready if unfinished.replace(unfinished.get() - 1) == 1 => {
                        all_done.signal(thread, true).await;
                    }
                    TaskPoll::Ready => {}
                }
            }
            // One idle worker waits for the timers, in a system call that pdbg does not see.
            Some((at, ..)) if !has_driver.replace(true) => {
                thread.sleep(at - thread.now()).await;
                has_driver.set(false);
            }
            _ => idle.sleep(thread, number).await,
        }
    };
    let block_on = async {
        due.replace((0..tasks).map(|task| (0, task, 0)).collect());
        idle.wake_one(thread).await;
        all_done.wait(thread).await;
    };
    let launch = "tokio::runtime::scheduler::multi_thread::worker::Launch::launch";
    thread.with_threads(workers, &["pthread_create", launch], worker, block_on).await;
}
