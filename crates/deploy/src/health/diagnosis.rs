//! Why an object is not healthy: its pods, their events and their last log lines.

use anyhow::Result;
use api::{Cluster, encode};
use engine::secrets::redact;
use model::json::Fields;
use model::{ObjectRef, kinds};
use serde_json::Value;

use super::readiness;

const OBJECTS: usize = 3;
const EVENTS: usize = 5;
const LOG_LINES: usize = 15;

/// Indented lines about the first few of `stored`, each after a line break. What cannot be read is said so.
pub(crate) async fn of_objects(cluster: &Cluster, stored: &[&Value]) -> String {
    let mut lines = Vec::new();
    for object in stored.iter().take(OBJECTS) {
        if let Err(error) = describe(cluster, object, &mut lines).await {
            lines.push(format!("cannot look further into {}: {error:#}", ObjectRef::of(object)));
        }
    }
    redact(&lines.iter().map(|line| format!("\n  {line}")).collect::<String>())
}

async fn describe(cluster: &Cluster, object: &Value, lines: &mut Vec<String>) -> Result<()> {
    let key = ObjectRef::of(object);
    let scope = format!("/api/v1/namespaces/{}", encode(key.namespace.as_deref().unwrap_or("default")));
    if kinds::is_core(&key, "Pod") {
        return describe_pod(cluster, &scope, object, lines).await;
    }
    lines.push(format!("{key}: {}", readiness(object).reason().unwrap_or("ready")));
    lines.extend(object.condition("ReplicaFailure").map(|failure| format!("  {}", failure.text_at("/message"))));
    lines.extend(events(cluster, &scope, object).await?);
    if !object["spec"]["selector"]["matchLabels"].is_object() {
        return Ok(());
    }
    let pods = cluster.list(&format!("{scope}/pods?{}", label_selector(object))).await?;
    let is_troubled =
        |pod: &&Value| !pod.holds("Ready") || pod.items_at("/status/containerStatuses").iter().any(has_crashed);
    let troubled = pods.iter().filter(is_troubled).filter(|pod| pod.text_at("/status/phase") != "Succeeded");
    match troubled.max_by_key(|pod| pod.text_at("/metadata/creationTimestamp")) {
        Some(pod) => describe_pod(cluster, &scope, pod, lines).await,
        None => Ok(()),
    }
}

fn has_crashed(container: &Value) -> bool {
    container["lastState"]["terminated"].is_object()
}

async fn describe_pod(cluster: &Cluster, scope: &str, pod: &Value, lines: &mut Vec<String>) -> Result<()> {
    let name = pod.text_at("/metadata/name");
    lines.push(format!("Pod/{name} is {}", pod.text_at("/status/phase")));
    lines.extend(events(cluster, scope, pod).await?);
    let mut containers =
        pod.items_at("/status/initContainerStatuses").iter().chain(pod.items_at("/status/containerStatuses"));
    let Some(container) = containers.find(|container| container["ready"] != true || has_crashed(container)) else {
        return Ok(());
    };
    let container_name = container.text_at("/name");
    for state in ["/state/waiting", "/state/terminated", "/lastState/terminated"] {
        if let Some(state) = container.pointer(state) {
            let exit = state.number("/exitCode").map(|code| format!(", exit status {code}")).unwrap_or_default();
            let words = format!("{}{exit} {}", state.text_at("/reason"), state.text_at("/message"));
            lines.push(format!("  container {container_name}: {}", words.trim_end()));
        }
    }
    // A container that has just been restarted has its last words in the previous log.
    for previous in [false, true] {
        let query = format!("container={}&tailLines={LOG_LINES}&previous={previous}", encode(container_name));
        let reply = cluster.get(&format!("{scope}/pods/{}/log?{query}", encode(name))).await?;
        let log = reply.body.as_str().map_or_else(|| reply.body.to_string(), str::to_owned);
        if reply.is_success() && !log.trim().is_empty() {
            lines.extend(log.lines().map(|line| format!("  log: {line}")));
            break;
        }
    }
    Ok(())
}

async fn events(cluster: &Cluster, scope: &str, object: &Value) -> Result<Vec<String>> {
    let selector = encode(&format!("involvedObject.uid={}", object.text_at("/metadata/uid")));
    let mut events = cluster.list(&format!("{scope}/events?fieldSelector={selector}")).await?;
    events.sort_by(|a, b| a.text_at("/lastTimestamp").cmp(b.text_at("/lastTimestamp")));
    let latest = &events[events.len().saturating_sub(EVENTS)..];
    Ok(latest
        .iter()
        .map(|event| format!("  event {}: {}", event.text_at("/reason"), event.text_at("/message")))
        .collect())
}

/// The query for the pods that `object` selects.
pub(super) fn label_selector(object: &Value) -> String {
    let labels = object["spec"]["selector"]["matchLabels"].entries();
    let pairs: Vec<_> = labels.map(|(name, value)| format!("{name}={}", value.text_at(""))).collect();
    format!("labelSelector={}", encode(&pairs.join(",")))
}
