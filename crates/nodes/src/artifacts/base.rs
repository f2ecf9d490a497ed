//! The layer that all images share: busybox, nft, and the libraries that they and Kubernetes' programs load.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use programs::{Command, DebianRoot, Programs};
use tar::EntryType;

use super::archive::{Tar, append_text, header};

const PACKAGES: [&str; 4] = ["busybox", "etcd-client", "etcd-server", "nftables"];
const PROGRAMS: [&str; 2] = ["usr/bin/busybox", "usr/sbin/nft"];
const ETCD: [&str; 3] = ["usr/bin/etcd", "usr/bin/etcdctl", "usr/bin/etcdutl"];
const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";
const LOADER: &str = "ld-linux-x86-64.so.2";
/// Parts of glibc that programs built against an older one still ask for.
const GLIBC_STUBS: [&str; 4] = ["libpthread.so.0", "libdl.so.2", "libresolv.so.2", "librt.so.1"];

/// Debian's packages, unpacked.
#[derive(Debug)]
pub(super) struct Debian {
    root: PathBuf,
    libraries: BTreeSet<String>,
    applets: Vec<String>,
}

pub(super) async fn fetch(programs: &Programs, root: &Path) -> Result<Debian> {
    programs.bootstrap_debian(DebianRoot::Files, &PACKAGES, root).await?;
    // Debian's own loader runs its programs here, whatever this host's libraries are.
    let loader = || Command::new(root.join(LIBRARIES).join(LOADER)).arg("--library-path").arg(root.join(LIBRARIES));
    let mut libraries: BTreeSet<_> = GLIBC_STUBS.into_iter().chain([LOADER]).map(str::to_owned).collect();
    for program in PROGRAMS.into_iter().chain(ETCD) {
        let listing = loader().arg("--list").arg(root.join(program)).run().await?;
        let needed = listing.lines().filter_map(|line| line.trim().split_once(" => ")).map(|(name, _)| name);
        libraries.extend(needed.filter(|name| !name.starts_with('/')).map(str::to_owned));
    }
    let applets = loader().arg(root.join(PROGRAMS[0])).arg("--list").run().await?;
    Ok(Debian {
        root: root.to_owned(),
        libraries,
        applets: applets.lines().filter(|name| *name != "busybox").map(str::to_owned).collect(),
    })
}

impl Debian {
    /// The server and its tools, as the official image has them.
    pub fn etcd(&self) -> [PathBuf; 3] {
        ETCD.map(|program| self.root.join(program))
    }

    pub fn append_base(&self, tar: &mut Tar<impl Write>) -> Result<()> {
        let folders = [
            "etc",
            "lib64",
            "root",
            "run",
            "usr",
            "usr/bin",
            "usr/sbin",
            "usr/lib",
            LIBRARIES,
            "usr/local",
            "usr/local/bin",
            "var",
        ];
        for (folder, mode) in folders.map(|folder| (folder, 0o755)).into_iter().chain([("tmp", 0o1777)]) {
            tar.append_data(&mut header(EntryType::Directory, mode, 0), folder, std::io::empty())?;
        }
        let libraries = self.libraries.iter().map(|name| format!("{LIBRARIES}/{name}"));
        for file in PROGRAMS.map(str::to_owned).into_iter().chain(libraries) {
            tar.append_path_with_name(self.root.join(&file), file)?;
        }
        let mut link =
            |path: &str, target: &str| tar.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target);
        link("bin", "usr/bin")?;
        link("lib", "usr/lib")?;
        link("var/run", "../run")?;
        link(&format!("lib64/{LOADER}"), &format!("../{LIBRARIES}/{LOADER}"))?;
        for applet in &self.applets {
            link(&format!("usr/bin/{applet}"), "busybox")?;
        }
        append_text(tar, "etc/passwd", "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n")?;
        append_text(tar, "etc/group", "root:x:0:\nnogroup:x:65534:\n")?;
        // Without it nft lists protocols by number, and a kube-proxy that restarts deletes its own rules as unknown ones.
        append_text(tar, "etc/protocols", "ip 0 IP\nicmp 1 ICMP\ntcp 6 TCP\nudp 17 UDP\nsctp 132 SCTP\n")?;
        append_text(tar, "etc/nsswitch.conf", "hosts: files dns\n")
    }
}
