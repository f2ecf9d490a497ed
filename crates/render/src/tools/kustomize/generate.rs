//! The kustomization file that Flux generates for a folder without one.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde_json::json;
use sources::Outcome;
use sources::paths::has_extension;

use super::kustomization::file_in;
use super::stager::Root;
use crate::documents::{Document, Place};
use crate::state::Renderer;

const IGNORE_FILE: &str = ".sourceignore";
/// The YAML that Flux leaves out of a source that has no patterns of its own.
const IGNORED: &str = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\ncloudbuild.yaml\n\
                       codeship-services.yml\ncodeship-steps.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml";

/// The kustomization that Flux writes for a folder without one: every manifest, and every folder that has one.
pub(super) fn kustomization(
    renderer: &Renderer,
    root: &Root,
    ignore: Option<&str>,
    named_at: &Place,
) -> Outcome<Document> {
    let (project_file, rules) = (renderer.project.root.join(project::FILE_NAME), ignore_rules(root, ignore)?);
    // Unlike in git, a later pattern can bring a file back from a folder that is left out.
    let is_ignored = |file: &Path| {
        let parts = || file.ancestors().take_while(|part| *part != root.folder);
        let verdict = |rule: &Gitignore| {
            let within = parts().filter(|part| part.starts_with(rule.path()) && *part != rule.path());
            let found = within.map(|part| rule.matched(part, part != file)).find(|found| !found.is_none())?;
            Some(found.is_ignore())
        };
        rules.iter().rev().find_map(verdict).unwrap_or_default()
    };
    let is_base = |folder: &Path| file_in(folder).is_some_and(|file| !is_ignored(&file));
    let found = root.tree.walk(&root.folder, |name, is_folder| {
        let path = root.folder.join(name);
        let is_manifest = || has_extension(name, &["yaml", "yml"]) && path != project_file && !is_ignored(&path);
        !path.parent().is_some_and(is_base) && (is_folder || is_manifest())
    })?;
    let taken = found.iter().filter(|found| !found.is_folder || is_base(&root.folder.join(&found.relative)));
    let resources: Vec<_> = taken.map(|found| format!("./{}", found.relative.display())).collect();
    Ok(Document { value: json!({"resources": resources}), place: named_at.pinned() })
}

/// Flux's own patterns, those of each `.sourceignore` from the top down, and the source's. Later ones win.
fn ignore_rules(root: &Root, of_source: Option<&str>) -> Outcome<Vec<Gitignore>> {
    let compile = |folder: &Path, patterns: &str| {
        let mut rules = GitignoreBuilder::new(folder);
        // As in git, a line that is no pattern matches nothing.
        patterns.lines().for_each(|line| drop(rules.add_line(None, line)));
        rules.build().ok().filter(|rules| !rules.is_empty())
    };
    let (tree, top) = (&root.tree, root.tree.root());
    let below =
        tree.walk(&root.folder, |_, is_folder| is_folder)?.into_iter().map(|found| root.folder.join(found.relative));
    let above = root.folder.ancestors().take_while(|folder| folder.starts_with(top)).map(Path::to_owned);
    let mut folders: Vec<_> = above.chain(below).collect();
    folders.sort();
    let mut rules = Vec::from_iter(compile(top, IGNORED));
    for folder in folders.iter().filter(|folder| folder.join(IGNORE_FILE).is_file()) {
        let patterns = tree.read(&tree.resolve(folder, IGNORE_FILE)?)?;
        rules.extend(String::from_utf8_lossy(&patterns).lines().filter_map(|line| compile(folder, line)));
    }
    rules.extend(of_source.unwrap_or_default().lines().filter_map(|line| compile(top, line)));
    Ok(rules)
}
