//! What can be learnt of a stack without a plan.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use engine::Finding;
use programs::Programs;
use project::{Output, Outputs, PLACEHOLDER, Project, Reference};
use providers::tofu::Tofu;
use system::StateDir;
use yaml::path;

use super::{RULE, blame, module, open};

const MODULE_FILES: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];

/// The error if the stack `name` is no module in the repository. tofu would take an empty folder for the wish to
/// delete everything. This runs nothing.
pub(crate) fn missing_module(project: &Project, name: &str) -> Option<Finding> {
    let folder = &project.spec.stacks[name].path;
    let is_code = |entry: fs_err::DirEntry| {
        MODULE_FILES.iter().any(|ending| entry.file_name().to_string_lossy().ends_with(ending))
    };
    let fault = match fs_err::canonicalize(project.root.join(folder)) {
        Err(_) => "does not exist",
        Ok(real) if !real.starts_with(checkout::top(project)) => "lies outside the repository",
        Ok(real) if fs_err::read_dir(&real).into_iter().flatten().flatten().any(is_code) => return None,
        Ok(_) => "is no folder with .tf files",
    };
    let finding = Finding::error(RULE, format!("{} {fault}", folder.display()));
    Some(blame(project, name, finding.at(project.locate(&path!["stacks", name, "path"]))))
}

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
