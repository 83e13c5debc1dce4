//! Tells from a stack's symbols what rayon or tokio is doing. All that pdbg knows of their
//! internals is here. If one of these names changes, the thread is treated like any other.

use pdbg_core::record::Frame;

use super::frames::is_library_internal;
use super::mechanisms::Mechanism;
use crate::collections::CollectVec;
use crate::thresholds::*;

/// What a thread is doing for a runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeState {
    /// It is starting one of rayon's workers.
    RayonStart,
    /// It is a worker with nothing to do.
    RayonIdle,
    /// It is a worker that waits for the rest of its own `join` or scope.
    RayonJoin,
    /// It waits outside the pool for work that it has given it.
    RayonCaller,
    /// It is starting one of tokio's workers.
    TokioStart,
    /// It is starting one of tokio's threads for blocking code.
    TokioStartBlocking,
    /// It is a worker with nothing to do.
    TokioIdle,
    /// It is a thread for blocking code with nothing to do.
    TokioIdleBlocking,
    /// It waits anywhere else in tokio's own code.
    TokioOwn,
    /// It polls a task as one of several workers.
    PolledByWorker,
    /// It polls a task, or a future beside tasks, and may be their only thread.
    PolledBesideTasks,
    /// It polls a future that has the thread to itself.
    PolledAlone,
}

impl RuntimeState {
    /// Whether the thread waits in a runtime's own code, and not in a task's.
    pub fn is_own_wait(self) -> bool {
        self.is_idle()
            || matches!(
                self,
                Self::RayonIdle | Self::RayonJoin | Self::RayonCaller | Self::TokioOwn
            )
    }

    /// The mechanism of its runtime.
    pub fn mechanism(self) -> Mechanism {
        match self {
            Self::RayonStart | Self::RayonIdle | Self::RayonJoin | Self::RayonCaller => {
                Mechanism::ParallelLoop
            }
            _ => Mechanism::Task,
        }
    }

    /// Whether one of tokio's threads is waiting for work.
    pub fn is_idle(self) -> bool {
        matches!(self, Self::TokioIdle | Self::TokioIdleBlocking)
    }
}

pub fn runtime_state_at(frames: &[Frame]) -> Option<RuntimeState> {
    let is_ours = |frame: &&Frame| frame.function == "pthread_create";
    let starts = frames.iter().take(MAX_OVERRIDE_FRAMES).any(|frame| is_ours(&frame));
    let frames = frames.iter().filter(|frame| !is_ours(frame) && !is_library_internal(frame));
    // Generic arguments are dropped: they name the task, and not the runtime.
    let paths: Vec<&str> = frames
        .filter_map(|frame| frame.function.trim_start_matches('<').split('<').next())
        .collect_vec();
    let innermost = |name: &str| {
        let inside = paths.iter().take_while(|path| path.starts_with(name)).count();
        Some(&paths[..inside]).filter(|paths| !paths.is_empty())
    };
    match (innermost("rayon"), innermost("tokio::")) {
        (Some(paths), _) => of_rayon(paths, starts),
        (_, Some(paths)) if starts => Some(match has(paths, &["::Launch", "::Builder"]) {
            true => RuntimeState::TokioStart,
            false => RuntimeState::TokioStartBlocking,
        }),
        (_, Some(own)) => {
            of_tokio(own).or_else(|| of_poller(&paths)).or(Some(RuntimeState::TokioOwn))
        }
        _ if starts => None,
        _ => of_poller(&paths),
    }
}

#[inline(never)]
fn has(paths: &[&str], any_of: &[&str]) -> bool {
    paths.iter().any(|path| any_of.iter().any(|name| path.contains(name)))
}

fn of_rayon(paths: &[&str], starts: bool) -> Option<RuntimeState> {
    const WAITING: [&str; 2] = ["::sleep::", "wait_until_cold"];
    const MAIN_LOOP: [&str; 3] = ["ThreadBuilder", "main_loop", "out_of_work"];
    if starts {
        // A job that starts a thread may have been inlined into rayon's code.
        has(
            &paths[..1],
            &["Spawn", "Registry::new", "Registry>::new", "Builder", "global_registry"],
        )
        .then_some(RuntimeState::RayonStart)
    } else if has(&paths[..1], &["LockLatch", "in_worker_cold"]) {
        Some(RuntimeState::RayonCaller)
    } else if has(&paths[..1], &WAITING) {
        let caller = paths.iter().find(|path| !has(&[path], &WAITING));
        let in_join = caller.is_some_and(|caller| !has(&[caller], &MAIN_LOOP));
        Some(if in_join { RuntimeState::RayonJoin } else { RuntimeState::RayonIdle })
    } else {
        None
    }
}

