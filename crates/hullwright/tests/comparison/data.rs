//! The folder with the cases, their records and the known differences.

use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

pub fn path(file: &str) -> PathBuf {
    let own = || Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/comparison/data");
    std::env::var_os("HULLWRIGHT_TEST_COMPARISON").map_or_else(own, PathBuf::from).join(file)
}

/// Whether to write down what is seen, instead of comparing it with what is written.
pub fn is_updating() -> bool {
    std::env::var_os("UPDATE_EXPECT").is_some()
}

/// Under a lock, since several tests may write one file.
pub fn rewrite(file: &str, change: impl FnOnce(&str) -> String) {
    fs_err::create_dir_all(path(file).parent().unwrap()).unwrap();
    let mut file = fs_err::OpenOptions::new().read(true).write(true).create(true).open(path(file)).unwrap();
    file.file().lock().unwrap();
    let mut text = String::new();
    file.read_to_string(&mut text).unwrap();
    let text = change(&text);
    file.rewind().unwrap();
    file.set_len(0).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}
