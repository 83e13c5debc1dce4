//! Overrides `pthread_create`, to record each thread from its start.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::PoisonError;

use libc::{pthread_attr_t, pthread_t};

use super::blocking;
use crate::platform::linux::{hold, spare_stacks};
use crate::thread::{self, Block, Origin, Status};
use crate::{clock, own_work, run};

type Routine = unsafe extern "C" fn(*mut c_void) -> *mut c_void;
type Create =
    unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> c_int;
pub(in crate::platform::linux) type Join =
    unsafe extern "C" fn(pthread_t, *mut *mut c_void) -> c_int;

real! {
    pub(super) real_pthread_create: Create = c"pthread_create";
    pub(in crate::platform::linux) real_pthread_join: Join = c"pthread_join";
}

/// A thread's first function, and its argument.
#[repr(C)]
pub(in crate::platform::linux) struct Launch(Option<Routine>, *mut c_void);

/// The bytes that a thread's attributes ask for its stack.
#[derive(Clone, Copy)]
pub(in crate::platform::linux) struct StackSize(usize);

impl StackSize {
    /// # Safety
    /// The attributes are null or initialised.
    unsafe fn of(attributes: *const pthread_attr_t) -> Self {
        // SAFETY: the caller's promise, and the defaults are initialised before use.
        unsafe {
            let (mut defaults, mut size) = std::mem::zeroed();
            libc::pthread_attr_init(&raw mut defaults);
            libc::pthread_attr_getstacksize(
                attributes.as_ref().unwrap_or(&defaults),
                &raw mut size,
            );
            libc::pthread_attr_destroy(&raw mut defaults);
            Self(size)
        }
    }

    /// What is sure to be part of the calling thread's stack. libc puts the thread's own record at the
    /// top, and its address is the thread's handle.
    fn bounds(self) -> Range<usize> {
        const LARGEST_RECORD: usize = 8 << 10;
        // SAFETY: `pthread_self` has no preconditions.
        let high = unsafe { libc::pthread_self() } as usize;
        (high + LARGEST_RECORD).saturating_sub(self.0)..high
    }
}

// SAFETY: the host gave the argument to be passed to another thread.
unsafe impl Send for Launch {}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    let create = |routine, argument| {
        let was_concealed = blocking::show_true_mask();
        // SAFETY: the host's own call, with its routine or one that goes on to that.
        let status = unsafe { real_pthread_create()(thread, attributes, routine, argument) };
        blocking::conceal_again_if(was_concealed);
        status
    };
    let claim = || {
        crate::platform::note_stack();
        let orphan = || Block::claim(Origin::Spawned(None, clock::now()));
        thread::record(thread::Recorder::spawn).or_else(orphan)
    };
    let is_recorded = run::writes_events() && !own_work::is_active() && run::is_own_process();
    let Some(block) = is_recorded.then(claim).flatten() else {
        return create(routine, argument);
    };
    // SAFETY: the host's own attributes.
    let stack_size = unsafe { StackSize::of(attributes) };
    *block.os.launch.lock().unwrap_or_else(PoisonError::into_inner) =
        Some((Launch(Some(routine), argument), stack_size));
    let status = create(launch, ptr::from_ref(block).cast_mut().cast());
    if status != 0 {
        block.set_status(Status::Free);
    }
    status
}

/// `pthread_exit` and cancellation unwind through this frame, which must have no landing pad to
/// stop them. So it makes only `"C"` calls: under `panic = "abort"`, a `"C-unwind"` one gets a pad.
unsafe extern "C" fn launch(block: *mut c_void) -> *mut c_void {
    // SAFETY: `pthread_create` passed a block, and blocks live for ever.
    match begin(unsafe { &*(block as *const Block) }) {
        // SAFETY: the host asked for this call.
        Launch(Some(routine), argument) => unsafe { routine(argument) },
        Launch(None, nothing) => nothing,
    }
}

#[inline(never)]
extern "C" fn begin(block: &'static Block) -> Launch {
    let launch = block.os.launch.lock().unwrap_or_else(PoisonError::into_inner).take();
    let Some((launch, stack_size)) = launch else { return Launch(None, ptr::null_mut()) };
    spare_stacks::note_bounds(stack_size.bounds());
    blocking::conceal();
    thread::begin(Some(block));
    hold::stay_if_begun();
    launch
}
