//! Reads a project from its git checkout: the project file, the files that it names, and its secrets.

mod files;
mod git;
mod load;
mod secrets;

pub use files::{IGNORED, admit, from_root_or_home, is_private, read, read_within, top};
pub use git::{gaps, git_in, submodules};
pub use load::{empty, load, load_or_empty};
pub use secrets::{read_secret, sops, with_secrets};
