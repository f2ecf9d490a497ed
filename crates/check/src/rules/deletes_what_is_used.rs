//! Pods that still need what the change deletes. The server accepts them, and the kubelet cannot start them.

use std::collections::{HashMap, HashSet};

use engine::Finding;
use model::json::walk;
use model::kinds;

use super::Rule;
use crate::change::Change;
use crate::references::{REFERENCES, references};
use crate::revision::Member;

pub(crate) const RULE: Rule = Rule {
    name: "deletes-what-is-used",
    summary: "The change deletes a ConfigMap, Secret or PVC that pods still need",
    find,
};

fn find(change: &Change) -> Vec<Finding> {
    let deleted = change.gone();
    let can_be_used = |gone: &&&Member| REFERENCES.iter().any(|(.., kind)| kinds::is_core(&gone.key, kind));
    let gone: Vec<_> =
        deleted.iter().filter(can_be_used).filter(|gone| change.head.holders(&gone.key).is_empty()).collect();
    let namespaces: HashSet<_> = gone.iter().map(|gone| &gone.key.namespace).collect();
    let (mut may_be_made, mut users) = (HashSet::new(), HashMap::<_, Vec<_>>::new());
    for member in change.head.all().filter(|member| namespaces.contains(&member.key.namespace)) {
        let key = &member.key;
        if kinds::pod_template(key).is_some() && member.is_managed() {
            for (kind, name, path) in references(&[], member.value()) {
                users.entry((&key.namespace, kind, name)).or_default().push((member, path));
            }
        } else if !kinds::is_built_in(&key.group) && kinds::controller_of(key).is_none() {
            // An ExternalSecret, a Certificate or the like may make it from now on.
            walk(member.value(), &mut |_, part| may_be_made.extend(part.as_str().map(|text| (&key.namespace, text))));
        }
    }
    let mut findings = Vec::new();
    let mut reported = HashSet::new();
    for gone in
        gone.iter().map(|gone| &gone.key).filter(|gone| !may_be_made.contains(&(&gone.namespace, gone.name.as_str())))
    {
        for (user, path) in users.get(&(&gone.namespace, gone.kind.as_str(), gone.name.as_str())).into_iter().flatten()
        {
            if reported.insert((&user.key, gone)) {
                let message = format!("this change deletes {gone}, without which no pod of {} starts", user.key);
                let hint = "refer to what replaces it, mark the reference `optional`, or keep the object";
                findings.push(user.blame(Finding::warning(RULE.name, message).hint(hint), path));
            }
        }
    }
    findings
}
