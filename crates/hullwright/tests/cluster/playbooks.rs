//! Playbooks on real machines.

use programs::Program;

use crate::lab::{Lab, steps};
use crate::ssh_hosts::rack;
use crate::{gitops, shop};

const EARLY: &str = r#"
- hosts: control_plane:worker
  become: true
  gather_facts: false
  tasks:
    - shell: test -e /etc/kubernetes/kubelet.conf || echo {{ inventory_hostname }} before kubeadm >>/srv/early
"#;

#[test]
#[ignore = "in the long suite"]
fn long_the_example_runs_once_and_again_for_a_new_host_and_flux_files_follow() {
    let lab = Lab::new();
    lab.shell(&format!("cp -r '{}/../../examples/playbook/.' lab", env!("CARGO_MANIFEST_DIR")));
    lab.change("egress: true", "egress: false").change("workers: 1", "workers: 0");
    lab.change("playbooks:", "playbooks:\n  early: {path: early.yml, after: machines}").write("lab/early.yml", EARLY);
    // The pinned keys hold, whatever the user's own settings say.
    let lax = "[defaults]\nhost_key_checking = false\n[ssh_connection]\nssh_args = -o UserKnownHostsFile=/dev/null\n";
    lab.write("lab/ansible.cfg", lax);

    lab.edit("lab/ansible/finish.yml", "ansible.builtin.systemd:", "systemctl:");
    lab.hullwright(&["apply", "--yes"]).exits(1).says("ansible/finish.yml:22").says("Nothing was changed");
    assert!(!lab.path("lab/.hullwright/default/cluster-id").exists());
    lab.edit("lab/ansible/finish.yml", "systemctl:", "ansible.builtin.systemd:");

    lab.hullwright(&["apply", "--yes"]).exits(0).says("playbook/finish: Restart the kubelet").says("control-plane   ");
    assert_eq!(lab.kubectl(&["get", "configmap/site", "-o=jsonpath={.data.name}"]), "basement");
    assert_eq!(lab.on("tuned-masters-1", "systemctl show kubelet --value -p LimitNOFILE"), "16384");
    assert_eq!(lab.shell("pgrep -fc 'ssh/[0-9a-f]* .mux' || true"), "0");
    lab.comes_to_rest();
    assert_eq!(lab.changes(&["plan", "--var", "site=attic"]), steps([("playbook/finish", "run")]));

    lab.change("workers: 0", "workers: 1");
    lab.hullwright(&["apply", "--yes"]).exits(0).says("its hosts changed");
    assert_eq!(lab.kubectl(&["get", "configmap/site", "-o=jsonpath={.data.workers}"]), "tuned-workers-1");
    for machine in ["tuned-masters-1", "tuned-workers-1"] {
        assert_eq!(lab.on(machine, "cat /srv/early"), format!("{machine} before kubeadm"));
    }
    lab.comes_to_rest();

    lab.edit("lab/early.yml", "control_plane:worker", "databases");
    lab.hullwright(&["apply", "--yes"]).exits(1).says("early.yml:2: the play for `databases` matches no host");
    lab.edit("lab/early.yml", "databases", "control_plane:worker");

    gitops::hullwright_does_the_controllers_work(&lab, "tuned-workers-1");
    lab.destroy("lab");
}

const FROM_A_STACK: &str = "version: 1
name: lab
stacks: {rack: {path: rack}}
providers: {rack: {type: ssh, config: ssh-config, bastion: gate}}
machines:
  control: {provider: rack, role: control-plane, hosts: '${stacks.rack.hosts}'}
kubernetes: {artifacts: packages}
playbooks:
  mark: {path: mark.yml, after: machines, vars: {rack: '${stacks.rack.id}'}}
";
const RACK: &str = r#"
resource "terraform_data" "rack" { input = ["198.51.100.11"] }
output "hosts" { value = terraform_data.rack.output }
output "id" { value = terraform_data.rack.id }
"#;

#[test]
fn hosts_from_a_stack_get_their_playbook_through_a_bastion() {
    programs::install_tls_provider();
    shop::program(Program::OpenTofu);
    let lab = Lab::new();
    let rack = rack(&lab, &["trixie"]);
    lab.write("lab/hullwright.yaml", FROM_A_STACK).write("lab/rack/main.tf", RACK);
    // These hosts have no Python.
    lab.write("lab/mark.yml", "- {hosts: control, gather_facts: false, tasks: [raw: 'echo {{ rack }} >mark']}");
    let first = [("stack/rack", "create"), ("cluster/api", "deferred"), ("playbook/mark", "deferred")];
    assert_eq!(lab.changes(&["plan"]), steps(first));

    let applied = lab.changes(&["apply", "--yes", "--only", "playbook/mark"]);
    assert_eq!((&*applied["machine/lab-control-198-51-100-11"], &*applied["playbook/mark"]), ("create", "run"));
    let mark = rack.on("host1", "cat /home/admin/mark");
    assert!(mark.len() > 30 && lab.read("lab/rack/terraform.tfstate").contains(&mark), "{mark}");
    lab.hullwright(&["ssh", "lab-control-198-51-100-11", "--", "cat", "mark"]).exits(0).says(&mark);
    let left = lab.changes(&["plan"]);
    assert!(left["cluster/api"] == "create" && !left.contains_key("playbook/mark"), "{left:?}");

    let destroyed = lab.hullwright(&["destroy", "--yes", "--format", "json"]).exits(0).json();
    assert_eq!(destroyed["steps"].as_array().unwrap().last().unwrap()["id"], "stack/rack");
    assert_eq!(rack.on("host1", "ls /etc/hullwright/playbooks 2>/dev/null || true"), "");
}
