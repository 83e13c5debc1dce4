//! Writes the Rust under each heading of the manual to a file, as one block, for `src` to include.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// A page's code, by the heading above it in snake case.
fn snippets(page: &str) -> BTreeMap<String, String> {
    let (mut snippets, mut heading, mut language) = (BTreeMap::new(), String::new(), None);
    for line in page.lines() {
        match (line.strip_prefix("```"), language) {
            (Some(opened), None) => language = Some(opened),
            (Some(_), Some(_)) => language = None,
            (None, Some("rust")) => {
                *snippets.entry(heading.clone()).or_default() += &*format!("{line}\n");
            }
            (None, None) if line.starts_with('#') => {
                let words = line.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty());
                heading = words.collect::<Vec<_>>().join("_").to_lowercase();
            }
            _ => {}
        }
    }
    snippets
}

fn files(directory: &str) -> io::Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={directory}");
    fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect()
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../../README.md");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let contexts = files("src")?.iter().map(fs::read_to_string).collect::<io::Result<String>>()?;
    let pages = files("../../docs")?.into_iter().chain(["../../README.md".into()]);
    for page in pages.filter(|page| page.extension().is_some_and(|it| it == "md")) {
        let stem = Path::new(page.file_stem().expect("it is a file")).display();
        for (heading, code) in snippets(&fs::read_to_string(&page)?) {
            let name = format!("{stem}.{heading}");
            assert!(contexts.contains(&format!("\"/{name}\"")), "src does not include {name}");
            fs::write(out.join(name), format!("{{\n{code}}}"))?;
        }
    }
    Ok(())
}
