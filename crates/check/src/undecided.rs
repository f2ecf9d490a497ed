//! Rehearsing the part of a plan that the live cluster cannot judge.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use api::{Cluster, PARALLEL_REQUESTS, encode, for_each_unit, in_parallel};
use deploy::appliers;
use deploy::appliers::helm;
use deploy::appliers::helm::History;
use deploy::secrets::SECRET_FIELDS;
use engine::{Finding, Location, Progress};
use model::{Object, ObjectRef, Unit, UnitId};
use project::{ApplierKind, PLACEHOLDER, Project};
use render::Rendered;
use semver::Version;
use serde_json::Value;

use crate::assess::Assessment;
use crate::revision::{Member, Revision};
use crate::rules::deletes_data;
use crate::{crds, masking, rules};

/// Objects that no dry run can judge: their CRD or namespace comes with the same change, or Helm 3 merges them.
#[derive(Debug)]
pub struct Undecided {
    pub(crate) objects: HashSet<(UnitId, ObjectRef)>,
    pub(crate) changing: HashSet<UnitId>,
}

impl Undecided {
    /// Rehearses them. `rendered` has placeholders for secrets, and no secret of the cluster goes with it.
    pub async fn rehearse(
        &self,
        cluster: &Cluster,
        project: &Project,
        rendered: &Rendered,
        version: Version,
        progress: &Progress,
    ) -> Result<Vec<Finding>> {
        let units: Vec<_> = rendered.units.iter().collect();
        let before = for_each_unit(&units, |unit| self.before(cluster, unit)).await?;
        let base = Rendered { units: before.into_iter().flatten().collect(), ..Rendered::default() };
        let (crds, programs) = (crds::read(project)?, cluster.programs());
        let assessment = Assessment::of_plan(project, programs, rendered, &crds, progress);
        let mut findings = Assessment { base: Some(&base), kubernetes: Some(version), ..assessment }.findings().await?;
        let head = Revision::new(units, &crds);
        let members: HashMap<_, _> = self
            .objects
            .iter()
            .filter_map(|(unit, key)| {
                Some(((unit.to_string(), key.to_string(), key.namespace.clone()), head.find(unit, key)?))
            })
            .collect();
        // What is deleted, the plan's steps say, and the user can approve.
        findings.retain(|finding| finding.rule != deletes_data::RULE.name);
        // What an object names, the cluster may have from elsewhere.
        findings.retain(|finding| {
            ![rules::missing_reference::RULE.name, rules::selects_nothing::RULE.name].contains(&&*finding.rule)
        });
        let about_them = findings.into_iter().filter_map(|finding| {
            let member = members.get(&(finding.unit.clone()?, finding.object.clone()?, finding.namespace.clone()))?;
            Some(unless_in_cluster(cluster, member, finding))
        });
        Ok(in_parallel(PARALLEL_REQUESTS, about_them).await?.into_iter().flatten().collect())
    }

    /// `unit` as the rehearsal's base has it.
    async fn before(&self, cluster: &Cluster, unit: &Unit) -> Result<Option<Unit>> {
        match unit.applier.kind {
            _ if !self.changing.contains(&unit.id) => Ok(Some(unit.clone())),
            ApplierKind::Helm3 => as_deployed(cluster, unit).await,
            _ => Ok(None),
        }
    }
}

/// `finding`, unless the cluster has what it misses: the rehearsal knows only the project.
async fn unless_in_cluster(cluster: &Cluster, member: &Member<'_>, finding: Finding) -> Result<Option<Finding>> {
    let cluster_has_it = match (finding.rule.as_str(), &member.key.namespace) {
        (rules::MISSING_KIND, _) => cluster.address_of(member.value(), "").await?.is_some(),
        (rules::MISSING_NAMESPACE, Some(name)) => {
            cluster.get(&format!("/api/v1/namespaces/{}", encode(name))).await?.is_success()
        }
        (rules::PODS_REFUSED, _) => appliers::lacks_object(&finding.message),
        _ => false,
    };
    Ok((!cluster_has_it).then_some(finding))
}

/// `unit` as its release last sent it, which is what Helm 3 merges from. Nothing if that may hold a secret's value.
async fn as_deployed(cluster: &Cluster, unit: &Unit) -> Result<Option<Unit>> {
    let (Some(id), Ok(content)) = (unit.release_id(), &unit.content) else { return Ok(None) };
    let holds_secrets =
        content.has_placeholders || content.objects.iter().any(|object| masking::has_placeholder(&object.value));
    let Some(revision) = History::read(cluster, &id).await?.last_good().filter(|_| !holds_secrets) else {
        return Ok(None);
    };
    let blank = |mut object: Value| {
        for field in SECRET_FIELDS.into_iter().filter(|_| object["kind"] == "Secret").collect::<Vec<_>>() {
            let placeholder = if field == "data" { "" } else { PLACEHOLDER };
            object
                .get_mut(field)
                .and_then(Value::as_object_mut)
                .into_iter()
                .flatten()
                .for_each(|(_, value)| *value = placeholder.into());
        }
        Object::new(object, Location::clone(&unit.location))
    };
    let mut content = content.clone();
    let sent = helm::manifest(cluster, unit.applier.kind, &id, Some(revision)).await?;
    content.objects = Vec::from_iter(sent.into_iter().map(blank)).into();
    // With no chart behind them, these objects are replayed as they are.
    (content.digest, content.charts) = (format!("revision {revision}"), Vec::new());
    Ok(Some(Unit { content: Ok(content), ..unit.clone() }))
}
