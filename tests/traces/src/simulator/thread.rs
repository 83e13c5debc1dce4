//! What a script can have a thread do, and the loop that plays it.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use pdbg_analysis::Analysis;
use pdbg_core::Nanos;
use pdbg_core::record::{
    CoreSupply, Event, ExecutionMode, ObjectKind, ProcessInfo, Record, RunFacts, SiteId, ThreadId,
    WaitOutcome,
};
use pdbg_report::Report;

use super::computer::{
    ATOMIC_NS, Computer, LOCK_NS, SPAWN_NS, SYSCALL_NS, US, WAKE_LATENCY_NS, WAKE_NS,
};
use super::random::Random;
use super::recorder::{COLLECTOR_INTERVAL_NS, Log, Recorder, ThreadState};
use super::scheduler::{ENDLESS, Scheduler, Step};
use crate::machine::{COMPUTE, State};
use crate::stacks::InventedStacks;

/// The same work takes up to this share more or less time.
pub(super) const WORK_JITTER: f64 = 0.02;
/// The sampler's additions on a core of full speed.
const SPEED_TEST_NS: u64 = 300;

/// Gives the instruction and the registers that a tick finds, from the thread's CPU time.
pub(super) type SampledCode = Box<dyn Fn(u64, &mut Random) -> State>;

#[derive(Default)]
struct ThreadSlot {
    parent: Option<usize>,
    is_live: bool,
    recorded: ThreadState,
    /// `None` for plain arithmetic.
    code: Option<SampledCode>,
}

struct World {
    computer: Computer,
    scheduler: Scheduler,
    threads: Vec<ThreadSlot>,
    log: Log,
    random: Random,
    /// The thread whose script is to go on.
    current: usize,
    /// The time in system calls that woke others.
    waking: u64,
}

impl World {
    fn recorder(&mut self, thread: usize) -> Recorder<'_> {
        let (now, accounts) = (self.scheduler.now, self.scheduler.accounts(thread));
        let (log, state) = (&mut self.log, &mut self.threads[thread].recorded);
        Recorder { log, state, random: &mut self.random, thread, now, accounts }
    }

    fn add_thread(&mut self, parent: Option<usize>, delay: u64) -> usize {
        self.threads.push(ThreadSlot { parent, ..ThreadSlot::default() });
        let thread = self.scheduler.add_thread();
        self.scheduler.wake(thread, delay);
        thread
    }

    fn for_each_live(&mut self, act: fn(&mut Recorder<'_>)) {
        for thread in 0..self.threads.len() {
            if self.threads[thread].is_live {
                act(&mut self.recorder(thread));
            }
        }
    }

    fn tick(&mut self) {
        let (now, tick) = (self.scheduler.now, self.computer.tick_ns());
        for (core, thread) in self.scheduler.running().collect::<Vec<_>>() {
            let (cpu, slot) = (self.scheduler.accounts(thread).cpu, &self.threads[thread]);
            let state = slot.code.as_ref().map_or(COMPUTE.at(0), |it| it(cpu, &mut self.random));
            let speed_test = SPEED_TEST_NS as f64 * self.computer.slowness(core);
            let speed_test = self.random.around(speed_test as u64, WORK_JITTER);
            if slot.is_live {
                self.recorder(thread).tick(state, speed_test, tick);
            }
        }
        if now % COLLECTOR_INTERVAL_NS < tick {
            self.for_each_live(|recorder| recorder.peek());
            self.log.review(now);
        }
        self.scheduler.end_time_slices();
    }
}

/// All that the recorder would have handed to the analysis.
pub struct SimulatedRun {
    pub records: Vec<Record>,
    pub closing: Vec<Record>,
    pub facts: RunFacts,
    stacks: InventedStacks,
}

impl SimulatedRun {
    pub fn report(self) -> Report {
        let mut analysis = Analysis::default();
        self.records.into_iter().for_each(|record| analysis.feed(record));
        analysis.finish(self.closing, &self.facts, &|address| self.stacks.frames(address))
    }
}

