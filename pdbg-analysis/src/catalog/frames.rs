//! Tells the user's frames on a stack from those of std and of libraries of primitives.

use pdbg_core::record::{Frame, is_std_or_pdbg};
use pdbg_report::paths;

/// Whether a frame is in std, pdbg or a crate of primitives. Such a frame says how a thread waited,
/// and not why.
pub fn is_library_internal(frame: &Frame) -> bool {
    const OF_RUST: [&str; 5] = ["std::", "core::", "alloc::", "pdbg_core::", "pdbg_sync::"];
    const PRIMITIVES: [&str; 3] = ["parking_lot", "lock_api", "crossbeam"];
    let path = frame.function.trim_start_matches(['<', '&']);
    // Line tables give an inlined function no path, so that is known by its file.
    matches!(path, "syscall" | "__rust_try")
        || (path.starts_with("pthread_") && path != "pthread_create")
        || is_std_or_pdbg(&frame.file)
        || OF_RUST.into_iter().chain(PRIMITIVES).any(|name| path.starts_with(name))
        || paths::dependency(&frame.file)
            .is_some_and(|its| PRIMITIVES.into_iter().any(|name| its.starts_with(name)))
}

/// Whether a frame is one with which std calls `main` or a thread's closure. The compiler may have
/// inlined the user's code into it, and there is none beyond it.
pub fn is_thread_entry(frame: &Frame) -> bool {
    ["__rust_begin_short_backtrace", "thread_start", "lang_start"]
        .iter()
        .any(|name| frame.function.contains(name))
}

/// Whether the compiler may have inlined the user's code into a frame of std's.
pub fn may_hold_users_code(frame: &Frame) -> bool {
    is_thread_entry(frame)
        || ["ops::function", "iter::", "thread::"].iter().any(|name| frame.function.contains(name))
}

/// The name of the function that a symbol is in, without the segments of closures.
pub fn function_name(symbol: &str) -> &str {
    symbol.find("::{").map_or(symbol, |closure| &symbol[..closure])
}

/// The frames of the user's code and of dependencies, the innermost first.
pub fn user_frames(frames: &[Frame]) -> impl Iterator<Item = &Frame> {
    let is_of_rust = |frame: &Frame| {
        frame.function.starts_with("hashbrown::")
            || ["/rustc/", "/rust/deps/"].iter().any(|start| frame.file.starts_with(start))
    };
    let is_unknown = |frame: &Frame| frame.function.is_empty() && frame.file.is_empty();
    let enters_allocator =
        |frame: &Frame| frame.function.contains("__rust_") && frame.function.contains("alloc");
    let outside = frames.iter().position(enters_allocator).map_or(0, |inside| inside + 1);
    frames[outside..].iter().filter(move |frame| {
        !is_unknown(frame) && !is_library_internal(frame) && !is_of_rust(frame)
    })
}

/// The user's line among some frames, and the function that it is written in.
pub fn innermost_user_frame(frames: &[Frame]) -> Option<Frame> {
    // Line tables give a closure no name.
    let named = user_frames(frames).find(|frame| !frame.function.starts_with('{'));
    let function = named.map(|frame| short_name(&frame.function)).unwrap_or_default();
    user_frames(frames).next().map(|frame| Frame { function, ..frame.clone() })
}

/// A function's name without its generic arguments.
pub fn short_name(symbol: &str) -> String {
    let name = function_name(symbol);
    let plain = name.split_once('<').map(|(plain, _)| plain.trim_end_matches(':'));
    plain.filter(|plain| !plain.is_empty() && !name.contains(">::")).unwrap_or(name).to_owned()
}
