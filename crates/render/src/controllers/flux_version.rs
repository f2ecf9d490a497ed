//! Which Flux runs the cluster, as far as that changes a verdict.

use model::json::Fields;
use semver::Version;
use serde_json::Value;
use sources::versions;

/// The newest minor version of Flux 2 that is known here. It is assumed where nothing names one.
const NEWEST: u64 = 9;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct FluxVersion {
    minor: u64,
}

impl Default for FluxVersion {
    fn default() -> Self {
        Self { minor: NEWEST }
    }
}

impl FluxVersion {
    /// A version, or the newest one of a range such as `2.x`.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some(exact) = versions::parse(text).filter(|_| text.contains('.')) {
            return Some(Self { minor: if exact.major < 2 { 0 } else { exact.minor } });
        }
        let range = versions::Range::parse(text)?;
        let minor = (0..=NEWEST)
            .rev()
            .chain(NEWEST..100)
            .find(|minor| [0, 99].iter().any(|patch| range.contains(&Version::new(2, *minor, *patch))));
        minor.map(|minor| Self { minor })
    }

    /// The version that `object` installs: Flux's own manifests, a FluxInstance, or a release of its chart.
    pub fn installed_by(object: &Value) -> Option<Self> {
        let labels = &object["metadata"]["labels"];
        let version = match object["kind"].as_str()? {
            "FluxInstance" => &object["spec"]["distribution"]["version"],
            "HelmRelease" => &object["spec"]["values"]["instance"]["distribution"]["version"],
            "Namespace" | "Deployment" if labels["app.kubernetes.io/part-of"] == "flux" => {
                &labels["app.kubernetes.io/version"]
            }
            _ => return None,
        };
        Self::parse(&version.scalar()?)
    }

    pub fn minor(self) -> u64 {
        self.minor
    }

    /// Whether it may have fields that are not known here.
    pub fn is_newer(self) -> bool {
        self.minor > NEWEST
    }

    /// Whether an entry of a Kustomization's `images` adds to that of the kustomization file, and does not replace it.
    pub fn merges_images(self) -> bool {
        self.minor >= 9
    }

    /// Whether an object that is applied only if it is not present leaves the inventory, and is never pruned.
    pub fn forgets_skipped(self) -> bool {
        self.minor == 7
    }

    pub fn has_helm4(self) -> bool {
        self.minor >= 8
    }

    /// Unless a feature gate says otherwise.
    pub fn refuses_undefined_variables(self) -> bool {
        self.minor >= 9
    }

    pub fn post_renders_hooks(self) -> bool {
        self.minor >= 9
    }
}
