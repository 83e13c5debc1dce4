//! Records the waits of C code at glibc's mutexes, rwlocks and condvars, which sleep without going
//! through `syscall`.
//!
//! Each override looks at the lock's word, whose layout is part of glibc's ABI, and then makes the
//! host's own call whatever it saw. So no result changes. A place is known only by its return
//! address: the unwinder and allocators take these locks themselves. A cancellation may unwind
//! through a condvar's frame, which must have no landing pad, and so makes only `"C"` calls.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::hidden_waits::begin_wait;
use crate::meter::{FutexMeter, SignalCounts, WaitChannel};
use crate::os::interpose::{export_to_host, jump, landing_pad, real_definitions};
use crate::os_thread::call_stacks;
use crate::record::ObjectInstance;
use crate::state;
use crate::thread::{self, OpenWait, ThreadBlock};

/// All the arguments of these functions travel in integer registers, so one type serves for all.
type Arguments = [usize; 4];
type Function = unsafe extern "C" fn(usize, usize, usize, usize) -> c_int;

/// The words of a `pthread_mutex_t`. The first is zero while it is free, and two while it is waited for.
const MUTEX_STATE: usize = 0;
const MUTEX_DEPTH: usize = 1;
const MUTEX_OWNER: usize = 2;
const MUTEX_KIND: usize = 4;
/// Another process may be the one that ends a wait for such a mutex.
const MUTEX_IS_SHARED: u32 = 128;
/// The words of a `pthread_rwlock_t`. The first has the number of readers above three flags.
const RWLOCK_STATE: usize = 0;
const RWLOCK_IS_SHARED: usize = 7;
const RWLOCK_IS_WRITTEN: u32 = 2;
const RWLOCK_READER: u32 = 8;

real_definitions! {
    next:
    pthread_mutex_lock: Function;
    pthread_mutex_unlock: Function;
    pthread_rwlock_rdlock: Function;
    pthread_rwlock_wrlock: Function;
    pthread_rwlock_unlock: Function;
    pthread_cond_wait @ c"GLIBC_2.3.2": Function;
    pthread_cond_timedwait @ c"GLIBC_2.3.2": Function;
    pthread_cond_clockwait: Function;
    pthread_cond_signal @ c"GLIBC_2.3.2": Function;
    pthread_cond_broadcast @ c"GLIBC_2.3.2": Function;
}

/// The real function of a lock. Looking it up may allocate, and an allocator may be the caller. So
/// until that has been done, this is an old alias of it that the linker can find.
macro_rules! real_lock {
    ($name:ident) => {{
        #[unsafe(naked)]
        unsafe extern "C" fn alias(_: usize, _: usize, _: usize, _: usize) -> c_int {
            std::arch::naked_asm!(landing_pad!(), cfg_select! {
                target_arch = "x86_64" => { concat!(
                    ".symver pdbg_", stringify!($name), ", __", stringify!($name), "@GLIBC_2.2.5\n",
                    "jmp qword ptr [rip + pdbg_", stringify!($name), "@GOTPCREL]",
                ) }
                _ => { concat!(
                    ".symver pdbg_", stringify!($name), ", __", stringify!($name), "@GLIBC_2.17\n",
                    "b pdbg_", stringify!($name),
                ) }
            })
        }
        real::$name.get().unwrap_or(alias)
    }};
}

/// Defines each override by a block that sees the host's arguments and return address.
macro_rules! overrides {
    ($arguments:ident, $caller:ident; $($name:ident $body:block)+) => {
        $(#[unsafe(naked)]
        unsafe extern "C" fn $name() {
            unsafe extern "C" fn run(a: usize, b: usize, c: usize, d: usize, caller: u64) -> c_int {
                #[allow(unused_variables, reason = "only a wait needs its caller")]
                let ($arguments, $caller) = ([a, b, c, d], (stringify!($name), caller));
                // SAFETY: the host's own call, whose arguments are initialised objects.
                unsafe { $body }
            }
            std::arch::naked_asm!(
                ".cfi_startproc",
                landing_pad!(),
                // The return address becomes the last argument.
                cfg_select! { target_arch = "x86_64" => { "mov r8, [rsp]" } _ => { "mov x4, x30" } },
                jump!(),
                ".cfi_endproc",
                sym run,
            )
        })+
        export_to_host!($($name)+);
    };
}

overrides! {
    arguments, caller;
    pthread_mutex_lock {
        let may_wait = word(arguments[0], MUTEX_STATE) != 0 && is_others(arguments[0]);
        call(real_lock!(pthread_mutex_lock), arguments, may_wait.then_some(caller))
    }
    pthread_mutex_unlock {
        release_mutex(arguments[0]);
        call(real_lock!(pthread_mutex_unlock), arguments, None)
    }
    pthread_rwlock_rdlock {
        let may_wait = is_taken(arguments[0], RWLOCK_IS_WRITTEN);
        call(real_lock!(pthread_rwlock_rdlock), arguments, may_wait.then_some(caller))
    }
    pthread_rwlock_wrlock {
        let may_wait = is_taken(arguments[0], RWLOCK_IS_WRITTEN | !(RWLOCK_READER - 1));
        call(real_lock!(pthread_rwlock_wrlock), arguments, may_wait.then_some(caller))
    }
    pthread_rwlock_unlock {
        release(arguments[0]);
        call(real_lock!(pthread_rwlock_unlock), arguments, None)
    }
    pthread_cond_wait { wait_unlocked(real::pthread_cond_wait.resolve(), arguments, caller) }
    pthread_cond_timedwait { wait_unlocked(real::pthread_cond_timedwait.resolve(), arguments, caller) }
    pthread_cond_clockwait { wait_unlocked(real::pthread_cond_clockwait.resolve(), arguments, caller) }
    pthread_cond_signal {
        notify(arguments[0], false);
        call(real::pthread_cond_signal.resolve(), arguments, None)
    }
    pthread_cond_broadcast {
        notify(arguments[0], true);
        call(real::pthread_cond_broadcast.resolve(), arguments, None)
    }
}

