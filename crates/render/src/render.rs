//! From a project to all of its units.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::slice;
use std::sync::{Arc, PoisonError};

use anyhow::Result;
use engine::{Finding, Refusal};
use model::{DEFAULT_CLUSTER, EntryKind, Unit, UnitId};
use programs::Programs;
use project::{Network, Project};
use system::log::in_step;

use crate::gitops::settings::generator;
use crate::gitops::{self, Entry};
use crate::paths::{has_extension, normalize, relative};
use crate::session::{Finished, Session, in_parallel};
use crate::{addons, cache, footprint, manifests, mask, workload};

/// All units of a project.
#[derive(Debug, Clone, Default)]
pub struct Rendered {
    /// In a stable order, parents before their children.
    pub units: Vec<Unit>,
    /// What is wrong with them.
    pub findings: Vec<Finding>,
}

/// How to render. SOPS files are decrypted only for a project whose secrets are read: see [`Project::with_secrets`].
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Flux or Argo CD entry points, from the project's folder, to render in place of its workloads.
    pub entries: Vec<PathBuf>,
    /// More URLs that mean this checkout.
    pub repositories: Vec<String>,
    /// A folder of charts, packed or not, that are matched by name and version before any download.
    pub charts: Option<PathBuf>,
    /// Whether the repository may name git repositories on this host, and its charts' schemas other documents.
    pub trust: bool,
    /// Whether the user has asked to see secrets, so that nothing is done to find what is made from them.
    pub show_secrets: bool,
    /// The server's version. By default, the project's.
    pub kubernetes_version: Option<semver::Version>,
    /// What the server serves, as `group/version` and `group/version/Kind`. By default, the built-in APIs.
    pub api_versions: Vec<String>,
    /// ConfigMaps and Secrets of a live cluster, for those that the repository lacks. With this, nothing is cached.
    pub live_objects: Option<Vec<serde_json::Value>>,
    /// What happens to `hullwright.lock`.
    pub lock: LockMode,
}

/// What a run does with `hullwright.lock`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LockMode {
    /// Follows it, and never writes it.
    #[default]
    Read,
    /// Follows it, and adds what it lacks.
    Extend,
    /// Asks every source anew, and writes the answers.
    Update,
}

/// Renders every unit of `project`, in parallel. A broken unit is a finding, and the rest still render.
///
/// # Errors
/// Only for what stops the whole run, such as a program that cannot be had.
pub async fn render(project: &Project, programs: &Programs, options: &Options) -> Result<Rendered> {
    let (mut rendered, with_secrets) = render_once(project, programs, options).await?;
    if !with_secrets.is_empty() && !options.show_secrets {
        let mut options = Options { lock: LockMode::Read, ..options.clone() };
        options.live_objects.iter_mut().for_each(|objects| objects.retain(|object| object["kind"] != "Secret"));
        let (public, _) = render_once(&project.without_secrets()?, programs, &options).await?;
        mask::trace_secrets(&mut rendered, &with_secrets, &public);
    }
    Ok(rendered)
}

/// Also gives the ids of the units that secrets have gone into, whether or not they rendered.
async fn render_once(project: &Project, programs: &Programs, options: &Options) -> Result<(Rendered, HashSet<UnitId>)> {
    let session = Arc::new(Session::new(project, programs, options)?);
    let roots = roots(&session)?;
    let mut repositories = [project.spec.repository.urls(), &options.repositories].concat();
    if roots.iter().any(|root| matches!(root, Root::Entry(_))) {
        repositories.extend(crate::remotes(project).await);
    }
    let (homes, repositories) = (homes(&session, &roots), Arc::new(repositories));
    let trees = in_parallel(roots.into_iter().map(|root| root.render(session.clone(), repositories.clone()))).await?;
    let rendered = assemble(trees, homes, &project.spec.network());
    session.fetcher.save_lock(options.entries.is_empty() && rendered.units.iter().all(|unit| unit.content.is_ok()))?;
    cache::expire(programs);
    Ok((rendered, std::mem::take(&mut session.with_secrets.lock().unwrap_or_else(PoisonError::into_inner))))
}

