//! Releases, through the real Helm 3 or Helm 4.

mod crds;
mod history;
mod method;
mod post_renderer;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use api::{Cluster, PARALLEL_REQUESTS, in_parallel};
use model::json::Fields;
use model::{HelmTest, ObjectRef, PostRenderers, ReleaseId, Unit, kinds};
use programs::{Command, Output, Program};
use project::ApplierKind;
use serde_json::{Value, json};

use super::messages;

pub use crds::apply_crds;
pub use history::History;
use method::Method;
use post_renderer::Relay;

/// Time for Helm's own work, beyond what its hooks may take.
const GRACE: Duration = Duration::from_secs(120);

/// One install or upgrade.
#[derive(Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Deployment<'a> {
    pub unit: &'a Unit,
    pub id: &'a ReleaseId,
    pub chart: &'a Path,
    pub values: &'a Value,
    pub post_renderers: &'a PostRenderers,
    pub run_hooks: bool,
}

impl Deployment<'_> {
    /// Runs helm as `adjust` has it, and returns the objects that it sent, or its complaint. [`apply_crds`] comes first.
    pub async fn run(
        &self,
        cluster: &Cluster,
        history: &History,
        adjust: impl FnOnce(Command) -> Command,
    ) -> Result<Result<Vec<Value>, String>> {
        let validates = !self.unit.settings.helm.action(history.is_installed()).skips_schema;
        if let Some(refusal) =
            self.unit.release().and_then(|release| release.schema_refusal.clone()).filter(|_| validates)
        {
            return Ok(Err(refusal));
        }
        if self.unit.applier.take_ownership && self.unit.applier.kind == ApplierKind::Helm3 {
            self.mark_existing_objects(cluster).await?;
        }
        sent(&self.call(cluster, history, adjust).await?)
    }

    /// The objects that Helm would send, with the chart's look-ups answered by the cluster. Changes nothing.
    async fn dry_run(&self, cluster: &Cluster, history: &History) -> Result<Result<Vec<Value>, String>> {
        sent(&cluster.repeatable(|| self.call(cluster, history, |helm| helm.arg("--dry-run=server"))).await?)
    }

    async fn call(
        &self,
        cluster: &Cluster,
        history: &History,
        adjust: impl FnOnce(Command) -> Command,
    ) -> Result<Output> {
        let applier = &self.unit.applier;
        let mut helm = command(cluster, applier.kind, self.id).await?;
        helm = if history.is_installed() {
            let upgrade = &self.unit.settings.helm.upgrade;
            helm.args(["upgrade", if upgrade.reuses_values { "--reuse-values" } else { "--reset-values" }])
        } else {
            // Unlike an upgrade of a failed install, this runs the install hooks again.
            helm.args(["install", "--replace"])
        };
        let helm4 = applier.kind == ApplierKind::Helm4;
        let switches = [
            ("--no-hooks", !self.run_hooks),
            ("--take-ownership", helm4 && applier.take_ownership),
            // The render has validated the values, and a schema may refer to the network.
            ("--skip-schema-validation", helm4),
        ];
        let relay =
            if self.post_renderers.is_empty() { None } else { Some(Relay::new(cluster, self.post_renderers).await?) };
        let helm = relay
            .iter()
            .fold(adjust(helm), |helm, relay| relay.attach(helm, applier.kind))
            .args(Method::of_deployment(cluster, self.unit, self.id, history).await?.flags())
            .args(switches.into_iter().filter(|(_, on)| *on).map(|(switch, _)| switch))
            .args(["--skip-crds", "--values=-", "--output=json"])
            .arg(format!("--timeout={}s", self.unit.timeout.as_secs()))
            .args(["--", &self.id.name])
            .arg(self.chart)
            .stdin(self.values.to_string())
            .timeout(self.unit.timeout * 2 + GRACE);
        let Some(relay) = relay else { return helm.output().await };
        tokio::select! {
            ended = helm.output() => ended,
            Err(error) = relay.serve() => Err(error.context("the post-renderers failed")),
        }
    }

    /// Helm 3 adopts what bears its marks. A copy of the user's own may be too old for `--take-ownership`.
    async fn mark_existing_objects(&self, cluster: &Cluster) -> Result<()> {
        let objects = self.unit.objects().iter().filter(|object| !object.hook && !object.from_crds_folder);
        in_parallel(PARALLEL_REQUESTS, objects.map(|object| self.mark(cluster, &object.value))).await.map(drop)
    }

    async fn mark(&self, cluster: &Cluster, object: &Value) -> Result<()> {
        if let Some((address, stored)) = cluster.stored(object, &self.unit.namespace).await?
            && !is_owned(self.id, &stored)
        {
            cluster.merge(&address.path(), &ownership(self.unit)).await?;
        }
        Ok(())
    }
}

