//! What a reviewer should know of a change before reading its diff.

use std::collections::{BTreeMap, BTreeSet};

use model::json::{Fields, select};
use model::{Unit, kinds, some_of};
use render::{UsedChart, used_charts};
use serde_json::Value;

use crate::revision::{Member, stem};
use crate::{Highlight, ObjectDiff, Topic, images};

/// What goes, less the generated ConfigMaps and Secrets that only get a new name among the `added`.
pub(crate) fn of_deletions<'a>(
    deletions: &'a [ObjectDiff],
    added: &'a [ObjectDiff],
) -> impl Iterator<Item = Highlight> + 'a {
    let renamed: BTreeSet<_> = added.iter().filter_map(|new| Some((&new.namespace, stem(&new.object)?))).collect();
    let is_news = move |old: &&ObjectDiff| {
        old.change != "abandoned" && stem(&old.object).is_none_or(|stem| !renamed.contains(&(&old.namespace, stem)))
    };
    deletions.iter().filter(is_news).map(|old| {
        let within = old.namespace.as_ref().map_or("cluster-wide".to_owned(), |name| format!("in {name}"));
        let text = if old.change == "at-risk" { format!("perhaps, {within}") } else { within };
        Highlight::new(Topic::Deletes, Some(&old.cluster), text, Some(old.object.clone()))
    })
}

pub(crate) fn of_charts(old: Option<&Unit>, new: &Unit) -> Vec<Highlight> {
    let of_chart = |chart: UsedChart| {
        let was = used_charts(old?).find(|was| was.name == chart.name).filter(|was| was.version != chart.version)?;
        let text = format!("{} {} → {}", chart.name, was.version, chart.version);
        Some(Highlight::new(Topic::Charts, Some(&new.cluster), text, Some(new.id.to_string())))
    };
    used_charts(new).filter_map(of_chart).collect()
}

/// `before` and `after` are the object of `member` with its secrets masked. The first is null if it is new.
pub(crate) fn of_object(member: &Member, before: &Value, after: &Value) -> Vec<Highlight> {
    let gained = |facts: fn(&Value) -> BTreeSet<String>| Vec::from_iter(&facts(after) - &facts(before));
    let restarts = ["Deployment", "StatefulSet", "DaemonSet"].contains(&member.key.kind.as_str())
        && !before.is_null()
        && before["spec"]["template"] != after["spec"]["template"];
    let place = member.key.namespace.as_ref().map(|name| format!("in {name}"));
    let all = [
        (Topic::Rights, [gained(bindings), gained(privileges), permissions(before, after)].concat()),
        (Topic::Exposes, gained(exposure)),
        (Topic::Images, new_images(before, after)),
        (Topic::Restarts, Vec::from_iter(place.filter(|_| restarts))),
    ];
    let highlight = |topic, text| Highlight::new(topic, Some(&member.unit.cluster), text, Some(member.key.to_string()));
    all.into_iter().flat_map(|(topic, texts)| texts.into_iter().map(move |text| highlight(topic, text))).collect()
}

fn texts(object: &Value, path: &str) -> Vec<String> {
    select(object, path).into_iter().filter_map(|(_, value)| value.scalar()).collect()
}

fn new_images(before: &Value, after: &Value) -> Vec<String> {
    /// The name, and the tag with the start of the digest.
    fn split(image: &str) -> (&str, &str) {
        let image = image.find("@sha256:").and_then(|at| image.get(..at + 15)).unwrap_or(image);
        let name = image.rfind('/').unwrap_or(0);
        let (name, version) = image.split_at(image[name..].find([':', '@']).map_or(image.len(), |at| name + at));
        (name, version.trim_start_matches(':'))
    }
    let [old, new] = [before, after]
        .map(|side| BTreeSet::from_iter(images::of_object(side).into_iter().map(|(_, image)| split(image))));
    let describe = |(name, version): &(&str, &str)| match old.difference(&new).find(|(own, _)| own == name) {
        Some((_, was)) => format!("{name} {was} → {version}"),
        None => format!("{name} {version}").trim_end().to_owned(),
    };
    new.difference(&old).map(describe).collect()
}

fn bindings(object: &Value) -> BTreeSet<String> {
    let role = format!("{}/{}", object.text_at("/roleRef/kind"), object.text_at("/roleRef/name"));
    let reach = if object["kind"] == "ClusterRoleBinding" { " in all namespaces" } else { "" };
    let grant =
        |subject: &Value| format!("{}/{} gets {role}{reach}", subject.text_at("/kind"), subject.text_at("/name"));
    object["subjects"].items().iter().filter(|_| object["roleRef"].is_object()).map(grant).collect()
}

