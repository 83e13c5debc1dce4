//! Gathers what is known of the time between two of a thread's checkpoints.

pub mod claims;

use pdbg_core::Nanos;
use pdbg_core::record::NodeId;

use super::NodeLedgers;
use super::off_cpu::OffCpuTime;
use crate::catalog::Catalog;
use crate::collections::CollectVec;
use crate::collections::span::{Span, length};
use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::model::segment::{PathSegment, SegmentPart};
use crate::thresholds::*;

/// What is known of one node in the interval. Times in `f64` are nanoseconds.
#[derive(Clone, Default)]
pub(super) struct IntervalRow {
    node: NodeId,
    pub(super) entries: u64,
    /// Entries whose time is known exactly.
    pub(super) exact_entries: u64,
    pub(super) untraced_wait: Nanos,
    /// That waiting is taken to be idle.
    pub(super) is_idle: bool,
    pub(super) samples: u32,
    pub(super) sampled: f64,
    pub(super) observations: u32,
    budget: f64,
    /// The part of the budget that has not been claimed yet.
    left: f64,
    /// The budget's time off the CPU.
    off: TimeByState,
    /// The budget's running time.
    running: f64,
    /// The row whose budget this one's claims are on.
    budget_row: usize,
    claim: f64,
    /// The claims on this row's budget: those that are estimates, and those that were measured.
    claims: f64,
    exact_claims: f64,
    /// The time of the rows below this one: in budgets of their own, and claimed from one further
    /// up.
    traced_below: f64,
    claimed_below: f64,
}

#[derive(Clone)]
pub(super) struct CheckpointInterval {
    span: Span,
    rows: Vec<IntervalRow>,
    /// The spans between events, each with the row of its budget.
    pieces: Vec<(Span, usize)>,
    /// The longest time without an event, and the row of its budget.
    longest_gap: (f64, usize),
    pub(super) lost: bool,
    /// The thread's running time so far, and how much of it samples stand for.
    running: f64,
    sampled: f64,
}

impl CheckpointInterval {
    pub(super) fn new(start: Nanos) -> Self {
        let (rows, pieces) = (Vec::new(), Vec::new());
        Self {
            span: start..start,
            rows,
            pieces,
            longest_gap: (0.0, 0),
            lost: false,
            running: 0.0,
            sampled: 0.0,
        }
    }

    pub(super) fn now(&self) -> Nanos {
        self.span.end
    }

    /// Begins the next interval, which must have no time in it yet, `at` a later moment.
    pub(super) fn restart(&mut self, at: Nanos) {
        let at = at.max(self.now());
        self.span = at..at;
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.rows.iter().map(|row| row.node)
    }

    pub(super) fn row(&mut self, node: NodeId, nodes: &mut NodeLedgers) -> &mut IntervalRow {
        let index = self.index(node, nodes);
        &mut self.rows[index]
    }

    fn index(&mut self, node: NodeId, nodes: &mut NodeLedgers) -> usize {
        *nodes.get_or_default(node).row.get_or_insert_with(|| {
            self.rows.push(IntervalRow { node, ..IntervalRow::default() });
            self.rows.len() - 1
        })
    }

    /// The time up to `until` passed with `base` as the innermost traced call.
    #[inline(never)]
    pub(super) fn pass(&mut self, until: Nanos, base: NodeId, nodes: &mut NodeLedgers) {
        let piece = self.now()..until;
        if piece.is_empty() {
            return;
        }
        let index = self.index(base, nodes);
        self.span.end = until;
        self.rows[index].budget += length(&piece);
        if length(&piece) > self.longest_gap.0 {
            self.longest_gap = (length(&piece), index);
        }
        match self.pieces.last_mut() {
            Some((last, row)) if *row == index => last.end = until,
            _ => self.pieces.push((piece, index)),
        }
    }

    /// A call that is open now and was not entered in the interval was open throughout. So the
    /// budget of `base` belongs to the innermost such call above `current`.
    pub(super) fn descend(
        &mut self,
        base: NodeId,
        current: NodeId,
        catalog: &Catalog,
        nodes: &mut NodeLedgers,
    ) {
        let Some(from) = nodes.get(&base).and_then(|ledger| ledger.row).filter(|_| base != current)
        else {
            return;
        };
        let is_new = |node: &NodeId| {
            nodes
                .get(node)
                .and_then(|ledger| ledger.row)
                .is_some_and(|row| self.rows[row].entries > 0)
        };
        let mut below_base = catalog.path(current).take_while(|&node| node != base);
        let Some(open) = below_base.find(|node| !is_new(node)) else { return };
        if catalog.path(open).any(|node| node == base) {
            let to = self.index(open, nodes);
            self.rows[to].budget += std::mem::take(&mut self.rows[from].budget);
            let owners =
                self.pieces.iter_mut().map(|(_, row)| row).chain([&mut self.longest_gap.1]);
            owners.filter(|row| **row == from).for_each(|row| *row = to);
        }
    }

    /// Charges the interval's time to the nodes, returns it by location, and begins the next.
    pub(super) fn close(
        &mut self,
        off_cpu: &mut OffCpuTime,
        catalog: &Catalog,
        nodes: &mut NodeLedgers,
    ) -> PathSegment {
        let mut parts = vec![Charges::default(); self.rows.len()];
        self.find_budgets(catalog, nodes);
        self.take_waits(catalog, nodes, &mut parts);
        self.take_known_sleeps(off_cpu, nodes);
        self.take_time_off(off_cpu, nodes);
        self.make_claims(catalog, nodes);
        self.fit_claims(nodes);
        self.charge(catalog, nodes, &mut parts);
        let segment = self.segment(parts);

        for row in self.rows.drain(..) {
            nodes.get_or_default(row.node).row = None;
        }
        self.pieces.clear();
        (self.longest_gap, self.lost) = ((0.0, 0), false);
        self.restart(self.now());
        segment
    }

    fn segment(&self, mut parts: Vec<Charges>) -> PathSegment {
        let span = self.span.clone();
        if self.lost {
            let unknown = Charges::of(ChargedTo::Unexplained, TimeByState::running(length(&span)));
            return PathSegment::even(span, unknown);
        }
        if let [(_, only)] = self.pieces[..] {
            return PathSegment::even(span, parts.swap_remove(only));
        }
        let mut all = Charges::default();
        parts.iter().for_each(|part| all.add_scaled(part, 1.0));
        let mut parts =
            parts.into_iter().map(|terms| SegmentPart { spans: Vec::new(), terms }).collect_vec();
        for (piece, row) in self.pieces.iter().filter(|_| self.pieces.len() <= MAX_INTERVAL_PIECES)
        {
            parts[*row].spans.push(piece.clone());
        }
        parts.retain(|part| !part.spans.is_empty());
        PathSegment { span, terms: all, parts }
    }
}
