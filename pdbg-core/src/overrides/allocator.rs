//! Overrides `malloc` and the related functions, so that pdbg's own work allocates from its own
//! heap. Every call of the host's goes on to the allocator that it would have reached.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

use crate::memory::heap::{self, ALIGNMENT};
use crate::os::interpose::{export_weakly, real_definitions};
use crate::os::loaded::object_of;
use crate::os::loader::{Linkage, linkage};

export_weakly!(calloc realloc posix_memalign malloc_usable_size);

// These two are a tenth of many programs' time, and a frame of our own would add a third to that. So
// a call that cannot be pdbg's goes straight on.
cfg_select! {
    target_arch = "x86_64" => {
        export_weakly!(
            @ malloc,
            "mov rax, [rip + {threads}@GOTPCREL]
             cmp dword ptr [rax], 0
             jne {0}
             mov rax, [rip + {next}@GOTPCREL]
             jmp [rax]",
            threads = sym crate::own_work::THREADS,
            next = sym NEXT_MALLOC,
        );
        export_weakly!(
            @ free,
            "mov rax, [rip + {extent}@GOTPCREL]
             mov rdx, rdi
             sub rdx, [rax]
             cmp rdx, [rax + 8]
             jb {0}
             mov rax, [rip + {next}@GOTPCREL]
             jmp [rax]",
            extent = sym heap::EXTENT,
            next = sym NEXT_FREE,
        );
    }
    _ => {
        export_weakly!(
            @ malloc,
            "adrp x16, :got:{threads}
             ldr x16, [x16, :got_lo12:{threads}]
             ldr w16, [x16]
             cbz w16, 2f
             b {0}
             2: adrp x16, :got:{next}
             ldr x16, [x16, :got_lo12:{next}]
             ldr x16, [x16]
             br x16",
            threads = sym crate::own_work::THREADS,
            next = sym NEXT_MALLOC,
        );
        export_weakly!(
            @ free,
            "adrp x16, :got:{extent}
             ldr x16, [x16, :got_lo12:{extent}]
             ldp x16, x17, [x16]
             sub x16, x0, x16
             cmp x16, x17
             b.hs 2f
             b {0}
             2: adrp x16, :got:{next}
             ldr x16, [x16, :got_lo12:{next}]
             ldr x16, [x16]
             br x16",
            extent = sym heap::EXTENT,
            next = sym NEXT_FREE,
        );
    }
}

/// The real definitions, once they have been found.
static NEXT_MALLOC: AtomicPtr<()> = AtomicPtr::new(malloc as *mut ());
static NEXT_FREE: AtomicPtr<()> = AtomicPtr::new(free as *mut ());
real_definitions! {
    process_wide:
    malloc: unsafe extern "C" fn(usize) -> *mut u8;
    calloc: unsafe extern "C" fn(usize, usize) -> *mut u8;
    realloc: unsafe extern "C" fn(*mut u8, usize) -> *mut u8;
    free: unsafe extern "C" fn(*mut u8);
    posix_memalign: unsafe extern "C" fn(*mut *mut u8, usize, usize) -> c_int;
    malloc_usable_size: unsafe extern "C" fn(*mut u8) -> usize;
}

/// The linker drops a library that nothing needs, and an allocator that is linked only for its
/// `malloc` would now seem so. Every allocator also has this function, which we do not define.
#[used]
static KEEPS_THE_ALLOCATOR: unsafe extern "C" fn(usize, usize) -> *mut c_void = libc::aligned_alloc;

/// Passes a call on. While the definitions are being looked up, it gives `$failure`.
macro_rules! pass_on {
    ($name:ident($($argument:ident: $type:ty),+) -> $result:ty, $failure:expr) => {{
        #[cold]
        #[inline(never)]
        unsafe extern "C" fn first($($argument: $type),+) -> $result {
            find_real();
            // SAFETY: the host's own call.
            unsafe { real::$name.get().map_or($failure, |real| real($($argument),+)) }
        }
        // SAFETY: as above.
        unsafe { real::$name.get().unwrap_or(first)($($argument),+) }
    }};
}

