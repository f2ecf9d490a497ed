//! Names that point at nothing, as far as the change writes them or takes their objects away.

use std::collections::{BTreeSet, HashSet};

use engine::{Finding, Severity, is_slip};
use model::json::{Fields, walk};
use model::{ObjectRef, kinds, some_of};

use super::Rule;
use super::reported::DELETES_WHAT_IS_USED;
use crate::change::Change;
use crate::relations::{Content, Holdings, Link, Part, is_idle};
use crate::revision::{Member, Revision};
use crate::unknowns::{Doubt, has_word};

pub(crate) const RULE: Rule = Rule {
    name: "missing-reference",
    summary: "An object names another, or a key or port of it, that does not exist",
    find,
};

/// What is in these comes with the cluster or its controller.
const FOREIGN_NAMESPACES: [&str; 4] = ["kube-system", "kube-public", "flux-system", "argocd"];
/// Kinds that people also create by hand.
const OFTEN_BY_HAND: [&str; 2] = ["Secret", "ConfigMap"];

fn find(change: &Change) -> Vec<Finding> {
    if change.is_live {
        return Vec::new();
    }
    let (base, head) = (Side::of(change, &change.base), Side::of(change, &change.head));
    let judge = Judge { change, gone: change.gone().iter().map(|member| &member.key).collect(), base, head };
    let mut reported = HashSet::new();
    let mut findings = Vec::new();
    for (user, link) in &judge.head.links {
        if user.unit.pruning.suspended || is_idle(user.value()) {
            continue;
        }
        let found = match judge.head.holdings.find(link).is_empty() {
            true => Vec::from_iter(judge.of_object(user, link)),
            false => link.parts.iter().filter_map(|part| judge.of_part(user, link, part)).collect(),
        };
        findings.extend(found.into_iter().filter(|finding| reported.insert((&user.key, finding.message.clone()))));
    }
    // Only a base tells what the cluster has from elsewhere.
    findings.iter_mut().filter(|_| !change.has_base).for_each(|finding| finding.severity = Severity::Warning);
    findings
}

struct Side<'r> {
    holdings: Holdings<'r>,
    links: Vec<(&'r Member<'r>, Link<'r>)>,
    /// The targets that nothing holds, and with a name those that lack that part.
    dangling: HashSet<(ObjectRef, Option<String>)>,
}

impl<'r> Side<'r> {
    fn of(change: &'r Change, revision: &'r Revision<'r>) -> Self {
        let of_member = |member| change.relations.links(revision, member).into_iter().map(move |link| (member, link));
        let (holdings, links) =
            (Holdings::of(revision, &change.relations), revision.all().flat_map(of_member).collect());
        let mut side = Self { holdings, links, dangling: HashSet::new() };
        for (_, link) in &side.links {
            let lacking =
                link.parts.iter().filter(|part| side.lacks(link, part).is_some()).map(|part| Some(part.wanted.clone()));
            let all: Vec<_> = lacking.chain(side.holdings.find(link).is_empty().then_some(None)).collect();
            side.dangling.extend(all.into_iter().map(|part| (link.target.clone(), part)));
        }
        side
    }

    /// The parts that the target has, if they are known and `part` is not among them.
    fn lacks(&self, link: &Link, part: &Part) -> Option<BTreeSet<String>> {
        let known: Option<Vec<_>> = self.holdings.find(link).iter().map(|holding| holding.parts(part)).collect();
        Some(known?.into_iter().flatten().collect::<BTreeSet<_>>())
            .filter(|all| !all.is_empty() && !all.contains(&part.wanted))
    }
}

struct Judge<'r> {
    change: &'r Change<'r>,
    base: Side<'r>,
    head: Side<'r>,
    gone: HashSet<&'r ObjectRef>,
}

