//! The `ssh` provider, on containers that start as plain Debian with sshd: through a bastion, as a user with sudo.

pub mod rack;

use self::rack::Rack;
use crate::lab::{Lab, eventually};
use crate::support::Run;

const CONTROL: &str = "lab-control-198-51-100-11";
const WORKER: &str = "lab-workers-worker";
/// What a node could leave on a host. The packages that were installed stay, and are left out.
const FOOTPRINT: &str = "ls -d /etc/{hullwright,kubernetes,cni,systemd/system/*kubelet*,systemd/system/*/*kubelet*} \
    /etc/systemd/system/{,*/}hullwright-* /etc/systemd/networkd.conf.d/* /var/lib/{hullwright*,etcd,cni,kubelet/*,containerd/*} /usr/local/bin/* \
    /home/admin/.ssh/* /sys/class/net/* /run/netns/* 2>/dev/null || true
    find /opt /etc/containerd -type f -o -type l | xargs -r md5sum
    cat /etc/hosts /home/admin/.kube/config /proc/sys/net/ipv4/ip_forward; cut -f 1-3 /proc/net/route
    grep -hE 'kube|containerd|etcd|httpd|coredns' /proc/[0-9]*/comm || true
    grep -E 'kubelet/|containerd/' /proc/mounts || true
    if command -v nft >/dev/null; then nft list ruleset 2>&1 | grep -iE 'kube|cni|hullwright' || true; fi";
/// What its owner had on each host before.
const BELONGINGS: &str = "mkdir -p /opt/cni/bin /home/admin/.kube /etc/containerd; echo theirs >/opt/cni/bin/plugin
    echo theirs >/home/admin/.kube/config; echo 'version = 2' >/etc/containerd/config.toml
    echo 0 >/proc/sys/net/ipv4/ip_forward";
/// Puts uutils in the place of GNU's coreutils, as Ubuntu has since 25.10.
const UUTILS: &str = r#"apt-get -qq update; apt-get -qq install rust-coreutils >/dev/null
    cp -sf $(dpkg --listfiles rust-coreutils | grep -E '^/usr/lib/cargo/bin/coreutils/') /usr/bin/
    [ "$(realpath /usr/bin/install)" != /usr/bin/install ]"#;
/// The first join finds its kubeconfig cut short, and the real kubeadm fails on that.
const ONE_JOIN_FAILS: &str = r#"printf '%s\n' '#!/bin/sh' '[ "$1" != join ] || { rm "$0"; echo : >/run/hullwright/discovery.yaml; }' \
    'exec /usr/local/bin/kubeadm "$@"' >/usr/local/sbin/kubeadm; chmod +x /usr/local/sbin/kubeadm"#;
/// Has `sshd -T` write its keywords as that of OpenSSH 10.4 does.
const MIXED_CASE: &str = r#"printf '%s\n' '#!/bin/sh' '/usr/sbin/sshd "$@" | sed s/^hostkey/HostKey/' >/usr/local/sbin/sshd
    chmod +x /usr/local/sbin/sshd"#;
/// A second link to a file shows what stays on the disk when the first is deleted.
const READABLE: &str = "{ grep -lE 'PRIVATE KEY|secretbox|client-key-data' /blocks/* || true; } | wc -l";

/// The private key is in an agent alone, and the worker is an alias of the configuration.
pub fn rack<'a>(lab: &'a Lab, suites: &[&str]) -> Rack<'a> {
    let images: Vec<_> = suites.iter().map(|suite| rack::image(suite)).collect();
    let rack = Rack::boot(&images, |program| lab.call(program));
    rack.plug_in();
    let (key, agent) = (rack.path("key"), lab.path("agent").display().to_string());
    lab.shell(&format!("ssh-agent -a '{agent}' >/dev/null; SSH_AUTH_SOCK='{agent}' ssh-add -q '{key}'; rm '{key}'"));
    let alias = "Host worker\n  HostName 198.51.100.12\n  LocalForward 127.0.0.1:2222 127.0.0.1:22\n";
    lab.write("lab/ssh-config", format!("IdentityAgent \"{agent}\"\n{alias}{}", rack.config("key.pub")));
    rack
}

fn project(lab: &Lab, workers: &str) {
    let text = format!(
        "version: 1\nname: lab
providers:
  rack: {{type: ssh, config: ssh-config, bastion: gate}}
machines:
  control: {{provider: rack, role: control-plane, hosts: [198.51.100.11], ports: [{{port: 22, from: [203.0.113.0/24]}}]}}
  workers:
    provider: rack
    role: worker
    hosts: {workers}
kubernetes: {{artifacts: packages}}
workloads:
  web: {{chart: ./charts/web, values: {{replicas: 1}}}}
"
    );
    lab.write("lab/hullwright.yaml", text);
}

