//! Decides which functions of an item are probed, and probes them.

use std::mem;

use proc_macro2::TokenStream;
use quote::{quote, ToTokens};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, ExprAsync, Item, ItemMod, Signature, Stmt};

use super::{futures, lints, Body, Build, ProbeAttribute, Rewriter, NO_BODY};
use crate::facade::{Kind, Site};
use crate::{calls, syntax};

impl Rewriter<'_> {
    pub(super) fn item(&mut self, item: &mut Item) {
        let outer_body = mem::take(&mut self.body);
        let outer_members = self.probes_members;
        match item {
            Item::Fn(function) => {
                let body = Some(&mut *function.block);
                self.function(&mut function.attrs, &mut function.sig, body);
            }
            Item::Impl(block) => {
                self.container(&mut block.attrs, "an `impl` block");
                visit_mut::visit_item_impl_mut(self, block);
            }
            Item::Mod(module) if module.content.is_some() => self.module(module),
            Item::Trait(definition) => {
                match self.take_probe(&mut definition.attrs) {
                    Some(probe) if probe.skip => self.probes_members = false,
                    Some(probe) => self.error(probe.attribute, ON_TRAIT),
                    None => {}
                }
                visit_mut::visit_item_trait_mut(self, definition);
            }
            other => {
                let message = advice(other);
                if let Some(attributes) = syntax::item_attributes(other) {
                    self.refuse(attributes, message);
                }
                // The body of a `macro_rules!` is a template, not code.
                if !matches!(other, Item::Macro(_)) {
                    visit_mut::visit_item_mut(self, other);
                }
            }
        }
        self.body = outer_body;
        self.probes_members = outer_members;
    }

    /// Prints the outermost item, with a use of the import that its inner attributes relied on.
    pub(super) fn finish(&self, mut item: Item) -> TokenStream {
        if !self.relies_on_import {
            return item.into_token_stream();
        }
        let use_import = self.facade.use_import();
        // A function may be a method, and so have no room for an item beside it.
        if let Item::Fn(function) = &mut item {
            function.block.stmts.insert(0, syntax::verbatim(use_import));
            return item.into_token_stream();
        }
        quote!(#item #use_import)
    }

    fn container(&mut self, attributes: &mut Vec<Attribute>, what: &str) {
        let Some(probe) = self.take_probe(attributes) else {
            return;
        };
        if let Some(label) = probe.label {
            let message = format!(
                "a label names one probe, and {what} has many: write plain `#[probe]` here, \
                 and put the label on a function"
            );
            self.error(label, &message);
        }
        if let Some(request) = probe.request {
            let message =
                format!("{what} has functions that are no requests: put `request` on each that is");
            self.errors.push(syn::Error::new(request, message));
        }
        self.probes_members = !probe.skip;
    }

    fn module(&mut self, module: &mut ItemMod) {
        self.container(&mut module.attrs, "a module");
        let outer = mem::take(&mut self.relies_on_import);
        visit_mut::visit_item_mod_mut(self, module);
        if let (true, Some((_, items))) = (self.relies_on_import, &mut module.content) {
            items.push(Item::Verbatim(self.facade.use_import()));
        }
        self.relies_on_import = outer;
    }

    pub(super) fn function(
        &mut self,
        attributes: &mut Vec<Attribute>,
        signature: &mut Signature,
        block: Option<&mut Block>,
    ) {
        let probe = self.take_probe(attributes);
        let obstacle = obstacle(attributes, signature, block.is_some());
        let probed = self.is_probed(probe.as_ref(), obstacle);
        self.visit_signature_mut(signature);
        let Some(block) = block else { return };

        let is_request = probe.as_ref().is_some_and(|probe| probe.request.is_some());
        let label = probe.and_then(|probe| probe.label);
        let is_async = signature.asyncness.is_some();
        let site = (probed && self.build == Build::On).then(|| Site {
            is_async,
            is_request,
            ..Site::new(Kind::Function, label.clone(), None, signature.fn_token.span)
        });
        let at_run_time = signature.constness.is_none();
        let body = Body { label, at_run_time, is_async, ..Body::default() };
        let outer_body = mem::replace(&mut self.body, body);
        // A function declared inside another is part of its workings, not a member of the module.
        let outer_members = mem::take(&mut self.probes_members);
        if futures::is_polled(signature, block) {
            self.async_function(signature, block, site);
        } else if let Some(future) = boxed_future(signature, block) {
            self.async_block(future, site);
        } else {
            self.visit_block_mut(block);
            if let Some(mut site) = site {
                lints::excuse(attributes, signature, block);
                let forks = matches!(&block.stmts[..], [only] if calls::is_fork_statement(only));
                self.mark_closures(&mut site, forks, |closures| closures.visit_block_mut(block));
                syntax::run_first(block, self.facade.guard(&site));
            }
        }
        self.body = outer_body;
        self.probes_members = outer_members;
    }

    /// An obstacle is an error only if the probe was asked for on this very function.
    fn is_probed(&mut self, probe: Option<&ProbeAttribute>, obstacle: Option<&str>) -> bool {
        match (probe, obstacle) {
            (Some(probe), Some(message)) if !probe.skip => {
                self.error(&probe.attribute, message);
                false
            }
            (_, Some(_)) => false,
            (Some(probe), None) => !probe.skip,
            (None, None) => self.probes_members,
        }
    }
}

