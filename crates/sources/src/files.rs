//! Files in memory, and their way to the disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// By relative path.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

/// A digest of the names and contents of `files`.
pub fn digest_files(files: &Files) -> String {
    engine::digest(files.iter().flat_map(|(path, bytes)| [path.as_os_str().as_encoded_bytes(), bytes]))
}

/// Writes `files` below `folder`.
pub fn write_files(files: &Files, folder: &Path) -> std::io::Result<()> {
    for (path, bytes) in files {
        let file = folder.join(path);
        fs_err::create_dir_all(file.parent().unwrap_or(folder))?;
        fs_err::write(file, bytes)?;
    }
    Ok(())
}
