//! Merges two runs' functions, stacks and time in the kernel.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::mem;

use pdbg_report::{FunctionTime, KernelTime, StackFrame, StackNode, Stacks, Time};

use super::Merge;

impl Merge for FunctionTime {
    fn absorb(&mut self, other: Self) {
        if other.total.total_ns() > self.total.total_ns() {
            self.line = other.line;
        }
        absorb!(self, other: total, own, kernel_ns, samples; name, file, line, origin);
    }
}

impl Merge for KernelTime {
    fn absorb(&mut self, other: Self) {
        absorb!(self, other: running_ns, blocked_ns; name);
    }
}

#[derive(Default)]
struct TreeNode {
    frame: u32,
    caller: usize,
    callees: Vec<usize>,
    own: Option<Time>,
    total_ns: u64,
}

/// The periods were those of one run, and are dropped.
impl Merge for Stacks {
    fn absorb(&mut self, other: Self) {
        let own = (mem::take(&mut self.frames), mem::take(&mut self.nodes));
        absorb!(self, other: samples, complete; period_ns, frames, nodes);
        self.period_ns = 0;
        let (mut tree, mut places, mut ids) =
            (vec![TreeNode::default()], HashMap::new(), HashMap::new());
        for (frames, nodes) in [own, (other.frames, other.nodes)] {
            let id = |frame: StackFrame| {
                *ids.entry((frame.name.clone(), frame.file.clone())).or_insert_with(|| {
                    self.frames.push(frame);
                    self.frames.len() as u32 - 1
                })
            };
            let (frames, mut callers) = (Vec::from_iter(frames.into_iter().map(id)), vec![0]);
            for StackNode { frame, depth, own, periods: _ } in nodes {
                callers.truncate(depth as usize + 1);
                let (frame, caller) = (frames[frame as usize], callers[callers.len() - 1]);
                let place = *places.entry((caller, frame)).or_insert_with(|| {
                    let place = tree.len();
                    tree.push(TreeNode { frame, caller, ..TreeNode::default() });
                    tree[caller].callees.push(place);
                    place
                });
                tree[place].own.absorb(own);
                callers.push(place);
            }
        }
        self.nodes = longest_first(tree);
    }
}

/// The nodes below the root. In `tree` a caller comes before its callees.
fn longest_first(mut tree: Vec<TreeNode>) -> Vec<StackNode> {
    for place in (1..tree.len()).rev() {
        let node = &mut tree[place];
        node.total_ns.absorb(node.own.unwrap_or_default().total_ns());
        let (caller, total_ns) = (node.caller, node.total_ns);
        tree[caller].total_ns.absorb(total_ns);
    }
    let (mut nodes, mut pending) = (Vec::new(), vec![(0, 0_u32)]);
    while let Some((place, level)) = pending.pop() {
        let TreeNode { frame, mut callees, own, .. } = mem::take(&mut tree[place]);
        nodes.extend(level.checked_sub(1).map(|depth| StackNode {
            frame,
            depth,
            own,
            periods: Vec::new(),
        }));
        callees.sort_by_key(|&callee| Reverse(tree[callee].total_ns));
        pending.extend(callees.into_iter().rev().map(|callee| (callee, level + 1)));
    }
    nodes
}
