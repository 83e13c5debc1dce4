//! The endings that run no exit handler on Windows, or run it too late: `process::exit`, any exit
//! where pdbg is in a library, and Ctrl-C.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::ptr::NonNull;
use std::sync::OnceLock;

use crate::os::loaded::Module;

type ExitProcess = unsafe extern "system" fn(u32) -> !;
type AtExit = extern "C" fn(extern "C" fn()) -> c_int;
/// Gives the status to exit with in place of the host's, if there is one.
type BeforeExit = fn(Option<c_int>) -> Option<c_int>;

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn SetConsoleCtrlHandler(handler: extern "system" fn(u32) -> i32, is_added: i32) -> i32;
}

static EXIT: OnceLock<(ExitProcess, BeforeExit)> = OnceLock::new();
static BEFORE_DYING: OnceLock<fn()> = OnceLock::new();

/// The program, if pdbg is in one of its libraries.
fn other_program() -> Option<Module> {
    Module::program().filter(|&program| program != Module::own())
}

/// `ExitProcess` kills the other threads before it tells anybody, the collector among them, and
/// perhaps in the middle of its work. So the program's import of it, and this library's, are pointed at a
/// function that reports first. That goes on to what the program called before, which may be another pdbg.
pub(super) fn watch_exit_process(before_exit: BeforeExit) {
    for module in other_program().into_iter().chain([Module::own()]) {
        // SAFETY: both functions have the type of the one with this name.
        module.for_each_import(c"ExitProcess", |import| unsafe {
            EXIT.get_or_init(|| {
                (transmute::<*const c_void, ExitProcess>(import.function()), before_exit)
            });
            import.point_at(exit_process as ExitProcess as *const c_void);
        });
    }
}

unsafe extern "system" fn exit_process(status: u32) -> ! {
    let &(next, before_exit) = EXIT.wait();
    // Windows keeps the whole status, where a Unix keeps its low byte.
    let failure = before_exit(Some((status != 0).into()));
    // SAFETY: the host's own call.
    unsafe { next(failure.map_or(status, c_int::cast_unsigned)) }
}

/// A library's `atexit` has a list of its own, which is run only once the other threads are dead. The
/// program's list is in whichever of the system's C libraries it uses.
pub(super) fn watch_programs_exit(at_exit: extern "C" fn()) {
    if other_program().is_some() {
        for (library, name) in [(c"ucrtbase", c"_crt_atexit"), (c"msvcrt", c"atexit")] {
            if let Some(register) = Module::of_system(library).and_then(|it| it.export(name)) {
                // SAFETY: the function has this type in both.
                unsafe { transmute::<NonNull<c_void>, AtExit>(register)(at_exit) };
            }
        }
    }
}

/// Whether `ExitProcess` has been reached in some other way, as from a third module.
pub(super) fn has_killed_other_threads() -> bool {
    let ntdll = Module::of_system(c"ntdll");
    ntdll.and_then(|it| it.export(c"RtlDllShutdownInProgress")).is_some_and(|ask| {
        // SAFETY: the function has this type. Not every linker has an import library for it.
        unsafe { transmute::<NonNull<c_void>, extern "system" fn() -> u8>(ask)() != 0 }
    })
}

/// Handlers run on a thread of their own, the latest first. So this one is reached only when none of
/// the host's has dealt with the event, and the system's own then ends the process. In a library it
/// would come before those, and so is left out.
pub(super) fn watch_console(before_dying: fn()) {
    /// Ctrl-C, Ctrl-Break and the closing of the console. A service outlives the other events.
    const LAST_FATAL_EVENT: u32 = 2;
    extern "system" fn on_event(event: u32) -> i32 {
        BEFORE_DYING.get().filter(|_| event <= LAST_FATAL_EVENT).inspect(|report| report());
        0
    }
    if other_program().is_none() {
        BEFORE_DYING.get_or_init(|| before_dying);
        SetConsoleCtrlHandler(on_event, 1);
    }
}
