//! Finding entry points: the declarations that nothing else in the repository leads to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use engine::Refusal;
use model::EntryKind;
use model::json::Fields;
use project::Project;
use serde_json::Value;
use sources::paths::{has_extension, is_hidden, relative};
use sources::{Outcome, Tree, glob};

use crate::controllers::{Kind, flux};
use crate::documents::manifests;
use crate::tools::kustomize;

/// Where a controller starts to read a repository.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryPoint {
    /// The controller.
    pub kind: EntryKind,
    /// A folder or file, from the project's folder.
    pub path: PathBuf,
}

/// A file with declarations.
struct Candidate {
    file: PathBuf,
    kind: EntryKind,
    only_releases: bool,
    /// The folders that its declarations render.
    targets: Vec<PathBuf>,
}

#[derive(Default)]
struct Scan {
    candidates: Vec<Candidate>,
    /// For each file or folder, the Kustomize folders that list it.
    listed_by: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// The folders that bootstrapping or flux-operator syncs.
    synced: BTreeSet<PathBuf>,
    /// The `Chart.yaml` of each chart.
    charts: Vec<PathBuf>,
}

/// The Flux and Argo CD entry points in the project's folder, by path. No program is run, and nothing is fetched.
///
/// A folder that cannot be searched is refused, with the caller's `hint`.
pub fn entry_points(project: &Project, hint: &str) -> Result<Vec<EntryPoint>, Refusal> {
    search(project).map_err(|failure| Refusal::new("usage", format!("cannot search for entry points: {failure}"), hint))
}

fn search(project: &Project) -> Outcome<Vec<EntryPoint>> {
    let tree = Tree::checkout(project);
    let scan = Scan::of(&tree, &project.root)?;
    let holders: Vec<_> = scan.candidates.iter().map(|candidate| scan.holders(&candidate.file)).collect();
    let leading = |counts: &dyn Fn(usize, &Path) -> bool| -> Vec<BTreeSet<usize>> {
        let mut rendering = BTreeMap::<&Path, Vec<usize>>::new();
        for (position, candidate) in scan.candidates.iter().enumerate() {
            let targets = candidate.targets.iter().filter(|target| counts(position, target));
            targets.for_each(|target| rendering.entry(target).or_default().push(position));
        }
        let of = |holders: &BTreeSet<&Path>| {
            holders.iter().filter_map(|holder| rendering.get(holder)).flatten().copied().collect()
        };
        holders.iter().map(of).collect()
    };
    // Every source has a top folder. In a declaration that another leads to, `./` is that of some other source.
    let is_top = |target: &Path| project.root.starts_with(target);
    let surely = leading(&|_, target| !is_top(target));
    let led_to_by = leading(&|position, target| !is_top(target) || surely[position].iter().all(|&by| by == position));
    let renders = |outer: usize, inner: usize| {
        let takers =
            scan.leading_to(&scan.candidates[inner].file, |parent| kustomize::file_in(&tree, parent).is_none());
        scan.candidates[outer].targets.iter().any(|target| takers.contains(target.as_path()))
    };
    let has_flux_root = scan.candidates.iter().any(|one| one.kind == EntryKind::Flux && !one.only_releases);
    let mut found: BTreeSet<_> = scan.synced.iter().map(|folder| (EntryKind::Flux, folder.clone())).collect();
    let mut loose = BTreeMap::<_, Vec<&Path>>::new();
    for (position, candidate) in scan.candidates.iter().enumerate() {
        // Of two that lead to each other, one may only lie in a folder whose kustomization file leaves it out.
        let is_below = |other: usize| renders(other, position) && !renders(position, other);
        let is_led_to =
            led_to_by[position].iter().any(|&other| !led_to_by[other].contains(&position) || is_below(other));
        // Where Flux's own roots are known, whatever they do not reach is switched off.
        let is_unused = candidate.kind == EntryKind::Flux
            && (!scan.synced.is_empty() || (candidate.only_releases && has_flux_root));
        if is_led_to || is_unused {
            continue;
        }
        let tops = scan.tops(&candidate.file);
        if tops.is_empty() {
            let folder = candidate.file.parent().unwrap_or(&project.root);
            loose.entry((candidate.kind, folder)).or_default().push(&candidate.file);
        }
        found.extend(tops.into_iter().map(|top| (candidate.kind, top.to_owned())));
    }
    for ((kind, folder), files) in loose {
        match kind {
            EntryKind::Flux if kustomize::file_in(&tree, folder).is_none() => found.extend([(kind, folder.to_owned())]),
            EntryKind::Flux => {}
            EntryKind::ArgoCd => found.extend(files.into_iter().map(|file| (kind, file.to_owned()))),
        }
    }
    // What a chart leads to shows only once it is rendered, so it is a root only where there is no other.
    if found.is_empty() {
        let parents = scan.charts.iter().filter_map(|file| file.parent());
        let parents = parents.filter(|chart| declares_applications(&tree, chart));
        found.extend(parents.map(|chart| (EntryKind::ArgoCd, chart.to_owned())));
    }
    // Flux takes all that lies below a folder without a kustomization file.
    let takes_in = |outer: &Path| {
        found.contains(&(EntryKind::Flux, outer.to_owned())) && kustomize::file_in(&tree, outer).is_none()
    };
    let outermost =
        found.iter().filter(|(_, path)| scan.synced.contains(path) || !path.ancestors().skip(1).any(takes_in));
    let named =
        |path: &Path| Some(relative(&project.root, path)).filter(|path| path != Path::new("")).unwrap_or(".".into());
    Ok(outermost.map(|(kind, path)| EntryPoint { kind: *kind, path: named(path) }).collect())
}

