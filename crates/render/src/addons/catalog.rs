//! The list of add-ons, and those for networks and storage.

use project::{Cilium, Flannel, LocalPath, Machine, MetalLb, PLACEHOLDER, Project, Provider, ProxmoxCsi, StorageClass};
use serde_json::{Value, json};

use super::addon::{AddonChart, privileged_namespace, secret};
use super::{gitops, scheduling, serving};

pub(super) fn find<'a>(project: &'a Project, name: &str) -> Option<AddonChart<'a>> {
    let addons = &project.spec.addons;
    let all = [
        addons.cilium.as_ref().map(|addon| cilium(project, addon)),
        addons.flannel.as_ref().map(|addon| flannel(project, addon)),
        addons.local_path.as_ref().map(local_path),
        addons.metallb.as_ref().map(|addon| metallb(project, addon)),
        addons.proxmox_csi.as_ref().map(|addon| proxmox_csi(project, addon)),
        addons.gateway.as_ref().map(serving::gateway),
        addons.metrics_server.as_ref().map(|addon| serving::metrics_server(project, addon)),
        addons.flux.as_ref().map(|addon| gitops::flux(project, addon)),
        addons.argocd.as_ref().map(|addon| gitops::argocd(project, addon)),
    ];
    all.into_iter().flatten().find(|addon| addon.common.name == name)
}

fn cilium<'a>(project: &Project, addon: &'a Cilium) -> AddonChart<'a> {
    // The nodes' pod ranges come from `podCIDR`, not from Cilium's own pool.
    let mut values = json!({"ipam": {"mode": "kubernetes"}});
    // Envoy aborts on a kernel without 48-bit addresses, such as Raspberry Pi OS's. As a DaemonSet it would never be
    // ready there; the agent starts its own only when a policy, an Ingress or a Gateway needs it.
    values["envoy"] = json!({"enabled": false});
    if scheduling::untainted_nodes(project) == 1 {
        // Its two operators will not share a node, so the second would never be ready.
        values["operator"] = json!({"replicas": 1});
    }
    if !project.spec.kubernetes.has_kube_proxy() {
        // Without kube-proxy the API server's Service does not work until Cilium does.
        values["kubeProxyReplacement"] = true.into();
        values["k8sServiceHost"] = project::API_SERVER_NAME.into();
        values["k8sServicePort"] = "6443".into();
    }
    AddonChart {
        common: addon.common(),
        repository: "https://helm.cilium.io",
        chart: "cilium",
        version: "1.20.0",
        namespace: "kube-system",
        values,
        published: None,
        before: Vec::new(),
        after: Vec::new(),
    }
}

fn flannel<'a>(project: &Project, addon: &'a Flannel) -> AddonChart<'a> {
    let namespace = "kube-flannel";
    AddonChart {
        common: addon.common(),
        repository: "https://flannel-io.github.io/flannel",
        chart: "flannel",
        version: "v0.28.9",
        namespace,
        values: json!({"podCidr": project.spec.kubernetes.pods().to_string(), "flannel": {"enableNFTables": true}}),
        published: None,
        before: vec![privileged_namespace(namespace)],
        after: Vec::new(),
    }
}

fn local_path(addon: &LocalPath) -> AddonChart<'_> {
    let namespace = "local-path-storage";
    AddonChart {
        common: addon.common(),
        repository: "oci://ghcr.io/rancher/local-path-provisioner/charts",
        chart: "local-path-provisioner",
        version: "0.0.37",
        namespace,
        values: json!({"storageClass": {"defaultClass": addon.default}}),
        published: None,
        before: vec![privileged_namespace(namespace)],
        after: Vec::new(),
    }
}

fn metallb<'a>(project: &Project, addon: &'a MetalLb) -> AddonChart<'a> {
    let namespace = "metallb-system";
    let object = |kind, spec| json!({"apiVersion": "metallb.io/v1beta1", "kind": kind, "metadata": {"name": "default"}, "spec": spec});
    let addresses: Vec<_> = addon.addresses.iter().map(ToString::to_string).collect();
    // Announcing on the nodes' own network takes no BGP daemon.
    let mut values = json!({"frrk8s": {"enabled": false}});
    if scheduling::has_only_control_planes(project) {
        // kubeadm labels control planes as not for load balancers, and here there is nothing else.
        values["speaker"]["ignoreExcludeLB"] = true.into();
    }
    if let Some(tolerations) = scheduling::tolerations(project, project.machines()) {
        // With `externalTrafficPolicy: Local`, only the speaker on a pod's own node announces its Service.
        values["speaker"]["tolerations"] = tolerations;
    }
    AddonChart {
        common: addon.common(),
        repository: "https://metallb.github.io/metallb",
        chart: "metallb",
        version: "0.16.1",
        namespace,
        values,
        published: None,
        before: vec![privileged_namespace(namespace)],
        after: vec![
            object("IPAddressPool", json!({"addresses": addresses})),
            object("L2Advertisement", json!({"ipAddressPools": ["default"]})),
        ],
    }
}

