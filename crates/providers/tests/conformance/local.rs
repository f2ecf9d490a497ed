//! The `local` provider: real containers, in namespaces that have no way out and end with the test.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use engine::Progress;
use model::{Instance, Site};
use programs::Host;
use providers::Inventory;
use system::{Probe, wait_until};

use crate::suite::{self, Case, Cluster, Wish};

/// Tells a copy of this test which part of it to run. Only a new process can have other variables and namespaces.
const PART: &str = "HULLWRIGHT_TEST_PART";
const PROVIDER: &str = "{type: local, egress: false}";
const HOME: &str = "HULLWRIGHT_LOCAL_DIR";
const FIRST_PROCESS: &str = r#"mount -t tmpfs tmpfs /run; ip link set lo up; "$@" & wait $!"#;
const LIMIT: Duration = Duration::from_secs(180);

fn home() -> PathBuf {
    std::env::var_os(HOME).unwrap().into()
}

fn shell(script: &str) -> String {
    let output = Command::new("bash").args(["-euc", script]).current_dir(home()).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

struct Containers;

impl Case for Containers {
    fn project(&self, wish: &Wish, _: &Path) -> String {
        wish.sections(PROVIDER, "")
    }

    fn holdings(&self) -> Vec<String> {
        let script = "find clusters -mindepth 1 -maxdepth 3; ls -d /run/hullwright/*/runc/* || true
            ip -o link | cut -d: -f2; nft list tables";
        shell(script).lines().map(str::to_owned).collect()
    }

    /// The disk of a machine of that name, in a cluster that no project knows.
    fn add_foreign(&self, name: &str) {
        fs_err::create_dir_all(home().join("clusters/00000000000f/machines").join(name)).unwrap();
    }

    fn verify(&self, found: &Instance, host: &Host) {
        let script = "test -e /run/cloud-init/result.json; hostname; find /etc -maxdepth 1 -name conformance | wc -l
            cat /sys/fs/cgroup/memory.max 2>/dev/null || cat /sys/fs/cgroup/memory/memory.limit_in_bytes";
        let ask = || async { Ok(Probe::of(host.run("verify", script, LIMIT).await)) };
        let answer = suite::block_on(wait_until("the first boot", LIMIT, ask)).unwrap();
        let tags = &found.tags;
        assert_eq!(answer, format!("{}\n{}\n{}\n", tags.name, u8::from(tags.userdata.is_some()), tags.memory));
    }

    fn cuts(&self) -> Vec<usize> {
        vec![2, 7, 12, 17, 22, 28]
    }
}

/// Runs `test` in a copy of this process that has namespaces of its own, and the image of [`suite::preload`].
pub fn in_namespaces(test: impl FnOnce()) {
    match std::env::var(PART).as_deref() {
        Ok("fetch") => {
            let root = tempfile::tempdir().unwrap();
            let cluster = Cluster::new(root.path(), "default", "");
            cluster.with(async |local| local.fetch(&suite::preload(), &Progress::default()).await).unwrap();
        }
        Ok(_) => test(),
        Err(_) => run_parts(),
    }
}

fn run_parts() {
    assert!(rustix::process::geteuid().is_root(), "this test needs root: run scripts/test nodes");
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    // Shared with the other suites, so that the Debian image is built once.
    let images = Path::new(env!("CARGO_TARGET_TMPDIR")).join("local/images");
    fs_err::create_dir_all(&images).unwrap();
    std::os::unix::fs::symlink(images, home.path().join("images")).unwrap();
    let run = |part: &str, wrapper: &[&str]| {
        let mut command = Command::new("setpriv");
        command.arg("--pdeathsig=KILL").args(wrapper).arg(std::env::current_exe().unwrap());
        command.args(["--exact", "--include-ignored", std::thread::current().name().unwrap()]);
        let output = command.env(PART, part).env(HOME, home.path()).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() && text.contains(" 1 passed") { Ok(()) } else { Err(text) }
    };
    let namespaces = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
    let sealed = [&namespaces[..], &["bash", "-ec", FIRST_PROCESS, "bash"]].concat();
    let result = run("fetch", &[]).and_then(|()| run("test", &sealed));
    // The cgroups of machines that a failed test left do not end with the namespaces.
    for cluster in fs_err::read_dir(home.path().join("clusters")).into_iter().flatten().flatten() {
        let pattern = format!("*hullwright?{}-*", cluster.file_name().display());
        Command::new("find").args(["/sys/fs/cgroup", "-type", "d", "-path", &pattern, "-delete"]).output().unwrap();
    }
    result.unwrap_or_else(|text| panic!("{text}"));
}

#[test]
fn conforms() {
    in_namespaces(|| suite::run(&Containers));
}

#[test]
fn the_disk_of_a_half_deleted_machine_is_swept() {
    in_namespaces(|| {
        let root = tempfile::tempdir().unwrap();
        let wish = Wish { environment: "staging", is_larger: false, has_userdata: false };
        let cluster = Cluster::new(root.path(), wish.environment, &Containers.project(&wish, root.path()));
        let machines = cluster.create_all();
        let whole = Containers.holdings();

        // A kill leaves this once the record is gone, and before it is written.
        shell(&format!("mkdir -p clusters/{}/machines/gone/upper/srv", cluster.id));
        let site = Site::Stale("what is left of gone is deleted".to_owned());
        assert_eq!(cluster.observe(), Inventory { site, machines: machines.clone() });

        cluster.with(async |local| local.prepare(&Progress::default()).await).unwrap();
        assert_eq!(cluster.observe(), Inventory { site: Site::Ready, machines });
        assert_eq!(Containers.holdings(), whole);
        cluster.clear();
    });
}
