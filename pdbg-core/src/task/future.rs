//! Charges a future per poll, on whichever thread polls it.

use std::future::Future;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};

use super::poll::{TaskPoll, current_task, note_awaiting, replace_awaiting};
use super::waker::{is_on_stack, watched};
use super::whole_call::CallTimer;
use crate::call_tree::{NULL_NODE, Node, NodeKey};
use crate::probe::{Guard, enter, enter_as};
use crate::site::Site;
use crate::state::task_window::TaskKey;
use crate::thread::{self, cursor};
use crate::{Nanos, clock};

/// The most open probes of one future that are entered again at each poll.
const MAX_RESUMED_PROBES: usize = 16;

/// A future whose probes are left when it is suspended, and entered again when it is polled.
///
/// It borrows the real future, so that an `async fn` holds its state once and not twice.
pub struct Polled<'a, F> {
    future: Pin<&'a mut F>,
    state: PollState,
}

#[derive(Default)]
struct PollState {
    site: Option<&'static Site>,
    suspension: Option<Suspension>,
    timer: Option<CallTimer>,
}

struct Suspension {
    /// The innermost probe that was open, in the tree of the thread that last polled.
    innermost: &'static Node,
    /// How many probes were open, not counting the future's own.
    open: u8,
    since: Nanos,
}

impl<'a, F> Polled<'a, F> {
    /// A future that is one call of `site`.
    pub fn new(site: &'static Site, future: Pin<&'a mut F>) -> Self {
        Self { future, state: PollState { site: Some(site), ..PollState::default() } }
    }

    /// A future that has probes inside it, but is not one itself.
    pub fn unprobed(future: Pin<&'a mut F>) -> Self {
        Self { future, state: PollState::default() }
    }
}

/// A poll in progress. If the future panics, its fields end it, in their order.
struct OpenPoll {
    task: Option<TaskPoll>,
    guard: Option<Guard>,
    own: &'static Node,
    /// Where a sibling of the future's has been suspended in this poll of their task.
    beside: Option<&'static Node>,
    waker: Option<ManuallyDrop<Waker>>,
}

impl<F: Future> Future for Polled<'_, F> {
    type Output = F::Output;

    /// In a function of its own, the user's code could be inlined under the recorder's name.
    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let Self { future, state } = self.get_mut();
        let open = state.begin(context.waker());
        let poll = match &open.waker {
            Some(waker) => future.as_mut().poll(&mut Context::from_waker(waker)),
            None => future.as_mut().poll(context),
        };
        state.end(open, poll.is_pending());
        poll
    }
}

impl PollState {
    #[inline(never)]
    fn begin(&mut self, waker: &Waker) -> OpenPoll {
        let (is_first, outer) = (self.suspension.is_none(), current_task());
        let guard = self.site.map(|site| enter_poll(site, is_first));
        let own = cursor().get();
        let is_other_task =
            |&key: &TaskKey| outer.is_none_or(|it| it != key && !is_on_stack(waker));
        let key = TaskKey::of(waker.data().addr()).filter(is_other_task);
        let task = key.map(|key| TaskPoll::begin(key, own, is_first));
        match (self.suspension.take(), self.site) {
            (Some(suspension), site) => suspension.resume(site),
            (None, Some(site)) => self.timer = CallTimer::begin(site, outer.is_none()),
            (None, None) => {}
        }
        let waker = key.and_then(|_| watched(waker));
        OpenPoll { task, guard, own, beside: replace_awaiting(None), waker }
    }

    #[inline(never)]
    fn end(&mut self, OpenPoll { mut task, guard, own, beside, .. }: OpenPoll, is_pending: bool) {
        if is_pending {
            note_awaiting(cursor().get());
            self.suspension = Some(Suspension::begin(own));
            task.iter_mut().for_each(|task| task.is_pending = true);
        } else {
            replace_awaiting(beside);
            self.timer = None;
        }
        drop(task);
        if let Some(guard) = guard {
            guard.leave(own);
        }
    }
}

/// Enters `site` for its first poll, which counts as the call, or for a later one.
#[inline(always)]
pub(super) fn enter_poll(site: &'static Site, is_first: bool) -> Guard {
    if is_first {
        enter(site)
    } else {
        Guard::new(site, enter_as(site, NodeKey::resumption(site.id())))
    }
}

/// The call of `site` that has just been entered again was suspended for this `time`.
#[inline(always)]
pub(super) fn charge_suspension(site: &Site, time: Nanos) {
    let node = cursor().get();
    if node.is_of(site) && !node.recursive {
        node.suspended.add_time(time);
    }
}

impl Suspension {
    /// Leaves every probe below `own`.
    fn begin(own: &'static Node) -> Self {
        let innermost = cursor().get();
        // The thread may not have been recorded until a probe inside the future was entered.
        let own = if own.is(&NULL_NODE) { innermost.path().last().unwrap_or(own) } else { own };
        let mut open = 0;
        if !innermost.is(own) {
            // A guard from outside the future may have been dropped in it, and `own` left with it.
            let is_inner = |node: &&Node| !node.is(own) && node.parent.is_some();
            for node in innermost.path().take_while(is_inner).take(MAX_RESUMED_PROBES) {
                node.site.suspendable.store(true, Relaxed);
                open += 1;
                // A recursive node's parent is not its caller.
                if node.recursive {
                    break;
                }
            }
            thread::update(&mut |recorder| recorder.leave_to(own));
        }
        let since = if own.is(&NULL_NODE) { Nanos::ZERO } else { clock::now_unordered() };
        Self { innermost, open, since }
    }

    #[inline(always)]
    fn resume(mut self, site: Option<&'static Site>) {
        if self.since == Nanos::ZERO {
            return;
        }
        let suspended = clock::now_unordered() - self.since;
        site.into_iter().for_each(|site| charge_suspension(site, suspended));
        for site in self.take_open() {
            enter_again(site);
            charge_suspension(site, suspended);
        }
        // Nothing is left open for its destructor.
        std::mem::forget(self);
    }

    /// The probes that were open, outermost first.
    fn take_open(&mut self) -> impl Iterator<Item = &'static Site> + use<> {
        let (innermost, levels) = (self.innermost, 0..std::mem::take(&mut self.open));
        levels.rev().filter_map(move |level| Some(innermost.path().nth(level.into())?.site))
    }
}

/// The future is cancelled, and its guards are dropped next. Where the canceller is inside the same
/// probe as one of them, that guard needs an entry of its own to leave, or it would leave theirs.
impl Drop for Suspension {
    fn drop(&mut self) {
        for site in self.take_open() {
            if cursor().get().path().any(|node| node.is_of(site)) {
                enter_again(site);
            }
        }
    }
}

/// The guard that the future holds will leave this entry.
fn enter_again(site: &'static Site) {
    enter_as(site, NodeKey::resumption(site.id()));
}
