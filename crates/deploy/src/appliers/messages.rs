//! The server's words, out of what kubectl and Helm print around them.

use std::sync::LazyLock;

use programs::Output;
use regex::Regex;

static LOG_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(Warning: |WARNING: |level=[A-Z]+ |[IWE]\d{4} \d\d:|\w+\.go:\d+: )").expect("valid")
});

/// kubectl echoes whole patches and objects, a Secret's data included.
static WRAPPING: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        r#"(?s:error when (applying patch|creating patch with|retrieving current configuration of):.*?(for:|from server for:) "STDIN": )"#,
        r#"error when \w+ "STDIN": "#,
        r"(?m:^Error from server( \(\w+\))?: )",
        r"(?m:^[Ee]rror: )",
        r"(UPGRADE|INSTALLATION) FAILED: ",
    ];
    Regex::new(&parts.join("|")).expect("valid")
});

/// Helm 3 garbles the escapes around a `%`, so the quoted text is taken to end at the first bare `": `.
static ECHOED_PATCH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"patch: Invalid value: ".*?[^\\]": "#).expect("valid"));

/// Why the program failed, without its log lines and without the objects that it echoes.
pub(super) fn complaint(output: &Output) -> String {
    let lines: Vec<_> = output.stderr.lines().filter(|line| !LOG_LINE.is_match(line)).collect();
    match ECHOED_PATCH.replace_all(&WRAPPING.replace_all(&lines.join("\n"), ""), "").trim() {
        "" => output.complaint(),
        words => words.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drops_echoed_patches() {
        let stderr = "Warning: old\nError from server (Invalid): error when applying patch:\n{\"data\":{\"a\":\"c2VjcmV0\"}}\n\
                      to:\nName: \"x\"\nfor: \"STDIN\": error when patching \"STDIN\": Secret \"x\" is invalid: \
                      patch: Invalid value: \"{\\\"a\\\": 1}\": bad\n";
        let output = Output { code: Some(1), stdout: String::new(), stderr: stderr.into() };
        assert_eq!(complaint(&output), "Secret \"x\" is invalid: bad");
    }
}
