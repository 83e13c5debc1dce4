//! Divides an interval's time among its nodes.
//!
//! Each traced call's own time is known exactly, and is a *budget*. Waits, time off the CPU and
//! calls that were only counted make *claims* on the nearest budget above them. What is left is the
//! traced call's self time.

use pdbg_core::Nanos;
use pdbg_core::record::NodeId;

use super::{CheckpointInterval, IntervalRow};
use crate::catalog::Catalog;
use crate::collections::CollectVec;
use crate::collections::order::Order;
use crate::fold::ledger::off_cpu::OffCpuTime;
use crate::fold::ledger::{NodeLedger, NodeLedgers};
use crate::model::account::take_up_to;
use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::thresholds::*;

impl CheckpointInterval {
    pub(super) fn find_budgets(&mut self, catalog: &Catalog, nodes: &NodeLedgers) {
        for index in 0..self.rows.len() {
            let above = catalog.path(self.rows[index].node).skip(1);
            let budget = above
                .filter_map(|node| nodes.get(&node)?.row)
                .find(|&row| self.rows[row].budget > 0.0);
            // With recursion, or a call that was traced all through the interval, no budget may lie
            // above.
            let own = (self.rows[index].budget > 0.0).then_some(index);
            let row = &mut self.rows[index];
            (row.budget_row, row.left) = (budget.or(own).unwrap_or(self.longest_gap.1), row.budget);
        }
    }

    pub(super) fn take_waits(
        &mut self,
        catalog: &Catalog,
        nodes: &mut NodeLedgers,
        parts: &mut [Charges],
    ) {
        for index in 0..self.rows.len() {
            let IntervalRow { node, budget_row, untraced_wait, is_idle, .. } = self.rows[index];
            if untraced_wait == Nanos::ZERO {
                continue;
            }
            let paid = take_up_to(&mut self.rows[budget_row].left, untraced_wait.as_f64());
            self.rows[index].claim = paid;
            let idle = TimeByState { idle: paid, ..TimeByState::default() };
            let time = if is_idle { idle } else { TimeByState::running(paid) };
            parts[budget_row].add(ChargedTo::Untraced(node), time);
            // A full ring may have held the count back, and the time is then in an earlier interval.
            let mut late = untraced_wait.as_f64() - paid;
            for above in catalog.path(node).skip(1).take_while(|_| untraced_wait.as_f64() > paid) {
                let account = &mut nodes.get_or_default(above).account;
                late -= take_up_to(&mut account.blocked, late);
                late -= take_up_to(&mut account.running, late);
            }
            nodes.get_or_default(catalog.node(node).parent).account.sync +=
                untraced_wait.as_f64() - late;
        }
    }

    /// If the longest gap is in code that samples have only ever found running, a sleep goes first to
    /// the code in which they have found the thread asleep. If the thread lost its core too, what
    /// does not fit there is taken for that.
    pub(super) fn take_known_sleeps(&mut self, off_cpu: &mut OffCpuTime, nodes: &NodeLedgers) {
        let ledger = |row: &IntervalRow| nodes.get(&row.node);
        if off_cpu.blocked == 0.0
            || !self.rows.get(self.longest_gap.1).and_then(ledger).is_some_and(NodeLedger::is_awake)
        {
            return;
        }
        for row in self.rows.iter_mut().filter(|row| ledger(row).is_some_and(|it| it.has_slept)) {
            let slept = take_up_to(&mut row.left, off_cpu.blocked);
            row.off.blocked += slept;
            off_cpu.blocked -= slept;
        }
        if off_cpu.was_preempted {
            off_cpu.preempted += std::mem::take(&mut off_cpu.blocked);
        }
    }

