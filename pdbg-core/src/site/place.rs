//! Where a site is in the program, for each kind of site.

use std::panic::Location;
use std::ptr;

use crate::record::{
    ContentLayout, ExecutionMode, Frame, LockContent, ObjectKind, ProbeKind, SiteInfo, SiteKind,
};

/// Where a probe is, as its macro saw it.
pub struct ProbePlace {
    /// What the probe is on.
    pub kind: ProbeKind,
    /// How its code runs.
    pub execution: ExecutionMode,
    /// `module_path!()`.
    pub module: &'static str,
    /// Returns its own path, which holds that of the function around it.
    pub marker: fn() -> &'static str,
    /// The label on the function around it.
    pub function_label: Option<&'static str>,
    /// For a probe inside a function, its label.
    pub label: Option<&'static str>,
    /// `file!()`.
    pub file: &'static str,
    /// `line!()`.
    pub line: u32,
}

/// Where a span of `tracing` is.
pub struct SpanPlace {
    /// Its name.
    pub name: &'static str,
    /// Its module, or else its target.
    pub module: &'static str,
    /// Its source file, or nothing.
    pub file: &'static str,
    /// The line, or zero.
    pub line: u32,
    /// Each of these spans is a request.
    pub is_request: bool,
}

impl SpanPlace {
    /// Any span may be entered again.
    pub(crate) fn execution(&self) -> ExecutionMode {
        ExecutionMode { is_async: true, is_request: self.is_request, ..ExecutionMode::PLAIN }
    }
}

pub(crate) enum Place {
    Probe(ProbePlace),
    Span(SpanPlace),
    Object(ObjectPlace),
    /// Waits that no wrapper saw, by the return addresses on their stack.
    Hidden(&'static [u64]),
    /// Waits in one of libc's functions, by its name and the address that it returns to.
    Call(&'static str, u64),
    /// Allocations, by the return addresses on their stack.
    Allocation(&'static [u64]),
    Watch(WatchPlace),
    /// The root of a tree.
    Root,
}

impl Place {
    /// The record of the place. `functions_at` names the return addresses of a stack.
    pub(crate) fn describe(&self, functions_at: fn(&[u64]) -> Vec<Frame>) -> Option<SiteInfo> {
        let owned = |text: Option<&str>| text.map(str::to_owned);
        let at = |location: &'static Location<'_>| (location.file(), location.line());
        let (what, label, (file, line)) = match *self {
            Self::Probe(ProbePlace {
                kind,
                execution,
                module,
                marker,
                function_label,
                label,
                file,
                line,
            }) => {
                let (module, marker) = (module.to_owned(), marker().to_owned());
                let function_label = owned(function_label);
                let what = SiteKind::Probe { kind, execution, module, marker, function_label };
                (what, label, (file, line))
            }
            Self::Span(ref place @ SpanPlace { name, module, file, line, .. }) => {
                let (kind, execution) = (ProbeKind::Span, place.execution());
                let (module, marker) = (module.to_owned(), name.to_owned());
                let what =
                    SiteKind::Probe { kind, execution, module, marker, function_label: None };
                (what, None, (file, line))
            }
            Self::Object(ObjectPlace { kind, label, location, content, guards }) => {
                let guards = guards.map(|(name, layout)| LockContent { name: name.into(), layout });
                (SiteKind::Object { kind, content: owned(content), guards }, label, at(location))
            }
            Self::Watch(WatchPlace { label, location, content }) => {
                (SiteKind::Watch { content: content.to_owned() }, label, at(location))
            }
            Self::Hidden(returns) => (SiteKind::Hidden(functions_at(returns)), None, ("", 0)),
            Self::Call(function, caller) => {
                let mut frames = functions_at(&[caller]);
                frames.insert(0, Frame { function: function.to_owned(), ..Frame::default() });
                (SiteKind::Hidden(frames), None, ("", 0))
            }
            Self::Allocation(returns) => (SiteKind::Allocation(returns.to_vec()), None, ("", 0)),
            Self::Root => return None,
        };
        Some(SiteInfo { what, label: owned(label), file: file.to_owned(), line })
    }
}

/// What the objects of one site have in common.
#[derive(Clone, Copy)]
pub(crate) struct ObjectPlace {
    pub(crate) kind: ObjectKind,
    pub(crate) label: Option<&'static str>,
    pub(crate) location: &'static Location<'static>,
    /// The content's type, if `location` is that of the first use.
    pub(crate) content: Option<&'static str>,
    pub(crate) guards: Option<(&'static str, ContentLayout)>,
}

impl ObjectPlace {
    /// Compares by address, which is quick. The analysis merges equal sites.
    pub(crate) fn identity(&self) -> impl Eq + std::hash::Hash + use<> {
        let text = |text: Option<&str>| text.map(|text| (text.as_ptr().addr(), text.len()));
        let kind = (self.kind, self.guards.map(|(_, layout)| layout));
        (kind, ptr::from_ref(self.location).addr(), text(self.label), text(self.content))
    }
}

/// A call of `watch`, with one label.
#[derive(Clone, Copy)]
pub(crate) struct WatchPlace {
    pub(crate) label: Option<&'static str>,
    pub(crate) location: &'static Location<'static>,
    pub(crate) content: &'static str,
}
