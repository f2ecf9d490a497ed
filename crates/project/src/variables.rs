//! `${var.NAME}`, `${secret.NAME}`, `${environment}`, `${index}` and `${stacks.NAME.OUTPUT}`.

use indexmap::{IndexMap, IndexSet};
use yaml::{Kind, MAX_DEPTH, Node, Scalar, Segment, path};

use crate::limits::MOST_EXPANDED;
use crate::machines::INDEX;
use crate::places::{Place, in_hosts, is_key};
use crate::problem::Problems;
use crate::{Output, Outputs, PLACEHOLDER, Reference, SecretRef, Selection, environments, sums};

/// A piece of a string.
#[derive(Debug, Clone)]
pub(crate) enum Part {
    Text(String),
    Secret(Secret),
    /// A stack's sensitive output.
    Sensitive(Output),
}

/// How the file names a secret.
#[derive(Debug, Clone)]
pub(crate) enum Secret {
    /// By its key in `secrets`.
    Named(String),
    Inline(SecretRef),
}

/// A value in the file that is made, wholly or in part, from secrets.
#[derive(Debug, Clone)]
pub(crate) struct SecretUse {
    pub path: Vec<Segment>,
    pub parts: Vec<Part>,
}

/// What a file takes from outside of it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Uses {
    pub secrets: Vec<SecretUse>,
    pub outputs: Vec<Reference>,
}

/// Fills the variables and `outputs` into `tree`. Secrets and unknown outputs become placeholders.
pub(crate) fn interpolate(
    tree: &mut Node,
    environment: &str,
    selection: &Selection,
    outputs: &Outputs,
    problems: &mut Problems,
) -> Uses {
    let names = |section| tree.get(section).into_iter().flat_map(Node::keys).map(str::to_owned).collect();
    let mut filler = Filler {
        environment,
        is_version_1: tree.get("version").and_then(Node::text) == Some("1"),
        vars: IndexMap::new(),
        secrets: names("secrets"),
        stacks: names("stacks"),
        outputs,
        uses: Uses::default(),
        expanded: 0,
        problems,
    };
    filler.define(tree, selection);
    if let Kind::Mapping(sections) = &mut tree.kind {
        for section in
            sections.iter_mut().filter(|section| !matches!(section.key.text.as_str(), "vars" | "environments"))
        {
            filler.fill(&mut section.value, &mut path![&section.key.text].to_vec());
        }
    }
    filler.settle_secrets(tree);
    let kubeconfig = path!["kubernetes", "kubeconfig", "output"];
    if let Some(output) = tree.at(&kubeconfig).and_then(Node::text) {
        filler.refer(output, &kubeconfig);
    }
    // A list of which only a part is known would look as if the other hosts had left.
    for used in filler.uses.outputs.iter().filter(|used| in_hosts(&used.path) && used.output.value.is_none()) {
        tree.at_mut(&used.path[..3]).into_iter().for_each(|hosts| hosts.kind = Kind::Sequence(Vec::new()));
    }
    filler.uses
}

struct Filler<'a> {
    environment: &'a str,
    is_version_1: bool,
    vars: IndexMap<String, Variable>,
    secrets: IndexSet<String>,
    stacks: IndexSet<String>,
    outputs: &'a Outputs,
    uses: Uses,
    expanded: usize,
    problems: &'a mut Problems,
}

#[derive(Clone)]
struct Variable {
    value: Node,
    size: Size,
    /// The secrets in it, at paths from its top.
    secrets: Vec<SecretUse>,
}

/// `text` from `--var`, read as the kind of value it replaces: `tag=1.10` must not become 1.1.
fn like(replaced: &Node, text: &str, is_version_1: bool) -> Node {
    let is_text = replaced.to_json().is_string() || (is_version_1 && SecretRef::spelled_by(replaced).is_some());
    match yaml::parse_one(text) {
        Ok(structured) if !is_text && replaced.text().is_none() => structured,
        _ => Node { kind: Kind::Scalar(Scalar { text: text.to_owned(), plain: !is_text }), line: replaced.line },
    }
}

/// What a copy of a value costs.
#[derive(Clone, Copy)]
struct Size {
    /// Its texts, and a fixed amount for each value.
    bytes: usize,
    depth: usize,
}

