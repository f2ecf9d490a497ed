//! From text to trees, within limits.

use std::borrow::Cow;
use std::collections::HashMap;

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError};

use crate::{Entry, Kind, Node, Scalar, go_syntax, indentation};

/// The largest text that is read.
pub const MAX_BYTES: usize = 64 << 20;
/// How many lists and mappings may lie within each other.
pub const MAX_DEPTH: usize = 200;
/// A value of two bytes takes a hundred in memory, so the size alone is no bound.
const MAX_VALUES: usize = 4_000_000;
/// How much the anchors and aliases of one text may copy, with a value counted as its text plus `NODE_WEIGHT`.
const MAX_COPIED: usize = 32 << 20;
const NODE_WEIGHT: usize = 64;
/// A text is read again for each place that only Go accepts. This bounds the sum, and so the time.
const MAX_READ_AGAIN: usize = 32 << 20;

/// Text that is not YAML, or is past a limit.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Error {
    /// Counted from 1.
    pub line: usize,
    /// The cause.
    pub message: String,
    /// Whether the text may well be YAML, but is too large or too deep to read.
    pub past_limit: bool,
}

impl Error {
    fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into(), past_limit: false }
    }

    /// The cause as a sentence, without the line.
    pub fn describe(&self) -> String {
        let verdict = if self.past_limit { "this YAML is refused" } else { "this is not valid YAML" };
        format!("{verdict}: {}", self.message)
    }

    fn limit(line: usize, message: String) -> Self {
        Self { line, message, past_limit: true }
    }
}

/// `bytes` as text, or the line where they stop being UTF-8.
pub fn as_text(bytes: &[u8]) -> Result<&str, Error> {
    str::from_utf8(bytes).map_err(|error| {
        Error::new(bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count(), "this is not UTF-8 text")
    })
}

/// Every document of `text` that is not empty.
pub fn parse_all(text: &str) -> Result<Vec<Node>, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error::limit(1, format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    let (mut text, mut read_again) = (Cow::Borrowed(text), 0);
    loop {
        let error = match Builder::default().read(&text)? {
            Ok(documents) => return Ok(documents),
            Err(error) => error,
        };
        let line = error.marker().line();
        let Some((part, spelling)) = go_syntax::respelling(&text, &error) else {
            return Err(match error.kind() {
                // The scanner reads ahead of the tree, and has a limit of its own a little above ours.
                ErrorKind::RecursionLimitExceeded => too_deep(line),
                _ => syntax_error(&text, line, error.info()),
            });
        };
        read_again += text.len();
        if read_again > MAX_READ_AGAIN {
            return Err(Error::limit(line, format!("too much of it is not YAML 1.2, as here: {}", error.info())));
        }
        text.to_mut().replace_range(part, spelling);
    }
}

/// The only document of `text`; null if it has none.
pub fn parse_one(text: &str) -> Result<Node, Error> {
    let mut documents = parse_all(text)?.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => Err(Error::new(second.line, "a second document starts here, but only one is read")),
        (Some(only), None) => Ok(only),
        (None, None) => Ok(Node { kind: Kind::Scalar(Scalar { text: String::new(), plain: true }), line: 1 }),
    }
}

/// A scalar with a tag, of which a tree keeps only whether it makes the scalar text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tag {
    /// Such as `binary` for `!!binary`.
    pub name: String,
    /// The scalar.
    pub text: String,
    /// Counted from 1.
    pub line: usize,
}

/// The scalars of `text`, up to its first fault, that have another tag than `!!str`.
pub fn tags(text: &str) -> Vec<Tag> {
    let events = Parser::new_from_str_with_options(text, Options::default()).map_while(Result::ok);
    let tagged = events.filter_map(|(event, span)| match event {
        Event::Scalar { value, tag: Some(tag), .. } if tag.core_suffix() != Some("str") => {
            Some(Tag { name: tag.suffix().to_owned(), text: value.into_owned(), line: span.start.line() })
        }
        _ => None,
    });
    tagged.collect()
}

#[derive(Clone)]
struct Measured {
    node: Node,
    weight: usize,
    depth: usize,
}

/// A list or mapping whose end has not come yet.
struct Open {
    content: Measured,
    anchor: usize,
    key: Option<(Scalar, usize)>,
}

#[derive(Default)]
struct Builder {
    documents: Vec<Node>,
    open: Vec<Open>,
    anchors: HashMap<usize, Measured>,
    copied: usize,
    values: usize,
}

impl Builder {
    /// The inner error is one of syntax.
    fn read(mut self, text: &str) -> Result<Result<Vec<Node>, ScanError>, Error> {
        let mut options = Options::default();
        options.emit_comments = false;
        for event in Parser::new_from_str_with_options(text, options) {
            match event {
                Ok((event, span)) => self.take(event, span.start.line())?,
                Err(error) => return Ok(Err(error)),
            }
        }
        Ok(Ok(self.documents))
    }