/// What a role allows that it did not, with the resources that gain the same verbs together.
fn permissions(before: &Value, after: &Value) -> Vec<String> {
    let allowed = |role: &Value| {
        let mut all = BTreeSet::new();
        for rule in role["rules"].items().iter().filter(|_| role.text_at("/kind").ends_with("Role")) {
            let mut resources = [texts(rule, "resources[]"), texts(rule, "nonResourceURLs[]")].concat();
            let names = texts(rule, "resourceNames[]");
            if !names.is_empty() {
                resources =
                    resources.iter().flat_map(|all| names.iter().map(move |one| format!("{all}/{one}"))).collect();
            }
            all.extend(
                resources
                    .iter()
                    .flat_map(|resource| texts(rule, "verbs[]").into_iter().map(|verb| (resource.clone(), verb))),
            );
        }
        all
    };
    let (mut verbs, mut resources) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    (&allowed(after) - &allowed(before))
        .into_iter()
        .for_each(|(resource, verb)| verbs.entry(resource).or_default().push(verb));
    verbs.into_iter().for_each(|(resource, verbs)| resources.entry(verbs.join(", ")).or_default().push(resource));
    let line = |(verbs, mut resources): (String, Vec<String>)| {
        resources.sort_by_key(|resource| resource != "*" && resource != "secrets");
        format!("{verbs} on {}", some_of(resources))
    };
    resources.into_iter().map(line).collect()
}

fn privileges(object: &Value) -> BTreeSet<String> {
    let Some((_, pod)) = kinds::pod(object) else { return BTreeSet::new() };
    let shared = ["hostNetwork", "hostPID", "hostIPC"].into_iter().filter(|key| pod["spec"][key].is_true());
    let mut all: BTreeSet<_> = shared.map(str::to_owned).collect();
    all.extend(texts(pod, "spec.volumes[].hostPath.path").iter().map(|path| format!("hostPath {path}")));
    for (_, context) in
        ["containers", "initContainers"].iter().flat_map(|list| select(pod, &format!("spec.{list}[].securityContext")))
    {
        all.extend(context["privileged"].is_true().then(|| "privileged".to_owned()));
        all.extend(texts(context, "capabilities.add[]").iter().map(|name| format!("capability {name}")));
    }
    all
}

fn exposure(object: &Value) -> BTreeSet<String> {
    let kind = object.text_at("/kind");
    let through = |hosts: Vec<String>, ways: Vec<String>| {
        let way = if ways.is_empty() { String::new() } else { format!(" through {}", ways.join(", ")) };
        hosts.into_iter().map(|host| host + &way).collect()
    };
    match (kind, object.text_at("/spec/type")) {
        ("Service", way @ ("NodePort" | "LoadBalancer")) => {
            texts(object, "spec.ports[].port").iter().map(|port| format!("port {port} as {way}")).collect()
        }
        ("Ingress", _) => {
            let rules = select(object, "spec.rules[]").into_iter().chain(select(object, "spec.defaultBackend"));
            let hosts = rules.map(|(_, rule)| rule["host"].text().unwrap_or("any host").to_owned());
            through(hosts.collect(), texts(object, "spec.ingressClassName"))
        }
        _ if kind.starts_with("IngressRoute") => {
            through(texts(object, "spec.routes[].match"), texts(object, "spec.entryPoints[]"))
        }
        _ if kind.ends_with("Route") => {
            through(texts(object, "spec.hostnames[]"), texts(object, "spec.parentRefs[].name"))
        }
        _ => {
            let ports = kinds::pod(object).map(|(_, pod)| texts(pod, "spec.containers[].ports[].hostPort"));
            ports.iter().flatten().map(|port| format!("port {port} of the node")).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_gain_may_lie_in_what_is_left_out() {
        let role = |names: &[&str]| json!({"kind": "Role", "rules": [{"resources": ["secrets"], "verbs": ["get"], "resourceNames": names}]});
        assert_eq!(permissions(&role(&["login"]), &role(&[])), ["get on secrets"]);
        let ingress = json!({"kind": "Ingress", "spec": {"rules": [{"http": {}}]}});
        assert_eq!(Vec::from_iter(exposure(&ingress)), ["any host"]);
    }

    #[test]
    fn operators_kinds_have_hosts_and_images_too() {
        let route = json!({"kind": "IngressRoute", "spec": {"entryPoints": ["web"], "routes": [{"match": "Host(`a.example`)"}]}});
        assert_eq!(Vec::from_iter(exposure(&route)), ["Host(`a.example`) through web"]);
        let database = |tag| json!({"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "spec": {"imageName": format!("db:{tag}")}});
        assert_eq!(new_images(&database(16), &database(17)), ["db 16 → 17"]);
    }
}
