//! The command line.

use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};

use crate::{commands, report};

/// Takes a git repository to a running self-hosted Kubernetes cluster, and tells the truth first.
#[derive(Debug, Parser)]
#[command(name = "hullwright", version)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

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

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Writes a project that works as it stands
    Init(commands::init::Args),
    /// Rehearses a change on a throw-away API server; needs no cluster
    Check(commands::check::Args),
    /// Prints the objects that would be applied
    Render(commands::render::Args),
    /// Shows every change from machine to object, and changes nothing
    Plan(commands::plan::Args),
    /// Plans, asks, and makes the changes
    Apply(commands::apply::Args),
    /// Shows the steps and what each needs, as a tree, Mermaid or DOT
    Graph(commands::graph::Args),
    /// Shows how the machines, nodes and workloads stand
    Status,
    /// Prints the administrator's kubeconfig
    Kubeconfig,
    /// Opens a shell on a machine, or runs a command there
    Ssh(commands::access::SshArgs),
    /// Saves etcd and the cluster's keys, but not the contents of volumes
    Backup(commands::backup::BackupArgs),
    /// Makes the cluster of a backup again, on fresh machines
    Restore(commands::backup::RestoreArgs),
    /// Deletes the cluster with its machines and their disks
    Destroy(commands::destroy::Args),
    /// Shows what this host lacks, and how to get it
    Doctor(commands::doctor::Args),
    /// Prints the JSON Schema of the project file
    Schema,
    /// Prints the completions for a shell
    Completions {
        /// The shell that reads them
        shell: clap_complete::Shell,
    },
    /// Writes a man page for every command
    Manual {
        /// The folder for the pages, which is made if it is missing
        #[arg(value_name = "DIR")]
        destination: PathBuf,
    },
}

impl Command {
    /// Whether it keeps a log in the state folder.
    pub fn changes_the_world(&self) -> bool {
        matches!(self, Self::Apply(_) | Self::Destroy(_) | Self::Restore(_))
    }

    /// The name and the options of a command that can write a report.
    pub fn report(&self) -> Option<(&'static str, &report::Destination)> {
        match self {
            Self::Check(args) => Some(("check", &args.report)),
            Self::Plan(args) => Some(("plan", &args.report)),
            Self::Apply(args) => Some(("apply", &args.report)),
            _ => None,
        }
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}
