//! The kustomization file as a controller writes or edits it.

use std::collections::BTreeMap;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use model::json::Fields;
use serde_json::{Value, json};
use yaml::path;

use super::file_in;
use super::stage::Site;
use crate::failure::Outcome;
use crate::json;
use crate::paths::has_extension;
use crate::session::Session;
use crate::trace::{Place, Written};

const IGNORE_FILE: &str = ".sourceignore";
/// The YAML that Flux leaves out of a source that has no patterns of its own.
const IGNORED: &str = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\ncloudbuild.yaml\n\
                       codeship-services.yml\ncodeship-steps.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml";

/// The kustomization that Flux writes for a folder without one: every manifest, and every folder that has one.
pub(super) fn kustomization(
    session: &Session,
    site: &Site,
    ignore: Option<&str>,
    named_at: &Place,
) -> Outcome<Written> {
    let (project_file, rules) = (session.project.root.join(project::FILE_NAME), ignore_rules(site, ignore)?);
    // Unlike in git, a later pattern can bring a file back from a folder that is left out.
    let is_ignored = |file: &Path| {
        let parts = || file.ancestors().take_while(|part| *part != site.folder);
        let verdict = |rule: &Gitignore| {
            let within = parts().filter(|part| part.starts_with(rule.path()) && *part != rule.path());
            within
                .map(|part| rule.matched(part, part != file))
                .find(|found| !found.is_none())
                .map(|found| found.is_ignore())
        };
        rules.iter().rev().find_map(verdict).unwrap_or_default()
    };
    let is_base = |folder: &Path| file_in(folder).is_some_and(|file| !is_ignored(&file));
    let found = site.tree.walk(&site.folder, |name, is_folder| {
        let path = site.folder.join(name);
        let is_manifest = || has_extension(name, &["yaml", "yml"]) && path != project_file && !is_ignored(&path);
        !path.parent().is_some_and(is_base) && (is_folder || is_manifest())
    })?;
    let taken = found.iter().filter(|found| !found.is_folder || is_base(&site.folder.join(&found.relative)));
    let resources: Vec<_> = taken.map(|found| format!("./{}", found.relative.display())).collect();
    Ok(Written { value: json!({"resources": resources}), place: named_at.pinned() })
}

/// Flux's own patterns, those of each `.sourceignore` from the top down, and the source's. Later ones win.
fn ignore_rules(site: &Site, of_source: Option<&str>) -> Outcome<Vec<Gitignore>> {
    let compile = |folder: &Path, patterns: &str| {
        let mut rules = GitignoreBuilder::new(folder);
        // As in git, a line that is no pattern matches nothing.
        patterns.lines().for_each(|line| drop(rules.add_line(None, line)));
        rules.build().ok().filter(|rules| !rules.is_empty())
    };
    let (tree, root) = (&site.tree, site.tree.root());
    let below =
        tree.walk(&site.folder, |_, is_folder| is_folder)?.into_iter().map(|found| site.folder.join(found.relative));
    let mut folders: Vec<_> = site
        .folder
        .ancestors()
        .take_while(|folder| folder.starts_with(root))
        .map(Path::to_owned)
        .chain(below)
        .collect();
    folders.sort();
    let mut rules = Vec::from_iter(compile(root, IGNORED));
    for folder in folders.iter().filter(|folder| folder.join(IGNORE_FILE).is_file()) {
        let patterns = tree.read(&tree.resolve(folder, IGNORE_FILE)?)?;
        rules.extend(String::from_utf8_lossy(&patterns).lines().filter_map(|line| compile(folder, line)));
    }
    rules.extend(of_source.unwrap_or_default().lines().filter_map(|line| compile(root, line)));
    Ok(rules)
}

/// `own` with a controller's `edits`, each of which keeps its place.
pub(super) fn edited(own: &Written, edits: Written) -> Written {
    let mut base = own.clone();
    // An image or replica count of the same name is replaced, not added to.
    let mut kept = BTreeMap::new();
    for (key, more) in edits.value.entries().filter(|(_, more)| !more.items().is_empty()) {
        let replaced = |item: &Value| {
            ["images", "replicas"].contains(&key.as_str()) && more.items().iter().any(|new| new["name"] == item["name"])
        };
        let items = own.value[key].items().iter().enumerate().filter(|(_, item)| !replaced(item));
        let (indexes, items): (Vec<_>, Vec<_>) = items.map(|(index, item)| (index, item.clone())).unzip();
        base.value[key] = items.into_iter().chain(more.items().iter().cloned()).collect();
        kept.insert(key.clone(), indexes);
    }
    for (key, value) in edits.value.entries().filter(|(_, value)| !value.is_array()) {
        json::merge(&mut base.value[key], value);
    }
    let own = own.place.clone();
    let place = Place::new(move |path| match path {
        [yaml::Segment::Key(key), yaml::Segment::Index(index), rest @ ..] if kept.contains_key(key) => {
            let (place, index) =
                kept[key].get(*index).map_or_else(|| (&edits.place, index - kept[key].len()), |index| (&own, *index));
            place.of(&[&path![key, index], rest].concat())
        }
        [_, ..] if edits.value.at(&path[..path.len().min(2)]).is_some() => edits.place.of(path),
        _ => own.of(path),
    });
    Written { value: base.value, place }
}
