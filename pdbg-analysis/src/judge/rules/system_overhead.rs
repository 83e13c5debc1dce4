//! System overhead: much of the running time is the kernel's, or threads wait for each other inside it.

use pdbg_core::record::KernelWork;

use super::*;
use crate::collections::map::Set;
use crate::profile::capacity::sleeps::{MAPPING_CALLS, PATH_CALLS};

/// The calls that are named in a message.
const MAX_NAMED_CALLS: usize = 3;

/// The kernel's work that one edit would save.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum KernelJob {
    /// Mapping memory, touching its pages for the first time, and giving it back.
    Mapping,
    SmallWrites,
    SmallReads,
    /// Reads and writes whose time goes on the bytes.
    Copying,
    Paths,
    /// Asking which sockets are ready, and making or accepting connections.
    Events,
    Processes,
    /// The same by `fork`, which copies the map of all the program's memory each time.
    Forks,
    Randomness,
    /// Calls on a descriptor that does not block, and that was not ready.
    Retries,
    /// Whatever it takes to answer a query, such as for the number of cores.
    Query,
    Other,
}

fn job_of(piece: &TimePiece) -> KernelJob {
    let is_small = piece.sampled.transfer.is_small;
    match piece.sampled.call().unwrap_or_default() {
        _ if piece.role.query.is_some() => KernelJob::Query,
        _ if piece.role.mechanism == Some(Mechanism::ProcessStart) => KernelJob::Processes,
        _ if piece.sampled.transfer.would_block => KernelJob::Retries,
        _ if piece.sampled.kernel == Some(KernelWork::PageFault) => KernelJob::Mapping,
        call if MAPPING_CALLS.contains(&call) => KernelJob::Mapping,
        call if PATH_CALLS.contains(&call) => KernelJob::Paths,
        "write" | "pwrite64" | "writev" | "sendto" if is_small => KernelJob::SmallWrites,
        "read" | "pread64" | "readv" | "recvfrom" if is_small => KernelJob::SmallReads,
        "lseek" => KernelJob::SmallReads,
        call if ["read", "write", "send", "recv", "copy", "splice"]
            .iter()
            .any(|it| call.contains(it)) =>
        {
            KernelJob::Copying
        }
        "clone" | "clone3" | "fork" | "vfork" | "execve" | "wait4" | "waitid" | "pipe2" => {
            KernelJob::Processes
        }
        call if ["poll", "select", "accept", "connect", "socket", "io_uring"]
            .iter()
            .any(|it| call.contains(it)) =>
        {
            KernelJob::Events
        }
        "getrandom" => KernelJob::Randomness,
        _ => KernelJob::Other,
    }
}

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    let mut jobs = Map::<KernelJob, Vec<&TimePiece>>::default();
    for piece in pieces_where(profile, &|piece| piece.usage == CoreUse::Kernel) {
        jobs.get_or_default(job_of(piece)).push(piece);
    }
    jobs.into_vec()
        .into_iter()
        .filter_map(|(job, pieces)| candidate(profile, job, pieces))
        .collect_vec()
}

fn candidate<'a>(
    profile: &'a Profile<'a>,
    job: KernelJob,
    mut pieces: Vec<&'a TimePiece>,
) -> Option<Candidate<'a>> {
    let account = &profile.capacity;
    let is_its_sleep =
        |sleep: &&Sleep| sleep.kind == SleepKind::InKernel && job_of(&sleep.piece) == job;
    let mut asleep =
        account.sleeps.iter().filter(is_its_sleep).map(|sleep| &sleep.piece).collect_vec();
    let (ran, slept) = (time_of(&pieces), time_of(&asleep));
    // A read that has to fetch from storage costs the same, however little it asks for.
    let callers: Set<_> = pieces.iter().map(|piece| piece.role.own).collect();
    let fetching = account
        .sleeps
        .iter()
        .filter(|it| it.is_at_storage() && callers.contains(&it.piece.role.own));
    let fetches =
        time_of(&fetching.map(|sleep| &sleep.piece).collect_vec()) > SUBSTANTIAL_SHARE * ran;
    let is_its = |piece: &TimePiece| {
        (piece.usage == CoreUse::Kernel || job == KernelJob::Query) && job_of(piece) == job
    };
    let job = if job == KernelJob::SmallReads && fetches { KernelJob::Copying } else { job };
    // Opening, copying and serving may be the program's very job, and then only a part can be saved.
    let is_avoidable = !matches!(job, KernelJob::Copying | KernelJob::Paths | KernelJob::Events);
    let is_large = account.is_excessive(CoreUse::Kernel)
        && ran >= SUBSTANTIAL_SHARE * account.total(CoreUse::Kernel);
    let is_needless = job != KernelJob::Mapping
        && (job == KernelJob::Retries
            || !matches!(pieces[0].sampled.call(), Some("sendto" | "recvfrom")))
        && is_avoidable
        && account.is_pressed()
        && ran >= MIN_NEEDLESS_CALLS_SHARE * account.busy();
    if !(is_large || is_needless || slept >= min_gain_over_noise(profile))
        || ran + slept < profile.names.least_evidence()
    {
        return None;
    }
    let share = if is_avoidable { 1.0 } else { RECOVERABLE_SHARE };
    let gain = overhead_gain(
        profile,
        &|piece| if is_its(piece) { share * piece.time } else { 0.0 },
        slept,
    );
    let gain = if is_avoidable { gain } else { gain.understated() };
    let calls = named_calls(profile, &pieces);
    let mechanism = pieces.first().and_then(|piece| piece.role.mechanism);
    let through_allocator =
        pieces.iter().filter(|piece| piece.role.mechanism == Some(Mechanism::Allocator));
    let is_allocators = time_of(&through_allocator.copied().collect_vec()) > NEGLIGIBLE_SHARE * ran;
    let query = pieces[0].role.query;
    let is_fork = |id| profile.names.stacks.callee(id, &|it| it.name.ends_with("fork")).is_some();
    let job = if pieces[0].stack.is_some_and(is_fork) { KernelJob::Forks } else { job };
    pieces.append(&mut asleep);
    let site = ChargedCode::of_all(profile, &pieces);
    let loss = site.loss(profile, FindingKind::SystemOverhead, &calls.first()?.0, gain);
    let loss = Loss { mechanism, confidence: measured_if(is_avoidable), ..loss };
    Some(Candidate::new(loss, move |words| {
        let named =
            calls.iter().map(|(name, time)| format!("{name} {}", duration(*time))).collect_vec();
        let mut message = format!(
            "The kernel ran for {}, most of it for {}: {}.",
            words.running_share(ran),
            words.culprit(site.code.as_ref(), site.probe),
            named.join(", "),
        );
        if slept >= NEGLIGIBLE_SHARE * ran {
            let why =
                if job == KernelJob::Mapping { ", as they share one address space" } else { "" };
            message += &format!(" Threads also slept there for {}{why}.", duration(slept));
        }
        message += match job {
            KernelJob::SmallReads | KernelJob::SmallWrites => {
                " Each call moved no more than a kilobyte."
            }
            KernelJob::Retries => " Each call returned at once, since it would have had to wait.",
            KernelJob::Mapping if is_allocators => {
                " The allocator keeps asking for memory and giving it back."
            }
            _ => "",
        };
        Description {
            message,
            remedy: query.map_or_else(|| advice(job, mechanism), |query| words.avoid(query)),
        }
    }))
}

