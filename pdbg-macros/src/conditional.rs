//! Resolves `#[cfg_attr(condition, probe)]` inside a probed item.
//!
//! The compiler evaluates inner conditions only after the attribute has run. So the item is written
//! once for each outcome of one condition, under a `cfg` and with the attribute still on it. The
//! compiler discards one copy and expands the other, which settles the next condition.

use proc_macro2::TokenStream;
use quote::{quote, ToTokens};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{Attribute, Item, Meta, Token};

use crate::facade::Facade;

/// The two copies of `item`, if a probe inside it depends on a condition.
pub fn split(item: &mut Item, facade: &Facade) -> Option<TokenStream> {
    let mut search = Search { facade, condition: None };
    search.visit_item_mut(item);
    let condition = search.condition?;
    let [met, unmet] = [true, false].map(|holds| {
        let mut copy = item.clone();
        let mut assume = Assume { condition: condition.to_string(), holds };
        assume.visit_item_mut(&mut copy);
        copy
    });
    Some(quote!(#[cfg(#condition)] #met #[cfg(not(#condition))] #unmet))
}

/// The contents of a `cfg_attr`.
struct Conditional {
    condition: TokenStream,
    attributes: Punctuated<Meta, Token![,]>,
}

impl Conditional {
    fn of(meta: &Meta) -> Option<Self> {
        let Meta::List(list) = meta else { return None };
        if !list.path.is_ident("cfg_attr") {
            return None;
        }
        list.parse_args_with(Self::parse).ok()
    }

    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut condition = TokenStream::new();
        while input.parse::<Option<Token![,]>>()?.is_none() {
            input.parse::<proc_macro2::TokenTree>()?.to_tokens(&mut condition);
        }
        Ok(Self { condition, attributes: Punctuated::parse_terminated(input)? })
    }

    fn holds_probe(&self, facade: &Facade) -> bool {
        self.attributes.iter().any(|meta| {
            facade.is_probe(meta.path())
                || Self::of(meta).is_some_and(|nested| nested.holds_probe(facade))
        })
    }
}

/// Finds the first condition that a probe depends on.
struct Search<'a> {
    facade: &'a Facade,
    condition: Option<TokenStream>,
}

impl VisitMut for Search<'_> {
    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        if self.condition.is_none() {
            self.condition = Conditional::of(&attribute.meta)
                .filter(|conditional| conditional.holds_probe(self.facade))
                .map(|conditional| conditional.condition);
        }
    }
}

/// Replaces each `cfg_attr` on one condition by what it comes to.
struct Assume {
    condition: String,
    holds: bool,
}

impl VisitMut for Assume {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        for attribute in std::mem::take(attributes) {
            let conditional = Conditional::of(&attribute.meta)
                .filter(|conditional| conditional.condition.to_string() == self.condition);
            match conditional {
                None => attributes.push(attribute),
                Some(conditional) if self.holds => {
                    let unconditional = |meta| Attribute { meta, ..attribute };
                    attributes.extend(conditional.attributes.into_iter().map(unconditional));
                }
                Some(_) => {}
            }
        }
    }
}
