//! Writes to standard error without std's lock on it, which a host thread may hold.

use std::io::{Error, ErrorKind};

use super::signals;

/// How long to wait, in milliseconds, for room in a descriptor that does not block.
const PATIENCE: i32 = 1_000;

/// Writes to standard error, and gives up quietly if it cannot.
pub fn write_stderr(parts: &[&[u8]]) {
    // A descriptor that closes on `exec` was not inherited or put there by `dup2`. The host has
    // closed its standard error, and this is some file that it has opened since.
    // SAFETY: asking for a descriptor's flags changes nothing.
    if unsafe { libc::fcntl(libc::STDERR_FILENO, libc::F_GETFD) } != 0 {
        return;
    }
    let pipe = signals::only(libc::SIGPIPE);
    let mask = signals::change_mask(libc::SIG_BLOCK, Some(&pipe));
    if let Err(error) = parts.iter().try_for_each(|part| write_all(part))
        && error.kind() == ErrorKind::BrokenPipe
    {
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // Takes back the signal that the write has raised.
        // SAFETY: the pointers outlive the call.
        unsafe { libc::sigtimedwait(&raw const pipe, std::ptr::null_mut(), &raw const at_once) };
    }
    signals::change_mask(libc::SIG_SETMASK, Some(&mask));
}

fn write_all(mut bytes: &[u8]) -> Result<(), Error> {
    while !bytes.is_empty() {
        // SAFETY: the pointer is valid for the length given.
        let written = unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len()) };
        match usize::try_from(written).map_err(|_| Error::last_os_error()) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock && has_room() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn has_room() -> bool {
    let mut stderr = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointer is to one struct.
    unsafe { libc::poll(&raw mut stderr, 1, PATIENCE) == 1 }
}

/// Whether standard error is a terminal.
pub fn stderr_is_terminal() -> bool {
    std::io::IsTerminal::is_terminal(&std::io::stderr())
}
