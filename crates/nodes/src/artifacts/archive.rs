//! Container images in the archive format that `ctr images import` reads.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use sha2::{Digest, Sha256};

pub(super) type Tar<W> = tar::Builder<W>;

/// Passes bytes on to a file, and digests them.
pub(super) struct Digesting {
    file: BufWriter<fs_err::File>,
    hasher: Sha256,
}

impl Write for Digesting {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.file.flush()
    }
}

#[derive(Debug, Clone)]
pub(super) struct Layer {
    file: PathBuf,
    sha256: String,
}

impl Layer {
    pub fn write(folder: &Path, name: &str, fill: impl FnOnce(&mut Tar<Digesting>) -> Result<()>) -> Result<Self> {
        let file = folder.join(name);
        let mut tar = new_tar(Digesting { file: BufWriter::new(fs_err::File::create(&file)?), hasher: Sha256::new() });
        fill(&mut tar)?;
        let mut written = tar.into_inner()?;
        written.flush()?;
        Ok(Self { file, sha256: hex::encode(written.hasher.finalize()) })
    }
}

#[derive(Debug)]
pub(super) struct Image {
    pub name: String,
    pub layers: Vec<Layer>,
    pub entrypoint: Vec<String>,
    pub command: Vec<String>,
}

fn new_tar<W: Write>(out: W) -> Tar<W> {
    let mut tar = Tar::new(out);
    tar.mode(tar::HeaderMode::Deterministic);
    tar.sparse(false);
    tar
}

pub(super) fn header(kind: tar::EntryType, mode: u32, size: usize) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

pub(super) fn append_text(tar: &mut Tar<impl Write>, path: &str, text: &str) -> Result<()> {
    Ok(tar.append_data(&mut header(tar::EntryType::Regular, 0o644, text.len()), path, text.as_bytes())?)
}

/// Writes `images` to one archive, in which a shared layer stands once.
pub(super) fn write(file: &Path, images: &[Image]) -> Result<()> {
    let mut tar = new_tar(BufWriter::new(fs_err::File::create(file)?));
    let mut written = BTreeSet::new();
    let mut manifest = Vec::new();
    for (position, image) in images.iter().enumerate() {
        for layer in image.layers.iter().filter(|layer| written.insert(&layer.sha256)) {
            tar.append_path_with_name(&layer.file, &layer.sha256)?;
        }
        let digests: Vec<_> = image.layers.iter().map(|layer| &layer.sha256).collect();
        let config = json!({
            "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
            "os": "linux",
            "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"], "Entrypoint": image.entrypoint, "Cmd": image.command},
            "rootfs": {"type": "layers", "diff_ids": digests.iter().map(|digest| format!("sha256:{digest}")).collect::<Vec<_>>()},
        });
        let config_name = format!("{position}.json");
        append_text(&mut tar, &config_name, &config.to_string())?;
        manifest.push(json!({"Config": config_name, "RepoTags": [image.name], "Layers": digests}));
    }
    append_text(&mut tar, "manifest.json", &json!(manifest).to_string())?;
    Ok(tar.into_inner()?.flush()?)
}
