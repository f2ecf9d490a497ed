//! `hullwright init`.

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser};
use orchestrator::scaffold::{self, STARTERS};
use serde_json::json;

use crate::context::Context;
use crate::exit::Exit;
use crate::output;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where the machines come from
    #[arg(long, value_name = "TYPE", value_parser = provider_types())]
    provider: Option<String>,
}

fn provider_types() -> PossibleValuesParser {
    PossibleValuesParser::new(STARTERS.iter().map(|starter| PossibleValue::new(starter.kind).help(starter.about)))
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let starter = STARTERS.iter().find(|starter| Some(starter.kind) == args.provider.as_deref());
    let files = scaffold::write(&context.global.folder, starter)?;
    if context.wants_json() {
        output::print_json(json!({"files": files}))?;
    } else {
        let list: String = files.iter().map(|file| format!("  {}\n", file.display())).collect();
        let next = match context.project()?.machines() {
            [] => "It names the entry points that were found. Try `hullwright check`.",
            _ => starter.unwrap_or(&STARTERS[0]).next,
        };
        output::print(&format!("Wrote:\n{list}\n{}\n", engine::hints::with_options(next)))?;
    }
    Ok(Exit::Fine)
}
