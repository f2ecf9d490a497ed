//! The generators of an ApplicationSet that need nothing but repositories.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use engine::Finding;
use futures::FutureExt;
use futures::future::BoxFuture;
use model::json::Fields;
use serde_json::{Value, json};
use sources::{Failure, Located, Outcome};
use yaml::path;

use super::clusters::Clusters;
use super::selection::matching;
use super::template::{Templates, flatten, normalize_name};
use crate::controllers::Context;
use crate::controllers::selector::selects;
use crate::documents::json::{self, weight};
use crate::documents::{Document, Lines, manifests};
use crate::rule;

const MAX_PARAMETER_SETS: usize = 10_000;

/// Refuses more Applications than one ApplicationSet may make.
pub(super) fn check_count(applications: usize) -> Outcome<()> {
    if applications <= MAX_PARAMETER_SETS {
        return Ok(());
    }
    Err(Failure::broken(rule::LIMIT, format!("this makes more than the limit of {MAX_PARAMETER_SETS} Applications")))
}

/// Whether an ApplicationSet with this `spec` reads cluster Secrets, which any unit may hold.
pub(crate) fn lists_clusters(spec: &Value) -> bool {
    let mut found = false;
    model::json::walk(&spec["generators"], &mut |_, value| found |= value["clusters"].is_object());
    found
}

pub(super) struct Generators<'a> {
    context: &'a Context,
    templates: &'a Templates<'a>,
    assumption: OnceLock<Finding>,
}

impl<'a> Generators<'a> {
    pub fn new(context: &'a Context, templates: &'a Templates<'a>) -> Self {
        Self { context, templates, assumption: OnceLock::new() }
    }

    /// The warning that the clusters are only assumed, if a generator has asked for them.
    pub fn assumption(&self) -> Option<&Finding> {
        self.assumption.get()
    }

    /// One set of parameters for each Application: nested for Go templates, else flat and all text.
    pub fn run<'b>(&'b self, generator: &'b Document, depth: usize) -> BoxFuture<'b, Outcome<Vec<Value>>> {
        async move {
            let mut keys = generator.value.entries().map(|(key, _)| key.as_str());
            let kind = keys.find(|key| *key != "selector").unwrap_or_default();
            let settings = generator.get(kind);
            let sets = match kind {
                "list" => self.list(&settings),
                "git" => self.git(&settings).await,
                "clusters" => self.clusters(&settings).await,
                "matrix" | "merge" if depth > 1 => Err(Failure::invalid("`matrix` and `merge` nest only once")),
                "matrix" => self.matrix(&settings, depth).await,
                "merge" => self.merge(&settings, depth).await,
                "scmProvider" | "pullRequest" | "clusterDecisionResource" | "plugin" => Err(Failure::unknown(format!(
                    "the `{kind}` generator asks a live service, so its Applications are not known"
                ))),
                _ => Err(Failure::invalid(format!("`{kind}` is no generator"))),
            };
            let mut sets = sets.at(|| settings.place.here())?;
            if let Some(selector) = generator.value.get("selector") {
                sets.retain(|set| selects(selector, &flatten(set)));
            }
            check_count(sets.len()).at(|| settings.place.here())?;
            Ok(sets)
        }
        .boxed()
    }

    fn shaped(&self, set: Value) -> Value {
        if self.templates.is_go { set } else { flatten(&set) }
    }

    fn list(&self, settings: &Document) -> Outcome<Vec<Value>> {
        let text = settings.get("elementsYaml");
        let more = manifests::documents(text.value.text().unwrap_or_default(), &text.inner_lines())?;
        let mut sets = Vec::new();
        for element in settings.get("elements").items() {
            require_mapping(&element)?;
            if !self.templates.is_go {
                require_texts(&element)?;
            }
            sets.push(self.shaped(element.value));
        }
        // These are taken as they are, so that the older style finds only what is text and not nested.
        if let Some(list) = more.first() {
            sets.extend(parameter_sets(list, false)?);
        }
        Ok(sets)
    }

