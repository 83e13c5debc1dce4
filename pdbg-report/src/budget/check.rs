//! Checks a report against a budget.

use std::fmt;

use super::by_name::RowsByName;
use super::keys::{self, Metric, Unit};
use super::objects::Objects;
use super::parse::{Bound, Budget, LimitKind};
use super::spelling::nearest;
use super::{BudgetError, Checked, NOT_RECORDED, Outcome};
use crate::escape::escape;
use crate::input::{self, BadInput};
use crate::interner::Interner;
use crate::rows::sorted_indexes;
use crate::{FindingKind, Report, figures, paths};

impl Budget {
    /// How `report` did against each limit, in the budget's order.
    ///
    /// # Errors
    ///
    /// If a limit could never fire: the report lacks its probe or object, or did not measure its
    /// figure.
    pub fn check(&self, report: &Report) -> Result<Vec<Outcome>, BadInput> {
        if !report.recorded {
            return Err(self.error(None, format_args!("{NOT_RECORDED}")));
        }
        if let Some(why) = &report.cut_short {
            let message =
                format_args!("no budget can be checked, as recording ended early: {why}.");
            return Err(self.error(None, message));
        }
        let probes = RowsByName::new(report.probes.iter().map(|row| &*row.name).collect());
        let (objects, mut outcomes) = (Objects::new(report), Vec::new());
        for &index in &sorted_indexes(self.limits.len(), &|index| self.limits[index].line as u64) {
            let limit = &self.limits[index];
            outcomes.push(match &limit.kind {
                LimitKind::Deny(kind) => self.check_deny(limit.line, *kind, report)?,
                LimitKind::Bound(bound) => {
                    self.check_bound(limit.line, bound, report, &probes, &objects)?
                }
            });
        }
        Ok(outcomes)
    }

    /// As [`check`](Self::check), where a limit that is exceeded is an error too.
    ///
    /// # Errors
    ///
    /// Unless every limit could have fired, and none did.
    pub fn enforce(&self, report: &Report) -> Result<(), BudgetError> {
        let mut outcomes = self.check(report).map_err(BudgetError::BadInput)?;
        outcomes.retain(|outcome| !outcome.met);
        if outcomes.is_empty() { Ok(()) } else { Err(BudgetError::Exceeded(outcomes)) }
    }

    fn check_bound(
        &self,
        line: usize,
        bound: &Bound,
        report: &Report,
        probes: &RowsByName<'_>,
        objects: &Objects<'_>,
    ) -> Checked<Outcome> {
        let (key, limit) = (bound.key, bound.value);
        let (figure, subject, place) = match key.metric {
            Metric::Run(read) => (read(report), "the run".to_owned(), String::new()),
            Metric::Probe(read) => {
                let row = &report.probes[self.find_row("probe", bound, probes)?];
                (read(row, report), format!("probe `{}`", row.name), place(&row.file, row.line, ""))
            }
            Metric::Object(read) => {
                let row = &report.objects[self.find_row("object", bound, &objects.rows)?];
                let figure = read(&objects.totals(&row.name), report);
                (figure, format!("object `{}`", row.name), place(&row.file, row.line, &row.name))
            }
        };
        let (name, figure_name) = (key.name, key.figure_name());
        let figure = figure.map_err(|unmeasured| {
            let why = unmeasured.reason(report);
            self.error(Some(line), format_args!("{name} of {subject} was not measured: {why}."))
        })?;
        let (met, relation) = match key.is_minimum() {
            true if figure < limit => (false, "under"),
            false if figure > limit => (false, "over"),
            _ => (true, "within"),
        };
        let (figure, limit) = (shown(key.unit, figure, limit), shown(key.unit, limit, figure));
        let verdict = format_args!("{figure_name} {figure}, {relation} {name} = {limit}");
        Ok(self.outcome(line, met, format_args!("{subject}{place} has {verdict}")))
    }

    fn check_deny(&self, line: usize, kind: FindingKind, report: &Report) -> Checked<Outcome> {
        let name = kind.name();
        if let Some(found) = report.findings.iter().find(|finding| finding.kind == kind) {
            let (probe, place) = (&found.probe, place(&found.file, found.line, ""));
            let message = format_args!(
                "{name} is denied, and was found in `{probe}`{place}. {}",
                found.message
            );
            return Ok(self.outcome(line, false, message));
        }
        match keys::why_undetectable(kind, report) {
            Some(why) => {
                Err(self.error(Some(line), format_args!("{name} was not measured: {why}.")))
            }
            None => Ok(self.outcome(line, true, format_args!("the run has no {name}"))),
        }
    }

    /// The index of the first of `rows` that has the name of `bound`'s table. Letter case matters
    /// only where it tells two names apart.
    fn find_row(&self, what: &str, bound: &Bound, rows: &RowsByName<'_>) -> Checked<usize> {
        let (typed, alike) = (&*bound.table, rows.alike(&bound.table));
        if let Some(&exact) = alike.iter().find(|&&index| rows.names[index] == typed) {
            return Ok(exact);
        } else if let [first, rest @ ..] = alike
            && rest.iter().all(|&index| rows.names[index] == rows.names[*first])
        {
            return Ok(*first);
        }

        let (mut names, mut sorted) = (Interner::default(), Vec::new());
        for name in &rows.names {
            names.intern(name);
        }
        for &number in names.sorted() {
            sorted.push(names.strings()[number].as_str());
        }
        let advice = match nearest(typed, &sorted) {
            Some(meant) => format!("Did you mean `{meant}`?"),
            None => "It has none at all.".to_owned(),
        };
        let message = format_args!(
            "the report has no {what} `{typed}`. {advice} One that was never used has no row."
        );
        Err(self.error(Some(bound.table_line), message))
    }

    fn outcome(&self, line: usize, met: bool, message: fmt::Arguments<'_>) -> Outcome {
        let message = escape(&format!("{}:{line}: {message}", self.file));
        Outcome { met, file: self.file.clone(), line: line.try_into().unwrap_or(0), message }
    }

    fn error(&self, line: Option<usize>, message: fmt::Arguments<'_>) -> BadInput {
        input::error(&self.file, line, message)
    }
}

/// A place in brackets, unless it is unknown or only repeats `name`, as an unnamed object's does.
#[inline(never)]
fn place(file: &str, line: u32, name: &str) -> String {
    let place = paths::place(file, line);
    if file.is_empty() || place == name { String::new() } else { format!(" ({place})") }
}

/// `figure`, rounded unless that would make it look the same as a different `other`.
#[inline(never)]
fn shown(unit: Unit, figure: f64, other: f64) -> String {
    let text = rounded(unit, figure);
    if figure == other || text != rounded(unit, other) {
        return text;
    }
    format!("{figure}{}", if unit == Unit::Nanos { " ns" } else { "" })
}

#[inline(never)]
fn rounded(unit: Unit, figure: f64) -> String {
    match unit {
        Unit::Count => format!("{figure:.0}"),
        Unit::Rate | Unit::Share => format!("{}", (figure * 1e3).round() / 1e3),
        Unit::Nanos => figures::time(figure as u64),
    }
}
