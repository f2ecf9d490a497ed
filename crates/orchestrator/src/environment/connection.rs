//! What one run holds of its cluster.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use nodes::api::{Api, Lease};
use programs::Tunnel;
use semver::Version;

use super::secret_file::SecretFile;

/// The Lease, and the ways to the API server.
#[derive(Default)]
pub(super) struct Access {
    pub lease: RefCell<Option<Lease>>,
    /// The last that answered.
    pub api: RefCell<Option<Api>>,
    /// Each with a kubeconfig that leads through it. Earlier ones stay open for those who still use them.
    pub tunnels: RefCell<Vec<(Tunnel, SecretFile)>>,
    /// Whether the last that answered did so without any of them.
    pub is_direct: Cell<bool>,
    /// Since when the API server has been waited for, which several parts of a run do in turn.
    pub missed_since: Cell<Option<Instant>>,
}

impl Drop for Access {
    fn drop(&mut self) {
        if let Some(lease) = self.lease.take() {
            tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(lease.release()));
        }
    }
}

impl Access {
    /// Fails once somebody else may be changing the cluster.
    pub fn require_lease(&self) -> Result<()> {
        let is_lost = self.lease.borrow().as_ref().is_some_and(Lease::is_lost);
        ensure!(
            !is_lost,
            "somebody else took the cluster's Lease while it could not be renewed, so this plan may be out of date"
        );
        Ok(())
    }
}

/// One run's fixed view of an external cluster.
pub(crate) struct External {
    /// Cut down to its current context, so that switching that in mid-run changes nothing.
    pub kubeconfig: SecretFile,
    pub identity: String,
    pub version: Version,
}

impl External {
    pub fn kubeconfig_file(&self) -> PathBuf {
        self.kubeconfig.path().to_owned()
    }
}