fn of_tokio(paths: &[&str]) -> Option<RuntimeState> {
    let path = paths.iter().find(|path| !path.contains("::loom::"))?;
    // A task is called through a pointer, so only a worker's own code can be inlined into its loop.
    if has(
        &[path],
        &["multi_thread::park", "multi_thread::worker::Context", "multi_thread::worker::run"],
    ) {
        Some(RuntimeState::TokioIdle)
    } else if has(&[path], &["blocking::pool"]) {
        Some(RuntimeState::TokioIdleBlocking)
    } else {
        has(&[path], &["runtime::park::Inner"]).then_some(RuntimeState::TokioOwn)
    }
}

/// The state that the innermost decisive frame of tokio's shows. A task's own frames are the same
/// on every kind of thread.
fn of_poller(paths: &[&str]) -> Option<RuntimeState> {
    let of_tokio = || paths.iter().filter(|path| path.starts_with("tokio::"));
    let settles = |path: &&str| {
        if has(&[path], &["multi_thread::worker"]) {
            Some(RuntimeState::PolledByWorker)
        } else if has(&[path], &["current_thread", "task::local"]) {
            Some(RuntimeState::PolledBesideTasks)
        } else {
            has(&[path], &["runtime::park", "blocking::"]).then_some(RuntimeState::PolledAlone)
        }
    };
    let is_task = |path: &&str| has(&[path], &["runtime::task::", "context::scoped"]);
    of_tokio()
        .find_map(settles)
        .or(of_tokio().any(is_task).then_some(RuntimeState::PolledBesideTasks))
}

#[cfg(test)]
mod tests {
    use super::RuntimeState::*;
    use super::*;

    #[test]
    fn the_innermost_frames_of_a_runtime_decide() {
        let (sleep, cold) = (
            "rayon_core::sleep::Sleep::sleep",
            "<rayon_core::registry::WorkerThread>::wait_until_cold",
        );
        let (pool, task) = (
            "tokio::runtime::blocking::pool::Spawner::spawn_task",
            "tokio::runtime::task::raw::poll",
        );
        let worker = "tokio::runtime::scheduler::multi_thread::worker::Context::run_task";
        let launch = "tokio::runtime::scheduler::multi_thread::worker::Launch::launch";
        let alone = "tokio::runtime::park::CachedParkThread::block_on";
        for (stack, runtime_state) in [
            (
                &["syscall", sleep, cold, "rayon_core::registry::ThreadBuilder::run"][..],
                Some(RayonIdle),
            ),
            (&[sleep, cold, "rayon_core::join::join_context::{{closure}}"], Some(RayonJoin)),
            (&["rayon_core::latch::LockLatch::wait_and_reset", "app::main"], Some(RayonCaller)),
            (&["pthread_create", "rayon_core::registry::Registry::new"], Some(RayonStart)),
            (&["pthread_create", "app::job", cold], None),
            (&["std::thread::park", "app::job", cold], None),
            (&["pthread_create", pool, launch], Some(TokioStart)),
            (&["pthread_create", pool, "app::serve", task, worker], Some(TokioStartBlocking)),
            (&["pthread_create", "app::serve", task, worker], None),
            (&["app::serve", task, worker], Some(PolledByWorker)),
            (&["app::serve", task, "app::main"], Some(PolledBesideTasks)),
            (&["app::serve", alone, task], Some(PolledAlone)),
            (&["app::block_on<tokio::runtime::task::JoinHandle>"], None),
            (&["", ""], None),
        ] {
            let frame = |name: &&str| Frame { function: (*name).to_owned(), ..Frame::default() };
            assert_eq!(
                runtime_state_at(&stack.iter().map(frame).collect::<Vec<_>>()),
                runtime_state,
                "{stack:?}"
            );
        }
    }
}
