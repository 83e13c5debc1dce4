//! I/O-bound: a file, pipe or socket sets the pace, so no change to threads or locks will help.

use pdbg_core::record::FileKind;

use super::*;
use crate::judge::evidence::overhead::least_wall;

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    candidate(profile).into_iter().collect_vec()
}

fn candidate<'a>(profile: &'a Profile<'a>) -> Option<Candidate<'a>> {
    let account = &profile.capacity;
    // What a task blocks on keeps other tasks waiting, and that is a fault of the threads.
    let sets_pace = |sleep: &&Sleep| {
        sleep.kind == SleepKind::Transfer
            && (sleep.is_backpressure() || !sleep.piece.role.is_in_poll)
    };
    let mut transfers = account.sleeps.iter().filter(sets_pace).collect_vec();
    // A thread that does next to nothing but wait holds no work up, as that of a server for another does.
    let works = |sleep: &&Sleep| account.is_a_workers(&sleep.piece);
    if transfers.iter().any(works) {
        transfers.retain(works);
    }
    let (longest, pieces) =
        (*transfers.first()?, transfers.iter().map(|sleep| &sleep.piece).collect_vec());
    let (slept, path) = (time_of(&pieces), profile.critical_path.sum());
    // Behind a lock or a stage, more overlap may help, unless a reader is what is behind.
    let held_up =
        if longest.is_backpressure() { account.sum(&|period| period.idle.held_up) } else { 0.0 };
    let idle = (account.sum(&|period| period.idle.transferring) + held_up) / account.width;
    let wall = idle
        .max(least_wall(profile) - account.sum(&|it| it.threads.paused))
        .min(slept)
        .min(path.blocked + path.idle);
    let (remedy, can_gain) = advice(longest);
    // With fewer calls, each thread saves its own sleeps, whatever the others do meanwhile.
    let wall = if can_gain { wall.max((slept / account.width).min(path.blocked)) } else { wall };
    if wall < SUBSTANTIAL_SHARE * profile.wall() || slept < profile.names.least_evidence() {
        return None;
    }
    let call = profile.names.stacks.kernel_work(longest.piece.stack?)?;
    let gain = Gain::of_wall(wall);
    let gain = if can_gain {
        // Fewer calls also save the kernel's time in each.
        let is_the_call = |piece: &TimePiece| {
            piece.usage == CoreUse::Kernel && piece.role.own == longest.piece.role.own
        };
        let running = time_of(&pieces_where(profile, &is_the_call));
        let wall = (1.0 - HIDDEN_WORK_SHARE) * (wall + running / account.width);
        Gain { running, ..Gain::of_wall(wall) }.estimated()
    } else {
        gain.in_no_shorter_run()
    };
    let (site, what) = (ChargedCode::of_all(profile, &pieces), file_name(longest));
    let loss = site.loss(profile, FindingKind::IoBound, &what, gain);
    Some(Candidate::new(loss, move |words| {
        let message = format!(
            "For {} of the run, the program waited for {what}, mostly in `{call}` for {}. No change to its {} would shorten that.",
            figures::share(wall as u64, profile.tables.wall_ns),
            words.culprit(site.code.as_ref(), site.probe),
            // Storage may serve several threads at once.
            if longest.is_at_storage() { "locks" } else { "threads or locks" },
        );
        Description { message, remedy: remedy.clone() }
    }))
}

/// `stdout, which is a pipe`, or `a socket`.
fn file_name(sleep: &Sleep) -> String {
    let transfer = sleep.piece.sampled.transfer;
    let kind = match transfer.file {
        Some(FileKind::Pipe) => "a pipe",
        Some(FileKind::Socket) => "a socket",
        Some(FileKind::Device) => "a terminal or device",
        Some(FileKind::File) | None => "a file",
    };
    let stream = transfer.stream.map(|stream| ["stdin", "stdout", "stderr"][usize::from(stream)]);
    stream.map_or(kind.to_owned(), |stream| format!("{stream}, which is {kind}"))
}

/// The remedy, and whether it lies with this program and so has a gain.
fn advice(sleep: &Sleep) -> (Remedy, bool) {
    let sampled = sleep.piece.sampled;
    let (edit, condition, can_gain) = match sampled.transfer.file {
        _ if sampled.call().is_some_and(|call| call.contains("sync")) => (
            "sync once for a batch of writes, and not for each",
            "a crash may lose the whole of the last batch",
            true,
        ),
        _ if sleep.is_backpressure() => (
            "speed up the reader at the other end, or write less",
            "that reader does not need what is left out",
            false,
        ),
        Some(FileKind::Socket) => (
            "batch or pipeline the requests, or make several at once, and set `TCP_NODELAY` if they are small",
            "no request needs the answer to the one before, and the other end can keep up",
            true,
        ),
        Some(FileKind::Pipe) => (
            "speed up the writer at the other end, or have it send less",
            "this program does not need what is left out",
            false,
        ),
        _ => (
            "read or write less, or in larger and sequential blocks, or several files at once if the storage allows",
            "nothing needs what is left out",
            false,
        ),
    };
    (Remedy::new(edit, condition), can_gain)
}
