//! Fields that a manifest gives twice. The appliers keep the last before they send it, so no server can tell.

use std::collections::HashMap;

use engine::{Finding, Location};
use model::json::below;
use model::{ObjectRef, Unit};
use project::Project;
use render::Rendered;
use yaml::{Node, Segment};

use crate::rules::REPEATED_FIELD;

/// Looks at the units that `wanted` selects. A template that is not YAML as it stands is passed over.
pub(crate) fn find(project: &Project, rendered: &Rendered, wanted: impl Fn(&Unit) -> bool) -> Vec<Finding> {
    let (mut findings, mut files) = (Vec::new(), HashMap::new());
    for unit in rendered.units.iter().filter(|unit| wanted(unit)) {
        for object in unit.objects() {
            let (key, file) = (object.key(), object.locate(&[]).file);
            let repeats = files.entry(file.clone()).or_insert_with(|| {
                let text = checkout::read(project, &file).unwrap_or_default();
                in_documents(&yaml::parse_all(&text).unwrap_or_default())
            });
            for repeat in repeats.iter().filter(|one| one.object.kind == key.kind && one.object.name == key.name) {
                let field = yaml::display_path(&repeat.field);
                let message = format!("{key} has {field} twice, and what stands at line {} is lost", repeat.lost);
                let finding = Finding::warning(REPEATED_FIELD, message).hint("merge the two into one");
                findings.push(Finding {
                    object: Some(key.to_string()),
                    namespace: key.namespace.clone(),
                    field: Some(field),
                    ..unit.blame(finding).at(Location::new(&file, repeat.kept))
                });
            }
        }
    }
    findings
}

struct Repeat {
    object: ObjectRef,
    field: Vec<Segment>,
    /// The lines of the two keys.
    lost: usize,
    kept: usize,
}

fn in_documents(documents: &[Node]) -> Vec<Repeat> {
    let mut found = Vec::new();
    for document in documents {
        walk(&ObjectRef::of(&document.to_json()), &[], document, &mut found);
    }
    found
}

fn walk(object: &ObjectRef, path: &[Segment], node: &Node, found: &mut Vec<Repeat>) {
    let mut seen = HashMap::new();
    for entry in node.entries().iter().filter(|entry| !entry.merged) {
        let field = below(path, &entry.key.text);
        walk(object, &field, &entry.value, found);
        let earlier = seen.insert(&entry.key.text, entry);
        if let Some(earlier) = earlier.filter(|earlier| earlier.value.to_json() != entry.value.to_json()) {
            found.push(Repeat { object: object.clone(), field, lost: earlier.line, kept: entry.line });
        }
    }
    for (index, item) in node.items().iter().enumerate() {
        walk(object, &below(path, index), item, found);
    }
}
