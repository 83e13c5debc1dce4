//! The on/off switch. A wrapper is written once, against meters that are empty when pdbg is off.

cfg_select! {
    feature = "enabled" => {
        pub(crate) use pdbg_core::{BarrierMeter, Hold, LockMeter, ObjectKind, SignalMeter, Use};
    }
    _ => {
        mod off;
        pub(crate) use off::{BarrierMeter, Hold, LockMeter, ObjectKind, SignalMeter, Use};
    }
}

/// Takes a lock with `block`, and returns its guard. When pdbg is on, it is `attempt`ed first, and
/// only a failure counts as a wait.
#[inline(always)]
pub(crate) fn acquire<G>(
    meter: &LockMeter,
    used: Use,
    attempt: impl FnOnce() -> Option<G>,
    block: impl FnOnce() -> G,
) -> (Hold<'_>, G) {
    let guard = if cfg!(feature = "enabled") {
        attempt().unwrap_or_else(|| meter.wait(used, block))
    } else {
        block()
    };
    (meter.acquired(used), guard)
}
