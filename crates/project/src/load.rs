//! From the file's text to a project that is known to be valid.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use engine::{Finding, Location, Refusal};
use semver::Version;
use yaml::{Node, Segment, path};

use crate::decode::decode;
use crate::limits::LARGEST_FILE;
use crate::problem::{Problem, Problems, RULE};
use crate::variables::{Part, Secret, SecretUse, interpolate};
use crate::{DEFAULT_ENVIRONMENT, FILE_NAME, Gaps, Outputs, Project, SecretRef, Selection, Spec, environments, needs};

impl Project {
    /// The same project, in a checkout with these `gaps`.
    pub fn with_gaps(self, gaps: Gaps) -> Self {
        Self { gaps: Arc::new(gaps), ..self }
    }

    /// The same project, for a cluster that has or gets `version` if the file names none.
    pub fn with_cluster_version(mut self, version: Version) -> Self {
        self.spec.kubernetes.cluster_version = Some(version);
        self
    }

    /// The same project with its file read anew as `spec`.
    fn with_spec(&self, mut spec: Spec) -> Self {
        spec.kubernetes.cluster_version.clone_from(&self.spec.kubernetes.cluster_version);
        Self { spec, ..self.clone() }
    }

    /// The project that `text` describes, as if it were the project file in `root`.
    pub fn parse(root: PathBuf, text: &str, selection: &Selection) -> Result<Self, Refusal> {
        if text.len() > LARGEST_FILE {
            return Err(fault(1, &format!("it is larger than the limit of {} MiB", LARGEST_FILE >> 20)).into());
        }
        let written = yaml::parse_one(text).map_err(|error| fault(error.line, &error.describe()))?;
        Self::build(root, Arc::new((written, selection.clone())), &Outputs::new())
    }

    /// The same project with these `outputs` and no others, and with its secrets unread.
    pub fn with_outputs(&self, outputs: &Outputs) -> Result<Self, Refusal> {
        Ok(Self { gaps: self.gaps.clone(), ..Self::build(self.root.clone(), self.source.clone(), outputs)? })
    }

    /// The same project with placeholders for its secrets.
    pub fn without_secrets(&self) -> Result<Self, Refusal> {
        let mut problems = Problems::default();
        let spec = decode(&self.tree, &mut problems).ok_or_else(|| problems.refuse(&self.tree))?;
        Ok(Self { secrets_read: false, ..self.with_spec(spec) })
    }

    fn build(root: PathBuf, source: Arc<(Node, Selection)>, outputs: &Outputs) -> Result<Self, Refusal> {
        let (written, selection) = &*source;
        let environment = selection.environment.as_deref().unwrap_or(DEFAULT_ENVIRONMENT);
        let mut problems = Problems::default();
        find_repeated_keys(written, &mut Vec::new(), &mut problems);
        let entry = environments::entry_for(written, environment);
        // The name becomes that of a folder, and a part of machines'.
        if entry.is_some_and(|entry| entry != environment || entry.contains('*')) {
            problems.require_label(&path!["environments"], environment);
        }
        if environment != DEFAULT_ENVIRONMENT && entry.is_none() {
            let known = written.get("environments").into_iter().flat_map(Node::keys);
            problems
                .add(&path!["environments"], format!("there is no environment `{environment}`"))
                .suggest(environment, known);
        }
        let mut tree = written.clone();
        let uses = interpolate(&mut tree, environment, selection, outputs, &mut problems);
        let spec = decode::<Spec>(&tree, &mut problems);
        let project = spec.filter(|spec| spec.is_within_limits(&mut problems) && !problems.overflow()).map(|spec| {
            let machines = spec.count_out(environment);
            let mut of_meaning = Problems::default();
            spec.validate(&mut of_meaning);
            spec.validate_machines(&machines, &mut of_meaning);
            spec.validate_addons(machines.len(), &mut of_meaning);
            // A part that could not be read was left out, and what follows from its absence is no fault.
            of_meaning.0.retain(|later| !problems.0.iter().any(|earlier| follows_from(later, earlier)));
            if uses.outputs.iter().any(|used| used.shapes_cluster() && used.output.value.is_none()) {
                of_meaning.0.retain(|problem| !counts_machines(problem));
            }
            let needs = needs::resolve(&spec, &machines, &uses.outputs, written, &mut of_meaning);
            problems.0.append(&mut of_meaning.0);
            Self {
                root,
                environment: environment.to_owned(),
                spec,
                gaps: Arc::default(),
                machines,
                needs,
                tree,
                source: source.clone(),
                uses,
                secrets_read: false,
            }
        });
        match project {
            Some(project) if problems.0.is_empty() => Ok(project),
            _ => Err(problems.refuse(written)),
        }
    }

