//! Seeing that a change of a pod reaches every node's Service rules, as a drain needs it to.
//!
//! Once the API server has been unavailable, the controller manager and kube-proxy miss changes for a while, and say so
//! nowhere. So a change is sent down that whole way: a pod gets a label, which a Service selects, which nodes then reach.

use std::cell::RefCell;
use std::net::SocketAddrV4;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use engine::Progress;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::{Pod, Service};
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use model::API_PORT;
use programs::{Host, Unreachable};
use serde_json::{Value, json};
use system::{Probe, wait_until};

use super::{Api, FIELD_MANAGER, gone_is_fine, plainly};

const SERVICE: &str = "hullwright-probe";
const LABEL: &str = "hullwright/probe";
/// client-go pauses for up to a minute before it resumes a watch. A new server finds that too old, so it pauses as
/// long again before it lists again. Whatever lags for longer has another cause.
const LIMIT: Duration = Duration::from_secs(150);
/// Waits until each of `nodes` routes a new Service to the API server of the node `control_plane`.
///
/// A node that is broken must not keep the others from being drained, so at the limit it is only named.
pub async fn await_routing(api: &Api, control_plane: &str, nodes: Vec<Host>, progress: &Progress) -> Result<()> {
    // Rules that are left from an interrupted run have another port, and the pod had another label.
    let port = u16::from_str_radix(&system::random_hex(2)?, 16)?.max(1);
    let (lagging, said) = (RefCell::new(nodes), RefCell::new(String::new()));
    let say = |text: String| {
        if said.replace(text.clone()) != text {
            progress.say(text);
        }
    };
    let look = async || {
        let published = publish(api, control_plane, port).await;
        let service = published.inspect_err(|error| say(format!("waiting to probe kube-proxy: {error:#}")))?;
        let dials = stream::iter(lagging.take()).map(async |node| Some((dial(&node, service).await.err()?, node)));
        let failed: Vec<_> = dials.buffered(programs::PARALLEL_HOSTS).filter_map(std::future::ready).collect().await;
        let name = |(error, node): &(anyhow::Error, Host)| match error.is::<Unreachable>() {
            true => format!("{} (SSH does not reach it)", node.name),
            false => node.name.clone(),
        };
        let names = failed.iter().map(name).collect::<Vec<_>>().join(", ");
        lagging.replace(failed.into_iter().map(|(_, node)| node).collect());
        if !names.is_empty() {
            say(format!("waiting for kube-proxy to catch up on {names}"));
            bail!("a new Service is not reached from {names}");
        }
        Ok(())
    };
    if let Err(error) = wait_until("kube-proxy", LIMIT, || async { Ok(Probe::of(look().await)) }).await {
        // Several lines stay on a terminal.
        progress.say(format!("{error}\nrequests from there may go to pods that have been evicted"));
    }
    withdraw(api).await
}

/// It is repeated at each look, because the kubelet recreates a static pod's mirror after an upgrade.
async fn publish(api: &Api, control_plane: &str, port: u16) -> Result<SocketAddrV4> {
    let service = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": SERVICE},
        "spec": {
            "selector": {LABEL: port.to_string()},
            "ports": [{"port": port, "targetPort": API_PORT}],
            "publishNotReadyAddresses": true,
        },
    });
    let ours = PatchParams::apply(FIELD_MANAGER).force();
    let stored = api.system::<Service>().patch(SERVICE, &ours, &Patch::Apply(service)).await.map_err(plainly)?;
    let address = stored.spec.and_then(|spec| spec.cluster_ip).context("the Service has no address")?;

    // Each of these has its node's address, where the API server listens.
    let on_it = ListParams::default().labels("tier=control-plane").fields(&format!("spec.nodeName={control_plane}"));
    let pods = api.system::<Pod>().list(&on_it).await.map_err(plainly)?;
    let pod = pods.iter().find(|pod| pod.status.as_ref().is_some_and(|status| status.pod_ip.is_some()));
    let pod = pod.with_context(|| format!("the kubelet of {control_plane} has not reported its pods"))?;
    label(api, pod, port.to_string().into()).await.map_err(plainly)?;
    Ok(SocketAddrV4::new(address.parse()?, port))
}

async fn label(api: &Api, pod: &Pod, value: Value) -> Result<Pod, kube::Error> {
    let patch = Patch::Merge(json!({"metadata": {"labels": {LABEL: value}}}));
    api.system::<Pod>().patch(&pod.name_any(), &PatchParams::default(), &patch).await
}

/// Several tries share one login, which costs more than they do.
async fn dial(node: &Host, service: SocketAddrV4) -> Result<()> {
    let dial = format!("timeout 0.5 bash -c '</dev/tcp/{}/{}' 2>/dev/null", service.ip(), service.port());
    let script = format!("while ((SECONDS < 4)); do {dial} && exit; sleep 0.1; done\nexit 1");
    node.run("connect to the probe's Service", &script, Duration::from_secs(30)).await.map(drop)
}

async fn withdraw(api: &Api) -> Result<()> {
    let (pods, services, labelled) =
        (api.system::<Pod>(), api.system::<Service>(), ListParams::default().labels(LABEL));
    for pod in api.persistently(|| pods.list(&labelled)).await.map_err(plainly)? {
        gone_is_fine(api.persistently(|| label(api, &pod, Value::Null)).await)?;
    }
    let at_once = DeleteParams::default();
    gone_is_fine(api.persistently(|| services.delete(SERVICE, &at_once)).await)
}
