//! Rewriting Secrets, which encrypts them.

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::{Api, gone_is_fine};

const PARALLEL_REWRITES: usize = 8;

impl Api {
    /// Has each of `secrets`, which are `NAMESPACE/NAME`, rewritten.
    pub async fn rewrite_secrets(&self, secrets: &[String]) -> Result<()> {
        // The API server stores an unchanged object again if another provider wrote it.
        let touch = async |secret: &String| {
            let (namespace, name) = secret.split_once('/').context("etcd has a Secret without a namespace")?;
            let secrets = kube::Api::<Secret>::namespaced(self.client.clone(), namespace);
            let (options, nothing) = (PatchParams::default(), Patch::Merge(json!({})));
            gone_is_fine(self.persistently(|| secrets.patch_metadata(name, &options, &nothing)).await)
                .with_context(|| format!("cannot rewrite the Secret {secret}"))
        };
        stream::iter(secrets).map(touch).buffer_unordered(PARALLEL_REWRITES).try_collect().await
    }
}
