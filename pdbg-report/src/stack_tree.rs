//! Reads the report's tree of stacks: its paths, and the time that is the user's functions' to answer
//! for.

use crate::rows::sorted_indexes;
use crate::{FrameKind, Origin, StackFrame, Stacks, Time};

/// Calls `visit` for each node that has time of its own, with the indices of its frames, the
/// outermost first.
#[inline(never)]
pub fn for_each_path(stacks: &Stacks, visit: &mut dyn FnMut(&[usize], Time)) {
    let mut path = Vec::new();
    for node in &stacks.nodes {
        path.truncate(node.depth as usize);
        path.extend(Some(node.frame as usize).filter(|&frame| frame < stacks.frames.len()));
        if let Some(own) = node.own {
            visit(&path, own);
        }
    }
}

/// Times by the index of a frame.
#[derive(Clone, Default)]
pub(crate) struct FrameTimes(Vec<(usize, u64)>);

impl FrameTimes {
    pub(crate) fn add(&mut self, frame: usize, nanos: u64) {
        match self.0.binary_search_by_key(&frame, |entry| entry.0) {
            Ok(index) => self.0[index].1 += nanos,
            Err(index) => self.0.insert(index, (frame, nanos)),
        }
    }

    /// At most `max`, the longest first.
    pub(crate) fn longest(&self, max: usize) -> Vec<(usize, u64)> {
        let mut longest = Vec::new();
        for index in sorted_indexes(self.0.len(), &|index| u64::MAX - self.0[index].1) {
            if longest.len() < max && self.0[index].1 > 0 {
                longest.push(self.0[index]);
            }
        }
        longest
    }
}

/// The time in which a function was the innermost of the user's own: its self time, and that of the
/// libraries that it called. On a stack with none of the user's, a dependency's stands in.
#[derive(Clone)]
pub struct OwnCode<'a> {
    /// The function.
    pub frame: &'a StackFrame,
    /// Its time.
    pub time: Time,
    /// The part of its running time that was in the kernel.
    pub kernel_ns: u64,
    /// The system call or the library that it was in for longest, and the running and blocked time of that.
    pub callee: Option<(&'a StackFrame, u64)>,
}

impl OwnCode<'_> {
    /// Its running and blocked time. Waits have causes of their own.
    pub fn busy_ns(&self) -> u64 {
        self.time.running_ns() + self.time.blocked_ns
    }
}

/// Every such function, the busiest first.
pub fn own_code(stacks: &Stacks) -> Vec<OwnCode<'_>> {
    let (frames, mut sums) =
        (&stacks.frames, vec![<(Time, u64, FrameTimes)>::default(); stacks.frames.len()]);
    for_each_path(stacks, &mut |path, own| {
        let innermost = |is_wanted: fn(&StackFrame) -> bool| {
            path.iter()
                .rposition(|&at| frames[at].kind == FrameKind::Function && is_wanted(&frames[at]))
        };
        // Without line tables, the crates that `main` hands its work to may be the user's too.
        let position = innermost(|it| {
            it.origin == Origin::User && !(it.file.is_empty() && it.name.ends_with("::main"))
        })
        .or_else(|| innermost(|it| it.origin != Origin::System))
        .or_else(|| innermost(|_| true));
        let Some(position) = position else { return };
        let (time, kernel_ns, callees) = &mut sums[path[position]];
        let in_kernel = path.last().copied().filter(|&last| frames[last].kind == FrameKind::Kernel);
        *time += own;
        *kernel_ns += in_kernel.map_or(0, |_| own.running_ns());
        if let Some(callee) = in_kernel.or_else(|| callee(frames, &path[position..])) {
            callees.add(callee, own.running_ns() + own.blocked_ns);
        }
    });
    let mut rows = Vec::new();
    let busy = |index: usize| sums[index].0.running_ns() + sums[index].0.blocked_ns;
    for index in sorted_indexes(sums.len(), &|index| u64::MAX - busy(index)) {
        let (time, kernel_ns, callees) = &sums[index];
        if time.total_ns() > 0 {
            let callee = callees.longest(1).pop().map(|(callee, nanos)| (&frames[callee], nanos));
            rows.push(OwnCode {
                frame: &frames[index],
                time: *time,
                kernel_ns: *kernel_ns,
                callee,
            });
        }
    }
    rows
}

/// What says most of where the first function of `path` spent the time of that path: the next
/// function outside the system's code, else the kernel or a wait, else the library that it ends in.
pub(crate) fn callee(frames: &[StackFrame], path: &[usize]) -> Option<usize> {
    let (first, below) = path.split_first()?;
    let is_named = |at: &usize| {
        frames[*at].kind == FrameKind::Function && frames[*at].origin != Origin::System
    };
    // Inlined parts of std have a file wherever their caller has one.
    let is_apart = |at: &usize| match frames[*at].kind {
        FrameKind::Function => frames[*at].file.is_empty() || frames[*first].file.is_empty(),
        kind => kind != FrameKind::Probe,
    };
    below.iter().copied().find(is_named).or(below.last().copied().filter(is_apart))
}
