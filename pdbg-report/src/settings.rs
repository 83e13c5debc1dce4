//! The settings, from the environment. A bad one gets a line of complaint, and then its default.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::html;
use crate::text::Detail;

/// Writing more often than this would keep the collector from the rings.
const MIN_WRITE_INTERVAL: Duration = Duration::from_millis(10);

/// What the `PDBG_*` variables ask for.
#[derive(Debug, Default, PartialEq)]
pub struct Settings {
    /// Whether to record.
    pub is_on: bool,
    /// Whether to record only counts and totals.
    pub is_passive: bool,
    /// Whether the files are for `cargo pdbg record`, which makes the report that the user sees.
    pub is_relayed: bool,
    /// How much to write to standard error.
    pub text: Option<Detail>,
    /// Whether a terminal may get styles.
    pub may_style: bool,
    /// Where the JSON goes.
    pub json: Option<PathBuf>,
    /// Where the page goes.
    pub html: Option<PathBuf>,
    /// Where the page's source lines may come from.
    pub source: Option<PathBuf>,
    /// Where the trace goes.
    pub trace: Option<PathBuf>,
    /// Where the metrics go.
    pub prometheus: Option<PathBuf>,
    /// The budget's file.
    pub budget: Option<PathBuf>,
    /// How often to rewrite the files.
    pub every: Option<Duration>,
}

struct Environment<'a> {
    get: &'a dyn Fn(&str) -> Option<OsString>,
    pid: u32,
    complain: &'a mut dyn FnMut(&str),
}

/// The settings that lead pdbg to a file.
pub const PATH_VARIABLES: [&str; 6] =
    ["PDBG_JSON", "PDBG_HTML", "PDBG_TRACE", "PDBG_PROMETHEUS", "PDBG_BUDGET", "PDBG_SOURCE"];

/// By this variable, `cargo pdbg record` names the directory in which each process saves its files.
pub const RECORD_VARIABLE: &str = "CARGO_PDBG_RECORD";

/// By this variable, `cargo pdbg run` gives its own process id. With `_PDBG_JSON` and the like
/// appended, it has the paths that are for the command's own child alone.
pub const RUN_VARIABLE: &str = "CARGO_PDBG_RUN";

impl Settings {
    /// The settings of the process `pid`, whose variables `get` gives.
    pub fn read(
        get: &dyn Fn(&str) -> Option<OsString>,
        pid: u32,
        complain: &mut dyn FnMut(&str),
    ) -> Self {
        let mut environment = Environment { get, pid, complain };
        let modes = [("on", Some(false)), ("passive", Some(true)), ("off", None)];
        let budget = environment.path("PDBG_BUDGET");
        let Some(is_passive) = environment.choice("PDBG", modes) else {
            return Self { budget, ..Self::default() };
        };
        let details =
            [("summary", Some(Detail::Summary)), ("full", Some(Detail::Full)), ("none", None)];
        let text = environment.choice("PDBG_REPORT", details);
        let json = environment.path("PDBG_JSON");
        let html = environment.path("PDBG_HTML");
        let source = html.as_ref().and_then(|_| environment.source());
        let prometheus = environment.path("PDBG_PROMETHEUS");
        let mut trace = environment.path("PDBG_TRACE");
        if trace.take_if(|_| is_passive).is_some() {
            (environment.complain)("PDBG_TRACE needs events, and PDBG=passive records none.");
        }
        let mut every = environment.interval("PDBG_EVERY");
        let has_file = [&json, &html, &trace, &prometheus].into_iter().any(Option::is_some);
        if every.take_if(|_| !has_file).is_some() {
            (environment.complain)(
                "PDBG_EVERY has no file to write. Set PDBG_JSON, PDBG_HTML, PDBG_TRACE or PDBG_PROMETHEUS too.",
            );
        } else if every.take_if(|_| is_passive).is_some() {
            (environment.complain)("PDBG_EVERY needs a thread, and PDBG=passive starts none.");
        }
        let may_style = environment.value("NO_COLOR").is_none()
            && environment.value("TERM").is_none_or(|term| term != "dumb");
        Self {
            is_on: true,
            is_passive,
            is_relayed: environment.value(RECORD_VARIABLE).is_some(),
            text,
            may_style,
            json,
            html,
            source,
            trace,
            prometheus,
            budget,
            every,
        }
    }

    /// The files that reports go to.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.json, &self.html, &self.trace, &self.prometheus].into_iter().flatten()
    }

    /// Whether anything would be done with a report.
    pub fn wants_report(&self) -> bool {
        self.text.is_some() || self.budget.is_some() || self.files().next().is_some()
    }
}

