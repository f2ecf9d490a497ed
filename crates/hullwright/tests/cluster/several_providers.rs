//! One cluster of `local` machines and `ssh` hosts.

use crate::lab::{Lab, eventually};
use crate::ssh_hosts::rack;

const ALONE: &str = "version: 2
name: lab
providers:
  local: {type: local, subnet: 10.77.6.0/24, bridge: lan}
  rack: {type: ssh, config: ssh-config, bastion: gate}
workloads:
  web: {chart: ./charts/web, values: {replicas: 1}}
machines:
  control: {role: control-plane}
";
const METAL: &str =
    "  metal: {provider: rack, role: worker, hosts: [{host: 198.51.100.11, address: 10.77.6.200, name: metal}]}\n";

#[test]
#[ignore = "long"]
fn long_a_cluster_of_local_and_ssh_pools_serves_across_both() {
    let lab = Lab::new();
    let rack = rack(&lab, &["trixie"]);
    let inside = |host: &str, command: &str| {
        lab.shell(&format!("nsenter -t $(<'{}') -n {command}", rack.path(&format!("{host}/pid"))))
    };
    lab.write("lab/hullwright.yaml", format!("{ALONE}{METAL}"));
    inside("host1", "ip address add 10.77.6.200/32 dev eth0");
    lab.hullwright(&["plan"]).exits(2).says("this host has no bridge `lan`");
    // This host gets a bridge on the rack's own network.
    lab.shell(&format!(
        "ip link add lan up type bridge; ip link add cable up master lan type veth peer name cable netns $(<'{}')",
        rack.path("bastion/pid")
    ));
    inside("bastion", "ip link set cable master inside up");
    lab.hullwright(&["plan"]).exits(2).says("through a router").says("hullwright.yaml:10");
    inside("host1", "sh -c 'ip address delete 10.77.6.200/32 dev eth0; ip address add 10.77.6.200/24 dev eth0'");

    // The reboot below moves CoreDNS to this node, which unlike the control plane has no name server.
    rack.on("host1", "rm -f /etc/resolv.conf; touch /etc/resolv.conf");
    let before = lab.shell("ip -o link | cut -d: -f2");
    lab.hullwright(&["apply", "--yes"]).exits(0).says("claim it as a worker").says("workload/web: done");
    assert_eq!(lab.nodes(), "control-1=True metal=True");
    assert_eq!(lab.kubectl(&["get", "pods", "-o", "jsonpath={..nodeName}"]), "metal");
    let serves = || lab.shell("curl -sm 3 http://10.77.6.2:30080 || true") == "<h1>Hello</h1>";
    eventually("the `local` machine to serve the page of the pod on the host", serves);
    lab.comes_to_rest();
    lab.hullwright(&["diagnose"]).exits(0).says("No problem");
    rack.on("host1", "systemctl stop kubelet");
    lab.hullwright(&["diagnose"]).exits(1).says("metal: kubelet is stopped");
    lab.hullwright(&["plan", "--reboot=lab-control-1", "--out", "reboot.plan"]).exits(0);
    lab.hullwright(&["apply", "reboot.plan"]).exits(0);
    lab.hullwright(&["stop"]).exits(2).says("cannot stop or start");
    eventually("the page after the reboot", serves);

    // The provider must stay in the file for as long as it has a machine, and no longer.
    let without_rack = ALONE.replace("  rack: {type: ssh, config: ssh-config, bastion: gate}\n", "");
    lab.write("lab/hullwright.yaml", &without_rack);
    lab.hullwright(&["plan"]).exits(2).says("would be forgotten");
    lab.write("lab/hullwright.yaml", ALONE);
    lab.hullwright(&["apply", "--yes", "--allow-destroy"]).exits(0).says("it is reset");
    assert_eq!(rack.on("host1", "ls /var/lib | grep -c hullwright || true"), "0");
    lab.write("lab/hullwright.yaml", &without_rack);
    lab.comes_to_rest();

    lab.write("lab/hullwright.yaml", format!("{ALONE}{METAL}"));
    assert_eq!(lab.converge()["node/metal"], "create");
    lab.destroy("lab");
    assert_eq!(rack.on("host1", "ls /var/lib | grep -c hullwright || true"), "0");
    assert_eq!(lab.shell("ip -o link | cut -d: -f2"), before);
}
