//! Explains the waits that were too brief and too many to trace, from the sample that was traced.

use pdbg_core::Nanos;
use pdbg_core::record::{BRIEF_HOLD, BRIEF_SIGNAL, NodeId};

use super::EndedWait;
use super::explanation::is_idle;
use super::groups::{WaitGroup, WaitSite};
use crate::catalog::Catalog;
use crate::collections::map::Map;
use crate::model::account::TimeAccount;
use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::model::ids::{CodeLocation, ObjectId};
use crate::thresholds::*;

/// The summed charges of the traced holds or waits at one node.
#[derive(Clone, Default)]
struct TracedSample {
    /// Of the kind that is never traced in full.
    brief: Charges,
    /// Those that lasted longer, by the band of their length.
    longer: Map<u32, Charges>,
    /// Those that stand for others only if nothing else does: a barrier's first round, which has the
    /// threads' starts in it, and the first after a gap.
    untypical: Charges,
}

/// Each band's lengths are up to four times those of the band below.
fn band(length: Nanos) -> u32 {
    length.0.max(1).ilog(4)
}

impl TracedSample {
    fn note_longer(&mut self, terms: &Charges, length: Nanos) {
        self.longer.get_or_default(band(length)).accumulate(terms, MAX_CHARGES);
    }

    fn up_to(&self, last_band: u32) -> Option<Charges> {
        let mut sum = Charges::default();
        for (_, terms) in self.longer.iter().filter(|(band, _)| *band <= last_band) {
            sum.accumulate(terms, MAX_CHARGES);
        }
        Some(sum).filter(|sum| sum.sum().total() > 0.0)
    }

    fn typical(&self) -> Option<Charges> {
        let any = |terms: &Charges| (terms.sum().total() > 0.0).then(|| terms.clone());
        any(&self.brief).or_else(|| self.up_to(u32::MAX)).or_else(|| any(&self.untypical))
    }

    /// Those most like the ones that were thinned out for being under this `length`.
    fn thinned(&self, length: Nanos) -> Option<Charges> {
        self.up_to(band(length)).or_else(|| self.typical())
    }

    /// The same with only the latency of waking told apart, which is far quicker to add up.
    fn outline(&self, length: Nanos) -> Option<Charges> {
        let (mut all, mut waking) = (TimeByState::default(), 0.0);
        for (_, terms) in self.longer.iter().filter(|it| it.0 <= band(length)) {
            all += terms.sum();
            waking += terms.get(ChargedTo::WakeUp);
        }
        if all.total() <= 0.0 {
            return self.typical();
        }
        let mut outline = Charges::of(ChargedTo::WakeUp, TimeByState::running(waking));
        outline.add(ChargedTo::Other, TimeByState { running: all.running - waking, ..all });
        Some(outline)
    }
}

/// Some `time`, of which the part that was `thinned` is like the one sample, and the rest like the other.
fn mixed(time: f64, (thinned, like): (f64, Option<Charges>), rest: &Charges) -> Charges {
    let (thinned, mut all) = (thinned.clamp(0.0, time), Charges::default());
    all.add_as(like.as_ref().unwrap_or(rest), thinned);
    all.add_as(rest, time - thinned);
    all
}

#[derive(Clone, Default)]
pub struct UntracedWaits {
    holds: Map<NodeId, TracedSample>,
    /// For each node, the waiting of others that its traced holds have already been charged with.
    explained: Map<NodeId, f64>,
    waits: Map<NodeId, TracedSample>,
}

/// For each node, what its untraced waiting is made of.
pub struct UntracedCauses(Map<NodeId, Charges>);

impl UntracedWaits {
    /// Whether the waits at `node` that are being thinned out are idle ones. Brief waits never are.
    pub fn are_idle(&self, node: NodeId, catalog: &Catalog) -> bool {
        let thinning = catalog.thinning_now;
        let thinned = || self.sample_of_waits(node, catalog)?.outline(thinning.min_signal());
        thinning.of_waits() > 1
            && catalog.node(node).role.zip(thinned()).is_some_and(|(role, it)| is_idle(&it, role))
    }

