//! Noticing a stack that was applied by hand in a workspace that the project does not name.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use engine::Finding;
use project::Project;
use serde_json::Value;
use tofu::{Failure, Tofu};

use super::module::RULE;

/// The workspace that is selected in `folder`, and those that have resources in a state there.
fn used_in(folder: &Path) -> BTreeSet<String> {
    let has_resources = |workspace: &fs_err::DirEntry| {
        let state = fs_err::read(workspace.path().join("terraform.tfstate")).unwrap_or_default();
        // An encrypted state does not tell, so it counts.
        serde_json::from_slice::<Value>(&state)
            .is_ok_and(|state| state["resources"].as_array().is_none_or(|all| !all.is_empty()))
    };
    let stored = fs_err::read_dir(folder.join("terraform.tfstate.d")).into_iter().flatten().flatten();
    let stored = stored.filter(has_resources).map(|workspace| workspace.file_name().to_string_lossy().into_owned());
    let selected = fs_err::read_to_string(folder.join(".terraform/environment")).ok();
    let all = stored.chain(selected.map(|name| name.trim().to_owned()));
    all.filter(|name| !name.is_empty() && name != "default").collect()
}

/// Fails if the stack `name` would start afresh in `default`, while its resources seem to be in another workspace.
pub(super) async fn require_choice(project: &Project, name: &str, tofu: &Tofu) -> Result<()> {
    let stack = &project.spec.stacks[name];
    if stack.workspace.is_some() {
        return Ok(());
    }
    let mut others = used_in(&project.root.join(&stack.path));
    let siblings = project.spec.stacks.values().filter(|other| other.path == stack.path);
    for taken in siblings.filter_map(|other| other.workspace.as_ref()) {
        others.remove(taken);
    }
    if others.is_empty() || tofu.existing().await? > 0 {
        return Ok(());
    }
    let others = Vec::from_iter(others).join("`, `");
    let message =
        format!("its workspace `default` is empty, but {} has been used with `{others}`", stack.path.display());
    let hint = "set `workspace` to the one that holds its resources, or to `default` to start afresh";
    Err(Failure { findings: vec![Finding::error(RULE, message).hint(hint)] }.into())
}
