//! The `${variable}` language of Flux's post-build substitution.

use sources::{Wildcard, glob};

const MAX_NESTING: usize = 32;
const MAX_BYTES: usize = 16 << 20;
/// A pattern costs the product of its length and that of the value.
const MAX_TRIMMED_BYTES: usize = 16 << 10;
const DEFAULTS: [&str; 5] = [":=", ":-", ":?", ":+", "="];
/// Longest first, where one starts another.
const CHANGES: [&str; 15] = [":", "^^", ",,", "^,", ",^", "^", ",", "##", "#", "%%", "%", "//", "/#", "/%", "/"];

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

/// What an expression does with its variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Use {
    AsItIs,
    Changed,
    WithDefault,
}

/// Gives a variable's value.
pub(crate) type Lookup<'a> = dyn FnMut(&str, Use) -> Option<String> + 'a;

/// `text` with its expressions evaluated. `$name` stays, and `$$` becomes `$`.
pub(crate) fn expand(text: &str, lookup: &mut Lookup<'_>) -> Result<String, Refused> {
    let (mut reader, mut result) = (Reader { rest: text, lookup, depth: 0 }, String::new());
    while !reader.rest.is_empty() {
        let start = reader.rest;
        let part = reader.part(&[], &["$$"]);
        let part = part.and_then(|part| (result.len() + part.len() <= MAX_BYTES).then_some(part).ok_or_else(too_large));
        let quoted =
            || start.split_inclusive(['}', '\n']).next().unwrap_or_default().trim_end().chars().take(40).collect();
        result += &part.map_err(|cause| Refused { expression: quoted(), cause })?;
    }
    Ok(result)
}

struct Reader<'a, 'b> {
    rest: &'a str,
    lookup: &'a mut Lookup<'b>,
    depth: usize,
}

impl Reader<'_, '_> {
    fn take(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|after| self.rest = after).is_some()
    }

    /// Takes one or more of `divider`.
    fn divider(&mut self, divider: char) -> Result<(), Cause> {
        self.rest = self.rest.strip_prefix(divider).ok_or(Cause::Malformed)?.trim_start_matches(divider);
        Ok(())
    }

    /// One expression, or else some text up to the next or one of `stops`. Each of `escapes` means its second half.
    fn part(&mut self, stops: &[char], escapes: &[&str]) -> Result<String, Cause> {
        if self.take("${") {
            return self.expression();
        }
        let mut text = String::new();
        while let Some(next) = self.rest.chars().next().filter(|next| !stops.contains(next)) {
            let escape = matches!(next, '$' | '\\').then(|| escapes.iter().find(|escape| self.take(escape))).flatten();
            match escape {
                Some(escape) => text += &escape[1..],
                None if self.rest.starts_with("${") => break,
                None => {
                    text.push(next);
                    self.rest = &self.rest[next.len_utf8()..];
                }
            }
        }
        if text.is_empty() { Err(Cause::Malformed) } else { Ok(text) }
    }

    /// What follows `${`.
    fn expression(&mut self) -> Result<String, Cause> {
        if self.depth >= MAX_NESTING {
            return Err(Cause::Limit(format!("{MAX_NESTING} levels")));
        }
        let wants_length = self.take("#");
        let end = self.rest.find(|next: char| !next.is_alphanumeric() && next != '_').filter(|end| *end > 0);
        let name;
        (name, self.rest) = self.rest.split_at(end.ok_or(Cause::Malformed)?);
        let mut operators = DEFAULTS.into_iter().chain(CHANGES).filter(|_| !wants_length);
        let operator = operators.find(|operator| self.take(operator)).unwrap_or_default();
        self.depth += 1;
        let (first, second) = self.arguments(operator)?;
        self.depth -= 1;
        self.take("}").then_some(()).ok_or(Cause::Malformed)?;
        let usage = match operator {
            "" if !wants_length => Use::AsItIs,
            _ if DEFAULTS.contains(&operator) => Use::WithDefault,
            _ => Use::Changed,
        };
        let value = (self.lookup)(name, usage).unwrap_or_default();
        if wants_length { Ok(value.len().to_string()) } else { evaluate(operator, &value, &first, second.as_deref()) }
    }

    /// Only a default may mix text and expressions, or be empty.
    fn arguments(&mut self, operator: &str) -> Result<(String, Option<String>), Cause> {
        let (mut first, mut second) = (String::new(), None);
        match operator {
            ":" => {
                first = self.part(&[':', '}'], &[])?;
                if !self.rest.starts_with('}') {
                    self.divider(':')?;
                    second = Some(self.part(&['}'], &[])?);
                }
            }
            "/" | "//" | "/#" | "/%" => {
                let escapes = ["$$", "\\/", "\\\\"];
                first = self.part(&['/'], &escapes)?;
                self.divider('/')?;
                if !self.rest.starts_with('}') {
                    second = Some(self.part(&['}'], &escapes)?);
                }
            }
            "#" | "##" | "%" | "%%" => first = self.part(&['}'], &[])?,
            _ => {
                while DEFAULTS.contains(&operator) && !self.rest.starts_with('}') {
                    first += &self.part(&['}'], &[])?;
                    (first.len() <= MAX_BYTES).then_some(()).ok_or_else(too_large)?;
                }
            }
        }
        Ok((first, second))
    }
}