    /// Time off the CPU goes to the longest gap between events as far as it fits. What is left of sleeps
    /// goes to the code in which the thread has been found asleep, and the rest in proportion. Code that samples
    /// have only ever found running takes no sleep.
    pub(super) fn take_time_off(&mut self, off_cpu: &mut OffCpuTime, nodes: &NodeLedgers) {
        let (gap, silent) = self.longest_gap;
        if off_cpu.blocked + off_cpu.preempted > 0.0 && gap > 0.0 {
            let OffCpuTime { blocked, preempted, .. } = off_cpu;
            let may_sleep = |node| !nodes.get(&node).is_some_and(NodeLedger::is_awake);
            share_out(&mut self.rows[silent..=silent], (blocked, preempted), gap, &may_sleep);
            share_out(&mut self.rows[silent..=silent], (&mut 0.0, preempted), gap, &|node| {
                !may_sleep(node)
            });
            let has_slept = |node| nodes.get(&node).is_some_and(|it| it.has_slept);
            share_out(&mut self.rows, (blocked, &mut 0.0), f64::MAX, &has_slept);
            // What does not fit fell in an interval that ended without a reading. The next takes it.
            share_out(&mut self.rows, (blocked, preempted), f64::MAX, &may_sleep);
            share_out(&mut self.rows, (&mut 0.0, preempted), f64::MAX, &|_| true);
        }
        for row in &mut self.rows {
            row.running = row.left;
            self.running += row.left;
            self.sampled += row.sampled;
        }
    }

    /// A call's timings include the calls inside it, so children go first.
    pub(super) fn make_claims(&mut self, catalog: &Catalog, nodes: &mut NodeLedgers) {
        let coverage = (self.sampled / self.running.max(1.0)).min(1.0);
        let mut order: Vec<usize> = (0..self.rows.len()).collect_vec();
        order.order_by_key(|&index| std::cmp::Reverse(self.rows[index].node));
        for index in order {
            let row = &mut self.rows[index];
            let is_call = catalog.object_at(row.node).is_none();
            let calls = row.entries.saturating_sub(row.exact_entries);
            if is_call && row.is_counted() {
                let inner =
                    if row.budget > 0.0 { 0.0 } else { row.traced_below + row.claimed_below };
                let estimate = &mut nodes.get_or_default(row.node).estimate;
                row.claim = estimate.claim(
                    calls,
                    inner,
                    row.running,
                    row.sampled,
                    coverage,
                    catalog.machine().tick.as_f64(),
                );
            }
            let IntervalRow {
                node, budget_row, claim, budget, traced_below, claimed_below, ..
            } = *row;
            if is_call && is_exact(nodes, node) {
                self.rows[budget_row].exact_claims += claim;
            } else if is_call {
                self.rows[budget_row].claims += claim;
            }
            if let Some(above) = catalog.path(node).skip(1).find_map(|node| nodes.get(&node)?.row) {
                self.rows[above].traced_below += budget + traced_below;
                self.rows[above].claimed_below +=
                    claim + if budget > 0.0 { 0.0 } else { claimed_below };
            }
            if !is_call {
                self.rows[index].claim = 0.0;
            }
        }
    }

    /// Cuts the claims down to their budgets, and gives what is left to the nodes that samples
    /// found.
    pub(super) fn fit_claims(&mut self, nodes: &mut NodeLedgers) {
        for index in 0..self.rows.len() {
            let IntervalRow { node, budget_row, claim, .. } = self.rows[index];
            let budget = &mut self.rows[budget_row];
            let room = (budget.running - budget.exact_claims).max(0.0);
            let share = (room / budget.claims.max(f64::MIN_POSITIVE)).min(1.0);
            let fair = if is_exact(nodes, node) { claim } else { claim * share };
            self.rows[index].claim = take_up_to(&mut budget.left, fair);
        }
        for index in 0..self.rows.len() {
            let IntervalRow { node, budget_row, claim, budget, samples, sampled, .. } =
                self.rows[index];
            if !self.rows[index].is_counted() {
                continue;
            }
            let estimate = &mut nodes.get_or_default(node).estimate;
            let in_long_call =
                if samples >= MIN_LONG_CALL_SAMPLES { sampled - budget } else { 0.0 };
            let more = take_up_to(
                &mut self.rows[budget_row].left,
                estimate.uncharged().max(in_long_call) - claim,
            );
            self.rows[index].claim += more;
            estimate.charge(claim + more);
        }
    }

