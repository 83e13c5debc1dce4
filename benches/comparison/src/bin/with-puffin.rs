//! A call under puffin, with a frame for each batch and a sink that only counts.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use comparison::{Job, call_each, work};
use puffin::GlobalProfiler;

/// Read only after the threads that add to it are joined.
static SCOPES: AtomicU64 = AtomicU64::new(0);

#[inline(never)]
fn call(input: u64) -> u64 {
    puffin::profile_function!();
    work(input)
}

fn main() {
    let job = Job::from_args();
    puffin::set_scopes_on(true);
    GlobalProfiler::lock().add_sink(Box::new(|frame| {
        SCOPES.fetch_add(frame.meta().num_scopes as u64, Relaxed);
    }));
    let running = match &*job.subject {
        "call" => job.run(|inputs| {
            let sum = {
                // An outermost scope takes a global lock when it ends, so the calls must not be one.
                puffin::profile_scope!("batch");
                call_each(inputs, call)
            };
            GlobalProfiler::lock().new_frame();
            sum
        }),
        _ => job.unknown(),
    };
    running.stop();
    assert_eq!(SCOPES.load(Relaxed), job.calls() + job.batches(), "puffin lost scopes");
}
