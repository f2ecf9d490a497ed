//! Sources that are put together from others: an ArtifactGenerator's artifacts, and a GitRepository's `include`.

use std::collections::HashMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use model::json::Fields;
use serde_json::Value;
use yaml::path;

use super::source;
use crate::failure::{Failure, Located, Outcome, rule};
use crate::fetch::archive;
use crate::files::Files;
use crate::gitops::Context;
use crate::json;
use crate::limits::{MAX_FILES, MAX_TOTAL_BYTES, too_large, too_many_files};
use crate::paths::{has_extension, normalize};
use crate::trace::{Place, Written};
use crate::tree::Tree;
use crate::{cache, glob, manifests};

#[derive(Default)]
struct Assembly {
    files: Files,
    originals: HashMap<PathBuf, PathBuf>,
    size: usize,
    count: usize,
}

impl Assembly {
    fn add(&mut self, to: &Path, bytes: Vec<u8>, original: Option<PathBuf>) -> Outcome<()> {
        let to = archive::inside(to)?;
        self.size += bytes.len();
        if self.size > MAX_TOTAL_BYTES {
            return Err(too_large("the artifact", MAX_TOTAL_BYTES));
        }
        self.count += 1;
        if self.count > MAX_FILES {
            return Err(too_many_files("the artifact"));
        }
        match original {
            Some(original) => self.originals.insert(to.clone(), original),
            None => self.originals.remove(&to),
        };
        self.files.insert(to, bytes);
        Ok(())
    }

    fn has_folder(&self, folder: &Path) -> bool {
        let mut later = self.files.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        later.next().is_some_and(|(file, _)| file.starts_with(folder))
    }

    fn add_folder(&mut self, tree: &Tree, folder: &Path, to: &Path) -> Outcome<()> {
        if folder.is_file() {
            return self.add(to, tree.read(folder)?, tree.shown(folder));
        }
        let mut files = tree.walk(folder, |_, _| true)?.into_iter().filter(|found| !found.is_folder);
        files.try_for_each(|file| self.add(&to.join(&file.relative), tree.read(&file.real)?, tree.shown(&file.real)))
    }

    async fn finish(self, context: &Context) -> Outcome<Tree> {
        Tree::of_copies(&cache::keep(&context.session.programs, &self.files, "artifact").await?.0, self.originals)
    }
}

/// `tree` with the other repositories that `spec` includes.
pub(super) async fn with_includes(
    context: &Context,
    tree: Tree,
    spec: &Written,
    namespace: &str,
    depth: usize,
) -> Outcome<Tree> {
    let mut assembly = Assembly::default();
    assembly.add_folder(&tree, tree.root(), Path::new(""))?;
    for include in spec.get("include").items() {
        let mut reference = include.get("repository");
        *json::make(&mut reference.value, &path!["kind"]) = "GitRepository".into();
        let other = source::files(context, &reference, namespace, depth + 1).await?.tree;
        let to = include.value["toPath"].text().or(reference.value["name"].text()).unwrap_or_default();
        let from = other.locate(include.value["fromPath"].text().unwrap_or(".")).at(|| include.place.here())?;
        assembly.add_folder(&other, &from, Path::new(to.trim_start_matches('/'))).at(|| include.place.here())?;
    }
    assembly.finish(context).await
}

