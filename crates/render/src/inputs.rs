//! What a unit is made from, told without rendering it: whether a change touches a unit that does not render.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use model::Inputs;
use model::json::Fields;
use project::Project;
use serde_json::Value;
use sources::paths::{has_extension, normalize};
use sources::{Outcome, Tree};
use yaml::path;

use crate::controllers::{Context, Kind, flux};
use crate::documents::json::keys;
use crate::documents::manifests;
use crate::rule;
use crate::tools::kustomize;

/// The keys by which workloads, Kustomizations, HelmReleases, Applications and their sets name files.
const PATH_KEYS: [&str; 8] = ["path", "chart", "flux", "argocd", "valuesFiles", "valueFiles", "components", "varFiles"];
const BESIDE_A_PLAYBOOK: [&str; 8] =
    ["roles", "tasks", "handlers", "vars", "group_vars", "host_vars", "templates", "files"];

/// The inputs of the entry `name` in a `section` of the project file.
pub fn of_entry(project: &Project, section: &str, name: &str) -> Inputs {
    let entry = project.node(&path![section, name]).map(yaml::Node::to_json).unwrap_or_default();
    let mut paths = named_paths(&entry, true);
    // The project's own folder has much else in it, so there only what such code usually reads counts.
    let path = normalize(Path::new(entry["path"].text().unwrap_or_default()));
    let mut extensions: &[&str] = &[];
    match (section, path.parent().and_then(Path::to_str)) {
        ("playbooks", Some("")) => paths.extend(BESIDE_A_PLAYBOOK.map(str::to_owned)),
        ("playbooks", Some(folder)) => paths.push(folder.to_owned()),
        ("stacks", None) => extensions = &["tf", "tofu", "tfvars", "tftpl", "hcl", "json"],
        _ => {}
    }
    Inputs { settings: engine::digest([entry.to_string()]), paths, extensions }
}

pub(crate) fn of_path(path: &Path) -> Inputs {
    Inputs { paths: vec![path.to_string_lossy().into_owned()], ..Inputs::default() }
}

pub(crate) fn of_declaration(context: &Context, declaration: &Value, namespace: &str) -> Inputs {
    let (mut texts, mut is_own, mut has_url) = (BTreeSet::new(), false, false);
    let mut pending = vec![(declaration, namespace)];
    while let Some((object, namespace)) = pending.pop().filter(|_| texts.len() < 64) {
        if texts.insert(format!("{} {} {}", object["spec"], object["data"], object["stringData"])) {
            model::json::walk(&object["spec"], &mut |_, part| {
                is_own |= part["repoURL"].text().is_some_and(|url| context.is_own(url))
                    || flux::is_checkout(context, part, namespace);
                has_url |= ["url", "repoURL"].iter().any(|key| part[key].text().is_some_and(|url| !url.contains("{{")));
                let named = context.index.referenced(part, namespace);
                pending.extend(named.map(|known| (&known.object.value, known.namespace.as_str())));
            });
        }
    }
    // While no URL is known to mean this checkout, any may.
    let is_foreign = has_url && !is_own && context.knows_own_url();
    let paths = if is_foreign { Vec::new() } else { named_paths(&declaration["spec"], is_own) };
    Inputs { settings: engine::digest(texts), paths, extensions: &[] }
}

/// A digest of `inputs`, with all the files in the checkout of `project` that they lead to.
pub fn digest(inputs: &Inputs, project: &Project) -> String {
    let mut search = Search {
        tree: Tree::checkout(project),
        extensions: inputs.extensions,
        seen: BTreeSet::new(),
        parts: BTreeSet::new(),
    };
    inputs.paths.iter().for_each(|path| search.start_at(path, &inputs.paths));
    engine::digest(search.parts.iter().chain([&inputs.settings]))
}

