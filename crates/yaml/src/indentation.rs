//! Which line is indented wrongly. A parser notices only at the line after it.

/// A line that is neither blank nor a comment.
#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    /// The columns before its text, and before its key where it starts an item of a list.
    indent: usize,
    key_at: usize,
    text: &'a str,
}

impl<'a> Line<'a> {
    fn of((number, text): (usize, &'a str)) -> Option<Self> {
        let (indented, keyed) = (text.trim_start_matches(' '), text.trim_start_matches([' ', '-']));
        let has_content = text.trim_start().chars().next().is_some_and(|first| first != '#');
        let (indent, key_at) = (text.len() - indented.len(), text.len() - keyed.len());
        has_content.then_some(Self { number, indent, key_at, text: keyed })
    }

    /// Its key, if the value is on the lines below.
    fn opens(&self) -> Option<&'a str> {
        self.text.split(" #").next()?.trim_end().strip_suffix(':').filter(|key| !key.contains(": "))
    }

    fn has_value(&self) -> bool {
        self.opens().is_none() && self.text.contains(": ")
    }
}

/// The line to correct and what is wrong with it, if a parser's `complaint` about `line` comes from indentation.
pub(crate) fn misplaced(text: &str, line: usize, complaint: &str) -> Option<(usize, String)> {
    let lines = || (1..).zip(text.lines()).filter_map(Line::of);
    let mut from_here = lines().skip_while(|one| one.number < line);
    let (here, next) = (from_here.next()?, from_here.next());
    if complaint.contains("tab") {
        let tabbed = [Some(here), next].into_iter().flatten().find(|one| one.text.starts_with('\t'))?;
        return Some((tabbed.number, "this line is indented with a tab, and YAML takes only spaces".to_owned()));
    }
    let before = lines().take_while(|one| one.number < line);
    let (Some(earlier), Some(last)) = before.fold((None, None), |(_, last), one| (last, Some(one))) else {
        return None;
    };
    if here.number != line || !(here.has_value() || here.opens().is_some()) {
        return None;
    }
    if last.has_value() && here.indent > last.key_at {
        let is_in_block = earlier.key_at == here.indent && next.is_some_and(|next| next.indent == here.indent);
        return Some(match earlier.opens() {
            Some(key) if earlier.key_at >= last.indent => {
                (last.number, format!("this line is not indented below `{key}`, as line {line} is"))
            }
            None if is_in_block => (last.number, "this line is indented less than the lines around it".to_owned()),
            _ => (line, format!("this line is indented below line {}, whose key has a value already", last.number)),
        });
    }
    let key = earlier.opens().filter(|_| here.indent == earlier.key_at + 2 && last.indent > here.indent)?;
    Some((last.number, format!("this line is indented further below `{key}` than line {line} is")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_line_to_correct_is_named() {
        for (text, line, cause) in [
            ("spec:\n  to:\n  name: a\n\n  # why\n    port: 1\n", 3, "not indented below `to`, as line 6"),
            ("spec:\n  to: # why\n  name: \"a\"\n    port: 1\n", 3, "not indented below `to`"),
            ("all:\n- to:\n  name: a\n    port: 1\n", 3, "not indented below `to`"),
            ("to:\n  a: 1\nb: 2\n  c: 3\n  d: 4\n", 3, "less than the lines around it"),
            ("to:\n  a: 1\n    b: 2\n  c: 3\n", 3, "below line 2, whose key has a value"),
            ("to:\n    a: 1\n  b: 2\n", 2, "further below `to` than line 3"),
            ("all:\n- name: a\n\timage: b\n", 3, "with a tab"),
            ("to:\n  a: 5m\n\n\tb: 5m\n", 4, "with a tab"),
            ("a: 1\nb: 2\nc: d: e\n", 3, "mapping values"),
        ] {
            for text in [text.to_owned(), text.replace('\n', "\r\n")] {
                let error = crate::parse_all(&text).unwrap_err();
                assert!(error.line == line && error.message.contains(cause), "{text:?}: {error}");
            }
        }
    }
}