fn evaluate(operator: &str, value: &str, first: &str, second: Option<&str>) -> Result<String, Cause> {
    let (head, tail) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    let replacement = second.unwrap_or_default();
    Ok(match operator {
        "^" => recased(head, char::to_uppercase) + tail,
        "," => recased(head, char::to_lowercase) + tail,
        "^^" => recased(value, char::to_uppercase),
        ",," => recased(value, char::to_lowercase),
        "#" | "##" | "%" | "%%" => trim(operator, value, first)?.to_owned(),
        "/" => value.replacen(first, replacement, 1),
        "//" if value.matches(first).count().saturating_mul(replacement.len()) > MAX_BYTES => return Err(too_large()),
        "//" => value.replace(first, replacement),
        "/#" | "/%" if second.is_none() => value.to_owned(),
        "/#" => value.strip_prefix(first).map_or_else(|| value.to_owned(), |rest| format!("{replacement}{rest}")),
        "/%" => value.strip_suffix(first).map_or_else(|| value.to_owned(), |rest| format!("{rest}{replacement}")),
        ":" => slice(value, first, second)?,
        _ if value.is_empty() => first.to_owned(),
        _ => value.to_owned(),
    })
}

/// Go changes the case of each letter alone, and never makes two of one.
fn recased<I: ExactSizeIterator<Item = char>>(text: &str, change: fn(char) -> I) -> String {
    let one = |letter| Some(change(letter)).filter(|all| all.len() == 1).and_then(|mut all| all.next());
    text.chars().map(|letter| one(letter).unwrap_or(letter)).collect()
}

/// `value` without the start (`#`) or end (`%`) that matches `pattern`: the shortest, or if doubled the longest.
fn trim<'a>(operator: &str, value: &'a str, pattern: &str) -> Result<&'a str, Cause> {
    let from_start = operator.starts_with('#');
    if !pattern.contains(['*', '?', '[', ']', '\\']) {
        return Ok(if from_start { value.strip_prefix(pattern) } else { value.strip_suffix(pattern) }.unwrap_or(value));
    }
    if value.len() > MAX_TRIMMED_BYTES {
        return Err(Cause::Limit(format!("{} KiB for a value that a pattern trims", MAX_TRIMMED_BYTES >> 10)));
    }
    glob::check_size(pattern).map_err(|_| Cause::Limit("a pattern's size".to_owned()))?;
    // For an end, Flux reads the pattern backwards too, so that its brackets and escapes do not work.
    let turned = |text: &str| if from_start { text.to_owned() } else { text.chars().rev().collect() };
    let mut lengths = Wildcard::of_text(&turned(pattern)).prefixes(&turned(value)).into_iter().filter(|one| *one > 0);
    let length = if operator.len() == 2 { lengths.next_back() } else { lengths.next() }.unwrap_or(0);
    Ok(if from_start { &value[length..] } else { &value[..value.len() - length] })
}

