//! A throw-away etcd and kube-apiserver that nobody else can use, and that can call nobody.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use model::json::Fields;
use programs::{KubernetesPart, Program, Programs, Scratch};
use semver::Version;
use serde_json::{Value, json};

use crate::Cluster;

const START_LIMIT: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_millis(20);
const LOGS: [&str; 2] = ["etcd.log", "kube-apiserver.log"];
/// A socket in the private folder. etcd wants a port in the address, and makes it part of the file's name.
const ETCD: &str = "unix://etcd.sock:0";
const ETCD_PEER: &str = "unix://peer.sock:0";

/// The server lets a second pass before it makes the system's PriorityClasses, and is ready only then.
const READY: &str = "/readyz?exclude=poststarthook/scheduling/bootstrap-system-priority-classes";

/// A running API server with no nodes and no controllers. It ends when this is dropped.
#[derive(Debug)]
pub struct Server {
    cluster: Cluster,
    scratch: Scratch,
}

impl Server {
    /// Starts one of this version, with `services` as the range of its Services' addresses.
    pub async fn start(programs: &Programs, version: &Version, services: &str) -> Result<Self> {
        Self::enforcing("privileged", false, programs, version, services).await
    }

    /// The same, with this Pod Security `level` for every namespace but `kube-system` that names none.
    ///
    /// One that `is_small` takes less memory, and would be slow with many objects or CRDs.
    pub async fn enforcing(
        level: &str,
        is_small: bool,
        programs: &Programs,
        version: &Version,
        services: &str,
    ) -> Result<Self> {
        let (etcd, api_server) = tokio::try_join!(
            programs.path(Program::Etcd),
            programs.path(Program::Kubernetes(KubernetesPart::ApiServer, version.clone())),
        )?;
        let mut tries_left = 3;
        loop {
            let mut scratch = Scratch::new("rehearsal")?;
            scratch.spawn(&mut etcd_command(&etcd), LOGS[0])?;
            let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
            write_settings(scratch.path(), port, level)?;
            let kubeconfig = scratch.path().join("kubeconfig");
            let cluster = Cluster::connect(&kubeconfig, programs, version).await?;
            // Started too early, the API server would wait a second before it tries etcd again.
            let socket = scratch.path().join(ETCD.trim_start_matches("unix://"));
            wait(&mut scratch, || async { socket.exists() }).await?;
            scratch.spawn(&mut api_server_command(&api_server, port, services, is_small), LOGS[1])?;
            let own = own_objects(services, port)?;
            let ready = || async { is_ready(&cluster, &own).await.unwrap_or(false) };
            match wait(&mut scratch, ready).await {
                Ok(()) => return Ok(Self { cluster, scratch }),
                // Another program may take the port between our look and the server's start.
                Err(error) if tries_left > 0 && error.to_string().contains("address already in use") => tries_left -= 1,
                Err(error) => return Err(error),
            }
        }
    }

    /// Whether it still answers.
    pub async fn is_alive(&self) -> bool {
        self.cluster.get(READY).await.is_ok_and(|reply| reply.is_success())
    }

    /// The handle on it.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The kubeconfig that reaches it.
    pub fn kubeconfig(&self) -> std::path::PathBuf {
        self.scratch.path().join("kubeconfig")
    }
}

