//! What Go's YAML readers accept and YAML 1.2 does not, spelt so that both agree. No line moves.

use std::ops::Range;

use granit_parser::{ErrorKind, Parser, ScanError};

/// The part of `text` to replace, and its replacement, if Go takes what `error` complains of.
pub(crate) fn respelling(text: &str, error: &ScanError) -> Option<(Range<usize>, &'static str)> {
    let at = error.marker().byte_offset()?;
    let (before, rest) = text.split_at_checked(at)?;
    let line_start = before.rfind(['\n', '\r']).map_or(0, |end| end + 1);
    let line = &text[line_start..];
    let indented = line_start + line.len() - line.trim_start_matches([' ', '\t']).len();
    match error.kind() {
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => Some((at..at, " ")),
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => Some((at..at + 1, "'-'")),
        ErrorKind::UnknownQuotedScalarEscape => escaped_apostrophe(rest).map(|found| (at + found..at + found + 1, "")),
        ErrorKind::TabInBlockIndentation if text[line_start..indented].contains('\t') => {
            ends_in_flow(&text[..line_start]).then_some((line_start..indented, " "))
        }
        // The header of a block of text may stand right below its key.
        ErrorKind::SimpleKeyExpected | ErrorKind::InvalidSimpleKey if text[indented..].starts_with(['|', '>']) => {
            text[..line_start].trim_end().ends_with(':').then_some((indented..indented, " "))
        }
        _ => None,
    }
}

/// Where the quoted scalar that `text` starts in has `\'`.
fn escaped_apostrophe(text: &str) -> Option<usize> {
    let mut characters = text.char_indices().skip(usize::from(text.starts_with('"')));
    loop {
        match characters.next()? {
            (_, '"') => return None,
            (at, '\\') if characters.next()?.1 == '\'' => return Some(at),
            _ => {}
        }
    }
}

/// Whether `text` ends between brackets or braces.
fn ends_in_flow(text: &str) -> bool {
    let error = Parser::new_from_str(text).find_map(Result::err);
    error.is_some_and(|error| {
        matches!(
            error.kind(),
            ErrorKind::UnclosedFlowCollection { .. }
                | ErrorKind::UnexpectedEofFlowMapping
                | ErrorKind::UnexpectedEofFlowSequence
                | ErrorKind::UnexpectedEofImplicitFlowMapping
        )
    })
}
