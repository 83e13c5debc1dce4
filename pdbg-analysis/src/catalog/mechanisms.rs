//! Tells from a function's name which machinery it belongs to. All the crates and functions that
//! pdbg knows as something other than work are in the table here.

/// Machinery that work passes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mechanism {
    // Each of these may be built of those before it.
    /// A loop that waits, in code that is otherwise work.
    Spin,
    Lock,
    /// A condvar, or a thread that parks.
    Wake,
    Barrier,
    /// An async runtime's scheduler.
    Task,
    /// rayon's.
    ParallelLoop,
    Channel,
    /// tokio's threads for blocking code.
    BlockingTask,
    /// rayon's `par_bridge`.
    Bridge,
    ThreadStart,
    /// Standard output and standard error.
    Printing,
    /// The start of another process, up to its `exec`.
    ProcessStart,
    Allocator,
}

impl Mechanism {
    /// Whether both are parts of one runtime, so that one edit may end the cost of both.
    pub fn goes_with(self, other: Self) -> bool {
        let runtime = |mechanism| match mechanism {
            Self::Bridge => Self::ParallelLoop,
            Self::BlockingTask => Self::Task,
            _ => mechanism,
        };
        runtime(self) == runtime(other)
    }
}

/// What a known function does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionRole {
    /// Work, though its crate or module otherwise coordinates.
    Work,
    /// It and all that it calls belong to the mechanism, up to code that is work.
    Part(Mechanism),
    /// It calls the user's code for the mechanism. What else it calls is work, and so may it be itself
    /// if no line tables tell what was inlined into it.
    Carrier(Mechanism),
    /// The loop of an async runtime's worker. It is a carrier, and what lies above it is only how the
    /// worker's thread was started.
    WorkerLoop,
    /// Work that is done through the mechanism.
    Through(Mechanism),
    /// It looks whether another thread is done, or passes the time until the next look.
    Poll,
}

use FunctionRole::{Carrier, Part, Poll, Through, Work, WorkerLoop};
use Mechanism::*;

