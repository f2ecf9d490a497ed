//! The `path` and `chart` workloads of the project file.

use std::sync::Arc;

use engine::Refusal;
use model::{Applier, DEFAULT_TIMEOUT, Object, Unit, UnitId};
use project::{ApplierKind, Workload};
use yaml::path;

use crate::failure::{Located, Outcome};
use crate::fetch::ChartRequest;
use crate::helm::{Chart, Template};
use crate::kustomize::{self, Build};
use crate::manifests;
use crate::session::{Finished, Job, Session};
use crate::trace::{Lines, Place, Written};

/// The workload `name` as the project file has it.
pub(crate) fn written(session: &Session, name: &str) -> Written {
    let here = path!["workloads", name];
    let location = session.project.locate(&here);
    let lines = Lines::File(project::FILE_NAME.into());
    let node = session.project.node(&here).cloned().unwrap_or_else(|| yaml::Node::string("", location.line));
    let Written { value, place } = Written::parsed(node, lines);
    Written { value, place: Place::new(move |path| if path.is_empty() { location.clone() } else { place.of(path) }) }
}

/// The unit of the workload `name`, with all that the project file says about it.
pub(crate) fn unit(session: &Session, name: &str, applier: Applier) -> Unit {
    let (id, workload) = (format!("workload/{name}"), &session.project.spec.workloads[name]);
    let unit = Unit::new(UnitId::new(&id), session.project.locate(&path!["workloads", name]), applier);
    Unit {
        needs: units_needed(&session.project, &id),
        namespace: workload.namespace.clone().unwrap_or_else(|| unit.namespace.clone()),
        create_namespace: true,
        timeout: workload.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
        ..unit
    }
}

/// A file or folder of plain manifests that the project file does not name.
pub(crate) async fn render_bare(
    session: Arc<Session>,
    path: std::path::PathBuf,
    name: String,
) -> Result<Finished, Refusal> {
    let location = engine::Location::new(&path, 1);
    let unit = Unit::new(format!("workload/{name}").into(), location.clone(), Applier::own(ApplierKind::Server));
    let mut job = Job::new(&session);
    let objects = of_path(&mut job, &path, Place::fixed(location)).await;
    job.finish(unit, objects)
}

pub(crate) async fn render(session: Arc<Session>, name: String) -> Result<Finished, Refusal> {
    let workload = &session.project.spec.workloads[&name];
    let kind =
        workload.applier.unwrap_or(if workload.chart.is_some() { ApplierKind::Helm4 } else { ApplierKind::Server });
    let (unit, written) = (unit(&session, &name, Applier::own(kind)), written(&session, &name));
    let mut job = Job::new(&session);
    let objects = match &workload.chart {
        Some(chart) => of_chart(&mut job, &unit, &name, workload, chart, &written).await,
        None => of_path(&mut job, workload.path.as_deref().unwrap_or(".".as_ref()), written.get("path").place).await,
    };
    job.finish(unit, objects)
}

/// The objects of a file, a folder of files or a Kustomize folder, named from the project.
pub(crate) async fn of_path(job: &mut Job, path: &std::path::Path, place: Place) -> Outcome<Vec<Object>> {
    let session = job.session.clone();
    let tree = &session.checkout;
    let real = tree.resolve(&session.project.root, path).at(|| place.here())?;
    let is_kustomization = kustomize::FILE_NAMES.iter().any(|name| real.ends_with(name));
    let folder = real.parent().filter(|_| is_kustomization).unwrap_or(&real);
    if kustomize::file_in(folder).is_some() {
        Build { tree, folder, place, edits: None, ignore: None, enable_helm: true }.objects(job).await
    } else {
        manifests::read_plain(job, tree, &real, &place).await.at(|| place.here())
    }
}

async fn of_chart(
    job: &mut Job,
    unit: &Unit,
    name: &str,
    workload: &Workload,
    chart: &str,
    written: &Written,
) -> Outcome<Vec<Object>> {
    let session = job.session.clone();
    let (project, tree, place) = (&session.project, &session.checkout, written.get("chart").place);
    let version = workload.version.as_deref();
    let fetch = async |request| Ok(Chart::fetch(&session, &request).await?.0);
    let chart = match &workload.repo {
        Some(repository) => fetch(ChartRequest::new(repository, chart, version)).await,
        None if chart.starts_with("oci://") => fetch(ChartRequest::at(chart, version)).await,
        None => Chart::load(&session, tree, &tree.resolve(&project.root, chart).at(|| place.here())?).await,
    };
    let (chart, release) = (chart.at(|| place.here())?, workload.release.as_deref().unwrap_or(name));
    let mut template = Template::new(job, chart, release, &unit.namespace, place).for_applier(unit.applier.kind);
    for (index, file) in workload.values_files.iter().enumerate() {
        let place = written.place.below(&path!["valuesFiles", index]);
        let real = tree.resolve(&project.root, file).at(|| place.here())?;
        let (text, lines) = manifests::read(job, tree, &real, &place).await?;
        template.values.add_documents(&text, &lines)?;
    }
    let inline = workload.values.clone().map(Into::into).unwrap_or_default();
    template.values.add(Written { value: inline, place: written.get("values").place })?;
    job.has_secrets |= project.secrets_read() && project.uses_secrets(&path!["workloads", name, "values"]);
    template.render_release(job).await
}

/// Those of the `needs` of the step `id` that are units.
pub(crate) fn units_needed(project: &project::Project, id: &str) -> Vec<UnitId> {
    let is_unit = |need: &&String| need.starts_with("workload/") || need.starts_with("addon/");
    project.needs(id).iter().filter(is_unit).map(UnitId::from).collect()
}
