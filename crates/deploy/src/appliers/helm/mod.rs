//! Releases, through the real Helm 3 or Helm 4.

mod history;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use api::{Cluster, PARALLEL_REQUESTS, encode, in_parallel};
use model::json::{Fields, replacing};
use model::{CrdPolicy, ObjectRef, ReleaseId, Unit, kinds};
use programs::{Command, Output, Program};
use project::ApplierKind;
use serde_json::{Value, json};

use super::{Refused, await_crds, messages, no_such_kind};

pub use history::History;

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
            helm.args(["upgrade", "--reset-values"])
        } else {
            // Unlike an upgrade of a failed install, this runs the install hooks again.
            helm.args(["install", "--replace"])
        };
        let helm4 = applier.kind == ApplierKind::Helm4;
        let switches = [
            ("--no-hooks", !self.run_hooks),
            ("--force-conflicts", helm4 && applier.force_conflicts),
            ("--take-ownership", helm4 && applier.take_ownership),
            // The render has validated the values, and a schema may refer to the network.
            ("--skip-schema-validation", helm4),
        ];
        adjust(helm)
            .args(switches.into_iter().filter(|(_, on)| *on).map(|(switch, _)| switch))
            .args(["--skip-crds", "--values=-", "--output=json"])
            .arg(format!("--timeout={}s", self.unit.timeout.as_secs()))
            .args(["--", &self.id.name])
            .arg(self.chart)
            .stdin(self.values.to_string())
            .timeout(self.unit.timeout * 2 + GRACE)
            .output()
            .await
    }

    /// Helm 3.15 has no `--take-ownership`, but adopts what bears its marks.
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
    let deployment = Deployment { unit, id: &id, chart: &release.chart, values: &release.values, run_hooks: false };
    match deployment.dry_run(cluster, &History::read(cluster, &id).await?).await? {
        Ok(objects) if !release.post_renderers.is_empty() => {
            let stream: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();
            parse_manifest(&render::post_render(&release.post_renderers, &stream, cluster.programs()).await?).map(Ok)
        }
        other => Ok(other),
    }
}

/// Applies the chart's `crds` folder by the unit's policy, and waits until its kinds are served.
pub async fn apply_crds(cluster: &Cluster, unit: &Unit, history: &History) -> Result<Vec<Refused>> {
    let (Ok(content), Some(release)) = (&unit.content, unit.release()) else { return Ok(Vec::new()) };
    let policy = if history.is_installed() { release.crds_on_upgrade } else { release.crds_on_install };
    let wanted = content.objects.iter().filter(|object| object.from_crds_folder && policy != CrdPolicy::Skip);
    let crds: Vec<_> = wanted.map(|object| &object.value).collect();
    let sent = crds.iter().map(|crd| apply_crd(cluster, unit, crd, policy));
    let mut refusals: Vec<_> = in_parallel(PARALLEL_REQUESTS, sent).await?.into_iter().flatten().collect();
    refusals.extend(await_crds(cluster, &crds).await?);
    Ok(refusals)
}

async fn apply_crd(cluster: &Cluster, unit: &Unit, crd: &Value, policy: CrdPolicy) -> Result<Option<Refused>> {
    let Some(address) = cluster.address_of(crd, &unit.namespace).await? else {
        return Ok(Some(Refused::new(crd, no_such_kind(crd))));
    };
    let manager = encode(&unit.applier.field_manager);
    let mut reply = cluster.post(&format!("{}?fieldManager={manager}", address.collection), crd).await?;
    if reply.code == 409 {
        if policy == CrdPolicy::Create {
            return Ok(None);
        }
        let stored = cluster.get(&address.path()).await?.accepted()?;
        reply = cluster.put(&format!("{}?fieldManager={manager}", address.path()), &replacing(crd, &stored)).await?;
    }
    Ok(reply.refusal().map(|message| Refused::new(crd, message)))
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
    let forced = unit.applier.kind == ApplierKind::Helm4 && unit.applier.force_conflicts;
    let call = || async {
        let helm = command(cluster, unit.applier.kind, id).await?.arg("rollback").args(&flags);
        let helm =
            helm.args(forced.then_some("--force-conflicts")).arg(format!("--timeout={}s", unit.timeout.as_secs()));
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
