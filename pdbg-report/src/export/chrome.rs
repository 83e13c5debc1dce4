//! The JSON of Chrome's trace events, which Perfetto, Chrome DevTools and speedscope open.

use std::fmt::{self, Write as _};
use std::io::{self, Write};

use crate::json::Quoted;
use crate::{Period, Report, Slice, Timeline, Track, Wait};

/// Writes the timeline that `report` holds.
pub fn write(report: &Report, mut out: impl Write) -> io::Result<()> {
    let mut trace = Trace::new();
    trace.add(&report.timeline);
    out.write_all(trace.finish(report).as_bytes())
}

/// A time in eighths of a microsecond. Readers add a slice's start and length as floats, and only
/// if that is exact do slices that touch still nest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Eighths(u64);

impl Eighths {
    fn of(nanos: u64) -> Self {
        Self(nanos / 125)
    }

    fn back(self, earlier: Self) -> Self {
        Self(self.0.saturating_sub(earlier.0))
    }
}

impl fmt::Display for Eighths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 8, self.0 % 8 * 125)
    }
}

/// A trace that is written piece by piece.
#[derive(Clone)]
pub struct Trace {
    /// What has not been written yet. Each event in it ends with a comma.
    text: String,
    /// The last id of an arrow or a hold.
    id: u64,
}

impl Default for Trace {
    fn default() -> Self {
        Self::new()
    }
}

impl Trace {
    /// A trace with no event.
    pub fn new() -> Self {
        Self { text: "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n".to_owned(), id: 0 }
    }

    /// The next piece of the file.
    pub fn pending(&self) -> &str {
        &self.text
    }

    /// That piece has been written.
    pub fn advance(&mut self) {
        self.text.clear();
    }

    /// Adds all but its periods.
    pub fn add(&mut self, timeline: &Timeline) {
        for Track { thread, name, .. } in &timeline.tracks {
            let args = format_args!(r#""args":{{"name":{}}}"#, Quoted(name));
            self.event('M', "__metadata", "thread_name", *thread, Eighths(0), args);
        }
        for Slice { thread, name, start_ns, end_ns } in &timeline.calls {
            let (start, end) = (Eighths::of(*start_ns), Eighths::of(*end_ns));
            self.event(
                'X',
                "probe",
                name,
                *thread,
                start,
                format_args!(r#""dur":{}"#, end.back(start)),
            );
        }
        // Holds need not nest, so they are not slices of their thread's own track.
        for Slice { thread, name, start_ns, end_ns } in &timeline.holds {
            let (id, name) = (self.next_id(), format!("{name} held"));
            for (phase, at) in [('b', start_ns), ('e', end_ns)] {
                let rest = format_args!(r#""id":{id},"args":{{}}"#);
                self.event(phase, "hold", &name, *thread, Eighths::of(*at), rest);
            }
        }
        timeline.waits.iter().for_each(|wait| self.wait(wait));
    }

    /// Adds a remark that is shown across all threads.
    pub fn remark(&mut self, at_ns: u64, text: &str) {
        self.event('i', "pdbg", text, 0, Eighths::of(at_ns), format_args!(r#""s":"g""#));
    }

    /// The last piece of the file, with the periods of `report`.
    pub fn finish(mut self, report: &Report) -> String {
        let periods = &report.timeline.periods;
        let end = periods.last().map(|last| Period { start_ns: last.end_ns, ..Period::default() });
        for period in periods.iter().chain(&end) {
            let Period { start_ns, end_ns, running_ns, sync_ns, blocked_ns, preempted_ns, .. } =
                *period;
            let [running, sync, blocked, preempted] =
                [running_ns, sync_ns, blocked_ns, preempted_ns]
                    .map(|part| part as f64 / end_ns.saturating_sub(start_ns).max(1) as f64);
            let args = format_args!(
                r#""args":{{"running":{running:.2},"sync":{sync:.2},"blocked":{blocked:.2},"preempted":{preempted:.2}}}"#
            );
            self.event('C', "pdbg", "threads", 0, Eighths::of(start_ns), args);
        }
        let args = format_args!(r#""args":{{"name":{}}}"#, Quoted(&report.program));
        self.event('M', "__metadata", "process_name", 0, Eighths(0), args);
        self.text.truncate(self.text.len() - ",\n".len());
        self.text + "\n]}\n"
    }

    fn wait(&mut self, wait: &Wait) {
        const MOMENT: Eighths = Eighths(1);
        let (start, end) = (Eighths::of(wait.start_ns), Eighths::of(wait.end_ns));
        let name = format!("{} at {}", if wait.idle { "idle" } else { "wait" }, wait.object);
        let (length, kind, cause) = (end.back(start), wait.kind.name(), Quoted(&wait.cause));
        let rest = format_args!(r#""dur":{length},"args":{{"kind":"{kind}","cause":{cause}}}"#);
        self.event('X', "wait", &name, wait.thread, start, rest);

        // An arrow joins two slices. The shortest that there can be nests in whatever is there.
        let Some(culprit) = wait.culprit else { return };
        let id = self.next_id();
        // Chrome DevTools drops one that takes no time.
        let released = Eighths::of(culprit.until_ns).min(end.back(MOMENT));
        let ends = [
            ('s', "wakes", culprit.thread, released, ""),
            ('f', "woken", wait.thread, end, r#","bp":"e""#),
        ];
        for (phase, name, thread, until, binding) in ends {
            let at = until.back(MOMENT);
            self.event('X', "wake", name, thread, at, format_args!(r#""dur":{MOMENT}"#));
            self.event(phase, "wake", "wake", thread, at, format_args!(r#""id":{id}{binding}"#));
        }
    }

    fn next_id(&mut self) -> u64 {
        self.id += 1;
        self.id
    }

    fn event(
        &mut self,
        phase: char,
        category: &str,
        name: &str,
        thread: u64,
        at: Eighths,
        rest: fmt::Arguments<'_>,
    ) {
        // Some readers take thread zero for the system's idle task.
        let (name, thread) = (Quoted(name), thread.saturating_add(1));
        let _infallible = writeln!(
            self.text,
            r#"{{"ph":"{phase}","cat":"{category}","name":{name},"pid":1,"tid":{thread},"ts":{at},{rest}}},"#
        );
    }
}
