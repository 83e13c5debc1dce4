//! Makes probes of a program's existing spans.

use tracing_core::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::registry::LookupSpan;

/// A layer under which each span is a probe, named by its module and its name.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// let subscriber = tracing_subscriber::registry().with(pdbg::tracing::layer());
/// tracing::subscriber::with_default(subscriber, || tracing::info_span!("load").in_scope(|| {}));
/// ```
///
/// A call lasts from the span's first entry to its last exit. A span with a field named `pdbg.request` is a
/// request. Without the feature `enabled`, the layer does nothing, and enables no span.
///
/// The layer enables every span that no global filter rejects. Other layers do not see those that their own
/// filters leave out, but `Span::current()` does. If the program records fields through that, give this
/// layer the same filter.
pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> + Send + Sync {
    cfg_select! {
        feature = "enabled" => {
            // With a filter of its own, it enables nothing for other layers, and no event at all.
            let spans = tracing_subscriber::filter::filter_fn(|span| span.is_span());
            pdbg_core::is_recording().then(|| recording::SpanProbes.with_filter(spans))
        }
        _ => { None::<tracing_subscriber::layer::Identity> }
    }
}

#[cfg(feature = "enabled")]
mod recording {
    use std::cell::RefCell;
    use std::collections::HashMap;
    use std::sync::Mutex;

    use pdbg_core::{Site, SpanCall, SpanEntry, SpanPlace};
    use tracing_core::callsite::Identifier;
    use tracing_core::span::{Attributes, Id};
    use tracing_core::{Metadata, Subscriber};
    use tracing_subscriber::layer::{Context, Layer};
    use tracing_subscriber::registry::LookupSpan;

    /// The site of each callsite, for all layers.
    static SITES: Mutex<Option<Sites>> = Mutex::new(None);

    /// A thread's spans past this depth are no probes.
    const MAX_ENTERED: usize = 256;

    type Sites = HashMap<Identifier, Option<&'static Site>>;

    thread_local! {
        /// The part of `SITES` that this thread has met, so that threads share no lock's word.
        static KNOWN: RefCell<Sites> = RefCell::default();
        /// The spans that it is in, the innermost last.
        static ENTERED: RefCell<Vec<(Id, SpanEntry)>> = const { RefCell::new(Vec::new()) };
    }

    pub(super) struct SpanProbes;

    fn site_of(span: &'static Metadata<'static>) -> Option<&'static Site> {
        let new = || {
            Site::span(SpanPlace {
                name: span.name(),
                module: span.module_path().unwrap_or(span.target()),
                file: span.file().unwrap_or_default(),
                line: span.line().unwrap_or_default(),
                is_request: span.fields().field("pdbg.request").is_some(),
            })
        };
        let shared = || {
            *SITES.lock().ok()?.get_or_insert_default().entry(span.callsite()).or_insert_with(new)
        };
        let known = |known: &RefCell<Sites>| {
            *known.try_borrow_mut().ok()?.entry(span.callsite()).or_insert_with(shared)
        };
        KNOWN.try_with(known).ok()?
    }

    fn with_entered<R>(work: impl FnOnce(&mut Vec<(Id, SpanEntry)>) -> Option<R>) -> Option<R> {
        ENTERED.try_with(|entered| work(&mut *entered.try_borrow_mut().ok()?)).ok()?
    }

    impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for SpanProbes {
        fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
            if let Some((span, site)) = context.span(id).zip(site_of(attributes.metadata())) {
                span.extensions_mut().replace(SpanCall::new(site));
            }
        }

        fn on_enter(&self, id: &Id, context: Context<'_, S>) {
            with_entered(|entered| {
                // A guard that was held across an `await` may have been dropped on another thread.
                while entered.pop_if(|(id, _)| !context.exists(id)).is_some() {}
                if entered.len() >= MAX_ENTERED {
                    return None;
                }
                let entry =
                    context.span(id)?.extensions_mut().get_mut::<SpanCall>()?.enter(id.into_u64());
                entered.push((id.clone(), entry));
                Some(())
            });
        }

        fn on_exit(&self, id: &Id, context: Context<'_, S>) {
            with_entered(|entered| {
                let (_, entry) = entered.remove(entered.iter().rposition(|it| it.0 == *id)?);
                context.span(id)?.extensions_mut().get_mut::<SpanCall>()?.exit(entry);
                Some(())
            });
        }

        fn on_close(&self, id: Id, context: Context<'_, S>) {
            context.span(&id).inspect(|span| _ = span.extensions_mut().remove::<SpanCall>());
        }
    }
}
