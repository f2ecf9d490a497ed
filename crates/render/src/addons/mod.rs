//! The project's add-ons as units: an upstream chart, and plain objects before and after it.

mod controllers;
mod declarations;
mod scheduling;

use std::sync::Arc;

use engine::Refusal;
use model::{Applier, DEFAULT_TIMEOUT, Object, Unit, UnitId};
use project::{ApplierKind, Common};
use serde_json::{Value, json};
use yaml::path;

pub(crate) use self::controllers::flux_version;
use crate::failure::{Located, Outcome};
use crate::fetch::ChartRequest;
use crate::helm::{Chart, Template};
use crate::json::has_placeholder;
use crate::manifests;
use crate::session::{Finished, Job, Session};
use crate::trace::{Lines, Place, Written};
use crate::workload::units_needed;

/// One add-on, with its settings filled in.
struct Declaration<'a> {
    common: Common<'a>,
    repository: &'static str,
    chart: &'static str,
    version: &'static str,
    namespace: &'a str,
    values: Value,
    /// What the chart's pods need in order to start.
    before: Vec<Value>,
    /// What needs the chart's CRDs or webhooks.
    after: Vec<Value>,
}

/// A namespace whose pods may use the host, whatever the cluster's default is.
fn privileged_namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "privileged"}}})
}

fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

/// The units of the add-on `name`: `addon/NAME` first, then its `-setup` and `-config` where it has them.
pub(crate) async fn render(session: Arc<Session>, name: &'static str) -> Result<Vec<Finished>, Refusal> {
    let project = &session.project;
    let Some(declaration) = declarations::of(project, name) else { return Ok(Vec::new()) };
    let (id, location) = (format!("addon/{name}"), project.locate(&path!["addons", name]));
    let outer_needs = units_needed(project, &id);
    let unit = |id: String, applier| Unit {
        namespace: declaration.namespace.to_owned(),
        create_namespace: true,
        timeout: declaration.common.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
        needs: outer_needs.clone(),
        ..Unit::new(id.into(), location.clone(), applier)
    };
    let plain = |suffix: &str, needs: Vec<UnitId>, objects: &[Value]| {
        let mut job = Job::new(&session);
        let holds_secret = objects.iter().any(|object| object["kind"] == "Secret");
        job.has_secrets = holds_secret && project.secrets_read();
        job.has_placeholders = objects.iter().any(has_placeholder);
        let documents =
            objects.iter().map(|value| Written { value: value.clone(), place: Place::fixed(location.clone()) });
        let objects = manifests::objects(&mut job, documents.collect());
        job.finish(Unit { needs, ..unit(format!("{id}-{suffix}"), Applier::own(ApplierKind::Server)) }, objects)
    };

    let mut chart_unit = unit(id.clone(), Applier::own(ApplierKind::Helm4));
    let mut others = Vec::new();
    if !declaration.before.is_empty() {
        others.push(plain("setup", outer_needs.clone(), &declaration.before)?);
        chart_unit.needs.push(format!("{id}-setup").into());
    }
    if !declaration.after.is_empty() {
        let mut config = plain("config", vec![UnitId::new(&id)], &declaration.after)?;
        config.unit.parent = Some(UnitId::new(&id));
        others.push(config);
    }
    let mut job = Job::new(&session);
    let objects = chart_objects(&mut job, &declaration, Place::fixed(location.clone())).await;
    Ok([job.finish(chart_unit, objects)?].into_iter().chain(others).collect())
}

async fn chart_objects(job: &mut Job, declaration: &Declaration<'_>, place: Place) -> Outcome<Vec<Object>> {
    let session = job.session.clone();
    let Declaration { common, repository, chart, version, namespace, values, .. } = declaration;
    let request = ChartRequest::new(repository, chart, common.version.or(Some(version)));
    let chart = async { Ok(Chart::fetch(&session, &request).await?.0) }.await.at(|| place.here())?;
    let mut template = Template::new(job, chart, common.name, namespace, place.clone()).for_applier(ApplierKind::Helm4);
    template.values.add(Written { value: values.clone(), place })?;
    let at = path!["addons", common.name, "values"];
    if let Some(node) = session.project.node(&at) {
        let place = Written::parsed(node.clone(), Lines::File(project::FILE_NAME.into())).place;
        template.values.add(Written { value: common.values.clone().into(), place })?;
    }
    job.has_secrets |= session.project.secrets_read() && session.project.uses_secrets(&at);
    template.render_release(job).await
}