#[test]
fn all_unfit_hosts_are_reported_at_once_and_none_is_changed() {
    let lab = Lab::new();
    let rack = rack(&lab, &["trixie", "bookworm", "trixie", "trixie"]);
    rack.on("host1", "mkdir /etc/kubernetes; echo theirs >/etc/kubernetes/kubelet.conf");
    rack.on(
        "host1",
        "systemd-run --quiet systemd-socket-activate -l 10250 true; until grep -q :280A /proc/net/tcp*; do sleep 0.05; done",
    );
    rack.on("host2", "sed -i s/12/11/ /usr/lib/os-release");
    project(
        &lab,
        "\n      - worker\n      - guest@198.51.100.13\n      - 198.51.100.14\n      - {host: 198.51.100.14:22, name: twin}\n      - 198.51.100.14:23",
    );

    let refusal = lab.hullwright(&["apply", "--yes", "--format", "json"]).exits(2).json();
    let expected = [
        (6, "198.51.100.11 holds another Kubernetes, in /etc/kubernetes"),
        (6, "198.51.100.11 has something listening on port 10250"),
        (11, "worker runs debian 11"),
        (12, "guest@198.51.100.13 has no passwordless sudo: sudo: a password is required"),
        (14, "198.51.100.14:22 is the same host as 198.51.100.14"),
        (15, "198.51.100.14:23 cannot be reached"),
    ];
    let findings = refusal["findings"].as_array().unwrap();
    assert_eq!(findings.len(), expected.len(), "{findings:#?}");
    for (finding, (line, message)) in findings.iter().zip(expected) {
        assert!(
            finding["line"] == line
                && finding["message"].as_str().unwrap().starts_with(&format!("preflight check failed: {message}")),
            "{finding:#}"
        );
    }
    assert_eq!(rack.on("host4", "ls /var/lib | grep -c hullwright || true"), "0");
    assert!(!fs_err::read_to_string(rack.path("known-hosts")).unwrap().contains("198.51.100"), "the user's file stays");

    // A host whose key the user knows must show that key on the first contact too.
    lab.shell(&format!("echo 198.51.100.14 $(cat '{}') >>'{}'", rack.path("key.pub"), rack.path("known-hosts")));
    project(&lab, "[198.51.100.14]");
    lab.hullwright(&["plan"]).exits(2).says("198.51.100.14 cannot be reached: its host key differs");
}

#[test]
fn a_host_is_in_one_cluster_and_shows_one_key() {
    let lab = Lab::new();
    let rack = rack(&lab, &["trixie"; 2]);
    project(&lab, "[worker]");
    lab.hullwright(&[
        "apply",
        "--yes",
        "--only",
        &format!("machine/{CONTROL}"),
        "--only",
        &format!("machine/{WORKER}"),
    ])
    .exits(0);

    lab.change("name: lab", "name: lab\nenvironments: {staging: {}}");
    lab.hullwright(&["--env", "staging", "plan"]).exits(2).says("worker belongs to the environment `default` of `lab`");
    lab.hullwright(&["--env", "staging", "destroy", "--yes"]).exits(0).says("No changes");
    project(&lab, "[198.51.100.12]");
    lab.hullwright(&["plan"]).exits(2).says(&format!("is the node {WORKER} already"));
    project(&lab, "[worker]");

    rack.on("host2", "cd /etc/ssh; rm ssh_host_*; ssh-keygen -A; systemctl restart ssh");
    lab.hullwright(&["ssh", WORKER, "--", "true"]).exits(255).says("Host key verification failed");
    lab.hullwright(&["destroy", "--yes"]).exits(1).says(&format!("abandon: [{WORKER}]")).says("Nothing was changed");
    lab.change("bastion: gate", &format!("bastion: gate, abandon: [{WORKER}]"));
    lab.hullwright(&["destroy", "--yes"]).exits(0);
    let claims = ["host1", "host2"].map(|host| rack.on(host, "ls /var/lib | grep -c hullwright || true"));
    assert_eq!(claims, ["0", "1"]);
}

