//! The folder of `--charts`.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use engine::Refusal;

use crate::paths::has_extension;
use crate::{archive, versions};

/// Charts may lie in folders of their own, such as one for each repository.
const MAX_DEPTH: usize = 4;

struct Local {
    name: String,
    version: String,
    path: PathBuf,
}

pub(crate) struct LocalCharts {
    folder: Option<PathBuf>,
    charts: OnceLock<Vec<Local>>,
}

impl LocalCharts {
    pub fn new(folder: Option<&Path>) -> Result<Self, Refusal> {
        let real = |folder: &Path| {
            let message = format!("{} is not a folder", folder.display());
            let real = folder.canonicalize().ok().filter(|real| real.is_dir());
            real.ok_or_else(|| Refusal::new("usage", message, "give --charts a folder of charts"))
        };
        Ok(Self { folder: folder.map(real).transpose()?, charts: OnceLock::new() })
    }

    /// The real path of the newest chart called `name` in `range`.
    pub fn find(&self, name: &str, range: &str) -> Option<PathBuf> {
        let version = versions::choose(&range.replace('_', "+"), self.versions(name), name).ok()?;
        self.named(name).find(|chart| chart.version == version)?.path.canonicalize().ok()
    }

    pub fn versions(&self, name: &str) -> Vec<&str> {
        self.named(name).map(|chart| chart.version.as_str()).collect()
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Local> {
        let all = self.charts.get_or_init(|| self.folder.as_deref().map(scan).unwrap_or_default());
        all.iter().filter(move |chart| chart.name == name)
    }
}

fn scan(folder: &Path) -> Vec<Local> {
    let mut charts = Vec::new();
    let mut entries =
        walkdir::WalkDir::new(folder).follow_links(true).max_depth(MAX_DEPTH).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        let Ok(path) = entry.map(walkdir::DirEntry::into_path) else { continue };
        let metadata = if has_extension(&path, &["tgz"]) {
            std::fs::read(&path).ok().and_then(|packed| archive::chart_metadata(&packed))
        } else {
            std::fs::read(path.join("Chart.yaml")).ok().inspect(|_| entries.skip_current_dir())
        };
        let Some(node) = metadata.and_then(|bytes| yaml::parse_one(&String::from_utf8_lossy(&bytes)).ok()) else {
            continue;
        };
        let text = |key| node.get(key).and_then(yaml::Node::text).map(str::to_owned);
        charts.extend(text("name").zip(text("version")).map(|(name, version)| Local { name, version, path }));
    }
    charts
}
