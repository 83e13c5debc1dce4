//! Overrides the calls that start, replace and abort a process.

use std::ffi::{c_char, c_int, c_void};

use libc::pid_t;

use super::blocking::{conceal_again_if, show_true_mask};
use crate::platform::linux::ending;
use crate::run;

type Text = *const c_char;
type Texts = *const Text;
type Spawn =
    unsafe extern "C" fn(*mut pid_t, Text, *const c_void, *const c_void, Texts, Texts) -> c_int;

real! {
    real_abort: extern "C" fn() -> ! = c"abort";
    real_fork: unsafe extern "C" fn() -> pid_t = c"fork";
    real_execv: unsafe extern "C" fn(Text, Texts) -> c_int = c"execv";
    real_execvp: unsafe extern "C" fn(Text, Texts) -> c_int = c"execvp";
    real_execve: unsafe extern "C" fn(Text, Texts, Texts) -> c_int = c"execve";
    real_execvpe: unsafe extern "C" fn(Text, Texts, Texts) -> c_int = c"execvpe";
    real_fexecve: unsafe extern "C" fn(c_int, Texts, Texts) -> c_int = c"fexecve";
    real_system: unsafe extern "C" fn(Text) -> c_int = c"system";
    real_popen: unsafe extern "C" fn(Text, Text) -> *mut libc::FILE = c"popen";
    real_posix_spawn: Spawn = c"posix_spawn" @ c"GLIBC_2.15";
    real_posix_spawnp: Spawn = c"posix_spawnp" @ c"GLIBC_2.15";
}

/// After a stack overflow this runs on the alternate stack, where the frame of `SIGABRT` may not
/// fit as well. The host would then die of `SIGSEGV`.
#[unsafe(no_mangle)]
extern "C" fn abort() -> ! {
    ending::before_abort();
    real_abort()()
}

/// A host with one thread has every right to use its allocator in the child.
#[unsafe(no_mangle)]
unsafe extern "C" fn fork() -> pid_t {
    // SAFETY: the host's own call.
    run::collector_thread::between_ticks(|| unsafe { real_fork()() })
}

/// Defines overrides that give the new program the mask that the host believes it has.
macro_rules! inherit_true_mask {
    ($($name:ident($($argument:ident: $type:ty),+) -> $result:ty = $real:ident;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),+) -> $result {
            let was_concealed = show_true_mask();
            // SAFETY: the host's own call.
            let result = unsafe { $real()($($argument),+) };
            conceal_again_if(was_concealed);
            result
        }
    )+};
}

inherit_true_mask! {
    execv(path: Text, arguments: Texts) -> c_int = real_execv;
    execvp(name: Text, arguments: Texts) -> c_int = real_execvp;
    execve(path: Text, arguments: Texts, environment: Texts) -> c_int = real_execve;
    execvpe(name: Text, arguments: Texts, environment: Texts) -> c_int = real_execvpe;
    fexecve(file: c_int, arguments: Texts, environment: Texts) -> c_int = real_fexecve;
    system(command: Text) -> c_int = real_system;
    popen(command: Text, mode: Text) -> *mut libc::FILE = real_popen;
    posix_spawn(
        child: *mut pid_t, path: Text, actions: *const c_void, attributes: *const c_void,
        arguments: Texts, environment: Texts
    ) -> c_int = real_posix_spawn;
    posix_spawnp(
        child: *mut pid_t, name: Text, actions: *const c_void, attributes: *const c_void,
        arguments: Texts, environment: Texts
    ) -> c_int = real_posix_spawnp;
}