    /// The same project with the secrets at or below `place` as `read` gives them.
    pub async fn with_secrets(
        &self,
        place: &[Segment],
        read: impl AsyncFn(&SecretRef) -> Result<String>,
    ) -> Result<Self> {
        let read = async |secret, at: &[Segment], problems: &mut Problems| {
            read(secret).await.unwrap_or_else(|error| {
                problems.add(at, format!("cannot read this secret: {error:#}"));
                String::new()
            })
        };
        let mut problems = Problems::default();
        let (mut tree, mut named) = (self.tree.clone(), HashMap::new());
        for SecretUse { path, parts } in self.uses.secrets.iter().filter(|secret| secret.path.starts_with(place)) {
            let mut text = String::new();
            for part in parts {
                match part {
                    Part::Text(plain) => text.push_str(plain),
                    Part::Sensitive(output) => {
                        text.extend(
                            output.value.iter().filter_map(|value| Node::from_json(value, 0).text().map(str::to_owned)),
                        );
                    }
                    Part::Secret(Secret::Inline(secret)) => text += &read(secret, path, &mut problems).await,
                    Part::Secret(Secret::Named(name)) => {
                        if !named.contains_key(name) {
                            let (secret, place) = (&self.spec.secrets[name], path!["secrets", name]);
                            named.insert(name, read(secret, &place, &mut problems).await);
                        }
                        text += &named[name];
                    }
                }
            }
            if let Some(node) = tree.at_mut(path) {
                *node = match &parts[..] {
                    [Part::Sensitive(whole)] => Node::from_json(whole.value.as_ref().unwrap_or_default(), node.line),
                    _ => Node::string(text, node.line),
                };
            }
        }
        match decode(&tree, &mut problems) {
            Some(spec) if problems.0.is_empty() => {
                Ok(Self { secrets_read: self.secrets_read || place.is_empty(), ..self.with_spec(spec) })
            }
            _ => Err(problems.refuse(&self.tree).into()),
        }
    }
}

fn fault(line: usize, message: &str) -> Finding {
    Finding::error(RULE, message).at(Location::new(FILE_NAME, line))
}

/// Whether it may be no fault once all hosts are known.
fn counts_machines(problem: &Problem) -> bool {
    ["machines", "hosts", "count", "endpoint"].iter().any(|key| problem.path.last() == Some(&(*key).into()))
}

fn follows_from(later: &Problem, earlier: &Problem) -> bool {
    let same_entry = later.path.len() >= 2 && earlier.path.len() >= 2 && later.path[..2] == earlier.path[..2];
    let about_providers =
        earlier.path.first() == Some(&"providers".into()) && later.path.last() == Some(&"provider".into());
    about_providers
        || (!earlier.path.is_empty() && earlier.path.starts_with(&later.path))
        || (same_entry && later.path.starts_with(&earlier.path))
}

fn find_repeated_keys(node: &Node, path: &mut Vec<Segment>, problems: &mut Problems) {
    let mut seen = HashSet::new();
    for entry in node.entries().iter().filter(|entry| !entry.merged) {
        path.push((&entry.key.text).into());
        if !seen.insert(&entry.key.text) {
            problems.add(path, format!("`{}` is set twice", entry.key.text)).hint("the first would be lost; keep one");
        }
        find_repeated_keys(&entry.value, path, problems);
        path.pop();
    }
    for (index, item) in node.items().iter().enumerate() {
        path.push(index.into());
        find_repeated_keys(item, path, problems);
        path.pop();
    }
}
