//! Who is still waiting at the end, with each wait named and located.

use std::cmp::Reverse;

use pdbg_core::record::{KernelWork, NodeId, PendingWait, ThreadId};
use pdbg_report::Waiting;

use super::Profile;
use super::stacks::FunctionId;
use super::stacks::roles::ThreadBody;
use crate::catalog::awaits::{AwaitClass, Primitive};
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::Order;
use crate::fold::pending::{PendingThread, PendingWaits};
pub use crate::fold::tasks::pending::TaskGroup;
use crate::model::ids::{CodeLocation, SampledStackId, WaitRole};
use crate::model::task_cause::Source;
use crate::thresholds::*;

#[derive(Default)]
pub struct PendingProfile {
    pub threads: Map<ThreadId, WaitingThread>,
    /// The threads that are in no wait that lasts, each with whether it may be at work.
    pub others: Vec<(ThreadId, bool)>,
    pub tasks: Vec<LiveTasks>,
}

pub struct WaitingThread {
    pub wait: PendingWait,
    /// `None` for a sleep outside the waits that are measured.
    pub role: Option<WaitRole>,
    pub row: Waiting,
    /// The code that it was started with, and its function that waits.
    job: Option<(ThreadBody, FunctionId)>,
}

/// Tasks of one kind, in one state.
pub struct LiveTasks {
    pub kind: CodeLocation,
    pub group: TaskGroup,
    /// The node of their `await`, and their row, if they are suspended.
    pub wait: Option<(NodeId, Waiting)>,
    /// They queue for a lock, a permit or a pooled resource.
    pub is_at_lock: bool,
}

impl PendingProfile {
    pub fn new(pending: PendingWaits, profile: &Profile<'_>) -> Self {
        let (mut places, mut threads) = (Map::default(), Map::default());
        for (thread, PendingThread { wait, stack, is_idle }) in pending.threads.into_vec() {
            let site = profile.catalog().node(wait.node).site;
            let stack = stack.or_else(|| profile.names.stacks.of_site.get(&site).copied());
            let (row, job) = places
                .get_or_insert_with((wait.node, stack, wait.line), || place(profile, &wait, stack))
                .clone();
            let row = Waiting {
                waiter: profile.thread_name(thread),
                waited_ns: (profile.run.end - wait.since).0,
                holders: wait.holders.iter().map(|&it| profile.thread_name(it)).collect_vec(),
                idle: is_idle,
                ..row
            };
            let role = profile.catalog().node(wait.node).role;
            threads.insert(thread, WaitingThread { wait, role, row, job });
        }
        settle_idle_locks(&mut threads);
        let is_unsampled = |thread| profile.run.samples.is_some() && !threads.contains_key(&thread);
        let others = pending.others.into_iter().map(|(id, works)| (id, works || is_unsampled(id)));
        let tasks = pending.tasks.into_vec().into_iter().filter(|_| !profile.run.has_lost_tasks);
        let tasks = tasks.map(|((kind, node), group)| live_tasks(profile, kind, node, group));
        Self { others: others.collect_vec(), tasks: tasks.collect_vec(), threads }
    }

    /// The report's rows, in which those that wait alike are one.
    pub fn rows(&self) -> Vec<Waiting> {
        let threads = self.threads.values().map(|thread| &thread.row);
        let tasks = self.tasks.iter().filter_map(|tasks| Some(&tasks.wait.as_ref()?.1));
        let mut all = threads.chain(tasks).collect_vec();
        all.order_by_key(|row| (row.idle, row.joining, Reverse(row.waited_ns)));
        let mut rows = Map::<_, Waiting>::default();
        for row in all {
            let kind = row.tasks.then_some(&row.waiter);
            let key = (kind, &row.object, &row.function, row.line, &row.holders, row.idle);
            rows.get_or_insert_with(key, || Waiting { count: 0, ..row.clone() }).count += row.count;
        }
        rows.into_vec().into_iter().map(|row| row.1).take(MAX_LISTED_ROWS).collect_vec()
    }
}

