//! A chart's files, with those of its dependencies.

use std::path::{Path, PathBuf};

use futures::FutureExt;
use futures::future::BoxFuture;
use model::json::Fields;
use serde_json::Value;
use sources::limits::check_size;
use sources::paths::has_extension;
use sources::{ChartRequest, Failure, Fetcher, Files, Located, Outcome, Tree, archive};

use super::helmignore;
use crate::documents::{Document, Lines, manifests};
use crate::rule;

/// How deep charts may hold charts. It also ends dependencies that name each other.
const MAX_NESTING: usize = 8;

/// `Chart.yaml`, with its scalars as they are written: version `1.10` is not 1.1.
pub(super) fn metadata(files: &Files, lines: &Lines) -> Outcome<Document> {
    let bytes = files.get(Path::new("Chart.yaml"));
    let bytes = bytes.ok_or_else(|| Failure::broken(rule::MISSING_FILE, "this is no chart: it has no Chart.yaml"))?;
    let text = manifests::as_text(bytes, lines)?;
    let mut metadata = manifests::mapping(text, lines)?;
    if let Ok(node) = yaml::parse_one(text) {
        for key in ["version", "appVersion"] {
            if let Some(written) = node.get(key).and_then(yaml::Node::text) {
                metadata.value[key] = written.into();
            }
        }
    }
    Ok(metadata)
}

/// The files of the chart at `path`, with every dependency unpacked below `charts`.
pub(super) fn gather<'a>(
    fetcher: &'a Fetcher,
    tree: &'a Tree,
    path: &'a Path,
    depth: usize,
) -> BoxFuture<'a, Outcome<Files>> {
    async move {
        let mut files =
            if path.is_dir() { helmignore::files(tree, path)? } else { archive::chart_files(&tree.read(path)?)? };
        files.remove(Path::new(helmignore::FILE_NAME));
        unpack_subcharts(&mut files)?;
        let declared = if files.contains_key(Path::new("requirements.yaml")) { "requirements" } else { "Chart" };
        let file = PathBuf::from(format!("{declared}.yaml"));
        let lines = Lines::File(tree.shown(&path.join(&file)).unwrap_or_else(|| file.clone()));
        // A line of somebody else's chart is of no use: the failure then gets that of the release.
        let own = |failure: Failure| match tree.shown(&path.join(&file)).filter(|_| path.is_dir()) {
            Some(_) => failure,
            None => failure.map(|finding| engine::Finding { file: None, line: None, ..finding }),
        };
        metadata(&files, &lines).map_err(own)?;
        let declaration =
            manifests::mapping(manifests::as_text(&files[&file], &lines).map_err(own)?, &lines).map_err(own)?;
        let locked = files.get(Path::new(&format!("{declared}.lock"))).map(|bytes| String::from_utf8_lossy(bytes));
        let locked = manifests::value_or_null(&locked.unwrap_or_default());
        let vendored = subchart_names(&files);
        for (index, dependency) in declaration.get("dependencies").items().into_iter().enumerate() {
            if vendored.contains(&dependency.value["name"]) {
                continue;
            }
            let pinned = Some(&locked["dependencies"][index]).filter(|pin| pin["name"] == dependency.value["name"]);
            let more = fetch_dependency(fetcher, tree, path, &dependency.value, pinned, depth).await;
            let folder = PathBuf::from(format!("charts/dependency-{index}"));
            let more = more.at(|| dependency.place.here()).map_err(own)?;
            files.extend(more.into_iter().map(|(file, bytes)| (folder.join(file), bytes)));
            require_size(&files)?;
        }
        Ok(files)
    }
    .boxed()
}

async fn fetch_dependency(
    fetcher: &Fetcher,
    tree: &Tree,
    chart: &Path,
    dependency: &Value,
    pinned: Option<&Value>,
    depth: usize,
) -> Outcome<Files> {
    if depth >= MAX_NESTING {
        return Err(nested_too_deep());
    }
    let name = dependency["name"].text().unwrap_or_default();
    let Some(repository) = dependency["repository"].text() else {
        let message = format!("the dependency `{name}` names no repository, and is not in the chart's `charts` folder");
        return Err(Failure::broken(rule::MISSING_SOURCE, message));
    };
    if let Some(folder) = repository.strip_prefix("file://") {
        return gather(fetcher, tree, &tree.resolve(chart, folder)?, depth + 1).await;
    }
    let version = pinned.unwrap_or(dependency)["version"].scalar();
    let found = fetcher.chart(&ChartRequest::new(repository, name, version.as_deref())).await?;
    gather(fetcher, &found.tree, &found.path, depth + 1).await
}

fn nested_too_deep() -> Failure {
    Failure::broken(rule::LIMIT, format!("charts are nested deeper than the limit of {MAX_NESTING} levels"))
}

fn require_size(files: &Files) -> Outcome<()> {
    check_size("the chart", files.len(), files.values().map(Vec::len).sum())
}

/// Unpacks archives below `charts` here, within our limits, so that helm never unpacks one.
fn unpack_subcharts(files: &mut Files) -> Outcome<()> {
    let is_packed = |file: &&PathBuf| {
        has_extension(file, &["tgz"]) && file.parent().is_some_and(|folder| folder.ends_with("charts"))
    };
    for _ in 0..MAX_NESTING {
        let packed: Vec<_> = files.keys().filter(is_packed).cloned().collect();
        if packed.is_empty() {
            return Ok(());
        }
        for file in packed {
            let inside = archive::chart_files(&files.remove(&file).unwrap_or_default())?;
            let folder = file.with_extension("");
            files.extend(inside.into_iter().map(|(name, bytes)| (folder.join(name), bytes)));
            require_size(files)?;
        }
    }
    Err(nested_too_deep())
}

fn subchart_names(files: &Files) -> Vec<Value> {
    let is_metadata =
        |file: &Path| file.starts_with("charts") && file.ends_with("Chart.yaml") && file.iter().count() == 3;
    let name = |bytes: &[u8]| Some(yaml::parse_one(str::from_utf8(bytes).ok()?).ok()?.get("name")?.to_json());
    files.iter().filter(|(file, _)| is_metadata(file)).filter_map(|(_, bytes)| name(bytes)).collect()
}
