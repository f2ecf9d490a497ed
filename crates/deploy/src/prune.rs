//! Deleting what an operation names, as far as the world is still as the plan saw it.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use model::inventory::Entry;
use model::json::Fields;
use model::{KeepMarks, kinds};
use serde_json::Value;

use crate::appliers;
use crate::appliers::helm::{self, History};
use crate::apply::Run;

impl Run<'_> {
    /// Ends the release that the operation names. What that deletes has gone on return: a new one may need the names.
    pub(crate) async fn uninstall(&self) -> Result<()> {
        let (Some(id), Some(record)) = (&self.operation.uninstalls, self.observed.record(&self.operation.unit)) else {
            return Ok(());
        };
        let (mut going, mut has_new_marks) = (Vec::new(), false);
        for entry in self.planned(self.observed.deleted_of(record)) {
            let Some((address, stored)) = self.cluster.find(&entry.api_version, &entry.key, "").await? else {
                continue;
            };
            match self.may_delete(entry, &stored)? {
                true => going.push((address, stored.text_at("/metadata/uid").to_owned())),
                false => has_new_marks = true,
            }
        }
        self.progress.say(format!("uninstalling release {}", id.name));
        let by_helm = !has_new_marks && self.observed.spared(record, None).iter().all(|entry| entry.kept);
        if by_helm {
            helm::uninstall(self.cluster, record.applier, id, !record.removal.skips_hooks).await?;
        }
        // An uninstall cannot be told to leave some objects. The others are then deleted without Helm and its hooks.
        for (address, uid) in &going {
            self.cluster
                .delete(&address.path(), Some(uid))
                .await
                .with_context(|| format!("cannot delete {}", address.key))?;
        }
        if !by_helm {
            History::read(self.cluster, id).await?.forget(self.cluster, id).await?;
        }
        for (address, uid) in
            going.iter().filter(|(address, _)| self.observed.is_wanted(&address.key)).collect::<Vec<_>>()
        {
            appliers::await_deletion(self.cluster, address, uid).await?;
        }
        Ok(())
    }

    /// Those of `entries` that the operation deletes, what others live in last.
    fn planned<'e>(&self, entries: impl Iterator<Item = &'e Entry>) -> Vec<&'e Entry> {
        let deletes: HashSet<_> = self.operation.deletes.iter().collect();
        let mut planned: Vec<_> = entries.filter(|entry| deletes.contains(&entry.key)).collect();
        planned.sort_by_key(|entry| Reverse(kinds::stage(&entry.key)));
        planned
    }

    /// Deletes those, as far as hullwright made them and their stored form `is_due`.
    pub(crate) async fn prune(&self, entries: &[Entry], is_due: impl Fn(&Value) -> bool) -> Result<()> {
        for entry in self.planned(entries.iter()) {
            if let Some((address, stored)) = self.cluster.find(&entry.api_version, &entry.key, "").await?
                && is_due(&stored)
                && entry.made(stored.text_at("/metadata/uid"))
                && self.may_delete(entry, &stored)?
            {
                self.progress.say(format!("deleting {}", entry.key));
                let deleted = self.cluster.delete(&address.path(), Some(stored.text_at("/metadata/uid"))).await;
                deleted.with_context(|| format!("cannot delete {}", entry.key))?;
            }
        }
        Ok(())
    }

    /// The world may have changed since the plan, which is what the user approved.
    fn may_delete(&self, entry: &Entry, stored: &Value) -> Result<bool> {
        let planned = self.observed.objects.get(&entry.key).map(|seen| seen.marks).unwrap_or_default();
        if KeepMarks::of(stored) != planned {
            return Ok(false);
        }
        let is_approved = self.may_destroy || !self.observed.owners.holds_data(stored);
        ensure!(is_approved, "the plan did not say that {} would be deleted; plan again", entry.key);
        Ok(true)
    }
}
