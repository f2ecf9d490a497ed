//! The `multipass` command.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use engine::Refusal;
use programs::{Command, find_on_path};
use serde::Deserialize;

/// How long a machine may take to boot, which for the first includes the download of its image.
const BOOT_LIMIT: Duration = Duration::from_secs(1800);
const LIST_LIMIT: Duration = Duration::from_secs(120);

/// One entry of `multipass list`.
#[derive(Debug, Deserialize)]
pub(super) struct Listed {
    pub name: String,
    pub state: String,
    ipv4: Vec<String>,
}

impl Listed {
    pub fn is_on(&self) -> bool {
        matches!(self.state.as_str(), "Running" | "Starting" | "Restarting" | "Delayed Shutdown")
    }

    /// The first is on Multipass's own network; the pods' bridge follows later.
    pub fn address(&self) -> Option<Ipv4Addr> {
        self.ipv4.first()?.parse().ok()
    }
}

/// What Multipass can change in a stopped machine. Sizes are in bytes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Size {
    pub cpus: u64,
    pub memory: u64,
    pub disk: u64,
}

impl Size {
    fn settings(self) -> [(&'static str, u64); 3] {
        [("cpus", self.cpus), ("memory", self.memory), ("disk", self.disk)]
    }
}

pub(super) struct Client {
    /// The user's choice, if any.
    pub program: Option<PathBuf>,
}

impl Client {
    pub fn command(&self) -> Result<Command, Refusal> {
        let found = self.program.clone().or_else(|| find_on_path("multipass")).filter(|file| file.exists());
        let hint = "on macOS: brew install --cask multipass; on Linux: sudo snap install multipass";
        let name = self.program.as_ref().map_or("multipass".into(), |file| file.to_string_lossy());
        found.map(Command::new).ok_or_else(|| Refusal::new("host", format!("{name} is not installed"), hint))
    }

    pub async fn list(&self) -> Result<Vec<Listed>> {
        #[derive(Deserialize)]
        struct Listing {
            list: Vec<Listed>,
        }
        let text = self.command()?.args(["list", "--format", "json"]).timeout(LIST_LIMIT).run().await?;
        Ok(serde_json::from_str::<Listing>(&text).context("cannot read the list of multipass")?.list)
    }

    /// `cloud_init` holds a private key, and a confined multipass could not open our files anyway.
    pub async fn launch(&self, instance: &str, image: &str, size: Size, cloud_init: &str) -> Result<()> {
        let size = size.settings().into_iter().flat_map(|(name, value)| [format!("--{name}"), value.to_string()]);
        let call = self.booting("launch")?.args(["--name", instance, "--cloud-init", "-"]).args(size);
        call.args(["--", image]).stdin(cloud_init).run().await.map(drop)
    }

    pub async fn start(&self, instance: &Listed) -> Result<()> {
        if instance.state == "Deleted" {
            self.command()?.args(["recover", &instance.name]).run().await?;
        }
        self.booting("start")?.arg(&instance.name).run().await.map(drop)
    }

    pub async fn stop(&self, instance: &Listed) -> Result<()> {
        self.command()?.args(["stop", &instance.name]).run().await.map(drop)
    }

    /// Leaves it stopped.
    pub async fn resize(&self, instance: &Listed, size: Size) -> Result<()> {
        // A suspended machine can only be stopped by force.
        if !instance.is_on() && instance.state != "Stopped" {
            self.start(instance).await?;
        }
        self.stop(instance).await?;
        for (name, value) in size.settings() {
            self.command()?.args(["set", &format!("local.{}.{name}={value}", instance.name)]).run().await?;
        }
        Ok(())
    }

    /// `multipass purge` would also take the machines that the user has deleted and may want back.
    pub async fn delete(&self, instance: &str) -> Result<()> {
        self.command()?.args(["delete", "--purge", instance]).run().await.map(drop)
    }

    fn booting(&self, verb: &str) -> Result<Command> {
        let call = self.command()?.args([verb, "--timeout", &BOOT_LIMIT.as_secs().to_string()]);
        Ok(call.timeout(BOOT_LIMIT + LIST_LIMIT))
    }
}
