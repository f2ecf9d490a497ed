//! Deleting what the rule has doomed, as far as the world is still as the plan saw it.

use std::cmp::Reverse;

use anyhow::{Context, Result, ensure};
use model::KeepMarks;
use model::json::Fields;
use serde_json::Value;

use super::execute::Run;
use super::inventory::{Entry, Record};
use crate::appliers::helm::{self, History};
use crate::deletions::Fate;
use crate::{appliers, kinds};

impl Run<'_> {
    /// Ends the release of `record`, if this step is to. What it deletes has gone on return: a new one may need the names.
    pub(super) async fn retire_release(&self, record: &Record) -> Result<()> {
        let verdict = self.survey.verdict(record);
        let Some(id) = record.release.as_ref().filter(|_| verdict.uninstalls) else { return Ok(()) };
        let fates = record.objects.iter().zip(&verdict.fates);
        let doomed = fates.filter(|(_, fate)| **fate == Some(Fate::Deleted)).map(|(entry, _)| entry);
        let (mut going, mut has_new_marks) = (Vec::new(), false);
        for entry in doomed.collect::<Vec<_>>() {
            let Some((address, stored)) = self.cluster.find(&entry.api_version, &entry.key, "").await? else {
                continue;
            };
            match self.may_delete(entry, &stored)? {
                true => going.push((address, stored.text_at("/metadata/uid").to_owned())),
                false => has_new_marks = true,
            }
        }
        self.progress.say(format!("uninstalling release {}", id.name));
        going.sort_by_key(|(address, _)| Reverse(kinds::stage(&address.key)));
        let by_helm = !has_new_marks && self.survey.spared(record, None).iter().all(|entry| entry.kept);
        if by_helm {
            helm::uninstall(self.cluster, record.applier, id, true).await?;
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
            going.iter().filter(|(address, _)| self.survey.is_wanted(&address.key)).collect::<Vec<_>>()
        {
            appliers::await_deletion(self.cluster, address, uid).await?;
        }
        Ok(())
    }

    /// Deletes what hullwright made of `doomed`, what others live in last.
    pub(super) async fn delete(&self, mut doomed: Vec<&Entry>) -> Result<()> {
        doomed.sort_by_key(|entry| Reverse(kinds::stage(&entry.key)));
        for entry in doomed {
            if let Some((address, stored)) = self.cluster.find(&entry.api_version, &entry.key, "").await?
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
        let planned = self.survey.objects.get(&entry.key).map(|seen| seen.marks).unwrap_or_default();
        if KeepMarks::of(stored) != planned {
            return Ok(false);
        }
        let is_approved = self.may_destroy || !self.survey.owners.holds_data(stored);
        ensure!(is_approved, "the plan did not say that {} would be deleted; plan again", entry.key);
        Ok(true)
    }
}
