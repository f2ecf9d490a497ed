//! Kustomize builds.
//!
//! With the settings that Flux uses, kustomize reads any path and fetches any URL. So it never sees the
//! repository: `stage` copies what a build needs, and rewrites each reference to name the copy.

mod charts;
mod generate;
mod overlay;
mod plugins;
pub(crate) mod references;
mod run;
mod stage;
mod trace;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use yaml::path;

pub(crate) use overlay::Overlay;
pub(crate) use run::build_files;

use crate::failure::{Failure, Outcome, rule};
use crate::session::Job;
use crate::trace::{Place, Written};
use crate::tree::Tree;
use crate::{json, manifests, sops};
use model::Object;
use model::json::Fields;

/// The names that a kustomization file may have.
pub(crate) const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const ORIGIN: &str = "config.kubernetes.io/origin";

/// The kustomization file of `folder`, if it has one.
pub(crate) fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// A folder to build, and what a controller adds to its kustomization file.
pub(crate) struct Build<'a> {
    pub tree: &'a Tree,
    pub folder: &'a Path,
    /// What names the folder.
    pub place: Place,
    /// Keys of a kustomization file. Lists are added to, mappings merged, and anything else replaced.
    pub edits: Option<Written>,
    /// More patterns, beside those of `.sourceignore`, for what a folder without a kustomization file leaves out.
    pub ignore: Option<String>,
    /// Whether `helmCharts` are rendered, as with `--enable-helm`.
    pub enable_helm: bool,
}

/// What kustomize printed, before it is read.
pub(crate) struct Built {
    output: String,
    sources: Arc<trace::Sources>,
    keeps_origins: bool,
    /// Whether a SOPS file went into it.
    pub had_encrypted: bool,
}

impl Build<'_> {
    /// Builds the folder. One with no kustomization file stands for all manifests below it, as in Flux.
    pub async fn run(self, job: &mut Job) -> Outcome<Built> {
        let staged = stage::stage(job, &self).await?;
        let (keeps_origins, had_encrypted) = (staged.keeps_origins, staged.had_encrypted);
        let (output, sources) = Box::pin(run::build(job, staged)).await?;
        Ok(Built { output, sources, keeps_origins, had_encrypted })
    }

    /// The objects of the folder.
    pub async fn objects(self, job: &mut Job) -> Outcome<Vec<Object>> {
        let mut objects: Vec<_> = self.run(job).await?.objects()?.into_iter().map(|(object, _)| object).collect();
        objects.iter().try_for_each(|object| job.admit(&object.value))?;
        sops::open_embedded(job, &mut objects).await?;
        Ok(objects)
    }
}

impl Built {
    /// Each object, with its text.
    pub fn objects(&self) -> Outcome<Vec<(Object, &str)>> {
        let mut objects = Vec::new();
        for text in manifests::split(&self.output) {
            for mut value in manifests::values(text).map_err(|error| Failure::yaml(&error))? {
                let origin = value["metadata"]["annotations"][ORIGIN].text().map(str::to_owned);
                self.clean(&mut value);
                let sources = self.sources.clone();
                let locate = move |object: &Value, field: &[_]| sources.locate(origin.as_deref(), object, field);
                objects.push((Object::traced(value, locate), text));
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

/// Removes an annotation, and `annotations` too if it was the only one.
pub(crate) fn take_annotation(object: &mut Value, name: &str) -> Option<String> {
    let taken = json::remove(object, &path!["metadata", "annotations", name])?;
    if object["metadata"]["annotations"].entries().next().is_none() {
        json::remove(object, &path!["metadata", "annotations"]);
    }
    taken.scalar()
}

/// Sets the `labels` and `annotations` of `metadata` on `object`.
pub(crate) fn add_metadata(object: &mut Value, metadata: &Value) {
    for part in ["labels", "annotations"] {
        for (key, value) in metadata[part].entries() {
            *json::make(object, &path!["metadata", part, key]) = value.clone();
        }
    }
}

/// `object` with `metadata`, of which the user wrote the part in `common`.
pub(crate) fn with_metadata(mut object: Object, metadata: &Value, common: &Written) -> Object {
    add_metadata(&mut object.value, metadata);
    if common.value.is_null() {
        return object;
    }
    let common = common.clone();
    object.traced_first(move |field| match field {
        [top, rest @ ..] if *top == "metadata".into() && rest.len() == 2 => {
            common.value.at(rest).map(|_| common.place.of(rest))
        }
        _ => None,
    })
}

/// A controller's `patches`, with nothing in them that names a file.
pub(crate) fn inline_patches(patches: &Written) -> Outcome<Vec<Value>> {
    let inline = |patch: Written| {
        let Some(text) = patch.value["patch"].text() else {
            return Err(Failure::broken(rule::INVALID, "a patch needs its text in `patch`").at(patch.place.here()));
        };
        run::refuse_bomb(text, &patch.get("patch").inner_lines())?;
        Ok(serde_json::json!({"patch": text, "target": patch.value["target"]}))
    };
    patches.items().into_iter().map(inline).collect()
}
