//! The modules in the process: their exports and imports, and how to keep pdbg's own loaded.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{self, NonNull};

const PAGE_READWRITE: u32 = 4;
/// `GET_MODULE_HANDLE_EX_FLAG_PIN` and `GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS`.
const PIN_BY_ADDRESS: u32 = 1 | 4;
/// Offsets in a PE file: of the headers' offset, and in those, of the import directory's.
const HEADERS_OFFSET: usize = 0x3C;
const IMPORTS_OFFSET: usize = if cfg!(target_pointer_width = "64") { 144 } else { 128 };
/// What comes before the name of an imported function.
const HINT_BYTES: usize = 2;

/// What a module imports from one library. The fields are offsets in the module.
#[repr(C)]
#[derive(Clone, Copy)]
struct ImportDescriptor {
    /// A list of the offsets of the functions' names, which ends with zero. An import by number is
    /// negative there. Some linkers leave the list out.
    names: u32,
    _binding_and_library: [u32; 3],
    /// A list of the functions' addresses, in the same order. It is zero in the last descriptor.
    addresses: u32,
}

#[link(name = "kernel32")]
unsafe extern "system" {
    fn GetModuleHandleA(name: *const c_char) -> Option<Module>;
    fn GetModuleHandleExW(flags: u32, address: *const u8, module: &mut Option<Module>) -> i32;
    fn GetProcAddress(module: Module, name: *const c_char) -> Option<NonNull<c_void>>;
    fn VirtualProtect(start: *mut c_void, size: usize, protection: u32, old: &mut u32) -> i32;
}

unsafe extern "C" {
    /// The start of the program or library that pdbg is in, as every linker defines it.
    static __ImageBase: u8;
}

/// The start of the program, or of a library that stays loaded.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Module(NonNull<u8>);

impl Module {
    /// The program or library that pdbg is in.
    pub(crate) fn own() -> Self {
        // SAFETY: the address is that of a static.
        Self(unsafe { NonNull::new_unchecked((&raw const __ImageBase).cast_mut()) })
    }

    pub(crate) fn program() -> Option<Self> {
        // SAFETY: null stands for the program.
        unsafe { GetModuleHandleA(ptr::null()) }
    }

    /// One of the system's libraries, if it is loaded.
    pub(crate) fn of_system(name: &CStr) -> Option<Self> {
        // SAFETY: the name is a C string.
        unsafe { GetModuleHandleA(name.as_ptr()) }
    }

    pub(crate) fn export(self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the module is loaded, and the name is a C string.
        unsafe { GetProcAddress(self, name.as_ptr()) }
    }

    /// Calls `visit` with each of the module's imports of the function `name`.
    pub(crate) fn for_each_import(self, name: &CStr, mut visit: impl FnMut(Import)) {
        let base = self.0.as_ptr();
        // SAFETY: the loader has checked the headers, and has mapped all that they point at.
        unsafe {
            let offset_at = |offset: usize| base.add(offset).cast::<u32>().read() as usize;
            let imports @ 1.. = offset_at(offset_at(HEADERS_OFFSET) + IMPORTS_OFFSET) else {
                return;
            };
            let mut library = base.add(imports).cast::<ImportDescriptor>();
            while let ImportDescriptor { names, addresses: addresses @ 1.., .. } = library.read() {
                let list = |offset: u32| base.add(offset as usize).cast::<isize>();
                let entries =
                    (0..).take_while(|_| names != 0).map(|at| (at, list(names).add(at).read()));
                for (at, entry) in entries.take_while(|&(_, entry)| entry != 0) {
                    if entry > 0
                        && CStr::from_ptr(base.offset(entry).add(HINT_BYTES).cast()) == name
                    {
                        visit(Import(list(addresses).add(at).cast()));
                    }
                }
                library = library.add(1);
            }
        }
    }
}

/// The word through which a module calls a function of another's.
pub(crate) struct Import(*mut *const c_void);

impl Import {
    pub(crate) fn function(&self) -> *const c_void {
        // SAFETY: the word is in a module that stays loaded.
        unsafe { self.0.read_volatile() }
    }

    /// The word is aligned, so another thread calls either the old function or the new.
    ///
    /// # Safety
    /// `function` must have the type of the one that it replaces.
    pub(crate) unsafe fn point_at(&self, function: *const c_void) {
        let (size, mut old) = (size_of::<usize>(), 0);
        // SAFETY: the word is in a module that stays loaded, and is written only while that is allowed.
        unsafe {
            if VirtualProtect(self.0.cast(), size, PAGE_READWRITE, &mut old) != 0 {
                self.0.write_volatile(function);
                VirtualProtect(self.0.cast(), size, old, &mut 0);
            }
        }
    }
}

/// If pdbg is in a library, keeps that loaded: our thread and handlers run its code.
pub(crate) fn pin_own_object() {
    // SAFETY: the address is in a loaded module.
    unsafe { GetModuleHandleExW(PIN_BY_ADDRESS, Module::own().0.as_ptr(), &mut None) };
}
