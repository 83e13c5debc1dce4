//! Names the probes. Sites that share a name are one probe.

use pdbg_core::record;
use pdbg_core::record::{SiteId, SiteKind};
use pdbg_report::{ProbeKind, no_probe};

use crate::catalog::Catalog;
use crate::catalog::symbol_names::{probed_function_name, relabel};
use crate::collections::map::Map;
use crate::collections::order::Order;
use crate::model::charges::ChargedTo;
use crate::model::ids::CodeLocation;

/// A probe, with all the sites of its name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ProbeId(usize);

pub struct NamedProbe {
    pub name: String,
    /// The function that it is on or in, whatever its label.
    pub function: String,
    pub kind: ProbeKind,
    pub file: String,
    pub line: u32,
    pub sites: Vec<SiteId>,
}

#[derive(Default)]
pub struct ProbeNames {
    probes: Vec<NamedProbe>,
    by_name: Map<String, ProbeId>,
    by_site: Map<SiteId, ProbeId>,
}

impl ProbeNames {
    pub fn new(catalog: &Catalog) -> Self {
        let mut sites = Vec::new();
        let mut labels = Map::default();
        for (id, site) in catalog.probes() {
            let SiteKind::Probe { kind, module, marker, function_label, .. } = &site.what else {
                continue;
            };
            let function = match kind {
                record::ProbeKind::Span => format!("{module}::{marker}"),
                _ => probed_function_name(module, marker),
            };
            // `scope!` cannot see the label on the function around it.
            if let Some(label) = function_label {
                labels.insert(function.clone(), label);
            }
            sites.push((id, site, *kind, function));
        }
        sites.order_by_key(|&(id, site, ..)| (&site.file, site.line, id));

        let mut probes = Self::default();
        for (id, site, kind, function) in sites {
            let labelled = labels.get(&function).map(|label| relabel(&function, label));
            let name = site
                .label
                .iter()
                .fold(labelled.unwrap_or_else(|| function.clone()), |function, label| {
                    format!("{function}/{label}")
                });
            let kind = match kind {
                record::ProbeKind::Function => ProbeKind::Function,
                record::ProbeKind::Loop => ProbeKind::Loop,
                record::ProbeKind::Block => ProbeKind::Block,
                record::ProbeKind::Span => ProbeKind::Span,
            };
            let probe = *probes.by_name.get_or_insert_with(name.clone(), || {
                probes.probes.push(NamedProbe {
                    name,
                    function,
                    kind,
                    file: site.file.clone(),
                    line: site.line,
                    sites: Vec::new(),
                });
                ProbeId(probes.probes.len() - 1)
            });
            probes.probes[probe.0].sites.push(id);
            probes.by_site.insert(id, probe);
        }
        probes
    }

    pub fn id(&self, site: SiteId) -> Option<ProbeId> {
        self.by_site.get(&site).copied()
    }

    pub fn get(&self, id: ProbeId) -> &NamedProbe {
        &self.probes[id.0]
    }

    pub fn find(&self, name: &str) -> Option<ProbeId> {
        self.by_name.get(name).copied()
    }

    pub fn named(&self, name: &str) -> Option<&NamedProbe> {
        self.find(name).map(|id| self.get(id))
    }

    /// Whether a cause's name stands for code, which could be changed.
    pub fn is_code(&self, name: &str) -> bool {
        name == no_probe::UNPROBED || self.find(name).is_some()
    }

    #[inline(never)]
    pub fn name(&self, target: ChargedTo) -> &str {
        match target {
            ChargedTo::Code(CodeLocation::Probe(site)) => {
                self.id(site).map_or(no_probe::UNEXPLAINED, |id| &self.get(id).name)
            }
            ChargedTo::UNPROBED => no_probe::UNPROBED,
            ChargedTo::WakeUp => no_probe::WAKE_UP,
            ChargedTo::Unexplained | ChargedTo::Untraced(_) => no_probe::UNEXPLAINED,
            _ => no_probe::OTHER,
        }
    }
}
