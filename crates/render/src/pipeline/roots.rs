//! Where rendering starts: add-ons, workloads and entry points.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use engine::Refusal;
use indexmap::IndexSet;
use sources::paths::{normalize, relative};
use system::log::in_step;

use crate::controllers::settings::generator;
use crate::documents::manifests;
use crate::entry_points::{self, Entry};
use crate::state::{Finished, InstalledApis, Renderer};
use crate::{addons, inputs, workload};

/// A unit that no other declares.
#[derive(Clone)]
pub(super) enum Root {
    Addon(&'static str),
    Workload(String),
    Entry(Arc<Entry>),
    /// An `--entry` with neither Flux nor Argo CD in it, and its name.
    Manifests(PathBuf, String),
}

impl Root {
    pub async fn render(
        self,
        renderer: Arc<Renderer>,
        repositories: Arc<Vec<String>>,
        apis: InstalledApis,
    ) -> Result<Vec<Finished>, Refusal> {
        let inputs = match &self {
            Self::Addon(name) => inputs::of_entry(&renderer.project, "addons", name),
            Self::Workload(name) => inputs::of_entry(&renderer.project, "workloads", name),
            Self::Manifests(path, _) => inputs::of_path(path),
            Self::Entry(entry) => inputs::of_path(&entry.path),
        };
        let mut tree = match self {
            Self::Addon(name) => in_step(&format!("addon/{name}"), addons::render(renderer, name)).await?,
            Self::Workload(name) => {
                vec![in_step(&format!("workload/{name}"), workload::render(renderer, name, apis)).await?]
            }
            Self::Manifests(path, name) => vec![workload::render_bare(renderer, path, name).await?],
            Self::Entry(entry) => entry_points::walk(renderer, entry, repositories, apis).await?,
        };
        for Finished { unit, .. } in &mut tree {
            let objects = unit.objects().iter().filter(|object| !object.hook);
            unit.pruning.generators = objects.filter_map(|object| generator(&object.value, &unit.namespace)).collect();
        }
        tree.iter_mut().filter(|one| one.unit.declaration.is_none()).for_each(|one| one.unit.inputs = inputs.clone());
        Ok(tree)
    }
}

pub(super) fn roots(renderer: &Renderer) -> Result<Vec<Root>, Refusal> {
    let project = &renderer.project;
    let of_workload = |name: &String| {
        Entry::of_workload(renderer, name, addons::flux_version(project, name))
            .map_or(Root::Workload(name.clone()), |entry| Root::Entry(entry.into()))
    };
    let bare = |kind, path: PathBuf| match kind {
        Some(kind) => Root::Entry(Entry::bare(renderer, kind, path.clone(), &name_of(&path)).into()),
        None => Root::Manifests(path.clone(), name_of(&path)),
    };
    if renderer.options.entries.is_empty() {
        let found = if project.root.join(project::FILE_NAME).exists() || !project.spec.workloads.is_empty() {
            Vec::new()
        } else {
            entry_points::entry_points(project, "name them with --entry")?
        };
        let addons = project.spec.addons.all().map(|addon| Root::Addon(addon.name));
        return Ok(addons
            .chain(project.spec.workloads.keys().map(of_workload))
            .chain(found.into_iter().map(|entry| bare(Some(entry.kind), entry.path)))
            .collect());
    }
    let from_project = |path| relative(&project.root, &normalize(&project.root.join(path)));
    let paths: IndexSet<_> = renderer.options.entries.iter().map(from_project).collect();
    let root = |path: PathBuf| {
        let names_it = |workload: &project::Workload| {
            workload.flux.iter().chain(&workload.argocd).any(|own| normalize(own) == path)
        };
        match project.spec.workloads.iter().find(|(_, workload)| names_it(workload)) {
            Some((name, _)) => of_workload(name),
            None => bare(entry_points::kind_of(project, &path), path),
        }
    };
    Ok(paths.into_iter().map(root).collect())
}

/// A workload's name for `clusters/home` or `argo/root.yaml`.
fn name_of(path: &Path) -> String {
    let stem = if manifests::is_manifest(path) { path.with_extension("") } else { path.to_owned() };
    let name = stem.to_string_lossy().to_lowercase().replace(|other: char| !other.is_alphanumeric(), "-");
    Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("root").to_owned()
}
