//! Call stacks, and what a thread did at the end of one.

use crate::Nanos;

/// A chain of calls. Stacks are numbered in the order they are defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackId(pub u32);

impl StackId {
    /// What the first frame of a thread is called from. It needs no definition.
    pub const THREAD_START: Self = Self(0);
    /// Stands for callers that are not known. It needs no definition.
    pub const UNKNOWN: Self = Self(1);
    /// The first stack that is defined.
    pub const FIRST: Self = Self(2);
}

/// A stack, as its innermost frame and the stack that called that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackInfo {
    /// The rest of the stack.
    pub caller: StackId,
    /// An address just past the start of the frame's instruction, as a return address is. Its top
    /// 16 bits tell apart the libraries that were loaded at one place in turn.
    pub address: u64,
}

/// What the kernel was doing for a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KernelWork {
    /// A system call, with its name if that is known.
    SystemCall(Option<&'static str>),
    /// A page fault.
    PageFault,
}

/// A thread that the collector found asleep in the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OffCpuSample<N> {
    /// The node of its wait, or outside the waits that are measured, its innermost probe.
    pub node: N,
    /// The wall time that the sample stands for.
    pub weight: Nanos,
    /// Its stack.
    pub stack: StackId,
    /// What it slept in.
    pub kernel: KernelWork,
    /// What it was reading or writing, if it was.
    pub file: Option<OpenFile>,
    /// Its CPU time since it was last looked at. If that is zero, it has not woken since.
    pub ran: Nanos,
}

/// What a system call reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenFile {
    /// Its descriptor.
    pub descriptor: u32,
    /// What lies behind that.
    pub kind: FileKind,
}

/// What lies behind a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileKind {
    /// A file or a folder, or a disk.
    File,
    /// A pipe.
    Pipe,
    /// A socket.
    Socket,
    /// A terminal, or a source of events.
    Device,
}
