//! A unit: objects that are applied together, in one way.

mod applier;
pub mod kinds;
mod members;
mod object;
mod phases;
mod provenance;
mod pruning;
mod release;
mod settings;
mod wave;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use engine::{Finding, Location};
use project::AppliedBy;

pub use applier::*;
pub use object::*;
pub use phases::*;
pub use provenance::*;
pub use pruning::*;
pub use release::*;
pub use settings::*;
pub use wave::*;

use crate::{UnitId, UnitKind};

/// The cluster of the project's own workloads.
pub const DEFAULT_CLUSTER: &str = "default";
/// How long objects may take to become healthy where nothing says otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// A workload, a Flux Kustomization or HelmRelease, or an Argo CD Application.
#[derive(Debug, Clone)]
pub struct Unit {
    /// `workload/NAME`, `Kustomization/NS/NAME`, `HelmRelease/NS/NAME` or `Application/NS/NAME`; unique in its cluster.
    pub id: UnitId,
    /// Which of the repository's clusters it belongs to.
    pub cluster: String,
    /// The unit whose objects declare it.
    pub parent: Option<UnitId>,
    /// The ids of units in the same cluster that must be applied first.
    pub needs: Vec<UnitId>,
    /// The sync wave before its own, all of which must be applied first too.
    pub earlier_wave: Option<Arc<Wave>>,
    /// Where it is declared.
    pub location: Location,
    /// The Kustomization, HelmRelease or Application that declares it. What it says is in `settings` and `pruning`.
    pub declaration: Option<Object>,
    /// Where namespaced objects go that name no namespace.
    pub namespace: String,
    /// Whether that namespace is created when it is missing.
    pub create_namespace: bool,
    /// What is deleted of it, and when.
    pub pruning: Pruning,
    /// How its objects reach the server.
    pub applier: Applier,
    /// What its declaration asks of its controller.
    pub settings: ControllerSettings,
    /// How long they may take to become healthy.
    pub timeout: Duration,
    /// The entry point's settings, for it and all below it.
    pub gitops: Option<GitOps>,
    /// Whether it is the pod network, without which no controller can run.
    pub brings_network: bool,
    /// What it is made from.
    pub inputs: Inputs,
    /// Its objects, or why it did not render whole.
    pub content: Result<Content, String>,
}

/// What the project says about an entry point.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GitOps {
    /// The controller that it is written for.
    pub controller: EntryKind,
    /// Who applies it, where the project says so.
    pub applied_by: Option<AppliedBy>,
    /// Whether an add-on installs its controller.
    pub by_addon: bool,
}

/// The controller that reads an entry point.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum EntryKind {
    /// Flux.
    Flux,
    /// Argo CD.
    ArgoCd,
}

/// What a unit's declaration says, or leads to in other objects.
#[derive(Debug, Clone, Default)]
pub struct Inputs {
    /// A digest of the declaration, and of the sources, ConfigMaps and Secrets that it names.
    pub settings: String,
    /// The paths that it names. Those that the checkout lacks are another repository's.
    pub paths: Vec<String>,
    /// If any, the only kinds of file that count in a folder.
    pub extensions: &'static [&'static str],
}

impl EntryKind {
    /// As its makers write it.
    pub fn name(self) -> &'static str {
        if self == Self::Flux { "Flux" } else { "Argo CD" }
    }
}

impl UnitKind {
    /// The controller that applies and prunes the objects of such a unit.
    pub fn controller(self) -> Option<EntryKind> {
        match self {
            Self::Kustomization | Self::HelmRelease | Self::ResourceSet => Some(EntryKind::Flux),
            Self::Application => Some(EntryKind::ArgoCd),
            Self::Workload | Self::Addon | Self::ApplicationSet => None,
        }
    }
}

/// What a unit rendered to.
#[derive(Debug, Clone, Default)]
pub struct Content {
    /// Its objects, in the order rendered.
    pub objects: Arc<Vec<Object>>,
    /// The chart that they came from, if they did.
    pub release: Option<Release>,
    /// Every call of `helm template` behind them; an Application may have several.
    pub charts: Vec<ChartRender>,
    /// If a chart is behind them, also by way of kustomize: the APIs that it was told, of the custom groups that it names.
    pub told_apis: Option<BTreeSet<String>>,
    /// A digest of everything that decides the objects, and of no path outside the checkout.
    /// Equal digests mean an unchanged unit, even where a chart renders random values.
    pub digest: String,
    /// Whether [`project::PLACEHOLDER`] stands for a value that is not known. Such a unit is never applied live.
    pub has_placeholders: bool,
    /// Whether decrypted or resolved secrets are in it. Such a unit is never cached or rehearsed.
    pub has_secrets: bool,
    /// If so, which of its texts come from them.
    pub provenance: Option<Arc<Provenance>>,
}

impl Unit {
    /// Its `needs`, and the members of its earlier wave.
    pub fn all_needs(&self) -> impl Iterator<Item = &UnitId> {
        self.needs.iter().chain(self.earlier_wave.iter().flat_map(|wave| &wave.members))
    }

    /// A unit with nothing special about it, before it is rendered.
    pub fn new(id: UnitId, location: Location, applier: Applier) -> Self {
        Self {
            id,
            cluster: DEFAULT_CLUSTER.to_owned(),
            parent: None,
            needs: Vec::new(),
            earlier_wave: None,
            location,
            declaration: None,
            namespace: "default".to_owned(),
            create_namespace: false,
            pruning: Pruning::default(),
            applier,
            settings: ControllerSettings::default(),
            timeout: DEFAULT_TIMEOUT,
            gitops: None,
            brings_network: false,
            inputs: Inputs::default(),
            content: Err("not rendered".to_owned()),
        }
    }

    /// Its content, or why it must not be applied.
    pub fn applicable(&self) -> Result<&Content, String> {
        match &self.content {
            Ok(content) if content.has_placeholders => Err("some of its values are not known".to_owned()),
            Ok(content) => Ok(content),
            Err(reason) => Err(format!("it did not render: {reason}")),
        }
    }

    /// Its chart and values, if Helm applies it.
    pub fn release(&self) -> Option<&Release> {
        self.content.as_ref().ok()?.release.as_ref().filter(|_| self.applier.kind.is_helm())
    }

    /// The name and namespace of that release.
    pub fn release_id(&self) -> Option<ReleaseId> {
        self.release().map(|release| ReleaseId { name: release.name.clone(), namespace: self.namespace.clone() })
    }

    /// `finding`, said of this unit and placed at its declaration.
    pub fn blame(&self, finding: Finding) -> Finding {
        Finding { cluster: Some(self.cluster.clone()), ..finding.unit(&self.id).at(self.location.clone()) }
    }

    /// Which of its texts come from secrets. Without any, it tells what a chart adds once it sees a cluster.
    pub fn provenance(&self) -> Arc<Provenance> {
        let known = self.content.as_ref().ok().and_then(|content| content.provenance.clone());
        known.unwrap_or_else(|| Arc::new(Provenance::public(self.objects())))
    }

    /// Its objects; none if it did not render.
    pub fn objects(&self) -> &[Object] {
        self.content.as_ref().map_or(&[], |content| &content.objects)
    }
}
