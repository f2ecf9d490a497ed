//! Looking at what an applier got through, for damage that the server does not refuse.

use std::collections::HashSet;

use anyhow::Result;
use api::{Address, PARALLEL_REQUESTS, encode, in_parallel};
use deploy::appliers;
use model::json::{Fields, replacing};
use model::{ObjectRef, Unit, kinds};
use project::ApplierKind;
use serde_json::Value;

use super::incident::{Cause, Incident};
use super::replay::{Outcome, Replay};
use super::webhooks::Webhooks;
use super::{compare, pods};
use crate::revision::Member;

/// One object's examination.
struct Seen<'a> {
    unit: &'a Unit,
    key: ObjectRef,
    sent: &'a Value,
    stored: Option<Value>,
    incidents: Vec<(Cause, String)>,
}

impl<'r> Replay<'r> {
    /// Adds to `outcome` what is stored, and all that is wrong with it. It runs once every unit is applied.
    pub(super) async fn examine(&self, units: &[&Unit], outcome: &mut Outcome) -> Result<()> {
        let (mut objects, mut hooks) = (Vec::new(), Vec::new());
        for &unit in units {
            objects.extend(outcome.sent.get(&unit.id).into_iter().flatten().map(|sent| (unit, sent)));
            hooks.extend(self.revision.members(&unit.id).iter().filter(|member| is_run(member)));
        }
        let looks = objects.iter().map(|(unit, sent)| self.examine_object(unit, sent));
        let mut seen = in_parallel(PARALLEL_REQUESTS, looks).await?;
        seen.extend(self.try_hooks(&hooks).await?);
        let limited = self.stubs.enforce_quotas(true).await?;
        let charges = in_parallel(PARALLEL_REQUESTS, seen.iter().map(|seen| self.try_quota(seen, &limited))).await?;
        for (seen, refusal) in seen.iter_mut().zip(charges) {
            seen.incidents.extend(refusal.map(|words| (Cause::Refused, words)));
        }
        let trials = in_parallel(PARALLEL_REQUESTS, seen.iter().map(|seen| self.try_pods(seen))).await?;
        self.stubs.enforce_quotas(false).await?;
        for (mut seen, refusals) in seen.into_iter().zip(trials) {
            if !refusals.is_empty() {
                // The server's warning about the workload says the same, less surely.
                seen.incidents.retain(|(_, words)| !words.starts_with("would violate PodSecurity"));
            }
            seen.incidents.extend(refusals.into_iter().map(|words| (Cause::PodRefused, words)));
            for (cause, words) in seen.incidents {
                outcome.incidents.push(Incident::new(seen.unit, &seen.key, cause, words));
            }
            outcome.stored.extend(seen.stored.map(|stored| (seen.key, (seen.sent.clone(), stored))));
        }
        self.name_webhooks(units, &mut outcome.incidents);
        Ok(())
    }

    async fn examine_object<'a>(&self, unit: &'a Unit, sent: &'a Value) -> Result<Seen<'a>> {
        let mut seen = Seen { unit, key: self.revision.key(unit, sent), sent, stored: None, incidents: Vec::new() };
        if kinds::is_crd(&seen.key) || appliers::is_left_alone(unit, sent) {
            return Ok(seen);
        }
        let Some((address, stored)) = self.cluster.stored(sent, &unit.namespace).await? else { return Ok(seen) };
        let as_new = self.cluster.try_create(&address.collection, sent).await?;
        seen.incidents.extend(as_new.warnings.iter().map(|warning| (Cause::ServerWarning, warning.clone())));
        seen.incidents.extend(as_new.refusal_as_new().map(|words| (Cause::RefusedWhenNew, words)));
        if let Some((old_sent, old_stored)) = self.earlier.and_then(|earlier| earlier.stored.get(&seen.key))
            && old_sent != sent
        {
            if let Some(fresh) = self.as_if_fresh(&address, sent, &stored).await? {
                seen.incidents.extend(compare::with_fresh(sent, &fresh, &stored));
            }
            seen.incidents.extend(compare::stays_headless(sent, &stored));
            seen.incidents.extend(compare::fallbacks((old_sent, old_stored), (sent, &stored)));
        }
        // Unknown fields have their own rule. Only what a replacement lacks too is not the doing of a merge.
        if !as_new.warnings.iter().any(|warning| warning.starts_with("unknown field"))
            && !compare::discarded(sent, &stored).is_empty()
            && let Some(fresh) = self.as_if_fresh(&address, sent, &stored).await?
        {
            seen.incidents.extend(compare::discarded(sent, &fresh));
        }
        seen.stored = Some(stored);
        Ok(seen)
    }

    /// What the server would store for `sent` if no merge stood between: a replacement keeps only what it allocated.
    async fn as_if_fresh(&self, address: &Address, sent: &Value, stored: &Value) -> Result<Option<Value>> {
        let reply = self.cluster.put(&format!("{}?dryRun=All", address.path()), &replacing(sent, stored)).await?;
        Ok(reply.is_success().then_some(reply.body))
    }

