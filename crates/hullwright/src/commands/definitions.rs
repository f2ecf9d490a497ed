//! `hullwright schema`, `completions` and `manual`: the definitions, for editors, shells and `man`.

use std::path::Path;

use anyhow::{Context as _, Result};
use clap::CommandFactory;

use crate::commands::cli::Cli;
use crate::exit::Exit;
use crate::output;

pub fn schema() -> Result<Exit> {
    output::print_raw(&format!("{:#}\n", project::json_schema()))?;
    Ok(Exit::Fine)
}

pub fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hullwright", &mut script);
    output::print_raw(&String::from_utf8(script)?)?;
    Ok(Exit::Fine)
}

pub fn manual(folder: &Path) -> Result<Exit> {
    fs_err::create_dir_all(folder)?;
    clap_mangen::generate_to(Cli::command(), folder)
        .with_context(|| format!("cannot write the man pages into {}", folder.display()))?;
    Ok(Exit::Fine)
}