/// Why a function cannot be probed.
fn obstacle(
    attributes: &[Attribute],
    signature: &Signature,
    has_body: bool,
) -> Option<&'static str> {
    if !has_body {
        Some(NO_BODY)
    } else if signature.constness.is_some() {
        Some(
            "a `const fn` cannot be probed, as it may run at compile time: remove `const`, or \
             put the probe on its caller",
        )
    } else if attributes.iter().any(is_naked) {
        Some("a naked function can hold only assembly: put the probe on its caller")
    } else {
        None
    }
}

/// Matches `#[unsafe(naked)]`, also under a `cfg_attr`.
fn is_naked(attribute: &Attribute) -> bool {
    use proc_macro2::TokenTree::{Group, Ident};
    syntax::any_token(attribute.meta.to_token_stream(), &|token, next| {
        matches!((token, next), (Ident(word), Some(Group(inner)))
            if word == "unsafe" && inner.stream().to_string() == "naked")
    })
}

/// The real body of a method that `#[async_trait]` has turned into `Box::pin(async move { .. })`.
fn boxed_future<'a>(signature: &Signature, block: &'a mut Block) -> Option<&'a mut ExprAsync> {
    let mut lifetimes = signature.generics.lifetimes();
    lifetimes.find(|parameter| parameter.lifetime.ident == "async_trait")?;
    let [Stmt::Expr(Expr::Call(call), None)] = block.stmts.as_mut_slice() else {
        return None;
    };
    match call.args.first_mut()? {
        Expr::Async(future) => Some(future),
        _ => None,
    }
}

const ON_TRAIT: &str = "`#[probe]` cannot go on a trait: put it on the trait's `impl` blocks, or \
    on its default methods";

/// What to write instead of a probe on `item`.
fn advice(item: &Item) -> &'static str {
    match item {
        Item::Struct(_) | Item::Enum(_) | Item::Union(_) | Item::Type(_) => {
            "a type has no code to probe: put `#[probe]` on its `impl` block, or on a method"
        }
        Item::Const(_) | Item::Static(_) => {
            "a `const` or `static` has no code to probe: put `#[probe]` on a function that uses it"
        }
        Item::Mod(_) => {
            "`#[probe]` cannot see into another file: put it on the functions and `impl` blocks \
             there, or write the module inline"
        }
        Item::Macro(_) => {
            "`#[probe]` cannot see the code that a macro makes: put it on a function inside the \
             macro, or on the function around this call"
        }
        Item::ForeignMod(_) => {
            "an `extern` block has no code to probe: put `#[probe]` on a function that calls into it"
        }
        _ => super::MISPLACED,
    }
}
