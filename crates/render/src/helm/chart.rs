//! A chart that is vetted, whole, and copied to where helm may read it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use model::json::Fields;
use programs::Scratch;
use serde_json::Value;

use super::schema::reaches_out;
use crate::failure::{Failure, Located, Outcome, rule};
use crate::fetch::{ChartRequest, archive};
use crate::files::{Files, digest_files, write_files};
use crate::json;
use crate::limits::{MAX_FILES, MAX_TOTAL_BYTES, too_large, too_many_files};
use crate::paths::has_extension;
use crate::session::{Job, Session};
use crate::trace::{Lines, Place, Written};
use crate::tree::Tree;
use crate::{cache, manifests};

/// How deep charts may hold charts. It also ends dependencies that name each other.
const MAX_NESTING: usize = 8;

#[derive(Debug)]
pub(crate) struct Chart {
    pub name: String,
    pub version: String,
    /// In the cache. It is called `chart`, and is alone in its parent.
    pub folder: PathBuf,
    pub digest: String,
    /// Whether a schema of its values refers to another document, which helm would fetch or read.
    schema_reaches_out: bool,
    /// The user's names for those of its files that are the user's.
    pub originals: HashMap<PathBuf, PathBuf>,
}

impl Chart {
    /// The chart in a folder or archive of `tree`, with its dependencies.
    pub async fn load(session: &Session, tree: &Tree, path: &Path) -> Outcome<Arc<Self>> {
        let load = async {
            let files = gather(session, tree, path, 0).await?;
            let own = files.keys().filter(|file| path.join(file).is_file());
            let originals = own.filter_map(|file| Some((file.clone(), tree.shown(&path.join(file))?))).collect();
            Self::of_files(session, &files, originals).await
        };
        session.charts.once(format!("{path:?} {:?}", tree.shown(path)), Box::pin(load)).await
    }

    /// A chart of a repository or registry, or its stand-in from `--charts`, and its digest in the registry.
    pub async fn fetch(session: &Session, request: &ChartRequest) -> Outcome<(Arc<Self>, Option<String>)> {
        let found = session.fetcher.chart(request).await?;
        Ok((Self::load(session, &found.tree, &found.path).await?, found.manifest_digest))
    }

    async fn of_files(session: &Session, files: &Files, originals: HashMap<PathBuf, PathBuf>) -> Outcome<Arc<Self>> {
        let metadata = metadata(files, &Lines::File("Chart.yaml".into()))?.value;
        let (folder, digest) = cache::keep(&session.programs, files, "chart").await?;
        let mut schemas = files.iter().filter(|(path, _)| path.ends_with("values.schema.json"));
        Ok(Arc::new(Self {
            name: metadata["name"].scalar().unwrap_or_default(),
            version: metadata["version"].scalar().unwrap_or_default(),
            schema_reaches_out: schemas.any(|(_, schema)| reaches_out(schema)),
            folder,
            digest,
            originals,
        }))
    }

    /// A chart of our own making, which stays out of the cache and lasts as long as the folder.
    pub fn unkept(files: &Files) -> Outcome<(Arc<Self>, Scratch)> {
        let scratch = Scratch::new("chart")?;
        let folder = scratch.path().join("chart");
        write_files(files, &folder)?;
        let (name, version, originals) = Default::default();
        let chart = Self { name, version, folder, digest: digest_files(files), schema_reaches_out: false, originals };
        Ok((Arc::new(chart), scratch))
    }

    pub fn files(&self) -> Outcome<Files> {
        Tree::foreign(&self.folder).and_then(|tree| tree.read_all(tree.root()))
    }

    /// The same chart under another version, as Flux makes it.
    pub async fn with_version(&self, session: &Session, version: String) -> Outcome<Arc<Self>> {
        let key = format!("{} as {version}", self.digest);
        let copy = async {
            let mut files = self.files()?;
            let mut metadata = metadata(&files, &Lines::File("Chart.yaml".into()))?.value;
            metadata["version"] = version.into();
            files.insert("Chart.yaml".into(), json::for_go(&metadata).into_bytes());
            Self::of_files(session, &files, self.originals.clone()).await
        };
        session.charts.once(key, Box::pin(copy)).await
    }

