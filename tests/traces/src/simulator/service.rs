//! A service on a runtime like tokio's, whose tasks await timers and semaphores, and are traced.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::num::NonZeroU32;

use pdbg_core::Nanos;
use pdbg_core::record::{
    CallRole, Event, ExecutionMode, LONG_STRETCH, NodeId, PackedNanos, SiteId, SiteKind, TaskEvent,
    TaskId,
};

use super::runtimes::IdleWorkers;
use super::sync::MeteredFutex;
use super::thread::Thread;
use crate::trace::MS;

const SLEEP: &str = "tokio::time::sleep::Sleep::poll:1";
const TIMER_WAKE: &str = "tokio::runtime::time::Handle::process:1";
const PERMIT_WAKE: &str = "tokio::sync::batch_semaphore::Semaphore::release:1";
/// How often the one idle worker that drives the timers looks at them.
const TIMER_TICK: u64 = MS;

/// What a task does next. A name is that of the probe in which it does so.
#[derive(Clone, Copy)]
pub enum Step {
    Compute(&'static str, u64),
    Sleep(&'static str, u64),
    /// Takes so many of the [`Permits`] with this index.
    Acquire(&'static str, usize, u64),
    Release(usize, u64),
}

/// A lock, a pool or the room in a channel.
pub struct Permits {
    pub count: u64,
    /// The function of tokio's that awaits one, with a line.
    pub acquire: &'static str,
}

pub struct Service {
    pub workers: usize,
    pub permits: Vec<Permits>,
    /// When each task is spawned, its async function, and its steps.
    pub tasks: Vec<(u64, &'static str, Vec<Step>)>,
}

#[derive(Clone, Copy, Default)]
struct TaskState {
    began: Option<u64>,
    next_step: usize,
}

struct PermitQueue {
    free: u64,
    /// Tasks, each with the permits that it wants.
    waiting: VecDeque<(usize, u64)>,
}

struct Runtime {
    service: Service,
    tasks: Vec<Cell<TaskState>>,
    ready: RefCell<VecDeque<usize>>,
    /// When each task is due.
    timers: RefCell<BTreeSet<(u64, usize)>>,
    queues: RefCell<Vec<PermitQueue>>,
    idle: IdleWorkers,
    has_driver: Cell<bool>,
    unfinished: Cell<usize>,
    all_done: MeteredFutex,
}

impl Service {
    /// Runs every task to its end, as the rest of the program.
    pub async fn run(self, thread: Thread<'_>) {
        let park = ["tokio::runtime::scheduler::multi_thread::park::Parker::park"];
        let runtime = Runtime {
            tasks: vec![Cell::default(); self.tasks.len()],
            ready: RefCell::default(),
            timers: RefCell::default(),
            queues: RefCell::new(
                self.permits
                    .iter()
                    .map(|it| PermitQueue { free: it.count, waiting: VecDeque::new() })
                    .collect(),
            ),
            idle: IdleWorkers::new(thread, self.workers, &park),
            has_driver: Cell::new(false),
            unfinished: Cell::new(self.tasks.len()),
            all_done: MeteredFutex::hidden(thread, &["tokio::runtime::park::Inner::park"]),
            service: self,
        };
        let block_on = async {
            let spawns = runtime.service.tasks.iter().map(|task| thread.now() + task.0);
            runtime.timers.replace(spawns.zip(0..).collect());
            runtime.all_done.wait(thread).await;
        };
        let launch =
            ["pthread_create", "tokio::runtime::scheduler::multi_thread::worker::Launch::launch"];
        let worker = async |thread, number| runtime.work(thread, number).await;
        thread.with_threads(runtime.service.workers, &launch, worker, block_on).await;
    }
}

/// Writes the events of one worker.
struct Tracer<'w> {
    thread: Thread<'w>,
    stretch_began: u64,
}

impl Tracer<'_> {
    fn end_stretch(&mut self, event: TaskEvent<NodeId>) {
        let now = self.thread.now();
        let is_long = now - std::mem::replace(&mut self.stretch_began, now) >= LONG_STRETCH.0;
        self.thread.record(|recorder| match is_long {
            true => recorder.event_after_checkpoint(Event::Task(event)),
            false => recorder.event_and_reading(Event::Task(event)),
        });
    }

    fn node_at(&self, stack: &str) -> NodeId {
        let site = self.thread.define(|log| {
            let frames = log.stacks.hooked(stack);
            log.site(None, SiteKind::Hidden(frames))
        });
        self.thread.record(|recorder| recorder.child(site, false))
    }

    fn async_probe(&self, name: &'static str) -> SiteId {
        self.thread
            .define(|log| log.probe(name, ExecutionMode { is_async: true, ..ExecutionMode::PLAIN }))
    }

    /// Gives the waker to `function`, in the async probe `name`. Returns the node of that probe.
    fn suspend(&self, name: &'static str, function: &str) -> NodeId {
        let site = self.async_probe(name);
        self.thread.record(|recorder| recorder.enter(site, false));
        let node = self.node_at(&format!("t::{name}:5 {function}"));
        self.thread.record(|recorder| {
            recorder.event(Event::Task(TaskEvent::Await(node)));
            let probe = recorder.current();
            recorder.leave();
            probe
        })
    }
}

fn id(task: usize) -> TaskId {
    TaskId(NonZeroU32::MIN.saturating_add(task as u32))
}

impl Runtime {
    /// A worker that leaves the timers for a task wakes another only if there is a second task.
    async fn work(&self, thread: Thread<'_>, number: usize) {
        let mut tracer = Tracer { thread, stretch_began: 0 };
        loop {
            let task = self.ready.borrow_mut().pop_front();
            if let Some(task) = task {
                if !self.ready.borrow().is_empty() {
                    self.idle.wake_one(thread).await;
                }
                self.poll(&mut tracer, task).await;
            } else if self.has_driver.replace(true) {
                self.idle.sleep(thread, number).await;
            } else {
                self.fire_timers(&mut tracer);
                while self.ready.borrow().is_empty() {
                    thread.sleep_in("libc::epoll_wait:0", "epoll_wait", None, TIMER_TICK).await;
                    self.fire_timers(&mut tracer);
                }
                self.has_driver.set(false);
            }
        }
    }

    fn fire_timers(&self, tracer: &mut Tracer<'_>) {
        let later = self.timers.borrow_mut().split_off(&(tracer.thread.now(), 0));
        for (_, task) in self.timers.replace(later) {
            self.wake(tracer, task, TIMER_WAKE);
        }
    }

    fn wake(&self, tracer: &mut Tracer<'_>, task: usize, stack: &str) {
        if self.tasks[task].get().began.is_some() {
            let node = tracer.node_at(stack);
            tracer.end_stretch(TaskEvent::Wake { task: id(task), node });
        }
        self.ready.borrow_mut().push_back(task);
    }

    async fn poll(&self, tracer: &mut Tracer<'_>, task: usize) {
        let (thread, (_, name, steps)) = (tracer.thread, &self.service.tasks[task]);
        let (site, mut state) = (tracer.async_probe(name), self.tasks[task].get());
        let (is_first, began) = (state.began.is_none(), *state.began.get_or_insert(thread.now()));
        let root = thread.record(|recorder| {
            recorder.enter(site, !is_first);
            recorder.current()
        });
        tracer.end_stretch(TaskEvent::PollStart { task: id(task), root, is_first });
        let mut awaiting = None;
        while let (None, Some(&step)) = (awaiting, steps.get(state.next_step)) {
            state.next_step += 1;
            self.tasks[task].set(state);
            awaiting = self.take(tracer, task, step).await;
        }
        if awaiting.is_none() {
            let (task, took) = (Some(id(task)), PackedNanos(Nanos(thread.now() - began)));
            tracer.end_stretch(TaskEvent::Called {
                node: root,
                task,
                took,
                weight: 1,
                role: CallRole::Outermost,
            });
        }
        tracer.end_stretch(TaskEvent::PollEnd(awaiting));
        thread.record(|recorder| recorder.leave());
        if awaiting.is_none() && self.unfinished.replace(self.unfinished.get() - 1) == 1 {
            self.all_done.signal(thread, true).await;
        }
    }

    /// Returns the probe in which the task is suspended, if it is.
    async fn take(&self, tracer: &mut Tracer<'_>, task: usize, step: Step) -> Option<NodeId> {
        match step {
            Step::Compute(name, time) => tracer.thread.compute(name, time).await,
            Step::Sleep(name, time) => {
                self.timers.borrow_mut().insert((tracer.thread.now() + time, task));
                return Some(tracer.suspend(name, SLEEP));
            }
            Step::Acquire(name, index, count) => {
                let queue = &mut self.queues.borrow_mut()[index];
                if queue.free < count || !queue.waiting.is_empty() {
                    queue.waiting.push_back((task, count));
                    return Some(tracer.suspend(name, self.service.permits[index].acquire));
                }
                queue.free -= count;
            }
            Step::Release(index, count) => {
                let PermitQueue { free, waiting } = &mut self.queues.borrow_mut()[index];
                *free += count;
                while let Some((next, count)) = waiting.pop_front_if(|next| next.1 <= *free) {
                    *free -= count;
                    self.wake(tracer, next, PERMIT_WAKE);
                }
            }
        }
        None
    }
}
