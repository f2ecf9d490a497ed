//! From one minor version to the next, under traffic.

use crate::background::Background;
use crate::encryption::{WORD, lies_in, plant_a_secret};
use crate::lab::{Lab, eventually, fetch};

pub const SHOP: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      terminationGracePeriodSeconds: 6
      containers:
        - name: httpd
          image: hullwright.invalid/busybox:1
          command: [httpd, -f, -p, '8080', -h, /etc]
          readinessProbe: {httpGet: {path: /group, port: 8080}, periodSeconds: 1, timeoutSeconds: 5}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec: {selector: {app: shop}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop}
spec: {minAvailable: 1, selector: {matchLabels: {app: shop}}}
";
/// 1.33 serves this when asked to, and 1.34 no longer has it.
const OLD_POLICY: &str = "
apiVersion: admissionregistration.k8s.io/v1beta1
kind: ValidatingAdmissionPolicy
metadata: {name: old}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [batch], apiVersions: [v1], operations: [CREATE], resources: [cronjobs]}]}
  validations: [{expression: 'true'}]
";
const SERVES_IT: &str =
    "  kubeadm: {apiServer: {extraArgs: [{name: runtime-config, value: admissionregistration.k8s.io/v1beta1=true}]}}\n";
/// One process, as starting a program for each request takes the processor from the cluster.
pub const CLIENT: &str = r#"import http.client, sys, time
while not time.sleep(0.25):
    connection = http.client.HTTPConnection(sys.argv[1], timeout=20)
    try:
        connection.request("GET", "/group")
        answer = connection.getresponse()
        answer.read()
        print(answer.status, flush=True)
    except (OSError, http.client.HTTPException) as error:
        print(repr(error), time.strftime("at %T"), flush=True)
    connection.close()
"#;

#[test]
#[ignore = "in the long suite"]
fn long_no_request_fails_during_an_upgrade_that_is_interrupted() {
    let lab = Lab::new();
    lab.write("lab/shop/shop.yaml", SHOP).edit(
        "lab/hullwright.yaml",
        "workloads:\n",
        "workloads:\n  shop: {path: shop}\n",
    );
    lab.change("  version: 1.34.3\n", &format!("  version: 1.33.4\n{SERVES_IT}"));
    fetch(&lab, "lab");
    lab.converge();
    lab.write("lab/shop/policy.yaml", OLD_POLICY);
    lab.converge();

    lab.change("1.33.4", "1.34.3");
    lab.hullwright(&["apply", "--yes"]).exits(1).says("shop/policy.yaml").says("Nothing was changed");
    lab.edit("lab/shop/policy.yaml", "/v1beta1", "/v1");
    for (version, why) in [("1.35.0", "cannot skip a minor version"), ("1.32.9", "cannot go down a minor version")] {
        // There are no packages of these, which would be refused first.
        let wish = format!("{version}\n  artifacts: upstream");
        lab.change("1.34.3", &wish).hullwright(&["apply", "--yes"]).exits(1).says(why);
        lab.change(&wish, "1.34.3");
    }
    assert!(!lab.path("lab/.hullwright/default/before-1.34.3.backup").exists());

    let service = lab.kubectl(&["get", "service", "shop", "-o", "jsonpath={.spec.clusterIP}"]);
    let client = format!("python3 -c {} {service}", shell_words::quote(CLIENT));
    let machines = ["lab-control-1", "lab-workers-1", "lab-workers-2"];
    for machine in machines {
        lab.on(machine, &format!("systemd-run --unit client -p StandardOutput=file:/srv/answers {client}"));
        eventually("the client to start", || lab.on(machine, "cat /srv/answers || true").contains("200"));
    }
    let pods = || lab.kubectl(&["get", "pods", "-l", "app=shop", "-o", "name"]);
    let before = pods();
    lab.plans("upgrade");
    no_drain_begins_while_a_kube_proxy_lags(&lab);
    lab.comes_to_rest();
    lab.kubectl(&["-n", "kube-system", "rollout", "status", "daemonset/kube-proxy", "--timeout=180s"]);
    for machine in machines {
        let answers = lab.on(machine, "systemctl stop client; cat /srv/answers");
        let mut failed: Vec<_> = answers.lines().filter(|answer| !answer.starts_with("200")).collect();
        failed.dedup();
        assert!(failed.is_empty() && answers.lines().count() > 100, "from {machine}: {failed:?}");
    }
    assert!(pods().lines().all(|pod| !before.contains(pod)), "both workers were drained");

    assert_eq!(lab.kubectl(&["get", "nodes", "-o", "jsonpath={..kubeletVersion}"]), "v1.34.3 v1.34.3 v1.34.3");
    assert!(lab.kubectl(&["get", "--raw", "/version"]).contains("v1.34.3"));
    assert!(
        lab.kubectl(&["-n", "kube-system", "get", "daemonset/kube-proxy", "-o", "jsonpath={..image}"])
            .ends_with(":v1.34.3")
    );
    let decrypt = "age -d -i home/.config/hullwright/backup-keys/* lab/.hullwright/default/before-1.34.3.backup";
    assert!(lab.shell(&format!("{decrypt} | tar -xO backup.json")).contains("1.33.4"));
    plant_a_secret(&lab);
    assert!(!lies_in(&lab, machines[0], "/var/lib/etcd", WORD));
    lab.change("1.34.3", "1.33.4");
    lab.hullwright(&["apply", "--yes"]).exits(1).says("cannot go down a minor version");
    lab.destroy("lab");
}

/// A kube-proxy that is stopped keeps its rules, like one that has not resumed its watches.
fn no_drain_begins_while_a_kube_proxy_lags(lab: &Lab) {
    let lagging = "lab-workers-2";
    let proxy = lab.on(lagging, "pgrep -x kube-proxy");
    lab.on(lagging, &format!("kill -STOP {proxy}"));
    let held_back = || {
        let apply =
            Background::until(lab, &format!("upgrade/lab-control-1: waiting for kube-proxy to catch up on {lagging}"));
        assert_eq!(lab.kubectl(&["get", "nodes", "-o", "jsonpath={..unschedulable}"]), "");
        apply
    };
    held_back().end("KILL");
    let again = held_back();
    lab.on(lagging, &format!("kill -CONT {proxy}"));
    assert_eq!(again.end("0"), Some(0), "{}", lab.read("out"));
    let log = lab.read("lab/.hullwright/default/hullwright.log");
    assert!(!log.contains("gave up waiting for kube-proxy"), "it went on without seeing them catch up");
    let left = lab.kubectl(&["-n", "kube-system", "get", "services,pods", "--show-labels"]);
    assert!(!left.contains("probe"), "{left}");
}
