//! The host's system calls that pdbg must know of, whether they come through `syscall` or through
//! libc's function for each. Those are such thin wrappers that a static program can do without
//! libc's.

mod filter;
mod io_uring;
mod locked_memory;
mod needed_calls;
mod sandbox;
#[cfg(libc_overrides)]
mod sleeps;
#[cfg(not(libc_overrides))]
mod static_masks;
#[cfg(libc_overrides)]
mod streams;

use std::ffi::{c_int, c_long};
use std::ptr;

use crate::os::interpose::export_to_host;
use crate::os::kernel::{self, Arguments};
use crate::os::{self, inherited};
use crate::os_thread::signal_stack;
use crate::run::collector_thread::between_ticks;
use crate::{state, thread};

/// Makes the host's call, with these arguments.
type Call<'a> = &'a dyn Fn(Arguments) -> c_long;
/// Makes the host's call, and does what pdbg must around it.
type Handler = fn(Arguments, Call<'_>) -> c_long;

#[cfg(target_arch = "x86_64")]
const SYS_DUP2: c_long = libc::SYS_dup2;
/// libc's `dup2` is made of this.
#[cfg(not(target_arch = "x86_64"))]
const SYS_DUP2: c_long = libc::SYS_dup3;

#[inline(always)]
#[allow(unreachable_patterns, reason = "two of the numbers may be one")]
fn handler(number: c_long) -> Option<Handler> {
    Some(match number {
        libc::SYS_unshare | libc::SYS_setns => sandbox::change_namespace,
        libc::SYS_capset => sandbox::confine,
        libc::SYS_landlock_restrict_self => sandbox::confine_files,
        libc::SYS_seccomp => sandbox::seccomp,
        libc::SYS_prctl => sandbox::prctl,
        libc::SYS_mlockall => locked_memory::lock_all,
        libc::SYS_io_uring_enter => io_uring::enter,
        libc::SYS_sigaltstack => set_signal_stack,
        SYS_DUP2 | libc::SYS_dup3 => redirect,
        libc::SYS_close_range => |arguments, call| between_ticks(&|| call(arguments)),
        _ => return None,
    })
}

/// Runs one of the host's system calls, which `call` makes.
#[inline(always)]
fn intercept(number: c_long, arguments: Arguments, call: impl Fn(Arguments) -> c_long) -> c_long {
    match handler(number) {
        Some(handler) => handler(arguments, &call),
        None => call(arguments),
    }
}

/// The descriptor that is replaced must not be one that the collector is using.
fn redirect(arguments: Arguments, call: Call<'_>) -> c_long {
    let result = between_ticks(&|| call(arguments));
    if result as c_int >= 0 {
        note_redirected(result as c_int);
    }
    result
}

/// The host has put another file in the place of `descriptor`.
fn note_redirected(descriptor: c_int) {
    if inherited::is_noted(descriptor) && state::is_own_process() {
        let _errno = os::keep_errno();
        os::note_inherited(descriptor);
    } else if descriptor == os::STDERR && state::forked::is_dormant() {
        state::forked::note_new_stderr();
    }
}

fn set_signal_stack(arguments: Arguments, call: Call<'_>) -> c_long {
    if !state::is_recording() && !signal_stack::has_substitute() {
        return call(arguments);
    }
    let [new, old] =
        [0, 1].map(|n| ptr::with_exposed_provenance_mut::<libc::stack_t>(arguments[n] as usize));
    // SAFETY: the host's own pointers, which are null or valid.
    unsafe {
        let pass_on = || call([arguments[0], 0, 0, 0, 0, 0]) as c_int == 0;
        let Some(before) =
            signal_stack::set_for_host(new.as_ref().copied(), pass_on, thread::exit::watch)
        else {
            return -1;
        };
        if !old.is_null() {
            old.write(before);
        }
    }
    0
}

/// Overrides libc's function for each call. All their arguments travel in integer registers, so one
/// type serves for them all.
macro_rules! wrappers {
    ($($name:ident = $number:expr,)+) => {
        $(unsafe extern "C" fn $name(
            a: c_long, b: c_long, c: c_long, d: c_long, e: c_long, f: c_long,
        ) -> c_int {
            intercept($number, [a, b, c, d, e, f], |arguments| {
                #[cfg(libc_overrides)]
                if let Some(real) = real::$name.get() {
                    let [a, b, c, d, e, f] = arguments;
                    // SAFETY: the host's own call.
                    return unsafe { real(a, b, c, d, e, f) }.into();
                }
                // SAFETY: the host's own call.
                unsafe { call_as_libc(stringify!($name), $number, arguments) }
            }) as c_int
        })+

        export_to_host!($($name)+);
        #[cfg(libc_overrides)]
        os::interpose::real_definitions!(process_wide: $($name: Wrapper;)+);
    };
}

type Wrapper = unsafe extern "C" fn(c_long, c_long, c_long, c_long, c_long, c_long) -> c_int;

wrappers! {
    unshare = libc::SYS_unshare,
    setns = libc::SYS_setns,
    capset = libc::SYS_capset,
    prctl = libc::SYS_prctl,
    mlockall = libc::SYS_mlockall,
    sigaltstack = libc::SYS_sigaltstack,
    dup2 = SYS_DUP2,
    dup3 = libc::SYS_dup3,
    close_range = libc::SYS_close_range,
}

#[cfg(libc_overrides)]
crate::before_main!(|| {
    real::find_all();
    sleeps::real::find_all();
    streams::real::find_all();
    // SAFETY: this only takes the message of a failed look-up, which the host must not find.
    unsafe { libc::dlerror() };
});

/// What libc's function of that name does, for a static program and for one that is only starting.
///
/// # Safety
/// As for the call itself.
#[inline(always)]
unsafe fn call_as_libc(name: &str, number: c_long, mut arguments: Arguments) -> c_long {
    if name == "dup2" && number == libc::SYS_dup3 {
        // `dup3` has flags, and refuses to put a descriptor in its own place.
        arguments[2] = 0;
        if arguments[0] as c_int == arguments[1] as c_int {
            let check = [arguments[0], libc::F_GETFD.into(), 0, 0, 0, 0];
            // SAFETY: the call only reads a descriptor's flags.
            return if unsafe { kernel::call(libc::SYS_fcntl, check) } < 0 {
                -1
            } else {
                arguments[0]
            };
        }
    }
    // SAFETY: the caller's promise.
    unsafe { kernel::call(number, arguments) }
}

/// libc's is variadic, which on both processors reads its arguments just as this does.
#[cfg_attr(libc_overrides, unsafe(no_mangle))]
#[inline(never)]
unsafe extern "C-unwind" fn syscall(
    number: c_long,
    a: c_long,
    b: c_long,
    c: c_long,
    d: c_long,
    e: c_long,
    f: c_long,
) -> c_long {
    // A caller may pass an `int`, and the kernel too looks at no more.
    let (number, arguments) = (c_long::from(number as c_int), [a, b, c, d, e, f]);
    // SAFETY: the host's own call.
    let call = move |arguments| unsafe { kernel::call(number, arguments) };
    if number == libc::SYS_futex {
        return crate::overrides::hidden_waits::futex(arguments, || call(arguments));
    }
    intercept(number, arguments, call)
}

/// A static program's libc may bring its own of these along with something else.
#[cfg(not(libc_overrides))]
mod without_libc {
    use super::syscall;
    use crate::ending;
    use crate::os::interpose::export_weakly;
    use crate::os::{dispositions, masks};

    export_weakly!(syscall abort);

    extern "C" fn abort() -> ! {
        ending::before_abort();
        masks::change(libc::SIG_UNBLOCK, Some(&masks::set_of(&[libc::SIGABRT])));
        // SAFETY: neither call has any preconditions.
        unsafe {
            libc::raise(libc::SIGABRT);
            // A handler has returned.
            dispositions::die_of(libc::SIGABRT);
            libc::_exit(127)
        }
    }
}