/// What the server would make for itself within its first seconds, each with its collection. It accepts ours.
fn own_objects(services: &str, port: u16) -> Result<[(&'static str, Value); 3]> {
    let class = |name: &str, value: u32| {
        ("/apis/scheduling.k8s.io/v1/priorityclasses", json!({"metadata": {"name": name}, "value": value}))
    };
    let range: ipnet::IpNet = services.parse().with_context(|| format!("{services} is no range of addresses"))?;
    let service = json!({
        "metadata": {"name": "kubernetes", "labels": {"component": "apiserver", "provider": "kubernetes"}},
        "spec": {
            "clusterIP": range.hosts().next().map(|first| first.to_string()),
            "ports": [{"name": "https", "port": 443, "targetPort": port}],
        },
    });
    // The Service also proves that addresses are given out.
    let service = ("/api/v1/namespaces/default/services", service);
    Ok([class("system-node-critical", 2_000_001_000), class("system-cluster-critical", 2_000_000_000), service])
}

async fn is_ready(cluster: &Cluster, own: &[(&str, Value)]) -> Result<bool> {
    // That namespace is the last that the server makes.
    for path in [READY, "/api/v1/namespaces/kube-node-lease", "/api/v1/namespaces/default"] {
        if !cluster.get(path).await?.is_success() {
            return Ok(false);
        }
    }
    for (collection, object) in own {
        let path = format!("{collection}/{}", object.text_at("/metadata/name"));
        if !cluster.get(&path).await?.is_success() && !cluster.post(collection, object).await?.is_success() {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn wait<F: Future<Output = bool>>(scratch: &mut Scratch, done: impl Fn() -> F) -> Result<()> {
    let started = Instant::now();
    while !done().await {
        let ended = scratch.ended();
        if ended.is_some() || started.elapsed() > START_LIMIT {
            let name = LOGS[ended.unwrap_or(1)];
            let log = fs_err::read_to_string(scratch.path().join(name)).unwrap_or_default();
            let last: Vec<_> = log.lines().skip(log.lines().count().saturating_sub(5)).collect();
            bail!("the rehearsal's {} did not start:\n{}", name.trim_end_matches(".log"), last.join("\n"));
        }
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}

fn etcd_command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        // A user's own etcd 3.4 refuses to start on Arm without it.
        .envs(cfg!(target_arch = "aarch64").then_some(("ETCD_UNSUPPORTED_ARCH", "arm64")))
        .args(["--data-dir=etcd", "--unsafe-no-fsync", "--heartbeat-interval=10", "--election-timeout=50"])
        .args(["--listen-client-urls", ETCD, "--advertise-client-urls", ETCD])
        .args(["--listen-peer-urls", ETCD_PEER, "--initial-advertise-peer-urls", ETCD_PEER])
        .arg(format!("--initial-cluster=default={ETCD_PEER}"));
    command
}

fn api_server_command(program: &Path, port: u16, services: &str, is_small: bool) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        // Start fast by collecting garbage late, but within a limit. An empty server holds on to 100 MB.
        .envs([("GOGC", "400"), ("GOMEMLIMIT", if is_small { "250MiB" } else { "600MiB" })])
        .args([format!("--etcd-servers={ETCD}"), format!("--secure-port={port}")])
        .arg(format!("--service-cluster-ip-range={services}"))
        .args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"])
        .args(["--tls-cert-file=server.crt", "--tls-private-key-file=server.key"])
        // Other users share loopback: whoever lacks the token gets nothing.
        .args(["--token-auth-file=tokens", "--anonymous-auth=false", "--authorization-mode=AlwaysAllow"])
        .args(["--service-account-key-file=server.crt", "--service-account-signing-key-file=server.key"])
        .args(["--service-account-issuer=https://rehearsal.invalid", "--allow-privileged=true"])
        .args(["--enable-priority-and-fairness=false", "--profiling=false", "--watch-cache=false"])
        .args(["--egress-selector-config-file=egress.json", "--admission-control-config-file=admission.json"])
        // The last would add finalizers that no controller is there to remove.
        .arg("--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook,StorageObjectInUseProtection");
    command
}

fn write_settings(folder: &Path, port: u16, pod_security: &str) -> Result<()> {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    let token = system::random_hex(24)?;
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "rehearsal",
        "contexts": [{"name": "rehearsal", "context": {"cluster": "rehearsal", "user": "rehearsal"}}],
        "users": [{"name": "rehearsal", "user": {"token": token}}],
        "clusters": [{"name": "rehearsal", "cluster": {
            "server": format!("https://127.0.0.1:{port}"),
            "certificate-authority": folder.join("server.crt"),
        }}],
    });
    // The seal: conversion webhooks and APIServices are dialled through a proxy whose socket does not exist.
    let nowhere = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": "sealed.sock"}}});
    let egress = json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": nowhere}, {"name": "controlplane", "connection": nowhere}],
    });
    let defaults = json!({
        "apiVersion": "pod-security.admission.config.k8s.io/v1",
        "kind": "PodSecurityConfiguration",
        "defaults": {"enforce": pod_security},
        "exemptions": {"namespaces": ["kube-system"]},
    });
    let plugins = Vec::from_iter(
        (pod_security != "privileged").then(|| json!({"name": "PodSecurity", "configuration": defaults})),
    );
    let admission =
        json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": plugins});
    for (name, content) in [
        ("admission.json", admission.to_string()),
        ("server.crt", identity.cert.pem()),
        ("server.key", identity.signing_key.serialize_pem()),
        ("tokens", format!("{token},rehearsal,rehearsal,system:masters\n")),
        ("kubeconfig", kubeconfig.to_string()),
        ("egress.json", egress.to_string()),
    ] {
        system::write_atomically(&folder.join(name), content)?;
    }
    Ok(())
}
