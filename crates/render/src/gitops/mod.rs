//! Entry points: following Flux's and Argo CD's declarations from one unit to the next.

mod declared;
mod discover;
mod entry;
mod index;
mod kind;
mod order;
pub(crate) mod settings;
mod walk;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use declared::Declared;
pub(crate) use discover::kind_of;
pub use discover::{EntryPoint, entry_points};
pub(crate) use entry::Entry;
pub(crate) use index::{Index, Known};
pub(crate) use kind::Kind;
pub(crate) use walk::walk;

use crate::failure::{Failure, Outcome, rule};
use crate::fetch::{Revision, same_repository_key};
use crate::flux::FluxVersion;
use crate::memo::Memo;
use crate::session::Session;
use crate::tree::Tree;

/// What is known of one entry point's cluster so far.
#[derive(Clone)]
pub(crate) struct Context {
    pub session: Arc<Session>,
    pub index: Index,
    pub flux: FluxVersion,
    /// Whether a unit that could hold sources did not render.
    pub has_gaps: bool,
    /// The entry point's file or folder.
    pub entry: PathBuf,
    /// Sources that are put together from others. They hold only while the index stays as it is.
    pub assembled: Arc<Memo<Tree>>,
    own_repositories: HashSet<String>,
    /// The branches and tags that the entry point itself follows.
    own_revisions: HashSet<String>,
}

impl Context {
    /// Whether `url` means this checkout.
    pub fn is_own(&self, url: &str) -> bool {
        self.own_repositories.contains(&same_repository_key(url))
    }

    pub fn knows_own_url(&self) -> bool {
        !self.own_repositories.is_empty()
    }

    /// The files of a git repository: this checkout, or a fetched one.
    pub async fn repository(&self, url: &str, revision: &Revision) -> Outcome<Tree> {
        if self.is_own(url) {
            return Ok(self.session.checkout.clone());
        }
        let hint = "if this URL means this checkout, say so with --repository or in the project file";
        let explain = |finding: engine::Finding| if finding.is_error() { finding } else { finding.hint(hint) };
        self.session.fetcher.git(url, revision).await.map_err(|failure| failure.map(explain))
    }

    /// A path that this checkout lacks is no proof of a fault, if it was wanted from another branch or tag.
    pub fn at_revision(&self, failure: Failure, url: &str, revision: &str) -> Failure {
        let name = short_revision(revision);
        let is_this = ["", "HEAD", "main", "master"].contains(&name) || self.own_revisions.contains(name);
        if is_this || !self.is_own(url) || !failure.is(rule::MISSING_FILE) {
            return failure;
        }
        failure.doubted(&format!("this checkout stands in for `{name}`, which may have it"))
    }

    fn follow(&mut self, revision: &str) {
        self.own_revisions.insert(short_revision(revision).to_owned());
    }

    fn adopt(&mut self, url: &str) {
        self.own_repositories.insert(same_repository_key(url));
    }
}

fn short_revision(revision: &str) -> &str {
    revision.trim_start_matches("refs/heads/").trim_start_matches("refs/tags/")
}
