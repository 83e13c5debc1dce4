//! Reads a budget, and refuses whatever in it could never fire.

use std::path::Path;

use toml_span::value::{Key as Name, Value, ValueInner};
use toml_span::{ErrorKind, Span};

use super::keys::{self, Key, Namesakes, Unit};
use crate::input::{self, BadInput, nearest};
use crate::{FindingKind, Probe};

const MOST_MIB: u64 = 1;
const DENY: &str = "deny";

/// The limits of one `pdbg.toml`.
pub struct Budget {
    pub(super) file: String,
    pub(super) run: Vec<Limit<()>>,
    /// Each with its line.
    pub(super) denied: Vec<(usize, FindingKind)>,
    pub(super) probes: Vec<Section<Probe>>,
    pub(super) objects: Vec<Section<Namesakes>>,
}

/// The limits on one probe or object.
pub(super) struct Section<T: 'static> {
    pub(super) name: String,
    pub(super) line: usize,
    pub(super) limits: Vec<Limit<T>>,
}

pub(super) struct Limit<T: 'static> {
    pub(super) key: &'static Key<T>,
    pub(super) line: usize,
    pub(super) value: f64,
}

impl Budget {
    /// Reads the budget at `path`.
    ///
    /// # Errors
    ///
    /// If it is unreadable or malformed, or has a limit that no report could exceed.
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        Self::parse(&path.to_string_lossy(), &input::read(path, MOST_MIB)?)
    }

    pub(super) fn parse(file: &str, text: &str) -> Result<Self, BadInput> {
        let text = text.trim_start_matches('\u{feff}');
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        let source = Source { file, line_ends };
        let document = toml_span::parse(text).map_err(|error| source.malformed(&error, text))?;
        let mut budget = Self {
            file: file.to_owned(),
            run: Vec::new(),
            denied: Vec::new(),
            probes: Vec::new(),
            objects: Vec::new(),
        };
        let tables = in_order(&document);
        if tables.is_empty() {
            let message = "the budget is empty. It needs a [run], [probe.\"NAME\"] or \
                [object.\"NAME\"] table with a limit in it.";
            return Err(BadInput::new(file, Some(1), message));
        }
        for (name, table) in tables {
            match &*name.name.to_lowercase() {
                "run" => source.run(name, table, &mut budget)?,
                "probe" => budget.probes.extend(source.sections(name, table, keys::PROBE)?),
                "object" => budget.objects.extend(source.sections(name, table, keys::OBJECT)?),
                _ if table.as_table().is_some() => {
                    return Err(source.unknown("table", name, ["run", "probe", "object"]));
                }
                _ => {
                    let message = format!("`{name}` must be under a table, such as [run].");
                    return Err(source.fault(name.span, message));
                }
            }
        }
        Ok(budget)
    }
}

type Entry<'a> = (&'a Name<'a>, &'a Value<'a>);

/// A table's entries as they stand in the file.
fn in_order<'a>(table: &'a Value<'a>) -> Vec<Entry<'a>> {
    let mut entries: Vec<_> = table.as_table().into_iter().flatten().collect();
    entries.sort_by_key(|(name, _)| name.span.start);
    entries
}

struct Source<'a> {
    file: &'a str,
    line_ends: Vec<usize>,
}

