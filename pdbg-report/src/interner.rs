//! The crate's one map: from a string to its number, which indexes a `Vec` of the caller's.

/// A set of strings, numbered from zero in the order they were added.
#[derive(Default)]
pub(crate) struct Interner {
    strings: Vec<String>,
    /// The numbers, in the order of their strings.
    sorted: Vec<usize>,
}

impl Interner {
    /// The number of `string`, which is added if it is new.
    pub(crate) fn intern(&mut self, string: &str) -> usize {
        let position = match self.search(string) {
            Ok(position) => return self.sorted[position],
            Err(position) => position,
        };
        self.sorted.insert(position, self.strings.len());
        self.strings.push(string.to_owned());
        self.strings.len() - 1
    }

    /// The number of `string`, if it has been added.
    pub(crate) fn number(&self, string: &str) -> Option<usize> {
        Some(self.sorted[self.search(string).ok()?])
    }

    pub(crate) fn contains(&self, string: &str) -> bool {
        self.search(string).is_ok()
    }

    /// The strings, by number.
    pub(crate) fn strings(&self) -> &[String] {
        &self.strings
    }

    /// The numbers, in the order of their strings.
    pub(crate) fn sorted(&self) -> &[usize] {
        &self.sorted
    }

    #[inline(never)]
    fn search(&self, string: &str) -> Result<usize, usize> {
        self.sorted.binary_search_by(|&number| self.strings[number].as_str().cmp(string))
    }
}
