//! A stack's root module, opened for tofu.

use anyhow::Result;
use engine::Finding;
use model::Target;
use programs::Programs;
use project::Project;
use system::StateDir;
use tofu::{Failure, Module, Tofu};
use yaml::path;

pub(super) const RULE: &str = "stack";

const MODULE_FILES: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];

pub(super) fn module(project: &Project, name: &str) -> Module {
    let project::Stack { path, workspace, vars, var_files, backend_config, env, program, .. } =
        project.spec.stacks[name].clone();
    Module { root: project.root.clone(), folder: path, workspace, vars, var_files, backend_config, env, program }
}

/// tofu in the stack `name`, with its secrets and its backend, and the warnings on the way there.
pub(super) async fn open(project: &Project, name: &str, programs: &Programs) -> Result<(Tofu, Vec<Finding>)> {
    if let Some(missing) = missing_module(project, name) {
        return Err(Failure { findings: vec![missing] }.into());
    }
    let project = checkout::with_secrets(project, &path!["stacks", name], programs).await?;
    let state = StateDir::open(&project.root, &project.environment)?;
    let tofu = Tofu::new(module(&project, name), &state, &format!("stack-{name}"), programs).await?;
    let warnings = tofu.init().await?;
    Ok((tofu, warnings))
}

/// `finding` as one of the stack `name`, at that stack's line unless it has a better one.
pub(super) fn blame(project: &Project, name: &str, finding: Finding) -> Finding {
    let finding = finding.unit(Target::Stack(name).to_string());
    if finding.file.is_some() { finding } else { finding.at(project.locate(&path!["stacks", name])) }
}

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
