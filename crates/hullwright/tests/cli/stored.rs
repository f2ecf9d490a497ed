//! What commit 559002f stored still opens. `render`, `cluster` and the providers' suite open the other fixtures.

use serde_json::Value;

use crate::stacks::bench::{Cluster, expect, json};
use crate::support::{Run, Sandbox, fixture};

fn shell(sandbox: &Sandbox, script: &str) -> String {
    Run::of(sandbox.call("bash").args(["-euo", "pipefail", "-c", script])).exits(0).stdout
}

#[test]
fn a_backup_is_whole() {
    let sandbox = Sandbox::new();
    shell(&sandbox, &format!("gunzip <'{}' >cluster.backup", fixture("cluster.backup.gz").display()));
    let settings = nodes::backup::Backup::open(&sandbox.path("cluster.backup"), &[]).unwrap().description.cluster;
    assert_eq!([settings.version.to_string(), settings.pods.to_string()], ["1.34.3", "10.244.0.0/16"]);
}

mod server {
    use super::*;

    /// Makes the objects of `objects.json`. The server gives them new uids, which the inventory's Secrets, last in the
    /// list, are told in place of the old.
    fn load(sandbox: &Sandbox, cluster: &Cluster) {
        let (mut list, mut renames) = (sandbox.read("objects.json").parse::<Value>().unwrap(), String::new());
        for object in list["items"].as_array_mut().unwrap() {
            let metadata = object["metadata"].as_object_mut().unwrap();
            let [uid, _] = ["uid", "resourceVersion"].map(|key| metadata.remove(key).unwrap());
            if let Some(record) = object["data"]["record"].as_str() {
                let script = format!("echo {record} | base64 -d | gunzip | sed '{renames}' | gzip | base64 -w0");
                object["data"]["record"] = shell(sandbox, &script).into();
            }
            let file = sandbox.write("object.json", object.to_string()).path("object.json");
            let made = cluster.kubectl(&["create", "-o=jsonpath={.metadata.uid}", "-f", file.to_str().unwrap()]);
            renames += &format!("s/{}/{}/;", uid.as_str().unwrap(), made.exits(0).stdout);
        }
    }

    #[test]
    fn an_inventory_tells_what_is_current_and_what_was_only_adopted() {
        let (sandbox, cluster) = (Sandbox::new(), Cluster::start());
        load(sandbox.unpack("inventory.tar.gz").write("kubeconfig", cluster.kubeconfig()), &cluster);
        sandbox.run(&["plan", "--exit-code"]).exits(0).says("No changes");
        let destroyed = json(&sandbox, &["destroy", "--yes"], 0);
        expect(&destroyed, [("workload/chart", "delete done"), ("workload/plain", "delete done")]);
        assert_eq!(cluster.kubectl(&["get", "configmaps,secrets", "-o=name"]).stdout, "configmap/adopted\n");
    }
}
