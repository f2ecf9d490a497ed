//! The copies that kustomize is shown in place of the repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use engine::Location;
use sources::limits::{MAX_TOTAL_BYTES, too_large};
use sources::paths::relative;
use sources::{Files, Located, Outcome, Revision, Tree};
use yaml::Segment;

use super::kustomization::is_kustomization;
use super::overlay::Overlay;
use super::references::{Remote, Use};
use super::text::Text;
use super::trace::Sources;
use crate::documents::{Lines, Place, manifests};
use crate::state::UnitBuilder;
use crate::tools::sops;

/// Each level takes tens of kilobytes of the stack.
pub(super) const MAX_NESTING: usize = 20;

/// All that a build reads, by its path in the scratch folder.
#[derive(Default)]
pub(super) struct Staged {
    pub files: Files,
    /// Links to charts in the cache.
    pub charts: BTreeMap<PathBuf, PathBuf>,
    pub sources: Sources,
    pub keeps_origins: bool,
    pub had_encrypted: bool,
    pub encrypted_secrets: Vec<(String, Location)>,
}

/// A folder of a tree, and where that tree lies in the scratch folder.
#[derive(Clone)]
pub(super) struct Root {
    pub tree: Tree,
    pub mount: PathBuf,
    pub folder: PathBuf,
}

impl Root {
    pub fn staged(&self, real: &Path) -> PathBuf {
        self.mount.join(relative(self.tree.root(), real))
    }

    /// A reference from this folder that kustomize cannot take for an address or a flag.
    pub fn reference(&self, staged: &Path) -> String {
        let way = relative(&self.staged(&self.folder), staged);
        format!("{}{}", if way.starts_with("..") { "" } else { "./" }, way.display())
    }
}

pub(super) struct Stager<'a> {
    pub builder: &'a mut UnitBuilder,
    pub staged: Staged,
    /// The folders that are being staged, outermost first.
    pub open: Vec<PathBuf>,
    /// How many files and folders of plugin settings were read, each as often as it is listed.
    pub plugin_reads: usize,
    size: usize,
}

impl<'a> Stager<'a> {
    pub fn new(builder: &'a mut UnitBuilder) -> Self {
        Self { builder, staged: Staged::default(), open: Vec::new(), plugin_reads: 0, size: 0 }
    }

    /// Stages the patch or data file that `overlay` names at `path`, and returns the reference to the copy.
    pub async fn reference(
        &mut self,
        root: &Root,
        overlay: &mut Overlay,
        path: &[Segment],
        reference: &str,
        usage: Use,
    ) -> Outcome<String> {
        if usage.is_inline(reference) {
            let lines = overlay.settings.part(path).inner_lines();
            manifests::check_aliases(reference, &lines)?;
            overlay.texts.push((path.to_vec(), Text::new(reference.to_owned(), lines)));
            if usage == Use::Text {
                return Ok(reference.to_owned());
            }
            // Text that is no patch would be tried as a path.
            let file = root.staged(&root.folder).join(format!(".patch-{}", engine::digest([reference])));
            self.add(file.clone(), reference.into())?;
            return Ok(root.reference(&file));
        }
        let (key, reference) = match (usage, reference.split_once('=')) {
            (Use::KeyedFile, Some((key, file))) => (format!("{key}="), file),
            (Use::KeyedFile, None) => (format!("{}=", reference.rsplit('/').next().unwrap_or_default()), reference),
            _ => (String::new(), reference),
        };
        let place = overlay.settings.place.below(path);
        let (target, real) = self.resolve(root, reference, false).await.at(|| place.here())?;
        let (staged, text) = self.copy(&target, &real, &place).await.at(|| place.here())?;
        match usage {
            Use::Settings => self.staged.sources.settings.push(text),
            _ => overlay.texts.push((path.to_vec(), text)),
        }
        Ok(format!("{key}{}", root.reference(&staged)))
    }

    /// Stages the file `real`, and returns the path of the copy.
    pub async fn copy(&mut self, root: &Root, real: &Path, named_at: &Place) -> Outcome<(PathBuf, Text)> {
        let (bytes, text) = self.read(root, real, named_at).await?;
        // A kustomization file that is also read as data must stay as it is written.
        let staged = root.staged(real);
        let staged = if is_kustomization(&staged) { staged.with_added_extension("data") } else { staged };
        self.add(staged.clone(), bytes)?;
        Ok((staged, text))
    }

    /// The real path that `reference` names, and its tree. What is remote is fetched, and mounted below `root`.
    pub async fn resolve(&self, root: &Root, reference: &str, may_be_base: bool) -> Outcome<(Root, PathBuf)> {
        let renderer = &self.builder.renderer;
        let (tree, real) = match Remote::parse(reference, may_be_base) {
            None => return Ok((root.clone(), root.tree.resolve(&root.folder, reference)?)),
            Some(Remote::File(url)) => renderer.fetcher.file(&url).await?,
            Some(Remote::Git { url, folder, revision }) => {
                let tree = renderer.fetcher.git(&url, &Revision::Named(revision), true).await?;
                let real = tree.locate(&folder)?;
                (tree, real)
            }
        };
        let mount = root.staged(&root.folder).join(format!(".remote-{}", &engine::digest([reference])[..16]));
        Ok((Root { folder: tree.root().to_owned(), tree, mount }, real))
    }

    /// A file's content, decrypted, and the same as a text to trace fields to.
    pub async fn read(&mut self, root: &Root, real: &Path, named_at: &Place) -> Outcome<(Vec<u8>, Text)> {
        if !real.starts_with(&root.folder) {
            self.builder.asks.file_outside.get_or_insert_with(|| named_at.here());
        }
        let (written, lines) = (root.tree.read(real)?, Lines::of(&root.tree, real, named_at));
        let text = Text::new(String::from_utf8_lossy(&written).into_owned(), lines.clone());
        let plain = sops::decrypt(self.builder, written.clone(), real, &lines).await?;
        self.staged.had_encrypted |= plain != written;
        Ok((plain, text))
    }

    pub fn add(&mut self, staged: PathBuf, bytes: Vec<u8>) -> Outcome<()> {
        self.size += bytes.len();
        self.size -= self.staged.files.insert(staged, bytes).map_or(0, |earlier| earlier.len());
        if self.size > MAX_TOTAL_BYTES { Err(too_large("what this build reads", MAX_TOTAL_BYTES)) } else { Ok(()) }
    }
}
