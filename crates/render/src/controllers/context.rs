//! What a controller knows when it renders a unit.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sources::paths::normalize;
use sources::{Failure, Memo, Outcome, Revision, Tree, same_repository_key};

use super::{FluxVersion, Index, Switches};
use crate::rule;
use crate::state::{InstalledApis, Renderer};

/// What is known of one entry point's cluster so far.
#[derive(Clone)]
pub(crate) struct Context {
    pub renderer: Arc<Renderer>,
    pub index: Index,
    pub flux: FluxVersion,
    pub switches: Switches,
    pub apis: InstalledApis,
    /// Whether a unit that could hold sources did not render.
    pub is_incomplete: bool,
    /// The entry point's file or folder.
    pub entry: PathBuf,
    /// Sources that are put together from others. They hold only while the index stays as it is.
    pub assembled: Arc<Memo<Tree>>,
    own_repositories: HashSet<String>,
    /// The branches and tags that the entry point itself follows.
    own_revisions: HashSet<String>,
}

impl Context {
    pub fn new(renderer: &Arc<Renderer>, entry: &Path, flux: FluxVersion) -> Self {
        let (index, switches, apis, is_incomplete, assembled, own_repositories, own_revisions) = Default::default();
        let (renderer, entry) = (renderer.clone(), normalize(&renderer.project.root.join(entry)));
        Self { renderer, index, flux, switches, apis, is_incomplete, entry, assembled, own_repositories, own_revisions }
    }

    /// Whether `url` means this checkout.
    pub fn is_own(&self, url: &str) -> bool {
        self.own_repositories.contains(&same_repository_key(url))
    }

    pub fn knows_own_url(&self) -> bool {
        !self.own_repositories.is_empty()
    }

    /// The files of a git repository: this checkout, or a fetched one.
    pub async fn repository(&self, url: &str, revision: &Revision, submodules: bool) -> Outcome<Tree> {
        if self.is_own(url) {
            return Ok(self.renderer.checkout.clone());
        }
        let hint = "if this URL means this checkout, say so with --repository or in the project file";
        let explain = |finding: engine::Finding| if finding.is_error() { finding } else { finding.hint(hint) };
        self.renderer.fetcher.git(url, revision, submodules).await.map_err(|failure| failure.map(explain))
    }

    /// A path that this checkout lacks is no proof of a fault, if it was wanted from another branch or tag.
    pub fn at_revision(&self, failure: Failure, url: &str, revision: &str) -> Failure {
        let name = short_revision(revision);
        let is_this = ["", "HEAD", "main", "master"].contains(&name) || self.own_revisions.contains(name);
        if is_this || !self.is_own(url) || !failure.is(rule::MISSING_FILE) {
            return failure;
        }
        failure.into_warning(&format!("this checkout is used in place of `{name}`, which may have it"))
    }

    pub fn add_own_revision(&mut self, revision: &str) {
        self.own_revisions.insert(short_revision(revision).to_owned());
    }

    pub fn add_own_url(&mut self, url: &str) {
        self.own_repositories.insert(same_repository_key(url));
    }

    /// The same for the next round of units, whose index may differ.
    pub fn for_next_round(&self) -> Self {
        Self { assembled: Arc::default(), ..self.clone() }
    }
}

fn short_revision(revision: &str) -> &str {
    revision.trim_start_matches("refs/heads/").trim_start_matches("refs/tags/")
}