/// Plays `main` until it returns, which ends the program.
pub fn simulate(computer: Computer, main: impl AsyncFnOnce(Thread<'_>)) -> SimulatedRun {
    let world = RefCell::new(World {
        computer,
        scheduler: Scheduler::new(computer),
        threads: Vec::new(),
        log: Log::default(),
        random: Random::new(computer.seed),
        current: 0,
        waking: 0,
    });
    world.borrow().log.set_budget(computer);
    let thread = Thread { world: &world, id: 0 };
    play(thread, pin!(main(thread)))
}

fn play(main: Thread<'_>, mut script: Pin<&mut dyn Future<Output = ()>>) -> SimulatedRun {
    let computer = main.computer();
    let process = ProcessInfo {
        atomic_ns: ATOMIC_NS as f64,
        rewrite_ns: 1.0,
        tick: Some(Nanos(computer.tick_ns())),
        private_cache_bytes: Some(computer.private_cache_bytes),
        ..ProcessInfo::default()
    };
    main.define(|log| log.definitions.push(Record::Process(Box::new(process))));
    main.world.borrow_mut().add_thread(None, 0);
    main.begin(None);
    loop {
        let mut world = main.world.borrow_mut();
        match world.scheduler.advance() {
            Step::Tick => world.tick(),
            Step::Resume(thread) => {
                world.current = thread;
                drop(world);
                if script.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
                    break;
                }
            }
        }
    }
    let mut world = main.world.borrow_mut();
    world.for_each_live(|recorder| recorder.write_totals());
    let stacks = world.log.stacks.clone();
    world.log.definitions.extend(stacks.definitions());
    let records = world.log.take_records();
    world.for_each_live(|recorder| recorder.end());
    let ran: u64 =
        (0..world.threads.len()).map(|thread| world.scheduler.accounts(thread).cpu).sum();
    let idle = (computer.cores as u64 * world.scheduler.now).saturating_sub(ran);
    let facts = RunFacts {
        program: "t".to_owned(),
        main: Some(stacks.main()),
        end: Nanos(world.scheduler.now),
        supply: CoreSupply {
            visible_cores: computer.cores as u32,
            idle: Some(Nanos(idle)),
            quota: None,
        },
        waking: Nanos(world.waking),
        per_lock: LOCK_NS as f64,
        ..RunFacts::default()
    };
    SimulatedRun { records, closing: world.log.take_records(), facts, stacks }
}

/// A simulated thread. All times are nanoseconds.
#[derive(Clone, Copy)]
pub struct Thread<'w> {
    world: &'w RefCell<World>,
    pub(super) id: usize,
}

impl<'w> Thread<'w> {
    pub fn computer(self) -> Computer {
        self.world.borrow().computer
    }

    pub fn now(self) -> u64 {
        self.world.borrow().scheduler.now
    }

    /// `mean`, give or take up to the share `spread` of it.
    pub fn around(self, mean: u64, spread: f64) -> u64 {
        self.world.borrow_mut().random.around(mean, spread)
    }

    /// A number under `limit`, at random.
    pub fn pick(self, limit: usize) -> usize {
        self.world.borrow_mut().random.below(limit as u64) as usize
    }

    /// Computes in the innermost probe.
    pub async fn work(self, time: u64) {
        self.run(self.around(time, WORK_JITTER)).await;
    }

    /// Sleeps, or waits for I/O, in the innermost probe.
    pub async fn sleep(self, time: u64) {
        let time = time + self.around(WAKE_LATENCY_NS, 0.5);
        self.world.borrow_mut().scheduler.wake(self.id, time);
        self.block().await;
    }

    /// Calls the probed function `t::name`, which does `body`.
    pub async fn call<T>(self, name: &'static str, body: impl Future<Output = T>) -> T {
        let site = self.define(|log| log.probe(name, ExecutionMode::PLAIN));
        self.call_site(site, false, body).await
    }

    /// Calls a probed function that only computes.
    pub async fn compute(self, name: &'static str, time: u64) {
        self.call(name, self.work(time)).await;
    }

