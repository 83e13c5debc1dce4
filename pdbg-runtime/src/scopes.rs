//! A *scope* is one call of `pdbg::profile`. Its analysis is that of one thread from some moment on, and
//! of the work that it has launched since.

use pdbg_core::ClockReading;
use pdbg_core::record::{Event, Record, ThreadRecord};
use pdbg_report::Report;

use crate::pipeline::{Part, Pipeline, ScopeId};
use crate::process::Process;
use crate::reports::assemble;

fn with_pipeline<R>(work: impl FnOnce(&mut Pipeline) -> R) -> Option<R> {
    Process::current()?.with_pipeline(work)
}

fn remove(pipeline: &mut Pipeline, id: ScopeId) -> Option<Part> {
    let scopes = &mut pipeline.analyses.scopes;
    Some(scopes.swap_remove(scopes.iter().position(|scope| scope.0 == id)?).1)
}

/// A scope that is open. If it is dropped, as in a panic, the scope is discarded.
pub struct Profile(ScopeId);

impl Profile {
    /// Opens a scope on the calling thread, if its events are being recorded.
    pub fn begin() -> Option<Self> {
        let thread = ClockReading::take()?.thread;
        let begin = |pipeline: &mut Pipeline| {
            let closing = pipeline.close();
            let current = closing.records.iter().find_map(|record| match record {
                Record::Thread(id, _, ThreadRecord::Event(Event::Checkpoint { current, .. }))
                    if *id == thread =>
                {
                    Some(*current)
                }
                _ => None,
            })?;
            let mut analysis =
                pipeline.analyses.of_all_threads().for_scope(thread, current, closing.run.end);
            // Last, so that none of this is in the profile.
            let reading = ClockReading::take()?;
            analysis.feed(Record::Thread(thread, reading.at, ThreadRecord::Start(None)));
            reading.records().into_iter().for_each(|record| analysis.feed(record));

            let analyses = &mut pipeline.analyses;
            analyses.last_scope.0 += 1;
            let id = analyses.last_scope;
            analyses.scopes.push((id, Part { analysis, start: reading.at, before: closing.run }));
            Some(Self(id))
        };
        pdbg_core::contain(|| with_pipeline(begin))??
    }

    /// The report of the scope.
    pub fn end(self) -> Option<Box<Report>> {
        let reading = ClockReading::take()?;
        pdbg_core::contain(|| {
            let (closing, scope) =
                with_pipeline(|pipeline| (pipeline.close(), remove(pipeline, self.0)))?;
            let scope = scope?;
            // The calling thread ends at its own reading, from before the collector was waited for.
            let as_of_reading = closing.records.into_iter().filter_map(|record| match record {
                Record::Thread(thread, _, fact) if thread == reading.thread => {
                    matches!(fact, ThreadRecord::End(_))
                        .then(|| Record::Thread(thread, reading.at, fact))
                }
                other => Some(other),
            });
            let records = reading.records().into_iter().chain(as_of_reading).collect();
            let mut run = closing.run.since(scope.start, &scope.before);
            // Other threads may have started those.
            (run.end, run.children) = (reading.at, None);
            Some(Box::new(assemble(scope.analysis, records, &run)))
        })?
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        pdbg_core::contain(|| with_pipeline(|pipeline| _ = remove(pipeline, self.0)));
    }
}
