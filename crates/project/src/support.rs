//! Which releases of Kubernetes nodes can have, and on which systems. docs/reference/platforms.md shows these tables.

use semver::Version;

/// The newest Kubernetes that has pinned packages. `packages` artifacts and a rehearsal take it where no version is known.
pub const DEFAULT_KUBERNETES: Version = Version::new(1, 34, 3);

/// What a new cluster gets from `upstream` artifacts. Its support ends on 2027-06-28.
pub const UPSTREAM_KUBERNETES: Version = Version::new(1, 36, 5);

/// What holds from one minor version of Kubernetes until the next row's.
#[derive(Debug)]
pub struct Release {
    minor: u64,
    /// The tag of the pause image that its kubeadm lists.
    pub pause: &'static str,
    /// Whether its kubelet refuses cgroup v1 by default.
    pub needs_cgroup_v2: bool,
    /// The oldest containerd that its kubelet starts on.
    containerd: (u64, u64),
}

/// Before the first row, kubeadm wants `conntrack` on the host, and cannot leave CoreDNS out of an upgrade.
const RELEASES: [Release; 5] = [
    Release { minor: 32, pause: "3.10", needs_cgroup_v2: false, containerd: (1, 6) },
    Release { minor: 34, pause: "3.10.1", needs_cgroup_v2: false, containerd: (1, 6) },
    Release { minor: 35, pause: "3.10.1", needs_cgroup_v2: true, containerd: (1, 6) },
    Release { minor: 36, pause: "3.10.2", needs_cgroup_v2: true, containerd: (1, 6) },
    Release { minor: 38, pause: "3.10.2", needs_cgroup_v2: true, containerd: (2, 0) },
];

/// A release of a distribution that nodes can run.
#[derive(Debug, PartialEq, Eq)]
pub struct System {
    /// `ID` and `VERSION_ID` of its os-release file.
    name: (&'static str, &'static str),
    codename: &'static str,
    /// The containerd that it installs. Ubuntu's follows upstream, so it is known only on the machine.
    pub containerd: Option<(u64, u64)>,
    /// Whether its nft crashes on the sets that a later one has made, as any before 1.1.2 does.
    pub has_old_nft: bool,
}

const SYSTEMS: [System; 5] = [
    System { name: ("debian", "12"), codename: "bookworm", containerd: Some((1, 6)), has_old_nft: true },
    System { name: ("debian", "13"), codename: "trixie", containerd: Some((1, 7)), has_old_nft: false },
    System { name: ("ubuntu", "22.04"), codename: "jammy", containerd: None, has_old_nft: true },
    System { name: ("ubuntu", "24.04"), codename: "noble", containerd: None, has_old_nft: true },
    System { name: ("ubuntu", "26.04"), codename: "resolute", containerd: None, has_old_nft: false },
];

/// What is known of a machine. Nothing is held against one that does not say.
#[derive(Debug, Clone, Copy, Default)]
pub struct Runtime {
    /// The major and minor version of the containerd that it has, or will get.
    pub containerd: Option<(u64, u64)>,
    /// Whether it has cgroup v1, and is no container, whose kubelet is told to bear that.
    pub has_cgroup_v1: bool,
}

impl Release {
    /// The first minor version that nodes can have.
    pub const OLDEST: u64 = RELEASES[0].minor;

    /// The row of `version`; for one that is too old, the first.
    pub fn of(version: &Version) -> &'static Self {
        RELEASES.iter().rfind(|row| (1, row.minor) <= (version.major, version.minor)).unwrap_or(&RELEASES[0])
    }

    /// Why a machine cannot be a node of `version`, to follow the machine's name, and the way out.
    pub fn obstacle(version: &Version, runtime: Runtime) -> Option<(String, &'static str)> {
        let (release, name) = (Self::of(version), format!("Kubernetes {}.{}", version.major, version.minor));
        match runtime.containerd {
            Some((major, minor)) if (major, minor) < release.containerd => Some((
                format!(
                    "has containerd {major}.{minor}, and {name} needs {}.{}",
                    release.containerd.0, release.containerd.1
                ),
                "choose an earlier `kubernetes.version`, or give the machine a later containerd, as Ubuntu has",
            )),
            _ if runtime.has_cgroup_v1 && release.needs_cgroup_v2 => Some((
                format!("has cgroup v1, and {name} needs v2"),
                "put `systemd.unified_cgroup_hierarchy=1` on its kernel's command line, and reboot it",
            )),
            _ => None,
        }
    }
}

