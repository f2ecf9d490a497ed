//! Sources that are put together from others: an ArtifactGenerator's artifacts, and a GitRepository's `include`.

use std::collections::HashMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use model::json::Fields;
use programs::Programs;
use sources::limits::check_size;
use sources::paths::{has_extension, normalize};
use sources::{Failure, Files, Outcome, Tree, archive, cache, glob};

use crate::documents::{Document, Lines, Place, json, manifests};
use crate::rule;

#[derive(Default)]
pub(super) struct ArtifactBuilder {
    files: Files,
    originals: HashMap<PathBuf, PathBuf>,
    size: usize,
    count: usize,
}

impl ArtifactBuilder {
    fn add(&mut self, to: &Path, bytes: Vec<u8>, original: Option<PathBuf>) -> Outcome<()> {
        let to = archive::inside(to)?;
        (self.count, self.size) = (self.count + 1, self.size + bytes.len());
        check_size("the artifact", self.count, self.size)?;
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

    pub fn add_folder(&mut self, tree: &Tree, folder: &Path, to: &Path) -> Outcome<()> {
        if folder.is_file() {
            return self.add(to, tree.read(folder)?, tree.shown(folder));
        }
        let mut files = tree.files(folder, |_, _| true)?.into_iter();
        files.try_for_each(|file| self.add(&to.join(&file.relative), tree.read(&file.real)?, tree.shown(&file.real)))
    }

    pub async fn finish(self, programs: &Programs) -> Outcome<Tree> {
        Tree::of_copies(&cache::store(programs, &self.files, "artifact").await?.0, self.originals)
    }
}

/// Copies as `cp -r` does; `folder/**` stands for what is in the folder.
pub(super) fn copy_into(
    artifact: &mut ArtifactBuilder,
    tree: &Tree,
    from: &str,
    to: &str,
    copy: &Document,
) -> Outcome<()> {
    let fixed = glob::fixed_folder(from);
    let is_pattern = glob::is_pattern(from);
    let start = tree.locate(glob::fixed_part(from))?;
    let name = normalize(Path::new(from)).file_name().map(PathBuf::from).unwrap_or_default();
    let mut pairs = Vec::new();
    if start.is_file() {
        let is_into_folder = to.is_empty() || to.ends_with('/') || artifact.has_folder(Path::new(to));
        pairs.push((start, if is_into_folder { Path::new(to).join(name) } else { to.into() }));
    } else {
        let pattern = glob::by_segment(if is_pattern { &from[fixed.len()..] } else { "**" })?;
        let excluded = copy.value["exclude"].items().iter().filter_map(Fields::text);
        let excluded = excluded.map(glob::by_segment).collect::<Outcome<Vec<_>>>()?;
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
        let files = tree.files(&start, |file, is_folder| !is_excluded(file) && (is_folder || is_wanted(file)))?;
        pairs.extend(files.into_iter().map(|found| (found.real, Path::new(to).join(&below).join(found.relative))));
    }
    if pairs.is_empty() {
        return Err(Failure::broken(rule::MISSING_FILE, format!("no file matches `{from}`")));
    }
    for (real, target) in pairs {
        let bytes = tree.read(&real)?;
        match (copy.value["strategy"].as_str(), artifact.files.get(&normalize(&target))) {
            (Some("Extract"), _) => {
                let mut inside = archive::files(&bytes)?.into_iter();
                inside.try_for_each(|(file, bytes)| artifact.add(&Path::new(to).join(file), bytes, None))?;
            }
            (Some("Merge"), Some(earlier)) => {
                let lines = Lines::of(tree, &real, &Place::fixed(copy.place.here()));
                let read =
                    |bytes| Ok::<_, Failure>(manifests::mapping(manifests::as_text(bytes, &lines)?, &lines)?.value);
                let mut merged = read(earlier)?;
                json::merge(&mut merged, &read(&bytes)?);
                artifact.add(&target, json::for_go(&merged).into_bytes(), None)?;
            }
            _ => artifact.add(&target, bytes, tree.shown(&real))?,
        }
    }
    Ok(())
}
