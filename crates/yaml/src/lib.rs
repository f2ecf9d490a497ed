//! YAML as Kubernetes' tools read it, with the line of every value.

mod emit;
mod go_syntax;
mod indentation;
mod node;
mod parse;
mod scalar;

pub use emit::to_string;
pub use node::{Entry, Kind, Node, Scalar, Segment, display_path};
pub use parse::{Error, MAX_BYTES, MAX_DEPTH, Tag, as_text, parse_all, parse_one, tags};
