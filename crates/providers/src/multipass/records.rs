//! What Multipass has no place for: a file in the state folder for each machine.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use model::Tags;
use serde::{Deserialize, Serialize};
use system::StateDir;

const FOLDER: &str = "multipass";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub tags: Tags,
    pub image: String,
    pub disk: u64,
    pub host_key: String,
    /// The last that it had. None until it has booted, so that a half-made machine is told from a whole one.
    pub address: Option<Ipv4Addr>,
}

pub(super) struct Records(pub StateDir);

impl Records {
    pub fn get(&self, name: &str) -> Result<Option<Record>> {
        let record = self.0.read(&file(name))?.map(|text| serde_json::from_str(&text)).transpose();
        record.with_context(|| format!("cannot read {}", self.0.path(&file(name)).display()))
    }

    pub fn begin(&self) -> Result<()> {
        self.0.folder(FOLDER).map(drop)
    }

    pub fn put(&self, record: &Record) -> Result<()> {
        self.begin()?;
        self.0.write(&file(&record.tags.name), serde_json::to_vec(record)?)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        self.0.remove(&file(name))
    }

    pub fn any(&self) -> bool {
        self.0.path(FOLDER).exists()
    }

    pub fn clear(&self) -> Result<()> {
        if self.any() {
            fs_err::remove_dir_all(self.0.path(FOLDER))?;
        }
        Ok(())
    }
}

fn file(name: &str) -> String {
    format!("{FOLDER}/{name}.json")
}
