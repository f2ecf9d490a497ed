//! `backup`, `destroy` and `restore`.

use crate::lab::{Lab, eventually};
use crate::support::snapshot;

const OBJECTS: [&str; 4] =
    ["get", "secrets,deployments,services", "-o", "jsonpath={range .items[*]}{.metadata.uid} {.data} {.spec}{end}"];

/// How things stood at the backup.
pub struct Saved {
    project: String,
    objects: String,
    kubeconfig: String,
}

/// Leaves the backups `plain` and `sealed`.
pub fn is_taken(lab: &Lab) -> Saved {
    lab.kubectl(&["create", "secret", "generic", "kept", "--from-literal=word=sésame-ouvre-toi"]);
    let recipient = lab.shell("age-keygen -o age.key 2>/dev/null; age-keygen -y age.key");
    lab.hullwright(&["backup", "plain"]).exits(0).says("contents of volumes are not saved");
    lab.hullwright(&["backup", "sealed", "--recipient", "nobody"]).exits(2).says("public key");
    lab.hullwright(&["backup", "sealed", "--recipient", &recipient]).exits(0);
    assert_eq!(lab.shell("stat -c %a plain sealed | xargs; grep -l sésame-ouvre-toi plain sealed"), "600 600\nplain");
    lab.hullwright(&["restore", "plain", "--yes"]).exits(2).says("has a cluster");
    snapshot(
        "plans/destroy.txt",
        &lab.hullwright(&["destroy"]).exits(2).says("contents of volumes are not saved").stdout,
    );
    Saved {
        project: lab.read("lab/hullwright.yaml"),
        objects: lab.kubectl(&OBJECTS),
        kubeconfig: lab.read("kubeconfig"),
    }
}

pub fn a_secret_and_a_release_come_back_on_fresh_machines(lab: &Lab, saved: &Saved) {
    lab.write("lab/hullwright.yaml", &saved.project);
    lab.shell("head -c -20000 plain >short");
    lab.hullwright(&["restore", "short", "--yes"]).exits(2).says("damaged");
    lab.hullwright(&["restore", "sealed", "--yes"]).exits(2).says("--identity");
    lab.change("1.34.3", "1.33.4");
    lab.hullwright(&["restore", "plain", "--yes"]).exits(2).says("`version` is 1.34.3");
    // Other addresses, and a worker of another name.
    lab.change("1.33.4", "1.34.3").change("10.77.9.0/24", "10.78.0.0/24");
    lab.change("role: worker", "role: worker\n    firstIndex: 7");
    lab.hullwright(&["restore", "sealed", "--identity", "age.key", "--yes"]).exits(0).says("from the backup of");

    assert_eq!(lab.kubectl(&OBJECTS), saved.objects);
    assert_eq!(lab.nodes(), "control-1=True workers-7=True");
    eventually("the release to serve", || {
        lab.shell("curl -s --max-time 2 http://10.78.0.3:30080 || true").contains("Hello from hullwright")
    });
    eventually("the plan to be empty", || lab.changes(&["plan"]).is_empty());
    let authority =
        |kubeconfig: &str| kubeconfig.lines().find(|line| line.contains("authority-data")).map(str::to_owned);
    let before = authority(&saved.kubeconfig);
    assert!(before.is_some() && before == authority(&lab.read("kubeconfig")));
}
