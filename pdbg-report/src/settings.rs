//! The settings, from the environment. A bad one gets a line of complaint, and then its default.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::text::Detail;
use crate::{OutputTarget, html};

/// Writing more often than this would keep the collector from the rings.
const MIN_WRITE_INTERVAL: Duration = Duration::from_millis(10);

/// A shorter window would have too few samples, and too few ticks of the collector to begin at.
const MIN_WINDOW: Duration = Duration::from_millis(200);

/// What the `PDBG_*` variables ask for.
#[derive(Clone, Debug, Default, PartialEq)]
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
    /// How much of the run a report covers.
    pub window: Option<Duration>,
    /// Where the JSON of the whole run goes, for `cargo pdbg record`, if there is a window.
    pub whole_json: Option<PathBuf>,
    /// The values that the paths of the files were made from, in the order of `outputs`.
    patterns: [Option<OsString>; OUTPUT_VARIABLES.len()],
    /// Where a relative one starts.
    directory: PathBuf,
}

struct Environment<'a> {
    get: &'a dyn Fn(&str) -> Option<OsString>,
    pid: u32,
    complain: &'a mut dyn FnMut(&str),
}

/// The settings that lead pdbg to a file.
pub const PATH_VARIABLES: [&str; 7] = [
    "PDBG_JSON",
    "PDBG_HTML",
    "PDBG_TRACE",
    "PDBG_PROMETHEUS",
    WHOLE_VARIABLE,
    "PDBG_BUDGET",
    "PDBG_SOURCE",
];
/// Those of them that it writes.
const OUTPUT_VARIABLES: [&str; 5] = *PATH_VARIABLES.first_chunk().unwrap();

/// By this variable, `cargo pdbg record` asks for the whole run's JSON beside that of the window.
pub const WHOLE_VARIABLE: &str = "CARGO_PDBG_WHOLE";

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
        let patterns = OUTPUT_VARIABLES.map(|variable| environment.value(variable));
        let [json, html, mut trace, prometheus, whole_json] =
            patterns.each_ref().map(|pattern| Some(environment.resolve(pattern.as_ref()?)));
        let source = html.as_ref().and_then(|_| environment.source());
        if trace.take_if(|_| is_passive).is_some() {
            (environment.complain)("PDBG_TRACE needs events, and PDBG=passive records none.");
        }
        let mut every = environment.interval("PDBG_EVERY", MIN_WRITE_INTERVAL);
        let has_file = [&json, &html, &trace, &prometheus].into_iter().any(Option::is_some);
        if every.take_if(|_| !has_file).is_some() {
            (environment.complain)(
                "PDBG_EVERY has no file to write. Set PDBG_JSON, PDBG_HTML, PDBG_TRACE or PDBG_PROMETHEUS too.",
            );
        } else if every.take_if(|_| is_passive).is_some() {
            (environment.complain)("PDBG_EVERY needs a thread, and PDBG=passive starts none.");
        }
        let mut window = environment.interval("PDBG_WINDOW", MIN_WINDOW);
        if window.take_if(|_| is_passive).is_some() {
            (environment.complain)("PDBG_WINDOW needs a thread, and PDBG=passive starts none.");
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
            window,
            whole_json,
            patterns,
            directory: std::env::current_dir().unwrap_or_default(),
        }
    }

    /// Those of the process `pid`, which has been forked from the one that has these. It never has its
    /// parent's files, and no budget.
    pub fn of_forked(&self, pid: u32) -> Self {
        let mut child = Self { budget: None, ..self.clone() };
        let Self { json, html, trace, prometheus, whole_json, .. } = &mut child;
        for (path, pattern) in
            [json, html, trace, prometheus, whole_json].into_iter().zip(&self.patterns)
        {
            let Some((path, pattern)) = path.as_mut().zip(pattern.as_ref()) else { continue };
            *path = self.directory.join(with_pid(pattern, pid));
            let has_pid = with_pid(pattern, pid) != Path::new(pattern);
            // A descriptor, a pipe or a device keeps what each process writes.
            if !has_pid && matches!(OutputTarget::of(path), OutputTarget::Replaceable(_)) {
                let extension = path.extension().unwrap_or_default().to_owned();
                *path = path.with_extension(pid.to_string()).with_added_extension(extension);
            }
        }
        child
    }

    /// The files that reports go to.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.json, &self.html, &self.trace, &self.prometheus].into_iter().flatten()
    }

    /// Whether something goes by the whole run, even if there is a window.
    pub fn needs_whole_run(&self) -> bool {
        [&self.budget, &self.prometheus, &self.trace, &self.whole_json]
            .into_iter()
            .any(Option::is_some)
    }

    /// Whether anything would be done with a report.
    pub fn wants_report(&self) -> bool {
        self.text.is_some() || self.budget.is_some() || self.files().next().is_some()
    }
}

fn with_pid(pattern: &OsStr, pid: u32) -> PathBuf {
    let with_pid = |part: &OsStr| {
        part.to_str().map_or(part.to_owned(), |text| text.replace("{pid}", &pid.to_string()).into())
    };
    Path::new(pattern).iter().map(with_pid).collect()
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

    fn path(&self, variable: &str) -> Option<PathBuf> {
        Some(self.resolve(&self.value(variable)?))
    }

    /// Absolute, since the host may change its directory before the file is written.
    fn resolve(&self, pattern: &OsStr) -> PathBuf {
        let path = with_pid(pattern, self.pid);
        std::path::absolute(&path).unwrap_or(path)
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

    fn interval(&mut self, variable: &str, least: Duration) -> Option<Duration> {
        let value = self.value(variable)?;
        let interval = humantime::parse_duration(&value.to_string_lossy().to_lowercase()).ok();
        let interval = interval.filter(|&interval| interval >= least);
        if interval.is_none() {
            (self.complain)(&format!(
                "{variable}={value:?} is not a time of {least:?} or more, such as 10s. It is ignored."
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
            ("PDBG_WINDOW", "30"),
            ("PDBG_WINDOW", "1ms"),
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
    fn a_forked_child_has_its_id_in_each_file_s_name_and_no_budget() {
        let here = std::env::current_dir().unwrap();
        for (pattern, expected) in [
            ("r.json", "r.9.json"),
            ("a.b/report", "a.b/report.9"),
            ("r.v2.json", "r.v2.9.json"),
            (".json", ".json.9"),
            ("{pid}/r.json", "9/r.json"),
            ("/dev/null", "/dev/null"),
        ] {
            let parent = read(&[("PDBG_JSON", pattern), ("PDBG_BUDGET", "b.toml")]).0;
            let grandchild = parent.of_forked(8).of_forked(9);
            assert_eq!((grandchild.json, grandchild.budget), (Some(here.join(expected)), None));
        }
    }

    #[test]
    fn a_path_is_made_absolute_with_the_pid_in_it() {
        let expected = std::env::current_dir().unwrap().join("7/r-7.json");
        assert_eq!(read(&[("PDBG_JSON", "{pid}/r-{pid}.json")]).0.json, Some(expected));
    }
}
