//! Tells whose code a frame is: by its source file, or without line tables, by its crate's name.

use pdbg_core::record::{Frame, is_std_or_pdbg};
use pdbg_report::{Origin, paths};

use crate::collections::CollectVec;
use crate::collections::map::Map;

/// The crates that only run, or hold up, others' code, by the first word of their names.
const SYSTEM_CRATES: [&str; 14] = [
    "std",
    "core",
    "alloc",
    "hashbrown",
    "compiler",
    "rustc",
    "test",
    "pdbg",
    "rayon",
    "tokio",
    "mio",
    "futures",
    "crossbeam",
    "parking",
];
/// The starts of the file names of the libraries that every program has.
const SYSTEM_LIBRARIES: [&str; 10] = [
    "libc.",
    "libc-",
    "libm.",
    "libm-",
    "libpthread",
    "libgcc",
    "libstd",
    "ld-",
    "[vdso]",
    "linux-vdso",
];

/// What is known of the program's function `main`, which is sure to be the user's.
#[derive(Default)]
pub struct Ownership {
    /// Nothing in a program that is stripped, or is not written in Rust.
    main_crate: String,
    main_file: String,
    /// The published package that it is in, if `cargo install` has built it.
    main_package: Option<String>,
    /// By a file, or by the folder of its crate.
    crates: Map<String, String>,
}

/// The first word of a crate's or a package's name. A workspace's crates tend to share it.
fn first_word(name: &str) -> &str {
    name.split(['_', '-', ':']).find(|word| !word.is_empty()).unwrap_or_default()
}

/// Whether a path, or a package, is one of the system's crates.
pub fn is_system_crate(name: &str) -> bool {
    SYSTEM_CRATES.contains(&first_word(name)) || name.starts_with("lock_api")
}

/// Whether a frame is the recorder's, which the program does not have without pdbg.
pub fn is_recorder(frame: &Frame) -> bool {
    let path = frame.function.trim_start_matches('<');
    ["pdbg_core::", "pdbg_runtime::", "pdbg::__private"].iter().any(|name| path.starts_with(name))
        || (frame.file.contains("pdbg-core") && is_std_or_pdbg(&frame.file))
        || frame.file.ends_with("src/__private/expansion.rs")
}

impl Ownership {
    pub fn new(main: Option<Frame>) -> Self {
        let main = main.unwrap_or_default();
        let main_package = paths::dependency(&main.file).map(str::to_owned);
        Self {
            main_crate: main.function.trim_end_matches("::main").to_owned(),
            main_file: main.file,
            main_package,
            crates: Map::default(),
        }
    }

    pub fn origin(&self, frame: &Frame) -> Origin {
        if frame.file.is_empty() { self.by_name(frame) } else { self.by_file(&frame.file) }
    }

    /// Learns the crate of a file, and of those beside it, from the `path` of a function in it. A
    /// package's library need not have the name of its folder, nor that of its program.
    pub fn learn_crate(&mut self, path: &str, file: &str) {
        if let Some((name, _)) =
            path.split_once("::").filter(|_| !path.starts_with('<') && !is_system_crate(path))
            && let Some((folder, ..)) = self
                .split(file)
                .filter(|_| file != self.main_file && self.by_file(file) != Origin::System)
        {
            for key in [folder.to_owned(), file.to_owned()] {
                self.crates.get_or_insert_with(key, || name.to_owned());
            }
        }
    }