    /// The same chart with `defaults` in place of its `values.yaml`.
    pub async fn with_defaults(&self, session: &Session, defaults: &Value) -> Outcome<Arc<Self>> {
        let mut files = self.files()?;
        files.insert("values.yaml".into(), json::for_go(defaults).into_bytes());
        let mut originals = self.originals.clone();
        originals.remove(Path::new("values.yaml"));
        Self::of_files(session, &files, originals).await
    }

    /// Whether helm may be shown its schemas. If not, says so.
    pub fn may_follow_schema(&self, job: &mut Job, named_at: &Place) -> bool {
        let allowed = !self.schema_reaches_out || (job.session.options.trust && !job.session.programs.offline());
        if !allowed {
            let message = "the chart's values.schema.json refers to another document, which is read only with \
                           --trust and a network; the values are assumed to fit it";
            job.assume(message, named_at.here());
        }
        allowed
    }

    /// The same chart without the schemas of its values. The pinned Helm 3 has no flag to skip them.
    pub async fn without_schemas(&self, session: &Session) -> Outcome<Arc<Self>> {
        let copy = async {
            let mut files = self.files()?;
            files.retain(|file, _| !file.ends_with("values.schema.json"));
            Self::of_files(session, &files, self.originals.clone()).await
        };
        let key = format!("{} at {:?} without schemas", self.digest, self.originals.get(Path::new("Chart.yaml")));
        session.charts.once(key, Box::pin(copy)).await
    }

    /// One of its YAML files, if it is the user's own.
    pub fn own_document(&self, file: &str) -> Option<Written> {
        let lines = Lines::File(self.originals.get(Path::new(file))?.clone());
        manifests::mapping(&std::fs::read_to_string(self.folder.join(file)).ok()?, &lines).ok()
    }
}

/// `Chart.yaml`, with its scalars as they are written: version `1.10` is not 1.1.
fn metadata(files: &Files, lines: &Lines) -> Outcome<Written> {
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
fn gather<'a>(session: &'a Session, tree: &'a Tree, path: &'a Path, depth: usize) -> BoxFuture<'a, Outcome<Files>> {
    async move {
        let mut files = if path.is_dir() { tree.read_all(path)? } else { archive::chart_files(&tree.read(path)?)? };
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
        let locked = locked.and_then(|text| yaml::parse_one(&text).ok()).map(|node| node.to_json()).unwrap_or_default();
        let vendored = subchart_names(&files);
        for (index, dependency) in declaration.get("dependencies").items().into_iter().enumerate() {
            if vendored.contains(&dependency.value["name"]) {
                continue;
            }
            let pinned = Some(&locked["dependencies"][index]).filter(|pin| pin["name"] == dependency.value["name"]);
            let more = fetch_dependency(session, tree, path, &dependency.value, pinned, depth).await;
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
    session: &Session,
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
        return gather(session, tree, &tree.resolve(chart, folder)?, depth + 1).await;
    }
    let version = pinned.unwrap_or(dependency)["version"].scalar();
    let found = session.fetcher.chart(&ChartRequest::new(repository, name, version.as_deref())).await?;
    gather(session, &found.tree, &found.path, depth + 1).await
}

fn nested_too_deep() -> Failure {
    Failure::broken(rule::LIMIT, format!("charts are nested deeper than the limit of {MAX_NESTING} levels"))
}

fn require_size(files: &Files) -> Outcome<()> {
    if files.len() > MAX_FILES {
        return Err(too_many_files("the chart"));
    }
    let total: usize = files.values().map(Vec::len).sum();
    if total > MAX_TOTAL_BYTES { Err(too_large("the chart", MAX_TOTAL_BYTES)) } else { Ok(()) }
}

/// Unpacks archives below `charts` here, within our limits, so that helm never opens one.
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
