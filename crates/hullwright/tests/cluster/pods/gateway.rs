//! The `gateway` and `metrics-server` add-ons at work.

use serde_json::json;

use super::{Site, folder};
use crate::lab::eventually;

const WORKLOAD: &str = "apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec: {containers: [{name: web, image: 'hullwright.invalid/busybox:1', command: [httpd, -f, -p, '8080', -h, /etc]}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  rules:
  - host: ingress.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web}
spec:
  parentRefs: [{name: gateway, namespace: gateway}]
  hostnames: [route.example]
  rules: [{backendRefs: [{name: web, port: 80}]}]
";

#[test]
#[ignore = "needs HULLWRIGHT_TEST_ADDONS"]
fn an_ingress_a_route_and_metrics_are_served() {
    let addons = json!({"gateway": {}, "metrics-server": {}});
    let site = Site::new(&json!({"addons": addons, "workloads": {"web": {"path": "web.yaml"}}}));
    site.write("lab/web.yaml", WORKLOAD);
    let release = "web/kubernetes-sigs/gateway-api/releases/download/v1.5.1/standard-install.yaml";
    site.write(release, fs_err::read(folder().join("gateway/standard-install.yaml")).unwrap());
    site.run_online(&["render"]).exits(0);
    site.apply();

    let address = site.kubectl(&["-n", "gateway", "get", "service", "traefik", "-o", "jsonpath={.spec.clusterIP}"]);
    let status = |host: &str| {
        let ask = format!("curl -so /dev/null -w '%{{http_code}}' --max-time 5 -H 'Host: {host}' {address}/group");
        site.on("lab-control-1", &format!("{ask} || true"))
    };
    for host in ["ingress.example", "route.example"] {
        eventually(host, || status(host) == "200");
    }
    assert_eq!(status("other.example"), "404");
    eventually("the node's metrics", || site.try_kubectl(&["top", "nodes"]).stdout.contains("lab-control-1"));
    site.destroy("lab");
}
