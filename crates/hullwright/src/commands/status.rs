//! `hullwright status`.

use anyhow::{Result, bail};
use serde_json::json;

use crate::context::Context;
use crate::exit::Exit;
use crate::output;
use crate::output::table::table;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Exits with 1 if anything is unhealthy, or does not answer
    #[arg(long)]
    exit_code: bool,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let environment = context.environment().await?;
    let status = match environment.status(&context.render_options()).await {
        // An external cluster that is down is refused, which a monitor would take for bad usage.
        Err(error) if args.exit_code && environment.misses_api() => bail!("{error:#}"),
        status => status?,
    };
    let exit = if args.exit_code && !status.is_healthy() { Exit::Failed } else { Exit::Fine };
    if context.wants_json() {
        output::print_json(json!(status))?;
        return Ok(exit);
    }
    let yes_or_no = |ready| if ready { "yes" } else { "no" }.to_owned();
    let machines = status.machines.into_iter().map(|machine| {
        let address = machine.address.map_or_else(|| "-".to_owned(), |address| address.to_string());
        [machine.name, machine.pool, address, machine.state.to_owned()]
    });
    let tables = [
        table(["MACHINE", "POOL", "ADDRESS", "STATE"], machines),
        table(
            ["NODE", "READY", "VERSION"],
            status.nodes.into_iter().map(|node| [node.name, yes_or_no(node.ready), node.version]),
        ),
        table(
            ["UNIT", "READY", "REASON"],
            status.units.into_iter().map(|unit| [unit.id.to_string(), yes_or_no(unit.ready), unit.reason]),
        ),
        table(
            ["CERTIFICATES OF", "EXPIRE"],
            status.certificates.into_iter().map(|own| [own.machine, own.expires.strftime("%F").to_string()]),
        ),
        (!status.problems.is_empty()).then(|| output::findings::problems(&status.problems)),
    ];
    output::print(&tables.into_iter().flatten().collect::<Vec<_>>().join("\n"))?;
    Ok(exit)
}
