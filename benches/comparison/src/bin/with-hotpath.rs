//! A call and a mutex under hotpath, which times every one unless it is told to sample.

use std::{env, fs, process};

use comparison::{Job, call_each, work};
use hotpath::wrap::std::sync::Mutex;
use hotpath::{Format, HotpathGuardBuilder, Section};
use serde_json::Value;

#[hotpath::measure]
#[inline(never)]
fn call(input: u64) -> u64 {
    work(input)
}

#[inline(never)]
fn add_locked(lock: &Mutex<u64>, input: u64) -> u64 {
    let mut sum = lock.lock().unwrap();
    *sum ^= input;
    *sum
}

fn main() {
    // SAFETY: no other thread has started.
    unsafe {
        env::set_var("HOTPATH_METRICS_SERVER_OFF", "true");
        // Cheaper than the default of 50, under which its queues grow into more fresh memory.
        env::set_var("HOTPATH_DRAIN_INTERVAL_MS", "1");
    }
    let job = Job::from_args();
    let path = env::temp_dir().join(format!("hotpath-{}.json", process::id()));
    let guard = HotpathGuardBuilder::new("main")
        .sections(vec![Section::FunctionsTiming, Section::Mutexes])
        .format(Format::Json)
        .output_path(&path)
        .build();
    let (running, section, count) = match &*job.subject {
        "call" => (job.run(|inputs| call_each(inputs, call)), "functions_timing", "calls"),
        "mutex" => {
            let running = job.run_with(
                || hotpath::mutex!(std::sync::Mutex::new(0)),
                |lock, inputs| call_each(inputs, |input| add_locked(lock, input)),
            );
            (running, "mutexes", "count")
        }
        _ => job.unknown(),
    };
    // This waits for its worker to empty the queues.
    drop(guard);
    running.stop();

    let text = fs::read(&path).expect("hotpath wrote no report");
    fs::remove_file(&path).expect("hotpath's report cannot be removed");
    let report: Value = serde_json::from_slice(&text).expect("hotpath's report is not JSON");
    let rows = report[section]["data"].as_array().into_iter().flatten();
    let rows = rows.filter(|row| row["name"] != "main");
    let recorded: u64 = rows.filter_map(|row| row[count].as_u64()).sum();
    assert_eq!(recorded, job.calls(), "hotpath did not record every call");
}
