//! The CPU time of the process's children.

use std::ffi::CString;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use super::text::leading_number;
use super::{cpu, process};
use crate::Nanos;
use crate::os::permit;
use crate::record::ChildProcesses;

/// The ids of the latest children of `fork`, and zeroes.
static FORKED: [AtomicU32; 256] = [const { AtomicU32::new(0) }; 256];
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// `fork` has returned this in the parent. Safe in a signal handler.
pub(crate) fn note_fork(child: u32) {
    FORKED[FORKS.fetch_add(1, Relaxed) % FORKED.len()].store(child, Relaxed);
}

pub(crate) fn child_processes() -> Option<ChildProcesses> {
    let _permit = permit()?;
    let mut children = ChildProcesses::default();
    // A child that is waited for meanwhile is missed in this order, and not counted twice.
    // SAFETY: the struct is plain data, which the call fills in or leaves zeroed.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage);
        usage
    };
    for time in [usage.ru_utime, usage.ru_stime] {
        children.cpu += Nanos::micros(time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64);
    }
    for slot in &FORKED {
        let id = slot.load(Relaxed);
        match Some(id).filter(|&id| id != 0).and_then(cpu_of_child) {
            Some(cpu) => {
                (children.cpu, children.running) = (children.cpu + cpu, children.running + 1)
            }
            None => _ = slot.compare_exchange(id, 0, Relaxed, Relaxed),
        }
    }
    Some(children)
}

/// With that of the children that it has waited for. `None` if the id is no longer that of a child.
fn cpu_of_child(id: u32) -> Option<Nanos> {
    let mut buffer = [0; 512];
    let status = cpu::read_file(&CString::new(format!("/proc/{id}/stat")).ok()?, &mut buffer)?;
    // After the name come the state and the parent, and from the twelfth on, four times in ticks.
    let fields = status.rsplit_once(") ")?.1.split(' ').map(|field| leading_number(field, 10));
    let ticks: u64 = fields.clone().skip(11).take(4).flatten().sum();
    let per_second = process::auxiliary_value(libc::AT_CLKTCK).max(1) as u64;
    (fields.clone().nth(1)? == Some(std::process::id().into()))
        .then(|| Nanos::millis(1_000).times(ticks).per(per_second))
}
