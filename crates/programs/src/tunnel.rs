//! A port on this host's loopback that leads through SSH to one behind a bastion.

use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use system::log::Call;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::process::Child;

use crate::{Command, Host, Unreachable};

const LOGIN_LIMIT: Duration = Duration::from_secs(60);
/// Another process may take a free port before ssh does.
const PORT_ATTEMPTS: usize = 3;

/// It is open until it is dropped.
#[derive(Debug)]
pub struct Tunnel {
    port: u16,
    _login: (Child, Call),
    _socket_folder: TempDir,
}

impl Tunnel {
    /// The port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }
}

impl Host {
    /// A way to `target` as the machine sees it. None if we reach the machine's network directly.
    pub async fn tunnel(&self, target: SocketAddrV4) -> Result<Option<Tunnel>> {
        if !self.route.as_ref().is_some_and(|route| route.tunnels) {
            return Ok(None);
        }
        self.open_tunnel(&target.to_string()).await.map(Some)
    }

    /// A way to `target`, which is `HOST:PORT` as the machine sees it.
    pub async fn open_tunnel(&self, target: &str) -> Result<Tunnel> {
        let folder = crate::socket_folder()?;
        let socket = folder.path().join("ssh").display().to_string();
        let mut call = Call::announce(self.describe(&format!("hold a tunnel to {target}")));
        let login = (call.watch(self.stay_logged_in(&socket).await)?, call);
        let mut complaint = String::new();
        for _ in 0..PORT_ATTEMPTS {
            let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
            // Added afterwards, because the login drops all forwardings so as to start none of the user's own.
            let forward = ["-F", "none", "-S", &socket, "-O", "forward", "-L", &format!("127.0.0.1:{port}:{target}")];
            let added = Command::new("ssh").args(forward).arg(&self.name).timeout(LOGIN_LIMIT).output().await?;
            if added.success() {
                return Ok(Tunnel { port, _login: login, _socket_folder: folder });
            }
            complaint = added.complaint();
        }
        bail!("cannot open a tunnel through {}: {complaint}", self.name)
    }

    /// The login ends when its input closes, so it cannot outlive this process however that dies.
    async fn stay_logged_in(&self, socket: &str) -> Result<Child> {
        let master = ["-T", "-oControlMaster=yes", "-oControlPersist=no", &format!("-oControlPath={socket}")];
        let mut call = tokio::process::Command::from(self.ssh(&master).arg("echo; exec cat").into_std());
        // A group of its own: after Ctrl-C, the steps that still run need the way to the cluster.
        call.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).process_group(0);
        let mut login = crate::one_at_a_time(|| call.spawn()).context("cannot start ssh")?;
        let (mut output, mut messages) = login.stdout.take().zip(login.stderr.take()).context("ssh has no output")?;
        let greeted = tokio::time::timeout(LOGIN_LIMIT, output.read_u8()).await;
        let mut complaint = String::new();
        match greeted {
            Ok(Ok(_)) => {
                // Each connection that is refused leaves a message, and a full pipe would stop ssh.
                tokio::spawn(async move {
                    let (mut sink, mut other_sink) = (tokio::io::sink(), tokio::io::sink());
                    tokio::join!(
                        tokio::io::copy(&mut output, &mut sink),
                        tokio::io::copy(&mut messages, &mut other_sink)
                    )
                });
                return Ok(login);
            }
            Ok(Err(_)) => drop(tokio::time::timeout(LOGIN_LIMIT, messages.read_to_string(&mut complaint)).await),
            Err(_) => complaint += "it does not answer",
        }
        Err(Unreachable::new(&self.name, complaint.trim()).into())
    }
}