    /// The folder of a Rust file's crate, the name that this suggests, and the file's path in it.
    fn split<'a>(&'a self, file: &'a str) -> Option<(&'a str, &'a str, &'a str)> {
        let stem = file.strip_suffix(".rs")?;
        let main_folder = &self.main_file[..self.main_file.rfind('/').map_or(0, |end| end + 1)];
        let beside_main = stem
            .strip_prefix(main_folder)
            .filter(|rest| !rest.starts_with('/') && !rest.contains("src/"));
        Some(match (beside_main, stem.rsplit_once("/src/")) {
            _ if file == self.main_file => (file, &self.main_crate, "main"),
            (Some(rest), _) if !self.main_file.is_empty() => (main_folder, &self.main_crate, rest),
            (_, Some((package, rest))) => (package, package.rsplit('/').next()?, rest),
            _ => ("src/", &self.main_crate, stem.strip_prefix("src/")?),
        })
    }

    /// The path of the module that a Rust file is, by cargo's and the compiler's conventions.
    pub fn module_of(&self, file: &str) -> Option<String> {
        let (folder, suggested, rest) = self.split(file)?;
        let root =
            self.crates.get(file).or(self.crates.get(folder)).map_or(suggested, String::as_str);
        let is_version = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_digit()) && word.contains('.')
        };
        let words = root.split('-').take_while(|word| !is_version(word)).collect_vec();
        let modules =
            rest.split('/').filter(|part| !matches!(*part, "lib" | "main" | "mod" | ".."));
        Some(modules.fold(words.join("_"), |path, module| path + "::" + module))
            .filter(|_| !root.is_empty())
    }

    fn by_file(&self, file: &str) -> Origin {
        let is_in = |folders: &[&str]| folders.iter().any(|folder| file.starts_with(folder));
        let is_in_main_crate = || {
            self.main_file
                .rsplit_once("/src/")
                .is_some_and(|(it, _)| is_in(&[&format!("{it}/src/")]))
        };
        match paths::dependency(file) {
            Some(package) if self.main_package.as_deref() == Some(package) => Origin::User,
            Some(package) if is_system_crate(package) => Origin::System,
            Some(_) => Origin::Dependency,
            None if is_std_or_pdbg(file) || is_in(&["/rustc/", "/rust/deps/", "library/"]) => {
                Origin::System
            }
            None if is_in(&["vendor/", "target/", "/usr/include/"]) && !is_in_main_crate() => {
                Origin::Dependency
            }
            // A Rust program's C is that of its `-sys` crates, wherever those were built.
            None if self.main_file.ends_with(".rs") && !file.ends_with(".rs") => Origin::Dependency,
            None => Origin::User,
        }
    }

    fn by_name(&self, Frame { function, library, .. }: &Frame) -> Origin {
        if SYSTEM_LIBRARIES.iter().any(|name| library.starts_with(name)) {
            return Origin::System;
        }
        if !function.contains("::") {
            let is_glue = ["_", "pthread_"].iter().any(|start| function.starts_with(start))
                || (["main", "syscall"].contains(&function.as_str())
                    && !self.main_crate.is_empty());
            return match (is_glue, library.is_empty() && self.main_crate.is_empty()) {
                (true, _) => Origin::System,
                (false, true) => Origin::User,
                (false, false) => Origin::Dependency,
            };
        }
        // In `<T as app::Trait>::f` the first path is the trait's.
        let path = function.split(['<', '&', '*', '[', '(', ' ']).find(|part| part.contains("::"));
        match path.unwrap_or_default() {
            path if path.split(':').next() == Some(&self.main_crate) => Origin::User,
            path if is_system_crate(path) => Origin::System,
            path if first_word(path) == first_word(&self.main_crate) => Origin::User,
            _ => Origin::Dependency,
        }
    }
}

#[cfg(test)]
mod tests {
    use pdbg_report::Origin::{Dependency, System, User};

    use super::*;

    fn frame(function: &str, file: &str, library: &str) -> Frame {
        let [function, file, library] = [function, file, library].map(str::to_owned);
        Frame { function, file, library, ..Frame::default() }
    }

    #[test]
    fn a_file_is_the_module_that_its_path_says() {
        let mut ownership = Ownership::new(Some(frame("shop::main", "examples/shop.rs", "")));
        ownership.learn_crate("till::Till::open", "crates/front/src/lib.rs");
        for (file, module) in [
            ("examples/shop.rs", Some("shop")),
            ("examples/cart/mod.rs", Some("shop::cart")),
            ("src/price.rs", Some("shop::price")),
            ("crates/shop-db/src/lib.rs", Some("shop_db")),
            ("/c/registry/src/i/serde_json-1.0.0-rc.1/src/de.rs", Some("serde_json::de")),
            ("/rustc/1/library/core/src/iter/range.rs", Some("core::iter::range")),
            ("crates/front/src/scan.rs", Some("till::scan")),
            ("zlib/deflate.c", None),
        ] {
            assert_eq!(ownership.module_of(file).as_deref(), module, "{file}");
        }
    }

    #[test]
    fn the_file_decides_and_else_the_crate_or_the_library() {
        let published = |path| format!("/home/me/.cargo/registry/src/index-1/{path}");
        let ownership =
            Ownership::new(Some(frame("shop_cli::main", &published("shop-1.0.0/main.rs"), "")));
        for (function, file, library, origin) in [
            ("run", published("shop-1.0.0/src/run.rs").as_str(), "", User),
            ("run", "core/src/lib.rs", "", User),
            ("parse", &published("serde_json-1.0.0/src/de.rs"), "", Dependency),
            ("join", &published("rayon-core-1.0.0/src/join.rs"), "", System),
            ("next", "/rustc/1/library/core/src/iter.rs", "", System),
            ("shop_db::get", "", "", User),
            ("<&mut F as core::ops::FnMut>::call_mut", "", "", System),
            ("<regex::Regex as shop_cli::Find>::find", "", "", Dependency),
            ("deflate", "", "libz.so.1", Dependency),
            ("sqlite3_step", "", "", Dependency),
            ("malloc", "", "libc.so.6", System),
            ("main", "", "", System),
        ] {
            assert_eq!(ownership.origin(&frame(function, file, library)), origin, "{function}");
        }
        assert_eq!(Ownership::new(None).origin(&frame("main", "", "")), User);
    }
}
