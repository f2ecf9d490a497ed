//! One cluster's units at one revision, indexed by what they declare.

use std::collections::{BTreeMap, HashMap, HashSet};

use engine::Finding;
use model::json::{Fields, walk};
use model::{EntryKind, Object, ObjectRef, Unit, kinds};
use regex::regex;
use serde_json::Value;
use yaml::Segment;

/// The annotation of a CRD that is made from the catalogue's schemas.
pub(crate) const FROM_CATALOG: &str = "hullwright/from-catalog";

/// `Kind/name` without the hash, for a ConfigMap or Secret that Kustomize has generated.
pub(crate) fn stem(object: &str) -> Option<&str> {
    regex!(r"^((?:ConfigMap|Secret)/.+)-[2456789bcdfghkmt]{10}$").captures(object)?.get(1).map(|stem| stem.as_str())
}

/// An API group and a kind.
pub(crate) type GroupKind = (String, String);

pub(crate) fn group_kind(key: &ObjectRef) -> GroupKind {
    (key.group.clone(), key.kind.clone())
}

/// The kind that `crd` defines.
pub(crate) fn defined_by(crd: &Value) -> GroupKind {
    (crd.text_at("/spec/group").to_owned(), crd.text_at("/spec/names/kind").to_owned())
}

/// An object, with the unit that holds it.
#[derive(Debug, Clone)]
pub(crate) struct Member<'a> {
    pub unit: &'a Unit,
    pub object: &'a Object,
    /// With a namespace exactly if its kind has one, as far as the repository tells.
    pub key: ObjectRef,
}

impl<'a> Member<'a> {
    pub fn value(&self) -> &'a Value {
        &self.object.value
    }

    /// Whether it is part of what the unit leaves in the cluster and manages from then on.
    pub fn is_managed(&self) -> bool {
        self.unit.manages(self.object)
    }

    /// Whether the user has written `text` at `field`, and not the makers of a chart from elsewhere.
    pub fn is_users(&self, field: &[Segment], text: &str) -> bool {
        let is_it = |written: String| {
            let after_template = written.rsplit_once("}}").map(|(_, end)| end).filter(|end| end.len() > 1);
            written == text || after_template.is_some_and(|end| text.ends_with(end))
        };
        let is_given = |values: &Value| {
            let mut found = false;
            walk(values, &mut |_, value| found |= value.given().is_some_and(is_it));
            found
        };
        self.unit.content.as_ref().is_ok_and(|content| content.charts.is_empty())
            || render::used_charts(self.unit).any(|chart| is_given(chart.values))
            || self.object.locate(field).file != self.unit.location.file
    }

    /// `finding`, said of this object and placed at `field`.
    pub fn blame(&self, finding: Finding, field: &[Segment]) -> Finding {
        Finding {
            object: Some(self.key.to_string()),
            namespace: self.key.namespace.clone(),
            field: (!field.is_empty()).then(|| yaml::display_path(field)),
            ..self.unit.blame(finding).at(self.object.locate(field))
        }
    }
}

/// The units of one cluster at the base, or in the working tree.
#[derive(Debug, Default)]
pub(crate) struct Revision<'a> {
    pub units: Vec<&'a Unit>,
    by_id: HashMap<&'a str, &'a Unit>,
    members: HashMap<&'a str, Vec<Member<'a>>>,
    holders: BTreeMap<ObjectRef, Vec<Member<'a>>>,
    crds: HashMap<GroupKind, Member<'a>>,
    /// CRDs that the cluster has from elsewhere.
    outside_crds: HashMap<GroupKind, &'a Value>,
    /// Namespaces that a unit creates without declaring them, or that the cluster has from before.
    undeclared_namespaces: HashSet<String>,
    cluster_wide: HashSet<GroupKind>,
    has_unrendered: bool,
}

impl<'a> Revision<'a> {
    pub fn new(units: Vec<&'a Unit>, outside_crds: &'a [Value]) -> Self {
        let mut revision = Self { units: units.clone(), ..Self::default() };
        let values = units.iter().copied().flat_map(Unit::objects).map(|object| &object.value);
        let crds = values.filter(|value| value["kind"] == "CustomResourceDefinition").chain(outside_crds);
        revision.cluster_wide = crds.filter(|crd| crd.text_at("/spec/scope") == "Cluster").map(defined_by).collect();
        revision.outside_crds = outside_crds.iter().map(|crd| (defined_by(crd), crd)).collect();
        for unit in units {
            revision.by_id.entry(&unit.id).or_insert(unit);
            revision.undeclared_namespaces.extend(unit.create_namespace.then(|| unit.namespace.clone()));
            revision.has_unrendered |= unit.content.is_err();
            let member = |object: &'a Object| Member { unit, object, key: revision.key(unit, &object.value) };
            let members: Vec<_> = unit.objects().iter().map(member).collect();
            for member in &members {
                revision.holders.entry(member.key.clone()).or_default().push(member.clone());
                if kinds::is_crd(&member.key) {
                    revision.crds.entry(defined_by(member.value())).or_insert_with(|| member.clone());
                }
            }
            revision.members.insert(&unit.id, members);
        }
        revision
    }

