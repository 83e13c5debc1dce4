//! Keeps other threads' work out of the report of a *scope*, which is one call of `pdbg::profile`.
//!
//! A scope has all the work of its caller and of the threads that descend from it. Any other thread
//! is an *outsider*, and counts only for the jobs that the scope has given it, and for its tasks.

use pdbg_core::Nanos;
use pdbg_core::record::{ClosureKind, Event, NodeId, SiteId, ThreadId, ThreadRecord};

use super::Fold;
use super::runtimes::RuntimeTracker;
use super::runtimes::pools::WorkOwner;
use super::tasks::sums::TaskSums;
use crate::catalog::{Catalog, NodeTarget};
use crate::collections::map::Set;
use crate::model::ids::CodeLocation;

/// What is known of which work belongs to a scope.
#[derive(Clone, Default)]
pub struct ProfileScope {
    began: Nanos,
    /// The probes that the scope has called, or that were open when it began.
    sites: Set<SiteId>,
    /// The probes that other threads have been in meanwhile.
    others_sites: Set<SiteId>,
    /// The outermost probes of the tasks that were alive when it began.
    older_tasks: Set<SiteId>,
    /// The other outermost probes that a runtime's workers have called since.
    newer_tasks: Set<SiteId>,
    /// A thread of its own, or of a runtime that it uses, has polled tasks.
    pub has_tasks: bool,
    pub ambiguous: AmbiguousWork,
}

/// The running time of shared workers that may have been for the scope or for others.
#[derive(Clone, Copy, Default)]
pub struct AmbiguousWork {
    pub left_out: f64,
    pub included: f64,
}

impl ProfileScope {
    /// Whether a shared thread's runs of the closures that are written at `site` are the scope's
    /// jobs.
    ///
    /// A closure tells where it was written, and not which call made it. So this goes by who else
    /// has called that probe, and who has been seen to use the thread.
    fn gave_job(&self, id: ThreadId, site: SiteId, runtimes: &RuntimeTracker) -> bool {
        let is_sole_caller = !self.others_sites.contains(&site);
        self.sites.contains(&site) && runtimes.may_serve(id, site, is_sole_caller)
    }

    /// Whether `node` is in a task of the scope's. No spawn is seen, so that is any new kind of task on a
    /// runtime that the scope has woken, or has been woken by.
    fn has_task(
        &self,
        id: ThreadId,
        node: NodeId,
        runtimes: &RuntimeTracker,
        catalog: &Catalog,
    ) -> bool {
        runtimes.is_in_used_runtime(id)
            && outermost_probe(node, catalog).is_some_and(|site| self.newer_tasks.contains(&site))
    }

    /// Whether what a shared thread did at `node` for `owner` belongs to the scope.
    #[inline(never)]
    pub fn holds(
        &self,
        id: ThreadId,
        owner: WorkOwner,
        node: NodeId,
        runtimes: &RuntimeTracker,
        catalog: &Catalog,
    ) -> bool {
        match (owner, closure_around(node, catalog)) {
            (WorkOwner::Nobody, _) if self.has_task(id, node, runtimes, catalog) => true,
            (WorkOwner::Node(_), None) => true,
            (WorkOwner::Nobody, None) => {
                !runtimes.is_outsider(id) || runtimes.serves_only_the_scope(id)
            }
            (WorkOwner::Outsider | WorkOwner::Several, None) => false,
            // A job that another thread has spawned may run at any time.
            (WorkOwner::Node(_), Some(site)) => {
                self.sites.contains(&site) || !self.others_sites.contains(&site)
            }
            (WorkOwner::Outsider, Some(site)) if self.others_sites.contains(&site) => false,
            (_, Some(site)) => self.gave_job(id, site, runtimes),
        }
    }

    /// Leaves out what others' tasks waited for. They stay as the causes of the scope's own waits.
    pub fn trim_tasks(&self, sums: &mut TaskSums, catalog: &Catalog) {
        if !self.has_tasks {
            *sums = TaskSums::default();
        }
        let is_others = |site| self.older_tasks.contains(&site) && !self.sites.contains(&site);
        sums.waits.retain(|&node, _| !outermost_probe(node, catalog).is_some_and(is_others));
        sums.kinds.retain(|&kind, _| !matches!(kind, CodeLocation::Probe(site) if is_others(site)));
    }

    /// Counts the `running` time of a shared thread at `node`, if its owner is uncertain.
    pub fn note_ambiguous(
        &mut self,
        id: ThreadId,
        owner: WorkOwner,
        node: NodeId,
        running: f64,
        runtimes: &RuntimeTracker,
        catalog: &Catalog,
    ) {
        let is_unknown = owner == WorkOwner::Several || runtimes.is_in_others_pool(id);
        let is_both = |site| self.sites.contains(&site) && self.others_sites.contains(&site);
        let is_older_task = runtimes.is_in_used_runtime(id)
            && outermost_probe(node, catalog).is_some_and(|site| self.older_tasks.contains(&site));
        match closure_around(node, catalog) {
            None if is_older_task || owner == WorkOwner::Several => {
                self.ambiguous.left_out += running
            }
            Some(site) if is_unknown && is_both(site) => match self.gave_job(id, site, runtimes) {
                true => self.ambiguous.included += running,
                false => self.ambiguous.left_out += running,
            },
            _ => {}
        }
    }
}

