//! Tasks queued behind other code: at a lock, for a permit or a pooled resource, or behind a stage.
//!
//! The primitive decides the kind. The code to change is what the holder, or the stage, did meanwhile.

use super::*;
use crate::catalog::awaits::Primitive;

const RELEASE_BEFORE_AWAIT: Remedy = Remedy::new(
    "do not hold the lock across that await: copy out what it needs and drop the guard first, or lock only \
     to store its result. If the data is only read, share it with no lock",
    "that step may overlap with other holds, and nothing relies on the data staying the same through it",
);
const WORK_OUTSIDE: Remedy = Remedy::new(
    "move that work out of the lock, or split the lock",
    "that work may overlap with other holds, and the parts need not change together",
);
const HOLD_LESS: Remedy = Remedy::new(
    "have that code take fewer permits or connections, or give them back sooner, or give it a pool of its \
     own. Or else make the pool larger",
    "what lies behind the pool can serve more users at once",
);
const MORE_THREADS: Remedy = Remedy::new(
    "give the pool more threads, as with `max_blocking_threads`, or give that slow call a pool of its own",
    "more of those calls may run at once",
);
const SIDE_BY_SIDE: Remedy = Remedy::new(
    "have that stage await its items side by side, by spawning a task for each or with `buffer_unordered`. \
     If it only pauses now and then, a channel with room for the pause will do",
    "the items may be handled in any order, and whatever it awaits can take several at once",
);
const MORE_TASKS: Remedy = Remedy::new(
    "run that stage in twice the tasks, or spawn a task for each item",
    "it keeps no state from one item to the next, and later stages do not need the items in order",
);

/// The waits that one edit would end.
struct Queue {
    primitive: Primitive,
    /// The longest first.
    routes: Vec<Route>,
    /// The `await` of the first.
    node: NodeId,
    causes: CauseTimes,
    /// The name of the code with the most of that time.
    culprit: String,
    covered: f64,
}

pub fn find<'a>(profile: &'a Profile<'a>) -> Vec<Candidate<'a>> {
    queues(profile).into_iter().filter_map(|queue| candidate(profile, queue)).collect_vec()
}

/// A lock has many nodes: one for each `await` of it, and for each way to get there. Its waiters queue
/// behind those at all the others.
fn queues(profile: &Profile<'_>) -> Vec<Queue> {
    let waits = profile.tasks.sums.waits.iter().collect_vec();
    let waits = costliest(waits, MAX_LISTED_ROWS, |it| it.1.causes.total());
    let places = waits.iter().filter_map(|it| Some((it.0, profile.primitive(it.0)?))).collect_vec();
    let routes_at = |&(node, primitive): &(NodeId, Primitive)| match primitive {
        // One wake there does not keep another waiter waiting.
        Primitive::Notification => Vec::new(),
        Primitive::Join | Primitive::Reply => vec![Route::Queued(node)],
        _ => vec![Route::Queued(node), Route::Served(node)],
    };
    let mut queues = Vec::<Queue>::new();
    for place @ &(node, primitive) in &places {
        let Some(waits) = profile.tasks.sums.waits.get(&node) else { continue };
        let alike = places.iter().filter(|it| it.1 == primitive).flat_map(routes_at).collect_vec();
        let mut causes = CauseTimes::default();
        let of_queue = waits.causes.iter().filter(|it| alike.contains(&it.0.route));
        of_queue.for_each(|it| causes.add(it.0, it.1));
        let Some(culprit) =
            profile.named_causes(&causes).into_iter().find(|it| it.largest.source.is_code())
        else {
            continue;
        };
        let (routes, covered) = (routes_at(place), waits.covered.time.min(causes.total()));
        match queues.iter_mut().find(|it| (it.primitive, &it.culprit) == (primitive, &culprit.name))
        {
            Some(queue) => {
                queue.routes.extend(routes);
                queue.causes.add_scaled(&causes, 1.0);
                // They overlap as if by chance.
                queue.covered += covered
                    * (1.0 - profile.task_scale() * queue.covered / profile.wall()).max(0.0);
            }
            None => queues.push(Queue {
                primitive,
                routes,
                node,
                causes,
                culprit: culprit.name,
                covered,
            }),
        }
    }
    queues
}

