//! Tells what threads slept for, outside their waits for a signal.

use pdbg_core::record::{FileKind, KernelWork};

use pdbg_report::CoreUse;

use super::CapacityPeriod;
use super::pieces::{TimePiece, sampled_pieces};
use crate::catalog::mechanisms::Mechanism;
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::costliest;
use crate::profile::Profile;
use crate::profile::stacks::roles::{Activity, ThreadBody};
use crate::thresholds::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SleepKind {
    Timer,
    /// A timer's, between looks for a job, while threads with the same body worked.
    Polling,
    /// For a request, an event or another process.
    Request,
    /// For a file, or for the other end of a pipe or socket.
    Transfer,
    /// For the kernel's lock on the address space, for a page, or for a new process to start.
    InKernel,
    InAllocator,
    /// For another thread, at a lock that pdbg does not see.
    ForThread,
}

pub struct Sleep {
    pub kind: SleepKind,
    pub piece: TimePiece,
}

impl Sleep {
    /// Whether it wrote, and waited for a reader to make room. Then no more threads would help.
    pub fn is_backpressure(&self) -> bool {
        let sampled = self.piece.sampled;
        sampled.transfer.file.is_some_and(|file| file != FileKind::File)
            && sampled.call().is_some_and(|call| call.contains("write") || call.starts_with("send"))
    }

    /// Whether it waited for a regular file.
    pub fn is_at_storage(&self) -> bool {
        self.kind == SleepKind::Transfer && self.piece.sampled.transfer.file == Some(FileKind::File)
    }

    fn reads_a_peer(&self) -> bool {
        let sampled = self.piece.sampled;
        sampled.transfer.file.is_some_and(|file| file != FileKind::File)
            && sampled.call().is_some_and(|call| call.contains("read") || call.starts_with("recv"))
    }
}

/// The calls that change the address space.
pub const MAPPING_CALLS: [&str; 6] = ["mmap", "munmap", "mprotect", "madvise", "brk", "mremap"];
/// The calls that find, make or remove a file.
pub const PATH_CALLS: [&str; 19] = [
    "openat",
    "open",
    "close",
    "statx",
    "newfstatat",
    "fstat",
    "stat",
    "lstat",
    "getdents64",
    "readlink",
    "readlinkat",
    "access",
    "faccessat",
    "mkdir",
    "mkdirat",
    "unlink",
    "unlinkat",
    "rename",
    "renameat2",
];

fn kind_of(piece: &TimePiece) -> SleepKind {
    let is_allocator = piece.role.activity == Activity::Allocation;
    match piece.sampled.call().unwrap_or_default() {
        _ if piece.sampled.kernel == Some(KernelWork::PageFault) => SleepKind::InKernel,
        _ if piece.role.mechanism == Some(Mechanism::ProcessStart) => SleepKind::InKernel,
        _ if piece.sampled.transfer.file.is_some() => SleepKind::Transfer,
        "futex" if is_allocator => SleepKind::InAllocator,
        "futex" if !piece.sampled.is_dozing => SleepKind::ForThread,
        "futex" | "nanosleep" | "clock_nanosleep" => SleepKind::Timer,
        call if MAPPING_CALLS.contains(&call) => SleepKind::InKernel,
        call if PATH_CALLS.contains(&call) || matches!(call, "msync" | "sync") => {
            SleepKind::Transfer
        }
        _ => SleepKind::Request,
    }
}

