//! Generators, transformers and validators. Built-in ones are vetted; no other is run.

use std::path::Path;

use futures::FutureExt;
use futures::future::BoxFuture;
use model::json::Fields;
use yaml::path;

use super::references::IN_PLUGIN;
use super::stage::{MAX_NESTING, Site, Stager, read_kustomization};
use super::{Overlay, file_in};
use crate::failure::{Failure, Located, Outcome, rule};
use crate::json;
use crate::manifests;
use crate::trace::{Lines, Place};

/// Ends folders that list one another many times over.
const MAX_READS: usize = 2_000;

impl Stager<'_> {
    /// The plugin settings in a file, or in a folder that only lists such files, as inline text.
    pub fn plugins_at<'b>(
        &'b mut self,
        site: &'b Site,
        target: &'b Site,
        real: &'b Path,
        place: &'b Place,
        overlay: &'b mut Overlay,
    ) -> BoxFuture<'b, Outcome<String>> {
        async move {
            self.plugin_reads += 1;
            if self.plugin_reads > MAX_READS || self.open.len() > MAX_NESTING {
                let message =
                    format!("plugin settings pass the limit of {MAX_READS} files, or of {MAX_NESTING} levels");
                return Err(Failure::broken(rule::LIMIT, message));
            }
            let Some(file) = file_in(real) else {
                let (bytes, text) = self.read(target, real, place).await?;
                return self.plugins(site, manifests::as_text(&bytes, &text.lines)?, &text.lines, overlay).await;
            };
            let inner = Site { folder: real.to_owned(), ..target.clone() };
            let list = read_kustomization(&inner, &file, place)?;
            let only_lists = list
                .value
                .entries()
                .all(|(key, _)| ["apiVersion", "kind", "metadata", "resources"].contains(&key.as_str()));
            if !only_lists || self.open.contains(&inner.folder) {
                return Err(Failure::unknown(
                    "this folder builds the settings of plugins, so what they read cannot be vetted",
                ));
            }
            self.open.push(inner.folder.clone());
            let mut all = String::new();
            for item in list.get("resources").items() {
                let real = inner.tree.resolve(real, item.value.text().unwrap_or_default()).at(|| item.place.here())?;
                all += &self.plugins_at(site, &inner, &real, &item.place, overlay).await?;
            }
            self.open.pop();
            Ok(all)
        }
        .boxed()
    }

    /// The plugin settings in `text`, written anew with their references vetted.
    pub fn plugins<'b>(
        &'b mut self,
        site: &'b Site,
        text: &'b str,
        lines: &'b Lines,
        overlay: &'b mut Overlay,
    ) -> BoxFuture<'b, Outcome<String>> {
        async move {
            let mut all = Vec::new();
            for plugin in manifests::flatten(manifests::documents(text, lines)?) {
                let kind = plugin.value["kind"].text().unwrap_or("a plugin");
                if plugin.value["apiVersion"] != "builtin" || kind.starts_with("HelmChart") || kind.ends_with("List") {
                    let message = format!("{kind} is a Kustomize plugin, and no plugin that a repository names is run");
                    return Err(Failure::unknown(message).at(plugin.place.of(&path!["kind"])));
                }
                let (mut value, mut own) = (plugin.value.clone(), Overlay::new(plugin.clone(), overlay.folder.clone()));
                self.follow(site, &plugin, IN_PLUGIN, &mut value, &mut own).await?;
                self.staged.sources.overlays.push(own);
                all.push(value);
            }
            Ok(json::stream(&all))
        }
        .boxed()
    }
}
