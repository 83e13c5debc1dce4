//! Who makes a recording's last report, and whether it is out yet.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::{RUN, collector_thread, contain, is_own_process, is_recording};
use crate::record::CutShort;
use crate::{platform, thread};

const NOT_YET: u8 = 0;
const REQUESTED: u8 = 1;
const BEGUN: u8 = 2;
const OUT: u8 = 3;
/// It only rises. A release pairs with the acquire of whoever waits for the next stage.
static STAGE: AtomicU8 = AtomicU8::new(NOT_YET);

/// Whether this process has a report that is not out yet.
pub(crate) fn is_due() -> bool {
    !is_over() && is_own_process()
}

/// Whether the report is out, or never will be.
pub(crate) fn is_over() -> bool {
    STAGE.load(Acquire) == OUT || !is_recording()
}

pub(super) fn is_requested() -> bool {
    STAGE.load(Acquire) != NOT_YET
}

/// The process is ending. Asks the collector for the report, which is safe in a signal handler.
/// With no collector, the caller makes it.
pub(crate) fn request() {
    STAGE.fetch_max(REQUESTED, AcqRel);
    if collector_thread::exists() {
        collector_thread::wake();
    } else {
        make(None);
    }
}

/// Makes the report, unless another thread has begun to. One that is cut short ends the recording.
pub(crate) fn make(cut_short: Option<CutShort>) {
    if STAGE.fetch_max(BEGUN, AcqRel) >= BEGUN {
        return;
    }
    // Or the report's own allocations would count as calls of a probed allocator.
    thread::ignore();
    contain(|| (RUN.wait().callbacks.finish)(cut_short));
    if cut_short.is_some() {
        super::stop();
    }
    STAGE.store(OUT, Release);
    platform::announce_last_report();
}

/// Writes the files now, since for this reason the last report may not reach them. The caller has
/// ended the collector's thread.
#[cfg(intercepts)]
pub(crate) fn save(why: CutShort) {
    if !is_requested() {
        contain(|| (RUN.wait().callbacks.save)(why));
    }
}
