//! Applying one unit: record, apply, wait, prune.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, anyhow};
use api::{Cluster, PARALLEL_REQUESTS, in_parallel};
use engine::{Progress, RolledBack};
use model::deletions::{Effect, Installed, Risk, goes_first};
use model::inventory::{Entry, Positions, Record, Stage, object_digest};
use model::json::Fields;
use model::{Applier, ObservedUnits, Phase, Unit, UnitOperation};
use serde_json::{Value, json};

use crate::appliers::helm::{self, History};
use crate::release::Rollout;
use crate::sync::Sync;
use crate::{appliers, drift, health, ignored, inventory, secrets};

pub(crate) struct Run<'a> {
    pub cluster: &'a Cluster,
    pub observed: &'a ObservedUnits,
    pub operation: &'a UnitOperation,
    pub may_destroy: bool,
    pub progress: &'a Progress,
}

impl Run<'_> {
    pub async fn apply(&self, unit: &Unit) -> Result<()> {
        let content = unit.applicable().map_err(|reason| anyhow!("{} is not applied, because {reason}", unit.id))?;
        let previous = self.observed.record_of(unit);
        self.uninstall().await?;
        // What may yet be deleted stays on record.
        let is_leaving = |effect| {
            !matches!(effect, Effect::AtRisk(Risk::Moves | Risk::Reinstalled | Risk::StillPruned | Risk::NotYetPruned))
        };
        let mut leaving: Vec<_> =
            self.observed.effects(&unit.id).filter(|(_, effect)| is_leaving(*effect)).map(|(one, _)| one).collect();
        let mut installed = Installed::of(unit);
        if let Some((old, new)) = previous.and_then(|old| old.installed.as_ref()).zip(installed.as_mut())
            && old.hides(new)
        {
            new.package.clone_from(&old.package);
        }
        let release = unit.release_id();
        // Until an upgrade has succeeded, Helm takes these for the release's, and the next one must spare them too.
        let continued = release.as_ref().and_then(|id| self.observed.record_of_release(id));
        leaving.extend(continued.into_iter().flat_map(|old| self.observed.spared(old, Some(unit))));
        let mut record = Record {
            installed,
            release_adopted: previous.is_some_and(|old| old.release_adopted && old.release == release),
            objects: self.entries(unit, &unit.members(), None).await?,
            ..Record::new(unit, content.digest.clone(), Stage::Applying)
        };
        let only_unhealthy =
            previous.filter(|old| old.id == unit.id && old.stage != Stage::Applying && !old.is_outdated(unit, content));
        let intended = record.objects.clone();
        let mut owes_hooks = true;
        match only_unhealthy {
            // Applying it again would run hooks and roll random values for nothing.
            Some(old) if self.is_whole(old).await? => {
                (record.objects, owes_hooks) = (old.objects.clone(), old.stage != Stage::Healthy);
            }
            _ => {
                record.objects = with_leaving(intended.clone(), &leaving);
                inventory::write(self.cluster, &record).await?;
                self.progress.say("applying");
                let sent = self.send(unit, previous, &intended, &record.objects[intended.len()..]).await?;
                let stored = self.entries(unit, &sent.iter().collect::<Vec<_>>(), Some(&intended)).await?;
                record.objects = with_leaving(stored, &leaving);
                record.stage = Stage::Applied;
                inventory::write(self.cluster, &record).await?;
            }
        }
        let mut left: Vec<_> = record.objects.extract_if(.., |entry| entry.leaving).collect();
        health::until_healthy(self.cluster, &record.objects, unit.timeout, self.progress).await?;
        if record.release.is_none() && owes_hooks {
            self.sync(unit, previous).run_hooks(Phase::After).await?;
        }
        let effects: HashMap<_, _> =
            self.observed.effects(&unit.id).map(|(entry, effect)| (&entry.key, effect)).collect();
        self.prune(&left, |_| true).await?;
        left.retain(|entry| {
            effects.get(&entry.key).is_some_and(|effect| *effect != Effect::Deleted && is_leaving(*effect))
        });
        record.objects.extend(left);
        record.stage = Stage::Healthy;
        inventory::write(self.cluster, &record).await
    }

    /// Whether all that `record` names is still there, as it was applied.
    async fn is_whole(&self, record: &Record) -> Result<bool> {
        if let Some(id) = &record.release
            && History::read(self.cluster, id).await?.status() != Some("deployed")
        {
            return Ok(false);
        }
        Ok(self.look_at(record).await?.iter().all(|edited| *edited == Some(false)))
    }

    /// For each object that should exist, whether it was edited by hand; none if it is missing.
    async fn look_at(&self, record: &Record) -> Result<Vec<Option<bool>>> {
        let look = async |entry: &Entry| {
            let stored = self.cluster.find(&entry.api_version, &entry.key, "").await?;
            Ok(stored.map(|(_, stored)| !drift::edits(&entry.shape, &stored).is_empty()))
        };
        in_parallel(PARALLEL_REQUESTS, record.objects.iter().filter(|entry| entry.is_expected()).map(look)).await
    }

    /// Entries for `objects`: before they are sent, or afterwards, given the entries from `before`.
    async fn entries(&self, unit: &Unit, objects: &[&Value], before: Option<&[Entry]>) -> Result<Vec<Entry>> {
        let named: Vec<_> = objects.iter().filter(|object| !object.text_at("/metadata/name").is_empty()).collect();
        let positions = Positions::of(before.unwrap_or_default());
        let intended = |object| before.map(|before| positions.find(unit, object).map(|position| &before[position]));
        let entries = named.iter().map(|object| self.entry(unit, object, intended(object)));
        let mut entries = in_parallel(PARALLEL_REQUESTS, entries).await?;
        let provenance = unit.provenance();
        for (entry, object) in entries.iter_mut().zip(named) {
            // All of a Secret is hidden anyway.
            let lines = provenance.secrets_in(object).into_keys().filter(|_| entry.key.kind != "Secret");
            let own = lines.map(|line| secrets::line_digest(&line)).collect::<BTreeSet<_>>();
            // Until it is sent, the cluster has the object with its earlier secrets.
            entry.secrets = match self.observed.any_entry(&entry.key).filter(|_| before.is_none()) {
                Some(earlier) => earlier.secrets.as_ref().map(|earlier| earlier | &own),
                None => Some(own),
            };
        }
        Ok(entries)
    }

    /// Once the objects are sent, `before` has the entry that was intended for this one, if there was any.
    async fn entry(&self, unit: &Unit, object: &Value, before: Option<Option<&Entry>>) -> Result<Entry> {
        let Some((address, stored)) = self.cluster.stored(object, &unit.namespace).await? else {
            let [guess, _] = unit.possible_keys(object);
            let key = self.cluster.address_of(object, &unit.namespace).await?.map_or(guess, |address| address.key);
            return Ok(Entry { made: true, ..Entry::new(unit, object, key) });
        };
        let uid = stored.text_at("/metadata/uid");
        let (made, digest) = match before {
            Some(Some(intended)) => (intended.made, intended.digest.clone()),
            Some(None) => (true, object_digest(object)),
            None => (self.observed.made(&address.key, uid), object_digest(object)),
        };
        let is_watched = before.is_some() && !appliers::is_left_alone(unit, object);
        let shape = if is_watched { drift::shape(&ignored::without_them(unit, object), &stored) } else { Value::Null };
        Ok(Entry { uid: Some(uid.to_owned()), made, digest, shape, ..Entry::new(unit, object, address.key) })
    }

    /// Applies the unit with its own applier, and returns the objects that were sent.
    async fn send(
        &self,
        unit: &Unit,
        previous: Option<&Record>,
        intended: &[Entry],
        leaving: &[Entry],
    ) -> Result<Vec<Value>> {
        let Self { cluster, progress, .. } = *self;
        // The plan has said that hand edits are undone, and whoever made them now owns those fields.
        let forced;
        let unit = match previous {
            Some(previous) if !unit.applier.force_conflicts && self.look_at(previous).await?.contains(&Some(true)) => {
                forced = Unit { applier: Applier { force_conflicts: true, ..unit.applier.clone() }, ..unit.clone() };
                &forced
            }
            _ => unit,
        };
        appliers::ensure_namespace(cluster, unit).await?;
        if let (Some(id), Some(release)) = (unit.release_id(), unit.release()) {
            if unit.declaration.is_none() || unit.applier.take_ownership {
                self.hand_to_helm(unit).await?;
            }
            let record = self.observed.record_of_release(&id);
            let mut spared = record.map(|old| self.observed.spared(old, Some(unit))).unwrap_or_default();
            spared.retain(|entry| !self.observed.objects[&entry.key].marks.helm);
            self.set_resource_policy(&spared, "keep".into()).await?;
            let is_marked = |entry: &Entry| self.observed.objects.get(&entry.key).is_some_and(|seen| seen.marks.helm);
            let protected =
                intended.iter().filter(|entry| !entry.made || is_marked(entry)).map(|entry| &entry.key).collect();
            let may_destroy = self.may_destroy;
            let sent = Rollout { cluster, unit, id: &id, release, may_destroy, protected, progress }.run().await;
            self.set_resource_policy(&spared, Value::Null).await?;
            if let Some(previous) =
                previous.filter(|old| old.id == unit.id && sent.as_ref().is_err_and(|error| error.is::<RolledBack>()))
            {
                inventory::write(cluster, previous).await?;
            }
            return sent;
        }
        let (sync, objects) = (self.sync(unit, previous), unit.members());
        let leaving = if unit.is_application() { leaving } else { &[] };
        let prune = async |wave| self.prune(leaving, |old| goes_first(unit, old) && unit.wave(old) <= wave).await;
        if let Err(error) = sync.send(&objects, prune).await {
            // The first failure is the one to report.
            let _ = sync.run_hooks(Phase::OnFailure).await;
            return Err(error);
        }
        Ok(objects.into_iter().cloned().collect())
    }

    fn sync<'u>(&'u self, unit: &'u Unit, previous: Option<&Record>) -> Sync<'u> {
        let guarded = (!self.may_destroy).then_some(&self.observed.owners);
        Sync { cluster: self.cluster, unit, is_upgrade: previous.is_some(), guarded, progress: self.progress }
    }

    /// Lets Helm adopt what hullwright made for another unit, release or applier.
    async fn hand_to_helm(&self, unit: &Unit) -> Result<()> {
        for (object, _) in self.observed.adopted(unit).collect::<Vec<_>>() {
            if let Some((address, stored)) = self.cluster.stored(object, &unit.namespace).await?
                && self.observed.made(&address.key, stored.text_at("/metadata/uid"))
            {
                self.cluster.merge(&address.path(), &helm::ownership(unit)).await?.accepted()?;
            }
        }
        Ok(())
    }

    /// An upgrade leaves an object alone whose stored form asks for that.
    async fn set_resource_policy(&self, entries: &[&Entry], policy: Value) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {"helm.sh/resource-policy": policy}}});
        for entry in entries {
            if let Some((address, _)) = self.cluster.find(&entry.api_version, &entry.key, "").await? {
                self.cluster.merge(&address.path(), &patch).await?.accepted()?;
            }
        }
        Ok(())
    }
}

/// `staying`, and those of `deleted` that are not among them: a chart may render more on a cluster than for the plan.
fn with_leaving(mut staying: Vec<Entry>, deleted: &[&Entry]) -> Vec<Entry> {
    let mut keys: HashSet<_> = staying.iter().map(|entry| entry.key.clone()).collect();
    for &entry in deleted {
        if keys.insert(entry.key.clone()) {
            staying.push(Entry { leaving: true, ..entry.clone() });
        }
    }
    staying
}
