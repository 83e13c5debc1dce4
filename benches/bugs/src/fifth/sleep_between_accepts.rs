//! A daemon tries a non-blocking `accept`, and sleeps for 50 ms if no client is there, so each
//! client waits for the end of a sleep. The fix waits in `poll`, with the same time limit. The
//! clients are in this process.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::thread;
use std::time::Duration;

use crate::support::{Corpus, compressed_len, sum_over_threads, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "sleep_between_accepts",
    source: Some("rsync#7035"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::InappropriateSync, Kind::SlowStage],
    functions: &["accept_clients", "await_client"],
    advice: &[
        "block",
        "poll(",
        "`poll`",
        "epoll",
        "readiness",
        "readable",
        "wake",
        "notify",
        "instead of sleep",
        "in place of the sleep",
        "shorter sleep",
        "sleep less",
        "remove the sleep",
    ],
    run,
};

const PULLS_PER_CLIENT: usize = 20;
const PULL_BLOCKS: usize = 300;
const RETRY_MILLISECONDS: u16 = 50;

fn await_client(listener: &TcpListener, variant: Variant) {
    match variant {
        Variant::Flawed => thread::sleep(Duration::from_millis(RETRY_MILLISECONDS.into())),
        Variant::Fixed => {
            let mut watched =
                libc::pollfd { fd: listener.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: the pointer is to one `pollfd`, which outlives the call.
            unsafe { libc::poll(&raw mut watched, 1, RETRY_MILLISECONDS.into()) };
        }
    }
}

fn serve(mut client: TcpStream, files: &Corpus) {
    let mut request = [0; size_of::<usize>()];
    client.read_exact(&mut request).unwrap();
    let first = usize::from_le_bytes(request);
    let sent: u64 = (first..first + PULL_BLOCKS).map(|at| compressed_len(files.block(at))).sum();
    client.write_all(&sent.to_le_bytes()).unwrap();
}

fn accept_clients(listener: &TcpListener, mut expected: usize, files: &Corpus, variant: Variant) {
    listener.set_nonblocking(true).unwrap();
    thread::scope(|scope| {
        while expected > 0 {
            match listener.accept() {
                Ok((client, _)) => {
                    scope.spawn(move || serve(client, files));
                    expected -= 1;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    await_client(listener, variant)
                }
                Err(error) => panic!("{error}"),
            }
        }
    });
}

fn pull(address: SocketAddr, module: usize) -> u64 {
    let mut daemon = TcpStream::connect(address).unwrap();
    daemon.write_all(&module.to_le_bytes()).unwrap();
    let mut reply = [0; size_of::<u64>()];
    daemon.read_exact(&mut reply).unwrap();
    u64::from_le_bytes(reply)
}

fn run(variant: Variant) -> u64 {
    let files = Corpus::new();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| accept_clients(&listener, threads() * PULLS_PER_CLIENT, &files, variant));
        sum_over_threads(|me| (0..PULLS_PER_CLIENT).map(|turn| pull(address, me + turn)).sum())
    })
}
