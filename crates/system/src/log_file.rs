//! The log in the state folder, which never outgrows two files of a fixed size.

use std::collections::VecDeque;
use std::io::Write;
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::OpenOptionsExt;
use fs_err::{File, OpenOptions};

use crate::StateDir;

const NAME: &str = "hullwright.log";
const SIZE_LIMIT: u64 = 8 << 20;
const LONGEST_LINE: usize = 4096;
const MOST_WAITING_LINES: usize = 1000;

/// It never makes the folder, as a command that is refused leaves nothing behind. Lines wait until that exists.
#[derive(Debug, Default)]
pub struct LogFile {
    path: Option<PathBuf>,
    file: Option<File>,
    waiting: VecDeque<String>,
}

impl LogFile {
    /// Says where it belongs.
    pub fn place_in(&mut self, state: &StateDir) {
        self.path = Some(state.path(NAME));
    }

    /// Where it is, once it has been opened.
    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(File::path)
    }

    /// Appends `line`. A full disk must not stop a step halfway, so lines may be lost.
    pub fn write(&mut self, line: &str) {
        if self.waiting.len() == MOST_WAITING_LINES {
            self.waiting.pop_front();
        }
        self.waiting.push_back(format!("{}\n", &line[..line.floor_char_boundary(LONGEST_LINE)]));
        let _ = self.flush();
    }

    fn flush(&mut self) -> std::io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let open = || OpenOptions::new().create(true).append(true).mode(0o600).open(path);
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(open()?),
        };
        while let Some(line) = self.waiting.front() {
            if file.metadata()?.len() + line.len() as u64 > SIZE_LIMIT {
                // Whatever stands in the way, such as a file that somebody removed, the next one starts afresh.
                let _ = fs_err::rename(path, path.with_added_extension("1"));
                *file = open()?;
                file.set_len(0)?;
            }
            file.write_all(line.as_bytes())?;
            self.waiting.pop_front();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_for_its_folder_and_keeps_the_newest_lines_within_its_size() {
        let root = tempfile::tempdir().unwrap();
        let (state, mut log) = (StateDir::open(root.path(), "default").unwrap(), LogFile::default());
        log.write("first");
        log.place_in(&state);
        log.write("second");
        assert!(log.path().is_none() && !root.path().join(".hullwright").exists());
        drop(state.lock().unwrap());
        log.write("third");
        assert_eq!(state.read(NAME).unwrap().unwrap(), "first\nsecond\nthird\n");

        let (long, lines) = ("é".repeat(LONGEST_LINE), 3 * SIZE_LIMIT as usize / LONGEST_LINE);
        (0..lines).for_each(|number| log.write(&format!("{number} {long}")));
        let [older, newer] = [&format!("{NAME}.1"), NAME].map(|name| state.read(name).unwrap().unwrap());
        assert!(older.len().max(newer.len()) as u64 <= SIZE_LIMIT && older.len() as u64 > SIZE_LIMIT / 2);
        let numbers = older.lines().chain(newer.lines()).map(|line| line.split(' ').next().unwrap().parse().unwrap());
        let numbers: Vec<usize> = numbers.collect();
        assert_eq!(numbers, Vec::from_iter(numbers[0]..lines));
        assert_eq!(fs_err::read_dir(state.path("")).unwrap().count(), 4);
    }
}
