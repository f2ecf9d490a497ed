//! The options that every command has.

use std::path::{Path, PathBuf};

use clap::{ArgAction, Args, ValueEnum};

#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The project's folder
    #[arg(short = 'C', value_name = "DIR", default_value = ".", global = true)]
    pub folder: PathBuf,
    /// A URL that means "this checkout" in Flux and Argo CD files
    #[arg(long = "repository", value_name = "URL", global = true)]
    pub repositories: Vec<String>,
    /// One of the project's environments
    #[arg(long = "env", value_name = "NAME", global = true)]
    pub environment: Option<String>,
    /// Overrides one of the project's variables
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment, global = true)]
    pub vars: Vec<(String, String)>,
    /// What is printed; markdown, sarif, junit and github are for `check`, mermaid and dot for `graph`
    #[arg(long, value_enum, default_value_t, global = true)]
    pub format: Format,
    /// Uses only what is already in the cache
    #[arg(long, global = true)]
    pub offline: bool,
    /// A folder of charts, packed or not, matched by name and version before any download
    #[arg(long, value_name = "DIR", global = true)]
    pub charts: Option<PathBuf>,
    /// Shows each program, SSH command and API request as it ends; twice, also what starts and what is waited for
    #[arg(short, long, action = ArgAction::Count, global = true)]
    pub verbose: u8,
}

impl Global {
    /// Those that the commands in hints must have too.
    pub fn for_hints(&self) -> engine::hints::Options {
        let quote = |text: &str| shell_words::quote(text).into_owned();
        engine::hints::Options {
            folder: (self.folder != Path::new(".")).then(|| quote(&self.folder.to_string_lossy())),
            environment: self.environment.as_deref().map(quote),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Sarif,
    Junit,
    Github,
    Mermaid,
    Dot,
}

impl Format {
    /// The one command that has this format, unless all do.
    pub fn owner(self) -> Option<&'static str> {
        match self {
            Self::Text | Self::Json => None,
            Self::Markdown | Self::Sarif | Self::Junit | Self::Github => Some("check"),
            Self::Mermaid | Self::Dot => Some("graph"),
        }
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}