/// Looks up all the definitions. Before glibc 2.34 that calls `calloc`, and copes if that fails.
fn find_real() {
    static LOOKING_THREAD: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: `pthread_self` has no preconditions.
    let own = unsafe { libc::pthread_self() } as usize;
    if LOOKING_THREAD.swap(own, Relaxed) != own {
        real::find_all();
    }
}

/// Opens the heap if the program's allocator is glibc's. Another may have more functions than
/// these, to which a pointer of ours could be passed. The preloaded library keeps these overrides and
/// all its pointers to itself, so it can always have the heap.
pub(super) fn prepare() {
    // SAFETY: the name is a C string.
    let of_glibc = unsafe { libc::dlsym(libc::RTLD_NEXT, c"gnu_get_libc_version".as_ptr()) };
    find_real();
    if let Some((malloc, free)) = real::malloc.get().zip(real::free.get()) {
        NEXT_MALLOC.store(malloc as *mut (), Relaxed);
        NEXT_FREE.store(free as *mut (), Relaxed);
    }
    let file_of = |address: *const c_void| object_of(address).dli_fbase;
    let is_glibcs = real::malloc.get().is_some_and(|real| file_of(real as _) == file_of(of_glibc));
    match linkage() {
        Linkage::Program if is_glibcs => heap::open(),
        Linkage::Preloaded => heap::open(),
        Linkage::Program | Linkage::Library => {}
    }
}

unsafe extern "C" fn malloc(size: usize) -> *mut u8 {
    if heap::serves_caller() {
        return heap::allocate(size, ALIGNMENT);
    }
    pass_on!(malloc(size: usize) -> *mut u8, ptr::null_mut())
}

unsafe extern "C" fn calloc(count: usize, size: usize) -> *mut u8 {
    if heap::serves_caller() {
        return zeroed(count.saturating_mul(size));
    }
    pass_on!(calloc(count: usize, size: usize) -> *mut u8, ptr::null_mut())
}

#[inline(never)]
fn zeroed(size: usize) -> *mut u8 {
    let allocation = heap::allocate(size, ALIGNMENT);
    if !allocation.is_null() {
        // SAFETY: the allocation has that size.
        unsafe { allocation.write_bytes(0, size) };
    }
    allocation
}

unsafe extern "C" fn posix_memalign(out: *mut *mut u8, alignment: usize, size: usize) -> c_int {
    if heap::serves_caller() && alignment.is_power_of_two() {
        let allocation = heap::allocate(size, alignment);
        // SAFETY: the caller passes a place for the result.
        unsafe { out.write(allocation) };
        return if allocation.is_null() { libc::ENOMEM } else { 0 };
    }
    pass_on!(posix_memalign(out: *mut *mut u8, alignment: usize, size: usize) -> c_int, libc::ENOMEM)
}

unsafe extern "C" fn realloc(allocation: *mut u8, size: usize) -> *mut u8 {
    if heap::holds(allocation) {
        // SAFETY: the caller passes a live allocation.
        return unsafe { resize_own(allocation, size) };
    }
    if allocation.is_null() && heap::serves_caller() {
        return heap::allocate(size, ALIGNMENT);
    }
    pass_on!(realloc(allocation: *mut u8, size: usize) -> *mut u8, ptr::null_mut())
}

/// What the host resizes, such as part of a report that it was given, moves to the host's heap.
///
/// # Safety
/// The allocation is a live one of pdbg's heap.
#[inline(never)]
unsafe fn resize_own(allocation: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: the caller's promise, and no more is copied than either allocation holds.
    unsafe {
        if heap::serves_caller() {
            return heap::resize(allocation, size);
        }
        let moved = malloc(size);
        if !moved.is_null() {
            moved.copy_from_nonoverlapping(allocation, size.min(heap::size(allocation)));
            heap::free(allocation);
        }
        moved
    }
}

unsafe extern "C" fn free(allocation: *mut u8) {
    if heap::holds(allocation) {
        // SAFETY: the caller passes a live allocation.
        return unsafe { heap::free(allocation) };
    }
    pass_on!(free(allocation: *mut u8) -> (), ());
}

unsafe extern "C" fn malloc_usable_size(allocation: *mut u8) -> usize {
    if heap::holds(allocation) {
        // SAFETY: the caller passes a live allocation.
        return unsafe { heap::size(allocation) };
    }
    pass_on!(malloc_usable_size(allocation: *mut u8) -> usize, 0)
}