impl Source<'_> {
    fn line(&self, span: Span) -> usize {
        1 + self.line_ends.partition_point(|&end| end < span.start)
    }

    fn fault(&self, span: Span, message: String) -> BadInput {
        BadInput::new(self.file, Some(self.line(span)), message)
    }

    fn malformed(&self, error: &toml_span::Error, text: &str) -> BadInput {
        let line = text.lines().nth(self.line(error.span) - 1).unwrap_or_default();
        let advice = match error.kind {
            ErrorKind::InvalidNumber => " A time needs quotes, as in \"5ms\".",
            _ if line.trim_start().starts_with('[') && !line.contains('"') => {
                " A name needs quotes, as in [probe.\"solver::relax\"]."
            }
            _ => "",
        };
        self.fault(error.span, format!("this is not TOML: {error}.{advice}"))
    }

    fn unknown<'a>(
        &self,
        what: &str,
        name: &Name<'_>,
        known: impl IntoIterator<Item = &'a str>,
    ) -> BadInput {
        let known: Vec<&str> = known.into_iter().collect();
        let meant = nearest(&name.name, known.iter().copied()).unwrap_or_default();
        let all = known.join(", ");
        self.fault(
            name.span,
            format!("unknown {what} `{name}`. Did you mean `{meant}`? Known: {all}."),
        )
    }

    fn entries<'a>(
        &self,
        name: &Name<'_>,
        table: &'a Value<'a>,
    ) -> Result<Vec<Entry<'a>>, BadInput> {
        let entries = in_order(table);
        let fault = match table.as_table() {
            None => "must be a table, such as [run], [probe.\"NAME\"] or [object.\"NAME\"]",
            Some(_) if entries.is_empty() => "has no limit in it, so it could never fire",
            Some(_) => return Ok(entries),
        };
        Err(self.fault(name.span, format!("`{name}` {fault}.")))
    }

    fn run<'a>(
        &self,
        name: &Name<'_>,
        table: &'a Value<'a>,
        budget: &mut Budget,
    ) -> Result<(), BadInput> {
        for (name, value) in self.entries(name, table)? {
            if name.name.eq_ignore_ascii_case(DENY) {
                budget.denied.extend(self.denied(name, value)?);
            } else {
                budget.run.push(self.limit((name, value), keys::RUN, Some(DENY))?);
            }
        }
        Ok(())
    }

    fn denied(
        &self,
        name: &Name<'_>,
        value: &Value<'_>,
    ) -> Result<Vec<(usize, FindingKind)>, BadInput> {
        let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        if listed.is_empty() || listed.iter().any(|item| item.as_str().is_none()) {
            let message = "deny must list kinds of finding, as in [\"false-sharing\"].";
            return Err(self.fault(name.span, message.to_owned()));
        }
        let kind = |item: &Value<'_>| {
            let name =
                Name { name: item.as_str().unwrap_or_default().trim().into(), span: item.span };
            let is_named = |kind: &FindingKind| kind.name().eq_ignore_ascii_case(&name.name);
            match FindingKind::ALL.into_iter().find(is_named) {
                Some(kind) => Ok((self.line(item.span), kind)),
                None => {
                    Err(self.unknown("finding", &name, FindingKind::ALL.map(FindingKind::name)))
                }
            }
        };
        listed.iter().map(kind).collect()
    }

    fn sections<'a, T>(
        &self,
        name: &Name<'_>,
        table: &'a Value<'a>,
        keys: &'static [Key<T>],
    ) -> Result<Vec<Section<T>>, BadInput> {
        let section = |(name, table): Entry<'a>| {
            let limits = self.entries(name, table)?.into_iter();
            Ok(Section {
                name: name.name.to_string(),
                line: self.line(name.span),
                limits: limits
                    .map(|entry| self.limit(entry, keys, None))
                    .collect::<Result<_, _>>()?,
            })
        };
        self.entries(name, table)?.into_iter().map(section).collect()
    }

    /// `other` is a key of the same table that is not a limit.
    fn limit<T>(
        &self,
        (name, value): Entry<'_>,
        keys: &'static [Key<T>],
        other: Option<&'static str>,
    ) -> Result<Limit<T>, BadInput> {
        let Some(key) = keys.iter().find(|key| key.name.eq_ignore_ascii_case(&name.name)) else {
            return Err(self.unknown("key", name, keys.iter().map(|key| key.name).chain(other)));
        };
        let fault = |what: &str| self.fault(name.span, format!("{} {what}.", key.name));
        let value =
            number(key.unit, value.as_ref()).map_err(|form| fault(&format!("must be {form}")))?;
        let is_empty =
            if key.is_floor() { value == 0.0 } else { key.unit == Unit::Share && value == 1.0 };
        if is_empty {
            return Err(fault(&format!("= {value} could never fire")));
        }
        Ok(Limit { key, line: self.line(name.span), value })
    }
}

/// The number that `value` stands for, or else the form that it should have had.
fn number(unit: Unit, value: &ValueInner<'_>) -> Result<f64, &'static str> {
    let plain = value.as_float().or(value.as_integer().map(|whole| whole as f64));
    let plain = plain.filter(|number| number.is_finite() && *number >= 0.0);
    match unit {
        Unit::Count => {
            plain.filter(|count| count.fract() == 0.0).ok_or("a whole number, 0 or more")
        }
        Unit::Rate => plain.ok_or("a number, 0 or more"),
        Unit::Share => {
            plain.filter(|&share| share <= 1.0).ok_or("from 0 to 1, such as 0.2 for 20%")
        }
        Unit::Nanos => {
            let text = value.as_str().map(|text| text.to_lowercase().replace('\u{3bc}', "u"));
            let time = text.and_then(|text| humantime::parse_duration(text.trim()).ok());
            let nanos = time.map(|time| time.as_nanos() as f64);
            nanos
                .or(plain.filter(|&number| number == 0.0))
                .ok_or("a time with its unit, such as \"5ms\"")
        }
    }
}
