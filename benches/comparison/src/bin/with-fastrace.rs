//! A call under fastrace, as a local span under a root for each batch, with a reporter that only counts.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use comparison::{Job, call_each, work};
use fastrace::Span;
use fastrace::collector::{Config, Reporter, SpanContext, SpanRecord};

/// Read only after `flush`, which takes the lock that the reporter runs under.
static SPANS: AtomicU64 = AtomicU64::new(0);

struct Counter;

impl Reporter for Counter {
    fn report(&mut self, spans: Vec<SpanRecord>) {
        SPANS.fetch_add(spans.len() as u64, Relaxed);
    }
}

#[fastrace::trace(name = "call")]
#[inline(never)]
fn call(input: u64) -> u64 {
    work(input)
}

fn main() {
    let job = Job::from_args();
    // At the default of a second, its collector would not run once while the calls are made.
    fastrace::set_reporter(Counter, Config::default().report_interval(Duration::from_millis(10)));
    let running = match &*job.subject {
        "call" => job.run(|inputs| {
            let root = Span::root("batch", SpanContext::random());
            let _parent = root.set_local_parent();
            call_each(inputs, call)
        }),
        _ => job.unknown(),
    };
    fastrace::flush();
    running.stop();
    assert_eq!(SPANS.load(Relaxed), job.calls() + job.batches(), "fastrace lost spans");
}
