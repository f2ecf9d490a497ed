//! The HTTP client.

use std::time::Duration;

use anyhow::{Context, Result};
use system::log::Call;

/// Chooses the cryptography behind TLS for this process. Call it before making any client; twice does no harm.
pub fn install_tls_provider() {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but kube and rcgen build on it too")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client with time limits that honours the proxy variables and `SSL_CERT_FILE`.
pub fn http_client() -> Result<reqwest::Client> {
    install_tls_provider();
    let mut client = reqwest::Client::builder()
        .user_agent(concat!("hullwright/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(20))
        .read_timeout(Duration::from_secs(60));
    // On Linux the system's verifier reads this file itself; elsewhere it asks only the keychain.
    if !cfg!(target_os = "linux")
        && let Some(file) = std::env::var_os("SSL_CERT_FILE")
    {
        client = client.tls_certs_merge(reqwest::Certificate::from_pem_bundle(&fs_err::read(file)?)?);
    }
    client.build().context("cannot set up HTTPS")
}

/// Sends `request` and tells the log, but not the query, which may be a signature or a token.
pub async fn send(request: reqwest::RequestBuilder) -> reqwest::Result<reqwest::Response> {
    let (client, request) = request.build_split();
    let request = request?;
    let call = Call::start(format_args!("{} {}", request.method(), &request.url()[..url::Position::AfterPath]));
    let answer = client.execute(request).await;
    match &answer {
        Ok(response) => call.end(response.status()),
        // The error's own words have the whole address.
        Err(error) => call.end(anyhow::Chain::new(error).skip(1).last().map_or("failed".into(), ToString::to_string)),
    }
    answer
}
