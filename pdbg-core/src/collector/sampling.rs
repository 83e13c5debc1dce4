//! Gives samples their stacks, and samples the threads that are asleep in the kernel.
//!
//! A thread shows where it is in a futex wait, and for any other sleep the kernel tells that without
//! waking it. A look counts only if the thread's CPU clock shows that it did not run meanwhile.

use std::ffi::CString;

use super::host_load::HostLoad;
use crate::call_tree::NodeIndex;
use crate::os::private_descriptors::{self, EndingThread};
use crate::os::processor::FramePosition;
use crate::os::system_calls::{self, Asleep};
use crate::os::{cpu, own_memory, threads};
use crate::os_thread::stack_copy::StackCopy;
use crate::os_thread::timer;
use crate::program::startup_facts;
use crate::record::{KernelWork, OffCpuSample, Record, Sample, Unavailable};
use crate::run::backend::{deadline, hold};
use crate::stacks::{Registers, Stacks};
use crate::state::collector::{self, Pace};
use crate::state::{self, GOVERNOR};
use crate::thread::{RawSample, Stamped, ThreadBlock};
use crate::{Nanos, clock};

/// The least time between two rounds of looks. The collector ticks sooner when a ring fills.
const MIN_ROUND_INTERVAL: Nanos = Nanos::millis(5);
/// The threads whose clocks are read in one round, and those of them that are looked at. With more
/// threads each has its turn less often, and its samples stand for more.
const MAX_TURNS: usize = 64;
const MAX_LOOKS: usize = 12;
/// A thread that was off the CPU outside waits for less than its time divided by this may only have
/// made room for the collector.
const LEAST_OFF_CPU_DIVISOR: u64 = 32;
/// Even so it is looked at for this many turns after it was found asleep outside a wait.
const TURNS_AFTER_SLEEP: u8 = 32;
/// The share of the cores in use from which a tick is likely to displace a thread.
const BUSY_SHARE: f64 = 0.8;
/// With more cores busy, a tick takes little of the whole, and the copies of stacks would pile up.
const MAX_SLOW_CORES: f64 = 16.0;

/// What is known of one thread as of its last turn.
#[derive(Default)]
pub(super) struct SleepWatch {
    turn_at: Nanos,
    cpu: Nanos,
    waited: Nanos,
    /// Whether it had run since the turn before.
    has_run: bool,
    asleep: Option<OffCpuSample<NodeIndex>>,
    /// When it was first found in that sleep.
    asleep_since: Nanos,
    eager_turns: u8,
    /// The sample of this round, for the thread's reader to take.
    pub(super) found: Option<Stamped<OffCpuSample<NodeIndex>>>,
}

/// A thread that may be asleep.
struct Look<'a> {
    watch: &'a mut SleepWatch,
    block: &'static ThreadBlock,
    /// Where the kernel tells of it, unless it shows its frame itself.
    file: Option<CString>,
    weight: Nanos,
    /// Its CPU time in that.
    ran: Nanos,
    descriptor: Option<u32>,
    seen: Option<(KernelWork, Registers, NodeIndex, Option<StackCopy>)>,
}

#[derive(Default)]
pub(super) struct StackSampler {
    stacks: Stacks,
    round_at: Nanos,
    load: HostLoad,
    /// The turns that have been given in all.
    turns: usize,
    /// Why the last round of looks failed, if none has ever worked.
    pub(super) why_no_looks: Option<Unavailable>,
    has_looked: bool,
}

impl SleepWatch {
    pub(super) fn new(started: Nanos) -> Self {
        Self { turn_at: started, ..Self::default() }
    }

    /// The process was stopped for so long, which no sample is to stand for.
    pub(super) fn skip(&mut self, pause: Nanos) {
        self.turn_at += pause;
    }

