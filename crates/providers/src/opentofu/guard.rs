//! Knowing when the states do not tell the truth, so that no machine is made twice or forgotten.

use anyhow::{Context as _, Result};
use engine::Refusal;
use serde_json::json;
use tofu::Goal;
use tokio::sync::MutexGuard;

use super::Modules;
use super::record::{Listed, Listing, Record};
use super::root::FOLDER;

/// Holds a file for each machine that was made from here, which says where its state went.
const MADE: &str = "made";
const RULE: &str = "machine-state";

impl Modules {
    /// None where the provider cannot list its machines. It takes a while, so it is made once and then kept true.
    pub(super) async fn listing(&self) -> Result<MutexGuard<'_, Option<Listing>>> {
        let mut listing = self.listing.lock().await;
        if listing.is_none() && self.root.kind.cloud.is_some() {
            let mut plan = self.root.tofu().await?.plan(Goal::Apply).await?;
            let said = plan.outputs.remove("survey").and_then(|output| output.value);
            *listing = Some(serde_json::from_value(said.context("the cloud's list of machines is incomplete")?)?);
        }
        Ok(listing)
    }

    /// Whether our machine `name` runs, if the cloud lists it.
    pub(super) async fn is_running(&self, name: &str) -> Result<Option<bool>> {
        let listing = self.listing().await?;
        let mut all = listing.iter().flat_map(|listing| &listing.machines);
        Ok(all.find(|seen| seen.name == name && seen.cluster == self.root.context.owner.cluster).map(|it| it.running))
    }

    /// Notes that the machine `name` now runs, or is gone.
    pub(super) async fn note(&self, name: &str, exists: bool) -> Result<()> {
        let (state, cluster) = (&self.root.context.state, &self.root.context.owner.cluster);
        if let Some(Listing { machines, .. }) = &mut *self.listing.lock().await {
            machines.retain(|seen| seen.name != name || seen.cluster != *cluster);
            machines.extend(exists.then(|| Listed { name: name.to_owned(), cluster: cluster.clone(), running: true }));
        }
        let file = format!("{MADE}/{name}");
        if exists {
            state.folder(MADE).and_then(|_| state.write(&file, self.backend_id()))
        } else {
            state.remove(&file)
        }
    }

    /// Whether the machine `name` was seen whole from this checkout.
    pub(super) fn is_noted(&self, name: &str) -> bool {
        self.root.context.state.path(MADE).join(name).exists()
    }

    /// Drops the notes of machines that a colleague deleted.
    pub(super) fn forget_notes(&self) -> Result<()> {
        let folder = self.root.context.state.path(MADE);
        if folder.exists() {
            fs_err::remove_dir_all(folder)?;
        }
        Ok(())
    }

    /// Where the states are. Secret references count as written, so a new password is no move.
    fn backend_id(&self) -> String {
        self.root.kind.backend.as_ref().map_or_else(String::new, |backend| {
            let config: std::collections::BTreeMap<_, _> = backend.config.0.iter().collect();
            engine::sha256(json!([backend.kind, config]).to_string())
        })
    }

    /// The machines made from here whose states went to another backend than the present one, if it has any.
    pub(super) fn made_elsewhere(&self) -> Result<Vec<String>> {
        let (here, mut names) = (self.backend_id(), Vec::new());
        for entry in fs_err::read_dir(self.root.context.state.path(MADE)).into_iter().flatten() {
            let entry = entry?;
            // A shared backend is believed, because a colleague may have deleted the machine.
            if here.is_empty() || fs_err::read_to_string(entry.path())? != here {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        Ok(names)
    }

    /// Refuses if a machine is known to exist, and is not among those that are `recorded` in a state.
    pub(super) async fn require_states(&self, recorded: &[&str]) -> Result<()> {
        let mut existing = match &*self.listing().await? {
            None => self.made_elsewhere()?,
            Some(listing) => {
                let ours = listing.machines.iter().filter(|seen| seen.cluster == self.root.context.owner.cluster);
                ours.map(|seen| seen.name.clone()).collect()
            }
        };
        existing.retain(|name| !recorded.contains(&name.as_str()));
        existing.sort();
        if existing.is_empty() { Ok(()) } else { Err(self.missing_state(&existing.join(", ")).into()) }
    }

    pub(super) fn missing_state(&self, machines: &str) -> Refusal {
        let (name, folder) = (&self.root.context.name, format!(".hullwright/{}", self.root.context.owner.environment));
        Refusal::new(
            RULE,
            format!(
                "there is no OpenTofu state for {machines}, and going on would make second machines beside those that exist"
            ),
            format!(
                "run hullwright where they were made, or bring back {folder}/{FOLDER} or the earlier `backend`. With a remote \
                 backend in `providers.{name}.backend`, every checkout shares the states. If you have deleted the machines \
                 yourself, remove their files in {folder}/{MADE}"
            ),
        )
    }

    /// Where new resources would be made.
    pub(super) async fn place(&self) -> Result<String> {
        Ok(self.listing().await?.as_ref().map_or(&self.root.kind.place, |listing| &listing.place).clone())
    }

    /// Refuses if the provider's settings now lead somewhere else than where `record` was made.
    pub(super) async fn require_place(&self, record: &Record) -> Result<()> {
        let place = self.place().await?;
        if record.place == place {
            return Ok(());
        }
        let message = format!("the machines come from {}, but the provider now means {place}", record.place);
        Err(Refusal::new(
            RULE,
            message,
            "change it back; to move, run `hullwright destroy` first, or use another environment",
        )
        .into())
    }
}
