//! Drains the threads' rings into one stream of records in time order.

mod block_reader;
mod calibration;
mod catalog;
mod holders;
#[cfg(linux_backend)]
mod host_load;
mod reading;
#[cfg_attr(not(linux_backend), path = "portable_sampling.rs")]
mod sampling;
mod task_budget;

use std::ops::Range;

use self::block_reader::BlockReader;
use self::catalog::Catalog;
pub use self::reading::ClockReading;
use self::sampling::StackSampler;
use self::task_budget::TaskBudget;
use crate::memory::doorbell;
use crate::program::startup_facts;
use crate::record::{
    ChildProcesses, CoreSupply, Record, RecordingCosts, RegionOwner, RunFacts, Thinning, ThreadId,
    ThreadRecord,
};
use crate::sort::{Keyed, sort};
use crate::state::collector::Pace;
use crate::state::{self, GOVERNOR, coverage};
use crate::{Nanos, clock, data, os, run, symbols, thread};

/// A batch is delivered at this size, or after this delay. The analysis starts each with cold
/// caches, which costs more than a few records do.
const BATCH_RECORDS: usize = 512;
const MAX_BATCH_DELAY: Nanos = Nanos::millis(200);

/// The threads whose positions are noted in one tick.
const MAX_POSITIONS: usize = 64;

/// The reader of every thread's block. Only one can read at a time.
#[derive(Default)]
pub struct Collector {
    /// One for each block, oldest first.
    readers: Vec<BlockReader>,
    batch: Batch,
    delivered_at: Nanos,
    /// The reader whose thread's position is noted next.
    next_position: usize,
    /// As last delivered.
    thinning: Thinning,
    /// The last reading found something new.
    has_rung: bool,
    clock_jumped: bool,
    /// The collector's own CPU time, as of its last tick.
    cpu: Nanos,
    /// The CPU clock of its thread, as of the same tick.
    thread_cpu: Nanos,
    unit_costs: Option<(f64, f64)>,
    /// What counts of the machine are measured from.
    first_supply: Option<CoreSupply>,
}

/// The records that have been read and not yet delivered.
#[derive(Default)]
struct Batch {
    catalog: Catalog,
    sampler: StackSampler,
    tasks: TaskBudget,
    facts: Vec<(Nanos, ThreadId, ThreadRecord)>,
    /// The records of earlier rounds of reading, in time order.
    sorted: Vec<Record>,
}

/// What a report needs to end the records now, while the threads may go on.
pub struct FinalRecords {
    /// Ends each live thread as it stands.
    pub records: Vec<Record>,
    /// The run so far.
    pub run: RunFacts,
}

impl Collector {
    /// Drains the rings, and gives `sink` a batch if one is due. Call it on the collector's thread.
    /// Returns the time that has been recorded.
    pub fn drain(&mut self, sink: impl FnMut(Record)) -> Range<Nanos> {
        run::backend::check_sample_signal();
        self.note_pause();
        self.look_at_sleepers();
        let now = self.read();
        self.sample_positions(now);
        GOVERNOR.review(now);
        self.batch.sort_new();
        if self.batch.tasks.review(now, startup_facts().supply.cores()) {
            self.batch.sorted.push(Record::TaskWindow);
        }
        if self.batch.sorted.len() >= BATCH_RECORDS || now - self.delivered_at >= MAX_BATCH_DELAY {
            self.delivered_at = now;
            self.batch.deliver(sink);
        }
        if let Some(cpu) = os::cpu_time() {
            // A collector's thread that was started again counts from zero.
            let before = std::mem::replace(&mut self.thread_cpu, cpu);
            self.cpu += if cpu >= before { cpu - before } else { cpu };
        }
        state::started_at()..now
    }

    /// Tells the governor that each record is fed to so many analyses.
    pub fn set_analyses(&self, count: usize) {
        GOVERNOR.set_analyses(count as u64);
    }

    /// Gives `sink` all records so far, with every count up to date, and returns those that would
    /// end the run now.
    pub fn close(&mut self, mut sink: impl FnMut(Record)) -> FinalRecords {
        self.note_pause();
        self.readers.iter_mut().for_each(BlockReader::prepare_to_close);
        let end = self.read();
        let mut records = Vec::new();
        for (number, reader) in self.readers.iter_mut().enumerate() {
            if state::passive().is_some() {
                reader.close_passive(ThreadId(number as u64), end, &mut self.batch, &mut records);
            } else {
                reader.close(end, &mut self.batch, &mut records);
            }
        }
        let live = self.readers.iter().filter_map(|it| Some((it.thread()?, it.block)));
        holders::find(&Vec::from_iter(live), &mut records);
        self.batch.deliver(&mut sink);
        FinalRecords { records, run: self.run_facts(end) }
    }

    /// Notes where some of the threads are, which take turns.
    fn sample_positions(&mut self, now: Nanos) {
        let first = self.next_position % self.readers.len().max(1);
        let (later, sooner) = self.readers.split_at_mut(first);
        let all = sooner.iter_mut().chain(later).inspect(|_| self.next_position += 1);
        for reader in all.filter(|reader| reader.thread().is_some()).take(MAX_POSITIONS) {
            reader.sample_position(now, &mut self.batch);
        }
    }

    fn note_pause(&mut self) {
        let Some(pause) = state::collector::take_pause() else { return };
        for reader in &mut self.readers {
            reader
                .sleep_watch()
                .into_iter()
                .for_each(|(_, watch)| watch.skip(pause.end - pause.start));
        }
        self.batch.catalog.definitions.push(Record::Pause(pause));
    }

