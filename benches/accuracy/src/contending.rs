//! Programs that do little but wait at std's own types, where the hooks on hidden waits cost most.

use std::sync::{Condvar, Mutex, mpsc};

use crate::Program;
use crate::work::{on_threads, side_by_side, steps};

/// Every such program. They are short, since their noise calls for many runs.
pub const PROGRAMS: &[Program] = &[
    Program { name: "hooks-mutex", run: hammered_mutex },
    Program { name: "hooks-condvar", run: condvar_ping_pong },
    Program { name: "hooks-channel", run: channel_ping_pong },
];

fn hammered_mutex() {
    let total = Mutex::new(0);
    on_threads(2, |_| {
        for _ in 0..1_000_000 {
            let mut total = total.lock().unwrap();
            *total ^= steps(10);
        }
    });
}

fn condvar_ping_pong() {
    let (turn, changed) = (Mutex::new(0), Condvar::new());
    on_threads(2, |thread| {
        for _ in 0..5_000 {
            *changed.wait_while(turn.lock().unwrap(), |turn| *turn != thread).unwrap() = 1 - thread;
            changed.notify_one();
        }
    });
}

/// With no capacity, a channel blocks at once. Any other spins first, and would seldom reach a hook.
fn channel_ping_pong() {
    let ((ping, pings), (pong, pongs)) = (mpsc::sync_channel(0), mpsc::sync_channel(0));
    side_by_side(
        move || {
            for ball in 0..5_000 {
                ping.send(ball).unwrap();
                pongs.recv().unwrap();
            }
        },
        move || pings.iter().for_each(|ball| pong.send(ball).unwrap()),
    );
}
