//! The second stage: one immutable value with all that was measured, named and located.
//!
//! It holds no judgement. It is all that the rules read, so the types of the fold's sums that it
//! holds are exported from here.

pub mod capacity;
pub mod names;
pub mod object_waits;
pub mod pending;
pub mod stacks;
pub mod stalls;
pub mod sync_objects;
pub mod tables;
pub mod tasks;
pub mod unavailable;

use pdbg_core::Nanos;
use pdbg_core::record::{Frame, NodeId, RunFacts, ThreadId};
use pdbg_report::Report;

use self::capacity::CapacityProfile;
use self::names::Names;
use self::object_waits::{ObjectWaits, object_waits};
use self::pending::PendingProfile;
use self::stacks::StackProfile;
use self::stacks::culprit::CulpritCode;
use self::stalls::StallProfile;
use self::sync_objects::{SyncObject, sync_objects};
use self::tables::build_tables;
use self::tables::capacity::capacity_rows;
use self::tables::tasks::{request_rows, task_wait_rows};
use self::tasks::TaskProfile;
use crate::catalog::Catalog;
use crate::catalog::mechanisms::Mechanism;
use crate::collections::map::{Map, Set};
use crate::collections::order::{Order, costliest};
use crate::fold::Fold;
pub use crate::fold::actors::phases::PhaseImbalance;
use crate::fold::actors::phases::PhaseTotals;
pub use crate::fold::ended_threads::ThreadRow;
pub use crate::fold::memory::InstructionSite;
pub use crate::fold::memory::decoded_sample::AccessPattern;
pub use crate::fold::memory::owners::DataOwner;
pub use crate::fold::memory::tables::{ContendedAccess, StallTotals, ThreadAccess};
pub use crate::fold::memory::usage::DataUsage;
use crate::fold::pool_gaps::PoolGapTotals;
pub use crate::fold::run_queue::CpuDemand;
use crate::fold::runtimes::blocking::PollBlocking;
pub use crate::fold::runtimes::blocking::{BlockedPolls, BlockingSite};
pub use crate::fold::scope::AmbiguousWork;
pub use crate::fold::spins::{SpinKind, SpinSite};
use crate::fold::waits::DormantJoins;
use crate::fold::waits::groups::WaitSite;
pub use crate::fold::waits::groups::{WaitGroup, WaitParticipants};
pub use crate::fold::waits::starved::StarvedWorkers;
use crate::model::account::TimeAccount;
use crate::model::charges::Charges;
use crate::model::ids::{ActorId, CodeLocation, SampledStackId};
use crate::thresholds::*;

/// A finished run. Times in `f64` are nanoseconds.
pub struct Profile<'a> {
    /// The report, without its findings, its notes and the tables of its stacks.
    pub tables: Report,
    pub run: &'a RunFacts,
    pub names: Names<'a>,
    /// In the order in which they started.
    pub threads: Vec<ThreadRow>,
    /// For threads that share a row, the first thread of that.
    grouped: Map<ThreadId, ThreadId>,
    /// The most threads that were alive at once.
    pub peak_threads: usize,
    /// The sum over all threads at each node.
    pub accounts: Map<NodeId, TimeAccount>,
    /// Every wait, with the untraced ones explained.
    pub waits: Map<WaitSite, Vec<WaitGroup>>,
    /// The waits that are neither idle nor joins, by what would remove them.
    pub object_waits: Vec<ObjectWaits>,
    /// The wrapped objects that have statistics.
    pub sync_objects: Vec<SyncObject>,
    pub critical_path: Charges,
    pub phases: PhaseTotals,
    /// How many threads worked at once, where those that follow one another count as one.
    pub workers: usize,
    /// The demand for cores in each period of the run.
    pub cpu_demand: Vec<CpuDemand>,
    pub capacity: CapacityProfile,
    pub tasks: TaskProfile,
    pub pending: PendingProfile,
    pub stalls: StallProfile,
    /// By node and address.
    pub spins: Map<(NodeId, u64), SpinSite>,
    /// By the location that launched the parallel construct.
    pub starved: Map<CodeLocation, StarvedWorkers>,
    pub pool_gaps: PoolGapTotals,
    /// How long workers took to wake for a construct that followed another.
    pub pool_restarts: f64,
    pub dormant_joins: DormantJoins,
    pub poll_blocking: PollBlocking,
    /// The wall time that a nanosecond of aborted transactions costs.
    pub wall_per_aborted: f64,
    pub ambiguous_work: AmbiguousWork,
}