/// The function that was called, and the address that it returns to.
type Caller = (&'static str, u64);

/// # Safety
/// The object is initialised, and has that many words. So it is below too.
#[inline(always)]
unsafe extern "C" fn word(object: usize, index: usize) -> u32 {
    // SAFETY: the caller's promise. The value is only a hint.
    unsafe { (*ptr::with_exposed_provenance::<AtomicU32>(object).add(index)).load(Relaxed) }
}

/// Whether a mutex is held by another of the process's own threads.
#[inline(never)]
unsafe extern "C" fn is_others(mutex: usize) -> bool {
    // SAFETY: the caller's promise.
    let (owner, kind) = unsafe { (word(mutex, MUTEX_OWNER), word(mutex, MUTEX_KIND)) };
    kind & MUTEX_IS_SHARED == 0
        && recorded().is_some_and(|it| it.os.live_id() != Some(owner as i32))
}

#[inline(always)]
unsafe extern "C" fn is_taken(rwlock: usize, by: u32) -> bool {
    // SAFETY: the caller's promise.
    unsafe { word(rwlock, RWLOCK_STATE) & by != 0 && word(rwlock, RWLOCK_IS_SHARED) == 0 }
}

/// Makes the host's call, as a wait if it has a `waiter`.
#[inline(always)]
unsafe fn call(real: Function, [a, b, c, d]: Arguments, waiter: Option<Caller>) -> c_int {
    let Some(waiter) = waiter else {
        // SAFETY: the host's own call.
        return unsafe { real(a, b, c, d) };
    };
    let mut wait = None;
    begin(&mut wait, a, &waiter);
    // SAFETY: the host's own call.
    let status = unsafe { real(a, b, c, d) };
    end(&wait, a, status);
    status
}

#[inline(always)]
unsafe fn wait_unlocked(real: Function, arguments: Arguments, caller: Caller) -> c_int {
    // SAFETY: the host's own call, whose second argument is a mutex.
    unsafe {
        release_mutex(arguments[1]);
        resume_child();
        let is_own = word(arguments[1], MUTEX_KIND) & MUTEX_IS_SHARED == 0;
        call(real, arguments, if is_own { Some(caller) } else { None })
    }
}

#[inline(always)]
unsafe extern "C" fn release_mutex(mutex: usize) {
    // SAFETY: the caller's promise.
    if unsafe { word(mutex, MUTEX_STATE) > 1 && word(mutex, MUTEX_DEPTH) <= 1 } {
        release(mutex);
    }
}

#[inline(never)]
extern "C" fn resume_child() {
    state::forked::resume();
}

/// What stands for the object at `address`, and the state that its waiters share.
#[inline(always)]
fn channel_at(address: usize) -> (ObjectInstance, &'static WaitChannel) {
    let instance = FutexMeter::instance(address);
    (instance, &FutexMeter::of(instance).signals)
}

/// The calling thread's block, if its waits are being traced.
fn recorded() -> Option<&'static ThreadBlock> {
    // In this order, since a shared library may allocate for a thread-local.
    let is_traced = state::coverage::why_no_thread_starts().is_none() && state::writes_events();
    is_traced.then(thread::block)?.filter(|block| !block.is_in_wrapper())
}

/// A waiter that another thread overtakes sleeps on in the same call. So every release is a signal.
#[inline(never)]
extern "C" fn release(lock: usize) {
    let (instance, signals) = channel_at(lock);
    if signals.has_waiters() && recorded().is_some() {
        signals
            .announce(instance, true, 1, &|recorder, signal| recorder.hidden_signal(signal, None));
    }
}

#[inline(never)]
extern "C" fn notify(condvar: usize, all: bool) {
    let (instance, signals) = channel_at(condvar);
    if signals.has_waiters()
        && recorded().is_some()
        && let waits @ 1.. = signals.reach(all)
    {
        signals.announce(instance, all, waits, &|recorder, signal| {
            recorder.hidden_signal(signal, None)
        });
    }
}

#[inline(never)]
extern "C" fn begin(wait: &mut Option<(OpenWait, SignalCounts)>, object: usize, caller: &Caller) {
    if recorded().is_some() {
        let (site, (_, signals)) =
            (call_stacks::site_of_call(caller.0, caller.1), channel_at(object));
        let seen = signals.seen();
        *wait = signals.begin_wait(&|recorder| begin_wait(recorder, site)).map(|wait| (wait, seen));
        if let Some((wait, _)) = wait {
            wait.awaited().set_address(object as u64);
            wait.awaited().set_untimed(!matches!(
                caller.0,
                "pthread_cond_timedwait" | "pthread_cond_clockwait"
            ));
        }
    }
}

#[inline(never)]
extern "C" fn end(wait: &Option<(OpenWait, SignalCounts)>, object: usize, status: c_int) {
    if let Some((wait, seen)) = *wait {
        let (instance, signals) = channel_at(object);
        signals.end_wait(wait, seen, instance, None, status == libc::ETIMEDOUT);
    }
}
