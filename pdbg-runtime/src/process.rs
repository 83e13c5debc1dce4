//! What each process has for itself. A forked child leaves its parent's as it was, and makes another.

use std::sync::{Mutex, MutexGuard, Once, OnceLock};

use pdbg_report::export::prometheus::Exposition;
use pdbg_report::settings::Settings;

use crate::pipeline::Pipeline;
use crate::trace::TraceSpool;

static FIRST: OnceLock<Process> = OnceLock::new();

pub(crate) struct Process {
    pub(crate) settings: Settings,
    /// Made on first use, so that a run that is off never makes it.
    pipeline: Mutex<Option<Pipeline>>,
    /// Only the thread that ticks and finishes takes these two.
    pub(crate) trace: Mutex<Option<TraceSpool>>,
    pub(crate) metrics: Mutex<Exposition>,
    /// For each file. With `PDBG_EVERY`, the same failure would come up again and again.
    pub(crate) complaints: [Once; 5],
    /// Set only in the memory of a forked child.
    forked: OnceLock<Box<Process>>,
}

impl Process {
    fn new(settings: Settings, metrics: Exposition) -> Self {
        let ((pipeline, trace, forked), metrics) = (Default::default(), Mutex::new(metrics));
        Self { settings, pipeline, trace, metrics, complaints: [const { Once::new() }; 5], forked }
    }

    /// That of the process which the program began as.
    pub(crate) fn first(settings: Settings) -> &'static Self {
        FIRST.get_or_init(|| Self::new(settings, Exposition::new()))
    }

    pub(crate) fn current() -> Option<&'static Self> {
        let mut process = FIRST.get()?;
        for _ in 0..pdbg_core::fork_depth() {
            process = process.forked.get_or_init(|| {
                let pid = std::process::id();
                Box::new(Self::new(process.settings.of_forked(pid), Exposition::of_forked(pid)))
            });
        }
        Some(process)
    }

    /// Runs `work` on the pipeline, unless a panic has left it half changed. Call it inside `contain`.
    pub(crate) fn with_pipeline<R>(&self, work: impl FnOnce(&mut Pipeline) -> R) -> Option<R> {
        Some(work(self.lock_pipeline()?.as_mut()?))
    }

    /// Apart from `with_pipeline`, which is compiled again for each caller.
    #[inline(never)]
    fn lock_pipeline(&self) -> Option<MutexGuard<'_, Option<Pipeline>>> {
        let mut pipeline = self.pipeline.lock().ok()?;
        pipeline.get_or_insert_with(|| Pipeline::new(&self.settings));
        Some(pipeline)
    }

    pub(crate) fn with_trace<R>(&self, work: impl FnOnce(&mut TraceSpool) -> R) -> Option<R> {
        let path = self.settings.trace.as_ref()?;
        Some(work(self.trace.lock().ok()?.get_or_insert_with(|| TraceSpool::new(path))))
    }
}