    fn look_at_sleepers(&mut self) {
        let (Batch { sampler, catalog, .. }, mut threads) = (&mut self.batch, Vec::new());
        for reader in &mut self.readers {
            threads.extend(reader.sleep_watch());
        }
        sampler.look_at_sleepers(threads, self.has_rung, &mut catalog.definitions);
    }

    /// Reads every ring up to the present, and returns that time.
    ///
    /// A release is written before the wait that it ends is stamped. So with the time read first,
    /// no wait is ever delivered before its release.
    fn read(&mut self) -> Nanos {
        self.first_supply.get_or_insert_with(|| match state::forked::depth() {
            0 => startup_facts().supply,
            _ => os::core_supply(),
        });
        self.clock_jumped |= clock::abandon_if_jumped();
        self.batch.sampler.begin_round();
        let (now, thinning) = (clock::now(), GOVERNOR.thinning());
        // It has only grown since the last review, so this is the most that these records had.
        if std::mem::replace(&mut self.thinning, thinning) != thinning {
            self.batch.catalog.definitions.push(Record::Thinning(thinning));
        }
        let (newest, known) = (self.readers.last().map(|reader| reader.block), self.readers.len());
        for block in thread::blocks() {
            if newest.is_some_and(|newest| std::ptr::eq(block, newest)) {
                break;
            }
            if let Some(reader) = BlockReader::new(block) {
                self.readers.push(reader);
            }
        }
        self.readers[known..].reverse();
        if state::passive().is_none() {
            let readers = &mut self.readers;
            self.has_rung = readers.len() > known;
            doorbell::take_rung(readers.len(), &mut |number| {
                (readers[number].is_due, self.has_rung) = (true, true);
            });
            for (number, reader) in readers.iter_mut().enumerate() {
                reader.read_if_due(number, now, &mut self.batch);
            }
            // After the samples, so that every region that they may have met is known.
            data::take_changed(|region, site| {
                // Brief allocations soon lose their slots, so they are read as often as ever.
                if !matches!(region.owner, RegionOwner::Lock(_)) {
                    state::collector::set_pace(Pace::Usual);
                }
                self.batch.catalog.region(region, site);
            });
        }
        now
    }

    fn run_facts(&mut self, end: Nanos) -> RunFacts {
        let sum =
            |counter: fn(&thread::ThreadBlock) -> u64| thread::blocks().map(counter).sum::<u64>();
        let (per_count, per_timing) = *self.unit_costs.get_or_insert_with(calibration::measure);

        RunFacts {
            program: startup_facts().name.clone(),
            debug_build: env!("PDBG_PROFILE") == "debug" && !os::is_preloaded(),
            is_stripped: symbols::is_stripped(),
            main: symbols::main_function(),
            start: state::started_at(),
            end,
            supply: os::core_supply().since(&self.first_supply.unwrap_or_default()),
            samples: state::passive().or_else(coverage::why_no_samples),
            stalls: coverage::why_no_stalls(),
            off_cpu_samples: self.batch.sampler.why_no_looks,
            preemption: state::passive().or_else(coverage::why_no_preemption),
            thread_starts: state::passive().or_else(coverage::why_no_thread_starts),
            hidden_waits: state::passive().or_else(coverage::why_no_hidden_waits),
            events: state::passive(),
            counts_allocations: data::allocations::are_counted(),
            cut_short: None,
            clock_jumped: self.clock_jumped,
            tasks_untraced: self.batch.tasks.untraced,
            has_lost_tasks: !state::task_window::is_open(),
            children: os::child_processes().map(|children| match state::forked::depth() {
                0 => {
                    ChildProcesses { cpu: children.cpu - startup_facts().children_cpu, ..children }
                }
                _ => children,
            }),
            unreliable: self.batch.catalog.unreliable_sites(),
            calls_without_node: sum(|block| block.tree.overflow.get()),
            lost_events: sum(|block| block.lost_events.get()),
            lost_samples: sum(|block| block.lost_samples.get()),
            waking: Nanos(sum(|block| block.waking.get())),
            per_lock: calibration::lock(),
            costs: RecordingCosts {
                counts: self.readers.iter().map(BlockReader::entries).sum(),
                per_count,
                timings: sum(|block| block.timings.get()),
                per_timing,
                system_calls: Nanos(sum(|block| {
                    block.system_time.get() + block.sampling_time.get()
                })),
                collector: self.cpu,
            },
        }
    }
}

impl Batch {
    #[inline(never)]
    fn add(&mut self, thread: ThreadId, at: Nanos, fact: ThreadRecord) {
        self.facts.push((at, thread, fact));
    }

    fn sort_new(&mut self) {
        self.sorted.append(&mut self.catalog.definitions);
        // Ties go by index, so that a thread's facts of one moment keep their order.
        let mut order = Vec::new();
        for (index, (at, ..)) in self.facts.iter().enumerate() {
            order.push(Keyed { key: at.0, index });
        }
        sort(&mut order);
        for Keyed { index, .. } in order {
            let (at, thread, fact) = &mut self.facts[index];
            let fact = std::mem::replace(fact, ThreadRecord::End(None));
            self.sorted.push(Record::Thread(*thread, *at, fact));
        }
        self.facts.clear();
    }

    fn deliver(&mut self, sink: impl FnMut(Record)) {
        self.sort_new();
        self.sorted.drain(..).for_each(sink);
    }
}
