//! `adopt`, on plain hosts whose clusters are formed by hand.

use std::path::PathBuf;

use programs::{NODE_PROGRAMS, Program, Programs};
use project::Project;
use semver::Version;

use crate::lab::{Lab, eventually};
use crate::ssh_hosts::rack::Rack;
use crate::support::Run;

const OLD: Version = Version::new(1, 33, 4);
const NEW: Version = Version::new(1, 34, 3);
const ADOPT: [&str; 6] = ["adopt", "198.51.100.11", "--ssh-config", "lab/ssh-config", "--bastion", "gate"];
/// Changes when any container, the kubelet or containerd restarts.
const RUNNING: &str = "ctr tasks list | sort; systemctl show -P InvocationID kubelet containerd";
const THEIR_FILES: &str =
    "cat /etc/containerd/config.toml /etc/cni/net.d/* /var/lib/kubelet/config.yaml; systemctl cat kubelet";

/// Three hosts, and a mirror with the programs of the newer version.
struct Site<'a> {
    lab: &'a Lab,
    rack: Rack<'a>,
}

fn programs_and_images(version: &Version) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let (programs, text) =
        (Programs::from_env().unwrap(), format!("{{version: 2, name: lab, kubernetes: {{version: {version}}}}}"));
    let project = Project::parse("/lab".into(), &text, &Default::default()).unwrap();
    let fetch = async { nodes::Artifacts::fetch(&project, &programs, &Default::default()).await };
    let folder =
        programs.cache().join("artifacts").join(tokio::runtime::Runtime::new().unwrap().block_on(fetch).unwrap().id);
    let files = NODE_PROGRAMS.map(|part| programs.at_hand(&Program::Kubernetes(part, version.clone())).unwrap());
    (files.into(), ["node.tar", "control-plane.tar"].map(|name| folder.join(name)).into())
}

impl<'a> Site<'a> {
    /// `control_planes` also get their images.
    fn new(lab: &'a Lab, control_planes: &[&str]) -> Self {
        let [(old_programs, old_images), (new_programs, new_images)] = [OLD, NEW].each_ref().map(programs_and_images);
        let rack = crate::ssh_hosts::rack(lab, &["trixie"; 3]);
        for host in ["host1", "host2", "host3"] {
            let count = if control_planes.contains(&host) { 2 } else { 1 };
            rack.send(host, &[&old_programs[..], &old_images[..count]].concat(), "/srv/old");
            rack.send(host, &new_images[..count], "/srv/new");
        }
        for (version, files) in [(OLD, old_programs), (NEW, new_programs)] {
            for (file, part) in files.iter().zip(NODE_PROGRAMS) {
                let (folder, file, name) = (format!("mirror/v{version}/bin/linux/amd64"), file.display(), part.name());
                lab.shell(&format!(
                    "mkdir -p {folder}; cd {folder}; ln -s '{file}' {name}; sha256sum {name} >{name}.sha256"
                ));
            }
        }
        // What is downloaded from here must not enter the user's cache.
        let cached = Programs::from_env().unwrap().cache().join("programs");
        lab.shell(&format!(
            "rm lab/hullwright.yaml; mkdir cache; ln -s '{}' cache/
            setsid -f busybox httpd -f -p 127.0.0.1:8080 -h mirror >/dev/null 2>&1",
            cached.display()
        ));
        Self { lab, rack }
    }

    /// Runs `script` beside the functions of `form.sh`.
    #[track_caller]
    fn on(&self, host: &str, script: &str) -> String {
        self.lab.note(&format!("{host}: {script:.100}"));
        self.rack.on(host, &format!("{}\n{script}", include_str!("adoption/form.sh")))
    }

    fn run(&self, args: &[&str]) -> Run {
        self.lab.note(&args.join(" "));
        let mut call = self.lab.call(env!("CARGO_BIN_EXE_hullwright"));
        call.env("HULLWRIGHT_CACHE_DIR", self.lab.path("cache"))
            .env("HULLWRIGHT_KUBERNETES_MIRROR", "http://127.0.0.1:8080");
        Run::of(call.args(["-C", "lab"]).args(args))
    }

    /// Adopts the cluster, and sees that nothing on `hosts` has restarted.
    fn adopt(&self, hosts: &[&str]) -> Run {
        self.on("host1", "settle");
        let running = || Vec::from_iter(hosts.iter().map(|host| self.on(host, RUNNING)));
        let before = running();
        let run = self.run(&[&ADOPT[..], &["--yes"]].concat()).exits(0).says("nothing was restarted");
        self.run(&[&ADOPT[..], &["--yes"]].concat()).exits(0).says("No changes");
        self.run(&["status", "--exit-code"]).exits(0);
        self.run(&["diagnose"]).exits(0).says("No problem");
        assert_eq!(running(), before);
        run
    }