impl Judge<'_> {
    fn of_object(&self, user: &Member, link: &Link) -> Option<Finding> {
        // What the base does without, the cluster has from elsewhere.
        if self.base.dangling.contains(&(link.target.clone(), None)) || self.comes_with_the_cluster(&link.target) {
            return None;
        }
        if self.base.holdings.find(link).is_empty() {
            return self.of_new(user, link).map(|finding| user.blame(finding, &link.path));
        }
        let finding = self.of_removed(user, link).filter(|_| !self.may_be_created(user, &link.target, Doubt::Moved))?;
        self.of_misnamed(user, &link.target).or((!link.is_optional).then(|| user.blame(finding, &link.path)))
    }

    /// Where the slip is in the name of the object, and not in the reference to it.
    fn of_misnamed(&self, user: &Member, target: &ObjectRef) -> Option<Finding> {
        let is_slipped = |key: &&ObjectRef| {
            is_beside(key, target) && is_slip(&key.name, &target.name) && self.base.holdings.holder(key).is_none()
        };
        let new = self.head.holdings.keys().find(is_slipped)?;
        let (holder, mut at) = (self.head.holdings.holder(new)?, None);
        walk(holder.value(), &mut |path, value| {
            if *value == *new.name && (at.is_none() || path.last() == Some(&"name".into())) {
                at = Some(path.to_vec());
            }
        });
        let message = format!("this change renames {target} to `{}`, and {} names it as before", new.name, user.key);
        Some(holder.blame(Finding::error(RULE.name, message).hint("correct the name, or the references to it"), &at?))
    }

    fn of_removed(&self, user: &Member, link: &Link) -> Option<Finding> {
        let target = &link.target;
        let goes = self.base.holdings.find(link).iter().all(|old| match old.content {
            Content::Declared => self.gone.contains(&old.member.key),
            // A StatefulSet leaves its claims.
            Content::Created(_) if target.kind == "PersistentVolumeClaim" => false,
            Content::Created(_) => {
                self.gone.contains(&old.member.key) || !self.change.head.holders(&old.member.key).is_empty()
            }
        });
        if !goes || self.change.may_bring(target, Doubt::Moved) {
            return None;
        }
        if link.is_of_pod {
            let message = format!("this change deletes {target}, without which no pod of {} starts", user.key);
            let hint = "refer to what replaces it, mark the reference `optional`, or keep the object";
            return Some(Finding::warning(DELETES_WHAT_IS_USED, message).hint(hint));
        }
        // A class matters when a claim is made, and an Ingress may as well go unserved on purpose.
        let finding = if target.namespace.is_some() { Finding::error } else { Finding::warning };
        let message = format!("this change deletes {target}, which {} names", user.key);
        let is_new = |key: &&ObjectRef| is_beside(key, target) && self.base.holdings.keys().all(|old| old != *key);
        let hint = match self.head.holdings.keys().filter(is_new).collect::<Vec<_>>() {
            new if new.is_empty() => "remove the reference too, or keep the object".to_owned(),
            new => format!("the change adds {}; name that, or keep the object", some_of(new)),
        };
        user.is_users(&link.path, &target.name).then(|| finding(RULE.name, message).hint(hint))
    }

    fn of_new(&self, user: &Member, link: &Link) -> Option<Finding> {
        let target = &link.target;
        let outside = self.head.dangling.intersection(&self.base.dangling).map(|(key, _)| key);
        let known: BTreeSet<_> = self.head.holdings.keys().chain(outside).collect();
        let is_meant = |key: &&&ObjectRef| {
            let is_sibling = [(&key.kind, &target.kind), (&target.kind, &key.kind)]
                .iter()
                .any(|(wide, own)| wide.strip_prefix("Cluster") == Some(own.as_str()));
            (is_beside(key, target) && is_slip(&key.name, &target.name)) || (is_sibling && key.name == target.name)
        };
        let meant = known.iter().find(is_meant);
        let mut of_kind = self.head.holdings.keys().filter(|key| key.kind == target.kind);
        let is_foreign = match &target.namespace {
            Some(namespace) if FOREIGN_NAMESPACES.contains(&namespace.as_str()) => true,
            // Workloads are often only a part of their cluster, and a repository without Secrets leaves them to others.
            Some(_) if user.unit.gitops.is_none() => !of_kind.any(|key| is_beside(key, target)),
            Some(_) => target.kind == "Secret" && of_kind.next().is_none(),
            None => target.kind != "Namespace" && of_kind.next().is_none(),
        };
        // Operators register CRDs of their own.
        let only_slips = is_foreign || link.is_optional || target.kind == "CustomResourceDefinition";
        let doubt = if meant.is_some() { Doubt::Slip } else { Doubt::None };
        if self.change.may_bring(target, doubt)
            || (only_slips && meant.is_none())
            || !user.is_users(&link.path, &target.name)
            || self.may_be_created(user, target, doubt)
        {
            return None;
        }
        // Where the repository has others of its kind, it would have this one too.
        let has_others = self.head.holdings.keys().any(|key| is_beside(key, target) && key.namespace.is_some());
        let is_expected =
            kinds::is_instruction(user.value()) || (has_others && !OFTEN_BY_HAND.contains(&target.kind.as_str()));
        let is_operators = |other: &Member| {
            target.namespace.is_some()
                && other.key.namespace == target.namespace
                && self.change.relations.is_open(&other.key)
        };
        let is_sure = meant.is_some() || (is_expected && !self.change.head.all().any(is_operators));
        let within = |key: &ObjectRef| key.namespace.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        let message = format!(
            "{} names {target}{}, which no unit declares and no operator is known to create",
            user.key,
            within(target)
        );
        let namesake = known.iter().find(|key| key.kind == target.kind && key.name == target.name);
        let beside: Vec<_> = known.iter().filter(|key| is_beside(key, target)).map(|key| &key.name).collect();
        let hint = match (meant, namesake) {
            (Some(meant), _) => format!("did you mean {meant}?"),
            (None, Some(namesake)) => format!("there is one{}", within(namesake)),
            (None, None) if beside.is_empty() => {
                "add it to a unit; if an operator creates it, say so in `check.creates`".to_owned()
            }
            (None, None) => format!("add it to a unit, or name one that exists: {}", some_of(beside)),
        };
        Some(Finding::new(if is_sure { Severity::Error } else { Severity::Warning }, RULE.name, message).hint(hint))
    }

    fn of_part(&self, user: &Member, link: &Link, part: &Part) -> Option<Finding> {
        let present = self.head.lacks(link, part)?;
        if self.base.dangling.contains(&(link.target.clone(), Some(part.wanted.clone()))) {
            return None;
        }
        let was_there = self
            .base
            .holdings
            .find(link)
            .iter()
            .any(|old| old.parts(part).is_some_and(|all| all.contains(&part.wanted)));
        let holdings = self.head.holdings.find(link);
        // A chart may fill its own Secret in later.
        if holdings.iter().all(|one| one.member.unit.id == user.unit.id) && !user.is_users(&part.path, &part.wanted) {
            return None;
        }
        let is_sure = was_there || holdings.iter().all(|holding| matches!(holding.content, Content::Declared));
        let sort = match link.target.kind.as_str() {
            "Service" => "port",
            "Gateway" => "listener",
            _ => "key",
        };
        let message =
            format!("{} names the {sort} `{}` of {}, which has none such", user.key, part.wanted, link.target);
        let finding = Finding::new(if is_sure { Severity::Error } else { Severity::Warning }, RULE.name, message);
        Some(user.blame(finding.hint(format!("it has {}", some_of(present))), &part.path))
    }

    fn comes_with_the_cluster(&self, key: &ObjectRef) -> bool {
        let name = key.name.as_str();
        match key.kind.as_str() {
            "Namespace" => self.change.head.has_namespace(name) || FOREIGN_NAMESPACES.contains(&name),
            "ClusterRole" => name.starts_with("system:") || ["cluster-admin", "admin", "edit", "view"].contains(&name),
            "ConfigMap" => name == "kube-root-ca.crt",
            "Service" => name == "kubernetes",
            _ => self.change.distribution.as_ref().is_some_and(|distribution| distribution.brings(key)),
        }
    }

    /// Whether an operator that is not known here, or a pod's command, may create `target`.
    fn may_be_created(&self, user: &Member, target: &ObjectRef, doubt: Doubt) -> bool {
        let name = target.name.as_str();
        // AWS's load balancers take a backend for an action that an annotation describes.
        let is_action = user.value()["metadata"]["annotations"]
            .entries()
            .any(|(key, _)| key.ends_with(&format!("/actions.{name}")));
        let creates = |other: &Member| {
            let (is_near, is_open) =
                (other.key.namespace == target.namespace, self.change.relations.is_open(&other.key));
            let mut names_it = false;
            let reaches = || {
                let is_wide = other.object.key().namespace.is_none();
                target
                    .namespace
                    .as_ref()
                    .is_none_or(|name| is_near || is_wide || has_word(&other.value()["spec"].to_string(), name))
            };
            if is_open || (is_near && kinds::pod(other.value()).is_some()) {
                walk(&other.value()["spec"], &mut |path, value| {
                    let counts =
                        || is_open || path.iter().any(|step| *step == "command".into() || *step == "args".into());
                    names_it |= value.as_str().is_some_and(|text| has_word(text, name)) && counts();
                });
            }
            let is_named_after = doubt != Doubt::Slip
                && (name.contains(&other.key.name)
                    || name.starts_with(&other.key.kind.to_lowercase())
                    || other.key.group.split('.').rev().skip(1).any(|maker| name.split('-').next() == Some(maker)));
            (names_it && other.key != user.key && reaches())
                || (is_open && is_named_after && (is_near || target.namespace.is_none()))
        };
        // What has left its object to the repository so far does not create it now.
        let mut others =
            self.change.head.all().filter(|other| doubt != Doubt::Moved || !self.change.base.has_same(other));
        is_action || others.any(creates)
    }
}

fn is_beside(key: &ObjectRef, other: &ObjectRef) -> bool {
    key.kind == other.kind && key.namespace == other.namespace
}
