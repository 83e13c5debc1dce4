//! The file that takes a program's output while the view has the terminal.
//!
//! It is no pipe, so the program never waits for the view, and outlives it unharmed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

/// How much of the end the view shows.
const TAIL_BYTES: u64 = 64 << 10;

/// The last lines of the spool at `path`.
pub fn tail(path: &Path) -> io::Result<Vec<String>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.lines().skip((start > 0).into()).map(String::from).collect())
}