impl<'a> Profile<'a> {
    /// The profile of a run whose threads have all ended. It takes the sums out of `fold`.
    pub fn new(fold: &mut Fold, run: &'a RunFacts, symbols: &'a dyn Fn(u64) -> Vec<Frame>) -> Self {
        fold.stalls.finish(&fold.catalog.process);
        locate_hidden_waits(fold, MIN_LOCATED_WAITS, symbols);
        let mut threads = std::mem::take(&mut fold.ended.rows);
        threads.order_by_key(|row| row.first);
        let stalls = StallProfile::new(&mut fold.stalls, &mut threads, &fold.catalog);
        let mut accounts = Map::<NodeId, TimeAccount>::default();
        for row in &threads {
            row.accounts
                .iter()
                .for_each(|(node, account)| *accounts.get_or_default(*node) += account);
        }
        let mut waits = std::mem::take(&mut fold.waits.groups.sites);
        let untraced = fold.waits.untraced.explain(&mut waits, &accounts, &fold.catalog);
        let path = fold.critical.as_ref().map(|(_, path)| path.terms()).unwrap_or_default();
        fold.stacks.finish(run.end - run.start);
        let samples = std::mem::take(&mut fold.stacks);
        let stacks = StackProfile::new(
            samples,
            &mut fold.catalog,
            &stalls.tables,
            (&run.program, run.main),
            symbols,
        );
        let mut profile = Self {
            tables: Report::default(),
            run,
            object_waits: object_waits(fold, &waits, &threads),
            sync_objects: sync_objects(fold, &threads),
            names: Names::new(
                std::mem::take(&mut fold.catalog),
                stacks,
                &threads,
                symbols,
                stalls.are_located,
            ),
            threads,
            grouped: std::mem::take(&mut fold.ended.grouped),
            peak_threads: fold.actors.worker_slots.peak(),
            accounts,
            waits,
            critical_path: path,
            phases: std::mem::take(&mut fold.actors.phases),
            workers: fold.actors.worker_slots.useful().len(),
            cpu_demand: fold.run_queue.periods(),
            capacity: CapacityProfile::default(),
            tasks: TaskProfile::default(),
            pending: PendingProfile::default(),
            stalls,
            spins: std::mem::take(&mut fold.spins).into_sites(),
            starved: std::mem::take(&mut fold.waits.starved),
            pool_gaps: std::mem::take(&mut fold.gaps.totals),
            pool_restarts: fold.waits.restarting,
            dormant_joins: fold.waits.dormant_joins,
            poll_blocking: std::mem::take(&mut fold.runtimes.blocking),
            wall_per_aborted: fold.transactions.aborted_threads.wall_per_lost(),
            ambiguous_work: fold.scope.as_ref().map(|scope| scope.ambiguous).unwrap_or_default(),
        };
        profile.tables = build_tables(&profile, fold, &untraced);
        profile.capacity = CapacityProfile::new(&profile, &fold.run_queue);
        profile.tables.capacity = capacity_rows(&profile);
        profile.tables.capacity_period_ns = profile.capacity.period_length.0;
        profile.tables.overhead = tables::overhead::overhead(&profile);
        profile.tasks = TaskProfile::new(std::mem::take(&mut fold.tasks.sums), &profile);
        profile.tables.requests = request_rows(&profile, &fold.whole_calls);
        profile.tables.task_waits = task_wait_rows(&profile);
        profile.pending = PendingProfile::new(std::mem::take(&mut fold.pending), &profile);
        profile.tables.waiting = profile.pending.rows();
        profile
    }

    pub fn catalog(&self) -> &Catalog {
        &self.names.catalog
    }

    pub fn wall(&self) -> f64 {
        self.tables.wall_ns as f64
    }

    /// The running time of all threads.
    pub fn running(&self) -> f64 {
        self.tables.time.running_ns() as f64
    }

    pub fn cores(&self) -> f64 {
        self.tables.cores.into()
    }

    /// The CPU time of all threads, which includes what they used inside waits.
    pub fn cpu_time(&self) -> f64 {
        self.cpu_demand.iter().map(|period| period.ran).sum()
    }

