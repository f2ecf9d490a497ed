//! Cloud images and cloud-init ISOs, in the storage for files.

use anyhow::Result;
use engine::Progress;
use futures::{StreamExt, TryStreamExt, stream};
use project::ProxmoxImage;
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use super::api::{Api, segment};
use super::failure::retrying;
use super::record::PREFIX;
use super::{PARALLEL_READS, Proxmox};

/// A storage as one host sees it.
#[derive(Debug, Deserialize)]
pub(super) struct Storage {
    pub storage: String,
    content: String,
    #[serde(default)]
    active: Value,
}

impl Storage {
    /// Those that the token may see.
    pub async fn all(api: &Api, host: &str) -> Result<Vec<Self>> {
        api.get(&format!("/nodes/{host}/storage"), &[]).await
    }

    pub fn is_active(&self) -> bool {
        self.active == 1 || self.active == true
    }

    pub fn takes(&self, kind: &str) -> bool {
        self.content.split(',').any(|its| its == kind)
    }
}

/// A file on a host.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct File {
    pub host: String,
    /// `STORAGE:KIND/NAME`.
    pub volume: String,
}

impl File {
    /// The files in `folder`, which is `STORAGE:KIND`.
    async fn all(api: &Api, host: &str, folder: &str) -> Result<Vec<Self>> {
        let (storage, kind) = folder.split_once(':').unwrap_or_default();
        let entries: Vec<Value> =
            api.get(&format!("/nodes/{host}/storage/{storage}/content"), &[("content", kind)]).await?;
        let volumes = entries.iter().filter_map(|entry| entry["volid"].as_str());
        Ok(volumes.map(|volume| Self { host: host.to_owned(), volume: volume.to_owned() }).collect())
    }

    pub fn name(&self) -> &str {
        self.volume.rsplit('/').next().unwrap_or_default()
    }

    fn storage_path(&self) -> String {
        format!("/nodes/{}/storage/{}", self.host, self.volume.split(':').next().unwrap_or_default())
    }

    pub async fn exists(&self, api: &Api) -> Result<bool> {
        Ok(Self::all(api, &self.host, self.volume.split('/').next().unwrap_or_default()).await?.contains(self))
    }

    pub async fn upload(&self, api: &Api, image: &[u8]) -> Result<()> {
        retrying(async || api.upload(&self.storage_path(), self.name(), image).await).await
    }

    pub async fn delete(&self, api: &Api) -> Result<()> {
        let path = format!("{}/content/{}", self.storage_path(), segment(&self.volume));
        retrying(async || if self.exists(api).await? { api.change(Method::DELETE, &path, &[]).await } else { Ok(()) })
            .await
    }
}

impl Proxmox {
    fn iso_prefix(&self) -> String {
        format!("{PREFIX}{}-", self.context.owner.cluster)
    }

    /// Where the ISO of the machine `name` goes.
    pub(super) fn iso(&self, host: &str, name: &str) -> File {
        File {
            host: host.to_owned(),
            volume: format!("{}:iso/{}{name}.iso", self.settings.file_storage(), self.iso_prefix()),
        }
    }

    /// The machine that `file` is the ISO of, if that is one of this cluster.
    pub(super) fn machine_of<'a>(&self, file: &'a File) -> Option<&'a str> {
        file.name().strip_prefix(&self.iso_prefix())?.strip_suffix(".iso")
    }

    /// This cluster's ISOs on all hosts that are online.
    pub(super) async fn isos(&self) -> Result<Vec<File>> {
        let (api, storage) = (self.api().await?, self.settings.file_storage());
        let on_host = async |host: String| {
            let is_there = |its: &Storage| its.storage == storage && its.is_active() && its.takes("iso");
            if !Storage::all(api, &host).await?.iter().any(is_there) {
                return anyhow::Ok(Vec::new());
            }
            File::all(api, &host, &format!("{storage}:iso")).await
        };
        let files = stream::iter(self.online_hosts().await?).map(on_host).buffered(PARALLEL_READS).try_concat().await?;
        Ok(files.into_iter().filter(|file| self.machine_of(file).is_some()).collect())
    }

    /// Where `image` is, or will be. Its name follows from its source, so all clusters share one download.
    pub(super) fn image_file(&self, host: &str, image: &ProxmoxImage) -> File {
        let volume = match image {
            ProxmoxImage::Volume(volume) => volume.clone(),
            ProxmoxImage::Download { url, checksum } => {
                let digest = engine::digest([url].into_iter().chain(checksum.iter().map(|(_, sum)| sum)));
                // The ending must tell the format, and an `.img` from a distribution is qcow2.
                let path = url.split('?').next().unwrap_or_default();
                let format = path.rsplit('.').next().filter(|end| ["raw", "vmdk"].contains(end)).unwrap_or("qcow2");
                format!("{}:import/{PREFIX}{digest:.16}.{format}", self.settings.file_storage())
            }
        };
        File { host: host.to_owned(), volume }
    }

    /// Has `host` download `image`, unless it has it.
    pub(super) async fn ensure_image(&self, host: &str, image: &ProxmoxImage, progress: &Progress) -> Result<File> {
        let (api, file) = (self.api().await?, self.image_file(host, image));
        if let ProxmoxImage::Download { url, checksum } = image {
            let mut parameters = vec![("url", url.as_str()), ("content", "import"), ("filename", file.name())];
            parameters.extend(
                checksum.iter().flat_map(|(kind, sum)| [("checksum-algorithm", kind.as_str()), ("checksum", sum)]),
            );
            retrying(async || {
                api.await_earlier_tasks(host).await?;
                if file.exists(api).await? {
                    return Ok(());
                }
                progress.say(format!("{host} downloads the cloud image, once"));
                api.change(Method::POST, &format!("{}/download-url", file.storage_path()), &parameters).await
            })
            .await?;
        }
        Ok(file)
    }
}