impl Profile<'_> {
    /// A thread's name for a sentence, even if it shares a row.
    pub fn thread_name(&self, thread: ThreadId) -> String {
        self.name_of(thread.into()).map_or_else(|| format!("thread-{}", thread.0), String::from)
    }
}

/// What all waits at one node and stack have in common.
fn place(
    profile: &Profile<'_>,
    wait: &PendingWait,
    stack: Option<SampledStackId>,
) -> (Waiting, Option<(ThreadBody, FunctionId)>) {
    let (catalog, stacks) = (profile.catalog(), &profile.names.stacks);
    let object = catalog.object_at(wait.node).map(|object| catalog.object(object));
    let code = stack.and_then(|stack| stacks.culprit(vec![(stack, 1.0)], 0.0));
    let sampled = code.as_ref().map(|code| code.line());
    let of_stack = sampled.as_ref().filter(|it| it.line > 0).map(|it| (&*it.file, it.line));
    let of_object = object.filter(|_| catalog.is_hidden(wait.node)).map(|it| (&*it.file, it.line));
    let (file, line) = of_stack.or(wait.line).or(of_object).unwrap_or_default();
    let call = match wait.sampled {
        Some((_, KernelWork::SystemCall(Some(name)))) => name,
        _ => "the kernel",
    };
    // A probe on a block says more than the function that it is in.
    let probe = profile.names.probe_at(wait.node);
    let function = sampled.as_ref().map(|it| &*it.name).filter(|it| !probe.starts_with(it));
    let row = Waiting {
        waiter: String::new(),
        tasks: false,
        count: 1,
        object: object.map_or(call, |object| &object.name).to_owned(),
        function: function.unwrap_or(probe).to_owned(),
        file: file.to_owned(),
        line,
        waited_ns: 0,
        holders: Vec::new(),
        idle: false,
        joining: catalog.node(wait.node).role == Some(WaitRole::Join),
        stack: code.map(|code| code.stack).unwrap_or_default(),
    };
    let role = stack.map(|stack| stacks.role(stack));
    (row, role.and_then(|role| Some((role.body?, role.own?.function))))
}

/// The workers of a pool may share a receiver under a lock. One then waits for work with the lock held,
/// and the others, which run the same code, are as idle as it is. Stacks tell that from a hang.
fn settle_idle_locks(threads: &mut Map<ThreadId, WaitingThread>) {
    let mut idle = Map::<_, Vec<ThreadId>>::default();
    for (id, thread) in
        threads.iter().filter(|it| it.1.row.idle && it.1.role != Some(WaitRole::Lock))
    {
        thread.job.into_iter().for_each(|job| idle.get_or_default(job).push(*id));
    }
    for thread in threads.values_mut().filter(|it| it.role == Some(WaitRole::Lock)) {
        let holders = &thread.wait.holders;
        let may_hold = |other| holders.is_empty() || holders.contains(other);
        if let Some(job) = thread.job {
            thread.row.idle = idle.get(&job).is_some_and(|idle| idle.iter().any(may_hold));
        }
    }
}

fn live_tasks(
    profile: &Profile<'_>,
    kind: CodeLocation,
    node: Option<NodeId>,
    group: TaskGroup,
) -> LiveTasks {
    use Primitive::*;
    let primitive = node.and_then(|node| profile.primitive(node));
    let is_at_lock = matches!(primitive, Some(Mutex | RwLock | Semaphore | Pool | Queue));
    let row = |node| {
        let code = profile.source_line(Source::Awaited(node));
        let is_event = profile.catalog().node(node).await_class == Some(AwaitClass::Event);
        let unknown = if is_event { "timer or socket" } else { "await" };
        Waiting {
            waiter: profile.names.probe(kind).to_owned(),
            tasks: true,
            count: group.count,
            object: primitive.map_or(unknown, Primitive::name).to_owned(),
            function: code.name,
            file: code.file,
            line: code.line,
            waited_ns: (profile.run.end - group.since).0,
            holders: Vec::new(),
            idle: !is_at_lock && !matches!(primitive, Some(FullChannel | Reply | Join)),
            joining: primitive == Some(Join),
            stack: Vec::new(),
        }
    };
    LiveTasks { kind, group, wait: node.map(|node| (node, row(node))), is_at_lock }
}
