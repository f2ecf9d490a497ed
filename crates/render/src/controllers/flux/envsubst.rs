//! The `${variable}` language of Flux's post-build substitution.

use sources::glob;

use crate::rule;

const MAX_NESTING: usize = 32;
const MAX_BYTES: usize = 16 << 20;
/// A pattern is tried on every start or end of a value, which costs the square of its length.
const MAX_TRIMMED_BYTES: usize = 16 << 10;
/// Longest first, where one starts another. The first five give a default.
const OPERATORS: [&str; 18] =
    [":=", ":-", ":?", ":+", "=", ":", "^^", "^", ",,", ",", "##", "#", "%%", "%", "//", "/#", "/%", "/"];

/// An expression that is not evaluated.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Refused {
    /// Its first characters.
    pub expression: String,
    pub cause: Cause,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// Flux cannot read it either.
    Malformed,
    /// The limit that it passes.
    Limit(String),
}

fn too_large() -> Cause {
    Cause::Limit(format!("{} MiB for one object", MAX_BYTES >> 20))
}

/// Gives a variable's value. The flag says whether the expression has no default to fall back on.
pub(crate) type Lookup<'a> = dyn FnMut(&str, bool) -> Option<String> + 'a;

/// `text` with its expressions evaluated. `$name` stays, and `$$` becomes `$`.
pub(crate) fn expand(mut text: &str, lookup: &mut Lookup<'_>) -> Result<String, Refused> {
    until(&mut text, &[], lookup, 0)
}

/// Evaluates the start of `rest`, up to one of `stops` or its end.
fn until(rest: &mut &str, stops: &[char], lookup: &mut Lookup<'_>, depth: usize) -> Result<String, Refused> {
    let mut result = String::new();
    while let Some(next) = rest.chars().next().filter(|next| !stops.contains(next)) {
        if rest.starts_with("${") {
            let start = *rest;
            let value = expression(rest, lookup, depth)
                .and_then(|value| (result.len() + value.len() <= MAX_BYTES).then_some(value).ok_or_else(too_large));
            let quoted =
                || start.split_inclusive(['}', '\n']).next().unwrap_or_default().trim_end().chars().take(40).collect();
            result += &value.map_err(|cause| Refused { expression: quoted(), cause })?;
        } else if (depth == 0 && rest.starts_with("$$"))
            || (stops.contains(&'/') && (rest.starts_with("\\/") || rest.starts_with("\\\\")))
        {
            result += &rest[1..2];
            *rest = &rest[2..];
        } else {
            result.push(next);
            *rest = &rest[next.len_utf8()..];
        }
    }
    Ok(result)
}

fn expression(rest: &mut &str, lookup: &mut Lookup<'_>, depth: usize) -> Result<String, Cause> {
    if depth >= MAX_NESTING {
        return Err(Cause::Limit(format!("{MAX_NESTING} levels")));
    }
    let take = |rest: &mut &str, token: &str| rest.strip_prefix(token).map(|after| *rest = after).is_some();
    take(rest, "${");
    let wants_length = take(rest, "#");
    let end = rest.find(|next: char| !next.is_alphanumeric() && next != '_').filter(|end| *end > 0);
    let name;
    (name, *rest) = rest.split_at(end.ok_or(Cause::Malformed)?);
    let operator = OPERATORS.into_iter().find(|operator| !wants_length && take(rest, operator)).unwrap_or_default();
    let value = lookup(name, !OPERATORS[..5].contains(&operator)).unwrap_or_default();
    let divider = match operator {
        ":" => Some(':'),
        "/" | "//" | "/#" | "/%" => Some('/'),
        _ => None,
    };
    let takes_arguments = !["", "^", "^^", ",", ",,"].contains(&operator);
    let stops: Vec<_> = divider.into_iter().chain(['}']).collect();
    let mut argument = |rest: &mut &str, stops| until(rest, stops, lookup, depth + 1).map_err(|inner| inner.cause);
    let first = if takes_arguments { argument(rest, &stops)? } else { String::new() };
    let has_second = divider.is_some_and(|divider| take(rest, divider.encode_utf8(&mut [0; 4])));
    let second = if has_second { Some(argument(rest, &['}'])?) } else { None };
    take(rest, "}").then_some(()).ok_or(Cause::Malformed)?;
    if wants_length { Ok(value.len().to_string()) } else { evaluate(operator, &value, &first, second.as_deref()) }
}

fn evaluate(operator: &str, value: &str, first: &str, second: Option<&str>) -> Result<String, Cause> {
    let (head, tail) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    let replacement = second.unwrap_or_default();
    Ok(match operator {
        "^" => head.to_uppercase() + tail,
        "," => head.to_lowercase() + tail,
        "^^" => value.to_uppercase(),
        ",," => value.to_lowercase(),
        "#" | "##" | "%" | "%%" => trim(operator, value, first)?.unwrap_or(value).to_owned(),
        "/" => value.replacen(first, replacement, 1),
        "//" if value.matches(first).count().saturating_mul(replacement.len()) > MAX_BYTES => return Err(too_large()),
        "//" => value.replace(first, replacement),
        "/#" => value.strip_prefix(first).map_or_else(|| value.to_owned(), |rest| format!("{replacement}{rest}")),
        "/%" => value.strip_suffix(first).map_or_else(|| value.to_owned(), |rest| format!("{rest}{replacement}")),
        ":" => slice(value, first, second).unwrap_or_else(|| value.to_owned()),
        _ if value.is_empty() => first.to_owned(),
        _ => value.to_owned(),
    })
}

