//! Finds the user's function, and the line in it, that the stacks of a loss point to.
//!
//! The stacks are those of the path that others waited for, less those of the waiters' own paths. So
//! they are netted from the innermost function outwards: work that both sides did cancels, whoever
//! called it.

use pdbg_report::{Function, Origin};

use super::{CallSite, FunctionId, KnownFunction, StackProfile};
use crate::catalog::function_names::last_segment;
use crate::collections::CollectVec;
use crate::collections::map::{Map, Set};
use crate::collections::order::costliest;
use crate::model::ids::SampledStackId;
use crate::thresholds::*;

/// The code that some time is put down to.
#[derive(Clone, PartialEq)]
pub struct CulpritCode {
    /// The function. For a closure, it is the one that this is written in.
    pub function: String,
    /// It is not known to be a dependency's.
    pub is_users: bool,
    /// The nearest callers that it was nearly always reached through, the innermost first, each at
    /// the line of its call.
    pub callers: Vec<Function>,
    /// The outermost of all such callers, unless it is among those.
    pub first_caller: Option<Function>,
    /// The frames from the line that matters down to where the time went. There is at least one.
    pub stack: Vec<Function>,
}

impl CulpritCode {
    /// The function, at the line that matters.
    pub fn line(&self) -> Function {
        Function { name: self.function.clone(), ..self.stack[0].clone() }
    }
}

/// The functions on a stack that the user could change, the innermost first.
#[derive(Default)]
pub(super) struct CallerChain {
    pub(super) functions: Vec<FunctionId>,
    /// Their frames, in which a closure stands for itself.
    bodies: Vec<FunctionId>,
    is_whole: bool,
}

/// A stack of the loss.
struct LossStack {
    id: SampledStackId,
    frames: Vec<CallSite>,
    chain: CallerChain,
    /// Its signed time, and its part of what is left after netting.
    time: f64,
    net: f64,
}

impl CallerChain {
    /// Its callers of the `callees`, which are innermost first, if it has those in a row.
    fn beyond(&self, callees: &[FunctionId]) -> Option<&[FunctionId]> {
        let start = self.functions.iter().position(|function| *function == callees[0])?;
        let rest = &self.functions[start..];
        // Callers that are not known may be the very ones.
        let is_cut_off = !self.is_whole && callees.starts_with(rest);
        rest.strip_prefix(callees).or(is_cut_off.then_some(&[]))
    }
}

