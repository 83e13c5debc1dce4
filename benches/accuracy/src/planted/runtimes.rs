//! Programs on rayon and tokio whose loss must be brought back to a line of their own.

use std::time::Duration;

use pdbg::probe;
use pdbg::report::FindingKind;
use pdbg::sync::mpsc;
use rayon::prelude::*;

use super::Culprit::Probe;
use super::Waits::{InPool, Nobody};
use super::{Kind, Planted, Variant};
use crate::work::{compute, on_tokio, sleep, start_rayon};

const UNEVEN: Kind = Kind(FindingKind::LoadImbalance);
const SERIAL: Kind = Kind(FindingKind::SerialSection);
const BLOCKING: Kind = Kind(FindingKind::InappropriateSync);

pub const PROGRAMS: &[Planted] = &[
    UNEVEN.row("rayon-one-loop", one_loop, Probe("one_loop/bands"), InPool),
    UNEVEN.row("rayon-join", uneven_join, Probe("uneven_join/halves"), InPool),
    SERIAL.row("rayon-serial-inside-install", inside_install, Probe("reduce"), InPool),
    BLOCKING.row("tokio-sleep", sleeping_tasks, Probe("fetch"), Nobody),
    BLOCKING.row("tokio-recv", receiving_tasks, Probe("ask"), Nobody),
];

/// The worker that is done first is never woken again.
#[probe]
fn one_loop(variant: Variant) {
    start_rayon();
    let bands = [false, true].map(|is_dense| 100_000 + variant.part(400_000, is_dense));
    #[probe("bands")]
    bands.par_iter().for_each(|&micros| _ = compute(micros));
}

/// The short half is now the one that its worker runs first, and now the one that is stolen.
#[probe]
fn uneven_join(variant: Variant) {
    start_rayon();
    for round in 0..50 {
        let half = |side| compute(3_000 + variant.part(8_000, round % 2 == side));
        #[probe("halves")]
        rayon::join(|| half(0), || half(1));
    }
}

/// The thread that works between the loops is itself one of the pool's.
#[probe]
fn inside_install(variant: Variant) {
    const CHUNKS: u64 = 60;

    #[probe]
    fn reduce() {
        compute(130);
    }

    #[probe]
    fn in_parallel(chunk: impl Fn() + Sync) {
        (0..CHUNKS).into_par_iter().for_each(|_| chunk());
    }

    rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap().install(|| {
        for _ in 0..40 {
            in_parallel(|| _ = compute(150));
            match variant {
                Variant::Flawed => (0..CHUNKS).for_each(|_| reduce()),
                Variant::Fixed => in_parallel(reduce),
            }
        }
    });
}

const FETCH_MICROS: u64 = 40_000;

fn sleeping_tasks(variant: Variant) {
    #[probe]
    async fn fetch(variant: Variant) {
        match variant {
            Variant::Flawed => sleep(FETCH_MICROS),
            Variant::Fixed => tokio::time::sleep(Duration::from_micros(FETCH_MICROS)).await,
        }
    }

    #[probe]
    async fn request(variant: Variant) {
        for _ in 0..4 {
            fetch(variant).await;
            compute(100);
        }
    }

    on_tokio(6, |_| request(variant));
}

/// Each task has a thread answer it over a channel.
fn receiving_tasks(variant: Variant) {
    #[probe]
    async fn ask(variant: Variant) {
        let (reply, replies) = mpsc::channel();
        let (async_reply, async_replies) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || {
            sleep(FETCH_MICROS);
            let _ = (reply.send(()), async_reply.send(()));
        });
        match variant {
            Variant::Flawed => replies.recv().unwrap(),
            Variant::Fixed => async_replies.await.unwrap(),
        }
    }

    on_tokio(24, |_| ask(variant));
}
