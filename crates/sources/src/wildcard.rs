//! Patterns without braces or `**`, as Go and git match them.

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;

/// A pattern of `*`, `?`, `[a-z]` and `\`. One that is malformed matches nothing.
#[derive(Debug, Clone)]
pub struct Wildcard {
    parts: Option<Vec<Part>>,
    /// What neither `*` nor `?` stands for.
    separator: Option<char>,
}

#[derive(Debug, Clone)]
enum Part {
    Star,
    Any,
    Literal(char),
    Class { is_negated: bool, ranges: Vec<RangeInclusive<char>> },
}

impl Wildcard {
    /// As Go's `path.Match`: wildcards stop at a slash.
    pub fn of_paths(pattern: &str) -> Self {
        Self { parts: parse(pattern, &['^']), separator: Some('/') }
    }

    /// The same for text, in which a slash is nothing special.
    pub fn of_text(pattern: &str) -> Self {
        Self { parts: parse(pattern, &['^']), separator: None }
    }

    /// As a pathspec of git: wildcards go past slashes, and `[!a]` is `[^a]`.
    pub fn of_pathspec(pattern: &str) -> Self {
        Self { parts: parse(pattern, &['^', '!']), separator: None }
    }

    /// Whether it matches all of `text`.
    pub fn is_match(&self, text: &str) -> bool {
        // Most texts differ at one end already.
        let differs =
            |part: Option<&Part>, end: Option<char>| matches!(part, Some(Part::Literal(own)) if Some(*own) != end);
        let parts = self.parts.as_deref().unwrap_or_default();
        !differs(parts.first(), text.chars().next())
            && !differs(parts.last(), text.chars().next_back())
            && self.prefixes(text).last() == Some(&text.len())
    }

    /// The length of each start of `text` that it matches, shortest first.
    pub fn prefixes(&self, text: &str) -> Vec<usize> {
        let Some(parts) = &self.parts else { return Vec::new() };
        // How many parts the text so far may have used up, in rising order. No two stars stand together.
        let reach = |used: &mut Vec<usize>, count: usize| {
            for count in count..=count + usize::from(matches!(parts.get(count), Some(Part::Star))) {
                if used.last().is_none_or(|last| *last < count) {
                    used.push(count);
                }
            }
        };
        let (mut used, mut next, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
        reach(&mut used, 0);
        let mut characters = text.chars();
        while !used.is_empty() {
            lengths.extend((used.last() == Some(&parts.len())).then(|| text.len() - characters.as_str().len()));
            let Some(character) = characters.next() else { break };
            let is_free = Some(character) != self.separator;
            for count in used.drain(..) {
                match parts.get(count) {
                    Some(Part::Star) if is_free => reach(&mut next, count),
                    Some(Part::Any) if is_free => reach(&mut next, count + 1),
                    Some(Part::Literal(own)) if *own == character => reach(&mut next, count + 1),
                    Some(Part::Class { is_negated, ranges })
                        if ranges.iter().any(|range| range.contains(&character)) != *is_negated =>
                    {
                        reach(&mut next, count + 1)
                    }
                    _ => {}
                }
            }
            std::mem::swap(&mut used, &mut next);
        }
        lengths
    }
}

fn parse(pattern: &str, negations: &[char]) -> Option<Vec<Part>> {
    let (mut parts, mut rest) = (Vec::new(), pattern.chars().peekable());
    while let Some(next) = rest.next() {
        parts.push(match next {
            '*' if matches!(parts.last(), Some(Part::Star)) => continue,
            '*' => Part::Star,
            '?' => Part::Any,
            '[' => {
                let is_negated = rest.next_if(|next| negations.contains(next)).is_some();
                let mut ranges = Vec::new();
                while ranges.is_empty() || rest.next_if_eq(&']').is_none() {
                    let first = bound(&mut rest)?;
                    ranges.push(first..=if rest.next_if_eq(&'-').is_some() { bound(&mut rest)? } else { first });
                }
                Part::Class { is_negated, ranges }
            }
            '\\' => Part::Literal(rest.next()?),
            other => Part::Literal(other),
        });
    }
    Some(parts)
}

/// One end of a range in brackets.
fn bound(rest: &mut Peekable<Chars<'_>>) -> Option<char> {
    match rest.next()? {
        '-' | ']' => None,
        '\\' => rest.next(),
        other => Some(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_three_kinds_differ_in_slashes_and_negation() {
        for (pattern, text, expected) in [
            ("a/*", "a/b", [true, true, true]),
            ("a/**", "a/b/c", [false, true, true]),
            ("a/**/c", "a/c", [false, false, false]),
            ("a?b", "a/b", [false, true, true]),
            ("[!a]", "b", [false, false, true]),
            ("[^a-c]é?", "déé", [true, true, true]),
            ("{a,b}", "a", [false, false, false]),
            ("*a*ab\\*", "aaab*", [true, true, true]),
            ("[a", "[a", [false, false, false]),
        ] {
            let kinds = [Wildcard::of_paths, Wildcard::of_text, Wildcard::of_pathspec];
            assert_eq!(kinds.map(|kind| kind(pattern).is_match(text)), expected, "{pattern}");
        }
        assert_eq!(Wildcard::of_text("*.").prefixes("a.b.c"), [2, 4]);
    }
}
