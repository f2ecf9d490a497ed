//! Which objects a complaint of Helm is about.

use std::sync::LazyLock;

use deploy::appliers::Refused;
use model::ObjectRef;
use regex::Regex;
use serde_json::Value;

static PREAMBLE: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        r#"cannot patch "[^"]*" with kind \w+: "#,
        r"server-side apply failed for object \S* \S+ Kind=\w+: ",
        r"failed to create resource: ",
        r"\d+ errors? occurred:",
        r"\* ",
    ];
    Regex::new(&format!(r"^(\s*({}))+", parts.join("|"))).expect("valid")
});

/// One refusal for each of `objects` that `complaint` names. Lines that name none go with the line before.
pub(super) fn attribute(complaint: &str, objects: &[&Value]) -> Vec<Refused> {
    let keys: Vec<_> = objects.iter().map(|object| ObjectRef::of(object)).collect();
    let mut refusals: Vec<Refused> = Vec::new();
    for piece in complaint.lines().flat_map(|line| line.split(" && cannot patch ").enumerate()) {
        let piece = if piece.0 == 0 { piece.1.to_owned() } else { format!("cannot patch {}", piece.1) };
        let is_quoted_diff = piece.starts_with([' ', '+', '-', '@']) && !refusals.is_empty();
        let scores = keys.iter().map(|key| (evidence(&piece, key), key)).filter(|(score, _)| *score > 0);
        match scores.rev().max_by_key(|(score, _)| *score).filter(|_| !is_quoted_diff) {
            Some((_, key)) => refusals.push(Refused { key: key.clone(), message: PREAMBLE.replace(&piece, "").into() }),
            None => refusals.last_mut().into_iter().for_each(|last| last.message += &format!("\n{piece}")),
        }
    }
    refusals
}

/// How surely `text` is about `key`: 0 unless it has the name, and the kind beside it.
fn evidence(text: &str, key: &ObjectRef) -> u8 {
    let (name, kind) = (&key.name, &key.kind);
    let has = |part: String| text.contains(&part);
    let named = has(format!("\"{name}\"")) || has(format!("/{name} ")) || has(format!("/{name};"));
    if !named {
        return 0;
    }
    let words = || text.split(|letter: char| !letter.is_ascii_alphanumeric());
    let as_resource = |word: &str| word.starts_with(kind.to_lowercase().trim_end_matches('y')) && word.ends_with('s');
    let by_kind = match (words().any(|word| word == kind), words().any(as_resource)) {
        (true, _) => 4,
        (false, true) => 1,
        (false, false) => return 0,
    };
    let adjacent = has(format!("{kind} \"{name}\"")) || has(format!("\"{name}\" with kind {kind}:"));
    let in_namespace =
        key.namespace.as_ref().is_some_and(|space| has(format!("{space}/{name}")) || has(format!("\"{space}\"")));
    by_kind + 2 * u8::from(adjacent) + u8::from(in_namespace)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tells_namesakes_apart() {
        let objects =
            ["ServiceAccount", "Service", "Deployment"].map(|kind| json!({"kind": kind, "metadata": {"name": "web"}}));
        let complaint = "cannot patch \"web\" with kind Service: Service \"web\" is invalid: a && b \
                         && cannot patch \"web\" with kind Deployment: immutable\n- \"web\" Service";
        let refusals = attribute(complaint, &objects.each_ref());
        let found: Vec<_> = refusals.iter().map(|one| (one.key.kind.as_str(), one.message.as_str())).collect();
        let expected =
            [("Service", "Service \"web\" is invalid: a && b"), ("Deployment", "immutable\n- \"web\" Service")];
        assert_eq!(found, expected);
        assert_eq!(attribute("template: web/a.yaml: nil pointer", &objects.each_ref()), []);
    }
}