pub(super) fn sleeps(
    profile: &Profile<'_>,
    running: &[TimePiece],
    periods: &[CapacityPeriod],
) -> Vec<Sleep> {
    // A wait that keeps timing out is a sleep too.
    let sampled = |is_wait: bool| {
        sampled_pieces(profile, periods.len(), &|sampled, in_wait| {
            sampled.is_asleep && in_wait == is_wait && (sampled.is_dozing || !is_wait)
        })
    };
    let (mut pieces, blocked) = (sampled(false), profile.tables.time.blocked_ns as f64);
    // A look misses a sleep that ends during it. Brief sleeps are where their calls were seen to run.
    let may_sleep = |piece: &&TimePiece| {
        piece.sampled.kernel.is_some()
            && kind_of(piece) != SleepKind::Request
            && piece.usage != CoreUse::Coordinating
    };
    let mut brief = running.iter().filter(may_sleep).cloned().collect_vec();
    let [seen, ran] =
        [&pieces, &brief].map(|pieces| pieces.iter().map(|piece| piece.time).sum::<f64>());
    let missed = (blocked - seen).clamp(0.0, ran);
    scale(&mut pieces, ((blocked - missed) / seen).min(MAX_SAMPLE_STRETCH_RATIO));
    if missed > profile.names.least_evidence() {
        scale(&mut brief, missed / ran);
        brief.iter_mut().for_each(|piece| piece.sampled.is_dozing = false);
        pieces.append(&mut brief);
    }
    pieces.append(&mut sampled(true));
    let pieces = costliest(pieces, usize::MAX, |piece| piece.time);
    let mut sleeps =
        pieces.into_iter().map(|piece| Sleep { kind: kind_of(&piece), piece }).collect_vec();
    find_requests(&mut sleeps);
    find_polling(&mut sleeps, running, periods);
    sleeps
}

fn scale(pieces: &mut [TimePiece], factor: f64) {
    for piece in pieces {
        piece
            .place(piece.periods.iter().map(|&(index, time)| (index, factor * time)).collect_vec());
    }
}

/// A read of a pipe or a socket waits for a request if it hardly ever returns, if it is a terminal's,
/// or if other threads sleep about as long, as one does that accepts connections or paces the input.
/// One in a parallel loop holds that loop up, whatever the others do.
fn find_requests(sleeps: &mut [Sleep]) {
    let time_of = |is_wanted: &dyn Fn(&Sleep) -> bool| -> f64 {
        sleeps
            .iter()
            .filter(|sleep| is_wanted(sleep))
            .map(|sleep| sleep.piece.time)
            .fold(0.0, f64::max)
    };
    let others = time_of(&|sleep| matches!(sleep.kind, SleepKind::Timer | SleepKind::Request));
    let is_served = others > SUBSTANTIAL_SHARE * time_of(&Sleep::reads_a_peer);
    for sleep in sleeps.iter_mut().filter(|sleep| sleep.reads_a_peer()) {
        let TimePiece { sampled, weight, role, .. } = sleep.piece;
        if (is_served && role.called_by != Some(Mechanism::ParallelLoop))
            || sampled.transfer.file == Some(FileKind::Device)
            || (sampled.is_dozing && weight.wakes < MIN_STAGE_WAITS)
        {
            sleep.kind = SleepKind::Request;
        }
    }
}

/// Splits off the part of each timer's sleep in which a thread of the same body worked without a break.
fn find_polling(sleeps: &mut Vec<Sleep>, running: &[TimePiece], periods: &[CapacityPeriod]) {
    let mut steady = Map::<(ThreadBody, usize), f64>::default();
    for piece in running.iter().filter(|piece| !piece.sampled.is_dozing && !piece.role.is_polling) {
        for &(index, time) in &piece.periods {
            if let Some(body) = piece.role.body {
                *steady.get_or_default((body, index)) += time;
            }
        }
    }
    let mut polls = Vec::new();
    for Sleep { kind, piece } in &mut *sleeps {
        let looks = *kind == SleepKind::Timer
            && piece.sampled.is_dozing
            && piece.weight.wakes >= MIN_STAGE_WAITS;
        let Some(body) = piece.role.body.filter(|_| looks) else { continue };
        let share = |index: usize| {
            (steady.get(&(body, index)).unwrap_or(&0.0) / periods[index].length.max(1.0)).min(1.0)
        };
        let [polled, rest] = [true, false].map(|is_polled| {
            let part = |index| if is_polled { share(index) } else { 1.0 - share(index) };
            piece.periods.iter().map(|&(index, time)| (index, time * part(index))).collect_vec()
        });
        let mut poll = piece.clone();
        poll.place(polled);
        piece.place(rest);
        polls.push(Sleep { kind: SleepKind::Polling, piece: poll });
    }
    sleeps.append(&mut polls);
}
