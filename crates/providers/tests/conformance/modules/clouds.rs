//! Our own modules with the real providers, which are large. `scripts/test-clouds` fetches them and runs these.

use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use model::{Impact, Instance, Power};
use programs::{Host, Program, Programs};
use serde_json::{Value, json};
use system::{Probe, StateDir, wait_until};
use tofu::{Module, Tofu};

use super::{FIRST, answer_ssh, cluster_of, refusal, sealed};
use crate::suite::{self, Case, Cluster, Wish, block_on};

const ENDPOINT: &str = "127.0.0.1:5000";
const PATIENCE: Duration = Duration::from_secs(600);
const REGION: &str = "eu-central-1";

fn tools(file: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("HULLWRIGHT_TEST_CLOUDS").expect("run scripts/test-clouds")).join(file)
}

/// tofu's environment for finding the providers, by way of files that this writes to `folder`.
///
/// They are filed under another registry than tofu's own. And tofu hashes a provider on every call, so it gets a
/// script that starts the real one.
fn provider_env(folder: &Path) -> Value {
    fs_err::write(folder.join("main.tf"), "provider \"aws\" {}\n").unwrap();
    let tofu = block_on(Programs::from_env().unwrap().path(Program::OpenTofu)).unwrap();
    let needed = Command::new(tofu).arg("providers").current_dir(folder).output().unwrap().stdout;
    let needed = String::from_utf8(needed).unwrap();
    let registry = needed.split_once("provider[").unwrap().1.split('/').next().unwrap();

    let (plugins, mirror) = (tools("providers/plugins"), folder.join("mirror"));
    for program in walkdir::WalkDir::new(&plugins).into_iter().flatten().filter(|it| it.file_type().is_file()) {
        let below_registry: PathBuf = program.path().strip_prefix(&plugins).unwrap().iter().skip(1).collect();
        let (starter, program) = (mirror.join(registry).join(below_registry), program.path().to_string_lossy());
        fs_err::create_dir_all(starter.parent().unwrap()).unwrap();
        fs_err::write(&starter, format!("#!/bin/sh\nexec {} \"$@\"\n", shell_words::quote(&program))).unwrap();
        fs_err::set_permissions(starter, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let settings = format!("provider_installation {{\n filesystem_mirror {{ path = {} }}\n}}\n", json!(mirror));
    fs_err::write(folder.join("tofurc"), settings).unwrap();
    // Each call spends seconds on the provider's schema, and a fifth less with a lazier garbage collector.
    json!({"TF_CLI_CONFIG_FILE": folder.join("tofurc"), "TF_PLUGIN_CACHE_DIR": folder, "GOGC": "400"})
}

/// moto's EC2, on the loopback of a sealed test.
struct Moto {
    server: Child,
    provider_env: Value,
    _folder: tempfile::TempDir,
}

impl Moto {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let debian = json!([{
            "ami_id": "ami-0000000000000000d", "name": "debian-13-amd64-20260101-1", "owner_id": "136693071363",
            "state": "available", "public": true, "description": "Debian", "image_type": "machine", "platform": null,
            "architecture": "x86_64", "virtualization_type": "hvm", "hypervisor": "xen", "sriov": "simple",
            "root_device_type": "ebs", "root_device_name": "/dev/sda1",
        }]);
        fs_err::write(folder.path().join("images.json"), debian.to_string()).unwrap();
        let mut server = Command::new(tools("moto/bin/moto_server"));
        server.args(["--host", "127.0.0.1", "--port", "5000"]).env("MOTO_AMIS_PATH", folder.path().join("images.json"));
        let provider_env = provider_env(folder.path());
        let server = server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let moto = Self { server, provider_env, _folder: folder };
        let knock = || async { Ok(Probe::of(TcpStream::connect(ENDPOINT))) };
        block_on(wait_until("moto", PATIENCE, knock)).unwrap();
        moto
    }

    /// Keeps the user's own credentials and the metadata service out of it.
    fn env(&self) -> Value {
        let mut env = json!({
            "AWS_ENDPOINT_URL": format!("http://{ENDPOINT}"), "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_DEFAULT_REGION": REGION,
            "AWS_CONFIG_FILE": "/dev/null", "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        });
        env.as_object_mut().unwrap().extend(self.provider_env.as_object().unwrap().clone());
        env
    }

    fn sections(&self, wish: &Wish, admin: &str, more: &str) -> String {
        let provider = json!({"type": "aws", "region": REGION, "adminFrom": [admin], "env": self.env()});
        wish.sections(&provider.to_string(), more)
    }

    fn ask(&self, words: &[&str]) -> Value {
        let env: std::collections::BTreeMap<String, String> = serde_json::from_value(self.env()).unwrap();
        let mut python = Command::new(tools("moto/bin/python"));
        let output = python.args(["-c", include_str!("ec2.py")]).args(words).envs(env).output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

impl Case for Moto {
    fn project(&self, wish: &Wish, _: &Path) -> String {
        // The suite's larger worker would still fit the smallest instance type.
        self.sections(wish, "192.0.2.1/32", "").replace("cores: 2, memory: 2GiB", "cores: 2, memory: 4GiB")
    }

    fn holdings(&self) -> Vec<String> {
        serde_json::from_value(self.ask(&["holdings"])).unwrap()
    }

    fn add_foreign(&self, name: &str) {
        self.ask(&["add_foreign", name]);
    }

    fn verify(&self, found: &Instance, host: &Host) {
        let instance = self.ask(&["describe", &found.tags.name]);
        let size = if found.tags.memory > 2 << 30 { "t3.medium" } else { "t3.small" };
        let seen = ["state", "type", "addresses"].map(|key| &instance[key]);
        assert_eq!(json!(seen), json!(["running", size, [found.address, host.address]]));
    }

    fn cuts(&self) -> Vec<usize> {
        vec![400]
    }
}

#[test]
#[ignore = "needs scripts/test-clouds"]
fn aws_conforms() {
    sealed(|| suite::run(&Moto::start()));
}

#[test]
#[ignore = "needs scripts/test-clouds"]
fn aws_opens_only_what_was_asked_for_and_makes_nothing_twice() {
    sealed(|| {
        let (moto, root) = (Moto::start(), tempfile::tempdir().unwrap());
        let (alone, ports) =
            (Wish { environment: "staging", ..FIRST }, ", ports: [80, {port: 443, from: [203.0.113.0/24]}]");
        let mut cluster = Cluster::new(root.path(), "staging", &moto.sections(&alone, "192.0.2.1/32", ports));
        let before = moto.holdings();
        cluster.with(async |provider| {
            let (tags, preload, progress) = (cluster.wanted(0).0, suite::preload(), Default::default());
            provider.prepare(&progress).await.unwrap();
            let half_made = async {
                while !moto.holdings().iter().any(|id| id.starts_with("i-")) {
                    tokio::time::sleep(Duration::from_secs(3)).await;
                }
            };
            tokio::select! {
                made = provider.create(&tags, None, &preload, &progress) => drop(made.unwrap()),
                () = half_made => {}
            }
        });
        let made = cluster.create(0).unwrap();
        assert_eq!(moto.holdings().len(), before.len() + 5, "a VPC, two groups, an instance and an address");
        let open = || moto.ask(&["describe", &made.tags.name])["open"].take();
        let (own, own_pods) = ("-1 any 10.78.0.0/24", "-1 any 10.244.0.0/16");
        let expected = json!([
            own_pods,
            own,
            "tcp 22 192.0.2.1/32",
            "tcp 443 203.0.113.0/24",
            "tcp 6443 192.0.2.1/32",
            "tcp 80 0.0.0.0/0",
            "udp 443 203.0.113.0/24",
            "udp 80 0.0.0.0/0",
        ]);
        assert_eq!(open(), expected);

        moto.ask(&["stop", &made.tags.name]);
        cluster.rewrite(&moto.sections(&alone, "192.0.2.2/32", ""));
        let seen = cluster.observe().machines.remove(0);
        assert_eq!((seen.power, seen.pending[0].impact), (Power::Stopped, Impact::InPlace));
        assert_eq!(cluster.update(0).unwrap(), made);
        assert_eq!(open(), json!([own_pods, own, "tcp 22 192.0.2.2/32", "tcp 6443 192.0.2.2/32"]));

        cluster.rewrite(&moto.sections(&alone, "192.0.2.2/32", "").replace(REGION, "eu-west-1"));
        assert!(refusal(&cluster).contains("in eu-central-1, but the provider now means"));
        cluster.rewrite(&moto.sections(&alone, "192.0.2.2/32", ""));
        let [states, away] =
            ["modules/terraform.tfstate.d", "away"].map(|it| root.path().join(".hullwright/staging").join(it));
        fs_err::rename(&states, &away).unwrap();
        assert!(refusal(&cluster).contains("no OpenTofu state for suite-staging-control-1"));
        fs_err::rename(away, states).unwrap();

        moto.ask(&["retag", "hullwright-project", "other"]);
        let error = cluster.create(0).unwrap_err().to_string();
        assert!(error.contains("has lost its `hullwright-` tags"), "{error}");
        moto.ask(&["retag", "hullwright-project", "suite"]);
        cluster.clear();
        assert_eq!(moto.holdings(), before);
    });
}

#[test]
#[ignore = "needs scripts/test-clouds"]
fn a_module_may_have_its_own_provider_block() {
    sealed(|| {
        let (moto, root) = (Moto::start(), tempfile::tempdir().unwrap());
        let body = r#"provider "aws" { region = "eu-central-1" }
                      resource "aws_vpc" "main" { cidr_block = "10.0.0.0/24" }
                      output "ip_vm" { value = aws_vpc.main.id == "" ? "" : "localhost" }"#;
        let (mut cluster, before) = (cluster_of(root.path(), body), moto.holdings());
        cluster
            .rewrite(&FIRST.sections(&json!({"type": "module", "source": "./vm", "env": moto.env()}).to_string(), ""));
        answer_ssh();
        let name = cluster.create(0).unwrap().tags.name;
        assert_eq!(moto.holdings().len(), before.len() + 1);
        cluster.delete(&name).unwrap();
        assert_eq!(moto.holdings(), before);
    });
}

#[test]
#[ignore = "needs scripts/test-clouds"]
fn azure_validates() {
    sealed(|| {
        let [root, providers] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let env = provider_env(providers.path());
        let provider = json!({"type": "azure", "region": "westeurope", "adminFrom": ["192.0.2.1/32"], "env": env});
        let sections = Wish { environment: "staging", ..FIRST }.sections(&provider.to_string(), "");
        // This writes the module and runs `init`, which does not configure the provider.
        let cluster = Cluster::new(root.path(), "staging", &sections);
        cluster.with(async |provider| provider.fetch(&suite::preload(), &Default::default()).await).unwrap();
        let module = Module {
            root: root.path().into(),
            folder: ".hullwright/staging/modules".into(),
            env: serde_json::from_value(env).unwrap(),
            ..Default::default()
        };
        let (state, programs) = (StateDir::open(root.path(), "staging").unwrap(), Programs::from_env().unwrap());
        let validate =
            || block_on(async { Tofu::new(module.clone(), &state, "it", &programs).await?.validate().await });
        assert_eq!(validate().unwrap(), []);

        let file = root.path().join(".hullwright/staging/modules/machine/main.tf");
        fs_err::write(&file, fs_err::read_to_string(&file).unwrap().replace("disk_size_gb", "disk_size")).unwrap();
        assert!(validate().unwrap()[0].message.contains("disk_size"), "the provider's schema is what judges");
    });
}
