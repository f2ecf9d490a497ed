//! The secrets this process has seen, so that no message repeats one.

use std::sync::{PoisonError, RwLock};

/// What stands in a message where a secret was.
pub const MASK: &str = "***";

/// Masking anything shorter would garble messages and, by the gaps, give the secret away.
const SHORTEST: usize = 4;

/// Longest first, so that a secret which contains another is masked whole.
static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Remembers `secret`, in the spellings that programs echo it in: plain, per line, escaped and base64.
pub fn register(secret: &str) {
    use base64::Engine;
    let encoded = base64::engine::general_purpose::STANDARD.encode(secret);
    let quoted = serde_json::Value::from(secret).to_string();
    let escaped = &quoted[1..quoted.len() - 1];
    // Go's JSON, which Helm's `toJson` writes, escapes these too.
    let for_html = escaped.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
    if secret.trim().len() < SHORTEST {
        return;
    }
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    for spelling in [secret, escaped, &for_html, &encoded].into_iter().chain(secret.lines().map(str::trim)) {
        if spelling.len() >= SHORTEST && !known.iter().any(|seen| seen == spelling) {
            known.push(spelling.to_owned());
        }
    }
    known.sort_by_key(|seen| std::cmp::Reverse(seen.len()));
}

/// `text` with every registered secret masked.
pub fn redact(text: &str) -> String {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    // Each joining node brings a secret, and a search is far cheaper than a copy.
    let mask = |text: String, secret: &String| if text.contains(secret) { text.replace(secret, MASK) } else { text };
    known.iter().fold(text.to_owned(), mask)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_every_spelling() {
        register("first \"line\"\nsecond-line");
        assert_eq!(redact("a second-line b"), "a *** b");
        assert_eq!(redact(r#"got "first \"line\"\nsecond-line""#), r#"got "***""#);
        assert_eq!(redact("Zmlyc3QgImxpbmUiCnNlY29uZC1saW5l"), "***");
    }

    #[test]
    fn leaves_very_short_values_alone() {
        register("on");
        assert_eq!(redact("connection"), "connection");
    }
}
