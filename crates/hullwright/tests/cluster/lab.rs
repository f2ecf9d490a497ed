//! A stand-in host for each test: namespaces of its own, with no way out, whose every process ends with the test.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Once;
use std::time::{Duration, Instant};

use programs::{KubernetesPart, Program, Programs};
use serde_json::Value;

use crate::support::{Run, Sandbox, plan_with_edges, snapshot, snapshot_file};

/// Between two looks at a condition. Each starts programs, and other clusters need the processor.
const PAUSE: Duration = Duration::from_millis(500);
const SETTLING: Duration = Duration::from_secs(90);
const HULLWRIGHT: &str = env!("CARGO_BIN_EXE_hullwright");

/// Images are built once for each checkout, and the user's own machines are never seen.
pub fn local_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("local")
}

fn cache_home() -> PathBuf {
    std::env::var_os("XDG_CACHE_HOME").map_or_else(|| std::env::home_dir().unwrap().join(".cache"), PathBuf::from)
}

/// Downloads happen here, outside the namespaces.
fn fetch_once() {
    static FETCH: Once = Once::new();
    FETCH.call_once(|| {
        assert!(rustix::process::geteuid().is_root(), "these tests need root: run scripts/test nodes");
        let sandbox = Sandbox::new();
        sandbox.run(&["init"]).exits(0);
        fetch(&sandbox, ".");
    });
}

/// Gets all that the project in `folder` needs, as inside the namespaces nothing can be.
pub fn fetch(sandbox: &Sandbox, folder: &str) {
    Run::of(sandbox.command(&["-C", folder, "doctor", "--fetch"]).env("HULLWRIGHT_LOCAL_DIR", local_dir())).exits(0);
}

pub struct Lab {
    sandbox: Sandbox,
    /// Holds the namespaces. Its child is their first process.
    keeper: Child,
    started: Instant,
}

impl Deref for Lab {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

fn boot() -> Child {
    let first_process = "mount -t tmpfs tmpfs /run && ip link set lo up && echo up && { sleep infinity & wait; }";
    let mut keeper = Command::new("setpriv")
        .args(["--pdeathsig=KILL", "unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"])
        .args(["bash", "-c", first_process])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut greeting = String::new();
    BufReader::new(keeper.stdout.take().unwrap()).read_line(&mut greeting).unwrap();
    assert_eq!(greeting, "up\n");
    keeper
}

impl Lab {
    /// A host with the project that `init` writes in the folder `lab`, sealed with `egress: false`.
    pub fn new() -> Self {
        fetch_once();
        let lab = Self { sandbox: Sandbox::new(), keeper: boot(), started: Instant::now() };
        lab.init("lab");
        lab
    }

    pub fn init(&self, folder: &str) {
        self.run(&["-C", folder, "init"]).exits(0);
        self.edit(&format!("{folder}/hullwright.yaml"), "egress: true", "egress: false");
    }

    /// Edits the project file of `lab`.
    pub fn change(&self, old: &str, new: &str) -> &Self {
        self.edit("lab/hullwright.yaml", old, new);
        self
    }

    /// A call of `program` on this host.
    pub fn call(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new("nsenter");
        let namespaces = [("net", "net"), ("mount", "mnt"), ("pid", "pid_for_children")];
        command.args(namespaces.map(|(flag, file)| format!("--{flag}=/proc/{}/ns/{file}", self.keeper.id())));
        command.args(["env", "-C"]).arg(self.root()).arg(program.as_ref()).stdin(Stdio::null());
        command
            .env("HULLWRIGHT_LOCAL_DIR", local_dir())
            .env("KUBECONFIG", self.path("kubeconfig"))
            .env("TMPDIR", self.temp())
            .env("NO_COLOR", "1");
        // The user's own SSH keys stay out of it, and downloads stay where they are.
        command.env("XDG_CACHE_HOME", cache_home()).env("HOME", self.path("home")).env_remove("SSH_AUTH_SOCK");
        command.env_remove("XDG_CONFIG_HOME");
        command.env("HULLWRIGHT", HULLWRIGHT).env("no_proxy", "*").env("NO_PROXY", "*");
        command
    }

    /// Notes `text` for whoever reads the output of a test that has failed.
    #[expect(clippy::print_stderr, reason = "the harness shows it if the test fails")]
    pub fn note(&self, text: &str) {
        eprintln!("{:6.1} s  {text}", self.started.elapsed().as_secs_f64());
    }

    pub fn hullwright_in(&self, folder: &str, args: &[&str]) -> Run {
        self.note(&format!("{:.120}", args.join(" ").escape_debug().to_string()));
        Run::of(self.call(HULLWRIGHT).args(["--offline", "-C", folder]).args(args))
    }