fn proxmox_csi<'a>(project: &Project, addon: &'a ProxmoxCsi) -> AddonChart<'a> {
    let (namespace, config_secret) = ("csi-proxmox", "proxmox-csi-config");
    // A token that was not read, or that has no `=`, leaves the Secret with unknown values, so it is never applied.
    let (token_id, token_secret) = addon.token.split_once('=').unwrap_or((PLACEHOLDER, PLACEHOLDER));
    if token_secret != PLACEHOLDER {
        engine::secrets::register(token_secret);
    }
    let url = format!("{}/api2/json", addon.url.trim_end_matches('/').trim_end_matches("/api2/json"));
    let cluster = json!({"url": url, "insecure": addon.insecure, "token_id": token_id, "token_secret": token_secret, "region": addon.region});
    // In a Secret of its own, the token stays out of the release's history.
    let mut values = json!({"existingConfigSecret": config_secret, "storageClass": addon.classes.iter().map(storage_class).collect::<Vec<_>>()});
    // A node without the plugin mounts no volume, and the plugin cannot register on a node without a zone.
    let machines = project.machines().iter().filter(|machine| has_zone(project, machine));
    if let Some(tolerations) = scheduling::tolerations(project, machines) {
        values["node"] = json!({"tolerations": tolerations});
    }
    AddonChart {
        common: addon.common(),
        repository: "oci://ghcr.io/sergelogvinov/charts",
        chart: "proxmox-csi-plugin",
        version: "0.5.9",
        namespace,
        values,
        published: None,
        before: vec![
            privileged_namespace(namespace),
            secret(config_secret, json!({"config.yaml": json!({"clusters": [cluster]}).to_string()})),
        ],
        after: Vec::new(),
    }
}

fn has_zone(project: &Project, machine: &Machine) -> bool {
    let pool = project.spec.machines.get(&machine.pool);
    pool.is_some_and(|pool| pool.labels.contains_key("topology.kubernetes.io/zone"))
        || matches!(project.spec.provider(&machine.provider), Some(Provider::Proxmox(_)))
}

fn storage_class(class: &StorageClass) -> Value {
    json!({
        "name": class.name,
        "storage": class.storage,
        "fstype": class.fstype.as_deref().unwrap_or("ext4"),
        "ssd": class.ssd,
        "reclaimPolicy": if class.retain { "Retain" } else { "Delete" },
        "annotations": {"storageclass.kubernetes.io/is-default-class": class.default.to_string()},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const REST: &str = "providers: {local: {type: local, subnet: 192.0.2.0/24}}
kubernetes: {endpoint: 192.0.2.200}
addons:
  cilium: {}
  metallb: {addresses: [192.0.2.240/28]}
  proxmox-csi: {url: 'https://pve.example.com', token: {env: TOKEN}, region: home, classes: []}";

    fn values(name: &str, machines: &str) -> Value {
        let text = format!("version: 2\nname: lab\nmachines: {{{machines}}}\n{REST}");
        let project = Project::parse("/nowhere".into(), &text, &Default::default()).unwrap();
        find(&project, name).unwrap().values
    }

    #[test]
    fn metallb_announces_from_control_planes_where_there_is_no_worker() {
        for (machines, expected) in [
            ("a: {role: control-plane}", true),
            ("a: {role: control-plane, count: 3}", true),
            ("a: {role: control-plane, count: 3}, b: {role: worker, count: 0}", true),
            ("a: {role: control-plane, count: 3}, b: {role: worker}", false),
            ("", false),
        ] {
            assert_eq!(values("metallb", machines)["speaker"]["ignoreExcludeLB"] == true, expected, "{machines}");
        }
    }

    #[test]
    fn cilium_has_one_operator_where_one_node_takes_it() {
        for (machines, expected) in [
            ("a: {role: control-plane}", true),
            ("a: {role: control-plane, taints: ['CriticalAddonsOnly:NoSchedule']}, b: {role: worker}", true),
            ("a: {role: control-plane}, b: {role: worker, taints: ['slow:PreferNoSchedule']}", false),
            ("a: {role: control-plane, count: 3}", false),
            ("", false),
        ] {
            assert_eq!(values("cilium", machines)["operator"]["replicas"] == 1, expected, "{machines}");
        }
    }

    #[test]
    fn daemon_sets_tolerate_the_taints_of_the_pools_that_they_serve() {
        let machines = "a: {role: control-plane}, b: {role: worker, taints: ['metal:NoExecute']}, \
            c: {role: worker, count: 2, taints: ['for=db:NoSchedule'], labels: {topology.kubernetes.io/zone: pve1}}";
        let of_vms = json!({"key": "for", "operator": "Exists", "effect": "NoSchedule"});
        let of_metal = json!({"key": "metal", "operator": "Exists", "effect": "NoExecute"});
        assert_eq!(values("metallb", machines)["speaker"]["tolerations"], json!([of_vms, of_metal]));
        assert_eq!(values("proxmox-csi", machines)["node"]["tolerations"], json!([of_vms]));
        assert_eq!(values("proxmox-csi", "a: {role: control-plane}")["node"], Value::Null);
    }
}
