//! The JSON of Chrome's trace events, which Perfetto, Chrome DevTools and speedscope open.

use std::fmt;
use std::io::{self, Write};

use crate::json::Quoted;
use crate::{Period, Report, Slice, SlowRequest, Suspension, Timeline, Track, Wait};

/// Writes the timeline that `report` holds.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut trace = Trace::default();
    trace.add(&report.timeline, 0);
    out.write_all(trace.finish(report).as_bytes())
}

/// A time in eighths of a microsecond. Readers add a slice's start and length as floats, and only
/// if that is exact do slices that touch still nest.
#[derive(Clone, Copy)]
struct TraceTime(u64);

impl TraceTime {
    fn from_nanos(nanos: u64) -> Self {
        Self(nanos / 125)
    }

    fn saturating_sub(self, earlier: Self) -> Self {
        Self(self.0.saturating_sub(earlier.0))
    }
}

impl fmt::Display for TraceTime {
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
        Self { text: "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n".to_owned(), id: 0 }
    }
}

impl Trace {
    /// The next piece of the file.
    pub fn pending(&self) -> &str {
        &self.text
    }

    /// Forgets that piece, once it has been written.
    pub fn clear_pending(&mut self) {
        self.text.clear();
    }

    /// Adds the tracks of `timeline`, and its calls, holds and waits that end at `from_ns` or later.
    pub fn add(&mut self, timeline: &Timeline, from_ns: u64) {
        for Track { thread, name, .. } in &timeline.tracks {
            let args = format_args!(r#""args":{{"name":{}}}"#, Quoted(name));
            self.event('M', "__metadata", "thread_name", *thread, TraceTime(0), args);
        }
        for Slice { thread, name, start_ns, end_ns } in &timeline.calls {
            if *end_ns < from_ns {
                continue;
            }
            let (start, end) = (TraceTime::from_nanos(*start_ns), TraceTime::from_nanos(*end_ns));
            self.event(
                'X',
                "probe",
                name,
                *thread,
                start,
                format_args!(r#""dur":{}"#, end.saturating_sub(start)),
            );
        }
        // Holds need not nest, so they are not slices of their thread's own track.
        for Slice { thread, name, start_ns, end_ns } in &timeline.holds {
            if *end_ns < from_ns {
                continue;
            }
            let (id, name) = (self.next_id(), format!("{name} held"));
            for &(phase, at) in &[('b', start_ns), ('e', end_ns)] {
                let rest = format_args!(r#""id":{id},"args":{{}}"#);
                self.event(phase, "hold", &name, *thread, TraceTime::from_nanos(*at), rest);
            }
        }
        for wait in &timeline.waits {
            if wait.end_ns >= from_ns {
                self.wait(wait);
            }
        }
        for Suspension { task, name, start_ns, end_ns, cause, how } in &timeline.tasks {
            if *end_ns >= from_ns {
                let args = format!(r#""task":{task},"{}":{}"#, how.name(), Quoted(cause));
                let id = self.next_id();
                self.async_slice(
                    "task",
                    &format!("{name} suspended"),
                    id,
                    [*start_ns, *end_ns],
                    &args,
                );
            }
        }
    }

    /// A slice on no thread's track. Those with one `id` nest.
    fn async_slice(
        &mut self,
        category: &str,
        name: &str,
        id: u64,
        [start, end]: [u64; 2],
        args: &str,
    ) {
        for (phase, at) in [('b', start), ('e', end)] {
            let rest = format_args!(r#""id":{id},"args":{{{args}}}"#);
            self.event(phase, category, name, 0, TraceTime::from_nanos(at), rest);
        }
    }

    /// One of the slowest requests of the kind with this `name`, with its steps inside it.
    fn request(&mut self, name: &str, SlowRequest { label, start_ns, ns, steps }: &SlowRequest) {
        let (id, name, mut at) = (self.next_id(), format!("slow {name}"), *start_ns);
        let rest = format!(
            r#""id":{id},"args":{{"label":{}}}"#,
            Quoted(label.as_deref().unwrap_or_default())
        );
        self.event('b', "request", &name, 0, TraceTime::from_nanos(at), format_args!("{rest}"));
        for step in steps {
            let ends = [at, at.saturating_add(step.ns)];
            self.async_slice(
                "request",
                &format!("{} {}", step.how.phrase(), step.probe),
                id,
                ends,
                "",
            );
            at = ends[1];
        }
        let end = TraceTime::from_nanos(start_ns.saturating_add(*ns).max(at));
        self.event('e', "request", &name, 0, end, format_args!("{rest}"));
    }

    /// Adds a message that is shown across all threads.
    pub fn add_marker(&mut self, at_ns: u64, text: &str) {
        self.event('i', "pdbg", text, 0, TraceTime::from_nanos(at_ns), format_args!(r#""s":"g""#));
    }

    /// The last piece of the file, with the periods and the slowest requests of `report`.
    pub fn finish(mut self, report: &Report) -> String {
        for request in &report.requests {
            request.slowest.iter().for_each(|slow| self.request(&request.name, slow));
        }
        for period in &report.timeline.periods {
            self.period(period);
        }
        if let Some(last) = report.timeline.periods.last() {
            self.period(&Period { start_ns: last.end_ns, ..Period::default() });
        }
        let args = format_args!(r#""args":{{"name":{}}}"#, Quoted(&report.program));
        self.event('M', "__metadata", "process_name", 0, TraceTime(0), args);
        self.text.truncate(self.text.len() - ",\n".len());
        self.text + "\n]}\n"
    }

    /// Counters of how many threads were in each state, on average.
    fn period(&mut self, period: &Period) {
        let length = period.end_ns.saturating_sub(period.start_ns).max(1) as f64;
        let args = format_args!(
            r#""args":{{"running":{:.2},"sync":{:.2},"blocked":{:.2},"preempted":{:.2}}}"#,
            period.running_ns as f64 / length,
            period.sync_ns as f64 / length,
            period.blocked_ns as f64 / length,
            period.preempted_ns as f64 / length
        );
        self.event('C', "pdbg", "threads", 0, TraceTime::from_nanos(period.start_ns), args);
    }

    fn wait(&mut self, wait: &Wait) {
        const SHORTEST: TraceTime = TraceTime(1);
        let (start, end) =
            (TraceTime::from_nanos(wait.start_ns), TraceTime::from_nanos(wait.end_ns));
        let name = format!("{} at {}", if wait.idle { "idle" } else { "wait" }, wait.object);
        let (length, kind, cause) =
            (end.saturating_sub(start), wait.kind.name(), Quoted(&wait.cause));
        let rest = format_args!(r#""dur":{length},"args":{{"kind":"{kind}","cause":{cause}}}"#);
        self.event('X', "wait", &name, wait.thread, start, rest);

        // An arrow must join two slices. A slice of the shortest length nests in any other.
        let Some(culprit) = wait.culprit else { return };
        let id = self.next_id();
        // Chrome DevTools drops an arrow that takes no time.
        let released = TraceTime(
            TraceTime::from_nanos(culprit.until_ns).0.min(end.saturating_sub(SHORTEST).0),
        );
        let ends = [
            ('s', "wakes", culprit.thread, released, ""),
            ('f', "woken", wait.thread, end, r#","bp":"e""#),
        ];
        for &(phase, name, thread, until, binding) in &ends {
            let at = until.saturating_sub(SHORTEST);
            self.event('X', "wake", name, thread, at, format_args!(r#""dur":{SHORTEST}"#));
            self.event(phase, "wake", "wake", thread, at, format_args!(r#""id":{id}{binding}"#));
        }
    }

    fn next_id(&mut self) -> u64 {
        self.id += 1;
        self.id
    }

    #[inline(never)]
    fn event(
        &mut self,
        phase: char,
        category: &str,
        name: &str,
        thread: u64,
        at: TraceTime,
        rest: fmt::Arguments<'_>,
    ) {
        // Some readers take thread zero for the system's idle task.
        let (name, thread) = (Quoted(name), thread.saturating_add(1));
        append!(
            self.text,
            r#"{{"ph":"{phase}","cat":"{category}","name":{name},"pid":1,"tid":{thread},"ts":{at},{rest}}},{}"#,
            '\n'
        );
    }
}
