//! Writes the Rust under each heading of the manual to a file, as one block, for `src` to include, and
//! fails if a link between its pages leads nowhere.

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

/// Whether a page has the heading that GitHub gives this `anchor`.
fn has_heading(page: &str, anchor: &str) -> bool {
    let anchor_of = |heading: &str| {
        let kept = heading.chars().filter(|&c| c.is_alphanumeric() || "-_ ".contains(c));
        kept.collect::<String>().trim_start().to_lowercase().replace(' ', "-")
    };
    page.lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor)
}

fn check_links(page: &Path) -> io::Result<()> {
    let text = fs::read_to_string(page)?;
    let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    for link in links.filter(|link| !link.contains("://")) {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { page.into() } else { page.with_file_name(file) };
        let is_there = target.exists()
            && (anchor.is_empty() || has_heading(&fs::read_to_string(&target)?, anchor));
        assert!(is_there, "{} links to {link}", page.display());
    }
    Ok(())
}

fn files(directory: &str) -> io::Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={directory}");
    fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect()
}

fn main() -> io::Result<()> {
    let at_root = ["README", "ARCHITECTURE", "CHANGELOG"]
        .map(|name| PathBuf::from(format!("../../{name}.md")));
    at_root.iter().for_each(|page| println!("cargo::rerun-if-changed={}", page.display()));
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let contexts = files("src")?.iter().map(fs::read_to_string).collect::<io::Result<String>>()?;
    let pages = files("../../docs")?.into_iter().chain(at_root);
    for page in pages.filter(|page| page.extension().is_some_and(|it| it == "md")) {
        check_links(&page)?;
        let stem = Path::new(page.file_stem().expect("it is a file")).display();
        for (heading, code) in snippets(&fs::read_to_string(&page)?) {
            let name = format!("{stem}.{heading}");
            assert!(contexts.contains(&format!("\"/{name}\"")), "src does not include {name}");
            fs::write(out.join(name), format!("{{\n{code}}}"))?;
        }
    }
    Ok(())
}
