//! Lends a host's thread a large stack. With no thread of pdbg's own, the report is made by whichever
//! thread ends the process, and that may have only a few KiB left.

cfg_select! {
    all(target_os = "linux", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")) => {
        /// Runs `work` on a new stack that is never freed, or not at all if there is no memory.
        pub(crate) fn on_own_stack(work: extern "C" fn()) {
            let Some(stack) = crate::platform::pages(super::OWN_STACK) else { return };
            let mut contexts = Box::<[libc::ucontext_t; 2]>::new_uninit();
            let back = contexts.as_mut_ptr().cast::<libc::ucontext_t>();
            // SAFETY: `getcontext` fills in the one context before it is changed, and is never
            // returned to. `swapcontext` fills in the other, to which the end of `work` leads. Neither
            // moves meanwhile, nothing else has the stack, and `work` cannot unwind.
            unsafe {
                let away = back.add(1);
                libc::getcontext(away);
                (*away).uc_stack.ss_sp = stack.as_ptr().cast();
                (*away).uc_stack.ss_size = super::OWN_STACK;
                (*away).uc_link = back;
                libc::makecontext(away, work, 0);
                libc::swapcontext(back, away);
            }
        }
    }
    _ => {
        /// This libc cannot change stacks.
        pub(crate) fn on_own_stack(work: extern "C" fn()) {
            work();
        }
    }
}
