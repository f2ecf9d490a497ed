//! Showing a plan, asking, running it and saying how it went: what `apply`, `destroy` and `restore` share.

use std::io::IsTerminal;

use anyhow::Result;
use engine::{Finding, Outcome, Refusal};
use model::Approval;
use orchestrator::{Change, Run, StepResult};
use serde_json::json;

use crate::context::Context;
use crate::exit::Exit;
use crate::output;
use crate::output::plan::{NOTHING_CHANGED, failures};

/// Shows the plan, asks unless `yes`, runs it and reports.
pub async fn carry_out(context: &Context, mut change: Change<'_>, approval: Approval, yes: bool) -> Result<Exit> {
    change.require_approval(&approval);
    context.report.record(|page| page.plan(&change));
    context.say(&output::plan::describe(&change, &context.global.folder))?;
    let resources = output::plan::resources(&change);
    let (mut findings, has_changes) = (change.findings.clone(), change.plan.changes().next().is_some());
    let runs = !change.is_blocked() && (yes || !has_changes || confirm(&change).await?);
    let is_whole = !findings.iter().any(Finding::is_error);
    let Run { results, findings: later, problems } = if runs {
        change.run(approval, context.interrupt.cancelled()).await?
    } else {
        Run { results: change.plan.steps().iter().cloned().map(StepResult::skipped).collect(), ..Run::default() }
    };
    context.report.record(|page| if runs { page.run(&results, &later) } else { page.verdict = NOTHING_CHANGED.into() });
    let annotated = output::findings::annotated(&later, &context.global.folder);
    findings.extend(later);
    for Finding { severity, rule, unit, message, .. } in &findings {
        output::log::keep(unit.as_deref().unwrap_or("plan"), &format!("{severity:?} {rule}: {message}"));
    }
    problems.iter().for_each(|problem| output::log::keep("diagnose", &problem.to_finding().message));
    if context.wants_json() {
        findings.extend(failures(&results).map(|result| {
            Finding::error("step-failed", result.error.as_deref().unwrap_or_default()).unit(&result.step.id)
        }));
        output::print_json(
            json!({"steps": results, "findings": findings, "resources": resources, "problems": problems}),
        )?;
    } else if has_changes {
        output::print(&annotated)?;
        output::print(&if runs { output::plan::summarise(&results) } else { format!("{NOTHING_CHANGED}\n") })?;
        if !problems.is_empty() {
            output::print(&format!("\nThe cluster has these problems:\n\n{}", output::findings::problems(&problems)))?;
        }
        if runs && !is_whole {
            output::print("The units with errors above were skipped, with all that depends on them.\n")?;
        }
    }
    let is_done = runs && results.iter().all(|result| result.outcome == Outcome::Done);
    Ok(if is_done { Exit::after(&findings) } else { Exit::Failed })
}

async fn confirm(change: &Change<'_>) -> Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Err(Refusal::new(
            "usage",
            "there is no terminal to ask on",
            "add --yes to go ahead without being asked",
        )
        .into());
    }
    let destructive = change.plan.changes().any(|step| step.is_destructive());
    output::tell(if destructive { "\nThis loses data. Type `destroy` to go ahead: " } else { "\nGo ahead? [y/N] " });
    // A thread of its own, which the runtime does not wait for when Ctrl-C ends the question.
    let (send, answer) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || send.send(std::io::stdin().lines().next()));
    let answer = answer.await?.transpose()?.unwrap_or_default().trim().to_lowercase();
    Ok(if destructive { answer == "destroy" } else { answer == "y" || answer == "yes" })
}
