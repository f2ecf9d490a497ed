//! Signs, from all over a repository, of what the real cluster has beyond the rehearsal.

use std::collections::HashSet;

use model::json::Fields;
use model::kinds;

use super::incident::Incident;
use crate::change::Change;
use crate::revision::group_kind;

#[derive(Default)]
pub(super) struct Hints<'a> {
    /// The last cause in the words of each of the base's incidents.
    pub base_causes: HashSet<&'a str>,
    /// The namespaces that the base has objects in.
    pub base_namespaces: HashSet<&'a str>,
    /// The groups that the base uses a kind of without its CRD.
    pub foreign_groups: HashSet<&'a str>,
    /// The namespaces in which an entry point has something for its controller.
    pub entry_namespaces: HashSet<&'a str>,
    /// The groups that an APIService serves.
    pub aggregated_groups: HashSet<&'a str>,
    /// The StorageClasses of either side.
    pub storage_classes: HashSet<&'a str>,
}

impl<'a> Hints<'a> {
    pub fn of(Change { base, head, .. }: &'a Change<'a>, at_base: &'a [Incident]) -> Self {
        let mut hints = Self::default();
        hints.base_causes.extend(at_base.iter().map(|incident| last_cause(&incident.words)));
        for old in base.all() {
            hints.base_namespaces.extend(old.key.namespace.as_deref());
            hints
                .foreign_groups
                .extend(base.own_crd(&group_kind(&old.key)).is_none().then_some(old.key.group.as_str()));
        }
        for new in head.all() {
            let is_entry =
                new.unit.gitops.is_some() && new.unit.parent.is_none() && kinds::controller_of(&new.key).is_some();
            hints.entry_namespaces.extend(new.key.namespace.as_deref().filter(|_| is_entry));
            hints.aggregated_groups.extend((new.key.kind == "APIService").then(|| new.value().text_at("/spec/group")));
        }
        let classes = base.all().chain(head.all()).filter(|one| one.key.kind == "StorageClass");
        hints.storage_classes.extend(classes.map(|class| class.key.name.as_str()));
        hints
    }
}

/// What the server's `words` end in.
pub(super) fn last_cause(words: &str) -> &str {
    words.rsplit(": ").next().unwrap_or_default()
}
