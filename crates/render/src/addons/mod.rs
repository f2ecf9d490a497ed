//! The project's add-ons as units: an upstream chart, and plain objects before and after it.

mod addon;
mod catalog;
mod gitops;
mod scheduling;
mod serving;

use std::sync::Arc;

use engine::Refusal;
use model::{Applier, DEFAULT_TIMEOUT, Object, Unit, UnitId};
use project::ApplierKind;
use serde_json::Value;
use sources::{ChartRequest, Located, Outcome};
use yaml::path;

use crate::documents::json::has_placeholder;
use crate::documents::{Document, Lines, Place};
use crate::state::{Finished, Renderer, UnitBuilder};
use crate::tools::helm::Template;
use crate::tools::plain;
use crate::workload::units_needed;
use addon::AddonChart;

pub(crate) use gitops::flux_version;

/// The units of the add-on `name`: `addon/NAME` first, then its `-crds`, `-setup` and `-config` where it has them.
pub(crate) async fn render(renderer: Arc<Renderer>, name: &'static str) -> Result<Vec<Finished>, Refusal> {
    let project = &renderer.project;
    let Some(addon) = catalog::find(project, name) else { return Ok(Vec::new()) };
    let (id, location) = (format!("addon/{name}"), project.locate(&path!["addons", name]));
    let outer_needs = units_needed(project, &id);
    let unit = |id: String, applier| Unit {
        namespace: addon.namespace.to_owned(),
        create_namespace: true,
        timeout: addon.common.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
        needs: outer_needs.clone(),
        ..Unit::new(id.into(), location.clone(), applier)
    };
    let plain = |suffix: &str, needs: Vec<UnitId>, objects: &[Value]| {
        let mut builder = UnitBuilder::new(&renderer);
        let holds_secret = objects.iter().any(|object| object["kind"] == "Secret");
        builder.has_secrets = holds_secret && project.secrets_read();
        builder.has_placeholders = objects.iter().any(has_placeholder);
        let documents =
            objects.iter().map(|value| Document { value: value.clone(), place: Place::fixed(location.clone()) });
        let objects = plain::objects(&mut builder, documents.collect());
        builder.finish(Unit { needs, ..unit(format!("{id}-{suffix}"), Applier::own(ApplierKind::Server)) }, objects)
    };

    let mut chart_unit = unit(id.clone(), Applier::own(ApplierKind::Helm4));
    let mut others = Vec::new();
    if let Some(file) = addon.published {
        let mut builder = UnitBuilder::new(&renderer);
        let objects = published_objects(&mut builder, file, Place::fixed(location.clone())).await;
        others.push(builder.finish(unit(format!("{id}-crds"), Applier::own(ApplierKind::Server)), objects)?);
        chart_unit.needs.push(format!("{id}-crds").into());
    }
    if !addon.before.is_empty() {
        others.push(plain("setup", outer_needs.clone(), &addon.before)?);
        chart_unit.needs.push(format!("{id}-setup").into());
    }
    if !addon.after.is_empty() {
        let mut config = plain("config", vec![UnitId::new(&id)], &addon.after)?;
        config.unit.parent = Some(UnitId::new(&id));
        others.push(config);
    }
    let mut builder = UnitBuilder::new(&renderer);
    let objects = chart_objects(&mut builder, &addon, Place::fixed(location.clone())).await;
    Ok([builder.finish(chart_unit, objects)?].into_iter().chain(others).collect())
}

async fn published_objects(builder: &mut UnitBuilder, file: &str, place: Place) -> Outcome<Vec<Object>> {
    let renderer = builder.renderer.clone();
    let url = format!("{}/{file}", renderer.programs.github());
    let (tree, file) = renderer.fetcher.file(&url).await.at(|| place.here())?;
    plain::read_objects(builder, &tree, &file, &place).await
}

async fn chart_objects(builder: &mut UnitBuilder, addon: &AddonChart<'_>, place: Place) -> Outcome<Vec<Object>> {
    let renderer = builder.renderer.clone();
    let AddonChart { common, repository, chart, version, namespace, values, .. } = addon;
    let request = ChartRequest::new(repository, chart, common.version.or(Some(version)));
    let chart = renderer.charts.fetch(&request).await.at(|| place.here())?;
    let mut template = Template::new(builder, chart, common.name, namespace, place.clone());
    template.values.add(Document { value: values.clone(), place })?;
    let at = path!["addons", common.name, "values"];
    if let Some(node) = renderer.project.node(&at) {
        let place = Document::parsed(node.clone(), Lines::File(project::FILE_NAME.into())).place;
        template.values.add(Document { value: common.values.clone().into(), place })?;
    }
    builder.has_secrets |= renderer.project.secrets_read() && renderer.project.uses_secrets(&at);
    template.render_release(builder).await
}
