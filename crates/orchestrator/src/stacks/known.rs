//! What a plan tells of one stack.

use std::collections::BTreeMap;

use anyhow::Result;
use engine::Finding;
use model::StackState;
use programs::Programs;
use project::{Output, Project};
use tofu::{Failure, Goal, Tofu};
use yaml::path;

use super::module::{RULE, open};
use super::{reading, workspace};

pub(super) struct Known {
    pub state: StackState,
    /// As they will be once it is applied.
    pub outputs: Option<BTreeMap<String, Output>>,
    /// As they are.
    pub current: BTreeMap<String, Output>,
    pub saved: Option<(Tofu, tofu::Plan)>,
}

impl Known {
    pub fn without_plan(state: StackState) -> Self {
        Self { state, outputs: None, current: BTreeMap::new(), saved: None }
    }

    /// Whether what `output` leads to is there now, and stays.
    pub fn keeps(&self, output: &str) -> bool {
        self.outputs.as_ref().is_some_and(|planned| match (planned.get(output), self.current.get(output)) {
            (Some(planned), Some(current)) => planned.value == current.value,
            // A state does not keep an output that is null.
            (planned, _) => planned.is_none_or(|planned| planned.value == Some(serde_json::Value::Null)),
        })
    }
}

pub(super) async fn look(
    project: &Project,
    name: &str,
    programs: &Programs,
    goal: Goal,
) -> Result<(Known, Vec<Finding>)> {
    let gone = |warnings| Ok((Known::without_plan(StackState::Settled), warnings));
    // Most likely the stack that would hold its state does not exist.
    if let Some(lost) = project.awaited(&path!["stacks", name, "backendConfig"]) {
        let output = format!("{}.{}", lost.stack, lost.name);
        let message = format!("it is taken for gone, as its state cannot be found without the output `{output}`");
        let finding =
            Finding::warning(RULE, message).hint("if it has resources, write the value in the output's place");
        return gone(vec![finding.at(project.locate(&lost.path))]);
    }
    let (tofu, mut warnings) = open(project, name, programs).await?;
    workspace::require_choice(project, name, &tofu).await?;
    if goal == Goal::Destroy && tofu.existing().await? == 0 && tofu.outputs().await?.is_empty() {
        return gone(Vec::new());
    }
    if let Some(lost) = project.awaited(&path!["stacks", name]) {
        let message = format!("its resources cannot be deleted without the output `{}.{}`", lost.stack, lost.name);
        let finding = Finding::error(RULE, message).hint("write the value that it had in its place");
        return Err(Failure { findings: vec![finding.at(project.locate(&lost.path))] }.into());
    }
    let plan = tofu.plan(goal).await?;
    warnings.extend(plan.warnings.iter().cloned());
    let planned = plan.outputs.clone();
    let current = if plan.changes_outputs { tofu.outputs().await? } else { planned.clone() };
    let state = match plan.is_empty() {
        true => StackState::Settled,
        false => StackState::Changing { resources: plan.changes.clone(), is_new: plan.existing == 0 },
    };
    let known = match goal {
        Goal::Apply => Known { state, outputs: Some(planned), current, saved: Some((tofu, plan)) },
        // Until its turn comes, all that rests on it sees it as it is.
        Goal::Destroy => {
            let current = reading::or_unknown(project, name, current);
            Known { state, outputs: Some(current.clone()), current, saved: Some((tofu, plan)) }
        }
    };
    Ok((known, warnings))
}