#[test]
fn plain_hosts_become_a_cluster_and_plain_hosts_again() {
    let lab = Lab::new();
    let rack = rack(&lab, &["trixie", "trixie"]);
    rack.on("host1", UUTILS);
    rack.on("host2", &format!("{ONE_JOIN_FAILS}\n{MIXED_CASE}"));
    let before = ["host1", "host2"].map(|host| rack.on(host, &format!("{BELONGINGS}\n{FOOTPRINT}")));
    assert_eq!(rack.on("host1", "command -v containerd nft ip cloud-init | wc -l || true"), "0");
    Run::of(lab.call("ip").args(["route", "get", "198.51.100.11"])).says("unreachable");
    let nodes = || lab.on(CONTROL, "sudo -u admin -i kubectl get nodes --no-headers | awk '{ print $1, $2 }' | xargs");

    project(&lab, "[worker]");
    lab.hullwright(&["apply", "--yes"]).exits(0).says("as the join has failed").says("workload/web: done");
    assert_eq!(nodes(), format!("{CONTROL} Ready {WORKER} Ready"));
    assert_eq!(lab.hullwright(&["ssh", WORKER, "--", "whoami"]).exits(0).stdout, "admin\n");
    let page = "exec 3<>/dev/tcp/198.51.100.11/30080; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; timeout 5 tail -n 1 <&3";
    eventually("the page", || rack.on("host2", &format!("timeout 5 bash -c \"{page}\" || true")) == "<h1>Hello</h1>");
    lab.hullwright(&["plan", "--exit-code"]).exits(0);
    eventually("the tunnel to end with its run", || lab.shell("pgrep -cx ssh --runstates D,R,S || true") == "0");

    // Neither the project nor the state folder names the worker now.
    let id = lab.cluster_id("lab");
    lab.shell("rm -r lab/.hullwright");
    project(&lab, "[]");
    assert_eq!(lab.changes(&["plan"])[&format!("machine/{WORKER}")], "delete");
    lab.hullwright(&["apply", "--yes", "--allow-destroy"]).exits(0);
    assert_eq!((lab.cluster_id("lab"), nodes()), (id, format!("{CONTROL} Ready")));
    assert_eq!(rack.on("host2", FOOTPRINT), before[1]);

    project(&lab, "[worker]");
    lab.hullwright(&["apply", "--yes"]).exits(0);
    assert_eq!(nodes(), format!("{CONTROL} Ready {WORKER} Ready"));

    let keys = "/etc/kubernetes/pki/{ca.key,encryption.yaml} /home/admin/.kube/config";
    assert_eq!(rack.on("host1", &format!("mkdir /blocks; ln {keys} /blocks; {READABLE}")), "3");
    lab.hullwright(&["destroy", "--yes"]).exits(0);
    assert_eq!(rack.on("host1", READABLE), "0");
    assert_eq!(["host1", "host2"].map(|host| rack.on(host, FOOTPRINT)), before);
    assert_eq!(
        lab.changes(&["plan"])[&format!("machine/{CONTROL}")],
        "create",
        "the hosts are fit for another cluster"
    );
}

/// The module borrows the rack's bastion, and does for it what cloud-init would.
#[test]
fn a_modules_machine_goes_back_without_the_clusters_keys() {
    let lab = Lab::new();
    let rack = rack(&lab, &["trixie"]);
    let seed = "yamldecode(file(var.userdata))";
    let module = format!(
        r#"resource "terraform_data" "it" {{
          provisioner "local-exec" {{
            command = <<-END
              on() {{ runc --root '{runc}' exec bastion sh -c "$1"; }}
              echo "$HOST" | on 'cat >/etc/ssh/ssh_host_ed25519_key; rm /etc/ssh/*.pub'
              echo "$LOGIN" | on 'cat >/etc/ssh/keys; systemctl restart ssh'
            END
            environment = {{
              HOST  = try({seed}.ssh_keys.ed25519_private, "")
              LOGIN = try({seed}.users[1].ssh_authorized_keys[0], "")
            }}
          }}
        }}
        output "ip_vm" {{ value = terraform_data.it.id == "" ? "" : "192.0.2.2" }}
        "#,
        runc = rack.path("runc")
    );
    lab.write(
        "lab/vm/main.tf",
        module + &project::MODULE_INPUTS.map(|name| format!("variable \"{name}\" {{}}\n")).concat(),
    );
    lab.write(
        "lab/hullwright.yaml",
        "{version: 1, name: lab, ssh: {user: admin}, kubernetes: {artifacts: packages},
          providers: {lent: {type: module, source: ./vm}}, machines: {control: {provider: lent, role: control-plane}}}",
    );
    lab.hullwright(&["apply", "--yes", "--only", "machine/lab-control-1"]).exits(0);
    let node = "mkdir -p /blocks /etc/hullwright /etc/kubernetes/pki; echo member >/etc/hullwright/membership
        echo PRIVATE KEY >/etc/kubernetes/pki/ca.key; ln /etc/kubernetes/pki/ca.key /blocks";
    assert_eq!(rack.on("bastion", &format!("{node}; {READABLE}")), "1");
    lab.hullwright(&["destroy", "--yes"]).exits(0);
    assert_eq!(rack.on("bastion", READABLE), "0");
}
