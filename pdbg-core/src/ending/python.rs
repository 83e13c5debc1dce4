//! Has the report written when Python has loaded pdbg in a library.
//!
//! After a Ctrl-C that no code catches, the interpreter shuts down, resets the signal's action and sends
//! it to itself. So no exit handler runs, and no handler of pdbg's. Its own last callbacks do.

use std::ffi::{c_int, c_void};
use std::time::Duration;

use crate::os::{self, loader};
use crate::program::startup_facts;
use crate::run::backend::deadline;
use crate::run::last_report;
use crate::state::report_stage;

/// Call it once recording has begun. A program that only embeds Python may go on without it.
pub(crate) fn watch() {
    type AtExit = unsafe extern "C" fn(extern "C" fn()) -> c_int;
    if loader::linkage() != loader::Linkage::Library || !startup_facts().name.starts_with("python")
    {
        return;
    }
    // SAFETY: the name is a C string, and that function of Python's has this type. `dlerror` only takes
    // the message of a failed look-up, which the host must not find.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, c"Py_AtExit".as_ptr());
        match std::mem::transmute::<*mut c_void, Option<AtExit>>(found) {
            Some(at_exit) => _ = at_exit(report),
            None => _ = libc::dlerror(),
        }
    }
}

/// The other threads are not held, since exit handlers may yet wait for them.
extern "C" fn report() {
    let _errno = os::keep_errno();
    if report_stage::is_due() {
        deadline::begin(0);
        last_report::request();
        while !report_stage::is_over() && !deadline::give_up_if_late() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
