//! Finds a table's rows by name, so that a limit does not search the whole table.

use crate::interner::Interner;

/// The indexes of a table's rows, by their names in lower case.
#[derive(Default)]
pub(super) struct RowsByName {
    names: Interner,
    rows: Vec<Vec<usize>>,
}

impl RowsByName {
    pub(super) fn new<'a>(len: usize, name_of: &dyn Fn(usize) -> &'a str) -> Self {
        let mut index = Self::default();
        for row in 0..len {
            let number = index.names.intern(&folded(name_of(row)));
            index.rows.resize(index.names.strings().len(), Vec::new());
            index.rows[number].push(row);
        }
        index
    }

    /// The rows that have this name but for letter case and spaces around it, in their order.
    pub(super) fn alike(&self, name: &str) -> &[usize] {
        self.names.number(&folded(name)).map_or(&[], |number| &self.rows[number])
    }
}

fn folded(name: &str) -> String {
    name.trim().to_ascii_lowercase()
}
