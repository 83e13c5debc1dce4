//! Writes the calls to the facade's macros, and recognises the attribute by the facade's name.

use std::fmt::Debug;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream};
use quote::{quote, quote_spanned, ToTokens};
use syn::{LitStr, Path};

/// A span at the user's `place` that marks code as generated.
///
/// Lints pass over such code, and its locals and the user's cannot see each other.
pub fn generated(place: Span) -> Span {
    Span::mixed_site().located_at(place)
}

/// The runtime's `ProbeKind`.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Function,
    Loop,
    Block,
}

/// The runtime's `Parallelism`.
#[derive(Clone, Copy, Debug)]
pub enum Parallelism {
    No,
    Marked,
    Unmarked,
}

/// What is known of one probe at compile time.
pub struct Site {
    pub kind: Kind,
    pub function_label: Option<LitStr>,
    pub label: Option<TokenStream>,
    /// A token of the user's on the line to report.
    pub place: Span,
    /// It runs in a future's polls.
    pub is_async: bool,
    pub is_request: bool,
    pub parallelism: Parallelism,
    /// The name of its `static`, if closures enter it.
    pub name: Option<Ident>,
}

impl Site {
    pub fn new(
        kind: Kind,
        function_label: Option<LitStr>,
        label: Option<TokenStream>,
        place: Span,
    ) -> Self {
        let (is_async, is_request, parallelism) = (false, false, Parallelism::No);
        Self { kind, function_label, label, place, is_async, is_request, parallelism, name: None }
    }

    fn describe(&self) -> TokenStream {
        let Self { kind, function_label, label, is_async, is_request, parallelism, .. } = self;
        let (kind, parallelism) = (variant(kind), variant(parallelism));
        quote!(#kind [#function_label] [#label] [#is_async #is_request #parallelism])
    }
}

/// The name of a variant, which is the same in the runtime's enum.
fn variant(value: &dyn Debug) -> Ident {
    Ident::new(&format!("{value:?}"), Span::call_site())
}

impl ToTokens for Site {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let kind = variant(&self.kind);
        tokens
            .extend(self.name.as_ref().map_or_else(|| self.describe(), |name| quote!(#kind #name)));
    }
}

/// The `pdbg` crate, as the user's code names it.
pub struct Facade {
    renamed: Option<Path>,
}

impl Facade {
    pub fn new(renamed: Option<Path>) -> Self {
        Self { renamed }
    }

    /// Whether an attribute with this path is `#[probe]`, as far as spelling can tell.
    pub fn is_probe(&self, path: &Path) -> bool {
        let mut names = path.segments.iter().map(|segment| &segment.ident);
        if names.next_back().is_none_or(|last| last != "probe") {
            return false;
        }
        let parents: Vec<_> = names.collect();
        let is_renamed = |renamed: &Path| {
            let names = renamed.segments.iter().map(|segment| &segment.ident);
            names.eq(parents.iter().copied())
        };
        parents.last().is_none_or(|parent| *parent == "pdbg")
            || self.renamed.as_ref().is_some_and(is_renamed)
    }

    /// The attribute's full path.
    pub fn attribute(&self) -> TokenStream {
        let facade = self.path(Span::call_site());
        quote!(#facade::probe)
    }

    /// Items: `on` in an enabled build, and `off` otherwise.
    pub fn select(&self, on: &TokenStream, off: &TokenStream) -> TokenStream {
        let call = self.call("__pdbg_select", Span::call_site(), quote!({#on} {#off}));
        quote!(#call;)
    }

    /// An item that marks an import of `probe` as used, if the module has one.
    pub fn use_import(&self) -> TokenStream {
        let call = self.call("__pdbg_use_import", Span::call_site(), quote!());
        quote!(#call;)
    }

    /// The item that holds `site`, if it has a name.
    pub fn declaration(&self, site: &Site) -> Option<TokenStream> {
        let (name, description) = (site.name.as_ref()?, site.describe());
        let call = self.call("__pdbg_declare", site.place, quote!(#name #description));
        Some(quote_spanned!(generated(site.place)=> #call;))
    }

    /// An expression: the guard of a closure of this `kind`, in the site called `name`.
    pub fn closure(&self, name: &Ident, kind: &TokenStream, place: Span) -> TokenStream {
        self.call("__pdbg_closure", place, quote!(#name #kind))
    }

    /// Statements that declare `site` and enter it.
    pub fn guard(&self, site: &Site) -> TokenStream {
        let (declaration, entry) = (self.declaration(site), self.entry(site));
        // Clippy objects to an item after a statement, but not to one that a macro makes.
        quote!(#entry #declaration)
    }

    /// A statement that enters `site`, and names its guard `__pdbg_guard`.
    pub fn entry(&self, site: &Site) -> TokenStream {
        let span = generated(site.place);
        let mutable = matches!(site.kind, Kind::Loop).then(|| quote_spanned!(span=> mut));
        let whole = (site.is_async || site.is_request).then(|| quote!(Whole));
        let enter = self.call("__pdbg_enter", site.place, quote!(#whole #site));
        quote_spanned!(span=> let #mutable __pdbg_guard = #enter;)
    }

    /// An expression: the pinned `future`, charged to `site` if there is one.
    pub fn polled(&self, future: &Ident, site: Option<&Site>) -> TokenStream {
        let place = site.map_or(future.span(), |site| site.place);
        self.call("__pdbg_polled", place, quote!(#future #site))
    }

    /// An expression: a stand-in for a return type that is yet to be inferred.
    pub fn return_type(&self, place: Span) -> TokenStream {
        self.call("__pdbg_return_type", place, quote!())
    }

    /// The whole call lies at `place`, because that is what `line!()` inside it will report.
    fn call(&self, name: &str, place: Span, input: TokenStream) -> TokenStream {
        let facade = self.path(place);
        let name = Ident::new(name, place);
        let mut input = Group::new(Delimiter::Parenthesis, input);
        input.set_span(place);
        quote_spanned!(place=> #facade::#name! #input)
    }

    fn path(&self, place: Span) -> TokenStream {
        let Some(renamed) = &self.renamed else {
            return quote_spanned!(place=> ::pdbg);
        };
        let tokens = renamed.to_token_stream().into_iter();
        tokens
            .map(|mut token| {
                // Only the location moves: `$crate` resolves through the rest of its span.
                token.set_span(token.span().located_at(place));
                token
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use syn::parse_quote;

    #[test]
    fn another_crates_attribute_of_the_same_name_is_left_alone() {
        let facade = Facade::new(Some(parse_quote!(::perf)));
        assert!(facade.is_probe(&parse_quote!(probe)));
        assert!(facade.is_probe(&parse_quote!(::pdbg::probe)));
        assert!(facade.is_probe(&parse_quote!(perf::probe)));
        assert!(!facade.is_probe(&parse_quote!(usdt::probe)));
        assert!(!facade.is_probe(&parse_quote!(pdbg::other)));
    }
}
