//! Whether the pods of an object stay up. A container without a probe is ready from its start until it crashes.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use api::{Cluster, PARALLEL_REQUESTS, encode, in_parallel};
use engine::Progress;
use jiff::Timestamp;
use model::json::Fields;
use model::{ObjectRef, kinds};
use serde_json::Value;

use super::diagnosis;

/// How long a container must have run. Kubernetes counts whole seconds, so it is up to one more or less.
const STEADY_SECONDS: i64 = 4;
const PAUSE_BETWEEN_POD_LISTS: Duration = Duration::from_millis(500);
/// A container whose last run was no longer than this must outlast that run too.
const SHORT_RUN_SECONDS: i64 = 30;

/// Tells a crash loop from a container that crashes until what it needs is there.
#[derive(Default)]
pub(super) struct Crashes {
    looked: Option<Instant>,
    /// How many objects were not ready when all of those were down, and their restarts by then.
    all_down: Option<(usize, i64)>,
}

impl Crashes {
    /// The words for a container that has crashed again, with nothing left in its unit that it could wait for.
    pub async fn again(&mut self, cluster: &Cluster, unready: &[&Value]) -> Option<String> {
        if self.looked.get_or_insert_with(Instant::now).elapsed() < PAUSE_BETWEEN_POD_LISTS {
            return None;
        }
        self.looked = None;
        // An older pod may be the broken one that this change replaces.
        let looks = unready.iter().map(|object| containers(cluster, object, true));
        let all = in_parallel(PARALLEL_REQUESTS, looks).await.ok()?;
        let restarts = all.iter().map(|containers| containers.restarts).sum();
        let down = all.into_iter().map(|containers| containers.down).collect::<Option<Vec<_>>>()?;
        self.all_down = self.all_down.filter(|(count, _)| *count == unready.len());
        let (_, earlier) = *self.all_down.get_or_insert((unready.len(), restarts));
        down.into_iter().next().filter(|_| restarts > earlier)
    }
}

/// Returns once the containers of the `ready` objects have run for a moment. One that ends meanwhile is an error.
pub(super) async fn until_steady(cluster: &Cluster, ready: &[Value], progress: &Progress) -> Result<()> {
    let look = async |objects: &[&Value]| {
        in_parallel(PARALLEL_REQUESTS, objects.iter().map(|object| containers(cluster, object, false))).await
    };
    let first = look(&ready.iter().collect::<Vec<_>>()).await?;
    let end = Instant::now() + Duration::from_secs(first.iter().map(|one| one.on_trial).max().unwrap_or(0));
    let is_watched = |(_, first): &(&Value, Containers)| first.on_trial > 0 || first.down.is_some();
    let (watched, first): (Vec<_>, Vec<_>) = ready.iter().zip(first).filter(is_watched).unzip();
    let Some(named) = watched.first() else { return Ok(()) };
    progress.say(format!("watching that {} stays healthy", ObjectRef::of(named)));
    loop {
        let is_over = Instant::now() >= end;
        let now = look(&watched).await?;
        for ((object, first), now) in watched.iter().zip(&first).zip(&now) {
            let restarted = (now.restarts > first.restarts).then_some("a container has restarted");
            if let Some(crash) = now.down.as_deref().or(first.down.as_deref()).or(restarted) {
                let details = diagnosis::of_objects(cluster, &[object]).await;
                bail!("{} does not stay healthy: {crash}{details}", ObjectRef::of(object));
            }
        }
        if is_over || now.iter().all(|containers| containers.on_trial == 0) {
            return Ok(());
        }
        tokio::time::sleep(PAUSE_BETWEEN_POD_LISTS / 2).await;
    }
}

/// What the containers of one object are doing.
#[derive(Debug, Default)]
struct Containers {
    /// How often they have been restarted, in all.
    restarts: i64,
    /// One that has ended and is not running again, in words.
    down: Option<String>,
    /// For how many more seconds the youngest must run.
    on_trial: u64,
}

/// The containers of `object`, if it keeps pods running; with `only_newest`, those of its newest pod.
async fn containers(cluster: &Cluster, object: &Value, only_newest: bool) -> Result<Containers> {
    let key = ObjectRef::of(object);
    let selector = match kinds::is_core(&key, "Pod") {
        true => format!("fieldSelector={}", encode(&format!("metadata.name={}", key.name))),
        false if key.group != "apps" || kinds::pod_template(&key).is_none() => return Ok(Containers::default()),
        false => diagnosis::label_selector(object),
    };
    let namespace = encode(key.namespace.as_deref().unwrap_or_default());
    let reply = cluster.get(&format!("/api/v1/namespaces/{namespace}/pods?{selector}")).await?;
    let (now, list) = (reply.date.unwrap_or_else(Timestamp::now), reply.accepted()?);
    let mut pods: Vec<_> = list.items_at("/items").iter().filter(|pod| is_kept_running_by(object, pod)).collect();
    if only_newest {
        pods = Vec::from_iter(pods.into_iter().max_by_key(|pod| pod.text_at("/metadata/creationTimestamp")));
    }
    Ok(judge(&pods, now))
}

/// Selectors overlap: a chart's Job often has the labels of its Deployment.
fn is_kept_running_by(object: &Value, pod: &Value) -> bool {
    let replica_set = format!("{}-{}", object.text_at("/metadata/name"), pod.label("pod-template-hash"));
    let is_object = |owner: &Value| owner["uid"] == object["metadata"]["uid"] || owner["name"] == *replica_set;
    pod.text_at("/metadata/deletionTimestamp").is_empty()
        && !matches!(pod.text_at("/status/phase"), "Succeeded" | "Failed")
        && matches!(pod.text_at("/spec/restartPolicy"), "Always" | "")
        && (object["kind"] == "Pod" || pod.items_at("/metadata/ownerReferences").iter().any(is_object))
}

fn judge(pods: &[&Value], now: Timestamp) -> Containers {
    let mut all = Containers::default();
    for pod in pods {
        for container in
            pod.items_at("/status/containerStatuses").iter().chain(pod.items_at("/status/initContainerStatuses"))
        {
            all.restarts += container.number("/restartCount").unwrap_or(0);
            let is_init = !pod.items_at("/status/containerStatuses").contains(container);
            let exit = container.number("/state/terminated/exitCode").filter(|code| !is_init || *code != 0);
            let how = match (exit, container.text_at("/state/waiting/reason")) {
                (Some(code), _) => Some(format!("has exited with status {code}")),
                (None, "CrashLoopBackOff") => Some("is in CrashLoopBackOff".to_owned()),
                _ => None,
            };
            let name = || format!("container {} of Pod/{}", container.text_at("/name"), pod.text_at("/metadata/name"));
            all.down = all.down.or(how.map(|how| format!("{} {how}", name())));
            let time = |pointer| container.text_at(pointer).parse::<Timestamp>().ok().map(Timestamp::as_second);
            let last_run = time("/lastState/terminated/finishedAt").zip(time("/lastState/terminated/startedAt"));
            let short_run = last_run.map(|(end, start)| end - start).filter(|run| *run <= SHORT_RUN_SECONDS);
            let trial = short_run.map_or(0, |run| run + 2).max(STEADY_SECONDS);
            // A node's clock may be ahead, so that its containers never seem to have run at all.
            let left =
                time("/state/running/startedAt").map_or(0, |start| (trial - (now.as_second() - start)).clamp(0, trial));
            all.on_trial = all.on_trial.max(left.unsigned_abs());
        }
    }
    all
}