    /// The sleep that the thread is still in, and when it was first found there.
    pub(super) fn sleep(&self, block: &ThreadBlock) -> Option<Stamped<OffCpuSample<NodeIndex>>> {
        /// More than the handler takes that holds a thread for the last report.
        const MAX_HELD_CPU: Nanos = Nanos::micros(500);
        let sample = self.asleep.filter(|_| !has_gone_on(block))?;
        (block.os.cpu_time()? - self.cpu < MAX_HELD_CPU).then_some((self.asleep_since, sample))
    }

    /// Returns the time that a look would stand for, and the CPU time in that, if one is worth taking.
    fn take_turn(&mut self, block: &ThreadBlock, now: Nanos) -> Option<(Nanos, Nanos)> {
        let cpu = block.os.cpu_time()?;
        let weight = now - std::mem::replace(&mut self.turn_at, now);
        let ran = cpu - std::mem::replace(&mut self.cpu, cpu);
        let waited = block.waited.time() - std::mem::replace(&mut self.waited, block.waited.time());
        self.has_run = ran > Nanos::ZERO;
        self.asleep.take_if(|_| self.has_run);
        if let Some(sample) = self.asleep {
            self.found = Some((now, OffCpuSample { weight, ran, ..sample }));
            return None;
        }
        self.eager_turns = self.eager_turns.saturating_sub(1);
        let is_waiting = block.waiting_since.get() != 0 || block.os.sleeping_frame().is_some();
        let has_slept = weight - ran - waited > weight.per(LEAST_OFF_CPU_DIVISOR);
        (is_waiting || has_slept || self.eager_turns > 0).then_some((weight, ran))
    }
}

/// Whether the thread is the one that has asked for the report, or that exits.
fn has_gone_on(block: &ThreadBlock) -> bool {
    let exits = |thread| deadline::fatal_signal() == 0 && hold::is_ending_thread(thread);
    block.os.live_id().is_some_and(|thread| thread == threads::own_id() || exits(thread))
}

impl Look<'_> {
    /// Returns `None` if the thread's state cannot be read.
    fn take(&mut self) -> Option<()> {
        let Self { block, watch, .. } = self;
        let (cpu, at) = (block.os.cpu_time()?, clock::now());
        let (kernel, address, stack_pointer, frame_pointer) = match &self.file {
            None => {
                let FramePosition { address, stack_pointer, frame_pointer } =
                    block.os.sleeping_frame()?;
                (KernelWork::SystemCall(Some("futex")), address, stack_pointer, Some(frame_pointer))
            }
            Some(file) => match system_calls::asleep_in(file)? {
                Some(Asleep { kernel, descriptor, stack_pointer, address }) => {
                    self.descriptor = descriptor;
                    (kernel, address, stack_pointer, None)
                }
                None => return Some(()),
            },
        };
        let mut registers = Registers::asleep(address, stack_pointer, frame_pointer);
        if kernel != KernelWork::PageFault {
            registers = registers.in_last_instruction();
        }
        let node = if block.waiting_since.get() != 0 { &block.waiting_at } else { &block.cursor };
        let node = node.get().index;
        let copy = StackCopy::take(stack_pointer, block.os.stack_bounds());
        if block.os.cpu_time() == Some(cpu) {
            (watch.cpu, watch.turn_at, self.seen) =
                (cpu, at, Some((kernel, registers, node, copy)));
            if self.file.is_some() && block.waiting_since.get() == 0 {
                watch.eager_turns = TURNS_AFTER_SLEEP;
            }
        } else if let Some(copy) = copy {
            // SAFETY: this is the only copy.
            unsafe { copy.release(&mut |_, _| ()) };
        }
        Some(())
    }
}

impl StackSampler {
    pub(super) fn begin_round(&mut self) {
        self.stacks.begin_round();
    }

