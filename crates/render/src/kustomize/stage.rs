//! Gathers the files of a build, vetting each reference on the way.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use futures::FutureExt;
use futures::future::BoxFuture;
use model::json::Fields;
use serde_json::{Value, json};

use super::references::{self, IN_KUSTOMIZATION, Remote, Use, is_key};
use super::trace::{Sources, Text};
use super::{Build, FILE_NAMES, Overlay, charts, file_in, generate, run};
use crate::failure::{Failure, Located, Outcome, rule};
use crate::files::Files;
use crate::json;
use crate::limits::{MAX_TOTAL_BYTES, too_large};
use crate::paths::relative;
use crate::session::Job;
use crate::trace::{Place, Written};
use crate::tree::Tree;
use crate::{manifests, sops};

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
}

/// A folder of a tree, and where that tree lies in the scratch folder.
#[derive(Clone)]
pub(super) struct Site {
    pub tree: Tree,
    pub mount: PathBuf,
    pub folder: PathBuf,
}

impl Site {
    pub fn staged(&self, real: &Path) -> PathBuf {
        self.mount.join(relative(self.tree.root(), real))
    }

    /// A reference from this folder that kustomize cannot take for an address or a flag.
    fn reference(&self, staged: &Path) -> String {
        let way = relative(&self.staged(&self.folder), staged);
        format!("{}{}", if way.starts_with("..") { "" } else { "./" }, way.display())
    }
}

pub(super) struct Stager<'a> {
    pub job: &'a mut Job,
    pub staged: Staged,
    enable_helm: bool,
    ignore: Option<String>,
    size: usize,
    /// The folders that are being staged, outermost first.
    pub open: Vec<PathBuf>,
    done: HashSet<PathBuf>,
    /// How many files and folders of plugin settings were read, each as often as it is listed.
    pub plugin_reads: usize,
}

pub(super) async fn stage(job: &mut Job, build: &Build<'_>) -> Outcome<Staged> {
    let site = Site { tree: build.tree.clone(), mount: PathBuf::new(), folder: build.folder.to_owned() };
    let mut staged = Staged::default();
    (staged.sources.top, staged.sources.place) = (site.staged(build.folder), Some(build.place.clone()));
    let mut stager = Stager {
        job,
        staged,
        enable_helm: build.enable_helm,
        ignore: build.ignore.clone(),
        size: 0,
        open: Vec::new(),
        done: HashSet::new(),
        plugin_reads: 0,
    };
    stager.folder(site, build.place.clone(), build.edits.clone()).await.at(|| build.place.here())?;
    Ok(stager.staged)
}

