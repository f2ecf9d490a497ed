//! What objects name, and what operators create: `known.yaml`, and what the project adds to it.

mod holdings;

use std::sync::LazyLock;

pub(crate) use holdings::{Content, Holdings};
use model::json::{Fields, below, select};
use model::{ObjectRef, kinds};
use project::{Creation, ObjectReference, PLACEHOLDER};
use serde::Deserialize;
use serde_json::Value;
use yaml::Segment;

use crate::revision::{Member, Revision, group_kind};

static KNOWN: LazyLock<Relations> = LazyLock::new(|| {
    let document = yaml::parse_one(include_str!("known.yaml")).expect("it is YAML");
    serde_json::from_value(document.to_json()).expect("it has this form")
});

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Relations {
    references: Vec<ObjectReference>,
    optional: Vec<ObjectReference>,
    creates: Vec<Creation>,
}

impl Default for Relations {
    fn default() -> Self {
        KNOWN.clone()
    }
}

/// One object's naming of another.
pub(crate) struct Link<'r> {
    /// As [`place`] has it.
    pub target: ObjectRef,
    /// Of the name.
    pub path: Vec<Segment>,
    pub parts: Vec<Part<'r>>,
    pub is_of_pod: bool,
    /// Whether its user may work without the target, so that only a slip tells of a mistake.
    pub is_optional: bool,
    /// Whether nothing tells if the target's kind has a namespace.
    pub is_anywhere: bool,
}

/// A key, port or listener that the target must have.
pub(crate) struct Part<'r> {
    pub wanted: String,
    pub path: Vec<Segment>,
    /// Where the target has such parts.
    pub among: &'r [String],
}

impl Relations {
    pub fn of(settings: &project::Check) -> Self {
        let mut all = Self::default();
        all.references.extend(settings.references.iter().cloned());
        all.creates.extend(settings.creates.iter().cloned());
        all
    }

    pub fn links(&self, revision: &Revision, member: &Member) -> Vec<Link<'_>> {
        let object = member.value();
        let pod = kinds::pod(object).map(|(path, pod)| (below(&path, "spec"), &pod["spec"]));
        let mut links = Vec::new();
        let required = self.references.iter().map(|reference| (reference, false));
        for (reference, is_optional) in required.chain(self.optional.iter().map(|reference| (reference, true))) {
            let is_of_pod = reference.from.iter().any(|kind| kind == "Pod");
            let start = if is_of_pod {
                pod.clone()
            } else {
                is_among(&reference.from, &member.key).then(|| (Vec::new(), object))
            };
            let is_off =
                || reference.unless.iter().flat_map(|path| select(object, path)).any(|(_, value)| *value != false);
            let Some((start, root)) = start.filter(|_| !is_off()) else { continue };
            for (path, field) in reference.at.iter().flat_map(|path| select(root, path)) {
                let found = link(revision, member, reference, [&start[..], &path].concat(), field);
                links.extend(found.map(|link| Link { is_of_pod, is_optional, ..link }));
            }
        }
        links
    }

    /// Whether `key` is of a custom kind that may lead to objects which are not told here.
    pub fn is_open(&self, key: &ObjectRef) -> bool {
        const INERT: [&str; 8] =
            ["Monitor", "Rule", "Policy", "Route", "Dashboard", "Middleware", "SecretStore", "Issuer"];
        let mut known = self.references.iter().map(|one| &one.from).chain(self.creates.iter().map(|one| &one.from));
        !kinds::is_built_in(&key.group)
            && kinds::controller_of(key).is_none()
            && !INERT.iter().any(|ending| key.kind.ends_with(ending))
            && !known.any(|kinds| is_among(kinds, key))
    }
}

fn link<'r>(
    revision: &Revision,
    user: &Member,
    reference: &'r ObjectReference,
    path: Vec<Segment>,
    field: &Value,
) -> Option<Link<'r>> {
    let key = reference.name.as_deref().unwrap_or("name");
    let name = field.text().or(field[key].text()).filter(|name| is_plain(name) && field["optional"] != true)?;
    let kind = field["kind"].text().or(reference.to.as_deref())?;
    let group = field["apiVersion"].text().and_then(|version| version.split_once('/')).map_or("", |(group, _)| group);
    let namespace = field["namespace"].text().or(user.key.namespace.as_deref()).unwrap_or(&user.unit.namespace);
    let written =
        ObjectRef { group: group.into(), kind: kind.into(), namespace: Some(namespace.into()), name: name.into() };
    let mut parts = Vec::new();
    for (inner, among) in &reference.parts {
        for (inner, value) in select(field, inner) {
            let wanted = value.given().filter(|wanted| is_plain(wanted));
            parts.extend(wanted.map(|wanted| Part { wanted, path: [&path[..], &inner].concat(), among }));
        }
    }
    is_plain(namespace).then(|| Link {
        is_anywhere: field["namespace"].is_null()
            && !kinds::is_built_in(group)
            && revision.crd(&group_kind(&written)).is_none(),
        target: place(revision.resolve(user.unit, written)),
        path: if field.is_object() { below(&path, key) } else { path },
        parts,
        is_of_pod: false,
        is_optional: false,
    })
}

/// Whether `text` is a name, and nothing that is filled in later or that means another provider, as `api@internal` does.
fn is_plain(text: &str) -> bool {
    !text.contains(PLACEHOLDER) && !text.contains(['$', '{', '@'])
}

/// `key` as references have it: without a group, which they seldom spell out, and with the scope that its kind suggests.
fn place(key: ObjectRef) -> ObjectRef {
    let key = ObjectRef { group: String::new(), ..key };
    let is_wide = kinds::is_cluster_wide(&key)
        || key.kind == "CustomResourceDefinition"
        || (key.kind.contains("Cluster") && !key.kind.ends_with("Cluster"));
    ObjectRef { namespace: key.namespace.clone().filter(|_| !is_wide), ..key }
}

/// Whether `key` is of one of `kinds`, each `Kind.group` or a `Kind` of any group.
fn is_among(kinds: &[String], key: &ObjectRef) -> bool {
    kinds
        .iter()
        .any(|one| one.split_once('.').map_or(*one == key.kind, |(kind, group)| kind == key.kind && group == key.group))
}

/// Whether `workload` is told to run no pod.
pub(crate) fn is_idle(workload: &Value) -> bool {
    workload["spec"]["replicas"] == 0 || workload["spec"]["suspend"].is_true()
}
