//! New manifests that lie among a unit's files, and that no unit includes.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use engine::{Finding, Location};
use model::ObjectRef;
use model::json::Fields;
use project::Project;
use regex::regex;
use render::Rendered;
use sources::Tree;
use sources::paths::{has_extension, normalize};

use crate::rules::NOT_DEPLOYED;
use crate::working_tree::{Edited, File};

pub(super) fn find(project: &Project, files: &[File], edited: &[Edited], head: &Rendered) -> Vec<Finding> {
    let is_new = |one: &&Edited| {
        one.before.is_none() && has_extension(&one.file.path, &["yaml", "yml"]) && !is_kustomization(&one.file.path)
    };
    let mut new: Vec<_> = edited.iter().filter(is_new).map(|one| one.file).collect();
    if new.is_empty() {
        return Vec::new();
    }
    let tree = Tree::checkout(project);
    let (mut read, mut unread, mut rendered) = (HashSet::new(), HashSet::new(), HashMap::<_, Vec<_>>::new());
    for unit in &head.units {
        let folders = unit.inputs.paths.iter().filter_map(|path| tree.shown(&tree.locate(path).ok()?));
        if unit.content.is_ok() { &mut read } else { &mut unread }.extend(folders);
        unit.objects()
            .iter()
            .for_each(|object| rendered.entry(object.value.text_at("/kind")).or_default().push(object));
    }
    let added: HashSet<_> = edited.iter().filter(|one| one.before.is_none()).map(|one| &one.file.path).collect();
    let of_files =
        head.units.iter().filter(|unit| unit.content.as_ref().is_ok_and(|content| content.charts.is_empty()));
    let objects = of_files.filter(|unit| unit.declaration.is_some()).flat_map(|unit| unit.objects());
    let sources = LazyCell::new(|| objects.map(|object| object.locate(&[]).file).collect::<HashSet<_>>());
    let mut reported = HashSet::<PathBuf>::new();
    let of_file = |file: &&File| {
        let within = |folders: &HashSet<PathBuf>| {
            file.path.ancestors().any(|folder| folder.file_name().is_some() && folders.contains(folder))
        };
        let is_in_chart = file.path.ancestors().any(|folder| project.root.join(folder).join("Chart.yaml").is_file());
        // A base lies outside its units' paths. A new one goes beside the others.
        let is_among_bases = || {
            let is_new_base = added.iter().any(|one| is_kustomization(one) && one.parent() == file.path.parent());
            let mut folders = file.path.ancestors().skip(1).take(if is_new_base { 2 } else { 1 });
            let is_used = |folder: &Path| match is_new_base {
                true => sources.iter().any(|source| source.ancestors().nth(2) == Some(folder)),
                false => sources.iter().any(|source| source.parent() == Some(folder)),
            };
            unread.is_empty() && folders.any(|folder| folder.file_name().is_some() && is_used(folder))
        };
        if !(within(&read) || is_among_bases()) || within(&unread) || is_in_chart || is_input(&file.path, files) {
            return None;
        }
        let documents = yaml::parse_all(&file.text).ok()?;
        let objects = documents.iter().map(|document| (document.to_json(), document.line));
        let objects: Vec<_> = objects
            .filter(|(object, _)| object["apiVersion"].is_string() && object["metadata"]["name"].is_string())
            .collect();
        let is_rendered = |(object, _): &(serde_json::Value, usize)| {
            let name = object.text_at("/metadata/name");
            let mut of_kind = rendered.get(object.text_at("/kind")).into_iter().flatten();
            of_kind
                .any(|one| (name.contains('$') || one.key().name.contains(name)) && one.locate(&[]).file == file.path)
        };
        let (first, line) = objects.first().filter(|_| !objects.iter().any(is_rendered))?;
        let key = ObjectRef::of(first);
        let finding =
            Finding::warning(NOT_DEPLOYED, format!("no unit includes this new file, so {key} is never applied"));
        let finding = finding.hint(
            "list it, or its folder, in a kustomization file; Argo CD reads subfolders only with `directory.recurse`",
        );
        // The files of a new folder go together.
        let is_first = file.path.ancestors().all(|folder| !reported.contains(folder));
        let is_old = |folder: &Path| files.iter().any(|one| one.path.starts_with(folder) && !added.contains(&one.path));
        reported.extend(file.path.parent().filter(|folder| !is_old(folder)).map(Path::to_owned));
        is_first.then(|| Finding { object: Some(key.to_string()), ..finding.at(Location::new(&file.path, *line)) })
    };
    new.sort_by_key(|file| file.path.iter().count());
    new.iter().filter_map(of_file).collect()
}

fn is_kustomization(path: &Path) -> bool {
    path.file_stem().is_some_and(|stem| stem == "kustomization")
}

/// Whether a kustomization file names `path` as a patch or the like, or has it switched off in a comment.
fn is_input(path: &Path, files: &[File]) -> bool {
    let names_it = |file: &File| {
        let is_it = |word: &str| {
            let named = normalize(&file.path.with_file_name(word));
            named == path || (path.starts_with(&named) && !file.path.starts_with(&named))
        };
        let settings = yaml::parse_one(&file.text).map(|node| node.to_json()).unwrap_or_default();
        let is_resource =
            settings["kind"] != "Component" && settings["resources"].items().iter().any(|one| is_it(one.text_at("")));
        let lines = file.text.lines().filter(|line| !regex!(r"^[\s-]*name(space)?:").is_match(line));
        let mut words =
            lines.flat_map(|line| line.split(|letter: char| letter.is_whitespace() || "\"'=,[]{}#".contains(letter)));
        !is_resource && words.any(|word| word.len() > 1 && is_it(word))
    };
    let is_near = |file: &&File| path.iter().filter_map(|part| part.to_str()).any(|part| file.text.contains(part));
    files.iter().filter(|file| is_kustomization(&file.path)).filter(is_near).any(names_it)
}
