//! The network, storage and load balancer add-ons at work.

use serde_json::json;

use super::Site;
use crate::lab::eventually;

const ADDRESS: &str = "10.77.240.240";

/// A server on the worker whose page is on a claim, and a client on the control plane.
const WORKLOAD: &str = "apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: pages}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {kubernetes.io/hostname: lab-workers-1}
      terminationGracePeriodSeconds: 0
      volumes: [{name: pages, persistentVolumeClaim: {claimName: pages}}]
      containers:
      - name: web
        image: hullwright.invalid/busybox:1
        command: [httpd, -f, -p, '8080', -h, /pages]
        volumeMounts: [{name: pages, mountPath: /pages}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: Pod
metadata: {name: client}
spec:
  nodeName: lab-control-1
  containers: [{name: client, image: 'hullwright.invalid/busybox:1', command: [sleep, '86400']}]
";

#[test]
#[ignore = "needs HULLWRIGHT_TEST_ADDONS"]
fn flannel_local_path_and_metallb_serve_a_page() {
    let site = Site::new(&json!({
        "providers": {"local": {"subnet": "10.77.240.0/24"}},
        "machines": {"workers": {"role": "worker", "count": 1}},
        "addons": {"flannel": {}, "local-path": {"default": true}, "metallb": {"addresses": [format!("{ADDRESS}/32")]}},
        "workloads": {"web": {"path": "web.yaml"}},
    }));
    site.write("lab/web.yaml", WORKLOAD);
    site.apply();

    assert_eq!(
        site.kubectl(&["get", "pvc", "pages", "-o", "jsonpath={.status.phase} {.spec.storageClassName}"]),
        "Bound local-path"
    );
    site.kubectl(&["exec", "deployment/web", "--", "sh", "-c", "echo kept >/pages/index.html"]);
    site.kubectl(&["delete", "pods", "--selector=app=web"]);
    site.kubectl(&["rollout", "status", "deployment/web", "--timeout=2m"]);

    let pod = site.kubectl(&["get", "pods", "--selector=app=web", "-o", "jsonpath={.items[0].status.podIP}"]);
    assert!(site.on("lab-control-1", &format!("ip route get {pod}")).contains("dev flannel.1"));
    assert_eq!(
        site.kubectl(&["exec", "client", "--", "wget", "-qO-", "-T", "20", &format!("http://{pod}:8080")]),
        "kept"
    );

    assert_eq!(site.kubectl(&["get", "service", "web", "-o", "jsonpath={..ingress[0].ip}"]), ADDRESS);
    eventually("the address to answer", || site.shell(&format!("curl -s --max-time 3 {ADDRESS} || true")) == "kept");
    let pool =
        "{apiVersion: metallb.io/v1beta1, kind: IPAddressPool, metadata: {name: again, namespace: metallb-system}";
    site.write("pool.yaml", format!("{pool}, spec: {{addresses: [{ADDRESS}/32]}}}}"));
    site.try_kubectl(&["apply", "-f", "pool.yaml"]).exits(1).says("admission webhook").says("overlaps");
    site.destroy("lab");
}
