//! Reads the lines around some places.
//!
//! A saved report may come from anyone, and its page may go to anyone. So a path in it is followed
//! only to a regular `.rs` file below one directory, and only a few lines of that are taken.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;

use super::places::Place;

const BEFORE: usize = 5;
const AFTER: usize = 14;
const LONGEST_LINE: usize = 200;
const LARGEST_FILE: u64 = 4 << 20;
const MOST_FILES: usize = 1_000;
/// Of all files together: what is read, and what goes into the page.
const MOST_READ: usize = 32 << 20;
const MOST_TAKEN: usize = 1 << 20;
/// About what a line takes in the page beyond its text.
const PER_LINE: usize = 32;

/// Where a program's source is.
#[derive(Clone, Debug)]
pub struct Source {
    /// Relative paths begin here, and no file outside it is read.
    pub root: PathBuf,
    /// A file that was modified after this is marked, since its lines may have moved.
    pub as_of: Option<SystemTime>,
}

/// The root of the workspace that the current directory is in, where the compiler's paths begin.
pub fn workspace() -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    here.ancestors().find(|directory| directory.join("Cargo.lock").is_file()).map(Path::to_owned)
}

#[derive(Serialize)]
pub(super) struct Excerpts {
    pub(super) files: Vec<Excerpt>,
    /// Some places were left out for lack of room.
    pub(super) is_cut: bool,
}

#[derive(Serialize)]
pub(super) struct Excerpt {
    /// As the report has it.
    pub(super) file: String,
    pub(super) is_newer: bool,
    pub(super) lines: Vec<(usize, String)>,
}

struct Opened {
    lines: Vec<String>,
    is_newer: bool,
    taken: BTreeMap<usize, String>,
}

impl Source {
    pub(super) fn excerpts(&self, places: &[Place<'_>]) -> Excerpts {
        let root = self.root.canonicalize().ok();
        let mut files = BTreeMap::<&str, Option<Opened>>::new();
        let (mut read, mut taken, mut is_cut) = (0, 0, false);
        for &(file, line) in places.iter().filter(|place| place.1 > 0) {
            let is_full = files.len() >= MOST_FILES || read >= MOST_READ;
            if taken >= MOST_TAKEN || (is_full && !files.contains_key(file)) {
                is_cut = true;
                continue;
            }
            let opened =
                files.entry(file).or_insert_with(|| self.open(root.as_ref()?, file, &mut read));
            taken += opened.as_mut().map_or(0, |opened| opened.take(line as usize));
        }
        let excerpt = |(file, opened): (&str, Option<Opened>)| {
            let Opened { is_newer, taken, .. } =
                opened.filter(|opened| !opened.taken.is_empty())?;
            Some(Excerpt { file: file.to_owned(), is_newer, lines: taken.into_iter().collect() })
        };
        Excerpts { files: files.into_iter().filter_map(excerpt).collect(), is_cut }
    }

    fn open(&self, root: &Path, file: &str, read: &mut usize) -> Option<Opened> {
        // On Windows, merely to look at `\\host\share` would be to call that host.
        let named =
            Some(root.join(file)).filter(|_| !file.replace('/', "\\").starts_with("\\\\"))?;
        // With its links followed, so that none leads out.
        let path = named.canonicalize().ok()?;
        let facts = fs::metadata(&path).ok()?;
        let is_source = path.starts_with(root) && path.extension().is_some_and(|end| end == "rs");
        if !is_source || !facts.is_file() || facts.len() > LARGEST_FILE {
            return None;
        }
        let mut bytes = Vec::new();
        File::open(path).ok()?.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().map(shortened).collect();
        *read += bytes.len() + PER_LINE * lines.len();
        let is_newer = self.as_of.zip(facts.modified().ok()).is_some_and(|(run, edit)| edit > run);
        Some(Opened { lines, is_newer, taken: BTreeMap::new() })
    }
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}

impl Opened {
    /// Takes the lines around one, and says how much room that needs.
    fn take(&mut self, line: usize) -> usize {
        // Then this is not the file that was compiled.
        if line > self.lines.len() {
            return 0;
        }
        let mut size = 0;
        for number in line.saturating_sub(BEFORE).max(1)..=self.lines.len().min(line + AFTER) {
            self.taken.entry(number).or_insert_with(|| {
                let text = self.lines[number - 1].clone();
                size += text.len() + PER_LINE;
                text
            });
        }
        size
    }
}
