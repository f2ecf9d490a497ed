//! `helmCharts`: the charts are fetched and vetted here, and kustomize renders them from the cache.

use model::json::Fields;
use serde_json::{Value, json};
use yaml::path;

use super::Overlay;
use super::references::is_key;
use super::stage::{Site, Stager};
use crate::failure::{Failure, Located, Outcome, rule};
use crate::fetch::ChartRequest;
use crate::helm::{Chart, Values, builtin_apis};
use crate::json;
use crate::manifests;
use crate::trace::Written;

const HOME: &str = ".charts";
/// The settings that become arguments of helm as they are.
const ARGUMENTS: [&str; 5] = ["releaseName", "namespace", "nameTemplate", "kubeVersion", "apiVersions"];
const SETTINGS: [&str; 5] = ["valuesInline", "valuesMerge", "includeCRDs", "skipHooks", "skipTests"];

/// Replaces the chart settings of `rewritten` with ones that name only what was staged.
pub(super) async fn stage(
    stager: &mut Stager<'_>,
    site: &Site,
    written: &Written,
    rewritten: &mut Value,
    overlay: &mut Overlay,
    enabled: bool,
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
        } else if !enabled {
            let failure = Failure::broken(rule::KUSTOMIZE, "Flux builds without Helm, so it refuses `helmCharts`");
            return Err(failure.hint("use a HelmRelease").at(here()));
        } else if !is_key(key, "helmCharts") {
            return Err(Failure::unknown(format!("`{key}` is not read"))
                .hint("`kustomize edit fix` turns it into `helmCharts`")
                .at(here()));
        }
        for chart in written.get(key).items() {
            let home = written.value["helmGlobals"]["chartHome"].text().unwrap_or("charts");
            charts.push(one(stager, site, &chart, home, overlay).await.at(|| chart.place.here())?);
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
    site: &Site,
    entry: &Written,
    home: &str,
    overlay: &mut Overlay,
) -> Outcome<Value> {
    let session = stager.job.session.clone();
    let (name, version) = (entry.value["name"].text().unwrap_or_default(), entry.value["version"].scalar());
    let repository = entry.value["repo"].text();
    let vendored = match (repository, &version) {
        (Some(_), Some(version)) => format!("{home}/{name}-{version}/{name}"),
        _ => format!("{home}/{name}"),
    };
    let mut chart = match (site.tree.resolve(&site.folder, vendored), repository) {
        (Ok(folder), _) => Chart::load(&session, &site.tree, &folder).await?,
        (Err(failure), Some(repository)) if failure.is(rule::MISSING_FILE) => {
            Chart::fetch(&session, &ChartRequest::new(repository, name, version.as_deref())).await?.0
        }
        (Err(failure), _) => return Err(failure),
    };
    if !chart.may_follow_schema(stager.job, &entry.place) {
        chart = chart.without_schemas(&session).await?;
    }
    let here = site.staged(&site.folder);
    let link = here.join(HOME).join(format!("chart-{}", chart.digest));
    stager.staged.charts.insert(link, chart.folder.with_file_name(""));

    // With a repository and a version, kustomize looks in `NAME-VERSION/NAME`, and pulls nothing if that exists.
    let apis =
        Some(session.options.api_versions.clone()).filter(|given| !given.is_empty()).unwrap_or_else(builtin_apis);
    let mut staged = json!({
        "name": "chart", "repo": "staged", "version": chart.digest,
        "kubeVersion": session.kubernetes_version().to_string(), "apiVersions": apis,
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
        staged["valuesFile"] = values_file(stager, site, file, &mut values).await?.into();
    }
    values.add(entry.get("valuesInline"))?;
    for file in entry.get("additionalValuesFiles").items() {
        let name = values_file(stager, site, &file, &mut values).await?;
        json::append(&mut staged, "additionalValuesFiles", [name.into()]);
    }
    overlay.charts.push((values, entry.place.clone()));
    Ok(staged)
}

async fn values_file(stager: &mut Stager<'_>, site: &Site, file: &Written, values: &mut Values) -> Outcome<String> {
    let named = file.value.text().unwrap_or_default();
    let (target, real) = stager.resolve(site, named, false).await.at(|| file.place.here())?;
    let (bytes, text) = stager.read(&target, &real, &file.place).await?;
    values.add(manifests::mapping(manifests::as_text(&bytes, &text.lines)?, &text.lines)?)?;
    let name = format!("{HOME}/values-{}.yaml", engine::digest([named]));
    stager.add(site.staged(&site.folder).join(&name), bytes)?;
    Ok(name)
}
