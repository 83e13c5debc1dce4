//! A router's accepted sockets are left non-blocking, so their read timeout is ignored, and each
//! session's thread retries without a pause while routes are computed. The fix makes them blocking.
//! The peers are in this process.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use rayon::prelude::*;

use crate::support::{Corpus, compressed_len, digest, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "nonblocking_receivers",
    source: Some("maghemite#658"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::InappropriateSync, Kind::SystemOverhead, Kind::Oversubscription],
    functions: &["receive_messages", "open_connection"],
    advice: &[
        "block",
        "set_nonblocking",
        "poll(",
        "`poll`",
        "epoll",
        "readiness",
        "readable",
        "sleep",
        "back off",
        "backoff",
        "park",
        "wait",
    ],
    run,
};

const PEERS_PER_CORE: usize = 2;
const ROUNDS: usize = 10;
const ROUND_PREFIXES: usize = 1200;
const READ_TIMEOUT: Duration = Duration::from_millis(100);
const KEEPALIVE: [u8; 19] = [0xFF; 19];

/// Returns the router's end and the peer's.
fn open_connection(variant: Variant) -> (UnixStream, UnixStream) {
    let (accepted, peer) = UnixStream::pair().unwrap();
    // On some systems, an accepted socket inherits this from its listener.
    accepted.set_nonblocking(variant == Variant::Flawed).unwrap();
    accepted.set_read_timeout(Some(READ_TIMEOUT)).unwrap();
    (accepted, peer)
}

fn receive_messages(mut socket: UnixStream) -> u64 {
    let (mut received, mut buffer) = (Vec::new(), [0; 256]);
    loop {
        match socket.read(&mut buffer) {
            Ok(0) => return digest(&received),
            Ok(len) => received.extend_from_slice(&buffer[..len]),
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) => panic!("{error}"),
        }
    }
}

fn best_paths(round: usize, table: &Corpus) -> u64 {
    (0..ROUND_PREFIXES).into_par_iter().map(|at| compressed_len(table.block(round + at))).sum()
}

fn run(variant: Variant) -> u64 {
    let table = Corpus::new();
    let start = |_| {
        let (accepted, peer) = open_connection(variant);
        (thread::spawn(move || receive_messages(accepted)), peer)
    };
    let (receivers, mut peers): (Vec<_>, Vec<_>) =
        (0..threads() * PEERS_PER_CORE).map(start).unzip();
    let mut checksum = 0;
    for round in 0..ROUNDS {
        checksum += best_paths(round, &table);
        peers.iter_mut().for_each(|peer| peer.write_all(&KEEPALIVE).unwrap());
    }
    drop(peers);
    checksum + receivers.into_iter().map(|receiver| receiver.join().unwrap()).sum::<u64>()
}
