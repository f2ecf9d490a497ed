//! SOPS files: decrypted by the real program, or else with placeholders for their values.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use engine::Finding;
use model::json::Fields;
use model::{Object, ObjectRef};
use programs::Scratch;
use project::PLACEHOLDER;
use serde_json::Value;
use sources::{Failure, Outcome};
use yaml::path;

use crate::documents::{Lines, Place, json, manifests};
use crate::rule;
use crate::state::UnitBuilder;

/// How each value that SOPS has encrypted begins.
pub const CIPHERTEXT: &str = "ENC[AES256_GCM,";

/// The shapes of a SOPS file, by the names that the program has for them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Format {
    Yaml,
    Json,
    Dotenv,
    Ini,
    Binary,
}

impl Format {
    /// The format of `text`, if it is a SOPS file.
    fn of(text: &str, name: &Path) -> Option<Self> {
        if !text.contains(CIPHERTEXT) {
            return None;
        }
        if text.lines().any(|line| line.starts_with("sops_mac=")) {
            return Some(Self::Dotenv);
        }
        if text.lines().any(|line| line == "[sops]") {
            return Some(Self::Ini);
        }
        let first = yaml::parse_all(text).ok()?.into_iter().find(|node| node.at(&path!["sops", "mac"]).is_some())?;
        // A file of no known type is wrapped whole in JSON, under `data`.
        let wrapped = first.entries().len() == 2 && first.get("data").is_some_and(|data| data.text().is_some());
        Some(match text.trim_start_matches('\u{feff}').trim_start().starts_with('{') {
            true if wrapped && name.extension().is_none_or(|extension| extension != "json") => Self::Binary,
            true => Self::Json,
            false => Self::Yaml,
        })
    }
}

/// `bytes` as they are, unless they are a SOPS file: then its plaintext, or its keys with placeholders.
pub(crate) async fn decrypt(builder: &mut UnitBuilder, bytes: Vec<u8>, name: &Path, lines: &Lines) -> Outcome<Vec<u8>> {
    let Some((text, format)) = str::from_utf8(&bytes).ok().and_then(|text| Some((text, Format::of(text, name)?)))
    else {
        return Ok(bytes);
    };
    builder.depends_on(text);
    let (cause, hint) = if builder.renderer.project.secrets_read() {
        match Box::pin(run_sops(builder, text, format)).await? {
            Ok(plain) => {
                builder.has_secrets = true;
                secrets_of(text, &plain, format).iter().for_each(|secret| builder.renderer.decrypted.add(secret));
                return Ok(plain);
            }
            Err(stderr) => (
                format!("sops cannot decrypt it ({stderr})"),
                "name a key that it was encrypted for in `sops.ageKey` or SOPS_AGE_KEY_FILE",
            ),
        }
    } else {
        ("it was not decrypted".to_owned(), "`render --trust` decrypts it with your keys")
    };
    builder.has_placeholders = true;
    let line = text.lines().position(|line| line.contains(CIPHERTEXT)).map_or(1, |index| index + 1);
    let message = format!("this is encrypted with SOPS and {cause}, so placeholders stand for its values");
    let object = manifests::values(text).ok().and_then(|all| Some(ObjectRef::of(all.first()?)));
    let object = object.filter(|key| !key.kind.is_empty() && !key.kind.contains(CIPHERTEXT)).map(|key| key.to_string());
    builder.warn(Finding { object, ..Finding::warning(rule::ENCRYPTED, message).hint(hint).at(lines.at(line)) });
    with_placeholders(text, format).map_err(|failure| failure.at(lines.at(line))).map(String::into_bytes)
}

/// Decrypts the SOPS files that Secrets hold as values, as Flux does.
pub(crate) async fn decrypt_embedded(builder: &mut UnitBuilder, objects: &mut [Object]) -> Outcome<()> {
    for object in objects.iter_mut().filter(|object| object.value["kind"] == "Secret") {
        let decoded = object.value["data"].entries().filter_map(|(key, value)| {
            let text = String::from_utf8(BASE64.decode(value.as_str()?).ok()?).ok()?;
            text.contains(CIPHERTEXT).then(|| (key.clone(), text))
        });
        for (key, text) in decoded.collect::<Vec<_>>() {
            let lines = Lines::Elsewhere(Place::fixed(object.locate(&path!["data", &key])));
            let plain = decrypt(builder, text.into_bytes(), Path::new(&key), &lines).await?;
            object.value["data"][&key] = BASE64.encode(plain).into();
        }
    }
    Ok(())
}

