//! Two people, one cluster.

use crate::background::Background;
use crate::lab::{Lab, eventually};

const NO_LEASE: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-lease}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [leases]}]
  validations: [{expression: "object.metadata.name != 'hullwright'"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-lease}
spec: {policyName: no-lease, validationActions: [Deny]}
"#;

/// A name that no other test's cluster has, as a colleague looks it up by that. The machines keep theirs.
pub fn give_it_a_name_of_its_own(lab: &Lab) {
    lab.change("name: lab", &format!("name: team-{}", std::process::id()));
    lab.change("  control:\n", "  control:\n    hostname: lab-control-${index}\n");
    lab.change("  workers:\n", "  workers:\n    hostname: lab-workers-${index}\n");
}

/// For a cluster without workers, which has `own-key` among its `authorizedKeys`. It is left with two.
pub fn a_colleague_carries_on_with_their_own_key_and_waits_their_turn(lab: &Lab) {
    let key = lab.shell("cat own-key.pub");
    lab.shell("cp -r lab colleague; rm -r colleague/.hullwright");
    lab.hullwright_in("colleague", &["apply", "--yes"]).exits(2).says("none of your SSH keys can log in");

    lab.shell("mkdir -p home/.ssh; mv own-key* home/.ssh/");
    assert_eq!(lab.changes_in("colleague", &["apply", "--yes"]), Default::default());
    assert_eq!(lab.cluster_id("colleague"), lab.cluster_id("lab"));
    assert!(!lab.path("colleague/.hullwright/default/ssh-key").exists(), "the cluster's own key stays where it was");

    lab.change("workers: 0", "workers: 1").edit("colleague/hullwright.yaml", "workers: 0", "workers: 2");
    let first = Background::until(lab, "waiting for SSH");
    lab.hullwright_in("colleague", &["apply", "--yes"]).exits(2).says("is changing this cluster");
    first.end("KILL");
    lab.hullwright_in("colleague", &["destroy", "--yes"]).exits(2).says("is changing this cluster");
    // In place of a minute's wait for the dead holder's lease to expire.
    let renewed = lab.shell("date -u -d '61 seconds ago' +%FT%T.000000Z");
    let expired = serde_json::json!({"spec": {"renewTime": renewed}}).to_string();
    lab.kubectl(&["-n", "kube-system", "patch", "lease", "hullwright", "--type=merge", "-p", &expired]);
    lab.hullwright_in("colleague", &["apply", "--yes"]).exits(0);

    // The machine that the colleague made accepts the cluster's own key, and a key that leaves the list is out.
    lab.change("workers: 1", "workers: 2").change(&format!("'{key}'"), "").converge();
    assert_eq!(lab.nodes(), "control-1=True workers-1=True workers-2=True");
    lab.hullwright_in("colleague", &["ssh", "lab-workers-2", "--", "true"]).exits(255).says("Permission denied");
    assert_eq!(lab.kubectl(&["-n", "kube-system", "get", "lease", "hullwright", "--ignore-not-found"]), "");
}

pub fn destroy_outlives_a_cluster_that_dies_before_giving_its_lease(lab: &Lab) {
    lab.write("policy.yaml", NO_LEASE);
    lab.kubectl(&["apply", "-f", "policy.yaml"]);
    lab.write("lease.yaml", "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: hullwright}}");
    eventually("the policy to hold", || {
        lab.try_kubectl(&["create", "--dry-run=server", "-f", "lease.yaml"]).stderr.contains("no-lease")
    });
    let id = lab.cluster_id("lab");
    let destroy = Background::start(lab, &["destroy", "--yes"]);
    eventually("the lease to be refused", || {
        let metrics = lab.kubectl(&["get", "--raw", "/metrics"]);
        let marks = ["apiserver_request_total{", r#"code="422""#, r#"dry_run="""#, r#"resource="leases""#];
        metrics.lines().any(|line| marks.iter().all(|mark| line.contains(mark)))
    });
    lab.kill("lab-control-1");
    assert_eq!(destroy.end("0"), Some(0));
    lab.has_nothing_left("lab", &id);
}
