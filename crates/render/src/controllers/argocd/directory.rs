//! A source of plain manifests.

use std::path::Path;

use engine::Finding;
use model::Object;
use model::json::Fields;
use regex::regex;
use serde_json::json;
use sources::paths::has_extension;
use sources::{Failure, Found, Located, Outcome, Tree, glob};

use crate::documents::{Document, Lines, Place, manifests};
use crate::rule;
use crate::state::UnitBuilder;
use crate::tools::go_template::{self, Dialect, MissingKey};
use crate::tools::{kustomize, plain, sops};

/// The objects of `folder`, by the `directory` settings of a source.
pub(super) async fn read(
    builder: &mut UnitBuilder,
    tree: &Tree,
    folder: &Path,
    settings: &Document,
) -> Outcome<Vec<Object>> {
    let mut objects = Vec::new();
    for file in files(tree, folder, settings)? {
        let Some(text) = candidate(tree, &file)? else { continue };
        let is_json = has_extension(&file.relative, &["json"]);
        if !is_json && !is_meant_as_manifest(&text) {
            continue;
        }
        let (text, lines) = plain::read_text(builder, tree, &file.real, &settings.place).await?;
        let documents = manifests::documents(&text, &lines)?;
        require_go_yaml(builder, &text, &lines).await?;
        let hint = match kustomize::is_kustomization(&file.relative) {
            true => "a directory source builds no kustomization; point the source at its folder, or `exclude` it",
            false => "if it is no manifest, `exclude` it, or write `+argocd:skip-file-rendering` in it",
        };
        let explain =
            |finding: Finding| if finding.message.contains("it lacks") { finding.hint(hint) } else { finding };
        objects.extend(plain::objects(builder, documents).map_err(|failure| failure.map(explain))?);
    }
    sops::decrypt_embedded(builder, &mut objects).await?;
    Ok(objects)
}

/// The objects below the folder of an entry point, which no Application describes. Other files are passed over.
pub(crate) async fn read_root(
    builder: &mut UnitBuilder,
    tree: &Tree,
    folder: &Path,
    place: Place,
) -> Outcome<Vec<Object>> {
    let (mut objects, settings) = (Vec::new(), Document { value: json!({"recurse": true}), place });
    for file in files(tree, folder, &settings)? {
        if candidate(tree, &file)?
            .is_some_and(|text| ["apiVersion", "kind", "metadata"].iter().all(|key| text.contains(key)))
        {
            let (text, lines) = plain::read_text(builder, tree, &file.real, &settings.place).await?;
            let mut documents = manifests::documents(&text, &lines)?;
            documents.retain(|document| ["kind", "apiVersion"].iter().any(|key| document.value.get(key).is_some()));
            objects.extend(plain::objects(builder, documents)?);
        }
    }
    sops::decrypt_embedded(builder, &mut objects).await?;
    Ok(objects)
}

fn files(tree: &Tree, folder: &Path, settings: &Document) -> Outcome<Vec<Found>> {
    let pattern =
        |key: &str| settings.value[key].text().map(glob::greedy).transpose().at(|| settings.get(key).place.here());
    let (include, exclude) = (pattern("include")?, pattern("exclude")?);
    tree.files(folder, |name, is_folder| match is_folder {
        true => settings.value["recurse"].is_true() && !folder.join(name).is_symlink(),
        false => {
            (manifests::is_manifest(name) || has_extension(name, &["jsonnet"]))
                && include.as_ref().is_none_or(|pattern| pattern.is_match(name))
                && !exclude.as_ref().is_some_and(|pattern| pattern.is_match(name))
        }
    })
}

/// The text of `file`, unless it asks to be passed over.
fn candidate(tree: &Tree, file: &Found) -> Outcome<Option<String>> {
    let text = String::from_utf8_lossy(&manifests::from_utf16(&tree.read(&file.real)?)).into_owned();
    if text.contains("+argocd:skip-file-rendering") {
        return Ok(None);
    }
    if has_extension(&file.relative, &["jsonnet"]) {
        let name = tree.describe(&file.real);
        return Err(Failure::unknown(format!("`{name}` is Jsonnet, which is not evaluated")));
    }
    Ok(Some(text))
}

/// Argo CD passes over a YAML file only if its first document has no `kind`, and the text lacks the usual keys.
fn is_meant_as_manifest(text: &str) -> bool {
    let has_kind = || {
        let documents =
            manifests::split(text).map(|document| yaml::parse_all(document).map(|all| all.into_iter().next()));
        let first = documents.filter_map(Result::transpose).next();
        first.is_some_and(|first| first.is_ok_and(|first| first.to_json()["kind"].text().is_some()))
    };
    ["apiVersion:", "kind:", "metadata:"].iter().all(|key| text.contains(key)) || (text.contains("kind") && has_kind())
}

/// Go refuses some tabs, `\/` and a `?` between brackets, all of which YAML allows. helm has its reader, and is asked.
async fn require_go_yaml(builder: &UnitBuilder, text: &str, lines: &Lines) -> Outcome<()> {
    let suspect = regex!(r#"(?m-u)^[ -]*\t|\\/|[:-] +[\[{][[:print:]]*\?"#);
    // What starts with a brace is read as JSON.
    if text.trim_start().starts_with('{') || !suspect.is_match(text) {
        return Ok(());
    }
    let (mut sets, mut starts, mut line) = (Vec::new(), Vec::new(), 0);
    for document in manifests::split(text) {
        if suspect.is_match(document) {
            sets.push(json!({"text": document}));
            starts.push(line);
        }
        line += document.matches('\n').count();
    }
    let ask = ["{{ (fromYaml .text).Error }}".to_owned()];
    let answers = go_template::run(builder, Dialect::ArgoCd(MissingKey::Zero), &ask, &sets).await?;
    let complaint = regex!(r"^error converting YAML to JSON: yaml: (?:line ([0-9]+): )?(.*)");
    for (answer, start) in answers.iter().flatten().zip(starts) {
        if let Some(found) = complaint.captures(answer) {
            let line = start + found.get(1).and_then(|line| line.as_str().parse().ok()).unwrap_or(1);
            return Err(
                Failure::broken(rule::YAML, format!("Argo CD cannot read this YAML: {}", &found[2])).at(lines.at(line))
            );
        }
    }
    Ok(())
}
