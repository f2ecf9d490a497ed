//! The version of Kubernetes for a project file that names none: the cluster's own, or a supported one for a new cluster.

use anyhow::Result;
use model::Facts;
use project::Project;
use semver::Version;

use super::Environment;

/// In the state folder, for when no machine can be asked.
const NOTE: &str = "kubernetes-version";

impl Environment {
    /// `project` with the version that its cluster has or gets. None if it has that already, or has no nodes of ours.
    pub(crate) async fn with_version(&self, project: &Project) -> Result<Option<Project>> {
        let kubernetes = &project.spec.kubernetes;
        if kubernetes.version.is_some() || kubernetes.external().is_some() || project.spec.machines.is_empty() {
            return Ok(None);
        }
        let had = match &self.restores {
            Some(backup) => Some(backup.description.cluster.version.clone()),
            None if self.is_known && self.has_own_distribution() => match self.find_api().await? {
                Some(api) => Some(api.version().await?),
                None => None,
            },
            None if self.is_known => self.observe_version().await?,
            None => None,
        };
        let version = had.unwrap_or_else(|| match self.has_own_distribution() {
            true => project::DEFAULT_KUBERNETES,
            false => project.spec.artifacts().default_version(),
        });
        Ok((version != kubernetes.version_or_default()).then(|| project.clone().with_cluster_version(version)))
    }

    async fn observe_version(&self) -> Result<Option<Version>> {
        let seen = match self.has_known_cluster() {
            true => Some(self.observe_machines().await?),
            false => None,
        };
        let machines = || seen.iter().flat_map(|seen| seen.machines.values());
        let facts = || machines().filter_map(|seen| seen.facts.as_ref().ok());
        // The highest, as an upgrade that has begun goes on.
        let formed = facts().flat_map(Facts::versions).max();
        let sent = || facts().filter_map(|facts| Some(facts.cluster()?.version.clone())).max();
        if let Some(version) = formed.or_else(sent) {
            return Ok(Some(version));
        }
        if seen.is_some() && machines().all(|seen| seen.facts.is_ok()) {
            return Ok(None);
        }
        // A state folder without the note is from when all clusters had one default.
        let noted = self.state.read(NOTE)?.and_then(|text| text.trim().parse().ok());
        Ok(Some(noted.unwrap_or(project::DEFAULT_KUBERNETES)))
    }

    pub(super) fn note_version(&self) -> Result<()> {
        self.state.write(NOTE, format!("{}\n", self.project.spec.kubernetes.version_or_default()))
    }

    pub(super) fn forget_version(&self) -> Result<()> {
        self.state.remove(NOTE)
    }
}