impl Fold {
    /// A new fold with this one's definitions, for a scope that `caller` begins inside `node`.
    pub fn for_scope(&self, caller: ThreadId, node: NodeId, at: Nanos) -> Self {
        let path = |node| self.catalog.path(node).map(|node| self.catalog.node(node));
        let sites = path(node).map(|node| node.site).collect();
        let others_calls = self.runtimes.current_nodes_of_others(caller).flat_map(path);
        let others_sites =
            others_calls.filter(|node| !node.resumed).map(|node| node.site).collect();
        Self {
            catalog: self.catalog.rooted_at(node),
            stalls: self.stalls.definitions(),
            spins: self.spins.definitions(),
            runtimes: self.runtimes.for_scope(caller, at),
            scope: Some(ProfileScope {
                began: at,
                sites,
                others_sites,
                older_tasks: self.tasks.live_kinds(),
                ..ProfileScope::default()
            }),
            ..Self::default()
        }
    }

    /// Whether a thread is in the report. A scope's report has its caller, the threads that descend
    /// from it, and the workers of others' pools from their first job for it.
    pub fn is_reported(&mut self, id: ThreadId, record: &ThreadRecord) -> bool {
        let Self { scope: Some(scope), runtimes, catalog, actors, .. } = self else { return true };
        let works_for_scope = |thread, node| {
            !runtimes.is_shared(thread)
                || scope.holds(thread, runtimes.owner(thread), node, runtimes, catalog)
        };
        let mut runs_its_job = false;
        match *record {
            ThreadRecord::Start(parent) => {
                // The thread's own record names its parent too, in case a full ring lost the spawn.
                if let Some((parent, _)) = parent.filter(|&(_, spawned)| spawned >= scope.began)
                    && !runtimes.is_starting(id)
                    && runtimes
                        .current_node(parent)
                        .is_some_and(|node| works_for_scope(parent, node))
                {
                    runtimes.adopt(id);
                }
                return runtimes.is_in_scope(id);
            }
            ThreadRecord::Event(Event::Spawn(child))
                if runtimes.current_node(id).is_some_and(|node| works_for_scope(id, node)) =>
            {
                runtimes.adopt(child);
            }
            ThreadRecord::Event(Event::Enter(node) | Event::Count { node, .. }) => {
                let entered = catalog.node(node);
                let is_new_task = runtimes.is_outsider(id)
                    && runtimes.polls(id)
                    && !entered.resumed
                    && entered.parent == NodeId::ROOT
                    && outermost_probe(node, catalog)
                        .is_some_and(|it| !scope.older_tasks.contains(&it));
                runs_its_job = match entered.closure {
                    _ if !runtimes.is_outsider(id) => !catalog.is_hidden(node),
                    // That the scope uses its runtime may show only at the end.
                    _ if is_new_task => true,
                    None if outermost_probe(node, catalog)
                        .is_some_and(|it| scope.newer_tasks.contains(&it)) =>
                    {
                        runtimes.polls(id)
                    }
                    // A job that began before the scope did is not the scope's, whatever it calls
                    // now.
                    None => false,
                    Some(_) if runtimes.is_worker(id) => scope.gave_job(id, entered.site, runtimes),
                    // The scope's own call of the probe may be counted only later.
                    Some(_) => {
                        scope.gave_job(id, entered.site, runtimes)
                            || runtimes.may_serve(id, entered.site, false)
                    }
                };
                if !entered.resumed && works_for_scope(id, node) {
                    scope.sites.insert(entered.site);
                } else if !entered.resumed && !runtimes.is_worker(id) {
                    scope.others_sites.insert(entered.site);
                }
                if is_new_task {
                    scope.newer_tasks.insert(entered.site);
                }
            }
            _ => {}
        }
        actors.live_mut(id.into()).is_some() || {
            let since = runtimes.serves_since(id, runs_its_job);
            since.inspect(|&since| actors.start(id.into(), since, None)).is_some()
        }
    }
}

/// The site of the outermost node above `node`, if that is a probe.
fn outermost_probe(node: NodeId, catalog: &Catalog) -> Option<SiteId> {
    let outermost =
        catalog.path(node).map(|node| catalog.node(node)).find(|it| it.parent == NodeId::ROOT)?;
    matches!(outermost.target, NodeTarget::Probe(_)).then_some(outermost.site)
}

/// The site that the work at `node` came from: that of its innermost job, or its outermost closure.
fn closure_around(node: NodeId, catalog: &Catalog) -> Option<SiteId> {
    let closures = || catalog.path(node).map(|node| catalog.node(node));
    let job = closures().find(|node| node.closure == Some(ClosureKind::Job));
    job.or_else(|| closures().filter(|node| node.closure.is_some()).last()).map(|node| node.site)
}
