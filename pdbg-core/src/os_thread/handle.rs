//! The kernel's side of a recorded thread: its id, name, clocks and timer.

use std::ffi::CString;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, compiler_fence};

use super::launch::{Launch, StackSize};
use super::timer::Timer;
use super::{signal_stack, spare_stacks};
use crate::Nanos;
use crate::memory::{Counter, lock};
use crate::os::processor::FramePosition;
use crate::os::threads::{NAME_LEN, kernel_name, own_id};
use crate::os::{ThreadName, cpu, loader, permit};

/// The calling thread's name, where asking for it changes nothing.
///
/// For a thread that std did not start, `thread::current` uses up one of the host's thread ids, and
/// after std has dropped its handle, it panics. std's own threads have an alternate stack from just
/// after their handle is set until their closure returns.
pub(crate) fn thread_name() -> Option<ThreadName> {
    let stack = signal_stack::host_stack();
    if stack.ss_size != 0 && stack.ss_flags == 0 && !loader::is_preloaded() {
        return std::thread::current().name().map(ThreadName::new);
    }
    let mut buffer = [0; NAME_LEN + 1];
    let program = cpu::read_file(c"/proc/self/comm", &mut buffer).map(str::trim_ascii_end);
    kernel_name().filter(|name| Some(name.as_str()) != program)
}

/// The kernel's side of a recorded thread.
pub(crate) struct OsThread {
    /// Zero while there is no thread.
    id: AtomicI32,
    /// What `pthread_join` is given for it.
    handle: Counter,
    /// The thread has been sent the signal that holds it.
    is_held: AtomicBool,
    /// A thread starts with its parent's name, which is not its own.
    inherited_name: Mutex<Option<ThreadName>>,
    stack_bounds: [Counter; 2],
    /// While it is in a futex wait: an address in that frame, which is else zero, and the frame's
    /// stack and frame pointers.
    sleeping_frame: [Counter; 3],
    pub(crate) timer: Timer,
    /// What the host asked `pthread_create` to run.
    pub(crate) launch: Mutex<Option<(Launch, StackSize)>>,
}

impl OsThread {
    pub(crate) const fn new() -> Self {
        Self {
            id: AtomicI32::new(0),
            handle: Counter::new(),
            is_held: AtomicBool::new(false),
            inherited_name: Mutex::new(None),
            stack_bounds: [const { Counter::new() }; 2],
            sleeping_frame: [const { Counter::new() }; 3],
            timer: Timer::new(),
            launch: Mutex::new(None),
        }
    }

    /// Binds this to the calling thread, and starts its timer.
    pub(crate) fn attach(&'static self) {
        let Some(_permit) = permit() else { return };
        let id = own_id();
        // See `hold::ENDING_THREAD`.
        self.id.store(id, SeqCst);
        // SAFETY: `pthread_self` has no preconditions.
        self.handle.set(unsafe { libc::pthread_self() } as u64);
        *lock(&self.inherited_name) = kernel_name();
        self.stack_bounds[0].set(spare_stacks::bounds().start as u64);
        self.stack_bounds[1].set(spare_stacks::bounds().end as u64);
        if signal_stack::provide() {
            self.timer.start(id);
        }
    }

    /// Starts the calling thread's timer, unless that runs already.
    #[cfg(not(libc_overrides))]
    pub(crate) fn resume_sampling(&'static self) {
        if let Some(id) =
            self.live_id().filter(|_| !self.timer.is_running() && signal_stack::has_substitute())
        {
            self.timer.start(id);
        }
    }

    /// The thread's id, for the first caller only, so that the thread is held once.
    pub(crate) fn take_for_hold(&self) -> Option<i32> {
        Some(self.id.load(SeqCst)).filter(|&id| id != 0 && !self.is_held.swap(true, Relaxed))
    }

    pub(crate) fn detach(&self) {
        self.timer.stop();
        self.sleeping_frame[0].set(0);
        self.id.store(0, Relaxed);
    }

    /// The name of the calling thread, which is this one.
    pub(crate) fn own_name(&self) -> Option<ThreadName> {
        self.live_id()?;
        let name = self.unless_inherited(kernel_name()?)?;
        if name.as_str().len() < NAME_LEN - char::MAX_LEN_UTF8 || loader::is_preloaded() {
            return Some(name);
        }
        // The kernel may have truncated it. std has the whole name, if std set it.
        std::thread::current().name().map(ThreadName::new).or(Some(name))
    }

    /// The name as another thread can read it.
    pub(crate) fn name(&self) -> Option<ThreadName> {
        let mut buffer = [0; NAME_LEN + 1];
        let name = cpu::read_file(&self.file("comm")?, &mut buffer)?;
        self.unless_inherited(ThreadName::new(name.strip_suffix('\n').unwrap_or(name)))
    }

    fn unless_inherited(&self, name: ThreadName) -> Option<ThreadName> {
        let inherited = *lock(&self.inherited_name);
        Some(name).filter(|&name| Some(name) != inherited)
    }

    /// When the thread was last sampled on the CPU.
    pub(crate) fn sampled_at(&self) -> Nanos {
        self.timer.fired_at()
    }

    pub(crate) fn cpu_time(&self) -> Option<Nanos> {
        // The kernel's encoding of one thread's scheduler clock. Unlike `pthread_getcpuclockid`,
        // it is safe for a thread that has just ended.
        const THREAD_SCHEDULER_CLOCK: i32 = 6;
        cpu::read_clock((!self.live_id()? << 3) | THREAD_SCHEDULER_CLOCK)
    }

    pub(crate) fn run_delay(&self) -> Option<Nanos> {
        cpu::run_delay_in(&self.file("schedstat")?)
    }

    pub(crate) fn live_id(&self) -> Option<i32> {
        Some(self.id.load(Relaxed)).filter(|&id| id != 0)
    }

    /// The address that a thread which joins this one waits for.
    pub(crate) fn handle(&self) -> Option<u64> {
        self.live_id().map(|_| self.handle.get())
    }

    /// Runs a `sleep` of the calling thread, which is this one, with its frame on show.
    #[cfg(intercepts)]
    #[inline(always)]
    pub(crate) fn showing_frame<R>(&self, sleep: impl FnOnce() -> R) -> R {
        let FramePosition { address, stack_pointer, frame_pointer } =
            crate::os::processor::own_frame();
        self.sleeping_frame[1].set(stack_pointer);
        self.sleeping_frame[2].set(frame_pointer);
        compiler_fence(SeqCst);
        self.sleeping_frame[0].set(address);
        let result = sleep();
        self.sleeping_frame[0].set(0);
        result
    }

    /// What `showing_frame` shows. The parts belong together only if the thread did not run meanwhile.
    pub(crate) fn sleeping_frame(&self) -> Option<FramePosition> {
        let [address, stack_pointer, frame_pointer] =
            self.sleeping_frame.each_ref().map(Counter::get);
        (address != 0).then_some(FramePosition { address, stack_pointer, frame_pointer })
    }

    /// The part of the thread's own stack that is known to exist.
    pub(crate) fn stack_bounds(&self) -> Range<u64> {
        self.stack_bounds[0].get()..self.stack_bounds[1].get()
    }

    /// The path of one of the thread's files in `/proc`.
    #[inline(never)]
    pub(crate) fn file(&self, name: &str) -> Option<CString> {
        CString::new(format!("/proc/self/task/{}/{name}", self.live_id()?)).ok()
    }
}
