//! A repository's files, and the edits in which cases are written.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use model::json::Fields;
use serde_json::{Value, json};

use crate::data;

pub type Files = BTreeMap<String, File>;

#[derive(Debug, Clone)]
pub enum File {
    Text(String),
    Bytes(Vec<u8>),
    Link(String),
}

impl File {
    pub fn digest(&self) -> String {
        match self {
            Self::Text(text) => engine::sha256(text),
            Self::Bytes(bytes) => engine::sha256(bytes),
            Self::Link(target) => format!("-> {target}"),
        }
    }
}

/// The objects of `shapes.yaml`, which a file can be `like`.
pub struct Shapes(Value);

impl Shapes {
    pub fn read() -> Self {
        Self(yaml::parse_one(&fs_err::read_to_string(data::path("shapes.yaml")).unwrap()).unwrap().to_json())
    }

    /// `edits` has for each path the whole text, null to delete it, or a merge patch for its one document.
    pub fn edit(&self, files: &Files, edits: &Value) -> Files {
        let mut files = files.clone();
        for (path, edit) in edits.entries() {
            let earlier = files.remove(path);
            let file = match edit {
                Value::Null => {
                    assert!(earlier.is_some(), "there is no {path} to delete");
                    continue;
                }
                Value::String(text) => File::Text(text.clone()),
                _ if edit["base64"].is_string() => File::Bytes(STANDARD.decode(edit.text_at("/base64")).unwrap()),
                _ if edit["link"].is_string() => File::Link(edit.text_at("/link").to_owned()),
                _ => File::Text(yaml::to_string(&self.merged(earlier, edit)).unwrap()),
            };
            files.insert(path.clone(), file);
        }
        files
    }

    fn merged(&self, earlier: Option<File>, patch: &Value) -> Value {
        let mut patch = patch.clone();
        let mut document = match (patch.as_object_mut().unwrap().shift_remove("like"), earlier) {
            (Some(name), _) => self.0.get(name.text_at("")).unwrap_or_else(|| panic!("no shape {name}")).clone(),
            (None, Some(File::Text(text))) => yaml::parse_one(&text).unwrap().to_json(),
            (None, _) => json!({}),
        };
        json_patch::merge(&mut document, &patch);
        document
    }
}
