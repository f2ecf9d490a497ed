//! The objects that a cluster has by one revision: those that it declares, and those that operators create for them.

use std::collections::{BTreeMap, BTreeSet};

use model::ObjectRef;
use model::json::{Fields, select};
use project::{Creation, PLACEHOLDER};
use serde_json::Value;
use sources::Wildcard;

use super::{Link, Part, Relations, is_among, place};
use crate::revision::{Member, Revision};

/// The most names that one pattern gives for one resource.
const MAX_NAMES: usize = 256;

/// What is known of an object's parts.
#[derive(Clone)]
pub(crate) enum Content {
    /// It is the member itself.
    Declared,
    /// An operator creates it for the member, with these keys. None are known if there are none.
    Created(BTreeSet<String>),
}

#[derive(Clone)]
pub(crate) struct Holding<'r> {
    pub member: &'r Member<'r>,
    pub content: Content,
}

#[derive(Default)]
pub(crate) struct Holdings<'r> {
    named: BTreeMap<ObjectRef, Vec<Holding<'r>>>,
    /// Those with a `*` in their kind, namespace or name.
    patterns: Vec<(ObjectRef, Wildcard, Holding<'r>)>,
}

impl<'r> Holdings<'r> {
    pub fn of(revision: &'r Revision<'r>, relations: &Relations) -> Self {
        let mut all = Self::default();
        for member in revision.all() {
            let mut own = vec![(member.key.clone(), Content::Declared)];
            let creations = relations.creates.iter().filter(|creation| is_among(&creation.from, &member.key));
            for creation in creations.filter(|creation| creation.kind != "Secret" || !only_names_certificates(member)) {
                let content = Content::Created(keys(creation, member.value()));
                own.extend(created(creation, member).into_iter().map(|key| (key, content.clone())));
            }
            let is_copied = is_copied(member);
            for (key, content) in own {
                let copies = is_copied.then(|| ObjectRef { namespace: Some("*".into()), ..key.clone() });
                copies
                    .into_iter()
                    .for_each(|key| all.add(key, Holding { member, content: Content::Created(BTreeSet::new()) }));
                all.add(key, Holding { member, content });
            }
        }
        all
    }

    fn add(&mut self, key: ObjectRef, holding: Holding<'r>) {
        let open = |text: &str| text.replace(PLACEHOLDER, "*");
        let key = place(ObjectRef { name: open(&key.name), namespace: key.namespace.as_deref().map(open), ..key });
        if format!("{key}{:?}", key.namespace).contains('*') {
            let name = Wildcard::of_text(&key.name);
            self.patterns.push((key, name, holding));
        } else {
            self.named.entry(key).or_default().push(holding);
        }
    }

    /// All that can be the target of `link`.
    pub fn find(&self, link: &Link) -> Vec<&Holding<'r>> {
        let target = &link.target;
        let mut found: Vec<_> = self.named.get(target).into_iter().flatten().collect();
        if found.is_empty() && link.is_anywhere {
            let namesakes = self.named.iter().filter(|(key, _)| key.kind == target.kind && key.name == target.name);
            found.extend(namesakes.flat_map(|(_, holdings)| holdings));
        }
        let fits = |key: &ObjectRef| {
            (key.kind == "*" || key.kind == target.kind)
                && (target.namespace.is_none()
                    || key.namespace == target.namespace
                    || key.namespace.iter().any(|own| own.contains('*')))
        };
        let matching = self.patterns.iter().filter(|(key, name, _)| fits(key) && name.is_match(&target.name));
        found.extend(matching.map(|(.., holding)| holding));
        found
    }

    /// The object that is `key`, or for which that is created.
    pub fn holder(&self, key: &ObjectRef) -> Option<&'r Member<'r>> {
        Some(self.named.get(key)?.first()?.member)
    }

    pub fn keys(&self) -> impl Iterator<Item = &ObjectRef> {
        self.named.keys()
    }
}

impl Holding<'_> {
    /// What it has of the sort of `part`, if that is known. An object without any gets them at run time.
    pub fn parts(&self, part: &Part) -> Option<BTreeSet<String>> {
        let parts = match &self.content {
            Content::Declared if has_other_parts(self.member.value()) => return None,
            Content::Declared => part.among.iter().flat_map(|path| names_at(self.member.value(), path)).collect(),
            Content::Created(keys) => keys.clone(),
        };
        Some(parts).filter(|parts| !parts.is_empty() && parts.iter().all(|one| super::is_plain(one)))
    }
}

/// Whether it is a Secret that a controller adds keys to, or a Service that passes any port on.
fn has_other_parts(object: &Value) -> bool {
    let is_filled = |mark: &String| mark.starts_with("secret-generator.") || mark.ends_with("/replicate-from");
    names_at(object, "metadata.annotations").iter().any(is_filled) || object["spec"]["type"] == "ExternalName"
}

/// Whether it is an Ingress or Gateway that does not ask cert-manager for its certificates.
fn only_names_certificates(member: &Member) -> bool {
    let asks = |mark: &String| mark.contains("cert-manager.io/") || mark == "kubernetes.io/tls-acme";
    ["Ingress", "Gateway"].contains(&&*member.key.kind)
        && !names_at(member.value(), "metadata.annotations").iter().any(asks)
}

/// The values at `path`, or the keys of the mappings there.
fn names_at(object: &Value, path: &str) -> BTreeSet<String> {
    let names =
        |(_, value): (_, &Value)| value.entries().map(|(key, _)| key.clone()).chain(value.scalar()).collect::<Vec<_>>();
    select(object, path).into_iter().flat_map(names).collect()
}

fn keys(creation: &Creation, resource: &Value) -> BTreeSet<String> {
    let first = creation.keys.iter().find(|path| !select(resource, path.trim_start_matches('?')).is_empty());
    first.filter(|path| !path.starts_with('?')).map(|path| names_at(resource, path)).unwrap_or_default()
}

fn created(creation: &Creation, member: &Member) -> Vec<ObjectRef> {
    let namespace = creation.namespace.iter().flat_map(|pattern| filled(pattern, member.value())).next();
    let namespace = namespace.or(member.key.namespace.clone());
    let names = creation.names.iter().flat_map(|pattern| filled(pattern, member.value()));
    names
        .map(|name| ObjectRef { group: String::new(), kind: creation.kind.clone(), namespace: namespace.clone(), name })
        .collect()
}

/// `pattern` with each value that `resource` has for its `{PATH}`s.
fn filled(pattern: &str, resource: &Value) -> Vec<String> {
    let Some((start, (paths, rest))) =
        pattern.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?)))
    else {
        return vec![pattern.to_owned()];
    };
    let values =
        paths.split('|').map(|path| names_at(resource, path)).find(|values| !values.is_empty()).unwrap_or_default();
    let ends = filled(rest, resource);
    values.iter().flat_map(|value| ends.iter().map(move |end| format!("{start}{value}{end}"))).take(MAX_NAMES).collect()
}

/// Whether it asks reflector, replicator or kubed for copies in other namespaces, of itself or of its Secret.
fn is_copied(member: &Member) -> bool {
    let holders = ["metadata", "spec.secretTemplate", "spec.template.metadata", "spec.target.template.metadata"];
    let mut marks = holders.iter().flat_map(|holder| names_at(member.value(), &format!("{holder}.annotations")));
    marks.any(|mark| ["reflector.", "replicator.", "kubed."].iter().any(|tool| mark.starts_with(tool)))
}