/// The controller whose declarations lie at or below `path`, or are listed there.
pub(crate) fn kind_of(project: &Project, path: &Path) -> Option<EntryKind> {
    let tree = Tree::checkout(project);
    let real = tree.resolve(&project.root, path).ok()?;
    if real.join("Chart.yaml").is_file() {
        return Some(EntryKind::ArgoCd);
    }
    let kind_within = |start: &Path| {
        let scan = Scan::of(&tree, start).ok()?;
        let is_held = |one: &&Candidate| one.file == real || scan.holders(&one.file).contains(real.as_path());
        let held = scan.candidates.iter().filter(is_held);
        let nearest = held.min_by_key(|one| (one.file.iter().count(), one.kind)).map(|one| one.kind);
        nearest.or(scan.synced.contains(&real).then_some(EntryKind::Flux))
    };
    kind_within(&real).or_else(|| kind_within(tree.root()))
}

impl Scan {
    fn of(tree: &Tree, start: &Path) -> Outcome<Self> {
        let is_wanted = |name: &Path, is_folder: bool| {
            let path = start.join(name);
            let is_template = name.ends_with("templates") && path.with_file_name("Chart.yaml").is_file();
            !is_hidden(name)
                && !name.ends_with("node_modules")
                && !is_template
                && !path.is_symlink()
                && tree.require_checked_out(&path).is_ok()
                && (is_folder || has_extension(name, &["yaml", "yml"]) || name.ends_with("Kustomization"))
        };
        let files = match tree.files(start, is_wanted) {
            _ if start.is_file() => vec![start.to_owned()],
            found => found?.into_iter().map(|found| found.real).collect(),
        };
        let mut scan = Self::default();
        for file in files {
            let bytes = tree.read(&file).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            if kustomize::is_kustomization(&file) {
                scan.add_kustomization(tree, &file, &text);
            }
            scan.charts.extend(file.ends_with("Chart.yaml").then(|| file.clone()));
            let is_instance_values = text.contains("instance:") && text.contains("sync:");
            let marks = ["toolkit.fluxcd.io/", "argoproj.io/", "fluxcd.controlplane.io/"];
            if is_instance_values || marks.iter().any(|mark| text.contains(mark)) {
                scan.add_declarations(tree, file, &text);
            }
        }
        Ok(scan)
    }

    fn add_kustomization(&mut self, tree: &Tree, file: &Path, text: &str) {
        let (Some(folder), Ok(documents)) = (file.parent(), manifests::values(text)) else { return };
        let lists =
            documents.iter().flat_map(|document| ["resources", "bases", "components"].map(|key| &document[key]));
        for listed in lists.flat_map(Fields::items).filter_map(|item| tree.resolve(folder, item.text()?).ok()) {
            self.listed_by.entry(listed).or_default().push(folder.to_owned());
        }
    }

