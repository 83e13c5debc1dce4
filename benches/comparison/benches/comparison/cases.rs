//! What is measured: each case is one subject under one tool, run in a process of its own.

use std::process::Command;
use std::time::Duration;

use comparison::{BATCH, THREADS};
use harness::Counts;

/// A tool, with its settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    Plain,
    Pdbg,
    PdbgOff,
    Hotpath,
    HotpathSampling,
    Tracy,
    Puffin,
    Fastrace,
}

impl Tool {
    /// Those that pdbg is held against.
    pub const PEERS: [Self; 5] =
        [Self::Hotpath, Self::HotpathSampling, Self::Tracy, Self::Puffin, Self::Fastrace];

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Pdbg => "pdbg",
            Self::PdbgOff => "pdbg under PDBG=off",
            Self::Hotpath => "hotpath",
            Self::HotpathSampling => "hotpath timing 1 in 1,000",
            Self::Tracy => "tracy-client",
            Self::Puffin => "puffin",
            Self::Fastrace => "fastrace",
        }
    }

    fn command(self) -> Command {
        let mut command = harness::command(match self {
            Self::Plain => env!("CARGO_BIN_EXE_plain"),
            Self::Pdbg | Self::PdbgOff => env!("CARGO_BIN_EXE_with-pdbg"),
            Self::Hotpath | Self::HotpathSampling => env!("CARGO_BIN_EXE_with-hotpath"),
            Self::Tracy => env!("CARGO_BIN_EXE_with-tracy"),
            Self::Puffin => env!("CARGO_BIN_EXE_with-puffin"),
            Self::Fastrace => env!("CARGO_BIN_EXE_with-fastrace"),
        });
        match self {
            Self::PdbgOff => command.env("PDBG", "off"),
            Self::HotpathSampling => command.env("HOTPATH_TIME_SAMPLING_RATE", "0.001"),
            _ => &mut command,
        };
        command
    }
}

/// One subject under one tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Case {
    pub tool: Tool,
    pub subject: &'static str,
}

/// Every case. Those that are compared come close together, so that they meet the same noise.
pub fn all() -> Vec<Case> {
    let both = [Tool::Plain, Tool::Pdbg];
    let groups: [(_, &[Tool]); _] = [
        ("clocked", &[Tool::Plain]),
        ("call", &both),
        ("call", &Tool::PEERS),
        ("call", &[Tool::PdbgOff]),
        ("empty", &both),
        ("nested", &both),
        ("alternating", &both),
        ("loop", &both),
        ("mutex", &both),
        ("mutex", &[Tool::PdbgOff, Tool::Hotpath, Tool::HotpathSampling]),
        ("read", &both),
        ("write", &both),
        ("new-mutex", &both),
    ];
    let cases =
        groups.map(|(subject, tools)| tools.iter().map(move |&tool| Case { tool, subject }));
    cases.into_iter().flatten().collect()
}

impl Case {
    /// The calls of one run, over all threads: about a tenth of a second of them. That makes the
    /// fixed costs small, and keeps a peer's queues to a few hundred megabytes.
    pub fn calls(self) -> u64 {
        let each = match self.subject {
            _ if Tool::PEERS.contains(&self.tool) => 500_000,
            "clocked" => 1_500_000,
            "mutex" | "read" | "write" | "new-mutex" => 5_000_000,
            "nested" => 10_000_000,
            _ => 20_000_000,
        };
        each * THREADS
    }

    /// Runs the case once, and returns the CPU time of all its threads.
    pub fn run(self) -> Duration {
        let mut command = self.tool.command();
        command.arg(self.subject).arg((self.calls() / THREADS).to_string());
        let (finished, counts) =
            harness::run_recorded::<Counts>(&mut command, env!("CARGO_TARGET_TMPDIR"));
        let readings = finished.stdout.split_whitespace().map_while(|word| word.parse().ok());
        let [began, ended] = readings.map(Duration::from_nanos).collect::<Vec<_>>()[..] else {
            panic!("{self:?} printed {:?} for its two readings", finished.stdout)
        };
        if self.tool == Tool::Pdbg {
            self.check(&counts.unwrap_or_else(|| panic!("{self:?} wrote no report")));
            finished.cpu - began
        } else {
            assert!(counts.is_none(), "pdbg was recording in {self:?}");
            ended - began
        }
    }

    /// Panics unless pdbg counted everything. The peers' programs do this for themselves.
    fn check(self, counts: &Counts) {
        let (calls, batches) = (self.calls(), self.calls() / BATCH);
        let expected = match self.subject {
            "call" | "empty" => (calls, 0, 0),
            "nested" => (3 * calls, 0, 0),
            "alternating" => (calls + batches, 0, 0),
            "loop" => (2 * batches, calls, 0),
            _ => (0, 0, calls),
        };
        let found = (counts.calls().sum::<u64>(), counts.iterations(), counts.acquisitions());
        assert_eq!(found, expected, "the calls, iterations and acquisitions of {self:?}");
    }
}
