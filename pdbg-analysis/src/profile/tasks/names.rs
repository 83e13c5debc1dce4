//! Names the code behind a task's causes, and what it waited at.

use pdbg_core::record::NodeId;
use pdbg_report::{Function, paths};

use crate::catalog::awaits::{AwaitClass, Primitive};
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::costliest;
use crate::model::charges::ChargedTo;
use crate::model::ids::{CodeLocation, SampledStackId};
use crate::model::task_cause::{CauseTimes, Route, Source, TaskCause};
use crate::profile::Profile;
use crate::profile::stacks::culprit::CulpritCode;

/// The causes that have one name.
pub struct NamedCause {
    /// The probe, or else the user's function.
    pub name: String,
    pub time: f64,
    /// The one with the most time.
    pub largest: TaskCause,
}

impl Profile<'_> {
    fn stack_at(&self, node: NodeId) -> Option<SampledStackId> {
        self.names.stacks.of_site.get(&self.catalog().node(node).site).copied()
    }

    /// The innermost probe of a source that is code.
    pub fn source_location(&self, source: Source) -> Option<CodeLocation> {
        source.location(|node| self.catalog().location(node))
    }

    /// The user's code that a source's stacks point to.
    pub fn source_code(&self, source: Source) -> Option<CulpritCode> {
        let stacks = &self.names.stacks;
        let (location, is_asleep) = match source {
            Source::Awaited(node) | Source::Held(node) => {
                let mut code = stacks.culprit(vec![(self.stack_at(node)?, 1.0)], 0.0)?;
                // The rest only leads to the waker.
                code.stack.truncate(1);
                return Some(code);
            }
            Source::Ran(location) => (location, false),
            Source::Blocked(location) => (location, true),
            _ => return None,
        };
        let sampled =
            self.tasks.sums.samples.get(&location)?.iter().filter_map(|(note, split)| match note {
                ChargedTo::Sampled(_, stack) if stacks.sampled(stack).is_asleep == is_asleep => {
                    Some((stack, split.annotated))
                }
                _ => None,
            });
        stacks.culprit(sampled.collect_vec(), self.names.least_evidence())
    }

    /// A source's probe, or else the user's function.
    pub fn source_name(&self, source: Source) -> String {
        match self.source_location(source) {
            Some(location @ CodeLocation::Probe(_)) => self.names.probe(location).to_owned(),
            _ => {
                let code = self.source_code(source).filter(|code| code.is_users);
                code.map_or(source.no_probe().to_owned(), |code| code.function)
            }
        }
    }

    /// The user's line of a source, or else that of its probe.
    pub fn source_line(&self, source: Source) -> Function {
        let name = self.source_name(source);
        let own = self.source_code(source).filter(|code| code.is_users && code.stack[0].line > 0);
        let of_probe = self.names.probes.named(&name).map(|probe| (probe.file.clone(), probe.line));
        let (file, line) = own
            .map(|code| code.line())
            .map(|it| (it.file, it.line))
            .or(of_probe)
            .unwrap_or_default();
        Function { name, file, line }
    }

    /// Some causes by their names, the most time first. Those without any are left out.
    pub fn named_causes(&self, causes: &CauseTimes) -> Vec<NamedCause> {
        let (mut names, mut named) = (Map::default(), Map::<String, NamedCause>::default());
        for (cause, time) in costliest(causes.iter().collect_vec(), usize::MAX, |it| it.1) {
            let name = names.get_or_insert_with(cause.source, || self.source_name(cause.source));
            let new = || NamedCause { name: name.clone(), time: 0.0, largest: cause };
            named.get_or_insert_with(name.clone(), new).time += time;
        }
        let named = named.into_vec().into_iter().map(|it| it.1).filter(|it| it.time >= 1.0);
        costliest(named.collect_vec(), usize::MAX, |it| it.time)
    }

    /// What tasks wait at, at the `await` with this node. The stack of the wake tells where that one has
    /// been inlined too far.
    pub fn primitive(&self, node: NodeId) -> Option<Primitive> {
        let stacks = &self.names.stacks;
        let call_at = |node| {
            let callee =
                stacks.callee(self.stack_at(node)?, &|it| Primitive::of(&it.name).is_some())?;
            Some(stacks.function(callee).name.clone())
        };
        let at = |node| Primitive::of(&call_at(node)?);
        let woken_at = self.tasks.sums.waits.get(&node).map(|waits| waits.woken_at);
        // Permits that are made, as by a rate limiter, had no holder.
        if woken_at.and_then(call_at).is_some_and(|call| call.ends_with("::add_permits")) {
            return Some(Primitive::Notification);
        }
        let is_turn = |node| self.catalog().node(node).await_class == Some(AwaitClass::Turn);
        if !is_turn(node) && !woken_at.is_some_and(is_turn) {
            return at(node);
        }
        let is_telling = |it: &Primitive| {
            !matches!(it, Primitive::Queue | Primitive::Join | Primitive::Notification)
        };
        Some(match at(node).filter(is_telling).or_else(|| at(woken_at?).filter(is_telling)) {
            Some(Primitive::Channel) => Primitive::FullChannel,
            other => other.unwrap_or(Primitive::Queue),
        })
    }

    /// `mutex at src/main.rs:7`, for a route that is a wait.
    pub fn route_name(&self, route: Route) -> Option<String> {
        let node = match route {
            Route::Queued(node) | Route::Served(node) => node,
            Route::Object(object) => return Some(self.catalog().object(object).name.clone()),
            Route::Own | Route::Ready => return None,
        };
        let (what, code) = (
            self.primitive(node).map_or("await", Primitive::name),
            self.source_line(Source::Awaited(node)),
        );
        Some(match code.file.is_empty() {
            true => format!("{what} in {}", code.name),
            false => format!("{what} at {}", paths::place(&code.file, code.line)),
        })
    }
}
