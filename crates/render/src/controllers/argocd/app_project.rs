//! What an AppProject forbids its Applications. Where the repository does not tell, nothing is forbidden.

use std::collections::HashMap;

use engine::Finding;
use model::json::Fields;
use model::{Object, ObjectRef, Unit, kinds};
use serde_json::Value;
use sources::glob;
use yaml::path;

use super::Clusters;
use crate::controllers::Index;
use crate::documents::json::has_placeholder;
use crate::rule;
use crate::state::Finished;

/// For the group and kind of each CRD, whether its objects have a namespace.
type Scopes<'a> = HashMap<(&'a str, &'a str), bool>;

/// Fails each Application that Argo CD would not sync.
pub(crate) fn enforce(finished: &mut [Finished], index: &Index) {
    let all = || finished.iter().flat_map(|one| one.unit.objects()).map(|object| &object.value);
    let (mut projects, mut scopes) = (HashMap::<_, Vec<_>>::new(), Scopes::new());
    for object in all() {
        match object.text_at("/kind") {
            "AppProject" => projects.entry(object.text_at("/metadata/name")).or_default().push(&object["spec"]),
            "CustomResourceDefinition" => {
                let kind = (object.text_at("/spec/group"), object.text_at("/spec/names/kind"));
                scopes.insert(kind, object.text_at("/spec/scope") != "Cluster");
            }
            // Other projects inherit from these.
            "ConfigMap" if object["data"]["globalProjects"].is_string() => return,
            _ => {}
        }
    }
    let (clusters, mut found) = (Clusters::new(index), Vec::new());
    for (position, Finished { unit, .. }) in finished.iter().enumerate() {
        let Some(application) = unit.declaration.as_ref().filter(|_| unit.is_application()) else { continue };
        let (spec, name) = (&application.value["spec"], application.value.text_at("/spec/project"));
        let Some([first, others @ ..]) = projects.get(name).map(Vec::as_slice) else { continue };
        if others.iter().all(|other| other == first)
            && !has_placeholder(first)
            && !has_placeholder(&spec["destination"])
        {
            let has_own_clusters = clusters.with_secrets.iter().any(|cluster| cluster.project == name);
            let project =
                Project { name, spec: first, cluster: clusters.resolve(&spec["destination"]), has_own_clusters };
            found.push((position, project.of_sources(application), project.of_sync(unit, application, &scopes)));
        }
    }
    for (position, of_sources, of_sync) in found {
        // A Secret outside the repository may give the project a source, so the unit is still checked.
        of_sources.into_iter().for_each(|finding| finished[position].blame(finding));
        of_sync.into_iter().for_each(|finding| finished[position].fail(finding));
    }
}

struct Project<'a> {
    name: &'a str,
    spec: &'a Value,
    /// The name and server of the Application's destination.
    cluster: [Option<String>; 2],
    /// Whether a cluster's Secret names it, which adds to its destinations.
    has_own_clusters: bool,
}

