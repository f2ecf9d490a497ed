//! `upstream` artifacts on a real node, from a file server and a registry that hold the `packages` artifacts.

use programs::{NODE_PROGRAMS, Program, Programs};
use project::Project;
use semver::Version;

use crate::lab::Lab;
use crate::own_network;
use crate::support::Run;

/// Its kubeadm expects etcd 3.5, which is what the `packages` artifacts have.
const VERSION: Version = Version::new(1, 33, 4);
const NODE: &str = "lab-control-1";
/// With egress, because the mirrors are on this host. It has no way out, so neither has the node.
const PROJECT: &str = "version: 1\nname: lab
providers: {local: {type: local, egress: true}}
machines: {control: {role: control-plane}}
kubernetes:
  version: 1.33.4
  artifacts: upstream
  mirrors:
    binaries: http://192.0.2.1:8080/
    images:
      registry.k8s.io: http://192.0.2.1:5000
      example.invalid: http://192.0.2.1:5000/v2/tools
workloads:
  web: {chart: ./charts/web, values: {replicas: 1, image: example.invalid/busybox:1}}
";

/// Starts the mirrors, and returns the images in the registry.
fn mirror(lab: &Lab) -> String {
    let programs = Programs::from_env().unwrap();
    let text = format!("{{version: 1, name: lab, kubernetes: {{version: {VERSION}}}}}");
    let (project, progress) =
        (Project::parse(lab.path("lab"), &text, &Default::default()).unwrap(), Default::default());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let packages = runtime.block_on(nodes::Artifacts::fetch(&project, &programs, &progress)).unwrap();
    let images = programs.cache().join("artifacts").join(packages.id);
    let files = NODE_PROGRAMS.map(|part| programs.at_hand(&Program::Kubernetes(part, VERSION)).unwrap());
    let mut call = lab.call("bash");
    call.args(["-c", include_str!("upstream/mirror.sh"), "mirror.sh", &VERSION.to_string()]);
    // What is downloaded from here must not enter the user's cache.
    lab.shell(&format!("mkdir cache; ln -s '{}' cache/", programs.cache().join("programs").display()));
    Run::of(call.arg(images).args(files)).exits(0).stdout
}

fn apply(lab: &Lab, options: &[&str]) -> Run {
    let mut call = lab.call(env!("CARGO_BIN_EXE_hullwright"));
    call.env("HULLWRIGHT_CACHE_DIR", lab.path("cache")).env_remove("HULLWRIGHT_KUBERNETES_MIRROR");
    Run::of(call.args(["-C", "lab", "apply", "--yes"]).args(options))
}

#[test]
#[ignore = "in the long suite"]
fn long_a_node_gets_its_artifacts_from_mirrors_its_network_from_a_unit_and_workloads_from_a_guest() {
    let lab = Lab::new();
    let mirrored = mirror(&lab);
    lab.write("lab/hullwright.yaml", PROJECT);
    own_network::declare(&lab);

    let checksum = format!("mirror/v{VERSION}/bin/linux/amd64/kubelet.sha256");
    let (published, empty_host) = (lab.read(&checksum), lab.footprint());
    for (served, refusal) in [("0".repeat(64), "is corrupt"), ("<html>Log in</html>".to_owned(), "holds no SHA-256")] {
        lab.write(&checksum, served);
        apply(&lab, &[]).exits(2).says(refusal);
    }
    assert_eq!(lab.footprint(), empty_host, "downloads come before changes");
    lab.write(&checksum, &published);

    let progress = apply(&lab, &[]).exits(0).says("workload/web: done").stderr;
    assert_eq!(lab.on(NODE, "sha256sum </usr/local/bin/kubelet | cut -d ' ' -f 1"), published.trim());
    let pulled = lab.on(NODE, "ctr -n k8s.io images list -q | grep -v sha256: | sort");
    let mut expected: Vec<_> = mirrored.lines().map(|name| name.replace("tools/", "")).collect();
    expected.sort();
    assert_eq!((pulled, expected.len()), (expected.join("\n"), 8));
    own_network::a_unit_has_brought_the_network(&lab, &progress);
    own_network::a_guest_touches_only_its_own(&lab);

    a_file_without_a_version_keeps_the_clusters(&lab);
    // The upgrade's `runtime` step takes this mirror away.
    lab.change("      example.invalid: http://192.0.2.1:5000/v2/tools\n", "");
    a_missing_image_stops_an_upgrade_before_the_control_plane(&lab);
    assert_eq!(lab.on(NODE, "cd /etc/containerd/certs.d; ls */*"), "registry.k8s.io/hosts.toml");
    lab.destroy("lab");
}