/// The starts of paths, with what must follow somewhere. The first match counts. An inlined function
/// has the path of its source file.
#[rustfmt::skip]
const KNOWN_FUNCTIONS: &[(&str, &str, FunctionRole)] = &[
    // Allocators. Their inner functions are known by these, which call them.
    ("alloc::alloc::", "", Part(Allocator)),
    ("std::sys::alloc::", "", Part(Allocator)),
    ("__rust_", "alloc", Part(Allocator)),
    ("__rustc::", "alloc", Part(Allocator)),
    ("__rdl_", "alloc", Part(Allocator)),
    ("__libc_", "alloc", Part(Allocator)),
    ("__libc_free", "", Part(Allocator)),
    ("_int_", "", Part(Allocator)),
    ("_rjem_", "", Part(Allocator)),
    ("je_", "", Part(Allocator)),
    ("tikv_jemalloc", "", Part(Allocator)),
    ("jemallocator::", "", Part(Allocator)),
    ("mi_", "", Part(Allocator)),
    ("_mi_", "", Part(Allocator)),
    ("mimalloc::", "", Part(Allocator)),
    ("snmalloc", "", Part(Allocator)),
    ("operator new", "", Part(Allocator)),
    ("operator delete", "", Part(Allocator)),

    ("std::io::stdio::", "Stdin", Work),
    ("std::io::stdio::", "", Through(Printing)),

    ("std::sys::process::", "spawn", Through(ProcessStart)),
    ("std::process::", "spawn", Through(ProcessStart)),
    ("posix_spawn", "", Through(ProcessStart)),

    ("crossbeam_utils::backoff::", "", Poll),
    ("std::sync::mpmc::utils::", "", Poll),
    ("parking_lot_core::spinwait::", "", Poll),
    ("core::hint::spin_loop", "", Poll),
    ("sched_yield", "", Poll),

    ("rayon::iter::par_bridge::", "", Carrier(Bridge)),
    ("rayon::iter::plumbing::", "fold_with", Through(ParallelLoop)),
    ("rayon::iter::plumbing::", "consume_iter", Through(ParallelLoop)),
    ("rayon::iter::plumbing::", "", Carrier(ParallelLoop)),
    ("rayon::", "", Through(ParallelLoop)),
    ("rayon_core::sleep::", "", Part(ParallelLoop)),
    ("rayon_core::latch::", "", Part(ParallelLoop)),
    ("rayon_core::", "inject", Part(ParallelLoop)),
    ("rayon_core::", "wait_until", Part(ParallelLoop)),
    ("rayon_core::", "find_work", Part(ParallelLoop)),
    ("rayon_core::", "in_worker_cold", Part(ParallelLoop)),
    ("rayon_core::", "", Carrier(ParallelLoop)),
    ("crossbeam_deque::", "", Part(Lock)),
    ("crossbeam_epoch::", "", Part(Lock)),

    ("tokio::runtime::", "unpark", Part(Task)),
    ("tokio::runtime::io::", "", Work),
    ("tokio::runtime::time::", "", Work),
    ("tokio::runtime::scheduler::multi_thread::worker::", "run", WorkerLoop),
    ("tokio::runtime::blocking::task::", "", Carrier(BlockingTask)),
    ("tokio::runtime::blocking::", "spawn", Part(BlockingTask)),
    ("tokio::runtime::blocking::pool::", "", Carrier(Task)),
    ("tokio::task::blocking::", "", Carrier(BlockingTask)),
    ("tokio::runtime::task::", "poll", Carrier(Task)),
    ("tokio::runtime::", "block_on", Carrier(Task)),
    ("tokio::runtime::context::", "", Carrier(Task)),
    ("tokio::runtime::", "enter", Carrier(Task)),
    ("tokio::runtime::", "", Part(Task)),
    ("tokio::task::spawn::", "", Part(Task)),
    ("tokio::task::join_set::", "", Part(Task)),
    ("tokio::sync::mutex::", "", Part(Lock)),
    ("tokio::sync::rwlock::", "", Part(Lock)),
    ("tokio::sync::batch_semaphore::", "", Part(Lock)),
    ("tokio::sync::semaphore::", "", Part(Lock)),
    ("tokio::sync::notify::", "", Part(Wake)),
    ("tokio::sync::", "", Part(Channel)),
    ("async_executor::", "", Carrier(Task)),
    ("async_task::", "", Carrier(Task)),
    ("futures_executor::", "", Carrier(Task)),
    ("threadpool::", "execute", Part(Channel)),

    ("std::sync::mpmc::", "", Part(Channel)),
    ("std::sync::mpsc::", "", Part(Channel)),
    ("crossbeam_channel::", "", Part(Channel)),
    ("crossbeam_queue::", "", Part(Channel)),
    ("concurrent_queue::", "", Part(Channel)),
    ("async_channel::", "", Part(Channel)),
    ("futures_channel::", "", Part(Channel)),
    ("flume::", "", Part(Channel)),
    ("kanal::", "", Part(Channel)),
    ("pdbg_sync::", "mpsc", Part(Channel)),
    ("pdbg_sync::", "channel", Part(Channel)),

    ("std::thread::", "spawn_unchecked::{", Work),
    ("std::thread::", "spawn", Part(ThreadStart)),
    ("std::sys::thread::", "Thread::new::", Work),
    ("std::sys::thread::", "Thread::new", Part(ThreadStart)),
    ("std::sys::pal::unix::stack_overflow::", "", Part(ThreadStart)),
    ("pthread_create", "", Part(ThreadStart)),
    ("pthread_join", "", Part(ThreadStart)),

    ("std::sync::barrier::", "", Part(Barrier)),
    ("pdbg_sync::", "barrier", Part(Barrier)),
    ("pthread_barrier_", "", Part(Barrier)),
    ("std::sync::", "condvar", Part(Wake)),
    ("std::sys::sync::condvar::", "", Part(Wake)),
    ("std::sys::sync::thread_parking::", "", Part(Wake)),
    ("std::thread::", "park", Part(Wake)),
    ("parking_lot::condvar::", "", Part(Wake)),
    ("crossbeam_utils::sync::parker::", "", Part(Wake)),
    ("event_listener::", "", Part(Wake)),
    ("pthread_cond_", "", Part(Wake)),

    ("std::sys::sync::once", "", Work),
    ("std::sys::sync::", "", Part(Lock)),
    ("std::sync::poison::once", "", Work),
    ("std::sync::poison::", "", Part(Lock)),
    ("std::sync::reentrant_lock::", "", Part(Lock)),
    ("parking_lot::once::", "", Work),
    ("parking_lot", "", Part(Lock)),
    ("lock_api::", "", Part(Lock)),
    ("dashmap::lock::", "", Part(Lock)),
    ("spin::", "", Part(Lock)),
    ("pdbg_sync::thread::", "", Work),
    ("pdbg_sync::", "", Part(Lock)),
    ("pthread_mutex_", "", Part(Lock)),
    ("pthread_rwlock_", "", Part(Lock)),
    ("pthread_spin_", "", Part(Lock)),
    ("__lll_lock", "", Part(Lock)),
];

