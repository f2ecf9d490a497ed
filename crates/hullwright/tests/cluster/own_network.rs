//! A cluster whose pod network comes from a unit, and a second project that uses it as somebody else's cluster.

use crate::lab::{Lab, steps};

/// Like any network plugin, it runs on the host's network before the node is Ready, and writes the node's CNI file.
const PLUGIN: &str = r#"apiVersion: apps/v1
kind: DaemonSet
metadata: {name: plugin, namespace: kube-system}
spec:
  selector: {matchLabels: {app: plugin}}
  template:
    metadata: {labels: {app: plugin}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}]
      containers:
        - name: plugin
          image: example.invalid/busybox:1
          volumeMounts: [{name: cni, mountPath: /cni}]
          command:
            - sh
            - -ec
            - |
              nc api.hullwright.invalid 6443 </dev/null
              echo '{"cniVersion": "1.0.0", "name": "own", "plugins": [{"type": "ptp",
                "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}' >/cni/own.conflist
              sleep 86400
"#;
const GUEST: &str =
    "version: 1\nname: guest\nkubernetes: {kubeconfig: {file: ../theirs}}\nworkloads: {notes: {path: notes.yaml}}";

/// Has a project whose nodes reach `example.invalid/busybox:1` take its network from a unit.
pub fn declare(lab: &Lab) {
    lab.write("lab/plugin/plugin.yaml", PLUGIN);
    lab.change("workloads:", "workloads:\n  plugin: {path: plugin}");
    lab.change("kubernetes:", "kubernetes:\n  network: workload/plugn");
    lab.hullwright(&["plan"]).exits(1).says("did you mean `workload/plugin`?");
    lab.change("workload/plugn", "workload/plugin");
}

/// `progress` is what the first `apply` said.
pub fn a_unit_has_brought_the_network(lab: &Lab, progress: &str) {
    let order = [
        "join/lab-control-1: done",
        "workload/plugin: done",
        "node/lab-control-1: done",
        "addon/coredns: done",
        "workload/web: create",
    ];
    assert!(order.map(|line| progress.find(line).unwrap()).is_sorted(), "{progress}");
    assert_eq!(lab.on("lab-control-1", "ls /etc/cni/net.d"), "own.conflist");
    assert_eq!(lab.kubectl(&["get", "nodes", "-o", "jsonpath={..podCIDR}"]), "10.244.0.0/24");
    assert_eq!(lab.kubectl(&["--tls-server-name=api.hullwright.invalid", "get", "--raw", "/livez"]), "ok");
    lab.hullwright(&["plan", "--exit-code"]).exits(0);
    lab.change("workload/plugin", "bridge").hullwright(&["plan"]).exits(1).says("cannot change it to bridge");
    lab.change("network: bridge", "network: workload/plugin");
}

pub fn a_guest_touches_only_its_own(lab: &Lab) {
    lab.write("theirs", lab.hullwright(&["kubeconfig"]).exits(0).stdout).write("guest/hullwright.yaml", GUEST);
    lab.write("guest/notes.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: notes}}");
    assert_eq!(lab.changes_in("guest", &["apply", "--yes"]), steps([("workload/notes", "create")]));
    assert_eq!(lab.hullwright_in("guest", &["status", "--format", "json"]).exits(0).json()["nodes"][0]["ready"], true);
    lab.edit("guest/hullwright.yaml", "{file: ../theirs}", "{command: [cat, ../theirs]}");
    lab.hullwright_in("guest", &["plan", "--exit-code"]).exits(0);
    lab.hullwright(&["plan", "--exit-code"]).exits(0);

    let identity = "guest/.hullwright/default/cluster-identity";
    assert_eq!(
        lab.read(identity).trim(),
        lab.kubectl(&["get", "namespace", "kube-system", "-o", "jsonpath={.metadata.uid}"])
    );
    lab.write(identity, "the-uid-of-another-cluster");
    for command in [&["plan"][..], &["apply", "--yes"], &["destroy", "--yes"]] {
        lab.hullwright_in("guest", command).exits(2).says("another cluster");
    }
    fs_err::remove_file(lab.path(identity)).unwrap();

    assert_eq!(lab.changes_in("guest", &["destroy", "--yes"]), steps([("workload/notes", "delete")]));
    assert_eq!(lab.kubectl(&["get", "configmaps", "-o", "name"]), "configmap/kube-root-ca.crt\nconfigmap/web");
}
