//! A log of events, values that write to it when dropped, and an executor.

use std::cell::RefCell;
use std::future::Future;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

thread_local! {
    static LOG: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

pub fn log(event: &str) {
    LOG.with_borrow_mut(|log| log.push(event.to_owned()));
}

/// What `run` logs, joined by spaces.
pub fn events<T>(run: impl FnOnce() -> T) -> String {
    LOG.take();
    let value = run();
    let events = LOG.take().join(" ");
    drop(value);
    events
}

/// Logs its name when dropped.
pub struct Noisy(pub &'static str);

impl Noisy {
    pub const fn name(&self) -> &str {
        self.0
    }
}

impl Drop for Noisy {
    fn drop(&mut self) {
        log(self.0);
    }
}

pub fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return value;
        }
    }
}

pub fn cancel_after(polls: usize, future: impl Future) {
    let mut future = pin!(future);
    for _ in 0..polls {
        let poll = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        assert!(poll.is_pending());
    }
}

/// Pending once.
pub fn pause() -> impl Future<Output = ()> {
    let mut paused = false;
    std::future::poll_fn(move |_| {
        if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }
    })
}

/// Defines the items twice, in `plain` and in `probed`, so that the compiler is the reference.
macro_rules! twins {
    ($($item:tt)*) => {
        mod plain {
            use crate::harness::*;
            $($item)*
        }
        #[pdbg::probe]
        mod probed {
            use crate::harness::*;
            $($item)*
        }
    };
}

/// Asserts that an expression logs the same with `twin` standing for either module.
macro_rules! assert_twins_agree {
    ($twin:ident => $run:expr) => {{
        let expected = crate::harness::events(|| {
            use plain as $twin;
            $run
        });
        let actual = crate::harness::events(|| {
            use probed as $twin;
            $run
        });
        assert!(!expected.is_empty());
        assert_eq!(actual, expected);
    }};
}