    /// Adds what a hold contained. A brief hold that took longer than is `usual` was slowed by its
    /// own recording or by an interrupt. That looks like the `holder`'s time and would swamp the
    /// sample, so it is taken out.
    pub(super) fn note_hold(
        &mut self,
        node: NodeId,
        mut contents: Charges,
        holder: CodeLocation,
        usual: Option<f64>,
    ) {
        let length = contents.sum().total();
        let is_brief = length < BRIEF_HOLD.as_f64();
        let added = usual.filter(|_| is_brief).map_or(0.0, |usual| (length - usual).max(0.0));
        contents.add(holder.into(), TimeByState::running(-added));
        let (sample, contents) = (self.holds.get_or_default(node), contents.positive());
        match is_brief {
            true => sample.brief.accumulate(&contents, MAX_CHARGES),
            false => sample.note_longer(&contents, Nanos::from_f64(length)),
        }
    }

    /// What the holds at `node` were seen to contain, or else the holder itself.
    pub fn held_in(&self, node: NodeId, catalog: &Catalog) -> Charges {
        let seen = self.holds.get(&node).and_then(TracedSample::typical);
        seen.unwrap_or_else(|| Charges::of(catalog.location(node), TimeByState::running(1.0)))
    }

    pub(super) fn note_explained_blocking(&mut self, node: NodeId, time: f64) {
        *self.explained.get_or_default(node) += time;
    }

    /// Notes the charges of a wait, whose signal came `after` this long if it had one.
    pub(super) fn note_wait(&mut self, wait: &EndedWait, charges: &Charges, after: Option<Nanos>) {
        let (sample, length) =
            (self.waits.get_or_default(wait.node), wait.span.end - wait.span.start);
        if after.is_some_and(|after| after < BRIEF_SIGNAL) {
            sample.brief.accumulate(charges, MAX_CHARGES);
        }
        if length >= BRIEF_SIGNAL {
            sample.note_longer(charges, length);
        }
    }

    pub(super) fn note_untypical(&mut self, node: NodeId, charges: &Charges) {
        self.waits.get_or_default(node).untypical.accumulate(charges, MAX_CHARGES);
    }

    /// The charges of the traced waits at `node` that are like those which now go untraced.
    pub(super) fn like_the_untraced(&self, node: NodeId, catalog: &Catalog) -> Option<Charges> {
        let sample = self.waits.get(&node)?;
        match catalog.thinning_now.of_waits() {
            1 => sample.typical(),
            _ => sample.thinned(catalog.thinning_now.min_signal()),
        }
    }

    /// The share of those that is not wake-up latency.
    pub(super) fn caused_share(&self, node: NodeId, catalog: &Catalog) -> f64 {
        let typical = self.like_the_untraced(node, catalog);
        typical.map_or(0.0, |terms| 1.0 - terms.get(ChargedTo::WakeUp) / terms.sum().total())
    }

    /// Adds the untraced waits in `accounts` to `sites`, and leaves no untraced source in any.
    pub fn explain(
        &self,
        sites: &mut Map<WaitSite, Vec<WaitGroup>>,
        accounts: &Map<NodeId, TimeAccount>,
        catalog: &Catalog,
    ) -> UntracedCauses {
        for &(node, ref account) in
            accounts.iter().filter(|(_, account)| account.untraced_wait > Nanos::ZERO)
        {
            let (Some(object), Some(role)) = (catalog.object_at(node), catalog.node(node).role)
            else {
                continue;
            };
            let lost = account.totals.lost_wait.min(account.untraced_wait);
            let sampled = account.untraced_wait - lost;
            let parts = [(ChargedTo::Unexplained, lost), (ChargedTo::Untraced(node), sampled)];
            let charges: Charges = parts
                .into_iter()
                .map(|(target, time)| (target, TimeByState::running(time.as_f64())))
                .collect();
            let group = WaitGroup {
                wait: account.untraced_wait,
                sampled,
                explanation: charges.clone(),
                charges,
            };
            let typical = self.typical_wait(node, account, catalog);
            let idle = sampled > lost && typical.is_some_and(|charges| is_idle(&charges, role));
            sites
                .get_or_default(WaitSite { object, role, waiter: catalog.location(node), idle })
                .push(group);
        }
        let untraced_causes = self.untraced_causes(sites, accounts, catalog);
        for group in sites.values_mut().flatten() {
            group.charges = untraced_causes.expand(&group.charges);
            group.explanation = untraced_causes.expand(&group.explanation);
        }
        untraced_causes
    }

