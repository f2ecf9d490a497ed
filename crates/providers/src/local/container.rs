//! One machine, as runc sees it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use model::Tags;
use programs::Command;
use serde::Deserialize;
use system::{Probe, wait_until};

use super::host::{system, system_path};
use super::network::runtime_folder;
use super::records::MachineRecord;
use super::{host, spec};

/// SIGRTMIN+4, on which systemd powers off.
const POWER_OFF: &str = "38";
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct State {
    status: String,
    pid: u32,
}

#[derive(Debug)]
pub(super) struct Container {
    id: String,
    state_folder: PathBuf,
    folder: PathBuf,
}

impl Container {
    pub fn new(cluster: &str, name: &str, folder: PathBuf) -> Self {
        Self { id: format!("{cluster}-{name}"), state_folder: runtime_folder(cluster).join("runc"), folder }
    }

    fn options(&self) -> Vec<String> {
        let cgroups = host::systemd_owns_cgroups().then(|| "--systemd-cgroup".to_owned());
        [format!("--root={}", self.state_folder.display())].into_iter().chain(cgroups).collect()
    }

    fn runc(&self, words: &[&str]) -> Command {
        system("runc").args(self.options()).args(words).arg(&self.id).timeout(Duration::from_secs(120))
    }

    fn is_known(&self) -> bool {
        self.state_folder.join(&self.id).exists()
    }

    async fn state(&self) -> Result<Option<State>> {
        let exists = || self.state_folder.join(&self.id).join("state.json").exists();
        if !exists() {
            return Ok(None);
        }
        match self.runc(&["state"]).run().await {
            // The `runc delete` of a run that was killed carries on.
            Err(_) if !exists() => Ok(None),
            said => Ok(Some(serde_json::from_str(&said?)?)),
        }
    }

    /// The id of its first process, if it runs.
    pub async fn running(&self) -> Result<Option<u32>> {
        Ok(self
            .state()
            .await?
            .filter(|state| matches!(state.status.as_str(), "running" | "paused"))
            .map(|state| state.pid))
    }

    /// Sets it up, ready to start, and returns the id of its first process.
    pub async fn create(&self, machine: &MachineRecord, layers: &[PathBuf], resolver_file: &Path) -> Result<u32> {
        self.delete().await?;
        let config = spec::config(&self.id, &machine.tags, &self.folder, resolver_file);
        fs_err::write(self.folder.join("config.json"), config.to_string())?;
        if let Some(lost) = layers.iter().find(|layer| !layer.exists()) {
            bail!("its image {} was deleted; run `hullwright destroy`, then `apply`", lost.display());
        }
        let layers = std::env::join_paths(layers)?;
        // A session of its own keeps the terminal's Ctrl-C and hang-up from the machine.
        let wrapper = Command::new("setsid")
            .args(["--wait", "unshare", "--mount", "sh", "-c", include_str!("create.sh"), "sh"])
            .arg(layers);
        let created = wrapper
            .arg(system_path("runc"))
            .args(self.options())
            .args(["create", &self.id])
            .current_dir(&self.folder)
            .env_remove("NOTIFY_SOCKET")
            .output()
            .await?;
        let console = fs_err::read_to_string(self.folder.join("console.log")).unwrap_or_default();
        ensure!(created.success(), "cannot create the container: {} {}", created.stderr.trim(), console.trim());
        Ok(self.state().await?.context("runc lost the container")?.pid)
    }

    /// Lets it boot, unless it runs.
    pub async fn start(&self) -> Result<()> {
        match self.state().await?.context("runc lost the container")?.status.as_str() {
            "running" => Ok(()),
            "paused" => self.runc(&["resume"]).run().await.map(drop),
            _ => self.runc(&["start"]).run().await.map(drop),
        }
    }

    pub async fn resize(&self, tags: &Tags) -> Result<()> {
        self.runc(&["update", "--resources", "-"]).stdin(spec::resources(tags).to_string()).run().await.map(drop)
    }

    /// Gives its services and pods time to end before [`Self::delete`].
    pub async fn shut_down(&self) -> Result<()> {
        if self.running().await?.is_some() {
            system("runc").args(self.options()).args(["kill", &self.id, POWER_OFF]).output().await?;
            let look = async || Ok(Probe::of(self.running().await?.map_or(Ok(()), |_| Err("it runs"))));
            let _ = wait_until("it to shut down", SHUTDOWN_LIMIT, look).await;
        }
        self.delete().await
    }

    /// Ends its processes and removes its cgroups.
    pub async fn delete(&self) -> Result<()> {
        // Its pods' cgroups stay busy for a moment after their processes die.
        wait_until("the container to go", Duration::from_secs(60), || async {
            if !self.is_known() {
                return Ok(Probe::Ready(()));
            }
            let deleted = self.runc(&["delete", "--force"]).output().await?;
            Ok(if self.is_known() { Probe::Waiting(deleted.complaint()) } else { Probe::Ready(()) })
        })
        .await
    }
}
