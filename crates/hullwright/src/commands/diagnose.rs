//! `hullwright diagnose` and `hullwright logs`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use engine::Refusal;
use orchestrator::{COMPONENTS, Component, Problem};
use serde_json::json;

use crate::context::Context;
use crate::exit::Exit;
use crate::output;
use crate::output::words::printable;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Also writes the evidence and the components' logs to this .tar.gz, with secrets masked
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub struct LogsArgs {
    /// The machine's name
    machine: String,
    /// Whose log to print
    #[arg(default_value = "kubelet", value_parser = components())]
    component: Component,
    /// Goes on to print new lines, until Ctrl-C
    #[arg(short, long)]
    follow: bool,
    /// How many of the last lines to print
    #[arg(long, value_name = "LINES", default_value_t = 100)]
    tail: u32,
}

fn components() -> impl TypedValueParser<Value = Component> {
    let find = |name: String| COMPONENTS.into_iter().find(|one| one.name == name).ok_or("there is no such component");
    PossibleValuesParser::new(COMPONENTS.map(|one| one.name)).try_map(find)
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let problems = context.environment().await?.diagnose(args.bundle.as_deref()).await?;
    if context.wants_json() {
        output::print_json(json!({"problems": problems, "bundle": args.bundle}))?;
    } else if problems.is_empty() {
        output::tell("No problem was found.\n");
    } else {
        output::print(&output::findings::problems(&problems))?;
    }
    if let Some(file) = &args.bundle {
        output::tell(&format!("Wrote {}. It names your machines, addresses and pods.\n", file.display()));
    }
    Ok(if problems.iter().any(Problem::is_error) { Exit::Failed } else { Exit::Fine })
}

pub async fn logs(context: &Context, args: LogsArgs) -> Result<Exit> {
    if args.follow && context.wants_json() {
        return Err(Refusal::new("usage", "a log that is followed is no one document", "use --format text").into());
    }
    let environment = context.environment().await?;
    let host = environment.host(&args.machine).await?;
    // A secret that cannot be read must not keep anyone from looking.
    let _ = environment.mask_secrets().await;
    if args.follow {
        let show = |line: &str| writeln!(std::io::stdout(), "{}", output::ci::defused(&printable(line))).is_ok();
        // Ctrl-C is how it is meant to end, and reaches ssh too.
        tokio::select! {
            biased;
            () = context.interrupt.cancelled() => {}
            ended = args.component.follow(&host, args.tail, show) => ended?,
        }
        return Ok(Exit::Fine);
    }
    let log = args.component.read(&host, args.tail).await?;
    if context.wants_json() {
        let lines: Vec<_> = log.lines().collect();
        output::print_json(json!({"machine": host.name, "component": args.component.name, "lines": lines}))?;
    } else {
        output::print(&printable(&log))?;
    }
    Ok(Exit::Fine)
}