    fn add_declarations(&mut self, tree: &Tree, file: PathBuf, text: &str) {
        // A broken file still counts, so that its fault is reported.
        let documents = manifests::values(text).unwrap_or_else(|_| kinds_in_broken(text));
        let mut targets = Vec::new();
        for document in &documents {
            let spec = &document["spec"];
            let syncs = [&spec["sync"], &spec["values"]["instance"]["sync"], &document["instance"]["sync"]];
            let sync = syncs.into_iter().find(|sync| sync["url"].is_string());
            let is_artifact = sync.unwrap_or(&spec["sourceRef"])["kind"] == "OCIRepository";
            let tree = if is_artifact { &tree.as_artifact_with(&file) } else { tree };
            let is_bootstrap =
                document["metadata"]["name"] == flux::SYSTEM && Kind::of(document) == Some(Kind::Kustomization);
            let synced = sync
                .or(is_bootstrap.then_some(spec))
                .and_then(|spec| tree.locate(spec["path"].text().unwrap_or(".")).ok());
            self.synced.extend(synced.filter(|folder| folder.is_dir() && (!is_bootstrap || file.starts_with(folder))));
            if Kind::of(document).is_some() || document["kind"] == "ArtifactGenerator" {
                targets.extend(paths_in(document).iter().filter_map(|path| tree.locate(path).ok()));
            }
        }
        let kinds: Vec<_> = documents
            .iter()
            .filter(|document| is_whole(document) && !is_template(document))
            .filter_map(Kind::of)
            .collect();
        let is_generator = documents.iter().any(|document| document["kind"] == "ArtifactGenerator");
        if !kinds.is_empty() || is_generator {
            let kind = if kinds.iter().all(|kind| kind.is_flux()) { EntryKind::Flux } else { EntryKind::ArgoCd };
            let only_releases = kinds.iter().all(|kind| *kind == Kind::HelmRelease);
            self.candidates.push(Candidate { file, kind, only_releases, targets });
        }
    }

    /// The folders whose rendering may take in `file`: those that list it, however indirectly, and those above.
    fn holders<'a>(&'a self, file: &'a Path) -> BTreeSet<&'a Path> {
        self.leading_to(file, |_| true)
    }

    /// The Kustomize folders that lead to `file`, and that no other one lists.
    fn tops<'a>(&'a self, file: &'a Path) -> Vec<&'a Path> {
        self.leading_to(file, |_| false).into_iter().filter(|folder| !self.listed_by.contains_key(*folder)).collect()
    }

    fn leading_to<'a>(&'a self, file: &'a Path, takes_children: impl Fn(&Path) -> bool) -> BTreeSet<&'a Path> {
        let (mut found, mut pending) = (BTreeSet::new(), vec![file]);
        while let Some(next) = pending.pop() {
            let listing = self.listed_by.get(next).into_iter().flatten().map(PathBuf::as_path);
            pending.extend(
                listing.chain(next.parent().filter(|parent| takes_children(parent))).filter(|one| found.insert(*one)),
            );
        }
        found
    }
}

/// Whether the templates of `chart`, or Argo CD's chart for that purpose, make Applications.
fn declares_applications(tree: &Tree, chart: &Path) -> bool {
    let text = |file: &Path| String::from_utf8_lossy(&tree.read(file).unwrap_or_default()).into_owned();
    let declares = |text: String| {
        let is_kind = |line: &str| ["kind: Application", "kind: ApplicationSet"].contains(&line.trim_end());
        text.contains("argoproj.io/") && text.lines().any(is_kind)
    };
    let templates = tree.resolve(chart, "templates").and_then(|folder| tree.walk(&folder, |_, _| true));
    text(&chart.join("Chart.yaml")).contains("name: argocd-apps")
        || templates.into_iter().flatten().any(|found| declares(text(&found.real)))
}

/// Whether `document` is a declaration, and not a patch of one.
fn is_whole(document: &Value) -> bool {
    let keys =
        ["sourceRef", "chart", "chartRef", "destination", "generators", "resources", "resourcesTemplate", "steps"];
    document.get("spec").is_none() || keys.iter().any(|key| document["spec"].get(key).is_some())
}

/// Whether `document` is an Application that another tool, such as OpenTofu's `templatefile`, fills in first.
fn is_template(document: &Value) -> bool {
    let places = ["spec.source", "spec.sources[]"].into_iter().flat_map(|path| model::json::select(document, path));
    places
        .flat_map(|(_, source)| ["/repoURL", "/path"].map(|key| source.text_at(key)))
        .any(|text| text.contains("${") || text.contains("{{"))
}

fn kinds_in_broken(text: &str) -> Vec<Value> {
    let first = |key: &str| text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
    vec![serde_json::json!({"apiVersion": first("apiVersion:"), "kind": first("kind:")})]
}

/// The folders that a declaration names, each up to its first pattern or template.
fn paths_in(document: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    model::json::walk(&document["spec"], &mut |at, value| {
        let is_setting =
            ["values", "valuesObject", "patches", "elements"].iter().any(|key| at.contains(&(*key).into()));
        let copied = value["from"].text().and_then(|from| Some(from.split_once('/')?.1));
        for path in value["path"].text().into_iter().chain(copied).filter(|_| !is_setting) {
            let path = path.replace("<<", "*");
            let fixed = glob::fixed_part(&path);
            paths.extend((!fixed.is_empty()).then(|| fixed.to_owned()));
            let components = value["components"].items().iter().filter_map(Fields::text);
            paths.extend(components.map(|component| format!("{fixed}/{component}")));
        }
    });
    paths
}
