//! Turns the samples of one run into tables. A row whose cases were filtered out is left out.

use std::collections::HashMap;
use std::time::Duration;

use harness::{Table, Verdicts, median};

use crate::cases::{Case, Tool};

/// For each case, the nanoseconds of CPU time per call in each of its runs.
#[derive(Default)]
pub struct Samples(HashMap<Case, Vec<f64>>);

impl Samples {
    pub fn add(&mut self, case: Case, cpu: Duration) {
        self.0.entry(case).or_default().push(cpu.as_nanos() as f64 / case.calls() as f64);
    }

    fn takes(&self, tool: Tool, subject: &'static str) -> Option<f64> {
        median(self.0.get(&Case { tool, subject })?)
    }

    fn cost(&self, tool: Tool, subject: &'static str) -> Option<Cost> {
        Some(Cost { plain: self.takes(Tool::Plain, subject)?, with: self.takes(tool, subject)? })
    }

    fn clock_reads(&self) -> Option<Cost> {
        let plain = self.takes(Tool::Plain, "call")?;
        Some(Cost { plain, with: self.takes(Tool::Plain, "clocked")? })
    }

    /// The peer that adds least to a call, and how much, provided that all of them ran.
    fn cheapest_peer(&self) -> Option<(Tool, f64)> {
        let peers = Tool::PEERS.map(|peer| Some((peer, self.cost(peer, "call")?.added())));
        let peers: Option<Vec<_>> = peers.into_iter().collect();
        peers?.into_iter().min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

/// The median nanoseconds that the same code takes, plain and with a tool.
#[derive(Clone, Copy)]
struct Cost {
    plain: f64,
    with: f64,
}

impl Cost {
    fn added(self) -> f64 {
        self.with - self.plain
    }

    fn ratio(self) -> f64 {
        self.with / self.plain
    }
}

/// Prints the tables, and returns how the targets fared.
pub fn print(samples: &Samples) -> Verdicts {
    let mut verdicts = Verdicts::default();
    print!("{}{}{}", probes(samples), locks(samples), targets(samples, &mut verdicts));
    verdicts
}

fn probes(samples: &Samples) -> Table<5> {
    let mut table = Table::new(["Probe", "Tool", "Plain, ns", "Probed, ns", "Adds, ns"]);
    let mut row = |what, tool, cost: Option<Cost>| {
        if let Some(cost) = cost {
            let [plain, with, adds] = [cost.plain, cost.with, cost.added()].map(two_places);
            table.row([what, tool, &plain, &with, &adds]);
        }
    };
    for tool in [Tool::Pdbg, Tool::PdbgOff].into_iter().chain(Tool::PEERS) {
        row("A hot call", tool.name(), samples.cost(tool, "call"));
    }
    row("A hot call", "two `Instant` reads", samples.clock_reads());
    for (what, subject) in [
        ("A call with no work in it", "empty"),
        ("Three nested calls, together", "nested"),
        ("One of four children called in turn", "alternating"),
        ("An iteration of a loop", "loop"),
    ] {
        row(what, Tool::Pdbg.name(), samples.cost(Tool::Pdbg, subject));
    }
    table
}

fn locks(samples: &Samples) -> Table<5> {
    let mut table = Table::new(["Uncontended lock", "Tool", "std, ns", "Wrapped, ns", "Ratio"]);
    for (what, subject) in [
        ("`Mutex`: lock and unlock", "mutex"),
        ("`RwLock`: read and unlock", "read"),
        ("`RwLock`: write and unlock", "write"),
        ("`Mutex`: create, lock, unlock and drop", "new-mutex"),
    ] {
        for tool in [Tool::Pdbg, Tool::PdbgOff].into_iter().chain(Tool::PEERS) {
            if let Some(cost) = samples.cost(tool, subject) {
                let [plain, with, ratio] = [cost.plain, cost.with, cost.ratio()].map(two_places);
                table.row([what, tool.name(), &plain, &with, &ratio]);
            }
        }
    }
    table
}

fn targets(samples: &Samples, verdicts: &mut Verdicts) -> Table<4> {
    let mut table = Table::new(["Target", "Measured", "At most", "Result"]);
    let mut row = |what: &str, ratio: f64, limit: f64| {
        let verdict = verdicts.judge(ratio <= limit);
        table.row([what, &format!("{ratio:.3}"), &format!("{limit:.3}"), verdict]);
    };
    if let Some(adds) = samples.cost(Tool::Pdbg, "call").map(Cost::added) {
        if let Some((peer, peer_adds)) = samples.cheapest_peer() {
            let what = format!("A hot probe over the cheapest peer's ({})", peer.name());
            row(&what, adds / peer_adds, 1.0 / 15.0);
        }
        if let Some(reads) = samples.clock_reads() {
            row("A hot probe over two `Instant` reads", adds / reads.added(), 0.09);
        }
    }
    if let Some(mutex) = samples.cost(Tool::Pdbg, "mutex") {
        row("An uncontended `Mutex` over std's", mutex.ratio(), 1.35);
    }
    table
}

fn two_places(figure: f64) -> String {
    format!("{figure:.2}")
}
