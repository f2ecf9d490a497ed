//! `hullwright plan`.

use anyhow::Result;
use model::Step;
use serde_json::json;

use crate::context::Context;
use crate::exit::Exit;
use crate::{output, report};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Exits with 3 if changes are pending
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    pub report: report::Destination,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let environment = context.environment_to_plan().await?;
    let change = environment.plan(&context.render_options()).await?;
    context.report.record(|page| page.plan(&change));
    if context.wants_json() {
        let steps: Vec<_> = change.plan.steps().iter().map(Step::summary).collect();
        let resources = output::plan::resources(&change);
        output::print_json(
            json!({"steps": steps, "findings": change.findings, "diff": change.diff, "resources": resources}),
        )?;
    } else {
        output::print(&output::plan::describe(&change, &context.global.folder))?;
    }
    Ok(match Exit::after(&change.findings) {
        Exit::Fine if args.exit_code && change.plan.changes().next().is_some() => Exit::ChangesPending,
        exit => exit,
    })
}