impl Project<'_> {
    fn forbids(&self, what: String, key: &str) -> Finding {
        let message = format!("the AppProject `{}` does not permit {what}, so Argo CD does not sync this", self.name);
        Finding::error(rule::FORBIDDEN, message).hint(format!("permit it in the AppProject's `{key}`"))
    }

    fn of_sources(&self, application: &Object) -> Vec<Finding> {
        let (spec, patterns) = (&application.value["spec"], self.spec["sourceRepos"].items());
        let mut places = Vec::from_iter(
            (0..spec["sources"].items().len()).map(|at| path!["spec", "sources", at, "repoURL"].to_vec()),
        );
        places.extend(places.is_empty().then(|| path!["spec", "source", "repoURL"].to_vec()));
        let refuse = |place: Vec<_>| {
            let url = application.value.at(&place).filter(|url| !has_placeholder(url))?.text()?;
            let (mut is_permitted, mut is_denied) = (patterns.is_empty(), false);
            for pattern in patterns.iter().filter_map(Fields::text) {
                let named = pattern.trim_start_matches('!');
                let matches =
                    named == "*" || glob::by_segment(&plain(named)).ok().is_none_or(|glob| glob.is_match(plain(url)));
                is_denied |= matches && named != pattern;
                is_permitted |= matches == (named == pattern);
            }
            (is_denied || !is_permitted)
                .then(|| self.forbids("this repository".to_owned(), "sourceRepos").at(application.locate(&place)))
        };
        places.into_iter().filter_map(refuse).collect()
    }

    fn of_sync(&self, unit: &Unit, application: &Object, scopes: &Scopes) -> Vec<Finding> {
        let namespace = application.value.text_at("/spec/destination/namespace");
        if !self.permits_namespace(namespace) {
            let finding = self.forbids(format!("this cluster with the namespace `{namespace}`"), "destinations");
            return vec![finding.at(application.locate(&path!["spec", "destination", "namespace"]))];
        }
        let refuse = |object: &Object| {
            let key = object.key();
            let is_namespaced = match kinds::is_built_in(&key.group) {
                true => Some(!kinds::is_cluster_wide(&key)),
                false => scopes.get(&(&*key.group, &*key.kind)).copied().or(kinds::controller_of(&key).map(|_| true)),
            };
            let within = key.namespace.as_deref().unwrap_or(namespace);
            let of_namespaced = match self.permits_kind(&key, "namespace") {
                true if self.permits_namespace(within) || has_placeholder(&within.into()) => None,
                true => Some((format!("the namespace `{within}` of {key}"), "destinations")),
                false => Some((format!("the kind of {key}"), "namespaceResourceWhitelist")),
            };
            let of_cluster_wide = (!self.permits_kind(&key, "cluster"))
                .then(|| (format!("the cluster-scoped {key}"), "clusterResourceWhitelist"));
            let (what, setting) = match is_namespaced {
                Some(true) => of_namespaced,
                Some(false) => of_cluster_wide,
                None => of_cluster_wide.and(of_namespaced),
            }?;
            let field = if setting == "destinations" { &path!["metadata", "namespace"][..] } else { &path!["kind"] };
            Some(Finding { object: Some(key.to_string()), ..self.forbids(what, setting).at(object.locate(field)) })
        };
        unit.objects().iter().filter_map(refuse).collect()
    }

    /// `scope` is `cluster` or `namespace`.
    fn permits_kind(&self, key: &ObjectRef, scope: &str) -> bool {
        let names = |entry: &Value| {
            matches(entry.text_at("/group"), &key.group)
                && matches(entry.text_at("/kind"), &key.kind)
                && entry["name"].text().is_none_or(|name| matches(name, &key.name))
        };
        let [allowed, denied] = ["Whitelist", "Blacklist"].map(|list| &self.spec[format!("{scope}Resource{list}")]);
        ((scope == "namespace" && allowed.is_null()) || allowed.items().iter().any(names))
            && !denied.items().iter().any(names)
    }

    fn permits_namespace(&self, namespace: &str) -> bool {
        let destinations = self.spec["destinations"].items();
        let mut is_permitted = destinations.is_empty() || self.has_own_clusters;
        for destination in destinations {
            // Whether it passes the pattern, if that can be told, and whether the pattern is one that denies.
            let test = |field: &str, value: Option<&str>| {
                let pattern = destination[field].as_str().unwrap_or_default();
                let named = pattern.trim_start_matches('!');
                let passes = value.map(|value| matches(named, value) == (named == pattern));
                (passes.or(named.is_empty().then_some(false)), named != pattern)
            };
            let (name, denies_name) = test("name", self.cluster[0].as_deref());
            let (server, denies_server) = test("server", self.cluster[1].as_deref());
            let (within, denies_namespace) = test("namespace", Some(namespace));
            if within == Some(true) && (name != Some(false) || server != Some(false)) {
                is_permitted = true;
            } else if (denies_name && name == Some(false))
                || (denies_server && within == Some(true))
                || (denies_namespace && within == Some(false) && server == Some(true))
            {
                return false;
            }
        }
        is_permitted
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    pattern == text || glob::greedy(pattern).is_ok_and(|glob| glob.is_match(text))
}

/// An address as Argo CD compares it.
fn plain(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let url = if url.contains("://") || !url.contains('@') { url } else { url.replacen(':', "/", 1) };
    url.trim_start_matches("ssh://").trim_end_matches(".git").to_owned()
}
