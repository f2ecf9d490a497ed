//! Sending a unit without Helm: in stages and Argo CD's waves, with its hooks around them.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};
use api::Cluster;
use engine::Progress;
use model::deletions::{DataOwners, may_hold_data};
use model::inventory::Entry;
use model::json::Fields;
use model::{ARGO_HOOK, HELM_HOOK, ObjectRef, Phase, Unit, kinds, some_of};
use serde_json::Value;

use crate::appliers::Refused;
use crate::retrier::Retrier;
use crate::{appliers, health, owners, secrets};

pub(crate) struct Sync<'a> {
    pub cluster: &'a Cluster,
    pub unit: &'a Unit,
    pub is_upgrade: bool,
    /// What tells which objects must not be recreated. None where the user has agreed to lose data.
    pub guarded: Option<&'a DataOwners>,
    pub progress: &'a Progress,
}

impl Sync<'_> {
    /// Sends `objects`. Each wave begins with `prune`, and each but the last is healthy before the next begins.
    pub async fn send(&self, objects: &[&Value], prune: impl AsyncFn(i64) -> Result<()>) -> Result<()> {
        // Hooks may live in the unit's own namespaces, and be of its own kinds.
        let (foundations, rest): (Vec<&Value>, Vec<&Value>) =
            objects.iter().partition(|object| kinds::stage(&ObjectRef::of(object)) == 0);
        self.send_without_hooks(&foundations).await?;
        self.run_hooks(Phase::Before).await?;
        let mut waves = BTreeMap::<i64, (Vec<&Value>, Vec<&Value>)>::new();
        rest.into_iter().for_each(|object| waves.entry(self.unit.wave(object)).or_default().0.push(object));
        self.unit
            .hooks(Phase::During, self.is_upgrade)
            .into_iter()
            .for_each(|hook| waves.entry(self.unit.wave(hook)).or_default().1.push(hook));
        while let Some((wave, (objects, hooks))) = waves.pop_first() {
            prune(wave).await?;
            self.send_without_hooks(&objects).await?;
            self.run(hooks).await?;
            if !waves.is_empty() {
                self.await_health(&objects).await?;
            }
        }
        Ok(())
    }

    pub async fn send_without_hooks(&self, objects: &[&Value]) -> Result<()> {
        let mut retrier = Retrier::new(self.unit, self.progress);
        let expendable = |stored: &Value| self.guarded.is_none_or(|owners| !owners.holds_data(stored));
        for batch in appliers::stages(objects.iter().copied()) {
            refuse(self.unit, &retrier.send(self.cluster, &batch, &expendable).await?)?;
        }
        Ok(())
    }

    pub async fn run_hooks(&self, phase: Phase) -> Result<()> {
        self.run(self.unit.hooks(phase, self.is_upgrade)).await
    }

    /// Runs hooks by weight, each recreated and awaited.
    async fn run(&self, mut hooks: Vec<&Value>) -> Result<()> {
        hooks.sort_by_key(|hook| (self.unit.wave(hook), hook["kind"] == "Job" || hook["kind"] == "Pod"));
        let mut spent = Vec::new();
        for hook in hooks {
            let mut hook = hook.clone();
            if hook.text_at("/metadata/name").is_empty() {
                hook["metadata"]["name"] =
                    format!("{}{}", hook.text_at("/metadata/generateName"), system::random_hex(3)?).into();
            }
            self.remove(&hook).await?;
            self.send_without_hooks(&[&hook]).await?;
            let ended = self.await_health(&[&hook]).await;
            let (helm, argo) =
                if ended.is_ok() { ("hook-succeeded", "HookSucceeded") } else { ("hook-failed", "HookFailed") };
            let goes = hook.lists("helm.sh/hook-delete-policy", helm)
                || hook.lists("argocd.argoproj.io/hook-delete-policy", argo);
            if goes && ended.is_err() {
                self.remove(&hook).await?;
            }
            ended?;
            spent.extend(goes.then_some(hook));
        }
        for hook in &spent {
            self.remove(hook).await?;
        }
        Ok(())
    }

    /// Deletes the object of this name only if it is a hook, and holds no data.
    async fn remove(&self, hook: &Value) -> Result<()> {
        let is_hook = |stored: &Value| [HELM_HOOK, ARGO_HOOK].iter().any(|mark| !stored.annotation(mark).is_empty());
        match self.cluster.stored(hook, &self.unit.namespace).await? {
            Some((address, stored)) if is_hook(&stored) && !self.holds_data(hook).await? => {
                self.cluster.delete(&address.path(), None).await
            }
            _ => Ok(()),
        }
    }

    async fn holds_data(&self, hook: &Value) -> Result<bool> {
        Ok(may_hold_data(hook)
            && !owners::among(&owners::read(self.cluster).await?, self.cluster, self.unit, vec![hook])
                .await?
                .is_empty())
    }

    async fn await_health(&self, objects: &[&Value]) -> Result<()> {
        let mut entries = Vec::new();
        for &object in objects {
            let address = self.cluster.address_of(object, &self.unit.namespace).await?;
            entries
                .extend(address.map(|address| Entry { awaited: true, ..Entry::new(self.unit, object, address.key) }));
        }
        health::until_healthy(self.cluster, &entries, self.unit.timeout, self.progress).await
    }
}

/// An error with each refusal at its file and line, if there is any.
pub(crate) fn refuse(unit: &Unit, refusals: &[Refused]) -> Result<()> {
    if refusals.is_empty() {
        return Ok(());
    }
    let objects: HashMap<_, _> = unit.objects().iter().rev().map(|object| (object.key(), object)).collect();
    let explain = |refused: &Refused| match objects.get(&refused.key) {
        Some(object) => format!("\n{}: {}", object.locate(&[]), secrets::in_words(&object.value, &refused.message)),
        None => format!("\n{}: {}", unit.location, refused.message),
    };
    let keys = refusals.iter().map(|refused| &refused.key);
    bail!("the API server refused {}{}", some_of(keys), refusals.iter().map(explain).collect::<String>())
}