    fn apply(&self, options: &[&str]) {
        self.run(&[&["apply", "--yes"], options].concat()).exits(0);
        eventually("nothing to be left", || self.run(&["plan"]).stdout.contains("No changes"));
    }

    fn upgrade(&self, hosts: &[&str]) {
        let theirs = || Vec::from_iter(hosts.iter().map(|host| self.on(host, THEIR_FILES)));
        let before = theirs();
        self.lab.change(&OLD.to_string(), &NEW.to_string());
        self.apply(&[]);
        assert_eq!(theirs(), before);
        let versions = self.on(
            "host1",
            "{ kubectl get nodes; kubectl -n kube-system get pods -o jsonpath={..image}; } | grep -oE 'v1\\.3[0-9.]+' | sort -u",
        );
        assert_eq!(versions, format!("v{NEW}"));
    }

    /// Adds a pool with the plain host of this number.
    fn add(&self, number: u8, role: &str) {
        self.on(&format!("host{number}"), "have_images");
        let pool =
            format!("  more: {{provider: hosts, role: {role}, hosts: [{{host: 198.51.100.1{number}, name: new}}]}}\n");
        self.lab.change("machines:\n", &format!("machines:\n{pool}"));
    }

    /// The pool `name`, as the file has it.
    fn pool(&self, name: &str) -> String {
        let text = self.lab.read("lab/hullwright.yaml");
        let mut lines = text.split_inclusive('\n').skip_while(|line| !line.starts_with(&format!("  {name}:")));
        lines.next().into_iter().chain(lines.take_while(|line| line.starts_with("    "))).collect()
    }
}

#[test]
#[ignore = "long"]
fn long_a_cluster_of_plain_kubeadm_commands_is_adopted_upgraded_and_scaled() {
    let lab = &Lab::new();
    let site = Site::new(lab, &["host1"]);
    site.run(&ADOPT).exits(2).says("is the control plane of a kubeadm cluster");
    site.on("host1", "plain_control_plane");
    site.on("host2", "plain_worker");
    site.on("host1", "settle");

    site.run(&ADOPT).exits(2).says("no terminal to ask on");
    site.run(&["adopt", "guest@worker"]).exits(2).says("has no `host: guest@worker`");
    site.run(&["apply", "--yes"]).exits(2).says("adopt` takes over");
    lab.change("podCIDR: 10.42.0.0/16", "podCIDR: 10.43.0.0/16");
    site.run(&["adopt", "--yes"]).exits(2).says("`podCIDR` is 10.42.0.0/16");
    lab.change("podCIDR: 10.43.0.0/16", "podCIDR: 10.42.0.0/16");
    assert_eq!(site.on("host1", "ls /etc /var/lib | grep -c hullwright || true"), "0");
    let adopted = site.adopt(&["host1", "host2"]);
    assert!(!adopted.stdout.contains("warning"), "{}", adopted.stdout);
    site.run(&["plan"]).exits(0).says("No changes");
    assert_eq!(site.on("host2", "apt-mark showhold"), "kubelet");
    site.run(&["destroy", "--yes"]).exits(1).says("--allow-destroy=machine/host2");
    site.run(&["backup", "lab.backup"]).exits(0);

    site.upgrade(&["host1", "host2"]);
    let kept =
        "grep -cE 'v=3|/var/log/audit' /etc/kubernetes/manifests/kube-scheduler.yaml; cat /home/admin/.kube/config
        kubectl -n kube-system get configmap/coredns deployment/coredns -o yaml | grep -oE 'nas.lan|coredns:v1.0.0'";
    assert_eq!(site.on("host1", kept), "2\ntheirs\nnas.lan");
    let reinstalled = site.on("host2", "dpkg --install /srv/kubelet.deb >/dev/null; /usr/bin/kubelet --version");
    assert_eq!(reinstalled, format!("Kubernetes v{NEW}"));

    site.add(3, "worker");
    site.apply(&[]);
    assert_eq!(site.on("host1", "kubectl get node new -o jsonpath={.status.capacity.pods}"), "77");
    lab.change(&site.pool("workers"), "");
    site.run(&["apply", "--yes", "--allow-destroy"]).exits(1).says("only its name approves it");
    site.apply(&["--allow-destroy=machine/host2"]);
    site.run(&["plan", "--replace", "control.example.com"]).exits(1).says("cannot be replaced in one step");
    site.run(&["destroy", "--yes", "--allow-destroy=machine/control.example.com"]).exits(0);
    for host in ["host1", "host2", "host3"] {
        let left = "find /etc/kubernetes /var/lib/etcd /etc/hullwright -type f 2>/dev/null; grep -hE 'kube|etcd' /proc/[0-9]*/comm";
        assert_eq!(site.on(host, &format!("set +e; {left}; true")), "", "{host}");
    }
}

