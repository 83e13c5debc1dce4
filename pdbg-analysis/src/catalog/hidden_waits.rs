//! Reads a stack: where the user's code is on it, and what that code was waiting for.

use pdbg_core::record::Frame;
use pdbg_report::{ObjectKind, paths};

use super::ObjectInfo;
use super::frames::{function_name, is_library_internal, is_thread_entry};
use super::function_names::{last_segment, without_arguments};
use crate::collections::CollectVec;
use crate::model::ids::WaitRole;

/// What the waits at the lock inside a barrier are called.
pub const BARRIER_LOCK: &str = "barrier's lock";

/// The lock of stdout or of stderr. Their methods `lock` are the same code, and may share one name.
const EITHER_STREAM: &str = "standard stream";

/// Whether the waits at this kind of primitive are at the lock of stdout or of stderr.
pub fn is_output_stream(primitive: &str) -> bool {
    matches!(primitive, "stdout" | "stderr" | EITHER_STREAM)
}

/// The slow paths of locks, as std and parking_lot name them.
const LOCK_SLOW_PATHS: [&str; 7] = [
    "_contended",
    "lock_slow",
    "lock_exclusive_slow",
    "lock_shared_slow",
    "lock_upgradable_slow",
    "wait_for_readers",
    "upgrade_slow",
];

/// The words in a function's name that identify each kind of wait. The first match counts.
const WAIT_PATTERNS: [(&[&str], WaitRole, &str); 17] = [
    (&["pthread_join"], WaitRole::Join, "join"),
    (&["barrier"], WaitRole::Barrier, "barrier"),
    (&["mpmc", "send"], WaitRole::Room, "channel"),
    (&["channel", "send"], WaitRole::Room, "channel"),
    (&["mpmc"], WaitRole::Work, "channel"),
    (&["channel"], WaitRole::Work, "channel"),
    (&["condvar"], WaitRole::Work, "condvar"),
    (&["pthread_cond"], WaitRole::Work, "condvar"),
    (&["stdout"], WaitRole::Lock, "stdout"),
    (&["stderr"], WaitRole::Lock, "stderr"),
    (&["stdin"], WaitRole::Lock, "stdin"),
    (&["stdio"], WaitRole::Lock, EITHER_STREAM),
    (&["rwlock"], WaitRole::Lock, "rwlock"),
    (&["mutex"], WaitRole::Lock, "mutex"),
    (&["sync", "once"], WaitRole::Lock, "once"),
    (&["thread", "scoped"], WaitRole::Join, "scope"),
    (&["park"], WaitRole::Work, "park"),
];

/// The stack of a hidden wait, which is one that no wrapper saw, up to the frame that made it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct HiddenWaitStack {
    what: &'static str,
    frames: Vec<Frame>,
}

impl HiddenWaitStack {
    /// The stack without its outer frames, and what its waits are for.
    pub fn new(mut frames: Vec<Frame>) -> (Self, WaitRole) {
        let last =
            frames.iter().position(|frame| !is_library_internal(frame) || is_thread_entry(frame));
        frames.truncate(last.map_or(frames.len(), |last| last + 1));
        let (role, what) = primitive(
            &frames[..frames.iter().take_while(|frame| is_library_internal(frame)).count()],
        );
        (Self { what, frames }, role)
    }

    /// The same, at the lock of `stream` if it is not known which standard stream's it is.
    pub fn or_at(self, stream: Option<&'static str>) -> Self {
        Self { what: stream.filter(|_| self.what == EITHER_STREAM).unwrap_or(self.what), ..self }
    }

    /// Whether each of its waits lasts until it has the lock, however many others take that first.
    /// The others last until one wake.
    fn lasts_until_acquired(&self) -> bool {
        let is_lock = |name: &str| name.starts_with("pthread_") && name.ends_with("lock");
        self.frames.first().is_some_and(|frame| is_lock(&frame.function))
    }

    /// The object that stands for its waits. `symbols` adds inlined frames and lines.
    pub fn place(&self, symbols: &dyn Fn(u64) -> Vec<Frame>) -> ObjectInfo {
        let expand = |frame: &Frame| {
            Some(symbols(frame.address))
                .filter(|frames| !frames.is_empty())
                .unwrap_or_else(|| vec![frame.clone()])
        };
        let frames = self.frames.iter().flat_map(expand).collect_vec();
        let depth = frames.iter().position(|frame| !is_library_internal(frame));
        let (what, caller) = (self.what, depth.map(|at| frames[at].clone()).unwrap_or_default());
        let name = match (caller.file.as_str(), caller.function.as_str()) {
            ("", "") if self.frames.last().is_some_and(is_thread_entry) => {
                format!("{what} in a thread's closure")
            }
            ("", "") => format!("{what} in code without symbols"),
            ("", function) => format!("{what} in {}", function_name(function)),
            (file, _) => format!("{what} at {}", paths::place(file, caller.line)),
        };
        let kind =
            if matches!(what, "join" | "scope") { ObjectKind::Join } else { ObjectKind::Hidden };
        ObjectInfo {
            name,
            kind,
            primitive: what,
            lasts_until_acquired: self.lasts_until_acquired(),
            parks: self.frames.iter().any(|frame| frame.function.contains("parking_lot")),
            file: caller.file,
            line: caller.line,
        }
    }
}

