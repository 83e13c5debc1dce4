//! The reasons why something was not measured, as the report gives them.

use pdbg_core::record::{CutShort, RunFacts, Unavailable};

use super::stalls::StallProfile;

pub fn why_unavailable(why: Unavailable) -> &'static str {
    match why {
        Unavailable::Portable => "this system has only the portable back end",
        Unavailable::Passive => "PDBG=passive",
        Unavailable::ThreadRefused => "the system refused pdbg a thread",
        Unavailable::TimerRefused => "the system refused a timer",
        Unavailable::Architecture => "this is neither x86-64 nor aarch64",
        Unavailable::NoDecoder => "they are told only from x86-64's instructions",
        Unavailable::OldKernel => "the sampler needs Linux 5.10, or 5.16 on aarch64",
        Unavailable::Valgrind => "the program runs under Valgrind",
        Unavailable::SignalInUse => "the program uses SIGURG, which the sampler needs",
        Unavailable::Sandbox => "the program's seccomp filter forbids the sampler's system calls",
        Unavailable::UnseenIoUring => "samples could end this program's waits for io_uring early",
        Unavailable::ThreadState => "the system does not let pdbg read /proc/self/task/*/syscall",
        Unavailable::NoOverrides => "pdbg is in a shared library, or was built with no overrides",
    }
}

pub fn why_cut_short(why: CutShort) -> &'static str {
    match why {
        CutShort::Sandbox => "the program entered a sandbox that forbids what pdbg needs",
        CutShort::FileAccess => "the program gave up its access to files",
        CutShort::NoMemory => "pdbg had used up its share of the limit on memory",
    }
}

pub fn why_no_memory(run: &RunFacts, stalls: &StallProfile) -> Option<&'static str> {
    let unreadable = stalls.samples > 0 && stalls.undecoded == stalls.samples;
    run.samples
        .or(run.stalls)
        .map(why_unavailable)
        .or(unreadable.then_some("the program's code could not be read"))
}
