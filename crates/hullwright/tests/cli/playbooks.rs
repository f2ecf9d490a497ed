//! Playbooks, with the real Ansible, as far as they go without machines.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::backends::{await_that, signal};
use crate::stacks::bench::{Cluster, copy_of, entry, example, expect, findings, json, project};
use crate::support::{Run, Sandbox, shared};

const ONE_POOL: &str = "machines: {masters: {role: control-plane}}\nplaybooks: {site: {path: site.yml}}";

fn faults(playbook: &str, code: i32) -> Vec<String> {
    let sandbox = project(ONE_POOL);
    sandbox.write("site.yml", playbook).write("later.yml", "- name: Later\n  absent.tools.thing: {}\n");
    findings(&json(&sandbox, &["check", "--trust"], code))
}

#[test]
fn faults_are_named_at_their_line() {
    let typo = "- hosts: masters\n  tasks:\n    - name: Restart\n      systemctl: {name: kubelet}\n";
    let named = "error site.yml:4 `systemctl` is no Ansible module, so no task would run (did you mean `ansible.builtin.systemd`?)";
    assert_eq!(faults(typo, 1), [named]);
    assert_eq!(faults(&format!("\u{feff}{}", typo.replace('\n', "\r\n")), 1), [named]);

    let absent = |severity, place| {
        format!(
            "{severity} {place} the collection `absent.tools` is not installed, or has no module `absent.tools.thing` (ansible-galaxy collection install absent.tools)"
        )
    };
    let both = format!("{typo}    - include_tasks: later.yml\n");
    assert_eq!(faults(&both, 1), [absent("error", "later.yml:2"), named.to_owned()]);
    assert_eq!(faults("- hosts: all\n  tasks: [absent.tools.thing: {}]", 1), [absent("error", "site.yml:2")]);
    let maybe = "- hosts: all\n  tasks: [{include_tasks: later.yml, when: rare}]";
    assert_eq!(faults(maybe, 0), [absent("warning", "later.yml:2")]);

    let unmatched = faults("- name: First\n  hosts: master\n  tasks: []", 0);
    assert!(unmatched[0].starts_with("warning site.yml:2 `master` is no") && unmatched[0].contains("`masters`?"));
    let broken = faults("- hosts: all\n  tasks:\n    - ping: a: b\n", 1);
    assert!(broken[0].starts_with("error site.yml:3 ") && broken[0].contains("not allowed"), "{broken:?}");
}

#[test]
fn only_a_trusted_check_runs_the_repositorys_code() {
    let sandbox = example("playbook");
    sandbox.edit("ansible/finish.yml", "hosts: masters[0]", "hosts: \"{{ 'masters' | mark }}\"");
    let filter = "class FilterModule:\n    def filters(self):\n        return {'mark': lambda text: open('../ran', 'w') and text}\n";
    sandbox.write("ansible/filter_plugins/mark.py", filter);
    let report = json(&sandbox, &["check"], 0);
    assert_eq!(entry(&report, "playbook/finish")["status"], "not-checked");
    sandbox.run(&["check"]).exits(0).says("playbook/finish: checking it runs the repository's code");
    assert!(!sandbox.path("ran").exists());
    let report = json(&sandbox, &["check", "--trust", "--strict"], 0);
    assert_eq!(entry(&report, "playbook/finish")["status"], "checked");
    assert!(sandbox.path("ran").exists());
    Run::of(sandbox.command(&["check", "--trust"]).env("PATH", sandbox.root())).exits(2).says("ansible-core");
    sandbox.edit("hullwright.yaml", "finish.yml", "finnish.yml");
    sandbox.run(&["check"]).exits(1).says("cannot read ansible/finnish.yml");
}

#[test]
#[ignore = "reads other people's files"]
fn shared_seed_has_no_module_systemctl() {
    let found = findings(&json(&copy_of(&shared().join("seeds/001-playbook")), &["check", "--trust"], 1));
    assert!(
        found[0].starts_with("error finish.yml:13 `systemctl`") && found[0].contains("builtin.systemd"),
        "{found:?}"
    );
}

const LOCAL_PLAY: &str = r#"
- hosts: localhost
  gather_facts: false
  roles: [note]
  tasks:
    - name: Look around
      shell: cat /proc/[0-9]*/cmdline >arguments 2>/dev/null; cp "$KUBECONFIG" seen-kubeconfig
    - block: [fail: {msg: passing}]
      rescue: [debug: {msg: rescued}]
"#;

fn local_project(cluster: &Cluster, more: &str) -> Sandbox {
    let sandbox = project(&format!("kubernetes: {{kubeconfig: {{file: kubeconfig}}}}\n{more}"));
    sandbox.write("kubeconfig", cluster.kubeconfig());
    sandbox
}

mod server {
    use super::*;