fn a_file_without_a_version_keeps_the_clusters(lab: &Lab) {
    lab.change("  version: 1.33.4\n", "").shell("rm lab/.hullwright/default/kubernetes-version");
    apply(lab, &[]).exits(0).says("No changes");
}

/// The backup before it is restored on trial, by an etcd image that has no etcdutl.
fn a_missing_image_stops_an_upgrade_before_the_control_plane(lab: &Lab) {
    let (programs, next) = (Programs::from_env().unwrap(), project::DEFAULT_KUBERNETES);
    for part in NODE_PROGRAMS {
        let (file, name) = (programs.at_hand(&Program::Kubernetes(part, next.clone())).unwrap(), part.name());
        let folder = format!("mirror/v{next}/bin/linux/amd64");
        lab.shell(&format!(
            "mkdir -p {folder}; cd {folder}; ln -s '{}' {name}; sha256sum {name} >{name}.sha256",
            file.display()
        ));
    }
    let state = || lab.on(NODE, "stat -c '%n %y' /etc/kubernetes/manifests/*");
    let before = state();
    lab.change("kubernetes:\n", &format!("kubernetes:\n  version: {next}\n"));
    let containerd = || lab.on(NODE, "systemctl show -P InvocationID containerd");
    let running = containerd();
    apply(lab, &[]).exits(1).says("cluster/snapshot: done").says("pause:3.10.1");
    assert_eq!(containerd(), running);
    let pause = "docker://192.0.2.1:5000/pause:3.10";
    lab.shell(&format!(
        "skopeo --insecure-policy copy -q --src-tls-verify=false --dest-tls-verify=false {pause} {pause}.1"
    ));
    apply(lab, &[]).exits(1).says(&format!("kube-apiserver:v{next}"));
    assert_eq!(state(), before);
}

/// The host only says that it is an arm64 system, and the mirror's files only say what they are.
#[test]
fn a_host_gets_the_binaries_of_its_own_architecture() {
    let lab = Lab::new();
    let rack = crate::ssh_hosts::rack(&lab, &["trixie"]);
    rack.on(
        "host1",
        r#"printf '#!/bin/sh\n[ "$1" != --print-architecture ] || exec echo arm64\nexec /usr/bin/dpkg "$@"\n' >/usr/local/bin/dpkg
        chmod +x /usr/local/bin/dpkg"#,
    );
    lab.shell(
        "mkdir -p mirror/v1.33.4/bin/linux/arm64 cache; cd mirror/v1.33.4/bin/linux/arm64
        for name in kubelet kubeadm kubectl; do echo arm64 $name >$name; sha256sum $name >$name.sha256; done
        setsid -f busybox httpd -f -p 127.0.0.1:8080 -h ../../../.. >/dev/null 2>&1
        curl -sS --retry 20 --retry-connrefused 127.0.0.1:8080",
    );
    lab.write(
        "lab/hullwright.yaml",
        "version: 1\nname: lab\nproviders: {rack: {type: ssh, config: ssh-config, bastion: gate}}
machines: {control: {provider: rack, role: control-plane, hosts: [{host: 198.51.100.11, name: pi}]}}
kubernetes: {version: 1.33.5, mirrors: {binaries: 'http://127.0.0.1:8080'}}",
    );
    apply(&lab, &[]).exits(2).says("1.33.5 for arm64 cannot be had").says("404");
    assert_eq!(rack.on("host1", "ls /var/lib | grep -c hullwright || true"), "0", "downloads come before changes");
    lab.shell("mv mirror/v1.33.4 mirror/v1.33.5");
    apply(&lab, &["--only", "runtime/pi"]).exits(0);
    assert_eq!(rack.on("host1", "cat /usr/local/bin/kube* | xargs"), "arm64 kubeadm arm64 kubectl arm64 kubelet");
    lab.change("{version: 1.33.5,", "{version: 1.34.3, artifacts: packages,");
    lab.hullwright(&["destroy", "--yes"]).exits(0);
    lab.hullwright(&["plan"]).exits(2).says("`packages` artifacts are for amd64");
}
