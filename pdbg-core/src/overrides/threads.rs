//! Overrides `pthread_create`, to record each thread from its start.

use std::ffi::{c_int, c_void};
use std::ptr;

use libc::{pthread_attr_t, pthread_t};

use crate::memory::lock;
use crate::os::signals;
use crate::os_thread::launch::{Launch, Routine, StackSize};
use crate::os_thread::{sample_mask, spare_stacks};
use crate::run::backend::hold;
use crate::thread::{self, BlockStatus, ThreadBlock, ThreadOrigin};
use crate::{clock, own_work, state};

type Create =
    unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> c_int;

cfg_select! {
    libc_overrides => {
        crate::os::interpose::real_definitions! {
            next:
            pthread_create: Create;
        }

        pub(super) fn real_create() -> Create {
            real::pthread_create.resolve()
        }
    }
    target_env = "musl" => {
        crate::os::interpose::export_weakly!(pthread_create);
        crate::os::interpose::weak_address!(PDBG_REAL_CREATE = "__pthread_create");

        /// Has the linker take that function too.
        #[used]
        static KEEPS_THE_REAL_ONE: unsafe extern "C" fn() = {
            unsafe extern "C" {
                fn thrd_create();
            }
            thrd_create
        };

        /// A static musl has it by that second name. A static library may yet end up in a dynamic program.
        pub(super) fn real_create() -> Create {
            use crate::os::interpose::RealDefinition;
            // SAFETY: libc's function of that name has this type.
            static NEXT: RealDefinition<Create> = unsafe { RealDefinition::new("pthread_create\0", &[], None) };
            match ptr::with_exposed_provenance::<()>(PDBG_REAL_CREATE) {
                address if address.is_null() => NEXT.resolve(),
                // SAFETY: it is the same function.
                address => unsafe { std::mem::transmute::<*const (), Create>(address) },
            }
        }
    }
    _ => {
        crate::os::interpose::export_weakly!(pthread_create);

        /// glibc defines the function by this name, and `pthread_create` as a weak alias of it.
        pub(super) fn real_create() -> Create {
            unsafe extern "C" {
                fn __pthread_create_2_1(
                    _: *mut pthread_t, _: *const pthread_attr_t, _: Routine, _: *mut c_void,
                ) -> c_int;
            }
            __pthread_create_2_1
        }
    }
}

#[cfg_attr(libc_overrides, unsafe(no_mangle))]
unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    let create = |routine, argument| {
        let was_concealed = sample_mask::show_true_mask();
        // SAFETY: the host's own call, with its routine or one that goes on to that.
        let status = unsafe { real_create()(thread, attributes, routine, argument) };
        signals::unblock_samples_if(was_concealed);
        status
    };
    let claim = || {
        thread::note_stack();
        let orphan = || ThreadBlock::claim(ThreadOrigin::Spawned(None, clock::now()));
        thread::record(thread::Recorder::spawn).or_else(orphan)
    };
    state::forked::resume();
    let is_recorded = state::writes_events() && !own_work::is_active() && state::is_own_process();
    let Some(block) = is_recorded.then(claim).flatten() else {
        return create(routine, argument);
    };
    // SAFETY: the host's own attributes.
    let stack_size = unsafe { StackSize::of(attributes) };
    *lock(&block.os.launch) = Some((Launch(Some(routine), argument), stack_size));
    let status = create(launch, ptr::from_ref(block).cast_mut().cast());
    if status != 0 {
        block.set_status(BlockStatus::Free);
    }
    status
}

/// `pthread_exit` and cancellation unwind through this frame, which must have no landing pad to
/// stop them. So it makes only `"C"` calls: under `panic = "abort"`, a `"C-unwind"` one gets a pad.
pub(super) unsafe extern "C" fn launch(block: *mut c_void) -> *mut c_void {
    // SAFETY: `pthread_create` passed a block, and blocks live for ever.
    match begin(unsafe { &*(block as *const ThreadBlock) }) {
        Launch(Some(routine), argument) => {
            // SAFETY: the host asked for this call.
            let result = unsafe { routine(argument) };
            // This frame is to stay on the stack, whose end it marks.
            #[cfg(target_env = "musl")]
            std::hint::black_box(());
            result
        }
        Launch(None, nothing) => nothing,
    }
}

#[inline(never)]
extern "C" fn begin(block: &'static ThreadBlock) -> Launch {
    let launch = lock(&block.os.launch).take();
    let Some((launch, stack_size)) = launch else { return Launch(None, ptr::null_mut()) };
    spare_stacks::note_bounds(stack_size.bounds());
    sample_mask::conceal();
    thread::begin(Some(block));
    hold::stay_if_begun();
    launch
}
