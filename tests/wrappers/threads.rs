//! `thread`, against std's.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use crate::compare::{Log, caught, fail};

/// Lets a scope's closure end before its threads. A test passes whether or not it has.
const PAUSE: Duration = Duration::from_millis(20);

twice! {
    fn name() -> Option<String> {
        thread::current().name().map(str::to_owned)
    }

    pub(super) fn a_join_returns_the_result_or_the_panic() -> Log {
        let mut log = Log::default();
        log.note(thread::spawn(|| 7).join().ok());
        let failed: thread::Result<()> = thread::spawn(|| fail()).join();
        log.note(failed.unwrap_err().downcast_ref::<&str>());
        log
    }

    pub(super) fn a_handle_leads_to_its_thread() -> Log {
        let (mut log, (release, released)) = (Log::default(), std::sync::mpsc::channel::<()>());
        let handle = thread::spawn(move || (released.recv(), thread::current().id()));
        log.note((&handle, handle.is_finished()));
        drop(release);
        while !handle.is_finished() {
            thread::yield_now();
        }
        let id = handle.thread().id();
        log.note(handle.join().unwrap().1 == id);
        log
    }

    pub(super) fn a_builder_sets_the_name_and_the_stack() -> Log {
        let mut log = Log::default();
        let builder = || thread::Builder::new().name("built".into()).stack_size(32 << 20);
        let deep = || (name(), std::hint::black_box(&[std::hint::black_box(1_u8); 4 << 20]).len());
        log.note(builder());
        log.note(builder().spawn(deep).unwrap().join().ok());
        log.note(thread::scope(|scope| builder().spawn_scoped(scope, name).unwrap().join().ok()));
        let borrowed = [1, 2];
        // SAFETY: the thread is joined while `borrowed` lives.
        let unchecked = unsafe { builder().spawn_unchecked(|| (name(), &borrowed[1])) };
        log.note(unchecked.unwrap().join().ok());
        log
    }

    #[cfg(target_pointer_width = "64")]
    pub(super) fn a_refused_thread_is_an_error_and_holds_up_no_scope() -> Log {
        let (mut log, item) = (Log::default(), std::sync::Arc::new(()));
        let builder = || thread::Builder::new().stack_size(1 << 60);
        let owned = item.clone();
        log.note(builder().spawn(move || drop(owned)).map_err(|error| error.kind()));
        log.note(std::sync::Arc::strong_count(&item));
        log.note(thread::scope(|scope| builder().spawn_scoped(scope, || ()).is_err()));
        log
    }

    /// As a function that is handed a scope must spell it.
    fn spawn_chain<'scope, 'env>(
        scope: &'scope thread::Scope<'scope, 'env>,
        done: &'env AtomicUsize,
        length: usize,
    ) {
        scope.spawn(move || {
            thread::sleep(PAUSE);
            if done.fetch_add(1, SeqCst) + 1 < length {
                spawn_chain(scope, done, length);
            }
        });
    }

    pub(super) fn a_scope_waits_for_the_threads_of_its_threads() -> usize {
        let done = AtomicUsize::new(0);
        thread::scope(|scope| spawn_chain(scope, &done, 3));
        done.into_inner()
    }

    pub(super) fn a_scope_that_panics_still_waits() -> Log {
        let (mut log, done) = (Log::default(), AtomicUsize::new(0));
        log.note(caught::<()>(|| {
            thread::scope(|scope| {
                spawn_chain(scope, &done, 2);
                fail()
            })
        }));
        log.note(done);
        log
    }

    pub(super) fn a_scope_fails_only_for_a_panic_that_nobody_joined() -> Log {
        let mut log = Log::default();
        log.note(caught(|| thread::scope(|scope| drop(scope.spawn::<_, ()>(|| fail())))));
        log.note(caught(|| thread::scope(|scope| scope.spawn::<_, ()>(|| fail()).join().is_err())));
        log
    }

    pub(super) fn a_scope_and_its_handles_print_alike() -> Log {
        let (mut log, mut changed) = (Log::default(), 0);
        thread::scope(|scope| {
            log.note(scope);
            let handle = scope.spawn(|| changed += 1);
            log.note((&handle, handle.thread().name()));
        });
        log.note(changed);
        log
    }
}

same_results!(
    a_join_returns_the_result_or_the_panic,
    a_handle_leads_to_its_thread,
    a_builder_sets_the_name_and_the_stack,
    a_scope_waits_for_the_threads_of_its_threads,
    a_scope_that_panics_still_waits,
    a_scope_fails_only_for_a_panic_that_nobody_joined,
    a_scope_and_its_handles_print_alike,
);
#[cfg(target_pointer_width = "64")]
same_results!(a_refused_thread_is_an_error_and_holds_up_no_scope);

#[cfg(unix)]
#[test]
fn a_handle_gives_up_its_pthread() {
    use std::os::unix::thread::JoinHandleExt;

    let (first, second) = (pdbg::thread::spawn(|| ()), pdbg::thread::spawn(|| ()));
    assert_ne!(first.as_pthread_t(), second.as_pthread_t());
    assert_eq!(first.as_pthread_t(), first.into_pthread_t());
}
