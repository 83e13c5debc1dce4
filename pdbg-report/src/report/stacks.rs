//! What the sampled call stacks show, on the CPU and off it.

use super::Time;

report_types! {
    /// A function that was on sampled stacks, inlined or not. It need not have a probe.
    pub struct FunctionTime {
        /// Its name, demangled and with no hash.
        pub name: String,
        /// Its source file. Empty without line tables.
        pub file: String,
        /// The line in it that had the most time, or zero.
        pub line: u32,
        /// Whose code it is.
        pub origin: Origin,
        /// Its time with that of all that it called. Recursion is counted once.
        pub total: Time,
        /// Its time as the innermost function, with the kernel's work for it.
        pub own as "self": Time,
        /// The part of `total`'s running time that was in the kernel.
        pub kernel_ns: u64,
        /// How many samples `total`'s running time rests on.
        pub samples: u64,
    }

    /// Whose code a frame is.
    #[derive(Hash, PartialOrd, Ord)]
    pub enum Origin {
        /// The user's own.
        User as "user",
        /// A dependency's.
        Dependency as "dependency",
        /// That of std, a runtime such as rayon, the system's libraries or pdbg.
        System as "system",
    }

    /// A system call, or page faults.
    pub struct KernelTime {
        /// Such as `read`, or `page faults`.
        pub name: String,
        /// The running time in it.
        pub running_ns: u64,
        /// The time that threads slept in it, outside the waits that count as sync.
        pub blocked_ns: u64,
    }

    /// The call stacks of all threads, as one tree whose times add up to the report's `time`.
    #[derive(Default)]
    pub struct Stacks {
        /// How many stacks were sampled. Zero if there are none.
        pub samples: u64,
        /// How many of those reach the start of their thread.
        pub complete: u64,
        /// The length of each of the nodes' periods. The first begins with the run. A merged report
        /// has none.
        pub period_ns: u64,
        /// What the nodes stand for.
        pub frames: Vec<StackFrame>,
        /// Each node is followed by those below it, the longest first.
        pub nodes: Vec<StackNode>,
    }

    /// A function, or something else that takes a place in a stack.
    pub struct StackFrame {
        /// Its name. All but those of functions and probes are in brackets.
        pub name: String,
        /// What it is.
        pub kind: FrameKind,
        /// Its source file, or nothing.
        pub file: String,
        /// The line in it that had the most time, or zero.
        pub line: u32,
        /// Whose code it is.
        pub origin: Origin,
        /// The name of its probe, if it has or is one.
        pub probe: Option<String>,
    }

    /// What takes a place in a stack.
    #[derive(Hash, PartialOrd, Ord)]
    pub enum FrameKind {
        /// A function.
        Function as "function",
        /// A probe that is not a function on the stack, such as a loop.
        Probe as "probe",
        /// A system call or page faults, on the CPU or off it.
        Kernel as "kernel",
        /// A wait at an object.
        Wait as "wait",
        /// Frames that are not known.
        Unknown as "unknown",
    }

    /// A frame, reached through one chain of callers.
    pub struct StackNode {
        /// Its index in `frames`.
        pub frame: u32,
        /// How many callers it has. There may be several nodes with none.
        pub depth: u32,
        /// The time in which it was the innermost, if there is any.
        pub own as "self": Option<Time>,
        /// That time by period, in rising order, as far as samples place it.
        pub periods: Vec<PeriodTime>,
    }

    /// A node's own time in one period.
    #[derive(Copy, Eq)]
    pub struct PeriodTime {
        /// The period's number, from zero.
        pub period: u32,
        /// Its compute and memory.
        pub running_ns: u64,
        /// Its sync, blocked and preempted time.
        pub off_cpu_ns: u64,
    }
}