impl Size {
    fn of(node: &Node) -> Self {
        let own = 64 + node.text().map_or(0, str::len) + node.keys().map(str::len).sum::<usize>();
        node.children().map(Self::of).fold(Self { bytes: own, depth: 0 }, |all, child| Self {
            bytes: all.bytes + child.bytes,
            depth: all.depth.max(child.depth + 1),
        })
    }
}

impl Filler<'_> {
    /// Each variable keeps its first place and takes its last value, so that it can use those above it.
    fn define(&mut self, tree: &Node, selection: &Selection) {
        let mut written = IndexMap::new();
        let entry = environments::entry_for(tree, self.environment).unwrap_or(self.environment);
        for place in [&path!["vars"][..], &path!["environments", entry, "vars"]] {
            for entry in tree.at(place).map_or(&[][..], Node::entries) {
                written.insert(entry.key.text.as_str(), ([place, &path![&entry.key.text]].concat(), &entry.value));
            }
        }
        for (name, _) in selection.vars.iter().filter(|(name, _)| !written.contains_key(name.as_str())) {
            let message = format!("--var sets `{name}`, which is not in `vars`");
            self.problems.add(&path!["vars"], message).suggest(name, written.keys().copied());
        }
        for (name, (mut path, value)) in written {
            let mut value = value.clone();
            match selection.vars.iter().rfind(|(given, _)| given == name) {
                Some((_, text)) => value = like(&value, text, self.is_version_1),
                None => self.fill(&mut value, &mut path),
            }
            let within = |used: SecretUse| SecretUse { path: used.path[path.len()..].to_vec(), ..used };
            let secrets = self.uses.secrets.drain(..).map(within).collect();
            self.vars.insert(name.to_owned(), Variable { size: Size::of(&value), value, secrets });
        }
    }

    fn fill(&mut self, node: &mut Node, path: &mut Vec<Segment>) {
        if self.problems.overflow() {
            return;
        }
        if node.text().is_some_and(|text| text.contains("${")) {
            self.fill_text(node, path);
        } else {
            self.each_child(node, path, Self::fill);
            self.take_reference(node, path);
        }
    }

    fn each_child(
        &mut self,
        node: &mut Node,
        path: &mut Vec<Segment>,
        visit: fn(&mut Self, &mut Node, &mut Vec<Segment>),
    ) {
        let children: Vec<(Segment, &mut Node)> = match &mut node.kind {
            Kind::Scalar(_) => return,
            Kind::Sequence(items) => items.iter_mut().enumerate().map(|(index, item)| (index.into(), item)).collect(),
            Kind::Mapping(entries) => {
                entries.iter_mut().map(|entry| ((&entry.key.text).into(), &mut entry.value)).collect()
            }
        };
        for (segment, child) in children {
            path.push(segment);
            visit(self, child, path);
            path.pop();
        }
    }

    fn take_references(&mut self, node: &mut Node, path: &mut Vec<Segment>) {
        self.each_child(node, path, Self::take_references);
        self.take_reference(node, path);
    }

    /// Takes a mapping that spells a reference for a secret, where it cannot be meant as data.
    fn take_reference(&mut self, node: &mut Node, path: &[Segment]) {
        // The children of `node` were filled last, so an output or secret that one of them uses is the latest.
        let is_composed = self.uses.outputs.last().is_some_and(|used| used.path.starts_with(path))
            || self.uses.secrets.last().is_some_and(|used| used.path.starts_with(path));
        let Some(secret) = SecretRef::spelled_by(node).filter(|_| !is_composed) else { return };
        match (Place::of(path), &secret) {
            (Place::Setting, _) => {}
            (Place::Data | Place::Variable, SecretRef::Sops { .. }) if self.is_version_1 => {}
            (Place::Data | Place::Variable, _) if self.is_version_1 => {
                let key = node.keys().next().unwrap_or_default();
                self.problems.add(path, format!("this `{{{key}: …}}` may be meant as a secret or as plain data")).hint(
                    "for a secret, move it to `secrets:` under a NAME and write ${secret.NAME} here; \
                     for plain data, leave it and set `version: 2`, in which a `{sops: …}` here is plain data too",
                );
                return *node = Node::string(PLACEHOLDER, node.line);
            }
            _ => return,
        }
        self.set(node, path, vec![Part::Secret(Secret::Inline(secret))]);
    }

    /// Refuses the secrets that would show, and writes out those that a setting reads by itself.
    fn settle_secrets(&mut self, tree: &mut Node) {
        for SecretUse { path, parts } in std::mem::take(&mut self.uses.secrets) {
            match (Place::of(&path), &parts[..]) {
                (Place::Data | Place::Setting, _) => self.uses.secrets.push(SecretUse { path, parts }),
                (Place::Reference, [Part::Secret(secret)]) => {
                    let reference = match secret {
                        Secret::Named(name) => tree.at(&path!["secrets", name]).map(Node::to_json),
                        Secret::Inline(reference) => serde_json::to_value(reference).ok(),
                    };
                    if let Some((node, reference)) = tree.at_mut(&path).zip(reference) {
                        *node = Node::from_json(&reference, node.line);
                    }
                }
                (Place::Reference, _) => {
                    self.problems
                        .add(&path, "a secret must stand alone here")
                        .hint("put all of the value in the secret");
                }
                _ => self
                    .problems
                    .add(&path, "this uses a secret, which would show here")
                    .hint("use secrets only in `values`, in credentials, and in the settings of stacks and playbooks"),
            }
        }
    }

    fn fill_text(&mut self, node: &mut Node, path: &mut Vec<Segment>) {
        let text = node.text().unwrap_or_default().to_owned();
        let whole = text.strip_prefix("${var.").and_then(|rest| rest.strip_suffix('}'));
        if let Some((name, &Variable { size, .. })) = whole.and_then(|name| Some((name, self.vars.get(name)?))) {
            if path.len() + size.depth > MAX_DEPTH {
                self.problems.add(path, format!("variables nest deeper than the limit of {MAX_DEPTH} levels"));
            } else if self.afford(size.bytes, path) {
                let Variable { value, secrets, .. } = self.vars[name].clone();
                *node = value;
                let here = |used: SecretUse| SecretUse { path: [&path[..], &used.path].concat(), ..used };
                self.uses.secrets.extend(secrets.into_iter().map(here));
                self.take_references(node, path);
            }
            return;
        }
        let whole =
            text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).filter(|inner| !inner.contains('}'));
        if let Some(sum) = whole.filter(|inner| self.is_sum(inner)) {
            return self.sum(sum, path).into_iter().for_each(|sum| *node = Node::from_json(&sum.into(), node.line));
        }
        let whole = text.strip_prefix("${stacks.").and_then(|rest| rest.strip_suffix('}'));
        if let Some(name) = whole.filter(|name| !name.contains('}')) {
            return match self.output(name, path) {
                Some(Output { value: Some(value), sensitive: false }) => *node = Node::from_json(&value, node.line),
                Some(output @ Output { value: Some(_), .. }) => self.set(node, path, vec![Part::Sensitive(output)]),
                _ => *node = Node::string(PLACEHOLDER, node.line),
            };
        }
        let mut parts = Vec::new();
        let mut rest = text.as_str();
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                parts.push(Part::Text(format!("{before}${{")));
                rest = after;
                continue;
            }
            let Some((name, after)) = after.split_once('}') else {
                return self.problems.add(path, "`${` is never closed").hint("write $${ for a literal ${");
            };
            let Some(found) = self.look_up(name, path) else { return };
            parts.extend([Part::Text(before.to_owned())].into_iter().chain(found));
            rest = after;
        }
        parts.push(Part::Text(rest.to_owned()));
        parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        self.set(node, path, parts);
    }

    fn refer(&mut self, name: &str, path: &[Segment]) -> Option<Output> {
        let reference = Reference::resolve(name, path, &self.stacks, self.outputs, self.problems)?;
        let size = reference.output.value.as_ref().map_or(0, |value| Size::of(&Node::from_json(value, 0)).bytes);
        self.afford(size, path).then_some(())?;
        Some(self.uses.outputs.push_mut(reference).output.clone())
    }

    fn output(&mut self, name: &str, path: &[Segment]) -> Option<Output> {
        if !matches!(Place::of(path), Place::Data | Place::Setting) && !in_hosts(path) {
            self.problems.add(path, "a stack's output cannot be used here").hint(
                "outputs go in `values`, a pool's `hosts`, a playbook's `vars`, and a stack's `vars`, `env` and `backendConfig`",
            );
            return None;
        }
        let output = self.refer(name, path)?;
        if output.sensitive && in_hosts(path) {
            self.problems
                .add(path, format!("`{name}` is sensitive, and would show here"))
                .hint("wrap the output's value in nonsensitive()");
            return None;
        }
        Some(output)
    }

    fn output_in_text(&mut self, name: &str, path: &[Segment]) -> Option<Part> {
        let output = self.output(name, path)?;
        match output.value.as_ref().map(|value| Node::from_json(value, 0)) {
            None => Some(Part::Text(PLACEHOLDER.to_owned())),
            Some(value) if value.text().is_none() || value.is_null() => {
                self.problems
                    .add(path, format!("`{name}` is a list, a mapping or null, so it cannot be part of a text"))
                    .hint(format!("let ${{stacks.{name}}} stand alone"));
                None
            }
            Some(_) if output.sensitive => Some(Part::Sensitive(output)),
            Some(value) => value.text().map(|text| Part::Text(text.to_owned())),
        }
    }

    fn is_sum(&self, text: &str) -> bool {
        let is_name = text.strip_prefix("var.").is_some_and(|name| self.vars.contains_key(name));
        !is_name && !text.starts_with("secret.") && !text.starts_with("stacks.") && sums::terms(text).len() > 1
    }

    fn sum(&mut self, text: &str, path: &[Segment]) -> Option<i64> {
        let variable = |name: &str| Some(self.vars.get(name)?.value.text().unwrap_or_default());
        let hint = "a sum has whole numbers and variables, as in ${var.first + 1}; `firstIndex` shifts ${index}";
        sums::add(&sums::terms(text), variable).map_err(|fault| self.problems.add(path, fault).hint(hint)).ok()
    }

    fn look_up(&mut self, name: &str, path: &[Segment]) -> Option<Vec<Part>> {
        let text = |text: &str| Some(vec![Part::Text(text.to_owned())]);
        if self.is_sum(name) {
            return text(&self.sum(name, path)?.to_string());
        }
        let in_hostname = is_key(path.first(), "machines") && is_key(path.get(2), "hostname");
        match name.split_once('.').map_or((name, None), |(kind, rest)| (kind, Some(rest))) {
            ("environment", None) => return text(self.environment),
            ("index", None) if in_hostname => return text(INDEX),
            ("index", None) => self
                .problems
                .add(path, "${index} has a value only in a pool's `hostname`")
                .hint("write $${index} for the literal text"),
            ("stacks", Some(output)) => return Some(vec![self.output_in_text(output, path)?]),
            ("secret", Some(secret)) if self.secrets.contains(secret) => {
                return Some(vec![Part::Secret(Secret::Named(secret.to_owned()))]);
            }
            ("secret", Some(secret)) => self
                .problems
                .add(path, format!("there is no secret `{secret}` in `secrets`"))
                .suggest(secret, self.secrets.iter().map(String::as_str)),
            ("var", Some(var)) => {
                self.afford(self.vars.get(var).map_or(0, |var| var.size.bytes), path).then_some(())?;
                match self.vars.get(var).map(|var| (var.value.text(), var.secrets.first())) {
                    Some((Some(_), Some(secret))) => return Some(secret.parts.clone()),
                    Some((Some(plain), None)) => return text(plain),
                    Some((None, _)) => self
                        .problems
                        .add(path, format!("`{var}` is a list or mapping, so it cannot be part of a text"))
                        .hint(format!("let ${{{name}}} stand alone")),
                    None => self
                        .problems
                        .add(path, format!("there is no variable `{var}`"))
                        .suggest(var, self.vars.keys().map(String::as_str)),
                }
            }
            _ => self.problems.add(path, format!("`${{{name}}}` means nothing here")).hint(
                "write ${var.NAME}, ${secret.NAME}, ${stacks.NAME.OUTPUT} or ${environment}; $${ gives a literal ${",
            ),
        }
        None
    }

    fn afford(&mut self, size: usize, path: &[Segment]) -> bool {
        let was_within = self.expanded <= MOST_EXPANDED;
        self.expanded = self.expanded.saturating_add(size);
        if was_within && self.expanded > MOST_EXPANDED {
            self.problems.add(path, format!("variables expand to more than the limit of {} MiB", MOST_EXPANDED >> 20));
        }
        self.expanded <= MOST_EXPANDED
    }

    fn set(&mut self, node: &mut Node, path: &[Segment], parts: Vec<Part>) {
        let text: String =
            parts.iter().map(|part| if let Part::Text(text) = part { text } else { PLACEHOLDER }).collect();
        *node = Node::string(text, node.line);
        if parts.iter().any(|part| !matches!(part, Part::Text(_))) {
            self.uses.secrets.push(SecretUse { path: path.to_vec(), parts });
        }
    }
}
