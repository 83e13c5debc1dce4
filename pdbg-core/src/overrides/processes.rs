//! Overrides the calls that start, replace and abort a process.

use std::ffi::{c_char, c_int, c_void};

use libc::pid_t;

use crate::os::children;
use crate::os::interpose::real_definitions;
use crate::os::signals::unblock_samples_if;
use crate::os_thread::sample_mask::show_true_mask;
use crate::{ending, run};

type Text = *const c_char;
type Texts = *const Text;

/// After a stack overflow this runs on the alternate stack, where the frame of `SIGABRT` may not
/// fit as well. The host would then die of `SIGSEGV`.
#[unsafe(no_mangle)]
extern "C" fn abort() -> ! {
    ending::before_abort();
    real::abort.resolve()()
}

/// A host with one thread has every right to use its allocator in the child.
#[unsafe(no_mangle)]
unsafe extern "C" fn fork() -> pid_t {
    // SAFETY: the host's own call.
    let child = run::collector_thread::between_ticks(&|| unsafe { real::fork.resolve()() }.into());
    if child > 0 {
        children::note_fork(child as u32);
    }
    child as pid_t
}

/// Defines overrides that give the new program the mask that the host believes it has, and
/// declares this module's real definitions.
macro_rules! inherit_true_mask {
    ($($name:ident $(@ $version:literal)? ($($argument:ident: $type:ty),+) -> $result:ty;)+) => {
        real_definitions! {
            next:
            abort: extern "C" fn() -> !;
            fork: unsafe extern "C" fn() -> pid_t;
            $($name $(@ $version)?: unsafe extern "C" fn($($type),+) -> $result;)+
        }

        $(#[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),+) -> $result {
            let was_concealed = show_true_mask();
            // SAFETY: the host's own call.
            let result = unsafe { real::$name.resolve()($($argument),+) };
            unblock_samples_if(was_concealed);
            result
        })+
    };
}

inherit_true_mask! {
    execv(path: Text, arguments: Texts) -> c_int;
    execvp(name: Text, arguments: Texts) -> c_int;
    execve(path: Text, arguments: Texts, environment: Texts) -> c_int;
    execvpe(name: Text, arguments: Texts, environment: Texts) -> c_int;
    fexecve(file: c_int, arguments: Texts, environment: Texts) -> c_int;
    system(command: Text) -> c_int;
    popen(command: Text, mode: Text) -> *mut libc::FILE;
    posix_spawn @ c"GLIBC_2.15" (
        child: *mut pid_t, path: Text, actions: *const c_void, attributes: *const c_void,
        arguments: Texts, environment: Texts
    ) -> c_int;
    posix_spawnp @ c"GLIBC_2.15" (
        child: *mut pid_t, name: Text, actions: *const c_void, attributes: *const c_void,
        arguments: Texts, environment: Texts
    ) -> c_int;
}