fn slice(value: &str, offset: &str, length: Option<&str>) -> Result<String, Cause> {
    let (Ok(offset), Ok(length)) = (offset.parse::<isize>(), length.map_or(Ok(isize::MAX), str::parse)) else {
        return Ok(value.to_owned());
    };
    let start = usize::try_from(offset).unwrap_or_else(|_| value.len().saturating_add_signed(offset));
    let end = start.checked_add_signed(length).ok_or(Cause::Malformed)?;
    // Flux crashes on a slice that ends before it starts.
    let bytes = value.as_bytes().get(start.min(value.len())..end.min(value.len())).ok_or(Cause::Malformed)?;
    Ok(String::from_utf8_lossy(bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::io::Write;
    use std::process::{Command, Stdio};

    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    fn with(value: &str, text: &str) -> Result<String, Refused> {
        expand(text, &mut |name, _| (name == "v").then(|| value.to_owned()))
    }

    /// What the real `flux envsubst` makes of `text`; none if it fails.
    fn by_flux(text: &str, variables: impl IntoIterator<Item = (String, String)>) -> Option<String> {
        let tool = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples/tool");
        let mut call = Command::new(tool);
        call.args(["flux", "envsubst"]).envs(variables).env("GOMAXPROCS", "1");
        let mut flux = call.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (mut input, text) = (flux.stdin.take().unwrap(), text.to_owned());
        let writer = std::thread::spawn(move || input.write_all(text.as_bytes()));
        let output = flux.wait_with_output().unwrap();
        drop(writer.join());
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    #[test]
    fn agrees_with_flux() {
        let inner = "[$][{]w(:-[a1-]{0,2})?[}]";
        let argument = format!("([ab./*?$\\\\ 1-]|\\[\\^?a(-b)?\\]|{inner}){{0,3}}");
        let operation = format!(
            "|[,^]{{1,2}}|:[+-]?[0-3](:{{1,2}}-?[0-3]?)?|(:?[-=?+]|#|##|%|%%){argument}|/[/#%]?{argument}/{{0,2}}{argument}"
        );
        let expression = format!("[$x]{{0,2}}[$][{{]#?v({operation})[}}]");
        let cases = ("[abB./ß]{0,6}", proptest::string::string_regex(&expression).unwrap());
        let cases = proptest::collection::vec(cases, 4000).new_tree(&mut TestRunner::deterministic()).unwrap();
        let (mut values, mut accepted, mut refused) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (value, text) in proptest::strategy::ValueTree::current(&cases) {
            let name = format!("v{}", values.len());
            // Flux may trim half of such a letter, and so garbles it.
            let value = if text.contains("v#") || text.contains("v%") { value.replace('ß', "s") } else { value };
            match with(&value, &text) {
                Ok(filled) => accepted.push((text.replace('v', &name), filled.replace('v', &name))),
                Err(_) => {
                    let operator: String = text.split_once('v').unwrap().1.chars().take(2).collect();
                    refused.entry(operator).or_insert((value.clone(), text));
                }
            }
            values.push((name, value));
        }
        let text: String = accepted.iter().map(|(text, _)| format!("{text}\n")).collect();
        let answers = by_flux(&text, values).expect("flux refuses what is accepted here");
        assert!(answers.lines().count() == accepted.len() && accepted.len() > 1000 && refused.len() > 30);
        for ((text, filled), answer) in accepted.iter().zip(answers.lines().map(str::to_owned)) {
            assert_eq!(*filled, answer, "{text}");
        }
        // Each refusal takes a process of its own.
        for (value, text) in refused.into_values().step_by(3) {
            assert_eq!(by_flux(&text, [("v".to_owned(), value)]), None, "{text}");
        }
    }

    #[test]
    fn leaves_what_is_not_an_expression() {
        assert_eq!(with("é", "$v $${v} ${v} ${#v} ${w:=${v}-x}").unwrap(), "$v ${v} é 2 é-x");
        assert_eq!(with("", "a ${v.w} b"), Err(Refused { expression: "${v.w}".into(), cause: Cause::Malformed }));
        for text in ["${v#a${v}}", "${v//.}", "${v%}", "${v:}", "${v:1:-1}", "${v-a}"] {
            assert_eq!(with("a.b", text).unwrap_err().cause, Cause::Malformed, "{text}");
        }
    }

    #[test]
    fn names_the_limit_that_an_expression_passes() {
        let (small, large) = ("a".repeat(1000), "a".repeat(1 << 20));
        for (value, text, limit) in [
            (&small, "${v:-".repeat(10_000), "32 levels"),
            (&small, "${v//a/${v//a/${v}}}".to_owned(), "16 MiB"),
            (&large, "${v}".repeat(17), "16 MiB"),
            (&large, "${v##*b}".to_owned(), "16 KiB"),
            (&small, "${v#${w:-*${v}}}".to_owned(), "a pattern's size"),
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
