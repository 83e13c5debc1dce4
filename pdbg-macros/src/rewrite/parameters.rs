//! Hands the parameters of an `async fn` or closure to its inner future, keeping their drop order.
//!
//! Parameters drop last to first, each pattern's bindings before the rest of its value. A future
//! drops its locals, and then its captures in the order of their first mention. A capture is stored
//! once and a local twice, so the leading plain parameters are only mentioned, in reverse. From the
//! first one that needs a `let`, all are bound again in order.

use std::mem;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned, ToTokens};
use syn::ext::IdentExt;
use syn::{parse_quote, Attribute, Block, ExprClosure, FnArg, Pat, PatIdent, Signature};

use crate::syntax;

/// The statements that open the inner future. Patterns move there from `signature`.
pub fn of_function(signature: &mut Signature, body: &Block, span: Span) -> TokenStream {
    let mut captures = Vec::new();
    let mut bindings = TokenStream::new();
    for (index, parameter) in signature.inputs.iter_mut().enumerate() {
        let (attributes, name) = match parameter {
            FnArg::Receiver(receiver) => (&receiver.attrs, receiver.self_token.to_token_stream()),
            FnArg::Typed(typed) => {
                hide_if_ignored(&mut typed.pat, index, body, span);
                match plain_name(&typed.pat) {
                    // An unused parameter is bound again, so that the compiler still says so.
                    Some(name) if bindings.is_empty() && !is_unused(name, body) => {
                        (&typed.attrs, name.to_token_stream())
                    }
                    _ => {
                        bindings.extend(rebind(&mut typed.attrs, &mut typed.pat, index, span));
                        continue;
                    }
                }
            }
        };
        let conditions = syntax::conditions(attributes);
        captures.push(quote_spanned!(span=> #conditions let _ = &#name;));
    }
    captures.reverse();
    quote!(#(#captures)* #bindings)
}

/// The same for a closure, whose inner future takes by value only what it binds.
pub fn of_closure(closure: &mut ExprClosure, span: Span) -> TokenStream {
    let parameters = closure.inputs.iter_mut().enumerate();
    parameters
        .map(|(index, parameter)| match parameter {
            Pat::Type(typed) => rebind(&mut typed.attrs, &mut typed.pat, index, span),
            untyped => rebind(&mut Vec::new(), untyped, index, span),
        })
        .collect()
}

/// Leaves a plain name in the place of `pattern`, and returns the statements that bind the pattern.
fn rebind(
    attributes: &mut Vec<Attribute>,
    pattern: &mut Pat,
    index: usize,
    span: Span,
) -> TokenStream {
    let conditions = syntax::conditions(attributes);
    let lints: Vec<_> = attributes.extract_if(.., |each| is_lint(each)).collect();
    // A name is kept where there is one: documentation and other attributes read it.
    if let Some(name) = plain_name(pattern).cloned() {
        let pattern = mem::replace(pattern, parse_quote!(#name));
        return quote_spanned!(span=> #conditions #(#lints)* let #pattern = #name;);
    }
    let name = placeholder(index, span);
    let pattern = mem::replace(pattern, parse_quote!(#name));
    quote_spanned! {span=>
        #conditions let mut #name = #name;
        #conditions #(#lints)* let #pattern = #name;
    }
}

/// Gives `_`, or a `_name` that the body ignores, a name that can be used without a warning.
fn hide_if_ignored(pattern: &mut Pat, index: usize, body: &Block, span: Span) {
    match pattern {
        Pat::Wild(_) => {
            let name = placeholder(index, span);
            *pattern = parse_quote!(#name);
        }
        Pat::Ident(PatIdent { ident, .. }) => {
            let name = ident.to_string();
            if name.starts_with('_') && !syntax::mentions(body, &name) {
                ident.set_span(span.located_at(ident.span()));
            }
        }
        _ => {}
    }
}

fn placeholder(index: usize, span: Span) -> Ident {
    format_ident!("__pdbg_argument{index}", span = span)
}

/// The name in `name` or `mut name`.
fn plain_name(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(binding) if binding.by_ref.is_none() && binding.subpat.is_none() => {
            Some(&binding.ident)
        }
        _ => None,
    }
}

fn is_unused(name: &Ident, body: &Block) -> bool {
    let name = name.unraw().to_string();
    !name.starts_with('_') && !syntax::mentions(body, &name)
}

fn is_lint(attribute: &Attribute) -> bool {
    ["allow", "expect", "warn", "deny", "forbid"]
        .iter()
        .any(|level| attribute.path().is_ident(level))
}
