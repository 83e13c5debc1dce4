//! Books a thread's time to the probe that launched its work, and keeps other threads' work out of
//! the report on a part of the run.

use pdbg_core::Nanos;
use pdbg_core::record::{ClosureKind, Event, Fact, NodeId, Outcome, SiteId, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Analysis;
use super::catalog::{Catalog, Target};
use super::history::{Stretch, length};
use super::ledger::Account;
use super::runtimes::signs::Sign;
use super::runtimes::{Owner, Placed, Portions, Shares, Starvation};
use super::terms::{Source, Terms};
use super::waits::Ended;

/// What the analysis of a part of the run knows of its bounds.
#[derive(Clone, Default)]
pub(super) struct Part {
    /// The probes that it has called, or that were open when it began.
    sites: FxHashSet<SiteId>,
    /// Those that other threads have called meanwhile.
    others_sites: FxHashSet<SiteId>,
    /// The running time of shared workers that may have been for it or for others: that which was
    /// left out, and that which was not.
    pub(super) left_out: f64,
    pub(super) mixed: f64,
}

impl Part {
    /// Whether the closure that `node` is in, if there is one, is from the part's own code.
    fn wrote(&self, node: NodeId, catalog: &Catalog) -> Option<bool> {
        closure_around(node, catalog).map(|site| self.sites.contains(&site))
    }

    /// A shared worker has run at `node` while the part and others were both waiting for its pool.
    fn note_doubt(&mut self, node: NodeId, running: f64, catalog: &Catalog) {
        let is_both = |site| self.sites.contains(&site) && self.others_sites.contains(&site);
        match closure_around(node, catalog) {
            None => self.left_out += running,
            Some(site) if is_both(site) => self.mixed += running,
            Some(_) => {}
        }
    }

    /// Whether what a shared thread did at `node` for `owner` belongs to the part.
    fn holds(&self, owner: Owner, node: NodeId, is_stranger: bool, catalog: &Catalog) -> bool {
        match owner {
            // A job that another thread has spawned may run at any time.
            Owner::Node(_) => closure_around(node, catalog).is_none_or(|site| {
                self.sites.contains(&site) || !self.others_sites.contains(&site)
            }),
            Owner::Stranger => closure_around(node, catalog).is_some_and(|site| {
                self.sites.contains(&site) && !self.others_sites.contains(&site)
            }),
            Owner::Several => self.wrote(node, catalog) == Some(true),
            Owner::Nobody => self.wrote(node, catalog).unwrap_or(!is_stranger),
        }
    }
}

impl Analysis {
    /// A new analysis that knows this one's definitions, for a part of the run that `caller` is about
    /// to begin `at` this time, inside `node`. The probes that are open there are left out of its
    /// report. Feed it the caller's start, and then the records of all threads.
    #[must_use]
    pub fn for_part(&self, caller: ThreadId, node: NodeId, at: Nanos) -> Self {
        let sites = self.catalog.path(node).map(|node| self.catalog.node(node).site).collect();
        Self {
            catalog: self.catalog.rooted_at(node),
            stalls: self.stalls.definitions(),
            spins: self.spins.definitions(),
            runtimes: self.runtimes.for_part(caller, at),
            part: Some(Part { sites, ..Part::default() }),
            ..Self::default()
        }
    }

    /// Whether the report is on a thread. That on a part has its caller, those that descend from
    /// it, and from their first job for it, the workers of others' pools.
    pub(super) fn admits(&mut self, id: ThreadId, fact: &Fact) -> bool {
        let Some(part) = &mut self.part else { return true };
        let entered = match *fact {
            Fact::Event(Event::Enter(node) | Event::Count { node, .. }) => Some(node),
            _ => None,
        };
        if let Some(node) = entered.filter(|&node| !self.catalog.node(node).resumed) {
            let (runtimes, site) = (&self.runtimes, self.catalog.node(node).site);
            if !runtimes.is_shared(id) || part.holds(runtimes.owner(id), node, true, &self.catalog)
            {
                part.sites.insert(site);
            } else if !runtimes.is_worker(id) {
                part.others_sites.insert(site);
            }
        }
        if self.threads.live_mut(id).is_some() || matches!(fact, Fact::Start(_)) {
            return !matches!(fact, Fact::Start(_)) || self.runtimes.is_welcome(id);
        }
        let runs_its_closure =
            entered.and_then(|node| part.wrote(node, &self.catalog)) == Some(true);
        let since = self.runtimes.serves_since(id, runs_its_closure);
        since.inspect(|&since| self.threads.start(id, since, None)).is_some()
    }

    /// Gives a stretch that a thread has just closed to those that it worked for.
    pub(super) fn map_work(&mut self, id: ThreadId, stretch: &mut Stretch) {
        let Self { threads, runtimes, catalog, .. } = self;
        let (Some(thread), shares) =
            (threads.live_mut(id), runtimes.shares(id, &stretch.span, false))
        else {
            return;
        };
        if runtimes.is_worker(id) {
            thread.portions.share_out(&thread.ledger, &shares);
        } else if runtimes.polls(id) && stretch.terms.sum().blocked > 0.0 {
            runtimes.slept(id, &stretch.span, &thread.portions.gains(&thread.ledger), catalog);
        }
        if shares.iter().any(|share| matches!(share.0, Owner::Node(_))) {
            let parts = stretch.parts.iter_mut().map(|part| &mut part.terms);
            parts
                .chain([&mut stretch.terms])
                .for_each(|terms| *terms = owned(terms, &shares, catalog));
        }
    }

    /// The probe that a sample at `node` counts for.
    pub(super) fn sampled_probe(&self, id: ThreadId, node: NodeId) -> Option<SiteId> {
        let probe = |node| match self.catalog.node(node).target {
            Target::Probe(site) => Some(site),
            _ => None,
        };
        probe(node).or_else(|| match self.runtimes.owner(id) {
            Owner::Node(launch) => probe(launch),
            _ => None,
        })
    }

    /// A worker's sleep is two waits: for the end of the construct that starved it, and for the next.
    pub(super) fn split_wait(&self, mut wait: Ended) -> impl Iterator<Item = Ended> + use<> {
        let Ended { thread, node, instance, .. } = wait;
        let mut tail = None;
        match self.runtimes.starvation(thread, node, &wait.span, &self.catalog) {
            Some(Starvation::InTail { construct, workers }) => {
                let span = wait.span.start..construct.span.end;
                let load = wait.load * length(&span) / length(&wait.span);
                (wait.span.start, wait.load) = (span.end, wait.load - load);
                let starved = Some(Starvation::InTail { construct, workers });
                tail = Some(Ended { span, load, outcome: Outcome::Woken, starved, ..wait });
            }
            starved => wait.starved = starved,
        }
        if self.catalog.node(node).sign == Some(Sign::RayonIdle) {
            wait.starved = self.runtimes.between(thread, instance, &wait.span);
        }
        tail.into_iter().chain([wait])
    }

    /// Takes a wait that has just been booked, and says whether the report is to explain it.
    pub(super) fn map_wait(&mut self, wait: &Ended) -> bool {
        let Self { threads, runtimes, catalog, part, .. } = self;
        let Ended { thread: id, node, .. } = *wait;
        runtimes.waited(id, node, &wait.span, catalog);
        let is_idle = catalog.node(node).sign.is_some() && runtimes.is_worker(id);
        if let Some(thread) = threads.live_mut(id).filter(|_| runtimes.is_worker(id)) {
            thread.portions.share_out(&thread.ledger, &runtimes.shares(id, &wait.span, is_idle));
        }
        part.as_ref().filter(|_| runtimes.is_shared(id) && !is_idle).is_none_or(|part| {
            part.holds(runtimes.owner(id), node, runtimes.is_stranger(id), catalog)
        })
    }

    /// Places the accounts of a thread that is ending. It gives nothing where all are its own. Of
    /// a thread that others share, only what belongs to the part is left in `accounts`.
    pub(super) fn place(
        &mut self,
        id: ThreadId,
        portions: &Portions,
        accounts: &mut FxHashMap<NodeId, Account>,
    ) -> Placed {
        let Self { runtimes, catalog, part, .. } = self;
        let rest = if runtimes.is_worker(id) { Owner::Nobody } else { runtimes.owner(id) };
        let mut part = part.as_mut().filter(|_| runtimes.is_shared(id));
        let mut placed = Placed::default();
        if part.is_none() && rest == Owner::Nobody && !runtimes.is_worker(id) {
            return placed;
        }
        for (node, account) in std::mem::take(accounts) {
            for (owner, mut piece) in portions.split(node, account, rest) {
                if let Some(part) = part.as_mut().filter(|_| owner == Owner::Several) {
                    part.note_doubt(node, piece.running, catalog);
                }
                if let Some(part) = &part
                    && !part.holds(owner, node, runtimes.is_stranger(id), catalog)
                {
                    // A worker's sleeps are in the report, whoever else was there.
                    if runtimes.is_worker(id) && node == NodeId::ROOT {
                        piece = Account { sync: piece.sync, ..Account::default() };
                    } else if catalog.node(node).parent != NodeId::ROOT
                        || catalog.node(node).sign.is_none()
                    {
                        continue;
                    }
                }
                let launch = if let Owner::Node(launch) = owner { launch } else { NodeId::ROOT };
                *accounts.entry(node).or_default() += &piece;
                *placed.entry((launch, node)).or_default() += &piece;
            }
        }
        placed
    }
}

/// The site that the work at `node` came from: that of its innermost job, or its outermost closure.
fn closure_around(node: NodeId, catalog: &Catalog) -> Option<SiteId> {
    let closures = || catalog.path(node).map(|node| catalog.node(node));
    let job = closures().find(|node| node.closure == Some(ClosureKind::Job));
    job.or_else(|| closures().filter(|node| node.closure.is_some()).last()).map(|node| node.site)
}

/// The same terms, with the time outside every probe given to those that launched it.
fn owned(terms: &Terms, shares: &Shares, catalog: &Catalog) -> Terms {
    let mut owned = Terms::default();
    for (source, split) in terms.iter() {
        if source != Source::Unprobed {
            owned.add(source, split);
            continue;
        }
        for &(owner, share) in shares {
            let source = if let Owner::Node(node) = owner { catalog.source(node) } else { source };
            owned.add(source, split * share);
        }
    }
    owned
}
