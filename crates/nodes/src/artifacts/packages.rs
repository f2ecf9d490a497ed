//! The `packages` artifacts: Kubernetes' programs and images, assembled from conda-forge and Debian packages.

use std::path::{Path, PathBuf};

use anyhow::Result;
use engine::Progress;
use futures::future::try_join_all;
use programs::KubernetesPart::{ApiServer, ControllerManager, Proxy, Scheduler};
use programs::{KubernetesPart, NODE_PROGRAMS, Program, Programs, cache};
use project::Role;
use semver::Version;
use serde_json::{Value, json};

use super::archive::{self, Image, Layer};
use super::base;
use super::feed::{Feed, ID_FILE};

/// A name that never resolves, so that no node asks a registry for an image of ours.
const REPOSITORY: &str = "hullwright.invalid";
/// A shell, `httpd`, `wget` and the other busybox programs, on every node with `packages` artifacts.
pub const BUSYBOX_IMAGE: &str = "hullwright.invalid/busybox:1";
pub(super) const PAUSE_IMAGE: &str = "hullwright.invalid/pause:3.10.1";
/// Debian 13's etcd.
const ETCD_TAG: &str = "3.5.16-0";
/// Raise it with any change to what is built: nodes and caches tell artifacts apart by it.
pub(super) const RECIPE: u32 = 3;
const NODE_IMAGES: &str = "node.tar";
const CONTROL_PLANE_IMAGES: &str = "control-plane.tar";

pub(super) fn kubeadm_settings() -> Value {
    json!({"imageRepository": REPOSITORY, "etcd": {"local": {"imageTag": ETCD_TAG}}, "dns": {"imageTag": coredns_tag()}})
}

fn coredns_tag() -> String {
    format!("v{}", Program::CoreDns.version())
}

#[derive(Debug, Clone)]
pub(super) struct Packages {
    folder: PathBuf,
    node_programs: Vec<PathBuf>,
}

impl Packages {
    pub async fn fetch(id: &str, version: &Version, programs: &Programs, progress: &Progress) -> Result<Self> {
        let part = |part| programs.path(Program::Kubernetes(part, version.clone()));
        let folder = programs.cache().join("artifacts").join(id);
        let node_programs = try_join_all(NODE_PROGRAMS.map(part)).await?;
        let packages = Self { folder: folder.clone(), node_programs };
        if programs.has(&folder) {
            return Ok(packages);
        }
        cache::folder(&folder, async |folder| {
            let (parts, coredns) = tokio::try_join!(
                try_join_all([Proxy, ApiServer, ControllerManager, Scheduler].map(part)),
                programs.path(Program::CoreDns)
            )?;
            progress.say(format!("assembling the images of Kubernetes {version}, once"));
            let debian = base::fetch(programs, &folder.join("debian")).await?;
            let (id, version) = (id.to_owned(), version.clone());
            tokio::task::spawn_blocking(move || {
                assemble(&folder, &version, &debian, &parts, &coredns)?;
                Ok(fs_err::write(folder.join("id"), id)?)
            })
            .await?
        })
        .await?;
        Ok(packages)
    }

    /// What a node of `role` is sent, in order.
    pub fn feeds(&self, role: Role) -> Vec<Feed> {
        let import = |name| Feed::new(&self.folder.join(name), "receive_images", &[REPOSITORY]);
        let mut feeds = Feed::programs(&self.node_programs);
        feeds.push(import(NODE_IMAGES));
        feeds.extend((role == Role::ControlPlane).then(|| import(CONTROL_PLANE_IMAGES)));
        feeds.push(Feed::install(&self.folder.join("id"), "644", ID_FILE));
        feeds
    }
}

/// `parts` are kube-proxy, the API server, the controller manager and the scheduler.
fn assemble(folder: &Path, version: &Version, debian: &base::Debian, parts: &[PathBuf], coredns: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(folder)?;
    let base = Layer::write(scratch.path(), "base", |tar| debian.append_base(tar))?;
    let with_programs = |name: &str, tag: &str, programs: &[PathBuf]| -> Result<Image> {
        let layer = Layer::write(scratch.path(), name, |tar| {
            for program in programs {
                // The user's own copy of a lone program may have any name.
                let file = program.file_name().filter(|_| programs.len() > 1).unwrap_or(name.as_ref());
                tar.append_path_with_name(program, Path::new("usr/local/bin").join(file))?;
            }
            Ok(())
        })?;
        Ok(Image {
            name: format!("{REPOSITORY}/{name}:{tag}"),
            layers: vec![base.clone(), layer],
            entrypoint: vec![format!("/usr/local/bin/{name}")],
            command: Vec::new(),
        })
    };
    let base_only = |name: String, command: &[&str]| Image {
        name,
        layers: vec![base.clone()],
        entrypoint: Vec::new(),
        command: command.iter().map(ToString::to_string).collect(),
    };
    let tag = format!("v{version}");
    let names = [Proxy, ApiServer, ControllerManager, Scheduler].map(KubernetesPart::name);
    let mut control_plane = names
        .iter()
        .zip(parts)
        .map(|(name, program)| with_programs(name, &tag, std::slice::from_ref(program)))
        .collect::<Result<Vec<_>>>()?;
    let node = [
        control_plane.remove(0),
        with_programs("coredns", &coredns_tag(), &[coredns.to_owned()])?,
        base_only(PAUSE_IMAGE.to_owned(), &["/bin/sleep", "2147483647"]),
        base_only(BUSYBOX_IMAGE.to_owned(), &["/bin/sh"]),
    ];
    control_plane.push(with_programs("etcd", ETCD_TAG, &debian.etcd())?);
    archive::write(&folder.join(NODE_IMAGES), &node)?;
    archive::write(&folder.join(CONTROL_PLANE_IMAGES), &control_plane)?;
    Ok(fs_err::remove_dir_all(folder.join("debian"))?)
}
