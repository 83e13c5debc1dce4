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

/// Gives the calling thread a core of its own. Two threads that take turns run several times faster
/// when the scheduler happens to put them on one, which would swamp what is being measured.
fn pin(index: u64) {
    // SAFETY: the sets are plain data of the size given.
    unsafe {
        let (mut allowed, mut own) = std::mem::zeroed::<(libc::cpu_set_t, libc::cpu_set_t)>();
        libc::sched_getaffinity(0, size_of_val(&allowed), &raw mut allowed);
        let mut cores =
            (0..libc::CPU_SETSIZE as usize).filter(|&core| libc::CPU_ISSET(core, &allowed));
        libc::CPU_SET(cores.nth(index as usize).expect("two cores"), &mut own);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&own), &raw const own), 0);
    }
}

fn hammered_mutex() {
    let total = Mutex::new(0);
    on_threads(2, |thread| {
        pin(thread);
        for _ in 0..1_000_000 {
            let mut total = total.lock().unwrap();
            *total ^= steps(10);
        }
    });
}

fn condvar_ping_pong() {
    let (turn, changed) = (Mutex::new(0), Condvar::new());
    on_threads(2, |thread| {
        pin(thread);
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
            pin(0);
            for ball in 0..5_000 {
                ping.send(ball).unwrap();
                pongs.recv().unwrap();
            }
        },
        move || {
            pin(1);
            pings.iter().for_each(|ball| pong.send(ball).unwrap());
        },
    );
}
