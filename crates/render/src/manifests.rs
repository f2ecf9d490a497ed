//! From YAML text to objects.

use std::path::Path;

use model::Object;
use model::json::Fields;
use serde_json::Value;
use yaml::path;

use crate::failure::{Failure, Located, Outcome, rule};
use crate::paths::{has_extension, is_hidden};
use crate::session::Job;
use crate::sops;
use crate::trace::{Lines, Place, Written};
use crate::tree::Tree;

/// The endings of files that hold manifests.
pub(crate) const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

pub(crate) fn as_text<'a>(bytes: &'a [u8], lines: &Lines) -> Outcome<&'a str> {
    yaml::as_text(bytes).map_err(|error| {
        Failure::broken(rule::YAML, error.message).hint("save the file as UTF-8").at(lines.at(error.line))
    })
}

/// Every document of `text` that is not empty.
pub(crate) fn documents(text: &str, lines: &Lines) -> Outcome<Vec<Written>> {
    let nodes = yaml::parse_all(text).map_err(|error| Failure::yaml(&error).at(lines.at(error.line)))?;
    Ok(nodes.into_iter().map(|node| Written::parsed(node, lines.clone())).collect())
}

/// The mapping that `text` holds; an empty one if it holds nothing.
pub(crate) fn mapping(text: &str, lines: &Lines) -> Outcome<Written> {
    let first = documents(text, lines)?.into_iter().next();
    match first {
        Some(document) if document.value.is_object() => Ok(document),
        Some(other) => Err(Failure::broken(rule::YAML, "keys and values are expected here").at(other.place.here())),
        None => Ok(Written { value: serde_json::json!({}), place: Place::fixed(lines.at(1)) }),
    }
}

fn is_list(document: &Value) -> bool {
    document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
        && document.get("items").is_some_and(|items| items.is_array() || items.is_null())
}

/// `documents`, with the items of each `List` in its place.
pub(crate) fn flatten(documents: Vec<Written>) -> Vec<Written> {
    let expand = |one: Written| if is_list(&one.value) { flatten(one.get("items").items()) } else { vec![one] };
    documents.into_iter().flat_map(expand).collect()
}

/// The objects of what a program printed.
pub(crate) fn values(text: &str) -> Result<Vec<Value>, yaml::Error> {
    fn add(mut document: Value, all: &mut Vec<Value>) {
        if !is_list(&document) {
            all.push(document);
        } else if let Value::Array(items) = document["items"].take() {
            items.into_iter().for_each(|item| add(item, all));
        }
    }
    let mut all = Vec::new();
    yaml::parse_all(text)?.iter().for_each(|node| add(node.to_json(), &mut all));
    Ok(all)
}

/// The documents of what helm or kustomize printed, each as text.
pub(crate) fn split(output: &str) -> impl Iterator<Item = &str> {
    let starts = output.match_indices("\n---\n").map(|(position, _)| position + 1);
    let ends = starts.clone().chain([output.len()]);
    [0].into_iter().chain(starts).zip(ends).map(|(start, end)| &output[start..end])
}

/// Refuses a document that no API server could be asked about.
pub(crate) fn require_object(document: &Value) -> Outcome<()> {
    let name = document["metadata"].get("name").or(document["metadata"].get("generateName"));
    let fields = [("apiVersion", document.get("apiVersion")), ("kind", document.get("kind")), ("metadata.name", name)];
    match fields.into_iter().find(|(_, value)| value.and_then(Fields::text).is_none()) {
        Some((field, Some(other))) if other.scalar().is_some_and(|text| !text.is_empty()) => {
            Err(Failure::broken(rule::YAML, format!("`{field}` is read as {other}, which is not text"))
                .hint("quote it"))
        }
        Some((field, _)) => {
            Err(Failure::broken(rule::YAML, format!("this is no Kubernetes object: it lacks `{field}`")))
        }
        None => Ok(()),
    }
}

fn object(document: Written) -> Object {
    let Written { value, place } = document;
    Object::traced(value, move |_, field| place.of(field))
}

/// The text of a file, decrypted if need be, and its lines.
pub(crate) async fn read(job: &mut Job, tree: &Tree, file: &Path, named_at: &Place) -> Outcome<(String, Lines)> {
    let lines = tree.lines(file, named_at);
    let bytes = sops::open(job, tree.read(file).at(|| named_at.here())?, file, &lines).await?;
    job.reading.spend(bytes.len()).at(|| named_at.here())?;
    Ok((as_text(&bytes, &lines)?.to_owned(), lines))
}

/// The objects among `documents`, all of which must be objects.
pub(crate) fn objects(job: &mut Job, documents: Vec<Written>) -> Outcome<Vec<Object>> {
    let checked = flatten(documents).into_iter().map(|document| {
        require_object(&document.value).at(|| document.place.of(&path!["metadata", "name"]))?;
        job.admit(&document.value).at(|| document.place.here())?;
        job.depends_on(document.value.to_string());
        Ok(object(document))
    });
    checked.collect()
}

/// The objects of one file, or of all manifest files below a folder.
pub(crate) async fn read_plain(job: &mut Job, tree: &Tree, path: &Path, named_at: &Place) -> Outcome<Vec<Object>> {
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        let project_file = job.session.project.root.join(project::FILE_NAME);
        let found =
            tree.walk(path, |name, is_folder| !is_hidden(name) && (is_folder || has_extension(name, &EXTENSIONS)))?;
        files = found.into_iter().filter(|found| !found.is_folder).map(|found| found.real).collect();
        files.retain(|file| *file != project_file);
    }
    let mut all = Vec::new();
    for file in files {
        let (text, lines) = read(job, tree, &file, named_at).await?;
        all.extend(objects(job, documents(&text, &lines)?)?);
    }
    sops::open_embedded(job, &mut all).await?;
    Ok(all)
}
