//! The report's tables of the sampled stacks: their tree, their functions, and the kernel's time.

use pdbg_core::Nanos;
use pdbg_report::{
    FrameKind, FunctionTime, KernelTime, PeriodTime, StackFrame, StackNode, Stacks, Time,
};

use super::stack_frames::{FrameId, FrameTable};
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::{Order, costliest};
use crate::model::account::TimeAccount;
use crate::profile::Profile;
use crate::profile::stacks::shares::{StackShare, stack_shares};
use crate::thresholds::*;

#[derive(Default)]
pub struct StackTables {
    pub functions: Vec<FunctionTime>,
    pub kernel: Vec<KernelTime>,
    pub stacks: Stacks,
}

#[derive(Default)]
struct TreeNode {
    frame: FrameId,
    parent: usize,
    children: Vec<usize>,
    total: f64,
    /// The indices of the shares that end here.
    shares: Vec<usize>,
}

/// The time of one frame, wherever it is.
#[derive(Clone, Default)]
struct FrameSums {
    total: Time,
    own: Time,
    kernel_ns: u64,
    samples: u64,
    /// The last share that was counted, so that recursion counts once.
    last: Option<usize>,
    /// Its costliest line, and that line's time.
    line: (u32, f64),
}

pub fn stack_tables(profile: &Profile<'_>) -> StackTables {
    let stacks = &profile.names.stacks;
    let (samples, complete) = stacks.counts();
    if samples == 0 {
        return StackTables::default();
    }
    let (shares, has_memory) = (stack_shares(profile), profile.tables.time.memory_ns.is_some());
    for id in shares.iter().filter_map(|share| share.stack) {
        stacks.resolve(stacks.sampled(id).stack);
    }
    let mut table = FrameTable::new(&profile.names);
    let (mut tree, mut children) = (vec![TreeNode::default()], Map::default());
    let (mut sums, mut lines) = (Vec::<FrameSums>::new(), Map::<(FrameId, u32), f64>::default());
    for (index, share) in shares.iter().enumerate() {
        let (path, time) = (table.path(share), share.time.to_time(has_memory));
        sums.resize(table.frames.len(), FrameSums::default());
        let kind = |frame: FrameId| table.frames[frame.0 as usize].kind;
        let is_in_kernel = path.last().is_some_and(|last| kind(last.0) == FrameKind::Kernel);
        let mut at = 0;
        for &(frame, line) in &path {
            at = *children.get_or_insert_with((at, frame), || {
                let next = tree.len();
                tree[at].children.push(next);
                tree.push(TreeNode { frame, parent: at, ..TreeNode::default() });
                next
            });
            tree[at].total += share.time.all();
            let (sum, on_line) = (&mut sums[frame.0 as usize], lines.get_or_default((frame, line)));
            *on_line += share.time.all();
            sum.line = if line != 0 && *on_line > sum.line.1 { (line, *on_line) } else { sum.line };
            if sum.last.replace(index) != Some(index) {
                sum.total += time;
                sum.kernel_ns += if is_in_kernel { time.running_ns() } else { 0 };
                sum.samples += if share.time.running > 0.0 { share.time.samples } else { 0 };
            }
        }
        tree[at].shares.push(index);
        if let Some((innermost, _)) = path.iter().rfind(|it| kind(it.0) == FrameKind::Function) {
            sums[innermost.0 as usize].own += time;
        }
    }
    let mut frames = table.frames;
    frames.iter_mut().zip(&sums).for_each(|(frame, sum)| frame.line = sum.line.0);
    let (functions, kernel) = (function_rows(&frames, &sums), kernel_rows(&frames, &sums));
    let mut nodes = tree_rows(tree, &shares, has_memory);
    let mut used = Map::default();
    for node in &mut nodes {
        let next = used.len() as u32;
        node.frame = *used.get_or_insert(node.frame, next);
    }
    let frames = used.keys().map(|&frame| frames[frame as usize].clone()).collect_vec();
    let period_ns = stacks.samples.period_length().0;
    StackTables {
        functions,
        kernel,
        stacks: Stacks { samples, complete, period_ns, frames, nodes },
    }
}

