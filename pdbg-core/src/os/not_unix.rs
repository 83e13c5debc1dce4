//! What `unix` does, for systems that have no signals and no `fork`.

use std::fs::File;
use std::io::{ErrorKind, Result, Write};
use std::path::Path;

pub(crate) struct OwnThread;

impl OwnThread {
    /// The system provides the stack.
    pub(crate) fn spawn(work: fn()) -> Option<Self> {
        std::thread::Builder::new().name("pdbg".to_owned()).spawn(work).ok().map(|_| Self)
    }
}

pub(crate) fn on_fork(_: Option<extern "C" fn()>, _: Option<extern "C" fn()>, _: extern "C" fn()) {}

/// Runs `work`, which nothing here can interrupt.
pub(crate) fn uninterrupted<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Whether the program has rights that whoever started it lacks, which here it never has.
pub fn is_privileged() -> bool {
    false
}

/// Standard error is looked up at each write here, so there is nothing to note.
pub fn note_inherited(_descriptor: i32) {}

/// A file that pdbg writes to, or standard error.
pub struct Outlet(Option<File>);

impl Outlet {
    /// A regular file.
    pub fn file(file: File) -> Self {
        Self(Some(file))
    }

    /// A pipe or device, or the end of a file.
    pub fn in_place(path: &Path) -> Result<Self> {
        File::options().append(true).open(path).map(Self::file)
    }

    /// Standard error, which is number 2. No other descriptor has a number here.
    pub fn inherited(descriptor: i32) -> Result<Self> {
        if descriptor == super::STDERR {
            Ok(Self(None))
        } else {
            Err(ErrorKind::Unsupported.into())
        }
    }
}

impl Write for Outlet {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        match &mut self.0 {
            Some(file) => file.write(bytes),
            #[cfg(windows)]
            None => super::windows::stderr::write(bytes),
            #[cfg(not(windows))]
            None => std::io::stderr().write(bytes),
        }
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}
