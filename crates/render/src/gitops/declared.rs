//! An object that a controller turns into more objects.

use serde_json::Value;
use yaml::path;

use super::Context;
use crate::json::Fields;
use crate::session::Job;
use crate::{Applier, KeepMarks, Object, Pruning, Unit, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Kustomization,
    HelmRelease,
    Application,
    ApplicationSet,
}

impl Kind {
    pub fn of(object: &Value) -> Option<Self> {
        match (object["apiVersion"].as_str()?.split_once('/')?.0, object["kind"].as_str()?) {
            ("kustomize.toolkit.fluxcd.io", "Kustomization") => Some(Self::Kustomization),
            ("helm.toolkit.fluxcd.io", "HelmRelease") => Some(Self::HelmRelease),
            ("argoproj.io", "Application") => Some(Self::Application),
            ("argoproj.io", "ApplicationSet") => Some(Self::ApplicationSet),
            _ => None,
        }
    }

    pub fn id(self, namespace: &str, name: &str) -> String {
        format!("{self:?}/{namespace}/{name}")
    }

    pub fn is_flux(self) -> bool {
        matches!(self, Self::Kustomization | Self::HelmRelease)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Declared {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
    pub object: Object,
    /// The id of the unit that holds it.
    pub parent: String,
    /// The id and the marks of the ApplicationSet that made it.
    pub generator: Option<(String, KeepMarks)>,
    /// How many units lie above it.
    pub depth: usize,
    /// Whether a decrypted value is in it.
    pub has_secrets: bool,
}

impl Declared {
    pub fn id(&self) -> String {
        self.kind.id(&self.namespace, &self.name)
    }

    pub fn spec(&self) -> &Value {
        &self.object.value["spec"]
    }

    /// Its unit, with the defaults of all kinds.
    pub fn unit(&self, applier: Applier) -> Unit {
        let mut pruning = Pruning::of(self.kind, &self.object.value);
        if let Some((id, marks)) = &self.generator {
            (pruning.removal.generator, pruning.removal.marks) = (Some(id.clone()), *marks);
        }
        Unit {
            pruning,
            parent: Some(self.parent.clone()),
            declaration: Some(self.object.clone()),
            ..Unit::new(self.id(), self.object.locate(&path!["metadata", "name"]), applier)
        }
    }

    /// The rendering of its unit, which inherits what is secret or unknown in it.
    pub fn job(&self, context: &Context) -> Job {
        let mut job = Job::new(&context.session);
        job.has_secrets = self.has_secrets;
        job.has_placeholders = json::has_placeholder(self.spec());
        job
    }

    /// The other cluster that Flux applies it to, by the namespace and name of its kubeconfig.
    pub fn remote_cluster(id: &str, spec: &Value) -> Option<String> {
        let name = ["secretRef", "configMapRef"].iter().find_map(|key| spec["kubeConfig"][key]["name"].text())?;
        Some(format!("{}/{name}", id.split('/').nth(1)?))
    }
}