fn function_rows(frames: &[StackFrame], sums: &[FrameSums]) -> Vec<FunctionTime> {
    let mut rows = Vec::new();
    for (frame, sum) in frames.iter().zip(sums) {
        if frame.kind == FrameKind::Function && sum.total.total_ns() > 0 {
            let StackFrame { name, file, line, origin, .. } = frame.clone();
            let FrameSums { total, own, kernel_ns, samples, .. } = *sum;
            let own = Time { memory_ns: own.memory_ns.or(total.memory_ns.and(Some(0))), ..own };
            rows.push(FunctionTime { name, file, line, origin, total, own, kernel_ns, samples });
        }
    }
    let mut rows = costliest(rows, MAX_LISTED_FUNCTIONS, |row| row.total.total_ns() as f64);
    rows.order_by_key(|row| std::cmp::Reverse(row.own.total_ns()));
    rows
}

fn kernel_rows(frames: &[StackFrame], sums: &[FrameSums]) -> Vec<KernelTime> {
    let mut rows = Vec::new();
    for (frame, FrameSums { total, .. }) in frames.iter().zip(sums) {
        let (running_ns, blocked_ns) = (total.running_ns(), total.blocked_ns);
        if frame.kind == FrameKind::Kernel && running_ns + blocked_ns > 0 {
            let name = frame.name.trim_matches(['[', ']']).to_owned();
            rows.push(KernelTime { name, running_ns, blocked_ns });
        }
    }
    rows.order_by_key(|row| std::cmp::Reverse((row.running_ns, row.blocked_ns)));
    rows
}

/// The nodes with the most time, each followed by those below it. The others' time is their callers'.
fn tree_rows(mut tree: Vec<TreeNode>, shares: &[StackShare], has_memory: bool) -> Vec<StackNode> {
    let totals = tree.iter().map(|node| node.total).collect_vec();
    let least = costliest(totals, usize::MAX, |total| *total).get(MAX_STACK_NODES).copied();
    let is_kept =
        |node: &TreeNode| node.parent == 0 || least.is_none_or(|least| node.total > least);
    // A caller comes before those that it calls.
    for index in (1..tree.len()).rev() {
        if !is_kept(&tree[index]) {
            let (mut own, parent) = (std::mem::take(&mut tree[index].shares), tree[index].parent);
            tree[parent].shares.append(&mut own);
        }
    }
    let (mut rows, mut to_visit) = (Vec::new(), vec![(0, 0)]);
    while let Some((index, depth)) = to_visit.pop() {
        let node = &tree[index];
        if index > 0 {
            let own = node.shares.iter().map(|&index| &shares[index]).collect_vec();
            let mut time = TimeAccount::default();
            own.iter().for_each(|share| time += &share.time);
            let (time, frame) = ((!own.is_empty()).then(|| time.to_time(has_memory)), node.frame.0);
            rows.push(StackNode { frame, depth: depth - 1, own: time, periods: period_rows(&own) });
        }
        let children = node.children.iter().copied().filter(|&child| is_kept(&tree[child]));
        let children = costliest(children.collect_vec(), usize::MAX, |&child| tree[child].total);
        to_visit.extend(children.into_iter().rev().map(|child| (child, depth + 1)));
    }
    rows
}

fn period_rows(shares: &[&StackShare]) -> Vec<PeriodTime> {
    let mut rows = Vec::<PeriodTime>::new();
    for StackShare { time, periods, .. } in shares {
        for &(period, part) in periods {
            let index = rows.partition_point(|row| row.period < period);
            if rows.get(index).is_none_or(|row| row.period != period) {
                rows.insert(index, PeriodTime { period, running_ns: 0, off_cpu_ns: 0 });
            }
            rows[index].running_ns += Nanos::from_f64(part * time.running).0;
            rows[index].off_cpu_ns += Nanos::from_f64(part * (time.all() - time.running)).0;
        }
    }
    rows
}