impl StackProfile<'_> {
    /// The code that `times` are mostly in, unless they come to less than `least`.
    pub fn culprit(&self, times: Vec<(SampledStackId, f64)>, least: f64) -> Option<CulpritCode> {
        if times.iter().map(|(_, time)| time.max(0.0)).sum::<f64>() < least {
            return None;
        }
        let read = |(id, time)| {
            let (frames, chain) = self.chain(id);
            LossStack { id, frames, chain, time, net: 0.0 }
        };
        let mut stacks = times.into_iter().map(read).collect_vec();
        let all = (0..stacks.len()).collect_vec();
        let whole = share_out(&mut stacks, &all, 0, None);
        stacks.retain(|stack| stack.net > 0.0);
        let innermost = innermost_with_most(&stacks, whole).filter(|_| whole >= least)?;
        let chain = self.telling_caller(&stacks, innermost);
        let call = |&id: &FunctionId| {
            let name = self.function(id).name.clone();
            Some(Function { name, ..self.evidence(&stacks, id)?.swap_remove(0) })
        };
        let function = chain[0];
        let callers = chain[1..].iter().take(MAX_NAMED_CALLERS).filter_map(call).collect_vec();
        let known = self.function(function);
        Some(CulpritCode {
            function: known.name.clone(),
            is_users: known.is_users(),
            callers,
            first_caller: chain.iter().skip(1 + MAX_NAMED_CALLERS).next_back().and_then(call),
            stack: self.evidence(&stacks, function)?,
        })
    }

    /// The code at one `site` on a stack.
    pub fn code_at(&self, id: SampledStackId, site: CallSite) -> Option<CulpritCode> {
        let (frames, function) = (self.chain(id).0, self.function(site.function).written_in);
        let stack = self.lines(id, &frames, frames.iter().rposition(|&frame| frame == site)?);
        let known = self.function(function);
        Some(CulpritCode {
            function: known.name.clone(),
            is_users: known.is_users(),
            callers: Vec::new(),
            first_caller: None,
            stack,
        })
    }

    /// The frames of a stack from the innermost that the user could change, or else all of them.
    /// A long stack loses its middle.
    pub fn below_own_code(&self, id: SampledStackId) -> Vec<Function> {
        let (frames, chain) = self.chain(id);
        let start = chain.functions.first().and_then(|&own| self.position(&frames, own));
        self.lines(id, &frames, start.unwrap_or(0))
    }

    /// The outermost function that meets a condition, of those under the innermost that the user could
    /// change.
    pub fn callee(
        &self,
        id: SampledStackId,
        is_wanted: &dyn Fn(&KnownFunction) -> bool,
    ) -> Option<FunctionId> {
        let (frames, chain) = self.chain(id);
        self.callee_among(&frames, &chain, is_wanted)
    }

    pub(super) fn callee_among(
        &self,
        frames: &[CallSite],
        chain: &CallerChain,
        is_wanted: &dyn Fn(&KnownFunction) -> bool,
    ) -> Option<FunctionId> {
        let own = chain.functions.first().and_then(|&own| self.position(frames, own));
        let mut callees = frames[own.map_or(0, |own| own + 1)..].iter().map(|site| site.function);
        callees.find(|&function| is_wanted(&self.function(function)))
    }

    /// The user's own functions on a stack, or where it has none, the dependencies'.
    pub(super) fn chain(&self, id: SampledStackId) -> (Vec<CallSite>, CallerChain) {
        let stack = self.resolve(self.sampled(id).stack);
        let of = |is_wanted: fn(Origin) -> bool| {
            let mut functions = Vec::new();
            for site in stack.frames.iter().rev() {
                let function = self.function(site.function);
                let is_named = function.has_symbol && !function.is_anonymous;
                if is_wanted(function.origin)
                    && is_named
                    && !functions.contains(&function.written_in)
                {
                    functions.push(function.written_in);
                }
            }
            functions
        };
        let mut functions = of(|origin| origin == Origin::User);
        // Without line tables, the crates that `main` hands its work to may be the user's too.
        let is_bare_main = |&id: &FunctionId| {
            let function = self.function(id);
            function.file.is_empty() && last_segment(&function.name) == "main"
        };
        if functions.iter().all(is_bare_main) {
            functions = of(|origin| origin != Origin::System);
        }
        let bodies = stack.frames.iter().map(|site| site.function);
        let bodies = bodies
            .filter(|&body| functions.contains(&self.function(body).written_in))
            .collect_vec();
        (stack.frames, CallerChain { functions, bodies, is_whole: stack.is_whole })
    }

    /// The outermost caller that nearly all of the loss in `innermost` came through, and that leaves
    /// out other time in it. If none does, that is `innermost` itself. Its own callers follow it.
    fn telling_caller(&self, stacks: &[LossStack], innermost: FunctionId) -> Vec<FunctionId> {
        // A function's closures are other code than it is, and than each other.
        let mut bodies = Set::default();
        for stack in stacks {
            if let Some(position) = self.position(&stack.frames, innermost) {
                bodies.insert(stack.frames[position].function);
            }
        }
        let anywhere = |callees: &[FunctionId]| -> f64 {
            let chains = self.chains.get_or_init(|| self.costliest_chains());
            let is_like =
                |chain: &CallerChain| chain.bodies.iter().any(|body| bodies.contains(body));
            chains
                .iter()
                .filter(|it| is_like(&it.0) && it.0.beyond(callees).is_some())
                .map(|it| it.1)
                .sum()
        };
        let (mut callees, mut telling) = (vec![innermost], 0);
        loop {
            let (mut callers, mut lost) = (Map::<FunctionId, f64>::default(), 0.0);
            for stack in stacks {
                let Some(beyond) = stack.chain.beyond(&callees) else { continue };
                lost += stack.net;
                if let Some(&caller) = beyond.first() {
                    *callers.get_or_default(caller) += stack.net;
                }
            }
            let Some(&(caller, through)) = callers.iter().find(|it| it.1 > DOMINANT_SHARE * lost)
            else {
                return callees.split_off(telling);
            };
            let before = anywhere(&callees);
            callees.push(caller);
            if anywhere(&callees) < before * (through / lost - MIN_OTHER_CALLERS_SHARE) {
                telling = callees.len() - 1;
            }
        }
    }

    fn costliest_chains(&self) -> Vec<(CallerChain, f64)> {
        let times = self.costliest(MAX_COMPARED_STACKS).into_iter();
        times.map(|(id, time)| (self.chain(id).1, time)).collect_vec()
    }

    /// Where the innermost frame of a function, or of a closure in it, is among `frames`.
    fn position(&self, frames: &[CallSite], function: FunctionId) -> Option<usize> {
        frames.iter().rposition(|site| self.function(site.function).written_in == function)
    }

    /// The costliest stack through the costliest line of `function`, from there on.
    fn evidence(&self, stacks: &[LossStack], function: FunctionId) -> Option<Vec<Function>> {
        let mut lines = Map::<u32, (f64, Option<(&LossStack, usize)>)>::default();
        for stack in stacks {
            let Some(start) = self.position(&stack.frames, function) else { continue };
            let (time, example) = lines.get_or_default(stack.frames[start].line);
            *time += stack.net;
            if example.is_none_or(|(other, _)| stack.net > other.net) {
                *example = Some((stack, start));
            }
        }
        // The compiler gives some instructions the line zero.
        let cost = |&(line, (time, _)): &(u32, (f64, _))| if line == 0 { 0.0 } else { time };
        let (stack, start) = costliest(lines.into_vec(), 1, cost).pop()?.1.1?;
        Some(self.lines(stack.id, &stack.frames, start))
    }

    fn lines(&self, id: SampledStackId, frames: &[CallSite], start: usize) -> Vec<Function> {
        let mut lines = frames[start..].iter().map(|&site| self.line(site)).collect_vec();
        if let Some(work) = self.sampled(id).kernel {
            let name = format!("[{}]", self.kernel_name(work, frames));
            lines.push(Function { name, file: String::new(), line: 0 });
        }
        if lines.len() > MAX_EVIDENCE_FRAMES {
            lines.drain(MAX_EVIDENCE_FRAMES / 2..lines.len() - MAX_EVIDENCE_FRAMES / 2);
        }
        lines
    }
}

