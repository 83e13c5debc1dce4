//! Tells a dependency's source files from the user's own, and shortens their names and those of functions.

/// A file that cargo fetched: its crate's directory, and its path within that.
fn fetched(file: &str) -> Option<(&str, &str)> {
    const SEPARATORS: [char; 2] = ['/', '\\'];
    let after = |marks: [&str; 2]| marks.iter().find_map(|mark| Some(file.split_once(mark)?.1));
    let published = || {
        let (_registry, rest) =
            after(["/registry/src/", r"\registry\src\"])?.split_once(SEPARATORS)?;
        rest.split_once(SEPARATORS).filter(|(name, _)| name.contains('-') && name.contains('.'))
    };
    let cloned = || {
        let (clone, rest) =
            after(["/git/checkouts/", r"\git\checkouts\"])?.split_once(SEPARATORS)?;
        Some((clone.rsplit_once('-')?.0, rest.split_once(SEPARATORS)?.1))
    };
    published().or_else(cloned)
}

/// The dependency that a file belongs to, such as `redb-2.6.4`.
pub fn dependency(file: &str) -> Option<&str> {
    Some(fetched(file)?.0)
}

/// `src/main.rs:7`, or `redb-2.6.4/src/db.rs:7`. Line tables give some code the line zero.
pub fn place(file: &str, line: u32) -> String {
    let file = fetched(file).map_or(file.to_owned(), |(name, rest)| format!("{name}/{rest}"));
    if line == 0 { file } else { format!("{file}:{line}") }
}

/// `app::Grid::fmt` for `<app::Grid<T> as core::fmt::Debug>::fmt`. Any other name stays as it is.
pub fn without_trait(function: &str) -> String {
    let parts = || {
        let (qualified, method) = function.strip_prefix('<')?.rsplit_once(">::")?;
        let own = qualified.split(['<', ' ']).next().filter(|own| own.contains("::"))?;
        Some(format!("{}::{method}", own.trim_start_matches('&')))
    };
    parts().unwrap_or_else(|| function.to_owned())
}

#[cfg(test)]
mod tests {
    use super::{place, without_trait};

    #[test]
    fn a_method_is_named_by_its_type_where_that_has_a_path() {
        let names = [
            "<app::Grid<T> as core::fmt::Debug>::fmt::{closure#0}",
            "<T as app::Sum>::sum",
            "app::f",
        ];
        assert_eq!(names.map(without_trait), ["app::Grid::fmt::{closure#0}", names[1], names[2]]);
    }

    #[test]
    fn only_a_dependency_is_shortened() {
        let files = [
            (
                "/home/me/.cargo/registry/src/index-19cf/redb-2.6.4/src/db.rs",
                "redb-2.6.4/src/db.rs:7",
            ),
            (r"C:\me\.cargo\registry\src\index-19cf\redb-2.6.4\db.rs", "redb-2.6.4/db.rs:7"),
            ("/home/me/.cargo/git/checkouts/my-db-0a1b/9f8e/src/db.rs", "my-db/src/db.rs:7"),
            ("/home/me/registry/src/lib.rs", "/home/me/registry/src/lib.rs:7"),
            ("/home/me/registry/src/a/b/c.rs", "/home/me/registry/src/a/b/c.rs:7"),
        ];
        files.iter().for_each(|(file, short)| assert_eq!(place(file, 7), *short));
        assert_eq!(place("src/main.rs", 0), "src/main.rs");
    }
}
