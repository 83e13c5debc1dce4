//! Puts the shared library of [pdbg](https://docs.rs/pdbg) inside `cargo pdbg`, since `cargo install`
//! installs nothing but programs.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;

use proc_macro::TokenStream;

/// The bytes of the `cdylib` of the dependency that is named, and their hash. There are none where it was
/// not linked, as in `cargo check`.
///
/// Stable cargo tells a crate only of a dependency's `rlib`, in an argument to the compiler that runs
/// this macro. The compiler wrote the `cdylib` beside that, under the same name.
#[proc_macro]
pub fn include_cdylib(dependency: TokenStream) -> TokenStream {
    let prefix = format!("{dependency}=");
    let rlib = std::env::args_os()
        .find_map(|argument| Some(PathBuf::from(argument.to_str()?.strip_prefix(&prefix)?)));
    let cdylib = rlib.and_then(|rlib| rlib.with_extension("so").canonicalize().ok());
    let expansion = match cdylib {
        Some(path) => {
            let bytes = std::fs::read(&path).expect("the compiler has just written it");
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes);
            format!("(include_bytes!({:?}), {hash})", path.to_string_lossy())
        }
        None => "(&[], 0)".to_owned(),
    };
    expansion.parse().expect("a string's `Debug` form is a literal")
}
