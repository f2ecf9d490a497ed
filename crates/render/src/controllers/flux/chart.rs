//! From the `chart` or `chartRef` of a HelmRelease to a chart.

use std::sync::Arc;

use model::json::Fields;
use sources::{ChartRequest, FoundChart, Located, Outcome, Tree};
use yaml::path;

use super::source;
use crate::charts::Chart;
use crate::controllers::{Context, Switch};
use crate::documents::{Document, Lines, json, manifests};
use crate::rule;
use crate::tools::helm::Values;

/// The chart of a HelmRelease.
pub(super) async fn of_release(context: &Context, spec: &Document, namespace: &str) -> Outcome<Arc<Chart>> {
    let (renderer, reference) = (&context.renderer, spec.get("chartRef"));
    if reference.value.is_null() == spec.value["chart"].is_null() {
        return Err(spec.invalid("a HelmRelease takes exactly one of `chart` and `chartRef`"));
    }
    if reference.value.is_null() {
        return of_helm_chart(context, &spec.part(&path!["chart", "spec"]), namespace).await;
    }
    let source = source::find(context, &reference, namespace)?;
    let source_spec = Document::of(&source.object).get("spec");
    match reference.value["kind"].as_str() {
        Some("HelmChart") => of_helm_chart(context, &source_spec, &source.namespace).await,
        Some("OCIRepository") => {
            let request = ChartRequest::Oci(source::oci_artifact(&source_spec.value));
            let at_url = || source_spec.place.of(&path!["url"]);
            let FoundChart { tree, path, manifest_digest: digest } =
                renderer.fetcher.chart(&request).await.at(at_url)?;
            let chart = renderer.charts.load(&tree, &path).await.at(at_url)?;
            // Flux puts the digest in the version, so that pushing the same tag again is an upgrade.
            let digest = digest.filter(|_| !context.switches.is_on(Switch::NoChartDigest));
            let Some(digits) = digest.as_deref().and_then(|digest| digest.strip_prefix("sha256:")?.get(..12)) else {
                return Ok(chart);
            };
            let release = chart.version.trim_start_matches('v').split('+').next().unwrap_or_default();
            renderer.charts.with_version(&chart, format!("{release}+{digits}")).await
        }
        _ => {
            let tree = source::files(context, &reference, namespace, ".", 0).await?;
            let holds_chart =
                |name: &std::path::Path, is_folder| is_folder && tree.root().join(name).join("Chart.yaml").is_file();
            let inner = tree.walk(tree.root(), holds_chart)?;
            let inner = inner.first().filter(|_| !tree.root().join("Chart.yaml").is_file());
            let folder = inner.map_or(tree.root(), |found| &found.real);
            renderer.charts.load(&tree, folder).await.at(|| reference.place.here())
        }
    }
}

/// The chart that the spec of a HelmChart describes.
async fn of_helm_chart(context: &Context, spec: &Document, namespace: &str) -> Outcome<Arc<Chart>> {
    let (renderer, reference) = (&context.renderer, spec.get("sourceRef"));
    let at_name = || spec.place.of(&path!["chart"]);
    let name = spec.value["chart"].text().ok_or_else(|| spec.get("chart").invalid("`chart` names no chart"))?;
    let (chart, repository) = if reference.value["kind"] == "HelmRepository" {
        let repository = Document::of(&source::find(context, &reference, namespace)?.object).get("spec");
        require_type(&repository)?;
        let repository = &repository.value;
        let version = spec.value["version"].scalar();
        let mut request = ChartRequest::new(repository["url"].text().unwrap_or_default(), name, version.as_deref());
        if let ChartRequest::Oci(artifact) = &mut request {
            artifact.insecure = repository["insecure"].is_true();
        }
        let named = if version.is_some() { "version" } else { "chart" };
        (renderer.charts.fetch(&request).await.at(|| spec.place.of(&path![named]))?, None)
    } else {
        let tree = source::files(context, &reference, namespace, name, 0).await?;
        let path =
            tree.locate(name).map_err(|failure| source::at_revision(context, failure, &reference.value, namespace));
        (renderer.charts.load(&tree, &path.at(at_name)?).await.at(at_name)?, Some(tree))
    };
    let mut files = spec.get("valuesFiles").items();
    files.splice(..0, Some(spec.get("valuesFile")).filter(|file| file.value.is_string()));
    if files.is_empty() {
        return Ok(chart);
    }
    // They are named from the top of the source, which for a packed chart is the chart.
    let tree = repository.map_or_else(|| Tree::foreign(&chart.folder), Ok)?;
    let mut defaults = Values::default();
    for file in files {
        match tree.locate(file.value.text().unwrap_or_default()) {
            Err(failure) if failure.is(rule::MISSING_FILE) && spec.value["ignoreMissingValuesFiles"].is_true() => {}
            real => {
                let real = real.at(|| file.place.here())?;
                let lines = Lines::of(&tree, &real, &file.place);
                defaults.add_documents(manifests::as_text(&tree.read(&real)?, &lines)?, &lines)?;
            }
        }
    }
    renderer.charts.with_defaults(&chart, &defaults.merged).await
}

/// Refuses a HelmRepository whose `type` and `url` do not go together.
fn require_type(repository: &Document) -> Outcome<()> {
    let url = repository.get("url");
    match (repository.value["type"] == "oci", repository.value.text_at("/url").starts_with("oci://")) {
        (false, true) => Err(url.invalid("Flux refuses an `oci://` address without `type: oci`").hint("add it")),
        (true, false) if !json::has_placeholder(&url.value) => {
            Err(url.invalid("with `type: oci`, Flux wants an address that starts with `oci://`"))
        }
        _ => Ok(()),
    }
}
