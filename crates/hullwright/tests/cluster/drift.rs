//! What is in force on nodes, changed behind hullwright's back.

use crate::lab::{Lab, eventually};

const CONTROL: &str = "lab-control-1";
const ROUTES: &str = "ip route show proto 104";

/// Needs a control plane and two workers.
pub fn is_planned_and_repaired(lab: &Lab) {
    let [first, second] = ["lab-workers-1", "lab-workers-2"];
    let in_force = || {
        let look = format!(
            "{ROUTES}; cat /proc/sys/net/ipv4/ip_forward; nft list table ip hullwright; grep -c api.hullwright /etc/hosts
            systemctl is-enabled kubelet; ls /opt/cni/bin; find /etc/kubernetes -name '*.yaml' | sort"
        );
        [CONTROL, first, second].map(|name| lab.on(name, &look))
    };
    let before = in_force();
    lab.on(CONTROL, "rm /etc/kubernetes/manifests/kube-scheduler.yaml; nft flush chain ip hullwright postrouting");
    lab.on(first, "ip route delete 10.244.0.0/24; echo 0 >/proc/sys/net/ipv4/ip_forward; rm /opt/cni/bin/bridge");
    lab.on(
        second,
        "nft delete table ip hullwright; systemctl disable --quiet kubelet
        others=$(grep -v api.hullwright /etc/hosts); echo \"$others\" >/etc/hosts",
    );
    lab.kubectl(&["-n", "kube-system", "delete", "daemonset/kube-proxy", "service/kube-dns"]);

    let plan = lab.hullwright(&["plan", "--exit-code"]).exits(3).stdout;
    for (step, repair) in [
        ("runtime/lab-control-1", "write the manifest of kube-scheduler"),
        ("runtime/lab-control-1", "load the nftables table"),
        ("runtime/lab-workers-1", "restore the route to 10.244.0.0/24"),
        ("runtime/lab-workers-1", "net.ipv4.ip_forward"),
        ("runtime/lab-workers-1", "copy the CNI plugins"),
        ("runtime/lab-workers-2", "load the nftables table"),
        ("runtime/lab-workers-2", "enable kubelet.service"),
        ("runtime/lab-workers-2", "/etc/hosts"),
        ("cluster/api", "kube-proxy, which has lost its DaemonSet"),
        ("addon/coredns", "one of its objects is gone"),
    ] {
        assert!(plan.lines().any(|line| line.contains(step) && line.contains(repair)), "no {repair:?} in {plan}");
    }
    lab.converge();
    assert_eq!(in_force(), before);
}

/// Hands each machine's link to systemd-networkd, as on Ubuntu and on Debian's cloud images.
///
/// The address is described as it is. For another broadcast address networkd would replace it, and the kernel drop the routes.
pub fn routes_outlast_networkd_and_a_flapping_link(lab: &Lab, machines: &[&str]) {
    let manage = r#"address=$(ip -o -4 address show eth0 | awk '{ print $4 }') gateway=$(ip route show default | awk '{ print $3 }')
        printf '[Match]\nName=eth0\n[Network]\nGateway=%s\n[Address]\nAddress=%s\nBroadcast=no\n' "$gateway" "$address" >/run/eth0.network
        install -D -m 644 /run/eth0.network /run/systemd/network/10-eth0.network
        systemctl unmask --quiet systemd-networkd; systemctl restart systemd-networkd
        until networkctl status eth0 | grep -q '(configured)'; do sleep 0.1; done"#;
    for machine in machines {
        let [before, after] = [ROUTES.to_owned(), format!("{manage}\n{ROUTES}")].map(|script| lab.on(machine, &script));
        assert!(!before.is_empty() && before == after, "{machine}: {before} became {after}");
    }
    let (flapping, before) = (machines[1], lab.on(machines[1], ROUTES));
    assert_eq!(lab.on(flapping, &format!("ip link set eth0 down; {ROUTES}; ip link set eth0 up")), "");
    eventually("the routes to follow their link", || lab.on(flapping, ROUTES) == before);
}

/// A playbook for Debian links a plugin from one folder into the other, and one for an older node may only copy it.
pub fn plugins_in_either_folder_are_found(lab: &Lab, machine: &str) {
    let install = "cp /bin/true /opt/cni/bin/theirs; ln -sf /opt/cni/bin/theirs /usr/lib/cni/theirs; cp /bin/true /usr/lib/cni/copied";
    lab.on(machine, install);
    let run = "/opt/cni/bin/theirs && /usr/lib/cni/theirs && /opt/cni/bin/copied && echo found || true";
    eventually("the plugins", || lab.on(machine, run) == "found");
    lab.on(machine, "cp /bin/echo /run/copied; mv /run/copied /usr/lib/cni/");
    eventually("a plugin's update", || lab.on(machine, "/opt/cni/bin/copied new") == "new");

    let as_one_folder = "systemctl stop hullwright-cni.path hullwright-cni.service; rm /usr/lib/cni/theirs; mv /opt/cni/bin/theirs /usr/lib/cni/
        rm -r /opt/cni/bin; ln -s /usr/lib/cni /opt/cni/bin; systemctl start hullwright-cni.path hullwright-cni.service";
    let link = "ln -sf /opt/cni/bin/theirs /usr/lib/cni/theirs";
    assert_eq!(lab.on(machine, &format!("{as_one_folder}\n{link}\n{run}")), "found");
}

#[test]
#[ignore = "in the long suite"]
fn long_a_control_plane_that_is_down_gets_its_manifests_back() {
    let lab = Lab::new();
    lab.change("workers: 2", "workers: 0").converge();
    lab.kubectl(&["create", "configmap", "kept", "--from-literal=word=survives"]);
    for (damage, repair) in [
        ("sed -i 's/- kube-apiserver$/&\\n    - --colour=red/' kube-apiserver.yaml", "unknown flag: --colour"),
        ("rm etcd.yaml kube-apiserver.yaml", "write the manifest of etcd"),
    ] {
        lab.on(CONTROL, &format!("cd /etc/kubernetes/manifests; {damage}"));
        let gone = "pgrep -x kube-apiserver >/dev/null || echo gone";
        eventually("the API server to go", || lab.on(CONTROL, gone) == "gone");
        eventually("the plan to say why", || lab.hullwright(&["plan"]).stdout.contains(repair));
        lab.converge();
        assert_eq!(lab.kubectl(&["get", "configmap", "kept", "-o", "jsonpath={.data.word}"]), "survives");
    }
    lab.on(CONTROL, "rm /etc/kubernetes/manifests/{etcd,kube-apiserver}.yaml; rm -r /var/lib/etcd/member/wal");
    lab.hullwright(&["apply", "--yes"]).exits(1).says("etcd has lost its manifest and its data");
    lab.destroy("lab");
}
