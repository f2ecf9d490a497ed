//! One project on several providers, and what becomes of tofu when hullwright is stopped.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;
use system::{Probe, StateDir, wait_until};

use crate::support::Sandbox;

pub const MULTIPASS: &str = include_str!("../../../providers/tests/conformance/multipass/stand_in.py");
pub const MODULE: &str = include_str!("../../../providers/tests/conformance/modules/folders.tf");

fn example() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("hullwright.yaml", include_str!("../../../../examples/any-backend/hullwright.yaml"));
    sandbox.write("cloud-init.yaml", include_str!("../../../../examples/any-backend/cloud-init.yaml"));
    sandbox.edit("hullwright.yaml", "egress: true", "egress: false");
    sandbox.edit("hullwright.yaml", "{type: multipass}", "{type: multipass, program: bin/multipass}");
    sandbox.edit("hullwright.yaml", "source: ./machine", "source: ./machine, vars: {url: nowhere, key: none}");
    sandbox
}

pub fn install(sandbox: &Sandbox, file: &str, program: &str) {
    fs_err::set_permissions(sandbox.write(file, program).path(file), PermissionsExt::from_mode(0o755)).unwrap();
}

pub fn await_that(what: &str, is_so: impl Fn() -> bool) {
    let look = || async { Ok(if is_so() { Probe::Ready(()) } else { Probe::Waiting("not yet".to_owned()) }) };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(wait_until(what, Duration::from_secs(180), look)).unwrap();
}

/// As a terminal or a CI job does it: to all of the job's group.
pub fn signal(job: &Child, signal: Signal) {
    kill_process_group(Pid::from_child(job), signal).unwrap();
}

#[test]
fn one_word_changes_the_back_end() {
    let sandbox = example();
    install(&sandbox, "bin/multipass", MULTIPASS);
    sandbox.write("machine/main.tf", MODULE);
    let created = |options: &[&str]| {
        let plan = sandbox.run(&[&["plan", "--format", "json"], options].concat()).exits(0).json();
        let steps = plan["steps"].as_array().unwrap().iter().filter(|step| step["action"] == "create");
        let ids = steps.map(|step| step["id"].as_str().unwrap());
        json!(ids.filter(|id| id.starts_with("machine/") || id.starts_with("provider/")).collect::<Vec<_>>())
    };
    for backend in ["local", "multipass", "module"] {
        let machines = ["master-10", "worker-11", "worker-12"].map(|name| format!("machine/{name}-default"));
        let expected = [&[format!("provider/{backend}")][..], &machines].concat();
        assert_eq!(created(&["--var", &format!("backend={backend}")]), json!(expected));
    }
    let alone = created(&["--var", "backend=module", "--var", "workers=0", "--env", "exam"]);
    assert_eq!(alone, json!(["provider/module", "machine/master-10-exam"]));
    for backend in ["backend=proxmox", "backend=maas", "backend=aws"] {
        sandbox.run(&["render", "--var", backend]).exits(0);
    }
    sandbox.run(&["render", "--var", "backend=azure"]).exits(2).says("cilium");
}

#[test]
fn faulty_provider_settings_are_refused_with_their_line() {
    for (old, new, cause) in [
        ("eu-central-1, adminFrom: [192.0.2.1/32]", "eu-central-1, adminFrom: []", "nobody could reach"),
        ("eu-central-1,", "eu-central-1, subnet: 10.244.0.0/24,", "overlaps the cluster's own range"),
        ("eu-central-1,", "eu-central-1, backend: {type: http},", "not a backend with workspaces"),
        ("eu-central-1,", "eu-central-1, env: {AWS_PROFILE: [a]},", "expected a text or a secret"),
        ("url: nowhere", "cores: 4", "comes from each machine's pool"),
        ("url: nowhere", "count: 4", "cannot be the name of a module's input"),
        ("url: https://maas", "url: maas", "expected a URL"),
        ("    firstIndex: 10\n", "    image: debian\n", "an AMI's id"),
    ] {
        let sandbox = example();
        let text = sandbox.edit("hullwright.yaml", old, new).read("hullwright.yaml");
        let place = format!("hullwright.yaml:{}:", text[..text.find(new).unwrap()].matches('\n').count() + 1);
        sandbox.run(&["render", "--var", "backend=aws"]).exits(2).says(cause).says(&place);
    }
    example().run(&["plan", "--var", "backend=module"]).exits(2).says("cannot open the module ./machine");
}

