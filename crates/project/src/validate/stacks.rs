//! Checks stacks.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Component, Path};

use yaml::path;

use crate::problem::Problems;
use crate::{Spec, Stack};

impl Spec {
    pub(crate) fn validate_stacks(&self, problems: &mut Problems) {
        let mut owners = HashMap::new();
        for (name, stack) in &self.stacks {
            problems.require_label(&path!["stacks", name], name);
            let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
            if let Some(workspace) = &stack.workspace
                && !(workspace.chars().all(is_plain) && workspace.contains(char::is_alphanumeric))
            {
                problems
                    .add(&path!["stacks", name, "workspace"], format!("`{workspace}` is not a workspace's name"))
                    .hint("use letters, digits, hyphens, underscores and dots");
            }
            let other = *owners.entry(stack.home()).or_insert(name);
            if other != name {
                problems
                    .add(&path!["stacks", name, "path"], format!("this would share its state with the stack `{other}`"))
                    .hint("give it a `workspace` of its own");
            }
        }
    }
}

impl Stack {
    /// All that decides where its state is.
    fn home(&self) -> impl Eq + Hash {
        let folder: Vec<_> = Path::components(&self.path).filter(|part| *part != Component::CurDir).collect();
        (folder, self.workspace.as_deref().unwrap_or("default"), &self.backend_config, &self.env)
    }
}
