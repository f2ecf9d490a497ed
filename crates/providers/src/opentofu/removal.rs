//! Deleting the network and the machines.

use std::time::Duration;

use anyhow::{Result, bail};
use engine::Progress;
use model::ResourceAction;
use programs::Script;
use tofu::{Applied, Goal, Tofu};

use super::changes::failures;
use super::record::{Machine, Made, Record};
use super::{Modules, reach};

const SHRED_LIMIT: Duration = Duration::from_secs(600);

impl Modules {
    /// Deletes the machine or network `name`, however little of it exists.
    pub(super) async fn remove(&self, name: &str, progress: &Progress) -> Result<()> {
        if !self.root.names().await?.iter().any(|listed| listed == name) {
            return Ok(());
        }
        let Some(record) = self.root.record(name).await? else { return self.root.remove(name).await };
        self.require_place(&record).await?;
        if let Some(machine) = record.machine().filter(|_| self.root.kind.cloud.is_none()) {
            // Without its keys, a machine that then stays is of no use.
            self.rehearse_removal(name, &record).await?;
            self.shred_keys(machine, progress).await?;
        }
        let applied = self.destroy(name, &record, progress).await?;
        self.root.remove(name).await?;
        match record.machine().and_then(|machine| machine.made.as_ref()) {
            Some(Made { address, .. }) if !applied.failed_provisioners.is_empty() && reach::answers(*address).await => {
                let failures = failures(&applied);
                bail!("the module reported success, but {name} still answers at {address}: delete it by hand{failures}")
            }
            _ => Ok(()),
        }
    }

    /// Fails for a `prevent_destroy`, or an API that refuses us. A cloud has listed its machines, and has none.
    pub(super) async fn rehearse_removal(&self, name: &str, record: &Record) -> Result<()> {
        if self.root.kind.cloud.is_none() && record.machine().is_some_and(|machine| machine.made.is_some()) {
            let tofu = self.root.part(name, record).await?;
            self.root.write_seed(name, None)?;
            tofu.plan(Goal::Destroy).await?;
        }
        Ok(())
    }

    /// The machine may be a borrowed one, whose disk goes to somebody else as it is.
    async fn shred_keys(&self, machine: &Machine, progress: &Progress) -> Result<()> {
        let Some(found) = self.found(machine).await? else { return Ok(()) };
        let host = self.root.context.keys.host(&found);
        let script = Script::new(&[include_str!("../shred.sh")]).call("shred_keys", &[]);
        let shredded = match reach::sends_ssh_banner(host.address).await {
            true => host.run("overwrite the cluster's keys", &script, SHRED_LIMIT).await.map(drop),
            false => Err(anyhow::anyhow!("SSH does not answer at {}", host.address)),
        };
        // One that is dead or broken must still be able to go.
        if let Err(error) = shredded {
            progress.say(format!("warning: the cluster's keys on its disk were not overwritten: {error}"));
        }
        Ok(())
    }

    /// Empties the state of `name`.
    pub(super) async fn destroy(&self, name: &str, record: &Record, progress: &Progress) -> Result<Applied> {
        let tofu = self.root.part(name, record).await?;
        self.root.write_seed(name, None)?;
        let is_made = record.machine().is_some_and(|machine| machine.made.is_some());
        let lender = self.root.kind.lender;
        // Such a machine was in no plan, so nobody has approved its loss.
        let has_vanished = is_made && self.root.kind.cloud.is_some() && self.is_running(name).await?.is_none();
        let applied = if (lender.is_some() && !is_made) || has_vanished {
            let plan = tofu.plan(Goal::Destroy).await?;
            if plan.changes.iter().any(|change| change.address.ends_with(self.root.kind.instance)) {
                if let Some(lender) = lender {
                    bail!(self.unsafe_release(name, lender));
                }
                bail!("{name} exists, but has lost its `hullwright-` tags: put them back");
            }
            tofu.apply(&plan, progress).await?
        } else {
            if lender.is_some() {
                update_in_place(&tofu, progress).await?;
            }
            tofu.apply_without_plan(Goal::Destroy, progress).await?
        };
        self.note(name, false).await?;
        Ok(applied)
    }
}

/// A deletion goes by the settings in the state, which may be from before the module asked MAAS to erase the disks.
async fn update_in_place(tofu: &Tofu, progress: &Progress) -> Result<()> {
    let plan = tofu.plan(Goal::Apply).await?;
    if !plan.changes.is_empty() && plan.changes.iter().all(|change| change.action == ResourceAction::Update) {
        tofu.apply(&plan, progress).await?;
    }
    Ok(())
}
