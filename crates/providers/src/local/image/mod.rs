//! The images that machines boot from: a Debian system, and a layer with Kubernetes already in place.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use engine::Progress;
use programs::{Command, DebianRoot, Programs, build_once};

use super::records::{ImageName, create_private};
use super::spec::PLAIN_FOLDERS;
use crate::Preload;
use crate::cloud_init::Seed;

const CUSTOMISE: &str = include_str!("customise.sh");
const PRELOAD: &str = include_str!("preload.sh");
const PACKAGES: [&str; 15] = [
    "systemd",
    "systemd-sysv",
    "dbus",
    "openssh-server",
    "sudo",
    "cloud-init",
    "ca-certificates",
    "curl",
    "procps",
    "iproute2",
    "nftables",
    "keepalived",
    "containerd",
    "runc",
    "containernetworking-plugins",
];
/// The only files in containerd's folder that it changes in place.
const CONTAINERD_DATABASES: [&str; 2] =
    ["io.containerd.metadata.v1.bolt/meta.db", "io.containerd.snapshotter.v1.overlayfs/metadata.db"];

#[derive(Debug)]
pub(super) struct Images {
    folder: PathBuf,
    programs: Programs,
}

fn system_name() -> String {
    format!("debian-{:.12}", engine::digest(PACKAGES.into_iter().chain([CUSTOMISE])))
}

impl Images {
    pub fn new(home: &Path, programs: &Programs) -> Self {
        Self { folder: home.join("images"), programs: programs.clone() }
    }

    pub fn has_system(&self) -> bool {
        self.folder.join(system_name()).exists()
    }

    pub fn name(&self, preload: &Preload) -> ImageName {
        let system = system_name();
        ImageName { layer: format!("kubernetes-{:.12}", engine::digest([&system, &preload.id, PRELOAD])), system }
    }

    /// The lower folders of a machine's disk, topmost first.
    pub fn layers(&self, image: &ImageName) -> [PathBuf; 2] {
        [self.folder.join(&image.layer).join("upper"), self.folder.join(&image.system).join("root")]
    }

    pub async fn build(&self, preload: &Preload, progress: &Progress) -> Result<()> {
        create_private(&self.folder)?;
        let image = self.name(preload);
        build_once(&self.folder.join(&image.system), async |folder| {
            progress.say("building the Debian image, once");
            let root = folder.join("root");
            self.programs.bootstrap_debian(DebianRoot::System, &PACKAGES, &root).await?;
            Command::new("sh").args(["-c", CUSTOMISE]).current_dir(root).run().await.map(drop)
        })
        .await?;
        let [_, system] = self.layers(&image);
        build_once(&self.folder.join(&image.layer), async |folder| {
            progress.say("putting Kubernetes into the image, once");
            let feeds = preload.feeds.iter().flat_map(|(file, command)| [file.as_os_str(), command.as_ref()]);
            let load = Command::contained("unshare").args(["--net", "sh", "-c", PRELOAD, "sh"]).arg(system).args(feeds);
            load.named("loading the images").current_dir(folder).run().await.map(drop)
        })
        .await
    }

    /// Lays out a new machine's disk in `folder`. Unchanging files are shared with the image.
    pub async fn make_disk(&self, image: &ImageName, seed: &Seed, folder: &Path) -> Result<()> {
        let seed_folder = folder.join("upper/var/lib/cloud/seed/nocloud");
        // The modes of these folders become those of the machine's own, so they must not follow the umask.
        let open_folders = ["upper", "upper/var", "upper/var/lib", "upper/var/lib/cloud", "work", "rootfs"];
        create_private(folder)?;
        Command::new("install")
            .args(["-d", "-m", "755"])
            .args(open_folders)
            .args(PLAIN_FOLDERS)
            .current_dir(folder)
            .run()
            .await?;
        create_private(&seed_folder)?;
        fs_err::write(seed_folder.join("meta-data"), &seed.meta_data)?;
        fs_err::write(seed_folder.join("user-data"), seed.user_data())?;

        let loaded = self.folder.join(&image.layer).join("containerd");
        let own = folder.join("containerd");
        Command::new("cp")
            .args(["--archive", "--link", "--no-target-directory"])
            .args([&loaded, &own])
            .run()
            .await
            .context("cannot copy the image")?;
        for database in CONTAINERD_DATABASES {
            fs_err::remove_file(own.join(database))?;
            fs_err::copy(loaded.join(database), own.join(database))?;
        }
        Ok(())
    }
}
