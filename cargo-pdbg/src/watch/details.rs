//! What an opened row shows: its causes and its stack.

use std::cmp::Reverse;

use pdbg_report::figures::{count, time};
use pdbg_report::stack_tree::{for_each_path, own_code};
use pdbg_report::text::describe_latency;
use pdbg_report::{
    FrameKind, Function, LatencyTerm, Origin, Report, Request, StackFrame, Time, WaitClass, paths,
};

use super::tables::Tab;

const MAX_STACKS: usize = 3;
const MAX_CALLS: usize = 30;

#[derive(Default)]
struct Lines(Vec<String>);

fn located(name: &str, file: &str, line: u32) -> String {
    if file.is_empty() { name.to_owned() } else { format!("{name} ({})", paths::place(file, line)) }
}

fn parts(of: &Time) -> String {
    let [running, sync, blocked, preempted] =
        [of.running_ns(), of.sync_ns, of.blocked_ns, of.preempted_ns].map(time);
    format!("Running {running}, sync {sync}, blocked {blocked}, preempted {preempted}.")
}

impl Lines {
    fn add(&mut self, line: impl Into<String>) {
        self.0.push(line.into());
    }

    /// Adds a heading, unless there is nothing to go under it.
    fn section(&mut self, heading: &str, lines: impl Iterator<Item = String>) {
        let lines: Vec<String> = lines.map(|line| format!("  {line}")).collect();
        if !lines.is_empty() {
            self.0.extend([String::new(), format!("{heading}:")].into_iter().chain(lines));
        }
    }

    fn times(&mut self, heading: &str, times: impl Iterator<Item = (u64, String)>) {
        self.section(heading, times.map(|(nanos, what)| format!("{:>8}  {what}", time(nanos))));
    }

    fn frames(&mut self, heading: &str, frames: &[Function]) {
        self.section(heading, frames.iter().map(|it| located(&it.name, &it.file, it.line)));
    }

    /// The stacks with the most time among those that have a frame which `is_wanted`. std's own frames are
    /// left out, but for the innermost.
    fn stacks(&mut self, report: &Report, is_wanted: &dyn Fn(&StackFrame) -> bool) {
        let (frames, mut stacks) = (&report.stacks.frames, Vec::new());
        for_each_path(&report.stacks, &mut |path, own| {
            if path.iter().any(|&at| is_wanted(&frames[at])) {
                stacks.push((own.total_ns(), path.to_vec()));
                stacks.sort_by_key(|stack| Reverse(stack.0));
                stacks.truncate(MAX_STACKS);
            }
        });
        for (nanos, path) in stacks {
            let is_shown =
                |at: &&usize| frames[**at].origin != Origin::System || path.last() == Some(at);
            let shown = path.iter().filter(is_shown).map(|&at| &frames[at]);
            let heading = format!("Stack, with {}", time(nanos));
            self.section(&heading, shown.map(|it| located(&it.name, &it.file, it.line)));
        }
    }

    fn request(&mut self, request: &Request) {
        let term = |term: &LatencyTerm| (term.ns, describe_latency(term));
        self.times("The slowest 1% had more of", request.tail.iter().map(term));
        self.times("A typical one took", request.typical.iter().map(term));
        for slow in request.slowest.iter().take(1) {
            let label = slow.label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default();
            let steps =
                slow.steps.iter().map(|it| (it.ns, format!("{} {}", it.how.phrase(), it.probe)));
            self.times(&format!("The slowest{label} took {}", time(slow.ns)), steps);
        }
    }

    fn wait(&mut self, report: &Report, class: &WaitClass) {
        let causes = class.causes.iter().map(|cause| match &cause.function {
            Some(it) => {
                (cause.ns, format!("{}, in {}", cause.probe, located(&it.name, &it.file, it.line)))
            }
            None => (cause.ns, cause.probe.clone()),
        });
        self.times("Causes", causes);
        self.times(
            "Passed on through",
            class.chain.iter().map(|link| (link.ns, link.object.clone())),
        );
        self.frames("Ended by", &class.waker);
        self.stacks(report, &|it| it.kind == FrameKind::Wait && it.name.contains(&class.object));
    }
}

/// The lines for the row at `index` of a tab's table.
pub fn of(report: &Report, tab: Tab, index: usize) -> Vec<String> {
    let mut lines = Lines::default();
    match tab {
        Tab::Functions => {
            let code = own_code(&report.stacks).swap_remove(index);
            lines.add(located(&code.frame.name, &code.frame.file, code.frame.line));
            lines.add(parts(&code.time));
            lines.times("Mostly in", code.callee.into_iter().map(|it| (it.1, it.0.name.clone())));
            lines.stacks(report, &|frame| std::ptr::eq(frame, code.frame));
        }
        Tab::Findings => {
            let finding = &report.findings[index];
            lines.add(&finding.message);
            lines.add(format!("Try: {}", finding.remedy));
            lines.frames("Stack", &finding.stack);
        }
        Tab::Requests => lines.request(&report.requests[index]),
        Tab::Waits => lines.wait(report, &report.waits[index]),
        Tab::Threads => {
            let thread = &report.threads[index];
            lines.add(parts(&thread.time));
            let calls = thread.call_tree.iter().take(MAX_CALLS);
            let calls =
                calls.map(|it| (it.total.total_ns(), "  ".repeat(it.depth as usize) + &it.probe));
            lines.times("Calls", calls);
            let waits = report.waiting.iter().filter(|row| row.waiter == thread.name);
            lines.section("Still waiting", waits.map(ToString::to_string));
        }
        Tab::Tasks => {
            let row = &report.task_waits[index];
            lines.add(located(&row.waiter, &row.file, row.line));
            lines.times(
                "Causes",
                row.causes.iter().map(|it| (it.ns.max(0) as u64, it.probe.clone())),
            );
        }
        Tab::Waiting => {
            lines.add(report.waiting[index].to_string());
            lines.frames("Stack", &report.waiting[index].stack);
        }
        Tab::Probes => {
            let probe = &report.probes[index];
            lines.add(located(&probe.name, &probe.file, probe.line));
            lines.add(format!("{} calls. {}", count(probe.calls), parts(&probe.own)));
            lines.stacks(report, &|frame| frame.probe.as_ref() == Some(&probe.name));
        }
        Tab::Output => {}
    }
    lines.0
}
