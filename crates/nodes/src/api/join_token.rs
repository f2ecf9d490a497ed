//! The bootstrap token that lets one machine join.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::api::DeleteParams;
use serde_json::json;

use super::Api;
use super::{SYSTEM_NAMESPACE, gone_is_fine};

/// What a machine joins with.
pub struct JoinToken {
    /// The cluster's CA certificate, in base64.
    pub authority: String,
    /// `ID.SECRET`.
    pub token: String,
}

/// A new one, which expires by itself should we die before deleting it.
pub async fn create(api: &Api) -> Result<JoinToken> {
    let (id, secret) = (system::random_hex(3)?, system::random_hex(8)?);
    engine::secrets::register(&secret);
    let token = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": format!("bootstrap-token-{id}"), "namespace": SYSTEM_NAMESPACE},
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "token-id": id,
            "token-secret": secret,
            "expiration": (jiff::Timestamp::now() + Duration::from_secs(900)).strftime("%FT%TZ").to_string(),
            "usage-bootstrap-authentication": "true",
            "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
        },
    });
    api.apply(&token).await.context("cannot create a join token")?;
    Ok(JoinToken { authority: api.authority()?.to_owned(), token: format!("{id}.{secret}") })
}

/// Revokes it.
pub async fn delete(api: &Api, JoinToken { token, .. }: &JoinToken) -> Result<()> {
    let id = token.split('.').next().unwrap_or_default();
    let (secrets, name) = (api.system::<Secret>(), format!("bootstrap-token-{id}"));
    gone_is_fine(api.persistently(|| async { secrets.delete(&name, &DeleteParams::default()).await }).await)
}
