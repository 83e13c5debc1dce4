//! What `unix` does, with std alone, for systems that have no signals and no `fork`.

use std::fs::File;
use std::io::{ErrorKind, Result, Write};
use std::path::Path;

pub(crate) fn spawn_own_thread(work: fn()) -> bool {
    std::thread::Builder::new().name("pdbg".to_owned()).spawn(work).is_ok()
}

pub(crate) fn on_own_stack(work: extern "C" fn()) {
    work();
}

pub(super) fn on_fork(_: extern "C" fn()) {}

/// Runs `work`, which nothing here can interrupt.
pub fn uninterrupted<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Somewhere to write.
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
            None => std::io::stderr().write(bytes),
        }
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}