/// The objects of an install or upgrade, or Helm's complaint.
fn sent(output: &Output) -> Result<Result<Vec<Value>, String>> {
    if !output.success() {
        return Ok(Err(messages::complaint(output)));
    }
    let release: Value = serde_json::from_str(&output.stdout).context("helm printed no release")?;
    parse_manifest(release.text_at("/manifest")).map(Ok)
}

/// The objects that applying `unit` would send, by Helm's own dry run where it has one; or Helm's complaint.
pub async fn would_send(cluster: &Cluster, unit: &Unit) -> Result<Result<Vec<Value>, String>> {
    let (Some(id), Some(release)) = (unit.release_id(), unit.release()) else {
        return Ok(Ok(unit.members().into_iter().cloned().collect()));
    };
    let (chart, values, post_renderers) = (&*release.chart, &release.values, &PostRenderers::default());
    let deployment = Deployment { unit, id: &id, chart, values, post_renderers, run_hooks: false };
    match deployment.dry_run(cluster, &History::read(cluster, &id).await?).await? {
        Ok(objects) if !release.post_renderers.is_empty() => {
            let stream: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();
            parse_manifest(&render::post_render(&release.post_renderers, &stream, cluster.programs()).await?).map(Ok)
        }
        other => Ok(other),
    }
}

/// Runs the release's tests, and returns Helm's complaint if one fails.
pub async fn test(
    cluster: &Cluster,
    unit: &Unit,
    id: &ReleaseId,
    test: &HelmTest,
    may_destroy: bool,
) -> Result<Option<String>> {
    let is_safe = may_destroy || !has_hooks_with_data(cluster, unit.applier.kind, id, None, "test").await?;
    ensure!(is_safe, "its tests would delete and recreate data; to allow that, add --allow-destroy={}", unit.id);
    let limit = test.timeout.unwrap_or(unit.timeout);
    let hooks = unit.objects().iter().filter(|object| object.hook).count() as u32;
    let call = || async {
        let helm =
            command(cluster, unit.applier.kind, id).await?.arg("test").arg(format!("--timeout={}s", limit.as_secs()));
        let helm = helm.args(test.filters.iter().map(|filter| format!("--filter={filter}")));
        helm.args(["--", &id.name]).timeout(limit * hooks + GRACE).output().await
    };
    let output = cluster.repeatable(call).await?;
    Ok((!output.success()).then(|| messages::complaint(&output)))
}

/// Removes a release and its objects, if it is there.
pub async fn uninstall(cluster: &Cluster, kind: ApplierKind, id: &ReleaseId, run_hooks: bool) -> Result<()> {
    let run_hooks = run_hooks && !has_hooks_with_data(cluster, kind, id, None, "-delete").await?;
    let call = || async {
        let helm = command(cluster, kind, id).await?.args(["uninstall", "--ignore-not-found"]);
        helm.args((!run_hooks).then_some("--no-hooks")).args(["--", &id.name]).output().await
    };
    let output = cluster.repeatable(call).await?;
    ensure!(output.success(), "helm cannot uninstall {}: {}", id.name, messages::complaint(&output));
    Ok(())
}