    /// Starts threads that each do `body` with their number, and waits for all, as a scope does.
    pub async fn scope(self, threads: usize, body: impl AsyncFn(Thread<'w>, usize)) {
        self.scope_beside(threads, body, async {}).await;
    }

    /// The same, with this thread doing `own` before it waits.
    pub async fn scope_beside(
        self,
        threads: usize,
        body: impl AsyncFn(Thread<'w>, usize),
        own: impl Future<Output = ()>,
    ) {
        let (site, instance) =
            self.define(|log| (log.object(ObjectKind::Join, "scope", None), log.instance()));
        let (left, is_awaited) = (std::cell::Cell::new(threads), std::cell::Cell::new(false));
        let child = async |child: Thread<'w>, number| {
            body(child, number).await;
            child.record(|it| it.event_after_checkpoint(Event::Signal { instance, all: true }));
            left.set(left.get() - 1);
            if left.get() == 0 && is_awaited.get() {
                child.wake(&[self.id]).await;
            }
        };
        let parent = async {
            own.await;
            self.record(|recorder| recorder.operate(site, 1));
            if left.get() > 0 {
                is_awaited.set(true);
                self.record(|recorder| recorder.begin_wait(site));
                self.block().await;
                self.record(|it| it.end_wait(instance, None, WaitOutcome::Woken, |_, _| true));
            }
        };
        self.with_threads(threads, &[], child, parent).await;
    }

    /// Starts threads from a `stack` of functions, if that is to be seen, and then does `own`.
    /// Threads that are left after that never go on, so the program should end there.
    pub async fn with_threads(
        self,
        threads: usize,
        stack: &[&str],
        body: impl AsyncFn(Thread<'w>, usize),
        own: impl Future<Output = ()>,
    ) {
        let children = RefCell::new(Vec::new());
        let mut own = pin!(async {
            for number in 0..threads {
                let (child, spawned_at, body) = (self.spawn(stack), self.now(), &body);
                let script = Box::pin(async move {
                    child.begin(Some((self.id, spawned_at)));
                    body(child, number).await;
                    child.exit();
                });
                children.borrow_mut().push((child.id, script));
                self.run_in_kernel("libc::pthread_create:0", "clone3", 0, SPAWN_NS).await;
            }
            own.await;
        });
        // The scripts may borrow from this one, so it polls each when its thread's turn has come.
        poll_fn(|context| {
            let Some(id) = self.child_in_turn() else { return own.as_mut().poll(context) };
            let mut children = children.borrow_mut();
            match children.binary_search_by_key(&id, |child| child.0) {
                Ok(index) => _ = children[index].1.as_mut().poll(context),
                Err(_) => _ = (drop(children), own.as_mut().poll(context)),
            }
            Poll::Pending
        })
        .await;
    }

    /// The child of this thread that is the current thread, or an ancestor of it.
    fn child_in_turn(self) -> Option<usize> {
        let world = self.world.borrow();
        let mut line = std::iter::successors(Some(world.current), |&id| world.threads[id].parent);
        line.find(|&id| world.threads[id].parent == Some(self.id))
    }

    fn spawn(self, stack: &[&str]) -> Self {
        let delay = SPAWN_NS + self.around(WAKE_LATENCY_NS, 0.5);
        let id = self.world.borrow_mut().add_thread(Some(self.id), delay);
        self.record(|recorder| {
            if !stack.is_empty() {
                let site = recorder.log.stack(stack);
                let node = recorder.child(site, false);
                recorder.event(Event::Stack(node));
            }
            recorder.event_after_checkpoint(Event::Spawn(ThreadId(id as u64)));
        });
        Self { id, ..self }
    }

    fn begin(self, parent: Option<(usize, u64)>) {
        self.world.borrow_mut().threads[self.id].is_live = true;
        self.record(|recorder| recorder.start(parent));
    }

    fn exit(self) {
        self.record(|recorder| (recorder.write_totals(), recorder.end()));
        let mut world = self.world.borrow_mut();
        world.threads[self.id].is_live = false;
        world.scheduler.block(self.id);
    }

    pub(super) fn record<T>(self, act: impl FnOnce(&mut Recorder<'_>) -> T) -> T {
        act(&mut self.world.borrow_mut().recorder(self.id))
    }

    pub(super) fn define<T>(self, act: impl FnOnce(&mut Log) -> T) -> T {
        act(&mut self.world.borrow_mut().log)
    }

    pub(super) fn cpu_time(self) -> u64 {
        self.record(|recorder| recorder.accounts.cpu)
    }

    pub(super) async fn call_site<T>(
        self,
        site: SiteId,
        resumed: bool,
        body: impl Future<Output = T>,
    ) -> T {
        self.record(|recorder| recorder.enter(site, resumed));
        let result = body.await;
        self.record(|recorder| recorder.leave());
        result
    }

    /// Uses exactly this much CPU time, on a core of full speed.
    pub(super) async fn run(self, time: u64) {
        self.world.borrow_mut().scheduler.assign(self.id, time);
        self.next_turn().await;
    }

    /// The same in a loop that samples can see.
    pub(super) async fn run_code(self, time: u64, code: SampledCode) {
        self.world.borrow_mut().threads[self.id].code = Some(code);
        self.run(time).await;
        self.world.borrow_mut().threads[self.id].code = None;
    }

    /// Runs in a loop until another thread calls [`end_spin`](Self::end_spin) on this one.
    pub(super) async fn spin(self, state: State) {
        self.run_code(ENDLESS, Box::new(move |_, _| state)).await;
    }

    /// A spinning thread sees what it was waiting for, after running for `delay` more.
    pub(super) fn end_spin(self, spinner: usize, delay: u64) {
        self.world.borrow_mut().scheduler.assign(spinner, delay);
    }

    pub(super) fn sees_running(self, other: usize) -> bool {
        self.world.borrow().scheduler.is_running(other)
    }

    /// Leaves the core until another thread [wakes](Self::wake) this one.
    pub(super) async fn block(self) {
        self.world.borrow_mut().scheduler.block(self.id);
        self.next_turn().await;
    }

    /// Makes the system call that wakes these blocked threads, one after another.
    pub(super) async fn wake(self, threads: &[usize]) {
        let mut took = SYSCALL_NS;
        for &thread in threads {
            took += WAKE_NS;
            let delay = took + self.around(WAKE_LATENCY_NS, 0.5);
            self.world.borrow_mut().scheduler.wake(thread, delay);
        }
        // The recorder takes a longer call for one that lost its core.
        self.world.borrow_mut().waking += if threads.is_empty() { 0 } else { took.min(25 * US) };
        self.run_in_kernel("libc::syscall:0", "futex", 0, took).await;
    }

    async fn next_turn(self) {
        let mut has_yielded = false;
        poll_fn(|_| {
            let is_resumed =
                std::mem::replace(&mut has_yielded, true) && self.world.borrow().current == self.id;
            if is_resumed { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}
