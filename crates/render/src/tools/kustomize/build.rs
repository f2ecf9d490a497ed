//! A build: from one kustomization through its bases and components, to objects.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use engine::Location;
use futures::FutureExt;
use futures::future::BoxFuture;
use model::Object;
use model::json::Fields;
use serde_json::{Value, json};
use sources::{Failure, Located, Outcome, Tree};

use super::kustomization::{Caller, FILE_NAMES, edited, file_in, read_kustomization, require_content};
use super::metadata::take_annotation;
use super::overlay::Overlay;
use super::references::{self, IN_KUSTOMIZATION, Use};
use super::stager::{MAX_NESTING, Root, Stager};
use super::trace::Sources;
use super::{charts, flux_rewrite, generate, plugins, run};
use crate::documents::{Document, Place, json, manifests};
use crate::rule;
use crate::state::UnitBuilder;
use crate::tools::sops;

const ORIGIN: &str = "config.kubernetes.io/origin";

/// A folder to build, and what a controller adds to its kustomization file.
pub(crate) struct Build<'a> {
    pub tree: &'a Tree,
    pub folder: &'a Path,
    /// What names the folder.
    pub place: Place,
    /// Keys of a kustomization file. Lists are added to, mappings merged, and anything else replaced.
    pub edits: Option<Document>,
    pub caller: Caller<'a>,
}

/// What kustomize printed, before it is read.
pub(crate) struct Built {
    output: String,
    sources: Arc<Sources>,
    keeps_origins: bool,
    /// Whether a SOPS file went into it.
    pub had_encrypted: bool,
    /// The name and the place of each Secret that was encrypted as a whole.
    pub encrypted_secrets: Vec<(String, Location)>,
}

impl Build<'_> {
    /// Builds the folder. One with no kustomization file stands for all manifests below it, as in Flux.
    pub async fn run(self, builder: &mut UnitBuilder) -> Outcome<Built> {
        let root = Root { tree: self.tree.clone(), mount: PathBuf::new(), folder: self.folder.to_owned() };
        let mut walk = Walk { build: &self, stager: Stager::new(builder), done: HashSet::new() };
        walk.stager.staged.sources.top = root.staged(self.folder);
        walk.folder(root, self.place.clone()).await.at(|| self.place.here())?;
        let mut staged = walk.stager.staged;
        let encrypted_secrets = std::mem::take(&mut staged.encrypted_secrets);
        let (keeps_origins, had_encrypted) = (staged.keeps_origins, staged.had_encrypted);
        let (output, sources) = Box::pin(run::build(builder, staged)).await?;
        Ok(Built { output, sources, keeps_origins, had_encrypted, encrypted_secrets })
    }

    /// The objects of the folder.
    pub async fn objects(self, builder: &mut UnitBuilder) -> Outcome<Vec<Object>> {
        let mut objects: Vec<_> = self.run(builder).await?.objects()?.into_iter().map(|(object, _)| object).collect();
        objects.iter().try_for_each(|object| builder.count_object(&object.value))?;
        sops::decrypt_embedded(builder, &mut objects).await?;
        Ok(objects)
    }
}

impl Built {
    /// Each object, with its text.
    pub fn objects(&self) -> Outcome<Vec<(Object, &str)>> {
        let mut objects = Vec::new();
        for text in manifests::split(&self.output) {
            for mut value in manifests::values(text)? {
                let origin = value["metadata"]["annotations"][ORIGIN].text().map(str::to_owned);
                self.clean(&mut value);
                let sources = self.sources.clone();
                let locate = move |object: &Value, field: &[_]| sources.locate(origin.as_deref(), object, field);
                let object = Object::traced(value, locate);
                manifests::require_object(&object.value).at(|| object.locate(&[]))?;
                objects.push((object, text));
            }
        }
        Ok(objects)
    }

    /// Removes from an object of this build what was added only to trace it.
    pub fn clean(&self, object: &mut Value) {
        if !self.keeps_origins {
            take_annotation(object, ORIGIN);
        }
    }
}

