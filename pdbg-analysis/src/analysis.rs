//! The public face of the analysis, which takes a run through its stages.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use pdbg_core::Nanos;
use pdbg_core::record::{Frame, NodeId, Record, RunFacts, ThreadId};
use pdbg_report::{Note, NoteKind, Report, Timeline, ranking};

use crate::fold::Fold;
use crate::fold::timeline::TraceDetail;
use crate::profile::names::probes::ProbeNames;
use crate::profile::tables::stacks::{StackTables, stack_tables};
use crate::profile::tables::timeline::{name_detail, name_suspensions};
use crate::profile::{Profile, locate_hidden_waits};

/// The analysis of one run. For a report on a run that goes on, finish a clone.
///
/// Its state is made, cloned and dropped by functions of this crate. A derive or drop glue would be
/// compiled again, with every type inside, in each crate that holds an `Analysis`.
#[derive(Default)]
pub struct Analysis {
    /// Made on first use.
    state: ManuallyDrop<Option<Box<AnalysisState>>>,
}

#[derive(Clone, Default)]
struct AnalysisState {
    fold: Fold,
    /// For a trace: how many probes had been defined when their names were made, and those names.
    probe_names: Option<(usize, Arc<ProbeNames>)>,
}

impl Clone for Analysis {
    #[inline(never)]
    fn clone(&self) -> Self {
        Self { state: self.state.clone() }
    }
}

impl Drop for Analysis {
    #[inline(never)]
    fn drop(&mut self) {
        *self.state = None;
    }
}

impl Analysis {
    #[inline(never)]
    fn state(&mut self) -> &mut AnalysisState {
        self.state.get_or_insert_default()
    }

    /// Takes in the next record.
    pub fn feed(&mut self, record: Record) {
        self.state().fold.feed(record);
    }

    /// The report. `closing` ends every thread that is still alive, and `symbols` gives the frames
    /// at an address of the program's code, innermost first.
    pub fn finish(
        mut self,
        closing: Vec<Record>,
        run: &RunFacts,
        symbols: &dyn Fn(u64) -> Vec<Frame>,
    ) -> Report {
        self.end_threads(closing, run);
        let profile = Profile::new(&mut self.state().fold, run, symbols);
        let (findings, notes) = crate::judge::judge(&profile);
        let StackTables { functions, kernel, stacks } = stack_tables(&profile);
        let report = Report { findings, notes, functions, kernel, stacks, ..profile.tables };
        Report { verdict: ranking::verdict(&report), ..report }
    }

    /// The first step of [`finish`](Self::finish), for a caller that wants the last detail.
    pub fn end_threads(&mut self, closing: Vec<Record>, run: &RunFacts) {
        self.state().fold.end_threads(closing, run.end);
    }

    /// Names every hidden wait by its line now, however brief it was, and keeps `finish` from naming
    /// it again. Call it after [`end_threads`](Self::end_threads).
    pub fn name_waits(&mut self, symbols: &dyn Fn(u64) -> Vec<Frame>) {
        locate_hidden_waits(&mut self.state().fold, Nanos::ZERO, symbols);
    }

    /// What a report should say if `symbols` stopped answering, for lack of time.
    pub fn note_on_slow_symbols() -> Note {
        let message = "The lines of some less costly code, as the line tables are slow to read.";
        Note { kind: NoteKind::Unseen, message: message.to_owned() }
    }

    /// A new analysis with this one's definitions, for a `pdbg::profile` that `caller` begins `at`
    /// this time, inside `node`. The probes that are open there are left out of its report. Feed it
    /// the caller's start, and then the records of all threads.
    #[must_use]
    pub fn for_scope(&mut self, caller: ThreadId, node: NodeId, at: Nanos) -> Self {
        Self::of(self.state().fold.for_scope(caller, node, at))
    }

    /// A new analysis of all that follows. `closing` would end this one `at` that time.
    #[must_use]
    pub fn for_window(&mut self, closing: &[Record], at: Nanos) -> Self {
        Self::of(self.state().fold.for_window(closing, at))
    }

    fn of(fold: Fold) -> Self {
        Self { state: ManuallyDrop::new(Some(Box::new(AnalysisState { fold, probe_names: None }))) }
    }

    /// Whether to keep every traced call and wait from now on, for [`Self::take_detail`].
    pub fn keep_detail(&mut self, keep: bool) {
        let fold = &mut self.state().fold;
        fold.timeline.detail = keep.then(TraceDetail::default);
        fold.tasks.suspensions.detail = keep.then(Vec::new);
    }

    /// The calls, holds, waits, suspensions and threads that have ended since this was last called.
    pub fn take_detail(&mut self) -> Timeline {
        let AnalysisState { fold: Fold { timeline, tasks, catalog, .. }, probe_names } =
            self.state();
        let detail = timeline.detail.as_mut().map(std::mem::take).unwrap_or_default();
        let suspensions = tasks.suspensions.detail.as_mut().map(std::mem::take).unwrap_or_default();
        if detail.spans.is_empty() && detail.lifetimes.is_empty() && suspensions.is_empty() {
            return Timeline::default();
        }
        // Naming thousands of probes anew at every tick would take longer than the tick.
        let count = catalog.probes().count();
        probe_names.take_if(|(known, _)| *known != count);
        let (_, probes) =
            probe_names.get_or_insert_with(|| (count, ProbeNames::new(catalog).into()));
        let tasks = name_suspensions(suspensions, Nanos::ZERO, catalog, probes);
        Timeline { tasks, ..name_detail(detail, Nanos::ZERO, catalog, probes) }
    }
}
