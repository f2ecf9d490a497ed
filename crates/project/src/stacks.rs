//! The `stacks` section, and the outputs that the rest of the file uses.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use yaml::{Segment, path};

use crate::problem::Problems;

/// An OpenTofu root module, with the backend and state that it has.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Stack {
    /// Its folder.
    pub path: PathBuf,
    /// Its workspace. By default, `default` in every environment.
    pub workspace: Option<String>,
    /// Its variables. They win over `varFiles`, and may use `${secret.NAME}` and other stacks' outputs.
    #[serde(default)]
    pub vars: Map<String, Value>,
    /// Files of variables; later ones win.
    #[serde(default)]
    pub var_files: Vec<PathBuf>,
    /// Settings for its `backend` block.
    #[serde(default)]
    pub backend_config: Map<String, Value>,
    /// Environment variables for tofu and its providers.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// A program of your own in place of the pinned tofu: a name in `PATH`, or a path.
    pub program: Option<PathBuf>,
    /// Refuses to delete or replace any of its resources, even on `destroy`.
    #[serde(default)]
    pub protect: bool,
    /// What must be done first: step ids, or names of other stacks.
    #[serde(default)]
    pub needs: Vec<String>,
}

/// One output of a stack.
#[derive(Clone, Default, PartialEq)]
pub struct Output {
    /// None while it is not known.
    pub value: Option<Value>,
    /// Whether it is a secret.
    pub sensitive: bool,
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.sensitive { f.write_str(engine::secrets::MASK) } else { self.value.fmt(f) }
    }
}

/// By stack and name. Of a stack that is here, all outputs are; of any other, nothing is known.
pub type Outputs = BTreeMap<String, BTreeMap<String, Output>>;

/// A place in the project file that takes an output.
#[derive(Debug, Clone)]
pub struct Reference {
    /// Where it stands.
    pub path: Vec<Segment>,
    /// The stack's name.
    pub stack: String,
    /// The output's name.
    pub name: String,
    /// What it stands for: the output, or the part of it that further keys name.
    pub output: Output,
}

impl Reference {
    /// Resolves `STACK.NAME`, which keys and indexes may follow, among the stacks called `stacks`.
    pub(crate) fn resolve(
        text: &str,
        path: &[Segment],
        stacks: &IndexSet<String>,
        outputs: &Outputs,
        problems: &mut Problems,
    ) -> Option<Self> {
        let mut words = text.split('.');
        let (Some(stack), Some(name)) = (words.next(), words.next().filter(|name| !name.is_empty())) else {
            problems
                .add(path, format!("`{text}` names no output"))
                .hint("write the stack's name, a dot and the output's");
            return None;
        };
        if !stacks.contains(stack) {
            problems
                .add(path, format!("there is no stack `{stack}`"))
                .suggest(stack, stacks.iter().map(String::as_str));
            return None;
        }
        let mut output = match outputs.get(stack).map(|all| (all, all.get(name))) {
            None => Output::default(),
            Some((_, Some(output))) => output.clone(),
            Some((all, None)) => {
                let problem = problems.add(path, format!("the stack `{stack}` has no output `{name}`"));
                problem.suggest(name, all.keys().map(String::as_str));
                return None;
            }
        };
        for key in words {
            let Some(value) = &output.value else { break };
            output.value = value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?)).cloned();
            if output.value.is_none() {
                problems.add(path, format!("the output `{stack}.{name}` has nothing at `{key}`"));
                return None;
            }
        }
        Some(Self { path: path.to_vec(), stack: stack.to_owned(), name: name.to_owned(), output })
    }

    /// Whether it decides which machines there are, or which cluster.
    pub fn shapes_cluster(&self) -> bool {
        self.path.starts_with(&path!["machines"]) || self.path.starts_with(&path!["kubernetes"])
    }
}
