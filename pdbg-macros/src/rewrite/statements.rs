//! Probes loops, blocks and statements without moving a drop or shortening a temporary's life.

use proc_macro2::{Span, TokenTree};
use quote::{quote, quote_spanned, ToTokens};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{token, Attribute, Block, Expr, ExprBlock, Macro, Stmt, Token};

use super::{ProbeAttribute, Rewriter};
use crate::facade::{generated, Kind, Site};
use crate::{calls, syntax};

impl Rewriter<'_> {
    pub(super) fn block(&mut self, block: &mut Block) {
        let count = block.stmts.len();
        for (index, statement) in block.stmts.iter_mut().enumerate() {
            match statement {
                Stmt::Item(item) => self.visit_item_mut(item),
                Stmt::Expr(expression, semicolon) => {
                    let probe = syntax::leading_attributes(expression)
                        .and_then(|attributes| self.take_probe(attributes));
                    self.probed_expression(expression, probe, semicolon);
                }
                Stmt::Local(_) | Stmt::Macro(_) => self.declaration(statement, index + 1 == count),
            }
        }
    }

    /// An expression that is not a whole statement.
    pub(super) fn expression(&mut self, expression: &mut Expr) {
        let probe = syntax::expression_attributes(expression)
            .and_then(|attributes| self.take_probe(attributes));
        let probe = match probe {
            // Anything else may be a place, which a block around it would move out of.
            Some(probe) if !is_value(expression) => {
                let message = "`#[probe]` cannot go on this part of an expression: put it on the \
                    statement or on a block, or write `pdbg::scope!(\"label\", ...)`";
                self.error(probe.attribute, message);
                None
            }
            probe => probe,
        };
        self.probed_expression(expression, probe, &mut None);
    }

    /// Probes written in the arguments of a macro such as `join!`, if those are plain expressions.
    pub(super) fn macro_arguments(&mut self, call: &mut Macro) {
        // Other input is a language of the macro's own, and must reach it untouched.
        if !syntax::any_token(call.tokens.clone(), &may_open_probe) {
            return;
        }
        let parser = Punctuated::<Expr, Token![,]>::parse_terminated;
        if let Ok(mut arguments) = call.parse_body_with(parser) {
            for argument in &mut arguments {
                self.expression(argument);
            }
            call.tokens = arguments.into_token_stream();
        }
    }

    /// A `let`, or a macro that may expand to one. Its names must stay in scope, so no block can go
    /// around it: the guard is declared before and dropped after.
    fn declaration(&mut self, statement: &mut Stmt, is_last: bool) {
        let (attributes, word, place) = match statement {
            Stmt::Local(local) => (&mut local.attrs, "let", local.let_token.span),
            Stmt::Macro(call) => (&mut call.attrs, "statement", syntax::start(&call.mac.path)),
            _ => return,
        };
        let site = self
            .take_probe(attributes)
            .and_then(|probe| self.inner_site(probe, Kind::Block, word, place));
        let conditions = syntax::conditions(attributes);
        self.body.guard_spans_await |= site.is_some() && syntax::may_await(statement);
        visit_mut::visit_stmt_mut(self, statement);
        let Some(mut site) = site else { return };
        let forks = calls::is_fork_statement(statement);
        self.mark_closures(&mut site, forks, |closures| closures.visit_stmt_mut(statement));

        let span = generated(place);
        let (guard, declaration) = (self.facade.entry(&site), self.facade.declaration(&site));
        let declaration = declaration.map(|declaration| quote!(#conditions #declaration));
        // A final macro may give the block its value or diverge, so nothing can follow it.
        *statement = syntax::verbatim(if is_last && matches!(statement, Stmt::Macro(_)) {
            quote_spanned!(span=> #conditions { #guard #declaration #statement })
        } else {
            quote_spanned! {span=>
                #conditions #guard
                #declaration
                #statement
                #conditions ::core::mem::drop(__pdbg_guard);
            }
        });
    }

    fn probed_expression(
        &mut self,
        expression: &mut Expr,
        probe: Option<ProbeAttribute>,
        semicolon: &mut Option<Token![;]>,
    ) {
        // The number is taken before the walk goes deeper, which gives source order.
        let mut site = probe.and_then(|probe| {
            let (kind, word) = classify(expression);
            let place = syntax::start(expression);
            self.check_runs_code(expression, &probe.attribute);
            excuse_delimiters(expression);
            self.inner_site(probe, kind, word, place)
        });
        match expression {
            Expr::Async(future) => return self.async_block(future, site),
            Expr::Closure(closure) => return self.closure(closure),
            _ => {}
        }
        self.body.guard_spans_await |= site.is_some() && syntax::may_await(expression);
        visit_mut::visit_expr_mut(self, expression);
        if let Some(site) = &mut site {
            let forks = calls::is_one_fork(expression);
            self.mark_closures(site, forks, |closures| closures.visit_expr_mut(expression));
        }
        match (site, expression) {
            (None, _) => {}
            // A block around it would part it from its safety comment, in clippy's eyes.
            (Some(site), Expr::Unsafe(inner)) => {
                syntax::run_first(&mut inner.block, self.facade.guard(&site));
            }
            (Some(site), other) => {
                *other = self.guarded(syntax::take(other), semicolon.take(), &site)
            }
        }
    }

    fn check_runs_code(&mut self, expression: &Expr, attribute: &Attribute) {
        if matches!(expression, Expr::Closure(_)) {
            let message = "this would time only the making of the closure: put `#[probe]` inside \
                it, as in `|| { #[probe] work() }`";
            self.error(attribute, message);
        }
    }

    /// `{ let guard = ...; expression }`. The braces are of edition 2021, and so leave the
    /// temporaries of a value to the code around them.
    fn guarded(&self, mut expression: Expr, semicolon: Option<Token![;]>, site: &Site) -> Expr {
        let span = generated(site.place);
        let attrs =
            syntax::leading_attributes(&mut expression).map(syntax::take_outer).unwrap_or_default();
        if let Some(body) = loop_body(&mut expression) {
            syntax::run_first(body, quote_spanned!(span=> __pdbg_guard.iterate();));
        }
        let stmts =
            vec![syntax::verbatim(self.facade.guard(site)), Stmt::Expr(expression, semicolon)];
        Expr::Block(ExprBlock {
            attrs,
            label: None,
            block: Block { brace_token: token::Brace(span), stmts },
        })
    }
}

/// The kind of a probe on `expression`, and the word in its default label.
fn classify(expression: &Expr) -> (Kind, &'static str) {
    match expression {
        Expr::ForLoop(_) => (Kind::Loop, "for"),
        Expr::While(_) => (Kind::Loop, "while"),
        Expr::Loop(_) => (Kind::Loop, "loop"),
        Expr::Block(_) | Expr::Unsafe(_) => (Kind::Block, "block"),
        Expr::Async(_) => (Kind::Block, "async"),
        Expr::If(_) => (Kind::Block, "if"),
        Expr::Match(_) => (Kind::Block, "match"),
        _ => (Kind::Block, "statement"),
    }
}

fn is_value(expression: &Expr) -> bool {
    classify(expression).1 != "statement"
        || matches!(
            expression,
            Expr::Await(_) | Expr::Call(_) | Expr::Closure(_) | Expr::MethodCall(_) | Expr::Try(_)
        )
}

fn loop_body(expression: &mut Expr) -> Option<&mut Block> {
    match expression {
        Expr::ForLoop(repeat) => Some(&mut repeat.body),
        Expr::While(repeat) => Some(&mut repeat.body),
        Expr::Loop(repeat) => Some(&mut repeat.body),
        _ => None,
    }
}

/// Braces or parentheses that were written to carry the attribute must not be called unused once it
/// is gone.
fn excuse_delimiters(expression: &mut Expr) {
    match expression {
        Expr::Block(ExprBlock { block, .. }) if block.stmts.len() == 1 => {
            let empty = quote_spanned!(Span::mixed_site()=> ;);
            block.stmts.insert(0, syntax::verbatim(empty));
        }
        Expr::Paren(parenthesised) => {
            let place = parenthesised.paren_token.span.join();
            parenthesised.paren_token = token::Paren(generated(place));
        }
        _ => {}
    }
}

/// Whether these two tokens are an attribute that names `probe`.
fn may_open_probe(token: &TokenTree, next: Option<&TokenTree>) -> bool {
    matches!((token, next), (TokenTree::Punct(pound), Some(attribute @ TokenTree::Group(_)))
        if pound.as_char() == '#' && syntax::mentions(&quote!(#attribute), "probe"))
}
