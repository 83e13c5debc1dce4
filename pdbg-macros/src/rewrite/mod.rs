//! Walks an item, takes every `#[probe]` out of it and, for an enabled build, puts probes in.
//!
//! Both builds take the same walk, so they agree on what is an error.

mod futures;
mod items;
mod lints;
mod parameters;
mod statements;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, ToTokens};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Arm, Attribute, Block, Error, Expr, ExprConst, ExprRepeat, ForeignItemFn, GenericArgument,
    ImplItemFn, Item, LitStr, Macro, TraitItemFn, Type,
};

use crate::arguments::Arguments;
use crate::closures::{Closures, Reach};
use crate::facade::{Facade, Kind, Site};

pub const MISPLACED: &str = "`#[probe]` cannot go here: put it on a function, an `impl` block or \
    an inline module, or on a loop, block or statement inside one";
pub const NO_BODY: &str = "this function has no body to probe: put `#[probe]` on its \
    implementations, or on a function that calls it";

#[derive(Clone, Copy, PartialEq)]
pub enum Build {
    Off,
    On,
}

pub struct Rewritten {
    pub tokens: TokenStream,
    pub errors: Vec<Error>,
}

pub fn item(mut item: Item, build: Build, facade: &Facade) -> Rewritten {
    let mut rewriter = Rewriter {
        build,
        facade,
        errors: Vec::new(),
        probes_members: false,
        relies_on_import: false,
        named_sites: 0,
        body: Body::default(),
    };
    rewriter.visit_item_mut(&mut item);
    let tokens = rewriter.finish(item);
    Rewritten { tokens, errors: rewriter.errors }
}

struct Rewriter<'a> {
    build: Build,
    facade: &'a Facade,
    errors: Vec<Error>,
    /// Whether a function here is probed without an attribute of its own.
    probes_members: bool,
    /// Whether a bare `#[probe]` was taken out of the current module.
    relies_on_import: bool,
    named_sites: u32,
    body: Body,
}

/// The state of the walk within one function, or one constant's initialiser.
#[derive(Default)]
struct Body {
    label: Option<LitStr>,
    /// The word for each unlabelled probe so far, by which they are numbered.
    words: Vec<&'static str>,
    /// False where the compiler evaluates the code.
    at_run_time: bool,
    /// Whether a guard may live across an await of the innermost future.
    guard_spans_await: bool,
    /// Whether the innermost function, closure or block that is run as a whole is async.
    is_async: bool,
}

/// A well-formed `#[probe]`, taken off its node.
struct ProbeAttribute {
    attribute: Attribute,
    label: Option<LitStr>,
    skip: bool,
    /// Where it says that each call is a request.
    request: Option<Span>,
}

