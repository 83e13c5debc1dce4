//! The words that findings have in common. Each rule makes its own sentences of these.

pub mod notes;
mod own_costs;
pub mod remedies;

use pdbg_core::Nanos;
use pdbg_core::record::NodeId;
use pdbg_report::remedy::Remedy;
use pdbg_report::{DataKind, Function, Location, ObjectKind, figures, no_probe, paths};

use super::evidence::blame::Blame;
use super::evidence::contended_data::ContendedData;
use super::evidence::hammering::contended_query;
use super::evidence::object_delay::ObjectDelay;
use super::loss::LatencyGain;
use super::loss::SourcePosition;
use crate::catalog::ObjectInfo;
use crate::catalog::function_names::last_segment;
use crate::collections::CollectVec;
use crate::model::ids::ActorId;
use crate::model::task_cause::Source;
use crate::profile::names::data::DataName;
use crate::profile::stacks::FunctionId;
use crate::profile::stacks::culprit::CulpritCode;
use crate::profile::{Profile, ThreadAccess};

/// The words of a finding.
pub struct Description {
    /// The evidence, in whole sentences.
    pub message: String,
    pub remedy: Remedy,
}

/// Puts what a profile knows into words.
pub struct Phrases<'a>(pub &'a Profile<'a>);

/// A time in nanoseconds, such as `1.52 s`.
#[inline(never)]
pub fn duration(nanos: f64) -> String {
    figures::time(Nanos::from_f64(nanos).0)
}

/// A sentence that follows a finding's own.
pub fn delayed_requests(LatencyGain { request, part, .. }: &LatencyGain) -> String {
    format!(
        " That is {:.0}% of the time of the slowest requests of {request}.",
        100.0 * part.min(1.0)
    )
}

fn object_of_kind(kind: ObjectKind, name: &str) -> String {
    match kind {
        // Its name says what it is.
        ObjectKind::Hidden => format!("the {name}"),
        _ => format!("the {} `{name}`", kind.name()),
    }
}

/// `app::hash (src/main.rs:7), called from sign (line 20), from handle (src/api.rs:9)`
pub fn sampled_function(code: &CulpritCode) -> String {
    let line = code.line();
    let mut text = format!(
        "{}{}",
        paths::without_trait(&line.name),
        SourcePosition::new(&line.file, line.line)
    );
    let is_news = |name: &str| !["main", last_segment(&line.name)].contains(&last_segment(name));
    let callers = code.callers.iter().filter(|caller| is_news(&caller.name));
    for (index, Function { name, file, line: number }) in callers.enumerate() {
        let place = match *file == line.file && *number > 0 {
            true => format!(" (line {number})"),
            false => SourcePosition::new(file, *number).to_string(),
        };
        let lead = if index == 0 { "called from" } else { "from" };
        text = format!("{text}, {lead} {}{place}", last_segment(name));
    }
    text
}

