//! The life of a Helm release: attempts, and what undoes a failed one.

use std::collections::{HashMap, HashSet};

use anyhow::{Error, Result, anyhow};
use api::{Cluster, OUTAGE_LIMIT, retry, tells_of_outage};
use engine::{Progress, RolledBack};
use model::deletions::may_hold_data;
use model::{HelmAction, KeepMarks, ObjectRef, Readiness, Release, ReleaseId, Remedy, Unit, deletions, some_of};
use serde_json::Value;

use crate::appliers::helm::{self, Deployment, History};
use crate::health::{diagnosis, readiness};
use crate::retrier::Retrier;
use crate::sync::refuse;
use crate::{owners, secrets};

pub(crate) struct Rollout<'a> {
    pub cluster: &'a Cluster,
    pub unit: &'a Unit,
    pub id: &'a ReleaseId,
    pub release: &'a Release,
    /// Whether the user has agreed to this step deleting data.
    pub may_destroy: bool,
    /// The objects that were there before the release, or have been marked to be kept since. Helm would delete both.
    pub protected: HashSet<&'a ObjectRef>,
    pub progress: &'a Progress,
}

impl Rollout<'_> {
    /// Installs or upgrades, and returns the objects that were sent. An error that is [`RolledBack`] left the old release.
    pub async fn run(&self) -> Result<Vec<Value>> {
        // As in Flux, installs and upgrades are counted apart.
        let mut failures = [0, 0];
        loop {
            let mut history = History::read(self.cluster, self.id).await?;
            history.unlock(self.cluster, self.id).await?;
            let (target, is_upgrade) = (history.last_good(), history.is_installed());
            let action = self.unit.settings.helm.action(is_upgrade);
            let had = self.last_good_objects(target.filter(|_| is_upgrade), action).await?;
            let brings_data = self.unit.members().into_iter().any(|object| {
                (may_hold_data(object) || self.is_protected(object)) && !had.contains_key(&ObjectRef::of(object))
            });
            let error = match self.attempt(action, self.may_destroy || !brings_data).await? {
                Ok(sent) => match self.failed_test(action).await? {
                    None => return Ok(sent),
                    Some(error) => error,
                },
                // A chart that does not render has changed nothing, and would not render next time either.
                Err(error) if History::read(self.cluster, self.id).await?.status() != Some("failed") => {
                    return Err(error);
                }
                Err(error) => error,
            };
            let failures = &mut failures[usize::from(is_upgrade)];
            *failures += 1;
            let remedy = action.remedy_after(*failures);
            let lost = self.at_stake(remedy, &had).await?;
            match (remedy, target) {
                (None, _) => return Err(error),
                _ if !lost.is_empty() && !self.may_destroy => {
                    let id = &self.unit.id;
                    return Err(anyhow!(
                        "{error:#}\nit is left as it is, because undoing it would delete {}; to allow that, add --allow-destroy={id}",
                        some_of(&lost)
                    ));
                }
                (Some(Remedy::Rollback), Some(revision)) => {
                    self.roll_back(revision).await.map_err(|also| anyhow!("{error:#}\n{also:#}"))?
                }
                _ => {
                    self.progress.say("it failed; uninstalling");
                    helm::uninstall(
                        self.cluster,
                        self.unit.applier.kind,
                        self.id,
                        !self.unit.pruning.removal.skips_hooks,
                    )
                    .await?;
                }
            }
            if *failures > action.retry_limit() {
                return Err(if remedy == Some(Remedy::Rollback) {
                    error.context(RolledBack)
                } else {
                    error.context("uninstalled")
                });
            }
        }
    }

    async fn attempt(&self, action: &HelmAction, may_clean_up: bool) -> Result<Result<Vec<Value>, Error>> {
        let Self { cluster, id, release, .. } = *self;
        let unit = &Unit { timeout: action.timeout.unwrap_or(self.unit.timeout), ..self.unit.clone() };
        let Release { chart, values, post_renderers, .. } = release;
        let deployment = Deployment { unit, id, chart, values, post_renderers, run_hooks: !action.skips_hooks };
        let mut retrier = Retrier::new(unit, self.progress);
        let once = || async {
            let mut history = History::read(cluster, id).await?;
            history.unlock(cluster, id).await?;
            refuse(unit, &helm::apply_crds(cluster, unit, &history).await?)?;
            let adjust = |helm: programs::Command| {
                helm.args(self.flags(action))
                    .args((action.cleans_up && may_clean_up).then_some("--cleanup-on-fail"))
                    .args(action.skips_validation.then_some("--disable-openapi-validation"))
            };
            deployment.run(cluster, &history, adjust).await
        };
        let is_outage = |ended: &Result<Result<_, String>>| {
            let is_outage = matches!(ended, Ok(Err(words)) if tells_of_outage(words));
            if is_outage {
                self.progress.say("the API server is unavailable; trying again");
            }
            is_outage
        };
        loop {
            match retry(OUTAGE_LIMIT, &once, is_outage).await? {
                Ok(sent) => return Ok(Ok(sent)),
                Err(words) if retrier.retries(&words).await => retrier.await_webhooks(cluster).await?,
                Err(words) => {
                    let words =
                        unit.members().into_iter().fold(words, |words, object| secrets::in_words(object, &words));
                    return Ok(Err(anyhow!("helm failed: {words}{}", self.diagnose().await)));
                }
            }
        }
    }

    /// Runs the chart's tests if the unit asks for that. A failure counts as one of the `action` before.
    async fn failed_test(&self, action: &HelmAction) -> Result<Option<Error>> {
        let Some(test) = &self.unit.settings.helm.test else { return Ok(None) };
        self.progress.say("running its tests");
        let Some(words) = helm::test(self.cluster, self.unit, self.id, test, self.may_destroy).await? else {
            return Ok(None);
        };
        let words = self.unit.objects().iter().fold(words, |words, object| secrets::in_words(&object.value, &words));
        self.progress.say(format!("a test has failed: {words}"));
        Ok((!action.ignores_test_failures).then(|| anyhow!("a test of the chart has failed: {words}")))
    }

    fn is_protected(&self, object: &Value) -> bool {
        self.unit.possible_keys(object).iter().any(|key| self.protected.contains(key))
    }

    /// What the pods have to say, before a remedy takes them away.
    async fn diagnose(&self) -> String {
        let mut unready = Vec::new();
        for object in self.unit.objects() {
            let stored = self.cluster.stored(&object.value, &self.unit.namespace).await.ok().flatten();
            unready.extend(stored.map(|(_, stored)| stored).filter(|stored| readiness(stored) != Readiness::Ready));
        }
        diagnosis::of_objects(self.cluster, &unready.iter().collect::<Vec<_>>()).await
    }

    async fn roll_back(&self, revision: u64) -> Result<()> {
        self.progress.say(format!("it failed; rolling back to revision {revision}"));
        let rollback = &self.unit.settings.helm.rollback;
        let flags = self.flags(rollback).chain(rollback.skips_hooks.then(|| "--no-hooks".to_owned()));
        helm::roll_back(self.cluster, self.unit, self.id, revision, flags.collect()).await
    }

    /// Helm does the waiting, so that its history says which revision failed.
    fn flags(&self, action: &HelmAction) -> impl Iterator<Item = String> {
        let wait = if self.unit.applier.kind == project::ApplierKind::Helm4 { "--wait=watcher" } else { "--wait" };
        let waits = [action.waits.then_some(wait), action.waits_for_jobs.then_some("--wait-for-jobs")];
        waits
            .into_iter()
            .flatten()
            .map(str::to_owned)
            .chain(action.max_history.map(|max| format!("--history-max={max}")))
    }

    /// The objects that a rollback keeps. One that an earlier failed upgrade made is not among them.
    async fn last_good_objects(&self, revision: Option<u64>, action: &HelmAction) -> Result<HashMap<ObjectRef, Value>> {
        if revision.is_none() || (action.remedy_after(1).is_none() && !action.cleans_up) {
            return Ok(HashMap::new());
        }
        let objects = helm::manifest(self.cluster, self.unit.applier.kind, self.id, revision).await?;
        Ok(objects.into_iter().map(|object| (ObjectRef::of(&object), object)).collect())
    }

    /// The data and protected objects that `remedy` would delete, by what Helm really sent: a chart may render more on a cluster.
    async fn at_stake(&self, remedy: Option<Remedy>, had: &HashMap<ObjectRef, Value>) -> Result<Vec<ObjectRef>> {
        let Some(remedy) = remedy else { return Ok(Vec::new()) };
        let failed = helm::manifest(self.cluster, self.unit.applier.kind, self.id, None).await?;
        let goes = |object: &&Value| {
            !KeepMarks::of(object).helm && (remedy == Remedy::Uninstall || !had.contains_key(&ObjectRef::of(object)))
        };
        let owners = owners::read(self.cluster).await?;
        let mut lost = owners::among(&owners, self.cluster, self.unit, failed.iter().filter(goes).collect()).await?;
        let protected =
            failed.iter().filter(goes).filter(|object| self.is_protected(object) && !deletions::holds_data(object));
        lost.extend(protected.map(ObjectRef::of));
        for object in failed.iter().filter(|_| remedy == Remedy::Rollback) {
            let key = ObjectRef::of(object);
            lost.extend(had.get(&key).into_iter().flat_map(|good| deletions::shed_claims(&key, object, good, 1)));
        }
        Ok(lost)
    }
}
