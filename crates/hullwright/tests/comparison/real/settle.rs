//! Decides from its resources' status that a controller has done all that it ever will.

use std::collections::BTreeMap;
use std::time::Instant;

use model::json::Fields;
use serde_json::Value;

use super::installation::Running;
use crate::batch::Batch;
use crate::cluster::{Cluster, PAUSE, Snapshot, key, list, revision};
use crate::record::Refusals;

/// How a refusal begins for a resource that waits for what does not come.
pub const STUCK: &str = "NeverFinishes";
/// Looks without any change, after which that is assumed. It outlasts the garbage collector's search for new kinds.
const PATIENCE: u32 = 240;
/// A release may retry for ever.
const MOST_ROUNDS: u32 = 6;
const WORKLOADS: [&str; 3] = ["/apis/apps/v1/deployments", "/apis/apps/v1/statefulsets", "/api/v1/namespaces"];

/// How to talk to one controller.
pub struct Dialect {
    /// The collections of its resources, in the order in which they feed each other.
    pub stages: &'static [&'static [&'static str]],
    /// Whether a resource is among the first to notice a commit.
    pub is_first: fn(&Value) -> bool,
    /// The patch that makes it look at a resource now, and not after its interval.
    pub request: fn(&Value) -> Value,
    /// What it is still doing for a resource, given all the others.
    pub work: fn(&Value, &[Value]) -> Option<String>,
    /// The patch that ends a pause between two attempts.
    pub hurry: fn(&Value) -> Option<Value>,
    pub refusal: fn(&Value) -> Option<String>,
}

pub struct Settled {
    pub snapshot: Snapshot,
    pub refusals: Refusals,
}

pub struct Watch<'a> {
    dialect: &'a Dialect,
    cluster: &'a Cluster,
    running: &'a mut Running,
    /// The resource version at which each was given up.
    stuck: BTreeMap<String, Value>,
}

impl<'a> Watch<'a> {
    pub fn new(dialect: &'a Dialect, cluster: &'a Cluster, running: &'a mut Running) -> Self {
        Self { dialect, cluster, running, stuck: BTreeMap::new() }
    }

    /// Tells of a commit. Then every resource is reconciled, as by its interval, until that changes nothing.
    pub async fn settle(mut self, batch: &Batch) -> Settled {
        let resources = self.list(&self.dialect.stages.concat()).await;
        self.request(resources.iter().filter(|resource| (self.dialect.is_first)(resource))).await;
        let mut state = self.state(batch).await;
        let mut has_written = true;
        for _ in 0..MOST_ROUNDS {
            for (position, stage) in self.dialect.stages.iter().enumerate() {
                let mut resources = self.list(stage).await;
                resources.retain(|resource| has_written || state.0.refusals.contains_key(&key(resource)));
                if position > 0 && !resources.is_empty() {
                    self.rest().await;
                }
                self.request(resources.iter()).await;
            }
            let earlier = std::mem::replace(&mut state, self.state(batch).await);
            has_written = earlier.0.snapshot != state.0.snapshot;
            if !has_written && earlier.1 == state.1 {
                break;
            }
        }
        state.0
    }

    /// The outcome so far, and for each refused resource how often it has failed.
    async fn state(&mut self, batch: &Batch) -> (Settled, BTreeMap<String, [Option<i64>; 2]>) {
        let all = self.rest().await;
        let (mut refusals, mut failures) = (Refusals::new(), BTreeMap::new());
        for object in &all {
            if let Some(refusal) = self.refusal(object, &all) {
                refusals.insert(key(object), refusal);
                let counts = ["/status/installFailures", "/status/upgradeFailures"].map(|count| object.number(count));
                failures.insert(key(object), counts);
            }
        }
        (Settled { snapshot: self.cluster.snapshot(batch).await, refusals }, failures)
    }

    async fn list(&self, collections: &[&str]) -> Vec<Value> {
        let mut all = Vec::new();
        for collection in collections {
            all.extend(list(&self.cluster.api, collection).await);
        }
        all
    }

    async fn request(&self, resources: impl Iterator<Item = &Value>) {
        for resource in resources.filter(|resource| !self.is_stuck(resource)) {
            self.cluster.api.merge(resource.text_at("/path"), &(self.dialect.request)(resource)).await.unwrap();
        }
    }

    /// Waits until nothing is at work, and gives all that was watched.
    async fn rest(&mut self) -> Vec<Value> {
        let (mut all, mut listed_at, mut versions, mut idle_looks) = (Vec::new(), String::new(), Vec::new(), 0);
        loop {
            self.running.assert_alive();
            let started = Instant::now();
            if std::mem::replace(&mut listed_at, revision(&self.cluster.api).await) != listed_at {
                all = self.list(&[&self.dialect.stages.concat()[..], &WORKLOADS].concat()).await;
            }
            let pause = (3 * started.elapsed()).clamp(PAUSE, 10 * PAUSE);
            let busy: Vec<_> = all.iter().filter(|one| !self.is_stuck(one) && self.work(one, &all).is_some()).collect();
            let seen: Vec<_> = all.iter().map(|one| version(one).clone()).collect();
            idle_looks = if seen == versions { idle_looks + 1 } else { 0 };
            // One that does not say what it waits for may just be slow.
            let is_mute = busy.iter().any(|one| self.work(one, &all).is_some_and(|work| work.is_empty()));
            if busy.is_empty() || idle_looks == if is_mute { 10 * PATIENCE } else { PATIENCE } {
                self.stuck.extend(busy.iter().map(|one| (key(one), version(one).clone())));
                return all;
            }
            // Only once the others are done, since a retry may need their work.
            let patches: Option<Vec<_>> = busy.iter().map(|one| (self.dialect.hurry)(one)).collect();
            for (resource, patch) in busy.iter().zip(patches.unwrap_or_default()) {
                self.cluster.api.merge(resource.text_at("/path"), &patch).await.unwrap();
            }
            versions = seen;
            tokio::time::sleep(pause).await;
        }
    }

    fn is_stuck(&self, object: &Value) -> bool {
        self.stuck.get(&key(object)) == Some(version(object))
    }

    fn work(&self, object: &Value, all: &[Value]) -> Option<String> {
        if object["metadata"]["deletionTimestamp"].is_string() {
            return Some("being deleted".to_owned());
        }
        let has_all = |field| object.number(field).unwrap_or(0) == object.number("/spec/replicas").unwrap_or(1);
        let is_rolled_out = object["status"]["observedGeneration"] == object["metadata"]["generation"]
            && (["/status/readyReplicas", "/status/updatedReplicas"].into_iter().all(has_all)
                || object.holds("ReplicaFailure"));
        match object.text_at("/kind") {
            "Namespace" => None,
            "Deployment" | "StatefulSet" => (!is_rolled_out).then(|| "rolling out".to_owned()),
            _ => (self.dialect.work)(object, all),
        }
    }

    fn refusal(&self, object: &Value, all: &[Value]) -> Option<String> {
        match object.text_at("/kind") {
            _ if self.is_stuck(object) => self.work(object, all).map(|work| format!("{STUCK}: {work}")),
            "Namespace" | "StatefulSet" => None,
            "Deployment" => {
                object.condition("ReplicaFailure").map(|it| format!("FailedCreate: {}", it.text_at("/message")))
            }
            _ => (self.dialect.refusal)(object),
        }
    }
}

fn version(object: &Value) -> &Value {
    &object["metadata"]["resourceVersion"]
}
