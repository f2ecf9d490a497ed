//! Sources in Flux's sense: the checkout, git and Helm repositories and OCI registries, each as a folder of files.
//!
//! All of them are untrusted. A [`Tree`] reads nothing outside its folder, and a [`Fetcher`] stays within [`limits`].

pub mod archive;
pub mod cache;
mod failure;
mod fetcher;
mod files;
mod gitmodules;
pub mod glob;
mod image;
pub mod limits;
mod local_charts;
mod lock;
mod lookups;
mod memo;
mod packing;
pub mod paths;
mod remote;
pub mod rule;
mod source_ignore;
mod tree;
pub mod versions;
mod wildcard;

pub use failure::{Failure, Located, Outcome};
pub use fetcher::{ChartRequest, Fetcher, FoundChart};
pub use files::{Files, digest_files, write_files};
pub use image::Image;
pub use lock::{LOCK_FILE, LockMode};
pub use lookups::Lookups;
pub use memo::Memo;
pub use packing::{Packer, Packing};
pub use remote::git::{Revision, remotes, same_repository_key};
pub use remote::oci::{Artifact, OciRef};
pub use tree::{Found, Tree};
pub use wildcard::Wildcard;
