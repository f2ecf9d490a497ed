//! SOPS files, without a key: whether they are encrypted, and which of their values change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use engine::{Finding, Location};
use model::json::{Fields, walk};
use model::{ObjectRef, some_of};
use project::Project;
use regex::{Regex, regex};
use render::CIPHERTEXT;
use serde_json::Value;
use yaml::path;

use crate::rules::UNENCRYPTED;
use crate::working_tree::Edited;
use crate::{Highlight, Topic};

/// By custom, a file with one of these in its name is encrypted.
const ENCRYPTED: [&str; 2] = ["sops", "enc"];
/// The keys of Argo CD's repository and cluster Secrets that are no credentials.
const ARGO_SETTINGS: [&str; 7] = ["enableOCI", "insecure", "name", "project", "server", "type", "url"];

pub(super) fn in_the_clear(project: &Project, edited: &[Edited]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let is_meant = |one: &&Edited| !is_named(&one.file.path, &["example", "sample", "template", "tmpl"]);
    findings.extend(edited.iter().filter(is_meant).filter_map(|one| of_dotenv(project, one)));
    for Edited { file, before } in edited.iter().filter(is_meant).filter(|one| one.file.text.contains("Secret")) {
        let known: Vec<_> = plain_secrets(before.as_deref().unwrap_or_default())
            .into_iter()
            .map(|(key, names, _)| (key, names))
            .collect();
        let plain = plain_secrets(&file.text);
        let Some(settings) = plain.first().and_then(|_| settings_for(project, &file.path)) else { continue };
        for (key, names, line) in plain {
            let finding = unencrypted(&key.to_string(), &names, &settings).at(Location::new(&file.path, line));
            let new = !known.contains(&(key.clone(), names));
            findings.push(Finding { new, object: Some(key.to_string()), namespace: key.namespace, ..finding });
        }
    }
    findings
}

fn unencrypted(holder: &str, names: &[String], settings: &Path) -> Finding {
    let (names, settings) = (some_of(names), settings.display());
    Finding::error(UNENCRYPTED, format!("{holder} has {names} in the clear, in a file that {settings} says to encrypt"))
        .hint("run `sops encrypt --in-place` on the file; if it has been pushed, change the secret too")
}

/// Only its name tells that such a file is meant to be secret.
fn of_dotenv(project: &Project, Edited { file, before }: &Edited) -> Option<Finding> {
    let plain = |text: &str| -> Vec<String> {
        let is_encrypted = text.contains("sops_mac=");
        dotenv_pairs(text)
            .filter(|(_, value)| !is_encrypted && is_plain(value.trim()))
            .map(|(key, _)| format!("`{key}`"))
            .collect()
    };
    let is_one = file.path.extension().is_some_and(|extension| extension == "env") && is_named(&file.path, &ENCRYPTED);
    let names = is_one.then(|| plain(&file.text)).filter(|names| !names.is_empty())?;
    // Without a line, the report quotes none.
    let finding = unencrypted(&file.path.display().to_string(), &names, &settings_for(project, &file.path)?);
    let new = before.as_deref().is_none_or(|old| plain(old) != names);
    Some(Finding { new, file: Some(file.path.clone()), ..finding })
}

fn dotenv_pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('='))
}

/// Whether one of `words` stands in the name of `file`.
fn is_named(file: &Path, words: &[&str]) -> bool {
    file.file_name().unwrap_or_default().to_string_lossy().split(['.', '-', '_']).any(|word| words.contains(&word))
}

/// Whether `value` is neither encrypted, nor filled in later by a variable, a template or a vault.
fn is_plain(value: &str) -> bool {
    !value.is_empty()
        && ![CIPHERTEXT, "${", "{{", "<path:"].iter().any(|sign| value.contains(sign))
        && !regex!(r"^(\$[A-Z_][A-Z0-9_]*$|ref\+[a-z0-9]+://|vault:|op://)").is_match(value)
}

/// Each Secret with values that are neither encrypted nor filled in later, with their keys and its line.
fn plain_secrets(text: &str) -> Vec<(ObjectRef, Vec<String>, usize)> {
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
        let is_of_argo = secret["metadata"]["labels"]["argocd.argoproj.io/secret-type"].is_string();
        let entries = entries.filter(|(key, _)| !is_of_argo || !ARGO_SETTINGS.contains(&key.as_str()));
        let names: Vec<_> = entries
            .filter(|(_, value)| value.given().is_some_and(|text| is_plain(&text)))
            .map(|(key, _)| format!("`{key}`"))
            .collect();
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
        match rule["path_regex"].text() {
            Some(pattern) => Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(name)),
            // It only says which key to use.
            None => is_named(file, &ENCRYPTED),
        }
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
        let pairs = dotenv_pairs(text).filter(|(key, _)| !key.starts_with("sops_"));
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
