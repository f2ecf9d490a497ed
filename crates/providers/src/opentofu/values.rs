//! A provider's values for OpenTofu.

use anyhow::{Context as _, Result};
use project::SecretRef;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Context;

pub(crate) fn secret_in(value: &Value) -> Option<SecretRef> {
    SecretRef::deserialize(value).ok().filter(|_| value.is_object())
}

/// `values`, with their secrets read.
pub(super) async fn read(
    values: impl IntoIterator<Item = (&String, &Value)>,
    Context { project, programs, .. }: &Context,
) -> Result<Map<String, Value>> {
    let mut read = Map::new();
    for (name, value) in values {
        let value = match secret_in(value) {
            Some(secret) => {
                let secret = checkout::read_secret(&secret, project, programs).await;
                secret.with_context(|| format!("cannot read the secret `{name}`"))?.into()
            }
            None => value.clone(),
        };
        read.insert(name.clone(), value);
    }
    Ok(read)
}