    /// Counts on the CRDs and namespaces of `base` that the change leaves in the cluster.
    pub fn inherit(&mut self, base: &Self, deleted: &HashSet<ObjectRef>) {
        for member in base.all().filter(|member| !deleted.contains(&member.key)) {
            if kinds::is_crd(&member.key) {
                self.outside_crds.entry(defined_by(member.value())).or_insert(member.value());
            } else if kinds::is_core(&member.key, "Namespace") {
                self.undeclared_namespaces.insert(member.key.name.clone());
            }
        }
        self.undeclared_namespaces.extend(base.undeclared_namespaces.iter().cloned());
    }

    /// The key that `object` has in the cluster when `unit` applies it.
    pub fn key(&self, unit: &Unit, object: &Value) -> ObjectRef {
        self.resolve(unit, ObjectRef::of(object))
    }

    /// The same, from the key as it is written.
    pub fn resolve(&self, unit: &Unit, key: ObjectRef) -> ObjectRef {
        let namespaced = !kinds::is_cluster_wide(&key) && !self.cluster_wide.contains(&group_kind(&key));
        ObjectRef { namespace: namespaced.then(|| key.namespace.unwrap_or_else(|| unit.namespace.clone())), ..key }
    }

    pub fn unit(&self, id: &str) -> Option<&'a Unit> {
        self.by_id.get(id).copied()
    }

    pub fn members(&self, id: &str) -> &[Member<'a>] {
        self.members.get(id).map_or(&[], Vec::as_slice)
    }

    pub fn all(&self) -> impl Iterator<Item = &Member<'a>> {
        self.units.iter().flat_map(|unit| self.members(&unit.id))
    }

    /// Every unit's object with this key.
    pub fn holders(&self, key: &ObjectRef) -> &[Member<'a>] {
        self.holders.get(key).map_or(&[], Vec::as_slice)
    }

    /// The object with this key in the unit `id`, or else in any unit.
    pub fn find(&self, id: &str, key: &ObjectRef) -> Option<&Member<'a>> {
        let holders = self.holders(key);
        holders.iter().rfind(|member| member.unit.id == id).or(holders.first())
    }

    /// Whether `member`, of another revision, is just the same here.
    pub fn has_same(&self, member: &Member) -> bool {
        self.holders(&member.key).iter().any(|own| own.unit.id == member.unit.id && own.value() == member.value())
    }

    /// The object of a unit that defines `kind`.
    pub fn crd_member(&self, kind: &GroupKind) -> Option<&Member<'a>> {
        self.crds.get(kind)
    }

    /// The definition of `kind`, from a unit or from outside.
    pub fn crd(&self, kind: &GroupKind) -> Option<&'a Value> {
        self.crd_member(kind).map(Member::value).or(self.outside_crds.get(kind).copied())
    }

    /// The same, unless it is only a copy from the catalogue, whose version may not be the cluster's.
    pub fn own_crd(&self, kind: &GroupKind) -> Option<&'a Value> {
        self.crd(kind).filter(|crd| crd.annotation(FROM_CATALOG).is_empty())
    }

    /// The name of a kind's resource. Kubernetes' own kinds follow the rules of English.
    pub fn plural(&self, key: &ObjectRef) -> String {
        if let Some(crd) = self.crd(&group_kind(key)) {
            return crd.text_at("/spec/names/plural").to_owned();
        }
        match key.kind.to_lowercase() {
            kind if kind == "endpoints" => kind,
            kind if kind.ends_with('s') => kind + "es",
            kind if kind.ends_with("cy") || kind.ends_with("ty") => format!("{}ies", &kind[..kind.len() - 1]),
            kind => kind + "s",
        }
    }

    /// The object of a unit that declares the namespace `name`.
    pub fn namespace_member(&self, name: &str) -> Option<&Member<'a>> {
        let key = ObjectRef { group: String::new(), kind: "Namespace".into(), namespace: None, name: name.into() };
        self.holders(&key).first()
    }

    /// Whether anything is known to bring the namespace `name`.
    pub fn has_namespace(&self, name: &str) -> bool {
        matches!(name, "default" | "kube-system" | "kube-public" | "kube-node-lease")
            || self.namespace_member(name).is_some()
            || self.undeclared_namespaces.contains(name)
    }

    pub fn all_rendered(&self) -> bool {
        !self.has_unrendered
    }

    /// Whether Flux or Argo CD applies any of it.
    pub fn is_gitops(&self) -> bool {
        self.units.iter().any(|unit| unit.gitops.is_some())
    }

    /// Whether an entry point is written for `controller`, and no unit installs that, so the cluster must have it.
    pub fn presumes(&self, controller: EntryKind) -> bool {
        let (group, kind) = match controller {
            EntryKind::Flux => ("kustomize.toolkit.fluxcd.io", "Kustomization"),
            EntryKind::ArgoCd => ("argoproj.io", "Application"),
        };
        self.has_entry_point(controller) && self.crd_member(&(group.to_owned(), kind.to_owned())).is_none()
    }

    pub fn has_entry_point(&self, controller: EntryKind) -> bool {
        self.units.iter().any(|unit| unit.gitops.is_some_and(|gitops| gitops.controller == controller))
    }
}

/// `finding`, said of the declaration of `unit` and placed at its `field`.
pub(crate) fn blame_declaration(unit: &Unit, finding: Finding, field: &[Segment]) -> Finding {
    match &unit.declaration {
        Some(object) => Member { unit, object, key: object.key() }.blame(finding, field),
        None => unit.blame(finding),
    }
}
