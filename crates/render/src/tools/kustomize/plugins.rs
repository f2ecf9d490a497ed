//! Generators, transformers and validators. Built-in ones are checked; no other is run.

use std::path::Path;

use futures::FutureExt;
use futures::future::BoxFuture;
use model::json::Fields;
use sources::{Failure, Located, Outcome};
use yaml::path;

use super::kustomization::{file_in, read_kustomization};
use super::overlay::Overlay;
use super::references::{self, IN_PLUGIN, Use};
use super::stager::{MAX_NESTING, Root, Stager};
use crate::documents::{Document, Lines, Place, json, manifests};
use crate::rule;

/// Ends folders that list one another many times over.
const MAX_READS: usize = 2_000;

/// The settings that an `entry` of `generators`, `transformers` or `validators` stands for, as inline text.
pub(super) async fn stage(stager: &mut Stager<'_>, root: &Root, entry: &Document, reference: &str) -> Outcome<String> {
    if Use::Plugin.is_inline(reference) {
        manifests::check_aliases(reference, &entry.inner_lines())?;
        return of_text(stager, root, reference, &entry.inner_lines()).await;
    }
    let (target, real) = stager.resolve(root, reference, false).await.at(|| entry.place.here())?;
    of_path(stager, root, &target, &real, &entry.place).await.at(|| entry.place.here())
}

/// The settings in a file, or in a folder that only lists such files.
fn of_path<'a>(
    stager: &'a mut Stager<'_>,
    root: &'a Root,
    target: &'a Root,
    real: &'a Path,
    place: &'a Place,
) -> BoxFuture<'a, Outcome<String>> {
    async move {
        stager.plugin_reads += 1;
        if stager.plugin_reads > MAX_READS || stager.open.len() > MAX_NESTING {
            let message = format!("plugin settings pass the limit of {MAX_READS} files, or of {MAX_NESTING} levels");
            return Err(Failure::broken(rule::LIMIT, message));
        }
        let Some(file) = file_in(&target.tree, real) else {
            let (bytes, text) = stager.read(target, real, place).await?;
            return of_text(stager, root, manifests::as_text(&bytes, &text.lines)?, &text.lines).await;
        };
        let list = read_kustomization(&target.tree, real, &file, place)?;
        let allowed = ["apiVersion", "kind", "metadata", "resources"];
        let only_lists = list.value.entries().all(|(key, _)| allowed.contains(&key.as_str()));
        if !only_lists || stager.open.iter().any(|folder| folder == real) {
            let message = "this folder builds the settings of plugins, so what they read cannot be checked";
            return Err(Failure::unknown(message));
        }
        stager.open.push(real.to_owned());
        let mut all = String::new();
        for item in list.get("resources").items() {
            let real = target.tree.resolve(real, item.value.text().unwrap_or_default()).at(|| item.place.here())?;
            all += &of_path(stager, root, target, &real, &item.place).await?;
        }
        stager.open.pop();
        Ok(all)
    }
    .boxed()
}

/// The settings in `text`, rewritten to name the staged copies.
async fn of_text(stager: &mut Stager<'_>, root: &Root, text: &str, lines: &Lines) -> Outcome<String> {
    let mut all = Vec::new();
    for plugin in manifests::flatten(manifests::documents(text, lines)?) {
        let kind = plugin.value["kind"].text().unwrap_or("a plugin");
        if plugin.value["apiVersion"] != "builtin" || kind.starts_with("HelmChart") || kind.ends_with("List") {
            let message = format!("{kind} is a Kustomize plugin, and no plugin that a repository names is run");
            return Err(Failure::unknown(message).at(plugin.place.of(&path!["kind"])));
        }
        let (mut value, mut own) = (plugin.value.clone(), Overlay::new(plugin, root.staged(&root.folder)));
        for (path, reference, usage) in references::find(&value, IN_PLUGIN) {
            *json::make(&mut value, &path) = stager.reference(root, &mut own, &path, &reference, usage).await?.into();
        }
        stager.staged.sources.overlays.push(own);
        all.push(value);
    }
    Ok(json::stream(&all))
}
