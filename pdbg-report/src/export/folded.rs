//! Folded stacks, for flame graphs: a line for each stack, with its nanoseconds.

use std::io::{self, Write};

use crate::escape::escape;
use crate::stack_tree::for_each_path;
use crate::{FrameKind, Report, Time};

/// Writes the sampled stacks of all threads, or if there are none, their call tree of probes. Compute
/// is a frame's own width, and each other part of its time is a frame in brackets above it. The
/// numbers add up to the report's `time`, but for the rounding of each.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    if report.stacks.nodes.is_empty() {
        return write_probes(report, out);
    }
    let (frames, mut names, mut result) = (&report.stacks.frames, Vec::new(), Ok(()));
    for it in frames {
        names.push(frame(it.probe.as_ref().unwrap_or(&it.name)));
    }
    for_each_path(&report.stacks, &mut |path, mut own| {
        let mut text = frame(&report.program);
        path.iter().for_each(|&at| append!(text, ";{}", names[at]));
        // The frame of a wait says so itself.
        if path.last().is_some_and(|&at| frames[at].kind == FrameKind::Wait) {
            own.compute_ns += std::mem::take(&mut own.sync_ns);
        }
        if result.is_ok() {
            result = write_parts(&text, own, out);
        }
    });
    result
}

fn write_probes(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut stack: Vec<String> = Vec::new();
    for call in &report.call_tree {
        stack.truncate(call.depth as usize);
        stack.push(frame(if call.depth == 0 { &report.program } else { &call.probe }));
        let (path, mut own) = (stack.join(";"), call.own);
        let running =
            Time { compute_ns: own.compute_ns, memory_ns: own.memory_ns, ..Time::default() };
        write_parts(&path, running, out)?;
        for used in &call.objects {
            let waited = used.wait_ns.min(own.sync_ns);
            own.sync_ns -= waited;
            if waited > 0 {
                writeln!(out, "{path};[{}] {waited}", frame(&format!("wait at {}", used.object)))?;
            }
        }
        write_parts(&path, Time { compute_ns: 0, memory_ns: None, ..own }, out)?;
    }
    Ok(())
}

fn write_parts(path: &str, own: Time, out: &mut dyn Write) -> io::Result<()> {
    let parts = [
        ("", own.compute_ns),
        (";[memory]", own.memory_ns.unwrap_or(0)),
        (";[sync]", own.sync_ns),
        (";[blocked]", own.blocked_ns),
        (";[preempted]", own.preempted_ns),
    ];
    for (part, nanos) in parts {
        if nanos > 0 {
            writeln!(out, "{path}{part} {nanos}")?;
        }
    }
    Ok(())
}

/// The format has no escapes, so each character that has a meaning in it is replaced by a look-alike.
fn frame(name: &str) -> String {
    const NO_BREAK_SPACE: &str = "\u{a0}";
    let mut frame = escape(name.trim()).replace(';', "；");
    // A number at the end would be read as a second count, and `# ` at the start as a comment.
    if let Some((most, last)) = frame.rsplit_once(' ')
        && last.chars().all(|character| character.is_ascii_digit() || character == '.')
    {
        frame = [most, last].join(NO_BREAK_SPACE);
    }
    if frame.starts_with("# ") {
        frame.replace_range(1..2, NO_BREAK_SPACE);
    }
    // In a job's log, this would begin a command.
    if frame.starts_with("::") {
        frame.replace_range(..1, "：");
    }
    if frame.is_empty() { "(unnamed)".to_owned() } else { frame }
}
