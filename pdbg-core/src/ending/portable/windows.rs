//! The endings that run no exit handler on Windows: `process::exit`, and Ctrl-C.

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

type ExitProcess = unsafe extern "system" fn(u32) -> !;
/// Gives the status to exit with in place of the host's, if there is one.
type BeforeExit = fn(Option<c_int>) -> Option<c_int>;

const PAGE_READWRITE: u32 = 4;
/// Offsets in a PE file: of the headers' offset, and in those, of the import directory's.
const HEADERS_OFFSET: usize = 0x3C;
const IMPORTS_OFFSET: usize = if cfg!(target_pointer_width = "64") { 144 } else { 128 };

/// What a module imports from one library. The fields are offsets in the module.
#[repr(C)]
#[derive(Clone, Copy)]
struct ImportDescriptor {
    _names_and_binding: [u32; 4],
    /// A list of the functions' addresses, which ends with zero. It is zero in the last descriptor.
    addresses: u32,
}

#[link(name = "kernel32")]
unsafe extern "system" {
    fn GetModuleHandleA(name: *const c_char) -> *mut c_void;
    fn GetProcAddress(module: *mut c_void, name: *const c_char) -> Option<ExitProcess>;
    fn VirtualProtect(start: *mut c_void, size: usize, protection: u32, old: &mut u32) -> i32;
    safe fn SetConsoleCtrlHandler(handler: extern "system" fn(u32) -> i32, is_added: i32) -> i32;
}

unsafe extern "C" {
    /// The start of the program or library that pdbg is in, as every linker defines it.
    static __ImageBase: u8;
}

static EXIT: OnceLock<(ExitProcess, BeforeExit)> = OnceLock::new();
static BEFORE_DYING: OnceLock<fn()> = OnceLock::new();

/// `ExitProcess` kills the other threads before it tells anybody, the collector among them, and
/// perhaps in the middle of its work. So this module's import of it is pointed at a function that
/// reports first.
pub(super) fn watch_exit_process(before_exit: BeforeExit) {
    // SAFETY: the names are C strings, and every process has that library.
    let real =
        unsafe { GetProcAddress(GetModuleHandleA(c"kernel32".as_ptr()), c"ExitProcess".as_ptr()) };
    let Some(real) = real else { return };
    EXIT.get_or_init(|| (real, before_exit));
    let base = (&raw const __ImageBase).cast_mut();
    // SAFETY: the loader has checked the headers, and has mapped and filled in all that they point at.
    // A slot is one aligned word, so another thread calls either the old function or the new.
    unsafe {
        let offset_at = |offset: usize| base.add(offset).cast::<u32>().read() as usize;
        let imports = offset_at(offset_at(HEADERS_OFFSET) + IMPORTS_OFFSET);
        let mut library = base.add(imports).cast::<ImportDescriptor>();
        while let addresses @ 1.. = library.read().addresses {
            let mut slot = base.add(addresses as usize).cast::<usize>();
            while slot.read() != 0 {
                let (size, mut old) = (size_of::<usize>(), 0);
                if slot.read() == real as usize
                    && VirtualProtect(slot.cast(), size, PAGE_READWRITE, &mut old) != 0
                {
                    slot.write_volatile(exit_process as ExitProcess as usize);
                    VirtualProtect(slot.cast(), size, old, &mut 0);
                }
                slot = slot.add(1);
            }
            library = library.add(1);
        }
    }
}

unsafe extern "system" fn exit_process(status: u32) -> ! {
    let &(real, before_exit) = EXIT.wait();
    // Windows keeps the whole status, where a Unix keeps its low byte.
    let failure = before_exit(Some((status != 0).into()));
    // SAFETY: the host's own call.
    unsafe { real(failure.map_or(status, c_int::cast_unsigned)) }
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
    // SAFETY: null stands for the program.
    if unsafe { GetModuleHandleA(std::ptr::null()) }.addr() == (&raw const __ImageBase).addr() {
        BEFORE_DYING.get_or_init(|| before_dying);
        SetConsoleCtrlHandler(on_event, 1);
    }
}