impl Environment<'_> {
    /// Without the spaces or carriage return that a file of settings may have left around it.
    fn value(&self, variable: &str) -> Option<OsString> {
        let value = (self.get)(variable)?;
        let value = value.to_str().map(|text| text.trim().into()).unwrap_or(value);
        (!value.is_empty()).then_some(value)
    }

    /// One of `choices`, of which the first is the default.
    fn choice<T: Copy>(&mut self, variable: &str, choices: [(&str, T); 3]) -> T {
        let [(default_name, default), (second, _), (third, _)] = choices;
        let Some(value) = self.value(variable) else { return default };
        let chosen = choices.iter().find(|(name, _)| value.eq_ignore_ascii_case(name));
        chosen.map(|&(_, choice)| choice).unwrap_or_else(|| {
            (self.complain)(&format!("{variable}={value:?} is not {default_name}, {second} or {third}. Using {default_name}."));
            default
        })
    }

    /// Absolute, since the host may change its directory before the file is written.
    fn path(&self, variable: &str) -> Option<PathBuf> {
        let value = self.value(variable)?;
        let with_pid = |part: &std::ffi::OsStr| {
            part.to_str()
                .map_or(part.to_owned(), |text| text.replace("{pid}", &self.pid.to_string()).into())
        };
        let path: PathBuf = Path::new(&value).iter().map(with_pid).collect();
        Some(std::path::absolute(&path).unwrap_or(path))
    }

    /// A mistake leaves source out, since that may be what was meant.
    fn source(&mut self) -> Option<PathBuf> {
        let Some(value) = self.value("PDBG_SOURCE") else { return html::workspace() };
        if value.eq_ignore_ascii_case("none") {
            return None;
        }
        let directory = self.path("PDBG_SOURCE").filter(|path| path.is_dir());
        if directory.is_none() {
            (self.complain)(&format!(
                "PDBG_SOURCE={value:?} is not none or a directory. Source is left out."
            ));
        }
        directory
    }

    fn interval(&mut self, variable: &str) -> Option<Duration> {
        let value = self.value(variable)?;
        let interval = humantime::parse_duration(&value.to_string_lossy().to_lowercase()).ok();
        let interval = interval.filter(|&interval| interval >= MIN_WRITE_INTERVAL);
        if interval.is_none() {
            (self.complain)(&format!(
                "{variable}={value:?} is not a time of 10ms or more, such as 10s. It is ignored."
            ));
        }
        interval
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> (Settings, Vec<String>) {
        let mut complaints = Vec::new();
        let get = |name: &str| {
            variables.iter().find(|variable| variable.0 == name).map(|variable| variable.1.into())
        };
        (Settings::read(&get, 7, &mut |line| complaints.push(line.to_owned())), complaints)
    }

    #[test]
    fn case_spaces_and_carriage_returns_do_not_matter() {
        let clean = read(&[("PDBG_REPORT", "full"), ("PDBG_JSON", "a.json"), ("PDBG_EVERY", "2s")]);
        let typed = read(&[
            ("PDBG", ""),
            ("PDBG_REPORT", " Full\r"),
            ("PDBG_JSON", "a.json\r"),
            ("PDBG_EVERY", "2S "),
        ]);
        assert_eq!(typed, clean);
        assert_eq!(
            (clean.0.text, clean.0.every, clean.1.len()),
            (Some(Detail::Full), Some(Duration::from_secs(2)), 0)
        );
    }

    #[test]
    fn a_bad_value_gets_one_line_that_names_it_and_the_default() {
        let defaults = read(&[("PDBG_JSON", "a.json")]).0;
        for (variable, value) in [
            ("PDBG", "loud\nand clear"),
            ("PDBG_REPORT", "all"),
            ("PDBG_EVERY", "10"),
            ("PDBG_EVERY", "0s"),
        ] {
            let (settings, complaints) = read(&[(variable, value), ("PDBG_JSON", "a.json")]);
            assert_eq!(settings, defaults);
            assert!(
                matches!(&complaints[..], [line] if line.starts_with(&format!("{variable}=")) && !line.contains('\n'))
            );
        }
    }

    #[test]
    fn source_is_left_out_on_request_and_on_a_mistake() {
        let source = |value| {
            let (settings, complaints) = read(&[("PDBG_HTML", "a.html"), ("PDBG_SOURCE", value)]);
            (settings.source, complaints.len())
        };
        let here = std::env::current_dir().unwrap();
        assert_eq!(
            ["", "src", "None", "nome"].map(source),
            [(html::workspace(), 0), (Some(here.join("src")), 0), (None, 0), (None, 1)]
        );
    }

    #[test]
    fn off_is_silent_whatever_else_is_set() {
        assert_eq!(
            read(&[("PDBG", "OFF"), ("PDBG_REPORT", "all")]),
            (Settings::default(), Vec::new())
        );
    }

    #[test]
    fn a_path_is_made_absolute_with_the_pid_in_it() {
        let expected = std::env::current_dir().unwrap().join("7/r-7.json");
        assert_eq!(read(&[("PDBG_JSON", "{pid}/r-{pid}.json")]).0.json, Some(expected));
    }
}
