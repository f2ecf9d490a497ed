//! Knowing the server: by the system's authorities, by the cluster's own, or by its certificate's fingerprint.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use project::ProxmoxProvider;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use url::{Host, Url};

/// A client that talks to no server but the one that `settings` vouch for.
pub(super) fn client(settings: &ProxmoxProvider, url: &Url, root: &Path) -> Result<reqwest::Client> {
    programs::install_tls_provider();
    let mut client = reqwest::Client::builder()
        .user_agent(concat!("hullwright/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(10))
        .timeout(Duration::from_secs(60))
        // The server drops idle connections after five seconds.
        .pool_idle_timeout(Duration::from_secs(3));
    if is_loopback(url) {
        client = client.no_proxy();
    }
    if let Some(fingerprint) = &settings.fingerprint {
        let provider = CryptoProvider::get_default().context("TLS is not set up")?;
        let config = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
        let algorithms = provider.signature_verification_algorithms;
        let pin = Pin { sha256: fingerprint.replace(':', "").to_lowercase(), algorithms };
        let config = config.dangerous().with_custom_certificate_verifier(Arc::new(pin)).with_no_client_auth();
        client = client.tls_backend_preconfigured(config);
    } else if let Some(file) = &settings.ca {
        let pem = fs_err::read_to_string(checkout::from_root_or_home(root, file))?;
        let authorities = reqwest::Certificate::from_pem_bundle(pem.trim_start_matches('\u{feff}').as_bytes());
        let authorities = authorities.unwrap_or_default();
        ensure!(!authorities.is_empty(), "{} holds no PEM certificate", file.display());
        client = client.tls_certs_only(authorities);
    }
    client.build().context("cannot set up HTTPS")
}

/// Such as the near end of an SSH tunnel, which no proxy could reach.
fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        other => other == Some(Host::Domain("localhost")),
    }
}

/// Accepts one certificate, whatever its names and dates, from a server that proves it has the key.
#[derive(Debug)]
struct Pin {
    sha256: String,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let shown = engine::sha256(certificate);
        if shown == self.sha256 {
            return Ok(ServerCertVerified::assertion());
        }
        Err(Error::General(format!("its certificate has another fingerprint, {shown}")))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
