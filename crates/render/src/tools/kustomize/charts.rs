//! `helmCharts`: the charts are fetched and checked here, and kustomize renders them from the cache.

use model::json::Fields;
use serde_json::{Value, json};
use sources::{ChartRequest, Failure, Located, Outcome};
use yaml::path;

use super::kustomization::Caller;
use super::overlay::Overlay;
use super::references::is_key;
use super::stager::{Root, Stager};
use crate::documents::{Document, json, manifests};
use crate::rule;
use crate::tools::helm::{Values, api_versions, may_follow_schema};

const HOME: &str = ".charts";
/// The settings that become arguments of helm as they are.
const ARGUMENTS: [&str; 5] = ["releaseName", "namespace", "nameTemplate", "kubeVersion", "apiVersions"];
const SETTINGS: [&str; 5] = ["valuesInline", "valuesMerge", "includeCRDs", "skipHooks", "skipTests"];

/// Replaces the chart settings of `rewritten` with ones that name only what was staged.
pub(super) async fn stage(
    stager: &mut Stager<'_>,
    root: &Root,
    written: &Document,
    rewritten: &mut Value,
    overlay: &mut Overlay,
    caller: Caller<'_>,
) -> Outcome<()> {
    let mut charts = Vec::new();
    for (key, value) in written.value.entries() {
        if !["helmCharts", "helmGlobals", "helmChartInflationGenerator"].iter().any(|name| is_key(key, name)) {
            continue;
        }
        json::remove(rewritten, &path![key]);
        let here = || written.place.of(&path![key]);
        if value.items().is_empty() {
            continue;
        } else if matches!(caller, Caller::Flux { .. }) {
            let failure = Failure::broken(rule::KUSTOMIZE, "Flux builds without Helm, so it refuses `helmCharts`");
            return Err(failure.hint("use a HelmRelease").at(here()));
        } else if !is_key(key, "helmCharts") {
            return Err(Failure::unknown(format!("`{key}` is not read"))
                .hint("`kustomize edit fix` turns it into `helmCharts`")
                .at(here()));
        }
        for mut chart in written.get(key).items() {
            if let Caller::ArgoCd { capabilities } = caller {
                json::merge(&mut chart.value, capabilities);
            }
            let home = written.value["helmGlobals"]["chartHome"].text().unwrap_or("charts");
            charts.push(one(stager, root, &chart, home, overlay).await.at(|| chart.place.here())?);
        }
    }
    if !charts.is_empty() {
        rewritten["helmGlobals"] = json!({"chartHome": HOME});
        rewritten["helmCharts"] = charts.into();
    }
    Ok(())
}

async fn one(
    stager: &mut Stager<'_>,
    root: &Root,
    entry: &Document,
    home: &str,
    overlay: &mut Overlay,
) -> Outcome<Value> {
    let renderer = stager.builder.renderer.clone();
    let (name, version) = (entry.value["name"].text().unwrap_or_default(), entry.value["version"].scalar());
    let repository = entry.value["repo"].text();
    let vendored = match (repository, &version) {
        (Some(_), Some(version)) => format!("{home}/{name}-{version}/{name}"),
        _ => format!("{home}/{name}"),
    };
    let mut chart = match (root.tree.resolve(&root.folder, vendored), repository) {
        (Ok(folder), _) => renderer.charts.load(&root.tree, &folder).await?,
        (Err(failure), Some(repository)) if failure.is(rule::MISSING_FILE) => {
            renderer.charts.fetch(&ChartRequest::new(repository, name, version.as_deref())).await?
        }
        (Err(failure), _) => return Err(failure),
    };
    if !may_follow_schema(stager.builder, &chart, &entry.place) {
        chart = renderer.charts.without_schemas(&chart).await?;
    }
    stager.builder.asks.api_groups.extend(chart.api_groups.iter().cloned());
    stager.builder.asks.helm_in_kustomize.get_or_insert_with(|| entry.place.here());
    let here = root.staged(&root.folder);
    let link = here.join(HOME).join(format!("chart-{}", chart.digest));
    stager.staged.charts.insert(link, chart.folder.with_file_name(""));

    // With a repository and a version, kustomize looks in `NAME-VERSION/NAME`, and pulls nothing if that exists.
    let mut staged = json!({
        "name": "chart", "repo": "staged", "version": chart.digest,
        "kubeVersion": renderer.kubernetes_version().to_string(), "apiVersions": api_versions(stager.builder),
    });
    for (key, value) in entry.value.entries().filter(|(_, value)| !value.is_null()) {
        let is_argument = ARGUMENTS.contains(&key.as_str());
        if is_argument
            && value.items().iter().chain([value]).filter_map(Fields::scalar).any(|text| text.starts_with('-'))
        {
            let message = format!("`{key}` starts with a hyphen, so helm would take it for an option");
            return Err(Failure::broken(rule::UNSAFE, message).at(entry.place.of(&path![key])));
        }
        if is_argument || SETTINGS.contains(&key.as_str()) {
            staged[key] = value.clone();
        }
    }
    let mut values = Values::default();
    let main = Some(entry.get("valuesFile")).filter(|file| file.value.text().is_some());
    if let Some(file) = &main {
        staged["valuesFile"] = values_file(stager, root, file, &mut values).await?.into();
    }
    values.add(entry.get("valuesInline"))?;
    for file in entry.get("additionalValuesFiles").items() {
        let name = values_file(stager, root, &file, &mut values).await?;
        json::append(&mut staged, "additionalValuesFiles", [name.into()]);
    }
    overlay.charts.push((values, entry.place.clone()));
    Ok(staged)
}

async fn values_file(stager: &mut Stager<'_>, root: &Root, file: &Document, values: &mut Values) -> Outcome<String> {
    let named = file.value.text().unwrap_or_default();
    let (target, real) = stager.resolve(root, named, false).await.at(|| file.place.here())?;
    let (bytes, text) = stager.read(&target, &real, &file.place).await?;
    values.add(manifests::mapping(manifests::as_text(&bytes, &text.lines)?, &text.lines)?)?;
    let name = format!("{HOME}/values-{}.yaml", engine::digest([named]));
    stager.add(root.staged(&root.folder).join(&name), bytes)?;
    Ok(name)
}