    /// A sample that has been taken out of its ring, with its stack.
    pub(super) fn complete(
        &mut self,
        RawSample { sample, interrupted, stack }: RawSample,
        definitions: &mut Vec<Record>,
    ) -> Sample<NodeIndex> {
        let named = |number: Option<_>| KernelWork::SystemCall(number.and_then(system_calls::name));
        let (call, registers) = (
            interrupted.call_just_made(own_memory::read).map(named),
            Registers::interrupted(&interrupted),
        );
        let registers = if call.is_some() { registers.in_last_instruction() } else { registers };
        // Where the registers tell of a restart, only the decoded instruction says if it was a fault.
        let has_faulted = sample.restarted && interrupted.is_restarted().is_none();
        let kernel = call.or(has_faulted.then_some(KernelWork::PageFault));
        // SAFETY: the ring has given up its copy.
        let stack = unsafe { self.stacks.identify(registers, stack, definitions) };
        Sample { stack, kernel, ..sample }
    }

    /// Gives some of the live `threads` their turn, and sets the collector's pace. Some thread `has_rung` if
    /// the last tick had anything to read.
    pub(super) fn look_at_sleepers(
        &mut self,
        mut threads: Vec<(&'static ThreadBlock, &mut SleepWatch)>,
        has_rung: bool,
        definitions: &mut Vec<Record>,
    ) {
        let now = clock::now();
        if !timer::is_sampling() {
            return collector::set_pace(Pace::Usual);
        } else if now - self.round_at < MIN_ROUND_INTERVAL {
            return;
        }
        self.round_at = now;
        let (first, mut looks) = (self.turns % threads.len().max(1), Vec::new());
        let (later, sooner) = threads.split_at_mut(first);
        for (block, watch) in sooner.iter_mut().chain(later).take(MAX_TURNS) {
            self.turns += 1;
            let Some((weight, ran)) = watch.take_turn(block, now) else { continue };
            let mut look =
                Look { watch, block, file: None, weight, ran, descriptor: None, seen: None };
            if block.os.sleeping_frame().is_some() {
                look.take();
            } else {
                look.file = block.os.file("syscall");
            }
            looks.push(look);
            if looks.len() == MAX_LOOKS {
                break;
            }
        }
        let _thread = self.ask_the_kernel(&mut looks);
        for Look { watch, weight, ran, descriptor, seen, .. } in looks {
            let Some((kernel, registers, node, copy)) = seen else { continue };
            // SAFETY: this is the only copy.
            let stack = unsafe { self.stacks.identify(registers, copy, definitions) };
            let file = descriptor.and_then(system_calls::open_file);
            let sample = OffCpuSample { node, weight, stack, kernel, file, ran };
            watch.asleep_since = watch.turn_at;
            (watch.asleep, watch.found) = (Some(sample), Some((watch.turn_at, sample)));
        }
        let cores = f64::from(cpu::visible_cores());
        let is_crowd = threads.len() > MAX_TURNS;
        // The kernel visits every thread to read the clock.
        let cpu = (has_rung || !is_crowd).then(cpu::time_of_other_threads).flatten();
        let load = cpu.map_or(0.0, |cpu| self.load.update(now, cpu));
        GOVERNOR.set_cores(startup_facts().supply.cores(), load, now - state::started_at());
        let is_awake = |(_, watch): &(_, &mut SleepWatch)| watch.eager_turns == 0 || !watch.has_run;
        let is_busy = load >= BUSY_SHARE * cores && threads.iter().all(is_awake);
        collector::set_pace(match (is_crowd, has_rung) {
            (true, false) => Pace::Resting,
            _ if (is_busy || is_crowd) && load.min(cores) <= MAX_SLOW_CORES => Pace::Slow,
            _ => Pace::Usual,
        });
    }

    /// Takes the looks that need a file. The result is the thread that has opened those.
    fn ask_the_kernel(&mut self, looks: &mut [Look<'_>]) -> Option<EndingThread> {
        let first = looks.iter().find(|look| look.file.is_some())?.block;
        let mut has_read = false;
        let thread = private_descriptors::run(&mut || {
            for look in looks.iter_mut().filter(|look| look.file.is_some()) {
                has_read |= look.take().is_some();
            }
        });
        self.has_looked |= has_read;
        // A thread that has just ended has no file either.
        let is_refused = !self.has_looked && first.os.cpu_time().is_some();
        self.why_no_looks = is_refused.then_some(Unavailable::ThreadState);
        thread
    }
}
