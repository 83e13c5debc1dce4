//! The handler of the sampler's signal, which copies the interrupted registers and stack.

use std::ffi::{c_int, c_void};

use super::hold;
use crate::os::context::SignalContext;
use crate::os::signals::SAMPLE_SIGNAL;
use crate::os::{dispositions, loader, process, processor, threads, valgrind};
use crate::os_thread::timer;
use crate::os_thread::{StackCopy, sample_mask};
use crate::record::{Sample, StackId, Unavailable};
use crate::state::{collector, coverage};
use crate::thread::{self, RawSample, SAMPLE_CAPACITY, ThreadBlock};
use crate::{Nanos, clock, data, own_work};

/// The cap on a handler's measured time. A longer one was preempted.
const MAX_SAMPLE_TIME: Nanos = Nanos::micros(25);

pub(crate) fn start() {
    let why_not = if processor::MIN_SAMPLED_KERNEL.is_none() {
        Unavailable::Architecture
    } else if process::kernel_version() < processor::MIN_SAMPLED_KERNEL {
        Unavailable::OldKernel
    } else if valgrind::is_running() {
        // It goes on using an alternate stack that has been disabled and unmapped.
        Unavailable::Valgrind
    } else {
        timer::TICK.get_or_init(|| crate::os::kernel_tick().unwrap_or_default());
        return take_signal();
    };
    coverage::note_no_samples(why_not);
}

/// Lets threads start their timers, if the signal is free.
pub(crate) fn take_signal() {
    if dispositions::take(SAMPLE_SIGNAL, on_sample) {
        timer::set_sampling(true);
        sample_mask::conceal();
    } else {
        coverage::note_no_samples(Unavailable::SignalInUse);
    }
}

/// Stops sampling, and discards any sample that is pending.
pub(crate) fn give_back_signal() {
    // A forked child has the timers' ids but not the timers.
    if crate::state::is_own_process() {
        timer::stop_all();
    }
    timer::set_sampling(false);
    dispositions::give_back(SAMPLE_SIGNAL, on_sample);
    sample_mask::reveal();
}

/// Stops sampling if the host has taken the signal in a way that no override saw.
pub(crate) fn check_sample_signal() {
    if timer::is_sampling()
        && !dispositions::is_handled_by(SAMPLE_SIGNAL, on_sample)
        && !hold::has_taken_samplers_signal()
    {
        timer::stop(Unavailable::SignalInUse);
    }
}

/// The calling thread's block. In a shared library, reading a thread-local can call `malloc`.
pub(crate) fn own_block() -> Option<&'static ThreadBlock> {
    if !loader::has_lazy_thread_locals() {
        return thread::block();
    }
    let id = threads::own_id();
    thread::blocks().find(|block| block.os.live_id() == Some(id))
}

/// The handler. It takes no lock, allocates nothing and leaves `errno` as it was.
pub(crate) extern "C" fn on_sample(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both, and so does a host's handler that calls the one before it.
    let (Some(info), Some(context)) = (unsafe { (info.as_ref(), SignalContext::new(context)) })
    else {
        return;
    };
    if info.si_code != libc::SI_TIMER && coverage::are_signals_overridden() {
        let _errno = crate::os::keep_errno();
        sample_mask::hand_over(context, info.si_code == libc::SI_TKILL);
    }
    if info.si_code == libc::SI_TIMER
        && let Some(block) = own_block().filter(|block| block.waiting_since.get() == 0)
    {
        // A timer's overrun count lies where a signal from a process has the sender's user id.
        // SAFETY: the field is plain data in either case.
        let (overruns, now) = (u64::from(unsafe { info.si_uid() }), clock::now());
        let interrupted = context.registers();
        let restarted = interrupted.is_restarted().unwrap_or_else(|| block.os.timer.was_in_fault());
        let Some(weight) = block.os.timer.note_fired(now, overruns) else { return };
        let Some(mut ring) = block.samples.producer().filter(|ring| ring.room() > 0) else {
            return block.lost_samples.add(1);
        };
        let (address, registers) = (interrupted.address(), interrupted.first_sixteen());
        let (allocated_in, now) = (registers.map(data::small_objects::allocated_in), clock::now());
        let node = block.cursor.get().index;
        processor::run_speed_test();
        let speed_test = clock::now() - now;
        let (stack, kernel) = (StackId::UNKNOWN, None);
        // A sample that falls due in a snapshot comes at its end.
        let is_in_recorder = !loader::has_lazy_thread_locals()
            && (thread::is_in_recorder() || own_work::is_active());
        let sample = Sample {
            node,
            weight,
            address,
            registers,
            allocated_in,
            restarted,
            speed_test,
            stack,
            kernel,
            is_in_recorder,
        };
        let stack = StackCopy::take(interrupted.stack_pointer(), block.os.stack_bounds());
        ring.push((now, RawSample { sample, interrupted, stack }));
        block.doorbell.ring();
        if ring.room() == SAMPLE_CAPACITY / 2 {
            let _errno = crate::os::keep_errno();
            collector::wake();
        }
        // The kernel takes about as long again to deliver the signal and to return from it.
        block.sampling_time.add_time((clock::now() - now).min(MAX_SAMPLE_TIME).times(2));
    }
}
