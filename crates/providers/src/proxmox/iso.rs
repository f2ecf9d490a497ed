//! A machine's seed as a CD, since the API takes no cloud-init file but as part of one.

use std::io::Cursor;

use anyhow::{Context, Result};
use hadris_iso::read::PathSeparator;
use hadris_iso::write::options::{CreationFeatures, IsoFormatOptions};
use hadris_iso::write::{InputEntry, InputTree, IsoImageWriter};
use serde_json::Value;

use crate::cloud_init::Seed;

const SECTOR: usize = 2048;

/// An ISO 9660 image with the label and the files that NoCloud looks for.
pub(super) fn image(seed: &Seed, network: &Value) -> Result<Vec<u8>> {
    let files =
        [("meta-data", &seed.meta_data), ("network-config", &network.to_string()), ("user-data", &seed.user_data())];
    let entries = files.map(|(name, text)| InputEntry::file(name, text.as_bytes()));
    let options = IsoFormatOptions {
        volume_name: "CIDATA".to_owned(),
        system_id: None,
        volume_set_id: None,
        publisher_id: None,
        preparer_id: None,
        application_id: None,
        sector_size: SECTOR,
        path_separator: PathSeparator::ForwardSlash,
        // Joliet and Rock Ridge, as plain ISO 9660 has no room for these names.
        features: CreationFeatures::extensions(),
        strict_charset: false,
    };
    let tree = InputTree::new(PathSeparator::ForwardSlash, entries.into());
    let mut disc = Cursor::new(Vec::new());
    IsoImageWriter::create(&mut disc, tree, options).context("cannot write the cloud-init ISO")?;
    let mut image = disc.into_inner();
    // Readers look ahead, and take an image that ends with its last file for a damaged one.
    image.resize((image.len().div_ceil(SECTOR) + 150) * SECTOR, 0);
    Ok(image)
}
