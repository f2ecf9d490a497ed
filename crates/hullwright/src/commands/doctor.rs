//! `hullwright doctor`.

use anyhow::Result;
use engine::Finding;
use orchestrator::doctor;
use serde_json::json;

use crate::context::Context;
use crate::exit::Exit;
use crate::output;
use crate::output::table::table;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Downloads the programs and builds the machines' images now, so that --offline works later
    #[arg(long)]
    fetch: bool,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let project = context.project_or_empty(true).await?;
    if args.fetch {
        doctor::fetch(&project, &context.programs, &context.events).await?;
    }
    let diagnosis = doctor::diagnose(&project, &context.programs)?;
    let exit = if diagnosis.findings.iter().any(Finding::is_error) { Exit::Refused } else { Exit::Fine };
    if context.wants_json() {
        output::print_json(json!(diagnosis))?;
        return Ok(exit);
    }
    let programs = diagnosis.programs.into_iter().map(|program| {
        let absent = if program.is_missing { "missing" } else { "downloaded on first use" };
        let place = program.path.map_or_else(|| absent.to_owned(), |path| path.display().to_string());
        [program.name.to_owned(), program.version, place]
    });
    let findings = output::findings::annotated(&diagnosis.findings, &project.root);
    let verdict = if findings.is_empty() { "This host has all that hullwright needs.\n" } else { &findings };
    output::print(&format!("{}\n{verdict}", table(["PROGRAM", "VERSION", "PLACE"], programs).unwrap_or_default()))?;
    Ok(exit)
}