/// The functions of C's allocator, whoever provides them.
const C_ALLOCATOR: [&str; 9] = [
    "malloc",
    "calloc",
    "realloc",
    "free",
    "cfree",
    "posix_memalign",
    "memalign",
    "aligned_alloc",
    "malloc_trim",
];

/// Parts of the names of the allocators' functions that run only for another thread's sake: to wait
/// for its lock, or to hand memory back to it.
const CONTENDED_IN_ALLOCATOR: [&str; 5] = ["lock_slow", "lll_lock", "_mt", "thread_free", "remote"];

/// Whether a function that an allocator has called is one of those.
pub fn is_for_another_thread(name: &str) -> bool {
    CONTENDED_IN_ALLOCATOR.iter().any(|part| name.contains(part))
}

/// Parts of the paths of the functions of std and libc that ask for something which seldom changes, or
/// is seldom needed.
const QUERIES: [&str; 8] = [
    "std::env::",
    "std::backtrace::",
    "::available_parallelism",
    "::canonicalize",
    "::to_socket_addrs",
    "getpwuid",
    "getaddrinfo",
    "localtime",
];

/// Whether the function with this `name` is one of those.
pub fn is_query(name: &str) -> bool {
    let path = plain_path(name);
    QUERIES.iter().any(|query| path.contains(query))
}

/// The role of the function with this `name`, which has no generic arguments of its own.
pub fn role_of(name: &str) -> Option<FunctionRole> {
    if C_ALLOCATOR.contains(&name) {
        return Some(Part(Allocator));
    }
    let path = plain_path(name);
    let is_it = |(start, part, _): &&(&str, &str, _)| {
        path.strip_prefix(start).is_some_and(|rest| rest.contains(part))
    };
    KNOWN_FUNCTIONS.iter().find(is_it).map(|known| known.2)
}

/// A method is written `<path::Type<T>>::f` or `path::Type<T>::f`, by the kind of mangling. This makes
/// `path::Type::f` of both.
pub fn plain_path(name: &str) -> String {
    let mut path = String::new();
    let (qualified, mut depth) = (name.starts_with('<'), 0);
    for character in name.trim_start_matches(['<', '&']).chars() {
        match character {
            '<' => depth += 1,
            '>' if depth > 0 || qualified => depth = usize::saturating_sub(depth, 1),
            _ if depth == 0 => path.push(character),
            _ => {}
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_known_by_its_own_path_and_not_by_its_arguments() {
        for (name, role) in [
            ("<std::sys::sync::mutex::futex::Mutex>::lock_contended", Some(Part(Lock))),
            ("crossbeam_channel::flavors::array::Channel<T>::send", Some(Part(Channel))),
            (
                "<&rayon::iter::par_bridge::Producer<I> as rayon::Split>::fold_with",
                Some(Carrier(Bridge)),
            ),
            ("<std::sys::thread::unix::Thread>::new", Some(Part(ThreadStart))),
            ("<std::sys::thread::unix::Thread>::new::thread_start", Some(Work)),
            ("<std::thread::local::LocalKey<app::car_park::Spawner>>::with", None),
            ("<alloc::vec::Vec<std::sync::mpsc::Sender<u8>>>::push", None),
            ("free", Some(Part(Allocator))),
            ("freeze", None),
        ] {
            assert_eq!(role_of(name), role, "{name}");
        }
    }
}
