//! `sites CALLS` calls each of a great many probed functions that many times.

include!(concat!(env!("OUT_DIR"), "/sites.rs"));

fn main() {
    let calls = std::env::args().nth(1).and_then(|calls| calls.parse::<u64>().ok());
    for _ in 0..calls.expect("expected CALLS") {
        MODULES.iter().copied().flatten().for_each(|function| function());
    }
}