    pub(super) fn charge(
        &mut self,
        catalog: &Catalog,
        nodes: &mut NodeLedgers,
        parts: &mut [Charges],
    ) {
        for index in 0..self.rows.len() {
            let row = &self.rows[index];
            let blocked_in = (row.off.blocked > 0.0).then(|| self.blocked_in(index, nodes));
            let mut charge = |node: NodeId, budget: usize, split: TimeByState| {
                if split.total() > 0.0 {
                    let account = &mut nodes.get_or_default(node).account;
                    account.running += split.running;
                    account.blocked += split.blocked;
                    account.preempted += split.preempted;
                    parts[budget].add(catalog.location(node).into(), split);
                }
            };
            // Preemption is spread over the running time, in proportion.
            let with_preemption = |budget: &IntervalRow, running: f64, otherwise: f64| {
                let share = if budget.running > 0.0 { running / budget.running } else { otherwise };
                TimeByState {
                    running,
                    preempted: budget.off.preempted * share,
                    ..TimeByState::default()
                }
            };
            charge(
                row.node,
                row.budget_row,
                with_preemption(&self.rows[row.budget_row], row.claim, 0.0),
            );
            charge(row.node, index, with_preemption(row, row.left, 1.0));
            if let Some(blocked_in) = blocked_in {
                charge(
                    blocked_in,
                    index,
                    TimeByState { blocked: row.off.blocked, ..TimeByState::default() },
                );
            }
        }
    }

    /// The node that a budget's blocked time was spent in: where the collector saw the thread when
    /// it was not running. A sleep that it did not see is put where the last one was, if that node
    /// ran again.
    fn blocked_in(&self, budget: usize, nodes: &mut NodeLedgers) -> NodeId {
        let base = &self.rows[budget];
        let sharers = || {
            self.rows.iter().enumerate().filter(|&(index, row)| {
                index == budget || (row.budget_row == budget && row.is_counted())
            })
        };
        let observations = f64::from(sharers().map(|(_, row)| row.observations).sum::<u32>());
        let asleep = |row: &IntervalRow| {
            f64::from(row.observations) / observations * base.budget - row.sampled
        };
        let seen = sharers()
            .map(|(_, row)| row)
            .filter(|row| {
                row.observations > 0 && !nodes.get(&row.node).is_some_and(NodeLedger::is_awake)
            })
            .max_by(|a, b| asleep(a).total_cmp(&asleep(b)));
        let before = nodes.get(&base.node).and_then(|ledger| ledger.blocked_in);
        let before = before.filter(|node| !nodes.get(node).is_some_and(NodeLedger::is_awake));
        let last = &mut nodes.get_or_default(base.node).blocked_in;
        *last = seen.map(|row| row.node).or(before);
        last.filter(|&node| sharers().any(|(_, row)| row.node == node)).unwrap_or(base.node)
    }
}

/// Moves up to `most` of some time off the CPU to the rows that take it, in proportion to their room.
fn share_out(
    rows: &mut [IntervalRow],
    (blocked, preempted): (&mut f64, &mut f64),
    most: f64,
    takes: &dyn Fn(NodeId) -> bool,
) {
    let room: f64 = rows.iter().filter(|row| takes(row.node)).map(|row| row.left).sum();
    let found = *blocked + *preempted;
    let moved = found.min(most).min(room);
    if moved <= 0.0 {
        return;
    }
    let unit = TimeByState { blocked: *blocked, preempted: *preempted, ..TimeByState::default() }
        * (1.0 / found);
    for row in rows.iter_mut().filter(|row| takes(row.node)) {
        let share = row.left * moved / room;
        row.off += unit * take_up_to(&mut row.left, share);
    }
    (*blocked, *preempted) = (unit.blocked * (found - moved), unit.preempted * (found - moved));
}

impl IntervalRow {
    /// Whether any of its time may be in another row's budget.
    fn is_counted(&self) -> bool {
        self.entries > self.exact_entries || self.budget == 0.0
    }
}

fn is_exact(nodes: &NodeLedgers, node: NodeId) -> bool {
    nodes.get(&node).is_some_and(|ledger| ledger.estimate.is_exact)
}
