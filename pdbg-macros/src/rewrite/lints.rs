//! Keeps a guard from raising lints that the function escaped by the exact shape of its body.

use quote::ToTokens;
use syn::{parse_quote, token, Attribute, Block, Expr, Signature, Stmt};

use crate::facade::generated;

/// Call before `block` gets its guard. Only a body that the lint accepts as written is excused, so
/// that no warning is hidden.
pub fn excuse(attributes: &mut Vec<Attribute>, signature: &Signature, block: &mut Block) {
    match block.stmts.as_slice() {
        [] if signature.generics.type_params().next().is_some() => {
            attributes.push(parse_quote!(#[allow(clippy::extra_unused_type_parameters)]));
        }
        // Clippy raises these on the `impl`, out of an `allow`'s reach, but not for a generated body.
        [Stmt::Expr(value, None)] if is_canonical(signature, value) => {
            block.brace_token = token::Brace(generated(block.brace_token.span.join()));
        }
        _ => {}
    }
}

/// Whether this is the one body that clippy allows a `Copy` type's `clone`, or an `Ord` type's
/// `partial_cmp`.
fn is_canonical(signature: &Signature, value: &Expr) -> bool {
    (signature.ident == "clone" && spelling(value) == "*self")
        || (signature.ident == "partial_cmp" && defers_to_cmp(value))
}

fn defers_to_cmp(value: &Expr) -> bool {
    let spelling = spelling(value);
    ["Some(self.cmp(", "::cmp(self,"].iter().any(|call| spelling.contains(call))
        || spelling.starts_with("self.cmp(") && spelling.ends_with(").into()")
}

fn spelling(value: &Expr) -> String {
    value.to_token_stream().to_string().replace(' ', "")
}
