//! `hullwright plan`.

use std::path::PathBuf;

use anyhow::Result;
use model::Step;
use serde_json::json;

use super::maintenance;
use crate::context::Context;
use crate::exit::Exit;
use crate::output::words::printable;
use crate::{output, report};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Exits with 3 if changes are pending
    #[arg(long)]
    exit_code: bool,
    /// Saves the plan for `apply FILE`. The file holds no secret
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    maintenance: maintenance::Args,
    #[command(flatten)]
    pub report: report::Destination,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let environment = context.environment_to_plan().await?;
    let change = environment.plan(&context.render_options(), &args.maintenance.into()).await?;
    if let Some(file) = args.out.as_ref().filter(|_| !change.is_blocked()) {
        change.save(file).await?;
    }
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
    match args.out {
        Some(_) if change.is_blocked() => context.say("The plan has errors, and was not saved.\n")?,
        Some(file) => context.say(&format!(
            "Saved the plan to {}. `apply` with that file runs exactly this.\n",
            printable(&file.to_string_lossy())
        ))?,
        None => {}
    }
    Ok(match Exit::after(&change.findings) {
        Exit::Fine if args.exit_code && change.plan.changes().next().is_some() => Exit::ChangesPending,
        exit => exit,
    })
}