    pub fn hullwright(&self, args: &[&str]) -> Run {
        self.hullwright_in("lab", args)
    }

    /// The output of a script on this host, which must succeed.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        Run::of(self.call("bash").args(["-euo", "pipefail", "-c", script])).exits(0).stdout.trim().to_owned()
    }

    /// The output of a script on a machine of `lab`, which must succeed.
    #[track_caller]
    pub fn on(&self, machine: &str, script: &str) -> String {
        let words = ["ssh", machine, "--", "sudo", "bash", "-euo", "pipefail", "-c", script];
        self.hullwright(&words).exits(0).stdout.trim().to_owned()
    }

    /// The real kubectl, with what `hullwright kubeconfig` prints.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        let (deadline, mut run) = (Instant::now() + SETTLING, self.try_kubectl(args));
        // A read may meet an endpoint that is moving, or an API server that has just started.
        while args.contains(&"get") && run.code != Some(0) && Instant::now() < deadline {
            std::thread::sleep(PAUSE);
            run = self.try_kubectl(args);
        }
        run.exits(0).stdout.trim().to_owned()
    }

    #[track_caller]
    pub fn try_kubectl(&self, args: &[&str]) -> Run {
        self.write("kubeconfig", self.hullwright(&["kubeconfig"]).exits(0).stdout);
        let kubectl = Program::Kubernetes(KubernetesPart::Kubectl, project::DEFAULT_KUBERNETES);
        let kubectl = Programs::from_env().unwrap().at_hand(&kubectl).unwrap();
        Run::of(self.call(kubectl).arg("--cache-dir=kubectl-cache").args(args))
    }

    /// The steps of a command that do something, each with its action.
    #[track_caller]
    pub fn changes(&self, args: &[&str]) -> BTreeMap<String, String> {
        self.changes_in("lab", args)
    }

    #[track_caller]
    pub fn changes_in(&self, folder: &str, args: &[&str]) -> BTreeMap<String, String> {
        let document = self.hullwright_in(folder, &[args, &["--format", "json"]].concat()).exits(0).json();
        let text = |step: &Value, key: &str| step[key].as_str().unwrap().to_owned();
        let steps = document["steps"].as_array().unwrap().iter().filter(|step| step["action"] != "none");
        steps.map(|step| (text(step, "id"), text(step, "action"))).collect()
    }

    /// Compares the plan with the snapshot `name`, once nodes and pods that lag have reported.
    #[track_caller]
    pub fn plans(&self, name: &str) {
        let plan = || {
            let [text, json] = ["text", "json"].map(|format| self.hullwright(&["plan", "--format", format]).exits(0));
            plan_with_edges(&text.stdout, &json.json())
        };
        let (name, deadline, mut seen) = (format!("plans/{name}.txt"), Instant::now() + SETTLING, plan());
        let stored = fs_err::read_to_string(snapshot_file(&name)).ok();
        while stored.as_ref().is_some_and(|stored| *stored != seen) && Instant::now() < deadline {
            std::thread::sleep(PAUSE);
            seen = plan();
        }
        snapshot(&name, &seen);
    }

    /// Applies with every approval, and sees that nothing is left to do.
    #[track_caller]
    pub fn converge(&self) -> BTreeMap<String, String> {
        let done = self.changes(&["apply", "--yes", "--allow-destroy"]);
        self.comes_to_rest();
        done
    }

    /// Sees that nothing is left to do, once pods that were moved and kubelets that were restarted have reported.
    #[track_caller]
    pub fn comes_to_rest(&self) {
        let (deadline, mut left) = (Instant::now() + SETTLING, self.changes(&["plan"]));
        while !left.is_empty() && Instant::now() < deadline {
            std::thread::sleep(PAUSE);
            left = self.changes(&["plan"]);
        }
        assert!(left.is_empty(), "{}", self.hullwright(&["plan"]).stdout);
    }

    /// Each node as `NAME=READY`.
    pub fn nodes(&self) -> String {
        let ready =
            r#"jsonpath={range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}"#;
        self.kubectl(&["get", "nodes", "-o", ready]).replace("lab-", "")
    }

    /// What runc answers to `verb` on a machine of `lab`.
    fn runc(&self, verb: &str, machine: &str, more: &str) -> String {
        let id = self.cluster_id("lab");
        self.shell(&format!("runc --root /run/hullwright/{id}/runc {verb} {id}-{machine} {more}"))
    }

    /// Cuts one machine's power.
    pub fn kill(&self, machine: &str) {
        self.runc("kill", machine, "KILL");
    }

    /// Sets a machine's cable `up` or `down`.
    pub fn cable(&self, machine: &str, state: &str) {
        let rules = match state {
            "down" => {
                "add table inet cable; add chain inet cable in { type filter hook prerouting priority -500; }; add rule inet cable in iifname eth0 drop; \
                add chain inet cable out { type filter hook postrouting priority 500; }; add rule inet cable out oifname eth0 drop"
            }
            _ => "delete table inet cable",
        };
        // The machine's own nft, as an older one cannot read what kube-proxy has written.
        self.runc("exec", machine, &format!("/usr/sbin/nft '{rules}'"));
    }

    pub fn cluster_id(&self, folder: &str) -> String {
        self.shell(&format!("cat '{folder}'/.hullwright/default/cluster-id"))
    }

    /// All that a cluster could leave behind on this host.
    pub fn footprint(&self) -> String {
        self.shell(
            r#"echo processes; ps -e -o stat=,comm= | grep -v ^Z | awk '{ print $2 }' | grep -vxE 'bash|ps|grep|awk|sort' | sort
            echo mounts; findmnt -rn -o TARGET,FSTYPE
            echo namespaces; lsns -n -o TYPE | sort
            echo links; ip -o link | cut -d: -f2
            echo routes; ip route
            echo firewall; nft list ruleset
            echo runtime; ls /run/hullwright 2>/dev/null || true"#,
        )
    }

    /// Destroys the cluster of `folder`, and sees that its cgroups, disks and keys are gone.
    #[track_caller]
    pub fn destroy(&self, folder: &str) {
        let id = self.cluster_id(folder);
        self.hullwright_in(folder, &["destroy", "--yes"]).exits(0);
        self.has_nothing_left(folder, &id);
    }

    /// What must hold once the cluster `id` of the project in `folder` is destroyed.
    #[track_caller]
    pub fn has_nothing_left(&self, folder: &str, id: &str) {
        assert_eq!(cgroups_of(id), Vec::<PathBuf>::new());
        assert!(!local_dir().join("clusters").join(id).exists());
        let left =
            self.shell(&format!("ls --ignore '*.backup' --ignore '*.log.1' '{folder}'/.hullwright/default | xargs"));
        assert_eq!(left, "format hullwright.log journal.jsonl lock");
    }

    /// Cuts the power: all processes die, and links, mounts, firewall rules, cgroups and `/run` are lost.
    pub fn reboot(&mut self) {
        self.power_off();
        self.keeper = boot();
    }

    fn power_off(&mut self) {
        self.keeper.kill().unwrap();
        self.keeper.wait().unwrap();
        for id in self.cluster_ids() {
            eventually("the machines' cgroups to empty", || {
                cgroups_of(&id)
                    .iter()
                    .for_each(|cgroup| drop(Command::new("find").arg(cgroup).args(["-type", "d", "-delete"]).output()));
                cgroups_of(&id).is_empty()
            });
        }
    }

    fn cluster_ids(&self) -> Vec<String> {
        let all = fs_err::read_dir(local_dir().join("clusters")).into_iter().flatten().flatten();
        let root = self.root().to_string_lossy();
        let is_ours =
            |folder: &Path| fs_err::read_to_string(folder.join("cluster.json")).is_ok_and(|text| text.contains(&*root));
        all.filter(|entry| is_ours(&entry.path()))
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .collect()
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let end = self.call("tail").args(["-n", "150", "lab/.hullwright/default/hullwright.log"]).output();
            self.note(&end.map(|end| String::from_utf8_lossy(&end.stdout).into_owned()).unwrap_or_default());
        }
        self.power_off();
        for id in self.cluster_ids() {
            let _ = fs_err::remove_dir_all(local_dir().join("clusters").join(id));
        }
    }
}

/// The top cgroups of the cluster's machines.
pub fn cgroups_of(cluster: &str) -> Vec<PathBuf> {
    let found = Run::of(Command::new("find").args([
        "/sys/fs/cgroup",
        "-type",
        "d",
        "-name",
        &format!("*{cluster}*"),
        "-prune",
    ]));
    found.stdout.lines().map(PathBuf::from).collect()
}

#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    within(Duration::from_secs(180), what, holds);
}

#[track_caller]
pub fn within(limit: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + limit;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(PAUSE);
    }
}

pub fn steps<const N: usize>(expected: [(&str, &str); N]) -> BTreeMap<String, String> {
    expected.into_iter().map(|(id, action)| (id.to_owned(), action.to_owned())).collect()
}