/// The artifact `name` of the generator with this `spec`.
pub(super) async fn generate(
    context: &Context,
    spec: &Written,
    namespace: &str,
    name: &Value,
    depth: usize,
) -> Outcome<Tree> {
    let mut assembly = Assembly::default();
    let (artifacts, sources) = (spec.get("artifacts").items(), spec.get("sources").items());
    let own = artifacts.iter().filter(|artifact| artifact.value["name"] == *name);
    for copy in own.flat_map(|artifact| artifact.get("copy").items()).collect::<Vec<_>>() {
        let split = |key: &str| copy.value[key].text()?.strip_prefix('@')?.split_once('/');
        let invalid = |message| Failure::broken(rule::INVALID, message).at(copy.place.here());
        let (Some((alias, from)), Some(("artifact", to))) = (split("from"), split("to")) else {
            return Err(invalid("a copy goes from `@ALIAS/PATH` to `@artifact/PATH`".to_owned()));
        };
        let source = sources.iter().find(|source| source.value["alias"] == alias);
        let source = source.ok_or_else(|| invalid(format!("no source has the alias `{alias}`")))?;
        let tree = source::files(context, source, namespace, depth + 1).await?.tree;
        copy_into(&mut assembly, &tree, from, to, &copy).at(|| copy.place.of(&path!["from"]))?;
    }
    assembly.finish(context).await
}

/// Copies as `cp -r` does; `folder/**` stands for what is in the folder.
fn copy_into(assembly: &mut Assembly, tree: &Tree, from: &str, to: &str, copy: &Written) -> Outcome<()> {
    let fixed = glob::fixed_folder(from);
    let is_pattern = glob::is_pattern(from);
    let start = tree.locate(glob::fixed_part(from))?;
    let name = normalize(Path::new(from)).file_name().map(PathBuf::from).unwrap_or_default();
    let mut pairs = Vec::new();
    if start.is_file() {
        let is_into_folder = to.is_empty() || to.ends_with('/') || assembly.has_folder(Path::new(to));
        pairs.push((start, if is_into_folder { Path::new(to).join(name) } else { to.into() }));
    } else {
        let pattern = glob::by_segment(if is_pattern { &from[fixed.len()..] } else { "**" })?;
        let excluded = copy.value["exclude"]
            .items()
            .iter()
            .filter_map(Fields::text)
            .map(glob::by_segment)
            .collect::<Outcome<Vec<_>>>()?;
        let is_excluded = |file: &Path| {
            let whole = Path::new(glob::fixed_part(from)).join(file);
            let names = [file, &whole, Path::new(file.file_name().unwrap_or_default())];
            excluded.iter().any(|pattern| names.iter().any(|name| pattern.is_match(name)))
        };
        let below = match is_pattern {
            true if from[fixed.len()..] == *"**" => PathBuf::new(),
            true => fixed.into(),
            false => name,
        };
        let is_wanted = |file: &Path| match copy.value["strategy"] == "Extract" {
            true => pattern.is_match(file) && has_extension(file, &["tgz", "gz"]),
            // A folder that matches is copied whole.
            false => file.ancestors().any(|part| part.file_name().is_some() && pattern.is_match(part)),
        };
        let found = tree.walk(&start, |file, is_folder| !is_excluded(file) && (is_folder || is_wanted(file)))?;
        let files = found.into_iter().filter(|found| !found.is_folder);
        pairs.extend(files.map(|found| (found.real, Path::new(to).join(&below).join(found.relative))));
    }
    if pairs.is_empty() {
        return Err(Failure::broken(rule::MISSING_FILE, format!("no file matches `{from}`")));
    }
    for (real, target) in pairs {
        let bytes = tree.read(&real)?;
        match (copy.value["strategy"].as_str(), assembly.files.get(&normalize(&target))) {
            (Some("Extract"), _) => {
                let mut inside = archive::files(&bytes)?.into_iter();
                inside.try_for_each(|(file, bytes)| assembly.add(&Path::new(to).join(file), bytes, None))?;
            }
            (Some("Merge"), Some(earlier)) => {
                let lines = tree.lines(&real, &Place::fixed(copy.place.here()));
                let read =
                    |bytes| Ok::<_, Failure>(manifests::mapping(manifests::as_text(bytes, &lines)?, &lines)?.value);
                let mut merged = read(earlier)?;
                json::merge(&mut merged, &read(&bytes)?);
                assembly.add(&target, json::for_go(&merged).into_bytes(), None)?;
            }
            _ => assembly.add(&target, bytes, tree.shown(&real))?,
        }
    }
    Ok(())
}
