//! The `#[probe]` attribute of pdbg: syntax in, syntax out.
//!
//! Use it through the `pdbg` crate. The attribute writes its item twice, once with probes and once
//! without, and a macro of that crate keeps one copy. So nothing here reads a feature.

#![forbid(unsafe_code)]

mod arguments;
mod calls;
mod closures;
mod conditional;
mod expand;
mod facade;
mod grouping;
mod rewrite;
mod scope;
mod syntax;

use proc_macro::{Delimiter, Group, Span, TokenStream, TokenTree};

/// Counts and times a function, or every function of an `impl` block or an inline module.
///
/// | Form | Meaning |
/// |---|---|
/// | `#[probe]` | A probe named after its place in the source. |
/// | `#[probe("label")]` | The label replaces the last part of that name. |
/// | `#[probe(skip)]` | Leaves out one member of a probed `impl` or module. |
/// | `#[probe(crate = path)]` | Where to find pdbg, if the dependency is renamed. |
///
/// Inside a probed item the attribute also goes on loops, blocks and statements. Without pdbg's
/// feature `enabled`, the item is compiled as if none of these attributes were there.
///
/// A `const fn` or a naked function cannot be probed, and is passed over in an `impl` or module.
/// An `async fn` counts one call, and is charged for each poll on the thread that polls it.
#[proc_macro_attribute]
pub fn probe(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(arguments.into(), item.into()).into()
}

/// Puts its input between braces of edition 2021, for `pdbg::scope!`.
///
/// Braces written in the facade would be of edition 2024, and would drop the temporaries of the
/// user's expression early.
#[doc(hidden)]
#[proc_macro]
pub fn transparent_block(statements: TokenStream) -> TokenStream {
    // The stream is passed on unopened: rebuilding it would lose the grouping of `$fragments`.
    let mut block = Group::new(Delimiter::Brace, statements);
    block.set_span(Span::mixed_site());
    TokenTree::Group(block).into()
}

/// The guard and the expression of an enabled `pdbg::scope!`, which is given `$crate; $value`.
#[doc(hidden)]
#[proc_macro]
pub fn scoped(input: TokenStream) -> TokenStream {
    let (guard, changed) = match scope::expand(input.clone().into()) {
        Ok(parts) => parts,
        Err(error) => return error.into_compile_error().into(),
    };
    let mut statements = TokenStream::from(guard);
    match changed {
        Some(value) => statements.extend(TokenStream::from(quote::quote!(#value))),
        None => statements.extend(input.into_iter().last()),
    }
    transparent_block(statements)
}