/// The top of a repository counts only if that `is_own`: every repository has one.
fn named_paths(settings: &Value, is_own: bool) -> Vec<String> {
    let mut paths = Vec::new();
    model::json::walk(settings, &mut |place, value| {
        let mut keys = keys(place);
        let is_data = keys.clone().any(|key| matches!(key, "values" | "valuesObject" | "vars" | "patches"));
        let beside = settings.at(&place[..place.len().saturating_sub(1)]).unwrap_or(settings);
        let is_listed = beside["sourceRef"]["kind"] == "HelmRepository"
            || beside["repoURL"].is_string()
            || beside["repo"].is_string();
        let is_data = is_data || (is_listed && place.last() == Some(&"chart".into()));
        if let Some(text) =
            value.as_str().filter(|_| !is_data && keys.next_back().is_some_and(|key| PATH_KEYS.contains(&key)))
        {
            // Argo CD's `$values/`, and what a pattern or template has in common for all that it stands for.
            let text = text.strip_prefix('$').and_then(|rest| rest.split_once('/')).map_or(text, |(_, rest)| rest);
            let fixed = text
                .find(['*', '?', '[', '{', '<'])
                .map_or(text, |end| text[..end].rsplit_once('/').unwrap_or_default().0);
            let is_top = normalize(Path::new(fixed.trim_start_matches('/'))).as_os_str().is_empty();
            paths.extend((!is_top || (is_own && fixed == text)).then(|| fixed.to_owned()));
        }
    });
    paths
}

struct Search {
    tree: Tree,
    extensions: &'static [&'static str],
    seen: BTreeSet<PathBuf>,
    parts: BTreeSet<String>,
}

impl Search {
    /// A path counts from the top of the repository, or from one of the `others`, as a values file does.
    fn start_at(&mut self, path: &str, others: &[String]) {
        self.take(self.tree.locate(path));
        for other in others.iter().filter(|_| path.starts_with("..")) {
            self.take(self.tree.locate(&format!("{other}/{path}")));
        }
    }

    fn take(&mut self, found: Outcome<PathBuf>) {
        // An ignored file is as absent as it is from the base; a submodule that is absent still has its commit.
        let failure = found.and_then(|real| self.read(&real)).err().filter(|failure| !failure.is(rule::MISSING_FILE));
        self.parts
            .extend(failure.map(|failure| failure.to_string()).filter(|words| !words.ends_with(checkout::IGNORED)));
    }

    fn read(&mut self, real: &Path) -> Outcome<()> {
        if !self.seen.insert(real.to_owned()) {
            return Ok(());
        }
        if real.is_dir() {
            let counts = |name: &Path| match self.extensions {
                [] => !has_extension(name, &["md"]),
                only => has_extension(name, only),
            };
            let wanted = |name: &Path, is_folder| if is_folder { !name.ends_with(".terraform") } else { counts(name) };
            self.tree.files(real, wanted)?.into_iter().for_each(|file| self.take(Ok(file.real)));
            return Ok(());
        }
        let bytes = self.tree.read(real)?;
        self.parts.insert(format!("{} {}", self.tree.describe(real), engine::sha256(&bytes)));
        let (text, folder) = (String::from_utf8_lossy(&bytes), real.parent().unwrap_or(real));
        let leads_on = kustomize::is_kustomization(real) || real.ends_with("Chart.yaml");
        let declares = text.contains("fluxcd.") || text.contains("argoproj.io/");
        let documents = if leads_on || declares { manifests::values(&text).unwrap_or_default() } else { Vec::new() };
        for declaration in documents.iter().filter(|document| Kind::of(document).is_some()) {
            let paths = named_paths(&declaration["spec"], false);
            paths.iter().for_each(|path| self.start_at(path, &paths));
        }
        // A kustomization's bases, a chart's dependencies, a module's modules and other playbooks may lie elsewhere.
        let imports = text.contains("import_playbook");
        if leads_on || imports || has_extension(real, &["tf", "tofu"]) {
            let words = text.split(|letter: char| letter.is_whitespace() || "\"'=,[]{}".contains(letter));
            for path in words
                .map(|word| word.trim_start_matches("file://"))
                .filter(|word| word.contains("../") || (imports && has_extension(Path::new(word), &["yml", "yaml"])))
            {
                self.take(self.tree.resolve(folder, path));
            }
        }
        Ok(())
    }
}