impl Rewriter<'_> {
    /// Removes the probes from `attributes`. A malformed one is reported, and counts as absent.
    fn take_probe(&mut self, attributes: &mut Vec<Attribute>) -> Option<ProbeAttribute> {
        let probes: Vec<_> =
            attributes.extract_if(.., |attribute| self.facade.is_probe(attribute.path())).collect();
        self.relies_on_import |= probes.iter().any(|probe| probe.path().is_ident("probe"));
        let mut probes = probes.into_iter();
        let attribute = probes.next()?;
        if let Some(second) = probes.next() {
            self.error(second, "there is a `#[probe]` here already: keep only one");
            return None;
        }
        let arguments = Arguments::of(&attribute);
        if let Some(error) = arguments.error {
            self.errors.push(error);
            return None;
        }
        Some(ProbeAttribute {
            attribute,
            label: arguments.label,
            skip: arguments.skip.is_some(),
            request: arguments.request,
        })
    }

    /// Reports a probe on a node that cannot have one.
    fn refuse(&mut self, attributes: &mut Vec<Attribute>, message: &str) {
        if let Some(probe) = self.take_probe(attributes) {
            self.error(probe.attribute, message);
        }
    }

    fn error(&mut self, place: impl ToTokens, message: &str) {
        self.errors.push(Error::new_spanned(place, message));
    }

    /// The site of a probe inside a function. `None` if this build has none, or after an error.
    fn inner_site(
        &mut self,
        probe: ProbeAttribute,
        kind: Kind,
        word: &'static str,
        place: Span,
    ) -> Option<Site> {
        if probe.skip {
            let message = "only the statements with a `#[probe]` are probed, so there is nothing \
                to skip: remove this attribute";
            self.error(probe.attribute, message);
            return None;
        }
        if !self.body.at_run_time {
            let message = "a probe cannot run at compile time: remove it, or move this code out \
                of the const context";
            self.error(probe.attribute, message);
            return None;
        }
        if let (Some(request), Kind::Loop) = (probe.request, kind) {
            let message =
                "this would make one request of the whole loop: put `#[probe(request)]` on a \
                block inside it";
            self.errors.push(Error::new(request, message));
            return None;
        }
        let label = probe.label.unwrap_or_else(|| {
            self.body.words.push(word);
            let number = self.body.words.iter().filter(|&&other| other == word).count();
            LitStr::new(&format!("{word}#{number}"), Span::call_site())
        });
        let site = Site::new(kind, self.body.label.clone(), Some(label.into_token_stream()), place);
        (self.build == Build::On).then_some(Site {
            is_async: self.body.is_async,
            is_request: probe.request.is_some(),
            ..site
        })
    }

    /// Has the closures that `visit` shows enter `site`. Call it once their own probes are in.
    fn mark_closures(
        &mut self,
        site: &mut Site,
        is_one_fork: bool,
        visit: impl FnOnce(&mut Closures<'_>),
    ) {
        let reach = if let Kind::Function = site.kind { Reach::Function } else { Reach::Statement };
        let name = format_ident!("__PDBG_SITE_{}", self.named_sites, span = Span::mixed_site());
        let mut closures = Closures::new(self.facade, name.clone(), reach);
        visit(&mut closures);
        site.parallelism = closures.parallelism(is_one_fork);
        site.name = closures.enter.then_some(name);
        self.named_sites += u32::from(closures.enter);
    }

    fn with_run_time(&mut self, at_run_time: bool, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.body.at_run_time, at_run_time);
        visit(self);
        self.body.at_run_time = outer;
    }
}

impl VisitMut for Rewriter<'_> {
    fn visit_item_mut(&mut self, item: &mut Item) {
        self.item(item);
    }

    fn visit_impl_item_fn_mut(&mut self, method: &mut ImplItemFn) {
        self.function(&mut method.attrs, &mut method.sig, Some(&mut method.block));
    }

    fn visit_trait_item_fn_mut(&mut self, method: &mut TraitItemFn) {
        self.function(&mut method.attrs, &mut method.sig, method.default.as_mut());
    }

    fn visit_foreign_item_fn_mut(&mut self, function: &mut ForeignItemFn) {
        self.function(&mut function.attrs, &mut function.sig, None);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.block(block);
    }

    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        self.expression(expression);
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        self.macro_arguments(call);
    }

    fn visit_arm_mut(&mut self, arm: &mut Arm) {
        let message = "`#[probe]` cannot go on a whole arm: put it on the code after the `=>`";
        self.refuse(&mut arm.attrs, message);
        visit_mut::visit_arm_mut(self, arm);
    }

    /// Every node that can have a probe has given it up by now.
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        self.refuse(attributes, MISPLACED);
    }

    fn visit_expr_const_mut(&mut self, block: &mut ExprConst) {
        self.with_run_time(false, |this| visit_mut::visit_expr_const_mut(this, block));
    }

    fn visit_expr_repeat_mut(&mut self, array: &mut ExprRepeat) {
        self.visit_attributes_mut(&mut array.attrs);
        self.visit_expr_mut(&mut array.expr);
        self.with_run_time(false, |this| this.visit_expr_mut(&mut array.len));
    }

    fn visit_generic_argument_mut(&mut self, argument: &mut GenericArgument) {
        self.with_run_time(false, |this| {
            visit_mut::visit_generic_argument_mut(this, argument);
        });
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        self.with_run_time(false, |this| visit_mut::visit_type_mut(this, ty));
    }
}
