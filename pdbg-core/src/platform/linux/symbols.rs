//! Names the code at an address, from the program's symbols and line tables.

use crate::record::Frame;

/// The functions that the instruction before `address` is in, the innermost inlined one first.
/// The first call reads the program's symbols, and so is slow.
pub fn frames_at(address: u64) -> Vec<Frame> {
    let here = std::env::current_dir().unwrap_or_default();
    let mut frames = Vec::new();
    backtrace::resolve(std::ptr::without_provenance_mut(address as usize), |symbol| {
        // As `file!()` would give it, where the program is run from its own package.
        let file = symbol.filename().map(|file| {
            file.strip_prefix(&here).ok().filter(|_| here.parent().is_some()).unwrap_or(file)
        });
        frames.push(Frame {
            function: symbol.name().map(|name| format!("{name:#}")).unwrap_or_default(),
            file: file.map(|file| file.to_string_lossy().into_owned()).unwrap_or_default(),
            line: symbol.lineno().unwrap_or(0),
        });
    });
    frames
}