#[test]
#[ignore = "long"]
fn long_a_cluster_with_kubesprays_layout_is_adopted_scaled_upgraded_and_restored() {
    let lab = &Lab::new();
    let site = Site::new(lab, &["host1", "host3"]);
    site.on("host1", "control_plane_as_kubesprays; kubectl create secret generic kept");
    site.adopt(&["host1"]).says("nothing of the adopted ones' /etc/kubernetes/kubelet-config.yaml");
    site.run(&["plan"]).exits(0).says("No changes");

    site.add(2, "control-plane");
    site.run(&["plan"]).exits(1).says("whose etcd is not hullwright's");
    lab.change("role: control-plane, hosts", "role: worker, hosts");
    site.apply(&[]);
    // Only a kube-proxy that has reached the API server knows of a Service.
    eventually("kube-proxy's rules", || site.on("host2", "nft list ruleset").contains("default/kubernetes"));
    site.upgrade(&["host1"]);

    site.run(&["backup", "lab.backup"]).exits(0);
    site.run(&["destroy", "--yes", "--allow-destroy=machine/host1"]).exits(0);
    assert_eq!(site.on("host1", "systemctl is-active etcd; ls /var/lib/etcd"), "active\nmember");

    site.on("host3", "have_images");
    lab.change(&site.pool("more"), "");
    let project = lab.read("lab/hullwright.yaml").replace("198.51.100.11", "198.51.100.13").replace("host1", "host3");
    lab.write("lab/hullwright.yaml", &project);
    site.run(&["restore", "lab.backup", "--yes"]).exits(2).says("into an external etcd");
    let mut project = yaml::parse_one(&project).unwrap().to_json();
    project["kubernetes"]["kubeadm"]["etcd"] = serde_json::json!({"local": {"imageTag": "3.5.16-0"}});
    lab.write("lab/hullwright.yaml", project.to_string());
    site.run(&["restore", "lab.backup", "--yes"]).exits(0);
    let restored = "kubectl get secret kept -o name; kubectl get nodes -o jsonpath={..capacity.pods}";
    assert_eq!(site.on("host3", restored), "secret/kept\n77");
    site.run(&["destroy", "--yes"]).exits(0);
}

#[test]
#[ignore = "long"]
fn long_an_adopted_cluster_shows_what_differs_and_gains_and_loses_a_control_plane() {
    let lab = &Lab::new();
    let site = Site::new(lab, &["host1", "host2"]);
    site.on("host1", "control_plane_with_endpoint");
    site.adopt(&["host1"]).says("kube-scheduler gets another `resources`");
    site.run(&["plan"]).exits(0).says("control-plane/host1");
    site.apply(&[]);

    site.add(2, "control-plane");
    site.apply(&[]);
    let members = || site.on("host1", "kubectl -n kube-system get pods -l component=etcd -o name");
    eventually("both members", || members() == "pod/etcd-host1\npod/etcd-new");
    let control = site.pool("control");
    lab.change(&control, "");
    site.run(&["plan"]).exits(1).says("`controlPlaneEndpoint` leads to host1");
    lab.change(&site.pool("more"), &control);
    site.apply(&["--allow-destroy"]);
    site.run(&["status", "--exit-code"]).exits(0);

    site.run(&["backup", "lab.backup"]).exits(0);
    let (original, drill) = (lab.read("lab/hullwright.yaml"), "rm -r lab/.hullwright");
    lab.shell(&format!("cp -a lab/.hullwright kept; {drill}"));
    site.on("host3", "have_images; echo $first api.example.com >>/etc/hosts");
    lab.write("lab/hullwright.yaml", original.replace("198.51.100.11", "198.51.100.13"));
    site.run(&["restore", "lab.backup", "--yes"]).exits(1).says("an API server answers at api.example.com:6443");
    site.run(&["destroy", "--yes"]).exits(0);
    lab.write("lab/hullwright.yaml", original);
    lab.shell(&format!("{drill}; mv kept lab/.hullwright"));
    site.run(&["status", "--exit-code"]).exits(0);
    site.run(&["destroy", "--yes", "--allow-destroy=machine/host1"]).exits(0);
}
