//! A run of hullwright beside the test, which can be ended at a chosen moment.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Stdio};

use crate::lab::Lab;

pub struct Background<'a> {
    lab: &'a Lab,
    process: Child,
    progress: Lines<BufReader<ChildStderr>>,
}

impl<'a> Background<'a> {
    /// Starts hullwright on the project `lab`. Its standard output goes to the file `out`.
    pub fn start(lab: &'a Lab, args: &[&str]) -> Self {
        let script = r#"echo $$ >pid; exec "$HULLWRIGHT" --offline -C lab "$@" >out"#;
        let mut process = lab.call("sh").args(["-c", script, "sh"]).args(args).stderr(Stdio::piped()).spawn().unwrap();
        let progress = BufReader::new(process.stderr.take().unwrap()).lines();
        Self { lab, process, progress }
    }

    /// An `apply` that has just said `line`.
    #[track_caller]
    pub fn until(lab: &'a Lab, line: &str) -> Self {
        Self::start(lab, &["apply", "--yes", "--allow-destroy"]).hears(line)
    }

    /// Lets it run until it says `line`.
    #[track_caller]
    pub fn hears(mut self, line: &str) -> Self {
        assert!(self.first_of(&[line]).is_some(), "it never said {line:?}: {}", self.lab.read("out"));
        self
    }

    /// The position of the one of `lines` that it says first. None if it ends without saying any.
    pub fn first_of(&mut self, lines: &[&str]) -> Option<usize> {
        let mut heard = self.progress.by_ref().map(Result::unwrap).inspect(|said| self.lab.note(said));
        heard.find_map(|said| lines.iter().position(|line| said.contains(line)))
    }

    /// Its exit status after `signal`. With 0, that is the one it ends with by itself.
    pub fn end(mut self, signal: &str) -> Option<i32> {
        self.lab.shell(&format!("kill -{signal} $(cat pid) 2>/dev/null || true"));
        self.progress.by_ref().flatten().for_each(|said| self.lab.note(&said));
        self.process.wait().unwrap().code()
    }
}
