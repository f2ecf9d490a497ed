//! Lets the helm program use a HelmRelease's post-renderers, which run in this process.
//!
//! Helm pipes its manifests through an executable. Ours is a script that passes them on through two named pipes,
//! so that they never rest on a disk.

use std::convert::Infallible;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use anyhow::Result;
use api::Cluster;
use model::PostRenderers;
use programs::Command;
use project::ApplierKind;
use serde_json::json;

const NAME: &str = "hullwright";
const RELAY: &str = "#!/bin/sh\nset -e\ncd \"${0%/*}\"\ncat >request\ncat reply\n";

pub(super) struct Relay<'a> {
    cluster: &'a Cluster,
    renderers: &'a PostRenderers,
    /// A private `HELM_PLUGINS`.
    plugins: tempfile::TempDir,
}

impl<'a> Relay<'a> {
    pub async fn new(cluster: &'a Cluster, renderers: &'a PostRenderers) -> Result<Self> {
        let relay = Self { cluster, renderers, plugins: tempfile::tempdir_in(cluster.scratch())? };
        let folder = relay.plugins.path().join(NAME);
        fs_err::create_dir(&folder)?;
        // Another program writes the script: a file that this process had open could be busy when Helm runs it.
        Command::new("sh")
            .args(["-ec", "cat >relay; mkfifo request reply"])
            .stdin(RELAY)
            .current_dir(&folder)
            .run()
            .await?;
        fs_err::set_permissions(folder.join("relay"), PermissionsExt::from_mode(0o700))?;
        let plugin = json!({
            "apiVersion": "v1",
            "name": NAME,
            "version": "1.0.0",
            "type": "postrenderer/v1",
            "runtime": "subprocess",
            "runtimeConfig": {"platformCommand": [{"command": "${HELM_PLUGIN_DIR}/relay"}]},
        });
        fs_err::write(folder.join("plugin.yaml"), plugin.to_string())?;
        Ok(relay)
    }

    /// Helm 3 takes an executable, Helm 4 only a plugin.
    pub fn attach(&self, helm: Command, kind: ApplierKind) -> Command {
        match kind {
            ApplierKind::Helm3 => helm.arg("--post-renderer").arg(self.plugins.path().join(NAME).join("relay")),
            _ => helm.env("HELM_PLUGINS", self.plugins.path()).args(["--post-renderer", NAME]),
        }
    }

    /// Answers Helm for as long as it is awaited.
    pub async fn serve(&self) -> Result<Infallible> {
        let shell = |script| {
            Command::new("sh")
                .args(["-c", script])
                .current_dir(self.plugins.path().join(NAME))
                .timeout(Duration::from_secs(7 * 24 * 3600))
        };
        loop {
            let request = shell("exec cat request").run().await?;
            let reply = render::post_render(self.renderers, &request, self.cluster.programs()).await?;
            shell("exec cat >reply").stdin(reply).run().await?;
        }
    }
}
