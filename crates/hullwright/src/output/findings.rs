//! Findings as annotated source.

use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use engine::Finding;
use orchestrator::Problem;

use super::words::printable;

/// What is said of a finding that the base revision has too.
pub const NOT_NEW: &str = "not new: the base has it too";

/// Parts of a key's name that suggest that its value is a secret.
const SENSITIVE: [&str; 6] = ["pass", "secret", "token", "credential", "apikey", "private"];

/// `findings` with the lines they point at, read from the project in `folder`.
pub fn annotated(findings: &[Finding], folder: &Path) -> String {
    findings.iter().map(|finding| annotate(finding, folder) + "\n\n").collect()
}

/// What `diagnose` has found, in the same form.
pub fn problems(problems: &[Problem]) -> String {
    annotated(&problems.iter().map(Problem::to_finding).collect::<Vec<_>>(), Path::new(""))
}

fn annotate(finding: &Finding, folder: &Path) -> String {
    let level = if finding.is_error() { Level::ERROR } else { Level::WARNING };
    let (message, field) = (printable(&finding.message), finding.field.as_deref().map(printable));
    let mut group = Group::with_title(level.primary_title(&message).id(&finding.rule));
    let source = source_line(finding, folder).map(|line| printable(&line));
    if let (Some(file), Some(line)) = (&finding.file, finding.line) {
        let file = printable(&file.to_string_lossy());
        group = match &source {
            Some(text) => {
                let marked = AnnotationKind::Primary.span(text.len() - text.trim_start().len()..text.len());
                group.element(
                    Snippet::source(text).path(file).line_start(line).annotation(marked.label(field.as_deref())),
                )
            }
            None => group.element(Origin::path(file).line(line)),
        };
    }
    if let Some(subject) = subject(finding) {
        group = group.element(Level::NOTE.message(format!("in {subject}")));
    }
    if !finding.new {
        group = group.element(Level::NOTE.message(NOT_NEW));
    }
    if let Some(hint) = &finding.hint {
        group = group.element(Level::HELP.message(printable(hint)));
    }
    Renderer::styled().render(&[group])
}

/// The object, unit and cluster that `finding` is about.
pub fn subject(finding: &Finding) -> Option<String> {
    let names: Vec<_> = [&finding.object, &finding.unit].into_iter().flatten().map(String::as_str).collect();
    let cluster = finding.cluster.as_ref().filter(|name| *name != model::DEFAULT_CLUSTER);
    let cluster = cluster.map(|name| format!(", cluster {name}")).unwrap_or_default();
    (!names.is_empty()).then(|| printable(&(names.join(" of ") + &cluster)))
}

/// A Secret's lines are not quoted, because its data may be on them. Nor is a value whose key looks sensitive.
pub fn source_line(finding: &Finding, folder: &Path) -> Option<String> {
    if finding.object.as_ref().is_some_and(|object| object.starts_with("Secret/")) {
        return None;
    }
    // A link may lead to a file that git ignores.
    let file = finding
        .file
        .as_ref()
        .filter(|file| !file.ancestors().any(|part| part.file_name().is_some() && folder.join(part).is_symlink()))?;
    let text = checkout::read_within(folder, file).ok()?;
    let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
    let (above, below) = lines.split_at_checked(finding.line?.checked_sub(1)?)?;
    let line = engine::secrets::redact(below.first()?.trim_end());
    let in_document = |line: &&&str| !line.starts_with("---");
    let mut document = above.iter().rev().take_while(in_document).chain(below.iter().take_while(in_document));
    if document.any(|line| declares_secret(line)) {
        return None;
    }
    let lowered = line.to_ascii_lowercase();
    let sensitive = SENSITIVE.iter().filter_map(|part| lowered.find(part)).min();
    let value =
        |start: usize| [": ", "="].iter().filter_map(|sign| Some(start + line[start..].find(sign)? + sign.len())).min();
    Some(match sensitive.and_then(value) {
        Some(value) => format!("{}{}", &line[..value], engine::secrets::MASK),
        None => line,
    })
}

/// By its words alone, as the file may be one that does not parse.
fn declares_secret(line: &str) -> bool {
    let words: Vec<_> = line.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.windows(2).any(|pair| pair == ["kind", "Secret"])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_line(text: &str) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        fs_err::write(folder.path().join("a.yaml"), text).unwrap();
        let finding =
            Finding { file: Some("a.yaml".into()), line: Some(text.lines().count()), ..Finding::error("yaml", "") };
        source_line(&finding, &fs_err::canonicalize(folder.path()).unwrap())
    }

    #[test]
    fn no_spelling_of_a_secret_is_quoted() {
        for kind in ["kind: Secret", "kind: \"Secret\" # ours", "- kind: Secret", "  \"kind\": \"Secret\","] {
            assert_eq!(last_line(&format!("{kind}\ndsn: \"hunter2")), None, "{kind}");
        }
        assert_eq!(last_line("kind: SecretStore\nname: a").unwrap(), "name: a");
        assert_eq!(last_line("- password=hunter2").unwrap(), format!("- password={}", engine::secrets::MASK));
    }
}