#[test]
fn init_writes_a_valid_project_for_every_type_of_provider() {
    let schema = Sandbox::new().run(&["schema"]).exits(0).json();
    for provider in schema["$defs"]["Provider"]["oneOf"].as_array().unwrap() {
        let (sandbox, kind) = (Sandbox::new(), provider["properties"]["type"]["const"].as_str().unwrap());
        sandbox.run(&["init", "--provider", kind]).exits(0).says("hullwright plan");
        let project = checkout::load(sandbox.root(), &Default::default()).unwrap();
        let in_use = project.spec.provider(project.spec.provider_in_use()).unwrap();
        assert_eq!((in_use.kind(), project.machines().len()), (kind, 3));
        if let project::Provider::Aws(cloud) | project::Provider::Azure(cloud) = &in_use {
            assert_eq!(cloud.admin_from, None, "nobody is let in whom the user has not named");
        }
        let version = project.spec.kubernetes.version.as_ref().unwrap().to_string();
        assert_eq!(version, if kind == "local" { "1.34.3" } else { "1.36.5" });
        let image = project.node(&yaml::path!["workloads", "web", "values", "image"]);
        assert_eq!(image.is_none(), kind == "local", "only local nodes have the chart's own image");
    }
}

#[test]
fn doctor_asks_for_what_the_provider_in_use_needs() {
    let sandbox = example();
    sandbox.run(&["doctor", "--var", "backend=multipass"]).exits(2).says("multipass is not installed");
    install(&sandbox, "bin/multipass", MULTIPASS);
    assert!(!sandbox.run(&["doctor", "--var", "backend=multipass"]).exits(0).stdout.contains("tofu"));
    sandbox.run(&["doctor", "--var", "backend=aws"]).exits(0).says("tofu");
    assert!(!sandbox.path(".hullwright").exists());
}

#[test]
fn after_ctrl_c_tofu_gets_one_interrupt_and_is_waited_for() {
    let sandbox = example();
    // A shell cannot trap what its parent ignores, as a background job does with SIGINT.
    let slow = "#!/usr/bin/env -S --default-signal=INT sh\n\
                cd \"$(dirname \"$0\")\"\ntrap 'echo INT >>signals' INT\ntouch started\n\
                while [ -e tofu ] && [ ! -e released ]; do sleep 0.02; done\necho ended >>signals\n";
    install(sandbox.write("machine/main.tf", MODULE), "bin/tofu", slow);
    let messages = std::fs::File::create(sandbox.path("messages")).unwrap();
    let mut command = sandbox.command(&["apply", "--yes", "--var", "backend=module"]);
    let mut job =
        command.env("HULLWRIGHT_TOFU", sandbox.path("bin/tofu")).stderr(messages).process_group(0).spawn().unwrap();
    await_that("tofu", || sandbox.path("bin/started").exists());
    signal(&job, Signal::INT);
    await_that("the notice", || sandbox.read("messages").contains("Waiting for tofu"));
    signal(&job, Signal::INT);
    sandbox.write("bin/released", "");
    assert_eq!(job.wait().unwrap().code(), Some(1));
    assert_eq!(sandbox.read("bin/signals"), "INT\nended\n");
}

#[test]
fn a_tofu_that_outlives_hullwright_finishes_and_keeps_others_out() {
    let sandbox = example();
    sandbox.edit("hullwright.yaml", "\nmachines:", "\nstacks:\n  slow: {path: slow}\nmachines:").write(
        "slow/main.tf",
        r#"resource "terraform_data" "slow" {
             provisioner "local-exec" {
               command = "touch started; while [ -e started ]; do echo working; sleep 0.02; done"
             }
           }
           output "result" { value = terraform_data.slow.id == "" ? "" : "saved" }"#,
    );
    // `local` would need root.
    install(&sandbox, "bin/multipass", MULTIPASS);
    let apply = ["apply", "--yes", "--var", "backend=multipass", "--only", "stack/slow"];
    let mut job =
        sandbox.command(&apply).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn().unwrap();
    await_that("the provisioner", || sandbox.path("slow/started").exists());
    signal(&job, Signal::KILL);
    job.wait().unwrap();
    drop(job);
    sandbox.run(&apply).exits(2).says("a tofu that it started");

    fs_err::remove_file(sandbox.path("slow/started")).unwrap();
    await_that("the lock", || StateDir::open(sandbox.root(), "default").unwrap().lock().is_ok());
    assert!(sandbox.read("slow/terraform.tfstate").contains("\"saved\""));
    sandbox.run(&apply).exits(0).says("No changes");
}