impl Stager<'_> {
    fn folder(&mut self, site: Site, named_at: Place, edits: Option<Written>) -> BoxFuture<'_, Outcome<()>> {
        async move {
            let here = site.staged(&site.folder);
            if self.open.len() > MAX_NESTING {
                let message = format!("kustomizations are nested deeper than the limit of {MAX_NESTING} levels");
                return Err(Failure::broken(rule::LIMIT, message));
            }
            if self.open.contains(&site.folder) {
                let message = format!("`{}` includes itself", site.tree.describe(&site.folder));
                return Err(Failure::broken(rule::CYCLE, message));
            }
            if !self.done.insert(here.clone()) {
                return Ok(());
            }
            let is_top = self.open.is_empty();
            let own = match file_in(&site.folder) {
                Some(file) => read_kustomization(&site, &file, &named_at)?,
                None if is_top => generate::kustomization(&self.job.session, &site, self.ignore.as_deref(), &named_at)?,
                None => {
                    let message = format!("`{}` has no kustomization file", site.tree.describe(&site.folder));
                    return Err(Failure::broken(rule::MISSING_FILE, message));
                }
            };
            let written = edits.map_or_else(|| own.clone(), |edits| generate::edited(&own, edits));
            let mut value = written.value.clone();
            let mut overlay = Overlay::new(written.clone(), here.clone());
            self.open.push(site.folder.clone());
            self.follow(&site, &written, IN_KUSTOMIZATION, &mut value, &mut overlay).await?;
            let enable_helm = self.enable_helm;
            charts::stage(self, &site, &written, &mut value, &mut overlay, enable_helm).await?;
            self.open.pop();
            if is_top {
                self.staged.keeps_origins = value["buildMetadata"].items().contains(&json!("originAnnotations"));
                json::append(
                    &mut value,
                    "buildMetadata",
                    (!self.staged.keeps_origins).then(|| json!("originAnnotations")),
                );
            }
            self.staged.sources.overlays.push(overlay);
            self.add(here.join(FILE_NAMES[0]), json::for_go(&value).into_bytes())
        }
        .boxed()
    }

    /// Stages what `document` names, and makes `rewritten` name the copies.
    pub async fn follow(
        &mut self,
        site: &Site,
        document: &Written,
        patterns: &[(&'static [&'static str], Use)],
        rewritten: &mut Value,
        overlay: &mut Overlay,
    ) -> Outcome<()> {
        for (path, reference, usage) in references::find(&document.value, patterns) {
            let place = document.place.below(&path);
            let is_inline = usage == Use::Text
                || (matches!(usage, Use::Plugin | Use::PatchOrText) && reference.contains('\n'))
                || (matches!(usage, Use::Plugin | Use::PatchOrText) && reference.trim_start().starts_with('{'));
            let new = if is_inline {
                let lines = document.part(&path).inner_lines();
                run::refuse_bomb(&reference, &lines)?;
                if usage == Use::Plugin {
                    self.plugins(site, &reference, &lines, overlay).await?
                } else if usage == Use::PatchOrText {
                    // Text that is no patch would be tried as a path.
                    let file = site.staged(&site.folder).join(format!(".patch-{}", engine::digest([&reference])));
                    overlay.add_text(path.clone(), Text::new(reference.clone(), lines));
                    self.add(file.clone(), reference.into_bytes())?;
                    site.reference(&file)
                } else {
                    overlay.add_text(path.clone(), Text::new(reference.clone(), lines));
                    reference
                }
            } else {
                self.reference(site, &reference, usage, &place, &path, overlay).await.at(|| place.here())?
            };
            *json::make(rewritten, &path) = new.into();
        }
        Ok(())
    }

    async fn reference(
        &mut self,
        site: &Site,
        reference: &str,
        usage: Use,
        place: &Place,
        path: &[yaml::Segment],
        overlay: &mut Overlay,
    ) -> Outcome<String> {
        let (key, reference) = match (usage, reference.split_once('=')) {
            (Use::KeyedFile, Some((key, file))) => (format!("{key}="), file),
            (Use::KeyedFile, None) => (format!("{}=", reference.rsplit('/').next().unwrap_or_default()), reference),
            _ => (String::new(), reference),
        };
        let (target, real) = self.resolve(site, reference, usage == Use::Resource).await?;
        if usage == Use::Plugin {
            return self.plugins_at(site, &target, &real, place, overlay).await;
        }
        let staged = target.staged(&real);
        if usage == Use::Resource && real.is_dir() {
            self.folder(Site { folder: real, ..target }, place.clone(), None).await?;
            return Ok(site.reference(&staged));
        }
        let (bytes, text) = self.read(&target, &real, place).await?;
        // A kustomization file that is also read as data must stay as it is written.
        let is_rewritten = FILE_NAMES.iter().any(|name| staged.ends_with(name));
        let staged = if is_rewritten { staged.with_added_extension("data") } else { staged };
        match usage {
            Use::Resource => drop(self.staged.sources.resources.insert(staged.clone(), text)),
            Use::Settings => self.staged.sources.settings.push(text),
            _ => overlay.add_text(path.to_vec(), text),
        }
        self.add(staged.clone(), bytes)?;
        Ok(format!("{key}{}", site.reference(&staged)))
    }

    /// The real path that `reference` names, and its tree. What is remote is fetched, and mounted below `site`.
    pub async fn resolve(&self, site: &Site, reference: &str, may_be_base: bool) -> Outcome<(Site, PathBuf)> {
        let session = &self.job.session;
        let (tree, real) = match Remote::parse(reference, may_be_base) {
            None => return Ok((site.clone(), site.tree.resolve(&site.folder, reference)?)),
            Some(Remote::File(url)) => session.fetcher.file(&url).await?,
            Some(Remote::Git { url, folder, revision }) => {
                let tree = session.fetcher.git(&url, &crate::fetch::Revision::Named(revision)).await?;
                let real = tree.locate(&folder)?;
                (tree, real)
            }
        };
        let mount = site.staged(&site.folder).join(format!(".remote-{}", &engine::digest([reference])[..16]));
        Ok((Site { folder: tree.root().to_owned(), tree, mount }, real))
    }

    /// A file's content, decrypted, and the same as a text to trace fields to.
    pub async fn read(&mut self, site: &Site, real: &Path, named_at: &Place) -> Outcome<(Vec<u8>, Text)> {
        let (written, lines) = (site.tree.read(real)?, site.tree.lines(real, named_at));
        let text = Text::new(String::from_utf8_lossy(&written).into_owned(), lines.clone());
        let opened = sops::open(self.job, written.clone(), real, &lines).await?;
        self.staged.had_encrypted |= opened != written;
        Ok((opened, text))
    }

    pub fn add(&mut self, staged: PathBuf, bytes: Vec<u8>) -> Outcome<()> {
        self.size += bytes.len();
        self.size -= self.staged.files.insert(staged, bytes).map_or(0, |earlier| earlier.len());
        if self.size > MAX_TOTAL_BYTES { Err(too_large("what this build reads", MAX_TOTAL_BYTES)) } else { Ok(()) }
    }
}

pub(super) fn read_kustomization(site: &Site, file: &Path, named_at: &Place) -> Outcome<Written> {
    let real = site.tree.resolve(&site.folder, file.file_name().unwrap_or_default())?;
    let lines = site.tree.lines(&real, named_at);
    let mut written = manifests::mapping(manifests::as_text(&site.tree.read(&real)?, &lines)?, &lines)?;
    // Flux accepts a file that lists nothing; kustomize alone calls it empty.
    if !written.value.entries().any(|(key, value)| is_key(key, "resources") && !value.is_null()) {
        written.value["resources"] = json!([]);
    }
    Ok(written)
}
