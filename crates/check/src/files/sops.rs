//! SOPS files, without a key: whether they are encrypted, and which of their values change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use engine::{Finding, Location};
use model::json::{Fields, walk};
use model::{ObjectRef, some_of};
use project::Project;
use regex::Regex;
use render::CIPHERTEXT;
use serde_json::Value;
use yaml::path;

use crate::rules::UNENCRYPTED;
use crate::working_tree::Edited;
use crate::{Highlight, Topic};

pub(super) fn in_the_clear(project: &Project, edited: &[Edited]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for Edited { file, before } in edited.iter().filter(|one| one.file.text.contains("Secret")) {
        let known: Vec<_> = plain_secrets(before.as_deref().unwrap_or_default())
            .into_iter()
            .map(|(key, names, _)| (key, names))
            .collect();
        let plain = plain_secrets(&file.text);
        let Some(settings) = plain.first().and_then(|_| settings_for(project, &file.path)) else { continue };
        for (key, names, line) in plain {
            let message = format!(
                "{key} has {} in the clear, in a file that {} says to encrypt",
                some_of(&names),
                settings.display()
            );
            let hint = "run `sops encrypt --in-place` on the file; if it has been pushed, change the secret too";
            let finding = Finding::error(UNENCRYPTED, message).hint(hint).at(Location::new(&file.path, line));
            let new = !known.contains(&(key.clone(), names));
            findings.push(Finding { new, object: Some(key.to_string()), namespace: key.namespace, ..finding });
        }
    }
    findings
}

/// Each Secret with values that are neither encrypted nor filled in later, with their keys and its line.
fn plain_secrets(text: &str) -> Vec<(ObjectRef, Vec<String>, usize)> {
    let is_plain = |value: &Value| {
        value.given().is_some_and(|text| ![CIPHERTEXT, "${", "{{", "<path:"].iter().any(|sign| text.contains(sign)))
    };
    let of_document = |document: &yaml::Node| {
        let secret =
            Some(document.to_json()).filter(|object| object["kind"] == "Secret" && object["apiVersion"] == "v1")?;
        // An encrypted file may leave values out on purpose, by a setting that it records.
        let chosen = ["encrypted_regex", "unencrypted_regex", "encrypted_suffix"]
            .iter()
            .find_map(|key| secret["sops"][key].text());
        let entries = secret["data"].entries().chain(secret["stringData"].entries());
        let entries = entries
            .filter(|(key, _)| !key.ends_with("_unencrypted") && chosen.is_none_or(|choice| choice.contains("data")));
        let names: Vec<_> = entries.filter(|(_, value)| is_plain(value)).map(|(key, _)| format!("`{key}`")).collect();
        (!names.is_empty()).then(|| (ObjectRef::of(&secret), names, document.line_of(&path!["kind"])))
    };
    yaml::parse_all(text).unwrap_or_default().iter().filter_map(of_document).collect()
}

/// The nearest `.sops.yaml`, if a rule of it picks `file` out.
fn settings_for(project: &Project, file: &Path) -> Option<PathBuf> {
    let (top, real) = (checkout::top(project), project.root.join(file));
    let folder = real
        .ancestors()
        .skip(1)
        .take_while(|folder| folder.starts_with(top))
        .find(|folder| folder.join(".sops.yaml").is_file())?;
    let settings = sources::paths::relative(&project.root, &folder.join(".sops.yaml"));
    let rules = yaml::parse_one(&checkout::read(project, &settings).ok()?).ok()?.to_json();
    let name = real.strip_prefix(folder).ok()?.to_str()?;
    let picks = |rule: &Value| {
        rule["path_regex"]
            .text()
            .and_then(|pattern| Regex::new(pattern).ok())
            .is_some_and(|pattern| pattern.is_match(name))
    };
    rules["creation_rules"].items().iter().any(picks).then_some(settings)
}

/// `sops edit` keeps the ciphertext of a value that stays.
pub(super) fn changed_keys(Edited { file, before }: &Edited) -> Option<Highlight> {
    let (old, new) = (ciphertexts(before.as_deref().unwrap_or_default()), ciphertexts(&file.text));
    let added: Vec<_> = new.keys().filter(|key| !old.contains_key(*key)).collect();
    let removed: Vec<_> = old.keys().filter(|key| !new.contains_key(*key)).collect();
    let changed: Vec<_> = new.keys().filter(|key| old.get(*key).is_some_and(|was| *was != new[*key])).collect();
    let verb = if changed.len() > 1 && changed.len() + added.len() == new.len() {
        "changes or encrypts anew"
    } else {
        "changes"
    };
    let parts =
        [("adds", added), (verb, changed), ("removes", removed)].into_iter().filter(|(_, keys)| !keys.is_empty());
    let parts: Vec<_> = parts.map(|(verb, keys)| format!("{verb} {}", some_of(keys))).collect();
    (!parts.is_empty())
        .then(|| Highlight::new(Topic::Encrypted, None, format!("{}: {}", file.path.display(), parts.join("; ")), None))
}

/// The encrypted values of a YAML or dotenv file, by their paths.
fn ciphertexts(text: &str) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    if text.lines().any(|line| line.starts_with("sops_mac=")) {
        let pairs = text
            .lines()
            .filter_map(|line| line.split_once('='))
            .filter(|(key, _)| !key.starts_with("sops_") && !key.starts_with('#'));
        found.extend(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())));
    } else if text.contains(CIPHERTEXT) {
        let documents = yaml::parse_all(text).unwrap_or_default();
        for document in documents.iter().map(yaml::Node::to_json) {
            let owner =
                if documents.len() > 1 { format!(" of {}", document.text_at("/metadata/name")) } else { String::new() };
            walk(&document, &mut |path, value| {
                if let Some(text) =
                    value.as_str().filter(|text| text.starts_with(CIPHERTEXT) && path.first() != Some(&"sops".into()))
                {
                    found.insert(yaml::display_path(path) + &owner, text.to_owned());
                }
            });
        }
    }
    found
}
