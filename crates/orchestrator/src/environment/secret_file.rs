//! A file that other programs can read, and that no end of this process leaves behind.

use std::path::{Path, PathBuf};

use anyhow::Result;
use programs::Scratch;

/// On Linux it is in memory, and in no folder. Elsewhere it is in one that goes with this process.
pub(crate) struct SecretFile {
    path: PathBuf,
    _open: Option<std::fs::File>,
    _folder: Option<Scratch>,
}

impl SecretFile {
    pub fn new(content: &str) -> Result<Self> {
        if let Ok(nameless) = Self::in_memory(content) {
            return Ok(nameless);
        }
        let folder = Scratch::new("secret")?;
        let path = folder.path().join("file");
        fs_err::write(&path, content)?;
        Ok(Self { path, _open: None, _folder: Some(folder) })
    }

    #[cfg(target_os = "linux")]
    fn in_memory(content: &str) -> Result<Self> {
        use std::os::fd::AsRawFd;

        use rustix::fs::{MemfdFlags, memfd_create};

        let file = std::fs::File::from(memfd_create("hullwright", MemfdFlags::CLOEXEC)?);
        // By way of our own process, so that only the programs that are told the path have it.
        let path = fs_err::canonicalize("/proc/self/fd")?.join(file.as_raw_fd().to_string());
        fs_err::write(&path, content)?;
        Ok(Self { path, _open: Some(file), _folder: None })
    }

    #[cfg(not(target_os = "linux"))]
    fn in_memory(_: &str) -> Result<Self> {
        anyhow::bail!("this system has no file without a name that another program can open")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}
