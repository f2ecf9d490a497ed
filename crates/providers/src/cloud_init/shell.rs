//! Telling a shell script's comments from its code.

use std::sync::LazyLock;

use regex::Regex;

static SHEBANG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^#!\s*\S*/(env\s+)?(ba|da)?sh(\s|$)").expect("a valid pattern"));
static HERE_DOCUMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^<<(-?)[ \t]*(?:\\?([\w.-]+)|'([^'\n]+)'|"([^"\\\n]+)")[\s;|&<>)]"#).expect("a valid pattern")
});

/// A script for sh or bash without its comments and blank lines. None for any other, and for one that may read itself.
///
/// Those within quotes, substitutions and here-documents stay, as does all after a line that is hard to tell.
pub(super) fn code(script: &str) -> Option<String> {
    let (shebang, mut rest) = script.split_once('\n').filter(|(first, _)| SHEBANG.is_match(first))?;
    let mut code = format!("{shebang}\n");
    while let Some((line, after)) = logical_line(rest) {
        code += &line;
        rest = after;
    }
    code += rest;
    (!["$0", "${0", "BASH_SOURCE"].iter().any(|own_path| code.contains(own_path))).then_some(code)
}

/// The code up to the first line end that is outside of everything, with its here-documents; and what follows.
fn logical_line(text: &str) -> Option<(String, &str)> {
    let (mut closers, mut documents, mut in_word, mut at) = (Vec::new(), Vec::new(), false, 0);
    let mut code_end = 0;
    loop {
        let ahead = &text.as_bytes()[at..];
        let mut length = 1;
        match (closers.last().copied(), ahead) {
            (_, []) => return None,
            (None, [b'\n', ..]) => break,
            (None, [b'#', ..]) if !in_word => {
                at += text[at..].find('\n')?;
                break;
            }
            (Some(b'\''), [b'\'', ..]) => drop(closers.pop()),
            (Some(b'\''), _) => {}
            (_, [b'\\', _, ..]) => length = 2,
            (Some(closer), [next, ..]) if closer == *next => drop(closers.pop()),
            (Some(b'`'), _) => {}
            (_, [b'`', ..]) => closers.push(b'`'),
            (_, [b'$', opener @ (b'(' | b'{'), ..]) => {
                closers.push(if *opener == b'(' { b')' } else { b'}' });
                length = 2;
            }
            (Some(b'"'), _) => {}
            // Shells disagree about these.
            (_, [b'$', b'\'', ..]) | (Some(b'}'), [b'\'', ..]) => return None,
            (Some(b')'), [b'#', ..] | [b'c', b'a', b's', b'e', b' ', ..]) if !in_word => return None,
            (Some(b')'), [b'(', ..]) => closers.push(b')'),
            (_, [quote @ (b'"' | b'\''), ..]) => closers.push(*quote),
            (_, [b'<', b'<', b'<', ..]) => length = 3,
            (within, [b'<', b'<', ..]) => {
                documents.push(HERE_DOCUMENT.captures(&text[at..]).filter(|_| within.is_none())?);
                length = 2;
            }
            _ => {}
        }
        let is_blank = matches!(ahead[0], b' ' | b'\t');
        // A backslash before a line end joins the lines, and so neither begins nor ends a word.
        if !ahead.starts_with(b"\\\n") {
            in_word = !is_blank && !b"\n;&".contains(&ahead[0]) && !ahead.starts_with(b"$(");
        }
        at += length;
        code_end = if is_blank { code_end } else { at };
    }
    let (line, mut rest) = (&text[..code_end], &text[at + 1..]);
    for document in documents {
        let word = document.iter().skip(2).flatten().next()?.as_str();
        let indentation: &[char] = if document[1].is_empty() { &[] } else { &['\t'] };
        loop {
            let (body_line, after) = rest.split_once('\n').filter(|(line, _)| !line.ends_with('\\'))?;
            rest = after;
            if body_line.trim_start_matches(indentation) == word {
                break;
            }
        }
    }
    let documents = &text[at + 1..text.len() - rest.len()];
    Some((if line.is_empty() { String::new() } else { format!("{line}\n{documents}") }, rest))
}

#[cfg(test)]
mod tests {
    use programs::Command;
    use proptest::prelude::*;
    use proptest::strategy::ValueTree;
    use proptest::test_runner::TestRunner;

    use super::*;

    /// Prints each script as bash understands it, which is without comments. It runs none.
    const PRINT: &str = r#"while IFS= read -rd '' script; do
        unset -f f; eval "f() { :"$'\n'"$script}" 2>/dev/null; declare -f f; printf '\0'; done"#;

    #[tokio::test]
    async fn bash_sees_the_same_commands_without_the_comments() {
        let piece = prop::sample::select(vec![
            "\n",
            "\n",
            "\n\n",
            " ",
            "a",
            "é",
            " # it's",
            "\n# \"b\n",
            "#c",
            "\\\n",
            "\\ ",
            "\\#",
            ";a",
            " ${#a}",
            " '\n# d\n'",
            " \"\n\n# e\"",
            " \"$(a \"\n# f\n\")\"",
            " `a\n# g\n`",
            " $'\\'\n# h\n'",
            " <<<a",
            " <<E # i\n# j\n\n E\n# k\nE\n",
            " <<-'E'\n# '\n\tE\n",
            " \"${a:-\"\n# l\"}\"",
            " $((1<<2))",
        ]);
        let (pieces, mut runner) = (prop::collection::vec(piece, 0..10), TestRunner::deterministic());
        let mut script = || format!("#!/bin/bash\na{}\n", pieces.new_tree(&mut runner).unwrap().current().concat());
        let scripts: Vec<_> = (0..500).map(|_| script()).collect();
        let both: String = scripts.iter().map(|script| format!("{script}\0{}\0", code(script).unwrap())).collect();
        let printed = Command::new("bash").args(["-c", PRINT]).stdin(both).run().await.unwrap();
        let printed: Vec<_> = printed.split_terminator('\0').collect();
        assert_eq!(printed.len(), 2 * scripts.len());
        for (script, pair) in scripts.iter().zip(printed.chunks(2)) {
            assert_eq!(pair[0], pair[1], "{script}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_code_that_has_no_more_to_lose(text in r#"[a é\n\\'"`$(){}#<E-]{0,30}"#) {
            let once = code(&format!("#!/bin/sh\n{text}\n")).unwrap();
            prop_assert_eq!(code(&once), Some(once));
        }
    }
}