    /// Hooks are recreated each time, and nothing can run here: they are validated, not awaited.
    async fn try_hooks<'a>(&self, hooks: &[&'a Member<'a>]) -> Result<Vec<Seen<'a>>> {
        for hook in hooks {
            if kinds::governs_admission(&hook.key) {
                self.stubs.seed(Some(hook.unit), hook.value()).await?;
            }
        }
        in_parallel(PARALLEL_REQUESTS, hooks.iter().map(|hook| self.try_hook(hook))).await
    }

    async fn try_hook<'a>(&self, hook: &'a Member<'a>) -> Result<Seen<'a>> {
        let (unit, sent) = (hook.unit, hook.value());
        let mut seen = Seen { unit, key: hook.key.clone(), sent, stored: None, incidents: Vec::new() };
        let Some(address) = self.cluster.address_of(sent, &unit.namespace).await? else {
            seen.incidents.push((Cause::Refused, appliers::no_such_kind(sent)));
            return Ok(seen);
        };
        let server_side = matches!(unit.applier.kind, ApplierKind::Server | ApplierKind::Helm4);
        let reply = if server_side && !sent.text_at("/metadata/name").is_empty() {
            self.cluster.apply(&format!("{}?dryRun=All&fieldManager=hook&force=true", address.path()), sent).await?
        } else {
            let validation =
                if unit.applier.kind == ApplierKind::Helm3 || unit.is_application() { "Warn" } else { "Strict" };
            self.cluster.post(&format!("{}?dryRun=All&fieldValidation={validation}", address.collection), sent).await?
        };
        seen.incidents.extend(reply.refusal().filter(|_| reply.code != 409).map(|words| (Cause::Refused, words)));
        seen.incidents.extend(reply.warnings.iter().map(|warning| (Cause::ServerWarning, warning.clone())));
        seen.stored = reply.is_success().then_some(reply.body);
        Ok(seen)
    }

    /// A quota's refusal of an object that is new or asks for something else, in one of the `limited` namespaces.
    async fn try_quota(&self, seen: &Seen<'_>, limited: &HashSet<String>) -> Result<Option<String>> {
        let old = self.earlier.and_then(|earlier| earlier.stored.get(&seen.key));
        // A quota that comes later takes nothing away, and an update is charged only for what it adds.
        let charged = |object: &Value| {
            let spec = &object["spec"];
            [spec["resources"].clone(), spec["type"].clone()]
        };
        if seen.stored.is_none()
            || old.is_some_and(|(old, _)| charged(old) == charged(seen.sent))
            || seen.key.namespace.as_ref().is_none_or(|namespace| !limited.contains(namespace))
        {
            return Ok(None);
        }
        let Some(address) = self.cluster.address_of(seen.sent, &seen.unit.namespace).await? else { return Ok(None) };
        // Quotas are consulted before the server notices that the name is taken.
        let reply = self.cluster.try_create(&address.collection, seen.sent).await?;
        Ok(reply.refusal().filter(|words| words.contains("exceeded quota") || words.contains("failed quota")))
    }

    /// The server's refusals of the pod and the PVCs that a workload's controller would ask for.
    async fn try_pods(&self, seen: &Seen<'_>) -> Result<Vec<String>> {
        let (Some(stored), Some(namespace)) = (&seen.stored, &seen.key.namespace) else { return Ok(Vec::new()) };
        let mut wanted: Vec<_> = pods::pod_of(stored).map(|pod| ("pods", pod)).into_iter().collect();
        wanted.extend(pods::claims_of(stored).into_iter().map(|claim| ("persistentvolumeclaims", claim)));
        let mut refusals = Vec::new();
        for (resource, object) in wanted {
            let path = format!("/api/v1/namespaces/{}/{resource}?dryRun=All", encode(namespace));
            let reply = self.cluster.post(&path, &object).await?;
            refusals.extend(reply.refusal().filter(|_| reply.code != 409));
        }
        Ok(refusals)
    }

    fn name_webhooks(&self, units: &[&Unit], incidents: &mut Vec<Incident>) {
        let webhooks = Webhooks::of(self.revision);
        for member in units.iter().flat_map(|unit| self.revision.members(&unit.id)) {
            for (name, mutating) in webhooks.judging(self.revision, member) {
                incidents.push(Incident::new(member.unit, &member.key, Cause::Webhook { mutating }, name));
            }
        }
    }
}

/// Whether `member` is a hook that its applier runs. Tests run only where a HelmRelease asks for them.
fn is_run(member: &Member) -> bool {
    let mut events = member.value().annotation("helm.sh/hook").split(',');
    let only_tests = events.all(|event| event.trim().starts_with("test"));
    let tested = member.unit.settings.helm.test.is_some();
    member.object.hook && (tested || !only_tests) && member.value().annotation("argocd.argoproj.io/hook") != "Skip"
}
