//! Files that are streamed to a node, or into a machine image.

use std::path::{Path, PathBuf};

use anyhow::Result;
use programs::{Host, NODE_PROGRAMS, Script};

use crate::files;

/// Names the artifacts that a node has. It is written last, as the proof that all else arrived.
pub(super) const ID_FILE: &str = "/etc/hullwright/artifacts";

/// A file, and the shell command that takes it as input on a node where containerd runs.
#[derive(Debug, Clone)]
pub struct Feed {
    /// On this host.
    pub file: PathBuf,
    /// On the node.
    pub command: String,
}

impl Feed {
    /// For a `function` of `receive.sh`.
    pub(super) fn new(file: &Path, function: &'static str, arguments: &[&str]) -> Self {
        let script = Script::new(&[files::FUNCTIONS, include_str!("receive.sh")]).call(function, arguments);
        Self { file: file.to_owned(), command: script.to_string() }
    }

    pub(super) fn install(file: &Path, mode: &str, target: &str) -> Self {
        let size = file.metadata().map_or(0, |file| file.len());
        Self::new(file, "receive_file", &[target, mode, &size.to_string()])
    }

    /// `files` are the [`NODE_PROGRAMS`].
    pub(super) fn programs(files: &[PathBuf]) -> Vec<Self> {
        let named = files.iter().zip(NODE_PROGRAMS);
        named.map(|(file, part)| Self::install(file, "755", &format!("/usr/local/bin/{}", part.name()))).collect()
    }

    pub(super) async fn send_all(host: &Host, feeds: Vec<Self>) -> Result<()> {
        for feed in feeds {
            host.feed(&feed.file, &feed.command).await?;
        }
        Ok(())
    }
}