/// The plaintext, or the program's reason for giving none.
async fn run_sops(builder: &UnitBuilder, text: &str, format: Format) -> Outcome<Result<Vec<u8>, String>> {
    let project = &builder.renderer.project;
    let call = match checkout::sops(project, &builder.renderer.programs).await {
        Ok(call) => call,
        Err(error) if engine::Refusal::within(&error).is_some() => return Err(error.into()),
        Err(error) => return Ok(Err(format!("{error:#}"))),
    };
    // Through a file, as the plaintext may be no text. Flux does not check the MAC either.
    let scratch = Scratch::new("sops")?;
    let (plain, format) = (scratch.path().join("plain"), format!("{format:?}").to_lowercase());
    let call = call.args(["decrypt", "--ignore-mac", "--input-type", &format, "--output-type", &format]);
    let call = call.arg("--output").arg(&plain).current_dir(scratch.path());
    let output = call.stdin(text.trim_start_matches('\u{feff}').replace("\r\n", "\n")).output().await?;
    if output.success() {
        return Ok(Ok(fs_err::read(plain)?));
    }
    Ok(Err(output.stderr.lines().next().unwrap_or("no reason given").trim_end_matches('.').to_owned()))
}

/// The values that were encrypted.
fn secrets_of(encrypted: &str, plain: &[u8], format: Format) -> Vec<String> {
    let plain = String::from_utf8_lossy(plain);
    let mut secrets = Vec::new();
    match format {
        Format::Binary => secrets.push(plain.into_owned()),
        Format::Dotenv | Format::Ini => {
            secrets.extend(plain.lines().filter_map(|line| Some(line.split_once('=')?.1.trim().to_owned())));
        }
        Format::Yaml | Format::Json => {
            let documents = |text| manifests::values(text).unwrap_or_default();
            for (encrypted, plain) in documents(encrypted).iter().zip(documents(&plain)) {
                model::json::walk(&plain, &mut |path, value| {
                    // Encrypted comments are items of their list, so indexes do not match.
                    let keys = path.iter().take_while(|segment| matches!(segment, yaml::Segment::Key(_))).count();
                    if let Some(text) = value.scalar().filter(|_| !value.is_boolean())
                        && encrypted.at(&path[..keys]).is_some_and(|was| was.to_string().contains(CIPHERTEXT))
                    {
                        secrets.extend(BASE64.decode(&text).ok().and_then(|bytes| String::from_utf8(bytes).ok()));
                        secrets.push(text);
                    }
                });
            }
        }
    }
    secrets
}

/// `text` with placeholders for its values, if it is a SOPS file.
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) fn undecrypted(text: &str) -> Option<Outcome<String>> {
    Some(with_placeholders(text, Format::of(text, Path::new("file"))?))
}

fn with_placeholders(text: &str, format: Format) -> Outcome<String> {
    match format {
        Format::Binary => Ok(PLACEHOLDER.to_owned()),
        Format::Dotenv | Format::Ini => {
            let content = text.lines().take_while(|line| *line != "[sops]");
            let content = content.filter(|line| !line.starts_with("sops_") && !line.starts_with(['#', ';']));
            let replace = |line: &str| match line.split_once(CIPHERTEXT) {
                Some((key, _)) => format!("{key}{PLACEHOLDER}\n"),
                None => format!("{line}\n"),
            };
            Ok(content.map(replace).collect())
        }
        Format::Yaml | Format::Json => {
            let mut documents = manifests::values(text)?;
            for document in &mut documents {
                if document["kind"].as_str().is_some_and(|kind| kind.starts_with(CIPHERTEXT)) {
                    let message = "even the kind of this object is encrypted, so nothing is known of it";
                    let hint = "encrypt with `--encrypted-regex '^(data|stringData)$'`, as Flux needs";
                    return Err(Failure::unknown(message).hint(hint));
                }
                json::remove(document, &path!["sops"]);
                if document["kind"] == "Secret" && document["data"].is_object() {
                    replace_ciphertext(&mut document["data"], &BASE64.encode(PLACEHOLDER));
                }
                replace_ciphertext(document, PLACEHOLDER);
            }
            Ok(if let [only] = &documents[..] { json::for_go(only) } else { json::stream(&documents) })
        }
    }
}

fn replace_ciphertext(value: &mut Value, placeholder: &str) {
    match value {
        Value::Object(entries) => entries.values_mut().for_each(|child| replace_ciphertext(child, placeholder)),
        Value::Array(items) => {
            items.retain(|item| !item.as_str().is_some_and(|text| text.ends_with(",type:comment]")));
            items.iter_mut().for_each(|child| replace_ciphertext(child, placeholder));
        }
        Value::String(text) if text.starts_with(CIPHERTEXT) => {
            *value = match text.rsplit_once(",type:").map(|(_, kind)| kind) {
                Some("int]" | "float]") => 1.into(),
                Some("bool]") => false.into(),
                _ => placeholder.into(),
            }
        }
        _ => {}
    }
}
