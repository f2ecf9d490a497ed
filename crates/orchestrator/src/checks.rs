//! What `check` says of stacks and playbooks.

use ansible::Playbook;
use anyhow::Result;
use check::{Status, UnitReport};
use engine::Finding;
use model::Target;
use programs::Programs;
use project::Project;
use system::StateDir;

use crate::stacks;

/// The faults in the files of machines, stacks and playbooks that show without running any code.
pub fn validate(project: &Project) -> Vec<Finding> {
    let stacks = project.spec.stacks.keys().filter_map(|name| stacks::missing_module(project, name));
    let playbooks = Playbook::all(project).filter_map(|playbook| playbook.missing_file());
    providers::validate(project).into_iter().chain(stacks).chain(playbooks).collect()
}

/// Validates the stacks and checks the syntax of the playbooks. Both run the repository's code, so that takes `trust`.
pub async fn check_code(
    project: &Project,
    programs: &Programs,
    trust: bool,
) -> Result<(Vec<UnitReport>, Vec<Finding>)> {
    let stacks = project.spec.stacks.keys().map(|name| Target::Stack(name).to_string());
    let report = |id: String| UnitReport {
        needs: project.needs(&id).to_vec(),
        id,
        cluster: model::DEFAULT_CLUSTER.to_owned(),
        status: if trust { Status::Checked } else { Status::NotChecked },
        reason: (!trust).then(|| "checking it runs the repository's code, which takes --trust".to_owned()),
        touched: true,
        objects: 0,
        unchecked: Vec::new(),
    };
    let units: Vec<_> = stacks.chain(Playbook::all(project).map(|playbook| playbook.id())).map(report).collect();
    let mut findings = Vec::new();
    if trust && !units.is_empty() {
        // `check` leaves nothing in the project.
        let scratch = programs::Scratch::new("check")?;
        let state = StateDir::open(scratch.path(), &project.environment)?;
        for name in project.spec.stacks.keys() {
            findings.extend(stacks::validate(project, name, &state, programs).await?);
        }
        for playbook in Playbook::all(project) {
            findings.extend(playbook.check().await?);
        }
    }
    Ok((units, findings))
}
