//! A provider's values for OpenTofu.

use anyhow::{Context as _, Result};
use project::{SecretRef, TofuValues};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Context;

/// `values`, with their secrets read.
pub(super) async fn read(
    values: &TofuValues,
    Context { project, programs, .. }: &Context,
) -> Result<Map<String, Value>> {
    let mut read = Map::new();
    for (name, value) in &values.0 {
        let value = match SecretRef::deserialize(value) {
            Ok(secret) if value.is_object() => {
                let secret = checkout::read_secret(&secret, project, programs).await;
                secret.with_context(|| format!("cannot read the secret `{name}`"))?.into()
            }
            _ => value.clone(),
        };
        read.insert(name.clone(), value);
    }
    Ok(read)
}
