//! CRDs that no unit holds: those of the repository's Flux or Argo CD, and the schemas of a public catalogue.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use api::in_parallel;
use model::json::Fields;
use model::{EntryKind, ObjectRef, Unit, kinds};
use project::Project;
use regex::regex;
use render::Rendered;
use serde_json::{Value, json};
use sources::Lookups;

use crate::distribution::Distribution;
use crate::revision::{FROM_CATALOG, GroupKind, defined_by, group_kind};

const CATALOG: &str = "datreeio/CRDs-catalog/raw/main";
const PARALLEL_DOWNLOADS: usize = 6;

pub(crate) struct Search<'a> {
    pub project: &'a Project,
    pub head: &'a Rendered,
    pub base: Option<&'a Rendered>,
    pub distribution: Option<&'a Distribution>,
    pub lookups: &'a Lookups,
}

fn objects(rendered: &Rendered) -> impl Iterator<Item = &Value> {
    rendered.units.iter().flat_map(Unit::objects).map(|object| &object.value)
}

impl Search<'_> {
    /// The CRDs for the objects that change, beyond those of the units and `at_hand`. What cannot be had is left out.
    pub async fn crds(&self, at_hand: &[Value]) -> anyhow::Result<Vec<Value>> {
        let own = objects(self.head).filter(|object| object["kind"] == "CustomResourceDefinition");
        let defined: HashSet<_> = own.chain(at_hand).map(defined_by).collect();
        let mut before = HashMap::<_, Vec<_>>::new();
        self.base
            .into_iter()
            .flat_map(objects)
            .for_each(|object| before.entry(ObjectRef::of(object)).or_default().push(object));
        let mut wanted = BTreeSet::new();
        for (key, object) in objects(self.head).map(|object| (ObjectRef::of(object), object)) {
            let is_changed = || before.get(&key).is_none_or(|old| !old.contains(&object));
            if !kinds::is_built_in(&key.group) && !defined.contains(&group_kind(&key)) && is_changed() {
                wanted.insert((group_kind(&key), kinds::controller_of(&key)));
            }
        }
        let mut crds = Vec::new();
        for (kind, controller) in &wanted {
            if let Some(controller) = controller.filter(|_| !crds.iter().any(|crd| defined_by(crd) == *kind)) {
                crds.extend(self.of_controller(controller, kind).await);
            }
        }
        // A schema must not hide that nothing installs the kind.
        let may_be_there = |group: &str| {
            self.head.units.iter().any(|unit| unit.content.is_err())
                || before.keys().any(|key| key.group == group) && defined.iter().all(|(own, _)| own != group)
                || self.distribution.is_some_and(|distribution| distribution.serves(group))
        };
        let others = wanted.iter().filter(|((group, _), controller)| controller.is_none() && may_be_there(group));
        let copies =
            in_parallel(PARALLEL_DOWNLOADS, others.map(|(kind, _)| async { anyhow::Ok(self.of_catalog(kind).await) }))
                .await?;
        crds.extend(copies.into_iter().flatten());
        Ok(crds)
    }

    /// The CRDs in the file of the controller's release that has `kind`, if the repository names one version.
    async fn of_controller(&self, controller: EntryKind, (group, kind): &GroupKind) -> Vec<Value> {
        let named = self.project.spec.workloads.values().filter_map(|workload| {
            let minor = workload.flux_version.as_ref()?.split('.').nth(1)?.parse().ok()?;
            Some((EntryKind::Flux, (2, minor)))
        });
        let all = named.chain(objects(self.head).filter_map(render::controller_version));
        let versions: BTreeSet<_> = all.filter(|(own, _)| *own == controller).map(|(_, version)| version).collect();
        let path = match (controller, &Vec::from_iter(versions)[..]) {
            (EntryKind::Flux, [(2, minor)]) if group.ends_with(".toolkit.fluxcd.io") => {
                format!("fluxcd/flux2/releases/download/v2.{minor}.0/install.yaml")
            }
            (EntryKind::ArgoCd, [(major, minor)]) => {
                format!("argoproj/argo-cd/raw/v{major}.{minor}.0/manifests/crds/{}-crd.yaml", kind.to_lowercase())
            }
            _ => return Vec::new(),
        };
        let documents = yaml::parse_all(&self.lookups.published(&path).await.unwrap_or_default()).unwrap_or_default();
        documents.iter().map(yaml::Node::to_json).filter(|object| kinds::is_crd(&ObjectRef::of(object))).collect()
    }

    /// A CRD with the catalogue's schema for each version of `kind` that the repository uses.
    async fn of_catalog(&self, (group, kind): &GroupKind) -> Option<Value> {
        let is_of_kind = |object: &&Value| object["kind"] == **kind && ObjectRef::of(object).group == *group;
        let used: Vec<_> =
            objects(self.head).chain(self.base.into_iter().flat_map(objects)).filter(is_of_kind).collect();
        let mut schemas = BTreeMap::new();
        for version in
            used.iter().filter_map(|object| object.text_at("/apiVersion").rsplit('/').next()).collect::<BTreeSet<_>>()
        {
            let name = format!("{group}/{}_{version}", kind.to_lowercase());
            if regex!(r"^[a-z0-9][a-z0-9.-]*/[a-z0-9]+_[a-z0-9]+$").is_match(&name)
                && let Some(text) = self.lookups.published(&format!("{CATALOG}/{name}.json")).await
            {
                schemas.extend(serde_json::from_str(&text).ok().map(|schema| (version, structural(schema))));
            }
        }
        let version = |(at, (name, schema))| json!({"name": name, "served": true, "storage": at == 0, "schema": {"openAPIV3Schema": schema}});
        let versions: Vec<_> = schemas.into_iter().enumerate().map(version).collect();
        // The catalogue does not say whether a kind has a namespace.
        let has_namespace = self.get_a_namespace(&used);
        let is_wide = !has_namespace || (kind.starts_with("Cluster") && kind != "Cluster");
        let plural = format!("{}s", kind.to_lowercase());
        let marks = json!({FROM_CATALOG: "true", "api-approved.kubernetes.io": "unapproved, for a rehearsal"});
        (!versions.is_empty()).then(|| {
            json!({
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": format!("{plural}.{group}"), "annotations": marks},
                "spec": {"group": group, "names": {"kind": kind, "plural": plural}, "scope": if is_wide { "Cluster" } else { "Namespaced" }, "versions": versions},
            })
        })
    }

    /// Whether each of `used` that names no namespace gets that of its unit.
    fn get_a_namespace(&self, used: &[&Value]) -> bool {
        let mut without = self.head.units.iter().filter(|unit| unit.settings.lacks_namespace).flat_map(Unit::objects);
        !without
            .any(|object| object.key().namespace.is_none() && used.iter().any(|one| std::ptr::eq(*one, &object.value)))
    }
}

/// `schema` without what the catalogue adds for validators of JSON Schema, which a CRD must not have.
fn structural(mut schema: Value) -> Value {
    match &mut schema {
        Value::Object(fields) => {
            fields.retain(|key, field| {
                !(key == "additionalProperties" && *field == false || key == "$schema" && field.is_string())
            });
            if fields.get("oneOf") == Some(&json!([{"type": "string"}, {"type": "integer"}])) {
                return json!({"x-kubernetes-int-or-string": true});
            }
            fields.values_mut().for_each(|field| *field = structural(field.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = structural(item.take())),
        _ => {}
    }
    schema
}