/// Makes `revision` the release's current one again.
pub async fn roll_back(
    cluster: &Cluster,
    unit: &Unit,
    id: &ReleaseId,
    revision: u64,
    mut flags: Vec<String>,
) -> Result<()> {
    let recreates_data = has_hooks_with_data(cluster, unit.applier.kind, id, Some(revision), "-rollback").await?;
    flags.extend(recreates_data.then(|| "--no-hooks".to_owned()));
    flags.extend(Method::of_rollback(cluster, unit, id, revision).await?.flags().map(str::to_owned));
    let call = || async {
        let helm = command(cluster, unit.applier.kind, id).await?.arg("rollback").args(&flags);
        let helm = helm.arg(format!("--timeout={}s", unit.timeout.as_secs()));
        helm.args(["--", &id.name, &revision.to_string()]).timeout(unit.timeout * 2 + GRACE).output().await
    };
    let output = cluster.repeatable(call).await?;
    ensure!(output.success(), "the rollback failed too: {}", messages::complaint(&output));
    Ok(())
}

/// The objects of one of a release's revisions, by default the latest.
pub async fn manifest(
    cluster: &Cluster,
    kind: ApplierKind,
    id: &ReleaseId,
    revision: Option<u64>,
) -> Result<Vec<Value>> {
    stored_part(cluster, kind, id, revision, "manifest").await
}

/// Whether Helm would delete data in order to recreate a hook of this `event`. No hook is worth that.
async fn has_hooks_with_data(
    cluster: &Cluster,
    kind: ApplierKind,
    id: &ReleaseId,
    revision: Option<u64>,
    event: &str,
) -> Result<bool> {
    if History::read(cluster, id).await?.status().is_none() {
        return Ok(false);
    }
    let hooks = stored_part(cluster, kind, id, revision, "hooks").await?;
    Ok(hooks
        .iter()
        .any(|hook| hook.annotation("helm.sh/hook").contains(event) && kinds::holds_data(&ObjectRef::of(hook))))
}

async fn stored_part(
    cluster: &Cluster,
    kind: ApplierKind,
    id: &ReleaseId,
    revision: Option<u64>,
    part: &str,
) -> Result<Vec<Value>> {
    let call = || async {
        let helm = command(cluster, kind, id).await?.args(["get", part]);
        helm.args(revision.map(|number| format!("--revision={number}"))).args(["--", &id.name]).output().await
    };
    let output = cluster.repeatable(call).await?;
    ensure!(output.success(), "helm cannot read release {}: {}", id.name, messages::complaint(&output));
    parse_manifest(&output.stdout)
}

/// A merge patch with the marks by which Helm knows an object of `unit`. Empty if Helm does not apply it.
pub fn ownership(unit: &Unit) -> Value {
    unit.release_id().map_or(json!({}), |id| {
        json!({"metadata": {
            "labels": {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": {"meta.helm.sh/release-name": id.name, "meta.helm.sh/release-namespace": id.namespace},
        }})
    })
}

/// Whether a stored object bears the marks of this release.
fn is_owned(id: &ReleaseId, stored: &Value) -> bool {
    stored.annotation("meta.helm.sh/release-name") == id.name
        && stored.annotation("meta.helm.sh/release-namespace") == id.namespace
}

async fn command(cluster: &Cluster, kind: ApplierKind, id: &ReleaseId) -> Result<Command> {
    let program = if kind == ApplierKind::Helm3 { Program::Helm3 } else { Program::Helm4 };
    // Helm's client-side rate limit would make a large release wait for nothing.
    Ok(cluster
        .command(program)
        .await?
        .arg(format!("--namespace={}", id.namespace))
        .args(["--qps=500", "--burst-limit=1000"]))
}

/// The objects in what helm prints.
pub fn parse_manifest(text: &str) -> Result<Vec<Value>> {
    let documents = yaml::parse_all(text).context("cannot read the release's manifest")?;
    let objects = documents.iter().map(yaml::Node::to_json).flat_map(|document| match document["items"].as_array() {
        Some(items) if document.text_at("/kind").ends_with("List") => items.clone(),
        _ => vec![document],
    });
    Ok(objects.filter(|object| !object.text_at("/kind").is_empty()).collect())
}