    /// The row that an actor's thread is in, if that is known.
    pub fn row(&self, actor: ActorId) -> Option<&ThreadRow> {
        let first = self.grouped.get(&actor.thread()).copied().unwrap_or(actor.thread());
        let index = self.threads.binary_search_by_key(&first, |row| row.first);
        Some(&self.threads[index.ok()?])
    }

    /// One part of an actor's time: the mean of its row, or zero if it has none.
    #[inline(never)]
    pub fn time_of(&self, actor: ActorId, part: fn(&TimeAccount) -> f64) -> f64 {
        self.row(actor).map_or(0.0, |row| part(&row.total) / row.count as f64)
    }

    /// What a sentence calls an actor that has a row of its own.
    pub fn name_of(&self, actor: ActorId) -> Option<&str> {
        self.row(actor)
            .filter(|row| row.count == 1)
            .map(|row| self.names.distinct_thread(row.first))
    }

    /// The part of the critical path that the report gives this name.
    pub fn on_path(&self, name: &str) -> f64 {
        let term = self.tables.critical_path.iter().find(|term| term.probe == name);
        term.map_or(0.0, |term| term.ns as f64)
    }

    /// The own time, over all threads, of the probe at `node` or of the one that used its object.
    pub fn own_time(&self, node: NodeId) -> TimeAccount {
        self.accounts.get(&self.catalog().caller(node)).cloned().unwrap_or_default()
    }

    /// The time that samples found that probe in loops that spin.
    pub fn spinning_at(&self, node: NodeId) -> f64 {
        let caller = self.catalog().caller(node);
        self.spins.iter().filter(|(key, _)| key.0 == caller).map(|(_, site)| site.time).sum()
    }

    /// The code that ran an instruction while it stalled.
    pub fn code_at(&self, site: InstructionSite) -> Option<CulpritCode> {
        self.names.stacks.culprit(self.stalled_at(site), 0.0)
    }

    /// The mechanism that an instruction mostly stalled in, if it is part of one.
    pub fn mechanism_at(&self, site: InstructionSite) -> Option<Mechanism> {
        self.names.stacks.role(costliest(self.stalled_at(site), 1, |it| it.1).pop()?.0).mechanism
    }

    /// The stacks in which an instruction stalled, and for how long.
    fn stalled_at(&self, site: InstructionSite) -> Vec<(SampledStackId, f64)> {
        let mut times = Vec::new();
        for (index, sampled) in self.names.stacks.samples.stacks.iter().enumerate() {
            if let Some((totals, latest)) = self.stalls.tables.stacks.get(&sampled.stack)
                && *latest == Some(site)
                && !sampled.is_asleep
            {
                times.push((SampledStackId(index as u32), totals.stalled));
            }
        }
        times
    }

    /// The time that it takes to lock and unlock a wrapper that nobody else wants.
    pub fn uncontended_lock_ns(&self) -> f64 {
        self.run.per_lock + self.run.costs.per_count
    }
}

/// Finds the lines of hidden waits, if those took at `least` this long in all.
pub fn locate_hidden_waits(fold: &mut Fold, least: Nanos, symbols: &dyn Fn(u64) -> Vec<Frame>) {
    let (mut used, mut waited) = (Set::default(), Nanos::ZERO);
    for row in &fold.ended.rows {
        for (node, account) in &row.accounts {
            if let Some(object) = fold.catalog.object_at(*node)
                && fold.catalog.object(object).file.is_empty()
            {
                used.insert(object);
                waited += account.wait;
            }
        }
    }
    let written_to = |stream| {
        let samples = fold.stacks.weights.iter();
        let is_there =
            |id: SampledStackId| fold.stacks.stacks[id.0 as usize].transfer.stream == Some(stream);
        samples.filter(|(key, _)| is_there(key.0)).map(|(_, weight)| weight.time).sum::<f64>()
    };
    let [out, err] = [1, 2].map(written_to);
    let streams = [("stdout", out), ("stderr", err)].into_iter();
    let stream = streams.filter(|it| it.1 > DOMINANT_SHARE * (out + err)).map(|it| it.0).next();
    fold.catalog.locate(&|object| waited >= least && used.contains(&object), stream, symbols);
}
