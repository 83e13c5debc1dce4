//! Names the code or the static at an address, from the program's symbols and line tables.

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use object::read::elf::ElfFile64;
use object::{NativeEndian, Object, ObjectSymbol, SymbolKind};

use crate::record::{Frame, Static};

/// So many of the largest statics have names.
const MOST_STATICS: usize = 16_384;

/// What the loader knows of an address: the program or library that it is in, and any name that
/// this exports for it.
pub(super) fn object_of(address: *const c_void) -> libc::Dl_info {
    // SAFETY: the struct is plain data, which `dladdr` fills in or leaves zeroed.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address, &raw mut info);
        info
    }
}

/// The functions that the instruction before `address` is in, the innermost inlined one first.
/// The first call reads the program's line tables, which is too slow to do while it runs.
pub(crate) fn frames_at(address: u64) -> Vec<Frame> {
    let code = std::ptr::without_provenance_mut(address as usize);
    let object = object_of(code);
    // Where a system library has its debugging information installed, that takes tens of megabytes.
    if object.dli_fbase != object_of(frames_at as *const c_void).dli_fbase {
        let name = [object.dli_sname, object.dli_fname].into_iter().find(|name| !name.is_null());
        // SAFETY: the loader's names are C strings.
        let name =
            name.map(|name| unsafe { CStr::from_ptr(name) }.to_string_lossy()).unwrap_or_default();
        let function = of_libc(code).or(name.rsplit('/').next()).unwrap_or_default().to_owned();
        return vec![Frame { address, function, ..Frame::default() }];
    }
    let shorten = |file: &Path| {
        let relative = workspace().and_then(|root| file.strip_prefix(root).ok());
        relative.unwrap_or(file).to_string_lossy().into_owned()
    };
    let mut frames = Vec::new();
    backtrace::resolve(code, |symbol| {
        frames.push(Frame {
            address,
            function: symbol.name().map(|name| format!("{name:#}")).unwrap_or_default(),
            file: symbol.filename().map(shorten).unwrap_or_default(),
            line: symbol.lineno().unwrap_or(0),
        });
    });
    frames
}

/// Where the paths of `file!()` begin, if the program is run from inside its own workspace.
fn workspace() -> Option<&'static Path> {
    static ROOT: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || {
        let here = std::env::current_dir().ok()?;
        let root = here.ancestors().find(|directory| directory.join("Cargo.lock").is_file());
        Some(root.unwrap_or(&here).to_owned()).filter(|root| root.parent().is_some())
    };
    ROOT.get_or_init(find).as_deref()
}

/// libc picks a version of each of these for the processor, and exports no name for that.
fn of_libc(code: *mut c_void) -> Option<&'static str> {
    unsafe extern "C" {
        /// The unwinder's. It looks up the byte before `address`, and reads only its own tables.
        safe fn _Unwind_FindEnclosingFunction(address: *const c_void) -> *const c_void;
    }
    let start = _Unwind_FindEnclosingFunction(code);
    let known = [
        ("memcpy", libc::memmove as *const c_void),
        ("memset", libc::memset as *const c_void),
        ("memcmp", libc::memcmp as *const c_void),
    ];
    known.into_iter().find(|&(_, function)| function == start).map(|(name, _)| name)
}

fn demangle(name: &[u8]) -> String {
    format!("{:#}", backtrace::SymbolName::new(name))
}

/// The program's symbols, and what to add to their addresses.
fn symbols() -> Option<(ElfFile64<'static, NativeEndian>, u64)> {
    let program = ElfFile64::parse(program()?).ok()?;
    // SAFETY: `getauxval` has no preconditions.
    let loaded_at = unsafe { libc::getauxval(libc::AT_ENTRY) }.wrapping_sub(program.entry());
    Some((program, loaded_at))
}

/// The program's statics, in the order of their addresses.
pub(crate) fn statics() -> Vec<Static> {
    let Some((program, loaded_at)) = symbols() else { return Vec::new() };
    let is_static = |symbol: &_| ObjectSymbol::kind(symbol) == SymbolKind::Data;
    let mut found: Vec<_> = program.symbols().filter(is_static).filter(|s| s.size() > 0).collect();
    found.sort_by_key(|symbol| std::cmp::Reverse(symbol.size()));
    found.truncate(MOST_STATICS);
    found.sort_by_key(ObjectSymbol::address);
    let describe = |symbol: object::read::elf::ElfSymbol64<'_, '_, NativeEndian>| Static {
        start: symbol.address().wrapping_add(loaded_at),
        len: symbol.size(),
        name: demangle(symbol.name_bytes().unwrap_or_default()),
    };
    found.into_iter().map(describe).collect()
}

/// The function that each return address is in, from one quick pass over the program's symbols.
pub(crate) fn functions_at(returns: &[u64]) -> Vec<Frame> {
    let mut frames: Vec<_> =
        returns.iter().map(|&address| Frame { address, ..Frame::default() }).collect();
    let Some((program, loaded_at)) = symbols() else { return frames };
    for symbol in program.symbols() {
        let start = symbol.address().wrapping_add(loaded_at);
        // A call may be the last instruction of its function.
        for frame in frames
            .iter_mut()
            .filter(|frame| frame.address.wrapping_sub(1).wrapping_sub(start) < symbol.size())
        {
            frame.function = demangle(symbol.name_bytes().unwrap_or_default());
        }
    }
    frames
}

/// The program's file, mapped. The kernel lets nobody write to it while it runs.
fn program() -> Option<&'static [u8]> {
    static MAPPED: OnceLock<Option<&'static [u8]>> = OnceLock::new();
    *MAPPED.get_or_init(|| {
        let file = File::open("/proc/thread-self/exe").ok()?;
        let len = usize::try_from(file.metadata().ok()?.len()).ok()?;
        // SAFETY: a new mapping disturbs no other memory, and this one is never unmapped.
        unsafe {
            let start = libc::mmap(
                std::ptr::null_mut(),
                len,
                libc::PROT_READ,
                libc::MAP_PRIVATE,
                file.as_raw_fd(),
                0,
            );
            (start != libc::MAP_FAILED).then(|| std::slice::from_raw_parts(start.cast(), len))
        }
    })
}
