//! The add-ons that install Flux and Argo CD, and point them at this repository.

use project::{ArgoCd, Credentials, Flux, Project};
use serde_json::{Map, Value, json};
use sources::paths::{normalize, relative};

use super::addon::{AddonChart, secret};
use crate::controllers::flux::SYSTEM;

const SOPS_SECRET: &str = "sops-age";

/// The Flux in the pinned chart, if that is the one that follows `workload`.
pub(crate) fn flux_version(project: &Project, workload: &str) -> Option<&'static str> {
    let addon = project.spec.addons.flux.as_ref()?;
    (addon.workload == workload && addon.common().version.is_none()).then_some("2.8.5")
}

fn repository(project: &Project) -> &str {
    project.spec.repository.urls().first().map_or("", String::as_str)
}

/// The credentials that are set, under the names that a controller has for them.
fn entries(credentials: &Credentials, names: [&str; 4]) -> Map<String, Value> {
    let Credentials { username, password, ssh_key, known_hosts } = credentials;
    // A secret reference drops a file's last line end, and OpenSSH's key format needs it.
    let ssh_key = ssh_key.as_ref().map(|key| format!("{}\n", key.trim_end()));
    let given = names.into_iter().zip([username, password, &ssh_key, known_hosts]).filter(|(name, _)| !name.is_empty());
    given.filter_map(|(name, value)| Some((name.to_owned(), value.clone()?.into()))).collect()
}

/// Flux takes `git@host:path` only as a URL.
fn as_url(repository: &str) -> String {
    match repository.split_once(':') {
        Some((host, path)) if !path.starts_with("//") => format!("ssh://{host}/{}", path.trim_start_matches('/')),
        _ => repository.to_owned(),
    }
}

pub(super) fn flux<'a>(project: &'a Project, addon: &'a Flux) -> AddonChart<'a> {
    let workload = project.spec.workloads.get(&addon.workload);
    let folder = normalize(&project.root.join(workload.and_then(|workload| workload.flux.clone()).unwrap_or_default()));
    let path = format!("./{}", relative(checkout::top(project), &folder).display());
    let mut source = json!({"url": as_url(repository(project)), "interval": "1m", "ref": {"branch": addon.branch.as_deref().unwrap_or("main")}});
    let mut root =
        json!({"path": path, "interval": "10m", "prune": true, "sourceRef": {"kind": "GitRepository", "name": SYSTEM}});
    // Removing the add-on must not make Flux delete all that it applied.
    root["deletionPolicy"] = "Orphan".into();
    let mut before = Vec::new();
    if let Some(credentials) = &addon.credentials {
        source["secretRef"] = json!({"name": SYSTEM});
        before.push(secret(SYSTEM, entries(credentials, ["username", "password", "identity", "known_hosts"]).into()));
    }
    if let Some(key) = &addon.sops_key {
        root["decryption"] = json!({"provider": "sops", "secretRef": {"name": SOPS_SECRET}});
        before.push(secret(SOPS_SECRET, json!({"age.agekey": key})));
    }
    let object = |api_version, kind, spec| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": SYSTEM}, "spec": spec});
    AddonChart {
        common: addon.common(),
        repository: "https://fluxcd-community.github.io/helm-charts",
        chart: "flux2",
        version: "2.18.3",
        namespace: workload.and_then(|workload| workload.namespace.as_deref()).unwrap_or(SYSTEM),
        // Deleting Flux's CRDs would uninstall every release that it manages.
        values: json!({"crds": {"annotations": {"helm.sh/resource-policy": "keep"}}}),
        published: None,
        before,
        after: vec![
            object("source.toolkit.fluxcd.io/v1", "GitRepository", source),
            object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", root),
        ],
    }
}

/// The root objects are the entry point's own, so its workload brings them.
pub(super) fn argocd<'a>(project: &'a Project, addon: &'a ArgoCd) -> AddonChart<'a> {
    let workload = project.spec.workloads.get(&addon.workload);
    let mut values = json!({});
    let mut before = Vec::new();
    if let Some(credentials) = &addon.credentials {
        let mut data = entries(credentials, ["username", "password", "sshPrivateKey", ""]);
        data.extend([("type".to_owned(), "git".into()), ("url".to_owned(), repository(project).into())]);
        let mut access = secret("hullwright-repository", data.into());
        access["metadata"]["labels"] = json!({"argocd.argoproj.io/secret-type": "repository"});
        before.push(access);
        if let Some(known_hosts) = &credentials.known_hosts {
            values["configs"] = json!({"ssh": {"extraHosts": known_hosts}});
        }
    }
    AddonChart {
        common: addon.common(),
        repository: "https://argoproj.github.io/argo-helm",
        chart: "argo-cd",
        version: "10.1.1",
        namespace: workload.and_then(|workload| workload.namespace.as_deref()).unwrap_or("argocd"),
        values,
        published: None,
        before,
        after: Vec::new(),
    }
}
