//! The gzipped protobuf that `go tool pprof`, Pyroscope and Parca read.
//!
//! The messages have those fields of pprof's `profile.proto` that pdbg fills in.

use std::collections::HashMap;
use std::hash::Hash;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use pdbg_report::stack_tree::for_each_path;
use pdbg_report::text::escape;
use pdbg_report::{FrameKind, Report, Time};
use prost::Message;

/// The values of each sample, of which a viewer shows the first by default.
const SAMPLE_TYPES: [&str; 3] = ["cpu", "off_cpu", "wall"];
const UNIT: &str = "nanoseconds";
/// The one mapping, which tells a viewer that it has no addresses to look up.
const MAPPING_ID: u64 = 1;

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = 1)]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = 2)]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = 3)]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = 4)]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = 5)]
    functions: Vec<Function>,
    /// All other text is an index in this.
    #[prost(string, repeated, tag = 6)]
    strings: Vec<String>,
    #[prost(int64, tag = 10)]
    duration_ns: i64,
    #[prost(message, optional, tag = 11)]
    period_type: Option<ValueType>,
    #[prost(int64, tag = 12)]
    period: i64,
    #[prost(int64, tag = 14)]
    default_sample_type: i64,
}

#[derive(Clone, Copy, Message)]
struct ValueType {
    #[prost(int64, tag = 1)]
    name: i64,
    #[prost(int64, tag = 2)]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    /// The innermost first.
    #[prost(uint64, repeated, tag = 1)]
    location_ids: Vec<u64>,
    #[prost(int64, repeated, tag = 2)]
    values: Vec<i64>,
    #[prost(message, repeated, tag = 3)]
    labels: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(int64, tag = 1)]
    key: i64,
    #[prost(int64, tag = 2)]
    text: i64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(int64, tag = 5)]
    file: i64,
    #[prost(bool, tag = 7)]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(uint64, tag = 2)]
    mapping_id: u64,
    #[prost(message, repeated, tag = 4)]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = 1)]
    function_id: u64,
    #[prost(int64, tag = 2)]
    number: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(int64, tag = 2)]
    name: i64,
    #[prost(int64, tag = 4)]
    file: i64,
}

#[derive(Default)]
struct Builder {
    profile: Profile,
    strings: HashMap<String, usize>,
    locations: HashMap<(i64, i64), usize>,
}

/// The number of `key`, and whether it is new.
fn intern<K: Hash + Eq>(known: &mut HashMap<K, usize>, key: K) -> (usize, bool) {
    let next = known.len();
    let number = *known.entry(key).or_insert(next);
    (number, number == next)
}

fn value(nanos: u64) -> i64 {
    nanos.try_into().unwrap_or(i64::MAX)
}

impl Builder {
    fn string(&mut self, text: &str) -> i64 {
        let (index, is_new) = intern(&mut self.strings, text.to_owned());
        self.profile.strings.extend(is_new.then(|| escape(text)));
        index as i64
    }

    /// A function has one location, at the line that had most of its time.
    fn location(&mut self, name: &str, file: &str, line: u32) -> u64 {
        let (name, file) = (self.string(name), self.string(file));
        let (index, is_new) = intern(&mut self.locations, (name, file));
        let id = index as u64 + 1;
        if is_new {
            let lines = vec![Line { function_id: id, number: line.into() }];
            self.profile.locations.push(Location { id, mapping_id: MAPPING_ID, lines });
            self.profile.functions.push(Function { id, name, file });
        }
        id
    }

    /// Adds a sample for each state of a stack, which is outermost first.
    fn add(&mut self, stack: &[u64], own: Time) {
        let states = [
            ("compute", [own.compute_ns, 0]),
            ("memory", [own.memory_ns.unwrap_or(0), 0]),
            ("sync", [0, own.sync_ns]),
            ("blocked", [0, own.blocked_ns]),
            ("preempted", [0, own.preempted_ns]),
        ];
        for (state, [on, off]) in states.into_iter().filter(|state| state.1 != [0, 0]) {
            let labels = vec![Label { key: self.string("state"), text: self.string(state) }];
            let location_ids = stack.iter().rev().copied().collect();
            let values = [on, off, on + off].map(value).into();
            self.profile.samples.push(Sample { location_ids, values, labels });
        }
    }

    fn add_stacks(&mut self, report: &Report) {
        let location = |frame: &pdbg_report::StackFrame| {
            let probe = frame.probe.as_ref().filter(|_| frame.kind == FrameKind::Probe);
            self.location(probe.unwrap_or(&frame.name), &frame.file, frame.line)
        };
        let ids: Vec<u64> = report.stacks.frames.iter().map(location).collect();
        for_each_path(&report.stacks, &mut |path, own| {
            self.add(&Vec::from_iter(path.iter().map(|&frame| ids[frame])), own);
        });
    }

    fn add_probes(&mut self, report: &Report) {
        let probes: HashMap<_, _> = report.probes.iter().map(|it| (&it.name, it)).collect();
        let mut stack = Vec::new();
        for call in &report.call_tree {
            let (file, line) = probes.get(&call.probe).map_or(("", 0), |it| (&it.file, it.line));
            stack.truncate(call.depth as usize);
            stack.push(self.location(&call.probe, file, line));
            self.add(&stack, call.own);
        }
    }
}

/// Writes the sampled stacks of all threads, or if there are none, their call tree of probes. The values
/// of `wall` add up to the report's `time`.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut builder = Builder::default();
    builder.string("");
    let types = SAMPLE_TYPES
        .map(|name| ValueType { name: builder.string(name), unit: builder.string(UNIT) });
    let mapping =
        Mapping { id: MAPPING_ID, file: builder.string(&report.program), has_functions: true };
    if report.stacks.nodes.is_empty() {
        builder.add_probes(report);
    } else {
        builder.add_stacks(report);
    }
    let profile = Profile {
        sample_types: types.into(),
        mappings: vec![mapping],
        duration_ns: value(report.wall_ns),
        period_type: Some(types[0]),
        period: 1,
        default_sample_type: types[0].name,
        ..builder.profile
    };
    let mut zipped = GzEncoder::new(out, Compression::default());
    zipped.write_all(&profile.encode_to_vec())?;
    zipped.try_finish()
}
