//! How a program's call and its end read in the log.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, ExitStatus};

use system::log::masked;

const LONGEST_WORD: usize = 200;

/// `run`, the program's name and its arguments. A script among them is cut short.
pub fn command_line(command: &Command) -> String {
    let name = Path::new(command.get_program()).file_name().unwrap_or_default();
    format!("run {}", shell_words::join([name].into_iter().chain(command.get_args()).map(word)))
}

/// Masked first: cut or quoted, a secret would no longer be recognised. A URL's query may be a token.
fn word(word: &OsStr) -> String {
    let word = masked(&word.to_string_lossy());
    let is_end = |letter| letter == '\n' || letter == '?' && word.contains("://");
    match word.char_indices().find(|&(position, letter)| is_end(letter) || position >= LONGEST_WORD) {
        Some((end, _)) => format!("{}…", &word[..end]),
        None => word,
    }
}

/// `exit 0`, or the signal that ended it.
pub fn ending(status: ExitStatus) -> String {
    status.code().map_or_else(|| status.to_string(), |code| format!("exit {code}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_before_its_word_is_cut_or_quoted() {
        engine::secrets::register("it's-a-secret");
        let straddling = format!("{}it's-a-secret", "x".repeat(LONGEST_WORD - 6));
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "first line\nsecond line", &straddling]);
        assert_eq!(command_line(&command), format!("run sh -c 'first line…' '{}***'", "x".repeat(LONGEST_WORD - 6)));
    }

    #[test]
    fn a_urls_query_is_left_out() {
        let mut command = Command::new("git");
        command.args(["fetch", "https://host/repository?token=1", "a?"]);
        assert_eq!(command_line(&command), "run git fetch https://host/repository… 'a?'");
    }
}
