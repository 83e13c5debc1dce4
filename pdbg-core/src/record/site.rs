//! What is known of a probe, of an object's origin, or of a place that waited.

/// What the source says of a site.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SiteInfo {
    /// The probe or the objects.
    pub what: SiteKind,
    /// The label that the user gave, or for a probe inside a function, the one that it was given.
    pub label: Option<String>,
    /// The source file.
    pub file: String,
    /// The line in it.
    pub line: u32,
}

/// What a site stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SiteKind {
    /// A probed function, loop or block.
    Probe {
        /// Which of those.
        kind: ProbeKind,
        /// How its code runs.
        execution: ExecutionMode,
        /// The module that holds it.
        module: String,
        /// The compiler's path of an item that is declared inside the function, or a span's name.
        marker: String,
        /// The label on the function.
        function_label: Option<String>,
    },
    /// Synchronisation objects.
    Object {
        /// Of which kind.
        kind: ObjectKind,
        /// Their content's type, where the site is their first use and not their creation.
        content: Option<String>,
        /// For locks, what they guard.
        guards: Option<LockContent>,
    },
    /// Waits that no wrapper saw, with the stack that they were made from, innermost frame first.
    /// It has no inlined frames and no lines, which are slow to find.
    Hidden(Vec<Frame>),
    /// Allocations, with the return addresses on their stack, innermost first.
    Allocation(Vec<u64>),
    /// A call of `watch`.
    Watch {
        /// The type of its data.
        content: String,
    },
}

/// The content of a lock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LockContent {
    /// Its type, as the compiler names it.
    pub name: String,
    /// What its type is like.
    pub layout: ContentLayout,
}

/// The size of a small type that owns nothing elsewhere, in one byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContentLayout(u8);

impl ContentLayout {
    /// That of `T`.
    pub const fn of<T>() -> Self {
        let is_plain = !std::mem::needs_drop::<T>() && size_of::<T>() < u8::MAX as usize;
        Self(if is_plain { size_of::<T>() as u8 } else { u8::MAX })
    }

    /// The size in bytes, unless the type is large or has something to drop.
    pub fn plain_size(self) -> Option<usize> {
        (self.0 != u8::MAX).then_some(self.0.into())
    }
}

/// What a probe is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeKind {
    /// A function or method.
    Function,
    /// A loop, whose iterations are counted.
    Loop,
    /// A block, statement or expression.
    Block,
    /// A span of `tracing`.
    Span,
}

/// How a probe's code runs, as far as its spelling tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExecutionMode {
    /// It runs in a future's polls.
    pub is_async: bool,
    /// Each of its calls is a request.
    pub is_request: bool,
    /// Whether it is one parallel construct.
    pub parallelism: Parallelism,
}

impl ExecutionMode {
    /// That of most code.
    pub const PLAIN: Self =
        Self { is_async: false, is_request: false, parallelism: Parallelism::No };
}

/// Whether all that a probe's code does is to give work to rayon, and wait for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parallelism {
    /// It does more, or something else.
    No,
    /// It does, and that work is in closures that enter the probe.
    Marked,
    /// It does, and some of that work enters no probe.
    Unmarked,
}

/// Why a closure that is written in a probe's code enters that probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClosureKind {
    /// It may be called from anywhere, and is then part of its caller's work.
    Callback,
    /// It was given to a pool or a thread. The probes that are open where it runs did not call it.
    Job,
    /// It was given to tokio's `block_in_place`, and so may block.
    Blocking,
}

/// What a thread can wait at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObjectKind {
    /// A lock with one holder.
    Mutex,
    /// A lock with readers and writers.
    RwLock,
    /// A condition variable.
    Condvar,
    /// A barrier.
    Barrier,
    /// The receiving end of a channel, where threads wait while it is empty.
    ChannelEmpty,
    /// The sending end of a channel, where threads wait while it is full.
    ChannelFull,
    /// The end of a thread, or of a scope's threads.
    Join,
}

/// A function on a stack, as far as the program's symbols and line tables tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The address that it would go on from.
    pub address: u64,
    /// Its name, or nothing.
    pub function: String,
    /// Its source file, or nothing.
    pub file: String,
    /// The line that it was at, or zero.
    pub line: u32,
    /// The file name of its shared library. Nothing in the program itself.
    pub library: String,
    /// For a function without a name, its address in its file, where that is known.
    pub offset: Option<u64>,
}

/// Whether `file` is part of std or of pdbg's recorder and wrappers.
pub fn is_std_or_pdbg(file: &str) -> bool {
    let (mut grandparent, mut parent) = ("", "");
    for part in file.split(['/', '\\']) {
        let is_std = grandparent == "library" && matches!(parent, "core" | "alloc" | "std");
        let is_pdbg = parent.starts_with("pdbg-sync") || parent.starts_with("pdbg-core");
        if part == "src" && (is_std || is_pdbg) {
            return true;
        }
        (grandparent, parent) = (parent, part);
    }
    false
}

#[cfg(test)]
mod tests {
    use super::is_std_or_pdbg;

    #[test]
    fn std_and_pdbg_are_told_from_the_users_code() {
        assert!(is_std_or_pdbg("/rustc/59807616e/library/core/src/ops/function.rs"));
        assert!(is_std_or_pdbg(r"C:\rust\lib\rustlib\src\rust\library\alloc\src\sync.rs"));
        assert!(is_std_or_pdbg("/home/me/.cargo/registry/src/index/pdbg-sync-0.1.0/src/mutex.rs"));
        assert!(!is_std_or_pdbg("src/library/core/books.rs"));
        assert!(!is_std_or_pdbg("pdbg-sync/tests/mutex.rs"));
    }
}
