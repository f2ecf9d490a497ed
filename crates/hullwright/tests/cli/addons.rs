//! Add-ons, as far as they go without images: rendered, and judged by a real API server.

use serde_json::{Value, json};

use crate::servers::FileServer;
use crate::support::{Run, Sandbox, shared};

const CONTROLLERS: &str = "repository: git@git.example.com:ops/homelab.git
workloads:
  home: {flux: clusters/home}
  apps: {argocd: argo}
addons:
  flux: {workload: home, branch: stable, sopsKey: {env: AGE_KEY}, credentials: {sshKey: {env: SSH_KEY}, knownHosts: git.example.com key}}
  argocd: {workload: apps, credentials: {username: git, password: {env: TOKEN}}}
";

fn project(body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("hullwright.yaml", format!("version: 1\nname: lab\n{body}"));
    sandbox.write(
        "clusters/home/settings.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: home, namespace: default}}",
    );
    sandbox.write("argo/settings.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: argo}}");
    // The programs are fetched first, because the charts must come from the folder alone.
    sandbox.run(&["-C", "argo", "doctor", "--fetch"]).exits(0);
    sandbox
}

/// The controllers' own charts are not at hand, so empty ones of the same name and version take their place.
fn with_empty_controller_charts(sandbox: &Sandbox) {
    for (name, version) in [("flux2", "2.18.3"), ("argo-cd", "10.1.1")] {
        sandbox.write(
            &format!("charts/{name}/Chart.yaml"),
            format!("{{apiVersion: v2, name: {name}, version: {version}}}"),
        );
    }
}

fn offline(sandbox: &Sandbox, command: &str, charts: &str) -> Run {
    let mut call = sandbox.command(&[command, "--offline", "--charts", charts, "--format", "json"]);
    Run::of(call.env("AGE_KEY", "planted-secret").env("SSH_KEY", "planted-secret").env("TOKEN", "planted-secret"))
}

fn unit<'a>(report: &'a Value, id: &str) -> &'a Value {
    report["units"]
        .as_array()
        .unwrap()
        .iter()
        .find(|unit| unit["id"] == id)
        .unwrap_or_else(|| panic!("no {id} in {report:#}"))
}

fn object<'a>(report: &'a Value, id: &str, kind: &str) -> &'a Value {
    unit(report, id)["manifests"].as_array().unwrap().iter().find(|object| object["kind"] == kind).unwrap()
}

