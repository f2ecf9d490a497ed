//! A file or inline text of a build, and which of its documents an object came from.

use std::collections::HashMap;
use std::sync::OnceLock;

use model::json::Fields;
use serde_json::Value;

use crate::documents::{Document, Lines, manifests};

/// A file or an inline text, which is parsed only if a field is traced to it.
pub(super) struct Text {
    pub content: String,
    pub lines: Lines,
    documents: OnceLock<Vec<Document>>,
    /// The positions of the documents.
    by_name: OnceLock<HashMap<String, Vec<usize>>>,
}

impl Text {
    pub fn new(content: String, lines: Lines) -> Self {
        Self { content, lines, documents: OnceLock::new(), by_name: OnceLock::new() }
    }

    pub fn documents(&self) -> &[Document] {
        self.documents
            .get_or_init(|| manifests::flatten(manifests::documents(&self.content, &self.lines).unwrap_or_default()))
    }

    /// The document that `object` was made from. One that kept its name is found without a look at the others.
    pub fn source_of(&self, object: &Value) -> Option<&Document> {
        let documents = self.documents();
        let by_name = self.by_name.get_or_init(|| {
            let mut positions = HashMap::<_, Vec<_>>::new();
            for (position, document) in documents.iter().enumerate() {
                positions.entry(name_of(&document.value).to_owned()).or_default().push(position);
            }
            positions
        });
        let same_name = by_name.get(name_of(object)).into_iter().flatten().map(|&position| &documents[position]);
        most_similar(same_name, object).or_else(|| most_similar(documents.iter(), object))
    }
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].text().unwrap_or_default()
}

/// The document that `object` was made from. Its name may have gained a prefix or suffix, or be a variable.
pub(super) fn most_similar<'a>(documents: impl Iterator<Item = &'a Document>, object: &Value) -> Option<&'a Document> {
    let name = name_of(object);
    let similarity = |document: &&Document| {
        let own = name_of(&document.value);
        let fixed_parts = own.split("${").map(|part| part.split_once('}').map_or(part, |(_, rest)| rest));
        let shared = fixed_parts.map(|part| name.contains(part).then_some(part.len())).sum::<Option<usize>>();
        (own == name, shared, document.value["metadata"]["namespace"] == object["metadata"]["namespace"])
    };
    documents.filter(|document| document.value["kind"] == object["kind"]).max_by_key(similarity)
}
