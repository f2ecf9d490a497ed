//! Rendering a project for the one cluster that an environment has.

use std::collections::HashSet;

use anyhow::Result;
use engine::{Finding, Refusal};
use model::kinds::is_crd;
use model::{Content, DEFAULT_CLUSTER, ObservedUnits, Unit};
use project::Project;
use render::{Options, Rendered};

use super::Environment;

impl Environment {
    /// The units of this environment's cluster. A repository may describe others too.
    pub(crate) async fn render(&self, project: &Project, options: &Options) -> Result<Rendered> {
        let kubernetes_version = Some(self.kubernetes_version().await?);
        let options = Options { trust: project.secrets_read(), kubernetes_version, ..options.clone() };
        let Rendered { mut units, mut findings } = render::render(project, &self.programs, &options).await?;
        let own = own_cluster(project, &units)?;
        let is_own = |cluster: &str| cluster == DEFAULT_CLUSTER || Some(cluster) == own.as_deref();
        units.retain(|unit| is_own(&unit.cluster));
        findings.retain(|finding| finding.cluster.as_deref().is_none_or(is_own));
        deploy::secrets::mask_value_sources(&units, options.live_objects.as_deref().unwrap_or_default());
        findings.iter_mut().for_each(|finding| finding.message = engine::secrets::redact(&finding.message));
        units.iter_mut().for_each(|unit| DEFAULT_CLUSTER.clone_into(&mut unit.cluster));
        Ok(Rendered { units, findings })
    }

    /// As [`Environment::render`], with what only the cluster knows, if it answers: values, variables and its APIs.
    pub(crate) async fn render_live(&self, project: &Project, options: &Options) -> Result<Rendered> {
        let mut rendered = self.render(project, options).await?;
        let lacks_values =
            |unit: &Unit| unit.gitops.is_some() && unit.content.as_ref().is_ok_and(|content| content.has_placeholders);
        let (wants_values, wants_apis) =
            (rendered.units.iter().any(lacks_values), rendered.units.iter().any(asks_for_apis));
        if !(wants_values || wants_apis) || !self.has_known_cluster() || !self.answers().await? {
            return Ok(rendered);
        }
        let (cluster, mut options) = (self.connect().await?, options.clone());
        if wants_values {
            options.live_objects = Some(cluster.value_sources().await?);
            rendered = self.render(project, &options).await?;
        }
        if wants_apis {
            options.api_versions = cluster.api_versions().await?;
            take_what_apis_change(&mut rendered, self.render(project, &options).await?);
        }
        Ok(rendered)
    }
}

/// Helm asks the cluster by itself when it applies; but what we render is all that other appliers send.
fn asks_for_apis(unit: &Unit) -> bool {
    match &unit.content {
        Ok(content) => content.told_apis.is_some() && !unit.applier.kind.is_helm(),
        Err(_) => true,
    }
}

/// Only those units are replaced, or each new CRD in the cluster would change the digest of every chart.
fn take_what_apis_change(rendered: &mut Rendered, informed: Rendered) {
    for mut better in informed.units {
        let own = rendered.units.iter_mut().find(|unit| unit.id == better.id).filter(|own| asks_for_apis(own));
        let (Some(own), Ok(content)) = (own, &mut better.content) else { continue };
        if let Ok(uninformed) = &own.content {
            let Some(digest) = informed_digest(uninformed, content) else { continue };
            content.digest = digest;
        }
        let is_its = |finding: &Finding| finding.unit.as_deref() == Some(&better.id);
        rendered.findings.retain(|finding| !is_its(finding));
        rendered.findings.extend(informed.findings.iter().filter(|finding| is_its(finding)).cloned());
        *own = better;
    }
}

/// If the cluster's APIs have changed the objects, a digest that the APIs of other groups leave as it is.
fn informed_digest(uninformed: &Content, informed: &Content) -> Option<String> {
    let kinds = |content: &Content| {
        Vec::from_iter(content.objects.iter().map(|object| format!("{} {}", object.value["apiVersion"], object.key())))
    };
    let crds = |content: &Content| content.objects.iter().filter(|object| is_crd(&object.key())).count();
    // A chart may leave out a CRD that it finds installed. kustomize by itself asks no cluster, so it never loses one.
    if informed.charts.is_empty() && crds(informed) < crds(uninformed) {
        return None;
    }
    let news = Vec::from_iter(informed.told_apis.as_ref()?.difference(uninformed.told_apis.as_ref()?));
    let is_same = uninformed.objects.iter().zip(&*informed.objects).all(|(one, other)| one.value == other.value);
    // Fields that differ although the chart has learnt nothing are random ones.
    let is_changed = kinds(uninformed) != kinds(informed) || !(is_same || news.is_empty());
    is_changed.then(|| engine::digest(news.into_iter().chain(&kinds(informed)).chain([&uninformed.digest])))
}

/// Of several Flux entry points, the one that the add-on follows or that is named after the environment.
fn own_cluster(project: &Project, units: &[Unit]) -> Result<Option<String>, Refusal> {
    let apart: Vec<_> = units.iter().filter(|unit| unit.parent.is_none() && unit.cluster != DEFAULT_CLUSTER).collect();
    let name = project.spec.addons.flux.as_ref().map_or(&project.environment, |flux| &flux.workload);
    match (apart.iter().find(|unit| *unit.id == format!("workload/{name}")), apart.first()) {
        (Some(own), _) => Ok(Some(own.cluster.clone())),
        (None, None) => Ok(None),
        (None, Some(first)) => {
            let names: Vec<_> = apart.iter().map(|unit| unit.id.as_str()).collect();
            let finding = Finding::error(
                "project-file",
                format!("these are clusters of their own, and none is this environment's: {}", names.join(", ")),
            );
            let hint = "use an environment that has one's name, or keep one entry point and choose its folder with ${environment}";
            Err(finding.hint(hint).at(first.location.clone()).into())
        }
    }
}

/// Errors for units that are left out with no other error to say so: a run without them is no success.
pub(crate) fn left_out(units: &[Unit], findings: &[Finding], seen: Option<&ObservedUnits>) -> Vec<Finding> {
    let explained: HashSet<_> =
        findings.iter().filter(|finding| finding.is_error()).filter_map(|finding| finding.unit.as_ref()).collect();
    let error = |unit: &Unit| {
        let reason = match &unit.content {
            Ok(content) if !content.has_placeholders => return None,
            Ok(_) => "some of its values are not known",
            Err(reason) => reason,
        };
        let finding = Finding::error("not-rendered", format!("{} cannot be applied: {reason}", unit.id));
        Some(finding.unit(&unit.id).at(unit.location.clone()))
    };
    let followed = planner::followed_units(units, seen);
    units
        .iter()
        .filter(|unit| !explained.contains(&unit.id.to_string()) && !followed.contains(&unit.id))
        .filter_map(error)
        .collect()
}
