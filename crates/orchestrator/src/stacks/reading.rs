//! What can be learnt of a stack without a plan.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use engine::Finding;
use programs::Programs;
use project::{Output, Outputs, PLACEHOLDER, Project, Reference};
use system::StateDir;
use tofu::Tofu;
use yaml::path;

use super::module::{blame, missing_module, module, open};

/// What tofu finds wrong with the files of the stack `name`. No secret is read, and no backend is opened.
pub(crate) async fn validate(
    project: &Project,
    name: &str,
    state: &StateDir,
    programs: &Programs,
) -> Result<Vec<Finding>> {
    if let Some(missing) = missing_module(project, name) {
        return Ok(vec![missing]);
    }
    let mut module = module(project, name);
    module.vars.retain(|_, value| !value.to_string().contains(PLACEHOLDER));
    module.env.retain(|_, value| !value.contains(PLACEHOLDER));
    let findings = Tofu::new(module, state, &format!("stack-{name}"), programs).await?.validate().await?;
    Ok(findings.into_iter().map(|finding| blame(project, name, finding)).collect())
}

/// A state lacks the outputs that were never applied, which is no fault of the project file.
pub(super) fn or_unknown(
    project: &Project,
    stack: &str,
    mut outputs: BTreeMap<String, Output>,
) -> BTreeMap<String, Output> {
    for used in project.references().iter().filter(|used| used.stack == stack) {
        outputs.entry(used.name.clone()).or_default();
    }
    outputs
}

/// `project` with the outputs that its stacks have now. Only for a project that the user trusts.
///
/// A stack that cannot be read is an error only where the way to the cluster rests on it.
pub async fn with_current_outputs(project: &Project, programs: &Programs) -> Result<Project> {
    let (mut filled, mut outputs, mut asked) = (project.clone(), Outputs::new(), BTreeSet::new());
    loop {
        let can_be_read =
            |used: &&Reference| !asked.contains(&used.stack) && filled.awaited(&path!["stacks", &used.stack]).is_none();
        let Some(Reference { stack, .. }) = project.references().iter().find(can_be_read) else { return Ok(filled) };
        asked.insert(stack.clone());
        let is_needed = project.references().iter().any(|used| used.stack == *stack && used.shapes_cluster());
        match async { open(&filled, stack, programs).await?.0.outputs().await }.await {
            Err(_) if !is_needed => {}
            read => {
                let read = read.with_context(|| format!("cannot read the outputs of the stack `{stack}`"))?;
                outputs.insert(stack.clone(), or_unknown(project, stack, read));
                filled = project.with_outputs(&outputs)?;
            }
        }
    }
}