struct Walk<'a> {
    build: &'a Build<'a>,
    stager: Stager<'a>,
    done: HashSet<PathBuf>,
}

impl Walk<'_> {
    /// Stages all that the kustomization of a folder names, and a copy of it that names the copies.
    fn folder(&mut self, root: Root, named_at: Place) -> BoxFuture<'_, Outcome<()>> {
        async move {
            let (here, name) = (root.staged(&root.folder), root.tree.describe(&root.folder));
            if self.stager.open.len() > MAX_NESTING {
                let message = format!("kustomizations are nested deeper than the limit of {MAX_NESTING} levels");
                return Err(Failure::broken(rule::LIMIT, message));
            }
            if self.stager.open.contains(&root.folder) {
                return Err(Failure::broken(rule::CYCLE, format!("`{name}` includes itself")));
            }
            if !self.done.insert(here.clone()) {
                return Ok(());
            }
            let (is_top, caller) = (self.stager.open.is_empty(), self.build.caller);
            let mut written = match file_in(&root.tree, &root.folder) {
                Some(file) => {
                    let mut written = read_kustomization(&root.tree, &root.folder, &file, &named_at)?;
                    if is_top && matches!(caller, Caller::Flux { .. }) {
                        flux_rewrite::rewrite(self.stager.builder, &mut written);
                    }
                    written
                }
                None if is_top => generate::kustomization(&self.stager.builder.renderer, &root, &named_at)?,
                None => return Err(Failure::broken(rule::MISSING_FILE, format!("`{name}` has no kustomization file"))),
            };
            if let Some(edits) = self.build.edits.as_ref().filter(|_| is_top) {
                written = edited(&written, edits.clone(), caller);
            }
            if !is_top || matches!(caller, Caller::ArgoCd { .. }) {
                require_content(&written)?;
            }
            let (mut value, mut overlay) = (written.value.clone(), Overlay::new(written.clone(), here.clone()));
            self.stager.open.push(root.folder.clone());
            for (path, reference, usage) in references::find(&written.value, IN_KUSTOMIZATION) {
                let place = written.place.below(&path);
                let copy = match usage {
                    Use::Resource => self.resource(&root, &reference, &place).await.at(|| place.here()),
                    Use::Plugin => plugins::stage(&mut self.stager, &root, &written.part(&path), &reference).await,
                    _ => self.stager.reference(&root, &mut overlay, &path, &reference, usage).await,
                };
                *json::make(&mut value, &path) = copy?.into();
            }
            charts::stage(&mut self.stager, &root, &written, &mut value, &mut overlay, caller).await?;
            self.stager.open.pop();
            if is_top {
                let keeps_origins = value["buildMetadata"].items().contains(&json!("originAnnotations"));
                json::append(&mut value, "buildMetadata", (!keeps_origins).then(|| json!("originAnnotations")));
                self.stager.staged.keeps_origins = keeps_origins;
            }
            self.stager.staged.sources.overlays.push(overlay);
            self.stager.add(here.join(FILE_NAMES[0]), json::for_go(&value).into_bytes())
        }
        .boxed()
    }

    async fn resource(&mut self, root: &Root, reference: &str, place: &Place) -> Outcome<String> {
        let (target, real) = self.stager.resolve(root, reference, true).await?;
        if real.is_dir() {
            let copy = root.reference(&target.staged(&real));
            return self.folder(Root { folder: real, ..target }, place.clone()).await.map(|()| copy);
        }
        let (staged, text) = self.stager.copy(&target, &real, place).await?;
        if text.content.contains(sops::CIPHERTEXT) {
            let secrets = text.documents().iter().filter(|one| one.value["kind"] == "Secret");
            for secret in secrets.filter(|secret| secret.value.get("sops").is_some()) {
                let name = secret.value.text_at("/metadata/name").to_owned();
                self.stager.staged.encrypted_secrets.push((name, secret.place.of(&["sops".into()])));
            }
        }
        self.stager.staged.sources.resources.insert(staged.clone(), text);
        Ok(root.reference(&staged))
    }
}
