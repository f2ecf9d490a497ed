//! `hullwright stop` and `hullwright start`.

use std::collections::BTreeSet;
use std::io::IsTerminal;

use anyhow::Result;
use model::{Approval, Power};

use super::execution::carry_out;
use crate::context::Context;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Does not ask. Nor does it without a terminal
    #[arg(long)]
    yes: bool,
}

pub async fn run(context: &Context, args: Args, power: Power) -> Result<Exit> {
    let environment = context.environment().await?;
    environment.require_power_switch()?;
    let environment = environment.lock().await?;
    // The command's name says all that it does, and no data goes.
    let yes = args.yes || !std::io::stdin().is_terminal();
    carry_out(context, environment.plan_power(power).await?, Approval::Steps(BTreeSet::new()), yes).await
}