#[test]
fn faults_in_the_settings_are_named() {
    for (body, cause) in [
        ("addons: {cilium: , flannel: {}}", "`cilium` is the pod network already"),
        ("addons: {metalb: {}}", "did you mean `metallb`?"),
        ("addons: {metallb: {addresses: [10.96.0.240/28]}}", "the addresses of the Services"),
        ("addons: {metallb: {addresses: [10.244.9.9]}}", "the addresses of the pods"),
        ("addons: {metallb: {addresses: [192.0.2.9-192.0.2.1]}}", "ends before it begins"),
        (
            "providers: {local: {type: local, subnet: 192.0.2.0/24}}\nmachines: {a: {role: control-plane}}\naddons: {metallb: {addresses: [192.0.2.2-192.0.2.9]}}",
            "the host and the nodes",
        ),
        ("addons: {flux: {workload: home}}", "no workload `home` with a `flux` entry point"),
        ("kubernetes: {network: addon}", "no add-on provides a network"),
        ("kubernetes: {kubeProxy: false}", "nothing else would route Services"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("hullwright.yaml", format!("version: 1\nname: lab\n{body}"));
        sandbox.run(&["--offline", "render"]).exits(2).says(cause).says("hullwright.yaml:");
    }
}

#[test]
fn the_controllers_are_pointed_at_this_repository() {
    let sandbox = project(CONTROLLERS);
    with_empty_controller_charts(&sandbox);
    let rendered = offline(&sandbox, "render", "charts").exits(0);
    assert!(!rendered.stdout.contains("planted-secret"));
    let report = rendered.json();
    let source = &object(&report, "addon/flux-config", "GitRepository")["spec"];
    assert_eq!(
        (&source["url"], &source["ref"]["branch"]),
        (&"ssh://git@git.example.com/ops/homelab.git".into(), &"stable".into())
    );
    let root = &object(&report, "addon/flux-config", "Kustomization")["spec"];
    assert_eq!(
        (&root["path"], &root["decryption"]["secretRef"]["name"]),
        (&"./clusters/home".into(), &"sops-age".into())
    );
    let keys = |id| {
        object(&report, id, "Secret")["stringData"].as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        (keys("addon/flux-setup"), keys("addon/argocd-setup")),
        ("identity known_hosts".into(), "username password type url".into())
    );
}

fn assert_all_accepted(report: &Value) {
    let units = report["units"].as_array().unwrap();
    assert!(units.iter().all(|unit| unit["status"] == "checked"), "{units:#?}");
    assert!(
        report["findings"].as_array().unwrap().iter().all(|finding| finding["severity"] != "error"),
        "{:#}",
        report["findings"]
    );
}

#[test]
#[ignore = "reads the shared corpus"]
fn shared_every_addon_renders_from_its_chart_and_is_accepted() {
    let charts = shared().join("corpus/charts").display().to_string();
    let storage = "  local-path: {default: true}
  metallb: {addresses: [192.0.2.240-192.0.2.250]}
  proxmox-csi: {url: 'https://pve.example.com:8006', token: {env: TOKEN}, region: home, classes: [{name: fast, storage: local-zfs, ssd: true}]}";
    let sandbox = project(&format!("kubernetes: {{kubeProxy: false}}\naddons:\n  cilium:\n{storage}"));
    let report = offline(&sandbox, "check", &charts).exits(0).json();
    assert_all_accepted(&report);
    assert_eq!(report["units"].as_array().unwrap().len(), 8);
    let report = offline(&sandbox, "render", &charts).exits(0).says("api.hullwright.invalid").json();
    assert_eq!(
        object(&report, "addon/metallb-config", "IPAddressPool")["spec"]["addresses"][0],
        "192.0.2.240-192.0.2.250"
    );
    assert_eq!(
        object(&report, "addon/local-path", "StorageClass")["metadata"]["annotations"]["storageclass.kubernetes.io/is-default-class"],
        "true"
    );
    assert_eq!(object(&report, "addon/proxmox-csi", "StorageClass")["parameters"]["storage"], "local-zfs");

    let sandbox = project("kubernetes: {podCIDR: 10.200.0.0/16}\naddons: {flannel: {}}");
    assert_all_accepted(&offline(&sandbox, "check", &charts).exits(0).json());
    offline(&sandbox, "render", &charts).says("10.200.0.0/16");
}

#[test]
#[ignore = "reads the shared corpus"]
fn shared_the_charts_take_the_settings_for_tainted_control_planes_without_workers() {
    let sandbox = project(
        "providers: {local: {type: local, subnet: 192.0.2.0/24}}
kubernetes: {endpoint: 192.0.2.200}
machines:
  a: {role: control-plane}
  b: {role: control-plane, count: 2, taints: ['for=db:NoSchedule'], labels: {topology.kubernetes.io/zone: pve1}}
addons:
  cilium: {}
  metallb: {addresses: [192.0.2.240/28]}
  proxmox-csi: {url: 'https://pve.example.com', token: {env: TOKEN}, region: home, classes: []}",
    );
    let report = offline(&sandbox, "render", shared().join("corpus/charts").to_str().unwrap()).exits(0).json();
    let pod = |id| &object(&report, id, "DaemonSet")["spec"]["template"]["spec"];
    assert!(pod("addon/metallb")["containers"][0]["args"].as_array().unwrap().contains(&"--ignore-exclude-lb".into()));
    for id in ["addon/metallb", "addon/proxmox-csi"] {
        assert!(pod(id)["tolerations"].as_array().unwrap().iter().any(|one| one["key"] == "for"), "{id}");
    }
    assert_eq!(object(&report, "addon/cilium", "Deployment")["spec"]["replicas"], 1);
    let cilium = unit(&report, "addon/cilium")["manifests"].as_array().unwrap();
    assert!(cilium.iter().all(|object| object["metadata"]["name"] != "cilium-envoy"));
    assert_eq!(object(&report, "addon/cilium", "ConfigMap")["data"]["enable-l7-proxy"], "true");
}

#[test]
#[ignore = "reads the shared corpus"]
fn shared_the_controllers_objects_fit_their_real_crds() {
    let sandbox = project(&format!("{CONTROLLERS}check: {{crds: [crds]}}\n"));
    with_empty_controller_charts(&sandbox);
    for file in [
        "source-controller/source.toolkit.fluxcd.io_gitrepositories.yaml",
        "kustomize-controller/kustomize.toolkit.fluxcd.io_kustomizations.yaml",
    ] {
        sandbox.write(
            &format!("crds/{}", file.replace('/', "-")),
            fs_err::read(shared().join("corpus/manifests/flux-crds").join(file)).unwrap(),
        );
    }
    let report = offline(&sandbox, "check", "charts").exits(0).json();
    assert_all_accepted(&report);
    assert_eq!(
        (&unit(&report, "addon/flux-config")["objects"], &unit(&report, "addon/flux-config")["unchecked"]),
        (&2.into(), &Value::Array(Vec::new()))
    );
}

#[test]
#[ignore = "reads the shared corpus"]
fn shared_a_route_finds_the_gateway_and_its_crds() {
    let sandbox = project("addons: {gateway: {}, metrics-server: {}}\nworkloads: {web: {path: web.yaml}}");
    let route = "{parentRefs: [{name: gateway, namespace: gateway, sectionName: web}]}";
    sandbox.write(
        "web.yaml",
        format!(
            "{{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {{name: web}}, spec: {route}}}"
        ),
    );
    let crd = |plural| {
        let file = format!("corpus/manifests/gateway-api/gateway.networking.k8s.io_{plural}.yaml");
        fs_err::read_to_string(shared().join(file)).unwrap()
    };
    let github = FileServer::start(None);
    github.files.write(
        "kubernetes-sigs/gateway-api/releases/download/v1.5.1/standard-install.yaml",
        ["gatewayclasses", "gateways", "httproutes"].map(crd).join("\n---\n"),
    );
    let charts = shared().join("corpus/charts").display().to_string();
    let run = |args: &[&str]| {
        let mut call = sandbox.command(&[args, &["--charts", &charts, "--format", "json"]].concat());
        Run::of(call.env("HULLWRIGHT_GITHUB_MIRROR", &github.url)).exits(0).json()
    };
    let rendered = run(&["render"]);
    assert_eq!(object(&rendered, "addon/gateway", "IngressClass")["metadata"]["name"], "traefik");
    let listener = &object(&rendered, "addon/gateway", "Gateway")["spec"]["listeners"][0];
    assert_eq!(listener["allowedRoutes"]["namespaces"]["from"], "All");
    assert!(object(&rendered, "addon/metrics-server", "Deployment").to_string().contains("--kubelet-insecure-tls"));
    let report = run(&["check", "--offline"]);
    assert_all_accepted(&report);
    assert_eq!((&report["findings"], &unit(&report, "workload/web")["unchecked"]), (&json!([]), &json!([])));
}
