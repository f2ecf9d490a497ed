//! The objects that declarations refer to by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use model::Object;
use model::json::Fields;
use serde_json::Value;

#[derive(Debug)]
pub(crate) struct Indexed {
    /// For a Secret that an operator makes, the object that it is made from; for an artifact, its generator.
    pub object: Object,
    pub namespace: String,
    /// Whether a decrypted value is in it.
    pub has_secrets: bool,
}

/// By kind, name and namespace.
#[derive(Debug, Clone, Default)]
pub(crate) struct Index {
    objects: BTreeMap<(String, String, String), Arc<Indexed>>,
    /// The name of the source that flux-operator has made outside `flux-system`: that of its namespace.
    pub synced_source: Option<String>,
}

impl Index {
    /// Adds `object` if it can be referred to. `has_secrets` is asked only then.
    pub fn add(&mut self, object: &Object, default_namespace: &str, has_secrets: impl FnOnce() -> bool) {
        let (key, spec) = (object.key(), &object.value["spec"]);
        let made = |name: &Value| vec![("Secret", name.text().unwrap_or(&key.name).to_owned())];
        let names = match (key.group.as_str(), key.kind.as_str()) {
            ("", "ConfigMap" | "Secret")
            | ("source.toolkit.fluxcd.io", _)
            | ("fluxcd.controlplane.io", "ResourceSetInputProvider") => {
                vec![(key.kind.as_str(), key.name.clone())]
            }
            ("source.extensions.fluxcd.io", "ArtifactGenerator") => spec["artifacts"]
                .items()
                .iter()
                .filter_map(|artifact| Some(("ExternalArtifact", artifact["name"].scalar()?)))
                .collect(),
            (_, "ExternalSecret") => made(&spec["target"]["name"]),
            (_, "SealedSecret" | "OnePasswordItem") => made(&Value::Null),
            (_, "VaultStaticSecret" | "VaultDynamicSecret") => made(&spec["destination"]["name"]),
            _ => return,
        };
        let namespace = key.namespace.as_deref().unwrap_or(default_namespace).to_owned();
        let known =
            Arc::new(Indexed { object: object.clone(), namespace: namespace.clone(), has_secrets: has_secrets() });
        for (kind, name) in names {
            let slot = self.objects.entry((kind.to_owned(), name, namespace.clone())).or_insert_with(|| known.clone());
            // The thing itself says more than what it is made from.
            if kind == key.kind {
                *slot = known.clone();
            }
        }
    }

    /// What `reference` names by `kind`, `name` and, if it is not `namespace`, its own `namespace`.
    pub fn referenced(&self, reference: &Value, namespace: &str) -> Option<&Indexed> {
        let namespace = reference["namespace"].text().unwrap_or(namespace).to_owned();
        self.objects.get(&(reference["kind"].scalar()?, reference["name"].scalar()?, namespace)).map(Arc::as_ref)
    }

    /// A namespace that has an object of this kind and name.
    pub fn namespace_of(&self, kind: &str, name: &str) -> Option<&str> {
        let ((found_kind, found_name, namespace), _) =
            self.objects.range((kind.to_owned(), name.to_owned(), String::new())..).next()?;
        (found_kind == kind && found_name == name).then_some(namespace)
    }

    /// An object of this kind and namespace whose name `name` is a slip for.
    pub fn meant_by<'a>(&'a self, kind: &str, name: &str, namespace: &str) -> Option<&'a str> {
        let is_meant = |(own, other, place): &&(String, String, String)| {
            own == kind && place == namespace && engine::is_slip(name, other)
        };
        self.objects.keys().find(is_meant).map(|(_, name, _)| name.as_str())
    }

    pub fn of_kind<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Indexed> {
        let from = self.objects.range((kind.to_owned(), String::new(), String::new())..);
        from.take_while(move |((found, ..), _)| found == kind).map(|(_, known)| known.as_ref())
    }
}
