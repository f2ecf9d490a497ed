//! A chart with all its dependencies, copied to where helm may read it.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use engine::Location;
use model::json::Fields;
use programs::{Programs, Scratch};
use serde_json::Value;
use sources::{ChartRequest, Fetcher, Files, Memo, Outcome, Tree, cache, digest_files, write_files};

use super::capabilities::{api_groups, shapes_others};
use super::dependencies::{gather, metadata};
use super::narrow::LargeSchemas;
use super::schema::has_external_refs;
use crate::documents::{Document, Lines, json, manifests};

#[derive(Debug, Default)]
pub(crate) struct Chart {
    pub name: String,
    pub version: String,
    /// In the cache. It is called `chart`, and is alone in its parent.
    pub folder: PathBuf,
    pub digest: String,
    /// Whether a schema of its values refers to another document, which helm would fetch or read.
    pub has_external_schema: bool,
    /// Those that it may look for among the cluster's APIs.
    pub api_groups: BTreeSet<String>,
    /// Whether it looks for some, and seems to bring none.
    pub only_asks: bool,
    /// The user's names for those of its files that are the user's.
    pub originals: HashMap<PathBuf, PathBuf>,
    defaults: OnceLock<Option<Document>>,
    large_schemas: OnceLock<Option<LargeSchemas>>,
    /// For a template and a kind, the line where such an object begins. Thousands of objects may ask.
    pub beginnings: Mutex<HashMap<(PathBuf, String), Option<Location>>>,
}

impl Chart {
    /// A chart of our own making, which stays out of the cache and lasts as long as the folder.
    pub fn temporary(files: &Files) -> Outcome<(Arc<Self>, Scratch)> {
        let scratch = Scratch::new("chart")?;
        let folder = scratch.path().join("chart");
        write_files(files, &folder)?;
        let chart = Self { folder, digest: digest_files(files), ..Self::default() };
        Ok((Arc::new(chart), scratch))
    }

    pub fn files(&self) -> Outcome<Files> {
        Tree::foreign(&self.folder).and_then(|tree| tree.read_all(tree.root(), |_, _| true))
    }

    pub fn large_schemas(&self) -> Option<&LargeSchemas> {
        self.large_schemas.get_or_init(|| LargeSchemas::of(&self.files().ok()?)).as_ref()
    }

    /// Its `values.yaml`, if that is the user's own.
    pub fn own_defaults(&self) -> Option<&Document> {
        let read = || {
            let lines = Lines::File(self.originals.get(Path::new("values.yaml"))?.clone());
            manifests::mapping(&std::fs::read_to_string(self.folder.join("values.yaml")).ok()?, &lines).ok()
        };
        self.defaults.get_or_init(read).as_ref()
    }
}

/// Loads each chart once in a run.
pub(crate) struct ChartLoader {
    fetcher: Arc<Fetcher>,
    programs: Programs,
    loaded: Memo<Arc<Chart>>,
}

impl ChartLoader {
    pub fn new(fetcher: Arc<Fetcher>, programs: &Programs) -> Self {
        Self { fetcher, programs: programs.clone(), loaded: Memo::default() }
    }

    /// The chart in a folder or archive of `tree`, with its dependencies.
    pub async fn load(&self, tree: &Tree, path: &Path) -> Outcome<Arc<Chart>> {
        let load = async {
            let files = gather(&self.fetcher, tree, path, 0).await?;
            let own = files.keys().filter(|file| path.join(file).is_file());
            let originals = own.filter_map(|file| Some((file.clone(), tree.shown(&path.join(file))?))).collect();
            self.store(&files, originals).await
        };
        self.loaded.once(format!("{path:?} {:?} {}", tree.shown(path), tree.view()), Box::pin(load)).await
    }

    /// A chart of a repository or registry, or the same from `--charts`.
    pub async fn fetch(&self, request: &ChartRequest) -> Outcome<Arc<Chart>> {
        let found = self.fetcher.chart(request).await?;
        self.load(&found.tree, &found.path).await
    }

    /// `chart` under another version, as Flux makes it.
    pub async fn with_version(&self, chart: &Chart, version: String) -> Outcome<Arc<Chart>> {
        let key = format!("{} as {version}", chart.digest);
        let copy = async {
            let mut files = chart.files()?;
            let mut metadata = metadata(&files, &Lines::File("Chart.yaml".into()))?.value;
            metadata["version"] = version.into();
            files.insert("Chart.yaml".into(), json::for_go(&metadata).into_bytes());
            self.store(&files, chart.originals.clone()).await
        };
        self.loaded.once(key, Box::pin(copy)).await
    }

    /// `chart` with `defaults` in place of its `values.yaml`.
    pub async fn with_defaults(&self, chart: &Chart, defaults: &Value) -> Outcome<Arc<Chart>> {
        let (mut files, mut originals) = (chart.files()?, chart.originals.clone());
        files.insert("values.yaml".into(), json::for_go(defaults).into_bytes());
        originals.remove(Path::new("values.yaml"));
        self.store(&files, originals).await
    }

    /// `chart` without the schemas of its values. Kustomize cannot tell helm to skip them.
    pub async fn without_schemas(&self, chart: &Chart) -> Outcome<Arc<Chart>> {
        let copy = async {
            let mut files = chart.files()?;
            files.retain(|file, _| !file.ends_with("values.schema.json"));
            self.store(&files, chart.originals.clone()).await
        };
        let key = format!("{} at {:?} without schemas", chart.digest, chart.originals.get(Path::new("Chart.yaml")));
        self.loaded.once(key, Box::pin(copy)).await
    }

    async fn store(&self, files: &Files, originals: HashMap<PathBuf, PathBuf>) -> Outcome<Arc<Chart>> {
        let metadata = metadata(files, &Lines::File("Chart.yaml".into()))?.value;
        let [name, version] = ["name", "version"].map(|key| metadata[key].scalar().unwrap_or_default());
        let (folder, digest) = cache::store(&self.programs, files, "chart").await?;
        let mut schemas = files.iter().filter(|(path, _)| path.ends_with("values.schema.json"));
        let has_external_schema = schemas.any(|(_, schema)| has_external_refs(schema));
        let api_groups = api_groups(files);
        let only_asks =
            !api_groups.is_empty() && !files.values().filter_map(|bytes| str::from_utf8(bytes).ok()).any(shapes_others);
        let chart = Chart { name, version, folder, digest, originals, ..Chart::default() };
        Ok(Arc::new(Chart { has_external_schema, api_groups, only_asks, ..chart }))
    }
}