fn candidate<'a>(profile: &'a Profile<'a>, queue: Queue) -> Option<Candidate<'a>> {
    let Queue { primitive, routes, node, causes, culprit, covered } = queue;
    let top = profile.named_causes(&causes).into_iter().find(|it| it.name == culprit)?;
    let (source, waited) = (top.largest.source, causes.total());
    let computes = matches!(source, Source::Ran(_));
    let (kind, remedy) = match primitive {
        Primitive::Mutex | Primitive::RwLock | Primitive::Queue => (
            FindingKind::LockContention,
            if computes { WORK_OUTSIDE } else { RELEASE_BEFORE_AWAIT },
        ),
        Primitive::Semaphore | Primitive::Pool => (FindingKind::PoolExhaustion, HOLD_LESS),
        Primitive::Join => (FindingKind::PoolExhaustion, MORE_THREADS),
        // A task that waits for work is idle, unless whoever makes that is busy.
        Primitive::Channel if !computes => return None,
        _ => (FindingKind::SlowStage, if computes { MORE_TASKS } else { SIDE_BY_SIDE }),
    };
    // A queue of tasks that only wait to be woken, or for a core, is no fault of any code in it.
    if !is_most(causes.time_of(&|cause| cause.source.is_code()), waited) {
        return None;
    }
    let share = |cause: TaskCause| match cause.source {
        _ if !routes.contains(&cause.route) => 0.0,
        Source::Ran(_) if kind == FindingKind::SlowStage => 0.5,
        Source::Awaited(_) if primitive == Primitive::Channel => 0.0,
        _ => 1.0,
    };
    let gain = task_wall_gain(profile, &share, covered);
    // A holder has to do what it did all the same. Only a stage is to do that side by side.
    let own = |cause: TaskCause| f64::from(u8::from(cause == source.by(Route::Own)));
    let kinds = profile.tasks.sums.kinds.values().filter(|_| kind != FindingKind::SlowStage);
    let stays = kinds.map(|it| it.covered.time * it.causes.sum(&own) / it.causes.total().max(1.0));
    let most = profile.wall() - profile.task_scale() * stays.fold(0.0, f64::max);
    let gain = Gain::of_wall(gain.wall.min(most)).estimated();
    let gain = if gain.wall < min_gain_over_noise(profile) { Gain::of_wall(0.0) } else { gain };
    let latency = latency_gain(profile, &|cause| routes.contains(&cause.route));
    let subject = profile.route_name(routes[0])?;
    let confidence =
        if primitive == Primitive::Queue { Confidence::Suspected } else { Confidence::Measured };
    let loss = Loss { confidence, ..loss_at(profile, source, kind, &subject, gain) };
    let describe = move |words: &Phrases<'_>| {
        let (what, who) = match primitive {
            Primitive::Join => {
                ("for a thread of the blocking pool", "the thread did other jobs, and")
            }
            Primitive::Reply => ("behind others for a reply", "the task that replies"),
            Primitive::FullChannel => ("for room in a channel", "the receiver"),
            Primitive::Channel => ("at an empty channel", "the sender"),
            Primitive::Semaphore => ("for a semaphore's permit", "a holder"),
            Primitive::Pool => ("for a pool's resource", "a holder"),
            Primitive::Queue => ("at an async lock or semaphore", "a holder"),
            _ => ("at an async lock", "its holder"),
        };
        let message = format!(
            "Tasks waited {} {what}, in {}. For {} of that, {who} {}.",
            duration(profile.task_scale() * waited),
            words.source(Source::Awaited(node)),
            figures::share(top.time as u64, waited as u64),
            words.doing(source),
        );
        Description { message, remedy: remedy.clone() }
    };
    Some(Candidate { latency, ..Candidate::new(loss, describe) })
}