impl System {
    /// What `local`, `proxmox`, `aws` and `azure` machines boot if their pool names no image.
    pub const DEFAULT: &Self = &SYSTEMS[1];
    /// What [`System::is_supported`] asks for, as a hint.
    pub const NEEDED: &str = "nodes need Debian 12 or Ubuntu 22.04, or later";

    /// The row of `system`, which is `ID VERSION_ID`.
    pub fn named(system: &str) -> Option<&'static Self> {
        SYSTEMS.iter().find(|row| system.split_once(' ') == Some(row.name))
    }

    /// The row that an image's name or URL speaks of.
    pub fn of_image(image: &str) -> Option<&'static Self> {
        SYSTEMS
            .iter()
            .find(|row| image.contains(row.codename) || image.contains(&format!("{}-{}", row.name.0, row.name.1)))
    }

    /// Whether `system` is one of the table's, or later. Debian's next release has no number yet.
    pub fn is_supported(system: &str) -> bool {
        let (id, release) = system.split_once(' ').unwrap_or((system, ""));
        let major = |release: &str| release.split('.').next()?.parse::<u32>().ok();
        SYSTEMS.iter().any(|row| row.name.0 == id && (release.is_empty() || major(release) >= major(row.name.1)))
    }
}

impl Runtime {
    /// From what a machine says: its `system`, and the output of `containerd --version` if it has one.
    pub fn of(system: &str, containerd: Option<&str>, has_cgroup_v1: bool) -> Self {
        let version = |line: &str| {
            let mut numbers = line.split(' ').nth(2)?.trim_start_matches('v').split('.').map(str::parse);
            Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
        };
        let containerd = containerd.map_or_else(|| System::named(system)?.containerd, version);
        Self { containerd, has_cgroup_v1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_refused_on_what_its_kubelet_does_not_start_on() {
        let why = |minor, system, containerd, v1| {
            Release::obstacle(&Version::new(1, minor, 0), Runtime::of(system, containerd, v1)).map(|(why, _)| why)
        };
        let debians = Some("containerd github.com/containerd/containerd 1.7.24~ds1 1.7.24~ds1-6");
        let dockers = Some("containerd containerd.io v2.2.1 dea7da592f5d1d2b7755e3a161be07f43fad8f75");
        assert_eq!(
            why(38, "ubuntu 24.04", debians, false).unwrap(),
            "has containerd 1.7, and Kubernetes 1.38 needs 2.0"
        );
        assert!(why(40, "debian 12", None, false).unwrap().contains("containerd 1.6"));
        assert!(why(35, "debian 13", None, true).unwrap().contains("cgroup v1"));
        for fine in [
            why(37, "debian 13", debians, false),
            why(38, "debian 13", dockers, false),
            why(38, "ubuntu 24.04", None, false),
            why(34, "debian 13", None, true),
            why(UPSTREAM_KUBERNETES.minor, "debian 12", None, false),
        ] {
            assert_eq!(fine, None);
        }
    }

    #[test]
    fn systems_are_known_by_their_names_and_their_images() {
        let systems = ["debian 11", "debian 12", "debian 14", "debian", "ubuntu 20.04", "ubuntu 22.04", "fedora 42"];
        assert_eq!(systems.map(System::is_supported), [false, true, true, true, false, true, false]);
        assert_eq!(System::of_image("Debian:debian-12:12-gen2:latest"), System::named("debian 12"));
        assert_eq!(System::of_image("https://example.com/noble-server.img"), System::named("ubuntu 24.04"));
        assert_eq!(System::of_image("ami-0123"), None);
    }
}
