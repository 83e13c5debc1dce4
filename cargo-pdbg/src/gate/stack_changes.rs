//! The stacks of two sides' runs as one tree, for a differential flame graph.

use std::collections::HashMap;

use pdbg_report::stack_tree::for_each_path;
use pdbg_report::{FrameKind, Origin, Report, Time, WaitClass};

use super::sample::RepeatedProfile;

/// A frame is left in its caller if it has less than this share of both sides' time, which is under a
/// pixel of any screen.
const MIN_FRAME_SHARE: f64 = 1.0 / 4_000.0;

/// A frame, reached through one chain of callers. Each is followed by those below it.
#[derive(Clone, Debug, PartialEq)]
pub struct StackChange {
    /// The function, probe, system call or wait.
    pub name: String,
    /// How many callers it has. The one frame with none stands for the program.
    pub depth: u32,
    /// Its mean time in base's runs and in new's, with all that it called. Idle waits and joins are
    /// left out.
    pub ns: [f64; 2],
}

#[derive(Default)]
struct TreeNode {
    name: String,
    callees: Vec<usize>,
    ns: [f64; 2],
}

/// The sums of the pairs of runs so far.
#[derive(Default)]
pub(super) struct PairedStacks {
    pairs: usize,
    tree: Vec<TreeNode>,
    places: HashMap<(usize, String), usize>,
}

impl PairedStacks {
    /// Adds a run of each side. If either has no stacks, both are seen by their probes.
    pub(super) fn push(&mut self, sides: [&RepeatedProfile; 2]) {
        let has_stacks = sides.iter().all(|side| !side.report.stacks.nodes.is_empty());
        self.pairs += 1;
        self.tree.resize_with(self.tree.len().max(1), TreeNode::default);
        for (side, RepeatedProfile { report, repeats, .. }) in sides.into_iter().enumerate() {
            let losses = lost_shares(report);
            let mut add = |path: &[&str], own: Time| {
                let share = path.last().and_then(|name| losses.get(*name)).unwrap_or(&1.0);
                let resting = own.sync_ns as f64 * (1.0 - share);
                self.add(path, side, (own.total_ns() as f64 - resting) / repeats);
            };
            if has_stacks { sampled_paths(report, &mut add) } else { probe_paths(report, &mut add) }
        }
    }

    fn add(&mut self, path: &[&str], side: usize, nanos: f64) {
        let mut at = 0;
        self.tree[at].ns[side] += nanos;
        for &name in path {
            at = *self.places.entry((at, name.to_owned())).or_insert_with(|| {
                let place = self.tree.len();
                self.tree[at].callees.push(place);
                self.tree.push(TreeNode { name: name.to_owned(), ..TreeNode::default() });
                place
            });
            self.tree[at].ns[side] += nanos;
        }
    }

    pub(super) fn changes(&self) -> Vec<StackChange> {
        let size = |place: usize| self.tree[place].ns.iter().sum::<f64>();
        let (mut rows, mut pending) =
            (Vec::new(), Vec::from_iter(self.tree.first().map(|_| (0, 0))));
        while let Some((place, depth)) = pending.pop() {
            let TreeNode { name, callees, ns } = &self.tree[place];
            let ns = ns.map(|sum| (sum / self.pairs as f64).round());
            rows.push(StackChange { name: name.clone(), depth, ns });
            let shown = callees.iter().rev().filter(|&&it| size(it) > MIN_FRAME_SHARE * size(0));
            pending.extend(shown.map(|&callee| (callee, depth + 1)));
        }
        rows
    }
}

/// The name of the frame of a wait at `object`.
fn wait_frame(object: &str) -> String {
    format!("[wait at {object}]")
}

/// By the name of a wait's frame, the share of that waiting which was neither idle nor a join.
fn lost_shares(report: &Report) -> HashMap<String, f64> {
    let mut sums = HashMap::<String, [f64; 2]>::new();
    for WaitClass { object, wait_ns, idle, joining, .. } in &report.waits {
        let [lost, all] = sums.entry(wait_frame(object)).or_default();
        *lost += if *idle || *joining { 0.0 } else { *wait_ns as f64 };
        *all += *wait_ns as f64;
    }
    sums.into_iter().map(|(name, [lost, all])| (name, lost / all.max(1.0))).collect()
}

/// The system's functions are left out unless they are innermost, as in a report's own flame graph.
fn sampled_paths(report: &Report, add: &mut dyn FnMut(&[&str], Time)) {
    for_each_path(&report.stacks, &mut |path, own| {
        let frames = path.iter().map(|&index| &report.stacks.frames[index]).enumerate();
        let shown = frames.filter(|(at, frame)| {
            frame.kind != FrameKind::Function
                || frame.origin != Origin::System
                || at + 1 == path.len()
        });
        add(&Vec::from_iter(shown.map(|(_, frame)| &*frame.name)), own);
    });
}

fn probe_paths(report: &Report, add: &mut dyn FnMut(&[&str], Time)) {
    let mut path = Vec::new();
    for call in &report.call_tree {
        path.truncate((call.depth as usize).saturating_sub(1));
        path.extend((call.depth > 0).then_some(&*call.probe));
        add(&path, Time { sync_ns: 0, ..call.own });
        for used in &call.objects {
            let wait = wait_frame(&used.object);
            add(
                &[&path[..], &[&*wait]].concat(),
                Time { sync_ns: used.wait_ns, ..Time::default() },
            );
        }
    }
}