/// `value` without the start (`#`) or end (`%`) that matches `pattern`: the shortest, or if doubled the longest.
fn trim<'a>(operator: &str, value: &'a str, pattern: &str) -> Result<Option<&'a str>, Cause> {
    let from_start = operator.starts_with('#');
    if !glob::is_pattern(pattern) {
        return Ok(if from_start { value.strip_prefix(pattern) } else { value.strip_suffix(pattern) });
    }
    if value.len() > MAX_TRIMMED_BYTES {
        return Err(Cause::Limit(format!("{} KiB for a value that a pattern trims", MAX_TRIMMED_BYTES >> 10)));
    }
    let pattern = match glob::greedy(pattern) {
        Ok(pattern) => pattern,
        Err(failure) if failure.is(rule::LIMIT) => return Err(Cause::Limit("a pattern's size".to_owned())),
        Err(_) => return Ok(None),
    };
    let mut cuts = (0..=value.len()).filter_map(|cut| value.split_at_checked(cut));
    let kept = |(start, end): (&'a str, &'a str)| match from_start {
        true => pattern.is_match(start).then_some(end),
        false => pattern.is_match(end).then_some(start),
    };
    Ok(if ["##", "%"].contains(&operator) { cuts.rev().find_map(kept) } else { cuts.find_map(kept) })
}

fn slice(value: &str, offset: &str, length: Option<&str>) -> Option<String> {
    let offset: isize = offset.trim().parse().ok()?;
    let start = usize::try_from(offset).unwrap_or_else(|_| value.len().saturating_add_signed(offset)).min(value.len());
    let length = length.map_or(Some(usize::MAX), |length| length.trim().parse().ok())?;
    Some(String::from_utf8_lossy(&value.as_bytes()[start..start.saturating_add(length).min(value.len())]).into_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    fn with(value: &str, text: &str) -> Result<String, Refused> {
        expand(text, &mut |name, _| (name == "v").then(|| value.to_owned()))
    }

    #[test]
    fn agrees_with_bash() {
        let operation =
            "|\\^|\\^\\^|,|,,|:[0-3](:[0-3])?|:-[ab]|(#|##|%|%%)[ab.*]{1,2}|(/|//|/#|/%)[ab.]{1,2}/[cd]{0,2}";
        let cases = proptest::collection::vec(("[abB.]{1,6}", operation), 500);
        let mut runner = TestRunner::deterministic();
        let cases = proptest::strategy::ValueTree::current(&cases.new_tree(&mut runner).unwrap());
        let script: String =
            cases.iter().map(|(value, operation)| format!("v={value}; echo \"${{v{operation}}}\"\n")).collect();
        let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
        let answers = String::from_utf8(output.stdout).unwrap();
        assert_eq!(answers.lines().count(), cases.len());
        for ((value, operation), answer) in cases.iter().zip(answers.lines()) {
            assert_eq!(with(value, &format!("${{v{operation}}}")).unwrap(), answer, "{value} {operation}");
        }
    }

    #[test]
    fn leaves_what_is_not_an_expression() {
        assert_eq!(with("é", "$v $${v} ${v} ${#v} ${w:=${v}-x}").unwrap(), "$v ${v} é 2 é-x");
        assert_eq!(with("", "a ${v.w} b"), Err(Refused { expression: "${v.w}".into(), cause: Cause::Malformed }));
    }

    #[test]
    fn names_the_limit_that_an_expression_passes() {
        let (small, large) = ("a".repeat(1000), "a".repeat(1 << 20));
        for (value, text, limit) in [
            (&small, "${v:-".repeat(10_000), "32 levels"),
            (&small, "${v//a/${v//a/${v}}}".to_owned(), "16 MiB"),
            (&large, "${v}".repeat(17), "16 MiB"),
            (&large, "${v##*b}".to_owned(), "16 KiB"),
            (&small, "${v#${w:-{}${v}}".to_owned(), "a pattern's size"),
        ] {
            let cause = with(value, &text).map(drop).unwrap_err().cause;
            assert!(matches!(&cause, Cause::Limit(passed) if passed.starts_with(limit)), "{cause:?}");
        }
        assert_eq!(with(&large, "${v%a}").unwrap().len(), large.len() - 1);
    }

    #[test]
    fn never_panics() {
        TestRunner::deterministic()
            .run(&("[a-cé/]{0,4}", "([$][{]v|[${}:#%/^,=\\\\*0-2vé-]){0,12}"), |(value, text)| {
                let _ = with(&value, &text);
                Ok(())
            })
            .unwrap();
    }
}
