//! Reading archives within limits.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::limits::{MAX_FILES, MAX_TOTAL_BYTES, too_large, too_many_files};
use crate::paths::normalize;
use crate::{Failure, Files, Outcome, rule};

/// The regular files of a gzipped tar archive. Links are left out, as Helm and Flux leave them out.
pub fn files(packed: &[u8]) -> Outcome<Files> {
    let corrupt = |error: std::io::Error| Failure::broken(rule::RENDER, format!("the archive cannot be read: {error}"));
    // Headers have no size of their own, so the stream is cut off too.
    let stream = flate2::read::GzDecoder::new(packed).take(2 * MAX_TOTAL_BYTES as u64);
    let (mut archive, mut files, mut total) = (tar::Archive::new(stream), Files::new(), 0u64);
    for (count, entry) in archive.entries().map_err(corrupt)?.enumerate() {
        let mut entry = entry.map_err(corrupt)?;
        total = total.saturating_add(entry.size());
        if total > MAX_TOTAL_BYTES as u64 {
            return Err(too_large("the unpacked archive", MAX_TOTAL_BYTES));
        }
        if count >= MAX_FILES {
            return Err(too_many_files("the archive"));
        }
        let name = inside(&entry.path().map_err(corrupt)?)?;
        if entry.header().entry_type().is_file() {
            entry.read_to_end(files.entry(name).or_default()).map_err(corrupt)?;
        }
    }
    Ok(files)
}

/// The files of a packed chart, without the folder that holds them.
pub fn chart_files(packed: &[u8]) -> Outcome<Files> {
    let below_top = files(packed)?.into_iter().map(|(name, bytes)| (name.iter().skip(1).collect::<PathBuf>(), bytes));
    Ok(below_top.filter(|(name, _)| name.file_name().is_some()).collect())
}

/// `name` in its normal form, if it stays below the folder that it is unpacked in.
pub fn inside(name: &Path) -> Outcome<PathBuf> {
    let normal = normalize(name);
    if normal.components().all(|part| matches!(part, Component::Normal(_))) {
        return Ok(normal);
    }
    Err(Failure::broken(rule::UNSAFE, format!("`{}` would lie outside the archive's folder", name.display())))
}

/// The `Chart.yaml` of a packed chart, without unpacking the rest.
pub(crate) fn chart_metadata(packed: &[u8]) -> Option<Vec<u8>> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(packed).take(MAX_TOTAL_BYTES as u64));
    let is_metadata = |name: &Path| name.ends_with("Chart.yaml") && normalize(name).iter().count() == 2;
    let mut entries = archive.entries().ok()?.map_while(Result::ok);
    let mut entry = entries.find(|entry| entry.path().is_ok_and(|name| is_metadata(&name)))?;
    let mut bytes = Vec::new();
    entry.read_to_end(&mut bytes).ok().map(|_| bytes)
}
