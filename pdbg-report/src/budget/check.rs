//! Holds a report to a budget.

use std::collections::HashMap;

use super::keys::{self, Namesakes, Unit};
use super::parse::{Budget, Limit, Section};
use super::{BudgetError, NOT_RECORDED, Outcome};
use crate::input::{BadInput, nearest};
use crate::text::escape;
use crate::{FindingKind, Report, figures, paths};

/// What a limit is on.
struct Subject<'a, T> {
    row: &'a T,
    title: String,
    /// Where it is in the source, if that is known.
    place: String,
}

fn place(file: &str, line: u32) -> String {
    if file.is_empty() { String::new() } else { format!(" ({})", paths::place(file, line)) }
}

impl Budget {
    /// How `report` did against each limit, in the budget's order.
    ///
    /// # Errors
    ///
    /// If a limit could never fire: the report lacks its probe or object, or did not measure its
    /// figure.
    pub fn check(&self, report: &Report) -> Result<Vec<Outcome>, BadInput> {
        if !report.recorded {
            return Err(BadInput::new(&self.file, None, NOT_RECORDED));
        }
        if let Some(why) = &report.cut_short {
            let message = format!("no budget can be checked, as recording ended early: {why}.");
            return Err(BadInput::new(&self.file, None, message));
        }
        let mut outcomes = Vec::new();
        let run = Subject { row: &(), title: "the run".to_owned(), place: String::new() };
        self.apply(&self.run, &run, report, &mut outcomes)?;
        for &(line, kind) in &self.denied {
            outcomes.push((line, self.deny(line, kind, report)?));
        }

        let probes = report.probes.iter().map(|probe| (&*probe.name, probe)).collect();
        for section in &self.probes {
            let (name, &row) = self.find("probe", section, &probes)?;
            let probe = Subject {
                row,
                title: format!("probe `{name}`"),
                place: place(&row.file, row.line),
            };
            self.apply(&section.limits, &probe, report, &mut outcomes)?;
        }
        let objects = Namesakes::by_name(report);
        for section in &self.objects {
            let (name, row) = self.find("object", section, &objects)?;
            let (title, place) =
                (format!("object `{name}`"), place(&row.rows[0].file, row.rows[0].line));
            // An unnamed object's name is its place.
            let place = if place == format!(" ({name})") { String::new() } else { place };
            self.apply(&section.limits, &Subject { row, title, place }, report, &mut outcomes)?;
        }
        outcomes.sort_by_key(|&(line, _)| line);
        Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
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

    fn outcome(&self, line: usize, met: bool, message: &str) -> Outcome {
        let message = escape(&format!("{}:{line}: {message}", self.file));
        Outcome { met, file: self.file.clone(), line: line.try_into().unwrap_or(0), message }
    }

    fn could_never_fire(&self, line: usize, what: &str, why: &str) -> BadInput {
        BadInput::new(&self.file, Some(line), format!("{what} was not measured: {why}."))
    }

    /// The row that `section` names. Letter case matters only where it tells two rows apart.
    fn find<'a, R, T>(
        &self,
        what: &str,
        section: &Section<T>,
        rows: &'a HashMap<&str, R>,
    ) -> Result<(&'a str, &'a R), BadInput> {
        let typed = &*section.name;
        let found = rows.get_key_value(typed).or_else(|| {
            let mut alike = rows.iter().filter(|(name, _)| name.eq_ignore_ascii_case(typed.trim()));
            alike.next().filter(|_| alike.next().is_none())
        });
        found.map(|(&name, row)| (name, row)).ok_or_else(|| {
            let mut names: Vec<&str> = rows.keys().copied().collect();
            names.sort_unstable();
            let advice = match nearest(typed, names) {
                Some(meant) => format!("Did you mean `{meant}`?"),
                None => "It has none at all.".to_owned(),
            };
            let message = format!(
                "the report has no {what} `{typed}`. {advice} One that was never used has no row."
            );
            BadInput::new(&self.file, Some(section.line), message)
        })
    }

    fn apply<T>(
        &self,
        limits: &[Limit<T>],
        Subject { row, title, place }: &Subject<'_, T>,
        report: &Report,
        outcomes: &mut Vec<(usize, Outcome)>,
    ) -> Result<(), BadInput> {
        for &Limit { key, line, value } in limits {
            let figure = (key.figure)(row, report).map_err(|why| {
                self.could_never_fire(line, &format!("{} of {title}", key.name), &why)
            })?;
            let (met, relation) = match (key.is_floor(), figure < value, figure > value) {
                (true, true, _) => (false, "under"),
                (false, _, true) => (false, "over"),
                _ => (true, "within"),
            };
            let [figure, value] = told_apart(key.unit, [figure, value]);
            let message = format!(
                "{title}{place} has {} {figure}, {relation} {} = {value}",
                key.figure_name(),
                key.name
            );
            outcomes.push((line, self.outcome(line, met, &message)));
        }
        Ok(())
    }

    fn deny(&self, line: usize, kind: FindingKind, report: &Report) -> Result<Outcome, BadInput> {
        let name = kind.name();
        if let Some(found) = report.findings.iter().find(|finding| finding.kind == kind) {
            let place = place(&found.file, found.line);
            let message = format!(
                "{name} is denied, and was found in `{}`{place}. {}",
                found.probe, found.message
            );
            return Ok(self.outcome(line, false, &message));
        }
        match keys::why_unseen(kind, report) {
            Some(why) => Err(self.could_never_fire(line, name, &why)),
            None => Ok(self.outcome(line, true, &format!("the run has no {name}"))),
        }
    }
}

/// Two figures, rounded unless that would make them look the same.
fn told_apart(unit: Unit, pair: [f64; 2]) -> [String; 2] {
    let rounded = pair.map(|figure| match unit {
        Unit::Count => format!("{figure:.0}"),
        Unit::Rate | Unit::Share => ((figure * 1e3).round() / 1e3).to_string(),
        Unit::Nanos => figures::time(figure as u64),
    });
    if rounded[0] != rounded[1] || pair[0] == pair[1] {
        return rounded;
    }
    pair.map(|figure| format!("{figure}{}", if unit == Unit::Nanos { " ns" } else { "" }))
}
