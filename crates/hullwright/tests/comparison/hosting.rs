//! A git server, a Helm repository and an OCI registry, on the sealed loopback.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use programs::{Program, Scratch};

use crate::batch::write;
use crate::cases::{Files, REPOSITORY};
use crate::seal::program;
use crate::support::{Run, Sandbox};

const WEB: &str = "127.0.0.1:8000";
const REGISTRY: &str = "127.0.0.1:5000";

/// `text` with the addresses that cases use replaced by those of these servers.
pub fn on_loopback(text: &str) -> String {
    text.replace(REPOSITORY, &format!("http://{WEB}/cgi-bin/git/lab.git"))
        .replace("https://charts.example.com", &format!("http://{WEB}/charts"))
        .replace("registry.example.com/charts", &format!("{REGISTRY}/charts"))
}

pub fn await_listener(address: &str, mut meanwhile: impl FnMut()) {
    let started = Instant::now();
    while TcpStream::connect(address).is_err() {
        meanwhile();
        assert!(started.elapsed() < Duration::from_secs(300), "nothing listens on {address}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub struct Hosting {
    _servers: Scratch,
    files: Sandbox,
    helm: PathBuf,
    /// The digests of the files of each chart that is published.
    published: RefCell<BTreeSet<Vec<String>>>,
}

impl Hosting {
    pub async fn start() -> Self {
        let (files, mut servers) = (Sandbox::new(), Scratch::new("hosting").unwrap());
        let storage = files.path("registry").display().to_string();
        let settings = format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {storage}}}}}\nhttp: {{addr: '{REGISTRY}'}}"
        );
        files.write("registry.yaml", settings).write("web/charts/index.yaml", "apiVersion: v1\nentries: {}\n");
        // Flux speaks only git's smart protocol.
        let helpers = Run::of(files.call("git").arg("--exec-path")).exits(0).stdout;
        fs_err::create_dir(files.path("web/cgi-bin")).unwrap();
        let script = files.path("web/cgi-bin/git");
        fs_err::write(&script, format!("#!/bin/sh\nexec {}/git-http-backend\n", helpers.trim())).unwrap();
        fs_err::set_permissions(&script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        let mut web = Command::new("busybox");
        web.args(["httpd", "-f", "-p", WEB, "-h"]).arg(files.path("web"));
        servers.spawn(web.env("GIT_PROJECT_ROOT", files.root()).env("GIT_HTTP_EXPORT_ALL", "1"), "web.log").unwrap();
        let mut registry = Command::new("docker-registry");
        servers.spawn(registry.arg("serve").arg(files.path("registry.yaml")), "registry.log").unwrap();
        for address in [WEB, REGISTRY] {
            await_listener(address, || assert_eq!(servers.ended(), None, "a server ended"));
        }
        let hosting =
            Self { _servers: servers, files, helm: program(Program::Helm4).await, published: RefCell::default() };
        Run::of(hosting.call("git").args(["init", "--bare", "--initial-branch=main", "lab.git"])).exits(0);
        hosting
    }

    /// Without the user's settings.
    fn call(&self, program: &str) -> Command {
        let mut command = self.files.call(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.files.root()).env("TMPDIR", self.files.temp());
        command
    }

    /// Makes these the files of the branch `main`.
    pub fn commit(&self, files: &Files) {
        write(files, &self.files.path("tree"));
        let settings =
            "--git-dir=lab.git --work-tree=tree -c user.name=test -c user.email=test@example.com -c gc.auto=0";
        for words in ["read-tree --empty", "add --all --force", "commit --allow-empty --message=change"] {
            Run::of(self.call("git").args(settings.split(' ')).args(words.split(' '))).exits(0);
        }
    }

    /// Adds each chart below `published` to the Helm repository and the registry.
    pub fn publish(&self, files: &Files) {
        let mut charts: BTreeSet<_> =
            files.keys().filter_map(|path| path.strip_prefix("published/")?.split('/').next()).collect();
        charts.retain(|chart| {
            let own = files.iter().filter(|(path, _)| path.starts_with(&format!("published/{chart}/")));
            self.published.borrow_mut().insert(own.map(|(_, file)| file.digest()).collect())
        });
        if charts.is_empty() {
            return;
        }
        write(files, &self.files.path("unpacked"));
        let helm = |words: &[&str]| Run::of(self.call(self.helm.to_str().unwrap()).args(words)).exits(0).stdout;
        for chart in charts {
            let said = helm(&["package", &format!("unpacked/published/{chart}"), "--destination=web/charts"]);
            let archive = said.split_whitespace().last().unwrap();
            helm(&["push", archive, &format!("oci://{REGISTRY}/charts"), "--plain-http"]);
        }
        helm(&["repo", "index", "web/charts"]);
    }
}
