//! Tells what a stack was doing. It belongs to its innermost frame that is known, so a user's closure
//! under rayon is work, and rayon's own frames above it are not.

use pdbg_core::record::StackId;
use pdbg_report::Origin;

use super::{CallSite, FunctionId, StackProfile};
use crate::catalog::function_names::last_segment;
use crate::catalog::mechanisms::{FunctionRole, Mechanism, is_for_another_thread};
use crate::fold::spins::SpinKind;
use crate::model::ids::SampledStackId;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Activity {
    Work,
    Coordination,
    Allocation,
    Recording,
    /// Its frames have no names.
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Default)]
pub struct StackRole {
    pub activity: Activity,
    /// The outermost mechanism between the sample and the code that it ran for.
    pub mechanism: Option<Mechanism>,
    /// For time in the allocator, the mechanism that called it, as a runtime does for each task.
    pub allocates_for: Option<Mechanism>,
    /// It only looked whether another thread was done, or passed the time. In the allocator, it ran
    /// only for the sake of another thread.
    pub is_polling: bool,
    /// The mechanism that had called that code, as rayon calls a closure.
    pub called_by: Option<Mechanism>,
    /// The innermost frame that the user could change, if there is one.
    pub own: Option<CallSite>,
    /// The outermost such frame inside `called_by`, which is the closure that it called.
    pub job: Option<CallSite>,
    /// It is in a poll on one of several async workers, and has not handed that worker over.
    pub is_in_poll: bool,
    pub body: Option<ThreadBody>,
    /// The call that it is in, if that asks for something which seldom changes.
    pub query: Option<FunctionId>,
}

/// The code that a thread was started with. Threads that share it do the same job.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ThreadBody {
    /// The call of its closure, of which std has a copy for each closure.
    CalledAt(u64),
    /// The outermost function of the user's, on a stack without that call.
    Function(FunctionId),
}

