//! Objects that nothing in the cluster would serve.

use serde_json::Value;

use crate::stacks::bench::{Cluster, example, json, project};

const WANTING: &str = "
{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec: {defaultBackend: {service: {name: shop, port: {number: 80}}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: pages}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
";
const SERVING: &str = "
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: own}, spec: {controller: example.com/own}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: own, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}
provisioner: example.com/own
";

/// Each object that is warned of, with the add-on that its hint names.
fn unserved(plan: &Value) -> Vec<String> {
    let findings = plan["findings"].as_array().unwrap().iter().filter(|one| one["rule"] == "unserved");
    let addon = |one: &Value| one["hint"].as_str().unwrap().split(['`', ':']).nth(1).unwrap().to_owned();
    findings.map(|one| format!("{} {}", one["object"].as_str().unwrap(), addon(one))).collect()
}

mod server {
    use super::*;

    #[test]
    fn a_plan_names_the_add_on_unless_the_project_has_what_serves() {
        let sandbox = example("local");
        sandbox.edit("hullwright.yaml", "workloads:\n", "workloads:\n  more: {path: more}\n");
        sandbox.write("more/wanting.yaml", WANTING);
        let expected = ["Service/shop metallb", "Ingress/web gateway", "PersistentVolumeClaim/pages local-path"];
        assert_eq!(unserved(&json(&sandbox, &["plan"], 0)), expected);
        sandbox.write("more/serving.yaml", SERVING);
        assert_eq!(unserved(&json(&sandbox, &["plan"], 0)), expected[..1]);
    }

    #[test]
    fn what_was_installed_by_other_means_counts() {
        let cluster = Cluster::start();
        let sandbox = project("kubernetes: {kubeconfig: {file: kubeconfig}}\nworkloads: {web: {path: web.yaml}}\n");
        sandbox.write("kubeconfig", cluster.kubeconfig()).write("web.yaml", WANTING).write("serving.yaml", SERVING);
        let expected = ["Ingress/web gateway", "PersistentVolumeClaim/pages local-path"];
        assert_eq!(unserved(&json(&sandbox, &["plan"], 0)), expected);
        cluster.kubectl(&["apply", "-f", sandbox.path("serving.yaml").to_str().unwrap()]).exits(0);
        assert_eq!(unserved(&json(&sandbox, &["plan"], 0)), [""; 0]);
    }
}
