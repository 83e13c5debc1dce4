//! Finds a table's rows by name, so that a limit does not search the whole table.

use crate::interner::Interner;

/// The indexes of a table's rows, by their names in lower case.
pub(super) struct RowsByName<'a> {
    /// Each row's name, as the report has it.
    pub(super) names: Vec<&'a str>,
    folded_names: Interner,
    rows: Vec<Vec<usize>>,
}

impl<'a> RowsByName<'a> {
    pub(super) fn new(names: Vec<&'a str>) -> Self {
        let (mut folded_names, mut rows) = (Interner::default(), Vec::new());
        for (row, name) in names.iter().enumerate() {
            let number = folded_names.intern(&folded(name));
            rows.resize(folded_names.strings().len(), Vec::new());
            rows[number].push(row);
        }
        Self { names, folded_names, rows }
    }

    /// The rows that have this name but for letter case and spaces around it, in their order.
    pub(super) fn alike(&self, name: &str) -> &[usize] {
        self.folded_names.number(&folded(name)).map_or(&[], |number| &self.rows[number])
    }
}

fn folded(name: &str) -> String {
    name.trim().to_ascii_lowercase()
}