    /// What the untraced waits in the `account` of `node` were like.
    fn typical_wait(
        &self,
        node: NodeId,
        account: &TimeAccount,
        catalog: &Catalog,
    ) -> Option<Charges> {
        let sample = self.sample_of_waits(node, catalog)?;
        // In a pool, each waits for as many signals as there are waiters.
        let longest =
            catalog.most_thinning.min_signal().max(account.wait.per(account.totals.waits.max(1)));
        let thinned = (account.totals.thinned_wait.as_f64(), sample.thinned(longest));
        Some(mixed(account.untraced_wait.as_f64().max(1.0), thinned, &sample.typical()?))
    }

    /// The traced waits at `node`, or if there were none, those most like them.
    fn sample_of_waits(&self, node: NodeId, catalog: &Catalog) -> Option<&TracedSample> {
        let site = |node| (catalog.object_at(node), catalog.node(node).role);
        let alike = || {
            self.waits
                .iter()
                .filter(|&&(other, _)| site(other) == site(node))
                .min_by_key(|&&(other, _)| other)
        };
        self.waits.get(&node).or_else(|| alike().map(|(_, sample)| sample))
    }

    fn untraced_causes(
        &self,
        sites: &Map<WaitSite, Vec<WaitGroup>>,
        accounts: &Map<NodeId, TimeAccount>,
        catalog: &Catalog,
    ) -> UntracedCauses {
        let locks = self.lock_causes(sites, accounts, catalog);
        let causes = |&(node, ref account): &(NodeId, TimeAccount)| {
            let object = catalog.object_at(node).filter(|_| account.wait > Nanos::ZERO)?;
            Some((
                node,
                locks
                    .get(&object)
                    .cloned()
                    .or_else(|| self.typical_wait(node, account, catalog))?,
            ))
        };
        UntracedCauses(accounts.iter().filter_map(causes).collect())
    }

    /// A lock's holders know for how long they kept others out. That part of the untraced waiting
    /// is charged to what their holds were seen to contain. For the rest, the lock was free and the
    /// waiter was waking.
    fn lock_causes(
        &self,
        sites: &Map<WaitSite, Vec<WaitGroup>>,
        accounts: &Map<NodeId, TimeAccount>,
        catalog: &Catalog,
    ) -> Map<ObjectId, Charges> {
        let mut untraced_causes = Map::<ObjectId, Charges>::default();
        for &(node, ref account) in accounts {
            let is_lock = |object: &ObjectId| catalog.object(*object).kind.is_lock();
            let Some(object) = catalog.object_at(node).filter(is_lock) else { continue };
            let contents = self.held_in(node, catalog);
            let blocking =
                account.totals.blocking.as_f64() - self.explained.get(&node).unwrap_or(&0.0);
            let like =
                self.holds.get(&node).and_then(|it| it.thinned(catalog.most_thinning.min_hold()));
            let thinned = (account.totals.thinned_blocking.as_f64(), like);
            let causes = mixed(blocking.max(0.0), thinned, &contents);
            untraced_causes.get_or_default(object).add_scaled(&causes, 1.0);
        }
        let mut waited = Map::<ObjectId, f64>::default();
        for (site, groups) in sites {
            let is_own = |target| matches!(target, ChargedTo::Untraced(node) if catalog.object_at(node) == Some(site.object));
            let own =
                groups.iter().flat_map(|group| group.charges.iter()).filter(|term| is_own(term.0));
            *waited.get_or_default(site.object) += own.map(|term| term.1.total()).sum::<f64>();
        }
        for (object, causes) in untraced_causes.iter_mut() {
            let free = waited.get(object).unwrap_or(&0.0) - causes.sum().total();
            causes.add(ChargedTo::WakeUp, TimeByState::running(free.max(0.0)));
        }
        untraced_causes
    }
}

impl UntracedCauses {
    /// Replaces each untraced source by what it is made of.
    pub fn expand(&self, terms: &Charges) -> Charges {
        self.expand_to(MAX_UNTRACED_CHAIN_DEPTH, terms)
    }

    fn expand_to(&self, depth: u32, terms: &Charges) -> Charges {
        let mut expanded = Charges::default();
        for (target, split) in terms.iter() {
            match target {
                // At the limit of a chain, the other terms are scaled up to cover this one.
                ChargedTo::Untraced(_) if depth == 0 => {}
                ChargedTo::Untraced(node) => {
                    let causes = self.0.get(&node).map(|causes| self.expand_to(depth - 1, causes));
                    expanded.add_as(&causes.unwrap_or_default(), split.total());
                }
                _ => expanded.add(target, split),
            }
        }
        expanded
    }
}
