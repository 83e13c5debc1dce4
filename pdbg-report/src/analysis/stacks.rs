//! Reads a stack: where the user's code is on it, and what that code was waiting for.

use pdbg_core::record::Frame;

use super::catalog::{ObjectInfo, Role};
use crate::ObjectKind;

/// The slow paths of locks, as std and parking_lot name them.
const LOCKING: [&str; 7] = [
    "_contended",
    "lock_slow",
    "lock_exclusive_slow",
    "lock_shared_slow",
    "lock_upgradable_slow",
    "wait_for_readers",
    "upgrade_slow",
];

/// What a frame's function and file must hold to be a wait of each kind. The first that fits counts.
const SIGNS: [(&[&str], Role, &str); 14] = [
    (&["pthread_join"], Role::Join, "join"),
    (&["barrier"], Role::Barrier, "barrier"),
    (&["mpmc", "send"], Role::Room, "channel"),
    (&["channel", "send"], Role::Room, "channel"),
    (&["mpmc"], Role::Work, "channel"),
    (&["channel"], Role::Work, "channel"),
    (&["condvar"], Role::Work, "condvar"),
    (&["stdout"], Role::Lock, "stdout"),
    (&["stderr"], Role::Lock, "stderr"),
    (&["rwlock"], Role::Lock, "rwlock"),
    (&["mutex"], Role::Lock, "mutex"),
    (&["sync", "once"], Role::Lock, "once"),
    (&["thread", "scoped"], Role::Join, "scope"),
    (&["park"], Role::Work, "park"),
];

/// The row and the role of the waits that are made from a stack.
pub(super) fn waiting_place(frames: &[Frame]) -> (ObjectInfo, Role) {
    let (plumbing, callers) =
        frames.split_at(frames.iter().take_while(|frame| frame.is_plumbing()).count());
    let describe = |frame: &Frame| {
        // A generic argument says what is waited for, and not how.
        let function = frame.function.trim_start_matches('<').split('<').next().unwrap_or_default();
        let method = frame
            .function
            .rsplit("::")
            .next()
            .filter(|last| !last.contains('>'))
            .unwrap_or_default();
        let file: Vec<_> = frame.file.rsplit(['/', '\\']).take(3).collect();
        format!("{function} {method} {}", file.join(" ")).to_ascii_lowercase()
    };
    let texts: Vec<String> = plumbing.iter().map(describe).collect();
    let sign_of = |&&(words, ..): &&(&[&str], Role, &str)| {
        texts.iter().any(|text| words.iter().all(|word| text.contains(word)))
    };
    let (mut role, mut what) =
        SIGNS.iter().find(sign_of).map_or((Role::Work, "wait"), |&(_, role, what)| (role, what));
    // A condvar or channel has a lock inside it.
    if role != Role::Lock && texts.iter().any(|text| LOCKING.iter().any(|name| text.contains(name)))
    {
        (role, what) = (Role::Lock, "mutex");
    }

    let caller = callers.first().cloned().unwrap_or_default();
    let name = match (caller.file.as_str(), caller.function.as_str()) {
        _ if plumbing.last().is_some_and(Frame::is_base) => format!("{what} in a thread's closure"),
        ("", "") => format!("{what} in code without symbols"),
        ("", function) => format!("{what} in {}", function_name(function)),
        (file, _) => format!("{what} at {file}:{}", caller.line),
    };
    let kind = if role == Role::Join { ObjectKind::Join } else { ObjectKind::Hidden };
    (ObjectInfo { name, kind, file: caller.file, line: caller.line }, role)
}

/// A symbol's name, as that of the function that a closure is written in.
pub(super) fn function_name(symbol: &str) -> &str {
    symbol.find("::{").map_or(symbol, |closure| &symbol[..closure])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(functions: &[&str]) -> (String, Role) {
        let frame = |text: &&str| {
            let (function, file) = text.split_once(" @ ").unwrap_or((text, ""));
            Frame { function: function.to_owned(), file: file.to_owned(), line: 7 }
        };
        let (info, role) = waiting_place(&functions.iter().map(frame).collect::<Vec<_>>());
        (info.name, role)
    }

    #[test]
    fn symbols_alone_give_the_kind_and_the_function() {
        let lock = "std::sys::sync::mutex::futex::Mutex::lock_contended";
        for (stack, name, role) in [
            (
                &["syscall", lock, "app::save::{{closure}}", "app::main"][..],
                "mutex in app::save",
                Role::Lock,
            ),
            (
                &[lock, "<std::io::stdio::Stdout>::lock", "app::log"],
                "stdout in app::log",
                Role::Lock,
            ),
            (
                &["parking_lot::raw_rwlock::RawRwLock::lock_shared_slow", "db::get"],
                "rwlock in db::get",
                Role::Lock,
            ),
            (
                &[
                    "std::sys::sync::condvar::futex::Condvar::wait",
                    "std::sync::barrier::Barrier::wait",
                    "app::step",
                ],
                "barrier in app::step",
                Role::Barrier,
            ),
            (
                &["std::thread::park", "std::sync::mpmc::array::Channel<T>::send", "app::feed"],
                "channel in app::feed",
                Role::Room,
            ),
            (
                &["std::thread::park", "crossbeam_channel::channel::Receiver<T>::recv", "app::eat"],
                "channel in app::eat",
                Role::Work,
            ),
            (
                &["std::thread::park", "std::thread::scoped::scope", "app::main"],
                "scope in app::main",
                Role::Join,
            ),
            (
                &["parking_lot::condvar::Condvar::wait_until_internal", "tokio::park"],
                "condvar in tokio::park",
                Role::Work,
            ),
            (&["", ""], "wait in code without symbols", Role::Work),
        ] {
            assert_eq!(place(stack), (name.to_owned(), role));
        }
    }

    #[test]
    fn line_tables_give_the_line_and_inlined_frames_are_known_by_their_files() {
        let stack = [
            "lock_contended @ /rustc/1/library/std/src/sys/sync/mutex/futex.rs",
            "lock<app::Barrier> @ /rustc/1/library/std/src/sync/poison/mutex.rs",
            "save @ src/store.rs",
        ];
        assert_eq!(place(&stack), ("mutex at src/store.rs:7".to_owned(), Role::Lock));
    }
}
