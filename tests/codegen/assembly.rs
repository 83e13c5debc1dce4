//! Reads the assembly that rustc writes for x86-64 Linux, into listings that two builds can share.

use std::collections::{BTreeSet, HashMap};

/// The functions and data that one compilation defines.
pub struct Assembly {
    /// For a function, its labels and instructions. For data, only the addresses in it.
    definitions: HashMap<String, Vec<String>>,
    /// The compiler keeps one of several identical functions, and makes the rest its aliases.
    aliases: HashMap<String, String>,
}

impl Assembly {
    pub fn parse(text: &str) -> Self {
        let mut assembly = Self { definitions: HashMap::new(), aliases: HashMap::new() };
        let mut current = None;
        for line in text.lines() {
            let words: Vec<&str> = line.split_whitespace().collect();
            match words[..] {
                [".type", declared] => {
                    current = declared.split(',').next();
                    assembly.definitions.extend(current.map(|name| (name.to_owned(), Vec::new())));
                }
                [".size", ..] => current = None,
                [alias, "=", name] | [".set", alias, name] => {
                    assembly.aliases.insert(alias.trim_end_matches(',').into(), name.into());
                }
                _ if is_kept(&words) => {
                    if let Some(lines) = current.and_then(|name| assembly.definitions.get_mut(name))
                    {
                        lines.push(words.join(" "));
                    }
                }
                _ => {}
            }
        }
        assembly
    }

    /// The code of `function`, followed by all that it reaches in this compilation.
    ///
    /// Labels and local symbols are numbered as they are met, since their names hold hashes and the
    /// names of types. Registers, operands, order and external symbols stay as they are.
    pub fn listing(&self, function: &str) -> Vec<String> {
        let root = self.resolve(function);
        let defined = self.definitions.get(root).is_some_and(|lines| !lines.is_empty());
        assert!(defined, "the assembly has no function `{function}`");
        let (mut met, mut listing) = (vec![root], Vec::new());
        let mut next = 0;
        while let Some(&name) = met.get(next) {
            if let Some(lines) = self.definitions.get(name) {
                listing.push(format!("<{next}>:"));
                listing.extend(lines.iter().map(|line| self.renumber(line, &mut met)));
            }
            next += 1;
        }
        listing
    }

    /// The mnemonics in the body of `function` itself.
    pub fn mnemonics(&self, function: &str) -> impl Iterator<Item = &str> {
        self.definitions[self.resolve(function)].iter().filter_map(|line| line.split(' ').next())
    }

    fn resolve<'a>(&'a self, name: &'a str) -> &'a str {
        self.aliases.get(name).map_or(name, |name| self.resolve(name))
    }

    fn renumber<'a>(&'a self, line: &'a str, met: &mut Vec<&'a str>) -> String {
        let is_separator = |c: char| !(c.is_ascii_alphanumeric() || "_.$".contains(c));
        let pieces = line.split_inclusive(is_separator).map(|piece| {
            let word = piece.trim_end_matches(is_separator);
            let name = self.resolve(word);
            if !name.starts_with(".L") && !self.definitions.contains_key(name) {
                return piece.to_owned();
            }
            let number = met.iter().position(|&known| known == name).unwrap_or_else(|| {
                met.push(name);
                met.len() - 1
            });
            format!("<{number}>{}", &piece[word.len()..])
        });
        pieces.collect()
    }
}

/// A listing that is the same in whatever order its blocks were laid out. The numbers of labels and
/// local symbols follow from that order, as do the jumps between blocks, so they are left out.
pub fn sorted_blocks(listing: Vec<String>) -> Vec<String> {
    let unnumbered =
        |line: &String| line.split(['<', '>']).step_by(2).collect::<Vec<_>>().join("_");
    let lines: Vec<String> =
        listing.iter().map(unnumbered).filter(|line| line != "jmp _").collect();
    let mut blocks: Vec<&[String]> = lines.chunk_by(|_, next| !next.ends_with(':')).collect();
    blocks.sort();
    blocks.concat()
}

/// The atomic instructions of a listing, and the symbols that it uses outside its compilation.
pub fn effects(listing: Vec<String>) -> Vec<String> {
    let words = listing.iter().flat_map(|line| line.split([' ', '*', ',']));
    let is_effect = |word: &&str| *word == "lock" || word.contains("xchg") || word.contains('@');
    let distinct: BTreeSet<&str> = words.filter(is_effect).collect();
    distinct.into_iter().map(str::to_owned).collect()
}

/// Whether a line is an instruction, the target of a jump, or an address in a table.
fn is_kept(words: &[&str]) -> bool {
    match words {
        [] => false,
        [label] if label.ends_with(':') => label.starts_with(".LBB"),
        [first, ..] => *first == ".quad" || !first.starts_with(['.', '#']),
    }
}
