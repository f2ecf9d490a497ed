//! Objects that the ServiceAccount which Flux impersonates may not apply, by the RBAC objects of the repository.
//!
//! Rendering reports under the same name what an AppProject forbids.

use engine::Finding;
use model::json::Fields;
use model::{ObjectRef, Unit};
use serde_json::Value;

use super::Rule;
use crate::change::Change;
use crate::revision::{Member, Revision};

pub(crate) const RULE: Rule = Rule {
    name: "forbidden",
    summary: "An AppProject, or the RBAC of a unit's ServiceAccount, does not permit an object",
    find,
};

const RBAC: &str = "rbac.authorization.k8s.io";

fn find(change: &Change) -> Vec<Finding> {
    let mut findings = Vec::new();
    for unit in change.head.units.iter().filter(|_| !change.is_live && change.head.all_rendered()) {
        let Some(name) = &unit.settings.service_account else { continue };
        // If the base is forbidden something too, the cluster has bindings that the repository lacks.
        if change.base.unit(&unit.id).is_some_and(|old| !forbidden(&change.base, old).is_empty()) {
            continue;
        }
        for member in forbidden(&change.head, unit) {
            let message = format!("the ServiceAccount {}/{name} may not apply {}", unit.id.namespace(), member.key);
            let hint = "bind it to a role that permits that, or move the object to another unit";
            findings.push(member.blame(Finding::error(RULE.name, message).hint(hint), &[]));
        }
    }
    findings
}

/// None if no binding names the account, since its rights then come from elsewhere.
fn forbidden<'r, 'a>(revision: &'r Revision<'a>, unit: &Unit) -> Vec<&'r Member<'a>> {
    let (Some(name), namespace) = (&unit.settings.service_account, unit.id.namespace()) else { return Vec::new() };
    let binds = |binding: &&Member| {
        let is_account = |subject: &Value| match (subject.text_at("/kind"), subject.text_at("/name")) {
            ("ServiceAccount", own) => {
                own == name && subject["namespace"].text().or(binding.key.namespace.as_deref()) == Some(namespace)
            }
            ("User", user) => user == format!("system:serviceaccount:{namespace}:{name}"),
            (_, group) => group == "system:serviceaccounts" || group == format!("system:serviceaccounts:{namespace}"),
        };
        binding.key.group == RBAC && binding.value()["subjects"].items().iter().any(is_account)
    };
    let bindings: Vec<_> = revision.all().filter(binds).collect();
    let verb = if unit.applier.kind.is_helm() { "create" } else { "patch" };
    let is_forbidden = |member: &&Member| !bindings.iter().any(|binding| permits(revision, binding, verb, &member.key));
    let managed = revision.members(&unit.id).iter().filter(|member| member.is_managed() && !bindings.is_empty());
    managed.filter(is_forbidden).collect()
}

/// A role that the repository lacks, or that is aggregated, is taken to permit all within its binding's reach.
fn permits(revision: &Revision, binding: &Member, verb: &str, key: &ObjectRef) -> bool {
    // A request for a Namespace is one within that namespace.
    let within = if model::kinds::is_core(key, "Namespace") { Some(&key.name) } else { key.namespace.as_ref() };
    if binding.key.namespace.is_some() && binding.key.namespace.as_ref() != within {
        return false;
    }
    let (kind, name) = (binding.value().text_at("/roleRef/kind"), binding.value().text_at("/roleRef/name"));
    let namespace = binding.key.namespace.clone().filter(|_| kind == "Role");
    let role =
        revision.holders(&ObjectRef { group: RBAC.into(), kind: kind.into(), namespace, name: name.into() }).first();
    let Some(role) = role.map(Member::value).filter(|role| role["aggregationRule"].is_null()) else { return true };
    let is_guess = !model::kinds::is_built_in(&key.group) && revision.crd(&crate::revision::group_kind(key)).is_none();
    let covers = |rule: &Value| {
        let has = |list: &str, word: &str| rule[list].items().iter().any(|one| one == "*" || one == word);
        has("verbs", verb) && has("apiGroups", &key.group) && (is_guess || has("resources", &revision.plural(key)))
    };
    role["rules"].items().iter().any(covers)
}
