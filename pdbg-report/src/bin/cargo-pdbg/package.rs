//! Finds, in cargo's metadata, the package that is meant and how it depends on pdbg.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::cargo_options::value_of;

#[derive(Deserialize)]
pub struct Metadata {
    packages: Vec<Package>,
    workspace_default_members: Vec<String>,
    pub target_directory: PathBuf,
    /// Cargo gives it from version 1.91.
    build_directory: Option<PathBuf>,
    pub workspace_root: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    name: String,
    manifest_path: PathBuf,
    default_run: Option<String>,
    dependencies: Vec<Dependency>,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    rename: Option<String>,
    /// `dev` or `build`, unless it is an ordinary one.
    kind: Option<String>,
    path: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

/// How pdbg gets into a program.
#[derive(Debug, PartialEq)]
pub enum Route {
    /// The arguments choose no program, of which cargo will complain in its own words.
    Unknown,
    /// It does not.
    Absent,
    /// Its package depends on pdbg, and these features turn that on.
    Direct(Vec<String>),
    /// Only another member of the workspace does. These arguments select both, and turn it on.
    Indirect(Vec<String>),
}

impl Package {
    fn linked(&self, with_dev: bool) -> impl Iterator<Item = &Dependency> {
        let is_linked = move |kind: Option<&str>| kind.is_none_or(|kind| with_dev && kind == "dev");
        self.dependencies.iter().filter(move |dependency| is_linked(dependency.kind.as_deref()))
    }

    /// The feature that turns pdbg on, under whatever name this package knows it.
    fn switch(&self, with_dev: bool) -> Option<String> {
        match self.linked(with_dev).find(|dependency| dependency.name == "pdbg") {
            Some(pdbg) => {
                Some(format!("--features={}/enabled", pdbg.rename.as_deref().unwrap_or("pdbg")))
            }
            None => (self.name == "pdbg").then(|| "--features=enabled".to_owned()),
        }
    }

    fn targets(&self, kind: &str) -> impl Iterator<Item = &str> {
        let of_kind =
            self.targets.iter().filter(move |target| target.kind.iter().any(|its| its == kind));
        of_kind.map(|target| &*target.name)
    }
}

impl Metadata {
    /// Where cargo keeps what it reuses: `build.build-dir` with its templates filled in.
    pub fn build_directory(&self) -> &Path {
        self.build_directory.as_ref().unwrap_or(&self.target_directory)
    }

    /// The route into the program that cargo's `arguments` choose.
    pub fn route(&self, arguments: &[OsString]) -> Route {
        let named = value_of(arguments, "--package").or(value_of(arguments, "-p"));
        let target = ["example", "bench", "bin"]
            .into_iter()
            .find_map(|kind| Some((kind, value_of(arguments, &format!("--{kind}"))?)));
        let (kind, with_dev) = target.map_or(("bin", false), |(kind, _)| (kind, kind != "bin"));
        let selected = self.packages.iter().filter(|package| match named {
            Some(spec) => spec == package.id || spec.split('@').next() == Some(&package.name),
            None => self.workspace_default_members.contains(&package.id),
        });
        let wanted = target
            .map(|(_, name)| name)
            .or(selected.clone().find_map(|package| package.default_run.as_deref()));
        let programs =
            selected.flat_map(|package| package.targets(kind).map(move |name| (package, name)));
        let programs: Vec<_> =
            programs.filter(|&(_, name)| wanted.is_none_or(|wanted| wanted == name)).collect();
        // Cargo may yet choose among one package's programs, by the features that they require.
        let in_one = |(package, _): &&(&Package, _)| {
            programs.iter().all(|(other, _)| other.id == package.id)
        };
        let Some(&(package, _)) = programs.first().filter(in_one) else { return Route::Unknown };

        let select = |package: &Package| format!("--package={}", package.id);
        let own = named.is_none().then(|| select(package));
        // Under the first resolver, features are those of the package that cargo starts in.
        let start_in =
            |package: &Package| format!("--manifest-path={}", package.manifest_path.display());
        if let Some(switch) = package.switch(with_dev) {
            return Route::Direct(
                [switch].into_iter().chain(named.map(|_| start_in(package))).collect(),
            );
        }
        let mut reached = vec![package];
        for next in 0.. {
            let Some(&member) = reached.get(next) else { break };
            if let Some(switch) = member.switch(false) {
                let bins = programs
                    .iter()
                    .filter(|_| target.is_none())
                    .map(|(_, name)| format!("--bin={name}"));
                return Route::Indirect(
                    [switch, start_in(member), select(member)]
                        .into_iter()
                        .chain(own)
                        .chain(bins)
                        .collect(),
                );
            }
            for dependency in member.linked(with_dev && next == 0).filter(|it| it.path.is_some()) {
                let is_new = !reached.iter().any(|seen| seen.name == dependency.name);
                reached
                    .extend(self.packages.iter().find(|it| is_new && it.name == dependency.name));
            }
        }
        Route::Absent
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `app` has pdbg only for its example, `tool` has it through `core`, and `core` calls it `perf`.
    fn route(line: &str) -> Route {
        let package = |name: &str, dependencies, targets: &[(&str, &str)]| {
            let targets: Vec<_> =
                targets.iter().map(|(kind, name)| json!({"kind": [kind], "name": name})).collect();
            json!({"id": format!("id-{name}"), "name": name, "manifest_path": name, "dependencies": dependencies, "targets": targets})
        };
        let metadata = json!({
            "packages": [
                package("app", json!([{"name": "pdbg", "kind": "dev"}]), &[("bin", "app"), ("example", "demo")]),
                package("tool", json!([{"name": "core", "path": "core"}]), &[("bin", "tool")]),
                package("core", json!([{"name": "pdbg", "rename": "perf"}]), &[("bin", "a"), ("bin", "b")]),
            ],
            "workspace_default_members": ["id-app", "id-tool", "id-core"],
            "target_directory": "",
            "workspace_root": "",
        });
        let arguments: Vec<OsString> = line.split_whitespace().map(Into::into).collect();
        serde_json::from_value::<Metadata>(metadata).unwrap().route(&arguments)
    }

    #[test]
    fn pdbg_is_found_by_the_route_that_the_chosen_program_has() {
        let words = |line: &str| line.split(' ').map(str::to_owned).collect();
        for (line, expected) in [
            ("", Route::Unknown),
            ("--bin app", Route::Absent),
            ("--example=demo", Route::Direct(words("--features=pdbg/enabled"))),
            ("-pcore", Route::Direct(words("--features=perf/enabled --manifest-path=core"))),
            (
                "--package tool@1",
                Route::Indirect(words(
                    "--features=perf/enabled --manifest-path=core --package=id-core --bin=tool",
                )),
            ),
            (
                "--bin tool",
                Route::Indirect(words(
                    "--features=perf/enabled --manifest-path=core --package=id-core --package=id-tool",
                )),
            ),
        ] {
            assert_eq!(route(line), expected, "{line}");
        }
    }
}