impl Phrases<'_> {
    /// `solver::relax (src/main.rs:7)`
    #[inline(never)]
    pub fn code(&self, probe: &str) -> String {
        match self.0.names.probes.named(probe) {
            Some(_) => format!("{probe}{}", SourcePosition::of_probe(self.0, probe)),
            None => "code that has no probe".to_owned(),
        }
    }

    /// The same for the innermost probe at a node.
    pub fn code_at(&self, node: NodeId) -> String {
        self.code(self.0.names.probe_at(node))
    }

    /// The user's code at a line that stacks point to, or else its `probe`.
    pub fn culprit(&self, code: Option<&CulpritCode>, probe: &str) -> String {
        code.map_or_else(|| self.code(probe), sampled_function)
    }

    /// The code that some of a task's time is charged to: `app::refresh (src/main.rs:7)`.
    pub fn source(&self, source: Source) -> String {
        let Function { name, file, line } = self.0.source_line(source);
        let name = if name == no_probe::UNPROBED { "code that has no probe" } else { &name };
        format!("{}{}", paths::without_trait(name), SourcePosition::new(&file, line))
    }

    /// What was done there: `awaited in app::refresh (src/main.rs:7)`.
    pub fn doing(&self, source: Source) -> String {
        let verb = match source {
            Source::Awaited(_) => "awaited",
            Source::Blocked(_) => "slept or waited for I/O",
            Source::Held(_) => "held it until its release",
            _ => "computed",
        };
        format!("{verb} in {}", self.source(source))
    }

    /// Some running time, with its share of all: `1.52 s (48% of the running time)`.
    pub fn running_share(&self, time: f64) -> String {
        let share = figures::share(time as u64, self.0.capacity.busy().max(time) as u64);
        format!("{} ({share} of the running time)", duration(time))
    }

    /// Code that the sampler found, as exactly as it is known.
    pub fn sampled_code(&self, code: &Location) -> String {
        let probe = self.0.names.probes.named(&code.probe).map(|probe| probe.name.as_str());
        match (probe, code.function.as_str(), code.file.is_empty()) {
            (Some(name), _, false) | (None, name, false) if !name.is_empty() => {
                format!("{name}{}", SourcePosition::new(&code.file, code.line))
            }
            (_, _, false) => code.place(),
            (None, function, true) if !function.is_empty() => function.to_owned(),
            _ => self.code(&code.probe),
        }
    }

    /// ``the mutex `journal` (src/main.rs:7)``
    #[inline(never)]
    pub fn object(&self, object: &ObjectInfo) -> String {
        let name = object_of_kind(object.kind, &object.name);
        let has_line = object.name.ends_with(&format!(".rs:{}", object.line));
        if has_line { name } else { format!("{name}{}", SourcePosition::of_object(object)) }
    }

    pub fn data(&self, DataName { kind, name, .. }: &DataName) -> String {
        match kind {
            DataKind::Watch | DataKind::Static => format!("`{name}`"),
            DataKind::Lock => format!("the lock `{name}`"),
            DataKind::Allocation => format!("the data {name}"),
            _ => format!("the {name}"),
        }
    }

    /// An actor's name, if there is one.
    pub fn actor(&self, actor: Option<ActorId>) -> Option<&str> {
        self.0.name_of(actor?)
    }

    /// The sentence on who waited where, and for how long.
    #[inline(never)]
    pub fn waiting(&self, delay: &ObjectDelay<'_>) -> String {
        let waiter = self.actor(delay.waiter()).unwrap_or("Threads");
        format!("{waiter} waited {} at {}.", duration(delay.wait()), self.object(delay.object))
    }

    /// The blamed code's share of the waiting, such as `48%`.
    pub fn blamed_share(&self, blame: &Blame<'_>) -> String {
        figures::share(blame.top.ns, blame.wait.0)
    }

    pub fn blamed_code(&self, blame: &Blame<'_>) -> String {
        let probe = self.code(&blame.top.probe);
        let code = match &blame.top.function {
            Some(function) if blame.has_probe() => {
                format!("{probe}, most of it in {}{}", function.name, blame.function_line())
            }
            _ => blame.code.as_ref().filter(|_| !blame.has_probe()).map_or(probe, sampled_function),
        };
        code + if blame.was_asleep() { ", mostly blocked" } else { "" }
    }

    /// The same, and the outermost caller, which is where the threads' shares are dealt out.
    pub fn blamed_share_of_work(&self, blame: &Blame<'_>) -> String {
        let first = blame.code.as_ref().and_then(|code| code.first_caller.as_ref());
        let first = first.filter(|first| !blame.has_probe() && last_segment(&first.name) != "main");
        let first = first.map(|Function { name, file, line }| {
            format!(", all from {}{}", last_segment(name), SourcePosition::new(file, *line))
        });
        self.blamed_code(blame) + &first.unwrap_or_default()
    }

    /// Completes the `message` on a wait with its chain. The `remedy` is an edit to the blamed code,
    /// so if that has no name, the advice is to give it one.
    pub fn blaming(&self, blame: &Blame<'_>, mut message: String, remedy: Remedy) -> Description {
        if !blame.chain.is_empty() {
            let links = blame
                .chain
                .iter()
                .map(|link| object_of_kind(link.kind, &link.object))
                .collect_vec();
            message += &format!(" The delay came through {}.", links.join(", then "));
        }
        let is_named = blame.has_probe() || blame.top.function.is_some();
        Description { message, remedy: if is_named { remedy } else { Remedy::ADD_A_PROBE } }
    }

    /// The same for the holder of a lock. The `remedy` is by default to do less under the lock.
    pub fn blaming_holder(
        &self,
        blame: &Blame<'_>,
        message: String,
        remedy: Option<Remedy>,
    ) -> Description {
        if !blame.was_asleep() {
            let shorten = Remedy::new(
                "move that work out of the lock, or split the lock",
                "that work may overlap with other holds, and the parts need not change together",
            );
            return self.blaming(blame, message, remedy.unwrap_or(shorten));
        }
        // A sleep under a lock can be found without a name.
        let remedy = remedy.unwrap_or(Remedy::new(
            "release the lock before blocking",
            "others may change its data meanwhile, and the blocking calls may overlap in any order",
        ));
        Description { remedy, ..self.blaming(blame, message, Remedy::ADD_A_PROBE) }
    }

    /// The words for contended data. `how` says which bytes the threads use, and `more` may follow.
    pub fn contention(
        &self,
        contended: &ContendedData<'_>,
        how: &str,
        more: &str,
        remedy: Remedy,
    ) -> Description {
        let data = contended.named().iter().map(|data| self.data(data)).collect_vec();
        let (stalled, other) = contended.example;
        // Two allocations from one line have one name, and offsets in them would not compare.
        let start = |access: ThreadAccess| access.offset.map(|offset| access.address - offset);
        let is_same_data = stalled.owner == other.owner && start(stalled) == start(other);
        let message = format!(
            "Threads stalled about {} on {} {}. {how}: {}, and so takes the line away while {}.{more}",
            duration(contended.sum(|access| access.stalled)),
            if contended.is_on_one_line() {
                "a cache line that holds"
            } else {
                "cache lines that hold"
            },
            data.join(" and "),
            self.access(other, is_same_data),
            self.access(stalled, is_same_data),
        );
        let is_stds = contended.data.iter().any(|data| data.name.starts_with("std::"));
        let query = is_stds.then(|| contended_query(self.0)).flatten();
        let remedy = query.map_or(remedy, |query| self.avoid(query));
        Description {
            message,
            remedy: contended.dependency().map_or(remedy, |name| Remedy::use_less(&name)),
        }
    }

    /// The remedy for time in a query.
    pub fn avoid(&self, query: FunctionId) -> Remedy {
        Remedy::avoid(&self.0.names.stacks.function(query).name.replace(['<', '>'], ""))
    }

    /// `T1 writes bytes 8-15 in app::count (src/main.rs:7)`. Bytes are counted from the start of the
    /// data where both sides have the `same_data`, and else from the start of the cache line.
    fn access(&self, access: ThreadAccess, same_data: bool) -> String {
        let thread = self.0.names.distinct_thread(access.thread);
        let access = self.0.names.access(access);
        let in_data = access.data_offset.filter(|_| same_data);
        let first = in_data.unwrap_or(access.offset.into());
        format!(
            "{thread} {} bytes {first}-{}{} in {}",
            if access.writes { "writes" } else { "reads" },
            first + u64::from(access.size) - 1,
            if in_data.is_some() { "" } else { " of the line" },
            self.sampled_code(&access.location)
        )
    }
}
