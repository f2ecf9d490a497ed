//! A Helm source. Argo CD only runs `helm template`, so no release comes of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use model::Object;
use model::json::Fields;
use sources::{Failure, Located, Outcome, Tree, glob};
use yaml::path;

use super::source::Source;
use crate::charts::Chart;
use crate::documents::Document;
use crate::rule;
use crate::state::UnitBuilder;
use crate::tools::helm::{SetAs, Template, Values};
use crate::tools::plain;

/// Renders `chart`, whose own files lie in `folder` of `tree`.
pub(super) async fn render(
    builder: &mut UnitBuilder,
    source: &Source<'_>,
    chart: Arc<Chart>,
    tree: &Tree,
    folder: &Path,
) -> Outcome<Vec<Object>> {
    let settings = source.own.get("helm");
    let given = |key: &str| settings.value[key].text();
    let place = source.own.place.below(&path![if source.own.value["chart"].is_null() { "path" } else { "chart" }]);
    let release = given("releaseName").unwrap_or(&source.application.name);
    let mut template = Template::new(builder, chart, release, given("namespace").unwrap_or(source.namespace), place);
    template.include_crds = !settings.value["skipCrds"].is_true();
    template.skip_schema = settings.value["skipSchemaValidation"].is_true();
    if let Some(version) = settings.value["kubeVersion"].given() {
        template.kubernetes_version = version;
    }
    if !settings.value["apiVersions"].items().is_empty() {
        template.api_versions = settings.value["apiVersions"].items().iter().filter_map(Fields::scalar).collect();
    }
    template.values = values(builder, source, &settings, tree, folder).await?;
    template.render(builder).await
}

async fn values(
    builder: &mut UnitBuilder,
    source: &Source<'_>,
    settings: &Document,
    tree: &Tree,
    folder: &Path,
) -> Outcome<Values> {
    let (mut values, mut files) = (Values::default(), Vec::new());
    for entry in settings.get("valueFiles").items() {
        let name = entry.value.text().unwrap_or_default();
        match find(source, name, tree, folder).await {
            Err(failure) if failure.is(rule::MISSING_FILE) && settings.value["ignoreMissingValueFiles"].is_true() => {}
            found => {
                let (tree, paths) = found.at(|| entry.place.here())?;
                files.extend(
                    paths.into_iter().map(|path| (tree.clone(), path, entry.place.clone(), glob::is_pattern(name))),
                );
            }
        }
    }
    let named: HashSet<_> = files.iter().filter(|(.., is_matched)| !is_matched).map(|(_, file, ..)| file).collect();
    let mut taken = HashSet::new();
    for (tree, file, place, is_matched) in &files {
        // A file counts once, and if it is named outright, at that place.
        if !(*is_matched && named.contains(file)) && taken.insert(file) {
            let (text, lines) = plain::read_text(builder, tree, file, place).await?;
            values.add_documents(&text, &lines)?;
        }
    }
    let (object, text) = (settings.get("valuesObject"), settings.get("values"));
    match text.value.text() {
        Some(inline) if object.value.is_null() => values.add_documents(inline, &text.inner_lines())?,
        _ => values.add(object)?,
    }
    let mut parameters = settings.get("parameters").items();
    parameters.sort_by_key(|parameter| parameter.value["forceString"].is_true());
    for parameter in parameters {
        let text = source.expand(&parameter.value["value"].scalar().unwrap_or_default());
        // Argo CD escapes the commas of anything but a list.
        let is_list = text.starts_with('{') && text.ends_with('}');
        let text = if is_list { text } else { text.replace("\\,", ",").replace(',', "\\,") };
        let how = if parameter.value["forceString"].is_true() { SetAs::Text } else { SetAs::Typed };
        values.set(parameter.value["name"].text().unwrap_or_default(), &text, how, &parameter.get("value").place)?;
    }
    for parameter in settings.get("fileParameters").items() {
        let (tree, paths) = find(source, parameter.value["path"].text().unwrap_or_default(), tree, folder)
            .await
            .at(|| parameter.place.here())?;
        for file in paths {
            let (text, _) = plain::read_text(builder, &tree, &file, &parameter.place).await?;
            values.set(parameter.value["name"].text().unwrap_or_default(), &text, SetAs::Literal, &parameter.place)?;
        }
    }
    Ok(values)
}

/// The files that `name` stands for: from `folder`, from the top of this or another source, or at a URL.
async fn find(source: &Source<'_>, name: &str, tree: &Tree, folder: &Path) -> Outcome<(Tree, Vec<PathBuf>)> {
    if name.starts_with("https://") || name.starts_with("http://") {
        return source.context.renderer.fetcher.file(name).await.map(|(tree, file)| (tree, vec![file]));
    }
    // The scheme of the helm-secrets plugin only says that the file is encrypted.
    let name = name.strip_prefix("secrets://").unwrap_or(name);
    if name.contains("://") {
        return Err(Failure::unknown(format!("`{name}` needs a Helm plugin, and no plugin is run")));
    }
    let referenced = name
        .strip_prefix('$')
        .and_then(|rest| rest.split_once('/'))
        .filter(|(name, _)| !name.contains(['{', '_']) || source.all.iter().any(|other| other.value["ref"] == *name));
    let (tree, name) = match referenced {
        Some((reference, rest)) => {
            let other = source.all.iter().find(|other| other.value["ref"] == reference);
            let other = other.ok_or_else(|| Failure::invalid(format!("no source has `ref: {reference}`")))?;
            let tree = source.files(&other.value).await;
            (tree.at(|| other.place.of(&path!["repoURL"]))?, format!("/{}", source.expand(rest)))
        }
        None => (tree.clone(), source.expand(name)),
    };
    let resolve = |path: &str| if name.starts_with('/') { tree.locate(path) } else { tree.resolve(folder, path) };
    if !glob::is_pattern(&name) {
        let file = resolve(&name)?;
        return Ok((tree, vec![file]));
    }
    let fixed = glob::fixed_folder(&name);
    let pattern = glob::by_segment(&name[fixed.len()..])?;
    let found = tree.files(&resolve(fixed)?, |file, is_folder| is_folder || pattern.is_match(file))?;
    if found.is_empty() {
        return Err(Failure::broken(rule::MISSING_FILE, format!("no file matches `{name}`")));
    }
    Ok((tree, found.into_iter().map(|found| found.real).collect()))
}
