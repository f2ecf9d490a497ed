//! A unit: objects that are applied together, in one way.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use engine::{Finding, Location};
use project::{AppliedBy, ApplierKind, Project};
use serde_json::Value;

use crate::{ChartRender, EntryKind, Inputs, Object, PostRenderers, Provenance, Pruning};

/// The cluster of the project's own workloads.
pub const DEFAULT_CLUSTER: &str = "default";
/// How long objects may take to become healthy where nothing says otherwise.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// All units of a project.
#[derive(Debug, Clone, Default)]
pub struct Rendered {
    /// In a stable order, parents before their children.
    pub units: Vec<Unit>,
    /// What is wrong with them.
    pub findings: Vec<Finding>,
}

/// A workload, a Flux Kustomization or HelmRelease, or an Argo CD Application.
#[derive(Debug, Clone)]
pub struct Unit {
    /// `workload/NAME`, `Kustomization/NS/NAME`, `HelmRelease/NS/NAME` or `Application/NS/NAME`; unique in its cluster.
    pub id: String,
    /// Which of the repository's clusters it belongs to.
    pub cluster: String,
    /// The unit whose objects declare it.
    pub parent: Option<String>,
    /// The ids of units in the same cluster that must be applied first.
    pub needs: Vec<String>,
    /// Where it is declared.
    pub location: Location,
    /// The Kustomization, HelmRelease or Application that declares it.
    pub declaration: Option<Object>,
    /// Where namespaced objects go that name no namespace.
    pub namespace: String,
    /// Whether that namespace is created when it is missing.
    pub create_namespace: bool,
    /// What is deleted of it, and when.
    pub pruning: Pruning,
    /// How its objects reach the server.
    pub applier: Applier,
    /// An Application's `syncOptions`, such as `Replace=true`. Those of single objects stay in their annotations.
    pub sync_options: Vec<String>,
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

/// What a unit rendered to.
#[derive(Debug, Clone)]
pub struct Content {
    /// Its objects, in the order rendered.
    pub objects: Vec<Object>,
    /// The chart that they came from, if they did.
    pub release: Option<Release>,
    /// Every call of `helm template` behind them; an Application may have several.
    pub charts: Vec<ChartRender>,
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

/// A chart with its values, ready for the helm program.
#[derive(Debug, Clone)]
pub struct Release {
    /// The release's name.
    pub name: String,
    /// The namespace of its record, where that is not the unit's.
    pub storage_namespace: Option<String>,
    /// A folder or archive on this host, with its dependencies in place.
    pub chart: PathBuf,
    /// The chart's name.
    pub chart_name: String,
    /// The chart's version.
    pub chart_version: String,
    /// Set where Flux packages the chart from a git repository or bucket, and only once for each version.
    pub package: Option<Package>,
    /// All of the user's values, merged.
    pub values: Value,
    /// Whether [`Content::objects`] are not what Helm renders alone, because of post-renderers.
    pub post_rendered: bool,
    /// What turns Helm's own output into the objects.
    pub post_renderers: PostRenderers,
    /// What happens to the chart's `crds` folder on an install.
    pub crds_on_install: CrdPolicy,
    /// What happens to it on an upgrade.
    pub crds_on_upgrade: CrdPolicy,
}

/// A chart as source-controller packages it, in digests.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Package {
    /// Of what makes it package the chart again: its version, and the HelmRelease's `chart`.
    pub revision: String,
    /// Of its files.
    pub content: String,
}

/// What happens to a chart's `crds` folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CrdPolicy {
    /// Nothing.
    Skip,
    /// Missing CRDs are added.
    Create,
    /// Existing ones are overwritten too.
    CreateReplace,
}

/// The way objects reach the server, with its options.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Applier {
    /// The mechanism.
    pub kind: ApplierKind,
    /// The field manager's name.
    pub field_manager: String,
    /// Whether fields of other managers are taken over.
    pub force_conflicts: bool,
    /// Whether Helm adopts objects that exist outside its release.
    pub take_ownership: bool,
    /// Whether an object is deleted and made anew when an immutable field changes.
    pub recreate: bool,
}

impl Applier {
    /// For the project's own workloads and add-ons. Helm keeps its defaults.
    pub(crate) fn own(kind: ApplierKind) -> Self {
        match kind.is_helm() {
            true => Self { force_conflicts: false, ..Self::forcing(kind, "helm") },
            false => Self::forcing(kind, "hullwright"),
        }
    }

    /// Plain manifests, applied as `field_manager`, which takes over the fields of others.
    pub(crate) fn forcing(kind: ApplierKind, field_manager: &str) -> Self {
        Self {
            kind,
            field_manager: field_manager.to_owned(),
            force_conflicts: true,
            take_ownership: false,
            recreate: false,
        }
    }
}

impl Unit {
    /// A unit with nothing special about it, before it is rendered.
    pub(crate) fn new(id: String, location: Location, applier: Applier) -> Self {
        Self {
            id,
            cluster: DEFAULT_CLUSTER.to_owned(),
            parent: None,
            needs: Vec::new(),
            location,
            declaration: None,
            namespace: "default".to_owned(),
            create_namespace: false,
            pruning: Pruning::default(),
            applier,
            sync_options: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
            gitops: None,
            brings_network: false,
            inputs: Inputs::default(),
            content: Err("not rendered".to_owned()),
        }
    }

    /// Its objects; none if it did not render.
    pub fn objects(&self) -> &[Object] {
        self.content.as_ref().map_or(&[], |content| &content.objects)
    }
}

/// Those of the `needs` of the step `id` that are units.
pub(crate) fn units_needed(project: &Project, id: &str) -> Vec<String> {
    let is_unit = |need: &&String| need.starts_with("workload/") || need.starts_with("addon/");
    project.needs(id).iter().filter(is_unit).cloned().collect()
}