impl StackProfile<'_> {
    pub fn role(&self, id: SampledStackId) -> StackRole {
        let (sampled, (frames, chain)) = (self.sampled(id), self.chain(id));
        let stack = self.resolve(sampled.stack);
        let is_own =
            |site: &&CallSite| chain.functions.contains(&self.function(site.function).written_in);
        let mut role = StackRole {
            own: frames.iter().rfind(is_own).copied(),
            body: self
                .call_of_body(sampled.stack)
                .map(ThreadBody::CalledAt)
                .or(frames.iter().find(is_own).map(|site| ThreadBody::Function(site.function))),
            query: self.callee_among(&frames, &chain, &|it| it.is_query),
            ..self.innermost_role(&stack.frames, stack.at_instruction, stack.is_whole)
        };
        let is_carrier =
            |site: &CallSite| matches!(self.role_at(*site), Some(FunctionRole::Carrier(_)));
        let inside = frames.iter().rposition(is_carrier).map_or(0, |carrier| carrier + 1);
        role.job = frames[inside..].iter().find(is_own).copied();
        let last = |is_it: &dyn Fn(CallSite) -> bool| frames.iter().rposition(|&site| is_it(site));
        let worker = last(&|site| self.role_at(site) == Some(FunctionRole::WorkerLoop));
        role.is_in_poll = worker.is_some()
            && worker < last(&|site| Some(site) == role.own)
            && last(&|site| self.function(site.function).name.contains("block_in_place")).is_none();
        let allocator = Some(FunctionRole::Part(Mechanism::Allocator));
        if sampled.is_in_recorder
            || (stack.is_in_recorder && !sampled.is_asleep && sampled.kernel.is_none())
        {
            role.activity = Activity::Recording;
        } else if let Some(entry) = frames.iter().position(|site| self.role_at(*site) == allocator)
        {
            let is_contended =
                |site: &CallSite| is_for_another_thread(&self.function(site.function).name);
            role.is_polling = sampled.spin.is_some() || frames[entry..].iter().any(is_contended);
            role.allocates_for = self.innermost_role(&frames[..entry], 0, true).mechanism;
            (role.activity, role.mechanism) = (Activity::Allocation, Some(Mechanism::Allocator));
        } else if sampled.spin.is_some() || sampled.call() == Some("futex") {
            role.activity = Activity::Coordination;
            role.is_polling |= sampled.spin == Some(SpinKind::Other);
            role.mechanism = match sampled.spin {
                Some(SpinKind::Other) => role.mechanism.max(Some(Mechanism::Spin)),
                Some(SpinKind::Lock) => role.mechanism.max(Some(Mechanism::Lock)),
                None => role.mechanism.or(Some(Mechanism::Wake)),
            };
        }
        if role.activity == Activity::Work
            && sampled.call().is_some_and(|call| call.ends_with("nanosleep"))
        {
            role.activity = Activity::Coordination;
        }
        role
    }

    fn call_of_body(&self, mut stack: StackId) -> Option<u64> {
        let mut found = None;
        while let Some(info) = self.definition(stack) {
            let outermost = self.frames_at(info.address).frames.first().map(|site| site.function);
            if outermost
                .is_some_and(|id| self.function(id).name.ends_with("__rust_begin_short_backtrace"))
            {
                found = self.definition(info.caller).map(|caller| caller.address);
            }
            stack = info.caller;
        }
        found
    }

    /// A name of the user's own decides nothing.
    fn role_at(&self, site: CallSite) -> Option<FunctionRole> {
        let function = self.function(site.function);
        let is_rusts = function.name.contains("::");
        function.role.filter(|_| function.origin != Origin::User || !is_rusts)
    }

    /// The last `at_instruction` frames are those of the sampled instruction.
    fn innermost_role(&self, all: &[CallSite], at_instruction: usize, is_whole: bool) -> StackRole {
        let (mut role, mut has_polled) = (StackRole::default(), false);
        let mut frames = all.iter().rev().enumerate();
        for (depth, &site) in frames.by_ref() {
            let function = self.function(site.function);
            let (activity, mechanism, is_last) = match self.role_at(site) {
                Some(FunctionRole::Poll) => {
                    (role.is_polling, has_polled) = (true, true);
                    (Activity::Coordination, Some(Mechanism::Spin), false)
                }
                Some(FunctionRole::Part(mechanism)) => {
                    let name = last_segment(&function.name);
                    has_polled |= name.starts_with("try_recv");
                    // Taking a lock begins with a try, so the outermost call decides.
                    role.is_polling =
                        has_polled || (mechanism == Mechanism::Lock && name.starts_with("try_"));
                    (Activity::Coordination, Some(mechanism), false)
                }
                Some(FunctionRole::WorkerLoop) => {
                    let is_own = role.activity == Activity::Coordination
                        || (!function.file.is_empty() && depth < at_instruction);
                    role.activity = if is_own { Activity::Coordination } else { Activity::Work };
                    role.mechanism = role.mechanism.max(is_own.then_some(Mechanism::Task));
                    return role;
                }
                Some(FunctionRole::Carrier(mechanism)) => {
                    let is_known = !function.file.is_empty();
                    if role.activity == Activity::Coordination
                        || (is_known && depth < at_instruction)
                    {
                        // Without line tables a lock here may be that of a closure that was inlined.
                        let is_its_own = is_known
                            || mechanism == Mechanism::Bridge
                            || role.mechanism > Some(Mechanism::Barrier);
                        (
                            Activity::Coordination,
                            Some(mechanism).filter(|_| is_its_own),
                            !is_its_own,
                        )
                    } else {
                        role.called_by = Some(mechanism);
                        (Activity::Work, None, true)
                    }
                }
                Some(FunctionRole::Through(
                    mechanism @ (Mechanism::Printing | Mechanism::ProcessStart),
                )) => (Activity::Work, Some(mechanism), false),
                Some(FunctionRole::Through(_)) if role.activity == Activity::Coordination => {
                    continue;
                }
                Some(FunctionRole::Through(_) | FunctionRole::Work) => (Activity::Work, None, true),
                None if function.origin == Origin::System => continue,
                None if !function.has_symbol && function.library.is_empty() => {
                    (Activity::Unknown, None, true)
                }
                None => (Activity::Work, None, true),
            };
            if role.activity == Activity::Unknown {
                role.activity = activity;
            }
            role.mechanism = role.mechanism.max(mechanism);
            if is_last {
                role.called_by = role.called_by.max(self.carrier(frames.map(|(_, site)| *site)));
                return role;
            }
        }
        // All of the user's code has been inlined into std's, or nothing is known of it.
        if role.activity == Activity::Unknown && (is_whole || !all.is_empty()) {
            role.activity = Activity::Work;
        }
        role
    }

    /// The mechanism of the innermost run of a runtime's frames among `frames`, which go outwards.
    fn carrier(&self, frames: impl Iterator<Item = CallSite>) -> Option<Mechanism> {
        let mut found = None;
        for site in frames {
            match self.role_at(site) {
                Some(FunctionRole::Carrier(mechanism)) => found = found.max(Some(mechanism)),
                Some(FunctionRole::WorkerLoop) => return Some(Mechanism::Task),
                None if found.is_some()
                    && self.function(site.function).origin != Origin::System =>
                {
                    break;
                }
                _ => {}
            }
        }
        found
    }
}