/// A unit that no other declares.
enum Root {
    Addon(&'static str),
    Workload(String),
    Entry(Box<Entry>),
    /// An `--entry` with neither Flux nor Argo CD in it, and its name.
    Manifests(PathBuf, String),
}

impl Root {
    async fn render(self, session: Arc<Session>, repositories: Arc<Vec<String>>) -> Result<Vec<Finished>, Refusal> {
        let inputs = match &self {
            Self::Addon(name) => footprint::of_entry(&session.project, "addons", name),
            Self::Workload(name) => footprint::of_entry(&session.project, "workloads", name),
            Self::Manifests(path, _) => footprint::of_path(path),
            Self::Entry(entry) => footprint::of_path(&entry.path),
        };
        let mut tree = match self {
            Self::Addon(name) => in_step(&format!("addon/{name}"), addons::render(session, name)).await?,
            Self::Workload(name) => vec![in_step(&format!("workload/{name}"), workload::render(session, name)).await?],
            Self::Manifests(path, name) => vec![workload::render_bare(session, path, name).await?],
            Self::Entry(entry) => gitops::walk(session, *entry, repositories).await?,
        };
        for Finished { unit, .. } in &mut tree {
            let objects = unit.objects().iter().filter(|object| !object.hook);
            unit.pruning.generators = objects.filter_map(|object| generator(&object.value, &unit.namespace)).collect();
        }
        tree.iter_mut().filter(|one| one.unit.declaration.is_none()).for_each(|one| one.unit.inputs = inputs.clone());
        Ok(tree)
    }
}

fn roots(session: &Session) -> Result<Vec<Root>, Refusal> {
    let project = &session.project;
    let of_workload = |name: &String| {
        Entry::of_workload(session, name).map_or(Root::Workload(name.clone()), |entry| Root::Entry(entry.into()))
    };
    let bare = |kind, path: PathBuf| match kind {
        Some(kind) => Root::Entry(Entry::bare(session, kind, path.clone(), &name_of(&path)).into()),
        None => Root::Manifests(path.clone(), name_of(&path)),
    };
    if session.options.entries.is_empty() {
        let found = if project.root.join(project::FILE_NAME).exists() || !project.spec.workloads.is_empty() {
            Vec::new()
        } else {
            gitops::entry_points(project, "name them with --entry")?
        };
        let addons = project.spec.addons.all().map(|addon| Root::Addon(addon.name));
        return Ok(addons
            .chain(project.spec.workloads.keys().map(of_workload))
            .chain(found.into_iter().map(|entry| bare(Some(entry.kind), entry.path)))
            .collect());
    }
    let mut paths: Vec<_> = session
        .options
        .entries
        .iter()
        .map(|path| relative(&project.root, &normalize(&project.root.join(path))))
        .collect();
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(path.clone()));
    let root = |path: PathBuf| {
        let names_it = |workload: &project::Workload| {
            workload.flux.iter().chain(&workload.argocd).any(|own| normalize(own) == path)
        };
        match project.spec.workloads.iter().find(|(_, workload)| names_it(workload)) {
            Some((name, _)) => of_workload(name),
            None => bare(gitops::kind_of(project, &path), path),
        }
    };
    Ok(paths.into_iter().map(root).collect())
}

/// A workload's name for `clusters/home` or `argo/root.yaml`.
fn name_of(path: &Path) -> String {
    let stem = if has_extension(path, &manifests::EXTENSIONS) { path.with_extension("") } else { path.to_owned() };
    let name = stem.to_string_lossy().to_lowercase().replace(|other: char| !other.is_alphanumeric(), "-");
    Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("root").to_owned()
}

/// The cluster that a root goes to, and the name to use instead if its units are there already.
struct Home {
    name: String,
    otherwise: String,
}

/// Each Flux entry point is a cluster, named after its path; but a project's only one shares that of its workloads.
fn homes(session: &Session, roots: &[Root]) -> Vec<Home> {
    let mut in_project = session.project.spec.workloads.values().filter_map(|workload| workload.flux.as_deref());
    let only = in_project.next().filter(|_| in_project.next().is_none());
    let home = |root: &Root| {
        let Root::Entry(entry) = root else {
            return Home { name: DEFAULT_CLUSTER.to_owned(), otherwise: DEFAULT_CLUSTER.to_owned() };
        };
        let path = Some(normalize(&entry.path).display().to_string()).filter(|path| !path.is_empty());
        let path = path.unwrap_or_else(|| DEFAULT_CLUSTER.to_owned());
        let is_apart = entry.kind == EntryKind::Flux && only != Some(&entry.path);
        Home { name: if is_apart { path.clone() } else { DEFAULT_CLUSTER.to_owned() }, otherwise: path }
    };
    roots.iter().map(home).collect()
}

fn assemble(trees: Vec<Vec<Finished>>, homes: Vec<Home>, network: &Network) -> Rendered {
    let (mut rendered, mut taken) = (Rendered::default(), HashSet::new());
    let mut below = HashMap::<_, Vec<UnitId>>::new();
    for (tree, home) in trees.into_iter().zip(homes) {
        let top = tree.first().map(|top| top.unit.id.clone());
        let cluster_of =
            |unit: &Unit, home: &str| if unit.cluster.is_empty() { home.to_owned() } else { unit.cluster.clone() };
        let collides = tree.iter().any(|one| taken.contains(&(cluster_of(&one.unit, &home.name), one.unit.id.clone())));
        let gitops = tree.first().and_then(|top| top.unit.gitops);
        for Finished { mut unit, findings } in tree {
            (unit.gitops, unit.brings_network) = (gitops, matches!(network, Network::Unit(id) if **id == *unit.id));
            unit.cluster = match collides {
                true if !unit.cluster.is_empty() => format!("{}/{}", home.otherwise, unit.cluster),
                true => home.otherwise.clone(),
                false => cluster_of(&unit, &home.name),
            };
            taken.insert((unit.cluster.clone(), unit.id.clone()));
            below.entry(top.clone()).or_default().push(unit.id.clone());
            let own =
                |finding| Finding { cluster: Some(unit.cluster.clone()), unit: Some(unit.id.to_string()), ..finding };
            rendered.findings.extend(findings.into_iter().map(own));
            rendered.units.push(unit);
        }
    }
    for unit in &mut rendered.units {
        // A workload that needs an entry point or an add-on needs all that it leads to.
        if unit.parent.is_none() {
            unit.needs = unit
                .needs
                .iter()
                .flat_map(|need| below.get(&Some(need.clone())).map_or(slice::from_ref(need), Vec::as_slice))
                .cloned()
                .collect();
        }
        unit.needs.retain(|need| taken.contains(&(unit.cluster.clone(), need.clone())));
    }
    rendered
}
