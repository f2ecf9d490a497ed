//! Documents that know where each of their fields was written.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use engine::Location;
use model::Object;
use model::json::Fields;
use serde_json::Value;
use sources::{Failure, Tree};
use yaml::{Node, Segment};

/// The keys by which Kubernetes tells the items of a list apart.
const IDENTITIES: [&str; 7] = ["mountPath", "name", "containerPort", "port", "key", "type", "ip"];

type Locator = dyn Fn(&[Segment]) -> Location + Send + Sync;

/// Gives the user's file and line for any path into one document.
#[derive(Clone)]
pub(crate) struct Place(Arc<Locator>);

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Place")
    }
}

impl Place {
    pub fn new(locate: impl Fn(&[Segment]) -> Location + Send + Sync + 'static) -> Self {
        Self(Arc::new(locate))
    }

    pub fn fixed(location: Location) -> Self {
        Self::new(move |_| location.clone())
    }

    pub fn of(&self, path: &[Segment]) -> Location {
        (self.0)(path)
    }

    pub fn here(&self) -> Location {
        self.of(&[])
    }

    pub fn below(&self, prefix: &[Segment]) -> Self {
        let (whole, prefix) = (self.clone(), prefix.to_vec());
        Self::new(move |path| whole.of(&[&prefix, path].concat()))
    }

    /// This one line, for every path.
    pub fn pinned(&self) -> Self {
        let place = self.clone();
        Self::new(move |_| place.here())
    }
}

/// Where a text lies, and so what its line numbers mean to the user.
#[derive(Debug, Clone)]
pub(crate) enum Lines {
    /// A file of the user's, named from the project.
    File(PathBuf),
    /// A block of text that starts on the line below its key.
    Block(Place),
    /// Anything else, such as a fetched file: every line stands for the place that names it.
    Elsewhere(Place),
}

impl Lines {
    /// The lines of `real`; for a file that is not the user's, the place that names it.
    pub fn of(tree: &Tree, real: &Path, named_at: &Place) -> Self {
        tree.shown(real).map_or_else(|| Self::Elsewhere(named_at.clone()), Self::File)
    }

    pub fn at(&self, line: usize) -> Location {
        match self {
            Self::File(file) => Location::new(file, line),
            Self::Block(key) => {
                let key = key.here();
                Location::new(key.file, key.line + line)
            }
            Self::Elsewhere(place) => place.here(),
        }
    }
}

/// A document, or part of one, and its place.
#[derive(Debug, Clone)]
pub(crate) struct Document {
    pub value: Value,
    pub place: Place,
}

impl Document {
    pub fn parsed(node: Node, lines: Lines) -> Self {
        Self { value: node.to_json(), place: Place::new(move |path| lines.at(node.line_of(path))) }
    }

    /// `object` as a document that other objects are made from.
    pub fn of(object: &Object) -> Self {
        let object = object.clone();
        Self { value: object.value.clone(), place: Place::new(move |field| object.locate(field)) }
    }

    /// The part at `path`; null if there is none.
    pub fn part(&self, path: &[Segment]) -> Self {
        Self { value: self.value.at(path).cloned().unwrap_or_default(), place: self.place.below(path) }
    }

    pub fn get(&self, key: &str) -> Self {
        self.part(&[key.into()])
    }

    pub fn items(&self) -> Vec<Self> {
        (0..self.value.items().len()).map(|index| self.part(&[index.into()])).collect()
    }

    /// The failure for a value that its controller refuses.
    pub fn invalid(&self, message: impl AsRef<str>) -> Failure {
        Failure::invalid(message).at(self.place.here())
    }

    /// The lines of the text that this string holds.
    pub fn inner_lines(&self) -> Lines {
        if self.value.as_str().is_some_and(|text| text.contains('\n')) {
            Lines::Block(self.place.clone())
        } else {
            Lines::Elsewhere(self.place.clone())
        }
    }

    /// The place of what became `field` of `rendered`, or of the nearest thing above it.
    pub fn nearest(&self, rendered: &Value, field: &[Segment]) -> Location {
        self.place.of(&align(rendered, &self.value, field))
    }

    /// The place of `field` of `rendered`, if this document has that field and agrees with its value.
    pub fn supplies(&self, rendered: &Value, field: &[Segment]) -> Option<Location> {
        let path = align(rendered, &self.value, field);
        (path.len() == field.len() && agrees(self.value.at(&path)?, rendered.at(field)?)).then(|| self.place.of(&path))
    }
}

/// The longest start of `field` that `value` has.
pub(crate) fn existing<'a>(value: &Value, field: &'a [Segment]) -> &'a [Segment] {
    let length = (0..=field.len()).rev().find(|&length| value.at(&field[..length]).is_some());
    &field[..length.unwrap_or(0)]
}

/// As much of `field` as `written` has, with the indexes that its lists have: patches reorder lists.
pub(crate) fn align(mut rendered: &Value, mut written: &Value, field: &[Segment]) -> Vec<Segment> {
    let mut path = Vec::new();
    for segment in field {
        let child = rendered.at(std::slice::from_ref(segment)).unwrap_or(&Value::Null);
        let step = match segment {
            Segment::Key(_) => Some(segment.clone()),
            Segment::Index(index) => counterpart(child, *index, written.items()).map(Segment::Index),
        };
        let Some((step, next)) = step.and_then(|step| Some((step.clone(), written.at(&[step])?))) else { break };
        path.push(step);
        (rendered, written) = (child, next);
    }
    path
}

fn counterpart(item: &Value, index: usize, written: &[Value]) -> Option<usize> {
    let first_that = |test: &dyn Fn(&Value) -> bool| {
        written.get(index).is_some_and(test).then_some(index).or_else(|| written.iter().position(test))
    };
    first_that(&|other| other == item).or_else(|| first_that(&|other| same_identity(item, other))).or_else(|| {
        // An identity that holds a variable changes on the way.
        let other = written.get(index)?;
        identity(other).is_none_or(|(_, name)| name.as_str().is_some_and(|name| name.contains("${"))).then_some(index)
    })
}

fn identity(item: &Value) -> Option<(&'static str, &Value)> {
    IDENTITIES.into_iter().find_map(|key| Some((key, item.get(key)?)))
}

/// Whether two list items have the same name, port or the like.
pub(crate) fn same_identity(item: &Value, other: &Value) -> bool {
    identity(item).is_some_and(|(key, name)| other.get(key) == Some(name))
}

/// Whether all that `written` says is in `rendered`.
pub(crate) fn agrees(written: &Value, rendered: &Value) -> bool {
    match (written, rendered) {
        (Value::Object(written), Value::Object(rendered)) => written.iter().all(|(key, value)| {
            value.is_null() || key.starts_with('$') || rendered.get(key).is_some_and(|other| agrees(value, other))
        }),
        (Value::Array(written), Value::Array(rendered)) => {
            written.iter().all(|item| rendered.iter().any(|other| agrees(item, other)))
        }
        (Value::String(text), _) if text.contains("${") => true,
        _ => written == rendered || written.scalar().is_some_and(|text| Some(text) == rendered.scalar()),
    }
}
