//! Flux and Argo CD files on a real cluster that has neither controller.

use programs::Program;
use serde_json::Value;

use crate::background::Background;
use crate::lab::Lab;
use crate::shop::{RELEASE, SECRET, Shop, program};

/// For a cluster whose pods all run on `machine`.
pub fn hullwright_does_the_controllers_work(lab: &Lab, machine: &str) {
    let shop = Shop::open(lab, |program| lab.call(program));
    a_failed_first_install_never_wedges(lab, &shop, machine);
    a_failed_upgrade_rolls_back_while_the_old_pods_serve(lab, &shop, machine);
    an_object_waits_for_its_webhook(lab, &shop, machine);
    shop.has_kept_its_secret("it failed; uninstalling");
}

fn history(lab: &Lab) -> Vec<String> {
    lab.kubectl(&["version"]);
    let listed: Value =
        serde_json::from_str(&lab.shell(&format!("{} -n shop history web -o json", program(Program::Helm4)))).unwrap();
    listed
        .as_array()
        .unwrap()
        .iter()
        .map(|revision| format!("{} {}", revision["revision"], revision["description"].as_str().unwrap()))
        .collect()
}

fn page(lab: &Lab, machine: &str) -> String {
    lab.on(machine, "curl -sS --retry 5 --retry-all-errors --max-time 3 http://$(hostname -I | cut -d' ' -f1):30080")
}

fn a_failed_first_install_never_wedges(lab: &Lab, shop: &Shop, machine: &str) {
    let failed = shop
        .hullwright(&["apply", "--yes"])
        .exits(1)
        .says("tried up to 3 more times")
        .says("hullwright.invalid/missing:1");
    assert_eq!(failed.stderr.matches("it failed; uninstalling").count(), 3);
    assert!(history(lab)[0].contains("failed"), "as with Flux, the last failure stays");

    shop.edit("hullwright.invalid/missing:1", "hullwright.invalid/busybox:1");
    shop.edit("timeout: 12s", "timeout: 3m");
    shop.apply(&[]);
    assert_eq!(page(lab, machine), "<h1>first</h1>");
    let marks = r"jsonpath={.metadata.annotations.patched}, {.metadata.labels.helm\.toolkit\.fluxcd\.io/name}";
    assert_eq!(lab.kubectl(&["-n", "shop", "get", "service", "web", "-o", marks]), "yes please, web");
    assert_eq!(
        lab.kubectl(&["-n", "shop", "get", "secret", "unsteady", "-o", "go-template={{.data.password|base64decode}}"]),
        SECRET
    );
}

fn a_failed_upgrade_rolls_back_while_the_old_pods_serve(lab: &Lab, shop: &Shop, machine: &str) {
    let pods = || lab.kubectl(&["-n", "shop", "get", "pods", "--field-selector=status.phase=Running", "-o", "name"]);
    let before = pods();
    shop.edit("remediation: {retries: 3, strategy: uninstall}", "timeout: 12s, remediation: {retries: 1}");
    shop.edit("busybox:1", "missing:2");
    let report = shop.hullwright(&["apply", "--yes", "--format", "json"]).exits(1).json();
    assert_eq!(
        report["steps"].as_array().unwrap().iter().find(|step| step["id"] == RELEASE).unwrap()["outcome"],
        "rolled-back"
    );
    let history = history(lab);
    assert!(history.len() == 3 && history[1].contains("failed") && history[2].contains("Rollback to"), "{history:?}");
    assert_eq!((pods(), page(lab, machine)), (before, "<h1>first</h1>".to_owned()));
    shop.edit("timeout: 12s, ", "");
    shop.edit("missing:2", "busybox:1");
    shop.apply(&[]);
}

/// The pod has no TLS server of its own, and borrows the node's Python.
const WEBHOOK: &str = "apiVersion: v1
kind: Pod
metadata: {name: judge, labels: {app: judge}}
spec:
  volumes: [{name: node, hostPath: {path: /}}]
  containers:
    - name: judge
      image: hullwright.invalid/busybox:1
      command: [sh, -c, 'until [ -e /node/srv/answer ]; do sleep 0.2; done; exec chroot /node /usr/bin/python3 /srv/judge.py']
      volumeMounts: [{name: node, mountPath: /node}]
---
{apiVersion: v1, kind: Service, metadata: {name: judge}, spec: {selector: {app: judge}, ports: [{port: 443, targetPort: 8443}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: judge}
webhooks:
  - name: judge.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
    clientConfig: {caBundle: AUTHORITY, service: {name: judge, namespace: default}}
    objectSelector: {matchLabels: {judged: 'yes'}}
    rules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]
";
const JUDGE: &str = r#"import http.server, json, ssl
class Judge(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        allowed = request["object"]["data"]["colour"] != "mauve"
        review["response"] = {"uid": request["uid"], "allowed": allowed, "status": {"message": "anything but mauve"}}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
server = http.server.ThreadingHTTPServer(("", 8443), Judge)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/srv/judge.pem", "/srv/judge.key")
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"#;

fn an_object_waits_for_its_webhook(lab: &Lab, shop: &Shop, machine: &str) {
    let certificate =
        "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=judge -addext subjectAltName=DNS:judge.default.svc";
    let authority = lab.on(machine, &format!("cd /srv; cat >judge.py <<'END'\n{JUDGE}END\n{certificate} -keyout judge.key -out judge.pem; base64 -w0 judge.pem"));
    let judged = |name: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, labels: {{judged: 'yes'}}}}, data: {{colour: teal}}}}"
        )
    };
    lab.write("lab/judge.yaml", WEBHOOK.replace("AUTHORITY", &authority)).write("lab/plain.yaml", judged("plain"));
    lab.write("lab/charted/Chart.yaml", "{apiVersion: v2, name: charted, version: 1.0.0}")
        .write("lab/charted/templates/one.yaml", judged("charted"));
    let workloads = "  judge: {path: judge.yaml}\n  plain: {path: plain.yaml, needs: [judge]}\n  charted: {chart: ./charted, needs: [judge]}";
    lab.change("workloads:", &format!("workloads:\n{workloads}"));
    let mut apply = Background::start(lab, &["apply", "--yes"]);
    let mut waits = vec!["workload/plain: waiting for a webhook", "workload/charted: waiting for a webhook"];
    while !waits.is_empty() {
        waits.remove(apply.first_of(&waits).unwrap_or_else(|| panic!("it never said {waits:?}: {}", lab.read("out"))));
    }
    lab.on(machine, "touch /srv/answer");
    assert_eq!(apply.end("0"), Some(0), "{}", lab.read("out"));
    // Its progress is in the log, which is searched for the secret too.
    lab.shell("cat out >>told");
    assert_eq!(lab.kubectl(&["get", "configmaps", "-l", "judged", "-o", "jsonpath={..colour}"]), "teal teal");

    lab.edit("lab/plain.yaml", "teal", "mauve");
    shop.hullwright(&["apply", "--yes"])
        .exits(1)
        .says("anything but mauve")
        .says("plain.yaml:1")
        .says("Nothing was changed");
}
