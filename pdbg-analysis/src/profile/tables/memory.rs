//! The report's rows of memory stalls: by source line, by piece of data and by cache line.
//!
//! Their times are in proportion to the samples', and add up to the stalls.

use pdbg_report::{
    CacheLine, Data, DataCode, DataKind, DataThread, IndexRange, Interval, Invalidation, Location,
    Sharing, SourceLine,
};

use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::{Order, costliest};
use crate::fold::memory::owners::DataOwner;
use crate::fold::memory::tables::{ContendedLine, StallTotals};
use crate::fold::memory::usage::DataUsage;
use crate::profile::Profile;
use crate::profile::names::Names;
use crate::profile::names::data::DataName;
use crate::thresholds::*;

#[inline(never)]
fn scaled(profile: &Profile<'_>, sampled: f64) -> u64 {
    (sampled * profile.stalls.scale) as u64
}

pub fn source_line_rows(profile: &Profile<'_>) -> Vec<SourceLine> {
    let sites = profile.stalls.tables.sites.iter().collect_vec();
    let mut lines = Map::<Location, StallTotals>::default();
    for &(site, (totals, _)) in
        costliest(sites, MAX_LOCATED_INSTRUCTIONS, |(_, (totals, _))| totals.all)
    {
        *lines.get_or_default(profile.names.code(site)) += totals;
    }
    lines.retain(|location, _| location.place() != location.probe);
    let rank =
        |(_, totals): &(Location, StallTotals)| totals.stalled + UNSTALLED_RANK_SHARE * totals.all;
    let row = |(location, totals): (Location, StallTotals)| SourceLine {
        location,
        running_ns: scaled(profile, totals.all),
        memory_ns: scaled(profile, totals.stalled),
        samples: totals.samples,
        memory_interval: Interval::of(
            totals.stalled / totals.all,
            totals.unjudged / totals.all,
            totals.samples,
        ),
    };
    costliest(lines.into_vec(), MAX_LISTED_ROWS, rank).into_iter().map(row).collect_vec()
}

/// The name of one piece of data, or of the two sides of a copy.
fn name_of_pair(names: &Names<'_>, (first, second): (DataOwner, Option<DataOwner>)) -> DataName {
    let first = names.data(first);
    match second.map(|second| names.data(second)).filter(|second| *second != first) {
        Some(second) => {
            let (a, b) = if first < second { (first, second) } else { (second, first) };
            DataName { name: format!("{} + {}", a.name, b.name), ..a }
        }
        None => first,
    }
}

pub fn data_rows(profile: &Profile<'_>) -> Vec<Data> {
    let used = profile.stalls.tables.data.iter().filter(|row| row.1.samples > 0).collect_vec();
    let mut by_name = Map::<String, (DataName, DataUsage)>::default();
    for (key, usage) in costliest(used, MAX_LOCATED_INSTRUCTIONS, |row| row.1.cost()) {
        let name = name_of_pair(&profile.names, *key);
        by_name.get_or_insert(name.name.clone(), (name, DataUsage::default())).1.absorb(usage);
    }
    // A user's own label keeps its row, however little it stalled.
    by_name.retain(|name, (data, usage)| {
        !name.starts_with("pdbg_") && (usage.stalled > 0.0 || data.kind == DataKind::Watch)
    });
    let rows = costliest(by_name.into_vec(), MAX_LISTED_ROWS, |(_, (_, usage))| usage.cost());
    rows.into_iter().map(|(_, (name, usage))| data_row(profile, name, &usage)).collect_vec()
}

fn data_row(
    profile: &Profile<'_>,
    DataName { kind, name, file, line }: DataName,
    usage: &DataUsage,
) -> Data {
    let mut code = Map::<Location, f64>::default();
    for (site, stalled) in
        costliest(usage.sites.iter().collect_vec(), MAX_DATA_DETAILS, |site| site.1)
    {
        *code.get_or_default(profile.names.code(*site)) += stalled;
    }
    let code = costliest(code.into_vec(), MAX_LISTED_DETAILS, |code| code.1).into_iter();
    let mut users = usage.users.iter().collect_vec();
    users.order_by_key(|user| user.0);
    let threads = users.into_iter().map(|(thread, user)| DataThread {
        thread: profile.names.distinct_thread(*thread).to_owned(),
        memory_ns: scaled(profile, user.stalled),
        writes: user.writes > 0,
        ranges: user
            .ranges()
            .iter()
            .map(|range| IndexRange { first: *range.start(), last: *range.end() })
            .collect_vec(),
    });
    Data {
        name,
        kind,
        file,
        line,
        memory_ns: scaled(profile, usage.stalled),
        samples: usage.samples,
        pattern: usage.pattern(),
        items: usage.items,
        code: code
            .map(|(location, stalled)| DataCode { location, memory_ns: scaled(profile, stalled) })
            .collect_vec(),
        threads: threads.collect_vec(),
    }
}

pub fn cache_line_rows(profile: &Profile<'_>) -> Vec<CacheLine> {
    let is_hot = |line: &&(u64, ContendedLine)| {
        scaled(profile, line.1.usage.stalled) >= MIN_LISTED_LINE_STALL.0
    };
    let lines = profile.stalls.tables.lines.iter().filter(is_hot).collect_vec();
    let row = |(number, line): &(u64, ContendedLine)| {
        let mut stalls = Vec::<Invalidation>::new();
        for &((stalled, by), time) in &line.stalls {
            let (stalled, by) = (profile.names.access(stalled), profile.names.access(by));
            let memory_ns = scaled(profile, time);
            match stalls.iter_mut().find(|known| known.stalled == stalled && known.by == by) {
                Some(known) => known.memory_ns += memory_ns,
                None => stalls.push(Invalidation { stalled, by, memory_ns }),
            }
        }
        let is_true = is_most(line.true_sharing, line.usage.stalled);
        CacheLine {
            address: number * CACHE_LINE_BYTES,
            sharing: if is_true { Sharing::TrueSharing } else { Sharing::FalseSharing },
            pattern: line.usage.pattern(),
            memory_ns: scaled(profile, line.usage.stalled),
            samples: line.usage.samples,
            stalls: costliest(stalls, MAX_LISTED_CACHE_LINES, |stall| stall.memory_ns as f64),
        }
    };
    costliest(lines, MAX_LISTED_CACHE_LINES, |line| line.1.usage.stalled)
        .into_iter()
        .map(row)
        .collect_vec()
}