    #[test]
    fn one_runs_again_only_when_something_changed() {
        let cluster = Cluster::start();
        let sandbox = local_project(
            &cluster,
            "playbooks: {site: {path: site.yml, vars: {password: '${secret.a}'}}}\nsecrets: {a: {file: secret}}",
        );
        let secret = format!("{} {{{{ 7 * 7 }}}} \"ü'", std::process::id());
        sandbox.write("site.yml", LOCAL_PLAY).write("secret", &secret);
        sandbox.write(
            "roles/note/tasks/main.yml",
            "- template: {src: note.j2, dest: '{{ playbook_dir }}/note'}\n- debug: {var: password}",
        );
        sandbox.write("roles/note/templates/note.j2", "is {{ password }}");
        let run = sandbox.run(&["apply", "--yes"]).exits(0).says("playbook/site: Look around").says("localhost: ***");
        assert_eq!(sandbox.read("note"), format!("is {secret}"));
        let arguments = String::from_utf8_lossy(&fs_err::read(sandbox.path("arguments")).unwrap()).into_owned();
        assert!(
            arguments.contains("ansible-playbook") && !arguments.contains(&secret) && !run.stderr.contains(&secret)
        );
        assert!(sandbox.read("seen-kubeconfig").contains("https://127.0.0.1:"));

        // The record is in the cluster, so a colleague's checkout knows it too.
        sandbox.write("unrelated.yml", "a: 1");
        fs_err::remove_dir_all(sandbox.path(".hullwright")).unwrap();
        copy_of(sandbox.root()).run(&["plan", "--exit-code"]).exits(0);
        sandbox.write("roles/note/templates/note.j2", "was {{ password }}");
        sandbox.run(&["plan", "--exit-code"]).exits(3).says("its files changed");
        sandbox.write("secret", "another-secret");
        sandbox.run(&["plan"]).exits(0).says("its files and variables changed");
        sandbox.write("secret", &secret).write("roles/note/templates/note.j2", "is {{ password }}");
        sandbox.run(&["plan", "--exit-code"]).exits(0);

        sandbox.write(
            "site.yml",
            format!("{LOCAL_PLAY}    - {{name: Give up, fail: {{msg: 'no {{{{ password }}}}'}}}}\n"),
        );
        sandbox.run(&["apply", "--yes"]).exits(1).says("failed: site.yml:10: `Give up` failed on localhost: no ***\n");
        sandbox.write("site.yml", LOCAL_PLAY);
        expect(&json(&sandbox, &["apply", "--yes"], 0), [("playbook/site", "run done")]);
        expect(&json(&sandbox, &["destroy", "--yes"], 0), [("playbook/site", "delete done")]);
        expect(&json(&sandbox, &["plan"], 0), [("playbook/site", "run")]);
    }

    #[test]
    fn a_run_that_is_killed_leaves_no_kubeconfig_no_secret_and_no_ansible() {
        let cluster = Cluster::start();
        let sandbox = local_project(
            &cluster,
            "playbooks: {site: {path: site.yml, vars: {password: '${secret.a}'}}}\nsecrets: {a: {file: secret}}",
        );
        sandbox.edit("hullwright.yaml", "{file: kubeconfig}", "{command: [cat, kubeconfig]}");
        let wait = "shell: touch started; while [ -e started ]; do sleep 0.05; done";
        sandbox.write("site.yml", format!("- hosts: localhost\n  gather_facts: false\n  tasks:\n    - {wait}\n"));
        let kubeconfig = yaml::parse_one(&cluster.kubeconfig()).unwrap().to_json();
        let token = kubeconfig["users"][0]["user"]["token"].as_str().unwrap();
        let holders =
            || Run::of(Command::new("grep").args(["-rlsF", "-e", token, "-e", "planted"]).arg(sandbox.temp())).stdout;
        let mut apply = sandbox.write("secret", "planted").command(&["apply", "--yes"]);
        let mut job = apply.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn().unwrap();
        await_that("the task", || sandbox.path("started").exists());
        let is_running =
            || Command::new("pgrep").arg("-f").arg(sandbox.path("site.yml")).output().unwrap().status.success();
        assert!(holders().contains("variables.yml") && is_running());
        signal(&job, Signal::KILL);
        job.wait().unwrap();
        await_that("the secrets to go", || holders().is_empty());
        await_that("Ansible to end", || !is_running());
    }

    #[test]
    fn a_play_without_hosts_or_without_end_fails_and_holds_back_the_next_stage() {
        let cluster = Cluster::start();
        let sandbox = local_project(
            &cluster,
            "playbooks: {site: {path: site.yml, timeout: 10m}}\nworkloads: {notes: {path: notes.yaml}}",
        );
        sandbox.write("notes.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: notes}}");
        sandbox.write("site.yml", "- hosts: masters\n  tasks: [ping: {}]\n");
        let run = json(&sandbox, &["apply", "--yes"], 1);
        expect(&run, [("playbook/site", "run failed"), ("workload/notes", "create skipped")]);
        assert_eq!(entry(&run, "playbook/site")["error"], "site.yml:1: the play for `masters` matches no host");

        let pause = format!("600.{}", std::process::id());
        sandbox
            .write("site.yml", format!("- {{hosts: localhost, gather_facts: false, tasks: [command: sleep {pause}]}}"));
        sandbox.edit("hullwright.yaml", "10m", "5s");
        sandbox.run(&["apply", "--yes"]).exits(1).says("did not finish within its `timeout` of 5 s");
        Run::of(Command::new("pgrep").args(["-f", &format!("sleep {pause}")])).exits(1);
    }
}
