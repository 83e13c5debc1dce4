//! A call under tracy-client with no viewer, so that it queues its events and never has to send them.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::{io, mem};

use comparison::{Job, call_each, work};
use tracy_client::{Client, span};

/// A zone is two events in the queue, each of this size.
const EVENT_BYTES: u64 = 32;

#[inline(never)]
fn call(input: u64) -> u64 {
    // With no call stack, which is the cheapest kind of zone.
    let _zone = span!("call");
    work(input)
}

/// Takes the place of libc's `listen`, since no feature of Tracy's keeps it from opening a port:
/// `only-localhost` just chooses the address. The socket becomes a pipe that stays silent, on which
/// Tracy waits for a viewer as usual. Had the call failed, it would throw its events away.
#[unsafe(no_mangle)]
extern "C" fn listen(socket: c_int, _backlog: c_int) -> c_int {
    let Ok((reader, writer)) = io::pipe() else { return -1 };
    // Left open, or the pipe would be ready with its end of file.
    let _ = writer.into_raw_fd();
    // SAFETY: the caller owns `socket`, and still holds an open descriptor of that number after.
    unsafe { libc::dup2(reader.as_raw_fd(), socket) }.min(0)
}

fn peak_resident_bytes() -> u64 {
    // SAFETY: `rusage` holds only integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: the pointer is to a live local.
    assert_eq!(unsafe { libc::getrusage(libc::RUSAGE_SELF, &mut usage) }, 0);
    usage.ru_maxrss as u64 * if cfg!(target_vendor = "apple") { 1 } else { 1024 }
}

fn main() {
    let job = Job::from_args();
    let _client = Client::start();
    match &*job.subject {
        "call" => job.run(|inputs| call_each(inputs, call)).stop(),
        _ => job.unknown(),
    }
    // Only a viewer can count the events, but they show in the memory that holds them.
    let (held, expected) = (peak_resident_bytes(), job.calls() * 2 * EVENT_BYTES);
    assert!(held >= expected, "Tracy holds {held} bytes, and its events would take {expected}");
}