    fn take(&mut self, event: Event<'_>, line: usize) -> Result<(), Error> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let typed = tag.map(|tag| matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null")));
                let scalar = Scalar {
                    text: value.into_owned(),
                    plain: typed.unwrap_or(matches!(style, ScalarStyle::Plain { .. })),
                };
                let weight = NODE_WEIGHT + scalar.text.len();
                self.add(Measured { node: Node { kind: Kind::Scalar(scalar), line }, weight, depth: 0 }, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => self.begin(Kind::Sequence(Vec::new()), anchor_id, line),
            Event::MappingStart { anchor_id, .. } => self.begin(Kind::Mapping(Vec::new()), anchor_id, line),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match self.open.pop() {
                Some(Open { content, anchor, .. }) => self.add(content, anchor),
                None => Ok(()),
            },
            Event::Alias { anchor_id, .. } => {
                let target = self.anchors.get(&anchor_id);
                let target = target.ok_or_else(|| Error::new(line, "an alias inside the value that it refers to"))?;
                let copy = copy(target, &mut self.copied, line)?;
                check_depth(self.open.len() + copy.depth, line)?;
                self.add(copy, 0)
            }
            _ => Ok(()),
        }
    }

    fn begin(&mut self, kind: Kind, anchor: usize, line: usize) -> Result<(), Error> {
        let content = Measured { node: Node { kind, line }, weight: NODE_WEIGHT, depth: 1 };
        self.open.push(Open { content, anchor, key: None });
        check_depth(self.open.len(), line)
    }

    fn add(&mut self, child: Measured, anchor: usize) -> Result<(), Error> {
        self.values += 1;
        if self.values > MAX_VALUES {
            let message = format!("it holds more than the limit of {MAX_VALUES} keys and values");
            return Err(Error::limit(child.node.line, message));
        }
        if anchor != 0 {
            self.anchors.insert(anchor, copy(&child, &mut self.copied, child.node.line)?);
        }
        let Some(Open { content: parent, key, .. }) = self.open.last_mut() else {
            self.documents.extend(Some(child.node).filter(|document| !document.is_null()));
            return Ok(());
        };
        parent.weight += child.weight;
        parent.depth = parent.depth.max(child.depth + 1);
        match (&mut parent.node.kind, key.take(), child.node) {
            (Kind::Sequence(items), _, item) => items.push(item),
            (Kind::Mapping(entries), Some((key, line)), value) if key.plain && key.text == "<<" => {
                merge(entries, value, line)?
            }
            (Kind::Mapping(entries), Some((key, line)), value) => {
                entries.push(Entry { key, line, value, merged: false })
            }
            (_, _, Node { kind: Kind::Scalar(name), line }) => *key = Some((name, line)),
            (_, _, Node { line, .. }) => {
                return Err(Error::new(line, "a key must be text; if this is a template such as {{ name }}, quote it"));
            }
        }
        Ok(())
    }
}

fn copy(original: &Measured, copied: &mut usize, line: usize) -> Result<Measured, Error> {
    *copied += original.weight;
    if *copied > MAX_COPIED {
        return Err(Error::limit(line, format!("aliases expand to more than the limit of {} MiB", MAX_COPIED >> 20)));
    }
    Ok(original.clone())
}

/// Text that was copied from a web page often has no-break spaces, which look right and are no spaces to YAML.
fn syntax_error(text: &str, line: usize, cause: String) -> Error {
    let mut near = (1..).zip(text.lines()).skip(line.saturating_sub(2)).take(2);
    match near.find(|(_, text)| text.contains('\u{a0}')) {
        Some((number, _)) => Error::new(line, format!("{cause}; line {number} has a no-break space (U+00A0)")),
        None => {
            let (line, cause) = indentation::misplaced(text, line, &cause).unwrap_or((line, cause));
            Error::new(line, cause)
        }
    }
}

fn check_depth(depth: usize, line: usize) -> Result<(), Error> {
    if depth > MAX_DEPTH { Err(too_deep(line)) } else { Ok(()) }
}

fn too_deep(line: usize) -> Error {
    Error::limit(line, format!("it is nested deeper than the limit of {MAX_DEPTH} levels"))
}

/// As in Go, merged keys count where `<<` stands: they beat keys above it, and lose to keys below.
fn merge(entries: &mut Vec<Entry>, merged: Node, line: usize) -> Result<(), Error> {
    match merged.kind {
        Kind::Mapping(more) => entries.extend(more.into_iter().map(|entry| Entry { merged: true, ..entry })),
        Kind::Sequence(mappings) => mappings.into_iter().rev().try_for_each(|mapping| merge(entries, mapping, line))?,
        Kind::Scalar(_) => return Err(Error::new(line, "`<<` takes a mapping or a list of mappings")),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_the_first_value_past_the_limit() {
        let error = Builder { values: MAX_VALUES - 2, ..Builder::default() }.read("- a\n- b\n- c\n").unwrap_err();
        assert_eq!((error.line, error.past_limit), (3, true));
    }
}