/// The role and the kind of the primitive that these library frames are waiting at.
fn primitive(internal: &[Frame]) -> (WaitRole, &'static str) {
    let describe = |frame: &Frame| {
        // Generic arguments are dropped: they name the content, and not the primitive.
        let path = frame.function.trim_start_matches('<').split('<').next().unwrap_or_default();
        let plain = without_arguments(&frame.function);
        let method = Some(last_segment(&plain)).filter(|last| !last.contains('>'));
        let is_either =
            method == Some("lock") && (path.contains("Stdout") || path.contains("Stderr"));
        let path = if is_either { "stdio" } else { path };
        format!("{path} {}", method.unwrap_or_default()).to_ascii_lowercase()
    };
    let texts: Vec<String> = internal.iter().map(describe).collect_vec();
    let has =
        |words: &[&str]| texts.iter().any(|text| words.iter().all(|word| text.contains(word)));
    let is_at_lock = || LOCK_SLOW_PATHS.into_iter().any(|name| has(&[name]));
    match WAIT_PATTERNS.into_iter().find(|(words, ..)| has(words)) {
        Some((_, WaitRole::Lock, what)) => (WaitRole::Lock, what),
        // A barrier, a condvar or a channel has a lock inside it.
        Some((_, WaitRole::Barrier, _)) if is_at_lock() => (WaitRole::Lock, BARRIER_LOCK),
        _ if is_at_lock() => (WaitRole::Lock, "mutex"),
        Some((_, role, what)) => (role, what),
        None => (WaitRole::Work, "wait"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(function: &str, file: &str) -> Frame {
        Frame {
            function: function.to_owned(),
            file: file.to_owned(),
            line: 7,
            address: function.len() as u64,
            ..Frame::default()
        }
    }

    fn place(functions: &[&str]) -> (String, WaitRole) {
        let (stack, role) =
            HiddenWaitStack::new(functions.iter().map(|function| frame(function, "")).collect());
        (stack.place(&|_| Vec::new()).name, role)
    }

    #[test]
    fn symbols_alone_give_the_kind_and_the_function() {
        let lock = "std::sys::sync::mutex::futex::Mutex::lock_contended";
        for (stack, name, role) in [
            (
                &["syscall", lock, "app::save::{{closure}}", "app::main"][..],
                "mutex in app::save",
                WaitRole::Lock,
            ),
            (
                &[lock, "<std::io::stdio::Stdout>::lock", "app::log"],
                "standard stream in app::log",
                WaitRole::Lock,
            ),
            (
                &["parking_lot::raw_rwlock::RawRwLock::lock_shared_slow", "db::get"],
                "rwlock in db::get",
                WaitRole::Lock,
            ),
            (
                &[
                    "std::sys::sync::condvar::futex::Condvar::wait",
                    "std::sync::barrier::Barrier::wait",
                    "app::step",
                ],
                "barrier in app::step",
                WaitRole::Barrier,
            ),
            (
                &["std::thread::park", "std::sync::mpmc::array::Channel<T>::send", "app::feed"],
                "channel in app::feed",
                WaitRole::Room,
            ),
            (
                &["std::thread::park", "crossbeam_channel::channel::Receiver<T>::recv", "app::eat"],
                "channel in app::eat",
                WaitRole::Work,
            ),
            (
                &["std::thread::park", "std::thread::scoped::scope", "app::main"],
                "scope in app::main",
                WaitRole::Join,
            ),
            (
                &["parking_lot::condvar::Condvar::wait_until_internal", "tokio::park"],
                "condvar in tokio::park",
                WaitRole::Work,
            ),
            (
                &[
                    "syscall",
                    "std::sys::backtrace::__rust_begin_short_backtrace::<app::park_cars::{closure#0}, ()>",
                ],
                "wait in a thread's closure",
                WaitRole::Work,
            ),
            (
                &[
                    "<std::sync::mpmc::Receiver<app::Sender>>::recv::<app::send::{closure#0}>",
                    "app::eat",
                ],
                "channel in app::eat",
                WaitRole::Work,
            ),
            (&["", ""], "wait in code without symbols", WaitRole::Work),
        ] {
            assert_eq!(place(stack), (name.to_owned(), role));
        }
    }

    #[test]
    fn line_tables_give_the_line_and_inlined_frames_are_known_by_their_files() {
        let (lock, base) = (
            "std::sys::sync::mutex::futex::Mutex::lock_contended",
            "std::sys::backtrace::__rust_begin_short_backtrace",
        );
        let (stack, _) =
            HiddenWaitStack::new(vec![frame(lock, ""), frame(base, ""), frame("start_thread", "")]);
        assert_eq!(stack.place(&|_| Vec::new()).name, "mutex in a thread's closure");
        let inlined = [
            frame("lock<app::Barrier>", "/rustc/1/library/std/src/sync/poison/mutex.rs"),
            frame("lock", "/cargo/registry/src/index/lock_api-0.4.1/src/mutex.rs"),
            frame("put", "/cargo/registry/src/index/store-2.0.0/src/lib.rs"),
        ];
        let symbols =
            |address| if address == base.len() as u64 { inlined.to_vec() } else { Vec::new() };
        assert_eq!(stack.place(&symbols).name, "mutex at store-2.0.0/src/lib.rs:7");
    }
}
