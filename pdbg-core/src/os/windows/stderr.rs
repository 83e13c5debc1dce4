//! Writes to standard error without std's lock, which a host thread may hold for ever.

use std::fs::File;
use std::io::{Result, Write};
use std::os::windows::io::{AsHandle, BorrowedHandle};

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn GetConsoleMode(console: BorrowedHandle, mode: &mut u32) -> i32;
    fn WriteConsoleW(
        console: BorrowedHandle,
        text: *const u16,
        length: u32,
        written: &mut u32,
        reserved: usize,
    ) -> i32;
}

/// `bytes` must not end inside a character.
pub(crate) fn write(bytes: &[u8]) -> Result<usize> {
    let stderr = std::io::stderr();
    let handle = stderr.as_handle();
    if GetConsoleMode(handle, &mut 0) == 0 {
        return File::from(handle.try_clone_to_owned()?).write(bytes);
    }
    // A console would read bytes in its own code page.
    let text: Vec<_> = String::from_utf8_lossy(bytes).encode_utf16().collect();
    // SAFETY: the text outlives the call, and has at least that length.
    match unsafe { WriteConsoleW(handle, text.as_ptr(), text.len() as u32, &mut 0, 0) } {
        0 => Err(std::io::Error::last_os_error()),
        _ => Ok(bytes.len()),
    }
}
