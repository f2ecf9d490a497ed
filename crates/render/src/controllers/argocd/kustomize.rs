//! A Kustomize source, with the edits that Argo CD makes to its kustomization file.

use std::path::Path;

use model::Object;
use model::json::Fields;
use serde_json::{Value, json};
use sources::{Outcome, Tree};
use yaml::{Segment, path};

use super::source::Source;
use crate::documents::{Document, Place, json};
use crate::state::UnitBuilder;
use crate::tools::kustomize::{Build, Caller, components, file_in, read_kustomization};

pub(super) async fn render(
    builder: &mut UnitBuilder,
    source: &Source<'_>,
    tree: &Tree,
    folder: &Path,
) -> Outcome<Vec<Object>> {
    let settings = source.own.get("kustomize");
    let given = &settings.value;
    let mut edits = json!({});
    let copied = ["namePrefix", "nameSuffix", "namespace", "patches"];
    for key in copied.into_iter().filter(|key| !given[key].is_null() && given[key] != "") {
        edits[key] = given[key].clone();
    }
    let expanded = |key: &str, expands: bool| -> Value {
        let text = |value: &Value| value.scalar().map(|text| if expands { source.expand(&text) } else { text });
        given[key].entries().map(|(name, value)| (name.clone(), json!(text(value)))).collect()
    };
    if given["commonLabels"].is_object() && given["labelWithoutSelector"].is_true() {
        let pairs = expanded("commonLabels", true);
        edits["labels"] = json!([{"pairs": pairs, "includeTemplates": given["labelIncludeTemplates"].is_true()}]);
    } else if given["commonLabels"].is_object() {
        edits["commonLabels"] = expanded("commonLabels", true);
    }
    if given["commonAnnotations"].is_object() {
        edits["commonAnnotations"] = expanded("commonAnnotations", given["commonAnnotationsEnvsubst"].is_true());
    }
    let count = |replicas: &Value| json!({"name": replicas["name"], "count": replicas["count"].scalar().and_then(|count| count.parse::<u64>().ok())});
    json::append(&mut edits, "components", components(given, tree, folder));
    json::append(&mut edits, "replicas", given["replicas"].items().iter().map(count));
    let images = given["images"].items().iter().filter_map(Fields::text);
    json::append(&mut edits, "images", images.map(|text| image(&source.expand(text))));
    builder.has_placeholders |= json::has_placeholder(&edits);
    require_new(&settings, &edits, tree, folder)?;
    let capabilities = ["kubeVersion", "apiVersions"].map(|key| (key, given[key].clone()));
    let capabilities =
        capabilities.into_iter().filter(|(_, value)| value.text().is_some() || !value.items().is_empty());
    let caller = Caller::ArgoCd { capabilities: &capabilities.collect() };

    let place = Place::new(move |path| match path {
        [Segment::Key(key), _, _, name @ ..] if key == "labels" => {
            settings.place.of(&[&path!["commonLabels"], name].concat())
        }
        other => settings.place.of(other),
    });
    let (edits, place) = (Some(Document { value: edits, place }), source.own.get("path").place);
    Build { tree, folder, place, edits, caller }.objects(builder).await
}

/// Unless it is forced, `kustomize edit` adds no label or annotation that the file has already.
fn require_new(settings: &Document, edits: &Value, tree: &Tree, folder: &Path) -> Outcome<()> {
    for (key, force) in [("commonLabels", "forceCommonLabels"), ("commonAnnotations", "forceCommonAnnotations")] {
        let Some(file) = file_in(tree, folder).filter(|_| edits[key].is_object() && !settings.value[force].is_true())
        else {
            continue;
        };
        let own = read_kustomization(tree, folder, &file, &settings.place)?.value;
        if let Some((name, _)) = edits[key].entries().find(|(name, _)| own[key].get(name).is_some()) {
            let failure = settings.part(&path![key, name]).invalid(format!("the kustomization has `{name}` already"));
            return Err(failure.hint(format!("set `{force}: true` to replace it")));
        }
    }
    Ok(())
}

/// `[OLD=]NAME[:TAG][@DIGEST]` as an entry of `images`. A part that is `*` keeps what the file has.
fn image(text: &str) -> Value {
    let (old, new) = text.split_once('=').map_or((None, text), |(old, new)| (Some(old), new));
    let (new, digest) = new.split_once('@').map_or((new, None), |(new, digest)| (new, Some(digest)));
    let (name, tag) =
        new.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or((new, None), |(name, tag)| (name, Some(tag)));
    let parts = [("name", old.or(Some(name))), ("newName", old.map(|_| name)), ("newTag", tag), ("digest", digest)];
    parts.into_iter().filter_map(|(key, part)| Some((key, part?))).collect()
}
