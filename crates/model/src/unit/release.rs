//! A unit's Helm release.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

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
    /// How the values miss the chart's schema, where either the install or the upgrade does not mind.
    pub schema_refusal: Option<String>,
    /// What happens to the chart's `crds` folder on an install.
    pub crds_on_install: CrdPolicy,
    /// What happens to it on an upgrade.
    pub crds_on_upgrade: CrdPolicy,
}

/// A chart as source-controller packages it, in digests.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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

/// The post-renderers of a HelmRelease, then its common metadata, then Flux's labels. By default, nothing.
#[derive(Debug, Clone, Default)]
pub struct PostRenderers {
    /// Each with `patches` and `images`.
    pub kustomizations: Vec<Value>,
    /// `labels` and `annotations`.
    pub metadata: Value,
    /// Whether hooks pass untouched. The Helm 4 program offers them to a post-renderer.
    pub skips_hooks: bool,
}

impl PostRenderers {
    /// Whether they leave Helm's output as it is, without even a label.
    pub fn is_empty(&self) -> bool {
        self.kustomizations.is_empty() && self.metadata.is_null()
    }
}

/// One call of `helm template`. Only `render` looks inside, to repeat it with other values.
#[derive(Debug, Clone)]
pub struct ChartRender(pub Arc<dyn Any + Send + Sync>);

/// Names a release in a cluster.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReleaseId {
    /// The release's name.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
}
