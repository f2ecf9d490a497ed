//! The commands that messages suggest, which must act on the project and environment of this run.

use std::sync::OnceLock;

const OPENING: &str = "hullwright ";

static OPTIONS: OnceLock<Options> = OnceLock::new();

/// The run's `-C` and `--env`, each quoted for a shell.
#[derive(Debug, Default)]
pub struct Options {
    /// The value of `-C`.
    pub folder: Option<String>,
    /// The value of `--env`.
    pub environment: Option<String>,
}

impl Options {
    /// Makes them those of this process.
    pub fn remember(self) {
        OPTIONS.get_or_init(|| self);
    }

    fn before(&self, command: &str) -> String {
        // `schema` writes where the shell is, and a new project has no environments.
        let folder = self.folder.as_ref().filter(|_| command != "schema").map(|folder| format!("-C {folder} "));
        let environment = self.environment.as_ref().filter(|_| !["schema", "init"].contains(&command));
        folder.into_iter().chain(environment.map(|name| format!("--env {name} "))).collect()
    }

    fn put_in(&self, text: &str) -> String {
        let span = |span: &str| {
            let call = span.strip_prefix("sudo ").unwrap_or(span).strip_prefix(OPENING);
            match call.filter(|call| call.starts_with(|letter: char| letter.is_ascii_lowercase())) {
                Some(call) => {
                    let (program, command) = (&span[..span.len() - call.len()], call.split(' ').next());
                    format!("{program}{}{call}", self.before(command.unwrap_or_default()))
                }
                None => span.to_owned(),
            }
        };
        let mut parts = text.split('`');
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |text, part| text + "`" + &span(part))
    }
}

/// `text` with the run's options in each `` `hullwright COMMAND` `` that has none yet.
pub fn with_options(text: &str) -> String {
    OPTIONS.get().map_or_else(|| text.to_owned(), |options| options.put_in(text))
}

/// The start of a command line for `command`, up to its name.
pub fn command_line(command: &str) -> String {
    format!("{OPENING}{}{command}", OPTIONS.get().map(|options| options.before(command)).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_gets_the_options_once() {
        let options = Options { folder: Some("'my lab'".into()), environment: Some("prod".into()) };
        for (text, carried) in [
            ("run `hullwright destroy`, then `apply`", "run `hullwright -C 'my lab' --env prod destroy`, then `apply`"),
            ("`sudo hullwright ssh a -- b`", "`sudo hullwright -C 'my lab' --env prod ssh a -- b`"),
            ("`hullwright init`", "`hullwright -C 'my lab' init`"),
            ("`hullwright schema > x`", "`hullwright schema > x`"),
            ("hullwright has no `hullwright.yaml`", "hullwright has no `hullwright.yaml`"),
        ] {
            assert_eq!(options.put_in(text), carried);
            assert_eq!(options.put_in(carried), carried);
            assert_eq!(Options::default().put_in(text), text);
        }
    }
}
