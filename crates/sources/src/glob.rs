//! File patterns with braces, as Flux and Argo CD use them.

use globset::{GlobBuilder, GlobMatcher};

use crate::{Failure, Outcome, rule};

const SPECIAL: [char; 4] = ['*', '?', '[', '{'];
/// Far below where the matcher gives up, which it does by panicking.
const MAX_LENGTH: usize = 1000;
const MAX_BRACES: usize = 32;

/// A pattern in which only `**` goes past a slash.
pub fn by_segment(pattern: &str) -> Outcome<GlobMatcher> {
    compile(pattern.trim_start_matches("./"), true)
}

/// A pattern in which `*` goes past slashes, and `**` is no more than that: the slashes around it must be there.
pub fn greedy(pattern: &str) -> Outcome<GlobMatcher> {
    check_size(pattern)?;
    let mut characters: Vec<_> = pattern.chars().collect();
    characters.dedup_by(|next, last| (*last, *next) == ('*', '*'));
    compile(&String::from_iter(characters), false)
}

/// Refuses a pattern that would take too long to match.
pub fn check_size(pattern: &str) -> Outcome<()> {
    if pattern.len() > MAX_LENGTH || pattern.matches('{').count() > MAX_BRACES {
        let message =
            format!("this pattern passes the limit of {MAX_LENGTH} bytes, or of {MAX_BRACES} pairs of braces");
        return Err(Failure::broken(rule::LIMIT, message));
    }
    Ok(())
}

fn compile(pattern: &str, stops_at_slash: bool) -> Outcome<GlobMatcher> {
    check_size(pattern)?;
    let glob = GlobBuilder::new(pattern).literal_separator(stops_at_slash).empty_alternates(true).build();
    let invalid = |error: globset::Error| Failure::invalid(format!("`{pattern}` is no pattern: {}", error.kind()));
    Ok(glob.map_err(invalid)?.compile_matcher())
}

/// Whether `text` has a wildcard.
pub fn is_pattern(text: &str) -> bool {
    text.contains(SPECIAL)
}

/// The folders that `pattern` starts with, up to and with their last slash.
pub fn fixed_folder(pattern: &str) -> &str {
    let fixed = pattern.split(SPECIAL).next().unwrap_or_default();
    &pattern[..fixed.rfind('/').map_or(0, |slash| slash + 1)]
}

/// A path as it is, or the folders that a pattern starts with.
pub fn fixed_part(path: &str) -> &str {
    if is_pattern(path) { fixed_folder(path) } else { path }
}