/// The costliest calls among some pieces, with their time.
fn named_calls(profile: &Profile<'_>, pieces: &[&TimePiece]) -> Vec<(String, f64)> {
    let mut calls = Map::<String, f64>::default();
    for piece in pieces {
        if let Some(name) = piece.stack.and_then(|id| profile.names.stacks.kernel_work(id)) {
            *calls.get_or_default(name) += piece.time;
        }
    }
    costliest(calls.into_vec(), MAX_NAMED_CALLS, |call| call.1)
}

fn advice(job: KernelJob, mechanism: Option<Mechanism>) -> Remedy {
    const UNCHANGED: &str = "nothing else changes those files meanwhile";
    match job {
        KernelJob::Mapping => Remedy::new(
            "allocate or map that memory once and reuse it, with a buffer or a pool for each thread, since \
             each new page costs a fault",
            "it is cleared wherever the code relies on fresh contents",
        ),
        KernelJob::SmallWrites if mechanism == Some(Mechanism::Printing) => Remedy::new(
            "buffer the output: write to a BufWriter around the locked stream, since each printed line is a \
             system call",
            "lines may come out later, and the buffer is flushed at the end",
        ),
        KernelJob::SmallWrites => Remedy::new(
            "buffer those writes with a BufWriter, or batch them, and flush less often",
            "no reader needs each one at once, and the buffer is flushed at the end",
        ),
        KernelJob::SmallReads => Remedy::new(
            "buffer those reads with a BufReader, or read the whole file once and keep it",
            "nothing else reads from that descriptor, or changes the file meanwhile",
        ),
        KernelJob::Copying => Remedy::new(
            "move fewer bytes through the kernel: read each only once and cache it, or skip what is not needed",
            UNCHANGED,
        ),
        KernelJob::Paths => Remedy::new(
            "make fewer calls for each file: keep files open, cache their metadata, take the type from the \
             directory's entry, and skip files by name",
            UNCHANGED,
        ),
        KernelJob::Events => Remedy::new(
            "do more for each wake and each connection: keep connections open and reuse them, batch the \
             messages, and block in place of polling",
            "the other end allows that, and a message may wait for the rest of its batch",
        ),
        KernelJob::Processes => Remedy::new(
            "start one process for a batch of items, or keep one running and reuse it",
            "it handles each item as a new process would",
        ),
        KernelJob::Forks => Remedy::new(
            "avoid the fork, which copies the map of all this program's memory: with no `pre_exec`, `uid` or \
             `gid` on the Command, std uses `posix_spawn`. Or start one process for a batch of items",
            "the child does not need that hook, and handles each item as a new process would",
        ),
        KernelJob::Retries => Remedy::new(
            "block until the descriptor is ready, by making it a blocking one or with `poll`, in place of trying again at once",
            "the thread has nothing else to do meanwhile, and a request to stop will wake it",
        ),
        KernelJob::Randomness => Remedy::new(
            "seed one generator for each thread once, and reuse that in place of asking the system",
            "that generator is strong enough for what the numbers are used for",
        ),
        KernelJob::Query | KernelJob::Other => Remedy::new(
            "make that call once and cache its result, or once for a batch of items",
            "its result does not change meanwhile, and nothing needs its effect at once",
        ),
    }
}