/// Shares `amount` out among the `members`, whose chains agree up to `depth`, by the net time of
/// each function there. With no amount, each gets its net time. Returns the sum of the positive ones.
fn share_out(
    stacks: &mut [LossStack],
    members: &[usize],
    depth: usize,
    amount: Option<f64>,
) -> f64 {
    let mut groups = Map::<Option<FunctionId>, (f64, Vec<usize>)>::default();
    for &index in members {
        let (net, members) =
            groups.get_or_default(stacks[index].chain.functions.get(depth).copied());
        *net += stacks[index].time;
        members.push(index);
    }
    let positive: f64 = groups.values().map(|group| group.0.max(0.0)).sum();
    for (function, (net, members)) in groups.iter().filter(|group| group.1.0 > 0.0) {
        let share = amount.map_or(*net, |amount| amount * net / positive);
        if function.is_some() {
            share_out(stacks, members, depth + 1, Some(share));
            continue;
        }
        let gross: f64 = members.iter().map(|&index| stacks[index].time.max(0.0)).sum();
        members
            .iter()
            .for_each(|&index| stacks[index].net = share * stacks[index].time.max(0.0) / gross);
    }
    positive
}

/// Of the functions that have most of the `whole` in or below them, the innermost. If there is none,
/// it is the one with the most, as long as that is a fair part.
fn innermost_with_most(stacks: &[LossStack], whole: f64) -> Option<FunctionId> {
    let mut functions = Map::<FunctionId, (f64, f64)>::default();
    for stack in stacks {
        for (depth, &function) in stack.chain.functions.iter().enumerate() {
            let (time, depths) = functions.get_or_default(function);
            *time += stack.net;
            *depths += stack.net * depth as f64;
        }
    }
    let merit = |&(_, (time, depths)): &(FunctionId, (f64, f64))| match is_most(time, whole) {
        true => whole + whole / (1.0 + depths / time),
        false => time / (1.0 + depths / time),
    };
    functions.retain(|_, function| function.0 >= SUBSTANTIAL_SHARE * whole);
    Some(costliest(functions.into_vec(), 1, merit).pop()?.0)
}
