//! Bash scripts for [`Host::run`](crate::Host::run): `.sh` files of functions, then variables and calls.

use std::fmt::Display;
use std::ops::Deref;

/// A script. Every value is quoted, so it stays text, and reaches an argument list only if a function puts it there.
#[must_use]
pub struct Script(String);

impl Script {
    /// Defines the functions of `script.sh` and of `files`, and calls none yet.
    pub fn new(files: &[&str]) -> Self {
        Self(format!("{}{}# Inputs and calls\n", include_str!("script.sh"), files.concat()))
    }

    /// Sets the shell variable `name`. A `bool` becomes the command `true` or `false`.
    pub fn set(self, name: &'static str, value: impl Display) -> Self {
        Self(self.0 + &format!("{name}={}\n", quoted(&value.to_string())))
    }

    /// Calls `function`.
    pub fn call(self, function: &'static str, arguments: &[&str]) -> Self {
        let arguments: String = arguments.iter().map(|argument| format!(" {}", quoted(argument))).collect();
        Self(self.0 + function + &arguments + "\n")
    }
}

impl Deref for Script {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// `shell_words` leaves `{a,b}` and `~` bare, which bash expands.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn values_stay_text() {
        for text in ["", "~", "{a,b}", "it's $(id) `id` \\ \"*\"\n\n", "\u{1}\u{7f}\ré"] {
            let script = Script::new(&["show() { printf '%s|%s' \"$value\" \"$1\"; }\n"]);
            let script = script.set("value", text).call("show", &[text]);
            assert_eq!(crate::Command::new("bash").stdin(&*script).run().await.unwrap(), format!("{text}|{text}"));
        }
    }
}
