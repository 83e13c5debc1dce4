//! Turns marks into a timeline, with names and with times since the run's start.

use std::cmp::Reverse;

use pdbg_core::Nanos;

use super::{Chronicle, Detail, KEPT, Life, Mark, What};
use crate::analysis::Analysis;
use crate::analysis::assemble::Probes;
use crate::analysis::catalog::{Catalog, Target};
use crate::analysis::history::Span;
use crate::{Culprit, Slice, Timeline, Track, Wait};

impl Analysis {
    /// Whether to keep every traced call and wait from now on, for [`Self::take_detail`].
    pub fn keep_detail(&mut self, keep: bool) {
        self.chronicle.detail = keep.then(Detail::default);
    }

    /// The calls, holds, waits and threads that have ended since this was last called.
    pub fn take_detail(&mut self) -> Timeline {
        let detail = self.chronicle.detail.as_mut().map(std::mem::take).unwrap_or_default();
        if detail.marks.is_empty() && detail.lives.is_empty() {
            return Timeline::default();
        }
        // Naming thousands of probes anew at every tick would take longer than the tick.
        let count = self.catalog.probes().count();
        self.probe_names.take_if(|(known, _)| *known != count);
        let (_, probes) =
            self.probe_names.get_or_insert_with(|| (count, Probes::new(&self.catalog).into()));
        detail.named(Nanos::ZERO, &self.catalog, probes)
    }
}

impl Chronicle {
    pub(in crate::analysis) fn into_timeline(
        mut self,
        run: &Span,
        catalog: &Catalog,
        probes: &Probes,
    ) -> Timeline {
        self.longest.iter_mut().zip(KEPT).for_each(|(longest, count)| longest.keep(count));
        self.forget_threads();
        self.lives.sort_by_key(|life| life.thread);
        let mut marks: Vec<_> =
            self.longest.into_iter().flat_map(|longest| longest.marks).collect();
        marks.sort_by_key(|mark| (mark.span.start, Reverse(mark.span.end), mark.thread));
        let timeline = Detail { marks, lives: self.lives }.named(run.start, catalog, probes);
        Timeline { periods: self.periods.rows(run), ..timeline }
    }
}

impl Detail {
    fn named(self, origin: Nanos, catalog: &Catalog, probes: &Probes) -> Timeline {
        let since = |at: Nanos| (at - origin).0;
        let track = |Life { thread, name, span }| Track {
            thread: thread.0,
            name,
            start_ns: since(span.start),
            end_ns: since(span.end),
        };
        let mut timeline =
            Timeline { tracks: self.lives.into_iter().map(track).collect(), ..Timeline::default() };
        for Mark { thread, span, what } in self.marks {
            let (thread, start_ns, end_ns) = (thread.0, since(span.start), since(span.end));
            let slice = |name: &str| Slice { thread, name: name.to_owned(), start_ns, end_ns };
            match what {
                What::Call(node) if matches!(catalog.node(node).target, Target::Probe(_)) => {
                    timeline.calls.push(slice(probes.name(catalog.source(node))));
                }
                What::Call(_) => {}
                What::Hold(node) => {
                    let lock = catalog.object_at(node).map(|lock| catalog.object(lock));
                    timeline.holds.extend(lock.map(|lock| slice(&lock.name)));
                }
                What::Wait(wait) => {
                    let object = catalog.object(wait.object);
                    let culprit = wait.culprit.map(|(thread, until)| Culprit {
                        thread: thread.0,
                        until_ns: since(until).min(end_ns),
                    });
                    timeline.waits.push(Wait {
                        thread,
                        object: object.name.clone(),
                        kind: object.kind,
                        start_ns,
                        end_ns,
                        idle: wait.idle,
                        cause: probes.name(wait.cause).to_owned(),
                        culprit,
                    });
                }
            }
        }
        timeline
    }
}
