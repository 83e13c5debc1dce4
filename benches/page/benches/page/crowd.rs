//! A real run of 500 threads, with an invented tree of 50,000 stack nodes in place of its own.

use harness::{command, run_recorded};
use pdbg_report::{FrameKind, Origin, PeriodTime, Report, StackFrame, StackNode, Time};

const THREADS: u32 = 500;
const NODES: usize = 50_000;
const FUNCTIONS: u32 = 2_000;
const MAX_DEPTH: u32 = 40;
const OWN_NS: u64 = 4_000_000;

pub fn report() -> Report {
    let mut program = command(env!("CARGO_BIN_EXE_rounds"));
    program.args(["50", &THREADS.to_string()]);
    let (_, report) = run_recorded(&mut program, env!("CARGO_TARGET_TMPDIR"));
    let (mut report, mut random): (Report, _) =
        (report.expect("the program is enabled"), fastrand::Rng::with_seed(1));
    let frame = |number| StackFrame {
        name: format!("server::handlers::step_{number}"),
        kind: FrameKind::Function,
        file: format!("src/handlers/part_{}.rs", number / 20),
        line: 1 + number % 20 * 30,
        origin: Origin::User,
        probe: None,
    };
    let (periods, mut most) = ((report.wall_ns / report.stacks.period_ns) as u32, 0);
    let node = |_| {
        // A walk that mostly goes down, and now and then returns a few calls.
        let depth = most - if random.u32(..3) == 0 { random.u32(..=most.min(6)) } else { 0 };
        most = (depth + 1).min(MAX_DEPTH);
        let period =
            PeriodTime { period: random.u32(..periods), running_ns: OWN_NS, off_cpu_ns: 0 };
        let own = Some(Time { compute_ns: OWN_NS, ..Time::default() });
        StackNode { frame: random.u32(..FUNCTIONS), depth, own, periods: vec![period] }
    };
    report.stacks.nodes = (0..NODES).map(node).collect();
    report.stacks.frames = (0..FUNCTIONS).map(frame).collect();
    report
}
