//! Parses what stands between the parentheses of `#[probe(...)]`.

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Ident, Lit, LitStr, Meta, Path, Result, Token};

/// The arguments of one attribute.
#[derive(Default)]
pub struct Arguments {
    pub label: Option<LitStr>,
    pub skip: Option<Span>,
    pub request: Option<Span>,
    pub facade: Option<Path>,
    /// The first mistake. The other fields hold whatever came before it.
    pub error: Option<Error>,
}

impl Arguments {
    pub fn of(attribute: &Attribute) -> Self {
        match &attribute.meta {
            Meta::Path(_) => Self::default(),
            Meta::List(list) => Self::parse(list.tokens.clone()),
            Meta::NameValue(pair) => Self {
                error: Some(Error::new_spanned(
                    pair,
                    "a label goes in parentheses: write `#[probe(\"label\")]`",
                )),
                ..Self::default()
            },
        }
    }

    pub fn parse(tokens: TokenStream) -> Self {
        let mut arguments = Self::default();
        let list = |input: ParseStream| arguments.parse_list(input);
        arguments.error = list.parse2(tokens).err();
        arguments
    }

    fn parse_list(&mut self, input: ParseStream) -> Result<()> {
        while !input.is_empty() {
            self.parse_one(input)?;
            if !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
                return Err(input.error("write a comma between the arguments of `#[probe]`"));
            }
        }
        match (&self.label, self.skip) {
            (None, Some(skip)) if self.request.is_some() => Err(Error::new(
                skip,
                "a skipped function has no probe to count requests: remove either `skip` or `request`",
            )),
            (Some(_), Some(skip)) => Err(Error::new(
                skip,
                "a skipped function has no probe to label: remove either `skip` or the label",
            )),
            _ => Ok(()),
        }
    }

    fn parse_one(&mut self, input: ParseStream) -> Result<()> {
        let span = input.span();
        let repeated = if input.peek(Lit) {
            self.label.replace(label(input)?).map(|_| "label")
        } else if input.peek(Token![crate]) {
            self.facade.replace(facade(input)?).map(|_| "`crate`")
        } else if input.fork().call(Ident::parse_any).is_ok_and(|word| word == "request") {
            input.call(Ident::parse_any)?;
            if !input.is_empty() && !input.peek(Token![,]) {
                return Err(input.error(
                    "`request` takes no value: write `#[probe(\"label\", request)]`, or call `pdbg::label_request`",
                ));
            }
            self.request.replace(span).map(|_| "`request`")
        } else if input.call(Ident::parse_any).is_ok_and(|word| word == "skip") {
            if !input.is_empty() && !input.peek(Token![,]) {
                return Err(input.error(
                    "`skip` takes no value: write `#[probe(skip)]` on each function to leave out",
                ));
            }
            self.skip.replace(span).map(|_| "`skip`")
        } else {
            return Err(Error::new(
                span,
                "unknown argument: write `#[probe]`, `#[probe(\"label\")]`, `#[probe(request)]`, \
                 `#[probe(skip)]` or `#[probe(crate = path)]`",
            ));
        };
        match repeated {
            Some(what) => {
                Err(Error::new(span, format!("a probe takes one {what}: remove this one")))
            }
            None => Ok(()),
        }
    }
}

fn label(input: ParseStream) -> Result<LitStr> {
    match input.parse()? {
        Lit::Str(label) if label.value().trim().is_empty() => Err(Error::new(
            label.span(),
            "a label cannot be empty: write a name, or plain `#[probe]` for the default one",
        )),
        Lit::Str(label) if label.suffix().is_empty() => Ok(label),
        other => Err(Error::new(
            other.span(),
            "a label is a string literal: write `#[probe(\"label\")]`",
        )),
    }
}

fn facade(input: ParseStream) -> Result<Path> {
    let keyword: Token![crate] = input.parse()?;
    let path = input.parse::<Token![=]>().and_then(|_| input.call(Path::parse_mod_style));
    path.map_err(|_| {
        Error::new(
            keyword.span,
            "`crate` takes the path of pdbg, without quotes: write `crate = my_pdbg`",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use quote::{quote, ToTokens};

    #[test]
    fn arguments_come_in_any_order_with_a_trailing_comma() {
        for tokens in [quote!("a", crate = ::b::c), quote!(crate = ::b::c, "a",)] {
            let arguments = Arguments::parse(tokens);
            assert!(arguments.error.is_none());
            assert_eq!(arguments.label.unwrap().value(), "a");
            assert_eq!(arguments.facade.to_token_stream().to_string(), ":: b :: c");
        }
    }

    #[test]
    fn the_crate_is_kept_when_a_later_argument_is_wrong() {
        let arguments = Arguments::parse(quote!(crate = perf, nonsense));
        assert!(arguments.error.is_some());
        assert!(arguments.facade.unwrap().is_ident("perf"));
    }
}
