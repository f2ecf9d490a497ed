//! The providers that run modules, with the real tofu.

mod clouds;

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use engine::Refusal;
use model::{Impact, Instance, Site};
use programs::{Host, KubernetesPart, Program, Programs};
use project::DEFAULT_KUBERNETES;
use serde_json::{Value, json};

use crate::suite::{self, Case, Cluster, Wish, block_on};

const FIRST: Wish = Wish { environment: "default", is_larger: false, has_userdata: false };
const SEALED: &str = "HULLWRIGHT_TEST_SEALED";

fn fetch(program: Program) {
    programs::install_tls_provider();
    block_on(Programs::from_env().unwrap().path(program)).unwrap();
}

/// Runs `test` in a copy of this process whose network is a loopback of its own, and whose children end with it.
fn sealed(test: impl FnOnce()) {
    programs::install_tls_provider();
    if std::env::var_os(SEALED).is_some() {
        return test();
    }
    fetch(Program::OpenTofu);
    let output = Command::new("setpriv")
        .args(["--pdeathsig=KILL", "unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"])
        .args((!rustix::process::geteuid().is_root()).then_some("--map-root-user"))
        .args(["sh", "-ec", r#"ip link set lo up; "$@" & wait $!"#, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", "--include-ignored", std::thread::current().name().unwrap()])
        .env(SEALED, "1")
        .env("NO_PROXY", "*")
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains(" 1 passed"), "{text}");
}

/// From here on, every loopback address seems to have SSH.
fn answer_ssh() {
    let listener = TcpListener::bind("0.0.0.0:22").unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
}

/// Asserts that cloud-init would let us in to `found`, and do what the suite's user data says.
pub fn verify_cloud_config(config: &Value, found: &Instance) {
    let account = &config["users"][1];
    assert_eq!((&config["hostname"], &account["name"]), (&json!(found.tags.name), &json!(found.tags.user)));
    assert!(account["ssh_authorized_keys"][0].as_str().unwrap().starts_with("ssh-ed25519 "));
    assert_eq!(config["ssh_keys"]["ed25519_public"], json!(found.host_key));
    assert_eq!(config["write_files"][0]["path"] == "/etc/conformance", found.tags.userdata.is_some());
}

/// The world of `folders.tf`, and a backend that every checkout shares.
struct Folders(tempfile::TempDir);

impl Folders {
    fn new() -> Self {
        let folders = Self(tempfile::tempdir().unwrap());
        fs_err::create_dir(folders.path("machines")).unwrap();
        fs_err::write(folders.path("key"), "module-s3cret\n").unwrap();
        folders
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes the module into `root`, and returns a provider for it.
    fn provider(&self, root: &Path) -> Value {
        fs_err::create_dir_all(root.join("vm")).unwrap();
        fs_err::write(root.join("vm/main.tf"), include_str!("folders.tf")).unwrap();
        json!({"type": "module", "source": "./vm", "vars": {"url": self.path("machines"), "key": {"file": self.path("key")}}})
    }

    fn backend(&self) -> Value {
        json!({"type": "local", "config": {"workspace_dir": self.path("states")}})
    }
}

impl Case for Folders {
    fn project(&self, wish: &Wish, root: &Path) -> String {
        let mut provider = self.provider(root);
        provider["backend"] = self.backend();
        wish.sections(&provider.to_string(), ", ports: [443]")
    }

    fn holdings(&self) -> Vec<String> {
        let files = fs_err::read_dir(self.path("machines")).unwrap();
        files.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    fn add_foreign(&self, name: &str) {
        fs_err::write(self.path("machines").join(name), "").unwrap();
    }

    fn verify(&self, found: &Instance, host: &Host) {
        let tags = &found.tags;
        let file = self.holdings().into_iter().find(|file| file.starts_with(&format!("{}.", tags.name))).unwrap();
        let machine: Value = serde_json::from_slice(&fs_err::read(self.path("machines").join(file)).unwrap()).unwrap();
        assert_eq!(machine["size"], json!([tags.cores, tags.memory >> 30, 32]));
        let ports = if tags.role == project::Role::Worker { json!([22, 443]) } else { json!([22, 443, 6443]) };
        assert_eq!((&machine["ports"], &machine["key"]), (&ports, &json!("module-s3cret")));
        assert!(host.address.is_loopback());
        verify_cloud_config(&machine["config"], found);
    }

    fn cuts(&self) -> Vec<usize> {
        vec![5, 50, 80, 110]
    }
}

#[test]
fn conforms() {
    sealed(|| {
        answer_ssh();
        suite::run(&Folders::new());
    });
}

#[test]
fn stored_states_find_their_machines() {
    sealed(|| {
        answer_ssh();
        let (root, sections) = (tempfile::tempdir().unwrap(), FIRST.sections("{type: module, source: ./vm}", ""));
        Cluster::stored("module.tar.gz", root.path(), &sections).is_found_whole_and_deleted();
    });
}

/// A cluster in `root` whose module has the usual inputs, and `body`.
fn cluster_of(root: &Path, body: &str) -> Cluster {
    let inputs = project::MODULE_INPUTS.map(|name| format!("variable \"{name}\" {{}}\n")).concat();
    fs_err::create_dir_all(root.join("vm")).unwrap();
    fs_err::write(root.join("vm/main.tf"), inputs + body).unwrap();
    Cluster::new(root, "default", &FIRST.sections("{type: module, source: ./vm, timeout: 1s}", ""))
}

fn refusal(cluster: &Cluster) -> String {
    let error = cluster.with(async |provider| provider.observe().await).unwrap_err();
    Refusal::within(&error).unwrap_or_else(|| panic!("{error:#}")).to_string()
}

#[test]
fn a_module_that_makes_no_machine_is_a_failure_that_says_so() {
    sealed(|| {
        let launch = r#"resource "terraform_data" "vm" {
                          provisioner "local-exec" {
                            command    = "./launch ${var.module}"
                            on_failure = continue
                          }
                        }
                        output "ip_vm" { value = terraform_data.vm.id == "" ? "" : "localhost" }"#;
        let root = tempfile::tempdir().unwrap();
        let error = cluster_of(root.path(), "output \"ip_vm\" { value = null }").create(0).unwrap_err().to_string();
        assert!(error.contains("reported success, but made no machine") && error.contains("no address"), "{error}");

        let root = tempfile::tempdir().unwrap();
        let cluster = cluster_of(root.path(), launch);
        for _ in 0..2 {
            let error = cluster.create(0).unwrap_err().to_string();
            let parts = ["made no machine", "nothing answers at 127.0.0.1", "./launch: not found"];
            assert!(parts.iter().all(|part| error.contains(part)), "{error}");
            assert_eq!(cluster.observe().machines, []);
        }
        answer_ssh();
        assert_eq!(cluster.create(0).unwrap().address.to_string(), "127.0.0.1", "a name is resolved");
    });
}

#[test]
fn a_failed_attempt_does_not_delete_the_machine_of_its_name_that_was_in_its_way() {
    sealed(|| {
        let by_name = r#"resource "terraform_data" "vm" {
                           input = "${path.module}/${var.module}"
                           provisioner "local-exec" {
                             command    = "mkdir ${self.input}"
                             on_failure = continue
                           }
                           provisioner "local-exec" {
                             when    = destroy
                             command = "rmdir ${self.input}"
                           }
                         }
                         output "ip_vm" { value = terraform_data.vm.id == "" ? "" : "localhost" }"#;
        let root = tempfile::tempdir().unwrap();
        let (cluster, theirs) = (cluster_of(root.path(), by_name), root.path().join("vm/suite-control-1"));
        fs_err::create_dir(&theirs).unwrap();
        assert!(cluster.create(0).unwrap_err().to_string().contains("File exists"));
        let warnings = cluster.with(async |provider| provider.check_project().await).unwrap();
        assert!(warnings[0].message.starts_with("suite-control-1 was left half made"), "{warnings:?}");
        cluster.clear();
        assert!(theirs.exists());

        // A machine that answers is the module's, whatever failed on the way.
        answer_ssh();
        cluster.create(0).unwrap();
        cluster.delete("suite-control-1").unwrap();
        assert!(!theirs.exists());
    });
}

#[test]
fn machines_without_their_state_are_not_made_again() {
    sealed(|| {
        answer_ssh();
        let (world, root) = (Folders::new(), tempfile::tempdir().unwrap());
        let provider = world.provider(root.path());
        let mut cluster = Cluster::new(root.path(), "default", &FIRST.sections(&provider.to_string(), ""));
        cluster.create(0).unwrap();
        let folder = root.path().join(".hullwright/default/modules");
        for file in walkdir::WalkDir::new(&folder).into_iter().flatten().filter(|file| file.path().is_file()) {
            let text = fs_err::read_to_string(file.path()).unwrap();
            assert!(!text.contains("s3cret") && !text.contains("PRIVATE KEY"), "{file:?}");
        }

        let mut changed = |key: &str, value: Value| {
            let mut provider = provider.clone();
            provider[key] = value;
            cluster.rewrite(&FIRST.sections(&provider.to_string(), ""));
            cluster.clone()
        };
        let other_inputs = changed("vars", json!({"url": "elsewhere", "key": ""})).observe();
        assert_eq!(other_inputs.machines[0].pending[0].impact, Impact::Replace);
        assert!(refusal(&changed("source", json!("./vm/../vm"))).contains("come from the module ./vm, but"));
        assert!(refusal(&changed("backend", world.backend())).contains("-migrate-state"));
        fs_err::remove_dir_all(folder).unwrap();
        let message = refusal(&changed("source", json!("./vm")));
        assert!(message.contains("no OpenTofu state for suite-control-1") && message.contains("remote backend"));

        // With the whole state folder gone, only a module that names its machine beforehand can tell.
        let root = tempfile::tempdir().unwrap();
        let named = cluster_of(root.path(), "output \"ip_vm\" { value = \"localhost\" }");
        let error = named.create(0).unwrap_err().to_string();
        assert!(error.contains("SSH answers at localhost") && error.contains("remote backend"), "{error}");
    });
}

#[test]
fn a_module_that_breaks_the_contract_is_told_where() {
    sealed(|| {
        let root = tempfile::tempdir().unwrap();
        let fault = |body: &str| {
            let cluster = cluster_of(root.path(), body);
            let finding = cluster.with(async |provider| provider.check_project().await).unwrap().remove(0);
            format!("{}:{}: {}", finding.file.unwrap().display(), finding.line.unwrap(), finding.message)
        };
        for (body, place, cause) in [
            ("", "hullwright.yaml:5", "ip_vm"),
            ("variable \"vpn\" {}\noutput \"ip_vm\" { value = 1 }", "hullwright.yaml:5", "\"vpn\" is required"),
            ("output \"ip_vm\" { value = local.none }", "vm/main.tf:8", "undeclared local"),
        ] {
            let fault = fault(body);
            assert!(fault.starts_with(place) && fault.contains(cause), "{fault}");
        }
    });
}

#[test]
fn a_half_made_machine_that_leaves_the_project_is_shown_and_deleted() {
    sealed(|| {
        let root = tempfile::tempdir().unwrap();
        let mut cluster = cluster_of(root.path(), "output \"ip_vm\" { value = null }");
        let name = cluster.wanted(1).0.name;
        cluster.create(1).unwrap_err();
        cluster.rewrite(&FIRST.sections("{type: module, source: ./vm}", "").replace("count: 1", "count: 0"));
        assert_eq!(cluster.observe().site, Site::Stale(format!("what is left of {name} is deleted")));
        cluster.with(async |provider| provider.prepare(&Default::default()).await).unwrap();
        assert_eq!(cluster.observe().site, Site::Absent);
    });
}

#[test]
fn an_older_digest_of_the_settings_is_renewed_and_prevent_destroy_is_found_beforehand() {
    sealed(|| {
        answer_ssh();
        let root = tempfile::tempdir().unwrap();
        let body = r#"variable "disk" {}
                      resource "terraform_data" "vm" {
                        input = "127.0.0.2"
                        lifecycle { prevent_destroy = true }
                      }
                      output "ip_vm" { value = terraform_data.vm.output }"#;
        let mut cluster = cluster_of(root.path(), body);
        cluster.rewrite(&FIRST.sections("{type: module, source: ./vm, vars: {disk: {type: ssd, bus: scsi}}}", ""));
        let made = cluster.create(0).unwrap();

        let [now, stored] =
            [r#"{"disk":{"bus":"scsi","type":"ssd"}}"#, r#"{"disk":{"type":"ssd","bus":"scsi"}}"#].map(engine::sha256);
        let states = root.path().join(".hullwright/default/modules/terraform.tfstate.d");
        let state = fs_err::read_dir(states).unwrap().next().unwrap().unwrap().path().join("terraform.tfstate");
        fs_err::write(&state, fs_err::read_to_string(&state).unwrap().replace(&now, &stored)).unwrap();
        assert_eq!(cluster.observe().machines[0].pending[0].impact, Impact::InPlace);
        assert_eq!(cluster.update(0).unwrap(), made);

        let findings = cluster.with(async |provider| provider.check_deletion(&made.tags.name).await).unwrap();
        assert!(findings[0].is_error() && findings[0].message.contains("prevent_destroy"), "{findings:?}");
    });
}

#[test]
fn a_machine_behind_nat_has_two_addresses() {
    sealed(|| {
        answer_ssh();
        let root = tempfile::tempdir().unwrap();
        let body = r#"resource "terraform_data" "vm" { input = "127.0.0.2" }
                      output "ip_vm" { value = terraform_data.vm.output }
                      output "ip_private" { value = sensitive("127.0.0.3") }"#;
        let made = cluster_of(root.path(), body).create(0).unwrap();
        assert_eq!((made.public, made.address), (Some([127, 0, 0, 2].into()), [127, 0, 0, 3].into()));
    });
}

#[test]
fn a_cloud_is_not_planned_until_somebody_is_let_in() {
    for cloud in ["aws", "azure"] {
        let root = tempfile::tempdir().unwrap();
        let alone = Wish { environment: "staging", ..FIRST }.sections(&format!("{{type: {cloud}, region: r}}"), "");
        let findings = Cluster::new(root.path(), "staging", &alone).with(async |it| it.check_project().await).unwrap();
        assert!(
            findings[0].message.starts_with("`adminFrom` is missing") && findings[0].line == Some(5),
            "{findings:?}"
        );
    }
}

#[test]
fn userdata_that_a_cloud_would_refuse_is_found_beforehand() {
    let root = tempfile::tempdir().unwrap();
    let noise = |lines| (0..lines).map(|line: u32| format!("# {}\n", engine::sha256(line.to_string()))).collect();
    let cases: [(_, String, _); 4] = [
        ("aws", noise(300), false),
        ("aws", noise(500), true),
        ("azure", noise(500), false),
        ("azure", "# 0\n".repeat(15_000), true),
    ];
    for (cloud, text, is_refused) in cases {
        fs_err::write(root.path().join("large"), format!("#cloud-config\n{text}")).unwrap();
        let provider = format!("{{type: {cloud}, region: r, adminFrom: [192.0.2.1/32]}}");
        let sections = Wish { environment: "staging", ..FIRST }.sections(&provider, ", userdata: large");
        let cluster = Cluster::new(root.path(), "staging", &sections);
        let findings = cluster.with(async |provider| provider.check_project().await).unwrap();
        assert_eq!(findings.iter().any(|finding| finding.rule == "userdata"), is_refused, "{cloud}: {findings:?}");
    }
}

mod server {
    use super::*;

    #[test]
    fn a_second_checkout_finds_and_deletes_machines_through_a_remote_backend() {
        let kubernetes = [KubernetesPart::ApiServer, KubernetesPart::Kubectl];
        kubernetes.into_iter().for_each(|part| fetch(Program::Kubernetes(part, DEFAULT_KUBERNETES)));
        fetch(Program::Etcd);
        sealed(|| {
            answer_ssh();
            let (world, programs) = (Folders::new(), Programs::from_env().unwrap());
            let server = block_on(api::Server::start(&programs, &DEFAULT_KUBERNETES, "10.96.0.0/16")).unwrap();
            let roots = [(); 2].map(|()| tempfile::tempdir().unwrap());
            let [first, mut second] = roots.each_ref().map(|root| {
                let mut provider = world.provider(root.path());
                let config = json!({"config_path": server.kubeconfig(), "secret_suffix": "machines"});
                provider["backend"] = json!({"type": "kubernetes", "config": config});
                Cluster::new(root.path(), "default", &FIRST.sections(&provider.to_string(), ""))
            });
            let made = first.create(0).unwrap();
            second.id = second.with(async |provider| provider.clusters().await).unwrap().remove(0);
            assert_eq!(second.observe().machines, std::slice::from_ref(&made));
            second.delete(&made.tags.name).unwrap();
            assert_eq!((world.holdings().len(), first.observe()), Default::default());
        });
    }
}
