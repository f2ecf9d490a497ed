//! Rewrites a controller's template so that helm gives the same answer. The engine and Sprig are the same; they
//! differ in a few functions, and in what a missing key does.

/// Whose template it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    ArgoCd(MissingKey),
    /// flux-operator's: between `<<` and `>>`, with the key `inputs` as a function.
    Operator,
}

/// Go's option `missingkey`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MissingKey {
    Invalid,
    /// What helm has.
    Zero,
    Error,
}

const MAX_NESTING: usize = 100;
const KEYWORDS: [&str; 7] = ["if", "else", "range", "with", "template", "block", "define"];
const ONLY_IN_HELM: [&str; 10] = [
    "include",
    "tpl",
    "required",
    "lookup",
    "getHostByName",
    "toYamlPretty",
    "toToml",
    "mustToToml",
    "fromToml",
    "fromJsonArray",
];
/// Argo CD has these as maps of text, in which `index` finds empty text for a missing key.
const TEXT_MAPS: [&str; 3] = [".metadata.labels", ".metadata.annotations", ".values"];

/// `text` for helm, or why Go cannot read it.
pub(crate) fn rewrite(mut text: &str, dialect: Dialect) -> Result<String, String> {
    let (open, close) = if dialect == Dialect::Operator { ("<<", ">>") } else { ("{{", "}}") };
    let plain = |text: &str| if dialect == Dialect::Operator { text.replace('{', r#"{{"{"}}"#) } else { text.into() };
    let mut rewritten = String::new();
    while let Some((before, action)) = text.split_once(open) {
        let trimmed = action.strip_prefix('-').filter(|rest| rest.starts_with(char::is_whitespace));
        let mut reader = Reader { rest: trimmed.unwrap_or(action), close, dialect };
        let body = match reader.rest.trim_start().strip_prefix("/*") {
            Some(comment) => {
                reader.rest = comment.split_once("*/").ok_or("a comment is not closed")?.1;
                "/**/".to_owned()
            }
            None => reader.pipeline(0)?,
        };
        let rest = reader.rest.trim_start();
        let trims_after = rest.starts_with('-');
        text = rest[usize::from(trims_after)..].strip_prefix(close).ok_or(format!("`{open}` is not closed"))?;
        let (left, right) = (if trimmed.is_some() { "{{- " } else { "{{" }, if trims_after { " -}}" } else { "}}" });
        rewritten.extend([&plain(before), left, &body, right]);
    }
    Ok(rewritten + &plain(text))
}

/// A word, a literal or a pipeline in brackets, and the keys that follow it.
struct Operand {
    start: String,
    keys: Vec<String>,
}

impl Operand {
    fn written(&self) -> String {
        let start = if self.start == "." && !self.keys.is_empty() { "" } else { &self.start };
        self.keys.iter().fold(start.to_owned(), |text, key| format!("{text}.{key}"))
    }

    /// The same, with what `missing` says about a key that is not there.
    fn looked_up(&self, missing: MissingKey) -> String {
        let Some((first, rest)) = self.keys.split_first() else { return self.written() };
        match missing {
            MissingKey::Zero => self.written(),
            // Brackets turn helm's nil into Go's missing value, whose keys are missing too.
            MissingKey::Invalid => {
                let start = Self { start: self.start.clone(), keys: vec![first.clone()] }.written();
                "(".repeat(rest.len()) + &rest.iter().fold(start, |text, key| text + ")." + key)
            }
            MissingKey::Error => {
                let (start, quoted, dotted) = (&self.start, self.keys.join("\" \""), self.keys.join("."));
                format!(r#"(and (include "has" (list ($_at := {start}) "{quoted}")) $_at.{dotted})"#)
            }
        }
    }
}

struct Reader<'a> {
    rest: &'a str,
    close: &'a str,
    dialect: Dialect,
}

impl Reader<'_> {
    fn take(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|after| self.rest = after).is_some()
    }

    /// Reads up to the end of the action, or a closing bracket.
    fn pipeline(&mut self, depth: usize) -> Result<String, String> {
        if depth > MAX_NESTING {
            return Err(format!("brackets are nested deeper than the limit of {MAX_NESTING} levels"));
        }
        let (mut done, mut operands, mut is_piped) = (String::new(), Vec::<Operand>::new(), false);
        loop {
            self.rest = self.rest.trim_start();
            if self.rest.starts_with(')') || self.rest.strip_prefix('-').unwrap_or(self.rest).starts_with(self.close) {
                return Ok(done + &self.command(&operands, is_piped));
            } else if self.take("|") {
                done += &(self.command(&std::mem::take(&mut operands), is_piped) + " | ");
                is_piped = true;
            } else if let Some(sign) = [":=", "=", ","].into_iter().find(|sign| self.take(sign)) {
                done.extend(operands.drain(..).map(|variable| variable.written()).chain([format!(" {sign} ")]));
            } else {
                let operand = self.operand(depth)?;
                let is_name = ["template ", "block "].contains(&done.as_str());
                match operands.is_empty() && (is_name || KEYWORDS.contains(&operand.start.as_str())) {
                    true => done += &(operand.written() + " "),
                    false => operands.push(operand),
                }
            }
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Operand, String> {
        let is_letter = |next: char| next.is_alphanumeric() || next == '_';
        let first = self.rest.chars().next().ok_or("an action is not closed")?;
        let is_number = self.rest.trim_start_matches(['+', '-', '.']).starts_with(|next: char| next.is_ascii_digit());
        let mut start = match first {
            '(' => {
                self.take("(");
                let inner = self.pipeline(depth + 1)?;
                self.take(")").then(|| format!("({inner})")).ok_or("a bracket is not closed")?
            }
            '"' | '\'' | '`' => {
                let mut is_escaped = false;
                let end = self.rest[1..].find(|next| {
                    let ends = next == first && !is_escaped;
                    is_escaped = next == '\\' && first != '`' && !is_escaped;
                    ends
                });
                self.cut(end.ok_or("a quote is not closed")? + 2)
            }
            _ if is_number => self.word(0, |next| is_letter(next) || "+-.".contains(next)),
            '.' if self.rest[1..].starts_with(is_letter) => ".".to_owned(),
            '.' => self.cut(1),
            '$' => self.word(1, is_letter),
            _ if is_letter(first) => self.word(0, is_letter),
            other => return Err(format!("`{other}` cannot stand in an action")),
        };
        let mut keys = Vec::new();
        let is_helms_own = match self.dialect {
            Dialect::ArgoCd(_) => start == "mustToYaml",
            Dialect::Operator => start.starts_with("fromYaml") || start == "normalize",
        };
        if is_helms_own || ONLY_IN_HELM.contains(&start.as_str()) {
            return Err(format!("function \"{start}\" not defined"));
        } else if start == "inputs" && self.dialect == Dialect::Operator {
            keys.push(std::mem::replace(&mut start, "$".to_owned()));
        }
        while self.rest.strip_prefix('.').is_some_and(|key| key.starts_with(is_letter)) {
            self.take(".");
            keys.push(self.word(0, is_letter));
        }
        Ok(Operand { start, keys })
    }

    fn cut(&mut self, length: usize) -> String {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken.to_owned()
    }

    /// Takes `skipped` bytes, and then all that `belongs`.
    fn word(&mut self, skipped: usize, belongs: impl Fn(char) -> bool) -> String {
        self.cut(self.rest.len() - self.rest[skipped..].trim_start_matches(belongs).len())
    }

    fn command(&self, operands: &[Operand], is_piped: bool) -> String {
        let Some((head, arguments)) = operands.split_first() else { return String::new() };
        let missing = if let Dialect::ArgoCd(missing) = self.dialect { missing } else { MissingKey::Error };
        let given: Vec<_> = arguments.iter().map(|argument| argument.looked_up(missing)).collect();
        let all = given.join(" ");
        match (head.written().as_str(), self.dialect) {
            ("normalize", _) => format!(r#"include "normalize" {all}"#),
            ("slugify", Dialect::ArgoCd(_)) => format!(r#"list {all} | include "argocd-slugify""#),
            ("slugify", Dialect::Operator) => format!(r#"include "operator-slugify" {all}"#),
            ("toYaml" | "mustToYaml", Dialect::Operator) => format!(r#"toYaml {all} | printf "%s\n""#),
            ("index", Dialect::ArgoCd(_))
                if given.len() + usize::from(is_piped) == 2
                    && TEXT_MAPS.iter().any(|map| arguments[0].written().ends_with(map)) =>
            {
                format!(r#"get (required "index of untyped nil" {}) {}"#, given[0], given[1..].join(" "))
            }
            // With arguments, its last key is a method.
            (written, _) if is_piped || !arguments.is_empty() => format!("{written} {all}"),
            _ => head.looked_up(missing),
        }
    }
}
