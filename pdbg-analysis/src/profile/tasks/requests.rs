//! Picks the kinds of request, compares their tails with their middles, and predicts their latency.

use std::ops::Range;

use pdbg_core::record::{SiteId, SiteKind};
use pdbg_report::{Percentiles, Probe, ProbeKind};

use super::BriefShares;
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::{Order, costliest};
use crate::fold::tasks::history::TaskHistory;
use crate::fold::tasks::requests::{LatencyBand, RequestBands};
use crate::model::task_cause::{CauseTimes, TaskCause};
use crate::profile::Profile;
use crate::thresholds::*;

/// Times in `f64` are nanoseconds.
pub struct RequestProfile {
    pub name: String,
    /// The program has marked it as a request.
    pub is_marked: bool,
    pub count: u64,
    pub percentiles: Option<Percentiles>,
    pub traced: u64,
    /// The mean of the middle half, and that of the slowest hundredth.
    pub typical: CauseTimes,
    pub slow: CauseTimes,
    pub slowest: Vec<(TaskHistory, Option<String>)>,
    /// The quickest first.
    bands: Vec<LatencyBand>,
}

pub(super) fn request_profiles(
    profile: &Profile<'_>,
    mut traced: Map<SiteId, RequestBands>,
    brief: &BriefShares<'_>,
) -> Vec<RequestProfile> {
    let is_marked =
        |what: &SiteKind| matches!(what, SiteKind::Probe { execution, .. } if execution.is_request);
    let marked = profile
        .catalog()
        .probes()
        .filter(|(_, site)| is_marked(&site.what))
        .map(|(id, _)| id)
        .collect_vec();
    let has_many_short_calls = |row: &Probe| {
        let is_short =
            |lengths: Percentiles| (lengths.p50_ns as f64) < SUBSTANTIAL_SHARE * profile.wall();
        let is_async = row.kind != ProbeKind::Span || row.suspended_ns > 0;
        is_async && row.calls >= MIN_REQUESTS && row.percentiles.is_some_and(is_short)
    };
    let mut requests = Vec::new();
    for row in &profile.tables.probes {
        let Some(probe) = profile.names.probes.named(&row.name) else { continue };
        let all = probe.sites.iter().filter_map(|site| traced.remove(site)).collect_vec();
        let is_marked = probe.sites.iter().any(|site| marked.contains(site));
        if is_marked || (marked.is_empty() && !all.is_empty() && has_many_short_calls(row)) {
            requests.push(RequestProfile::new(row, is_marked, all, brief));
        }
    }
    costliest(requests, usize::MAX, |it| {
        it.count as f64 * it.percentiles.map_or(0.0, |it| it.p90_ns as f64)
    })
}

impl RequestProfile {
    fn new(
        row: &Probe,
        is_marked: bool,
        traced: Vec<RequestBands>,
        brief: &BriefShares<'_>,
    ) -> Self {
        let (mut bands, mut slowest) = (Vec::new(), Vec::new());
        for of_site in traced {
            bands.append(&mut of_site.bands.into_vec());
            for (history, label) in of_site.slowest {
                let mut placed = TaskHistory::new(history.start);
                history
                    .all()
                    .for_each(|(span, cause)| placed.push(span.end, brief.parts(cause)[0].0));
                slowest.push((placed, label));
            }
        }
        bands.order_by_key(|band| band.0);
        let mut bands = bands.into_iter().map(|band| band.1).collect_vec();
        for band in &mut bands {
            brief.place(&mut band.causes);
            for (cause, _) in band.sample.iter_mut().flat_map(|request| &mut request.causes) {
                *cause = brief.parts(*cause)[0].0;
            }
        }
        let traced = bands.iter().map(|band| band.count).sum::<u64>();
        let all = traced as f64;
        Self {
            name: row.name.clone(),
            is_marked,
            count: row.calls,
            percentiles: row.percentiles,
            traced,
            typical: mean_of(&bands, all / 4.0..3.0 * all / 4.0),
            slow: mean_of(&bands, all - (TAIL_SHARE * all).max(1.0)..all),
            slowest: costliest(slowest, MAX_SLOW_REQUESTS, |it| (it.0.end() - it.0.start).as_f64()),
            bands,
        }
    }

    /// What the slowest have more of than the typical request.
    pub fn tail(&self) -> CauseTimes {
        let mut tail = self.slow.clone();
        tail.add_scaled(&self.typical, -1.0);
        tail
    }

    /// The 99th percentile without some causes, and how many requests those had delayed much.
    ///
    /// It is the lower of two figures: that of all requests less those causes' time, and that of the
    /// requests which neither they nor their backlog had reached. Those that ran the code at fault themselves
    /// keep their share of all requests.
    pub fn p99_without(&self, is_removed: &dyn Fn(TaskCause) -> bool) -> (f64, f64) {
        let (mut shortened, mut unreached, mut struck) = (Vec::new(), Vec::new(), 0.0);
        let removed = self.slow.iter().filter(|it| is_removed(it.0)).collect_vec();
        let at_fault = costliest(removed, 1, |it| it.1).pop().map(|it| it.0.source);
        let mut culprits = Vec::new();
        for band in &self.bands {
            let weight = band.count as f64 / band.sample.len() as f64;
            for request in &band.sample {
                let removed: f64 =
                    request.causes.iter().filter(|it| is_removed(it.0)).map(|it| it.1).sum();
                shortened.push((request.latency - removed, weight));
                if removed > SUBSTANTIAL_SHARE * request.latency {
                    struck += weight;
                } else if request.causes.first().is_some_and(|it| Some(it.0.source) == at_fault) {
                    culprits.push((request.latency - removed, weight));
                } else if !request.behind.is_some_and(is_removed) {
                    unreached.push((request.latency - removed, weight));
                }
            }
        }
        let part = unreached.iter().map(|it| it.1).sum::<f64>() / self.traced as f64;
        unreached.extend(culprits.into_iter().map(|(latency, weight)| (latency, part * weight)));
        let p99 = p99_of(shortened);
        (if part > NEGLIGIBLE_SHARE { p99.min(p99_of(unreached)) } else { p99 }, struck)
    }
}

/// The mean of the requests of these `ranks`, which count from the quickest.
fn mean_of(bands: &[LatencyBand], ranks: Range<f64>) -> CauseTimes {
    let (mut mean, mut below) = (CauseTimes::default(), 0.0);
    for band in bands {
        let count = band.count as f64;
        let inside = (below + count).min(ranks.end) - f64::max(below, ranks.start);
        if inside > 0.0 {
            mean.add_scaled(&band.causes, inside / count / (ranks.end - ranks.start));
        }
        below += count;
    }
    mean
}

/// The 99th percentile of some latencies, each with its weight.
fn p99_of(latencies: Vec<(f64, f64)>) -> f64 {
    let mut left = TAIL_SHARE * latencies.iter().map(|it| it.1).sum::<f64>();
    let mut slowest_first = costliest(latencies, usize::MAX, |it| it.0).into_iter();
    let at_rank = slowest_first.find(|it| {
        left -= it.1;
        left < 0.0
    });
    at_rank.map_or(0.0, |it| it.0)
}
