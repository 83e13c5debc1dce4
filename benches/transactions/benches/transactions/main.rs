//! `PDBG_REPORT=none cargo bench -p transactions [-- RUNS]` holds transactions to their targets, and
//! fails if one is missed.

mod blame;
mod cost;

use std::process::ExitCode;

use harness::Verdicts;

fn main() -> ExitCode {
    let runs = std::env::args().skip(1).find(|argument| argument != "--bench");
    let Ok(runs @ 1..) = runs.map_or(Ok(5), |runs| runs.parse()) else {
        eprintln!("expected a number of runs");
        return ExitCode::from(2);
    };
    assert!(pdbg::snapshot().recorded, "unset PDBG");
    let mut verdicts = Verdicts::default();
    print!("{}", cost::table(runs, &mut verdicts));
    print!("{}", blame::table(runs, &mut verdicts));
    verdicts.exit_code()
}