    async fn git(&self, settings: &Document) -> Outcome<Vec<Value>> {
        let url = settings.value["repoURL"].text().unwrap_or_default();
        let tree = super::repository(self.context, url, &settings.value["revision"])
            .await
            .at(|| settings.place.of(&path!["repoURL"]))?;
        let wants_folders = !settings.value["directories"].items().is_empty();
        let mut sets = Vec::new();
        let entries = &settings.value[if wants_folders { "directories" } else { "files" }];
        if entries.items().is_empty() {
            return Err(Failure::invalid("a git generator needs `directories` or `files`"));
        }
        for (name, found) in matching(&tree, entries, wants_folders, &self.context.switches)? {
            let mut contents = vec![json!({})];
            if !wants_folders {
                let lines = Lines::of(&tree, &found.real, &settings.place);
                let documents = manifests::documents(manifests::as_text(&tree.read(&found.real)?, &lines)?, &lines)?;
                if let Some(first) = documents.first() {
                    contents = parameter_sets(first, true)?;
                }
            }
            let place = self.path_parameters(&name, !wants_folders, settings.value["pathParamPrefix"].text());
            for content in contents {
                let mut set = self.shaped(content);
                replace_keys(&mut set, &place);
                self.templates.budget.spend(weight(&set))?;
                sets.push(set);
            }
        }
        self.with_values(sets, &settings.get("values")).await
    }

    fn path_parameters(&self, name: &str, is_file: bool, prefix: Option<&str>) -> Value {
        let (folder, file) = if is_file { name.rsplit_once('/').unwrap_or((".", name)) } else { (name, "") };
        let base = folder.rsplit('/').next().unwrap_or_default();
        let mut path = json!({"basename": base, "basenameNormalized": normalize_name(base)});
        if is_file {
            json::merge(&mut path, &json!({"filename": file, "filenameNormalized": normalize_name(file)}));
        }
        let prefixed = |set: Value| prefix.map_or(set.clone(), |prefix| json!({prefix: set}));
        if self.templates.is_go {
            json::merge(&mut path, &json!({"path": folder, "segments": Vec::from_iter(folder.split('/'))}));
            return prefixed(json!({"path": path}));
        }
        let mut set: Value =
            folder.split('/').enumerate().map(|(index, segment)| (format!("path[{index}]"), segment)).collect();
        json::merge(&mut set, &flatten(&json!({"path": path})));
        set["path"] = folder.into();
        flatten(&prefixed(set))
    }

    async fn clusters(&self, settings: &Document) -> Outcome<Vec<Value>> {
        let (clusters, selector) = (Clusters::new(&self.context.index), &settings.value["selector"]);
        let has_selector = selector.entries().any(|(_, part)| part.entries().count() + part.items().len() > 0);
        let implied = clusters.implied().filter(|_| !has_selector);
        let chosen = implied
            .iter()
            .chain(clusters.with_secrets.iter().filter(|cluster| selects(selector, &cluster.metadata["labels"])));
        let sets = chosen.map(|cluster| {
            let mut set = json!({
                "name": cluster.name, "nameNormalized": normalize_name(&cluster.name),
                "server": cluster.server, "project": cluster.project,
            });
            if cluster.metadata.is_object() {
                set["metadata"] = cluster.metadata.clone();
            }
            self.shaped(set)
        });
        let sets = self.with_values(sets.collect(), &settings.get("values")).await?;
        if clusters.with_secrets.is_empty() {
            let message =
                "no cluster Secret is in the repository, so Argo CD's own cluster is assumed to be the only one";
            self.assumption.get_or_init(|| Finding::warning(rule::ASSUMED, message).at(settings.place.here()));
        }
        Ok(if settings.value["flatList"].is_true() { vec![json!({"clusters": sets})] } else { sets })
    }

    /// Adds the generator's `values`, which are templates themselves.
    async fn with_values(&self, mut sets: Vec<Value>, values: &Document) -> Outcome<Vec<Value>> {
        if values.value.is_object() {
            let filled = self.templates.fill(&values.value, &sets).await.at(|| values.place.here())?;
            for (set, values) in sets.iter_mut().zip(filled) {
                replace_keys(set, &self.shaped(json!({"values": values})));
            }
        }
        Ok(sets)
    }

