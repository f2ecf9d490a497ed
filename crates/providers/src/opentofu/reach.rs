//! From a module's outputs to a machine that is really there.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use system::{Probe, wait_until};
use tofu::Outputs;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use super::inputs::SSH_PORT;

const ANSWER_LIMIT: Duration = Duration::from_secs(5);

/// The root module's output `machine`.
#[derive(Debug, Default, Deserialize)]
pub(super) struct Addresses {
    /// Addresses or names, best first.
    pub addresses: Vec<String>,
    pub internal: Option<Ipv4Addr>,
}

impl Addresses {
    /// Empty while the output is unknown.
    pub fn of(outputs: &Outputs) -> Result<Self> {
        let value = outputs.get("machine").and_then(|output| output.value.as_ref());
        Ok(value.map(Self::deserialize).transpose().context("cannot read the module's addresses")?.unwrap_or_default())
    }

    /// The first of its addresses at which SSH answers now, as given and as resolved.
    pub async fn answering(&self) -> Result<(String, Ipv4Addr)> {
        let mut reasons = Vec::new();
        for given in &self.addresses {
            match resolve(given).await {
                None => reasons.push(format!("`{given}` is no IPv4 address, and no name of one")),
                Some(address) if answers(address).await => return Ok((given.clone(), address)),
                Some(address) => reasons.push(format!("nothing answers at {address} on port {SSH_PORT}")),
            }
        }
        Err(anyhow!(reasons.join("; ")))
    }

    pub async fn await_answer(&self, limit: Duration) -> Result<(String, Ipv4Addr)> {
        anyhow::ensure!(!self.addresses.is_empty(), "it gave no address");
        wait_until("SSH", limit, || async { Ok(Probe::of(self.answering().await)) }).await
    }
}

pub(super) async fn resolve(given: &str) -> Option<Ipv4Addr> {
    let mut found = timeout(ANSWER_LIMIT, lookup_host((given, SSH_PORT))).await.ok()?.ok()?;
    found.find_map(|socket| if let IpAddr::V4(address) = socket.ip() { Some(address) } else { None })
}

pub(super) async fn answers(address: Ipv4Addr) -> bool {
    matches!(timeout(ANSWER_LIMIT, TcpStream::connect((address, SSH_PORT))).await, Ok(Ok(_)))
}

/// Whether what answers is an SSH server, which speaks first.
pub(super) async fn sends_ssh_banner(address: Ipv4Addr) -> bool {
    let greeting = async { TcpStream::connect((address, SSH_PORT)).await?.read_u8().await };
    matches!(timeout(ANSWER_LIMIT, greeting).await, Ok(Ok(_)))
}
