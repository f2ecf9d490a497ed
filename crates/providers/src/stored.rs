//! Records that outlive the hullwright that wrote them.

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Reads a JSON object whose key `format` must be `known`.
pub(crate) fn decode<T: DeserializeOwned>(text: &str, known: u32) -> Result<T> {
    let record: Value = serde_json::from_str(text)?;
    ensure!(record["format"] == known, "it has format {}, from a newer hullwright", record["format"]);
    Ok(serde_json::from_value(record)?)
}
