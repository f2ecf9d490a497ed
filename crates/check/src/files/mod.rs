//! What no render shows: files that go nowhere, and files that are encrypted.

mod not_deployed;
mod sops;

use engine::Finding;
use project::Project;
use render::Rendered;

use crate::Highlight;
use crate::working_tree::{Edited, File};

/// What is wrong with the files that differ from `base`, and what a reviewer cannot read in them.
pub(crate) fn examine(
    project: &Project,
    files: &[File],
    head: &Rendered,
    base: Option<&Project>,
) -> (Vec<Finding>, Vec<Highlight>) {
    let all =
        files.iter().map(|file| Edited { file, before: base.and_then(|base| checkout::read(base, &file.path).ok()) });
    let edited: Vec<_> = all.filter(|one| one.before.as_ref() != Some(&one.file.text)).collect();
    let mut findings = sops::in_the_clear(project, &edited);
    if base.is_none() {
        return (findings, Vec::new());
    }
    findings.extend(not_deployed::find(project, files, &edited, head));
    (findings, edited.iter().filter_map(sops::changed_keys).collect())
}