    async fn matrix(&self, settings: &Document, depth: usize) -> Outcome<Vec<Value>> {
        let children = settings.get("generators").items();
        let [first, second] = &children[..] else {
            return Err(Failure::invalid("a matrix takes exactly two generators"));
        };
        let rows = self.run(first, depth + 1).await?;
        // The second may use the parameters of the first. Its `values` may also use its own, so they wait.
        let mut template = second.value.clone();
        let held = ["git", "clusters"]
            .map(|kind| (path![kind, "values"], json::remove(&mut template, &path![kind, "values"])));
        let filled = self.templates.fill(&template, &rows).await.at(|| second.place.here())?;
        let (mut sets, mut known) = (Vec::new(), HashMap::new());
        for (row, value) in rows.iter().zip(filled) {
            let key = value.to_string();
            if !known.contains_key(&key) {
                known.insert(key.clone(), self.run(&Document { value, place: second.place.clone() }, depth + 1).await?);
            }
            check_count(sets.len() + known[&key].len())?;
            for column in &known[&key] {
                self.templates.budget.spend(weight(row) + weight(column))?;
                let differs = |(key, value): &(&String, &Value)| row.get(key).is_some_and(|other| other != *value);
                if let Some((key, _)) = column.entries().find(differs).filter(|_| !self.templates.is_go) {
                    let failure = Failure::invalid(format!("both generators give `{key}`, with different values"));
                    return Err(failure.hint("rename one, or give a git generator a `pathParamPrefix`"));
                }
                json::merge(sets.push_mut(column.clone()), row);
            }
        }
        match held.into_iter().find_map(|(at, values)| Some((at, values?))) {
            Some((at, value)) => self.with_values(sets, &Document { value, place: second.place.below(&at) }).await,
            None => Ok(sets),
        }
    }

    async fn merge(&self, settings: &Document, depth: usize) -> Outcome<Vec<Value>> {
        let (children, keys) = (settings.get("generators").items(), settings.value["mergeKeys"].items());
        if children.len() < 2 || keys.is_empty() {
            return Err(Failure::invalid("a merge takes `mergeKeys` and at least two generators"));
        }
        let identity = |set: &Value| {
            // With Go templates, a dotted key reaches nothing that is nested.
            json!(keys.iter().map(|key| &set[key.text().unwrap_or_default()]).collect::<Vec<_>>()).to_string()
        };
        let (mut sets, mut positions) = (Vec::new(), HashMap::new());
        for (number, child) in children.iter().enumerate() {
            let mut seen = HashSet::new();
            for set in self.run(child, depth + 1).await? {
                let identity = identity(&set);
                if !seen.insert(identity.clone()) {
                    return Err(child.invalid(format!("two sets of parameters have the merge keys {identity}")));
                } else if number == 0 {
                    positions.insert(identity, sets.len());
                    sets.push(set);
                } else if let Some(&position) = positions.get(&identity) {
                    json::merge(&mut sets[position], &set);
                }
            }
        }
        Ok(sets)
    }
}

fn replace_keys(set: &mut Value, more: &Value) {
    more.entries().for_each(|(key, value)| *json::make(set, &path![key]) = value.clone());
}

/// The mappings in a list, or if it `may_be_one`, the mapping itself.
fn parameter_sets(document: &Document, may_be_one: bool) -> Outcome<Vec<Value>> {
    let all = if document.value.is_array() { document.items() } else { vec![document.clone()] };
    if !document.value.is_array() && !may_be_one {
        return Err(document.invalid("Argo CD wants a list here"));
    }
    all.into_iter()
        .map(|set| require_mapping(&set).map(|()| if set.value.is_null() { json!({}) } else { set.value }))
        .collect()
}

fn require_mapping(set: &Document) -> Outcome<()> {
    match set.value {
        Value::Object(_) | Value::Null => Ok(()),
        _ => Err(set.invalid("Argo CD wants keys and values here, as the parameters of an Application")),
    }
}

/// Without Go templates, an element of a list has only text, and may have more of it below `values`.
fn require_texts(element: &Document) -> Outcome<()> {
    let mut fault = None;
    model::json::walk(&element.value, &mut |path, value| {
        let fits = if path == path!["values"] { value.is_object() } else { path.is_empty() || value.is_string() };
        fault = fault.take().or_else(|| (!fits).then(|| path.to_vec()));
    });
    let Some(path) = fault else { return Ok(()) };
    let message = format!("without `goTemplate`, Argo CD wants `{}` to be text", yaml::display_path(&path));
    Err(element.part(&path).invalid(message).hint("quote it, or set `goTemplate: true`"))
}
